"""One cluster of two worker processes on loopback, shared by these tests."""

from contextlib import ExitStack

import pytest

from costfit.sources.cluster import layout
from costfit.support.threads import limit_threads

pytest.importorskip("distributed")


@pytest.fixture(scope="package")
def client():
    from costfit.sources.cluster.connection import connect

    with ExitStack() as stack:
        with limit_threads(2):
            started = stack.enter_context(connect("local"))
        yield started


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that a table of a few thousand rows is spread over both workers, in several blocks each."""
    monkeypatch.setattr(layout, "SHARD_CELLS", 1_000)
    monkeypatch.setattr(layout, "BLOCK_CELLS", 8_000)


@pytest.fixture
def write(tmp_path):
    """Write frames as the files of a folder. One frame alone is cut into three."""

    def write(*frames, name="table"):
        (folder := tmp_path / name).mkdir()
        parts = frames if len(frames) > 1 else frames[0].iter_slices(len(frames[0]) // 3 + 1)
        for number, part in enumerate(parts):
            part.write_parquet(folder / f"{number}.parquet")
        return folder

    return write
