"""`costfit.check` and `costfit.update`: a saved model on new rows."""

import os
from pathlib import Path
from typing import Any

import msgspec

from costfit.api.result import Result, check_folder, describe_run
from costfit.errors import CostfitError
from costfit.model.file import readable_json
from costfit.model.fitted import Model, load
from costfit.options.calls import CheckOptions, ReadOptions, UpdateOptions
from costfit.options.declaring import takes
from costfit.report.after_fit.words import words_for
from costfit.support.spelling import suggests_keywords
from costfit.tables.reading import read_table, stream_table
from costfit.workflow.after_fit.check import check_model


class _Updated(Result):
    @suggests_keywords
    def save(self, folder: str | os.PathLike[str]) -> None:
        check_folder(Path(folder), self.summary["command"])
        super().save(folder)

    def _closing_lines(self) -> list[str]:
        return words_for(self.summary).closing_lines()

    def _page(self) -> str:
        from costfit.report.after_fit.page import render_after_fit

        return render_after_fit(words_for(self.summary))

    def _repr_html_(self) -> str:
        from costfit.report import page

        words = words_for(self.summary)
        templates = page.environment((Path(page.__file__).with_name("templates"),))
        return templates.get_template("after_fit_snippet.html").render(s=words.s, w=words)


class _Checked(_Updated):
    """A check changes no model, and so saves none."""

    def _texts(self) -> dict[str, str]:
        return {"summary.json": readable_json(self.summary), "report.html": self._page()}


@takes(CheckOptions)
def check(options: CheckOptions) -> Result:
    """Say whether a model is still fit to use on new rows, which may lack the target.

    The keywords are the flags of `costfit check`. The columns are compared with those of training and,
    where the outcomes are known, the figures with those of validation.

    Returns
    -------
    Result
        Its summary's `status` gives the verdict, and its model is the one that was given.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> old, new = (simulate_cohort(seed, rows=1000).select("age", "readmitted") for seed in (0, 1))
    >>> model = costfit.fit(old, "readmitted", miss_cost=4, validation="none").model
    >>> costfit.check(model, new).summary["status"]
    'fine'
    """
    model = _as_model(options.model)
    batches = stream_table(
        options.table, wanted=list(model.schema.inputs), **vars(ReadOptions.among(options))
    )
    summary = msgspec.structs.replace(
        check_model(model, batches, options.time, options), run=describe_run("check", options)
    )
    return _Checked._of(summary, model)


@takes(UpdateOptions)
def update(options: UpdateOptions) -> Result:
    """Recalibrate a model on new rows that have the target. Its effects stay as they are.

    The keywords are the flags of `costfit update`. The score gets a new intercept, or a new slope too, only
    where the new rows show that this is better.

    Returns
    -------
    Result
        Its model is the new one.

    References
    ----------
    Vergouwe and others (2017). A closed testing procedure to select an appropriate method for updating
    prediction models. Statistics in Medicine 36.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> old, new = (simulate_cohort(seed, rows=1000).select("age", "readmitted") for seed in (0, 1))
    >>> model = costfit.fit(old, "readmitted", miss_cost=4, validation="none").model
    >>> costfit.update(model, new).model.predict(new).columns
    ['risk', 'flag']
    """
    from costfit.workflow.after_fit.update import update_model  # late, so that `check` loads no compiler

    model = _as_model(options.model)
    rows = read_table(options.table, wanted=list(model.schema.inputs), **vars(ReadOptions.among(options)))
    updated, summary = update_model(model, rows, options.seed, options)
    summary = msgspec.structs.replace(summary, run=describe_run("update", options))
    return _Updated._of(summary, updated)


def _as_model(given: Any) -> Model:
    if isinstance(given, str | os.PathLike):
        return load(given)
    if isinstance(
        model := getattr(given, "model_", given.model if isinstance(given, Result) else given), Model
    ):
        return model
    raise CostfitError(
        f"The model is a {type(given).__name__}. Give a costfit model, or the path of a model.json."
    )
