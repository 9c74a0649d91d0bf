"""The last step from a score to a prediction. Calibrators are plain data, and are saved in model.json."""

from typing import ClassVar

import numpy as np
from msgspec import Struct

from costfit.support.arrays import Floats
from costfit.support.links import LINKS, LOG, LOGIT, SOFTMAX, Link, LinkName
from costfit.support.numerics import clip_risk, sigmoid, softmax


class _Calibrator(Struct, frozen=True, tag_field="kind", forbid_unknown_fields=True):
    """A map that never reverses a ranking."""

    gives: ClassVar[str] = "risk"

    @property
    def scale(self) -> Link:
        """The link of the scores that it takes."""
        return LOGIT

    @property
    def columns(self) -> dict[str, str]:
        """The columns by which each row's prediction is then multiplied, with the flag that named them."""
        return {}

    def sentences(self) -> list[str]:
        """What it does to the score, for `explain`."""
        return []


class Uncalibrated(_Calibrator, frozen=True, tag="none"):
    """The score is already a log odds."""

    def apply(self, score: Floats) -> Floats:
        return clip_risk(sigmoid(score))


class Platt(_Calibrator, frozen=True, tag="platt"):
    """A logistic curve: the log odds are intercept + slope · (score − centre)."""

    intercept: float
    slope: float
    centre: float

    def __post_init__(self) -> None:
        if self.slope < 0:
            raise ValueError("a calibrator's slope cannot be negative")

    def apply(self, score: Floats) -> Floats:
        return clip_risk(sigmoid(self.intercept + self.slope * (score - self.centre)))

    def sentences(self) -> list[str]:
        return [f"Platt calibration then multiplies the log odds by {self.slope:.4g}."]


class Isotonic(_Calibrator, frozen=True, tag="isotonic"):
    """Straight lines between rising points, and flat beyond the ends."""

    scores: tuple[float, ...]
    risks: tuple[float, ...]

    def __post_init__(self) -> None:
        if not len(self.scores) == len(self.risks) > 0:
            raise ValueError("a calibrator needs scores, and one risk for each")
        if (np.diff(self.scores) < 0).any() or (np.diff([0, *self.risks, 1]) < 0).any():
            raise ValueError("a calibrator's scores must rise, and so must its risks, from 0 to 1")

    def apply(self, score: Floats) -> Floats:
        return np.where(np.isnan(score), np.nan, clip_risk(np.interp(score, self.scores, self.risks)))

    def sentences(self) -> list[str]:
        return ["Isotonic calibration then maps the score to a risk, keeping the order."]


class Offset(_Calibrator, frozen=True, tag="offset"):
    """For a quantity: slope · score + offset, before the link is undone."""

    gives: ClassVar[str] = "value"

    offset: float = 0.0
    link: LinkName = "identity"
    slope: float = 1.0
    never_negative: bool = False
    """Whether a prediction below 0 is raised to 0."""

    @property
    def scale(self) -> Link:
        return LINKS[self.link]

    def apply(self, score: Floats) -> Floats:
        prediction = self.scale.to_prediction(self.slope * score + self.offset)
        return np.maximum(prediction, 0.0) if self.never_negative else prediction

    def sentences(self) -> list[str]:
        sentences = _slope_sentence(self.slope)
        if self.never_negative:
            sentences.append("No training value was below 0, so predictions stop at 0.")
        return sentences


class Rate(_Calibrator, frozen=True, tag="rate"):
    """For a count or an amount: factor · exp(slope · score), for each unit of any exposure."""

    gives: ClassVar[str] = "value"
    never_negative: ClassVar[bool] = True

    factor: float = 1.0
    exposure: str | None = None
    slope: float = 1.0

    def __post_init__(self) -> None:
        if not self.factor > 0:
            raise ValueError("a calibrator's factor must be above 0")

    @property
    def scale(self) -> Link:
        return LOG

    @property
    def columns(self) -> dict[str, str]:
        return {} if self.exposure is None else {self.exposure: "--exposure"}

    def apply(self, score: Floats) -> Floats:
        return self.factor * LOG.to_prediction(self.slope * score)

    def sentences(self) -> list[str]:
        return [
            *_slope_sentence(self.slope),
            *(
                [f"Calibration then multiplies every prediction by {self.factor:.4g}."]
                if self.factor != 1
                else []
            ),
            *[f"The prediction is in proportion to {name}, the exposure." for name in self.columns],
        ]


class Softmax(_Calibrator, frozen=True, tag="softmax"):
    """For several classes: risks in proportion to exp(slope · score + each class's own intercept)."""

    gives: ClassVar[str] = "risks"

    slope: float = 1.0
    intercepts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.slope < 0:
            raise ValueError("a calibrator's slope cannot be negative")

    @property
    def scale(self) -> Link:
        return SOFTMAX

    def apply(self, score: Floats) -> Floats:
        risks = clip_risk(softmax(self.slope * score + (self.intercepts or 0.0)))
        return risks / risks.sum(axis=-1, keepdims=True)

    def sentences(self) -> list[str]:
        return [
            "Divide one class's figure by another's for the change in the odds between the two.",
            *_slope_sentence(self.slope),
        ]


def _slope_sentence(slope: float) -> list[str]:
    return [f"Calibration then multiplies the scores by {slope:.4g}."] if slope != 1 else []


Calibrator = Uncalibrated | Platt | Isotonic | Offset | Rate | Softmax
