"""The kinds of target, and the choice among them."""

from functools import reduce
from importlib import import_module
from operator import or_
from pkgutil import iter_modules
from typing import Any

import msgspec

from costfit import tasks
from costfit.columns.roles import Roles
from costfit.options.calls import Settings
from costfit.report.presentation import Presentation
from costfit.support.checks import bad_choice
from costfit.tasks.pairings import refuse_pairings
from costfit.tasks.task import Task

# Each folder's task.py defines TASK, and folders that are not listed follow these. The first task of each
# label serves a target that no flag speaks for, and the last that a flag asks for is chosen.
FOLDERS = ["outcome", "quantity", "amount", "classes", "survival"]


def all_tasks() -> list[type[Task]]:
    folders = dict.fromkeys([*FOLDERS, *(each.name for each in iter_modules(tasks.__path__) if each.ispkg)])
    return [import_module(f"costfit.tasks.{folder}.task").TASK for folder in folders]


def task_for(settings: Settings, label: str, on_cluster: bool = False) -> Task:
    """The task that the flags ask for, or else that of a target read under this label."""
    kinds = all_tasks()
    asked = [kind for kind in kinds if kind.is_asked_for(settings)]
    if not asked and settings.loss is not None:
        raise bad_choice("loss", settings.loss, [name for kind in kinds for name in kind.losses])
    task = (asked[-1] if asked else next(kind for kind in kinds if kind.label == label))(settings)
    refuse_pairings(task, on_cluster)
    return task


def first_task(settings: Settings, on_cluster: bool = False) -> Task:
    """The task by which the table is read, before its target is known. This checks the settings."""
    return task_for(settings, all_tasks()[0].label, on_cluster)


def roles_for(task: Task, target: str) -> Roles:
    """How to read the table. Each role is given by the option of the same name."""
    settings = task.settings
    given = {role: vars(settings)[role] for role in Roles.__struct_fields__ if role in vars(settings)}
    # A date that is held to a direction gives no weekday or month, since those would reverse it.
    roles = Roles(target, trend_only=(*settings.increasing, *settings.decreasing), **given)
    return task.roles(roles.weighted_by(settings.weight, settings.sampling_weight))


def present(summary: dict[str, Any]) -> Presentation:
    """The words, sections and charts of a summary."""
    task = {task.name: task for task in all_tasks()}[summary["target_kind"]]
    return task.presentation(summary)


def summary_schema() -> dict[str, Any]:
    """The JSON Schema of summary.json."""
    return msgspec.json.schema(reduce(or_, (task.presentation.summary_type for task in all_tasks())))
