"""The sizes of blocks, shards and samples on a cluster. Only the driver reads them."""

BLOCK_CELLS = 4_000_000
"""The most that a worker's thread holds at a time: 32 MB of numbers."""
SHARD_CELLS = 2_000_000
"""The least that is worth a task of its own: a pass over fewer takes less time than a round."""
SAMPLE_ROWS = 200_000
"""Gives an AUC to about ±0.004 with 10% events."""
SAMPLE_CELLS = 4_000_000
"""One worker holds the sample, so it is no larger than a block."""
LEAST_SAMPLE_ROWS = 10_000
"""Keeps the sample of a very wide table large enough to judge a model."""


def sample_rows(columns: int) -> int:
    """How many rows one worker is given to look at."""
    return min(SAMPLE_ROWS, max(SAMPLE_CELLS // columns, LEAST_SAMPLE_ROWS))
