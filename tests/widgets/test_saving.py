import base64
import io
import os
from pathlib import Path

import pytest
from PIL import Image

from sparsekit_widgets import ThresholdExplorer, saving

WIDGET_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def save_notebook(bundle):
    cell = {"outputs": [{"output_type": "execute_result", "data": bundle}]}
    saving.keep_still_pictures({"type": "notebook", "content": {"cells": [cell]}})
    return cell["outputs"]


def test_pre_save_hook_stores_latest_frame_and_readout():
    explorer = ThresholdExplorer()
    bundle = explorer._repr_mimebundle_()
    explorer.set(y=1.3)
    image, text = save_notebook(bundle)
    assert image["data"].keys() == {"text/plain", "image/jpeg"}
    assert base64.b64decode(image["data"]["image/jpeg"]) == explorer.image.value
    assert text["text"].startswith("A trap")


@pytest.mark.parametrize("model_id", ["0123abcd", "../other"])
def test_pre_save_hook_keeps_first_frame_without_valid_snapshot(model_id):
    saving.write_snapshot("unrelated", b"", "")
    Path("runtime/other.json").write_text('{"jpeg": "", "readout": ""}')
    bundle = ThresholdExplorer()._repr_mimebundle_() | {WIDGET_MIME_TYPE: {"model_id": model_id}}
    image, _ = save_notebook(bundle)
    assert WIDGET_MIME_TYPE not in image["data"]
    assert Image.open(io.BytesIO(base64.b64decode(image["data"]["image/png"]))).size == (900, 400)


def test_write_snapshot_deletes_expired_snapshots():
    directory = Path("runtime/sparsekit-snapshots")
    saving.write_snapshot("expired", b"", "")
    saving.write_snapshot("recent", b"", "")
    os.utime(directory / "expired.json", (0, 0))
    saving.write_snapshot("new", b"", "")
    assert {path.stem for path in directory.iterdir()} == {"recent", "new"}
