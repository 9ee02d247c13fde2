"""gunicorn's settings and hooks, for `clearcohort serve` and `gunicorn wsgi:app` alike."""

import gc
import os
import signal
import sys
from typing import Any, NoReturn

from app.engine.errors import InputError
from app.serving.companions import start_companions
from app.serving.exposure import refuse_plain_http
from app.serving.logs import JsonFormatter
from app.serving.process import prepare_process
from app.serving.warm_up import preload
from app.serving.web_process import WebProcess, end_now
from app.settings import load_settings

__all__ = [
    "access_log_format",
    "control_socket_disable",
    "graceful_timeout",
    "loglevel",
    "on_exit",
    "on_starting",
    "post_fork",
    "threads",
    "umask",
    "when_ready",
    "worker_class",
    "workers",
]

_settings = load_settings()
prepare_process(_settings)

workers = _settings.web_processes
worker_class = WebProcess
threads = 200  # One for each connection with a request under way. Only a few run at once.
graceful_timeout = 10
loglevel = "warning"
umask = 0o077
control_socket_disable = True
access_log_format = "%(t)s %(h)s %(m)s %(s)s %(M)sms"  # No path: it may hold a one-time link.


def on_starting(server: Any) -> None:
    os.umask(umask)  # gunicorn resets it under --daemon.
    for handler in server.log.error_log.handlers:
        handler.setFormatter(JsonFormatter())
    try:
        for address in server.cfg.address:
            if isinstance(address, tuple) and not server.cfg.is_ssl:
                refuse_plain_http(address[0], _settings)
    except InputError as error:
        _refuse(error)


def when_ready(server: Any) -> None:
    from app.serving.greeting import greet

    # Loaded here, before any fork, and not by `preload_app`, which would make a refusal a crash.
    try:
        app = server.app.wsgi()
    except InputError as error:
        _refuse(error)
    preload()
    greet(app, str(server.LISTENERS[0]))
    gc.freeze()  # The other processes then share these objects, and never spend time scanning them.
    server.stop_companions = start_companions(server.LISTENERS)


def post_fork(server: Any, _worker: Any) -> None:
    """Until a web process has handlers of its own, a signal lands in its copy of this queue."""
    stops = signal.SIGINT, signal.SIGQUIT, signal.SIGTERM
    for number in stops:
        signal.signal(number, lambda *_: end_now())
    while not server.SIG_QUEUE.empty():
        if server.SIG_QUEUE.get() in stops:
            end_now()


def on_exit(server: Any) -> None:
    server.stop_companions()


def _refuse(error: InputError) -> NoReturn:
    print(f"Error: {error}", file=sys.stderr)
    sys.exit(2)
