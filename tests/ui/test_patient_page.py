"""The Patient and Worklist pages, run without a browser."""

import html
import io
import json
import re
from copy import copy

import numpy as np
import pandas as pd
import pytest
from streamlit.testing.v1 import AppTest

import dynpred_core as dp
from dynpred_core.assets import APP_FOLDER
from dynpred_core.review.case import Case
from dynpred_core.ui.patient.state import Review
from dynpred_core.ui.visitors import COOKIE, VISITORS, new_token

SCRIPT = """
from contextlib import suppress
from pathlib import Path
from dynpred_core.ui.widgets import PageEnded
with suppress(PageEnded):
    exec(Path({path!r}).read_text(encoding="utf-8"))
"""


def app_test(name, token=None):
    """A page without the frame, and its workspace. The same token gives another tab."""
    script = SCRIPT.format(path=str(APP_FOLDER / f"pages/{name}.py"))
    test = AppTest.from_string(script, default_timeout=120)
    test.session_state[COOKIE] = token = token or new_token()
    return test, VISITORS.workspace(token)


class Page:
    def __init__(self, name, cohort, models, window, patient=None, question=None, token=None):
        self.test, self.workspace = app_test(name, token)
        self.workspace.set_cohort(cohort, window)
        self.workspace.set_question(*question or (None, window))
        if patient is not None:
            case = Case.of(self.workspace.cohort, patient)
            self.workspace.choices["review"] = Review(patient, f"Patient {patient}", [case])
        for title, model in models.items():
            self.workspace.put_model(title, model)
        self.run()

    def another_tab(self, name):
        tab = copy(self)
        tab.test, _ = app_test(name, self.test.session_state[COOKIE])
        return tab.run()

    @property
    def choices(self):
        return self.test.session_state[f"choices-{self.workspace.edition}"]

    def run(self):
        self.test.run()
        assert not self.test.exception
        return self

    def widget(self, kind, label):
        return next(each for each in self.test.get(kind) if each.label.startswith(label))

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value)
        return self.run()

    def press(self, label):
        self.widget("button", label).click()
        return self.run()

    def slide(self, day):
        return self.set("select_slider", "Today", day)

    @property
    def text(self):
        parts = [each.proto.body for kind in ("html", "markdown") for each in self.test.get(kind)]
        return html.unescape(re.sub(r"<style>.*?</style>|\\", "", " ".join(parts), flags=re.S))

    @property
    def curves(self):
        traces = json.loads(self.test.get("plotly_chart")[0].proto.spec)["data"]
        return {trace.get("name") for trace in traces}


def words(model, cohort, id, today, window, column="risk"):
    risk = model.predict(cohort, {id: today}, window=window)[column].item()
    return f"Of 100 people like this, about {100 * risk:.0f} "


@pytest.fixture(scope="module")
def liver(pbc):
    options = {"covariates": ["age", "sex"], "markers": ["bili", "edema"]}
    return {
        "Cox": dp.fit("cox", pbc, **options),
        "Landmark": dp.fit("landmark", pbc, window=3, **options),
    }


def test_the_headline_follows_every_picker(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=4).slide(2.0)
    assert words(liver["Landmark"], pbc, 4, 2, 3) in page.text
    assert words(liver["Landmark"], pbc, 4, 2, 2) in page.set("number_input", "Within", 2).text
    assert words(liver["Cox"], pbc, 4, 2, 2) in page.set("selectbox", "Model", "Cox").text
    page.set("selectbox", "Patient", "5").slide(1.0)
    assert words(liver["Cox"], pbc, 5, 1, 2) in page.text


def test_one_cause_has_its_own_risk_and_words(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=5, question=(2, 3)).slide(2.0)
    expected = words(liver["Landmark"], pbc, 5, 2, 3, "risk_2")
    assert f"{expected}have a transplant within 3 years." in page.text


def test_censoring_the_other_causes_is_a_caution(pbc):
    models = {"Cox": dp.fit("cox", pbc.censor([2]), covariates=["age"], markers=[])}
    caution = "It gives the risk as if transplant could not happen;"
    assert caution in Page("patient", pbc, models, 3, question=(1, 3, True)).text


def test_a_window_out_of_reach_gives_a_reason_and_no_number(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=4).set("number_input", "Within", 5)
    assert "gives no risk for the 5 years after" in page.text
    assert "Of 100" not in page.text
    assert page.widget("download_button", "Summary").disabled


def test_the_outcome_is_hidden_again_for_the_next_patient(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=4)
    assert "Death at" not in page.text
    assert "Death at 5.3 years" in page.set("toggle", "Reveal", True).text
    assert "Transplant at" not in page.set("selectbox", "Patient", "5").text


def test_other_models_are_overlaid_with_a_note_when_they_disagree(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=5)
    assert "Cox" not in page.curves
    assert "Cox" in page.set("toggle", "Compare", True).curves
    assert "The models disagree" in page.text


def test_compared_models_fill_the_axis_and_have_a_table(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=7).slide(0.0).set("toggle", "Compare", True)
    axis = json.loads(page.test.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]
    assert axis["range"][0] > 0.5
    for name, model in liver.items():
        risk = model.predict(pbc, {7: 0}, window=3)["risk"].item()
        assert f">{name}</th><td>{risk:.0%}</td>" in page.text


def test_an_event_can_be_added_and_undone(hf_action):
    model = dp.fit("landmark", hf_action, window=1)
    page = Page("patient", hf_action, {"Landmark": model}, 1).slide(1.0)
    id, recorded = page.choices["review"].id, page.text
    page.set("toggle", "What if", True).press("Apply")
    events = hf_action.events.copy()
    events.loc[len(events)] = [id, 1.0]
    edited = dp.Cohort.from_tables(hf_action.patients, events=events)
    assert words(model, edited, id, 1, 1) in page.text
    assert "What if: the risk rises" in page.text
    assert {"What if", "As recorded"} <= page.curves
    assert page.press("Undo").text == recorded


def test_a_new_patient_may_have_unknowns(pbc, liver):
    page = Page("patient", pbc, liver, 3).press("New patient")
    page.widget("number_input", "Bilirubin").set_value(6.0)
    page.press("Show this patient")
    typed = Case.new(pbc).with_visit(0, {"bili": 6}).alone()
    assert words(liver["Landmark"], typed, 0, 0, 3) in page.text
    assert "Unknown, and taken as typical: Age at entry as 49.8 and Sex as female" in page.text


def typed_in(pbc, liver):
    """Bilirubin of 1 at entry, then 3 and 9 at years 1 and 2."""
    page = Page("patient", pbc, liver, 3).press("New patient")
    page.widget("text_input", "Name").set_value("Bed 4")
    page.widget("number_input", "Bilirubin").set_value(1.0)
    page.press("Show this patient")
    case = Case.new(pbc).with_visit(0, {"bili": 1})
    for time, bili in ((1.0, 3.0), (2.0, 9.0)):
        page.widget("number_input", "At (").set_value(time)
        page.widget("number_input", "Bilirubin").set_value(bili)
        page.press("Save")
        case = case.with_visit(time, {"bili": bili})
    return page, case


def test_a_what_if_on_a_typed_in_patient_starts_from_the_whole_record(pbc, liver):
    page, case = typed_in(pbc, liver)
    page.set("toggle", "Edit the record", False).set("toggle", "What if", True)
    page.widget("number_input", "Bilirubin").set_value(2.0)
    new, old = (
        liver["Landmark"].predict(each.alone(), 2, window=3)["risk"].item()
        for each in (case.with_visit(2, {"bili": 2}), case)
    )
    assert f"falls to {new:.0%}, from {old:.0%} as recorded" in page.press("Apply").text
    assert words(liver["Landmark"], case.alone(), 0, 2, 3) in page.press("Back to the record").text


def test_a_typed_in_patient_stays_in_the_list_until_deleted(pbc, liver):
    page, case = typed_in(pbc, liver)
    page.set("selectbox", "Patient", "5").set("selectbox", "Patient", "Bed 4")
    assert words(liver["Landmark"], case.alone(), 0, 2, 3) in page.text
    other = page.another_tab("patient")
    page.press("New patient").widget("text_input", "Name").set_value("5")
    assert "called 5 already" in page.press("Show this patient").test.error[0].value
    other.press("Delete Bed 4")
    assert "Bed 4" not in page.run().text + str(page.widget("selectbox", "Patient").options)


def test_two_tabs_keep_their_own_patients_and_edits(pbc, liver):
    first = Page("patient", pbc, liver, 3, patient=4).set("toggle", "What if", True)
    second = first.another_tab("patient")
    assert "Patient 4 ·" in second.text
    second.set("selectbox", "Patient", "5").set("selectbox", "Model", "Cox")
    second.set("toggle", "What if", False)
    first.widget("number_input", "Bilirubin").set_value(20.0)
    assert "Patient 4 · what if · Landmark" in first.press("Apply").text
    assert "Patient 5 · Cox" in second.run().text


def test_a_what_if_refuses_a_taken_time_and_a_negative_value_and_undo_restores_today(pbc, liver):
    page = Page("patient", pbc, liver, 3, patient=4).slide(2.0).set("toggle", "What if", True)
    recorded = page.text
    for time, bili, problem in ((0.0, 5.0, "at that time already"), (3.3, -4.5, "below zero")):
        page.widget("number_input", "At (").set_value(time)
        page.widget("number_input", "Bilirubin").set_value(bili)
        assert problem in page.press("Apply").test.error[0].value and page.text == recorded
    page.widget("number_input", "Bilirubin").set_value(4.5)
    assert "Landmark, at 3.3 years" in page.press("Apply").text
    assert page.press("Undo").text == recorded


@pytest.fixture(scope="module")
def by_age(pbc):
    """Age as the clock. Patient 4 enters at 54.74, with a value and a bleed from before."""
    age = pbc.patients.set_index("id")["age"]
    patients = pbc.patients[["id", "status", "sex"]].assign(
        entry=[*age], time=pbc.time + age.to_numpy()
    )
    visits = pbc.visits[["id", "time", "bili"]]
    visits = visits.assign(time=visits["time"] + visits["id"].map(age))
    visits = pd.concat([visits, pd.DataFrame([{"id": 4, "time": 52.0, "bili": 0.8}])])
    events = pd.DataFrame(
        {"id": [4, 4, 5], "time": [50, 55.5, 39], "type": ["bleed", *["itch"] * 2]}
    )
    return dp.Cohort.from_tables(patients, visits, events, "years", dp.Description(age_clock=True))


def test_with_age_as_the_clock_the_slider_starts_at_entry_and_the_past_is_drawn(by_age):
    page = Page("patient", by_age, {"Cox": dp.fit("cox", by_age)}, 3, patient=4)
    stops = page.widget("select_slider", "Today").options
    assert stops[:2] == ["age 54.7 · entry", "age 55"] and "age 55.5 · itch" in stops
    page.slide(56.0)
    assert words(page.workspace.models["Cox"], by_age, 4, 56, 3) in page.text
    assert "Cox, at age 56" in page.text
    layout = json.loads(page.test.get("plotly_chart")[0].proto.spec)["layout"]
    assert layout["xaxis2"]["range"][0] < 50 and layout["yaxis3"]["ticktext"] == ["Bleed", "Itch"]
    assert "Before entry" in [shape.get("name") for shape in layout["shapes"]]

    page.press("New patient").press("Show this patient")
    assert "Give the time at entry" in page.test.error[0].value
    page.widget("number_input", "Age (years), at entry").set_value(61.0)
    assert "New patient 1 · Cox, at age 61" in page.press("Show this patient").text


def test_a_record_that_the_model_cannot_read_says_why(pbc, liver):
    sex = np.where(pbc.ids == 4, "<b>other</b>", pbc.patients["sex"])
    cohort = dp.Cohort.from_tables(pbc.patients.assign(sex=sex), pbc.visits)
    page = Page("patient", cohort, liver, 3, patient=4)
    assert "which the model never saw" in page.text
    assert not any("<b>other" in each.proto.body for each in page.test.get("html"))
    assert "Of 100" in page.set("selectbox", "Patient", "5").text


def test_a_model_with_a_fixed_grid_opens_on_one_of_its_days(pbc):
    options = {"variant": "separate", "landmarks": [1.23, 2.46], "markers": ["bili"], "window": 3}
    model = dp.fit("landmark", pbc, **options)
    page = Page("patient", pbc, {"Separate": model}, 3, patient=4)
    assert words(model, pbc, 4, 2.46, 3) in page.text


def test_the_worklist_can_be_filtered_and_ordered(pbc, liver):
    table = dp.worklist(liver["Landmark"], pbc, 3)
    page = Page("worklist", pbc, liver, 3)
    assert f"Patient {table['id'][0]} has the highest risk" in page.text
    scored, unscored = (each.value for each in page.test.dataframe)
    assert [*scored["Patient"], *unscored["Patient"]] == table["id"].astype(str).tolist()
    page.set("number_input", "Risk of at least", 30).set("selectbox", "Order", "Largest rise")
    expected = table[table["risk"] >= 0.295].sort_values("news", ascending=False)
    assert page.test.dataframe[0].value["Patient"].tolist() == list(map(str, expected["id"]))


def test_the_worklist_warns_of_a_risk_of_exactly_zero(pbc, liver):
    assert "not a sign of safety" not in Page("worklist", pbc, liver, 3).text
    page = Page("worklist", pbc, {"Cox": liver["Cox"]}, 0.01)
    assert "not a sign of safety" in page.text
    assert "Exactly zero" in set(page.test.dataframe[0].value["note"])


def test_a_censored_competing_event_does_not_put_a_patient_on_the_worklist(pbc):
    models = {"Cox": dp.fit("cox", pbc.censor([2]), markers=["bili"])}
    page = Page("worklist", pbc, models, 3, question=(1, 3, True))
    listed = {int(id) for each in page.test.dataframe for id in each.value["Patient"]}
    assert listed == set(pbc.ids[pbc.status == 0])


def test_a_long_worklist_arrives_from_the_background(pbc, liver, monkeypatch):
    monkeypatch.setattr("dynpred_core.ui.worklist.scoring.AT_ONCE", 10)
    model = liver["Landmark"].bootstrap(pbc, 10)
    page = Page("worklist", pbc, {"Landmark": model}, 3)
    assert "Scoring the patients" in page.text
    assert page.workspace.jobs.get("worklist").ended.wait(120)
    page.workspace.jobs.collect()
    shown = page.run().test.dataframe[0].value
    first = dp.worklist(model, pbc, 3).iloc[0]
    assert shown["interval"].iloc[0] == f"{first.risk_lower:.0%} to over 99%"
    assert shown["chance"].iloc[0] == f"{first.risk:.0%}"
    assert shown["news"].iloc[0] == round(100 * first.news, 1)


NEW_LEVEL = "They are new levels"


def current_patients(time_name, stretch):
    """Two patients with no outcome column, of whom one has a sex that training never saw."""
    rows = [(901, 0, 60, "female", 1.0), (901, 1.5, 60, "female", 7.0), (902, 0, 50, "other", 1.0)]
    table = pd.DataFrame(rows, columns=["id", time_name, "age", "sex", "bili"])
    table[time_name] *= stretch
    return (
        "current.csv",
        table.assign(edema=["none", "controlled", "none"]).to_csv(index=False).encode(),
        "text/csv",
    )


def expected_first_line(pbc, model):
    case = Case.new(pbc).with_covariates({"age": 60, "sex": "female"})
    for time, bili, edema in ((0, 1, "none"), (1.5, 7, "controlled")):
        case = case.with_visit(time, {"bili": bili, "edema": edema})
    risk = model.predict(case.alone(), 1.5, window=3)["risk"].item()
    return f"Patient 901 has the highest risk of death or transplant within 3 years: {risk:.0%}."


def test_a_new_file_in_another_unit_is_scored_and_the_cohort_stays(pbc, liver):
    page = Page("worklist", pbc, liver, 3)
    page.test.session_state[f"new-file-{page.workspace.edition}"] = True
    page.run().widget("file_uploader", "Files").set_value([current_patients("visit_months", 12)])
    page.test.session_state[f"new-file-{page.workspace.edition}"] = True
    page.run().test.radio[0].set_value(NEW_LEVEL)
    page.test.session_state[f"new-file-{page.workspace.edition}"] = True
    page.run().test.session_state[f"new-file-{page.workspace.edition}"] = True
    page.press("Score these patients")
    assert expected_first_line(pbc, liver["Landmark"]) in page.text
    assert "'other', which the model never saw" in page.text
    assert page.workspace.cohort is pbc
    assert "Patient 901" not in page.press("Back to the cohort").text


def test_a_saved_model_scores_a_file_with_no_cohort_open(pbc, liver):
    page, saved = Page("worklist", pbc, {}, 3), io.BytesIO()
    page.workspace.clear()
    dp.save(liver["Landmark"], saved)
    page.run().set(
        "file_uploader", "A saved model", ("m.dynpred", saved.getvalue(), "application/zip")
    )
    page.set("file_uploader", "Files", [current_patients("visit_years", 1)])
    page.test.radio[0].set_value(NEW_LEVEL)
    page.run()
    assert expected_first_line(pbc, liver["Landmark"]) in page.press("Score these patients").text


def test_a_long_worklist_stays_on_show_when_its_model_gains_bands(pbc, liver, monkeypatch):
    page = Page("worklist", pbc, liver, 3)
    first = re.search(r"Patient \d+ has the highest risk", page.text)[0]
    monkeypatch.setattr("dynpred_core.ui.worklist.scoring.AT_ONCE", 10)
    page.workspace.put_model("Landmark", liver["Landmark"].bootstrap(pbc, 5))
    assert first in page.run().text
    assert page.workspace.jobs.get("worklist").ended.wait(120)
    page.workspace.jobs.collect()
    assert page.run().test.dataframe[0].value["interval"].all()
    assert "Scoring the patients" in page.set("number_input", "Within", 2).text


def test_the_worklist_is_shown_when_there_is_no_room_for_its_intervals(pbc, liver, monkeypatch):
    monkeypatch.setattr("dynpred_core.ui.capacity.JOBS_A_WORKSPACE", 0)
    page = Page("worklist", pbc, {"Landmark": liver["Landmark"].bootstrap(pbc, 5)}, 3)
    assert "has the highest risk" in page.text and page.widget("button", "Add the remaining")


def test_one_model_is_not_offered_for_comparison(pbc, liver):
    page = Page("patient", pbc, {"Cox": liver["Cox"]}, 3)
    assert "Compare models" not in [each.label for each in page.test.toggle]
