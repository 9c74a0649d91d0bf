"""Choosing a penalty by held-out loss, for any basis."""

import dataclasses
from functools import partial
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.learners.class_scorer import ClassScorer
from costfit.learners.covariance import RidgeFit
from costfit.learners.protocol import (
    Basis,
    Description,
    Learner,
    Objective,
    PenaltyRule,
    Source,
    Tuned,
    Tuning,
)
from costfit.learners.scorer import Scorer, term_names
from costfit.losses import Loss
from costfit.solvers.problem import Solver
from costfit.solvers.results import CVPath, Search, Solution
from costfit.solvers.signs import minimise_with_signs
from costfit.support.arrays import Floats, Mask
from costfit.support.progress import Progress
from costfit.support.wording import number, short

PATHS_SHOWN = 12  # as many lines as a chart's colours and dashes tell apart

_RULES = {
    "min": "had the lowest held-out loss",
    "1se": "was the largest within one standard error of the best",
}
_COLUMNS = (
    "Numbers were standardised; a missing number took the median and an indicator, and a missing category "
    "was a level of its own. All of this was learned from training rows alone."
)


class PenaltyChoice(Struct, frozen=True):
    """The user's choices for a penalised model."""

    rule: PenaltyRule = "min"
    l1_ratio: float = 0.0
    unpenalized: tuple[str, ...] = ()
    solver: Solver | None = None
    indicators: int = 0
    """If not 0, the categories stand for this many 0/1 columns, which are penalised as numbers are."""
    exact: bool = True
    """Whether the whole curve is solved in full, and the chosen fit again to the last digit."""

    def describe(self, model: str, tuned: Tuned, folds: str) -> Description:
        """The description of any model that is linear in its basis."""
        chosen, ratio = tuned.settings["penalty"], self.l1_ratio
        kind = {0.0: "a ridge", 1.0: "a lasso"}.get(ratio, f"an elastic-net (L1 ratio {short(ratio)})")
        if isinstance(self.rule, str):
            tuning = f"The penalty, {number(chosen)}, {_RULES[self.rule]} in {folds}."
        else:
            tuning = f"The penalty was fixed beforehand at {short(chosen)}."
        return Description(model, f"with {kind} penalty" if chosen else "", tuning, _COLUMNS)


def for_judging(learner: Any) -> Learner:
    """A quicker learner, for a model that will not be saved. Only on a level curve may its choice differ."""
    if isinstance(penalty := getattr(learner, "penalty", None), PenaltyChoice):
        learner = replace(learner, penalty=replace(penalty, exact=False))
    return learner


def tune_penalty(
    source: Source, basis: Basis, loss: Loss, penalty: PenaltyChoice, progress: Progress
) -> Tuned:
    """Cross-validate the path, apply the rule, and solve once more at the chosen penalty."""
    objective = Objective(basis, loss, penalty.l1_ratio)
    if basis.signs.any():
        return _tune_with_signs(source, objective, penalty, progress)
    search, index = _search(source, objective, penalty, progress)
    chosen = float(search.path.penalties[index])

    start = search.path.intercepts[index], search.path.coefs[index]
    if penalty.exact or penalty.solver or loss.is_pinball:  # a quantile's path may be smoothed
        solution = source.minimise(objective, chosen, penalty.solver, start)
    else:
        solution = Solution(*start, np.empty(0), search.points[index].converged, "optimal", np.nan)
    if penalty.solver is None or solution.converged:
        refits = [scorer_of(basis, *refit) for refit in zip(*search.refits(index), strict=True)]
    else:
        # The user's optimiser stopped short, so calibration must see scores that stop short in the same way.
        trainings = (source.split(fold)[0] for fold in range(source.fold_count))
        stopped_short = (training.minimise(objective, chosen, penalty.solver) for training in trainings)
        refits = [basis.scorer(each.intercept, each.coef) for each in stopped_short]
    return _tuned(source, objective, search.path, chosen, solution, refits)


def _tune_with_signs(
    source: Source, objective: Objective, penalty: PenaltyChoice, progress: Progress
) -> Tuned:
    """The path is searched again without the terms that the signs hold at 0. Each refit holds its own."""
    basis, signs = objective.basis, objective.basis.signs

    def solve(rows: Source, chosen: float, held: Mask) -> tuple[Solution, Mask]:
        return minimise_with_signs(partial(rows.minimise_holding, objective, chosen), signs, held)

    held = np.zeros(len(signs), bool)
    for stretch in progress.divide([1, 1]):
        left_out = held
        search, index = _search(source, replace(objective, held=left_out), penalty, stretch)
        chosen = float(search.path.penalties[index])
        solution, held = solve(source, chosen, held | (signs * search.path.coefs[index] < 0))
        if np.array_equal(held, left_out):
            break
    refits, converged = [], search.path.converged
    for fold, (intercept, coef) in enumerate(zip(*search.refits(index), strict=True)):
        if left_out.any() or (signs * coef < 0).any():
            refit, _ = solve(source.split(fold)[0], chosen, held | (signs * coef < 0))
            intercept, coef, converged = refit.intercept, refit.coef, converged and refit.converged
        refits.append(basis.scorer(intercept, coef))
    progress(1, 1)
    return _tuned(
        source, objective, dataclasses.replace(search.path, converged=converged), chosen, solution, refits
    )


def _search(
    source: Source, objective: Objective, penalty: PenaltyChoice, progress: Progress
) -> tuple[Search, int]:
    """The path, and the place on it that the rule picks."""
    search = source.search(objective, penalty.rule, progress, penalty.exact)
    return search, choose_penalty(search.path, one_standard_error=penalty.rule == "1se")


def _tuned(
    source: Source,
    objective: Objective,
    path: CVPath,
    chosen: float,
    solution: Solution,
    refits: list[Scorer],
) -> Tuned:
    basis, ridge = objective.basis, None
    # A lasso picks its terms, and an optimiser that stopped short is not where the theory holds.
    if solution.converged and not (objective.l1_ratio and chosen):
        ridge = RidgeFit(source, objective, chosen, np.insert(solution.coef, 0, solution.intercept, axis=-1))
    paths = _coefficient_paths(basis, path, solution)
    tuning = Tuning("penalty", path.penalties, path.training_loss, path.cv_loss, path.cv_error, chosen, paths)
    scorer = scorer_of(basis, solution.intercept, solution.coef)
    return Tuned(scorer, refits, tuning, {"penalty": chosen}, solution, path.converged, ridge=ridge)


def scorer_of(basis: Basis, intercept: Any, coef: Floats) -> Scorer:
    """The basis's scorer; for a row of coefficients for each class, one for each."""
    if coef.ndim == 1:
        return basis.scorer(intercept, coef)
    scorers: Any = tuple(map(basis.scorer, intercept, coef))
    return ClassScorer(scorers)


def choose_penalty(path: CVPath, one_standard_error: bool) -> int:
    """The lowest held-out loss, or the largest penalty within one standard error of it."""
    best = int(np.argmin(path.cv_loss))
    if not one_standard_error:
        return best
    return int(np.argmax(path.cv_loss <= path.cv_loss[best] + path.cv_error[best]))


def _coefficient_paths(basis: Basis, path: CVPath, solution: Solution) -> dict[str, Floats]:
    """The largest terms along the path, per standard deviation."""
    by_class = solution.coef.ndim > 1
    coefs = path.coefs if by_class else path.coefs[:, None]
    # Coefficients that equal their own positions show which column of the path each term is.
    places = basis.plain_terms(np.arange(coefs.shape[2], dtype=np.float64))
    named = []
    for row, coef in enumerate(np.atleast_2d(solution.coef)):
        terms = basis.plain_terms(coef)
        for name, term, place in zip(term_names(terms), terms, places, strict=True):
            named.append(
                (f"class {row + 1}: {name}" if by_class else name, term, coefs[:, row, int(place.value)])
            )
    largest = sorted(named, key=lambda each: -abs(each[1].value) * each[1].spread)[:PATHS_SHOWN]
    return {name: values * term.spread for name, term, values in largest}
