"""The pages as Chromium shows and prints them. All the rows are simulated."""

import base64
import re
import shutil
from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import render

import costfit
from costfit.report import figures
from costfit.report.charts.chart import Axis, Chart, Line
from costfit.report.charts.fit import convergence
from costfit.report.warning_codes import DECISION

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")

KINDS = ["outcome", "quantity", "audit", "survival"]
NAME, LABEL, LEVEL, UNIT = "<img src=x onerror=alert(1)>", "</script><b>&amp;", "';}\"<i>", "<s>beds"
JARGON = (
    r"\b(AUC|ROC|Brier|calibrat\w*|coefficients?|cross-validation|deciles?|folds?|held.out|intervals?|"
    r"log loss|odds|p.values?|penalty|precision|quantiles?|regression|resampl\w*|residuals?|sensitivity|"
    r"significan\w*|specificity|splines?|standard (deviation|error)|variance)\b|--[a-z]"
)
OVERFLOWING = """() => [...document.querySelectorAll("main *")].filter((each) => {
  const box = each.getBoundingClientRect();
  if (box.width <= 1 || each.closest("svg") || each.closest("thead")?.offsetWidth <= 1) return false;
  const clips = getComputedStyle(each).overflowX !== "visible" && each.scrollWidth > each.clientWidth + 1;
  return clips || box.left < -0.5 || box.right > innerWidth + 0.5;
}).map((each) => each.outerHTML.slice(0, 120))"""
UNFOLD = "document.querySelectorAll('details').forEach((each) => each.open = true)"
DOT_IN_CHART = """(plot) => {
  const [chart, dot] = ["img", "circle"].map((tag) => plot.querySelector(tag).getBoundingClientRect());
  return [(dot.x + dot.width / 2 - chart.x) / chart.width, (dot.y + dot.height / 2 - chart.y) / chart.height];
}"""
MISPLACED_TEXT = """() => [...document.querySelectorAll("svg")].flatMap((chart) => {
  const edge = chart.getBoundingClientRect(), texts = [...chart.querySelectorAll("text")];
  const boxes = texts.map((text) => text.getBoundingClientRect());
  const meet = (a, b) => a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
  return texts.filter((_, k) => {
    const {left, right, top, bottom} = boxes[k];
    const leaves = left < edge.left || right > edge.right || top < edge.top || bottom > edge.bottom;
    return leaves || boxes.slice(0, k).some((other) => meet(boxes[k], other));
  }).map((text) => text.textContent);
})"""


@cache
def summary_of(kind):
    rng, rows = np.random.default_rng(0), 2000
    age, noise = rng.normal(65, 12, rows), rng.normal(size=rows)
    ward, sex = rng.choice(["11", "428", "V57", LEVEL], rows), rng.choice(["F", "M"], rows)
    log_odds = (age - 65) / 10 + noise / 2 + 1.5 * (ward == "428") - 2
    event = log_odds + rng.logistic(size=rows) > 0
    table = {"age": age, NAME: noise, "ward": ward, "sex": sex}
    labels = {
        "column": ["age", "ward", "ward"],
        "value": ["", "", "428"],
        "label": [LABEL, "Last ward", "Heart failure"],
    }
    shared = {"subgroup": ["ward", "sex"], "labels": labels, "cost_unit": UNIT}
    if kind == "audit":
        table |= {"y": event, "risk": 1 / (1 + np.exp(-2 * log_odds))}
        return costfit.audit(table, "y", "risk", miss_cost=4, **shared).summary
    shared |= {"folds": 3, "validation": "holdout"}
    if kind == "outcome":
        return costfit.fit(table | {"y": event}, "y", miss_cost=4, capacity=0.2, **shared).summary
    if kind == "survival":
        until, lost = rng.exponential(np.exp(-log_odds)), rng.exponential(10, rows)
        table |= {"y": until < lost, "<u>years": np.minimum(until, lost)}
        return costfit.fit(table, "y", duration="<u>years", horizon=3, miss_cost=4, **shared).summary
    days = 5 + log_odds**2 + rng.exponential(2, rows)
    return costfit.fit(table | {"y": days}, "y", under_cost=3, model="splines", **shared).summary


@cache
def page_of(kind):
    return render(summary_of(kind))


@pytest.fixture(scope="module")
def window():
    """One tab for all the tests, and a list of its console messages, dialogs and requests."""
    with sync_api.sync_playwright() as playwright:
        tab, trouble = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        for event in ("console", "pageerror", "dialog"):
            tab.on(event, lambda found: trouble.append(found))
        yield tab, trouble


@pytest.fixture
def show(window, tmp_path):
    """Opens a page. Any console message, dialog or request fails the test."""
    (tab, trouble), file = window, tmp_path / "report.html"

    def note(sent):
        if not sent.url.startswith(("data:", file.as_uri())):
            trouble.append(sent.url)

    def show(html, width=1200, unfolded=False):
        file.write_text(html, "utf-8")
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto(file.as_uri())
        if unfolded:
            tab.evaluate(UNFOLD)
        return tab

    trouble.clear()
    tab.on("request", note)
    yield show
    tab.remove_listener("request", note)
    tab.emulate_media(media="null")
    assert trouble == []


def read_off_axes(plot, log_x=False):
    """The marker's values, found from where it is drawn and from the chart's own labelled ticks."""
    chart = ElementTree.fromstring(base64.b64decode(plot.locator("img").get_attribute("src").split(",")[1]))
    size, values = [float(each) for each in chart.get("viewBox").split()[2:]], []
    for axis, place, length in zip("xy", plot.evaluate(DOT_IN_CHART), size, strict=True):
        places, ticks = [], []
        for text in chart.find(f"{{*}}g[@id='{axis}']"):
            places.append(float(text.get(axis)))
            figure = float(text.text.replace("−", "-").replace(",", "").rstrip("%"))
            ticks.append(figure / 100 if text.text.endswith("%") else figure)
        is_log = log_x and axis == "x"
        value = np.polyval(np.polyfit(places, np.log(ticks) if is_log else ticks, 1), place * length)
        values.append(np.exp(value) if is_log else value)
    return values


def test_no_text_leaves_its_chart_or_meets_another(show):
    traces = [[0.312345678, 0.312345671, 0.31234567], [0.0000312346, 0.0000312345], [4.1234e9, 4.1231e9], [0]]
    charts = [convergence({"convergence": {"trace": trace}}) for trace in traces]
    for name in ("A long name of many words, " * 4, "WM" * 14, "W" * 70, "入院" * 30):
        lines = [Line([1, 2], [0, 123_456.789], label=name)] * 5
        charts.append(Chart(Axis("Step"), Axis("Cost for 1,000 cases " * 3), lines, key_below=True))
    addresses = [figures.as_image(chart).address for chart in charts] + list(map(page_of, KINDS))
    drawn = [
        base64.b64decode(data).decode() for data in re.findall(r";base64,([^\" ]+)", " ".join(addresses))
    ]
    assert show('<meta charset="utf-8">' + "".join(drawn)).evaluate(MISPLACED_TEXT) == []
    for chart in drawn:
        ticks = [text.text for text in ElementTree.fromstring(chart).find("{*}g[@id='y']")]
        assert len(set(ticks)) == len(ticks) > 1


def assert_counts(section, counts):
    for key in ("flagged", "caught", "missed"):
        assert section.locator(f"[data-show={key}]").inner_text() == f"{counts[key]:,}"


@pytest.mark.parametrize("kind", ["outcome", "audit"])
def test_the_cost_slider_moves_the_counts_and_both_charts(show, kind):
    section, curve = show(page_of(kind)).locator("#costs"), summary_of(kind)["cost_ratios"]
    for key, stop in (("Shift", curve["chosen"]), ("ArrowRight", curve["chosen"] + 1), ("End", -1)):
        section.locator("input").press(key)
        assert_counts(section, curve["counts"][stop])
        for plot, name in zip(section.locator(".plot").all(), ("cost_per_1000", "net_benefit"), strict=True):
            x, y = read_off_axes(plot, log_x=True)
            assert x == pytest.approx(curve["event_cost"][stop], rel=0.01)
            assert y == pytest.approx(curve[name]["value"][stop], abs=0.01 * max(curve[name]["value"]))


@pytest.mark.parametrize(("kind", "width"), [("outcome", 375), ("audit", 1200)])
def test_the_capacity_slider_moves_the_counts_and_the_chart(show, kind, width):
    section, tops = show(page_of(kind), width).locator("#staff"), summary_of(kind)["capacity"]
    for key, top in (("Home", tops[0]), ("ArrowRight", tops[1]), ("End", tops[-1])):
        section.locator("input").press(key)
        assert_counts(section, top["counts"])
        expected = [top["top"] / 100, top["sensitivity"]["value"]]
        assert read_off_axes(section.locator(".plot")) == pytest.approx(expected, abs=0.005)


def test_the_capacity_slider_starts_at_the_stated_capacity(show):
    assert show(page_of("outcome")).locator("#staff output").inner_text() == "20 in 100"


def test_search_finds_a_level_by_its_code_and_by_its_label(show):
    tab = show(page_of("outcome"))
    found = tab.locator("#drivers-found tbody th:visible")
    for words in ("428", "HEART fail", "ward=428"):
        tab.fill("#search", words)
        assert [text.split() for text in found.all_inner_texts()] == [["Heart", "failure", "428"]]
    tab.fill("#search", "no such level")
    assert tab.locator(".driver:visible").count() == 0
    tab.emulate_media(media="print")
    assert tab.locator(".driver:visible").count() == 4, "paper has every column, even after a search"
    assert found.count() == tab.locator("#drivers-found tbody th").count() > 4
    tab.emulate_media(media="null")
    tab.fill("#search", "")
    assert tab.locator(".driver:visible").count() == 4


@pytest.mark.parametrize("kind", KINDS)
def test_a_page_reads_well_on_a_screen_a_phone_and_paper(show, kind):
    tab = show(page_of(kind))
    assert_the_first_part_has_no_jargon_and_no_flags(tab)
    tab.evaluate(UNFOLD)
    assert_the_users_markup_is_text_and_the_pages_own_is_not(tab, kind)
    tab.set_viewport_size({"width": 375, "height": 800})
    assert_nothing_overflows(tab)
    assert_the_first_part_prints_on_two_pages(tab)


def assert_nothing_overflows(tab):
    assert tab.evaluate(OVERFLOWING) == []
    assert tab.evaluate("document.documentElement.scrollWidth") <= 375


def assert_the_first_part_prints_on_two_pages(tab):
    tab.add_style_tag(content="#evidence, footer { display: none }")
    assert 1 <= len(re.findall(rb"/Type\s*/Page\b", tab.pdf(format="A4"))) <= 2


def assert_the_users_markup_is_text_and_the_pages_own_is_not(tab, kind):
    text = tab.locator("body").inner_text()
    for given in (LEVEL, UNIT) if kind == "audit" else (NAME, LABEL, LEVEL, UNIT):
        assert given in text
        text = text.replace(given, "")
    assert re.findall(r"</?(?:span|small|b|i|em|td|p|a|code)\b.{0,30}|&#?\w+;|\{[{%]|\bnan\b", text) == []
    assert tab.locator("s, [onerror]").count() == 0
    assert tab.evaluate("[...document.images].every((image) => image.naturalWidth > 0 && image.alt)")


@pytest.mark.parametrize(("kind", "width"), [("outcome", 375), ("quantity", 1200), ("audit", 1200)])
def test_axe_finds_nothing_serious(show, kind, width):
    axe = pytest.importorskip("axe_playwright_python.sync_playwright").Axe()
    # Otherwise axe also describes every element that passes, which takes most of its time.
    options = {"resultTypes": ["violations"], "preload": False}
    found = axe.run(show(page_of(kind), width, unfolded=True), options=options).response["violations"]
    serious = [each for each in found if each["impact"] in ("serious", "critical")]
    assert [(each["id"], each["nodes"][0]["html"]) for each in serious] == []


def assert_the_first_part_has_no_jargon_and_no_flags(tab):
    text = tab.locator("#meeting").inner_text()
    assert "Should we use it?".lower() in text.lower()
    assert [found[0] for found in re.finditer(JARGON, text, re.IGNORECASE)] == []


def test_no_worry_has_jargon():
    words = " ".join(f"{code.headline} {code.plainly}" for code in DECISION.values())
    assert not re.search(JARGON, words, re.IGNORECASE)


def crowded(summary):
    """With more worries, gaps and drivers than the first part shows, and long labels for everything."""
    long = "Discharged or transferred to another kind of institution for care as an inpatient " * 2
    places = [{"column": "ward", "value": level, "cases": 1642} for level in ("11", "428", "V57", LEVEL)]
    worries = [
        {"code": code, "headline": headline, "text": text, "places": places}
        for code, (_, _, headline, text) in DECISION.items()
        if text
    ]
    table = summary["subgroups"][0]
    measure = "mae" if "mae" in table["everyone"] else "sensitivity"
    gap = {"level": "428", "measure": measure, "own": 0.1, "rest": 0.2, "p_value": 0.001}
    table = table | {"levels": table["levels"] * 3, "gaps": [gap | {"worse": True, "clear": True}] * 9}
    labels = {
        "columns": dict.fromkeys(("age", NAME, "ward", "sex", "y"), long),
        "values": {"ward": {place["value"]: long for place in places}},
    }
    drivers = {"drivers": summary["drivers"] * 3} if "drivers" in summary else {}
    return summary | drivers | {"worries": worries, "subgroups": [table] * 3, "labels": labels}


@pytest.mark.parametrize("kind", KINDS)
def test_a_crowded_page_fits_a_phone_and_two_sheets(show, kind):
    tab = show(render(crowded(summary_of(kind))), 375, unfolded=True)
    assert_nothing_overflows(tab)
    assert_the_first_part_prints_on_two_pages(tab)


def test_a_points_card_with_long_names_fits_a_phone(show):
    rng = np.random.default_rng(0)
    x, names = (
        rng.normal(size=(2, 600)),
        [f"visits_in_the_{k}_twelve_months_before_this_admission" for k in "ab"],
    )
    table = dict(zip(names, x, strict=True)) | {"y": x.sum(0) > rng.logistic(size=600)}
    summary = costfit.fit(table, "y", miss_cost=2, model="points", folds=3, validation="none").summary
    tab = show(render(summary), 375, unfolded=True)
    assert all(name in tab.locator("#card").inner_text() for name in names)
    assert_nothing_overflows(tab)
