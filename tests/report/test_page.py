import base64
import re
from html import unescape
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from helpers import fit_quickly, methods_paragraph, mixed_table, render, render_snippet
from jinja2 import UndefinedError
from scored import numbers_in

import costfit
from costfit.report.page import environment
from costfit.tasks.catalogue import present

MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "$\\frac{a$ 病院 😀"
CLOSER = "</script><b>&amp;"
MEETING = ["leading_warnings", "staff", "drivers", "gaps"]
EVIDENCE = [
    "warnings",
    "cohort",
    "calibration",
    "costs",
    "top_cases",
    "discrimination",
    "steps",
    "effects",
    "equation",
    "subgroups",
]
PARTS = [*MEETING, *EVIDENCE, "methods"]


@pytest.fixture(scope="module")
def summary():
    table = mixed_table(600).select("x", "z", pl.col("ward").replace("B", CLOSER), "person", "y")
    table = table.rename({"x": MARKUP, "z": FORMULA})
    result = costfit.fit(
        table, "y", miss_cost=4, group="person", subgroup="ward", folds=3, calibration="platt"
    )
    return result.summary


@pytest.fixture(scope="module")
def page(summary):
    return render(summary)


def sections_of(html):
    return re.findall(r'<section id="(\w+)"', html)


def words_of(html):
    return unescape(re.sub(r"<(style|script)>.*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL))


def test_the_parts_come_in_order(page):
    assert sections_of(page) == PARTS
    assert page.index("Should we use it?") < page.index("<section")


def test_every_number_on_the_page_is_in_the_summary(summary, page):
    known = np.abs(list(numbers_in(summary).values()))
    known = np.concatenate([known, 100 * known, [95, 1000]])
    text = words_of(page[: page.index("To repeat this run")])
    for effect in summary["effects"]:
        text = text.replace(effect["sentence"], "")
    for step in summary["equation"]["steps"]:
        text = text.replace(step, "")
    for column in summary["columns"]:
        text = text.replace(column["detail"], "")
    shown = re.findall(r"\d[\d,]*(?:\.(\d+))?", text), re.findall(r"\d[\d,]*(?:\.\d+)?", text)
    assert len(shown[0]) > 200
    for decimals, figure in zip(*shown, strict=True):
        assert np.abs(known - float(figure.replace(",", ""))).min() <= 0.501 * 10.0 ** -len(decimals), figure


def test_a_formula_in_a_name_is_text_in_the_charts(page):
    charts = [base64.b64decode(data) for data in re.findall(r"svg\+xml;base64,([^\"]+)", page)]
    labels = {text for chart in charts for text in ElementTree.fromstring(chart).itertext()}
    assert {FORMULA, MARKUP} <= labels


@pytest.mark.filterwarnings("error")
def test_the_page_neither_reads_nor_changes_the_users_matplotlib_settings(summary, page):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black", "font.size": 30}):
        before = dict(matplotlib.rcParams.copy().items())
        assert render(summary) == page
        assert dict(matplotlib.rcParams.copy().items()) == before


def test_a_fit_that_was_not_validated_says_so():
    html = render(fit_quickly(mixed_table().select("x", "y")).summary)
    assert sections_of(html) == [
        "leading_warnings",
        "drivers",
        "warnings",
        "cohort",
        "steps",
        "effects",
        "equation",
        "methods",
    ]
    assert "was not validated" in html


@pytest.mark.parametrize("key", ["effects", "calibration", "discrimination", "subgroups", "warnings"])
def test_a_renamed_section_is_an_error(summary, key):
    with pytest.raises(costfit.CostfitError, match=key):
        render({name + "s" * (name == key): value for name, value in summary.items()})


def test_a_template_that_names_a_missing_field_fails(summary):
    with pytest.raises(UndefinedError):
        environment(()).from_string("{% if s.decision.savings %}{% endif %}").render(s=present(summary).s)


def test_a_very_wide_table_stays_under_three_megabytes(summary):
    long_name = {"term": "診" * 500, "name": "診" * 500, "column": "診" * 500, "reference": "診" * 500}
    wide = {key: [summary[key][0] | long_name] * 5000 for key in ("effects", "columns", "profiles")}
    ward = next(each for each in summary["drivers"] if each["column"] == "ward")
    levels = [ward["levels"][0] | {"level": "診" * 500}] * 10
    wide["drivers"] = [ward | {"column": "診" * 500, "levels": levels}] * 2000
    assert len(render(summary | wide).encode()) < 3_000_000


def test_a_quantity_has_its_own_parts():
    table = mixed_table().select("x", "ward", "q")
    summary = costfit.fit(table, "q", under_cost=3, folds=3, penalty=0.01, validation="holdout").summary
    html = render(summary)
    assert sections_of(html) == [
        "leading_warnings",
        "accuracy",
        "drivers",
        "warnings",
        "cohort",
        "errors",
        "steps",
        "effects",
        "equation",
        "methods",
    ]
    for words in ("A constant forecast", "Plain least squares", "Residuals", "the costs call for 75%"):
        assert words in html
    assert "penalty was fixed beforehand at 0.01" in methods_paragraph(summary)


def test_an_audit_has_no_parts_about_training():
    table = mixed_table().with_columns(score=pl.col("x") * 100)
    html = render(costfit.audit(table, "y", "score", subgroup="ward").summary)
    assert sections_of(html) == [
        part for part in PARTS if part not in ("drivers", "steps", "effects", "equation")
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"validation": {"method": "nested"}}, "Validation was internal"),
        ({"validation": {"method": "time"}}, "later in time"),
        ({"validation": {"method": "external", "note": "From a sample."}}, "another table. From a sample."),
        ({"model": {"training_loss": "plain"}}, "equal weight"),
        ({"data": {"simulated": True}}, "The simulated data"),
    ],
)
def test_the_methods_paragraph_follows_the_settings(summary, change, words):
    assert words in methods_paragraph(summary | {key: summary[key] | new for key, new in change.items()})


def test_the_learner_describes_itself():
    summary = fit_quickly(mixed_table().select("x", "y"), l1_ratio=1, penalty="1se").summary
    assert "log loss with a lasso penalty. The penalty, 0." in methods_paragraph(summary)
    assert "was the largest within one standard error of the best in 10-fold" in methods_paragraph(summary)


def test_the_snippet_styles_nothing_outside_itself(summary):
    html = render_snippet(summary | {"data": summary["data"] | {"simulated": True, "credit": "By Engel"}})
    style = re.sub(r"/\*.*?\*/", "", re.search("<style>(.*)</style>", html, re.DOTALL)[1])
    selectors = re.findall(r"([^{}]+)\{", re.sub(r":is\(.*?\)", "", style))
    assert all(
        each.strip().startswith((".costfit", "@media")) for rule in selectors for each in rule.split(",")
    )
    assert "<script" not in html
    assert "Simulated data" in html
    assert "By Engel" in html
