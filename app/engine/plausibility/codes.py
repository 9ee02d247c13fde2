"""The numbers and codes that people write where a value is missing."""

import re

import numpy as np

from app.engine.arrays import Floats, Mask

# Nobody measures these, except where values of their size are ordinary.
EVIDENT = (999, 9999, 99999, 999.9, -99, -999, -9999)
COMMON = (0, -1, 99, 999, 9999)
# All that turn up among measurements.
CODES = tuple(dict.fromkeys((*COMMON, *EVIDENT, -9, 99.9, 777, 888, 7777, 8888)))
# Among the few small codes of a question's answers, surveys also write these; and 0 is an answer.
EVIDENT_AMONG_ANSWERS = (*EVIDENT, 99, -9)
AMONG_ANSWERS = (*(code for code in CODES if code), 9, 77, 88, 97, 98, 997, 998, -7, -8)
# REDCap's missing-data codes, which are HL7's null flavours.
REDCAP_CODES = frozenset({
    "NI", "INV", "UNK", "NASK", "ASKU", "NAV", "MSK", "NA", "NAVU", "NP", "QS", "QI", "TRC", "UNC",
    "DER", "PINF", "NINF", "OTH",
})  # fmt: skip
ONLY_REDCAP_CODES = frozenset({"NASK", "ASKU", "NAVU"})  # These abbreviate nothing else.
_LABELLED_CODE = re.compile(r"[^\d()]+ \(([A-Z]+)\)")

NEARLY_ALL = (0.01, 0.99)
_LEAST_REPEATS, _LEAST_SHARE = 3, 0.005


def redcap_code(text: str, *, among_words: bool = False) -> str:
    """The missing-data code in `NASK`, or in an export of labels `Not asked (NASK)`; or "".

    Where any words may be typed, `Seen by the nurse (NP)` is no code.
    """
    if text in REDCAP_CODES or not (labelled := _LABELLED_CODE.fullmatch(text)):
        return text if text in REDCAP_CODES else ""
    codes = ONLY_REDCAP_CODES | {"UNK", "NA"} if among_words else REDCAP_CODES
    return labelled[1] if labelled[1] in codes else ""


def recurring_values(values: Floats) -> Floats:
    """The codes and round numbers that are too frequent to be one-off slips."""
    distinct, counts = np.unique(values, return_counts=True)
    is_frequent = counts >= max(_LEAST_REPEATS, _LEAST_SHARE * len(values))
    return distinct[is_frequent & (np.isin(distinct, CODES) | (distinct % 50 == 0))]


def lies_apart(values: Floats, low: Floats, high: Floats) -> Mask:
    """Whether codes lie beyond `low` and `high`, the other values' `NEARLY_ALL` quantiles."""
    margin = 0.1 * (high - low)
    above = high + np.maximum(margin, 1)  # 99 follows on from 98.
    return (values < low - np.minimum(margin, np.abs(low) / 2)) | (values > above)


def is_far_code(values: Floats) -> Mask:
    """An evident code that lies at least twice as far from 0 as any other value."""
    coded = np.isin(values, EVIDENT)
    others = values[~coded & ~np.isnan(values)] if coded.any() else values[:0]
    if not len(others):
        return np.zeros(len(values), bool)
    return coded & ((values > 2 * max(others.max(), 0)) | (values < 2 * min(others.min(), 0)))
