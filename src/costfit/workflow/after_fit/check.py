"""Setting new rows beside those of training, and a model's figures on them beside the validated ones."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Metrics
from costfit.assess.watching import CLEARLY
from costfit.columns.inference import looks_like_dates
from costfit.columns.sample import Sample
from costfit.errors import CostfitError, Notice
from costfit.model.fitted import Model
from costfit.model.prediction import Surprises, surprise_notices
from costfit.model.predictor import Predictor
from costfit.model.profile import Figure
from costfit.model.profiling import moments_of
from costfit.policies.policy import Policy, Scored
from costfit.report.after_fit.summary import CheckSummary, Compared, ControlChart, Expected, about
from costfit.solvers.design.sums import Moments
from costfit.support.wording import count
from costfit.tables.cells import count_rows, quote
from costfit.tables.table import Table
from costfit.tasks.saved import roles_of, task_of
from costfit.tasks.task import Task
from costfit.workflow.after_fit.drift import DriftTally
from costfit.workflow.after_fit.new_rows import read_new_rows
from costfit.workflow.after_fit.periods import periods_of

MOST_JUDGED = 250_000  # rows, drawn at random; their figures' error is far below any tolerance
SURELY_SOME = 10  # expected cases of an outcome, of which none is no longer chance


def held_out(sample: Sample, rows: Scored, policy: Policy) -> HeldOut:
    """The rows with a saved model's predictions and its room for each."""
    held = HeldOut.of(sample, rows.prediction)
    return (
        replace(held, admitted={"model": np.asarray(policy.admitted(rows))}) if policy.is_rationed else held
    )


class Reservoir:
    """A random sample of the rows that have passed, or all of them while they are few."""

    def __init__(self) -> None:
        self._rng, self._keys = np.random.default_rng(0), np.empty(0)
        self.rows: HeldOut | None = None
        self.time = np.empty(0)

    def add(self, held: HeldOut, time: np.ndarray | None) -> None:
        self.rows = held if self.rows is None else HeldOut.pool([self.rows, held])
        self.time = np.append(self.time, np.full(len(held.y), np.nan) if time is None else time)
        self._keys = np.append(self._keys, self._rng.random(len(held.y)))
        if len(self._keys) > MOST_JUDGED:
            kept = np.sort(np.argpartition(self._keys, MOST_JUDGED)[:MOST_JUDGED])
            self.rows, self.time, self._keys = self.rows.take(kept), self.time[kept], self._keys[kept]


def check_model(model: Model, batches: Iterable[Table], time: str | None) -> CheckSummary:
    task, predictor = task_of(model), Predictor(model.scorer, model.shift, model.calibrator)
    tally, kept, surprises = DriftTally(model), Reservoir(), Surprises(Counter())
    outlook: dict[str, Moments] = {}
    notices: dict[Notice, None] = {}
    is_date = False
    for table in batches:
        roles = roles_of(model, task, table, time)
        sample, found = read_new_rows(table, model, roles)
        notices.update(dict.fromkeys(table.notices))
        surprises += found
        if not len(sample):
            continue
        is_date = is_date or (roles.time is not None and looks_like_dates(table, roles.time))
        tally.add(sample)
        rows = predictor.scored(sample.features, sample.amounts)
        for name, values in model.decision.outlook(rows).items():
            moments = moments_of(values, sample.weight)
            outlook[name] = outlook[name] + moments if name in outlook else moments
        scored = np.flatnonzero(~np.isnan(rows.prediction.reshape(len(sample), -1)[:, 0]))
        when = None if sample.time is None else sample.time[scored]
        kept.add(held_out(sample, rows, model.decision).take(scored), when)
    if kept.rows is None:
        raise CostfitError(f"{table.name} has a header and no rows. Give a table with data.")

    profile, judged = tally.profile, _with_target(kept.rows)
    metrics = _metrics(task, judged)
    compared = compare(task, metrics, profile.validated)
    charts = [] if time is None else _control_charts(task, kept, is_date, tally)
    absent = _absent_outcome(model, judged)
    drift, moved = tally.columns(), tally.scores_moved()
    late = [chart for chart in charts if chart.worse_of_late]
    if absent or any(each.worse for each in compared) or any(chart.metric != "prediction" for chart in late):
        status = "degraded"
    else:
        status = "drifted" if moved or late or any(each.drifted for each in drift) else "fine"
    unknown = surprises.pop(("missing_target", model.target.name), 0)
    remarks = [
        *absent,
        *_lacks(model, len(judged.y), metrics, unknown),
        *surprise_notices(surprises),
        *notices,
    ]
    return CheckSummary(
        **about(model, table.name, tally.rows, remarks),
        status=status,
        drift=drift,
        not_compared=tally.not_compared(),
        tolerance=tally.tolerance,
        predictions_moved=moved,
        expected={
            name: Expected(float(each.mean), before.value if (before := profile.expected.get(name)) else None)
            for name, each in outlook.items()
        },
        validation={"rows": len(judged.y), "metrics": metrics},
        compared=compared,
        time=time,
        periods=charts,
    )


def _with_target(held: HeldOut) -> HeldOut:
    return held.take(np.flatnonzero(~np.isnan(held.y)))


def _metrics(task: Task, held: HeldOut) -> Metrics:
    assert held.cases is not None
    return task.judge().monitor(held) if held.cases.sum() >= FEW_CASES else {}


def compare(task: Task, metrics: Metrics, validated: Mapping[str, Figure]) -> list[Compared]:
    now = Figure.among(metrics)
    return [
        Compared(
            each.metric,
            each.label,
            each.aspect,
            metrics[each.metric],  # type: ignore[arg-type]
            before.value if (before := validated.get(each.metric)) else None,
            each.ideal,
            each.is_worse(now, validated),
        )
        for each in task.watched
        if each.metric in now
    ]


def _control_charts(task: Task, kept: Reservoir, is_date: bool, tally: DriftTally) -> list[ControlChart]:
    assert kept.rows is not None
    periods = [
        each for each in periods_of(kept.time, is_date) if kept.rows.weight[each[1]].sum() >= FEW_CASES
    ]
    profile = tally.profile
    names, parts = [name for name, _ in periods], [kept.rows.take(rows) for _, rows in periods]
    charts = []
    if parts and kept.rows.prediction.ndim == 1:
        overall = moments_of(kept.rows.prediction, kept.rows.weight)
        usual = profile.expected.get("prediction") or Figure(float(overall.mean), float(overall.deviation))
        means = [
            Figure(
                float(np.average(each.prediction, weights=each.weight)),
                usual.error / math.sqrt(np.sum(each.weight if each.cases is None else each.cases)),
            )
            for each in parts
        ]
        chart = _chart(
            "prediction", "Mean prediction", names, means, (usual.value, usual.error / profile.cases**0.5)
        )
        # Roughly the move of the prediction that a move of the score by the tolerance brings.
        matters = tally.tolerance * usual.error / (profile.score_spread or math.inf)
        moved = chart.outside[-1] and abs(means[-1].value - usual.value) > matters > 0
        chart.worse_of_late = moved and not tally.calendar_explains(kept.time[periods[-1][1]].min())
        charts.append(chart)
    figures = [Figure.among(_metrics(task, _with_target(each))) for each in parts]
    for each in task.watched:
        values = [own.get(each.metric) for own in figures]
        if known := [own for own in figures if each.metric in own]:
            typical = float(np.median([own[each.metric].value for own in known])), 0.0
            chart = _chart(
                each.metric, each.label, names, values, each.reference(profile.validated) or typical
            )
            chart.worse_of_late = each.is_worse(known[-1], profile.validated)
            charts.append(chart)
    return charts


def _chart(
    metric: str, label: str, periods: list[str], figures: list[Any], reference: tuple[float, float]
) -> ControlChart:
    centre, error = reference
    values = [each and each.value for each in figures]
    reach = [each and CLEARLY * math.hypot(each.error, error) for each in figures]
    low, high = ([None if gap is None else centre + side * gap for gap in reach] for side in (-1, 1))
    outside = [
        gap is not None and abs(value - centre) > gap * (1 + 1e-9)
        for value, gap in zip(values, reach, strict=True)
    ]
    return ControlChart(metric, label, periods, values, centre, low, high, outside)


def _absent_outcome(model: Model, held: HeldOut) -> list[Notice]:
    """With one outcome alone there is no calibration slope, though that may be the worst sign of all."""
    if model.target.task != "classification" or not len(held.y) or np.ptp(held.y):
        return []
    assert held.cases is not None
    if (expected := float(held.cases @ np.abs(held.prediction - held.y))) < SURELY_SOME:
        return []
    message = (
        f"{'Every' if held.y[0] else 'No'} row has the label {quote(model.target.positive)} in column "
        f"{quote(model.target.name)}, though the model expects {count(expected)} cases to differ."
    )
    return [Notice("one_outcome", message, "Check that the outcomes are in, and are written as in training.")]


def _lacks(model: Model, judged: int, metrics: Metrics, unknown: int) -> list[Notice]:
    """What could not be checked."""
    notices = []
    if model.profile is None:
        message = (
            "This model holds no profile of its training rows and no validated figures. Columns were "
            "compared by their means, gaps and levels alone, calibration with the ideal, and cost with "
            "nothing."
        )
        notices.append(Notice("no_profile", message, "costfit update, or a new fit, saves both."))
    elif metrics and not {"cost"} & model.profile.validated.keys():
        message = "The model holds no validated cost at these prices, so there is none to compare with."
        notices.append(Notice("no_profile", message, "costfit update saves one."))
    if judged and not metrics:
        message = f"The {count_rows(judged)} with a target are too few, or too briefly followed, to judge by."
        notices.append(Notice("cannot_validate", message, "Check again when more outcomes are in."))
    elif judged and unknown:
        message = f"The figures on outcomes leave out {count_rows(unknown)} with no target."
        notices.append(Notice("missing_target", message, "If events are recorded first, they are too high."))
    return notices
