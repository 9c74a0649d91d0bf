"""Choosing how far curves may bend."""

from dataclasses import dataclass, field, replace

from costfit.learners.linear import LinearBasis
from costfit.learners.penalised import PenaltyChoice, tune_penalty
from costfit.learners.protocol import Description, Source, Tuned
from costfit.learners.shape import Shape
from costfit.learners.splines.basis import SplineBasis
from costfit.losses import Loss
from costfit.support.progress import Progress


@dataclass(frozen=True)
class SplineLearner:
    """Penalised natural cubic splines. A stiffness says how much harder bends are penalised than slopes."""

    penalty: PenaltyChoice
    stiffnesses: tuple[float, ...] = (1.0, 30.0)
    name: str = "splines"
    on_cluster: bool = True
    shape: Shape = field(default_factory=Shape)

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # A penalty that the user fixed gives one model, whatever the folds.
        tried = self.stiffnesses if isinstance(self.penalty.rule, str) else self.stiffnesses[:1]
        linear = LinearBasis.shaped(source, loss, self.penalty, self.shape, curves=True)
        fits = (
            self._tune_at(stiffness, linear, source, loss, stretch)
            for stiffness, stretch in zip(tried, progress.divide([1] * len(tried)), strict=True)
        )
        return min(fits, key=lambda tuned: tuned.tuning.held_out_loss.min())

    def describe(self, tuned: Tuned, folds: str) -> Description:
        model = "an additive model of natural cubic splines"
        if self.shape.directions:
            model += ", with monotone quadratic ones for columns that had a direction,"
        return self.penalty.describe(model, tuned, folds)

    def _tune_at(
        self, stiffness: float, linear: LinearBasis, source: Source, loss: Loss, progress: Progress
    ) -> Tuned:
        weight, indicators = source.census.weight, self.penalty.indicators
        basis = SplineBasis.learn(linear, source.summaries(), weight, indicators, stiffness)
        tuned = tune_penalty(source, basis, loss, self.penalty, progress)
        settings = {**tuned.settings, "stiffness": stiffness}
        return replace(
            tuned, settings=settings, extra_parameters=sum(map(len, basis.bends)) + linear.product_count
        )
