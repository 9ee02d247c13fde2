"""The pages at every shape of table and with a long history, and the server that gives them.

    python -m benchmarks.pages [--part shapes bulk predictions server] [--shape ...] [--size ...]

A real server and its worker answer on loopback. A page's time is the wall clock from the request
to its last byte, and a cohort's page is always asked for straight after a new decision. Memory is
the proportional set size (PSS) of all the server's processes, so it needs Linux.
"""

import argparse
import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from itertools import cycle, product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from threading import Event, Thread
from typing import Any
from uuid import UUID, uuid4

import numpy as np
import psutil
import sqlalchemy as sa

from app.audit.records import AuditEntry
from app.cohorts.records import Cohort
from app.db import db, is_sqlite, now, transaction
from app.engine.predict.entries import Entry
from app.engine.tables.columns import Mark
from app.predictions.records import Patient, PredictionRecord, Source
from app.predictions.service import make_prediction
from app.review.opening import current_review
from app.review.state import Review
from benchmarks.parts import print_header, print_line, print_table, timed
from benchmarks.shapes import SHAPES, add_shape_options, plain, write_shape
from tests.support.postgresql import running_postgresql
from tests.support.remote import RemoteClinic, RemoteVisitor, visitor_at
from tests.support.server import running_server, wait_for

ROUNDS = 3
PAGES = (
    *("columns", "settings", "", "critical", "causes", "causes/1", "causes?extreme", "findings"),
    *("findings?order=column", "next", "rows/5", "rows/{row}?column={column}"),
    *("rows/{row}/estimate?column={column}&seen={seen}", "missing", "history", "history/1"),
    *("groups", "groups/1/marks", "groups/1/plot", "groups/patterns", "groups/patterns/missing"),
    *("groups/patterns/correlations", "groups/method", "rules", "rules/new", "sites", "queries"),
    *("queries/sheets", "sign-off", "exports", "scorings", "score/heart", "studies"),
)
SIGNED_PAGES = ("analyses", "studies", "exports")
PREDICTIONS, COHORTS = 100_000, 30
# Who the earlier predictions are about: so many patients, or none.
HISTORIES = {"unfiled": 0, "one patient": 1, "5,000 patients": 5_000}
_MINUTE = timedelta(minutes=1)
_ENTRIES = {"age": 58, "sex": "male", "systolic": 140, "cholesterol": 230}


@contextlib.contextmanager
def serving(**settings: object) -> Iterator[RemoteClinic]:
    with (
        TemporaryDirectory() as folder,
        contextlib.closing(RemoteClinic(Path(folder), **settings)) as clinic,
    ):
        yield clinic


def megabytes(server_pid: int) -> float:
    server, total = psutil.Process(server_pid), 0
    for process in (server, *server.children(recursive=True)):
        with contextlib.suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


@contextlib.contextmanager
def watching_memory(clinic: RemoteClinic) -> Iterator[list[float]]:
    samples, done = [megabytes(clinic.server.process.pid)], Event()

    def watch() -> None:
        while not done.wait(0.25):
            samples.append(megabytes(clinic.server.process.pid))

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def time_page(visitor: RemoteVisitor, path: str) -> float:
    """In milliseconds. Where the page follows a job, it is the job's page that is timed."""
    response, seconds, _ = timed(lambda: visitor.client.get(path, follow_redirects=True))
    assert response.status_code in (200, 404), f"{path}: {response.status_code}"  # 404: no plot.
    if response.request.path.startswith("/jobs/"):
        visitor.get(response.request.path)
    return 1000 * seconds


class Reviewing:
    """Somebody who blanks one value after another."""

    def __init__(self, clinic: RemoteClinic, visitor: RemoteVisitor, cohort_id: UUID) -> None:
        self.clinic, self.visitor, self.cohort_id = clinic, visitor, cohort_id
        self.base, self._token = f"/cohorts/{cohort_id}/", visitor.csrf_token()
        self._random = np.random.default_rng(0)

    def review(self) -> Review:
        with self.clinic.context():
            return current_review(db.session.get_one(Cohort, self.cohort_id))

    def decide(self) -> tuple[dict[str, object], float]:
        """What the addresses of `PAGES` need, and the decision's milliseconds."""
        review = self.review()
        table = review.corrected
        columns = table.measurements or table.columns[1:]
        column = columns[self._random.integers(len(columns))]
        row = 1 + self._random.choice(np.flatnonzero(table.cell_marks(column.name) == Mark.VALUE))
        position = table.columns.index(column)
        form = {"csrf_token": self._token, "seen": review.seen, "action": "blank"}
        path = f"{self.base}rows/{row}?column={position}"
        response, seconds, _ = timed(lambda: self.visitor.client.post(path, data=form))
        assert response.status_code == 302, response.text
        return {"row": row, "column": position, "seen": self.review().seen}, 1000 * seconds

    def time_pages(self) -> dict[str, list[float]]:
        times = defaultdict(list)
        for page in ROUNDS * PAGES:
            cell, deciding = self.decide()
            times["a decision"].append(deciding)
            times[f"/{page}"].append(time_page(self.visitor, self.base + page.format(**cell)))
        return times

    def time_signed_pages(self) -> dict[str, list[float]]:
        self.visitor.get(f"{self.base}sign-off").submit("Sign off", despite_open="y")
        return {
            f"/{page}, signed": [time_page(self.visitor, self.base + page) for _ in range(ROUNDS)]
            for page in SIGNED_PAGES
        }


def shapes(options: argparse.Namespace) -> None:
    print_header(
        [
            "Shape",
            "Rows",
            "Columns",
            "Upload to findings, s",
            "Peak MB",
            "Peak MB, pages",
            "Middle page, ms",
            "Slowest page, ms",
            "Which",
        ]
    )
    worst: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for name in options.shape:
        for size in (SHAPES[name].sizes[each] for each in options.size):
            with serving(web_processes=1) as clinic:
                file, nurse = write_shape(name, size, clinic.server.log.parent), clinic.person()
                with watching_memory(clinic) as checking:
                    started = time.perf_counter()
                    cohort_id = nurse.checked(file.path.read_bytes(), file.path.name).cohort_id
                    seconds = time.perf_counter() - started
                reviewing = Reviewing(clinic, nurse, cohort_id)
                with watching_memory(clinic) as browsing:
                    times = reviewing.time_pages() | reviewing.time_signed_pages()
            medians = {page: median(each) for page, each in times.items()}
            for page, each in times.items():
                worst[page].append((medians[page], each[0], f"`{name} {size}`"))
            slowest = max(medians, key=medians.__getitem__)
            figures = max(checking), max(browsing), median(medians.values()), medians[slowest]
            print_line(
                [
                    f"`{name} {size}`",
                    f"{file.rows:,}",
                    f"{file.columns:,}",
                    f"{seconds:.1f}",
                    *(f"{each:,.0f}" for each in figures),
                    f"`{slowest}`",
                ]
            )
    print_header(["Page", "Median ms", "At its worst shape", "First visit, ms", "At its worst"])
    for page, each in worst.items():
        usual, first = max(each), max(each, key=lambda figures: figures[1])
        print_line([f"`{page}`", f"{usual[0]:,.0f}", usual[2], f"{first[1]:,.0f}", first[2]])


def bulk(_options: argparse.Namespace) -> None:
    """The decimal point is dropped from 5% of the weights, and one press corrects them."""
    print_header(["Rows", "Cells", "Decide, s", "Undo, s", "Slowest page after it, ms", "Which"])
    for rows in (100_000, 1_000_000):
        table = plain(rows)
        table.loc[::20, "weight"] = (10 * table["weight"]).round()
        with serving(web_processes=1) as clinic:
            nurse = clinic.person()
            cohort_id = nurse.checked(table.to_csv(index=False).encode()).cohort_id
            reviewing = Reviewing(clinic, nurse, cohort_id)
            causes = nurse.get(f"{reviewing.base}causes")
            decided, deciding, _ = timed(partial(causes.submit, "Correct"))
            causes, undoing, _ = timed(partial(decided.submit, "Undo"))
            causes.submit("Correct")
            medians = {page: median(each) for page, each in reviewing.time_pages().items()}
        cells = decided.soup.select_one("[role=status]").text.split()[1]
        slowest = max(medians, key=medians.__getitem__)
        figures = f"{deciding:.2f}", f"{undoing:.2f}", f"{medians[slowest]:.0f}", f"`{slowest}`"
        print_line([f"{rows:,}", cells, *figures])


def predictions(_options: argparse.Namespace) -> None:
    print_header(["Database", f"{PREDICTIONS:,} predictions", "Page", "Median ms"])
    with running_postgresql() as new_database:
        databases: dict[str, Callable[[], str]] = {"SQLite": str, "PostgreSQL": new_database}
        for (database, url), (history, count) in product(databases.items(), HISTORIES.items()):
            with serving(web_processes=1, database_url=url()) as clinic:
                nurse, colleague = clinic.person(), clinic.person("colleague")
                last = _add_history(clinic, nurse, count)
                pages = {
                    "Predict": (nurse, "/predict"),
                    "Its last page": (nurse, f"/predict?page={PREDICTIONS}"),
                    "A colleague's": (colleague, "/predict"),
                    "A form": (nurse, "/predict/heart"),
                    "A result": (nurse, f"/predictions/{last['id']}"),
                }
                if count:
                    pages["Patients"] = nurse, "/patients"
                    pages["A patient"] = nurse, f"/patients/{last['patient_id']}"
                for page, asked in pages.items():
                    middle = median(time_page(*asked) for _ in range(9))
                    print_line([database, history, page, f"{middle:.0f}"])


def _add_history(clinic: RemoteClinic, nurse: RemoteVisitor, patient_count: int) -> dict[str, Any]:
    """Copies of one prediction, a minute apart, with their audit entries. Returns the last."""
    entries = {key: Entry(value) for key, value in _ENTRIES.items()}
    patients = [
        {"id": uuid4(), "owner_id": nurse.user.id, "label": f"P{number}"}
        for number in range(patient_count)
    ]
    owners, moment = cycle([each["id"] for each in patients] or [None]), now()
    with clinic.context():
        make_prediction(nurse.user, "heart", entries, Source.API)
        first = dict(db.session.execute(PredictionRecord.__table__.select()).mappings().one())
        rows = [
            first
            | {
                "id": uuid4(),
                "patient_id": next(owners),
                "created_at": moment - n * _MINUTE,
            }
            for n in range(PREDICTIONS)
        ]
        entry = {"actor": nurse.user.name, "action": "prediction.make", "detail": "", "address": ""}
        trail = [entry | {"subject_id": each["id"], "time": each["created_at"]} for each in rows]
        with transaction():
            for kind, added in ((Patient, patients), (PredictionRecord, rows), (AuditEntry, trail)):
                if added:
                    db.session.execute(sa.insert(kind), added[::-1])
        if not is_sqlite():  # As autovacuum would have done while they were made.
            with db.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
                connection.exec_driver_sql("VACUUM ANALYZE")
    return rows[0]


def server(_options: argparse.Namespace) -> None:
    lines = []
    with TemporaryDirectory() as folder:
        for start in ("A new installation", "Started again"):
            started = time.perf_counter()
            with running_server(Path(folder)) as running:
                anybody = visitor_at(lambda: running.url)
                wait_for(lambda: anybody.client.get("/health").status_code == 200)  # noqa: B023
                seconds = time.perf_counter() - started
                time.sleep(5)
                lines.append([start, f"{seconds:.1f}", f"{megabytes(running.process.pid):,.0f}"])
    print_table(["Server", "Until it is healthy, s", "Idle, MB"], lines)

    print_header(["Cohorts of 100,000 rows by 13 browsed", "MB"])
    with serving() as clinic:
        nurse = clinic.person()
        content = plain(100_000).to_csv(index=False).encode()
        for count in range(1, COHORTS + 1):
            cohort_id = nurse.checked(content, f"{count}.csv").cohort_id
            reviewing = Reviewing(clinic, nurse, cohort_id)
            cell, _ = reviewing.decide()
            for page in PAGES:
                time_page(nurse, reviewing.base + page.format(**cell))
            if count in (1, 5) or count % 10 == 0:
                print_line([str(count), f"{megabytes(clinic.server.process.pid):,.0f}"])


def main() -> None:
    parts = {part.__name__: part for part in (shapes, bulk, predictions, server)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--part", nargs="+", choices=parts, default=list(parts))
    add_shape_options(parser)
    options = parser.parse_args()
    for name in options.part:
        parts[name](options)


if __name__ == "__main__":
    main()
