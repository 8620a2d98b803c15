from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.review.case import Case
from dynpred_core.review.explanation import explain, what_sets_apart, why_it_moved
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.typical import typical_case


def risk(model, cohort, id, landmark, window, column="risk"):
    return model.predict(cohort, {id: landmark}, window=window, bands=False)[column].item()


def by_factor(breakdown):
    return breakdown.parts.set_index("factor")["change"].sort_index()


def check_sums(model, cohort, id, today, window, cause=None):
    column = "risk" if cause is None else f"risk_{cause}"
    found = explain(model, cohort, id, today, window, cause)
    assert found.risk == pytest.approx(risk(model, cohort, id, today, window, column))
    assert (found.moved is None) == (today == 0)
    for each in filter(None, (found.moved, found.apart)):
        assert each.start + each.parts["change"].sum() == pytest.approx(found.risk, abs=1e-9)
    if found.moved:
        before = risk(model, cohort, id, found.moved.since, window, column)
        assert found.moved.start == pytest.approx(before)
    return found


@given(st.integers(0, 311), st.floats(0, 0.99), st.sampled_from([None, 1, 2]))
def test_the_parts_lead_from_one_predicted_risk_to_the_other(pbc, liver_model, row, share, cause):
    check_sums(liver_model, pbc, pbc.ids[row], share * min(pbc.time[row], 5), 3, cause)


@given(st.integers(0, 740), st.floats(0, 0.99))
def test_so_they_do_with_events(mixed, mixed_model, row, share):
    check_sums(mixed_model, mixed, mixed.ids[row], share * min(mixed.time[row], 1.5), 1)


def test_one_new_value_gets_all_but_the_time_survived(pbc, liver_model):
    forecaster, recorded = Forecaster(liver_model, 3), Case.of(pbc, 2)
    moved = why_it_moved(forecaster, recorded.with_visit(3, {"bili": 12}), 3)
    waited = risk(liver_model, pbc, 2, 3, 3)
    assert moved.since == recorded.until(3).visit_times[-1]
    assert by_factor(moved).to_dict() == pytest.approx(
        {"time": waited - moved.start, "bili": moved.end - waited}
    )
    assert moved.parts["detail"][0] == "1.9 → 12 mg/dl"


def test_each_new_event_is_a_part_and_a_flood_of_them_is_pooled(mixed, mixed_model):
    forecaster, case = Forecaster(mixed_model, 1), Case.new(mixed).with_visit(0, {"weight": 80})
    two = why_it_moved(forecaster, case.with_event(0.2, "urgent").with_event(0.4, "planned"), 0.5)
    assert set(two.parts["label"]) == {"Time survived", "Urgent", "Planned"}
    assert (by_factor(two)["event"] > 0).all()
    for at, time in enumerate(np.linspace(0.01, 0.4, 30)):
        case = case.with_event(time, "planned" if at < 3 else "urgent")
    many = why_it_moved(forecaster, case, 0.5)
    pooled = many.parts[many.parts["detail"].str.contains("times")].set_index("label")["detail"]
    assert len(many.parts) == 10
    assert pooled.str.split().str[0].to_dict() == {"Planned": "3", "Urgent": "20"}
    assert many.start + many.parts["change"].sum() == pytest.approx(many.end)


@pytest.fixture(scope="module")
def opposed():
    """Remission cuts the hazard to a third, and relapse, which may precede entry, trebles it."""
    random, n = np.random.default_rng(0), 1_500
    had = random.random((2, n)) < 0.3
    death = random.exponential(1 / (0.15 * 3.0 ** (1.0 * had[1] - had[0])))
    patients = pd.DataFrame({"id": range(n), "time": death.clip(max=6), "status": 1 * (death < 6)})
    type, id = np.nonzero(had)
    events = {"id": id, "time": -0.5, "type": np.array(["remission", "relapse"])[type]}
    return dp.Cohort.from_tables(patients, None, pd.DataFrame(events))


@pytest.mark.parametrize("kind", ["cox", "landmark"])
def test_each_type_has_its_own_part_and_history_before_entry_counts(opposed, kind):
    model = dp.Spec(kind).aimed_at((), 2, None).fit(opposed)
    case = Case.new(opposed).with_event(-1, "remission").with_event(-0.5, "relapse")
    apart = what_sets_apart(Forecaster(model, 2), case, 1)
    parts = apart.parts.set_index("label")
    assert parts.loc["Remission", "change"] < -0.1 and parts.loc["Relapse", "change"] > 0.1
    assert set(parts["detail"]) == {"1 before entry (typical 0)"}
    assert apart.end == pytest.approx(risk(model, case.alone(), 0, 1, 2))
    assert apart.start == pytest.approx(-np.expm1(-0.3), abs=0.04)
    moved = why_it_moved(Forecaster(model, 2), case.with_event(0.5, "relapse"), 1)
    assert ("Relapse" in set(moved.parts["label"])) == (kind == "landmark")


def test_column_order_and_the_future_change_nothing(pbc, liver_model):
    early = pbc.visits[pbc.visits["time"] <= 5].reset_index(drop=True)
    other = replace(pbc, visits=early[["id", "time", *pbc.markers[::-1]]])
    ours, theirs = (explain(liver_model, cohort, 4, 5, 3) for cohort in (pbc, other))
    np.testing.assert_allclose(by_factor(ours.moved), by_factor(theirs.moved), atol=1e-12)
    np.testing.assert_allclose(by_factor(ours.apart), by_factor(theirs.apart), atol=1e-12)


def test_the_typical_patient_has_the_median_values_and_nothing_sets_them_apart(pbc, liver_model):
    typical = typical_case(liver_model, Case.of(pbc, 2).with_visit(2, {"bili": 9}).until(2), 2)
    peers = pbc.patients[pbc.patients["time"] > 2]
    known = pbc.visits[(pbc.visits["time"] <= 2) & pbc.visits["id"].isin(peers["id"])]
    assert typical.covariate("age") == peers["age"].median()
    assert typical.latest("bili") == pytest.approx(known.groupby("id")["bili"].last().median())
    apart = what_sets_apart(Forecaster(liver_model, 3), typical, 2)
    assert apart.parts.empty
    assert apart.start == apart.end


def test_another_patients_unseen_category_does_not_stop_an_explanation(pbc, liver_model):
    sex = np.where(pbc.ids == 2, "female", "not stated")
    cohort = dp.Cohort.from_tables(pbc.patients.assign(sex=sex), pbc.visits)
    assert "sex" not in by_factor(check_sums(liver_model, cohort, 2, 1, 3).apart)


@pytest.mark.parametrize(
    ("question", "error", "message"),
    [
        ((1, 5, 3), dp.DataError, "not known to be event-free"),
        ((999, 1, 3), dp.DataError, "not in the cohort"),
        ((2, 1, 0), dp.DataError, "above zero"),
        ((2, 1, 3, 7), dp.DataError, r"death \(1\), transplant \(2\)"),
        ((2, 1, 4), dp.RangeError, "predicts up to"),
    ],
)
def test_a_question_with_no_answer_says_why(pbc, liver_model, question, error, message):
    with pytest.raises(error, match=message):
        explain(liver_model, pbc, *question)
