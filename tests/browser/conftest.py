"""One server, one browser and one tab serve all these tests, as loading a page takes seconds."""

import shutil
from pathlib import Path

import pytest

from tests.browser.driver import App, chromium, serve
from tests.browser.seeds import Seeds
from tests.browser.stalls import Stalls


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent == Path(__file__).parent:
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def stalls(tmp_path_factory):
    return Stalls(tmp_path_factory.mktemp("stalls"))


@pytest.fixture(scope="package")
def seeds(tmp_path_factory):
    return Seeds(tmp_path_factory.mktemp("seeds"))


@pytest.fixture(scope="package")
def server(stalls, seeds):
    with serve(setup=f"{stalls.setup}\n{seeds.setup}") as running:
        yield running


@pytest.fixture(scope="package")
def tab(browser, server):
    return App(browser, server.url)


@pytest.fixture(scope="package")
def start(tab, seeds):
    """Gives the shared tab on the page of this title, with nothing but this project open."""

    def start_on(title, project=b""):
        for page in tab.context.pages[1:]:
            page.close()
        if tab.page.get_by_role("dialog").count():  # left open by a test that failed
            tab.refresh()
        seeds.sow(tab, project)
        tab.go_to(title)
        return tab

    return start_on


@pytest.fixture
def app(start):
    return start("Cohort")


@pytest.fixture
def new_app(browser, server):
    """Opens other browsers."""
    apps = []

    def open_one(url=server.url):
        apps.append(App(browser, url))
        return apps[-1]

    yield open_one
    for app in apps:
        app.context.close()
    assert [url for app in apps for url in app.outside_requests()] == []


@pytest.fixture(autouse=True)
def no_outside_request_and_no_fault(tab, server):
    yield
    outside, faults = tab.outside_requests(), server.log()
    tab.requests.clear()
    server.forget_log()
    assert outside == []
    assert "Unexpected" not in faults, faults
