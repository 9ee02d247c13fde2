"""The one download of an analysis, and the files in it."""

import io
import zipfile
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import BinaryIO, cast

import msgspec
import numpy as np
import pandas as pd

from app.engine.analysis.methods import effect_scale
from app.engine.analysis.plan import Analysis, Regression, TableOne
from app.engine.analysis.running import Data
from app.engine.repair.long_layout import long_frame
from app.engine.tables.exporting import write_frame
from app.engine.tables.store import ColumnStore

RESULTS, WORD, EXCEL = "analysis.json", "table-1.docx", "table-1.xlsx"


def write_analysis(analysis: Analysis, data: Data, out: Path) -> None:
    # The lowest level packs nearly as well, in a third of the time.
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
        packed.writestr(RESULTS, msgspec.json.encode(analysis))
        packed.writestr("methods.txt", analysis.methods + "\n")
        frames = {"codebook.csv": pd.DataFrame(_codebook(data))}
        if analysis.regression:
            frames["model.csv"] = pd.DataFrame(_estimates(analysis.regression))
        for name, frame in frames.items():
            write_frame(frame, content := io.BytesIO())
            packed.writestr(name, content.getvalue())
        if table := analysis.table_one:
            packed.writestr(WORD, _as_word(table))
            packed.writestr(EXCEL, _as_excel(table))
        with packed.open("imputations.csv", "w", force_zip64=True) as file:
            write_frame(_imputations(data), cast(BinaryIO, file))


def _names(data: Data) -> list[str]:
    keys = (data.table.identifier.name if data.table.identifier else None, data.imputations.arm)
    return [name for name in dict.fromkeys([*keys, *(it.name for it in data.variables)]) if name]


def _imputations(data: Data) -> pd.DataFrame:
    """As analysed: with no marks, a bound is its number and an unreadable cell is blank."""
    table = data.table.select(names := _names(data))
    plain = ColumnStore.of(
        dict.fromkeys(table.marks.column_names, np.zeros(table.row_count, np.int8))
    )
    return long_frame(replace(table, marks=plain), data.imputations, names)


def _codebook(data: Data) -> Iterator[dict[str, str]]:
    blank = dict.fromkeys(("type", "unit", "levels", "missing", "imputed"), "")
    yield {"column": ".imp", "label": "The imputation's number; 0 has the blanks"} | blank
    yield {"column": ".id", "label": "The patient's number in this file"} | blank
    variables = {variable.name: variable for variable in data.variables}
    for name in _names(data):
        if (variable := variables.get(name)) is None:
            yield {"column": name, "label": data.table.column(name).label} | blank
            continue
        pairs = zip(variable.levels or (), variable.level_labels, strict=True)
        yield {
            "column": name,
            "label": variable.label,
            "type": "number" if variable.levels is None else "factor, reference first",
            "unit": variable.column.symbol,
            "levels": " | ".join(c if c == label else f"{c}, {label}" for c, label in pairs),
            "missing": str(np.isnan(variable.values).sum()),
            "imputed": str(0 if variable.draws is None else variable.draws.shape[1]),
        }


def _estimates(regression: Regression) -> Iterator[dict[str, object]]:
    for fit in regression.fits:
        for term, estimate in fit.estimates.items():
            figures = asdict(estimate)
            line = {"data": fit.title, "patients": fit.count, "term": term}
            line |= {"estimate": figures.pop("value"), "std_error": figures.pop("error")} | figures
            if regression.is_logistic:
                ends = {"": estimate.value, "_low": estimate.low, "_high": estimate.high}
                line |= {
                    f"odds_ratio{end}": effect_scale(regression, it) for end, it in ends.items()
                }
            yield line


def _as_excel(table: TableOne) -> bytes:
    lines = [list(line) for line in table.lines]
    for at in table.levels:
        lines[at][0] = "\N{EM SPACE}" + lines[at][0]
    rest = [""] * (len(table.header) - 1)
    frame = pd.DataFrame([*lines, ["", *rest], [table.note, *rest]], columns=table.header)
    write_frame(frame, content := io.BytesIO(), format="xlsx")
    return content.getvalue()


def _as_word(table: TableOne) -> bytes:
    from docx import Document
    from docx.enum.section import WD_ORIENT
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Pt

    def legible(text: str) -> str:
        """XML cannot hold a control character."""
        return "".join(letter if letter.isprintable() else " " for letter in text)

    document = Document()
    document.core_properties.author = document.core_properties.comments = ""
    document.styles["Normal"].font.size = Pt(9)
    page = document.sections[0]
    page.orientation = WD_ORIENT.LANDSCAPE
    page.page_width, page.page_height = page.page_height, page.page_width
    document.add_paragraph().add_run("Table 1. Characteristics of the patients").bold = True
    grid = document.add_table(0, len(table.header), "Table Grid")
    for at, line in enumerate([table.header, *table.lines], -1):
        for place, (cell, text) in enumerate(zip(grid.add_row().cells, line, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph.add_run(legible(text)).bold = at < 0
            if place:
                paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT
            elif at in table.levels:
                paragraph.paragraph_format.left_indent = Pt(12)
    document.add_paragraph(legible(table.note))
    document.save(content := io.BytesIO())
    return content.getvalue()
