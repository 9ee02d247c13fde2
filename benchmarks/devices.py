"""Readings a second from 200 devices, through Mosquitto into SQLite, while pages are loaded.

`clearcohort serve` runs with the manual's broker configuration, and each device has a TLS
connection of its own. Half are glucose sensors. Half are cuffs, whose three values also run the
screening model. The devices, the broker and the server share this machine.

    python -m benchmarks.devices [--quick]
"""

import argparse
import random
import selectors
import tempfile
import threading
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import psutil
import sqlalchemy as sa

from app.db import db
from app.devices.records import Receipt
from app.devices.topics import readings_topic, results_topic
from app.factory import create_app
from app.settings import Settings
from tests.support.clinic import Clinic
from tests.support.mosquitto import Mosquitto, password_of, running_mosquitto
from tests.support.server import running_server, wait_for
from tests.support.wearables import DETAILS, give_device, reading

NAMES = [f"device-{number:03}" for number in range(200)]


class Fleet:
    """Every device, on one thread."""

    def __init__(self, mosquitto: Mosquitto) -> None:
        self.selector, self.clients = selectors.DefaultSelector(), []
        self.sent_at: dict[str, float] = {}
        self.waits: list[float] = []
        self.sent = self.predicted = 0
        self.noise = random.Random(0)
        for name in NAMES:
            client = mosquitto.broker(password_of(name), user=name).client(name)
            client.on_message = self._note_reply
            client.connect("127.0.0.1", mosquitto.port, keepalive=600)
            client.subscribe(results_topic(name), qos=1)
            self.selector.register(client.socket(), selectors.EVENT_READ, client)
            self.clients.append(client)

    def run(self, count: int, rate: float) -> float:
        """Send `count` readings at `rate` a second. Returns the seconds until the last reply."""
        self.waits, self.predicted = [], 0
        began, done = time.perf_counter(), 0
        while len(self.waits) < count:
            elapsed = time.perf_counter() - began
            assert elapsed < 300, "The replies have stopped."
            # A wait counts from when the reading was due, so a slow sender hides nothing.
            for number in range(done, min(count, int(elapsed * rate) + 1, done + len(NAMES))):
                self._send(began + number / rate)
                done += 1
            for key, _ in self.selector.select(0.002):
                key.data.loop_read()
                while key.data.socket().pending():
                    key.data.loop_read()
                key.data.loop_write()
        return time.perf_counter() - began

    def _send(self, due: float) -> None:
        index, id_, gauss = self.sent % len(NAMES), f"r{self.sent}", self.noise.gauss
        values = {"sensor_glucose": round(gauss(7, 0.4), 1)}
        if index % 2:
            usual = {"systolic": 135, "diastolic": 82, "heart_rate": 74}
            values = {key: round(gauss(value, 5)) for key, value in usual.items()}
        self.sent_at[id_], self.sent = due, self.sent + 1
        self.clients[index].publish(readings_topic(NAMES[index]), reading(0, id_, **values), qos=1)

    def _note_reply(self, _client: Any, _data: Any, message: Any) -> None:
        reply = msgspec.json.decode(message.payload)
        assert reply["outcome"] == "stored", reply
        self.waits.append(time.perf_counter() - self.sent_at.pop(reply["id"]))
        self.predicted += reply["prediction"] is not None


@contextmanager
def browsing(urls: list[str], cookie: str) -> Iterator[list[float]]:
    """Load the pages in turn, two a second, and collect how long each took."""
    times: list[float] = []
    stop = threading.Event()

    def browse() -> None:
        while not stop.wait(0.5):
            times.append(_load(urls[len(times) % len(urls)], cookie))

    thread = threading.Thread(target=browse)
    thread.start()
    try:
        yield times
    finally:
        stop.set()
        thread.join()


def _load(url: str, cookie: str) -> float:
    began = time.perf_counter()
    with urllib.request.urlopen(urllib.request.Request(url, headers={"Cookie": cookie})) as page:
        assert page.url == url, "The page asked to sign in."
        page.read()
    return time.perf_counter() - began


def _spread(seconds: list[float]) -> str:
    return " / ".join(f"{each * 1000:,.0f}" for each in np.percentile(seconds, [50, 95]))


def measure(folder: Path, seconds: int) -> None:
    clinic = Clinic(create_app(Settings(data_dir=str(folder / "data"))))
    nurse = clinic.person()
    patients = [give_device(clinic, nurse, name, label=name, **DETAILS) for name in NAMES]
    cookie = "; ".join(f"{each.key}={each.value}" for each in nurse.client._cookies.values())
    with (
        running_mosquitto(folder / "broker", NAMES) as mosquitto,
        running_server(folder, **mosquitto.settings) as server,
    ):
        wait_for(lambda: "Listening to" in server.log.read_text(), 120)
        children = psutil.Process(server.process.pid).children()
        listener = next(each for each in children if each.name() == "listener")
        urls = [server.url + path for path in ("/devices", f"/devices/patients/{patients[1]}", "/")]
        fleet = Fleet(mosquitto)
        fleet.run(2 * len(NAMES), 200)
        for url in 3 * urls:
            _load(url, cookie)
        wait_for(lambda: all(each.cpu_percent(0.3) < 10 for each in children), 120, "the warm-up")

        print("| Offered a second | Readings | With a prediction | Answered a second", end="")
        print(
            " | Reply, median / p95 (ms) | Page, median / p95 (ms) | Listener CPU a reading (ms) |"
        )
        print("|---:" * 7 + "|")
        for rate, count in ((1000, 1000 * seconds), (10_000, 1000 * seconds)):
            cpu = sum(listener.cpu_times()[:2])
            with browsing(urls, cookie) as pages:
                took = fleet.run(count, rate)
            cpu = sum(listener.cpu_times()[:2]) - cpu
            print(f"| {rate:,} | {count:,} | {fleet.predicted:,} | {count / took:,.0f}", end="")
            print(f" | {_spread(fleet.waits)} | {_spread(pages)} | {cpu / count * 1000:.2f} |")
    with clinic.context():
        stored = db.session.scalar(sa.select(sa.func.count()).select_from(Receipt))
    print(f"\nSent {fleet.sent:,}, stored {stored:,}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="6 seconds of readings, not 30")
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 6 if parser.parse_args().quick else 30)


if __name__ == "__main__":
    main()
