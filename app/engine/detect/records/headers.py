"""What a header says about a date, or about who the patient is."""

from enum import Enum
from functools import lru_cache

from app.engine.measures.words import fold, split_words
from app.engine.tables.columns import Column, Kind


class Topic(Enum):
    """Each topic with its words. One of five letters or more may be part of a longer word."""

    PLANNED = "next due planned scheduled expected expiry expires appointment booked edd review"
    BIRTH = "dob birth born bday geburt geboren naissance nacimiento nascimento nascita geboorte"
    DEATH = "dod death died deceased todes sterbe deces muerte defuncion obito decesso overlijden"
    DISCHARGE = "discharg disch entlass sortie alta egreso dimissione ontslag"
    ADMISSION = "admission admit adm aufnahme entree ingreso admissao ricovero opname"
    SEX = "sex gender geschlecht sexe sexo sesso geslacht male female"


_OTHER_PEOPLE = {
    "baby",
    "child",
    "infant",
    "mother",
    "father",
    "partner",
    "spouse",
    "donor",
    "gave",
}
_AROUND_SEX = {"at", "birth", "assigned", "biological", "patient", "participant", "s", "of", "the"}


def topic_of(column: Column) -> Topic | None:
    """By its name, or else by its declared label."""
    label = column.declared.label
    if (topic := _topic_in(column.name)) or not label:
        return topic
    if column.kind is Kind.DATE:
        return _topic_in(label)
    # A label may be any question, such as "Pain during sex".
    words = set(split_words(label)) - _AROUND_SEX
    return Topic.SEX if words and words <= set(Topic.SEX.value.split()) else None


@lru_cache(maxsize=8192)
def _topic_in(header: str) -> Topic | None:
    words, joined = set(split_words(header)), fold(header)
    if words & _OTHER_PEOPLE or "childbirth" in joined:
        return None
    for topic in Topic:
        if any(w in words or (len(w) > 4 and w in joined) for w in topic.value.split()):
            return topic
    return None
