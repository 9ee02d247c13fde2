import os
from pathlib import Path

import hypothesis
import pytest

from app.engine.threads import use_one_thread

# The workers fill the cores. Thread pools that spin for a core make a fit ten times as slow.
use_one_thread()

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.cohorts", "tests.support.fixtures", "tests.support.ward"]

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=40,
    database=None,
    suppress_health_check=[
        hypothesis.HealthCheck.too_slow,
        hypothesis.HealthCheck.function_scoped_fixture,
    ],
)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """The folder of public data sets, which is no part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public data sets are not in ../shared/data")
    return SHARED_DATA


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"CI allows no skipped test: {report.longrepr}"
    return report


def pytest_addoption(parser):
    parser.addoption("--crash-rounds", type=int, default=3, help="how often to kill the server")
    parser.addoption(
        "--screenshots", action="store_true", help="retake the pictures in docs/images"
    )
