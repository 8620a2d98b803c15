import numpy as np
import pytest

import dynpred_core as dp
from tests import reference


@pytest.mark.parametrize(("censoring", "deaths"), [(1, 0.6), (0.6, 0.5), (0.4, 0.4)])
def test_the_share_of_deaths_is_the_papers(censoring, deaths):
    cohort = dp.simulate_cohort("recurrent", 2000, seed=1, censoring=censoring).cohort
    assert cohort.status.mean() == pytest.approx(deaths, abs=0.06)
    assert cohort.description.simulated


@pytest.mark.parametrize(
    "settings",
    [
        {"theta": 2},
        {"theta": 0, "psi": 2},
        {"family": "frank"},
        {"family": "gaussian", "theta": -0.3},
        {"rho": 0.5, "innovation_variance": 0.5},
    ],
    ids=str,
)
def test_true_risks_are_calibrated(settings):
    size = 1500 if "rho" in settings else 4000
    simulated = dp.simulate_cohort("recurrent", size, seed=2, censoring=1000, **settings)
    risk = simulated.true_risk(0.06, 0.2)
    died = simulated.cohort.patients.set_index("id")["time"][risk.index] <= 0.26
    for group in np.array_split(risk.sort_values().index, 4):
        spread = np.sqrt((risk * (1 - risk))[group].sum())
        assert abs((died - risk)[group].sum()) < 3.3 * spread


def test_the_true_model_is_as_accurate_as_an_independent_run_found():
    row = reference.values("recurrent_real")["paper_design_true_model"]["rows"][2]
    simulated = dp.simulate_cohort("recurrent", 8000, seed=3, theta=row["theta"], censoring=1000)
    risk = simulated.true_risk(row["landmark"], row["time"] - row["landmark"])
    patients = simulated.cohort.patients.set_index("id").loc[risk.index]
    found = dp.score(patients["time"], patients["status"], risk, row["time"])
    # The reference is itself a draw, of 4,000 patients.
    assert abs(found.auc - row["auc"]) < 3 * np.sqrt(3) * found.auc_se
    assert abs(found.brier - row["brier"]) < 3 * np.sqrt(3) * found.brier_se


@pytest.mark.parametrize("settings", [{"theta": -1}, {"rho": 1}, {"censoring": 0}, {"psi": np.nan}])
def test_impossible_settings_are_refused_by_name(settings):
    with pytest.raises(dp.DataError, match=next(iter(settings))):
        dp.simulate_cohort("recurrent", **settings)


def test_cardio_is_the_same_each_time_and_needs_no_repair():
    cohort, again = dp.example("cardio"), dp.example("cardio")
    assert cohort.visits.equals(again.visits)
    assert cohort.events.equals(again.events)
    assert (len(cohort), cohort.repairs) == (1500, ())
    assert cohort.event_types == ("heart attack", "stroke")
    assert cohort.description.simulated


def test_cardio_has_markers_that_matter_and_real_dependence():
    cohort = dp.example("cardio")
    at_entry = dp.fit("cox", cohort).summary().set_index("term")
    assert (at_entry.loc[["sbp", "cholesterol"], "lower"] > 0).all()
    assert dp.fit("jhcm", cohort).aic < dp.fit("jfm", cohort).aic - 6
