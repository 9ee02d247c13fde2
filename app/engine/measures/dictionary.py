"""The dictionary of measures: the built-in files, with a clinic's own on top."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from app.engine.errors import InputError
from app.engine.measures.definitions import read_definitions
from app.engine.measures.headers import Candidate, HeaderIndex, Qualifiers
from app.engine.measures.measure import Measure, Relation


@dataclass(frozen=True, eq=False)
class Dictionary:
    measures: Mapping[str, Measure]
    relations: tuple[Relation, ...]  # They name measures by key.
    qualifiers: Qualifiers

    def __getitem__(self, key: str) -> Measure:
        if key not in self.measures:
            raise InputError(f"The dictionary has no measure called {key!r}.")
        return self.measures[key]

    @cached_property
    def _headers(self) -> HeaderIndex:
        return HeaderIndex(self.measures.values(), self.qualifiers)

    def by_loinc(self, code: str) -> Measure | None:
        return next((m for m in self.measures.values() if code.strip() in m.loinc), None)

    def named_by(self, header: str) -> Measure | None:
        """The measure that a header suggests, whatever the values are."""
        candidates = sorted(self.candidates(header), key=lambda found: found.loose)
        return candidates[0].measure if candidates else None

    def candidates(self, header: str) -> list[Candidate]:
        """Each measure that explains the whole header."""
        return self._headers.candidates(header)


def load_dictionary(overrides: Path | None = None) -> Dictionary:
    """The built-in dictionary, which the clinic's TOML file adds to and overrides."""
    if overrides is None:
        return _build("", "")
    try:
        return _build(overrides.read_text(encoding="utf-8-sig"), overrides.name)
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{overrides.name} cannot be read as a UTF-8 text file.") from error


@lru_cache(maxsize=8)
def _build(overrides: str, file_name: str) -> Dictionary:
    # Cached by content, so that a running server sees an edited file.
    return Dictionary(*read_definitions(overrides, file_name))
