"""The Digital twin page in its awkward states, run without a browser."""

import json
import re

import pytest

import dynpred_core as dp
from dynpred_core.review.case import Case
from dynpred_core.review.twin_answers import expected_events
from dynpred_core.ui.patient.state import Review
from tests.ui.test_patient_page import Page


@pytest.fixture(scope="module")
def backward(pbc):
    return dp.fit("backward", pbc, markers=["bili", "ascites"], covariates=["age"])


def words(page):
    return " ".join(each.proto.body for kind in ("html", "caption") for each in page.test.get(kind))


def test_every_question_is_answered_for_a_patient_whose_futures_end_early(pbc, backward):
    page = Page("twin", pbc, {"Backward": backward}, 10, patient=1)
    assert "more than 99 end in death or transplant within 10 years" in words(page)
    page.set("radio", "Question", "Chance of an underlying level passing a value")
    page.set("selectbox", "Marker", "ascites").set("selectbox", "Side", "at or below")
    assert "Ascites is at or below “no”" in words(page)
    page.set("radio", "Question", "Chance of a marker being measured past a value")
    page.set("number_input", "From today", 0.2)
    assert "Ascites is measured at or below “no” at a visit in 0.2 years" in words(page)
    page.set("number_input", "From today", 99.0)
    assert page.widget("number_input", "From today").value < 14.4
    page.set("radio", "Question", "Median event-free time")
    assert "until half of the futures have ended" in words(page)


def test_a_new_patient_needs_no_history(pbc, backward):
    page = Page("twin", pbc, {"Backward": backward}, 3)
    case = Case.new(pbc).with_covariates({"age": 50})
    page.choices["review"] = Review(None, "New patient", [case], 0.0)
    assert "New patient" in words(page.run())
    assert len(page.test.get("plotly_chart")) == 3


def test_a_supposed_visit_is_listed_and_never_drawn_as_real(pbc, backward):
    page = Page("twin", pbc, {"Backward": backward}, 1, patient=4)
    review = page.choices["review"]
    review.suppose(review.case.with_visit(0.7, {"bili": 17.5}), 0.0)
    traces = json.loads(page.run().test.get("plotly_chart")[0].proto.spec)["data"]
    (real,) = [trace["text"] for trace in traces if trace.get("name") == "Later real visit"]
    assert real == ["1.6 mg/dl"]
    assert "New visit at 0.7 years: Bilirubin 17.5" in words(page)


def test_a_short_reach_is_explained(pbc):
    model = dp.fit("landmark", pbc, markers=["bili"], window=2, landmarks=[0, 1, 2])
    page = Page("twin", pbc, {"Landmark": model}, 5, patient=2).slide(1.0)
    assert "within 2 years" in words(page)
    assert "looks no further ahead" in words(page)
    assert "No futures can be simulated here" in words(page.slide(8.0))


def test_the_twins_start_with_the_patient_pages_model_and_risk(pbc, backward):
    landmark = dp.fit("landmark", pbc, markers=["bili"], window=3)
    page = Page("twin", pbc, {"Landmark": landmark, "Backward": backward}, 3, patient=4).slide(0.0)
    risk = landmark.predict(pbc.subset([4]), 0, window=3)["risk"].item()
    assert f"about {100 * risk:.0f} end in death or transplant" in words(page)


def test_repeat_events_are_one_click_away(hf_action):
    models = {"Landmark": dp.fit("landmark", hf_action), "JFM": dp.fit("jfm", hf_action)}
    page = Page("twin", hf_action, models, 1, patient=3)
    assert "how many from today" not in words(page)
    assert page.curves >= {"Alive", "Death"}  # the admitted are not event-free
    page.widget("button", "Show repeat events").click()
    assert "how many from today" in words(page.run())


def test_any_marker_can_be_followed_whatever_the_model_kept(pbc, backward):
    page = Page("twin", pbc, {"Backward": backward}, 3, patient=4)
    page.set("multiselect", "Markers to follow", ["platelets"])
    assert page.workspace.jobs.get("paths").ended.wait(60)
    page.workspace.jobs.collect()
    assert "Marker paths are drawn from the" in words(page.run())
    assert len(page.test.get("plotly_chart")) == 2


def test_futures_are_shown_when_there_is_no_room_to_find_their_paths(pbc, backward, monkeypatch):
    monkeypatch.setattr("dynpred_core.ui.capacity.JOBS_A_WORKSPACE", 0)
    page = Page("twin", pbc, {"Backward": backward}, 3, patient=4)
    assert "possible futures" in words(page.set("multiselect", "Markers to follow", ["platelets"]))


def test_a_twin_counts_the_admissions_to_come(hf_action):
    model = dp.fit("jfm", hf_action)
    page = Page("twin", hf_action, {"JFM": model}, 1, patient=3).slide(0.0)
    assert "Hospital admission: how many from today" in words(page)
    count = expected_events(model, Case.of(hf_action, 3), 0, 1)
    for question, figure in (
        ("Expected number of repeat events", re.escape(f"{count.estimate:.1f}")),
        ("Median event-free time", "over .*?"),
    ):
        assert re.search(f'dp-figure">{figure}<', words(page.set("radio", "Question", question)))
