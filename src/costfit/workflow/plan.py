"""What the user asked for, and the objects that carry it out."""

import math
from collections.abc import Collection
from functools import partial
from typing import Any, Self

import numpy as np
import polars as pl
from msgspec import Struct
from msgspec.structs import replace

from costfit import solvers
from costfit.columns.encoding import band_names, band_places
from costfit.columns.labels import Labels, read_labels
from costfit.columns.prepare import Prepared
from costfit.columns.roles import Roles
from costfit.columns.sample import Sample
from costfit.columns.schema import CategoryRule, DateRule, NumberRule, PartRule, Schema
from costfit.errors import CostfitError, Notice
from costfit.learners.catalogue import MODELS, learners_for, notices_for
from costfit.learners.penalised import PenaltyChoice, for_judging
from costfit.learners.protocol import Learner, Shape, Source
from costfit.options.calls import AuditOptions, FitOptions, ReadOptions, Settings
from costfit.solvers.problem import Solver
from costfit.tables.cells import quote
from costfit.tables.reading import read_table, share_options
from costfit.tables.table import Table
from costfit.tasks.catalogue import first_task, roles_for, task_for
from costfit.tasks.pairings import SOLVER_KEYWORDS, SOLVERS, solver_keywords
from costfit.tasks.task import Task
from costfit.workflow.pipeline import Job


class Plan(Struct, frozen=True):
    """Everything that the procedure needs besides rows."""

    task: Task
    shape: Shape
    learners: list[Learner]
    notices: list[Notice]
    """What was asked for, and the learners cannot do."""
    indicators: int = 0
    """As in `PenaltyChoice`."""

    @classmethod
    def of(cls, task: Task, shape: Shape, unpenalized: tuple[str, ...] = (), indicators: int = 0) -> "Plan":
        settings = task.settings
        penalty = PenaltyChoice(
            settings.penalty, settings.l1_ratio, unpenalized, _solver(settings), indicators
        )
        own = {name: getattr(settings, name) for name in MODELS[settings.model].keywords}
        learners = learners_for(settings.model, penalty, shape, settings.seed, **own)
        return cls(task, shape, learners, notices_for(settings.model, penalty), indicators)

    def for_validation(self) -> Self:
        """The same method, for models that are judged and not saved."""
        return replace(self, learners=list(map(for_judging, self.learners)))

    @property
    def settings(self) -> Settings:
        return self.task.settings


class Request(Struct, frozen=True):
    """A table, and settings that are known to combine."""

    table: Any
    task: Task
    """The task by which the table is read. Its target may then call for another."""
    roles: Roles
    labels: Labels

    @classmethod
    def of(cls, options: FitOptions | AuditOptions) -> Self:
        settings = Settings.among(options)
        task = first_task(settings, isinstance(options, FitOptions) and options.on_cluster)
        roles, labels = roles_for(task, options.target), read_labels(settings.labels)
        return cls(options.table, task, replace(roles, labels=labels), labels)

    @property
    def settings(self) -> Settings:
        return self.task.settings

    def read(self, *wanted: str) -> Table:
        """The training table, read as the user said."""
        options, _ = share_options(ReadOptions.among(self.settings), self.table, self.settings.test)
        return read_table(self.table, wanted=[self.roles.target, *wanted], **vars(options))

    def read_test(self) -> Table:
        """The test table, read with the options that apply to it."""
        _, options = share_options(ReadOptions.among(self.settings), self.table, self.settings.test)
        return read_table(self.settings.test, wanted=[self.roles.target], **vars(options))

    def plan(self, table: Table, prepared: Prepared) -> Plan:
        """The plan for a table, now that its task and columns are known."""
        unpenalized = tuple(table.find_all(self.settings.unpenalized))
        for name in unpenalized:
            check_in_model("--unpenalized", name, prepared.schema)
        task = task_for(self.settings, prepared.target.task).for_target(prepared.target)
        time = None if self.roles.time is None else table.find(self.roles.time)
        trending = (*unpenalized, *table.find_all(self.roles.numeric))
        return Plan.of(task, read_shape(self.settings, table, prepared.schema, time, trending), unpenalized)

    def job(self, name: str, task: Task, prepared: Prepared, source: Source | None = None) -> Job[Any]:
        """The job for a table that has been read, with the labels of its columns."""
        labels, unused = self.labels.for_columns([column.name for column in prepared.columns])
        prepared = replace(prepared, notices=(*prepared.notices, *unused))
        roles = replace(self.roles, group=prepared.group)
        job: Job[Any] = Job.of(name, task, roles, prepared, labels.with_parts(prepared.schema), source)
        if self.settings.bands:
            names = Table(pl.DataFrame(schema=prepared.schema.names), name)
            job.source.inspect(partial(_check_filled, _bands(self.settings, names, prepared.schema)))
        task, rows = task.with_trial(job.source)
        return replace(job, task=task, source=rows)


def _solver(settings: Settings) -> Solver | None:
    if settings.solver == "auto":
        return None
    names = solver_keywords(settings.solver) & {*SOLVER_KEYWORDS, "seed"}
    options = {name: value for name in names if (value := getattr(settings, name)) is not None}
    solver: Solver = getattr(solvers, SOLVERS[settings.solver])(**options)
    return solver


def read_shape(
    settings: Settings, table: Table, schema: Schema, time: str | None = None, trending: Collection[str] = ()
) -> Shape:
    """The shape that was asked for, or a refusal of what cannot hold. A date's parts count as columns.

    A date keeps its trend untested if it is among `trending` or in the shape, or if there is no penalty.
    """
    table = Table(pl.DataFrame(schema=list(dict.fromkeys([*table.frame.columns, *schema.names]))), table.name)
    directions: dict[str, int] = {}
    for flag, sign, names in (
        ("--increasing", 1, settings.increasing),
        ("--decreasing", -1, settings.decreasing),
    ):
        for name in table.find_all(names):
            check_in_model(flag, name, schema)
            if isinstance(schema.columns[schema.names.index(name)], CategoryRule | PartRule):
                raise CostfitError(
                    f"{flag} names {quote(name)}, which is read as a category, and has no order. Write its "
                    "levels as numbers and give --numeric, or leave the flag out."
                )
            if directions.setdefault(name, sign) != sign:
                raise CostfitError(
                    f"--increasing and --decreasing both name {quote(name)}. Give one of them, or --drop it."
                )
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for given in settings.interact:
        pair = _pair(given, table)
        if pair[0] == pair[1]:
            raise CostfitError(
                f"--interact pairs {quote(pair[0])} with itself. For a curve, give --model splines."
            )
        for name in pair:
            check_in_model("--interact", name, schema)
            if name in directions:
                flag = "--increasing" if directions[name] > 0 else "--decreasing"
                raise CostfitError(
                    f"{flag} and --interact both name {quote(name)}, and a product could reverse it. "
                    "Leave one out, or give --model trees, which finds interactions and keeps directions."
                )
        pairs.setdefault(frozenset(pair), pair)
    bands = _bands(settings, table, schema)
    asked = {*trending, *bands, *directions, *(name for pair in pairs for name in pair)}
    months = {part.date.name: part.name for part in schema.parts if part.part == "month"}
    dates = {
        rule.name: months.get(rule.name)
        for rule in schema.columns
        if (isinstance(rule, DateRule) or rule.name == time)
        and rule.name not in asked
        and settings.penalty != 0
    }
    return Shape(directions, tuple(pairs.values()), dates, time, bands=bands)


def _bands(settings: Settings, table: Table, schema: Schema) -> dict[str, tuple[float, ...]]:
    """Each column of --bands with its cuts, of which it has none where the rows are to choose them."""
    bands: dict[str, tuple[float, ...]] = {}
    for given in map(str, settings.bands):
        is_plain = "=" not in given or table.matches(given)
        written, _, text = (given, "", "") if is_plain else given.rpartition("=")
        name = table.find(written.strip())
        check_in_model("--bands", name, schema)
        if not isinstance(rule := schema.columns[schema.names.index(name)], NumberRule):
            kind, way = "a category", "If its levels are numbers, give --numeric too"
            if isinstance(rule, DateRule):
                kind, way = "a date", "Band a column of years or days in its place"
            raise CostfitError(
                f"--bands names {quote(name)}, which is read as {kind}. {way}, or leave the flag out."
            )
        cuts = () if is_plain else _cuts(given, text)
        if bands.setdefault(name, cuts) != cuts:
            raise CostfitError(f"--bands names {quote(name)} twice, with different cuts. Give it once.")
    return bands


def _cuts(given: str, text: str) -> tuple[float, ...]:
    try:
        cuts = tuple(float(f"{float(each):.15g}") for each in text.split(","))
    except ValueError:
        cuts = ()
    if not (cuts and all(map(math.isfinite, cuts)) and (np.diff(cuts) > 0).all()):
        raise CostfitError(
            f"--bands is {given!r}. Give cuts that rise, as plain numbers with commas between them, as in "
            "age=30,45,60. For round cuts, give the column alone."
        )
    return cuts


def _check_filled(bands: dict[str, tuple[float, ...]], sample: Sample) -> None:
    for name, cuts in bands.items():
        values = sample.features.get_column(name).drop_nulls().to_numpy()
        rows = np.bincount(band_places(cuts, values), minlength=len(cuts) + 1)
        if rows.any() and not rows.all():
            raise CostfitError(
                f"--bands leaves no row of {quote(name)} in the band “{band_names(cuts)[rows.argmin()]}”. "
                f"Its values run from {values.min():g} to {values.max():g}. Leave out a cut."
            )


def check_in_model(flag: str, name: str, schema: Schema) -> None:
    if name not in schema.names:
        raise CostfitError(
            f"{flag} names {name!r}, which is not among the model's columns. Leave the flag out, or bring "
            "the column in with --numeric or --categorical."
        )


def _pair(given: Any, table: Table) -> tuple[str, str]:
    """Two names, or text that is split at the one colon which leaves a column on each side."""
    if isinstance(given, tuple | list) and len(given) == 2:
        return table.find(given[0]), table.find(given[1])
    text = given if isinstance(given, str) else ""
    splits = [(text[:place], text[place + 1 :]) for place, mark in enumerate(text) if mark == ":"]
    if not splits:
        raise CostfitError(
            f"--interact is {given!r}. Give two columns with a colon between them, as in age:ward."
        )
    found = [sum(bool(table.matches(name)) for name in split) for split in splits]
    if found.count(2) > 1:
        raise CostfitError(
            f"--interact {quote(text)} can be split into two columns in more than one way. Rename one, "
            "or in Python give the pair as a tuple."
        )
    first, second = splits[found.index(max(found))]
    return table.find(first), table.find(second)
