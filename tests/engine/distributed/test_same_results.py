"""A real scheduler and two workers, over TLS, against one process that takes the table whole."""

import re
import shlex
import shutil
import subprocess
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner

from app.cli import main
from app.engine.distributed.mapper import open_mapper
from app.engine.distributed.scheduler import Scheduler
from app.engine.errors import InputError
from app.engine.measures.dictionary import load_dictionary
from app.engine.predict.comparison import Options
from app.engine.predict.link_proposals import propose_links
from app.engine.predict.recipes import Learner
from app.engine.predict.retraining import retrain
from app.engine.predict.shipped import load_shipped
from app.engine.predict.training_rows import Layout, gather_rows
from app.engine.study.choices import Arm, StudyModel, StudyOptions
from app.engine.study.running import run_study
from app.engine.tables.example import example_csv
from app.engine.tables.frames import table_from_frame
from app.engine.tables.limits import Limits
from app.engine.tables.table import Table
from app.settings import load_settings
from benchmarks.loopback_cluster import LoopbackCluster
from tests.support.models import invented_women, with_plain_headers
from tests.support.ward import as_csv, make_ward

pytest.importorskip("distributed", reason="no cluster extra")
dispatch = pytest.importorskip("app.engine.distributed.dispatch", reason="no cluster extra")
MANUAL = Path(__file__).parents[3] / "docs" / "cluster.md"


def certify(folder):
    """By the manual's own command."""
    if not shutil.which("openssl"):
        pytest.skip("openssl is not installed")
    command = re.search(r"^openssl .*", MANUAL.read_text("utf-8"), re.MULTILINE)[0]
    subprocess.run(shlex.split(command), cwd=folder, check=True, capture_output=True)
    return str(folder / "cluster.pem"), str(folder / "cluster.key")


@pytest.fixture(scope="module")
def scheduler(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    pem, key = certify(folder)
    tls = ("--protocol", "tls", "--tls-ca-file", pem, "--tls-cert", pem, "--tls-key", key)
    with LoopbackCluster(folder, tls) as cluster:
        for name in "ab":
            cluster.add_worker(name, "--no-nanny")
        scheduler = Scheduler(cluster.address, pem, pem, key)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("app.engine.distributed.connection.FIRST_WORKER_SECONDS", 120)
            with open_mapper(scheduler) as mapper:
                mapper.client.wait_for_workers(2, timeout=120)
        yield scheduler


@pytest.fixture
def environment(scheduler):
    names = ("", "_CA_FILE", "_CERT_FILE", "_KEY_FILE")
    values = (scheduler.address, scheduler.ca_file, scheduler.cert_file, scheduler.key_file)
    return {f"CLEARCOHORT_SCHEDULER{n}": value for n, value in zip(names, values, strict=True)}


@pytest.fixture
def sent(monkeypatch):
    """Each part that goes to the cluster."""
    parts, pack = [], dispatch.pack

    def recording(thing):
        parts.extend([] if callable(thing) else [thing])
        return pack(thing)

    monkeypatch.setattr(dispatch, "pack", recording)
    return parts


def tables_of(parts):
    return [item for part in parts for item in part if isinstance(item, Table)]


@pytest.fixture
def both_ways(tmp_path, environment, monkeypatch):
    """What a command prints and writes: alone, and then in partitions on the cluster."""

    def run(folder, arguments, **more):
        folder.mkdir()
        monkeypatch.chdir(folder)
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **more)
        assert result.exit_code == 0, result.stderr
        files = {
            path.name: path.read_bytes() for path in folder.iterdir() if path.suffix != ".html"
        }
        return files | {"printed": result.stdout_bytes}

    def both_ways(*arguments):
        alone = run(tmp_path / "alone", [*arguments, "--scheduler", ""], env=environment)
        monkeypatch.setattr("app.cli.scheduler.DEFAULT_LIMITS", Limits(rows=10, file_bytes=10))
        monkeypatch.setattr("app.engine.tables.partitions.MOST_ROWS", 170)
        monkeypatch.setattr("app.engine.predict.table_scores._CHUNK", 170)
        monkeypatch.setattr("app.engine.detect.cells.model._CHUNK_CELLS", 1)
        monkeypatch.setattr("app.engine.detect.cells.model._LEAST_CHUNK_ROWS", 170)
        return alone, run(tmp_path / "cluster", arguments, env=environment)

    return both_ways


@pytest.fixture
def cohort(tmp_path):
    """The example, whose first row is entered again at the end, in another partition."""
    lines = example_csv().splitlines(keepends=True)
    (tmp_path / "cohort.csv").write_bytes(b"".join([*lines, lines[1]]))
    return tmp_path / "cohort.csv"


def test_the_findings_are_those_of_one_process(both_ways, cohort, sent):
    alone, cluster = both_ways("check", cohort, "--out", ".")
    assert cluster == alone
    findings = pd.read_csv(BytesIO(cluster["findings.csv"]))
    assert "This row repeats line 2 exactly." in set(findings["reason"][findings["row"] == 602])
    assert {"decimal", "unit", "swapped", "missing_code"} <= set(findings["cause"])
    assert len(sent) == 8  # Four partitions, weighed and then grouped.


def test_visits_that_lie_far_apart_in_the_file_are_judged_together(both_ways, tmp_path):
    ward = pd.DataFrame(make_ward()).drop(columns="name")
    weights = pd.to_numeric(ward["weight_kg"])
    visits = [ward.assign(visit=n, weight_kg=(weights + n / 2).round(1)) for n in (1, 2, 3)]
    visits[1].loc[100, "weight_kg"] += 20
    pd.concat(visits).to_parquet(tmp_path / "visits.parquet", index=False)
    alone, cluster = both_ways("check", tmp_path / "visits.parquet", "--out", ".")
    assert cluster == alone
    findings = pd.read_csv(BytesIO(cluster["findings.csv"])).query("level != 'unusual'")
    assert list(findings["column"][findings["row"] == 341]) == ["weight_kg"]


def test_the_repairs_are_those_of_one_process(both_ways, cohort, sent):
    options = ("--out", "new.csv", "--apply", "likely", "--imputer", "rfcm")
    alone, cluster = both_ways("repair", cohort, *options)
    assert cluster == alone
    assert pd.read_csv(BytesIO(cluster["new.changes.csv"]))["estimated"].sum() > 80
    assert len(sent) == 8


def test_the_scores_and_ranks_are_those_of_one_process(both_ways, cohort, sent):
    alone, cluster = both_ways("predict", "diabetes-screening", cohort)
    assert cluster == alone
    assert pd.read_csv(BytesIO(cluster["printed"]))["probability"].count() > 400
    assert len(sent) == 4


def test_a_study_is_that_of_one_process(scheduler, sent):
    table = table_from_frame(invented_women().head(120))
    options = StudyOptions(
        target="glucose", budget=None, models=(StudyModel.FOREST,), cleaning=(Arm.HYBRID,)
    )
    with open_mapper(scheduler) as mapper:
        cluster = run_study(table, options, progress=lambda *_: None, mapper=mapper)
    assert cluster.arms == run_study(table, options).arms
    assert len(sent) == 2 + 2 * cluster.folds


def test_retraining_compares_as_in_one_process(scheduler, sent):
    live, table = load_shipped("diabetes"), table_from_frame(with_plain_headers(invented_women()))
    links = propose_links(live.specification, table, load_dictionary())
    layout = Layout(links=links, outcome="Outcome", positive=("1",))
    rows = gather_rows(live.specification, table, layout, load_dictionary(), reference=None)
    given = live, rows.sample, Options(learners=(Learner.SPLINE,))
    with open_mapper(scheduler) as mapper:
        _, cluster = retrain(*given, version="1", data="", progress=lambda *_: None, mapper=mapper)
    assert cluster == retrain(*given, version="1", data="")[1]
    assert len(sent) == 5


@pytest.fixture
def settings(tmp_path, environment):
    return load_settings(environment | {"CLEARCOHORT_DATA_DIR": str(tmp_path / "data")})


def test_the_server_checks_an_upload_on_the_cluster(nurse, sent):
    overview = nurse.checked(as_csv(make_ward()))
    assert "ten times too large" in overview.follow("Causes").response.text
    assert len(sent) == 2
    assert ["name" in table or "patient_id" in table for table in tables_of(sent)] == [False] * 2


def test_another_certificate_does_not_open_the_cluster(scheduler, tmp_path, monkeypatch):
    monkeypatch.setattr("app.engine.distributed.connection.CONNECT_SECONDS", 0.5)
    pem, key = certify(tmp_path)
    with pytest.raises(InputError, match="shares your certificate authority"):
        open_mapper(replace(scheduler, cert_file=pem, key_file=key)).__enter__()
    with pytest.raises(InputError, match="the key must be the certificate's"):
        open_mapper(replace(scheduler, key_file=key)).__enter__()
    with pytest.raises(InputError, match="TLS files cannot be read"):
        open_mapper(replace(scheduler, ca_file=str(tmp_path / "absent.pem"))).__enter__()
