"""From upload to findings, then every review page and decision, at several sizes.

    python -m benchmarks.review [--data FOLDER] [--rows N ...]

The rows are Kaggle's cardiovascular table (sulianova), resampled, with 1% of the heights blanked
and the decimal point dropped from 5% of the weights. Jobs run in a real worker. Pages are timed
inside the application, each straight after a new decision, so that nothing is served from a cache.
"""

import contextlib
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import psutil
from flask import g, request

from app.factory import create_app
from app.jobs.service import unfinished_jobs
from app.settings import Settings
from benchmarks.parts import make_parser, timed
from tests.support.clinic import Clinic
from tests.support.server import running_server
from tests.support.ward import Reviewer

PAGES = ("", "causes", "causes/2", "findings", "findings?order=column", "next", "groups")
PAGES += ("groups/1", "missing", "queries", "history", "history/1", "sign-off", "exports")
ROUNDS = 10


class ServedClinic(Clinic):
    """It leaves jobs to the server's worker, and watches their memory and its own requests."""

    def __init__(self, server):
        super().__init__(create_app(Settings(data_dir=str(server.data_dir))))
        self.server, self.peak, self.requests = psutil.Process(server.process.pid), 0, []
        self.app.before_request_funcs[None].insert(0, self._start)
        self.app.after_request(self._stop)
        self.reviewer = self.person()

    def run_jobs(self):
        while True:
            with self.context(), contextlib.suppress(psutil.Error):
                if not unfinished_jobs(self.reviewer.user):
                    return
                sizes = [each.memory_info().rss for each in self.server.children(recursive=True)]
                self.peak = max(self.peak, *sizes)
            time.sleep(0.05)

    def _start(self):
        g.started = time.perf_counter()

    def _stop(self, response):
        if request.blueprint in ("review", "groups"):
            seconds = time.perf_counter() - g.started
            self.requests.append((request.endpoint, seconds, response.content_length))
        return response


def make_table(cardio: Path, rows: int) -> bytes:
    random = np.random.default_rng(rows)
    table = pd.read_csv(cardio, sep=";").sample(rows, replace=True, random_state=rows)
    return (
        table.assign(
            id=range(rows),
            age=table["age"] + random.integers(-200, 200, rows),
            height=table["height"].astype("Int64").mask(random.random(rows) < 0.01),
            weight=(table["weight"] * np.where(random.random(rows) < 0.05, 10, 1)).round(1),
        )
        .to_csv(sep=";", index=False)
        .encode()
    )


def time_check(clinic: ServedClinic, content: bytes) -> tuple[str, Reviewer]:
    clinic.peak = 0
    overview, checking, _ = timed(lambda: clinic.reviewer.checked(content))
    reviewer = Reviewer(clinic.reviewer, overview.cohort_id, [])
    causes = reviewer.open("causes")
    decided, deciding, _ = timed(lambda: causes.submit("Correct"))
    cells = decided.soup.select_one("[role=status]").text.split()[1]
    causes, undoing, _ = timed(lambda: decided.submit("Undo"))
    causes.submit("Correct")
    line = f"{checking:.1f} | {clinic.peak / 1e6:,.0f} | {cells} | {deciding:.2f} | {undoing:.2f}"
    return line, reviewer


def time_pages(clinic: ServedClinic, reviewer: Reviewer) -> dict[str, list]:
    clinic.requests.clear()
    for _ in range(ROUNDS):
        for path in PAGES:
            reviewer.open("next").submit("Query" if path == "queries" else "Blank")
            reviewer.open(path)
    by_page = defaultdict(list)
    for endpoint, seconds, size in clinic.requests:
        by_page[endpoint].append((1000 * seconds, (size or 0) / 1000))
    return by_page


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 70_000, 100_000, 1_000_000])
    options = parser.parse_args()
    cardio = options.data / "published" / "cardio_train.csv"
    with TemporaryDirectory() as folder, running_server(Path(folder), web_processes=1) as server:
        clinic = ServedClinic(server)
        clinic.reviewer.checked(make_table(cardio, 500))  # The worker starts up.
        print("| Rows | Upload to findings, s | Job's peak MB | Bulk cells | Decide, s | Undo, s |")
        print("|--:|--:|--:|--:|--:|--:|")
        for rows in options.rows:
            line, reviewer = time_check(clinic, make_table(cardio, rows))
            print(f"| {rows:,} | {line} |", flush=True)
        by_page = time_pages(clinic, reviewer)
    print(
        f"\n| At {rows:,} rows | Median ms | 95th percentile ms | Largest kB |\n|---|--:|--:|--:|"
    )
    for endpoint, requests in by_page.items():
        times, sizes = np.transpose(requests)
        median, slow = np.percentile(times, [50, 95])
        print(f"| `{endpoint}` | {median:.0f} | {slow:.0f} | {sizes.max():.0f} |")


if __name__ == "__main__":
    main()
