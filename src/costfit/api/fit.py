"""`costfit.fit` and `costfit.audit`: from a table and keywords to a result."""

from costfit.api.result import Result, describe_run
from costfit.options.calls import AuditOptions, FitOptions
from costfit.options.declaring import takes
from costfit.support.progress import Progress, forward_only
from costfit.support.threads import limit_threads
from costfit.workflow.audit import audit_score
from costfit.workflow.fit import fit_in_memory
from costfit.workflow.plan import Request


@takes(FitOptions)
def fit(options: FitOptions) -> Result:
    """Tune, calibrate and validate a model of `target`, and choose the decisions that cost least.

    The keywords are the flags of `costfit fit`. The penalty and the calibration are chosen on out-of-fold
    scores, and the result is judged on rows that its fit never saw. A case is flagged where its risk
    is at least false_alarm_cost / (miss_cost + false_alarm_cost).

    Returns
    -------
    Result
        The model, and the summary from which the report is written.

    Raises
    ------
    CostfitError
        If the table or an option cannot be used. The message names the way out.

    References
    ----------
    Elkan (2001). The foundations of cost-sensitive learning. IJCAI.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
    >>> result = costfit.fit(stays, target="readmitted", miss_cost=4, validation="holdout")
    >>> result.summary["threshold"]
    0.2
    """
    request, progress = Request.of(options), Progress(forward_only(options.progress))
    run = describe_run("fit", options)
    with limit_threads(options.threads):
        if options.on_cluster:
            from costfit.sources.cluster import require_dask

            require_dask()
            from costfit.workflow.on_cluster import fit_on_cluster

            model, summary = fit_on_cluster(request, options.cluster, run, progress)
        else:
            model, summary = fit_in_memory(request, run, progress)
    return Result._of(summary, model, options)


@takes(AuditOptions)
def audit(options: AuditOptions) -> Result:
    """Judge the risks in column `score` against the outcome in `target`, without retraining anything.

    The keywords are the flags of `costfit audit`.

    Returns
    -------
    Result
        Its model is a recalibration, which turns new values of the score into risks and flags. The summary's
        metrics are those of the score as given, and its decision is that model's.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> result = costfit.audit(simulate_cohort(), target="readmitted", score="age", miss_cost=4)
    >>> result.model.predict({"age": [50, 90]}).columns
    ['risk', 'flag']
    """
    model, summary = audit_score(Request.of(options), options.score, describe_run("audit", options))
    return Result._of(summary, model, options)
