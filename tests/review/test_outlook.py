import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.cohort.wording import percent, points
from dynpred_core.review.case import Case
from dynpred_core.review.cautions import cautions, usual_gaps
from dynpred_core.review.days import real_outcome, review_days
from dynpred_core.review.headline import count_in_words, disagreement, headline
from dynpred_core.review.outlook import Risk, cohort_curve, outlook, risk_at, risk_over_time
from dynpred_core.review.risks import Forecaster


def test_the_headline_is_the_predicted_risk(pbc, liver_model):
    found = outlook(Forecaster(liver_model, 2, cause=1), Case.of(pbc, 4), 3)
    row = liver_model.predict(pbc, {4: 3}, window=2)[["risk_1", "lower_1", "upper_1"]].iloc[0]
    words = "Of 100 people like this, about {:.0f} ({:.0f} to {:.0f}) die within 2 years."
    assert headline(found) == words.format(*100 * row)
    assert found.curve["time"].iloc[[0, -1]].tolist() == [3, 5.5]


@pytest.mark.parametrize(("today", "window", "drawn_to"), [(1, 3.01, [4]), (14, 3, [])])
def test_a_shorter_window_never_stands_in(pbc, liver_model, today, window, drawn_to):
    found = outlook(Forecaster(liver_model, window), Case.of(pbc, 2), today)
    assert found.risk is None
    assert "no risk" in headline(found)
    assert found.curve["time"].tolist()[-1:] == pytest.approx(drawn_to)


def test_the_risk_steps_at_an_event(mixed, mixed_model):
    case = Case.new(mixed).with_event(0.7, "urgent")
    line = risk_over_time(Forecaster(mixed_model, 1), case, np.array([1.0]))
    before, after = line["risk"][np.isclose(line["time"], 0.7)]
    plain = Forecaster(mixed_model, 1).risks([Case.new(mixed), case], 0.7)
    assert [before, after] == pytest.approx(plain, rel=1e-4)
    assert risk_at(line, 0.7) == after > before


def test_the_cohorts_curve_is_kaplan_meier_among_those_event_free(pbc):
    from lifelines import KaplanMeierFitter

    left = pbc.patients[pbc.patients["time"] > 4]
    curve = cohort_curve(pbc, 4, 3, None)
    expected = KaplanMeierFitter().fit(left["time"], left["status"] > 0).predict(curve["time"])
    np.testing.assert_allclose(1 - curve["risk"], expected)
    assert cohort_curve(pbc.censor([1, 2]), 4, 3, None).empty


def test_the_days_do_not_tell_a_death_from_a_last_contact(pbc):
    died, censored = (review_days(Case.of(c, 1), 1) for c in (pbc, pbc.censor([1])))
    np.testing.assert_equal(died, censored)
    assert died.max() < pbc.time[0]
    assert real_outcome(pbc, 1)[1] == "death at 1.1 years"


def test_an_imagined_visit_extends_the_days(pbc):
    assert review_days(Case.of(pbc, 1).with_visit(2.2, {"bili": 1}), 1).max() == 2.2


def test_a_gap_that_the_model_learnt_from_is_not_called_typical():
    cohort = dp.simulate_cohort("traits", 400, trait="untested").cohort
    notes = cautions(Forecaster(dp.fit("cox", cohort), 1), Case.new(cohort), 0, {})
    filled, learnt = (note for note in notes if note.startswith("Unknown"))
    assert "age as" in filled and "walk" not in filled
    assert learnt.startswith("Unknown: walk.")


def test_each_caution_appears_only_with_its_cause(pbc):
    model = dp.fit("landmark", pbc, covariates=["age"], markers=["bili"], window=3)
    plain = Case.new(pbc).with_covariates({"age": 50}).with_visit(0, {"bili": 1})

    def found(case, today=1):
        return " ".join(cautions(Forecaster(model, 3), case, today, usual_gaps(pbc)))

    assert found(plain) == ""
    assert found(plain.with_visit(2, {"bili": 99})) == ""
    assert "Bilirubin (mg/dl) of 99 is outside" in found(plain.with_visit(1, {"bili": 99}))
    assert "Age at entry as 49.8" in found(plain.with_covariates({"age": None}))
    assert "Last measured 3 years ago" in found(plain, 3)
    assert "Not measured so far: Bilirubin" in found(plain.without_visit(0))
    assert "Few training patients" in found(plain.with_visit(11, {"bili": 1}), 11)


def test_a_risk_of_zero_from_a_window_with_no_training_event_is_a_caution(pbc):
    model, case = dp.fit("cox", pbc, covariates=["age"], markers=[]), Case.of(pbc, 1)
    first = pbc.time[pbc.status > 0].min()
    assert "risk of exactly zero" in cautions(Forecaster(model, first / 2), case, 0, {})[0]
    assert cautions(Forecaster(model, first), case, 0, {}) == []


def test_rounding_never_claims_certainty():
    assert [percent(risk) for risk in (0.004, 0.125, 0.996)] == ["under 1%", "13%", "over 99%"]
    assert count_in_words(Risk(0.002, 0.0, 0.02)) == "fewer than 1 (0 to 2)"
    assert count_in_words(Risk(0.23, np.nan, np.nan)) == "about 23"
    assert [points(change) for change in (-0.0001, -0.012, 0.25)] == ["0.0", "−1.2", "+25"]


def test_models_are_said_to_disagree_from_ten_points():
    assert disagreement({"A": 0.1, "B": 0.19, "C": np.nan}) is None
    assert "10% (A) to 25% (B)" in disagreement({"B": 0.25, "A": 0.1})
    for lower, upper, beyond in ((0.05, 0.3, False), (0.15, 0.3, True), (np.nan, np.nan, False)):
        note = disagreement({"B": 0.25, "A": 0.1}, Risk(0.2, lower, upper))
        assert ("beyond this model's interval" in note) == beyond
