"""The `map` to work with. Light to import, since Dask loads only for a scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.engine.distributed.scheduler import Scheduler
from app.engine.extras import Extra
from app.engine.mapping import Mapper


@contextmanager
def open_mapper(scheduler: Scheduler | None) -> Iterator[Mapper]:
    """The cluster's `map`; without a scheduler, Python's."""
    if scheduler is None:
        yield map
        return
    Extra.CLUSTER.require("A scheduler")

    from app.engine.distributed.connection import connect
    from app.engine.distributed.dispatch import ClusterMapper

    with connect(scheduler) as client:
        yield ClusterMapper(client)
