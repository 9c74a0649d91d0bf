"""Judging risks at a horizon that some held-out rows were not followed to."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.assess.judgement import Judgement, Metrics
from costfit.assess.resampling import Resamples
from costfit.assess.subgroups import levels_of
from costfit.assess.tallies import Tally
from costfit.columns.sample import Sample
from costfit.errors import CostfitError
from costfit.options.calls import Settings
from costfit.support.arrays import Floats, plain
from costfit.support.wording import plain_number
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.survival.censoring import FollowUp, LifeTable, at_horizon, censoring_weights
from costfit.tasks.survival.concordance import harrell_draws
from costfit.tasks.survival.diagnostics import describe_follow_up
from costfit.tasks.survival.summary import OverTime, RiskGroup

RISK_GROUPS = 3  # more curves would cross in the noise of a usual table
STEPS = 40  # of the chart's time axis


def chart_times(horizon: float) -> Floats:
    return np.linspace(0, horizon, STEPS + 1)


@dataclass(frozen=True)
class SurvivalJudge(RiskJudge):
    """An outcome's figures, on the rows of known fate, weighted for censoring."""

    horizon: float

    def judge(self, held: HeldOut, seed: int = 0) -> Judgement:
        table = LifeTable.of(held)
        if not table.uncensored(self.horizon):
            raise CostfitError(
                f"The rows that were set aside were followed for at most {plain_number(table.times[-1])}, so "
                f"they cannot show the risk at {plain_number(self.horizon)}. Give a shorter --horizon, or "
                "use --validation nested in place of any --time."
            )
        known = at_horizon(replace(held, subgroups=None, extras={}), self.horizon)
        return super().judge(known, seed).joined(self.over_follow_up(held, seed))

    def monitor(self, held: HeldOut) -> Metrics:
        if not LifeTable.of(held).uncensored(self.horizon):
            return {}
        return super().monitor(at_horizon(held, self.horizon)) | self._observed_over_expected(held, 0)

    def of_all_rows(self, sample: Sample, held: HeldOut, settings: Settings) -> Judgement:
        follow_up = Judgement({}, *describe_follow_up(sample, held.prediction, settings))
        return self.over_follow_up(held, settings.seed).joined(follow_up)

    def over_follow_up(self, held: HeldOut, seed: int) -> Judgement:
        """The figures that need the censored rows too."""
        metrics = self._observed_over_expected(held, seed)
        with np.errstate(all="ignore"):
            everyone = replace(self.resamples(held, seed), widening=held.widening)
            metrics["harrell_c"] = everyone.estimate(
                harrell_draws(FollowUp.of(held), held.prediction, everyone)
            )
            columns = [] if held.subgroups is None else held.subgroups.columns
            weights = {name: self._weights_by_level(held, name) for name in columns}
            rows = {name: self._resampled(held, own, seed) for name, own in weights.items() if own.any()}
            sections = {"over_time": self._over_time(held), "subgroups": self.by_subgroup(rows)}
        return Judgement(plain(metrics), plain(sections), [])

    def _observed_over_expected(self, held: HeldOut, seed: int) -> Metrics:
        """The risk observed in the rows of known fate, over the mean risk of all that they stand for."""
        weights, shown = censoring_weights(held, self.horizon, held.prediction)
        known, resamples = self._resampled(held, weights, seed)
        with np.errstate(all="ignore"):
            expected = resamples.mean(known.prediction)
            expected *= np.average(held.prediction, weights=held.weight * shown) / expected[0]
            return plain({"observed_over_expected": resamples.estimate(resamples.mean(known.y) / expected)})

    def _resampled(self, held: HeldOut, weights: Floats, seed: int) -> tuple[HeldOut, Resamples]:
        known = at_horizon(replace(held, extras={}), self.horizon, weights)
        return known, Resamples.draw(known.weight, known.group, seed, known.cases)

    def _weights_by_level(self, held: HeldOut, column: str) -> Floats:
        """Each level has its own censoring. One that was never followed to the horizon is left out."""
        assert held.subgroups is not None
        weights = np.zeros(len(held.y))
        for _, rows in levels_of(held.subgroups.get_column(column), held.weight):
            if LifeTable.of(own := held.take(rows)).uncensored(self.horizon):
                weights[rows] = censoring_weights(own, self.horizon, own.prediction)[0]
        return weights

    def _over_time(self, held: HeldOut) -> OverTime:
        """For each group of risk: observed and predicted risk, and the cases still followed."""
        times, groups = chart_times(self.horizon), []
        group = Tally.of(held.prediction, held.y, held.weight).equal_bins(RISK_GROUPS)
        for number in np.unique(group):
            own = held.take(np.flatnonzero(group == number))
            table, predicted = LifeTable.of(own), np.full(len(times), np.nan)
            predicted[-1] = np.average(own.prediction, weights=own.weight)
            cases = table.total_at_risk(own.weight if own.cases is None else own.cases)
            if "over_time" in own.extras:
                predicted = np.average(own.extras["over_time"], axis=0, weights=own.weight)
            groups.append(
                RiskGroup(
                    lowest=own.prediction.min(),
                    highest=own.prediction.max(),
                    observed=plain(np.where(table.uncensored(times) > 0, table.incidence(times), np.nan)),
                    predicted=plain(predicted),
                    followed=np.append(cases, 0)[np.searchsorted(table.times, times)].tolist(),
                )
            )
        return OverTime(times.tolist(), groups)
