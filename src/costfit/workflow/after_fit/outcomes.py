"""A model's promises, set against the outcomes of new rows."""

import math
from collections.abc import Callable

import numpy as np
from msgspec import UNSET, Struct
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import FEW_CASES, Metrics
from costfit.assess.resampling import Resamples
from costfit.assess.watching import FALSE_ALARM_RATE, SURELY_SOME, Chance, Outcomes, Promise, clearly
from costfit.columns.response import Response
from costfit.errors import Notice
from costfit.model.fitted import Model
from costfit.model.profile import Profile
from costfit.model.profiling import independent_groups
from costfit.report.after_fit.summary import Compared
from costfit.support.arrays import Floats
from costfit.support.numerics import distinct_places, sum_by
from costfit.support.wording import count
from costfit.tables.cells import quote
from costfit.tasks.task import Task


class Verdict(Struct, frozen=True):
    metrics: Metrics
    compared: list[Compared]
    limits: dict[str, tuple[float, float]]
    """For each figure, the values that chance explains."""
    absent: list[Notice]

    @property
    def is_worse(self) -> bool:
        return bool(self.absent) or any(each.worse for each in self.compared)


class Watch(Struct, frozen=True):
    model: Model
    task: Task
    profile: Profile
    costs_compare: bool = True
    """Not where exposures or prices have changed, since a sound model's cost changes with them."""
    looks: int = 1
    """How many sets of rows may raise the alarm."""
    leaves_out: Callable[[HeldOut], Floats] | None = None
    """1 for each row whose outcome an action has changed by an unknown amount."""

    def over(self, held: HeldOut) -> Verdict:
        """Rows without a target are passed over."""
        held = held.take(np.flatnonzero(~np.isnan(held.y)))
        if self.leaves_out is not None and len(held):
            held = replace(held, response=Response(held.y)).take(self.leaves_out(held) == 0)
        assert held.cases is not None
        if held.cases.sum() < FEW_CASES or not (metrics := self.task.judge().monitor(held)):
            return Verdict({}, [], {}, [])
        held = self.task.censoring_weighted(held)
        resamples = Resamples.draw(held.weight, held.group, 0, held.cases)
        rows = Outcomes(held, resamples, metrics, self.profile.target_spread if self.model.profile else 0.0)
        with np.errstate(all="ignore"):  # a figure that these rows cannot give comes out as 0 / 0
            found = list(self.task.judge().promises(rows))
            if self.model.ranges is not UNSET:
                found.append(rows.of_ranges(self.model.ranges.share))
        found = [each for each in found if each.now["low"] is not None and each.now["value"] is not None]
        if self.leaves_out is not None:  # the cost and the ranking of a part are not those of the whole
            found = [each for each in found if each.ideal is not None]
            metrics = metrics | {"cost": {"value": None, "low": None, "high": None}}
        if not self.costs_compare:
            found = [replace(each, tolerance=math.inf) if each.ideal is None else each for each in found]
        chance, compared, limits = self._chance(rows, found), [], {}
        for each in found:
            figure = self.profile.validated.get(each.metric)
            before = None if figure is None else (figure.value, figure.error)
            names = each.metric, each.label, each.aspect
            worse = each.is_worse(before, chance)
            compared.append(Compared(*names, each.now, before and before[0], each.ideal, worse))
            limits[each.metric] = each.limits(before, chance)
        return Verdict(
            {each.metric: each.now for each in found} | metrics, compared, limits, self._absent(held)
        )

    def _chance(self, rows: Outcomes, found: list[Promise]) -> Chance:
        groups = independent_groups(rows.held.weight, rows.held.group)
        training, new = (each.inverse(self.profile.alike) for each in self.profile.sizes(rows.cases, groups))
        # Resamples allow for groups only where the new table names them.
        resampled = new if groups else 1 / rows.cases
        tests = self.looks * max(sum(each.tolerance < math.inf for each in found), 1)
        errors = clearly(FALSE_ALARM_RATE / tests, groups or rows.cases)
        return Chance(errors, math.sqrt(new / resampled), math.sqrt(training / resampled))

    def _absent(self, held: HeldOut) -> list[Notice]:
        """What never occurs has no calibration to show, though that may be the worst sign of all."""
        target, notices = self.model.target, []
        seen, chances = self.task.judge().chances(held, self.profile.target_spread)
        independent = cases = held.weight if held.cases is None else held.cases
        if held.group is not None:
            group = distinct_places(held.group)[1]
            independent = cases / sum_by(group, cases)[group]
        for value, chance in chances.items():
            if (seen == value).any() or not independent @ chance >= SURELY_SOME:
                continue
            expected = float(cases @ chance)
            if target.class_labels:
                what = f"No row has the class {quote(target.class_labels[value])}"
            elif target.task == "regression":
                what = "No row has a value above 0"
            else:
                what = f"{'No' if value else 'Every'} row has the event"
            message = (
                f"{what} in column {quote(target.name)}, though the model expects {count(expected)} cases "
                "to differ."
            )
            advice = "Check that the outcomes are in, and are written as in training."
            notices.append(Notice("one_outcome", message, advice))
        return notices
