"""The page, in a real browser."""

import random
import re

import pytest

from clues_engine.model.ledger import Delay
from tests.integration.report.browser import chromium
from tests.integration.report.recorded import HOUR, MONDAY, event, readings, uses
from tests.support import need_programs

MARKUP = "<img src=x onerror=alert(1)></svg><script>alert(2)</script>{{ 7 * 7 }}&amp;"
# For each chart, the boxes of the labels that are shown.
LABELS = """[...e.querySelectorAll("text")].map(text => text.getBoundingClientRect()).filter(box => box.width)
    .map(box => [box.left, box.right, box.top, box.bottom])"""


def four_days(name):
    """Two pools through working days and nights, with an outage of the controller and a node that fails."""
    chance = random.Random(1)
    rows = {"uses": [], "delays": [], "events": [], "readings": readings(40, 0, 92) + readings(4, None, 7)}
    rows["readings"] += readings(60, 0.8, 260)
    for hour in (*range(60), *range(72, 96)):
        at, working = MONDAY + hour * HOUR, 8 <= hour % 24 < 20
        busy, other = chance.randint(*((25, 40) if working else (2, 10))), 2 * (30 < hour < 50)
        awake = {"busy": busy, "work": 0.85 * busy, "idle": 3, "booting": 0.5, "other": other}
        rows["uses"] += uses(at, 1, jobs=busy // 4, **awake, off=44.5 - busy - other)
        rows["uses"] += uses(at, 1, name, busy=4 * working, off=8 - 4 * working)
        for _ in range(chance.randint(0, busy // 5)):
            rows["events"].append(event(at + 60, f"n{chance.randint(1, 4)}", "wake"))
            rows["delays"].append(
                Delay(at=at, job=str(hour * 31), pool="main", delay_s=chance.lognormvariate(4.8, 0.6))
            )
    rows["delays"].append(Delay(at=MONDAY, job=name, pool=name, delay_s=2000))
    rows["events"] += [event(MONDAY + 30 * HOUR, "n3", "boot_failed", "it is not back 10m after it was woken")] * 3
    rows["events"].append(event(MONDAY, name, "stop_hung", name))
    return rows


def luminance(colour):
    shares = [int(part) / 255 for part in re.findall(r"\d+", colour)[:3]]
    linear = [share / 12.92 if share <= 0.04045 else ((share + 0.055) / 1.055) ** 2.4 for share in shares]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*colours):
    darker, lighter = sorted(map(luminance, colours))
    return (lighter + 0.05) / (darker + 0.05)


def overlap(one, other):
    return one[0] < other[1] and other[0] < one[1] and one[2] < other[3] and other[2] < one[3]


# One test, so that one browser is started however the suite is spread over workers.
def test_page_stands_alone_keeps_names_as_text_and_is_legible_everywhere(site, run, tmp_path):
    need_programs("chromium")
    site.describe(price_per_kwh=0.2, currency="<b>", carbon_factor="200g", pue=1.3)
    site.record(**four_days(MARKUP))
    assert run("report -o page.html")[0] == 0
    page = tmp_path / "page.html"
    with chromium(tmp_path) as browser:
        browser.open(page)
        requests = {each["request"]["url"] for each in browser.heard("Network.requestWillBeSent")}
        assert requests - {"data:,"} == {page.as_uri()}
        assert browser.heard("Log.entryAdded") == []
        assert browser.each("script, img, b", "e.tagName") == []
        assert browser.each(".name", "e.textContent.trim()").count(MARKUP) >= 5
        for words in ("12h that no pass saw", "measured\n40 readings of 2 nodes", "modelled\nonly 4 readings"):
            assert words in browser.evaluate("document.body.innerText")
        assert browser.each("table.timeline", "e.tBodies[0].rows.length") == [384, 336, 384]
        assert all(browser.each("table", "new Set([...e.rows].map(row => row.cells.length)).size == 1"))

        for width, scheme, media in ((1280, "light", "screen"), (360, "dark", "screen"), (700, "dark", "print")):
            browser.open(page, width, scheme, media)
            browser.each("details:first-of-type", "e.open = true")
            check_layout(browser, width)
            check_colours(browser, is_dark=(scheme, media) == ("dark", "screen"))


def check_layout(browser, width):
    assert browser.evaluate("document.documentElement.scrollWidth") <= width
    charts = browser.each(".plot > svg", LABELS)
    assert len(charts) == 4
    for labels in charts:
        assert all(left >= 0 and right <= width and bottom - top >= 11 for left, right, top, bottom in labels)
        assert not any(overlap(one, other) for place, one in enumerate(labels) for other in labels[:place])
    assert min(browser.each(".plot path.busy", "e.getBoundingClientRect().width")) > 0.6 * width


def check_colours(browser, is_dark):
    paper = browser.evaluate("getComputedStyle(document.body).backgroundColor")
    assert luminance(paper) == pytest.approx(0 if is_dark else 1, abs=0.05)
    inks = browser.each("p, dd, thead th, small", "getComputedStyle(e).color")
    assert min(contrast(paper, ink) for ink in {*inks, *browser.each("text", "getComputedStyle(e).fill")}) >= 4.5
    # Lightness alone tells each state from the next, whatever colours the reader sees.
    fills = browser.each("figure:first-of-type .legend rect", "getComputedStyle(e).fill")
    assert len(fills) == 7
    assert min(map(contrast, fills, fills[1:])) >= 1.4
