"""The task of a saved model, for judging and mending it on new rows."""

from typing import Any

from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.model.fitted import Model
from costfit.options.calls import Settings
from costfit.options.declaring import options_of
from costfit.options.groups import Acting
from costfit.policies.forecasting import Forecasting
from costfit.tables.cells import quote
from costfit.tables.table import Table
from costfit.tasks.catalogue import task_for
from costfit.tasks.task import Task

_OF_THE_LOSS = ("loss", "power", "under_cost", "over_cost")
_OF_THE_ROWS = ("group", "time", "weight", "sampling_weight")


def saved_settings(settings: Settings, roles: Roles) -> dict[str, Any]:
    """What `task_of` and `roles_of` need, and the model's other fields do not hold."""
    weight = "sampling_weight" if roles.surveyed else "weight"
    return {
        **{name: getattr(settings, name) for name in _OF_THE_LOSS},
        **{each.role: each.name for each in roles.reader.companions},
        "group": roles.group,
        "time": roles.time,
        weight: roles.weight,
    }


def task_of(model: Model, seed: int = 0, acting: Acting | None = None) -> Task:
    saved: dict[str, Any] = dict(model.profile.settings) if model.profile else {}
    target, decision, exposure = model.target, model.decision, next(iter(model.calibrator.columns), None)
    if not model.profile and isinstance(decision, Forecasting) and decision.under_cost != decision.over_cost:
        saved = {"under_cost": decision.under_cost, "over_cost": decision.over_cost}
    if model.calibrator.scale.name == "log":
        saved.setdefault("loss", "poisson")
    stated = {
        name: saved[name] for name in options_of(Settings) if name in saved and name not in _OF_THE_ROWS
    }
    held = {
        "exposure": exposure,
        "classes": bool(target.class_labels),
        "duration": target.duration,
        "horizon": target.horizon,
        "competing": target.competing,
        "acted": acting and acting.acted,
        "trial": acting and acting.trial,
    }
    stated |= {name: value for name, value in held.items() if value}
    task = task_for(Settings(**stated, seed=seed), target.task)
    task.policy = decision
    return task


def roles_of(model: Model, task: Task, table: Table, time: str | None = None) -> Roles:
    """Training's groups and weights count where the table has those columns."""
    saved = model.profile.settings if model.profile else {}
    found = {
        role: table.find(name)
        for role in ("group", "weight", "sampling_weight")
        if (name := saved.get(role)) is not None and table.matches(name)
    }
    for role in ("acted", "trial"):
        name = getattr(task.settings, role)
        if name is not None and table.find(name) in table.matches(model.target.name):
            raise CostfitError(f"Column {quote(name)} is the target, so it cannot be given to --{role}.")
    roles = Roles(
        model.target.name, group=found.get("group"), time=None if time is None else table.find(time)
    )
    return task.roles(roles.weighted_by(found.get("weight"), found.get("sampling_weight")))
