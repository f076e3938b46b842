"""The input contract, for every public function."""

import copy
import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numba.core import event

from tests.contract.table import PUBLIC, load_cases

pytestmark = pytest.mark.slow

CASES, TAKES_NO_DATA = load_cases()


def map_arrays(transform, value):
    return [transform(part) for part in value] if isinstance(value, list) else transform(value)


def flatten_result(result):
    if isinstance(result, tuple | list):
        return np.concatenate([np.zeros(0), *map(flatten_result, result)])
    return np.asarray(result, dtype=float).ravel()


def assert_results_close(result, expected, tolerance=1e-6):
    result = flatten_result(result)
    expected = flatten_result(expected)
    magnitude = np.nanmax(np.abs(expected), initial=0)
    np.testing.assert_allclose(result, expected, rtol=0, atol=tolerance * magnitude)


def make_lossless_cast(dtype):
    def convert(array):
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype)
        return converted if np.array_equal(converted, array, equal_nan=True) else array

    return convert


def make_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def make_corruptor(value):
    def corrupt(array):
        array = array.copy()
        array.flat[-1] = value
        return array

    return corrupt


ARRAY_CONVERSIONS = {
    "list": np.ndarray.tolist,
    "int64": make_lossless_cast(np.int64),
    "uint8": make_lossless_cast(np.uint8),
    "float32": make_lossless_cast(np.float32),
    "big-endian": make_lossless_cast(">f8"),
    "Fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    "read-only": make_read_only,
}
INVALID_INPUTS = {
    "NaN": make_corruptor(np.nan),
    "infinity": make_corruptor(np.inf),
    "empty": lambda array: array[:0],
    "too many dimensions": lambda array: np.stack([[[array] * 2] * 2] * 2),
}


def parametrize_cases(cases):
    return pytest.mark.parametrize("case", cases, ids=[case.name for case in cases])


def test_cases_cover_every_public_name():
    assert {case.name for case in CASES} | TAKES_NO_DATA == set(PUBLIC)


@pytest.mark.parametrize("name", PUBLIC)
def test_public_docstring_has_example(name):
    assert ">>>" in inspect.getdoc(PUBLIC[name])


@pytest.mark.slow
@parametrize_cases([case for case in CASES if case.arrays])
def test_call_is_invariant_to_dtype_and_layout_without_recompiling(case, subtests):
    original_arrays = copy.deepcopy(case.arrays)
    expected = case()
    assert flatten_result(expected).size
    np.testing.assert_equal(case.arrays, original_arrays)
    for conversion_name, convert in ARRAY_CONVERSIONS.items():
        with subtests.test(conversion_name):
            arrays = {name: map_arrays(convert, value) for name, value in case.arrays.items()}
            original_arrays = copy.deepcopy(arrays)
            # numba holds this lock both to compile a signature and to load one from its cache.
            with event.install_recorder("numba:compiler_lock") as compile_events:
                result = case(**arrays)
            assert_results_close(result, expected)
            np.testing.assert_equal(arrays, original_arrays)
            assert not compile_events.buffer


@parametrize_cases([case for case in CASES if case.arrays])
def test_call_is_thread_safe(case):
    with ThreadPoolExecutor(2) as executor:
        first, *others = executor.map(lambda _: case(), range(3))
    for result in others:
        assert_results_close(result, first)


@parametrize_cases([case for case in CASES if case.arrays or case.invalid_arguments])
def test_call_raises_value_error_naming_invalid_argument(case, subtests):
    invalid_arguments = [
        (name, description, map_arrays(corrupt, value))
        for name, value in case.arrays.items()
        for description, corrupt in INVALID_INPUTS.items()
        if not (description == "NaN" and name in case.allows_nan)
        if not (description == "too many dimensions" and name in case.any_shape)
    ]
    invalid_arguments += [(name, repr(value)[:40], value) for name, value in case.invalid_arguments]
    for name, description, value in invalid_arguments:
        name_pattern = rf"\b{case.error_names.get(name, name)}\b"
        with subtests.test(f"{name}: {description}"), pytest.raises(ValueError, match=name_pattern):
            case(**{name: value})


@parametrize_cases([case for case in CASES if case.degenerate])
def test_call_returns_finite_result_for_degenerate_input(case, subtests):
    for index, replacements in enumerate(case.degenerate):
        with subtests.test(index=index):
            assert np.isfinite(flatten_result(case(**replacements))).all()


@pytest.mark.slow
@parametrize_cases([case for case in CASES if case.image])
def test_call_accepts_any_image_scale_and_channel_count(case, subtests):
    def call_transformed(transform):
        return case(**{case.image: map_arrays(transform, case.arrays[case.image])})

    def assert_equivalent(result, expected):
        if case.returns_image:
            assert_results_close(result, expected, tolerance=2e-3)
        else:  # rounding may flip a few labels at decision boundaries
            assert (
                np.isclose(
                    flatten_result(result), flatten_result(expected), rtol=1e-3, atol=1e-3
                ).mean()
                > 0.98
            )

    grey_result = case()
    scales = {257: np.uint16, 1 / 255: np.float64, 1e-9: np.float64, 1e9: np.float64}
    for scale, dtype in scales.items():
        with subtests.test(scale=scale):
            result = call_transformed(lambda image, s=scale, d=dtype: (image * s).astype(d))
            assert_equivalent(
                np.divide(result, scale) if case.returns_image else result, grey_result
            )

    rgb_result = call_transformed(lambda image: np.dstack([image] * 3))
    rgba_result = call_transformed(
        lambda image: np.dstack([image] * 3 + [np.full_like(image, 255)])
    )
    if case.returns_image:
        assert rgb_result.dtype.kind == "f"
        assert (rgb_result.shape, rgba_result.shape) == (
            (*grey_result.shape, 3),
            (*grey_result.shape, 4),
        )
        assert (rgba_result[..., 3] == 255).all()
        rgba_result = rgba_result[..., :3]
    assert_equivalent(rgba_result, rgb_result)
