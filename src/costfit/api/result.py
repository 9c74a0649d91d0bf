"""What a fit or an audit returns, and the three files that it becomes."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec

from costfit.errors import CostfitError
from costfit.model.file import readable_json, to_json
from costfit.model.fitted import Model
from costfit.options.declaring import options_of
from costfit.report.summary import RunSection
from costfit.support.arrays import plain
from costfit.support.files import write_together
from costfit.support.wording import listed
from costfit.tasks.catalogue import present

OUTPUT_FILES = ("model.json", "summary.json", "report.html")


@dataclass(frozen=True, repr=False)
class Result:
    """What `fit`, `audit`, `check` and `update` return. It prints as sentences; a notebook shows its report.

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

    @classmethod
    def _of(cls, summary: msgspec.Struct, model: Model) -> Self:
        return cls(plain(msgspec.to_builtins(summary, enc_hook=plain)), model)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json, summary.json and report.html. On failure, earlier files stay as they were.

        Parameters
        ----------
        folder : str or path
            It is made if it does not exist. A check writes no model.json.

        Examples
        --------
        >>> result.save("out")  # doctest: +SKIP
        """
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
        from costfit.report.page import render  # matplotlib is slow to import

        return render(present(self.summary))

    def _texts(self) -> dict[str, str]:
        """The text of each output file, by name."""
        texts = to_json(self.model), readable_json(self.summary), self._page()
        return dict(zip(OUTPUT_FILES, texts, strict=True))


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
