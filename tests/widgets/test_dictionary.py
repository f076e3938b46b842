import numpy as np
import pytest
from skimage import data

from sparsekit import datasets
from sparsekit_widgets import DictionaryExplorer

pytestmark = pytest.mark.slow


def compute_gradient_energy(explorer):
    """Return the mean squared horizontal difference in an atom: 1.75 for white noise."""
    atoms = explorer.result.checkpoints[explorer.settings.step - 1].model.components_
    return np.sum(np.diff(atoms.reshape(-1, 8, 8)) ** 2) / len(atoms)


def test_dictionary_explorer_matches_lesson_predictions():
    explorer = DictionaryExplorer()
    l1_approximation = explorer.result.approximation
    gradient_energy = compute_gradient_energy(explorer)
    assert gradient_energy < 0.7
    assert explorer.objective_line.get_ydata()[-1] < 0.5
    assert compute_gradient_energy(explorer.set(step=1)) > 1.6
    assert compute_gradient_energy(explorer.set(step=30, atom_count=16)) < gradient_energy
    nonconvex_approximation = explorer.set(atom_count=100, p=0.5).result.approximation
    assert nonconvex_approximation.mean_nonzero_count < l1_approximation.mean_nonzero_count
    assert nonconvex_approximation.psnr > l1_approximation.psnr
    assert compute_gradient_energy(explorer.set(p=1, threshold=0.01)) > 2 * gradient_energy


def test_dictionary_explorer_saves_atoms_and_whole_image():
    image = data.camera()[:301, 200:235]
    DictionaryExplorer(image).set(atom_count=36).save_button.click()
    assert np.load("results/picture-atoms.npy").shape == (36, 64)
    saved = datasets.read_image("results/picture-approximation.png")
    assert np.abs(datasets.as_unit_image(saved) - image / 255).mean() < 0.03


def test_dictionary_explorer_accepts_constant_image():
    assert DictionaryExplorer(np.full((16, 16), 0.5)).readout.startswith("0.0 non-zero")
