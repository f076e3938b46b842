import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from sparsekit import datasets, metrics, video

side_lengths = st.integers(1, 70)
small_counts = st.integers(1, 4)


@given(
    side_lengths,
    side_lengths,
    small_counts,
    small_counts,
    small_counts,
    st.sampled_from([1e-200, 1, 1e200]),
)
def test_background_and_difference_sum_to_frame_at_any_size_and_scale(
    height, width, n_channels, rank, cell_size, scale
):
    frames = np.random.default_rng(height).random((4, height, width, n_channels)) * scale
    model = video.BackgroundModel(rank, cell_size=cell_size)
    for frame in frames:
        assert model.apply(frame).shape == (height, width)
    colours = frames[-1, ..., :3] if n_channels >= 3 else frames[-1, ..., 0]
    np.testing.assert_allclose(model.background_ + model.difference_, colours, atol=1e-5 * scale)
    assert all(0 < t.start <= t.end < 4 for t in video.detect_shots(frames))


@given(st.integers(0, 5), st.sampled_from([2.0**-400, 2.0**-8, 2.0**400]))
def test_detect_shots_is_sorted_and_scale_invariant(seed, scale):
    frames, _ = datasets.make_edit(3, shape=(15, 20), random_state=seed)
    detected = video.detect_shots(frames)
    assert [(t.start, t.end) for t in video.detect_shots(frames * scale)] == [
        (t.start, t.end) for t in detected
    ]
    assert [t.start for t in detected] == sorted(t.start for t in detected)


spans = st.lists(st.tuples(st.integers(0, 40), st.integers(0, 12)).map(lambda s: (s[0], sum(s))))


@given(spans, spans)
def test_score_transitions_finds_maximum_matching(truth, detected):
    is_match = [[a - 2 <= (c + d) / 2 <= b + 2 for c, d in detected] for a, b in truth]
    is_match = np.reshape(is_match, (len(truth), len(detected)))
    true_positive_count = is_match[linear_sum_assignment(is_match, maximize=True)].sum()
    assert metrics.score_transitions(truth, detected) == (
        true_positive_count,
        len(detected) - true_positive_count,
        len(truth) - true_positive_count,
    )
