"""What a fit or an audit returns, and the three files that it becomes."""

import os
import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Any

import msgspec

from costfit.model.file import readable_json, to_json
from costfit.model.fitted import Model
from costfit.support.files import write_together
from costfit.support.json_data import plain
from costfit.tasks.catalogue import present

OUTPUT_FILES = ("model.json", "summary.json", "report.html")


@dataclass(frozen=True, repr=False)
class Result:
    """`summary` is the contents of summary.json; `model` predicts."""

    summary: dict[str, Any]
    model: Model

    def __post_init__(self) -> None:
        object.__setattr__(self, "summary", plain(msgspec.to_builtins(self.summary, enc_hook=plain)))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write model.json, summary.json and report.html. On failure, earlier files stay as they were."""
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


def describe_run(command: str, seed: int) -> dict[str, Any]:
    """What it takes to repeat a run."""
    versions = {package: version(package) for package in ("costfit", "numpy", "scipy", "numba", "polars")}
    return {"command": command, "seed": seed, "versions": {**versions, "python": platform.python_version()}}


def as_call(function: Callable[..., Result], given: Mapping[str, Any]) -> str:
    """A call as it could be typed again, without its defaults. A frame or a client stands as its keyword."""
    arguments = []
    for name, parameter in signature(function).parameters.items():
        value = str(given[name]) if isinstance(given[name], os.PathLike) else given[name]
        is_plain = value is None or isinstance(value, str | int | float | list | tuple)
        if name != "progress" and not (is_plain and value == parameter.default):
            arguments.append(f"{name}={repr(value) if is_plain else name}")
    return f"costfit.{function.__name__}({', '.join(arguments)})"
