"""Rare labels that are one slip of the keyboard from a common one."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from app.engine.arrays import Indexes
from app.engine.detect.findings import Cause
from app.engine.detect.records.flags import WORTH_LISTING, Fault, checked_columns, flag_values
from app.engine.detect.records.keys import Keys, encode
from app.engine.tables.columns import Column, Kind
from app.engine.tables.table import Table

MOST_LABELS = 5_000
MOST_COMMON = 200
_TIMES_COMMONER = 4
_SHORT_LIST = 12  # A column with no more common labels than this is a list of choices.
_ROMAN = re.compile(r"[ivx]+[abc]?")
_ANSWERS = ("yes", "no")

# Beginnings of real words that lie one letter from another real word.
_REAL_WORDS = (
    *("abduct", "adduct", "afferent", "efferent", "macro", "micro", "ileum", "ilium", "ileal"),
    *("aphasi", "aphagi", "aphaki", "dysphasi", "dysphagi", "pericard", "hyperemi", "hypoxemi"),
    *("urethral", "ureteral", "mucus", "mucous", "palpation", "infection", "injection", "other"),
    *("inversion", "eversion", "nephritic", "nephrotic", "arteritis", "arthritis", "hfpef"),
    *("hfref", "hfmref", "ketosis", "kenosis", "cytosis", "mycosis", "miosis", "mitosis", "mid"),
    *("iran", "iraq", "iceland", "ireland", "widower", "employer", "employee", "lover", "liver"),
    *("oral", "aural", "renal", "rental", "none", "not", "non", "now", "yet", "fair", "fail"),
)


def find_misspellings(table: Table) -> Iterator[pd.DataFrame]:
    for column in checked_columns(table, Kind.CATEGORY):
        codes, labels, counts = count_labels(table, column)
        if 1 < len(labels) <= MOST_LABELS:
            yield from flag_values(table, column.name, codes, _verdicts(labels.to_pylist(), counts))


def count_labels(table: Table, column: Column) -> tuple[Keys, pa.Array, Indexes]:
    """Each cell's place among the labels, the labels, and how many cells have each."""
    codes, labels = encode(table.values[column.name])
    return codes, labels, np.bincount(codes + 1, minlength=len(labels) + 1)[1:]


def has_many_common(counts: Indexes) -> bool:
    """Whether more labels are common enough to be the meant one than are compared."""
    return bool(np.count_nonzero(counts >= _TIMES_COMMONER) > MOST_COMMON)


def _verdicts(labels: list[str], counts: np.ndarray) -> dict[int, Fault]:
    common = np.argsort(-counts, kind="stable")[:MOST_COMMON]
    common = common[counts[common] >= _TIMES_COMMONER]
    if not len(common):
        return {}
    # Tables of numbers and codes never pay for this import.
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cdist

    lower = [label.casefold() for label in labels]
    near = cdist(lower, [lower[i] for i in common], scorer=OSA.distance, score_cutoff=1) <= 1
    near &= (counts[:, None] > 0) & (counts[common] >= _TIMES_COMMONER * counts[:, None])
    choices = counts[common[:_SHORT_LIST]].sum() >= 0.9 * counts.sum()
    verdicts = {}
    # A label that is near two common ones has no evident meaning.
    for rare in np.flatnonzero(near.sum(axis=1) == 1):
        meant = common[near[rare].argmax()]
        ratio = counts[meant] / counts[rare]
        score = _slip_probability(labels[rare], labels[meant], choices) * ratio / (ratio + 1)
        if score >= WORTH_LISTING:
            reason = f"Probably a misspelling of “{labels[meant]}”."
            verdicts[int(rare)] = Fault(score, Cause.SPELLING, reason, "misspelt", labels[meant])
    return verdicts


def _slip_probability(rare: str, common: str, choices: bool) -> float:
    """How often a rare label that differs in this way is a slip, and not another thing."""
    if _without_gaps(rare) == _without_gaps(common):
        return 0.95
    typed_words, meant_words = (re.split(r"[\s_/-]+", label) for label in (rare, common))
    pairs = [p for p in zip(typed_words, meant_words, strict=False) if p[0].lower() != p[1].lower()]
    if len(typed_words) != len(meant_words) or len(pairs) != 1:
        return 0
    typed, meant = (word.casefold() for word in pairs[0])
    if not _could_be_slip(typed, meant) or (pairs[0][1].isupper() and _is_acronym(meant)):
        return 0
    if sorted(typed) == sorted(meant) or _without_doubles(typed) == _without_doubles(meant):
        return 0.97 if choices else 0.85
    # Among many labels (drugs, places, surnames), one letter often makes another real name.
    if len(typed) == len(meant):
        return 0.85 if choices else 0.3
    return 0.95 if choices else 0.6 if len(meant) >= 8 else 0.3


def _could_be_slip(typed: str, meant: str) -> bool:
    if not meant.isalpha() or not typed.replace("0", "o").isalpha() or _ROMAN.fullmatch(meant):
        return False
    if len(meant) < 4 and meant not in _ANSWERS:
        return False
    if any(_is_word(typed, real) and not meant.startswith(real) for real in _REAL_WORDS):
        return False
    if typed[0] == meant[0] or sorted(typed) == sorted(meant):
        return len(typed) > 1
    # A first letter can reverse the meaning: atypical, NSTEMI, RBBB. Only a dropped one is a slip.
    return typed == meant[1:] and meant[0] not in "an" and len(typed) > 3


def _is_word(typed: str, real: str) -> bool:
    return typed.startswith(real) if len(real) > 4 else typed == real


def _is_acronym(word: str) -> bool:
    """For a word in capitals: whether it is too short to be told from an abbreviation."""
    return len(word) <= 5 and word not in (*_ANSWERS, "male", "white", "black", "never", "right")


def _without_gaps(label: str) -> str:
    return re.sub(r"(?<=[^\W\d_])[\s_-]+(?=[^\W\d_])|\.$", "", label.casefold())


def _without_doubles(word: str) -> str:
    return re.sub(r"(.)\1", r"\1", word)
