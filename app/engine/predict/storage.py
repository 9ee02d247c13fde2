"""Keeping a retrained model across restarts and library upgrades."""

import hashlib
import io
import zipfile
import zlib
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from app.engine.errors import InputError
from app.engine.files import written_whole
from app.engine.predict.card import ModelCard
from app.engine.predict.model import InputProfile, Model
from app.engine.predict.recipes import Recipe
from app.engine.predict.sample import Sample
from app.engine.predict.specification import Specification, load_specification

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline

SNAPSHOT = "snapshot.npz"
_UNREADABLE = (OSError, EOFError, ValueError, KeyError, RuntimeError, zipfile.error, zlib.error)
_LIBRARIES = ("clearcohort", "scikit-learn", "numpy", "scipy", "joblib")
# How far a refitted model's probabilities may move: on average, and for any one patient.
_MEAN_DRIFT, _WORST_DRIFT = 0.02, 0.15


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """Kept apart from the files, so that replacing a file cannot replace its hash as well."""

    model: str
    version: str
    recipe: Recipe
    profile: tuple[InputProfile, ...]
    card: ModelCard
    libraries: dict[str, str]
    sha256: str


def save_model(model: Model, sample: Sample, folder: Path) -> Manifest:
    folder.mkdir(parents=True, exist_ok=True)
    snapshot = io.BytesIO()
    chances = model.pipeline.predict_proba(sample.X)[:, 1]
    np.savez_compressed(snapshot, X=sample.X, y=sample.y, groups=sample.groups, chances=chances)
    _write_whole(folder / SNAPSHOT, snapshot.getvalue())
    return Manifest(
        model=model.specification.key,
        version=model.version,
        recipe=model.recipe,
        profile=model.profile,
        card=model.card,
        libraries=_library_versions(),
        sha256=_save_pipeline(model.pipeline, folder),
    )


def load_model(manifest: Manifest, folder: Path) -> tuple[Model, Manifest]:
    """The model, and the manifest to keep from now on.

    Only the very bytes that this installation wrote, under these libraries, are unpickled.
    Otherwise the recipe is fitted again to the snapshot, which holds nothing but numbers.
    """
    from app.engine.predict import legacy

    specification, profile = load_specification(manifest.model), manifest.profile
    scored_pain = manifest.model == "heart" and len(profile) > len(specification.inputs)
    pipeline = _load_pipeline(manifest, folder)
    if pipeline is None:
        as_trained = legacy.with_chest_pain(specification) if scored_pain else specification
        pipeline = _refit(as_trained, manifest, folder)
        sha256 = _save_pipeline(pipeline, folder)
        manifest = replace(manifest, libraries=_library_versions(), sha256=sha256)
    if scored_pain:
        pipeline = legacy.without_chest_pain(pipeline)
        profile = profile[: legacy.PAIN_COLUMN] + profile[legacy.PAIN_COLUMN + 1 :]
    model = Model(
        specification=specification,
        version=manifest.version,
        recipe=manifest.recipe,
        pipeline=pipeline,
        profile=profile,
        card=manifest.card,
    )
    return model, manifest


def _library_versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES}


def _save_pipeline(pipeline: "Pipeline", folder: Path) -> str:
    import joblib

    content = io.BytesIO()
    joblib.dump(pipeline, content)
    sha256 = hashlib.sha256(content.getvalue()).hexdigest()
    # Named by its hash, so that two processes that refit at once cannot spoil each other's file.
    _write_whole(folder / f"{sha256}.joblib", content.getvalue())
    return sha256


def _load_pipeline(manifest: Manifest, folder: Path) -> "Pipeline | None":
    import joblib

    path = folder / f"{manifest.sha256}.joblib"
    if manifest.libraries != _library_versions() or not path.is_file():
        return None
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != manifest.sha256:
        return None
    return joblib.load(io.BytesIO(content))


def _refit(specification: Specification, manifest: Manifest, folder: Path) -> "Pipeline":
    from threadpoolctl import threadpool_limits

    from app.engine.predict.fitting import fit_recipe

    refusal = f"Version {manifest.version} of the {manifest.model} model cannot be used"
    remedy = "an administrator must make another version live"
    try:
        with (folder / SNAPSHOT).open("rb") as file, np.load(file, allow_pickle=False) as kept:
            sample, chances = Sample(kept["X"], kept["y"], kept["groups"]), kept["chances"]
    except _UNREADABLE as error:
        fault = "its files are missing or damaged"
        raise InputError(f"{refusal}, because {fault}: {remedy}.") from error
    with threadpool_limits(1):
        pipeline = fit_recipe(specification, manifest.recipe, sample)
        drift = np.abs(pipeline.predict_proba(sample.X)[:, 1] - chances)
    if drift.mean() > _MEAN_DRIFT or drift.max() > _WORST_DRIFT:
        raise InputError(f"{refusal}, because an upgrade has changed its results: {remedy}.")
    return pipeline


def _write_whole(path: Path, content: bytes) -> None:
    with written_whole(path) as draft:
        draft.write_bytes(content)
