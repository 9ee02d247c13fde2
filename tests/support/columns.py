"""Small files that raise questions, and what the Columns page shows of them."""

import io

import numpy as np
import openpyxl

from app.cohorts.files import load_reading
from app.cohorts.records import Cohort
from app.db import db


def as_file(**columns):
    lines = [columns, *zip(*columns.values(), strict=True)]
    return "".join(",".join(map(str, line)) + "\n" for line in lines).encode()


def as_workbook(**sheets):
    """Each sheet is given as a CSV file."""
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, content in sheets.items():
        sheet = book.create_sheet(name)
        for line in content.decode().splitlines():
            sheet.append(line.split(","))
    book.save(file)
    return file.getvalue()


def patients(rows=60):
    return [f"P{number:03}" for number in range(rows)]


def around(mean, spread, rows=60):
    return np.random.default_rng(3).normal(mean, spread, rows).round(1).tolist()


def with_recurring(code=300):
    """An unknown measure, in which one number may be a code."""
    return [code if row % 5 == 0 else value for row, value in enumerate(around(20, 3))]


def toddlers():
    """Their ages are months, though the header does not say so."""
    months = np.arange(60) % 48 + 6
    weight, height = (7 + 0.2 * months).round(1), (65 + 0.8 * months).round(1)
    return {"id": patients(), "age": months, "weight": weight, "height": height}


def reading(page):
    with page.visitor.clinic.context():
        cohort = db.session.get(Cohort, page.cohort_id)
        return load_reading(cohort.id, cohort.reading_id)


def shown(page, field):
    """A list's choice, and the note on its source."""
    note = page.soup.find(id=f"{field}-source")
    return page.soup.select_one(f"#{field} [selected]").text, note and note.text


def questions(page):
    return [legend.text for legend in page.soup.select(".question legend")]
