"""`clearcohort check` and `repair` on every shape of table, and the check beside PyOD's ECOD.

    python -m benchmarks.check_speed [--data FOLDER] [--part peer shapes]
        [--shape NAME ...] [--size usual large] [--command check repair]

Each figure is of one process, from start to exit, after a first run that fills Numba's cache.
The peer reads Kaggle's cardiovascular table (sulianova). The shapes are those of `shapes.py`.

A shape's ratio is its CPU time for each filled cell, over that of the plain table of 100,000 rows
under the same command. Start-up is most of a small file's time, so the ratio is also given with
the time of a table of 200 rows taken from both. `repair` corrects slips and fills blanks by RFCM.
"""

import statistics
from collections.abc import Sequence
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from benchmarks.parts import COST_HEADER, Cost, make_parser, print_header, print_line, run_python
from benchmarks.shapes import add_shape_options, cases, write_shape

ECOD = """
import sys, pandas
from pyod.models.ecod import ECOD
ECOD().fit(pandas.read_csv(sys.argv[1], sep=";").iloc[:, 1:-1])
"""
COMMANDS = ("check", "repair")
PEER_ROUNDS, TINY_ROWS = 5, 200


def run_command(command: str, file: Path, folder: Path) -> Cost:
    options = {
        "check": ["--out", folder],
        "repair": ["--out", folder / f"out{file.suffix}", "--apply", "likely", "--imputer", "rfcm"],
    }
    return run_python("-m", "app.cli", command, file, *options[command])[1]


def compare_with_peer(cardio: Path, folder: Path) -> None:
    """The medians of alternating runs."""
    rounds = [
        (run_python("-c", ECOD, cardio)[1], run_command("check", cardio, folder))
        for _ in range(1 + PEER_ROUNDS)
    ]
    theirs, ours = (
        Cost(*map(statistics.median, zip(*costs, strict=True)))
        for costs in zip(*rounds[1:], strict=True)
    )
    print_header(["70,000 rows by 13 columns", *COST_HEADER])
    print_line(["ECOD, row scores only", *theirs.cells])
    print_line(["`clearcohort check`", *ours.cells])
    print_line(["Ratio", *(f"{a / b:.2f}" for a, b in zip(ours, theirs, strict=True))])


def time_shapes(chosen: Sequence[tuple[str, int]], commands: Sequence[str], folder: Path) -> None:
    # Of the wide shape, since only a table with blanks loads the imputer.
    warming, tiny = write_shape("wide", 10, folder), write_shape("plain", TINY_ROWS, folder)
    files = [(name, write_shape(name, size, folder)) for name, size in chosen]
    for command in commands:
        run_command(command, warming.path, folder)
        start_up, usual = run_command(command, tiny.path, folder).cpu_seconds, None
        print(f"\n`{command}` takes {start_up:.1f} CPU seconds on {TINY_ROWS} rows.")
        size = ["Rows", "Columns", "Filled cells"]
        print_header(["Shape", *size, *COST_HEADER, "Ratio", "Without start-up"])
        for name, file in files:
            try:
                cost = run_command(command, file.path, folder)
            except CalledProcessError as error:
                print_line([name, *file.cells, f"exit status {error.returncode}"])
                continue
            each = [(cost.cpu_seconds - less) / file.filled_cells for less in (0, start_up)]
            usual = usual or each
            ratios = (f"{own / plain:.1f}" for own, plain in zip(each, usual, strict=True))
            print_line([name, *file.cells, *cost.cells, *ratios])


def main() -> None:
    parser = make_parser(__doc__)
    parts = ("peer", "shapes")
    parser.add_argument("--part", nargs="+", choices=parts, default=parts)
    parser.add_argument("--command", nargs="+", choices=COMMANDS, default=COMMANDS)
    add_shape_options(parser)
    options = parser.parse_args()
    with TemporaryDirectory() as folder:
        if "peer" in options.part:
            compare_with_peer(options.data / "published" / "cardio_train.csv", Path(folder))
        if "shapes" in options.part:
            time_shapes(cases(options), options.command, Path(folder))


if __name__ == "__main__":
    main()
