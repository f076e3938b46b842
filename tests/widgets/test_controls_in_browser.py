"""The controls of every widget, in JupyterLab."""

import re

import pytest
from playwright.sync_api import expect

from tests import browser
from tests.widgets.explorers import NAMES

pytestmark = pytest.mark.browser

# The browser sends the first of these events at once, and buffers the last until the kernel idles.
DRAG_SLIDER = """({noUiSlider: slider}) => {
    const {min, max} = slider.options.range;
    for (const fraction of [0.3, 0.5, 0.8]) slider.set(Number(min) + fraction * (max - min));
}"""
MOVE_TO_OTHER_END = """({noUiSlider: slider}) => {
    const {min, max} = slider.options.range;
    slider.set(Math.abs(slider.get(true) - min) < 1e-3 * (max - min) ? max : min);
}"""


def change_control(element):
    """Give a slider, checkbox or dropdown another value. Return False if that is not possible."""
    if (slider := element.locator(".noUi-target")).count():
        slider.evaluate(MOVE_TO_OTHER_END)
    elif (checkbox := element.locator("input[type=checkbox]")).count():
        checkbox.click()
    elif element.locator("option").count() > 1:
        dropdown = element.locator("select")
        dropdown.select_option(index=int(dropdown.evaluate("s => s.selectedIndex") == 0))
    else:
        return False
    return True


@pytest.mark.parametrize("name", NAMES)
def test_controls_reach_kernel_and_reset_restores_them(name, lab):
    widget = lab.show_widget(f"{name}()")
    window = lab.page.locator(".jp-WindowedPanel-outer").bounding_box()
    assert widget.bounding_box()["height"] < window["height"]
    initial_readout, initial_code = lab.evaluate("[explorer.readout, explorer.get_code()]")
    initial_image = browser.get_displayed_image(widget)
    assert browser.move_first_slider(widget, 0.37) is not None
    assert browser.get_displayed_image(widget) != initial_image

    widget.get_by_role("button", name="Show the code").click()
    labels = lab.evaluate(
        "{key: getattr(control, 'description', '') for key, control in explorer.controls.items()}"
    )
    for key, label in labels.items():
        control = f"explorer.controls[{key!r}]"
        if label and not lab.evaluate(f"{control}.disabled"):
            previous = lab.evaluate(f"repr({control}.value)")
            if change_control(browser.get_control(widget, label)):
                lab.wait_until(f"repr({control}.value) != {previous!r}")
    expect(widget.locator("pre")).to_have_text(lab.evaluate("explorer.set().get_code()"))
    expect(widget.locator("[style*=error-color]")).to_have_count(0)

    widget.locator(".noUi-target").first.evaluate(DRAG_SLIDER)
    widget.get_by_role("button", name="Reset", exact=True).click()
    timing = r"[\d.]+ ms"
    pattern = timing.join(map(re.escape, re.split(timing, initial_readout)))
    expect(widget).to_contain_text(re.compile(pattern))
    expect(widget.locator("pre")).to_have_text(initial_code)


def test_player_resumes_from_slider_and_pauses_on_drag(lab):
    widget = lab.show_widget("INMFExplorer()")
    readout = widget.locator(".widget-readout").first
    browser.move_first_slider(widget, 0.2)
    position = readout.inner_text()
    lab.wait_until(f"explorer.controls['frame'].buttons.value == {position}")
    readout.evaluate(
        """(readout, position) => new MutationObserver(() => {
            if (readout.textContent != position) readout.dataset.next ??= readout.textContent;
        }).observe(readout, {childList: true})""",
        position,
    )
    widget.locator(".widget-play button").first.click()
    expect(readout).to_have_attribute("data-next", str(int(position) + 1))
    widget.locator(".noUi-base").first.click(position={"x": 4, "y": 1})
    lab.page.wait_for_timeout(1000)
    assert int(readout.inner_text()) < 10


@pytest.mark.parametrize(
    ("name", "low", "high"), [("DeblurExplorer", 1.05, 1.3), ("SolverRaceExplorer", 2, 2)]
)
def test_arrow_key_moves_log_slider_by_small_step(name, low, high, lab):
    widget = lab.show_widget(f"{name}()")
    widget.locator(".noUi-target").first.evaluate("track => track.noUiSlider.set(0)")
    widget.locator(".noUi-handle").first.press("ArrowRight")
    assert low <= float(widget.locator(".widget-readout").first.inner_text()) <= high


def test_typing_in_dropdown_does_not_trigger_notebook_shortcut(lab):
    lab.show_widget("BeliefPropagationExplorer()").locator("select").press("m")
    lab.evaluate("None")
    assert lab.page.locator(".jp-MarkdownCell").count() == 0


def test_disabled_slider_is_dimmed(lab):
    widget = lab.show_widget("CameraNoiseExplorer()")
    slider = browser.get_control(widget, "noise σ")
    expect(slider).to_have_css("opacity", "1")
    browser.get_control(widget, "add noise").locator("input").click()
    expect(slider).to_have_css("opacity", "0.4")


def test_dropdown_has_contrast_in_dark_theme(lab):
    def get_gray_level(element, css_property):
        color = element.evaluate("(e, name) => getComputedStyle(e)[name]", css_property)
        red, _, _, *alpha = map(float, re.findall(r"[\d.]+", color))
        assert min(alpha, default=1) > 0.8, color
        return red

    widget = lab.show_widget("BeliefPropagationExplorer()")
    browser.set_theme(lab.page, "JupyterLab Dark")
    try:
        expect(widget.locator("select")).to_have_css(
            "background-image", "none"
        )  # no black arrow icon
        for element in widget.locator("select, option").all():
            assert get_gray_level(element, "color") > 200
            assert get_gray_level(element, "backgroundColor") < 70
    finally:
        browser.set_theme(lab.page, "JupyterLab Light")
