"""Reaching a scheduler, and making sure that its workers can do the work."""

import asyncio
import logging
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version

from distributed import Client, Security, rpc

from app.engine.distributed.scheduler import Scheduler
from app.engine.errors import InputError

CONNECT_SECONDS = 4
FIRST_WORKER_SECONDS = 10
_PACKAGE = "clearcohort"


@contextmanager
def connect(scheduler: Scheduler) -> Iterator[Client]:
    # Dask logs each fault as a traceback, and ours is the one line that says what to do.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    security = _security(scheduler)
    _require_answer(scheduler, security)
    client = Client(
        scheduler.url,
        security=security,
        set_as_default=False,
        direct_to_workers=False,  # So only the scheduler's port need be open to this machine.
    )
    try:
        _require_workers(client, scheduler.url)
        _require_own_version(client, scheduler.url)
        yield client
    finally:
        client.close(timeout=CONNECT_SECONDS)


def _security(scheduler: Scheduler) -> Security:
    if not scheduler.uses_tls:
        return Security(require_encryption=False)
    security = Security(
        require_encryption=True,
        tls_ca_file=scheduler.ca_file,
        tls_client_cert=scheduler.cert_file,
        tls_client_key=scheduler.key_file or None,
    )
    try:
        security.get_connection_args("client")
    except (OSError, ssl.SSLError) as error:
        raise InputError(
            "The scheduler's TLS files cannot be read: CLEARCOHORT_SCHEDULER_CA_FILE, _CERT_FILE "
            "and _KEY_FILE must name PEM files, and the key must be the certificate's."
        ) from error
    return security


def _require_answer(scheduler: Scheduler, security: Security) -> None:
    """Dask's own timeout stops at the connection: on another service's port it waits for ever."""

    async def greet() -> None:
        async with rpc(scheduler.url, connection_args=security.get_connection_args("client")) as it:
            await it.ncores()

    try:
        with ThreadPoolExecutor(1) as thread:  # The caller's own may be running an event loop.
            thread.submit(asyncio.run, asyncio.wait_for(greet(), CONNECT_SECONDS)).result()
    except Exception as error:  # Another service's reply can be misread in any way.
        advice = "is running and shares your certificate authority"
        raise InputError(
            f"No Dask scheduler answered at {scheduler.url}: check that it "
            f"{advice if scheduler.uses_tls else 'is running there, without TLS'}."
        ) from error


def _require_workers(client: Client, url: str) -> None:
    try:
        client.wait_for_workers(1, timeout=FIRST_WORKER_SECONDS)
    except TimeoutError as error:
        raise InputError(f"The scheduler at {url} has no workers: start one.") from error


def _require_own_version(client: Client, url: str) -> None:
    """Other code would give other findings, or none. A worker that has just died is no obstacle."""
    own, found = version(_PACKAGE), client.run(version, _PACKAGE, on_error="return")
    try:
        found[url] = client.run_on_scheduler(version, _PACKAGE)
    except PackageNotFoundError:
        found[url] = None
    for address, theirs in found.items():
        if theirs != own and not isinstance(theirs, OSError):
            raise InputError(f"Install ClearCohort {own} where Dask runs at {address}.")
