"""The Teaching lab's states, run without a browser."""

import pytest

from dynpred_core.errors import FitError
from dynpred_core.teaching.lesson import Lesson
from dynpred_core.ui.teaching import lessons
from tests.ui.test_patient_page import Page


@pytest.fixture
def page(pbc):
    return Page("teaching", pbc, {}, 3)


def open_topic(page, topic):
    page.workspace.lab["topic"] = topic
    return page.run()


def test_a_users_cohort_is_replaced_only_on_request(page, pbc, monkeypatch):
    monkeypatch.setattr(lessons, "go_to", lambda page: None)
    monkeypatch.setattr(lessons, "start_fitting", lambda *request: None)
    first = page.text
    assert page.press("Draw new patients").text != first
    assert page.workspace.cohort is pbc
    assert lessons.SEND not in [button.label for button in page.test.button]
    page.press("Replace it")
    assert page.workspace.cohort.description.simulated
    assert page.workspace.lab["seed"] == 2


def test_a_failed_fit_leaves_the_sliders(page, monkeypatch):
    def fail(*_, **__):
        raise FitError("It did not converge.")

    monkeypatch.setattr(Lesson, "answer", fail)
    open_topic(page, "Bands")
    assert "It did not converge." in page.test.error[0].value
    assert page.widget("select_slider", "Years ahead").value == 5


def test_a_study_runs_in_the_background_and_keeps_its_data_sets(page):
    open_topic(page, "Papers' studies").set("selectbox", "Study", "landmark")
    page.set("select_slider", "Data sets", 2).set("select_slider", "Patients", 100)
    page.press("Run the study")
    assert page.workspace.jobs.get("study").ended.wait(120)
    page.workspace.jobs.collect()
    assert "2 data sets in each of 3 scenarios, with 100 simulated patients" in page.run().text
    assert "Landmark frailty" in page.curves
    page.set("select_slider", "Data sets", 5)
    assert "6 of 15 data sets are done" in " ".join(each.value for each in page.test.caption)
