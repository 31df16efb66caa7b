import shutil

import pytest

from benchkit import Results
from benchkit.report.html import render
from kit import timed, untimed

pytest.importorskip("altair")
playwright = pytest.importorskip("playwright.sync_api")
CHROMIUM = shutil.which("chromium") or shutil.which("google-chrome")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

HOSTILE = "</script><img src=x onerror=document.title='hit'>{{data}}"


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture
def show(browser, tmp_path):
    problems = []

    def opened(runs, **context):
        (tmp_path / "report.html").write_text(render(runs, []), encoding="utf-8")
        page = browser.new_context(offline=True, **context).new_page()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
        page.set_default_timeout(20_000)
        page.goto((tmp_path / "report.html").as_uri())
        page.wait_for_selector("body[data-drawn]")
        return page

    yield opened
    assert problems == []


def some_runs():
    winner = timed("b", config={"N": 4}, choice="set", tuning={"place": "winner", "default": False, "space": 2})
    runs = [
        Results(
            [timed(HOSTILE, seconds), timed("b", device="Other", op="Mul")], f"000{n}_x", commit={"id": f"c0ffee{n}"}
        )
        for n, seconds in enumerate([1e-3, 1e-3, 2e-3])
    ]
    return [*runs, Results([untimed("bad", detail=HOSTILE), winner], "0003_x")]


def test_every_section_is_drawn_and_text_stays_text(show):
    page = show(some_runs())
    assert page.locator("h2").all_inner_texts() == [
        "Kernels side by side", "Bandwidth against size", "History", "Tuning", "Failures",
    ]  # fmt: skip
    assert page.locator(".chart svg").count() == 7 and page.locator("img").count() == 0
    assert page.title() == "benchkit report" and all(
        text in page.inner_text("main") for text in (HOSTILE, "c0ffee", "N=4")
    )


@pytest.mark.parametrize(("field", "value", "left"), [("device", "Other", 1), ("op", "Add", 2), ("case", "BAD", 1)])
def test_filters(show, field, value, left):
    page = show(some_runs())
    (page.fill if field == "case" else page.select_option)(f"[name={field}]", value)
    playwright.expect(page.locator("#summary")).to_contain_text(f"{left} of 3")


def test_it_fits_a_phone_and_follows_dark_mode(show):
    page = show(some_runs(), viewport={"width": 360, "height": 700}, color_scheme="dark")
    assert page.evaluate("[...document.querySelectorAll('html, .chart')].every(e => e.scrollWidth <= e.clientWidth)")
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(20, 23, 28)"
    assert page.locator(".chart .role-axis-label text").first.get_attribute("fill") == "#e3e7ec"


def test_thousands_of_results_are_drawn_a_page_at_a_time(show):
    page = show([Results([timed(f"c{n}", moved_bytes=1e3 * (n + 1)) for n in range(5000)])])
    assert page.locator("main *").count() < 3000
    page.click("text=Show more (4985 left)")
    page.wait_for_selector("text=Show more (4970 left)")
