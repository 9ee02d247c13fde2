"""The processes that must run beside the web server.

Each is a `clearcohort` command. It runs in a fork of the server, which shares the loaded libraries
and so saves some 200 MB. Windows has no fork.
"""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import psutil

from app.serving.supervisor import supervise
from app.settings import load_settings

logger = logging.getLogger(__name__)


def start_companions(sockets: Iterable[Any] = ()) -> Callable[[], None]:
    """Returns what stops them. They also end when this process does, however it ends.

    They close the server's listening `sockets`. The caller must hold no database connection.
    """
    commands = {"worker": "worker"} | ({"listener": "listen"} if load_settings().broker_url else {})
    parent = "--parent", str(os.getpid())
    return supervise(
        {name: partial(_start, name, [each, *parent], sockets) for name, each in commands.items()}
    )


def _start(name: str, arguments: list[str], sockets: Iterable[Any]) -> psutil.Process:
    if sys.platform == "win32":
        # -P: a folder called `app` in the working directory must not stand in for this package.
        return psutil.Popen([sys.executable, "-P", "-m", "app.cli", *arguments])
    # Held back until the child has dropped the server's handlers, which would swallow them.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    try:
        if pid := os.fork():
            return psutil.Process(pid)
        _run_forked(name, arguments, sockets, mask)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _run_forked(
    name: str, arguments: list[str], sockets: Iterable[Any], mask: Iterable[int]
) -> NoReturn:
    try:
        os.setsid()  # So that Ctrl-C reaches it once, through the server.
        for number in signal.valid_signals():
            if callable(signal.getsignal(number)):
                signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for each in sockets:
            each.close()
        with contextlib.suppress(OSError):  # The name that `ps` shows, on Linux.
            Path("/proc/self/comm").write_text(name)
        import_module("app.cli").main(arguments)
    except Exception:
        logger.exception("The %s failed", name)
    finally:
        os._exit(0)  # It must never return into the server's code.
