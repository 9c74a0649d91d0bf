"""Choosing depth, leaf size, shrinkage and rounds by held-out loss, within a budget that counts fits."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from costfit.columns.sample import Sample
from costfit.learners.mixing import mean_over_folds
from costfit.learners.protocol import Tuning
from costfit.learners.trees.boosting import Booster, BoostingData, Growth
from costfit.learners.trees.steps import steps_for
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.progress import Progress
from costfit.support.threads import spread, workers

ROUNDS_IN_A_STAGE = 5  # rounds between looks at the held-out loss, which cost as much as a round
MAX_ROUNDS = 1000  # bounds the time, and the size of model.json
WANTED_ROUNDS = 200  # more rounds of smaller steps gain little beyond this
SLOWEST_SHRINKAGE = 0.04  # keeps a weak signal from needing MAX_ROUNDS
# In a table with this much information, about 5,000 events, a round is slow and a leaf's value precise.
MUCH_INFORMATION = 5000
SLOWEST_WITH_MUCH = 0.1

# Trials only rank shapes of tree, so they take long steps and few of them.
TRIAL_SHRINKAGE = 0.2
MAX_TRIAL_ROUNDS = 200
MAX_TRIALS = 6  # the most that `choose_growth` can run
CLEARLY_MORE = 1.005  # a smaller gain over the present shape is taken for noise
# Trials hold out 2 folds, and up to 4 if those hold less information than this.
TRIAL_INFORMATION = 1000
CASES_TO_COMPARE = 20  # in a smaller fold, Cox's loss wastes over a sixth of the information


@dataclass(frozen=True)
class BoostingRun:
    """Fits that grew in step, and their loss after each stage."""

    boosters: Sequence[Booster]
    held_out_loss: Floats
    held_out_error: Floats

    @property
    def best_stage(self) -> int:
        return int(np.argmin(self.held_out_loss))

    def tuning(self, stage: int) -> Tuning:
        """For a run whose last fit is on all rows, and is kept up to `stage`."""
        rounds = ROUNDS_IN_A_STAGE * np.arange(len(self.held_out_loss), dtype=np.float64)
        training_loss, chosen = np.array(self.boosters[-1].losses), float(rounds[stage])
        return Tuning("rounds", rounds, training_loss, self.held_out_loss, self.held_out_error, chosen)


def boost(
    data: BoostingData, growth: Growth, folds: Sequence[int | None], limit: int, progress: Progress
) -> BoostingRun:
    """Grow a fit for each fold until the held-out loss stops falling, or for `limit` rounds."""
    with workers():
        boosters: list[Booster] = spread(lambda fold: Booster(data, growth, fold), folds)
        tested = [booster for booster, fold in zip(boosters, folds, strict=True) if fold is not None]
        weights = np.array([booster.judged_weight for booster in tested])
        judge = _judge(data, tested)
        history = [judge()]
        for done in range(ROUNDS_IN_A_STAGE, limit + 1, ROUNDS_IN_A_STAGE):
            spread(lambda booster: booster.grow(ROUNDS_IN_A_STAGE), boosters)
            progress(done, done + WANTED_ROUNDS / 2)  # the end is not known beforehand
            history.append(judge())
            mean, error = mean_over_folds(np.array(history), weights)
            if _has_levelled(mean):
                break
    return BoostingRun(boosters, mean, error)


def _judge(data: BoostingData, tested: Sequence[Booster]) -> Callable[[], Floats]:
    """A way to get each fold's present held-out loss.

    Cox's loss compares rows, and a tiny fold has few to compare. There an event is set against the held-out
    scores of all folds. That needs events in several folds, or the fits would not share a level.
    """
    rows = np.concatenate([booster.judged for booster in tested])
    sets = data.risk_sets(rows)
    tiny = data.sample.cases[rows].sum() < CASES_TO_COMPARE * len(tested)
    if not (sets and tiny and sum(data.sample.y[booster.judged].any() for booster in tested) > 1):
        return lambda: np.array([booster.losses[-1] for booster in tested])
    owner = np.repeat(np.arange(len(tested)), [len(booster.judged) for booster in tested])
    weight = data.sample.weight[rows]
    share = weight / np.bincount(owner, weight)[owner]

    def pooled() -> Floats:
        losses = sets.losses(np.concatenate([booster.judged_score for booster in tested]))
        return np.bincount(owner, share * losses).astype(float)

    return pooled


def _has_levelled(loss: Floats) -> bool:
    """Whether the last fifth of the stages, 4 at least, brought under a thousandth of the whole gain."""
    patience = max(4, len(loss) // 5)
    return len(loss) > patience and loss[:-patience].min() - loss.min() <= 1e-3 * (loss[0] - loss.min())


@dataclass(frozen=True)
class Trial:
    gain: float
    """How far the held-out loss fell below that of a constant."""
    rounds: int


def information_of(sample: Sample, loss: Loss) -> float:
    return steps_for(loss, sample, np.arange(len(sample))).information


def choose_growth(data: BoostingData, progress: Progress) -> Growth:
    """Try a few shapes quickly on a few folds. The rounds that the best one needs set the shrinkage."""
    information = information_of(data.sample, data.loss)
    much = information >= MUCH_INFORMATION
    enough = math.ceil(data.fold_count * TRIAL_INFORMATION / information)
    folds = range(min(max(2, enough), 4, data.fold_count))
    stretches = iter(progress.divide([1] * MAX_TRIALS))

    @cache
    def trial(growth: Growth) -> Trial:
        run = boost(data, growth, folds, MAX_TRIAL_ROUNDS, next(stretches))
        return Trial(run.held_out_loss[0] - run.held_out_loss.min(), ROUNDS_IN_A_STAGE * run.best_stage)

    def walk(start: Growth, *directions: Sequence[Growth]) -> Growth:
        """Go along the first direction that helps, for as long as it does."""
        best = start
        for direction in directions:
            for step in direction:
                if trial(step).gain <= CLEARLY_MORE * trial(best).gain:
                    break
                best = step
            if best != start:
                break
        return best

    best = Growth(4, math.sqrt(information) / 4, TRIAL_SHRINKAGE)
    shallower, deeper = [replace(best, depth=2), replace(best, depth=1)], [replace(best, depth=7)]
    best = walk(best, deeper, shallower) if much else walk(best, shallower, deeper)  # the likelier way first
    if not much:  # with precise leaves, their least size hardly matters
        larger, smaller, smallest = (
            replace(best, leaf_size=best.leaf_size * by) for by in (3, 1 / 4, 1 / 16)
        )
        best = walk(best, [larger], [smaller, smallest])
    shrinkage = TRIAL_SHRINKAGE * min(trial(best).rounds / WANTED_ROUNDS, 1.0)
    return replace(best, shrinkage=round(max(shrinkage, SLOWEST_WITH_MUCH if much else SLOWEST_SHRINKAGE), 3))
