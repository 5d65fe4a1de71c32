"""The page in real Chromium."""

import shutil

import pandas as pd
import pytest
from toy_report import HARM, QUOTED

pytestmark = pytest.mark.slow
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    assert path, "put Chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu", "--disable-3d-apis"])


@pytest.fixture
def page(browser, floods):
    """The open report, which must finish without an error, a dialog or a request."""
    page, trouble, address = browser.new_page(), [], (floods.folder / "report.html").as_uri()
    page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))
    page.goto(address)
    yield page
    page.close()
    assert trouble == []


@pytest.mark.parametrize("width", [1280, 360])
def test_every_figure_is_drawn_and_nothing_overflows(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    plots = page.locator(".plot").all()
    assert len(plots) == 14
    for plot in plots:
        plot.scroll_into_view_if_needed()
        plot.locator(".cartesianlayer .subplot").first.wait_for()
        assert plot.locator(".main-svg").first.bounding_box()["width"] <= plot.bounding_box()["width"] + 1
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    drawn = page.locator("#distributions .plot").first
    assert f"{HARM} (<u>)" in drawn.locator(".annotation-text").all_text_contents()
    assert QUOTED in drawn.locator(".ytick text").all_text_contents()
    lefts = {round(each.bounding_box()["x"]) for each in drawn.locator(".nsewdrag").all()}
    assert len(lefts) == (3 if width > 1000 else 1)


def test_brushing_shortlists_policies(page, floods, tmp_path):
    means = floods.means()

    def shortlist():
        with page.expect_download() as download:
            page.click("#download")
        download.value.save_as(tmp_path / "kept.csv")
        kept = pd.read_csv(tmp_path / "kept.csv")
        assert page.inner_text("#count").startswith(f"{len(kept)} of {len(means)} policies")
        assert page.locator("#coordinates path:not(.out)").count() == len(kept)
        assert page.locator("#kept tbody tr").count() == min(len(kept), 10)
        return set(zip(kept["method"], kept["policy"], strict=True))

    assert shortlist() == set(means.index)
    axis = page.locator("#coordinates line").nth(1)
    page.locator("#coordinates").scroll_into_view_if_needed()
    box = axis.bounding_box()
    page.mouse.move(box["x"], box["y"] - 5)
    page.mouse.down()
    page.mouse.move(box["x"], box["y"] + box["height"] * 2.5 / 6, steps=3)  # cost runs from 0 at the top to 6
    page.mouse.up()
    cheap = means[means["cost"] <= 2.5]
    assert 1 < len(cheap) < len(means)
    assert shortlist() == set(cheap.index)
    page.get_by_label("damage at most").fill("5")
    assert shortlist() == set(cheap[cheap["damage"] <= 5].index)
    page.click("#clear")
    page.select_option("#statistic", "bad")
    page.get_by_label("damage at most").fill("7")
    page.get_by_label("tips", exact=True).uncheck()
    assert shortlist() == set(floods.means("test", "p90").query("damage <= 7 and method != 'tips'").index)


def test_printing_draws_the_figures_that_were_never_scrolled_to(page):
    assert page.locator(".plot:has(.main-svg)").count() < page.locator(".plot").count()
    assert page.pdf(format="A4").startswith(b"%PDF")
    assert page.locator(".plot:has(.main-svg)").count() == page.locator(".plot").count()


def test_figures_regain_their_heights_after_the_window_has_been_narrow(page):
    def heights(width):
        page.set_viewport_size({"width": width, "height": 800})
        page.evaluate("dispatchEvent(new Event('resize'))")
        return page.evaluate("[...document.querySelectorAll('.plot')].map(plot => plot.offsetHeight)")

    for plot in page.locator(".plot:visible").all():
        plot.scroll_into_view_if_needed()
    wide = heights(1280)
    assert heights(360) != wide
    assert heights(1280) == wide
