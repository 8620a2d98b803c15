from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp


def brute_force_risk(x, visits, landmark, window, slope_link, curved):
    """Importance sampling from the prior, with the design's formulas written out afresh."""
    b = np.random.default_rng(0).multivariate_normal([0, 0], [[1, 0.5], [0.5, 1]], 20_000)
    rate = 1 + 0.5 * x + b[:, 1:]

    def marker(t):
        return -3 - 0.8 * x + b[:, :1] + rate * (6 * (1 - np.exp(-t / 3)) if curved else t)

    def hazard(start, stop):
        t = start + (np.arange(40) + 0.5) * (stop - start) / 40
        slope = rate * (2 * np.exp(-t / 3) if curved else 1)
        log_risk = -6 + 0.5 * x + 1.5 * marker(t) + slope_link * slope
        return (1.4 * t**0.4 * np.exp(log_risk)).mean(1) * (stop - start)

    misfit = visits["marker"].to_numpy() - marker(visits["time"].to_numpy())
    weights = np.exp(-(misfit**2).sum(1) / (2 * 0.6**2) - hazard(0, landmark))
    return 1 - weights @ np.exp(-hazard(landmark, landmark + window)) / weights.sum()


@pytest.mark.parametrize(("slope_link", "curved"), [(0, False), (0.5, True)])
def test_true_risk_matches_brute_force(slope_link, curved):
    drawn = dp.simulate_cohort("marker", 12, seed=2, slope_link=slope_link, curved=curved)
    patients, visits = drawn.cohort.patients.set_index("id"), drawn.cohort.visits
    for id, risk in drawn.true_risk(2, 3).head(4).items():
        known = visits[(visits["id"] == id) & (visits["time"] <= 2)]
        expected = brute_force_risk(patients["x"][id], known, 2, 3, slope_link, curved)
        assert risk == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("design", "settings"),
    [("marker", {"censoring": 30, "curved": True, "slope_link": 0.5}), ("landmark", {})],
)
def test_true_risk_is_calibrated_in_the_drawn_cohort(design, settings):
    drawn = dp.simulate_cohort(design, 2500, seed=1, **settings)
    risk = drawn.true_risk(2, 3)
    patients = drawn.cohort.patients.set_index("id").loc[risk.index]
    died = (patients["status"] == 1) & (patients["time"] <= 5)
    followed = (30 - patients["time"].clip(upper=5)) / 28 if design == "marker" else 1
    errors = (died / followed - risk).groupby(pd.qcut(risk, 4), observed=True)
    assert (errors.mean().abs() < 3.5 * errors.sem() + 0.005).all()


@pytest.mark.parametrize("failure", [0.3, 0.99])
def test_landmark_design_has_the_wanted_share_of_events(failure):
    cohort = dp.simulate_cohort("landmark", 4000, failure=failure).cohort
    assert cohort.status.mean() == pytest.approx(failure, abs=0.02)


def test_visits_follow_the_schedule():
    def visits_a_year(**settings):
        cohort = dp.simulate_cohort("marker", 2000, **settings).cohort
        assert (cohort.visits.groupby("id")["time"].min() == 0).sum() == 2000
        return (len(cohort.visits) - 2000) / cohort.time.sum()

    assert visits_a_year(visit_rate=1) == pytest.approx(1, rel=0.04)
    assert visits_a_year(visit_rate=1, missing=0.4) == pytest.approx(0.7, rel=0.05)
    yearly = dp.simulate_cohort("marker", 50, visit_rate="yearly").cohort
    assert (yearly.marker_records("marker").counts == np.ceil(yearly.time)).all()


@given(st.floats(-3, 3), st.floats(0.01, 100), st.floats(-3, 3), st.booleans(), st.floats(0, 5))
def test_true_risk_is_a_rising_probability(association, noise, slope_link, curved, landmark):
    settings = {"association": association, "noise": noise, "slope_link": slope_link}
    drawn = dp.simulate_cohort("marker", 6, curved=curved, **settings)
    risks = np.array([drawn.true_risk(landmark, window) for window in (0, 1, 3)])
    assert (risks[0] == 0).all() and (np.diff(risks, axis=0) > -1e-9).all() and (risks <= 1).all()


def test_true_risk_ignores_later_visits():
    drawn = dp.simulate_cohort("marker", 30)
    early = drawn.cohort.visits.query("time <= 2")
    cut = replace(drawn, cohort=dp.Cohort.from_tables(drawn.cohort.patients, early))
    pd.testing.assert_series_equal(cut.true_risk(2, 3), drawn.true_risk(2, 3))


@pytest.mark.parametrize(
    ("design", "setting"),
    [("marker", "noise"), ("marker", "visit_rate"), ("marker", "missing"), ("landmark", "failure")],
)
def test_impossible_settings_are_refused(design, setting):
    with pytest.raises(dp.DataError, match="must"):
        dp.simulate_cohort(design, **{setting: -1})


def test_blood_pressure_looks_like_a_trial_of_two_targets():
    cohort = dp.example("blood-pressure")
    assert cohort.description.simulated and not cohort.repairs
    visits = cohort.visits.merge(cohort.patients[["id", "treatment"]])
    settled = visits.query("time > 1.5").groupby("treatment", observed=True)["sbp"].mean()
    assert settled.to_dict() == pytest.approx({"standard": 135, "intensive": 121}, abs=2)
    events = cohort.patients.groupby("treatment", observed=True)["status"].mean()
    assert 0.1 < events["intensive"] < events["standard"] < 0.4
    pd.testing.assert_frame_equal(cohort.visits, dp.example("blood-pressure").visits)


def test_the_joint_model_recovers_the_true_parameters():
    drawn = dp.simulate_cohort("marker", 800, seed=4, slope_link=0.5)
    options = {"link": ["value", "slope"], "trajectory": "linear", "baseline": "weibull"}
    model = dp.fit("joint", drawn.cohort, marker_covariates=["x"], **options)
    summary = model.summary().set_index(["part", "term"])
    for name, truth in drawn.design.true_parameters().items():
        assert abs(summary["estimate"][name] - truth) < 3 * summary["se"][name], name
