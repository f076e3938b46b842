from pathlib import Path

import numpy as np
import pytest
from skimage import data

from sparsekit import datasets
from sparsekit_widgets import MRIExplorer

pytestmark = pytest.mark.slow


def get_scores(explorer, **settings):
    scores = explorer.set(**settings).result.scores
    return np.array([scores.psnr_before, scores.psnr_after])


def test_mri_explorer_matches_lesson_predictions():
    explorer = MRIExplorer()
    zero_filled_psnr, reconstructed_psnr = get_scores(explorer)
    assert reconstructed_psnr > zero_filled_psnr + 8
    assert np.mean(explorer.panels[0].image > 0) == 0.25
    np.testing.assert_array_equal(explorer.panels[2].image, explorer.result.reconstruction)
    psnr_losses = [zero_filled_psnr, reconstructed_psnr] - get_scores(explorer, fraction=0.1)
    assert psnr_losses[1] > 3 * psnr_losses[0]
    assert (
        get_scores(explorer, fraction=0.25, transform="cycle_spinning")[1] > reconstructed_psnr + 3
    )
    assert get_scores(explorer, pattern="regular")[1] < zero_filled_psnr - 4


def test_mri_explorer_saves_whole_image_of_odd_size():
    image = data.coffee()[:301, :35]
    explorer = MRIExplorer(image).set(fraction=0.5)
    explorer.save_button.click()
    (path,) = Path("results").iterdir()
    saved = datasets.as_unit_image(datasets.read_image(path))
    assert np.abs(saved - image @ [0.2125, 0.7154, 0.0721] / 255).mean() < 0.04
