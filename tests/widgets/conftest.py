import pytest

from sparsekit_widgets import launcher
from tests import browser


@pytest.fixture(autouse=True)
def use_temporary_directories(tmp_path, monkeypatch):
    """Keep uploads, results and still images out of the repository and the user's home."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JUPYTER_RUNTIME_DIR", str(tmp_path / "runtime"))


@pytest.fixture(scope="session")
def jupyter_server(tmp_path_factory):
    if browser.CHROMIUM is None:
        pytest.skip("no Chromium was found on PATH")
    directory = tmp_path_factory.mktemp("lab")
    with browser.start_jupyter_lab(directory, launcher.SERVER_OPTIONS) as get_url:
        yield directory, get_url


@pytest.fixture(scope="module")
def lab(jupyter_server, request):
    """A ``browser.Notebook`` in a 1280x720 window: one page and kernel for each test module.

    Playwright's event loop runs on the main thread meanwhile, so keep browser tests in modules of
    their own, where no test calls ``asyncio.run`` or assigns to a local widget's control.
    """
    root, get_url = jupyter_server
    directory = root / request.path.stem
    directory.mkdir(exist_ok=True)
    browser.write_notebook(directory / "test.ipynb", [""])
    url = get_url(f"{directory.name}/test.ipynb").replace("/doc/", "/lab/")
    pixel_ratio = getattr(request.module, "PIXEL_RATIO", 1)
    with browser.open_notebook(f"{url}&reset", 720, pixel_ratio) as page:
        yield browser.Notebook(page, directory)
        page.evaluate("jupyterapp.serviceManager.sessions.shutdownAll()")
