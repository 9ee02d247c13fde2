"""`map` on a cluster."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any

import dask
from distributed import Client, Future, KilledWorker

from app.engine.distributed.parcels import Parcel, pack, work
from app.engine.errors import InputError
from app.engine.mapping import Part, Result

WORKERLESS_SECONDS = 60  # Time for a lost worker to be started again.
_POLL_SECONDS = 2
_PARTS_A_THREAD = 3  # One being worked on, and enough behind it that no worker waits.
_MOST_BYTES_OUT = 256_000_000
_LOST = "The connection to the Dask scheduler was lost: start it again, then repeat this."


@dataclass(frozen=True)
class ClusterMapper:
    """Only a few parts are out at a time, so no machine of the cluster ever holds the table.

    The scheduler keeps each part until its result is here, and gives a lost worker's to another.
    """

    client: Client

    def __call__(
        self, function: Callable[[Part], Result], parts: Iterable[Part], /
    ) -> Iterator[Result]:
        packed, out = pack(function), deque[tuple[Parcel, Future]]()
        for part in parts:
            parcel = Parcel(packed, pack(part))
            size = len(parcel.function) + len(parcel.part)
            with _losses_explained():
                out.append((parcel, self._submit(parcel)))
                room = min(_PARTS_A_THREAD * max(self._threads(), 1), _MOST_BYTES_OUT // size + 2)
            while len(out) >= room:
                yield self._collect(*out.popleft())
        while out:
            yield self._collect(*out.popleft())

    def _submit(self, parcel: Parcel) -> Future:
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
            return self.client.submit(work, parcel, pure=False)

    def _threads(self) -> int:
        if self.client.status != "running":
            raise InputError(_LOST)
        return sum(self.client.nthreads().values())

    def _collect(self, parcel: Parcel, future: Future) -> Any:
        with _losses_explained():
            reply = self._wait(future)
        return parcel.open(reply)

    def _wait(self, future: Future) -> bytes:
        """Dask itself would wait for ever on a cluster that has no workers left."""
        last_worker = monotonic()
        while monotonic() - last_worker < WORKERLESS_SECONDS:
            try:
                return future.result(timeout=_POLL_SECONDS)
            except TimeoutError:
                last_worker = monotonic() if self._threads() else last_worker
        raise InputError("The Dask cluster has lost all its workers: start one, then repeat this.")


@contextmanager
def _losses_explained() -> Iterator[None]:
    try:
        yield
    except KilledWorker as error:
        raise InputError(
            "Several Dask workers died on the same rows: give each at least 2 GB and one thread."
        ) from error
    except (CancelledError, OSError) as error:
        raise InputError(_LOST) from error
