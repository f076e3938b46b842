"""Execute lessons and save compressed outputs: ``python tools/refresh_lessons.py [01 05 ...]``."""

import base64
import hashlib
import io
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
from nbclient import NotebookClient
from PIL import Image, ImageChops

from tools.reference_cells import sync_reference_functions

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
METADATA = {
    "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
    "language_info": {"name": "python"},
}
_COLOR_TOLERANCE = 4  # in 8-bit levels
_MAX_COLOR_ERROR_FRACTION = 0.03
_MAX_PNG_SIZE_RATIO = 0.7  # relative to the JPEG


def refresh_lesson(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    notebook.metadata = nbformat.from_dict(METADATA)
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.source = sync_reference_functions(cell.source)
    NotebookClient(
        notebook,
        coalesce_streams=True,
        record_timing=False,
        store_widget_state=False,
        resources={"metadata": {"path": path.parent}},
    ).execute()
    notebook.metadata = nbformat.from_dict(
        METADATA | {"sparsekit_edition": compute_edition(notebook)}
    )
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        for output in cell.get("outputs", []):
            compress_output(output.get("data", {}))
            # The site reads the alternative text from the cell, and nbconvert from the output.
            alt_text = cell.metadata.get("mystnb", {}).get("image", {}).get("alt")
            if alt_text and "data" in output:
                output.metadata["alt"] = alt_text
    nbformat.write(notebook, path)


def compute_edition(notebook: nbformat.NotebookNode) -> str:
    """Return a hash of the cell sources, by which the launcher detects outdated copies."""
    text = "\0".join(cell.source for cell in notebook.cells)
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def compress_output(data: dict[str, str]) -> None:
    # Widget state is not saved, so drop the view and keep its static image fallback.
    data.pop("application/vnd.jupyter.widget-view+json", None)
    if "image/png" not in data:
        return
    image = Image.open(io.BytesIO(base64.b64decode(data.pop("image/png")))).convert("RGB")
    quantized = image.quantize(256, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
    has_color_error = (
        np.asarray(ImageChops.difference(image, quantized.convert("RGB"))) > _COLOR_TOLERANCE
    )
    png = encode_base64(quantized, "png", optimize=True)
    jpeg = encode_base64(image, "jpeg", quality=88, subsampling=0, optimize=True)
    # Line plots are smaller and sharper as palette PNG; photographs need JPEG's colour range.
    prefer_png = (
        len(png) < _MAX_PNG_SIZE_RATIO * len(jpeg)
        and has_color_error.mean() < _MAX_COLOR_ERROR_FRACTION
    )
    data.update({"image/png": png} if prefer_png else {"image/jpeg": jpeg})


def encode_base64(image: Image.Image, image_format: str, **options: int) -> str:
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return base64.b64encode(file.getvalue()).decode()


def main(lesson_ids: list[str]) -> None:
    lessons = [path for n in lesson_ids or ["*"] for path in sorted(NOTEBOOKS.glob(f"{n}-*.ipynb"))]
    if not lessons:
        sys.exit(f"no lesson is numbered {' or '.join(lesson_ids)}")
    for path in lessons:
        start = time.perf_counter()
        refresh_lesson(path)
        print(f"{path.name}: {time.perf_counter() - start:.0f} s, {path.stat().st_size // 1000} kB")


if __name__ == "__main__":
    main(sys.argv[1:])
