"""The server and the frame: privacy, refreshes, jobs, and users' text."""

import re
import time

import pandas as pd
import pytest
from playwright.sync_api import expect

import dynpred_core as dp
from benchmarks.cohorts import registry
from dynpred_core.ui.visitors import COOKIE
from tests.browser.driver import PATIENCE, App, csv_files, example_project, serve

MARKUP = "**b** ![i](/i.png) <b>t</b> $x$ :red[r] :smile: www.a.invalid a@b.invalid %{y} `c`"
COUNT_COHORTS = """
import gc, os
from dynpred_core import Cohort
from dynpred_core.ui import memory, server
os.environ["STREAMLIT_SERVER_DISCONNECTED_SESSION_TTL"] = "1"
def count():
    memory.give_back()
    print(sum(type(each) is Cohort for each in gc.get_objects()), "cohorts", flush=True)
server.SWEEP_SECONDS, server.give_back = 2, count
"""


def test_an_example_survives_a_refresh_and_a_cancel_until_it_is_cleared(app, stalls):
    (cookie,) = [each for each in app.context.cookies() if each["name"] == COOKIE]
    assert cookie["httpOnly"] and cookie["sameSite"] == "Strict"

    with stalls.holding("cox"):  # the second model
        app.keyed("open-cardio").get_by_role("button").click()
        expect(app.headline).to_contain_text("Of 100 people")
        response = app.page.reload()
        assert "default-src 'self'" in response.headers["content-security-policy"]
        expect(app.keyed("job-fit")).to_be_visible()
        app.cancel_jobs()
    expect(app.headline).to_contain_text("Of 100 people")
    assert re.fullmatch(r"http://127.0.0.1:\d+/patient", app.page.url)

    app.click("Clear data")
    app.click("Clear everything")
    app.go_to("Models")
    expect(app.headline).to_have_text("There is no cohort yet.")


def test_clearing_empties_every_tab_and_withdraws_its_files(start):
    saving = start("Models", example_project("pbc", "cox"))
    saving.tab("Save and open")
    patient, app = saving.another_tab("patient"), saving.another_tab("validation")
    with saving.page.expect_download() as download:
        saving.button("Save project").click()
    app.click("Clear data")
    app.click("Clear everything")
    for tab in (patient, saving):
        expect(tab.headline).to_have_text("There is no cohort yet.")
        assert tab.page.get_by_test_id("stDownloadButton").count() == 0
    assert app.context.request.get(download.value.url).status == 404


@pytest.fixture(scope="module")
def launched(browser, pbc, tmp_path_factory):
    """A server that was started with a project, its link, and the browser that followed it."""
    described = dp.Description(title=MARKUP, causes={1: MARKUP})
    patients = pbc.censor([2]).patients[["id", "time", "status", "age"]]
    patients = patients.rename(columns={"age": MARKUP})
    events = pd.DataFrame({"id": [1], "time": [0.5]})
    cohort = dp.Cohort.from_tables(patients, None, events, "years", described)
    models = {"Baseline Cox": dp.fit("cox", cohort)}
    project = tmp_path_factory.mktemp("project") / "work.dynpred"
    dp.save(dp.Project(cohort, models, window=3), project)
    with serve(project, COUNT_COHORTS) as server:
        link = re.search(r"http\S+open=\S+", server.log())[0]
        yield server, link, (owner := App(browser, link))
        owner.context.close()
        assert owner.outside_requests() == []
        assert "Unexpected" not in server.log()


def test_a_project_opens_once_and_its_text_stays_text(launched, new_app):
    _, link, owner = launched
    expect(owner.headline).to_contain_text(f"312 patients: {MARKUP} in 140")
    assert "open=" not in owner.page.url
    owner.go_to("Models")
    expect(owner.main.locator(".ytick").first).to_contain_text("**b** ![i](/i.png) <b>t</b>")
    for shown in (owner.keyed("workspace"), owner.keyed("card-model")):
        assert MARKUP in shown.inner_text().replace("\u2060", "")
        assert shown.locator("a, img, code, b, .katex").count() == 0

    expect(new_app(link).headline).to_contain_text("See how")


def test_neither_an_open_tab_nor_a_closed_one_keeps_a_cohort_that_was_cleared(launched):
    files = csv_files(registry(40, 0, covariates=1, markers=1, visits=2, causes=1))
    server, _, app = launched
    app.go_to("Cohort")
    app.use_files(*files)
    app.refresh()
    app.use_files(*files)
    app.click("Clear data")
    app.click("Clear everything")
    logged, deadline = len(server.log()), time.monotonic() + PATIENCE
    while not re.search(r"\b0 cohorts", server.log()[logged:]):
        assert time.monotonic() < deadline, server.log()
        time.sleep(0.2)


def test_the_fonts_of_the_text_and_the_icons_load(tab):
    states = tab.page.evaluate("document.fonts.ready.then(all => [...all].map(f => f.status))")
    assert states.count("loaded") >= 2
    assert "error" not in states


def test_more_large_downloads_than_a_browser_has_connections(start):
    app = start("Patient", example_project("pbc", "cox"))
    for _ in range(7):
        summary = app.download("Summary").read_text(encoding="utf-8")
        assert len(summary) > 4e6 and summary.rstrip().endswith("</html>")
