"""Methods that minimise the objective. Those named here can be passed as `solver`.

`choose` picks the default method, which for a smooth loss is in `newton`. `penalty_grid` lists the penalties
to try, and `cross_validation` scores them. To read how a fit is solved, start at `design.plain`, then
`newton.proximal`. `kernels` are the same sums, compiled, for large tables and for `cv_path`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from costfit.solvers.descent.coordinate import CoordinateDescent
    from costfit.solvers.descent.gradient import GradientDescent, Momentum
    from costfit.solvers.descent.stochastic import StochasticDescent
    from costfit.solvers.least_squares import LeastSquares

__all__ = ["CoordinateDescent", "GradientDescent", "LeastSquares", "Momentum", "StochasticDescent"]

# Imported on first use, so that naming a result's type does not load the compiler.
_HOMES = {
    "CoordinateDescent": "descent.coordinate",
    "GradientDescent": "descent.gradient",
    "LeastSquares": "least_squares",
    "Momentum": "descent.gradient",
    "StochasticDescent": "descent.stochastic",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
