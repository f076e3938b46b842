"""Tests of the plotted data of the image widgets of lessons 03 to 08."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import data
from skimage.metrics import peak_signal_noise_ratio

import sparsekit_widgets as widgets
from sparsekit import lp, mrf


def compute_psnr(explorer, artist):
    return peak_signal_noise_ratio(explorer.preview, artist.image, data_range=1)


def test_deblur_shows_result_of_deconvolve():
    explorer = widgets.DeblurExplorer().set(p=0.5, strength=1.5)
    blurred, restored = explorer.blurred_image, explorer.restored_image
    expected = lp.deconvolve(blurred.image, explorer.result.kernel, p=0.5, strength=1.5)
    assert_array_equal(restored.image, expected)
    assert compute_psnr(explorer, restored) > compute_psnr(explorer, blurred) + 10 * np.log10(4)


def test_deblur_default_strength_outperforms_both_slider_limits():
    explorer = widgets.DeblurExplorer()
    weak_psnr, default_psnr, strong_psnr = (
        compute_psnr(explorer.set(strength=strength), explorer.restored_image)
        for strength in (0.01, 1, 100)
    )
    assert default_psnr > max(weak_psnr, strong_psnr) + 10 * np.log10(2)


@pytest.mark.slow
def test_blind_deblur_converges_to_result_of_estimate_kernel():
    explorer = widgets.BlindDeblurExplorer()
    kernel = lp.estimate_kernel(explorer.blurred_image.image, size=23)
    assert_allclose(explorer.estimated_image.image, kernel / kernel.max())
    final_psnr = compute_psnr(explorer, explorer.restored_image)
    assert final_psnr > compute_psnr(explorer.set(step=5), explorer.restored_image) + 3
    assert "no shake" in explorer.set(step=40, length=1).readout


def test_camera_noise_spectrum_matches_simulation_and_improves_psnr():
    explorer = widgets.CameraNoiseExplorer()
    expected = explorer.simulated_lines[0].get_ydata()[3:10]
    assert_allclose(explorer.measured_lines[0].get_ydata()[3:10], expected, rtol=0.3)
    psnr = compute_psnr(explorer, explorer.restored_image)
    assert psnr > compute_psnr(explorer.set(white=True), explorer.restored_image) + 2


def test_camera_noise_level_includes_jpeg_term():
    clean = data.camera()[:288, :288]
    noisy = np.clip(clean + np.random.default_rng(0).normal(0, 3, clean.shape), 0, 255)
    Image.fromarray(noisy.astype(np.uint8)).save(buffer := io.BytesIO(), "jpeg", quality=50)
    explorer = widgets.CameraNoiseExplorer(np.asarray(Image.open(buffer)))
    levels = explorer.result.levels
    residual_std = 255 * np.std(explorer.noisy_image.image - explorer.restored_image.image)
    assert levels.jpeg == pytest.approx(np.std(np.asarray(Image.open(buffer)) - noisy), rel=0.3)
    assert 1 < residual_std < levels.measured
    assert f"JPEG error of {levels.jpeg:.1f}; {residual_std:.1f} are removed" in explorer.readout


def test_belief_propagation_draws_selected_sweep():
    explorer = widgets.BeliefPropagationExplorer().set(coupling=1, sweep=3)
    log_unary = explorer.pipeline.calls["log_unary"].value
    *_, third_sweep = mrf.grid_belief_propagation_steps(log_unary, mrf.Potts(1), max_iter=3)
    assert_allclose(explorer.belief_image.image, third_sweep.marginals[..., 1])
    assert_allclose(explorer.lines[0].get_ydata()[:3], third_sweep.history)
    assert explorer.markers[0].get_xdata() == [3]
    assert 1e-3 < explorer.lines[2].get_ydata()[-1] < 0.2
    assert max(explorer.set(coupling=0).result.small_grid_errors) < 1e-6


def test_belief_propagation_oscillates_without_damping():
    explorer = widgets.BeliefPropagationExplorer()
    residual_line, free_energy_line, _ = explorer.lines
    explorer.buttons["An oscillation"].click()
    assert explorer.readout.startswith("Oscillating")
    assert residual_line.get_ydata()[-1] > 0.1
    assert free_energy_line.get_ydata()[-1] > 0.1
    explorer.buttons["The same, damped"].click()
    assert explorer.readout.startswith("Settled")
    assert residual_line.get_ydata()[-1] <= 1e-2


def test_prior_has_heavier_tail_at_small_p_and_collapses_at_large_alpha():
    explorer = widgets.PriorExplorer().set(p=2)
    gaussian_tail = explorer.predicted_line.get_ydata()[100]
    gaussian_likelihood = explorer.fit_marker.get_ydata()
    explorer.set(p=0.4)
    assert explorer.predicted_line.get_ydata()[100] > 10 * gaussian_tail
    assert explorer.fit_marker.get_ydata() > gaussian_likelihood
    explorer.buttons["Frozen"].click()
    assert explorer.predicted_line.get_ydata()[0] > 0.9


def test_denoise_em_underestimates_sigma_unless_it_is_fixed():
    explorer = widgets.DenoiseExplorer().set(step=6)
    assert len(explorer.sigma_line.get_xdata()) == 6
    assert explorer.sigma_line.get_ydata()[-1] < 0.9
    noisy_psnr = compute_psnr(explorer, explorer.noisy_image)
    assert compute_psnr(explorer, explorer.mean_image) > noisy_psnr + 3
    assert_allclose(explorer.set(learn_sigma=False).sigma_line.get_ydata(), 1)


def test_segmentation_draws_one_color_per_label_and_holds_user_coupling_constant():
    explorer = widgets.SegmentationExplorer().set(n_labels=3)
    assert len(np.unique(explorer.segment_image.image.reshape(-1, 3), axis=0)) == 3
    explorer.controls["coupling"].value = 2.5
    assert_allclose(explorer.coupling_line.get_ydata(), 2.5)


def test_potts_agreement_is_discontinuous_for_eight_labels_but_not_two():
    explorer = widgets.PottsTransitionExplorer()

    def get_agreement(**settings):
        return explorer.set(**settings).marker.get_ydata()[0]

    assert get_agreement(coupling=1.3) - get_agreement(coupling=1.29) > 0.4
    assert get_agreement(coupling=0.7, n_labels=2) - get_agreement(coupling=0.69) < 0.05


def test_renormalization_flows_converge_to_fixed_point():
    explorer = widgets.RenormalizationExplorer().set(guess=0.5)
    assert explorer.coarse_image.image.shape == (20, 30, 3)
    assert explorer.test_line.get_ydata()[0] == 0.5
    for line in (explorer.test_line, explorer.learned_line):
        assert line.get_ydata()[-1] == pytest.approx(1.84, abs=0.01)
