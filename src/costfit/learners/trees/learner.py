"""Boosted trees behind the learner protocol."""

from dataclasses import asdict, dataclass, field
from functools import partial

import numpy as np
from msgspec import structs

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.protocol import Description, Source, Tuned
from costfit.learners.scorer import Scorer
from costfit.learners.shape import Shape
from costfit.learners.trees.boosting import Booster, BoostingData, TableBins
from costfit.learners.trees.scorer import TreeScorer
from costfit.learners.trees.search import MAX_ROUNDS, boost, choose_growth
from costfit.losses import Loss
from costfit.support.progress import Progress
from costfit.support.threads import spread
from costfit.support.wording import listed, short

ROWS_FOR_IMPORTANCE = 4000  # enough to give a standard deviation to about 1%


@dataclass(frozen=True)
class TreeLearner:
    """Gradient boosting, stopped at the round with the lowest loss over all folds."""

    seed: int = 0
    name: str = "trees"
    on_cluster: bool = False
    shape: Shape = field(default_factory=Shape)

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # Splits draw columns at random by their place, so the table's order must not set it.
        encoding = Encoding.learn(dict(sorted(source.summaries().items())))
        return source.inspect(partial(self._tune, encoding, loss, progress))

    def describe(self, tuned: Tuned, folds: str) -> Description:
        settings = [f"{name.replace('_', ' ')} {short(value)}" for name, value in tuned.settings.items()]
        tuning = (
            f"The trees were tuned by {folds}, which gave {listed(settings, 12)}. Leaf size is a least sum "
            "of the loss's curvature, not a count of rows."
        )
        return Description("gradient-boosted trees (LightGBM)", tuning=tuning)

    def _tune(self, encoding: Encoding, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        data = BoostingData.of(sample, TableBins.learn(encoding, sample), loss, self.seed)
        trying, growing = progress.divide([1, 2])
        growth = choose_growth(data, trying)
        run = boost(data, growth, [*range(data.fold_count), None], MAX_ROUNDS, growing)

        def read(booster: Booster) -> list[TreeScorer]:
            grids = tuple(number.grid for number in data.bins.numbers)
            unmeasured = (0.0,) * len(encoding.names)
            return [
                TreeScorer(encoding, base, booster.trees(run.best_stage, part), grids, unmeasured)
                for part, base in enumerate(booster.bases.tolist())
            ]

        def whole(parts: list[TreeScorer]) -> Scorer:
            measured = tuple(
                structs.replace(each, importances=own) for each, own in zip(parts, importances, strict=True)
            )
            return ClassScorer(measured) if sample.classes else measured[0]

        fits = spread(read, run.boosters)
        # Refits take the whole model's importances, so that all draw the same columns.
        importances = [_importances(part, sample) for part in fits[-1]]
        *refits, scorer = map(whole, fits)
        tuning = run.tuning()
        settings = asdict(growth) | {"rounds": int(tuning.chosen)}
        return Tuned(scorer, refits, tuning, settings, extra_parameters=None)


def _importances(scorer: TreeScorer, sample: Sample) -> tuple[float, ...]:
    """The spread of each column's contribution, over a seeded sample of the rows if they are many."""
    if len(sample) > ROWS_FOR_IMPORTANCE:
        sample = sample.take(np.random.default_rng(0).choice(len(sample), ROWS_FOR_IMPORTANCE, replace=False))
    parts = scorer.contributions(sample.features).values()
    return tuple(float(np.sqrt(np.cov(part, aweights=sample.weight, ddof=0))) for part in parts)
