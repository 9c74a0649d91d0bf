"""Setting new rows beside those of training, and a model's figures on them beside its promises."""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES
from costfit.assess.resampling import Resamples
from costfit.assess.trial import imbalance
from costfit.columns.exclusions import count_excluded, no_row_left, without_excluded
from costfit.columns.inference import looks_like_dates
from costfit.columns.sample import join_rows, take_rows
from costfit.errors import CostfitError, Findings, Notice
from costfit.model.fitted import Model
from costfit.model.predictor import Predictor
from costfit.model.profile import Figure, surprise_notices
from costfit.model.profiling import independent_groups, moments_of
from costfit.options.groups import Acting
from costfit.policies.flagging import Flagging
from costfit.report.after_fit.summary import CheckSummary, ControlChart, Expected, about
from costfit.solvers.design.sums import Moments
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import independent_cases
from costfit.support.wording import plain_number
from costfit.tables.cells import count_rows
from costfit.tables.table import Table
from costfit.tasks.outcome.acting import Acted, acted_of
from costfit.tasks.saved import roles_of, task_of
from costfit.workflow.after_fit.acting import programme, weigh
from costfit.workflow.after_fit.drift import DriftTally
from costfit.workflow.after_fit.new_rows import held_out, read_new_rows, unbounded_score, wild_rows
from costfit.workflow.after_fit.outcomes import Verdict, Watch

MOST_JUDGED = 250_000  # rows, drawn at random; their figures' error is far below any tolerance
OF_THE_CAPACITY = 0.05  # an excess that is too small to matter
MOST_PERIODS = 26  # half a year of weeks
ROWS_A_PERIOD = 100  # on average, where there is a choice
FIRST_MONDAY = 4  # days after the start of 1970


class Reservoir:
    """A random sample of the rows that have passed, or all of them while they are few."""

    def __init__(self) -> None:
        self._rng = np.random.default_rng(0)
        self.rows: HeldOut | None = None
        self.beside: dict[str, np.ndarray] = {}

    def add(self, held: HeldOut, **beside: np.ndarray) -> None:
        beside["key"] = self._rng.random(len(held.y))
        if self.rows is not None:
            held = join_rows([self.rows, held])
            beside = join_rows([self.beside, beside])
        self.rows, self.beside = held, beside
        if len(held.y) > MOST_JUDGED:
            kept = np.sort(np.argpartition(beside["key"], MOST_JUDGED)[:MOST_JUDGED])
            self.rows, self.beside = held.take(kept), take_rows(beside, kept)


def check_model(model: Model, batches: Iterable[Table], time: str | None, acting: Acting) -> CheckSummary:
    task, predictor = task_of(model, acting=acting), Predictor(model.scorer, model.shift, model.calibrator)
    tally, kept, surprises = DriftTally(model), Reservoir(), Findings(Counter())
    outlook: dict[str, Moments] = {}
    notices: dict[Notice, None] = {}
    is_date, acted, settled, uneven = False, 0.0, 0.0, None
    left_out = Findings()
    for batch in batches:
        table, counted = without_excluded(batch, model.exclusions)
        left_out += counted
        roles = roles_of(model, task, table, time)
        sample, found = read_new_rows(table, model, roles)
        notices.update(dict.fromkeys(table.notices))
        if table.matches(model.target.name):
            notices.update(dict.fromkeys(model.target.new_label_notices(table)))
        surprises += found
        if not len(sample):
            continue
        is_date = is_date or (roles.time is not None and looks_like_dates(table, roles.time))
        outside = tally.add(sample)
        rows = predictor.scored(sample.features, sample.decision_inputs)
        acted += float(sample.cases @ acted_of(sample))
        settled += float(sample.cases @ (acted_of(sample) * np.isfinite(sample.y)))
        if (
            uneven is None
            and isinstance(sample.response, Acted)
            and np.isin([0, 1], sample.response.arm).all()
        ):
            # One batch is enough to see it, and a test of each would raise false alarms.
            resamples = Resamples.draw(sample.weight, sample.group, 0, sample.cases)
            uneven = imbalance(sample.response.arm, rows.prediction, sample.features, resamples)
        for name, values in model.decision.outlook(rows).items():
            moments = moments_of(values, sample.weight)
            outlook[name] = outlook[name] + moments if name in outlook else moments
        scored = np.flatnonzero(~np.isnan(rows.prediction.reshape(len(sample), -1)[:, 0]))
        when = np.full(len(sample), np.nan) if sample.time is None else sample.time
        beside = take_rows(
            {"time": when, "score": unbounded_score(model, sample, rows), "outside": outside}, scored
        )
        kept.add(held_out(sample, rows, model).take(scored), **beside)
    excluded = count_excluded(model.exclusions, left_out)
    if kept.rows is None and left_out.total():
        raise no_row_left(table.name, excluded)
    if kept.rows is None:
        raise CostfitError(f"{table.name} has a header and no rows. Give a table with data.")

    wild, about_wild = wild_rows(model, kept.rows, kept.beside["score"], kept.beside["outside"], tally.names)
    held, when = kept.rows.take(np.flatnonzero(~wild)), kept.beside["time"][~wild]
    assert held.cases is not None
    # Sampling weights average 1, as in a fit: the test that splits censoring takes them for cases.
    held = replace(held, weight=held.weight * (held.cases.sum() / (held.weight.sum() or 1)))
    profile, drift = tally.profile, tally.columns()
    rescaled = _exposure_moved(model, held, tally)
    decision_inputs = model.decision.columns | model.calibrator.columns
    costs_compare = not (rescaled or any(each.drifted and each.column in decision_inputs for each in drift))
    watch = Watch(model, task, profile, costs_compare, looks=1 if time is None else 2)
    evidence, judged, action = weigh(watch, held), ~np.isnan(held.y), None
    watch, verdict = evidence.watch, evidence.verdict
    if isinstance(held.response, Acted):
        assert isinstance(model.decision, Flagging)
        action = programme(held, model.decision, acted, settled, acting.trial is not None)
    charts, stopped = ([], []) if time is None else _control_charts(watch, held, when, is_date, tally)
    moved, over = tally.scores_moved() or rescaled, _exceeded_capacity(model, outlook, tally)
    late = [chart for chart in charts if chart.worse_of_late]
    if verdict.is_worse or stopped or any(chart.metric != "prediction" for chart in late):
        status = "degraded"
    elif moved or over or late or any(each.drifted for each in drift):
        status = "drifted"
    else:
        assert held.cases is not None
        looked = verdict.compared or (drift and len(held.y) and held.cases @ judged < FEW_CASES)
        is_open = any(each.code == "flagged_fall_short" for each in evidence.notices)
        status = "fine" if looked and not is_open else "unknown"
    unknown = surprises.pop(("missing_target", model.target.name), 0)
    remarks = [
        *(verdict.absent or stopped),
        *evidence.notices,
        *(uneven or []),
        *about_wild,
        *_lacks(model, int(judged.sum()), verdict, unknown),
        *surprise_notices(surprises),
        *notices,
    ]
    if watch.leaves_out is not None:
        judged &= watch.leaves_out(held) == 0
    return CheckSummary(
        **about(model, table.name, tally.rows, excluded, remarks),
        status=status,
        action=action,
        drift=drift,
        not_compared=tally.not_compared(),
        tolerance=tally.tolerance,
        predictions_moved=moved,
        exceeded_capacity=over,
        expected={
            name: Expected(float(each.mean), before.value if (before := profile.expected.get(name)) else None)
            for name, each in outlook.items()
        },
        validation={"rows": int(judged.sum()), "metrics": verdict.metrics},
        compared=verdict.compared,
        time=time,
        periods=charts,
    )


def _exceeded_capacity(model: Model, outlook: dict[str, Moments], tally: DriftTally) -> float | None:
    """The capacity, if clearly more rows are flagged. Its cut-off carries training's noise."""
    if not (capacity := getattr(model.decision, "capacity", None)):
        return None
    flagged = float(outlook["flagged"].mean)
    reach = tally.reach(math.sqrt(max(each * (1 - each) for each in (capacity, flagged))), tally.sizes)
    return float(capacity) if flagged - capacity > max(OF_THE_CAPACITY * capacity, reach) else None


def _exposure_moved(model: Model, held: HeldOut, tally: DriftTally) -> bool:
    """Where the profile does not hold the exposure, the mean prediction shows it."""
    usual = tally.profile.expected.get("prediction")
    if not model.calibrator.columns or tally.profile.decision_inputs or usual is None:
        return False
    ratio = np.average(held.prediction, weights=held.weight) / usual.value
    return bool(
        abs(np.log(ratio)) > max(tally.tolerance, tally.reach(usual.error / usual.value, tally.sizes))
    )


def _control_charts(
    watch: Watch, held: HeldOut, time: np.ndarray, is_date: bool, tally: DriftTally
) -> tuple[list[ControlChart], list[Notice]]:
    """And warnings of an outcome that has stopped occurring."""
    periods = [each for each in periods_of(time, is_date) if held.weight[each[1]].sum() >= FEW_CASES]
    profile = tally.profile
    names, parts = [name for name, _ in periods], [held.take(rows) for _, rows in periods]
    charts = []
    if parts and held.prediction.ndim == 1:
        overall = moments_of(held.prediction, held.weight)
        usual = profile.expected.get("prediction") or Figure(float(overall.mean), float(overall.deviation))
        points = []
        for each in parts:
            cases = independent_cases(each.weight, each.weight if each.cases is None else each.cases)
            reach = tally.reach(
                usual.error, profile.sizes(cases, independent_groups(each.weight, each.group))
            )
            mean = float(np.average(each.prediction, weights=each.weight))
            points.append((mean, usual.value - reach, usual.value + reach))
        chart = _chart("prediction", "Mean prediction", names, list(points), usual.value)
        # Roughly the move of the prediction that a move of the score by the tolerance brings.
        matters = tally.tolerance * usual.error / (profile.score_spread or math.inf)
        moved = chart.outside[-1] and abs(points[-1][0] - usual.value) > matters > 0
        chart.worse_of_late = moved and not tally.calendar_explains(time[periods[-1][1]].min())
        charts.append(chart)
    verdicts = [watch.over(each) for each in parts]
    figures = [{each.metric: each for each in own.compared} for own in verdicts]
    for metric, latest in {name: each for own in figures for name, each in own.items()}.items():
        if (centre := latest.validated if latest.ideal is None else latest.ideal) is None:
            centre = float(
                np.median([each.metrics[metric]["value"] for each in verdicts if metric in each.limits])
            )
        found = [
            (each.metrics[metric]["value"], *each.limits[metric]) if metric in each.limits else None
            for each in verdicts
        ]
        charts.append(_chart(metric, latest.label, names, found, centre))
        charts[-1].worse_of_late = latest.worse
    judged = [each for each in verdicts if each.metrics]
    absent = judged[-1].absent if judged else []
    return charts, [replace(each, message=f"In the latest period: {each.message}") for each in absent]


def _chart(
    metric: str,
    label: str,
    periods: list[str],
    points: list[tuple[float, float, float] | None],
    centre: float,
) -> ControlChart:
    """Each point is a figure, and the limits of chance."""
    values, low, high = (
        [each[place] if each and math.isfinite(each[place]) else None for each in points]
        for place in range(3)
    )
    outside = [
        each is not None and not each[1] - 1e-9 * abs(each[1]) <= each[0] <= each[2] + 1e-9 * abs(each[2])
        for each in points
    ]
    return ControlChart(metric, label, periods, values, centre, low, high, outside)


def _lacks(model: Model, judged: int, verdict: Verdict, unknown: int) -> list[Notice]:
    """What could not be checked."""
    notices = []
    if model.profile is None:
        message = (
            "This model holds no profile of its training rows and no validated figures. Columns were "
            "compared by their means, gaps and levels alone, calibration with the ideal, and the loss with a "
            "constant's."
        )
        notices.append(Notice("no_profile", message, "costfit update, or a new fit, saves both."))
    if judged and not verdict.metrics:
        message = f"The {count_rows(judged)} with a target are too few, or too briefly followed, to judge by."
        notices.append(Notice("cannot_validate", message, "Check again when more outcomes are in."))
    elif judged and unknown:
        message = f"The figures on outcomes leave out {count_rows(unknown)} with no target."
        notices.append(Notice("missing_target", message, "If events are recorded first, they are too high."))
    return notices


def periods_of(time: Floats, is_date: bool) -> list[tuple[str, Ints]]:
    """Each period's name and rows, in order. Rows without a time are in none."""
    rows = np.flatnonzero(~np.isnan(time))
    time, most = time[rows], int(np.clip(len(rows) // ROWS_A_PERIOD, 4, MOST_PERIODS))
    if is_date:
        days = np.floor(time).astype("datetime64[D]")
        months, years = days.astype("datetime64[M]"), days.astype("datetime64[Y]")
        weeks = days - (days.astype(int) - FIRST_MONDAY) % 7
        calendars = days, weeks, months, months - months.astype(int) % 3, years
        starts = next(
            (each for each in calendars if len(np.unique(each)) <= most), years - years.astype(int) % 10
        )
        return [(str(start), rows[starts == start]) for start in np.unique(starts)]
    if len(values := np.unique(time)) > MOST_PERIODS:
        values = np.unique(np.quantile(time, np.arange(most) / most, method="inverted_cdf"))
    place = np.searchsorted(values, time, "right") - 1
    return [(plain_number(start), rows[place == number]) for number, start in enumerate(values)]
