import os
import shutil

import pytest

from softsense import backtest


@pytest.fixture
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


def test_the_report_zooms_offline_and_shows_every_name_as_text(browser, awkward, write):
    result, records = awkward.result, awkward.result.split.records
    second = write(backtest(records, config=records.settings, method="auto"))
    page = browser.new_page(viewport={"width": 1100, "height": 1400}, timezone_id="America/Denver")
    faults, requests = [], []
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))

    page.goto(awkward.path.as_uri())
    plot = page.locator("#trend .nsewdrag").first
    plot.scroll_into_view_if_needed()
    box, view = plot.bounding_box(), "() => document.getElementById('trend').layout.xaxis.range"
    start, end = page.evaluate(view)
    assert end.startswith("2024-01-25")  # the plant's own time, whatever the browser's zone
    page.mouse.move(box["x"] + 0.4 * box["width"], box["y"] + 0.3 * box["height"])
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 0.7 * box["height"], steps=4)
    page.mouse.up()
    page.wait_for_function(f"end => ({view})()[1] != end", arg=end)
    assert start < page.evaluate(view)[0] < page.evaluate(view)[1] < end

    assert page.locator("figure .cartesianlayer").count() == len(awkward.charts)
    assert page.locator("h1").inner_text() == f"Soft sensor for {result.target}"
    assert page.locator("#trend .ytitle").text_content() == result.target
    assert set(page.locator("#gains tbody th").all_inner_texts()) == set(result.sensor.tags)
    assert page.locator("main img, main u, main sup").count() == 0

    # Only a method with dynamics has step responses, which put the tags' names inside a chart.
    page.goto(second.path.as_uri())
    titles = page.locator("#responses-0 .annotation-text").all_text_contents()
    assert set(titles) == set(result.sensor.tags)

    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [
        awkward.path.as_uri(),
        second.path.as_uri(),
    ]
