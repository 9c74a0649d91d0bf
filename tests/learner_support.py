"""Tuning one learner directly, without the procedure around it."""

import numpy as np
import polars as pl

from costfit.columns.response import Response
from costfit.columns.sample import Sample
from costfit.losses import Logistic, Squared
from costfit.sources.memory import MemorySource
from costfit.support.progress import Progress


def features_of(**columns):
    """Numbers become Float64, with null for NaN, and text becomes an Enum."""
    return pl.DataFrame([_column(name, np.asarray(values)) for name, values in columns.items()])


def _column(name, values):
    if values.dtype.kind in "fiub":
        return pl.Series(name, values.astype(float), nan_to_null=True)
    return pl.Series(name, values.tolist(), pl.Enum(sorted(set(values.tolist()) - {None})))


def source_of(features, y, loss=None, weight=None, group=None, folds=3):
    weight = np.ones(len(y)) if weight is None else np.asarray(weight, dtype=float)
    sample = Sample(features, Response(np.asarray(y, dtype=float)), weight, group)
    return MemorySource(sample, 2 * isinstance(loss, Logistic)).with_folds(folds, seed=0)


def tune(learner, features, y, loss=None, **keywords):
    return learner.tune(source_of(features, y, loss, **keywords), loss or Squared(), Progress())
