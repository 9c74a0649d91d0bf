"""The kinds of model that can be asked for by name."""

from costfit.learners.linear import LinearLearner
from costfit.learners.penalised import Penalty
from costfit.learners.protocol import Learner


def learners_for(model: str, penalty: Penalty, seed: int) -> list[Learner]:
    """The learners that compete under a name, simplest first."""
    return [LinearLearner(penalty)]
