"""What several test modules share."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED_DATA = ROOT.parent / "shared" / "data"

needs_shared_data = pytest.mark.skipif(not SHARED_DATA.is_dir(), reason="the real tables are not here")


def table_a():
    """80 rows: 10 of 40 are positive at x = 0, and 30 of 40 at x = 1. The slope is ln 9."""
    return pl.DataFrame({"x": np.repeat([0.0, 1.0], 40), "y": np.repeat([1, 0, 1, 0], [10, 30, 30, 10])})
