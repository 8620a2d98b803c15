import pytest
from streamlit.components.v2 import manifest_scanner

from dynpred_core.ui import spare_time
from dynpred_core.ui.visitors import VISITORS


@pytest.fixture(autouse=True)
def no_visitor_stays():
    """Or they would fill the server, and their background work would slow the later tests."""
    yield
    spare_time.give_way()
    VISITORS.expire(float("inf"))


@pytest.fixture(autouse=True)
def no_search_for_components(monkeypatch):
    """Each `AppTest` would read every installed package's metadata, and the pages need none."""
    monkeypatch.setattr(manifest_scanner, "scan_component_manifests", list)
