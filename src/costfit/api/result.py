"""What a fit or an audit returns, and the files that it becomes."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec
import polars as pl

from costfit.assess.estimates import Number
from costfit.errors import CostfitError
from costfit.model.file import readable_json, to_json
from costfit.model.fitted import Model
from costfit.options.declaring import options_of
from costfit.options.groups import Output
from costfit.options.settings_file import SETTINGS_FILE, Recorded
from costfit.report.summary import EffectLine, RunSection
from costfit.support.arrays import plain
from costfit.support.files import check_output, write_together
from costfit.support.spelling import suggests_keywords
from costfit.support.wording import listed
from costfit.tables.output import as_output
from costfit.tasks.catalogue import present

OUTPUT_FILES = ("model.json", "summary.json", "report.html")


@dataclass(frozen=True, repr=False)
class Result:
    """What `fit`, `audit`, `check` and `update` return. It prints as sentences; a notebook shows the verdict.

    Attributes
    ----------
    summary : dict
        The contents of summary.json. Its `warnings` are those of the run.
    model : Model
        The model that predicts.

    Examples
    --------
    >>> import costfit
    >>> from costfit.demos.cohort import simulate_cohort
    >>> stays = simulate_cohort(rows=600).select("age", "readmitted")
    >>> result = costfit.fit(stays, "readmitted", validation="holdout")
    >>> sorted(result.summary["validation"]["metrics"]["auc"])
    ['high', 'low', 'value']
    """

    summary: dict[str, Any]
    model: Model
    _settings: str | None = field(default=None, compare=False)
    _settings_read: Path | None = field(default=None, compare=False)

    @classmethod
    def _of(cls, summary: msgspec.Struct, model: Model, options: Recorded | None = None) -> Self:
        data = plain(msgspec.to_builtins(summary, enc_hook=plain))
        if options is None:
            return cls(data, model)
        read = None if options.settings is None else Path(options.settings).expanduser().absolute()
        return cls(data, model, options.to_toml(), read)

    @suggests_keywords
    def effects(self, output: Output = "polars") -> Any:
        """The summary's `effects` as a frame, with a row for each term.

        A column that has no coefficient of its own, as in a curve or in trees, follows with its importance.
        An audit, a check and an update fit no effects, and give no rows.

        Parameters
        ----------
        output : {"polars", "pandas"}, default="polars"
            The kind of frame.

        Returns
        -------
        DataFrame
            `term`, `column`, `level`, `reference`, `coefficient` with its 95% interval from `low` to `high`,
            `importance` and `sentence`. Where they apply, also a ratio such as `odds_ratio`, and `of_class`.

        Examples
        --------
        >>> result.effects(output="pandas")  # doctest: +SKIP
        """
        rows = list(self.summary.get("effects", ()))
        seen = {(row["column"], row.get("of_class")) for row in rows}
        for each in (*self.summary.get("curves", ()), *self.summary.get("drivers", ())):
            if (key := (each["column"], each.get("of_class"))) not in seen:
                seen.add(key)
                rows.append(each | {"term": each["column"], "low": None, "high": None})
        schema = {
            each.name: pl.Float64 if each.type == Number else pl.String
            for each in msgspec.structs.fields(EffectLine)
            if each.required or any(row.get(each.name) is not None for row in rows)
        }
        return as_output(pl.DataFrame(rows, schema=schema), output)

    @suggests_keywords
    def metrics(self, output: Output = "polars") -> Any:
        """The summary's `validation.metrics` as a frame. It has no rows if nothing was validated.

        Parameters
        ----------
        output : {"polars", "pandas"}, default="polars"
            The kind of frame.

        Returns
        -------
        DataFrame
            `metric`, `value`, and its 95% interval from `low` to `high`.

        Examples
        --------
        >>> result.metrics(output="pandas")  # doctest: +SKIP
        """
        metrics = self.summary["validation"].get("metrics", {})
        rows = [{"metric": name, **figure} for name, figure in metrics.items()]
        schema = {"metric": pl.String, "value": pl.Float64, "low": pl.Float64, "high": pl.Float64}
        return as_output(pl.DataFrame(rows, schema=schema), output)

    @suggests_keywords
    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json, summary.json, report.html and settings.toml. A failure changes no earlier file.

        Parameters
        ----------
        folder : str or path
            It is made if it does not exist. It may not hold the settings file that this run read. Only a
            fit and an audit write settings.toml, and a check writes no model.json.

        Examples
        --------
        >>> result.save("out")  # doctest: +SKIP
        """
        if self._settings_read:
            check_output(Path(folder), [self._settings_read], [SETTINGS_FILE])
        write_together(Path(folder), self._texts())

    def __repr__(self) -> str:
        warnings = [f"Warning ({each['code']}): {each['message']}" for each in self.summary["warnings"]]
        return "\n".join([*self._closing_lines(), *warnings])

    def _repr_html_(self) -> str:
        from costfit.report.page import render_snippet

        return render_snippet(present(self.summary))

    def _closing_lines(self) -> list[str]:
        return present(self.summary).closing_lines()

    def _page(self) -> str:
        from costfit.report.page import render  # Jinja is slow to import

        return render(present(self.summary))

    def _texts(self) -> dict[str, str]:
        """The text of each output file, by name."""
        texts = to_json(self.model), readable_json(self.summary), self._page()
        settings = {SETTINGS_FILE: self._settings} if self._settings else {}
        return dict(zip(OUTPUT_FILES, texts, strict=True)) | settings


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


def describe_run(function: str, options: Any) -> RunSection:
    """What it takes to repeat a call. Defaults are left out, and a frame stands as its keyword."""
    arguments = []
    for name, option in options_of(type(options)).items():
        value = getattr(options, name)
        value = str(value) if isinstance(value, os.PathLike) else value
        is_plain = value is None or isinstance(value, str | int | float | list | tuple)
        if name != "progress" and not (is_plain and value == option.default):
            arguments.append(f"{name}={repr(value) if is_plain else name}")
    versions = {package: version(package) for package in ("costfit", "numpy", "scipy", "numba", "polars")}
    return RunSection(
        f"costfit.{function}({', '.join(arguments)})",
        getattr(options, "seed", 0),
        {**versions, "python": platform.python_version()},
    )
