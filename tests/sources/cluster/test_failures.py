"""Each thing that can go wrong gets a message that names it."""

import logging
import socket
import sys

import dask.dataframe as dd
import pandas as pd
import polars as pl
import psutil
import pytest
from distributed import Client, LocalCluster
from helpers import fit_quickly, mixed_table

from costfit import CostfitError, fit
from costfit.sources.cluster import connection, layout

TABLE = mixed_table(900)


@pytest.fixture
def reserved():
    """A loopback port of this test's own, behind which there is no scheduler."""
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        yield port


def address_of(port):
    return f"tcp://127.0.0.1:{port.getsockname()[1]}"


def bare_cluster(workers):
    """A scheduler and workers in this process, which a test may stop."""
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=False,
        protocol="tcp",
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    )


@pytest.mark.parametrize("listens", [False, True], ids=["refuses", "stays silent"])
def test_a_scheduler_that_does_not_answer(write, reserved, monkeypatch, listens):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 0.3)
    if listens:
        reserved.listen()
    with pytest.raises(CostfitError, match=f"No Dask scheduler answered at .{address_of(reserved)}"):
        fit_quickly(write(TABLE), cluster=address_of(reserved))


def test_a_word_that_is_no_address(write):
    with pytest.raises(CostfitError, match=r"locl.* is not the address"):
        fit_quickly(write(TABLE), cluster="locl")


def test_a_scheduler_without_workers(write, monkeypatch):
    monkeypatch.setattr(connection, "FIRST_WORKER_SECONDS", 0.2)
    with bare_cluster(0) as cluster, pytest.raises(CostfitError, match="had no workers"):
        fit_quickly(write(TABLE), cluster=cluster.scheduler_address)


def test_a_scheduler_that_stops_during_the_fit(write, monkeypatch):
    monkeypatch.setattr(connection, "CONNECT_SECONDS", 1)
    with bare_cluster(1) as cluster:
        address = cluster.scheduler_address

        def stop(stage, done):
            if stage.startswith("Tuning"):
                cluster.close()

        with pytest.raises(CostfitError, match=f"scheduler at {address} stopped"):
            fit_quickly(write(TABLE), cluster=address, progress=stop)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"model": "trees"}, "--model trees is not for a cluster"),
        ({"model": "auto"}, "--model auto is not for a cluster"),
        ({"loss": "absolute"}, "--cluster is not for .* the absolute loss"),
        ({"under_cost": 3}, "--cluster is not for .* the absolute loss"),
        ({"solver": "sgd"}, "--solver sgd is not for a cluster"),
        ({"time": "x"}, "--time is not for a cluster"),
        ({"test": TABLE}, "--test is not for a cluster"),
        ({"sheet": "one"}, "--sheet is not for a cluster"),
    ],
)
def test_what_is_not_supported_is_refused_before_connecting(write, reserved, keywords, message):
    with pytest.raises(CostfitError, match=message):
        fit_quickly(write(TABLE), "q", validation="auto", cluster=address_of(reserved), **keywords)


def test_other_tables_are_refused_before_connecting(tmp_path, reserved):
    TABLE.write_csv(tmp_path / "stays.csv")
    for table, message in [
        (tmp_path / "stays.csv", "reads a Parquet file"),
        (TABLE, "reads a Parquet file"),
        (tmp_path / "absent", "does not exist"),
        (tmp_path, "no Parquet file"),
    ]:
        with pytest.raises(CostfitError, match=message):
            fit_quickly(table, cluster=address_of(reserved))


def test_the_missing_extra_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(CostfitError, match=r"costfit\[dask\]"):
        fit_quickly(write(TABLE), cluster="local")


def test_partitions_whose_columns_disagree(client, write):
    with pytest.raises(CostfitError, match=r"1\.parquet and .*0\.parquet disagree.*ward"):
        fit_quickly(write(TABLE, TABLE.drop("ward")), cluster=client)


@pytest.mark.parametrize("damage", [slice(-200, None), slice(4, 3_000)], ids=["footer", "pages"])
def test_a_damaged_file(client, write, damage):
    folder = write(TABLE)
    content = bytearray((folder / "1.parquet").read_bytes())
    content[damage] = b"\xff" * len(content[damage])
    (folder / "1.parquet").write_bytes(content)
    with pytest.raises(CostfitError, match=r"1\.parquet is damaged"):
        fit_quickly(folder, cluster=client)


def test_a_bad_cell_outside_the_sample_is_named_by_its_file_and_row(client, write, monkeypatch):
    monkeypatch.setattr(layout, "SAMPLE_ROWS", 100)
    bad = TABLE.with_columns(TABLE["x"].clone().scatter(616, float("inf")))
    with pytest.raises(CostfitError, match=r"(?s)(?=.*1\.parquet)(?=.*617)(?=.*'x')"):
        fit_quickly(write(TABLE, bad), cluster=client)


def test_a_table_without_rows(client, write):
    with pytest.raises(CostfitError, match="no rows"):
        fit_quickly(write(TABLE.clear(), pl.DataFrame()), cluster=client)


def test_a_dask_frame_that_cannot_be_computed(client):
    frame = dd.from_pandas(TABLE.to_pandas(), npartitions=2)
    broken = frame.map_partitions(lambda part: part[["absent"]], meta=TABLE.clear().to_pandas())
    with pytest.raises(CostfitError, match=r"partition 0 of the Dask frame.*absent"):
        fit_quickly(broken, cluster=client)


def test_a_local_cluster_listens_on_loopback_alone(client):
    own = psutil.Process()
    sockets = [each for process in (own, *own.children()) for each in process.net_connections()]
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert len(listening) >= 5  # the scheduler, two workers and their nannies
    assert set(listening) == {"127.0.0.1"}


def test_a_second_cluster_in_this_process_does_not_meet_the_first():
    frame = dd.from_pandas(pd.DataFrame({"x": range(40), "y": range(1, 81, 2)}), npartitions=2)
    for _ in range(2):
        with Client(
            processes=False, protocol="tcp", host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as client:
            result = fit(frame, "y", numeric=["x"], penalty=0, validation="none", cluster=client)
        assert result.model.predict({"x": [50]})["prediction"][0] == pytest.approx(101)
