"""Against the figures in the documentation of the R package BJM 0.3, and on real cohorts."""

import numpy as np
import pytest

import dynpred_core as dp
from tests import reference

AS_BJM = {
    "time_effect": "linear",
    "patients": "events",
    "baseline": "cox",
    "max_event_time": np.inf,
}


@pytest.fixture(scope="module")
def as_bjm():
    patients, visits = reference.pbc_in_r_years()
    visits = visits[["id", "time", "bili", "albumin"]]
    cohort = dp.Cohort.from_tables(patients.rename(columns={"female": "sex"}), visits)
    return cohort, dp.fit("backward", cohort, **AS_BJM), reference.expected("backward_pbc")


def test_estimates_match_bjm(as_bjm):
    _, model, expected = as_bjm
    estimate = model.summary().set_index(["part", "term"])["estimate"]
    for part, key, tolerance in (
        ("cause 1 or cause 2", "cox", 5e-5),
        ("cause 2 rather than cause 1", "logit_transplant", 5e-5),
        ("log(bili)", "log_bili", 0.07),  # BJM fits each marker alone
        ("albumin", "albumin", 0.07),
    ):
        for term, value in expected[key].items():
            ours = {"t": "time", "t_T": "time × T", "sigma": "residual sd"}.get(term, term)
            assert estimate[part, ours] == pytest.approx(value, abs=tolerance), (part, term)


def test_risks_match_bjm(as_bjm):
    cohort, model, expected = as_bjm
    for case in expected["risks"]:
        found = model.predict(cohort.subset([case["id"]]), case["landmark"], window=case["window"])
        assert found["risk_1"].item() == pytest.approx(case["death"], abs=0.01)
        assert found["risk_2"].item() == pytest.approx(case["transplant"], abs=0.01)


def test_forecast_matches_bjm(as_bjm):
    cohort, model, expected = as_bjm
    case = expected["forecast"]
    found = model.forecast(cohort.subset([case["id"]]), case["landmark"], case["time"])
    median, lower, upper = np.log(found.loc[0, ["median", "lower", "upper"]].astype(float))
    assert median == pytest.approx(case["mean"], abs=0.01)
    assert (upper - lower) / 3.92 == pytest.approx(case["sd"], abs=0.01)


def test_late_risk_is_calibrated_where_bjms_is_not(pbc):
    markers = ["bili", "albumin", "prothrombin_time"]
    ours, theirs = dp.fit("backward", pbc), dp.fit("backward", pbc, markers=markers, **AS_BJM)
    assert ours.predict(pbc, 8, window=3)["risk"].mean() == pytest.approx(0.31, abs=0.06)
    assert theirs.predict(pbc, 8, window=3)["risk"].mean() > 0.6


@pytest.mark.parametrize("load", [reference.pbc2, reference.prothro])
def test_held_out_bands_cover_the_later_values(load):
    cohort, inside = load(), []
    for fold in range(3):
        held = np.arange(len(cohort)) % 3 == fold
        model, test = dp.fit("backward", cohort.where(~held)), cohort.where(held)
        later = test.visits.query("2 < time <= 5").melt(["id", "time"], var_name="marker")
        for month, visits in later.groupby((later["time"] * 4).round() / 4):
            bands = model.forecast(test.subset(visits["id"]), 2, month).drop(columns="time")
            both = visits.dropna().merge(bands)
            inside += both["value"].between(both["lower"], both["upper"]).tolist()
    assert len(inside) > 300
    assert 0.90 <= np.mean(inside) <= 0.98
