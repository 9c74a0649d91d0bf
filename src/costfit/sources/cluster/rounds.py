"""One round over the network: a function is mapped over every shard, and the results are summed in a tree.

Tasks carry no state. Each is sent, by preference, to the worker that last ran its shard and so has it on
disk. If that worker is lost, Dask runs the task elsewhere, and the rows are read again.
"""

import operator
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import reduce
from typing import Any
from uuid import uuid4

from distributed import Client, Future, KilledWorker, get_worker
from distributed.protocol.pickle import dumps
from msgspec import Struct, field
from msgspec.structs import replace

from costfit.errors import CostfitError
from costfit.sources.cluster import scratch
from costfit.sources.cluster.connection import address_of, connect
from costfit.support.threads import Item, on_one_thread

Add = Callable[[Any, Any], Any]

FAN_IN = 8  # results summed by one task, so that no process receives those of all shards


class Traffic(Struct):
    """A job's use of the network. Bytes are those of functions and results, without Dask's own messages."""

    rounds: int = 0
    bytes_sent: int = 0
    bytes_received: int = 0
    bytes_between_workers: int = 0


class _Answer(Struct, frozen=True):
    """The sum over some shards, pickled. An error in the user's data is returned in `error`, not raised."""

    payload: bytes
    worker: str
    homes: dict[int, str] = field(default_factory=dict)
    moved: int = 0
    error: CostfitError | None = None


class Pool:
    """The workers, for the length of one job."""

    def __init__(self, client: Client) -> None:
        self.client, self.job, self.traffic = client, uuid4().hex, Traffic()
        self._address = address_of(client)
        self.threads: dict[str, int] = client.nthreads()
        turns = range(max(self.threads.values(), default=0))
        slots = [worker for turn in turns for worker, count in self.threads.items() if turn < count]
        self._homes = dict(enumerate(slots))
        self.slots = max(len(slots), 1)

    def add_up(
        self,
        shards: Sequence[Sequence[Item]],
        ask: Callable[[Item], Any],
        add: Add = operator.add,
        then: Callable[[Any], Any] | None = None,
    ) -> Any:
        """The sum of `ask` over all items, in their order. An answer of None is passed over.

        `then` is applied to the sum on a worker, so that only its result comes here.
        """
        return _sum(map(_opened, self._collect(self._submit(shards, ask, add, then))), add)

    def hold(
        self, shards: Sequence[Sequence[Item]], ask: Callable[[Item], Any], then: Callable[[Any], Any]
    ) -> Future:
        """Like `add_up`, but the result stays on a worker, for `visit`."""
        (held,) = self._submit(shards, ask, operator.add, then)
        self._collect([self.client.submit(_receipt, held, pure=False)])
        return held

    def visit(self, held: Future, look: Callable[[Any], Any]) -> Any:
        """Apply `look` to a held result, where it is."""
        self.traffic.rounds += 1
        (answer,) = self._collect([self.client.submit(_visit, self._packed(look), held, pure=False)])
        return _opened(answer)

    def _submit(self, shards: Sequence[Any], ask: Any, add: Add, then: Any) -> list[Future]:
        self.traffic.rounds += 1
        level = [
            self._send(_ask, index, self._packed(self.job, index, shard, ask, add))
            for index, shard in enumerate(shards)
        ]
        stride = 1
        while len(level) > FAN_IN:
            level = [
                self._send(_merge, first * stride, self._packed(add, None), *level[first : first + FAN_IN])
                for first in range(0, len(level), FAN_IN)
            ]
            stride *= FAN_IN
        return level if then is None else [self._send(_merge, 0, self._packed(add, then), *level)]

    def _send(self, task: Callable[..., _Answer], shard: int, *arguments: object) -> Future:
        home = self._homes.get(shard)
        with self._explained():
            return self.client.submit(
                task,
                *arguments,
                key=f"costfit{task.__name__}-{uuid4().hex}",
                workers=home and [home],
                allow_other_workers=bool(home),
            )

    def _packed(self, *question: object) -> bytes:
        packed: bytes = dumps(question)  # unlike pickle's own, it can send a lambda
        self.traffic.bytes_sent += len(packed)
        return packed

    def _collect(self, futures: list[Future]) -> list[_Answer]:
        with self._explained():
            answers: list[_Answer] = self.client.gather(futures)
        for answer in answers:
            if answer.error:
                raise answer.error
            self._homes |= answer.homes
            self.traffic.bytes_received += len(answer.payload)
            self.traffic.bytes_between_workers += answer.moved
        return answers

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise CostfitError(
                f"Several workers died on the same rows, the last at {error.last_worker.address}, likely "
                "for lack of memory. Give each thread more, or write Parquet files with smaller row groups."
            ) from error
        except (CancelledError, Exception) as error:
            if not isinstance(error, CancelledError) and self.client.status == "running":
                raise
            raise CostfitError(
                f"The scheduler at {self._address} stopped answering, or cancelled the job. "
                "Check that it is running, and start again."
            ) from error


@contextmanager
def open_pool(cluster: Any) -> Iterator[Pool]:
    """A pool that leaves nothing behind on the workers."""
    with connect(cluster) as client:
        pool = Pool(client)
        try:
            yield pool
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(scratch.end, pool.job, on_error="ignore")


def add_each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    return [mine + theirs for mine, theirs in zip(first, second, strict=True)]


def _ask(question: bytes) -> _Answer:
    job, index, shard, ask, add = pickle.loads(question)

    def answers() -> Iterator[Any]:
        for item in shard:
            scratch.check_running(job)
            yield ask(item)

    answer = _answer(lambda: _sum(answers(), add))
    return replace(answer, homes={index: answer.worker})


def _merge(question: bytes, *parts: _Answer) -> _Answer:
    add, then = pickle.loads(question)

    def merged() -> Any:
        total = _sum(map(_opened, parts), add)
        return total if then is None else then(total)

    answer = _answer(merged)
    moved = sum(part.moved + len(part.payload) * (part.worker != answer.worker) for part in parts)
    return replace(answer, homes={k: home for part in parts for k, home in part.homes.items()}, moved=moved)


def _receipt(held: _Answer) -> _Answer:
    return replace(held, payload=b"")


def _visit(question: bytes, held: _Answer) -> _Answer:
    (look,) = pickle.loads(question)
    return _answer(lambda: look(_opened(held)))


def _answer(work: Callable[[], object]) -> _Answer:
    worker = get_worker().address
    try:
        return _Answer(pickle.dumps(on_one_thread(work), protocol=5), worker)
    except CostfitError as error:
        return _Answer(b"", worker, error=error)


def _opened(answer: _Answer) -> Any:
    if answer.error:
        raise answer.error
    return pickle.loads(answer.payload)


def _sum(answers: Iterable[Any], add: Add) -> Any:
    given = (answer for answer in answers if answer is not None)
    return reduce(add, given, next(given, None))
