"""Simulated outcomes with known risks, for the tests of judging and of the report."""

import numpy as np
import polars as pl
from msgspec import to_builtins
from msgspec.structs import replace

from costfit.assess.held_out import HeldOut
from costfit.columns.response import Response
from costfit.policies.flagging import Flagging
from costfit.support.numerics import sigmoid
from costfit.tasks.outcome.judging import RiskJudge
from costfit.tasks.quantity.judging import QuantityJudge


def known_risks(rows=2000, seed=0, spread=1.0):
    """Outcomes, and the true log odds that produced them."""
    rng = np.random.default_rng(seed)
    log_odds = rng.normal(-1.5, spread, rows)
    return (rng.random(rows) < sigmoid(log_odds)).astype(float), log_odds


def held_out(y, prediction, weight=None, **others):
    y, prediction = np.asarray(y, float), np.asarray(prediction, float)
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, float)
    return HeldOut(Response(y), weight, prediction, prediction, **others)


def category(values, name="c"):
    values = [None if value is None else str(value) for value in values]
    return pl.Series(name, values, dtype=pl.Enum(sorted(set(values) - {None})))


def codes_of(found):
    """The codes of a list of notices, or of a summary's warnings."""
    return (
        [each["code"] for each in found["warnings"]] if isinstance(found, dict) else [n.code for n in found]
    )


def numbers_in(data, path=""):
    """Every number in nested data, keyed by its path."""
    if not isinstance(data, dict | list):
        return {path: data} if isinstance(data, int | float) else {}
    items = data.items() if isinstance(data, dict) else enumerate(data)
    return {name: leaf for key, value in items for name, leaf in numbers_in(value, f"{path}/{key}").items()}


def judge(rows, policy, quantile=False):
    """The judgement, with its sections as plain data."""
    found = (RiskJudge(policy) if isinstance(policy, Flagging) else QuantityJudge(policy, quantile)).judge(
        rows
    )
    return replace(found, sections=to_builtins(found.sections))
