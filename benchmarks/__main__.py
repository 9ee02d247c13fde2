"""Every benchmark, one after another, each in a process of its own.

python -m benchmarks [--data FOLDER] [speed|accuracy]
"""

import subprocess
import sys

from benchmarks.parts import make_parser

SUITES = {
    "speed": (
        "reading",
        "dbscan",
        "check_speed",
        "features",
        "rules",
        "sites --part speed",
        "imputation --quick",
        "multiple_imputation --part speed",
        "pages",
        "prediction",
        "devices",
        "cluster",
    ),
    "accuracy": (
        "detection",
        "wild",
        "sites --part whole small",
        "imputation --part accuracy visits categories leak",
        "multiple_imputation --part coverage",
        "model_accuracy",
        "study",
        "synthetic",
        "papers",
    ),
}
_WITHOUT_DATA = ("devices", "features", "pages", "rules")


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES, help="by default, both")
    options = parser.parse_args()
    for suite in [options.suite] if options.suite else SUITES:
        for benchmark in SUITES[suite]:
            name, *arguments = benchmark.split()
            arguments += [] if name in _WITHOUT_DATA else ["--data", options.data]
            print(f"\n## {benchmark}\n", flush=True)
            subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *arguments], check=True)


if __name__ == "__main__":
    main()
