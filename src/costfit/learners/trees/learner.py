"""Boosted trees behind the learner protocol."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.catalogue import MANY_CASES
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.curve_points import importances_of
from costfit.learners.mixing import learn_mix
from costfit.learners.protocol import Description, Shape, Source, Tuned
from costfit.learners.scorer import Scorer
from costfit.learners.trees.boosting import BoostingData, Growth, TableBins
from costfit.learners.trees.scorer import TreeScorer
from costfit.learners.trees.search import FINER, BoostingRun, boost, shrinkage_at
from costfit.learners.trees.steps import steps_for
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.progress import Progress
from costfit.support.threads import spread
from costfit.support.wording import listed, percent, short

MOST_REFITS = 5
FEW_CASES = 5000  # with fewer, it is the large trees that need random cuts
# With many cases and this much information, about 5,000 events, three refits do as well as five.
MUCH_INFORMATION, FEWEST_REFITS = 5000, 3
# Large trees that learn for this long have found a strong signal, which the second run has to follow too.
STAGES_OF_STRONG_SIGNAL = 12


class TreeLearner(Struct, frozen=True):
    """Two runs of gradient boosting, each stopped by held-out loss, and mixed by out-of-fold scores."""

    seed: int = 0
    name: str = "trees"
    shape: Shape = field(default_factory=Shape)
    merges_folds: bool = False
    """Whether a large table may have the fewest refits. On so few rows they would lose to other kinds."""

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # Splits draw columns at random by their place, so the table's order must not set it.
        encoding = Encoding.learn(dict(sorted(source.summaries().items())))
        return source.inspect(partial(self._tune, encoding, loss, progress))

    def describe(self, tuned: Tuned, folds: str) -> Description:
        settings = [
            f"{name.replace('_', ' ')} {short(value)}"
            for name, value in tuned.settings.items()
            if name != "share"
        ]
        if (refits := len(set(map(id, tuned.refits)))) < len(tuned.refits):
            folds += f", with the folds merged into {refits}"
        tuning = (
            f"The number of rounds was chosen by {folds}, on fits with {FINER} times the shrinkage and so "
            f"fewer rounds. The settings were {listed(settings, 12)}. Leaf size is a least sum of the loss's "
            "curvature, not a count of rows."
        )
        if (share := tuned.settings["share"]) < 1:
            tuning += f" Trees of another size give the remaining {percent(1 - share)} of the score."
        return Description("gradient-boosted trees (LightGBM)", tuning=tuning)

    def _tune(self, encoding: Encoding, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        directions = [self.shape.directions.get(name, 0) for name in encoding.names]
        assert sample.fold is not None, "deal the rows first"
        fold_count = int(sample.fold.max()) + 1
        information = steps_for(loss, sample, np.arange(len(sample))).information
        fewest = self.merges_folds and sample.cases.sum() > MANY_CASES and information >= MUCH_INFORMATION
        sample = replace(sample, fold=sample.fold % (FEWEST_REFITS if fewest else MOST_REFITS))
        data = BoostingData.of(sample, TableBins.learn(encoding, sample), loss, self.seed, directions)
        runs = _runs(data, information, progress)
        mix = learn_mix(np.array([run.scores_out_of_fold() for run in runs]), sample, loss)
        runs, shares = [runs[k] for k in mix.kept], mix.shares
        # With merged folds a refit has clearly fewer rows than the whole fit, and overfits sooner.
        longer = 1 + 0.5 / (data.fold_count - 1) if data.fold_count < fold_count else 1.0
        fits = spread(partial(_averaged, data, runs, shares, longer), range(len(shares)))
        # Refits take the whole model's importances, so that all draw the same columns.
        importances = [importances_of(part, sample) for part in fits[-1]]
        *refits, scorer = (
            _whole([replace(part, importances=own) for part, own in zip(fit, importances, strict=True)])
            for fit in fits
        )
        refits = [refits[fold % len(refits)] for fold in range(fold_count)]
        main = runs[int(np.argmax(shares[-1]))]
        stage = main.stages(longer)[-1]
        tuning = main.tuning(stage)
        settings = {
            "leaves": main.growth.leaves,
            "leaf_size": main.growth.leaf_size,
            "rounds": int(tuning.chosen),
            "first_shrinkage": shrinkage_at(1) / FINER,
            "last_shrinkage": shrinkage_at(stage) / FINER,
            "share": float(shares[-1].max()),
        }
        return Tuned(scorer, refits, tuning, settings, extra_parameters=None)


def _runs(data: BoostingData, information: float, progress: Progress) -> list[BoostingRun]:
    """Large trees that see few columns at a time, then smaller ones that see more. Their errors differ."""
    width, cases = data.sample.features.width, data.sample.cases.sum()
    fewer, more = np.clip([1.7 / math.sqrt(width), 16 / width], 0.3, 1.0).tolist()
    large = Growth(32, math.sqrt(information) / 32, fewer)
    if cases > MANY_CASES:  # deep, small leaves would overfit before the many weak effects were learned
        large = Growth(32, 8 * large.leaf_size, max(fewer, 0.5), depth=7)
    first, second = progress.divide([3, 2])
    few = bool(cases < FEW_CASES)
    run = boost(data, replace(large, random_cuts=few), first)
    if few or run.best_stage() < STAGES_OF_STRONG_SIGNAL:
        smaller = Growth(4, 4 * large.leaf_size, more, random_cuts=not few)
    else:
        smaller = Growth(12, large.leaf_size, more, levels=32, random_cuts=True)
    return [run, boost(data, smaller, second)]


def _averaged(
    data: BoostingData, runs: Sequence[BoostingRun], shares: Floats, longer: float, fit: int
) -> list[TreeScorer]:
    """Of the runs' fits without one fold, or lastly on all rows: a scorer for each score that a row has."""
    boosters = [[*run.refits, run.whole][fit] for run in runs]
    trees = [
        booster.trees(run.stages(longer)[fit], share)
        for booster, run, share in zip(boosters, runs, shares[fit].tolist(), strict=True)
    ]
    encoding, grids = data.bins.encoding, tuple(number.grid for number in data.bins.numbers)
    return [
        TreeScorer(encoding, base, sum(own, ()), grids, (0.0,) * len(encoding.names))
        for base, *own in zip(boosters[0].bases.tolist(), *trees, strict=True)
    ]


def _whole(parts: Sequence[TreeScorer]) -> Scorer:
    return ClassScorer(tuple(parts)) if len(parts) > 1 else parts[0]
