"""What can become of an earlier decision on one cell or row, and why."""

from enum import IntEnum, StrEnum


class Outcome(StrEnum):
    """Those that need a person come first."""

    LOOK = "look"
    DROPPED = "dropped"
    FIXED = "fixed"
    CARRIED = "carried"

    @property
    def words(self) -> str:
        longer = {"look": "Needs a look", "fixed": "Fixed at the source"}
        return longer.get(self, self.capitalize())


class Reason(IntEnum):
    """The numbers are stored. Their hundreds are the place of the outcome in `Outcome`."""

    STILL_DOUBTFUL = 1
    ROW_EDITED = 2
    HALF_A_SWAP = 3
    LOST_ITS_BASIS = 4
    TWIN_GONE = 5
    NOT_AS_CORRECTED = 6

    NO_IDENTIFIER = 101
    OTHER_IDENTIFIER = 102
    PATIENT_GONE = 103
    VISIT_GONE = 104
    COPY_GONE = 105
    AMBIGUOUS = 106
    NOT_BORNE_OUT = 107
    COLUMN_GONE = 108
    READ_DIFFERENTLY = 109
    DECIDED_HERE = 110
    UNDONE_HERE = 111
    NOT_SHARED = 112

    AS_CORRECTED = 201
    NEW_VALUE = 202
    REMOVED = 203
    NO_LONGER_FOUND = 204

    CARRIED = 301

    @property
    def outcome(self) -> Outcome:
        return list(Outcome)[self // 100]

    @property
    def words(self) -> str:
        return _WORDS[self]


_WORDS = {
    Reason.STILL_DOUBTFUL: "The value has changed, and is still missing or in doubt.",
    Reason.ROW_EDITED: "It rested on the whole row, which has changed.",
    Reason.HALF_A_SWAP: "The other half of the swap was not carried.",
    Reason.LOST_ITS_BASIS: "The estimate rested on values that no longer stand.",
    Reason.TWIN_GONE: "Another row of this visit has gone, so this may be the one to keep.",
    Reason.NOT_AS_CORRECTED: "The value has changed, but not to what it was corrected to.",
    Reason.NO_IDENTIFIER: "No column identifies the patients in one of the files, or in both.",
    Reason.OTHER_IDENTIFIER: "The two files identify patients by different columns.",
    Reason.PATIENT_GONE: "This file has nobody with that identifier.",
    Reason.VISIT_GONE: "The patient has no row with the same visit and dates in this file.",
    Reason.COPY_GONE: "The visit had several rows, and this one has gone.",
    Reason.AMBIGUOUS: "Several rows of this patient could be the same observation.",
    Reason.NOT_BORNE_OUT: "The other values do not show that it is the same observation.",
    Reason.COLUMN_GONE: "The column is not in this file, or is kept out of the review.",
    Reason.READ_DIFFERENTLY: "The column is read differently: in another unit, say.",
    Reason.DECIDED_HERE: "A decision made in this cohort stands instead.",
    Reason.UNDONE_HERE: "It was carried, and then undone in this cohort.",
    Reason.NOT_SHARED: "The earlier cohort is not shared with the person who ran the carry-over.",
    Reason.AS_CORRECTED: "The file now holds what was decided.",
    Reason.NEW_VALUE: "The value has changed, and the check finds nothing against it.",
    Reason.REMOVED: "The excluded row is no longer in the file.",
    Reason.NO_LONGER_FOUND: "The check no longer finds this in the column.",
    Reason.CARRIED: "The same observation, with the same value.",
}
