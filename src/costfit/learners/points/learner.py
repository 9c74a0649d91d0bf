"""A points score behind the learner protocol."""

from functools import partial

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from costfit.columns.encoding import Encoding
from costfit.columns.sample import Sample
from costfit.learners.mixing import mean_over_folds
from costfit.learners.points.questions import BinnedColumns
from costfit.learners.points.scorer import MAX_POINTS, Condition, PointsScorer
from costfit.learners.points.search import ConditionSearch, rounded
from costfit.learners.protocol import Description, Source, Tuned, Tuning
from costfit.losses import Loss
from costfit.support.progress import Progress

DEFAULT_TERMS = 10
BEAM_WIDTH = 3
# Each place in the beam costs passes over the rows, so beyond this many cases the search relies on swaps.
CASES_FOR_A_BEAM = 20_000


class _Sized(Struct, frozen=True):
    """The best score of one size, and its summed loss on the rows that it saw and on the others."""

    scorer: PointsScorer
    training_loss: float
    held_out_loss: float


class PointsLearner(Struct, frozen=True):
    """Each fold repeats the whole search, and their held-out loss chooses how many conditions to keep."""

    terms: int = DEFAULT_TERMS
    name: str = "points"

    def tune(self, source: Source, loss: Loss, progress: Progress) -> Tuned:
        # Ties go to the earlier column, so the table's order must not say which that is.
        encoding = Encoding.learn(dict(sorted(source.summaries().items())))
        return source.inspect(partial(self._tune, encoding, loss, progress))

    def describe(self, tuned: Tuned, folds: str) -> Description:
        model = f"a score of yes-or-no conditions, each worth up to {MAX_POINTS} whole points either way,"
        tuning = (
            "Conditions were chosen by a stepwise search with swaps, and their coefficients were scaled and "
            f"rounded. Of at most {self.terms} conditions, {tuned.settings['terms']:g} were kept, by {folds} "
            "that repeated the search in each fold."
        )
        columns = (
            "Numbers were cut at round values near their quantiles, and levels taken alone or in small sets."
        )
        return Description(model, "with a slight ridge penalty", tuning, columns)

    def _tune(self, encoding: Encoding, loss: Loss, progress: Progress, sample: Sample) -> Tuned:
        assert sample.fold is not None
        columns, folds = BinnedColumns.of(encoding, sample), int(sample.fold.max()) + 1
        weight = loss.row_weights(sample.y, sample.weight)
        weight = weight * (sample.cases.sum() / weight.sum())  # the ridge is measured in cases
        width = BEAM_WIDTH if sample.cases.sum() <= CASES_FOR_A_BEAM else 1
        paths = []
        for fold in range(folds + 1):  # the last leaves nothing out
            search = ConditionSearch(columns, sample.y, weight * (sample.fold != fold), loss)
            held = np.flatnonzero(sample.fold == fold)
            path = []
            for support in search.best_of_each_size(self.terms, width):
                fit = search.fits[support]
                base, step, points = rounded(fit, loss)
                own = base + step * (fit.cells.design[:, 1:] @ points)
                answers = np.array([search.answers(each)[held] for each in support])
                others = base + step * (points @ answers.reshape(len(support), len(held)))
                asked = [search.questions[each].condition for each in support]
                shares = [sample.weight @ search.answers(each) / sample.weight.sum() for each in support]
                path.append(
                    _Sized(
                        _scorer(columns, base, step, list(zip(asked, points.tolist(), shares, strict=True))),
                        float(fit.cells.weight @ loss.value(fit.cells.y, own)),
                        float(weight[held] @ loss.value(sample.y[held], others)),
                    )
                )
            paths.append(path)
            progress(fold + 1, folds + 1)

        tuning = _tuning(paths, np.bincount(sample.fold, weight))
        chosen = [path[int(tuning.chosen)].scorer for path in paths]
        # Refits take the whole model's importances, so that all draw the same columns.
        parts = chosen[-1].contributions(sample.features).values()
        importances = tuple(float(np.sqrt(np.average(part**2, weights=sample.weight))) for part in parts)
        *refits, scorer = (replace(each, importances=importances) for each in chosen)
        return Tuned(scorer, refits, tuning, {"terms": len(scorer.conditions)})


def _tuning(paths: list[list[_Sized]], fold_weights: np.ndarray) -> Tuning:
    *by_fold, whole = paths
    sums = np.array([[each.held_out_loss for each in path] for path in by_fold])
    held_out, error = mean_over_folds(sums.T / fold_weights, fold_weights)
    training = np.array([each.training_loss for each in whole]) / fold_weights.sum()
    sizes = np.arange(len(whole), dtype=np.float64)
    return Tuning("terms", sizes, training, held_out, error, float(held_out.argmin()))


def _scorer(
    columns: BinnedColumns, base: float, step: float, terms: list[tuple[Condition, int, float]]
) -> PointsScorer:
    """A threshold is turned to face the risky side, since adding is easier on paper than taking away."""
    kept = []
    for condition, points, share in terms:
        share = min(float(share), 1.0)
        if points < 0 and condition.test == "at_least":
            base += step * points
            turned = replace(condition, test="below", if_missing=not condition.if_missing)
            kept.append((turned, -points, 1 - share))
        elif points:
            kept.append((condition, points, share))
    # A column's conditions stand together, and the column with the most points comes first.
    reach = {each.column: sum(abs(p) for own, p, _ in kept if own.column == each.column) for each, *_ in kept}
    kept.sort(key=lambda term: (-reach[term[0].column], term[0].column))
    conditions, worth, shares = zip(*kept, strict=True) if kept else ((), (), ())
    unmeasured = (0.0,) * len(columns.codes)
    return PointsScorer(columns.encoding, base, step, conditions, worth, shares, columns.grids, unmeasured)
