"""Boosted trees behind the learner protocol."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from msgspec import structs

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.curve_points import importances_of
from costfit.learners.mixing import learn_mix, scores_out_of_fold
from costfit.learners.protocol import Description, Shape, Source, Tuned, Tuning
from costfit.learners.scorer import Scorer
from costfit.learners.trees.boosting import Booster, BoostingData, Growth, TableBins
from costfit.learners.trees.scorer import TreeScorer
from costfit.learners.trees.search import MAX_ROUNDS, MUCH_INFORMATION, boost, choose_growth, information_of
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.progress import Progress
from costfit.support.threads import spread
from costfit.support.wording import listed, short

# Random cuts smooth the steps that few rows leave. With more cases they do not repay a second run.
CASES_FOR_RANDOM_CUTS = 20_000
# With more cases and much information, three fits find the rounds and the calibrator as well as ten.
MERGED_FOLDS = 3
# The fit on all rows then has half as many rows again as a refit, and overfits later.
MORE_ROUNDS = 1.25


@dataclass(frozen=True)
class TreeLearner:
    """Gradient boosting, stopped at the round with the lowest loss over all folds."""

    seed: int = 0
    name: str = "trees"
    shape: Shape = field(default_factory=Shape)
    merges_folds: bool = False
    """Whether a large table's folds may be merged. Refits on fewer rows would lose against other kinds."""

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # Splits draw columns at random by their place, so the table's order must not set it.
        encoding = Encoding.learn(dict(sorted(source.summaries().items())))
        return source.inspect(partial(self._tune, encoding, loss, progress))

    def describe(self, tuned: Tuned, folds: str) -> Description:
        settings = [f"{name.replace('_', ' ')} {short(value)}" for name, value in tuned.settings.items()]
        if len(set(map(id, tuned.refits))) < len(tuned.refits):
            folds += f", with the folds merged into {MERGED_FOLDS}"
        tuning = (
            f"The trees were tuned by {folds}, which gave {listed(settings, 12)}. Leaf size is a least sum "
            "of the loss's curvature, not a count of rows."
        )
        return Description("gradient-boosted trees (LightGBM)", tuning=tuning)

    def _tune(self, encoding: Encoding, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        directions = [self.shape.directions.get(name, 0) for name in encoding.names]
        assert sample.fold is not None, "deal the rows first"
        few, fold_count = sample.cases.sum() <= CASES_FOR_RANDOM_CUTS, int(sample.fold.max()) + 1
        if self.merges_folds and not few and information_of(sample, loss) >= MUCH_INFORMATION:
            sample = replace(sample, fold=sample.fold % MERGED_FOLDS)
        data = BoostingData.of(sample, TableBins.learn(encoding, sample), loss, self.seed, directions)
        trying, *growing = progress.divide([1, 2, 2] if few else [1, 2])
        growth = choose_growth(data, trying)
        growths = [growth, growth.with_random_cuts()] if few else [growth]
        longer = MORE_ROUNDS if data.fold_count < fold_count else 1.0
        runs, tunings = zip(*map(partial(_grow, data, longer), growths, growing), strict=True)
        settings = {"depth": growth.depth, "leaf_size": growth.leaf_size, "shrinkage": growth.shrinkage}
        settings["rounds"] = int(tunings[0].chosen)
        fits = runs[0]
        if few:
            scores = [scores_out_of_fold([*map(_whole, run[:-1])], sample, loss) for run in runs]
            mix = learn_mix(np.array(scores), sample, loss)
            fits = [
                [_averaged(own, shares) for own in zip(*(runs[k][fit] for k in mix.kept), strict=True)]
                for fit, shares in enumerate(mix.shares)
            ]
            settings["share_of_random_cuts"] = float(mix.shares[-1, -1]) if 1 in mix.kept else 0.0
        # Refits take the whole model's importances, so that all draw the same columns.
        importances = [importances_of(part, sample) for part in fits[-1]]
        *refits, scorer = (
            _whole(
                [structs.replace(part, importances=own) for part, own in zip(fit, importances, strict=True)]
            )
            for fit in fits
        )
        refits = [refits[fold % len(refits)] for fold in range(fold_count)]
        return Tuned(scorer, refits, tunings[0], settings, extra_parameters=None)


def _grow(
    data: BoostingData, longer: float, growth: Growth, progress: Progress
) -> tuple[list[list[TreeScorer]], Tuning]:
    """A fit without each fold, then one on all rows. Each is a scorer for each score that a row has.

    The last keeps `longer` times the best number of rounds, as far as they were grown.
    """
    run = boost(data, growth, [*range(data.fold_count), None], MAX_ROUNDS, progress)
    encoding, grids = data.bins.encoding, tuple(number.grid for number in data.bins.numbers)
    last_stage = min(int(longer * run.best_stage), len(run.held_out_loss) - 1)

    def read(booster: Booster) -> list[TreeScorer]:
        stage = last_stage if booster is run.boosters[-1] else run.best_stage
        unmeasured = (0.0,) * len(encoding.names)
        return [
            TreeScorer(encoding, base, booster.trees(stage, part), grids, unmeasured)
            for part, base in enumerate(booster.bases.tolist())
        ]

    return spread(read, run.boosters), run.tuning(last_stage)


def _whole(parts: Sequence[TreeScorer]) -> Scorer:
    return ClassScorer(tuple(parts)) if len(parts) > 1 else parts[0]


def _averaged(scorers: Sequence[TreeScorer], shares: Floats) -> TreeScorer:
    """Of scorers that have the same base."""
    trees = (
        structs.replace(tree, value=tuple(share * value for value in tree.value))
        for scorer, share in zip(scorers, shares.tolist(), strict=True)
        for tree in scorer.trees
    )
    return structs.replace(scorers[0], trees=tuple(trees))
