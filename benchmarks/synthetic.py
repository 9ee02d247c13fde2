"""The copula and the GAN at full size: fidelity, closeness to patients, and rules kept.

python -m benchmarks.synthetic [--data FOLDER] [--quick]
"""

from pathlib import Path

import numpy as np

from app.engine.study.choices import SYNTHETIC_ARMS, Arm, StudyOptions
from app.engine.study.problem import pose_problem
from app.engine.study.results import Fidelity
from app.engine.study.running import run_study
from app.engine.study.synthetic.fidelity import measure_fidelity
from app.engine.study.synthetic.synthesiser import Synthesiser
from app.engine.study.verdicts import interval_text, signed
from app.engine.tables.measured import find_breaches
from app.engine.tables.reading import read_table
from benchmarks.parts import print_table, run_parts
from benchmarks.study import COHORTS, TARGET

SMALL_ROWS = 300


def fidelity(data: Path, quick: bool) -> None:
    """Fitted on four fifths of the patients. Two yardsticks show what the figures can be."""
    lines = []
    for name, target in list(COHORTS.items())[: 1 if quick else None]:
        problem = pose_problem(read_table(data / "published" / name), StudyOptions(target=target))
        columns = (*problem.predictors, problem.target)
        matrix = np.column_stack([problem.sample.X, problem.sample.y])
        real, held_out = (matrix[rows] for rows in next(problem.folds(0)))
        made = {
            arm.value: Synthesiser(arm, columns, problem.relations, real).sample(len(real))
            for arm in reversed(SYNTHETIC_ARMS)
        }
        made["other real patients"] = held_out
        made["columns shuffled apart"] = np.random.default_rng(0).permuted(real, axis=0)
        for source, rows in made.items():
            breaches = find_breaches(problem.relations, columns, rows.T)
            broken = sum(int(breach.broken.sum()) for breach in breaches)
            found = measure_fidelity(columns, real, rows, held_out)
            lines.append([name, source, *_figures(found), f"{broken:,}"])
    header = ["KS distance", "Correlation error", "Label distance", "Closeness", "Copies"]
    print_table(["Table", "Rows", *header, "Broken rules"], lines)


def usefulness(data: Path, quick: bool) -> None:
    """A small cohort grown tenfold, as in the paper, and the whole table doubled."""
    table = read_table(data / "published" / "bodyPerformance.csv")
    small = table.take(np.random.default_rng(0).choice(table.row_count, SMALL_ROWS, replace=False))
    lines = []
    for cohort, growth in [(small, 9), (table, 1)][: 1 if quick else None]:
        options = StudyOptions(
            target=TARGET, budget=None, cleaning=(), synthetic=SYNTHETIC_ARMS, growth=growth
        )
        study = run_study(cohort, options)
        gains = [study.arm(arm).gain for arm in (Arm.GAN, Arm.COPULA)]
        cells = [f"{signed(gain.value)} ({interval_text(gain)})" for gain in gains if gain]
        lines.append([f"{cohort.row_count:,}", str(growth), f"{study.arms[0].mean:.3f}", *cells])
    print_table(["Real rows", "Synthetic for each", "R² of raw", "With GAN", "With copula"], lines)


def _figures(found: Fidelity) -> list[str]:
    distances = (f"{it:.3f}" for it in (found.ks, found.correlation_error, found.label_distance))
    return [*distances, f"{found.closeness:.2f}", f"{found.copies:.1%}"]


if __name__ == "__main__":
    run_parts(__doc__, [fidelity, usefulness])
