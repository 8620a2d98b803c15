import os

# Tests run in parallel, so BLAS threads and helper processes would only compete.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("LOKY_MAX_CPU_COUNT", "1")

import gc
import sys

import pytest
from hypothesis import HealthCheck, settings

import dynpred_core as dp

settings.register_profile(
    "quick",
    max_examples=25,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_collection_finish():
    """The libraries' objects live to the end, so the collector need not go through them again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """With DYNPRED_NO_SKIPS set, a missing browser or reference folder is a failure."""
    report = yield
    if report.skipped and os.environ.get("DYNPRED_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def pbc():
    return dp.example("pbc")


@pytest.fixture(scope="session")
def hf_action():
    return dp.example("hf-action")


@pytest.fixture(autouse=True)
def own_main_module(monkeypatch):
    """Streamlit leaves a tested page as `__main__`, which a worker process would then run."""
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
