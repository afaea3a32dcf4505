import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=60,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """CI installs every tool, so there a skip means that a test was lost."""
    report = yield
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("real_gpu"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """Returns the environment in which pynvml loads a stand-in for NVIDIA's library."""
    from tests.support import nvml

    return nvml.Standin(tmp_path_factory.mktemp("nvml"))
