"""The HTML report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from helpers import row, rows, unavailable, write, write_runs
from playwright.sync_api import sync_playwright

HOSTILE = ["<img src=x onerror=alert(1)>", "</script>", "<b>x</b> &lt; %{y} <!--"]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    executable = shutil.which("chromium") or unavailable("no browser: put chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=executable, args=QUIET)


@pytest.fixture
def open_report(bench, browser):
    page, trouble = browser.new_page(), []
    page.set_default_timeout(120_000)
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append("a dialog"), dialog.dismiss()))
    page.on(
        "request",
        lambda request: (
            request.url.endswith("report.html")
            or request.url.startswith(("data:", "blob:"))
            or trouble.append(request.url)
        ),
    )

    def open_at(width, *arguments):
        bench("report", *arguments, "--output", "report.html")
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(Path("report.html").absolute().as_uri())
        page.wait_for_selector("body.drawn")
        return page

    yield open_at
    page.close()
    assert trouble == []


def scenarios_shown(page):
    return page.locator("#changes tbody tr:visible th").all_inner_texts()


def test_the_example_at_phone_width(example, open_report):
    page = open_report(375)
    assert page.inner_text("h1") == (
        "aster-large got worse, beyond noise and unusual for the history: "
        "the change sits in the category billing."
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert page.locator(".js-plotly-plot").count() == 5
    assert "legal_threat" in page.inner_text("#flaky")
    page.fill("[data-filters=changes]", "BROKE aster")
    assert scenarios_shown(page) == ["refund_late"]
    page.fill("[data-filters=changes]", "")
    for order in (False, True):
        page.click("#changes th:has-text('New')")
        values = [float(text) for text in page.locator("#changes tbody td:nth-child(5)").all_inner_texts()]
        assert values == sorted(values, reverse=order)


def test_names_are_text_everywhere(open_report):
    write_runs(
        *(
            [row(name, score, name, status=status, hard_fail_reasons=[name]) for name in HOSTILE]
            for score, status in [(1, "pass"), (0, "fail")] * 2
        )
    )
    page = open_report(1200)
    assert page.locator("img, main b:text-is('x')").count() == 0
    assert sorted(scenarios_shown(page)) == sorted(HOSTILE)
    assert sorted(text.strip() for text in page.locator("#deltas .ytick").all_text_contents()) == sorted(
        HOSTILE
    )
    for name in HOSTILE:
        page.select_option("#heat-model", label=name)
        assert page.text_content("#heat .ytick").strip() == name
        page.locator("#heat .nsewdrag").hover(force=True, position={"x": 20, "y": 10})
        page.locator("#heat .hovertext").filter(has_text=name).wait_for()
        page.mouse.move(0, 0)


def test_a_large_comparison_shows_the_worst_and_says_what_it_left_out(open_report):
    write("a.json", rows([1] * 2000))
    write("b.json", rows([0] * 700 + [1] * 1300))
    page = open_report(1200, "a.json", "b.json")
    assert len(scenarios_shown(page)) == 500
    assert "200 less serious changes left out" in page.inner_text("main")
    assert "1,975" in page.inner_text("#heat-note")


def test_a_first_run_has_a_page_too(open_report):
    write_runs(rows([0.5]))
    assert "only one run" in open_report(800).inner_text("h1")
