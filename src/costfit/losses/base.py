"""What every loss has: its value and derivatives, and the traits by which solvers and learners treat it."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, TypeVar

import numpy as np

from costfit.errors import CostfitError
from costfit.support.arrays import Floats
from costfit.support.links import HAZARD, IDENTITY, LOGIT, SOFTMAX, Link
from costfit.support.numerics import weighted_quantile
from costfit.support.risk_sets import RiskSets
from costfit.support.spelling import constructor_suggests_keywords

_FURTHEST = 1e150  # a score beyond this has no square
_BUILT_IN: set[type] = set()

Class = TypeVar("Class", bound=type)


class Loss(ABC):
    """A convex function of one row's target and score.

    A loss of your own is a subclass with `value`, `slope` and `curvature`. The other members are traits, and
    their defaults suit any smooth loss. Solvers and learners read those, and never ask for a loss's class.

    Your own loss must be smooth. It may state a `target_range`, outside which y is refused. It works with
    `cv_path`, and with every solver but the stochastic and the exact one. Convergence is judged by the slopes
    alone, so a wrong `curvature` costs only steps.

    Examples
    --------
    >>> import numpy as np
    >>> import costfit
    >>> class LogLinear(Loss):
    ...     def value(self, y, score):
    ...         return np.exp(score) - y * score
    ...
    ...     def slope(self, y, score):
    ...         return np.exp(score) - y
    ...
    ...     def curvature(self, y, score):
    ...         return np.exp(score)
    >>> fit = costfit.solve([[0], [0], [1], [1]], [1, 3, 5, 7], loss=LogLinear())
    >>> np.exp(fit.coef).round(3)
    array([3.])
    """

    link: ClassVar[Link] = IDENTITY
    """How a score becomes a prediction."""
    target_range: ClassVar[tuple[float, float]] = (-math.inf, math.inf)
    """The least and the greatest y for which the loss is defined."""
    smooth: ClassVar[bool] = True
    """Whether the slope is continuous. Gradient and Newton methods need that."""
    in_target_units: ClassVar[bool] = False
    """Whether it is a function of the error y − score alone, so that a score is in the target's units."""
    has_dispersion: ClassVar[bool] = False
    """Whether the errors have a scale of their own, so that the loss is a likelihood only up to a factor."""
    scores_each_class: ClassVar[bool] = False
    """Whether a row has one score for each class, and not a single one."""
    couples_rows: ClassVar[bool] = False
    """Whether a row's loss depends on the other rows, through their `risk_sets`."""
    has_intercept: ClassVar[bool] = True
    """False where adding one number to every score changes nothing."""
    variance_power: float | None = None
    """For a deviance, the power of the mean with which the variance grows; None for any other loss."""
    slope_rounding: float | None = None
    """The slopes' error from rounding a score, where it has been measured on a problem's rows."""

    @property
    def name(self) -> str:
        """The class's name in lower case."""
        return type(self).__name__.lower()

    @property
    def built_in(self) -> bool:
        """Whether compiled formulas may stand in for the methods. A subclass may have changed those."""
        return type(self) in _BUILT_IN

    @property
    def constant_hessian(self) -> bool:
        """Whether the curvature is 1 everywhere, which makes a fit one of least squares."""
        return False

    @property
    def is_pinball(self) -> bool:
        """Whether it is the loss of quantile regression, which has a solver of its own."""
        return False

    @property
    def separable(self) -> bool:
        """Whether columns that separate the rows perfectly leave the loss with no minimum."""
        return self.link in (LOGIT, SOFTMAX, HAZARD)

    @property
    def compiled_form(self) -> tuple[str, dict[str, float]] | None:
        """The name and parameters of its formula in solvers/kernels/loss_gradients.py, if it has one."""
        return None

    @abstractmethod
    def value(self, y: Floats, score: Floats) -> Floats:
        """The loss of each row.

        Parameters
        ----------
        y, score : ndarray
            Targets and scores, which broadcast together.

        Returns
        -------
        ndarray
            Not finite where a score lies outside the loss's domain.
        """

    @abstractmethod
    def slope(self, y: Floats, score: Floats) -> Floats:
        """Each row's first derivative with respect to its score.

        Parameters
        ----------
        y, score : ndarray
            Targets and scores, which broadcast together.

        Returns
        -------
        ndarray
            At a kink, one of the slopes that meet there.
        """

    @abstractmethod
    def curvature(self, y: Floats, score: Floats) -> Floats:
        """Each row's second derivative with respect to its score.

        Parameters
        ----------
        y, score : ndarray
            Targets and scores, which broadcast together.

        Returns
        -------
        ndarray
            0 or above, since the loss is convex.
        """

    def value_and_slope(self, y: Floats, score: Floats) -> tuple[Floats, Floats]:
        """Both, as new arrays. A built-in loss shares the work between them."""
        return np.array(self.value(y, score)), np.array(self.slope(y, score))

    def row_losses(self, y: Floats, score: Floats, v: Floats) -> Floats:
        """`value` for the rows of a whole table. Their weights v matter only where rows are coupled."""
        return self.value(y, score)

    def row_slopes(self, y: Floats, score: Floats, v: Floats) -> Floats:
        """`slope` for the rows of a whole table. Their weights v matter only where rows are coupled."""
        return self.slope(y, score)

    def risk_sets(self, y: Floats, v: Floats | None = None) -> RiskSets | None:
        """The sums that couple these rows, for use at many scores; None where rows are not coupled."""
        return None

    def expected_curvature(self, score: Floats) -> Floats:
        """The curvature where y is the prediction: for a likelihood, Fisher's information."""
        return self.curvature(self.link.to_prediction(score), score)

    @property
    def max_curvature(self) -> float:
        """A bound on the second derivative; infinite where there is none."""
        return math.inf

    @property
    def score_shift(self) -> float:
        """How far the prices in `row_weights` raise every fitted score above a calibrated one."""
        return 0.0

    def row_weights(self, y: Floats, weights: Floats) -> Floats:
        """The v of the objective: the rows' frequencies, times any price that the loss puts on a row."""
        return weights

    def best_constant(self, y: Floats, v: Floats) -> float:
        """The one score that serves all rows best, found where their slopes cancel."""
        return self._balance(y, v, np.zeros(len(y)))

    def best_intercept(self, y: Floats, v: Floats, offset: Floats | None) -> float:
        """The one number that serves all rows best when it is added to each row's offset."""
        return self.best_constant(y, v) if offset is None else self._balance(y, v, offset)

    def starting_scores(self, means: Floats) -> Floats:
        """Where the search for a constant begins, for rows whose targets have each of these means."""
        low, high = self.target_range  # at its ends, a link may be infinite
        return self.link.to_score(np.clip(means, low + 1e-15, high - 1e-15))

    def _balance(self, y: Floats, v: Floats, offset: Floats) -> float:
        y, offset, v = y[v > 0], offset[v > 0], v[v > 0] / v.sum()

        def mean(of: Callable[[Floats, Floats], Floats], score: float) -> float:
            total = float(v @ of(y, score + offset))
            return total if math.isfinite(total) else math.inf

        def mean_slope(score: float) -> float:
            """Outside the loss's domain, the minimum lies back toward the start."""
            if math.isinf(mean(self.value, score)) or math.isinf(slope := mean(self.slope, score)):
                return math.copysign(math.inf, score - start)
            return slope

        with np.errstate(all="ignore"):
            # A score need not be in the target's units, and may have to be positive, negative or a share.
            guesses = (float(self.link.to_score(v @ y)), 0.0, 0.5, -1.0, 2.0)
            start = min(
                (guess - float(end) for guess in guesses for end in np.unique([offset.min(), offset.max()])),
                key=lambda score: mean(self.value, score),
            )
            first = mean_slope(start)
            stride = -math.copysign(abs(start) or 1.0, first)
            while abs(stride) < _FURTHEST and np.sign(first) * mean_slope(start + stride) > 0:
                stride *= 2
            if math.isinf(first) or abs(stride) >= _FURTHEST:
                raise CostfitError(
                    "The loss has no finite minimum at any constant score. Check its value and its slope, "
                    "and that it is defined for every y."
                )
            return find_root(mean_slope, *sorted((start, start + stride))) if first else start

    def score_unit(self, y: Floats, v: Floats) -> float:
        """How far a score typically moves for one unit of slope. A ridge penalty must scale against it."""
        return 1.0

    def typical_error(self, y: Floats, v: Floats) -> float:
        """The median size of the best constant's errors, hits aside; 1 where every row is a hit."""
        size = np.abs(y - self.link.to_prediction(np.asarray(self.best_constant(y, v))))
        missed = v * (size > 0)
        return float(weighted_quantile(size, missed, 0.5)) if missed.any() else 1.0


def built_in(cls: Class) -> Class:
    """Mark one of costfit's own losses. Its subclasses do not inherit the mark."""
    _BUILT_IN.add(cls)
    return constructor_suggests_keywords(cls)


def find_root(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses 0, by halving."""
    while low < (middle := low / 2 + high / 2) < high and (here := rising(middle)) != 0:
        low, high = (middle, high) if here < 0 else (low, middle)
    return middle
