"""Predictions a second through gunicorn, against a bare Flask route with a logistic model.

Both models are logistic regressions on the same eight inputs. The peer's is scikit-learn's, without
splines or estimates of missing inputs, which only spares it work.

Ours checks a token, checks the entries, explains the result, and commits a record and an audit
row. Each server has two processes and gets the same patients, in alternating rounds. The bare route
is tried with and without threads, and ours is set against the faster.
"""

import http.client
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd
import psutil
from flask import Flask, request

from benchmarks.parts import make_parser

INPUTS = ["pregnancies", "glucose", "diastolic", "skinfold", "insulin", "bmi"]
INPUTS += ["diabetes_pedigree", "age"]
ROUTE = "/api/v1/predictions"
CLIENTS, ROUNDS = 8, 5


def bare_app(pima: str) -> Flask:
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = pd.read_csv(pima).to_numpy()
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(rows[:, :-1], rows[:, -1])
    app = Flask(__name__)

    @app.post(ROUTE)
    def predict() -> tuple[dict[str, float], int]:
        inputs = request.get_json()["inputs"]
        return {"probability": model.predict_proba([[inputs[key] for key in INPUTS]])[0, 1]}, 201

    return app


def make_token(data_dir: str) -> str:
    from app.access import Role
    from app.accounts.records import User
    from app.api.tokens import create_token
    from app.db import db, transaction
    from app.factory import create_app
    from app.settings import Settings

    with create_app(Settings(data_dir=data_dir)).app_context(), transaction():
        user = User(name="benchmark", folded_name="benchmark", role=Role.STAFF)
        db.session.add(user)
        db.session.flush()
        return create_token(user, "benchmark")


@dataclass
class Server:
    process: psutil.Process
    port: int
    rates: list[float] = field(default_factory=list)
    costs: list[float] = field(default_factory=list)

    def send(self, bodies: list[bytes], headers: dict[str, str]) -> None:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        for body in bodies:
            connection.request("POST", ROUTE, body, headers)
            response = connection.getresponse()
            content = response.read()
            assert response.status == 201, content
        connection.close()

    def cpu_seconds(self) -> float:
        return sum(sum(worker.cpu_times()[:2]) for worker in self.process.children())

    def run_round(self, bodies: list[bytes], headers: dict[str, str]) -> None:
        started, spent = time.perf_counter(), self.cpu_seconds()
        with ThreadPoolExecutor(CLIENTS) as clients:
            list(clients.map(lambda at: self.send(bodies[at::CLIENTS], headers), range(CLIENTS)))
        self.rates.append(len(bodies) / (time.perf_counter() - started))
        self.costs.append(1000 * (self.cpu_seconds() - spent) / len(bodies))


@contextmanager
def gunicorn(target: str, folder: str, threads: int) -> Iterator[Server]:
    # An empty configuration, so that ours starts no job worker to compete for the cores.
    Path(folder, "empty.py").touch()
    options = ["--config", f"{folder}/empty.py", "--workers=2", f"--threads={threads}", "--preload"]
    options += ["--log-level=warning", "--no-control-socket"]
    environment = os.environ | {"CLEARCOHORT_DATA_DIR": folder, "CLEARCOHORT_DATABASE_URL": ""}
    with socket.create_server(("127.0.0.1", 0)) as listener, Path(folder, "log").open("a") as log:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        bind = f"--bind=fd://{listener.fileno()}"
        command = [sys.executable, "-m", "gunicorn", *options, bind, target]
        process = subprocess.Popen(
            command, env=environment, pass_fds=[listener.fileno()], stderr=log
        )
        port = listener.getsockname()[1]
    try:
        yield Server(psutil.Process(process.pid), port)
    finally:
        process.terminate()
        process.wait()


def main() -> None:
    pima = (make_parser(__doc__).parse_args().data / "published" / "pima.csv").resolve()
    # Half of these women lack a measurement, which ours estimates.
    women = pd.read_csv(pima, header=0, names=[*INPUTS, "outcome"]).query("glucose > 0")[INPUTS]
    bodies = [
        json.dumps({"model": "diabetes", "inputs": each}).encode()
        for each in women.to_dict("records")
    ]
    with tempfile.TemporaryDirectory() as folder, ExitStack() as running:
        token = make_token(folder)
        headers = {"Content-Type": "application/json", "Authorization": f"Bearer {token}"}
        bare = f"benchmarks.prediction:bare_app({str(pima)!r})"
        servers = {
            "ClearCohort": running.enter_context(gunicorn("wsgi:app", folder, 4)),
            "Bare route": running.enter_context(gunicorn(bare, folder, 1)),
            "Bare route, 4 threads": running.enter_context(gunicorn(bare, folder, 4)),
        }
        for _ in range(1 + ROUNDS):  # The first round warms them up.
            for server in servers.values():
                server.run_round(bodies, headers)
    rates = [statistics.median(server.rates[1:]) for server in servers.values()]
    costs = [statistics.median(server.costs[1:]) for server in servers.values()]
    print("| Server | Requests a second | CPU ms a request |\n|---|---:|---:|")
    for name, rate, cost in zip(servers, rates, costs, strict=True):
        print(f"| {name} | {rate:,.0f} | {cost:.2f} |")
    print(f"| Ratio | {rates[0] / max(rates[1:]):.2f} | {costs[0] / min(costs[1:]):.2f} |")


if __name__ == "__main__":
    main()
