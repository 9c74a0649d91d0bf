"""How much costfit accepts. Input past a limit is refused, with a message that names it.

Rows are limited by memory alone. Before a file is read, and again before a fit starts, the memory needed is
compared with what the machine, its container and `ulimit` leave free. No number may exceed 1e150. A table
written to .xlsx has Excel's limits: 1,048,575 rows, 16,384 columns, and 32,767 characters in a cell.
"""

from pathlib import Path

from costfit.errors import CostfitError

MAX_COLUMNS = 50_000
"""Columns of a table."""
MAX_LEVELS = 200_000
"""Levels of one category."""
MAX_CLASSES = 50
"""Classes of a target, and the actions of a cost matrix."""
MAX_CELL_CHARACTERS = 131_072
"""Characters in a cell of a text file."""
MAX_ROW_CHARACTERS = 16 * 2**20
"""Characters in a row of a text file."""
MAX_WORKBOOK_BYTES = 2 * 2**30
"""A workbook, unpacked."""
MAX_SHEET_CELLS = 50_000_000
"""Cells in the rectangle from a sheet's first cell to its last, empty ones included."""
MAX_PACKING_RATIO = 500
"""Times its own size that a .gz file may unpack to."""
FREE_UNPACKED_BYTES = 64 * 2**20
"""A .gz file may unpack to this much however small it is; beyond, the ratio holds."""
MAX_MODEL_BYTES = 256 * 2**20
"""A model.json."""
FEWEST_PEOPLE = 3
"""For whom a level, a label or a word may be written to a saved file. Fewer could be told who they are."""

_CGROUP_FILES = (  # the limit, the use, and the name under which memory.stat lists cache that can be freed
    ("memory.max", "memory.current", "inactive_file"),
    ("memory/memory.limit_in_bytes", "memory/memory.usage_in_bytes", "total_inactive_file"),
)
_CGROUP_ROOT = Path("/sys/fs/cgroup")
_NEGLIGIBLE_BYTES = 16 * 2**20


def check_memory(needed_bytes: float, what: str, advice: str = "") -> None:
    """Refuse a step, named by `what` ("Reading a.csv"), that needs more memory than is free."""
    if needed_bytes > _NEGLIGIBLE_BYTES and needed_bytes > (free := available_memory()):
        raise CostfitError(
            f"{what} needs about {describe_size(needed_bytes)} of memory, and {describe_size(free)} is free. "
            + (advice or "Use fewer rows or columns, a larger machine, or Parquet files with --cluster.")
        )


def available_memory() -> int:
    """Bytes that this process can still take: the least that the machine, its container and ulimit allow."""
    import psutil

    process = psutil.Process()
    free = [psutil.virtual_memory().available, *_free_in_container()]
    if hasattr(psutil, "RLIMIT_AS"):
        cap, _ = process.rlimit(psutil.RLIMIT_AS)
        if cap != psutil.RLIM_INFINITY:
            free.append(cap - process.memory_info().vms)
    return max(0, min(free))


def describe_size(size: float) -> str:
    return f"{size / 2**30:,.1f} GB" if size >= 2**30 else f"{size / 2**20:,.0f} MB"


def check_columns(count: int, table: str) -> None:
    if count > MAX_COLUMNS:
        raise CostfitError(
            f"{table} has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer, or pass a matrix to costfit.cv_path."
        )


def _free_in_container() -> list[int]:
    free = []
    for limit, used, cache in _CGROUP_FILES:
        try:
            room = int((_CGROUP_ROOT / limit).read_text()) - int((_CGROUP_ROOT / used).read_text())
            lines = (_CGROUP_ROOT / used).with_name("memory.stat").read_text().splitlines()
            free.append(room + int(dict(line.split() for line in lines).get(cache, 0)))
        except (OSError, ValueError):  # no such container, or the limit is "max"
            continue
    return free
