"""The models that come with ClearCohort, as JSON in `models/`."""

import hashlib
from dataclasses import dataclass
from functools import cache

import msgspec

from app.engine.predict.card import ModelCard
from app.engine.predict.model import InputProfile, Model
from app.engine.predict.parameters import Parameters, load_pipeline
from app.engine.predict.recipes import SHIPPED_RECIPE
from app.engine.predict.specification import load_specification
from app.resources import MODELS


@dataclass(frozen=True)
class ShippedFile:
    card: ModelCard
    profile: tuple[InputProfile, ...]
    parameters: Parameters

    @property
    def version(self) -> str:
        """Changes whenever the numbers do, so that a record names the model that made it."""
        return f"shipped-{hashlib.sha256(msgspec.json.encode(self.parameters)).hexdigest()[:6]}"


@cache
def read_shipped(key: str) -> ShippedFile:
    """The file alone, without loading scikit-learn."""
    path = MODELS / f"{load_specification(key).key}.json"
    return msgspec.json.decode(path.read_bytes(), type=ShippedFile)


@cache
def load_shipped(key: str) -> Model:
    specification, file = load_specification(key), read_shipped(key)
    return Model(
        specification=specification,
        version=file.version,
        recipe=SHIPPED_RECIPE,
        pipeline=load_pipeline(specification, file.parameters),
        profile=file.profile,
        card=file.card,
    )
