"""`costfit.fit`: from a table and keywords to a result."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from costfit.api.result import Result, as_call, describe_run
from costfit.columns.labels import read_labels
from costfit.columns.prepare import Roles
from costfit.model.fitted import Model
from costfit.support.checks import as_unit
from costfit.support.progress import Listener, Progress, forward_only
from costfit.support.threads import limit_threads
from costfit.tables.options import ReadOptions
from costfit.tasks.catalogue import roles_for
from costfit.tasks.settings import (
    CalibrationName,
    ModelName,
    PenaltyRule,
    Settings,
    SolverName,
    TrainingLoss,
    ValidationName,
)
from costfit.workflow.in_memory import fit_in_memory
from costfit.workflow.request import Request

Columns = Sequence[str] | str


def fit(
    table: Any,
    target: str,
    *,
    positive: Any = None,
    miss_cost: float | str | None = None,
    false_alarm_cost: float | str | None = None,
    event_cost: float | str | None = None,
    action_cost: float | str | None = None,
    prevents: float | str | None = None,
    capacity: float | str | None = None,
    prevalence: float | str | None = None,
    baseline: str | None = None,
    under_cost: float | None = None,
    over_cost: float | None = None,
    loss: str | None = None,
    power: float | None = None,
    exposure: str | None = None,
    interval: float | str | None = None,
    classes: bool = False,
    cost_matrix: Any = None,
    duration: str | None = None,
    horizon: float | None = None,
    competing: Any = None,
    group: str | None = None,
    weight: str | None = None,
    sampling_weight: str | None = None,
    drop: Columns = (),
    categorical: Columns = (),
    numeric: Columns = (),
    unpenalized: Columns = (),
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    all_rows: bool = False,
    date_order: str | None = None,
    model: ModelName = "linear",
    terms: int | None = None,
    increasing: Columns = (),
    decreasing: Columns = (),
    interact: Sequence[str | tuple[str, str]] | str = (),
    l1_ratio: float = 0.0,
    penalty: PenaltyRule = "min",
    folds: int = 10,
    training_loss: TrainingLoss = "auto",
    solver: SolverName = "auto",
    rate: float | None = None,
    decay: float | None = None,
    steps: int | None = None,
    batch_size: int | None = None,
    dropout: float | None = None,
    calibration: CalibrationName = "auto",
    validation: ValidationName = "auto",
    test: Any = None,
    time: str | None = None,
    subgroup: Columns = (),
    cost_unit: str | None = None,
    labels: Any = None,
    seed: int = 0,
    threads: int | None = None,
    cluster: Any = None,
    progress: Listener | None = None,
) -> Result:
    """Tune, calibrate and validate a model of `target`, from a file, a frame or an array.

    The keywords are the flags of `costfit fit`; a cost may name a column. `cluster` also takes a
    Dask client. `progress` is called with the name of the stage and the share of the job that is done.

    >>> result = costfit.fit("stays.csv", target="readmitted", miss_cost=4, group="patient")
    >>> result.save("out")
    """
    given = dict(locals())
    settings = Settings(**{field.name: given[field.name] for field in fields(Settings)})
    roles = Roles(
        target=target,
        positive=positive,
        group=group,
        time=time,
        drop=_names(drop),
        categorical=_names(categorical),
        numeric=_names(numeric),
        subgroup=_names(subgroup),
        baseline=baseline,
    ).weighted_by(weight, sampling_weight)
    roles = roles_for(settings, roles)
    request = Request(
        table,
        roles,
        settings,
        _names(unpenalized),
        test,
        ReadOptions.among(given),
        read_labels(labels),
        as_unit(cost_unit),
    )
    with limit_threads(threads):
        fitted, summary = _run(request, cluster, Progress(forward_only(progress)))
    return Result(summary | {"run": describe_run(as_call(fit, given), seed)}, fitted)


def _run(request: Request, cluster: Any, progress: Progress) -> tuple[Model, dict[str, Any]]:
    if cluster is None and not hasattr(type(request.table), "__dask_graph__"):
        return fit_in_memory(request, progress)
    from costfit.sources.cluster import require_dask

    require_dask()
    from costfit.workflow.on_cluster import fit_on_cluster

    return fit_on_cluster(request, cluster, progress)


def _names(columns: Columns | None) -> tuple[str, ...]:
    return (columns,) if isinstance(columns, str) else tuple(() if columns is None else columns)
