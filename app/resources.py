"""Where the templates, assets, shipped models, migrations and the manual are."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
# A checkout keeps these folders beside the package, and a wheel carries them inside it.
_ROOT = _PACKAGE if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent

TEMPLATES = _ROOT / "templates"
STATIC = _ROOT / "static"
MODELS = _ROOT / "models"
MIGRATIONS = _ROOT / "migrations"
DOCS, README, CHANGELOG = _ROOT / "docs", _ROOT / "README.md", _ROOT / "CHANGELOG.md"
