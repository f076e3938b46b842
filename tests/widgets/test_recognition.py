import numpy as np
import pandas as pd
import pytest

from sparsekit import datasets
from sparsekit_widgets import RecognitionExplorer
from tests.widgets.explorers import run_generated_code


def test_recognition_reconstructs_uncorrupted_image():
    explorer = RecognitionExplorer().set(share=0.5)
    original = explorer.original_image.image
    assert np.mean(explorer.corrupted_image.image != original) == pytest.approx(0.5)
    assert np.abs(explorer.reconstruction_image.image - original).mean() < 0.03
    assert np.nanmax(explorer.true_class_stems.get_ydata()) == 1
    assert (
        explorer.accuracy_line.get_ydata()[:5] > explorer.baseline_line.get_ydata()[:5] + 0.3
    ).all()


def test_recognition_tolerates_more_corruption_at_smaller_q():
    explorer = RecognitionExplorer()
    convex_accuracy, nonconvex_accuracy = (
        explorer.set(q=q).accuracy_line.get_ydata()[5] for q in (1, 0.5)
    )
    assert nonconvex_accuracy > convex_accuracy + 0.15


def test_recognition_accepts_user_images_and_escapes_labels():
    images, labels = datasets.make_lit_faces(2, 12, 70, random_state=0)
    explorer = RecognitionExplorer(255 * images, np.array(["<b>a", "<b>b"])[labels])
    assert explorer.corrupted_image.image.shape == (24, 24)
    assert "Reduced" in explorer.note
    assert "&lt;b&gt;" in explorer.text.value
    run_generated_code(explorer)
    assert len(pd.read_csv(*explorer.save())) == 4
    with pytest.raises(ValueError, match="labels"):
        RecognitionExplorer(images, labels[1:])


@pytest.mark.slow
def test_generated_code_reproduces_borderline_prediction():
    explorer = RecognitionExplorer().set(share=0.82, index=9)
    label = run_generated_code(explorer)["prediction"].label
    assert f"Recognised as {label}," in explorer.readout
