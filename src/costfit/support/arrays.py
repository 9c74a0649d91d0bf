"""The kinds of array that pass between modules, and arrays as data that JSON can hold."""

import math
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import asdict, replace
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.integer]
Mask = NDArray[np.bool_]


def plain(data: Any) -> Any:
    """The same data in structs, lists, dicts and Python numbers, with None for what is not finite."""
    if isinstance(data, (np.ndarray, np.generic)):
        data = data.tolist()
    if isinstance(data, float):
        return data + 0.0 if math.isfinite(data) else None
    if isinstance(data, Struct):
        return replace(data, **plain(asdict(data)))
    if isinstance(data, dict):
        return {key: plain(value) for key, value in data.items()}
    if isinstance(data, (list, tuple)):
        return [plain(value) for value in data]
    return data
