"""Background jobs, errors, uploads and Save, on a minimal widget."""

import asyncio
import io
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from sparsekit import datasets, lp
from sparsekit_widgets import Explorer, controls
from sparsekit_widgets.input_data import InputData

BLOCKS, RAISES, BLOCKS_IN_LIBRARY = 1, 2, 8


class MinimalExplorer(Explorer):
    accepts = "image/*"
    view_only = ("offset",)

    def __init__(self):
        self.completed = []
        self.release = threading.Event()
        super().__init__(
            InputData(np.zeros((4, 4))),
            n=controls.make_int_slider("n", 0, 0, 9),
            offset=controls.Player("offset", 0, 0, 9),
        )

    def build_figure(self, canvas):
        self.artist = canvas.add_image(canvas.figure.subplots(), self.data.value.shape, "data")

    def load_file(self, path):
        return InputData(datasets.read_image(path) / 255)

    def generate_states(self, n):
        while n == BLOCKS and not self.release.wait(0.001):
            yield "partial"
        if n == RAISES:
            raise ValueError("<two> is not allowed")
        if n == BLOCKS_IN_LIBRARY:
            lp.phase_diagram(20, [9], [3], n_trials=10**6, progress=True)
        self.completed.append(n)
        yield "final"

    def run_stages(self, pipeline, data, settings):
        return pipeline.iterate("state", None, self.generate_states, settings.n)

    def draw(self, settings, result):
        self.artist.set_data(self.data.value)
        return f"{result} {settings.n + settings.offset}"

    def export(self, output, data, settings, result):
        output.create_path("state.txt").write_text(f"{result} {settings.n + settings.offset}")
        if settings.offset == 9:
            raise OSError("disk full")
        return "It has no figure."


async def wait_until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)


async def start_blocking_job():
    explorer = MinimalExplorer()
    explorer.controls["n"].value = BLOCKS
    await wait_until(lambda: explorer.readout == "partial 1")
    return explorer


def test_control_change_cancels_running_job():
    async def run():
        explorer = await start_blocking_job()
        assert explorer.progress_bar.layout.visibility == "visible"
        explorer.controls["n"].value = 3
        await wait_until(lambda: explorer.readout == "final 3")
        assert explorer.completed == [0, 3]
        assert explorer.progress_bar.layout.visibility == "hidden"

    asyncio.run(run())


def test_library_progress_bar_is_a_cancellation_point():
    async def run():
        explorer = MinimalExplorer()
        explorer.controls["n"].value = BLOCKS_IN_LIBRARY
        await wait_until(lambda: explorer.progress_bar.layout.visibility == "visible")
        explorer.controls["n"].value = 3
        await wait_until(lambda: explorer.readout == "final 3")

    asyncio.run(run())


def test_view_only_control_redraws_partial_result_without_cancelling():
    async def run():
        explorer = await start_blocking_job()
        explorer.controls["offset"].value = 4
        assert explorer.readout == "partial 5"
        explorer.release.set()
        await wait_until(lambda: explorer.readout == "final 5")
        assert explorer.completed == [0, 1]

    asyncio.run(run())


def test_background_error_is_escaped_and_cleared_by_next_change():
    async def run():
        explorer = MinimalExplorer()
        explorer.controls["n"].value = RAISES
        await wait_until(lambda: explorer.error)
        assert "&lt;two&gt; is not allowed" in explorer.text.value
        explorer.controls["n"].value = 4
        await wait_until(lambda: explorer.readout == "final 4")
        assert explorer.error == ""

    asyncio.run(run())


def test_set_rejects_unknown_control():
    with pytest.raises(ValueError, match="no control named m; try n"):
        MinimalExplorer().set(m=1)


def test_save_waits_for_final_result():
    async def run():
        explorer = await start_blocking_job()
        explorer.save_button.click()
        await asyncio.sleep(0.2)
        assert "waiting" in explorer.text.value
        assert not Path("results").exists()
        explorer.release.set()
        await wait_until(lambda: "Saved results/state.txt. It has no figure" in explorer.text.value)
        assert Path("results/state.txt").read_text() == "final 1"
        assert not explorer.save_button.disabled

    asyncio.run(run())


def test_save_does_not_write_stale_result_after_error():
    async def run():
        explorer = await start_blocking_job()
        explorer.save_button.click()
        explorer.controls["n"].value = RAISES
        await wait_until(lambda: explorer.error.startswith("Saving failed"))
        assert not Path("results").exists()
        assert not explorer.save_button.disabled

    asyncio.run(run())


def test_failed_export_deletes_its_files():
    explorer = MinimalExplorer().set(offset=9)
    explorer.save_button.click()
    assert explorer.error == "Saving failed: disk full"
    assert not any(Path("results").iterdir())


def test_upload_is_stored_and_its_name_is_escaped():
    buffer = io.BytesIO()
    Image.new("RGB", (400, 300), (255, 0, 0)).save(buffer, "png")
    explorer = MinimalExplorer()
    explorer.upload("<img src=x>.png", buffer.getvalue())
    assert "&lt;img src=x&gt;.png. Kept as" in explorer.text.value
    assert explorer.canvas.render().getpixel((450, 200)) == (255, 0, 0)
    assert Path("uploads", "<img src=x>.png").read_bytes() == buffer.getvalue()


def test_rejected_upload_is_deleted_and_job_continues():
    async def run():
        explorer = await start_blocking_job()
        explorer.upload("notes.png", b"words")
        explorer.release.set()
        await wait_until(lambda: explorer.readout == "final 1")
        assert "notes.png" in explorer.error
        assert not any(Path("uploads").iterdir())

    asyncio.run(run())


def test_reset_stops_player():
    explorer = MinimalExplorer()
    explorer.controls["offset"].buttons.playing = True
    explorer.buttons["Reset"].click()
    assert not explorer.controls["offset"].buttons.playing


def test_reset_overrides_buffered_slider_event():
    explorer = MinimalExplorer().set(n=5)
    messages = []
    explorer.frontend.send = messages.append
    explorer.buttons["Reset"].click()
    explorer.controls["n"].value = 7
    explorer.frontend._handle_message(None, messages[0], [])
    assert explorer.readout == "final 0"
    explorer.controls["n"].value = 6
    explorer.frontend._handle_message(None, messages[0], [])  # the echo of a second view
    assert explorer.readout == "final 6"
