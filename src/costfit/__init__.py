"""costfit: a table and the cost of each mistake in; a calibrated model, a decision and a report out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

import costfit.support.threads  # noqa: F401  (it must see every fork)

if TYPE_CHECKING:
    from costfit.api.after_fit import check, update
    from costfit.api.estimators import CostClassifier, CostRegressor
    from costfit.api.fit import audit, fit
    from costfit.api.scoring import cost_scorer
    from costfit.errors import CostfitError
    from costfit.model.fitted import load
    from costfit.solvers.api import cv_path, solve

__version__ = "0.2.0"
__all__ = [
    "CostClassifier",
    "CostRegressor",
    "CostfitError",
    "audit",
    "check",
    "cost_scorer",
    "cv_path",
    "fit",
    "load",
    "solve",
    "update",
]

# Imported on first use, so that `costfit --help` and `predict` never pay for the compiler.
_HOMES = {
    "CostClassifier": "api.estimators",
    "CostRegressor": "api.estimators",
    "CostfitError": "errors",
    "audit": "api.fit",
    "check": "api.after_fit",
    "cost_scorer": "api.scoring",
    "cv_path": "solvers.api",
    "fit": "api.fit",
    "load": "model.fitted",
    "solve": "solvers.api",
    "update": "api.after_fit",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"costfit.{_HOMES[name]}"), name)
    if name in ("errors", "losses", "plots", "solvers"):
        return import_module(f"costfit.{name}")
    raise AttributeError(f"module 'costfit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
