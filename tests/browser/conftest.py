import shutil

import pytest

from tests.browser.driver import App, chromium, serve


@pytest.fixture(scope="session")
def server():
    with serve() as running:
        yield running


@pytest.fixture(scope="package")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_app(browser, server):
    """Opens browsers. None may call an outside host, and the server may meet no fault."""
    apps, logged = [], len(server.log())

    def open_one(url=server.url, **view):
        apps.append(App(browser, url, **view))
        return apps[-1]

    yield open_one
    for app in apps:
        app.context.close()
    assert [url for app in apps for url in app.outside_requests()] == []
    assert "Unexpected" not in server.log()[logged:], server.log()[logged:]


@pytest.fixture
def app(new_app):
    return new_app()
