"""Starting a cluster on this machine, or joining the user's own."""

import logging
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib.machinery import ModuleSpec
from importlib.metadata import version
from typing import Any

import dask
from distributed import Client, LocalCluster, default_client
from distributed.deploy.utils import nprocesses_nthreads

from costfit.errors import CostfitError
from costfit.support.threads import thread_count
from costfit.tables.cells import quote

CONNECT_SECONDS = 10.0  # a running scheduler answers at once, so a wrong address should fail soon
FIRST_WORKER_SECONDS = 60.0  # workers may still be starting

_LOOPBACK = "127.0.0.1"
_WORKER_ENVIRONMENT = {
    "POLARS_MAX_THREADS": "1",
    # Dask's own setting hands every large array back to the system, which then faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
}


@contextmanager
def connect(cluster: Any) -> Iterator[Client]:
    """A client with workers. What is started or opened here is closed; the user's own client stays open.

    `cluster` is "local", an address or a client. None stands for the current client, if there is one.
    """
    if cluster is None:
        cluster = "local"
        with suppress(ValueError):
            cluster = default_client()
    with ExitStack() as stack:
        if isinstance(cluster, Client):
            client = cluster
        elif cluster == "local":
            client = stack.enter_context(_local())
        else:
            client = stack.enter_context(_join(getattr(cluster, "scheduler_address", cluster)))
        _check_workers(client)
        yield client


def address_of(client: Client) -> str:
    return str(getattr(client.scheduler, "address", "its address"))


@contextmanager
def _local() -> Iterator[Client]:
    processes, threads = nprocesses_nthreads(thread_count())
    while processes * threads > thread_count():
        processes -= 1
    spawning = dask.config.get("distributed.nanny.pre-spawn-environ") | _WORKER_ENVIRONMENT
    settings = {
        "distributed.nanny.pre-spawn-environ": spawning,
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
        "distributed.worker.profile.enabled": False,
    }
    with (
        dask.config.set(settings),
        _environment_restored([*spawning, "PYTHONHASHSEED"]),
        _main_hidden(),
        tempfile.TemporaryDirectory(
            prefix="costfit-", dir=dask.config.get("temporary-directory", None), ignore_cleanup_errors=True
        ) as folder,
        LocalCluster(
            n_workers=processes,
            threads_per_worker=threads,
            processes=True,
            host=_LOOPBACK,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            local_directory=folder,
            silence_logs=logging.CRITICAL,
        ) as started,
        Client(started, set_as_default=False) as client,
    ):
        yield client


@contextmanager
def _environment_restored(names: list[str]) -> Iterator[None]:
    """Dask sets the workers' variables in this process, and would leave them there."""
    before = {name: os.environ[name] for name in names if name in os.environ}
    try:
        yield
    finally:
        for name in names:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def _main_hidden() -> Iterator[None]:
    """A new process runs its parent's script again, unless that claims to be a module named __main__.

    Workers need nothing from it, and a script without a main guard would start clusters without end.
    """
    main = sys.modules["__main__"]
    spec, main.__spec__ = getattr(main, "__spec__", None), ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec


class _TimedClient(Client):
    """Dask's own timeout leaves out the handshake, so a port that accepts and stays silent would hang it."""

    def start(self, **kwargs: Any) -> None:
        super().start(callback_timeout=1.5 * CONNECT_SECONDS, **kwargs)


def _join(address: object) -> Client:
    advice = "Give --cluster the word local, or a running scheduler's address such as tcp://10.0.0.5:8786."
    if not isinstance(address, str) or ":" not in address:
        raise CostfitError(f"{quote(address)} is not the address of a Dask scheduler. {advice}")
    try:
        return _TimedClient(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise CostfitError(f"{quote(address)} cannot be used as an address ({error}). {advice}") from error
    except OSError as error:
        raise CostfitError(
            f"No Dask scheduler answered at {quote(address)} within {CONNECT_SECONDS:g} seconds. {advice}"
        ) from error


def _check_workers(client: Client) -> None:
    if client.status != "running":
        raise CostfitError("The Dask client is closed. Give one that is connected, or cluster='local'.")
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        raise CostfitError(
            f"The scheduler at {address_of(client)} had no workers for {FIRST_WORKER_SECONDS:g} seconds. "
            f"Start some with: dask worker {address_of(client)}"
        ) from error

    def installed() -> str:  # nested, so that it is sent whole to a worker that cannot import this module
        try:
            return f"costfit {version('costfit')}"
        except ImportError:
            return "no costfit"

    ours = version("costfit")
    for worker, found in client.run(installed, on_error="ignore").items():
        if found != f"costfit {ours}":
            raise CostfitError(
                f"The worker at {worker} has {found}, and this is costfit {ours}. "
                f"Install 'costfit[dask]=={ours}' on every worker."
            )
