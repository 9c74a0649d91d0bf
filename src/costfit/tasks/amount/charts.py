"""Charts of the held-out predictions of a count or an amount."""

from typing import Any

import numpy as np

from costfit.report.charts.chart import GUIDE, SKY, Area, Axis, Chart, Line, bars, dots, floats
from costfit.report.charts.reading import section


def totals_by_decile(summary: Any) -> Chart:
    deciles = section(summary, "totals")["deciles"]
    places = range(1, len(deciles["predicted"]) + 1)
    x = Axis("Group, from the lowest predicted rate to the highest", ticks=places, grid=False)
    return Chart(x, Axis("Total"), from_zero=True).add(
        bars(
            places,
            np.zeros(len(places)),
            deciles["predicted"],
            0.8,
            colour=SKY,
            opacity=0.7,
            label="Predicted",
        ),
        *dots(places, deciles["observed"], "Observed"),
    )


def lorenz(summary: Any) -> Chart:
    curve = section(summary, "lorenz")
    unit = "exposure" if section(summary, "data").get("exposure") else "cases"
    x, y = floats(curve["exposure"]), floats(curve["observed"])
    return Chart(
        Axis(f"Share of {unit}, lowest predicted rates first", percent=True),
        Axis("Share of the observed total", percent=True),
    ).add(
        Area(x, np.where(np.isnan(y), x, y), x, opacity=0.12),
        Line(x, y, width=1.8, label="The model"),
        Line([0, 1], [0, 1], label="The same rate for everyone", **GUIDE),
    )
