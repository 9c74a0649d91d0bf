"""`costfit.check` and `costfit.update`: a saved model on new rows."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec

from costfit.api.result import OUTPUT_FILES, Result, as_call, describe_run
from costfit.errors import CostfitError
from costfit.model.file import readable_json
from costfit.model.fitted import Model, load
from costfit.report.after_fit.words import words_for
from costfit.support.wording import listed
from costfit.tables.options import ReadOptions
from costfit.tables.reading import read_table, stream_table
from costfit.workflow.after_fit.check import check_model


def check_folder(folder: Path, command: str) -> None:
    """Refuse to replace files that another command wrote, such as a fit's."""
    names = OUTPUT_FILES if command == "update" else OUTPUT_FILES[1:]
    if not (taken := [name for name in names if (folder / name).is_file()]):
        return
    with suppress(OSError, msgspec.DecodeError):
        if msgspec.json.decode((folder / "summary.json").read_bytes(), type=dict).get("command") == command:
            return
    raise CostfitError(
        f"{folder} holds {listed(taken)}, which costfit {command} did not write and would replace. Choose "
        "another folder."
    )


class _Updated(Result):
    def save(self, folder: str | os.PathLike[str]) -> None:
        check_folder(Path(folder), self.summary["command"])
        super().save(folder)

    def _closing_lines(self) -> list[str]:
        return words_for(self.summary).closing_lines()

    def _page(self) -> str:
        from costfit.report.after_fit.page import render_after_fit

        return render_after_fit(words_for(self.summary))

    def _repr_html_(self) -> str:
        page = self._page()
        style, main = (
            page[page.index(start) : page.index(end)]
            for start, end in (("/*", "</style>"), ("<main", "</body>"))
        )
        return f"<style>{style}</style>{main}"


class _Checked(_Updated):
    """A check changes no model, and so saves none."""

    def _texts(self) -> dict[str, str]:
        return {"summary.json": readable_json(self.summary), "report.html": self._page()}


def check(
    model: Any,
    table: Any,
    *,
    time: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    all_rows: bool = False,
    date_order: str | None = None,
) -> Result:
    """Say whether a model, or the path of one, is still fit to use on these rows. They may lack the target.

    The keywords are the flags of `costfit check`.

    >>> costfit.check("out/model.json", "march.csv").summary["status"]
    """
    given, loaded = dict(locals()), _as_model(model)
    batches = stream_table(table, wanted=list(loaded.schema.inputs), **vars(ReadOptions.among(given)))
    summary = msgspec.structs.replace(
        check_model(loaded, batches, time), run=describe_run(as_call(check, given), 0)
    )
    return _Checked(summary, loaded)  # type: ignore[arg-type]


def update(
    model: Any,
    table: Any,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    separator: str | None = None,
    header: int | None = None,
    all_rows: bool = False,
    date_order: str | None = None,
    seed: int = 0,
) -> Result:
    """Mend a model's calibration on new rows that have the target. The result holds the new model.

    >>> costfit.update("out/model.json", "spring.csv").save("updated")
    """
    given, loaded = dict(locals()), _as_model(model)
    from costfit.workflow.after_fit.update import update_model  # late, so that `check` loads no compiler

    rows = read_table(table, wanted=list(loaded.schema.inputs), **vars(ReadOptions.among(given)))
    updated, summary = update_model(loaded, rows, seed)
    summary = msgspec.structs.replace(summary, run=describe_run(as_call(update, given), seed))
    return _Updated(summary, updated)  # type: ignore[arg-type]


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
