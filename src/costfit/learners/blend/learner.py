"""Tuning each member on the same folds, and mixing them by their out-of-fold scores."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.columns.encoding import Encoding, Summaries
from costfit.columns.sample import Sample
from costfit.learners.blend.scorer import BlendScorer
from costfit.learners.class_scorer import ClassScorer
from costfit.learners.curve_points import grids_of, importances_of
from costfit.learners.mixing import STEPS, learn_mix, mean_over_folds, row_losses, scores_out_of_fold
from costfit.learners.protocol import Description, Learner, MemberShare, Shape, Source, Tuned, Tuning
from costfit.learners.scorer import Scorer
from costfit.losses import Loss
from costfit.support.arrays import Floats
from costfit.support.numerics import sum_by
from costfit.support.progress import Progress
from costfit.support.threads import spread, workers
from costfit.support.wording import listed, percent

MOST_FOLDS = 5  # more would double the time, and hardly change the shares
EFFORT = {"trees": 16, "network": 16}  # beside 1 for the others, to pace the progress bar
ROWS_FOR_TRAINING_LOSS = 20_000


class BlendLearner(Struct, frozen=True):
    members: Sequence[Learner]
    name: str = "blend"
    shape: Shape = field(default_factory=Shape)
    """If it has directions, it replaces each member's own."""

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        stretches = progress.divide([EFFORT.get(each.name, 1) for each in self.members])
        members: Sequence[Any] = self.members
        if self.shape.directions:
            members = [replace(each, shape=self.shape) for each in members]
        merged = source.changed(_with_merged_folds)
        fits = [each.tune(merged, loss, own) for each, own in zip(members, stretches, strict=True)]
        with workers():
            tuned = merged.inspect(partial(self._mix, fits, merged.summaries(), loss))
        return replace(tuned, refits=[tuned.refits[fold % MOST_FOLDS] for fold in range(source.fold_count)])

    def describe(self, tuned: Tuned, folds: str) -> Description:
        shares = listed([f"{each.kind} {percent(each.share)}" for each in tuned.members], 4)
        if len(tuned.refits) > MOST_FOLDS:
            folds += f", with the folds merged into {MOST_FOLDS}"
        tuning = (
            f"Each member was tuned by {folds}. Their shares ({shares}) are the mean of all mixes of their "
            "out-of-fold scores, weighted by likelihood."
        )
        return Description("a blend of several kinds of model", tuning=tuning)

    def _mix(self, fits: Sequence[Tuned], summaries: Summaries, loss: Loss, sample: Sample) -> Tuned:
        scores = np.array(spread(lambda fit: scores_out_of_fold(fit.refits, sample, loss), fits))
        mix, encoding = learn_mix(scores, sample, loss), Encoding.learn(summaries)
        grids, versions = grids_of(encoding, summaries), [[*fits[k].refits, fits[k].scorer] for k in mix.kept]
        unmeasured = ((0.0,) * len(encoding.names),) * (sample.classes or 1)
        blends = [
            BlendScorer(encoding, tuple(map(_as_member, members)), tuple(own.tolist()), grids, unmeasured)
            for own, *members in zip(mix.shares, *versions, strict=True)
        ]
        # Refits take the whole model's importances, so that all draw the same columns.
        importances = tuple(spread(lambda part: importances_of(part, sample), blends[-1].parts))
        *refits, scorer = (replace(each, importances=importances) for each in blends)

        shares = np.bincount(mix.kept, mix.shares[-1], len(fits)).astype(float)
        weight = loss.row_weights(sample.loss_y, sample.weight).sum()
        members = [
            MemberShare(learner.name, float(share), float(row_losses(loss, sample, own).sum() / weight))
            for learner, share, own in zip(self.members, shares, scores, strict=True)
        ]
        settings = {f"share_of_{each.kind}": each.share for each in members}
        converged = all(fit.tuning_converged for fit in fits)
        tuning = self._tuning(fits, scores, shares, sample, loss)
        return Tuned(scorer, refits, tuning, settings, None, converged, None, members)

    def _tuning(
        self, fits: Sequence[Tuned], scores: Floats, shares: Floats, sample: Sample, loss: Loss
    ) -> Tuning:
        """The losses as the largest share goes from 0 to 1, and the others keep their proportions."""
        assert sample.fold is not None
        leader, tried = int(np.argmax(shares)), np.linspace(0, 1, STEPS + 1)
        alone = np.eye(len(shares))[leader]
        others = (shares + 1e-9) * (1 - alone)
        mixes = np.outer(tried, alone) + np.outer(1 - tried, others / others.sum())
        weight = sum_by(sample.fold, loss.row_weights(sample.loss_y, sample.weight))
        sums = [
            np.bincount(sample.fold, row_losses(loss, sample, own)) for own in np.tensordot(mixes, scores, 1)
        ]
        held_out, error = mean_over_folds(sums / weight, weight)

        # Cox's loss grows with the number of rows that it compares, so it needs them all.
        seen = sample if loss.couples_rows else sample.at_most(ROWS_FOR_TRAINING_LOSS)
        fitted = np.tensordot(mixes, np.array(spread(lambda fit: fit.scorer.score(seen.features), fits)), 1)
        training = np.array([row_losses(loss, seen, own).sum() for own in fitted])
        training /= loss.row_weights(seen.loss_y, seen.weight).sum()
        setting = f"share of {self.members[leader].name}"
        return Tuning(setting, tried, training, held_out, error, float(shares[leader]))


def _with_merged_folds(sample: Sample) -> Sample:
    assert sample.fold is not None
    return replace(sample, fold=sample.fold % MOST_FOLDS)


def _as_member(scorer: Scorer) -> Any:
    return scorer.scorers if isinstance(scorer, ClassScorer) else (scorer,)
