"""The warning that curves or interactions would clearly beat a linear model on held-out rows.

Without each fold in turn, ridge fits correct the model's score: first with straight lines, then with curves
in a column's ranks, then with products of two columns. Score tests on the training folds pick them, and a
paired t test over groups judges their gain on the lines. A time to an event is judged with its baseline
hazard fixed, and classes by the three commonest, each against the rest.

The stated gain is rough, and often low. Silence proves little with few events, and interactions of three
columns are not looked for.
"""

from collections import Counter

import numpy as np
import polars as pl
from msgspec.structs import replace
from scipy.special import stdtr

from costfit.columns.folds import assign_folds, group_numbers
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.scorer import Coefficient, Scorer
from costfit.losses import Huber, Logistic, Loss, Poisson
from costfit.model.predictor import Predictor
from costfit.solvers.dense import fit_dense
from costfit.support.arrays import Floats, Ints, Mask
from costfit.support.numerics import clip_risk, logit, softmax, sum_by
from costfit.support.threads import workers
from costfit.tables.cells import quote

# These keep the check to about a tenth of a second. Least squares is the quickest fit, so it gets fewer rows.
MOST_ROWS, MOST_ROWS_SQUARED, MOST_CELLS = 12_000, 3_000, 250_000
MOST_NUMBERS, MOST_LEVELS, MOST_CLASSES, MOST_CURVES, MOST_PAIRS = 64, 32, 3, 10, 20
SMALL_TABLE = 20_000  # cells; it has few rows to spare, and time for five folds instead of three
LEAST_ROWS, LEAST_GROUPS = 60, 6  # with fewer, a fold is too small to learn a curve from
ROWS_PER_TERM = 8  # with fewer, the refitted lines are mostly noise
WAVES = np.arange(1.0, 7)  # cosines of a number's rank; enough for a curve with two peaks
# Chi-squared statistics that chance passes about once in 40 curves, and once in 120 pairs.
CURVE_EVIDENCE, PAIR_EVIDENCE = 11.0, 7.0
LINE_RIDGE, WAVE_RIDGE, PAIR_RIDGE = 2.0, 5.0, 20.0  # precisions of priors, in log odds or typical errors
FAR_OFF, MOST_RESTARTS = 0.05, 8  # lines that gain this share began so far off that their prior must follow
LEVEL = 0.025  # of the one-sided test; half of the 5% of false alarms that is promised
LEAST_GAIN = 0.03  # a smaller one is not worth a model that is harder to explain
CURVES_SUFFICE = 0.75  # where curves bring this share of the gain, splines are the simpler remedy
EXACT_FIT = 1e-3  # errors under this share of the target's spread are rounding, or the penalty's


def underfit_notices(sample: Sample, model: Predictor, loss: Loss, seed: int) -> list[Notice]:
    """A warning where a flexible model would clearly beat the linear `model`, fitted on these rows."""
    if not (terms := _strongest_terms(model.scorer, sample)):
        return []
    most = MOST_ROWS_SQUARED if loss.constant_hessian else MOST_ROWS
    most = min(most, MOST_CELLS // (len(terms) + 4 * sample.classes + 4))
    sample = thinned(sample, most, np.random.default_rng(seed))
    group = group_numbers(sample)
    if len(sample) < LEAST_ROWS or group.max() + 1 < LEAST_GROUPS:
        return []
    folds = 5 if len(sample) * len(terms) <= SMALL_TABLE and not loss.constant_hessian else 3
    fold = assign_folds(sample, folds, seed, stratify=loss.link.gives_shares)
    weight, losses = sample.weight / sample.weight.mean(), np.zeros((3, len(sample)))
    with workers():
        trial = _Trial(sample.features, terms)
        for own_loss, y, score in _single_scores(sample, model, loss, weight):
            scores = [trial.corrected(own_loss, y, score, weight, fold != each) for each in range(folds)]
            held_out = np.choose(fold, scores)
            if loss.in_target_units and np.std(y - held_out[0]) <= EXACT_FIT * np.std(y):
                return []
            losses += weight * own_loss.value(y, held_out)
    lines, curves, pairs = (sum_by(group, each) for each in losses)
    if not lines.sum() > 0:
        return []
    rooted = loss.in_target_units and loss.smooth  # squared errors are told in the target's units
    best = min(curves, pairs, key=np.sum)
    gain, by_curves = (1 - (each.sum() / lines.sum()) ** (0.5 if rooted else 1) for each in (best, curves))
    if not (gain >= LEAST_GAIN and paired_p_value((lines - best) / lines.sum()) < LEVEL):
        return []
    if by_curves >= CURVES_SUFFICE * gain:
        missed = "This model draws each effect as a straight line, and some are curved."
        advice = f"Try --model splines: the clearest curve is in {trial.curves.most_common(1)[0][0]}."
    else:
        missed = "This model gives each column one fixed effect, and some effects depend on another column."
        pair = trial.pairs.most_common(1)[0][0]
        advice = f"Try --model trees or --model blend: the clearest interaction is of {pair}."
    missed += f" In a quick trial on cases set aside, a flexible one had about {gain:.0%} less error."
    advice += f" Error here is {_measure(loss)}; a tuned model may gain more."
    return [Notice("underfit", missed, advice)]


class _Trial:
    """Ridge corrections to a score: lines, then curves, then pairs. Each term is a row of its arrays.

    Lines come first, so that what a heavy penalty has left of them is not taken for a curve.
    """

    def __init__(self, features: pl.DataFrame, terms: list[Coefficient]) -> None:
        columns = [_values(features.get_column(term.column).alias(""), term) for term in terms]
        self.names = np.array([quote(term.column) for term in terms], dtype=object)
        self.curved = np.flatnonzero([each.dtype != pl.Boolean and each.n_unique() > 2 for each in columns])
        ranks = np.array([each.to_numpy() for each in columns], dtype=np.float64)
        self.lines = _standardised(ranks)
        for place in self.curved.tolist():
            ranks[place] = (columns[place].rank().to_numpy() - 0.5) / features.height
        self.ranks = _standardised(ranks)
        waves = np.cos((np.pi * WAVES[:, None] * ranks[self.curved, None]).astype(np.float32))  # for speed
        self.waves = 2**0.5 * (waves - waves.mean(axis=2, keepdims=True, dtype=np.float64))
        # A curve shows in its slowest waves, less the straight line in each.
        slowest, lines = self.waves[:, :4], self.lines[self.curved, None]
        self.bends = slowest - np.vecdot(slowest, lines)[..., None] / features.height * lines
        self.curves: Counter[str] = Counter()
        self.pairs: Counter[str] = Counter()

    def corrected(self, loss: Loss, y: Floats, score: Floats, weight: Floats, seen: Mask) -> Floats:
        """All rows' scores after each of the three stages. Only the targets of the `seen` rows are read."""
        y, weight, slopes = y[seen], weight[seen], np.zeros(len(score))
        if not loss.smooth:  # Newton's method needs the pinball loss's kink rounded
            under, over = loss.value(np.array([1.0, -1.0]), np.zeros(2)).tolist()
            loss = Huber(loss.typical_error(y - score[seen], weight) / 2, under, over)

        def total(score: Floats) -> float:
            return float(weight @ loss.value(y, score[seen]))

        def refit(design: Floats, ridge: Floats, coef: Floats) -> Floats:
            """From the last stage's coefficients. It leaves the slopes that remain."""
            if len(coef) == len(design):
                return coef
            own, start = design.compress(seen, 1).T, np.pad(coef, (0, len(design) - len(coef)))
            ridge, close = ridge * _dispersion(loss, y, score[seen], weight), total(score) / 1000
            fit = fit_dense(own, y, weight, score[seen], loss, ridge=ridge, start=start, tolerance=close)
            slopes[seen] = weight * loss.slope(y, fit.score)
            return fit.coef

        # Held to the training range, or one far value would swamp the comparison.
        known = self.lines.compress(seen, 1)
        lines = self.lines.clip(known.min(axis=1, keepdims=True), known.max(axis=1, keepdims=True))
        design, ridge = np.vstack([np.ones(len(score)), lines]), np.full(1 + len(lines), LINE_RIDGE)
        for restarts in reversed(range(MOST_RESTARTS)):
            of_lines = refit(design, ridge, np.empty(0))
            moved = score + of_lines @ design
            if not restarts or total(moved) >= (1 - FAR_OFF) * total(score):
                break
            score = moved

        # Score tests, with each row's own squared slope as its variance, since noise may be unequal.
        evidence = _chi_squared(self.bends @ slopes, self.bends**2 @ slopes**2).sum(axis=1)
        curves = _clearest(evidence, CURVE_EVIDENCE, MOST_CURVES)
        design = np.vstack([design, *self.waves[curves]])
        ridge = np.append(ridge, WAVE_RIDGE * np.tile(WAVES**2, len(curves)))
        of_curves = refit(design, ridge, of_lines)
        self.curves.update(self.names[self.curved[curves[:1]]])

        # The bend of a clear curve may also differ with another column.
        factors = np.vstack([self.ranks, self.waves[curves[:4], 1]])
        names, squares = np.append(self.names, self.names[self.curved[curves[:4]]]), factors**2
        evidence = _chi_squared((factors * slopes) @ factors.T, (squares * slopes**2) @ squares.T)
        pairs = _clearest((evidence * (names[:, None] < names)).ravel(), PAIR_EVIDENCE, MOST_PAIRS)
        first, second = np.divmod(pairs, len(names))
        design = np.vstack([design, factors[first] * factors[second]])
        of_pairs = refit(design, np.append(ridge, np.full(len(pairs), PAIR_RIDGE)), of_curves)
        self.pairs.update(names[first[:1]] + " and " + names[second[:1]])
        return score + np.array([coef @ design[: len(coef)] for coef in (of_lines, of_curves, of_pairs)])


def _dispersion(loss: Loss, y: Floats, score: Floats, weight: Floats) -> float:
    """The ridge that is a prior of precision 1. It stays above 0, which keeps twin columns apart."""
    if not loss.has_dispersion:
        return 1.0
    curvature = float(weight @ loss.curvature(y, score))
    if loss.in_target_units:
        return max(curvature / weight.sum(), 0.1)
    return max(float(weight @ loss.slope(y, score) ** 2) / curvature, 1e-10 * curvature)


def _strongest_terms(scorer: Scorer, sample: Sample) -> list[Coefficient]:
    """The numbers, and the levels and gaps of 10 rows or more, that move the linear score most."""
    names = set(sample.features.columns)
    terms = [term for part in scorer.parts for term in part.coefficients() if term.column in names]
    terms.sort(key=lambda term: -abs(term.value) * term.spread)
    distinct = {(term.column, term.kind, term.level): term for term in terms if term.spread > 0}.values()
    numbers = [term for term in distinct if term.kind == "number"]
    # A level that most rows have is told by the absence of the others.
    others = [term for term in distinct if term.kind == "missing" or term.share <= 0.5]
    levels = [term for term in others if term.share * len(sample) >= 10]
    return (numbers[:MOST_NUMBERS] + levels[:MOST_LEVELS])[: len(sample) // ROWS_PER_TERM]


def _values(column: pl.Series, term: Coefficient) -> pl.Series:
    if term.kind == "number":
        return (column.fill_null(column.median() or 0.0) if column.has_nulls() else column) / term.spread
    return column.is_null() if term.level is None else column.cast(pl.String).eq_missing(term.level)


def thinned(sample: Sample, most: int, rng: np.random.Generator) -> Sample:
    """About `most` rows, weighted to stand for all. Rare events say most, so they may fill a quarter."""
    if len(sample) <= most:
        return sample
    events = max(int(np.count_nonzero(sample.y)), 1)
    taken = min(events, max(most / 4, most * events / len(sample)))
    chance = np.where(sample.y != 0, taken / events, (most - taken) / max(len(sample) - events, 1))
    rows = np.flatnonzero(rng.random(len(sample)) < chance)
    return replace(sample.take(rows), weight=sample.weight[rows] / chance[rows])


def _single_scores(
    sample: Sample, model: Predictor, loss: Loss, weight: Floats
) -> list[tuple[Loss, Floats, Floats]]:
    """The fit as losses that add up over rows and have no class weights, each with its y and its score."""
    y, scores = sample.y, np.array([part.score(sample.features) for part in model.scorer.parts]) - model.shift
    if loss.scores_each_class:  # the commonest classes, each against the rest
        log_odds, commonest = logit(clip_risk(softmax(scores.T))), np.argsort(-sample.class_cases)
        return [(Logistic(), 1.0 * (y == k), log_odds[:, k]) for k in commonest[:MOST_CLASSES]]
    if loss.couples_rows:  # with the baseline hazard held fixed, each row is a Poisson count of 0 or 1
        return [(Poisson(), y, np.log((loss.row_slopes(sample.loss_y, scores[0], weight) + y).clip(1e-12)))]
    offset = 0.0 if sample.offset is None else sample.offset
    return [(Logistic() if loss.link.gives_shares else loss, y, scores[0] + offset)]


def paired_p_value(gains: Floats) -> float:
    """Student's one-sided test that the groups' mean gain is above 0."""
    error = float(gains.std(ddof=1) / np.sqrt(len(gains)))
    return float(stdtr(len(gains) - 1, -gains.mean() / error)) if error > 0 else 1.0


def _standardised(values: Floats) -> Floats:
    centred = values - values[:, :1]  # exactly 0 where a row is constant
    return (centred - centred.mean(axis=1, keepdims=True)) / centred.std(axis=1, keepdims=True).clip(1e-300)


def _chi_squared(sums: Floats, variances: Floats) -> Floats:
    return sums**2 / np.where(variances > 0, variances, np.inf)


def _clearest(evidence: Floats, least: float, most: int) -> Ints:
    order = np.argsort(-evidence, kind="stable")[:most]
    return order[evidence[order] > least]


def _measure(loss: Loss) -> str:
    if loss.in_target_units:
        measures = {"squared": "the root mean squared error", "huber": "the root of Huber's loss"}
        return measures.get(loss.name, "the cost of a forecast's misses")
    return "the deviance" if loss.has_dispersion or loss.couples_rows else "the log loss"
