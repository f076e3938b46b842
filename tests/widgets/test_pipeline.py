from pathlib import Path

import numpy as np
import pytest

from sparsekit import datasets, lp
from sparsekit_widgets.code_generation import generate_code
from sparsekit_widgets.explorers._stages import get_step
from sparsekit_widgets.pipeline import Pipeline, StageCache


def test_cache_keeps_first_and_latest_call_of_each_stage():
    evaluated = []

    def scale(values, factor):
        evaluated.append(factor)
        return np.multiply(values, factor)

    cache = StageCache()
    for factor in (22, 33, 33, 44, 22, 33):
        pipeline = Pipeline(cache)
        result = pipeline.call("b", scale, pipeline.call("a", scale, [1, 1], 1), factor)
    assert evaluated == [1, 22, 33, 44, 33]
    assert result.tolist() == [33, 33]


def test_changed_upstream_argument_invalidates_downstream_stage():
    cache = StageCache()
    for length in (2, 3):
        pipeline = Pipeline(cache)
        assert pipeline.call("total", np.sum, pipeline.call("ones", np.ones, length)) == length


def test_call_rejects_unrecorded_array_and_duplicate_name():
    pipeline = Pipeline()
    with pytest.raises(TypeError, match="unrecorded ndarray"):
        pipeline.call("total", np.sum, np.ones(2))
    pipeline.call("total", np.sum, [1])
    with pytest.raises(ValueError, match="'total' twice"):
        pipeline.call("total", np.sum, [2])


def test_generated_code_reproduces_inputs_fields_and_iterations():
    pipeline = Pipeline()
    A, y, _ = pipeline.call("problem", datasets.make_sparse_problem, 20, 30, 3, random_state=1)
    weights = pipeline.add_input("weights", np.arange(30.0))
    steps = pipeline.collect("steps", None, lp.sparse_code_steps, A, y, 0.01)
    last = pipeline.iterate("last", None, lp.sparse_code_steps, A, y, 0.01)
    first = pipeline.call("first", get_step, steps, 1)
    product = pipeline.call("product", np.dot, [first.x, last.x], weights)
    code = generate_code(pipeline)
    namespace = {}
    exec(code, namespace)
    np.testing.assert_array_equal(namespace["on_screen"]["product"], product)
    assert "dot([first.x, last.x], weights)" in code
    assert generate_code(pipeline) == code
    assert len(list(Path("uploads").iterdir())) == 1


def test_generated_code_rejects_result_that_shadows_a_module():
    pipeline = Pipeline()
    pipeline.call("lp", lp.gst_threshold, 1, 0.5)
    with pytest.raises(ValueError, match="shadow"):
        generate_code(pipeline)
