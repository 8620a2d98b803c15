import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.review.case import Case
from dynpred_core.review.changes import changes
from dynpred_core.review.risks import Forecaster


def risk(model, cohort, id, landmark, window):
    return model.predict(cohort, {id: landmark}, window=window, bands=False)["risk"].item()


@given(st.integers(0, 311), st.floats(0, 0.99))
def test_a_case_predicts_as_the_patient_in_the_cohort(pbc, liver_model, row, share):
    id, today = pbc.ids[row], share * min(pbc.time[row], 5)
    found = Forecaster(liver_model, 2).risks([Case.of(pbc, id)], today)
    assert found == pytest.approx([risk(liver_model, pbc, id, today, 2)])


def test_edits_predict_as_edited_tables_and_leave_the_cohort_alone(mixed, mixed_model):
    tables = [table.copy() for table in (mixed.patients, mixed.visits, mixed.events)]
    id = mixed.events["id"].value_counts().index[5]
    recorded = Case.of(mixed, id)
    first = recorded.event_times[0]
    edited = (
        recorded.with_visit(1.1, {"weight": 120})
        .without_visit(0.5)
        .with_event(1.15, "urgent")
        .without_event(first)
        .with_covariates({"treatment": None})
    )
    patients, visits, events = tables
    visits = visits[visits["time"] != 0.5]
    events = events[events["time"] != first]
    by_hand = dp.Cohort.from_tables(
        patients.assign(treatment=patients["treatment"].mask(patients["id"] == id)),
        pd.concat([visits, pd.DataFrame([{"id": id, "time": 1.1, "weight": 120}])]),
        pd.concat([events, pd.DataFrame([{"id": id, "time": 1.15, "type": "urgent"}])]),
    )
    found = Forecaster(mixed_model, 1).risks([edited, recorded], 1.2)
    assert found == pytest.approx([risk(mixed_model, c, id, 1.2, 1) for c in (by_hand, mixed)])
    assert found[0] > found[1]
    for table, copy in zip((mixed.patients, mixed.visits, mixed.events), tables, strict=True):
        pd.testing.assert_frame_equal(table, copy)
    assert changes(recorded, edited)[1:3] == [
        "Visit at 0.5 years removed",
        "New visit at 1.1 years: weight 120",
    ]
    assert "Urgent at 1.1 years added" in changes(recorded, edited)


def test_an_event_needs_its_type_and_a_record_may_come_before_entry(mixed):
    blank = Case.new(mixed)
    with pytest.raises(dp.DataError, match="which type"):
        blank.with_event(1)
    case = blank.with_event(-2, "urgent").with_visit(-0.5, {"weight": 80}).with_event(1, "urgent")
    assert (case.start, [*case.contacts]) == (-2, [0, 1])
    assert changes(blank, case)[1] == "Urgent at 2 years before entry added"


def test_editing_a_visit_keeps_its_other_values(pbc):
    recorded = Case.of(pbc, 2)
    edited = recorded.with_visit(0, {"bili": 9, "ascites": "yes", "ast": None})
    assert changes(recorded, edited) == [
        "Visit at entry: Bilirubin 1.1 → 9 mg/dl, AST 113.5 → unknown, Ascites no → yes"
    ]
    assert changes(recorded, recorded.with_visit(0, {"bili": 1.1})) == []


def test_an_unknown_covariate_is_filled_as_in_training(pbc, liver_model):
    typical = {"age": pbc.patients["age"].median(), "sex": "female"}
    unknown = Case.new(pbc).with_visit(0, {"bili": 3})
    risks = Forecaster(liver_model, 3).risks([unknown, unknown.with_covariates(typical)], 0)
    assert risks[0] == pytest.approx(risks[1])
    assert np.isnan(unknown.latest("albumin"))


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda case: case.with_visit(np.nan, {"bili": 1}), "must be a number"),
        (lambda case: case.with_visit(1, {"billy": 1}), "no marker 'billy'"),
        (lambda case: case.with_visit(1, {"bili": "high"}), "must be a number"),
        (lambda case: case.with_visit(1, {"stage": "V"}), "I, II, III, IV"),
        (lambda case: case.with_covariates({"age": np.inf}), "must be a number"),
        (lambda case: case.with_event("soon"), "must be a number"),
        (lambda case: case.with_entry(-1), "zero or more"),
        (lambda case: case.with_new_visit(0, {"bili": 1}), "at that time already"),
        (lambda case: case.with_event(1).with_event(1), "already"),
    ],
)
def test_a_bad_edit_is_refused_by_name(pbc, edit, message):
    with pytest.raises(dp.DataError, match=message):
        edit(Case.of(pbc, 2))
