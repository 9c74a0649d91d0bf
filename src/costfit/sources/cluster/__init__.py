"""The same procedure on a Dask cluster. Rows stay on the workers, and sums come back."""

from importlib.util import find_spec

from costfit.errors import CostfitError


def require_dask() -> None:
    """Call this before importing any other module of the package."""
    if not all(map(find_spec, ("dask", "distributed", "pandas"))):
        raise CostfitError("--cluster needs Dask. Install it with: pip install 'costfit[dask]'")
