"""The kinds of model that can be asked for by name."""

from importlib import import_module
from typing import Any

from costfit.errors import CostfitError, Notice
from costfit.learners.blend.learner import BlendLearner
from costfit.learners.linear import LinearLearner
from costfit.learners.network.learner import NetworkLearner
from costfit.learners.penalised import PenaltyChoice
from costfit.learners.points.learner import DEFAULT_TERMS, PointsLearner
from costfit.learners.protocol import Learner
from costfit.learners.shape import Shape
from costfit.learners.splines.learner import SplineLearner

_GET_TREES = "Install it with: pip install 'costfit[trees]'"


def learners_for(
    model: str, penalty: PenaltyChoice, shape: Shape, seed: int, terms: int | None = None, **training: Any
) -> list[Learner]:
    """The learners that compete under a name, simplest first. `training` is for a network."""
    if model == "linear":
        return [LinearLearner(penalty, shape=shape)]
    if model == "splines":
        return [SplineLearner(penalty, shape=shape)]
    if model == "points":
        return [PointsLearner(terms or DEFAULT_TERMS)]
    if model == "trees":
        if fault := _lightgbm_fault():
            raise CostfitError(f"--model trees needs LightGBM, which {fault}. {_GET_TREES}")
        return [_trees(seed, shape, merges_folds=True)]
    if model == "network":
        return [NetworkLearner(seed, **training)]
    # A very stiff spline is a line, and the linear model is already a candidate.
    additive: list[Learner] = [
        LinearLearner(penalty, shape=shape),
        SplineLearner(penalty, stiffnesses=(1.0,), shape=shape),
    ]
    kinds = additive if _lightgbm_fault() else [*additive, _trees(seed, shape)]
    if model == "blend":  # a network cannot be held to a direction
        return [BlendLearner(kinds if shape.directions else [*kinds, NetworkLearner(seed)], shape=shape)]
    return kinds


def references_for(model: str) -> list[Learner]:
    """Learners that are validated beside those of a name, to show what it gives up, and are never chosen."""
    return [LinearLearner(PenaltyChoice())] if model == "points" else []


def notices_for(model: str, penalty: PenaltyChoice) -> list[Notice]:
    """Where the learners under a name cannot do all that was asked."""
    if model in ("auto", "blend") and (fault := _lightgbm_fault()):
        return [Notice("trees_not_tried", f"Trees were not tried: LightGBM {fault}.", _GET_TREES)]
    if model in ("trees", "network", "points") and penalty != PenaltyChoice():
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


def _trees(seed: int, shape: Shape, merges_folds: bool = False) -> Learner:
    from costfit.learners.trees.learner import TreeLearner

    return TreeLearner(seed, shape=shape, merges_folds=merges_folds)
