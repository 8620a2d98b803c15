"""Pages while a fit is under way, on a server that stalls at the worst moments."""

import time

import pytest
from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.cohort.wording import in_hundred
from dynpred_core.examples import EXAMPLES
from tests.browser.driver import example_project

OPACITY = "line => +getComputedStyle(line.closest('[data-stale]')).opacity"


@pytest.fixture(scope="module")
def fitting(start, stalls):
    """The Patient page at entry with a Cox model, while two more models are held back."""
    app = start("Models", example_project("pbc", "cox"))
    stalls.hold("landmark")
    with stalls.holding("joint"):
        app.choose_models(["cox", "landmark", "joint"])
        app.click("Fit models")
        app.go_to("Patient")
        app.choose("Patient", "4")
        app.keyed("today").get_by_role("slider").press("Home")
        app.idle()
        yield app
        app.cancel_jobs()
        stalls.release("landmark")


def test_a_click_outlives_the_news_that_it_meets(fitting, stalls):
    other = fitting.another_tab("patient")
    other.click("New patient")
    with stalls.holding("page"):
        fitting.button("New patient").click()
        assert stalls.reached("page")
        with stalls.holding("poll"):
            other.button("Show this patient").click()
            assert stalls.reached("poll")
        time.sleep(0.2)
    other.page.close()
    expect(fitting.page.get_by_role("dialog")).to_be_visible()
    fitting.page.keyboard.press("Escape")
    expect(fitting.page.get_by_role("dialog")).to_have_count(0)
    fitting.idle()
    assert fitting.main.locator(".dp-answer").count() == 1


def test_a_risk_never_stands_beside_another_models_name(fitting, stalls, pbc):
    window, before = EXAMPLES["pbc"].window, fitting.headline.inner_text()
    model = dp.Spec("landmark").aimed_at((), window, None).fit(pbc)
    words = f"about {in_hundred(model.predict(pbc, {4: 0}, window=window)['risk'].item())} "
    assert words not in before

    stalls.hold("risk")
    stalls.release("landmark")
    expect(fitting.keyed("model").locator("input")).to_have_value("Landmark")
    with stalls.holding("poll"):
        stalls.reached("poll", seconds=1.5)
        old, opacity = (
            fitting.main.locator(".dp-page").inner_text(),
            fitting.headline.evaluate(OPACITY),
        )
        stalls.release("risk")
        time.sleep(1.5)  # the page is finished while the server is still taking the poll
    expect(fitting.headline).to_contain_text(words)
    assert "Baseline Cox" in old and opacity < 0.5
    expect(fitting.main.locator(".dp-page")).to_contain_text("Landmark, at entry")


def test_a_table_has_no_export_of_its_own(fitting):
    """It would leave a name such as "=1+1" as a formula."""
    fitting.go_to("Worklist")
    table = fitting.main.get_by_test_id("stDataFrame").first
    table.hover()
    expect(table.get_by_role("button", name="Search")).to_be_visible()
    assert table.get_by_role("button", name="Download").count() == 0
