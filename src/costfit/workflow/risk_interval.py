"""Learning the interval for each row's true risk, and how many flags it leaves in doubt."""

from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp
from msgspec.structs import replace

from costfit.assess.coverage import RiskIntervalSection
from costfit.columns.sample import Sample
from costfit.errors import Notice
from costfit.learners.hazard_scorer import HazardScorer
from costfit.learners.protocol import Basis, Tuned
from costfit.learners.scorer import Scorer
from costfit.model.fitted import Model
from costfit.model.risk_interval import RiskInterval, ScoreError, causes_of, multipliers, parameters
from costfit.policies.policy import Scored
from costfit.support.arrays import Floats
from costfit.support.numerics import weighted_quantile
from costfit.tasks.survival.baseline_hazard import with_baseline_error
from costfit.workflow.pipeline import Job

MAX_ENTRIES = 200_000  # of a model's factors: about 2.5 MB of JSON
DECIMALS = 7  # of what an entry adds to a score
ROUNDING = 1e-13  # of a variance: what is left of it below this is noise
ROWS = 20_000  # enough to weigh parameters, and to count flags in doubt

_NO_COVARIANCE = Notice(
    "interval_left_out",
    "predict will give no low and high: this fit has no standard errors. It has too many coefficients for "
    "its rows or for one machine, or did not converge.",
    "Drop columns with many levels, or fit on one machine with the default --solver.",
)


def with_risk_interval(
    model: Model, tuned: Tuned, job: Job[Any]
) -> tuple[Model, RiskIntervalSection | None, list[Notice]]:
    """The model with the interval that was asked for, if it predicts a risk."""
    share = job.task.settings.interval_share
    if share is None or model.decision.takes != "risk":
        return model, None, []
    causes = causes_of(model.scorer)
    errors, multiple = [], 0.0
    for place, (cause, fit) in enumerate(zip(causes, (tuned.ridge, tuned.competing), strict=False)):
        if fit is None or fit.covariance is None:
            return model, None, [_NO_COVARIANCE]
        matrix = fit.covariance.matrix
        if isinstance(model.scorer, HazardScorer):
            look = partial(with_baseline_error, fit=fit, horizon=model.scorer.horizon, competes=place > 0)
            matrix = fit.source.inspect(partial(look, matrix))
        errors.append(
            job.source.inspect(partial(_error, cause, fit.basis, matrix, MAX_ENTRIES // len(causes)))
        )
        multiple = max(multiple, fit.covariance.critical(share))
    interval = RiskInterval(share, multiple, tuple(errors))
    model = replace(model, risk_interval=interval)
    return model, job.source.inspect(partial(_describe, model, interval)), []


def _error(scorer: Scorer, basis: Basis, matrix: Floats, entries: int, sample: Sample) -> ScoreError:
    """`matrix` is the covariance of the fit's coefficients, which the scorer holds in other terms."""
    units = (np.eye(1, len(matrix), place)[0] for place in range(len(matrix)))
    columns = (np.concatenate(parameters(basis.scorer(unit[0], unit[1:]))) for unit in units)
    change = sp.vstack([sp.csr_array(each[None]) for each in columns]).T.tocsr()
    covariance = change @ (change @ matrix).T
    seen = multipliers(scorer, sample.at_most(ROWS).features)[0]
    used = np.maximum((seen != 0).sum(axis=0), 1)
    squares = seen.power(2).sum(axis=0) / used
    squares[squares == 0] = 1.0
    factor, left = _partial_cholesky(covariance, squares * used**2, max(entries // len(covariance), 1))

    # The variance of the known levels' true effects: that of their estimates, and of the errors in those.
    _, *effects = blocks = parameters(scorer)
    variances = np.split(covariance.diagonal(), np.cumsum([len(each) for each in blocks]))[1:-1]
    unseen = (np.mean(np.square(each) + own) for each, own in zip(effects, variances, strict=True))

    decimals = DECIMALS + np.ceil(np.log10(squares) / 2).astype(int)
    rows = np.vstack([factor, np.sqrt(left)]).tolist()
    *rounded, own = (tuple(map(round, row, decimals.tolist())) for row in rows)
    return ScoreError(tuple(rounded), own, tuple(float(np.sqrt(max(each, 0.0))) for each in unseen))


def _partial_cholesky(covariance: Floats, importance: Floats, rank: int) -> tuple[Floats, Floats]:
    """At most `rank` rows of a pivoted Cholesky factor, and the variances that they leave.

    The parameters that touch most rows go first. Given those, the rare levels are nearly independent.
    """
    left = covariance.diagonal().clip(0)
    noise, factor = ROUNDING * left, np.zeros((min(rank, len(left)), len(left)))
    for done, row in enumerate(factor):
        pivot = np.argmax(left * importance)
        if not left[pivot]:
            return factor[: max(done, 1)], left
        row[:] = (covariance[pivot] - factor[:done, pivot] @ factor[:done]) / np.sqrt(left[pivot])
        row[left == 0] = 0
        left -= row**2
        left[left <= noise] = left[pivot] = 0
    return factor, left


def _describe(model: Model, interval: RiskInterval, sample: Sample) -> RiskIntervalSection:
    sample = sample.at_most(ROWS)
    features, weight, inputs = sample.features, sample.weight, sample.decision_inputs
    scores = [end - model.shift for end in interval.score_ends(model.scorer, features)]
    low, high = interval.ends(model.scorer, model.shift, model.calibrator, features)
    in_doubt = model.decision.disagree([Scored(low, scores[0], inputs), Scored(high, scores[1], inputs)])
    assert in_doubt is not None
    flagged = weight * model.decision.outlook(model.scored(features, inputs)[0])["flagged"]
    return RiskIntervalSection(
        share=interval.share,
        median_width=float(weighted_quantile(high - low, weight, np.array([0.5]))[0]),
        cases_in_doubt=float(np.average(in_doubt, weights=weight)),
        flags_in_doubt=float(np.average(in_doubt, weights=flagged)) if flagged.any() else None,
    )
