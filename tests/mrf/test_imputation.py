import io

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import fft, ndimage, sparse
from skimage import data
from skimage.restoration import inpaint_biharmonic
from sklearn.utils.estimator_checks import parametrize_with_checks

from sparsekit import datasets, mrf
from sparsekit.mrf._inpainting.tension import estimate_smoothness

CLEAN = data.camera()[60:156, 180:277].astype(float)
ROWS, COLUMNS = np.indices(CLEAN.shape)
MASKS = {
    "scattered": np.random.default_rng(0).random(CLEAN.shape) < 0.8,
    "hole": (ROWS - 50) ** 2 + (COLUMNS - 45) ** 2 < 900,
    "corner": (ROWS > 40) & (COLUMNS > 30),
    "strokes": (ROWS + 2 * COLUMNS) % 23 < 6,
}
CITY = datasets.make_city(n_days=2, size=4, random_state=0)


def compute_rms(error):
    return np.sqrt(np.mean(error**2))


def mask_at_random(readings, missing_fraction):
    return np.where(
        np.random.default_rng(0).random(readings.shape) < missing_fraction, np.nan, readings
    )


@pytest.mark.parametrize("tension", [0, 0.15, 1])
@pytest.mark.parametrize("name", MASKS)
def test_inpaint_matches_direct_solver(name, tension):
    edges = mrf.grid_edges(*CLEAN.shape)
    missing = MASKS[name].ravel()
    graph = sparse.coo_array((np.ones(len(edges)), tuple(edges.T)), shape=(CLEAN.size,) * 2)
    laplacian = sparse.csgraph.laplacian(graph + graph.T).tocsr()
    rows = ((1 - tension) * laplacian @ laplacian + tension * laplacian)[missing]
    exact = sparse.linalg.spsolve(rows[:, missing], -rows[:, ~missing] @ CLEAN.ravel()[~missing])
    imputed = mrf.inpaint(np.where(MASKS[name], np.nan, CLEAN), MASKS[name], tension=tension)
    assert compute_rms(imputed[MASKS[name]] - exact) < 0.08
    assert_array_equal(imputed[~MASKS[name]], CLEAN[~MASKS[name]])


@pytest.mark.parametrize("name", ["scattered", "strokes"])
def test_inpaint_matches_biharmonic_error(name):
    mask = MASKS[name]
    assert compute_rms(mrf.inpaint(CLEAN, mask) - CLEAN) < 1.02 * compute_rms(
        inpaint_biharmonic(CLEAN, mask) - CLEAN
    )


@pytest.mark.parametrize("name", ["scattered", "strokes", "hole"])
def test_inpaint_selects_low_tension_for_smooth_image(name):
    smooth = 1e-9 * ndimage.gaussian_filter(CLEAN, 12)
    mask = MASKS[name]
    with_tension = mrf.inpaint(smooth, mask, tension=0.15)
    assert compute_rms(mrf.inpaint(smooth, mask) - smooth) < 0.65 * compute_rms(
        with_tension - smooth
    )


def test_inpaint_selects_high_tension_for_texture():
    grass = data.grass()[:96, :97]
    mask = MASKS["hole"]
    without_tension = mrf.inpaint(grass, mask, tension=0)
    assert compute_rms(mrf.inpaint(grass, mask) - grass) < 0.9 * compute_rms(
        without_tension - grass
    )


def test_inpaint_with_sparse_prior_preserves_step_edge():
    step = 200.0 * (COLUMNS > 48)
    mask = np.abs(ROWS - 40) < 4
    sharp = mrf.inpaint(step, mask, prior=mrf.GeneralizedSparse(0.5, 0.5), n_levels=32)
    assert np.diff(sharp[40]).max() > 3.5 * np.diff(mrf.inpaint(step, mask)[40]).max()


def test_inpaint_accepts_empty_mask_and_rejects_full_mask():
    assert_array_equal(mrf.inpaint(CLEAN, np.zeros(CLEAN.shape, bool)), CLEAN)
    with pytest.raises(ValueError, match="at least one pixel"):
        mrf.inpaint(CLEAN, np.ones(CLEAN.shape, bool))


@parametrize_with_checks([mrf.GaussianFieldImputer(), mrf.GaussianFieldImputer(method="published")])
def test_imputer_passes_scikit_learn_checks(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize("rho", [0, 0.9])
def test_imputer_matches_exact_conditional_moments(rho):
    imputer = mrf.GaussianFieldImputer(CITY.adjacency, time_correlation=rho).fit(CITY.speeds)
    incomplete = mask_at_random(CITY.speeds[:7], 0.6)
    incomplete[2] = np.nan
    incomplete[4] = CITY.speeds[4]
    time_covariance = rho ** np.abs(np.arange(7)[:, None] - np.arange(7))
    precision = np.kron(np.linalg.inv(time_covariance), imputer.precision_.toarray())
    x = (incomplete - imputer.mean_).ravel()
    missing = np.isnan(incomplete).ravel()
    covariance = np.linalg.inv(precision[missing][:, missing])
    mean = -covariance @ precision[missing][:, ~missing] @ x[~missing]
    assert_allclose(
        (imputer.transform(incomplete) - imputer.mean_).ravel()[missing], mean, atol=1e-4
    )
    model_variance = imputer.variance(incomplete) - imputer.unexplained_variance_
    assert_allclose(model_variance.ravel()[missing], np.diag(covariance), rtol=1e-8)


@pytest.mark.parametrize("method", ["learnt", "published"])
def test_imputer_recovers_true_precision(method):
    truth = 0.5 * np.eye(16) + 2 * sparse.csgraph.laplacian(CITY.adjacency)
    rows = np.random.default_rng(0).multivariate_normal(np.ones(16), np.linalg.inv(truth), 40_000)
    imputer = mrf.GaussianFieldImputer(sparse.csr_array(CITY.adjacency), method=method).fit(rows)
    assert_allclose(imputer.precision_.toarray(), truth, atol=0.2)
    assert imputer.time_correlation_ < 0.02
    assert (imputer.unexplained_variance_ < 0.05 / np.diag(truth)).all()


@pytest.mark.parametrize("method", ["learnt", "published"])
def test_imputer_handles_isolated_unobserved_and_constant_sensors(method):
    adjacency = CITY.adjacency.copy()
    incomplete = mask_at_random(CITY.speeds, 0.5)
    adjacency[[0, 1]] = adjacency[:, [0, 1]] = 0
    incomplete[:, [1, 10]] = np.nan
    incomplete[:, 15] = 0 * incomplete[:, 15] + 30
    imputer = mrf.GaussianFieldImputer(adjacency, method=method)
    imputed = imputer.fit_transform(incomplete)
    assert np.isfinite(imputer.variance(incomplete[:20])).all()
    assert 0 < imputed.min() < imputed.max() < 80
    assert np.corrcoef(imputed[:, 10], CITY.speeds[:, 10])[0, 1] > 0.97
    assert compute_rms(imputed[:, 0] - CITY.speeds[:, 0]) < 0.33 * CITY.speeds[:, 0].std()


def make_sensor_readings():
    """Return readings of eight sensors: scaled copies of one signal, plus independent noise."""
    rng = np.random.default_rng(0)
    common_signal = 10 * np.sin(np.arange(1000) / 4) + np.cumsum(rng.normal(0, 0.5, 1000))
    return np.outer(common_signal, rng.uniform(0.5, 2, 8)) + rng.normal(size=(1000, 8))


@pytest.mark.parametrize("period", [2, 3])
def test_imputer_handles_readings_without_unit_lag(period):
    truth = make_sensor_readings()
    incomplete = np.where(np.arange(len(truth))[:, None] % period, np.nan, truth)
    assert (
        compute_rms(mrf.GaussianFieldImputer().fit_transform(incomplete) - truth)
        < 0.11 * truth.std()
    )


@pytest.mark.parametrize("missing_fraction", [0.05, 0.3])
def test_imputer_variance_includes_measurement_noise(missing_fraction):
    truth = make_sensor_readings()
    incomplete = mask_at_random(truth, missing_fraction)
    imputer = mrf.GaussianFieldImputer().fit(incomplete)
    missing = np.isnan(incomplete)
    errors = (imputer.transform(incomplete) - truth)[missing]
    assert 0.9 < compute_rms(errors / np.sqrt(imputer.variance(incomplete)[missing])) < 1.2


def test_imputer_aligns_adjacency_by_labels():
    names = list("abcdefghijklmnop")
    table = pd.DataFrame(CITY.speeds, columns=names)
    adjacency_frame = pd.DataFrame(CITY.adjacency, names, names)
    shuffled = adjacency_frame.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=1)
    expected, actual = (mrf.GaussianFieldImputer(a).fit(table) for a in (CITY.adjacency, shuffled))
    assert_allclose(actual.precision_.toarray(), expected.precision_.toarray())


@pytest.fixture(scope="module")
def los_loop():
    return datasets.fetch_los_loop()


@pytest.mark.research_data
@pytest.mark.parametrize("training_missing_rate", [0, 0.8])
def test_imputer_regression_error_on_los_loop(los_loop, training_missing_rate):
    speeds, adjacency, _ = los_loop
    imputer = mrf.GaussianFieldImputer(adjacency).fit(
        mask_at_random(speeds[:1440], training_missing_rate)
    )
    incomplete = mask_at_random(speeds[1440:], 0.8)
    assert compute_rms((imputer.transform(incomplete) - speeds[1440:])[np.isnan(incomplete)]) < 4.9


def test_inpaint_matches_biharmonic_error_in_wide_hole():
    for top in (40, 140, 240, 340):
        smooth = ndimage.gaussian_filter(data.camera()[top : top + 96, 180:277] / 1.0, 3)
        actual, baseline = (
            fill(smooth, MASKS["hole"]) for fill in (mrf.inpaint, inpaint_biharmonic)
        )
        assert compute_rms(actual - smooth) < 1.02 * compute_rms(baseline - smooth)


@pytest.mark.parametrize("tension", [1 / 64, 1 / 4])
def test_estimate_smoothness_recovers_true_tension(tension):
    eigenvalues = 2 - 2 * np.cos(np.pi * (np.arange(256) + 0.5) / 256)
    laplacian = eigenvalues + eigenvalues[:, None]
    std = ((1 - tension) * laplacian**2 + tension * laplacian) ** -0.5
    field = fft.idctn(std * np.random.default_rng(0).normal(size=std.shape), norm="ortho")
    holes = (np.indices(field.shape) % 64 < 16).all(axis=0)
    assert estimate_smoothness(field[..., None], holes, 16).tension == tension


@pytest.mark.parametrize("n_readings", [1, 2, 10])
@pytest.mark.parametrize("level", [0, 500])
def test_imputer_error_with_few_readings_is_near_error_with_none(n_readings, level):
    def compute_errors(n, level):
        table = CITY.speeds.copy()
        rows = slice(len(CITY.speeds) - n)
        table[:, 5] += level
        table[rows, 5] = np.nan
        imputer = mrf.GaussianFieldImputer(CITY.adjacency).fit(table)
        error = (imputer.transform(table) - CITY.speeds - level)[rows, 5]
        return error, np.sqrt(imputer.variance(table)[rows, 5])

    error, predicted_std = compute_errors(n_readings, level)
    max_ratio = 1.5 if level else 1.2  # an offset must also be estimated
    assert compute_rms(error) < max_ratio * compute_rms(compute_errors(0, 0)[0])
    assert np.mean(np.abs(error) < 2 * predicted_std) > 0.85


@pytest.mark.parametrize("as_column", [str, int])
@pytest.mark.parametrize("with_index", [True, False])
def test_imputer_aligns_adjacency_by_numeric_labels(as_column, with_index):
    ids = np.arange(700, 716)
    order = np.random.default_rng(0).permutation(16)
    text = pd.DataFrame(CITY.adjacency, ids, ids).iloc[order, order].to_csv(index=with_index)
    adjacency_frame = pd.read_csv(io.StringIO(text), index_col=0 if with_index else None)
    table = pd.DataFrame(CITY.speeds, columns=list(map(as_column, ids)))
    expected, actual = (
        mrf.GaussianFieldImputer(a).fit(table) for a in (CITY.adjacency, adjacency_frame)
    )
    assert_allclose(actual.precision_.toarray(), expected.precision_.toarray())
    with pytest.raises(ValueError, match="sensor '700'"):
        mrf.GaussianFieldImputer(adjacency_frame.rename(columns={"700": "7"})).fit(table)


def test_imputer_local_variance_is_tight_upper_bound():
    speeds, adjacency, _ = datasets.make_city(n_days=1, size=12, random_state=0)
    imputer = mrf.GaussianFieldImputer(adjacency).fit(speeds)
    incomplete = mask_at_random(speeds[:15], 0.7)
    local_variance = imputer.variance(incomplete)[np.isnan(incomplete)]
    imputer.district_size_ = None
    ratio = np.sqrt(local_variance / imputer.variance(incomplete)[np.isnan(incomplete)])
    assert 1 - 1e-9 < ratio.min() < ratio.mean() < 1.02
