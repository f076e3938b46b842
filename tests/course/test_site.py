"""Tests of the website, built as by ``course.py site`` but with fewer slider positions."""

import re
import threading
from functools import cache, partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import pytest
from bs4 import BeautifulSoup
from playwright.sync_api import expect, sync_playwright

from sparsekit_widgets import ThresholdExplorer
from tests import browser
from tests.course.lessons import LESSONS
from tests.widgets.explorers import NAMES
from tools.website import __main__ as website
from tools.website import project

LINK_PATTERN = re.compile(r'<(a|link|img|script)\b[^>]* (?:href|src)="([^"]+)"')
N_SLIDER_POSITIONS = 2
REPOSITORY = "https://example.org/course.git"
pytestmark = [
    pytest.mark.slow,
    # Sphinx's extensions and theme use deprecated calls of Sphinx and Pygments.
    pytest.mark.filterwarnings("ignore::PendingDeprecationWarning"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:(furo|myst_nb|myst_parser|sphinx)"),
]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    directory = tmp_path_factory.mktemp("host") / "nested" / "site"
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(project.PROJECT, "urls", {"Repository": REPOSITORY})
        assert website.main([str(directory), f"--stops={N_SLIDER_POSITIONS}"]) == 0
    return directory


@cache
def parse_page(page):
    return BeautifulSoup(page.read_text(encoding="utf-8"), "html.parser")


@cache
def find_anchors(page):
    return set(re.findall(r' id="([^"]+)"', page.read_text(encoding="utf-8")))


def find_links(tag):
    return {link["href"] for link in tag.select("a[href]")}


def test_site_links_resolve_and_assets_are_local(site):
    references = {
        (page.parent, urlsplit(page.name + url if url.startswith("#") else url), tag)
        for page in site.rglob("*.html")
        for tag, url in LINK_PATTERN.findall(page.read_text(encoding="utf-8"))
    }
    assert len(references) > 1000
    broken_links = []
    for directory, url, tag in references:
        target = (directory / unquote(url.path)).resolve()
        fragment = unquote(url.fragment)
        is_valid = target.is_file() and (not fragment or fragment in find_anchors(target))
        if not (tag == "a" if url.netloc else is_valid):
            broken_links.append((directory.name, url.geturl()))
    assert broken_links == []


def test_site_has_slider_per_widget_and_lessons_under_5_mb(site):
    slider_ids = set()
    for lesson in LESSONS:
        page = site / "notebooks" / f"{lesson.stem}.html"
        slider_ids |= {slider["id"] for slider in parse_page(page).find_all(class_="slider")}
        n_bytes = page.stat().st_size
        for tag, url in LINK_PATTERN.findall(page.read_text(encoding="utf-8")):
            if tag == "a" or url.endswith(".html"):
                continue
            file = page.parent / urlsplit(url).path
            n_bytes += file.stat().st_size * (
                21 / N_SLIDER_POSITIONS if file.suffix == ".webp" else 1
            )
        assert n_bytes + (site / "_static/STIXTwoMath.woff").stat().st_size < 5e6
        dollar_texts = parse_page(page).article.find_all(string=re.compile(r"\$"))
        assert all(text.find_parent(["pre", "code"]) for text in dollar_texts), lesson.name
    assert slider_ids == set(NAMES)


def test_site_cross_links_lessons_api_and_reference(site):
    lesson_links = find_links(parse_page(site / "notebooks/01-thresholding.html").article)
    assert {"../api/lp.html#sparsekit.lp.gst"} < lesson_links
    assert "../api/lp.reference.html#sparsekit.lp.reference.gst" in lesson_links
    for page, name, counterpart_url in [
        ("lp", "lp.gst", "lp.reference.html#sparsekit.lp.reference.gst"),
        ("lp.reference", "lp.reference.gst", "lp.html#sparsekit.lp.gst"),
    ]:
        entry_links = find_links(
            parse_page(site / f"api/{page}.html").find(id=f"sparsekit.{name}").parent
        )
        assert {counterpart_url, "../notebooks/01-thresholding.html"} < entry_links
    assert "../_modules/sparsekit/lp/reference.html#gst" in entry_links


def test_binder_button_requires_repository_url(site, monkeypatch):
    button = parse_page(site / "notebooks/01-thresholding.html").select_one("a.binder")["href"]
    assert unquote(button).endswith(
        f"{REPOSITORY}/HEAD?urlpath=lab/tree/notebooks/01-thresholding.ipynb"
    )
    monkeypatch.setitem(project.PROJECT, "urls", {})
    assert project.make_binder_url(LESSONS[0]) is None


def test_site_build_rejects_nonempty_output_directory(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(SystemExit):
        website.main([str(tmp_path)])


@pytest.mark.browser
@pytest.mark.skipif(browser.CHROMIUM is None, reason="no Chromium was found on PATH")
def test_site_slider_hint_and_search_work_in_mobile_viewport(site):
    handler = partial(SimpleHTTPRequestHandler, directory=site.parents[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server, sync_playwright() as playwright:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        base_url = f"http://127.0.0.1:{server.server_port}/nested/site"
        chromium = playwright.chromium.launch(
            executable_path=browser.CHROMIUM, args=browser.OFFLINE_ARGUMENTS
        )
        page = chromium.new_page(viewport={"width": 360, "height": 700}, color_scheme="dark")
        for lesson in [*LESSONS, next(path for path in LESSONS if "01-" in path.name)]:
            page.goto(f"{base_url}/notebooks/{lesson.stem}.html")
            assert page.evaluate("document.documentElement.scrollWidth") == 360, lesson.name

        page.locator(".slider input").press("End")
        visible_figure = page.locator(".slider figure:visible")
        assert visible_figure.inner_text().strip() == ThresholdExplorer().set(p=1).readout
        expect(visible_figure.locator("img")).to_have_js_property("naturalWidth", 900)
        hint = page.locator("details", has_text="Hint").first
        expect(hint.locator("p").first).to_be_hidden()
        hint.locator("summary").click()
        expect(hint.locator("p").first).to_be_visible()

        page.goto(f"{base_url}/search.html?q=renormalization")
        expect(page.locator("ul.search")).to_contain_text("08 · Inverse", timeout=60_000)
        server.shutdown()
