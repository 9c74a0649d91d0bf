"""The models that can be asked for by name: what each needs and offers, and how its learners are made.

The command reads this before any fit, so a learner's code is imported only when the learner is made.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from costfit.errors import CostfitError, Notice, Refusal

if TYPE_CHECKING:
    from costfit.learners.penalised import PenaltyChoice
    from costfit.learners.protocol import Learner, Shape

# Above this many cases, trees may merge the folds into three, and validation cannot rest on their refits.
MANY_CASES = 20_000

_GET_TREES = "Install it with: pip install 'costfit[trees]'"


class ModelKind(Struct, frozen=True):
    """One value of --model."""

    learners: Callable[..., list[Learner]]
    """Those that compete, simplest first, from a penalty, a shape, a seed and its `keywords` by name."""
    keywords: tuple[str, ...] = ()
    """The options that are its own. A model that does not list one has no use for it."""
    refuses: tuple[Refusal, ...] = ()
    only_for: tuple[str, str] | None = None
    """The name of the one task that it serves, and the reason."""
    on_cluster: bool = False
    """Whether it learns from sums over all rows, and so need not hold them in memory."""
    penalised: bool = True
    """Whether --penalty, --l1-ratio, --unpenalized and --solver have an effect."""
    additive: bool = False
    """Whether it is linear in a basis. It then extends a trend, and takes one-hot columns as a category."""
    curves: bool = True
    """Whether a number's effect may bend. If not, the fit is checked for underfitting."""
    references: tuple[str, ...] = ()
    """Models that are validated beside it, to show what it gives up, and are never chosen."""
    flexible: bool = False
    """Whether it can follow the risk everywhere at once, and so gains nothing from weighing the costs."""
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


def _no_directions(reason: str) -> tuple[Refusal, ...]:
    advice = "Give --model linear, splines, trees or blend."
    return Refusal("increasing", reason, advice), Refusal("decreasing", reason, advice)


_NO_BANDS = Refusal(
    "bands", "it gives each number a shape of its own", "Give --model linear, or leave it out."
)

MODELS: Mapping[str, ModelKind] = {
    "linear": ModelKind(_linear, on_cluster=True, additive=True, curves=False),
    "splines": ModelKind(_splines, refuses=(_NO_BANDS,), on_cluster=True, additive=True),
    "trees": ModelKind(
        _trees,
        refuses=(Refusal("interact", "trees find their own interactions"), _NO_BANDS),
        penalised=False,
        flexible=True,
    ),
    "network": ModelKind(
        _network,
        keywords=("dropout", "rate", "steps", "batch_size"),
        refuses=(
            *_no_directions("its layers can turn any column round"),
            Refusal("interact", "it finds its own interactions"),
            Refusal("decay", "its rate falls to 0 over its --steps"),
            _NO_BANDS,
        ),
        penalised=False,
        flexible=True,
    ),
    "blend": ModelKind(_blend, refuses=(_NO_BANDS,), flexible=True, tries_trees=True),
    "points": ModelKind(
        _points,
        keywords=("terms",),
        refuses=(
            *_no_directions("its search takes a condition with either sign"),
            Refusal("interact", "each line of a card asks about one column"),
            _NO_BANDS,
        ),
        only_for=("outcome", "its search and its card are for the log odds of one event"),
        penalised=False,
        references=("linear",),
    ),
    "auto": ModelKind(_auto, refuses=(_NO_BANDS,), tries_trees=True),
}


def learners_for(
    model: str, penalty: PenaltyChoice, shape: Shape, seed: int, **keywords: Any
) -> list[Learner]:
    """The learners that compete under a name. `keywords` are the model's own."""
    return MODELS[model].learners(penalty, shape, seed, **keywords)


def references_for(model: str) -> list[Learner]:
    """The learners of a model's references, with their default settings."""
    from costfit.learners.penalised import PenaltyChoice
    from costfit.learners.protocol import Shape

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
