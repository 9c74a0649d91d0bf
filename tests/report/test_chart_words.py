"""A chart's words and numbers fit in the room that they have."""

import base64
from xml.etree import ElementTree

import pytest

from costfit.report.charts.chart import Axis, Chart, Line
from costfit.report.figures import as_image


def texts(chart):
    svg = ElementTree.fromstring(base64.b64decode(as_image(chart).address.partition(",")[2]))
    return svg, [each.text for each in svg.findall(".//{*}text")]


@pytest.mark.parametrize(
    ("ends", "ticks"),
    [
        ((1e16, 3e16), ["1e+16", "1.5e+16", "2e+16", "2.5e+16", "3e+16"]),
        ((1e-7, 1.04e-7), ["1e−07", "1.01e−07", "1.02e−07", "1.03e−07", "1.04e−07"]),
    ],
)
def test_ticks_of_huge_and_tiny_values_are_short_and_differ(ends, ticks):
    _, found = texts(Chart(Axis("x"), Axis("y", ticks=()), [Line(ends, (0, 1))]))
    assert found == [*ticks, "x", "y"]


def test_a_long_japanese_label_stays_inside_the_image():
    label = "退院から再入院までの日数" * 4
    svg, lines = texts(Chart(Axis(label, ticks=()), Axis("", ticks=()), [Line((0, 1), (0, 1))]))
    assert "".join(lines) == label
    # Each letter is as wide as the font is high.
    assert max(map(len, lines)) * float(svg.get("font-size")) < 0.8 * float(svg.get("viewBox").split()[2])
