"""Choosing the number of rounds by held-out loss."""

from collections.abc import Callable, Sequence

import numpy as np
from msgspec import Struct

from costfit.learners.mixing import mean_over_folds
from costfit.learners.protocol import Tuning
from costfit.learners.trees.boosting import Booster, BoostingData, Growth
from costfit.support.arrays import Floats
from costfit.support.progress import Progress
from costfit.support.threads import spread, workers

ROUNDS_IN_A_STAGE = 5  # rounds between looks at the held-out loss, which cost as much as a round
MAX_STAGES = 80  # bounds the time, and the size of model.json
# Steps lengthen stage by stage, so a weak signal ends on short ones and a strong one still gets to its end.
FIRST_SHRINKAGE, LAST_SHRINKAGE, STAGES_TO_LAST = 0.1, 0.22, 40
# The fit on all rows covers a stage in this many times the rounds. Refits would multiply the cost of that.
FINER = 2
CASES_TO_COMPARE = 20  # in a smaller fold, Cox's loss wastes over a sixth of the information


class BoostingRun(Struct, frozen=True):
    """Fits that grew in step."""

    growth: Growth
    whole: Booster
    refits: Sequence[Booster]
    losses: Floats
    """Held out: a row for the start and for each stage, and a column for each refit."""
    weights: Floats
    """Of each refit's fold."""

    def best_stage(self, without: int | None = None) -> int:
        """Over all folds, or all but one: a refit is judged on its own fold, so that must not stop it."""
        return int(np.argmin(self.losses @ (self.weights * (np.arange(len(self.weights)) != without))))

    def stages(self, longer: float) -> list[int]:
        """Of each refit, then of the whole fit, which gets `longer` times the best, as far as it grew."""
        whole = min(round(longer * self.best_stage()), len(self.losses) - 1)
        return [*map(self.best_stage, range(len(self.refits))), whole]

    def scores_out_of_fold(self) -> Floats:
        with workers():
            parts = spread(
                lambda k: self.refits[k].judged_score_at(self.best_stage(k)), range(len(self.refits))
            )
        return np.concatenate(parts)[np.argsort(np.concatenate([each.judged for each in self.refits]))]

    def tuning(self, stage: int) -> Tuning:
        """For a fit on all rows that is kept up to `stage`."""
        rounds = FINER * ROUNDS_IN_A_STAGE * np.arange(len(self.losses), dtype=np.float64)
        held_out, error = mean_over_folds(self.losses, self.weights)
        return Tuning("rounds", rounds, np.array(self.whole.losses), held_out, error, float(rounds[stage]))


def shrinkage_at(stage: int) -> float:
    """Of a refit."""
    return float(np.interp(stage, [1, STAGES_TO_LAST], [FIRST_SHRINKAGE, LAST_SHRINKAGE]))


def boost(data: BoostingData, growth: Growth, progress: Progress) -> BoostingRun:
    """Grow a fit on all rows, and one without each fold, until the held-out loss stops falling."""
    with workers():
        whole, *refits = spread(lambda fold: Booster(data, growth, fold), [None, *range(data.fold_count)])
        weights = np.array([booster.judged_weight for booster in refits])
        judge = _judge(data, refits)
        history = [judge()]

        def grow(booster: Booster) -> None:
            finer = FINER if booster is whole else 1
            booster.grow(finer * ROUNDS_IN_A_STAGE, shrinkage_at(len(history)) / finer)

        while len(history) <= MAX_STAGES and not _has_levelled(np.average(history, 1, weights)):
            spread(grow, [whole, *refits])
            done = len(history)
            progress(done, min(1.5 * done + 10, MAX_STAGES))  # the end is not known beforehand
            history.append(judge())
    for booster in (whole, *refits):
        booster.model.free_dataset()  # the next run needs the room
    return BoostingRun(growth, whole, refits, np.array(history), weights)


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
    """Whether the last fifth of the stages, 4 at least, brought little beside the gain and the loss left."""
    patience, gain = max(4, len(loss) // 5), loss[0] - loss.min()
    scale = np.clip(3 * abs(loss.min()), gain / 30, gain)
    return len(loss) > patience and loss[:-patience].min() - loss.min() <= 1e-3 * scale
