"""The models that can be asked for by name: what each needs and offers, and how its learners are made.

The command reads this before any fit, so a learner's code is imported only when the learner is made.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal

from costfit.errors import CostfitError, Notice

if TYPE_CHECKING:
    from costfit.learners.penalised import PenaltyChoice
    from costfit.learners.protocol import Learner
    from costfit.learners.shape import Shape

ModelName = Literal["linear", "splines", "trees", "network", "blend", "points", "auto"]
Feature = Literal["directions", "interactions", "cluster"]

_GET_TREES = "Install it with: pip install 'costfit[trees]'"


@dataclass(frozen=True)
class ModelKind:
    """One value of --model."""

    learners: Callable[..., list[Learner]]
    """Those that compete, simplest first, from a penalty, a shape, a seed and its `options` by name."""
    options: tuple[str, ...] = ()
    """The settings that are its own. A model that does not list one has no use for it."""
    lacks: Mapping[Feature, str] = field(default_factory=dict)
    """What it cannot do, with the reason in words that follow "it"."""
    only_outcomes: bool = False
    """Whether the target must be a yes-or-no outcome."""
    penalised: bool = True
    """Whether --penalty, --l1-ratio, --unpenalized and --solver have an effect."""
    additive: bool = False
    """Whether it is linear in a basis. It then extends a trend, and takes one-hot columns as a category."""
    curves: bool = True
    """Whether a number's effect may bend. If not, the fit is checked for underfitting."""
    references: tuple[ModelName, ...] = ()
    """Models that are validated beside it, to show what it gives up, and are never chosen."""
    tries_trees: bool = False
    """Whether it includes trees where LightGBM loads, and goes on without them elsewhere."""


def _linear(penalty: PenaltyChoice, shape: Shape, seed: int) -> list[Learner]:
    from costfit.learners.linear import LinearLearner

    return [LinearLearner(penalty, shape=shape)]


def _splines(penalty: PenaltyChoice, shape: Shape, seed: int, **options: Any) -> list[Learner]:
    from costfit.learners.splines.learner import SplineLearner

    return [SplineLearner(penalty, shape=shape, **options)]


def _trees(penalty: PenaltyChoice, shape: Shape, seed: int, merges_folds: bool = True) -> list[Learner]:
    if fault := _lightgbm_fault():
        raise CostfitError(f"--model trees needs LightGBM, which {fault}. {_GET_TREES}")
    from costfit.learners.trees.learner import TreeLearner

    return [TreeLearner(seed, shape=shape, merges_folds=merges_folds)]


def _network(penalty: PenaltyChoice, shape: Shape, seed: int, **options: Any) -> list[Learner]:
    from costfit.learners.network.learner import NetworkLearner

    return [NetworkLearner(seed, **options)]


def _points(penalty: PenaltyChoice, shape: Shape, seed: int, terms: int | None = None) -> list[Learner]:
    from costfit.learners.points.learner import DEFAULT_TERMS, PointsLearner

    return [PointsLearner(terms or DEFAULT_TERMS)]


def _auto(penalty: PenaltyChoice, shape: Shape, seed: int) -> list[Learner]:
    # A very stiff spline is a line, and the linear model is already a candidate.
    additive = _linear(penalty, shape, seed) + _splines(penalty, shape, seed, stiffnesses=(1.0,))
    return additive if _lightgbm_fault() else additive + _trees(penalty, shape, seed, merges_folds=False)


def _blend(penalty: PenaltyChoice, shape: Shape, seed: int) -> list[Learner]:
    from costfit.learners.blend.learner import BlendLearner

    members = _auto(penalty, shape, seed)
    if not shape.directions:  # a network cannot be held to one
        members += _network(penalty, shape, seed)
    return [BlendLearner(members, shape=shape)]


_ALL_ROWS = "needs all rows in memory"

MODELS: Mapping[str, ModelKind] = {
    "linear": ModelKind(_linear, additive=True, curves=False),
    "splines": ModelKind(_splines, additive=True),
    "trees": ModelKind(
        _trees, lacks={"interactions": "finds its own", "cluster": _ALL_ROWS}, penalised=False
    ),
    "network": ModelKind(
        _network,
        options=("dropout", "rate", "steps", "batch_size"),
        lacks={
            "directions": "cannot be held to a direction",
            "interactions": "finds its own",
            "cluster": _ALL_ROWS,
        },
        penalised=False,
    ),
    "blend": ModelKind(_blend, lacks={"cluster": _ALL_ROWS}, tries_trees=True),
    "points": ModelKind(
        _points,
        options=("terms",),
        lacks={
            "directions": "cannot be held to a direction",
            "interactions": "has none",
            "cluster": _ALL_ROWS,
        },
        only_outcomes=True,
        penalised=False,
        references=("linear",),
    ),
    "auto": ModelKind(_auto, lacks={"cluster": _ALL_ROWS}, tries_trees=True),
}


def learners_for(
    model: str, penalty: PenaltyChoice, shape: Shape, seed: int, terms: int | None = None, **options: Any
) -> list[Learner]:
    """The learners that compete under a name. Each takes those of `options` that are its own."""
    options["terms"] = terms
    kind = MODELS[model]
    return kind.learners(penalty, shape, seed, **{name: options.get(name) for name in kind.options})


def references_for(model: str) -> list[Learner]:
    """The learners of a model's references, with their default settings."""
    from costfit.learners.penalised import PenaltyChoice
    from costfit.learners.shape import Shape

    names = MODELS[model].references
    return [learner for name in names for learner in learners_for(name, PenaltyChoice(), Shape(), 0)]


def notices_for(model: str, penalty: PenaltyChoice) -> list[Notice]:
    """Where the learners under a name cannot do all that was asked."""
    from costfit.learners.penalised import PenaltyChoice

    if MODELS[model].tries_trees and (fault := _lightgbm_fault()):
        return [Notice("trees_not_tried", f"Trees were not tried: LightGBM {fault}.", _GET_TREES)]
    if not MODELS[model].penalised and penalty != PenaltyChoice():
        message = f"--penalty, --l1-ratio, --unpenalized and --solver had no effect on --model {model}."
        return [Notice("unused_setting", message, "Leave them out, or give --model linear or splines.")]
    return []


def _lightgbm_fault() -> str | None:
    try:
        import_module("lightgbm")
    except ImportError:
        return "is not installed"
    except OSError as error:  # its compiled library needs OpenMP, which not every system has
        return f"does not load ({error})"
    return None
