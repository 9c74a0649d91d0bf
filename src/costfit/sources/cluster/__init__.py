"""On a cluster.

- Every worker needs the same version of costfit, and must find the table, and the `--out` of `predict`,
  under the same path.
- Workers keep encoded rows on disk until the job ends. Allow twice their share of the table, in
  `DASK_TEMPORARY_DIRECTORY`. A lost worker's rows are read again, and the model is unchanged.
- A group's fold comes from a hash of its label and the seed, so folds differ from those of one machine.
- `predict` writes a folder of Parquet files, in the input's order. For `--top`, the driver holds two
  numbers a row.

Counts, levels, medians, knots, coefficients and cross-validated losses use every row. These do not, and the
report says which applied:

- Calibration and a capacity's cut-off come from out-of-fold scores in bins of 1/128 log odds, which move no
  risk by over 0.002.
- Held-out metrics, charts, warnings, simple rules, the meaning of columns and Huber's delta come from a
  seeded sample of about 200,000 rows, or of 4 million cells if that is fewer.
- Over 65,536 groups are counted from their hashes, with a standard error of 0.4%.

A sample keeps groups whole. It draws a rare class more densely, and weights it back. The intervals include
its sampling error.
"""

from importlib.util import find_spec

from costfit.errors import CostfitError


def require_dask() -> None:
    """Call this before importing any other module of the package."""
    if not all(map(find_spec, ("dask", "distributed", "pandas"))):
        raise CostfitError("--cluster needs Dask. Install it with: pip install 'costfit[dask]'")
