"""Importing the libraries and compiling the hot loops before anybody waits for them."""

import tempfile
from importlib import import_module
from pathlib import Path

from app.engine.measures.dictionary import load_dictionary

# What jobs and pages import only when they first need it. Numba is left out: it takes 100 MB.
_LATE_MODULES = (
    "app.engine.tables.formats.delimited",
    "app.engine.detect.check",
    "app.engine.predict.filling",
    "app.engine.repair.imputer",
)


def preload() -> None:
    """Before any fork, so that all processes share one copy."""
    for name in _LATE_MODULES:
        import_module(name)
    load_dictionary()


def compile_loops() -> None:
    """Fill Numba's cache, from which a page or a job loads them in a fraction of the time."""
    from app.engine.detect.check import check
    from app.engine.repair.blanks import fillable_cells
    from app.engine.repair.estimates import estimate_cells
    from app.engine.tables.example import example_csv
    from app.engine.tables.reading import read_table

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "example.csv")
        path.write_bytes(example_csv())
        table = read_table(path)
    check(table)
    estimate_cells(table, fillable_cells(table).head(1))
