"""JupyterLab on loopback, driven by headless Chromium."""

import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from playwright.sync_api import expect, sync_playwright

CHROMIUM = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
OFFLINE_ARGUMENTS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
TIMEOUT_MS = 240_000
_LAB_SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "notebook-extension/tracker": {"windowingMode": "none"},
    "docmanager-extension/plugin": {"autosave": False},
}


def write_notebook(path, sources):
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata=metadata), path)


@contextmanager
def start_jupyter_lab(directory, options=()):
    """Serve ``directory``, and yield a function that maps a notebook's name to its URL."""
    with tempfile.TemporaryDirectory() as home:
        for plugin, values in _LAB_SETTINGS.items():
            path = Path(home, "settings", "@jupyterlab", f"{plugin}.jupyterlab-settings")
            path.parent.mkdir(parents=True)
            path.write_text(json.dumps(values))
        token = secrets.token_hex()
        environment = os.environ | {
            "JUPYTER_TOKEN": token,
            "JUPYTER_RUNTIME_DIR": home,
            "JUPYTER_DATA_DIR": home,
            "JUPYTERLAB_SETTINGS_DIR": f"{home}/settings",
            "JUPYTERLAB_WORKSPACES_DIR": f"{home}/workspaces",
        }
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
        command += ["--ip=127.0.0.1", "--port=0", "--expose-app-in-browser", "--log-level=ERROR"]
        command += ["--LabApp.extension_manager=readonly", *options]
        with subprocess.Popen(
            command, cwd=directory, env=environment, stderr=subprocess.DEVNULL
        ) as server:
            try:
                port = _wait_for_port(server, Path(home))
                yield lambda name: f"http://127.0.0.1:{port}/doc/tree/{name}?token={token}"
            finally:
                server.terminate()


def _wait_for_port(server, runtime_directory):
    while server.poll() is None:
        for file in runtime_directory.glob("jpserver-*.json"):
            if text := file.read_text():
                return json.loads(text)["port"]
        time.sleep(0.1)
    raise RuntimeError(f"JupyterLab exited with status {server.returncode}")


@contextmanager
def open_notebook(url, height=900, pixel_ratio=1):
    """Yield a page that shows the notebook, once its kernel is idle."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE_ARGUMENTS)
        page = browser.new_page(
            viewport={"width": 1280, "height": height}, device_scale_factor=pixel_ratio
        )
        page.set_default_timeout(TIMEOUT_MS)
        expect.set_options(timeout=TIMEOUT_MS / 2)
        navigate_to(page, url)
        yield page
        browser.close()


def navigate_to(page, url):
    page.goto(url)
    page.wait_for_function(
        "window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'"
    )


def execute_command(page, command, **arguments):
    script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args) }"
    page.evaluate(script, [command, arguments])


def set_theme(page, name):
    execute_command(page, "apputils:change-theme", theme=name)
    expect(page.locator("body")).to_have_attribute("data-jp-theme-name", name)
    page.locator("#jupyterlab-splash").wait_for(state="detached")


def run_all_cells(page):
    execute_command(page, "notebook:run-all-cells")


_SET_SOURCE = """source => {
    jupyterapp.shell.currentWidget.content.widgets[0].model.sharedModel.setSource(source);
}"""
_EVALUATE = """async expression => {
    const {kernel} = jupyterapp.shell.currentWidget.sessionContext.session;
    const request = {code: "", silent: true, user_expressions: {value: expression}};
    return (await kernel.requestExecute(request).done).content.user_expressions.value;
}"""


class Notebook:
    """An open notebook with one cell, which shows one widget at a time.

    Attributes
    ----------
    page : playwright Page
    directory : Path
        The kernel's working directory, which holds ``uploads/`` and ``results/``.
    """

    def __init__(self, page, directory):
        self.page = page
        self.directory = directory

    def run_cell(self, source):
        self.page.evaluate(_SET_SOURCE, source)
        run_all_cells(self.page)

    def show_widget(self, expression):
        """Display ``expression``, such as "RankExplorer()", and return the widget's locator.

        In the kernel, the widget is the variable ``explorer``.
        """
        self.run_cell(
            "from sparsekit_widgets import *\n"
            "if 'explorer' in globals(): explorer.close()\n"
            f"explorer = {expression}\nexplorer"
        )
        widget = self.page.locator(".sparsekit-explorer")
        expect(widget.locator("img[alt*=Panels]")).to_be_visible()  # set by frontend.js
        return widget

    def evaluate(self, expression):
        """Evaluate ``expression`` in the kernel, and return its value through JSON."""
        encode = "__import__('json').dumps({}, default=lambda array: array.tolist())"
        display = f"__import__('IPython').display.Pretty({encode.format(expression)})"
        reply = self.page.evaluate(_EVALUATE, display)
        assert reply["status"] == "ok", reply["evalue"]
        return json.loads(reply["data"]["text/plain"])

    def wait_until(self, condition):
        """Wait until the expression ``condition`` is true in the kernel."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not self.evaluate(condition):
            assert time.monotonic() < deadline, f"timed out waiting for {condition}"
            self.page.wait_for_timeout(50)

    def upload(self, widget, path):
        """Upload ``path``, and wait until it is loaded. Its result may still be computing."""
        widget.locator("input[type=file]").set_input_files(path)
        expect(widget).to_contain_text(f"Kept as uploads/{path.stem}")

    def save(self, widget):
        """Click Save, and return the paths of the new files by name."""
        results = self.directory / "results"
        shutil.rmtree(results, ignore_errors=True)
        widget.get_by_role("button", name="Save").click()
        self.wait_until("not explorer.save_button.disabled")
        expect(widget).to_contain_text(re.compile("Saved results/|Saving failed"))
        assert "Saving failed" not in (text := widget.inner_text()), text
        return {path.name: path for path in results.iterdir()}


_MOVE_SLIDER = """async ([widget, fraction]) => {
    const slider = widget.querySelector('.noUi-target').noUiSlider;
    const {min, max} = slider.options.range;
    const loaded = new Promise(resolve => {
        widget.addEventListener('load', () => resolve(true), {once: true, capture: true});
        setTimeout(() => resolve(false), 60000);
    });
    const before = slider.get(), start = performance.now();
    slider.set(Number(min) + fraction * (max - min));
    return slider.get() != before && await loaded ? performance.now() - start : null;
}"""


def move_first_slider(widget, fraction):
    """Return the milliseconds until the next frame has loaded, or None if there is none."""
    return widget.page.evaluate(_MOVE_SLIDER, [widget.element_handle(), fraction])


def get_control(widget, label):
    label_element = widget.page.get_by_text(label, exact=True)
    return widget.locator(".widget-inline-hbox").filter(has=label_element)


def set_slider(widget, label, position):
    track = get_control(widget, label).locator(".noUi-target")
    track.evaluate("(track, position) => track.noUiSlider.set(position)", position)


def get_displayed_image(widget):
    """Return the widget's figure as the browser decoded it, as a data URL."""
    return widget.locator("img").evaluate(
        """async image => {
            // A running job can replace the frame while it is being decoded.
            for (let source; source != image.src; ) {
                source = image.src;
                await image.decode().catch(error => { if (source == image.src) throw error; });
            }
            const canvas = document.createElement('canvas');
            [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
            canvas.getContext('2d').drawImage(image, 0, 0);
            return canvas.toDataURL();
        }"""
    )


def wait_until_finished(widget):
    widget.locator(".widget-hprogress").last.wait_for(state="hidden")
