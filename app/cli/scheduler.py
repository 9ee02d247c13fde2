"""`--scheduler`, for the commands whose work is heavy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

from app.engine.mapping import Mapper
from app.engine.tables.limits import CLUSTER_LIMITS, DEFAULT_LIMITS, Limits

scheduler_option = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Do the work on this Dask cluster, with no limit on the file's size. By default, the "
    "setting CLEARCOHORT_SCHEDULER; '' is this machine.",
)


class Workplace(NamedTuple):
    mapper: Mapper
    limits: Limits


@contextmanager
def open_workplace(address: str | None) -> Iterator[Workplace]:
    """Open it before the file, so that a wrong address does not cost a long read."""
    from dataclasses import replace

    from app.engine.distributed.mapper import open_mapper
    from app.settings import load_settings

    settings = load_settings()
    cluster = (settings if address is None else replace(settings, scheduler=address)).cluster
    with open_mapper(cluster) as mapper:
        yield Workplace(mapper, CLUSTER_LIMITS if cluster else DEFAULT_LIMITS)
