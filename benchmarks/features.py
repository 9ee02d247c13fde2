"""Rules, proposals, sites, queries, imputations, an analysis and a risk score, on every shape.

    python -m benchmarks.features [--feature NAME ...] [--shape NAME ...] [--size usual large]

The shapes are those of `shapes.py`, with the columns of a trial at 20 sites. Each line is one
process. Its times are of the feature alone, after the table is read and a small table has loaded
the libraries. Its peak memory is the whole process's. A ratio is the CPU time for each filled cell,
over that of the plain table of 100,000 rows.
"""

import argparse
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from subprocess import CalledProcessError
from tempfile import TemporaryDirectory

from benchmarks.parts import COST_HEADER, Cost, print_header, print_line, run_python, timed
from benchmarks.shapes import add_shape_options, cases, write_shape

RULES, IMPUTATIONS = 200, 5
# Given the file and a folder. It prepares the work that is timed, which says what it made.
Feature = Callable[[Path, Path], Callable[[], str]]


def read(file: Path):
    from app.engine.tables.reading import read_table

    return read_table(file)


def rules(file: Path, folder: Path) -> Callable[[], str]:
    """They name the columns in turn, and end as findings with their reasons."""
    from app.engine.codebook.rule import Rule
    from app.engine.detect.findings import make_findings
    from app.engine.detect.protocol.merging import Protocol

    table = read(file)
    names = [column.name for column in table.measurements]
    logics = (
        f"[{names[n % len(names)]}] > {300 + n} and ([age] < 60 or [sex] = 'male')"
        for n in range(RULES)
    )
    own = [Rule(f"Rule {n}", logic) for n, logic in enumerate(logics)]

    def work() -> str:
        protocol = Protocol(table, own)
        assert not protocol.unchecked_rules, protocol.not_checked
        return f"{len(protocol.add_to(make_findings(0))):,} findings"

    return work


def proposals(file: Path, folder: Path) -> Callable[[], str]:
    from app.engine.codebook.proposals import propose_rules

    table = read(file)
    return lambda: f"{len(propose_rules(table).found)} proposals"


def sites(file: Path, folder: Path) -> Callable[[], str]:
    from app.engine.detect.findings import make_findings
    from app.engine.detect.sites.monitoring import monitor

    table = read(file)
    return lambda: f"{len(monitor(table, make_findings(0)).signals)} signals"


def queries(file: Path, folder: Path) -> Callable[[], str]:
    """The first cause is queried. Every site's sheet is written, and one is read back."""
    from app.factory import create_app
    from app.settings import Settings
    from tests.support.clinic import Clinic
    from tests.support.queries import rows_of, send_back
    from tests.support.ward import Reviewer

    nurse = Clinic(create_app(Settings(data_dir=str(folder)))).person()
    reviewer = Reviewer(nurse, nurse.checked(file.read_bytes(), file.name).cohort_id, [])
    reviewer.card("Look closer").submit("Query")

    def work() -> str:
        sent = reviewer.open("queries/sheets").submit("Download all").response.data
        with zipfile.ZipFile(io.BytesIO(sent)) as sheets:
            count, rows = len(sheets.namelist()), rows_of(sheets.read(sheets.namelist()[0]))
        answers = [row | {"Answer": "Not available"} for row in rows]
        send_back(reviewer, answers).submit("Apply")
        return f"{count} sheets, {len(answers):,} answers"

    return work


def imputations(file: Path, folder: Path) -> Callable[[], str]:
    """Of the whole table, with the long file."""
    from app.engine.errors import InputError
    from app.engine.repair.long_layout import long_frame
    from app.engine.repair.multiple import impute_table
    from app.engine.tables.exporting import write_frame

    table = read(file)

    def work() -> str:
        try:
            found = impute_table(table, IMPUTATIONS)
        except InputError as error:
            return f"Refused: {error}"
        write_frame(long_frame(table, found), folder / "long.csv")
        return f"{IMPUTATIONS} of {sum(len(it.rows) for it in found.draws.values()):,} cells"

    return work


def analysis(file: Path, folder: Path) -> Callable[[], str]:
    """Table 1, a logistic model pooled over 20 imputations, and the download."""
    from app.engine.analysis.files import write_analysis
    from app.engine.analysis.plan import Plan
    from app.engine.analysis.running import run_analysis

    table, predictors = read(file), ("arm", "age", "sex", "cholesterol", "hdl")
    described = tuple(column.name for column in table.measurements[:12])
    plan = Plan(
        described=described, group="arm", outcome="outcome", event="1", predictors=predictors
    )

    def work() -> str:
        found, data = run_analysis(table, plan, upload=table)
        write_analysis(found, data, folder / "analysis.zip")
        return f"{found.patients:,} patients"

    return work


def scores(file: Path, folder: Path) -> Callable[[], str]:
    """SCORE2, from matching the columns to the written file."""
    from app.engine.measures.dictionary import load_dictionary
    from app.engine.predict.link_proposals import propose_links
    from app.engine.predict.linking import Link
    from app.engine.predict.scoring import pretrained
    from app.engine.predict.table_scores import score_table
    from app.engine.tables.exporting import write_frame

    table, model, dictionary = read(file), pretrained("score2", "low"), load_dictionary()

    def work() -> str:
        links = propose_links(model.specification, table, dictionary)
        results = score_table(model, table, links | {"region": Link(answer="low")}, dictionary)
        write_frame(results, folder / "scores.csv")
        return f"{results['probability'].count():,} scores"

    return work


FEATURES: dict[str, Feature] = {
    feature.__name__: feature
    for feature in (rules, proposals, sites, queries, imputations, analysis, scores)
}


def time_here(feature: str, files: list[Path]) -> None:
    for file in files:
        with TemporaryDirectory() as folder:
            made, seconds, cpu_seconds = timed(FEATURES[feature](file, Path(folder)))
    print(seconds, cpu_seconds, made)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--feature", nargs="+", choices=FEATURES, default=list(FEATURES))
    parser.add_argument("--file", type=Path, nargs="+", help="run one feature here; time the last")
    add_shape_options(parser)
    # One patient makes no trial, and a workbook differs from the plain table only in its reading.
    parser.set_defaults(shape=["wide", "redcap", "rare", "dates", "labs"], size=["large"])
    options = parser.parse_args()
    if options.file:
        time_here(options.feature[0], options.file)
        return
    with TemporaryDirectory() as folder:
        warming = write_shape("plain", 1_000, Path(folder), trial=True)
        files = [(n, write_shape(n, size, Path(folder), trial=True)) for n, size in cases(options)]
        size = ["Rows", "Columns", "Filled cells"]
        print_header(["Feature", "Shape", *size, *COST_HEADER, "Ratio", "Made"])
        for feature in options.feature:
            usual = None
            for name, file in files:
                arguments = ["--feature", feature, "--file", warming.path, file.path]
                try:
                    printed, whole = run_python("-m", "benchmarks.features", *arguments)
                except CalledProcessError as error:
                    print_line([feature, name, *file.cells, f"exit status {error.returncode}"])
                    continue
                seconds, cpu_seconds, made = printed.strip().split(maxsplit=2)
                cost = Cost(float(seconds), float(cpu_seconds), whole.megabytes)
                each = cost.cpu_seconds / file.filled_cells
                usual = usual or each
                print_line([feature, name, *file.cells, *cost.cells, f"{each / usual:.1f}", made])


if __name__ == "__main__":
    main()
