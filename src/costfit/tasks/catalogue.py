"""The kinds of target, and the choice among them."""

from dataclasses import replace
from functools import reduce
from importlib import import_module
from operator import or_
from typing import Any

import msgspec

from costfit.columns.roles import Roles
from costfit.errors import CostfitError
from costfit.report.presentation import Presentation
from costfit.tasks.settings import Settings
from costfit.tasks.task import Task

# Folders whose task.py defines TASK. The first of each label serves a target that no flag speaks for.
FOLDERS = [
    "outcome",
    "quantity",
    "amount",
    "classes",
    "survival",
]


def all_tasks() -> list[type[Task]]:
    return [import_module(f"costfit.tasks.{folder}.task").TASK for folder in FOLDERS]


def asked_task(settings: Settings) -> Task | None:
    """The task that the flags choose, if they do. This checks the settings before any table is read."""
    for task in reversed(all_tasks()):
        if task.is_asked_for(settings):
            return task(settings)
    if settings.loss is not None:
        losses = ", ".join(loss for task in all_tasks() for loss in task.losses)
        raise CostfitError(f"--loss is {settings.loss!r}. Give one of {losses}.")
    all_tasks()[0](settings)  # the flags that are left are an outcome's
    return None


def task_for(settings: Settings, label: str) -> Task:
    """The task for a target that was read under this label."""
    return asked_task(settings) or next(task for task in all_tasks() if task.label == label)(settings)


def roles_for(settings: Settings, given: Roles) -> Roles:
    """How to read the table. This checks the settings too."""
    # A date that is held to a direction gives no weekday or month, since those would reverse it.
    given = replace(given, trend_only=(*settings.increasing, *settings.decreasing))
    return (asked_task(settings) or all_tasks()[0](settings)).roles(given)


def present(summary: dict[str, Any]) -> Presentation:
    """The words, sections and charts of a summary."""
    task = {task.name: task for task in all_tasks()}[summary["target_kind"]]
    return task.present(summary)


def summary_schema() -> dict[str, Any]:
    """The JSON Schema of summary.json."""
    return msgspec.json.schema(reduce(or_, (task.presentation.summary_type for task in all_tasks())))
