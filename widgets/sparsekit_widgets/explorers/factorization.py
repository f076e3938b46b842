"""Lesson 14: clustering frames by shape, under camera shake and tracker drift."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.cluster import KMeans

from sparsekit import datasets, metrics, motion, video
from sparsekit_widgets import controls
from sparsekit_widgets.base import Explorer, Presets, Settings
from sparsekit_widgets.canvas import Canvas
from sparsekit_widgets.explorers._video import VIDEO_FILE_TYPES
from sparsekit_widgets.export import OutputFiles
from sparsekit_widgets.input_data import InputData
from sparsekit_widgets.pipeline import Pipeline
from sparsekit_widgets.plots import BLUE, GREY, LABEL_COLOURS

MAX_TRACKED_FRAMES = 300
MAX_TRACKED_SIDE = 320
MIN_POINTS = 8
MIN_FRAMES = 4
MIN_SURVIVING_FRACTION = 1 / 3
_MAX_TIMELINE_FRAMES = 240
_USER_DATA = "your tracks"
_SAMPLE_NAMES = ("drawn face", "tracked photograph", "carphone", "two bodies")


@dataclass(frozen=True)
class Trajectories:
    """Complete (F, N, 2) ``tracks``, with the true label of each frame or point where known."""

    tracks: NDArray[np.float64]
    frame_labels: NDArray[Any] | None = None
    point_labels: NDArray[Any] | None = None


@dataclass(frozen=True)
class Comparison:
    """The clustering by factorization, and the k-means baseline, of the perturbed ``tracks``."""

    original: Trajectories
    tracks: NDArray[np.float64]
    clustering: motion.Clustering
    kmeans_labels: NDArray[np.int64]
    n_clusters: int


def load_sample_tracks(name: str) -> Trajectories:
    if name == "drawn face":
        return Trajectories(*datasets.make_face_tracks(random_state=0))
    if name == "carphone":
        return Trajectories(*datasets.load_carphone_tracks())
    if name == "tracked photograph":
        frames, labels, face = datasets.make_smiling_clip(random_state=0)
        tracks = motion.track_points(frames, region=face, min_distance=3, window=9)
        return Trajectories(tracks, labels)
    tracks, labels, _ = datasets.make_body_tracks(n_frames=30, random_state=0)
    return Trajectories(tracks, point_labels=labels)


def track_video(path: str | Path) -> Trajectories:
    """Track the first frame's corners until too few remain. Return full-size coordinates."""
    frames = list(video.read_frames(path, size=MAX_TRACKED_SIDE, stop=MAX_TRACKED_FRAMES))
    tracks = motion.track_points(frames, keep_lost=True)
    is_tracked = np.isfinite(tracks[..., 0])
    min_points = max(MIN_POINTS, MIN_SURVIVING_FRACTION * tracks.shape[1])
    n_frames = np.count_nonzero(is_tracked.sum(axis=1) >= min_points)
    if n_frames < MIN_FRAMES:
        raise ValueError(
            f"{path} must have {MIN_POINTS} points that can be tracked through its first "
            f"{MIN_FRAMES} frames; tracking ended after {n_frames}"
        )
    tracks = tracks[:n_frames, is_tracked[n_frames - 1]]
    original = next(video.read_frames(path, stop=1))
    scale = np.divide(original.shape[1::-1], frames[0].shape[1::-1])
    return Trajectories((tracks + 0.5) * scale - 0.5)


def complete_trajectories(tracks: NDArray[Any], truth: NDArray[Any] | None) -> Trajectories:
    tracks = motion.complete_tracks(tracks)
    if truth is not None and truth.shape != (len(tracks),):
        raise ValueError(
            f"truth must have one label for each of the {len(tracks)} frames; "
            f"got shape={truth.shape}"
        )
    return Trajectories(tracks, truth)


def perturb_tracks(original: Trajectories, drift: float, shake: float) -> NDArray[np.float64]:
    """Add a random walk to each point, then an affine camera motion to each frame."""
    tracks = original.tracks
    if drift:
        random_walk = np.random.default_rng(0).normal(size=tracks.shape).cumsum(axis=0)
        tracks = tracks + drift * tracks[0].std(axis=0).mean() * random_walk
    return datasets.shake_camera(tracks, shake, random_state=0) if shake else tracks


def compare_clusterings(
    original: Trajectories, tracks: NDArray[np.float64], by: str, n_clusters: int, rank: int
) -> Comparison:
    samples = tracks if by == "frame" else tracks.swapaxes(0, 1)
    n_clusters = min(n_clusters, len(samples))
    rank = min(rank, 2 * len(tracks), tracks.shape[1])
    compute_clustering = motion.frame_clustering if by == "frame" else motion.point_clustering
    clustering = compute_clustering(tracks, n_clusters, rank=rank)
    labels = KMeans(n_clusters, random_state=0).fit_predict(samples.reshape(len(samples), -1))
    # Number the clusters in order of appearance, so that equal partitions get equal colours.
    return Comparison(original, tracks, clustering, pd.factorize(labels)[0], n_clusters)


def _load_user_data(
    source: ArrayLike | Path, truth: ArrayLike | None
) -> InputData[Trajectories | None]:
    pipeline = Pipeline()
    if isinstance(source, str | Path):
        value = pipeline.call("user_data", track_video, source)
        n_frames, n_points, _ = value.tracks.shape
        note = f"{n_points} points were tracked through the first {n_frames} frames."
        return InputData(value, pipeline, Path(source).stem, note, is_user_data=True)
    tracks = pipeline.add_input("user_tracks", np.asarray(source))
    labels = None if truth is None else pipeline.add_input("truth", np.asarray(truth))
    value = pipeline.call("user_data", complete_trajectories, tracks, labels)
    stride = math.ceil(len(tracks) / _MAX_TIMELINE_FRAMES)
    note = f"The timeline shows one frame in {stride}." if stride > 1 else ""
    return InputData(value, pipeline, "tracks", note, is_user_data=True)


class FactorizationExplorer(Explorer[Trajectories | None, Comparison]):
    """Compare factorization with k-means under camera shake and tracker drift.

    Parameters
    ----------
    tracks : (F, N, 2) array, or the path of a video to track; optional
    truth : (F,) integers to score against, negative where unknown; optional

    Examples
    --------
    >>> FactorizationExplorer().set(shake=1).errors["shapes"]
    0.0
    """

    size = (9.0, 3.9)
    accepts = VIDEO_FILE_TYPES
    presets: ClassVar[Presets] = {
        "Wild camera": {"shake": 1.0},
        "Drifting tracker": {"drift": 0.03},
        "Photograph": {"data": "tracked photograph", "count": 2, "rank": 4},
        "Carphone": {"data": "carphone", "count": 2, "rank": 6},
        "Two bodies": {"data": "two bodies", "by": "point", "count": 2, "rank": 8},
    }

    def __init__(
        self, tracks: ArrayLike | str | Path | None = None, truth: ArrayLike | None = None
    ) -> None:
        super().__init__(
            InputData(None) if tracks is None else _load_user_data(tracks, truth),
            shake=controls.make_slider("camera shake", 0, 0, 1, 0.01),
            drift=controls.make_slider("tracker drift", 0, 0, 0.05, 0.001),
            data=controls.make_dropdown("data", _SAMPLE_NAMES),
            rank=controls.make_int_slider("rank", 7 if tracks is None else 6, 2, 20),
            count=controls.make_int_slider("clusters", 3 if tracks is None else 2, 1, 8),
            by=controls.make_dropdown(
                "cluster", [("frames (temporal)", "frame"), ("points (spatial)", "point")]
            ),
        )

    def load_file(self, path: Path) -> InputData[Trajectories | None]:
        return _load_user_data(path, None)

    def is_showing_input_data(self) -> bool:
        return bool(self.settings.data == _USER_DATA)

    def get_initial_values(self) -> dict[str, Any]:
        return {"data": _USER_DATA, "shake": 0.0, "drift": 0.0} if self.data.is_user_data else {}

    def build_figure(self, canvas: Canvas) -> None:
        user_option = [_USER_DATA] if self.data.is_user_data else []
        self.controls["data"].options = [*_SAMPLE_NAMES, *user_option]
        layout: Any = [["camera", "time", "sorted", "spectrum"], ["labels"] * 4]
        axes = canvas.figure.subplot_mosaic(layout, height_ratios=[2.5, 1])
        axes["camera"].set(
            title="Some frames, by cluster", xlim=(-1, 1), ylim=(1, -1), aspect="equal"
        )
        axes["camera"].set_axis_off()
        self.points = canvas.add_artist(axes["camera"].scatter([], [], s=5, linewidths=0))
        self.affinity = canvas.add_image(
            axes["time"], (2, 2), "Affinity, as numbered", cmap="viridis"
        )
        self.sorted_affinity = canvas.add_image(
            axes["sorted"], (2, 2), "Sorted (yellow: alike)", cmap="viridis"
        )

        axes["spectrum"].set(title="Spectrum", xlabel="number", ylabel="eigenvalue")
        axes["spectrum"].set(xlim=(0.5, 9.5), ylim=(-0.05, 1.3), xticks=[1, 3, 5, 7, 9])
        axes["spectrum"].set_yticks([0, 0.5, 1])
        self.spectrum_line = canvas.add_line(axes["spectrum"], "o-", color=GREY, label="unused")
        self.selected_eigenvalue_markers = canvas.add_line(
            axes["spectrum"], "o", color=BLUE, label="used"
        )
        axes["spectrum"].legend(
            loc="upper center", ncols=2, handlelength=1, columnspacing=1, borderaxespad=0
        )

        self._timeline = axes["labels"]
        self.labels = canvas.add_image(
            self._timeline, (3, 2), "", cmap=LABEL_COLOURS, vmin=-0.5, vmax=7.5, extent=(0, 1, 3, 0)
        )
        self._timeline.set_yticks([0.5, 1.5, 2.5], ["truth", "ours", "k-means"])
        canvas.add_artist(self._timeline.hlines([1, 2], 0, 1e6, color="white", linewidth=3))

    def run_stages(
        self, pipeline: Pipeline, data: Trajectories | None, settings: Settings
    ) -> Comparison:
        if data is None or settings.data != _USER_DATA:
            data = pipeline.call("sample", load_sample_tracks, settings.data)
        tracks = pipeline.call("tracks", perturb_tracks, data, settings.drift, settings.shake)
        return pipeline.call(
            "comparison",
            compare_clusterings,
            data,
            tracks,
            settings.by,
            settings.count,
            settings.rank,
        )

    def draw(self, settings: Settings, result: Comparison) -> str:
        labels = result.clustering.labels
        is_temporal = settings.by == "frame"
        truth = result.original.frame_labels if is_temporal else result.original.point_labels
        if truth is None:
            truth = np.full(len(labels), -1)
        self._draw_points(result, is_temporal)
        self._draw_affinity(result)
        stride = math.ceil(len(labels) / _MAX_TIMELINE_FRAMES) if is_temporal else 1
        label_rows = np.array([np.where(truth >= 0, truth, np.nan), labels, result.kmeans_labels])
        self.labels.set_data(label_rows[:, ::stride])
        self.canvas.update_axes(self._timeline, xlim=(0, len(labels)))
        self.canvas.update_axes(self._timeline, xlabel=f"{settings.by} (a colour is a cluster)")
        return self._summarize(settings, result, truth)

    def _draw_points(self, result: Comparison, is_temporal: bool) -> None:
        n_frames, n_points, _ = result.tracks.shape
        frame_indices = np.linspace(0, n_frames - 1, 3 if is_temporal else 1).astype(int)
        points = np.concatenate(result.tracks[frame_indices])
        points -= points.mean(axis=0)
        labels = result.clustering.labels
        if is_temporal:
            labels = labels[frame_indices].repeat(n_points)
        self.points.set_offsets(0.97 * points / np.abs(points).max())
        self.points.set_facecolor(LABEL_COLOURS(labels).tolist())

    def _draw_affinity(self, result: Comparison) -> None:
        clustering = result.clustering
        order = np.argsort(clustering.labels[clustering.sample], kind="stable")
        self.affinity.set_data(clustering.affinity)
        self.sorted_affinity.set_data(clustering.affinity[np.ix_(order, order)])
        for line, n_values in (
            (self.spectrum_line, 9),
            (self.selected_eigenvalue_markers, result.n_clusters),
        ):
            eigenvalues = clustering.spectrum[:n_values]
            line.set_data(np.arange(1, len(eigenvalues) + 1), eigenvalues)

    def _summarize(self, settings: Settings, result: Comparison, truth: NDArray[Any]) -> str:
        is_known = truth >= 0
        if not is_known.any():
            cluster_sizes = ", ".join(map(str, np.bincount(result.clustering.labels)))
            return (
                f"Clusters of {cluster_sizes} {settings.by}s. "
                "Look for sharp blocks and a spectral gap."
            )
        predictions = {"shapes": result.clustering.labels, "k-means": result.kmeans_labels}
        self.errors = {
            name: metrics.clustering_error(truth[is_known], labels[is_known])
            for name, labels in predictions.items()
        }
        error, kmeans_error = self.errors.values()
        if error <= 0.1:
            hint = "k-means sees only positions." if kmeans_error > 0.1 else "Now shake the camera."
        elif settings.drift:
            hint = "Drift looks like a change of shape."
        else:
            hint = "Try another rank or count."
        scores = f"{error:.0%} by factorization, {kmeans_error:.0%} by k-means on positions"
        return f"{settings.by.title()}s misplaced: {scores}. {hint}"

    def export(
        self,
        output: OutputFiles,
        data: InputData[Trajectories | None],
        settings: Settings,
        result: Comparison,
    ) -> str:
        table = pd.DataFrame({"cluster": result.clustering.labels}).rename_axis(settings.by)
        if settings.by == "point":
            table[["x", "y"]] = result.original.tracks.mean(axis=0)
        stem = data.stem if settings.data == _USER_DATA else settings.data
        datasets.write_table(output.create_path(f"{stem}-{settings.by}s.csv"), table)
        return "x and y are each point's mean position." if settings.by == "point" else ""
