"""Learning ranges from out-of-fold errors: conformal prediction, scaled by a model of their size."""

import sys
from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.assess.calibrators import Offset, Rate
from costfit.assess.tallies import Tally
from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.learners.catalogue import learners_for
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.protocol import Learner, Source, Tuned
from costfit.losses import Loss, Poisson
from costfit.model.predictor import Predictor
from costfit.model.ranges import Polyline, Ranges, Spread
from costfit.sources.memory import MemorySource
from costfit.support.arrays import Floats, Ints
from costfit.support.numerics import sum_by, weighted_quantile
from costfit.support.progress import Progress
from costfit.workflow.plan import Plan

MAX_BANDS = 12
MISSES_A_BAND = 30  # with fewer, a band's own quantiles are mostly noise
# An error over the usual one. The floor keeps a logarithm finite, and the cap keeps outliers from steering.
RELATIVE_SIZES = (0.01, 10.0)
ON_AN_END = 1e-9  # of an error's usual size. The row that sets an end lies on it, but for rounding.
HALVINGS = 14  # these settle the miss rate to 0.01 of a point


class RangeFitter(Struct, frozen=True):
    """Fits the ranges of a tuned model."""

    plan: Plan
    learner: Learner
    loss: Loss
    tuned: Tuned
    predictor: Predictor
    sizes: Tuned | None = None
    """The model of the errors' size, if it has been tuned already."""

    def fit(self, source: Source) -> tuple[Ranges, Tuned]:
        """With the model of the errors' size. `source` is in the folds that the model was tuned on."""
        return source.inspect(partial(self._fit, source.fold_count))

    def _fit(self, folds: int, sample: Sample) -> tuple[Ranges, Tuned]:
        settings, rows, refits = self.plan.settings, MemorySource(sample, 0), self.tuned.refits
        if sample.fold is None:  # a cluster's sample does not say which refit left each row out
            rows = rows.with_folds(min(folds, rows.census.groups), settings.seed)
            refits = self.learner.tune(rows, self.loss, Progress()).refits
        prediction = np.empty(len(sample))
        for number in np.unique(rows.fold):
            held = np.flatnonzero(rows.fold == number)
            prediction[held] = replace(self.predictor, scorer=refits[number])(sample.take(held))
        # The user's penalty and solver were meant for the target, and not for its errors.
        penalty = PenaltyChoice(indicators=self.plan.indicators)
        shape = replace(self.plan.shape, directions={})  # errors need not grow as the target does
        [learner] = learners_for(self.learner.name, penalty, shape, settings.seed)
        assert settings.interval_share is not None
        spread, sizes, tuned = fit_spread(rows.sample, prediction, learner, self.sizes)
        calibrator = self.predictor.calibrator
        assert isinstance(calibrator, Offset | Rate)
        share = settings.interval_share
        ranges = conformal_ranges(sample, prediction, spread, sizes, share, calibrator.never_negative)
        return ranges, replace(tuned, ridge=None)


def fit_spread(
    sample: Sample, prediction: Floats, learner: Learner, tuned: Tuned | None
) -> tuple[Spread, Floats, Tuned]:
    """The spread, each row's out of fold, and the model of the errors' size, tuned here unless given."""
    size, weight = np.abs(sample.y - prediction), sample.weight
    usual = _usual_size(size, prediction, sample)
    expected = usual.extended(prediction)
    errors = MemorySource(replace(sample, response=Response((size / expected).clip(*RELATIVE_SIZES))), 0)
    tuned = tuned or learner.tune(errors, Poisson(), Progress())
    score = errors.out_of_fold(tuned.refits).score
    least, most = weighted_quantile(score, weight, np.array([0.001, 0.999])).clip(*np.log(RELATIVE_SIZES))
    spread = Spread(usual, tuned.scorer, (float(least), float(most)))  # type: ignore[arg-type]
    return spread, expected * np.exp(score.clip(least, most)), tuned


def _usual_size(size: Floats, prediction: Floats, sample: Sample) -> Polyline:
    band, centres = _bands(prediction, sample.weight, _observations(sample) ** (1 / 3) / 2)
    means = sum_by(band, sample.weight * size) / sum_by(band, sample.weight)
    return Polyline(centres, tuple(np.maximum(means, 1e-6 * means.max() or 1.0).tolist()))


def refitted_ranges(old: Ranges, sample: Sample, prediction: Floats, never_negative: bool) -> Ranges:
    """With the widths that these rows call for. The columns' part in them stays, if it still helps."""
    size, options = np.abs(sample.y - prediction), []
    for limits in (old.spread.score_limits, (0.0, 0.0)):
        factor = np.exp(old.spread.scorer.score(sample.features).clip(*limits))
        spread = Spread(_usual_size(size / factor, prediction, sample), old.spread.scorer, limits)
        sizes = spread.at(sample.features, prediction)
        options.append(
            (sample.weight @ (size / sizes + np.log(sizes)), spread, sizes)
        )  # Laplace's likelihood
    _, spread, sizes = min(options, key=lambda option: option[0])
    return conformal_ranges(sample, prediction, spread, sizes, old.share, never_negative)


def conformal_ranges(
    sample: Sample, prediction: Floats, spread: Spread, sizes: Floats, share: float, never_negative: bool
) -> Ranges:
    """The narrowest ranges that hold `share` of these values, with a margin for having been set on them."""
    y, weight, count = sample.y, sample.weight, _observations(sample)
    band, centres = _bands(prediction, weight, count * min(share, 1 - share) / MISSES_A_BAND)
    error = (y - prediction) / sizes
    by_size, slack = np.argsort(error), ON_AN_END * sizes
    members = [by_size[band[by_size] == number] for number in range(len(centres))]
    zero_up_to = _zero_up_to(y, prediction, weight, (1 - share) / 2) if never_negative else None

    def quantiles(shares: Floats) -> Polyline:
        found = (
            weighted_quantile(error[rows], weight[rows], at) for rows, at in zip(members, shares, strict=True)
        )
        return Polyline(centres, tuple(map(float, found)))

    def missing(rate: float) -> Ranges:
        """Half of the misses fall below. What a range from 0 does not use goes to the upper end."""
        lower, upper = (quantiles(np.full(len(centres), at)) for at in (rate / 2, 1 - rate / 2))
        even = Ranges(share, spread, lower, upper, never_negative, zero_up_to, sample.offset is not None)
        below = sum_by(band, weight * (y + slack < even.around(prediction, sizes)[0])) / sum_by(band, weight)
        return replace(even, upper=quantiles(1 - rate + np.minimum(below, rate / 2)))

    # Each band that was fitted to these very errors flatters them by about one row.
    wanted = share * (1 + (len(centres) + len(spread.usual.values) - 1) / count)
    # Joining the bands and stopping at 0 both move the coverage, so the rate is set on the finished ranges.
    enough, too_many = 0.0, 1.0
    for _ in range(HALVINGS):
        rate = (enough + too_many) / 2
        low, high = missing(rate).around(prediction, sizes)
        holds = np.average((low <= y + slack) & (y - slack <= high), weights=weight) >= wanted
        enough, too_many = (rate, too_many) if holds else (enough, rate)
    # Where nearly all values are 0, any range holds too many. It must not shrink far below its name for that.
    return missing(min(enough, 2 * (1 - share)))


def _observations(sample: Sample) -> float:
    """A heavy row still shows only one error."""
    return max(1.0, min(len(sample), float(sample.cases.sum())))


def _bands(prediction: Floats, weight: Floats, wanted: float) -> tuple[Ints, tuple[float, ...]]:
    """Each row's band of about equal weight, and each band's mean prediction."""
    count = int(np.clip(round(wanted), 1, MAX_BANDS))
    band = np.unique(Tally.of(prediction, prediction, weight).equal_bins(count), return_inverse=True)[1]
    centres = sum_by(band, weight * prediction) / sum_by(band, weight)
    return band, tuple(np.maximum.accumulate(centres).tolist())  # rounding may swap close ones


def _zero_up_to(y: Floats, prediction: Floats, weight: Floats, tail: float) -> float | None:
    """The prediction at which the share of zeros falls to `tail`, as an isotonic fit would place it."""
    order = np.argsort(prediction)
    excess = np.cumsum((weight * ((y == 0) - tail))[order])
    if excess[last := int(np.argmax(excess))] <= 0:
        return None
    # So few rows lie beyond that they may lack zeros by chance.
    return sys.float_info.max if (len(y) - 1 - last) * tail < 1 else float(prediction[order[last]])
