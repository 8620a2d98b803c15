"""States and next events on the pages, run without a browser."""

import io
import re

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.ui import fitting, saving
from dynpred_core.ui.workspace import Workspace
from tests.models.multistate.chains import cohort_of, markov_tables
from tests.ui.test_models_page import labelled, open_page, press_fit, run
from tests.ui.test_patient_page import Page


@pytest.fixture(scope="module")
def cohort():
    return cohort_of(*markov_tables(150))


@pytest.fixture(scope="module")
def models(cohort):
    return {"Landmark": dp.fit("landmark", cohort), "Multi-state": dp.fit("multistate", cohort)}


def test_a_typed_event_moves_the_states_ahead(cohort, models):
    quiet = cohort.ids[(cohort.event_records().counts == 0) & (cohort.time > 1)][0]
    page = Page("patient", cohort, models, 1, quiet)
    assert "alive without fall or infection" in page.text
    assert any("From the Multi-state model" in each.value for each in page.test.caption)
    page.set("toggle", "What if", True).widget("selectbox", "Type").set_value("infection")
    page.press("Apply")
    lead = re.search(r'dp-lead">(.*?)<', page.text)[1]
    assert "without" not in lead and "As recorded" in page.text
    assert sum(map(int, re.findall(r"\d+", lead)[2:])) == 100


def test_the_worklist_ranks_by_the_next_event(cohort, models):
    page = Page("worklist", cohort, models, 1).set("selectbox", "Rank by", "Next infection")
    first = dp.worklist(models["Multi-state"], cohort, 1, event="infection")["id"][0]
    assert f"Patient {first} has the highest risk of infection within 1 year" in page.text


def test_an_event_becomes_the_outcome_and_a_project_keeps_the_whole_record(cohort, monkeypatch):
    monkeypatch.setattr(fitting, "start_fitting", lambda *_: None)
    page, workspace = open_page("models", cohort)
    workspace.set_typed({"Ann": dp.Case.new(cohort).with_event(1, "infection")})
    labelled(page.selectbox, "Outcome").set_value(("infection", True))
    press_fit(run(page))
    assert "Ann: The record holds" in page.error[0].value and workspace.ending == ()
    labelled(page.selectbox, "Outcome").set_value(("fall", True))
    press_fit(run(page))
    assert labelled(page.selectbox, "Outcome").value == ("fall", True)
    dp.save(saving.project_of(workspace, workspace.cohort), file := io.BytesIO())
    saving.open_project(reopened := Workspace(), dp.load(file))
    assert reopened.cohort.description.outcome(reopened.cause) == "fall"
    assert reopened.cohort.time.tolist() == cohort.ending_at(["fall"]).time.tolist()
    reopened.end_at(())
    assert reopened.cohort.events.equals(cohort.events)
    assert reopened.typed["Ann"].event_types.tolist() == [cohort.event_types.index("infection")]


def test_every_page_serves_a_cohort_with_no_outcome():
    cohort = cohort_of(*markov_tables(100, np.full((2, 1), 0.8)))
    specs = fitting.suitable_specs(cohort)
    assert [spec.kind for spec in specs] == ["jfm", "multistate"]
    models = {model.about.short_title: model for model in (spec.fit(cohort) for spec in specs)}
    for name, words in {
        "cohort": "100 patients",
        "models": "predict repeat events",
        "patient": "have at least one fall",
        "twin": "The Patient page has the events",
        "worklist": "highest risk of fall",
    }.items():
        page = Page(name, cohort, models, 1)
        assert words in page.text and not page.test.error, name
