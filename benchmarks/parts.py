"""What the benchmarks share: the command line, the clock and the Markdown tables."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

NOT_AVAILABLE = "not available"

Part = Callable[[Path, bool], None]  # Given the data folder, and whether to be quick.
Result = TypeVar("Result")


def make_parser(description: str) -> argparse.ArgumentParser:
    """A command line that takes the folder of public data."""
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, default="../shared/data", help="the public data")
    return parser


def run_parts(description: str, parts: Sequence[Part]) -> None:
    named = {part.__name__: part for part in parts}
    parser = make_parser(description)
    parser.add_argument("--quick", action="store_true", help="fewer seeds and rows")
    parser.add_argument("--part", nargs="+", choices=named, default=list(named))
    arguments = parser.parse_args()
    for name in arguments.part:
        named[name](arguments.data, arguments.quick)


def timed(work: Callable[[], Result]) -> tuple[Result, float, float]:
    """The work's result, its wall-clock seconds, and this process's CPU seconds."""
    wall, cpu = time.perf_counter(), time.process_time()
    return work(), time.perf_counter() - wall, time.process_time() - cpu


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    @property
    def cells(self) -> list[str]:
        return [f"{self.seconds:.1f}", f"{self.cpu_seconds:.1f}", f"{self.megabytes:,.0f}"]


COST_HEADER = ("Seconds", "CPU seconds", "Peak MB")


def run_python(*arguments: object) -> tuple[str, Cost]:
    """What a new process printed, and its cost from start to exit.

    Its peak memory is never less than this process's, which should therefore hold no table.
    """
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        printed = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    megabytes = usage.ru_maxrss / 1024 ** (2 if sys.platform == "darwin" else 1)
    return printed, Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)


def print_table(header: Sequence[str], lines: Iterable[Sequence[str]]) -> None:
    print_header(header)
    for line in lines:
        print_line(line)


def print_header(cells: Sequence[str]) -> None:
    print(f"\n| {' | '.join(cells)} |\n|{'---|' * len(cells)}")


def print_line(cells: Iterable[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)
