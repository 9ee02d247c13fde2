"""Keeping child processes alive, and taking them down together."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable, Mapping

import psutil

logger = logging.getLogger(__name__)

_SECONDS_TO_STOP = 10
_SECONDS_BETWEEN_RESTARTS = 1


def stop_signal(parent_pid: int | None = None) -> threading.Event:
    """An event that is set by Ctrl-C, by SIGTERM, or by the end of the process `parent_pid`."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())

    def watch(pid: int) -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while _is_alive(parent):
                time.sleep(0.3)
        stop.set()

    if parent_pid:
        threading.Thread(target=watch, args=(parent_pid,), daemon=True).start()
    return stop


def supervise(starters: Mapping[str, Callable[[], psutil.Process]]) -> Callable[[], None]:
    """Start the processes, and replace any that dies. Returns what stops them."""
    children, stop = {name: start() for name, start in starters.items()}, threading.Event()

    def replace_the_dead() -> None:
        while not stop.wait(_SECONDS_BETWEEN_RESTARTS):
            for name, child in children.items():
                if not _is_alive(child):
                    logger.warning("The %s ended, and is being replaced", name)
                    with contextlib.suppress(OSError, psutil.NoSuchProcess):  # Until next time.
                        children[name] = starters[name]()

    def stop_children() -> None:
        stop.set()
        supervisor.join()
        for child in children.values():
            with contextlib.suppress(psutil.NoSuchProcess):
                child.terminate()
        for child in psutil.wait_procs(children.values(), _SECONDS_TO_STOP)[1]:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()

    supervisor = threading.Thread(target=replace_the_dead, daemon=True)
    supervisor.start()
    return stop_children


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
