"""What the training rows of several classes show: a column that gives the class, and rare classes."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from costfit.assess.diagnostics import LEAK_ADVICE, MIN_CASES, leak_notices
from costfit.assess.judgement import Sections
from costfit.assess.sample_size import Requirement, rule_of_thumb
from costfit.assess.tallies import level_codes
from costfit.columns.response import Response
from costfit.columns.sample import Census, Sample
from costfit.errors import Notice, Place
from costfit.model.predictor import Predictor
from costfit.support.wording import count, listed, percent
from costfit.tables.cells import quote
from costfit.tasks.classes.cells import cells_of, class_weights, cuts_of
from costfit.tasks.task import Diagnostics

LEAK_SHARE = 0.97  # of the classes' variance; petal width explains 0.9 of the species of an iris


@dataclass(frozen=True)
class ClassDiagnostics(Diagnostics):
    labels: tuple[str, ...]
    matrix_was_turned: bool

    def leaks(self, sample: Sample, grouped: bool) -> list[Notice]:
        return leak_notices(sample, partial(_class_leak, sample=sample))[0]

    def sample_size(self, census: Census, parameters: int, size: str) -> Requirement:
        others = census.classes - 1
        return rule_of_thumb(census, parameters * others, f"{size} in each of {others} contrasts of classes")

    def examine(
        self, sample: Sample, model: Predictor, census: Census, folds: int
    ) -> tuple[Sections, list[Notice]]:
        notices = []
        if self.matrix_was_turned:
            message = "The cost matrix was turned: its rows were read as what is predicted or done."
            advice = 'If they are the true classes, write "true" in its corner.'
            notices.append(Notice("turned_matrix", message, advice))
        counted = zip(self.labels, census.class_cases, strict=True)
        if rare := [f"{quote(label)} has {count(cases)}" for label, cases in counted if cases < folds]:
            message = (
                f"Some of the {folds} folds have no case of a class, so its risks are rough: {listed(rare)}."
            )
            advice = "Merge such a class with another, or collect more rows."
            notices.append(Notice("rare_class", message, advice))
        return {}, notices

    def as_one_number(self, sample: Sample) -> Sample:
        return replace(sample, response=Response((sample.y == sample.classes - 1).astype(float)), classes=0)


def _class_leak(column: pl.Series, sample: Sample) -> list[Notice]:
    if column.dtype == pl.Float64:
        cell = cells_of(
            column.to_numpy(), cuts_of(column.to_numpy(), sample.weight, min(len(sample) // 5, 200))
        )
    else:
        cell = level_codes(column)[0]
    counts, cases = class_weights(cell, sample), np.maximum(sample.cases, 1).sum()
    counts = counts[counts.any(axis=1)]
    if len(counts) > cases / 2 or cases < MIN_CASES * sample.classes:
        return []
    within, overall = (
        part.sum() - ((part**2).sum(axis=1) / part.sum(axis=1)).sum()
        for part in (counts, counts.sum(axis=0)[None])
    )
    if (share := 1 - within / overall * (cases - 1) / (cases - len(counts))) < LEAK_SHARE:
        return []
    message = (
        f"Column {quote(column.name)} alone all but gives the class: it explains {percent(round(share, 3))} "
        "of it."
    )
    return [Notice("leak", message, LEAK_ADVICE, (Place(column.name),))]
