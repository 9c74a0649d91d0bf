"""Links: the scale on which a model adds up its terms."""

from collections.abc import Callable
from typing import Literal

import numpy as np
from msgspec import Struct

from costfit.support.arrays import Floats
from costfit.support.numerics import bounded_exp, logit, sigmoid, softmax

LinkName = Literal["identity", "logit", "log", "softmax", "hazard"]


class Link(Struct, frozen=True):
    name: LinkName
    to_score: Callable[[Floats], Floats]
    to_prediction: Callable[[Floats], Floats]
    scale: str
    """What a score is, in words."""
    ratio: str = ""
    """What exp(effect) is called; empty where effects add to the prediction itself."""
    multiplies: str = ""
    """What that ratio multiplies, as it stands before the target's name."""
    gives_shares: bool = False
    """Whether predictions lie between 0 and 1, and are shown as percentages."""


IDENTITY = Link("identity", np.asarray, np.asarray, "prediction")
LOGIT = Link("logit", logit, sigmoid, "log odds", "odds ratio", "the odds of ", gives_shares=True)
LOG = Link("log", np.log, bounded_exp, "logarithm of the prediction", "ratio", "the expected ")
SOFTMAX = Link("softmax", np.log, softmax, "class's score", "relative odds", "the relative odds of ", True)
HAZARD = Link("hazard", np.log, bounded_exp, "log hazard", "hazard ratio", "the hazard of ", True)
LINKS = {link.name: link for link in (IDENTITY, LOGIT, LOG, SOFTMAX, HAZARD)}
