"""Whether the column of --time stays a feature, and what the user is told of trends."""

from collections.abc import Iterator
from dataclasses import replace

from msgspec import structs

from costfit.columns.folds import latest_rows
from costfit.columns.prepare import Prepared
from costfit.errors import Notice
from costfit.learners.catalogue import MODELS
from costfit.learners.trends import find_trends
from costfit.model.drivers import drivers_of
from costfit.sources.memory import MemorySource
from costfit.support.wording import listed
from costfit.tables.cells import quote
from costfit.workflow.plan import Plan
from costfit.workflow.procedure import Candidate
from costfit.workflow.splits import OUTER_FOLDS


def without_idle_time(prepared: Prepared, plan: Plan) -> Prepared:
    """Leave out a --time column that shows no trend, so that new tables need not have it.

    The earlier rows alone can keep it too. Otherwise the held-out rows could spare validation a false trend.
    """
    sample, time, dates = prepared.sample, plan.shape.time, plan.shape.dates
    if time is None or time not in dates or sample.time is None or sample.features.width == 1:
        return prepared
    source = plan.task.population(MemorySource(sample, prepared.target.classes))
    loss = next(iter(plan.task.training_losses(source).values()))
    earlier = source.where(~latest_rows(sample.time, sample.weight, 1 / OUTER_FOLDS))
    curves = MODELS[plan.settings.model].curves
    if any(
        len(rows.sample) and time in find_trends(rows.sample, dates, loss, curves)
        for rows in (source, earlier)
    ):
        detail = "; gives its trend"
    else:
        detail = "; shows no trend"
        rules = tuple(rule for rule in prepared.schema.columns if rule.name != time)
        features = sample.features.select(each for each in sample.features if each.name != time)
        schema = structs.replace(prepared.schema, columns=rules)
        prepared = replace(prepared, sample=replace(sample, features=features), schema=schema)
    columns = (
        replace(each, detail=each.detail + detail) if each.name == time else each for each in prepared.columns
    )
    return replace(prepared, columns=tuple(columns))


def trend_notices(best: Candidate, plan: Plan) -> Iterator[Notice]:
    """Of dates that got no trend, and of a trend that the model cannot extend."""
    scorer, shape = best.tuned.scorer, plan.shape
    if not MODELS[best.learner.name].additive:
        if shape.time is not None and shape.time in scorer.columns:
            message = (
                f"The target moves with {quote(shape.time)}, and this kind of model levels off after the "
                "last time that it saw. Its forecasts fall behind a trend that goes on."
            )
            yield Notice("trend_levels_off", message, "Refit often, or give --model linear or splines.")
    elif shape.dates:
        drivers = [drivers_of(part) for part in scorer.parts]
        flat = [
            quote(name)
            for name in shape.dates
            if all(name in each and (line := each[name].line) and line.value == 0 for each in drivers)
        ]
        if flat:
            message = f"No clear trend was found in {listed(flat, 20)}, so the model has none."
            yield Notice("no_trend", message, "To fit one all the same, pass the column to --numeric.")
