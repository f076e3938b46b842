"""The dependency graph of the lessons, shown in lesson 00."""

import matplotlib.pyplot as plt
from matplotlib.colors import to_rgba

from sparsekit_widgets.plots import BLACK, GREY, PALETTE

_PART_LABELS = (
    "few\ncoefficients",
    "few\nboundaries",
    "few\nparts",
    "few\nshapes",
    "few\ninstances",
)
# Lesson id -> (title, part index, position in data coordinates, prerequisite).
_LESSONS = {
    "01": ("Thresholding", 0, (0, -0.25), None),
    "02": ("Sparse coding", 0, (1, -1.5), "01"),
    "02b": ("Sparse solvers", 0, (2, -3), "02"),
    "02c": ("Sparse MRI", 0, (2, -2), "02"),
    "03": ("Deblurring", 0, (1, 1), "01"),
    "03b": ("Blind deblurring", 0, (2, 1), "03"),
    "04": ("Recognition", 0, (2, -1), "02"),
    "04b": ("Dictionaries", 0, (2, 0), "02"),
    "05": ("Belief propagation", 1, (0, 3.8), None),
    "05b": ("Stereo and cut-outs", 1, (1, 2.3), "05"),
    "06": ("Image priors", 1, (1, 3.3), "05"),
    "06b": ("Real noise", 1, (2, 3.3), "06"),
    "07": ("Segmentation", 1, (1, 4.3), "05"),
    "08": ("Renormalization", 1, (2, 4.3), "07"),
    "09": ("Filling gaps", 1, (1, 5.3), "05"),
    "10": ("Incremental NMF", 2, (0, 7.6), None),
    "11": ("Backgrounds", 2, (1, 6.6), "10"),
    "12": ("Scene changes", 2, (1, 7.6), "10"),
    "13": ("Rank and clusters", 2, (1, 8.6), "10"),
    "13b": ("Counts and gaps", 2, (2, 8.6), "13"),
    "14": ("Factorizing tracks", 3, (0, 9.9), None),
    "15": ("Ordered averages", 4, (0, 11.3), None),
    "15b": ("MIRealBoost", 4, (1, 11.3), "15"),
    "16": ("Boosting bags", 4, (2, 11.3), "15b"),
}
_CAPSTONE_PREREQUISITES = ("03", "07", "11", "12", "14", "16")
_BOX_HALF_WIDTH = 0.36


def show_course_map() -> None:
    """Draw the lessons, with an arrow from each to those that build on it."""
    _, axes = plt.subplots(figsize=(9, 6.4))
    axes.set(xlim=(-1.05, 2.5), ylim=(11.9, -3.7))
    axes.set_axis_off()

    def draw_box(text: str, position: tuple[float, float], color: str) -> None:
        box_style = {"boxstyle": "round,pad=0.35", "fc": to_rgba(color, 0.16), "ec": color}
        axes.text(*position, text, ha="center", va="center", bbox=box_style)

    for lesson_id, (title, part_index, (x, y), prerequisite) in _LESSONS.items():
        marker = " ★" if lesson_id in _CAPSTONE_PREREQUISITES else ""
        draw_box(f"{lesson_id} {title}{marker}", (x, y), PALETTE[part_index])
        if prerequisite is None:
            axes.text(-1.05, y, _PART_LABELS[part_index], va="center", weight="bold")
        else:
            prerequisite_x, prerequisite_y = _LESSONS[prerequisite][2]
            arrow_style = {"arrowstyle": "->", "color": GREY}
            axes.annotate(
                "",
                (x - _BOX_HALF_WIDTH, y),
                (prerequisite_x + _BOX_HALF_WIDTH, prerequisite_y),
                arrowprops=arrow_style,
            )
    draw_box("17 Capstone\nbuilds on every ★", (2, 6.6), BLACK)
    draw_box("00b Primer: the SVD, Fourier,\nLagrange and EM, when needed", (0, -2.8), GREY)
    plt.show()
