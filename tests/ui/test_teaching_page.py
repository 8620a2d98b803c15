"""The Teaching lab's states, run without a browser."""

import re

import pytest

from dynpred_core.errors import FitError
from dynpred_core.teaching import LESSONS
from dynpred_core.teaching.lesson import Lesson
from dynpred_core.ui import widgets
from dynpred_core.ui.teaching import lessons
from dynpred_core.ui.visitors import VISITORS, new_token
from tests.teaching.takeaways import TAKEAWAYS
from tests.ui.test_patient_page import Page


def open_topic(topic, cohort):
    token = new_token()
    VISITORS.workspace(token).lab["topic"] = topic
    return Page("teaching", cohort, {}, 3, token=token)


@pytest.mark.parametrize("title", LESSONS)
def test_every_takeaway_holds(title, pbc, monkeypatch):
    offered = []
    monkeypatch.setattr(widgets, "download", lambda table, *_: offered.append(table))
    page, (words, holds) = open_topic(title, pbc), TAKEAWAYS[title]
    assert words in re.search('dp-answer">(.*?)<', page.text)[1]
    assert len(page.test.get("plotly_chart")) == 1
    assert holds(*offered)


def test_a_users_cohort_is_replaced_only_on_request(pbc, monkeypatch):
    page = open_topic("Lines and curves", pbc)
    monkeypatch.setattr(lessons, "go_to", lambda page: None)
    monkeypatch.setattr(lessons, "start_fitting", lambda *request: None)
    first = page.text
    assert page.press("Draw new patients").text != first
    assert page.workspace.cohort is pbc
    assert lessons.SEND not in [button.label for button in page.test.button]
    page.press("Replace it")
    assert page.workspace.cohort.description.simulated
    assert page.workspace.lab["seed"] == 2


def test_a_failed_fit_leaves_the_sliders(pbc, monkeypatch):
    def fail(*_, **__):
        raise FitError("It did not converge.")

    monkeypatch.setattr(Lesson, "answer", fail)
    page = open_topic("Bands", pbc)
    assert "It did not converge." in page.test.error[0].value
    assert page.widget("select_slider", "Years ahead").value == 5


def test_a_study_runs_in_the_background_and_keeps_its_data_sets(pbc):
    page = open_topic("Papers' studies", pbc).set("selectbox", "Study", "landmark")
    page.set("select_slider", "Data sets", 2).set("select_slider", "Patients", 100)
    page.press("Run the study")
    assert page.workspace.jobs.get("study").ended.wait(120)
    page.workspace.jobs.collect()
    assert "2 data sets in each of 3 scenarios, with 100 simulated patients" in page.run().text
    assert "Landmark frailty" in page.curves
    page.set("select_slider", "Data sets", 5)
    assert "6 of 15 data sets are done" in " ".join(each.value for each in page.test.caption)
