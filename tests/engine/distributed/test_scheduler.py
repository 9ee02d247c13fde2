"""Addresses, judged as text. Nothing here connects."""

import socket

import pytest

from app.engine.distributed.mapper import open_mapper
from app.engine.distributed.scheduler import Scheduler
from app.engine.errors import InputError
from app.settings import load_settings


@pytest.mark.parametrize("host", ["dask.example.org", "192.0.2.7", "[2001:db8::7]", "0.0.0.0"])
def test_patient_data_never_leaves_the_machine_unencrypted_by_default(host):
    with pytest.raises(InputError, match="unencrypted"):
        Scheduler(f"tcp://{host}:8786")
    assert not Scheduler(f"tcp://{host}:8786", allow_plain=True).uses_tls


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_loopback_needs_neither_tls_nor_a_scheme(host):
    assert Scheduler(f" {host}:8786/").url == f"tcp://{host}:8786"


@pytest.mark.parametrize(
    "address",
    [
        *("localhost", "8786", "tcp://:8786", "tcp://localhost:port", "http://localhost:8787"),
        *("tcp://localhost:8786/x", "tcp://a@localhost:8786", "tcp://[::1:8786"),
    ],
)
def test_a_malformed_address_is_told_the_right_form(address):
    with pytest.raises(InputError, match="must look like"):
        Scheduler(address)


def test_tls_needs_its_files_and_is_implied_by_them():
    given = {"CLEARCOHORT_SCHEDULER": "tls://dask.example.org:8786"}
    with pytest.raises(InputError, match="CLEARCOHORT_SCHEDULER_CA_FILE"):
        _ = load_settings(given).cluster
    assert Scheduler("dask.example.org:8786", "ca.pem", "own.pem").uses_tls


def test_without_the_extra_only_a_scheduler_asks_for_it(monkeypatch):
    monkeypatch.setattr("app.engine.extras.find_spec", lambda module: None)
    with open_mapper(load_settings({}).cluster) as mapper:
        assert list(mapper(abs, [-1])) == [1]
    with (
        socket.create_server(("127.0.0.1", 0)) as own,
        pytest.raises(InputError, match="cluster extra"),
    ):
        open_mapper(Scheduler(f"127.0.0.1:{own.getsockname()[1]}")).__enter__()
