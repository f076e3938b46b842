"""Static images of widgets in saved notebooks. A live widget needs a running kernel.

Updating a cell's output would recreate the widget's view. Instead the kernel stores each widget's
latest frame in Jupyter's runtime directory, and the server's pre-save hook reads it from there.
"""

import base64
import json
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_runtime_dir

_WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"
_HINT = "A still picture. To use the controls, choose Run > Run All Cells."
_SNAPSHOT_LIFETIME_SECONDS = 7 * 24 * 3600


def _get_snapshot_directory() -> Path:
    return Path(jupyter_runtime_dir(), "sparsekit-snapshots")


def write_snapshot(model_id: str, jpeg: bytes, readout: str) -> None:
    """Store a widget's latest frame. If that fails, the notebook keeps the first frame."""
    path = _get_snapshot_directory() / f"{model_id}.json"
    snapshot = {"jpeg": base64.b64encode(jpeg).decode(), "readout": readout}
    with suppress(OSError):
        if not path.exists():
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            _delete_expired_snapshots()
        temporary_path = path.with_suffix(".tmp")
        temporary_path.write_text(json.dumps(snapshot), encoding="utf-8")
        temporary_path.replace(path)


def _delete_expired_snapshots() -> None:
    for path in _get_snapshot_directory().iterdir():
        with suppress(FileNotFoundError):  # another kernel has deleted it
            if time.time() - path.stat().st_mtime > _SNAPSHOT_LIFETIME_SECONDS:
                path.unlink()


def _read_snapshot(model_id: str) -> dict[str, str]:
    if not model_id.isalnum():  # untrusted notebook content: prevent path traversal
        return {}
    try:
        return dict(json.loads((_get_snapshot_directory() / f"{model_id}.json").read_bytes()))
    except OSError:
        return {}


def keep_still_pictures(model: dict[str, Any], **_: object) -> None:
    """Replace each live widget by its latest frame. This is a Jupyter server ``pre_save_hook``."""
    notebook = model.get("content") if model.get("type") == "notebook" else None
    if not notebook or "widgets" in notebook.get("metadata", {}):  # the widget state is saved too
        return
    for cell in notebook["cells"]:
        for output in list(cell.get("outputs", [])):
            bundle = output.get("data", {})
            view = bundle.pop(_WIDGET_MIME_TYPE, None)
            if not view or "image/png" not in bundle:
                continue
            text = _HINT
            if snapshot := _read_snapshot(view.get("model_id", "")):
                del bundle["image/png"]
                bundle["image/jpeg"] = snapshot["jpeg"]
                text = f"{snapshot['readout']}\n{_HINT}"
            cell["outputs"].append({"output_type": "stream", "name": "stdout", "text": text})
