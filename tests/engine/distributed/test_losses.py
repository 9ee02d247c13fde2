"""Workers and schedulers that are absent, fail or die."""

import socket
import subprocess
import sys
import time
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pytest

from app.engine.distributed.mapper import open_mapper
from app.engine.distributed.scheduler import Scheduler
from app.engine.errors import InputError
from benchmarks.loopback_cluster import LoopbackCluster
from tests.support.server import wait_for

parcels = pytest.importorskip("app.engine.distributed.parcels", reason="no cluster extra")
pytest.importorskip("distributed", reason="no cluster extra")

SPILL_EVERYTHING = {"DASK_DISTRIBUTED__WORKER__MEMORY__TARGET": "0.000000001"}


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.setattr("app.engine.distributed.connection.FIRST_WORKER_SECONDS", 120)
    with LoopbackCluster(tmp_path, settings=SPILL_EVERYTHING) as cluster:
        yield cluster


def test_an_absent_scheduler_is_told_in_one_line_before_the_file_is_read(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        command = ["repair", "absent.csv", "--out", tmp_path / "new.csv", "--scheduler", address]
        ended = subprocess.run(
            [sys.executable, "-m", "app.cli", *command], capture_output=True, text=True, timeout=60
        )
    assert ended.returncode == 2
    [line] = ended.stderr.splitlines()
    assert line.startswith(f"Error: No Dask scheduler answered at {address}")


def test_the_port_of_a_silent_service_is_not_waited_on(monkeypatch):
    monkeypatch.setattr("app.engine.distributed.connection.CONNECT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as other:
        scheduler = Scheduler(f"127.0.0.1:{other.getsockname()[1]}")
        with pytest.raises(InputError, match="No Dask scheduler answered"):
            open_mapper(scheduler).__enter__()


def test_a_killed_worker_loses_no_result_and_leaves_no_patient_behind(cluster, tmp_path):
    first = cluster.add_worker("first", "--no-nanny", "--memory-limit", "2GB")
    names = [f"Ada Quillfeather {number}" for number in range(12)]
    with open_mapper(Scheduler(cluster.address)) as mapper:
        with pytest.raises(ValueError, match="Quillfeather"):
            list(mapper(float, names[:1]))
        results = mapper(str.swapcase, names)
        found = [next(results)]

        def spilled():
            return [path for path in tmp_path.rglob("storage/*") if path.stat().st_size]

        time.sleep(0.2)  # For the collected results' files to go.
        wait_for(spilled, what="a result to be spilled")
        cluster.kill(first)
        cluster.add_worker("second", "--no-nanny")
        found += results
    assert found == [name.swapcase() for name in names]
    for path in (path for path in tmp_path.rglob("*") if path.is_file()):
        with suppress(FileNotFoundError):  # The living worker removes what was collected.
            assert b"quillfeather" not in path.read_bytes().lower()


def test_a_cluster_that_cannot_work_says_so_and_does_not_hang(cluster, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("app.engine.distributed.connection.FIRST_WORKER_SECONDS", 0.2)
        with pytest.raises(InputError, match="has no workers"):
            open_mapper(Scheduler(cluster.address)).__enter__()

    monkeypatch.setattr("app.engine.distributed.dispatch._POLL_SECONDS", 0.1)
    monkeypatch.setattr("app.engine.distributed.dispatch.WORKERLESS_SECONDS", 0.3)
    monkeypatch.setattr("app.engine.distributed.connection.CONNECT_SECONDS", 1)
    worker = cluster.add_worker("only", "--no-nanny")
    with open_mapper(Scheduler(cluster.address)) as mapper:
        cluster.kill(worker)
        with pytest.raises(InputError, match="lost all its workers"):
            list(mapper(abs, [1]))
        cluster.kill(cluster.scheduler)
        with pytest.raises(InputError, match="connection to the Dask scheduler was lost"):
            list(mapper(abs, [1]))


def test_a_few_rows_travel_without_the_rest_of_their_table():
    table = pa.table({"glucose": np.random.default_rng(0).random(100_000)})
    assert len(parcels.pack(table.slice(500, 10))) < 1000
