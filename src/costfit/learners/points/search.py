"""Choosing a few conditions by a beam search with swaps, and rounding their coefficients to points.

It follows the outline of FasterRisk (Liu and others, 2022), and does not prove that its card is the best.
"""

from collections.abc import Iterator

import numpy as np
from msgspec import Struct

from costfit.learners.points.questions import BinnedColumns
from costfit.learners.points.scorer import MAX_POINTS
from costfit.losses import Loss
from costfit.support.arrays import Floats, Ints

# On each coefficient, against the loss summed over cases. It keeps a condition that a few cases of one
# class meet from taking all the points.
RIDGE = 2.0
TRIED = 2  # of the moves that a quadratic approximation ranks first, this many are fitted
MAX_SWAPS = 5  # at each size; they rarely go on beyond two
LEAST_GAIN = 0.01  # in summed loss; less is no reason to add or to swap a condition
NEWTON_STEPS = 50
LONGEST_STEP = 2.0  # in log odds; a longer Newton step can overshoot where the curvature fades
CLOSE_ENOUGH = 1e-4  # in summed loss, before a last step that about squares it

Support = tuple[int, ...]
"""Places among the questions, in rising order."""

# What the largest coefficient may be scaled to. Beyond MAX_POINTS it is cut short, to make room for others.
REACHES = np.arange(1, MAX_POINTS + 3, 0.25)
# Smaller points are easier to add up, and are preferred where they cost less than this in summed loss.
NEGLIGIBLE = 0.1


class Cells(Struct, frozen=True):
    """Rows with the same answers and the same outcome, taken together. There are few, so fits are quick."""

    design: Floats
    """A column of ones, then a column of answers for each condition."""
    y: Floats
    weight: Floats


class RealFit(Struct, frozen=True):
    cells: Cells
    coef: Floats
    hessian: Floats
    objective: float


def fit_cells(cells: Cells, loss: Loss, start: Floats, ridge: float = RIDGE) -> RealFit:
    """Newton's method, with no penalty on the intercept.

    Steps are capped. The line search of `solvers.dense` would make the whole search a quarter slower.
    """
    design, y, weight, coef = cells.design, cells.y, cells.weight, start
    penalty = np.full(len(coef), ridge)
    penalty[0] = 1e-9  # keeps the system solvable where the rows are all of one class
    diagonal = np.diag(penalty)
    for _ in range(NEWTON_STEPS):
        score = design @ coef
        gradient = (weight * loss.slope(y, score)) @ design + penalty * coef
        hessian = (design.T * (weight * loss.curvature(y, score))) @ design + diagonal
        step = np.linalg.solve(hessian, gradient)
        coef = coef - step / max(np.abs(step).max() / LONGEST_STEP, 1.0)
        if gradient @ step < CLOSE_ENOUGH:
            break
    objective = weight @ loss.value(y, design @ coef) + penalty @ coef**2 / 2
    return RealFit(cells, coef, hessian, float(objective))


class ConditionSearch:
    """One search, on the rows whose weight is above 0. The target is 0 or 1."""

    def __init__(self, columns: BinnedColumns, y: Floats, weight: Floats, loss: Loss) -> None:
        self.columns, self.y, self.weight, self.loss = columns, y, weight, loss
        self.questions = columns.questions(y, weight)
        self._membership = columns.membership(self.questions)
        self._owners = np.array([question.column for question in self.questions], dtype=np.int64)
        self._answers: dict[int, Ints] = {}
        self._gains: dict[Support, tuple[Floats, Floats]] = {}
        self._outcome = y.astype(np.int32)
        self.fits: dict[Support, RealFit] = {(): fit_cells(self._cells(self._keys(()), 0), loss, np.zeros(1))}

    def answers(self, question: int) -> Ints:
        """1 for each row that meets it."""
        if question not in self._answers:
            asked = self.questions[question]
            self._answers[question] = asked.bins.astype(np.int8)[self.columns.codes[asked.column]]
        return self._answers[question]

    def best_of_each_size(self, terms: int, width: int) -> Iterator[Support]:
        """For 0 to `terms` conditions. Once no condition helps, the last support is repeated."""
        beam: list[Support] = [()]
        yield ()
        for _ in range(terms):
            grown = {child for parent in beam for child in self._additions(parent, max(TRIED, width))}
            if grown and self._objective(best := min(sorted(grown), key=self._objective)) < (
                self._objective(beam[0]) - LEAST_GAIN
            ):
                beam = sorted(sorted(grown | {self._swapped(best)}), key=self._objective)[:width]
            yield beam[0]

    def _objective(self, support: Support) -> float:
        return self.fits[support].objective

    def _additions(self, support: Support, count: int) -> list[Support]:
        """The best new condition of each of the best columns, since neighbouring thresholds differ little."""
        gains = self._gains_at(support)[0]
        order = _ranked(gains)
        order = order[gains[order] > LEAST_GAIN]
        firsts = np.sort(np.unique(self._owners[order], return_index=True)[1])[:count]
        return [self._moved(support, int(question), None) for question in order[firsts]]

    def _swapped(self, support: Support) -> Support:
        for _ in range(MAX_SWAPS):
            gains = self._gains_at(support)[1]
            hopeful = np.argwhere(gains > LEAST_GAIN)
            moves = hopeful[_ranked(gains[gains > LEAST_GAIN])[:TRIED]].tolist()
            tried = [self._moved(support, question, support[place]) for question, place in moves]
            best = min(tried, key=self._objective, default=support)
            if self._objective(best) > self._objective(support) - LEAST_GAIN:
                break
            support = best
        return support

    def _moved(self, support: Support, added: int, dropped: int | None) -> Support:
        """The support after a move, fitted from the coefficients before it."""
        new = tuple(sorted({*support, added} - {-1 if dropped is None else dropped}))
        if new not in self.fits:
            intercept, *coef = self.fits[support].coef
            known = dict(zip(support, coef, strict=True))
            start = np.array([intercept, *(known.get(question, 0.0) for question in new)])
            self.fits[new] = fit_cells(self._cells(self._keys(new), len(new)), self.loss, start)
        return new

    def _gains_at(self, support: Support) -> tuple[Floats, Floats]:
        """The fall in loss from adding each question, and from putting it in the place of each condition.

        Both are for a quadratic approximation in which all coefficients move, from one pass over the rows.
        """
        if support in self._gains:
            return self._gains[support]
        fit, keys = self.fits[support], self._keys(support)
        present = np.flatnonzero(np.bincount(keys))
        design, y = _design(present, len(support)), (present & 1).astype(np.float64)
        score = design @ fit.coef
        by_cell = np.column_stack(
            [design * self.loss.curvature(y, score)[:, None], self.loss.slope(y, score)]
        )
        cell = np.zeros(present[-1] + 1, dtype=np.intp)
        cell[present] = np.arange(len(present))
        by_row = by_cell.take(cell[keys], axis=0)
        by_row *= self.weight[:, None]
        sums = self._membership @ (self.columns.indicators @ by_row)
        cross, slope, inverse = sums[:, :-1], sums[:, -1], np.linalg.inv(fit.hessian)
        explained = cross @ inverse
        curvature = np.maximum(cross[:, 0] - (explained * cross).sum(axis=1), 0) + RIDGE
        adding = slope**2 / curvature / 2
        adding[list(support)] = -np.inf
        coef = fit.coef + explained * (slope / curvature)[:, None]
        dropping = coef**2 / (np.diag(inverse) + explained**2 / curvature[:, None]) / 2
        self._gains[support] = adding, adding[:, None] - dropping[:, 1:]
        return self._gains[support]

    def _keys(self, support: Support) -> Ints:
        """Each row's cell: its outcome in the lowest bit, and then a bit for each answer."""
        keys = np.zeros(len(self.y), dtype=np.int32)
        for question in reversed(support):
            keys += self.answers(question)
            keys += keys
        return keys + self._outcome

    def _cells(self, keys: Ints, size: int) -> Cells:
        weight = np.bincount(keys, self.weight).astype(np.float64, copy=False)
        present = np.flatnonzero(weight > 0)
        return Cells(_design(present, size), (present & 1).astype(np.float64), weight[present])


def _design(keys: Ints, size: int) -> Floats:
    return (((keys[:, None] | 1) >> np.arange(size + 1)) & 1).astype(np.float64)


def _ranked(gains: Floats) -> Ints:
    """The largest first. Rounding lets the order of the questions settle ties, whatever that of the rows."""
    return np.argsort(-gains.round(6), kind="stable")


def whole_points(coef: Floats, hessian: Floats) -> Ints:
    """The z that makes (s·z − coef)ᵀ H (s·z − coef) least at its best s > 0, as far as steps of 1 find it."""
    size, linear_term = len(coef), hessian @ coef

    def kept(points: Floats) -> Floats:
        """How much of the coefficients' fall in loss the points keep."""
        spread = ((points @ hessian) * points).sum(axis=-1)
        share = np.maximum(points @ linear_term, 0) ** 2 / np.maximum(spread, 1e-300) / 2
        return np.where(np.abs(points).max(axis=-1) <= MAX_POINTS, share, -np.inf)

    points = np.outer(REACHES, coef / np.abs(coef).max()).round().clip(-MAX_POINTS, MAX_POINTS)
    moves = np.vstack([np.zeros(size), np.eye(size), -np.eye(size)])
    for _ in range(size * MAX_POINTS):
        if not (best := kept(points[:, None] + moves).argmax(axis=1)).any():
            break
        points += moves[best]
    good = points[kept(points) >= kept(points).max() - NEGLIGIBLE]
    smallest = good[np.abs(good).sum(axis=1).argmin()].astype(np.int64)
    return smallest // max(np.gcd.reduce(smallest), 1)


def rounded(fit: RealFit, loss: Loss) -> tuple[float, float, Ints]:
    """The base, the step and the points. The first two are fitted again to the exact loss."""
    (base, *_), coef, hessian, cells = fit.coef, fit.coef[1:], fit.hessian, fit.cells
    if not coef.any():
        return float(base), 1.0, np.zeros(len(coef), dtype=np.int64)
    # The intercept follows whatever the points do.
    points = whole_points(coef, hessian[1:, 1:] - np.outer(hessian[0, 1:], hessian[0, 1:]) / hessian[0, 0])
    totals = Cells(np.column_stack([cells.design[:, 0], cells.design[:, 1:] @ points]), cells.y, cells.weight)
    length = float(points @ points)
    base, step = fit_cells(
        totals, loss, np.array([base, coef @ points / length]), RIDGE * length
    ).coef.tolist()
    return (base, step, points) if step > 0 else (base, 1.0, 0 * points)
