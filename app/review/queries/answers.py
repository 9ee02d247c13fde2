"""What each row of a returned sheet amounts to: whose it is, what it says, and whether it holds."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from enum import IntEnum
from typing import Any

import numpy as np
import pandas as pd

from app.engine.detect.entries import Objection
from app.engine.detect.findings import PROTOCOL, Level
from app.engine.errors import InputError
from app.engine.measures.words import fold
from app.engine.tables.changes import apply_changes, parse_entry
from app.engine.tables.columns import Column, Kind
from app.engine.tables.dates import iso_text, read_date
from app.engine.tables.numbers import read_number
from app.engine.tables.texts import clean, means_no_value, quoted
from app.review.cells import object_to
from app.review.drafting import typed_cells
from app.review.lines import Action, cell_keys, is_missing
from app.review.queries.questions import BLANK, name_queries
from app.review.queries.records import Step
from app.review.queries.register import State, latest, queries_of
from app.review.queries.sheets import CONFIRMED, CORRECTED, UNAVAILABLE
from app.review.queries.threads import all_messages
from app.review.state import Review

_NUMBER = re.compile(r"[Qq#]? ?(\d{1,9})(?:[.,]0+)?")
_FIGURE = re.compile(r"\d+(?:[.,]\d+)?")
# Over an answer's letters alone. A bare yes or no is none of these, since it could mean any.
_MEANINGS = {
    CONFIRMED: re.compile(
        "((the)?(recorded)?(value|entry|date)(is)?)?(correct|right|confirmed|verified|ok|okay)"
        "(as(is|recorded|entered))?|asrecorded|nochange|unchanged"
    ),
    CORRECTED: re.compile("((the)?value(is)?)?(corrected|correction|changed|incorrect|wrong)"),
    UNAVAILABLE: re.compile("(source|value)?(notavailable|unavailable)"),
}
_NAMES = {"patient": "Patient", "visit": "Visit", "field": "Field", "recorded": "Recorded value"}
SHUFFLED = "Other rows of this sheet are out of step, so this answer may be another query’s."


class AnswerStatus(IntEnum):
    """Those that need a person come first."""

    REFUSED = 0  # Its query stays open.
    DOUBTFUL = 1  # Applied only if a person ticks it.
    SET_ASIDE = 2  # It answers no open query, as far as can be told.
    COMMENT = 3
    READY = 4


@dataclass
class Answer:
    line: int  # On the sheet.
    said: str
    answered_by: str
    digest: str
    query: int = 0  # 0 if it is none of the cohort's, and then its row and column mean nothing.
    row: int = 0
    column: str = ""
    verdict: AnswerStatus = AnswerStatus.READY
    remark: str = ""
    action: str = ""
    new: str = ""
    is_news: bool = True  # Whether it goes into the thread though it is not applied.

    def doubt(self, remark: str) -> None:
        if self.verdict is AnswerStatus.READY:
            self.verdict = AnswerStatus.DOUBTFUL
        self.remark = f"{self.remark} {remark}".strip()

    def drop(self, verdict: AnswerStatus, remark: str) -> None:
        self.verdict, self.remark, self.action, self.new = verdict, remark, "", ""

    def set_aside(self, remark: str) -> None:
        self.drop(AnswerStatus.SET_ASIDE, remark)
        self.is_news = False


def judge_sheet(
    review: Review, rows: pd.DataFrame, why_unknown: Callable[[int], str]
) -> tuple[pd.DataFrame, int]:
    """The fields of each `Answer`, and the count of rows with none. `rows` is from `read_sheet`."""
    numbers = [_number(text) for text in rows["query"].tolist()]
    messages = all_messages(review.cohort_id)
    known = _known(review, numbers, messages)
    lines = [(row, known.get(n), n) for row, n in zip(rows.itertuples(), numbers, strict=True)]
    is_shuffled = _is_shuffled(lines, known.values())
    lacking = [word for key, word in _NAMES.items() if key not in rows]
    if not any(query.visit for query in known.values()):
        lacking = [word for word in lacking if word != _NAMES["visit"]]
    received = set(zip(messages["query"].tolist(), messages["digest"].tolist(), strict=True))
    answers, unanswered = [], 0
    for row, query, number in lines:
        answer = _answer(row)
        if not answer.said and not (query and _is_overwritten(review, row, query)):
            unanswered += query is not None
            continue
        answers.append(answer)
        if query is None:
            answer.set_aside(why_unknown(number) if number else "The row has no query number.")
            continue
        answer.query, answer.row, answer.column = number, query.row, query.column
        is_repeat = (number, answer.digest) in received
        if misfit := _misfit(row, query):
            answer.set_aside(misfit)
        elif not answer.said:
            answer.set_aside(f"No answer, but the recorded value reads {quoted(row.recorded)}.")
        elif query.state == State.CLOSED:
            answer.drop(
                AnswerStatus.SET_ASIDE, "The query has been closed since, so this changes nothing."
            )
            answer.is_news = not is_shuffled
        else:
            _interpret(
                answer, review.table.column(query.column) if query.is_cell else None, row, query
            )
            for word in (*lacking, *_emptied(row, query)):
                answer.doubt(f"The row has no {word}, so it cannot be checked against its query.")
            for remark in [*_differences(review, row, query), *[SHUFFLED] * is_shuffled]:
                answer.doubt(remark)
                answer.is_news = False
            if answer.action and not is_repeat and (remark := _overtaken(row, query)):
                answer.doubt(remark)
        if is_repeat:
            answer.doubt("This answer was received before.")
            answer.is_news = False
    answers = _once_each(answers)
    _check_values(review, answers)
    names = [field.name for field in fields(Answer)]
    frame = pd.DataFrame([vars(answer) for answer in answers], columns=names)
    return frame.sort_values("verdict", kind="stable", ignore_index=True), unanswered


def step_of(verdict: int) -> Step:
    return Step.REFUSAL if verdict == AnswerStatus.REFUSED else Step.ANSWER


def objections_to(review: Review, corrections: pd.DataFrame) -> dict[tuple[int, str], Objection]:
    """By row and column. Each is judged with the others in its row, as a swap's halves must be."""
    changes = corrections[["row", "column"]].assign(value=corrections["new"], estimated=False)
    found: dict[tuple[int, str], Objection] = {}
    for name, own in changes.groupby("column"):
        beside = changes[changes["row"].isin(own["row"]) & (changes["column"] != name)]
        table = apply_changes(review.corrected, beside)
        entries = dict(zip(own["row"].tolist(), own["value"].tolist(), strict=True))
        objections = object_to(review, table, table.column(str(name)), entries)
        found |= {(row, str(name)): objection for row, objection in objections.items()}
    return found


def _number(text: str) -> int:
    found = _NUMBER.fullmatch(re.sub(r"[, .'](?=\d{3}\b)", "", text))
    return int(found[1]) if found else 0


def _known(review: Review, numbers: list[int], messages: pd.DataFrame) -> dict[int, Any]:
    """The queries that the sheet names, with what an answer is weighed against."""
    table, ledger, run, queries = review.table, review.ledger, review.run, queries_of(review)
    queries = queries[queries.index.isin(numbers)]
    deciding = ledger.lines.reindex(ledger.deciding_lines(cell_keys(table, queries)))
    impossible = (run.findings["level"] == Level.ERROR) & ~run.findings["cause"].isin(PROTOCOL)
    queries = queries.join(name_queries(review, queries)).assign(
        is_cell=(queries["row"] > 0) & (queries["column"] != ""),
        typed=typed_cells(table, queries).array,
        asked=latest(messages, Step.QUESTION)["text"].reindex(queries.index, fill_value=""),
        was_missing=is_missing(table, queries),
        was_changed=deciding["action"].isin((Action.CORRECT, Action.BLANK)).to_numpy(),
        is_impossible=np.append(impossible, False)[run.find(queries)],
    )
    return {query.Index: query for query in queries.itertuples()}


def _answer(row: Any) -> Answer:
    # The question is part of it: the same words in reply to a further question are a new answer.
    reply, question = (row.answer, row.value, row.comment), getattr(row, "question", "")
    parts = (*map(_plain, (*reply, row.answered_by)), fold(question))
    digest = hashlib.sha256("\x1f".join(parts).encode()).hexdigest()[:16]
    return Answer(row.line, " · ".join(filter(None, reply)), row.answered_by, digest)


def _plain(text: str) -> str:
    """What is left of a cell however a spreadsheet saves it: `007`, `7` and `7,0` are alike."""
    text = clean(text).casefold()
    if len(text) < 16 and (number := read_number(text)) and not (number.suffix or number.bound):
        return repr(number.value("."))
    return text


def _agrees(said: str, sent: str) -> bool:
    if said == sent or _plain(said) == _plain(sent):
        return True
    return bool(_days(said) & _days(sent))


def _days(text: str, latest_year: int = 2068) -> set[datetime]:
    """What the text may mean as a date. A site need not order day and month as the export does."""
    date = read_date(clean(text))
    moments = (date and date.moment(day_first, latest_year) for day_first in (True, False))
    return {moment for moment in moments if moment}


def _misfit(row: Any, query: Any) -> str:
    if (again := getattr(row, "again", "")) and _number(again) != query.Index:
        return f"The row begins as query {query.Index}, but ends as query {again}."
    if (patient := getattr(row, "patient", "")) and not _agrees(patient, query.patient):
        return f"The row names the patient {quoted(patient)}, who is not this query’s."
    return ""


def _is_shuffled(lines: list[tuple[Any, Any, int]], queries: Iterable[Any]) -> bool:
    """Whether a row holds what another was sent with. The rest may then fit only by chance."""
    sent: dict[str, set[str]] = {key: set() for key in ("patient", "visit", "field")}
    for query in queries:
        for key, texts in sent.items():
            texts.add(getattr(query, key))
    for row, query, number in lines:
        if query and _number(getattr(row, "again", "")) not in (0, number):
            return True
        for key, texts in sent.items():
            said = getattr(row, key, "")
            if query and said and said in texts and not _agrees(said, getattr(query, key)):
                return True
    # The answers' own columns hold no key, but they can be out of step with each other.
    pairs = {
        (_meaning(row.answer) == CORRECTED, bool(row.value))
        for row, _, _ in lines
        if row.value or not row.comment
    }
    return {(True, False), (False, True)} <= pairs


def _is_overwritten(review: Review, row: Any, query: Any) -> bool:
    """Some people type their correction over the recorded value."""
    said = getattr(row, "recorded", "")
    if not said or not query.is_cell or _agrees(said, query.recorded):
        return False
    column = review.table.column(query.column)
    return (_parsed(column, said) or said) != _parsed(column, query.typed)


def _emptied(row: Any, query: Any) -> list[str]:
    return [w for key, w in _NAMES.items() if getattr(row, key, None) == "" != getattr(query, key)]


def _differences(review: Review, row: Any, query: Any) -> Iterable[str]:
    for key in ("visit", "field"):
        if (said := getattr(row, key, "")) and not _agrees(said, getattr(query, key)):
            yield f"The sheet has the {key} {quoted(said)}, not {quoted(getattr(query, key))}."
    if _is_overwritten(review, row, query):
        said, held = quoted(row.recorded), quoted(query.recorded)
        yield f"The sheet gives the recorded value as {said}, but it is {held}."


def _meaning(text: str) -> str:
    letters = fold(text)
    return next((key for key, words in _MEANINGS.items() if words.fullmatch(letters)), "")


def _parsed(column: Column, text: str) -> str | None:
    with suppress(InputError):
        return parse_entry(column, text)
    return None


def _interpret(answer: Answer, column: Column | None, row: Any, query: Any) -> None:
    meaning, text = _meaning(row.answer), row.value
    is_open_text = column is None or column.kind is Kind.TEXT
    is_label = column and text.casefold() in map(
        str.casefold, (*column.labels, *column.choices.values())
    )
    if text and not is_label and (_meaning(text) or means_no_value(text) or text == BLANK):
        if meaning == CORRECTED or not (meaning or _meaning(text)):
            meaning = _meaning(text) or UNAVAILABLE
            answer.doubt(f"{quoted(text)} is no value.")
        meaning, text = meaning or _meaning(text), ""
    elif row.answer and not meaning:
        if means_no_value(row.answer) and not text:
            meaning = UNAVAILABLE
        elif column and not (text or is_open_text) and _parsed(column, row.answer):
            text = row.answer
        if text or meaning:
            answer.doubt(f"{quoted(row.answer)} is none of the three answers on offer.")

    if text and column:
        _correct(answer, column, text, meaning, query)
    elif meaning == CONFIRMED and not text:
        _confirm(answer, query)
    elif meaning == UNAVAILABLE and column:
        if query.was_missing:
            _confirm(answer, query)
        else:
            answer.action = Action.BLANK.value
            answer.doubt("The site could not check it, which does not make it wrong.")
    elif meaning == CORRECTED and column and not row.comment:
        answer.drop(AnswerStatus.REFUSED, "It says that the value was corrected, but not to what.")
    else:
        answer.drop(AnswerStatus.COMMENT, "")
    if answer.action and (remark := _second_thoughts(row, query)):
        answer.doubt(remark)


def _second_thoughts(row: Any, query: Any) -> str:
    if "?" in row.answer + row.value + row.comment:
        return "The site seems unsure."
    given = {_plain(each) for each in _FIGURE.findall(f"{row.value} {query.recorded}")}
    if any(_plain(each) not in given for each in _FIGURE.findall(row.comment)):
        return "The comment has another number."
    return ""


def _overtaken(row: Any, query: Any) -> str:
    """An old sheet may arrive after a later answer, or a later question."""
    if query.state == State.ANSWERED:
        return "The query has an answer already: read its thread."
    if query.asked and fold(query.asked) not in fold(getattr(row, "question", "")):
        return "The site has been asked again since this sheet was made."
    return ""


def _confirm(answer: Answer, query: Any) -> None:
    answer.action = Action.ACCEPT.value
    if query.was_changed:
        answer.doubt("This takes back the change that was decided here.")
    if query.is_impossible:
        answer.doubt("The check found that the recorded value cannot be true.")


def _correct(answer: Answer, column: Column, text: str, meaning: str, query: Any) -> None:
    days = _days(text, column.latest_year) if column.kind is Kind.DATE else set()
    # The sheet shows labels, and the label "2" may well have the code 3.
    code = next((c for c, label in column.choices.items() if _plain(label) == _plain(text)), text)
    try:
        value = parse_entry(column, iso_text(min(days)) if len(days) == 1 else code)
    except InputError as error:
        answer.drop(AnswerStatus.REFUSED, str(error))
        return
    if code != text and text in column.choices:
        answer.doubt(f"{quoted(text)} is one choice’s label, and another’s code.")
    if value == _parsed(column, query.typed):
        _confirm(answer, query)
        if meaning in (CORRECTED, UNAVAILABLE):
            answer.doubt(f"It says “{meaning}”, but gives the recorded value.")
        return
    answer.action, answer.new = Action.CORRECT.value, value
    if meaning in (CONFIRMED, UNAVAILABLE):
        answer.doubt(f"It says “{meaning}”, but gives another value.")
    if len(days) > 1:
        answer.doubt(f"{quoted(text)} could be two dates.")
    if days and ":" in query.typed and ":" not in text:
        answer.doubt("It gives no time of day, and the recorded value has one.")
    is_known = value in column.labels or value in column.choices
    if column.kind in (Kind.TEXT, Kind.CATEGORY) and not is_known:
        answer.doubt("Free text cannot be checked, so read it first.")
    if query.urgent and not query.is_impossible:
        answer.doubt("The recorded value would be critical if it were real.")


def _once_each(answers: list[Answer]) -> list[Answer]:
    """A row may be there twice. Two different answers to one query are both left to a person."""
    by_query: Mapping[int, dict[str, Answer]] = defaultdict(dict)
    kept = []
    for answer in answers:
        if answer.verdict is AnswerStatus.SET_ASIDE and not answer.is_news:
            kept.append(answer)
        else:
            by_query[answer.query].setdefault(answer.digest, answer)
    for rivals in by_query.values():
        for answer in rivals.values():
            if len(rivals) > 1:
                answer.set_aside("The sheet has different answers to this query.")
            kept.append(answer)
    return sorted(kept, key=lambda answer: answer.line)


def _check_values(review: Review, answers: list[Answer]) -> None:
    corrections = [answer for answer in answers if answer.action == Action.CORRECT]
    while corrections:
        cells = pd.DataFrame(
            [(a.row, a.column, a.new) for a in corrections], columns=["row", "column", "new"]
        )
        objections = objections_to(review, cells)
        for answer in corrections:
            if objection := objections.get((answer.row, answer.column)):
                if objection.impossible:
                    answer.drop(AnswerStatus.REFUSED, objection.reason)
                else:
                    answer.doubt(objection.reason)
        # What is ready must hold without the answers in its row that will not be applied.
        unsure = {answer.row for answer in corrections if answer.verdict is not AnswerStatus.READY}
        corrections = [
            a for a in corrections if a.row in unsure and a.verdict is AnswerStatus.READY
        ]
