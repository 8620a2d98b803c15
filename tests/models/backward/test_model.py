import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.models.backward import with_marker_paths
from dynpred_core.models.kinds.backward.outcomes import Cells


def estimates(model):
    return model.summary().set_index(["part", "term"])


def test_it_recovers_the_design():
    simulated = dp.simulate_cohort("backward", n=1200, seed=3)
    model, truth = dp.fit("backward", simulated.cohort), simulated.design.true_parameters()
    found = estimates(model).loc[list(truth)]
    errors = (found["estimate"] - list(truth.values())) / found["se"]
    assert errors.abs().max() < 3.5
    assert 0.6 < errors.std() < 1.4


@pytest.mark.parametrize("baseline", ["weibull", "constant", "piecewise", "spline", "cox"])
def test_every_baseline_is_near_the_truth_and_refits_as_it_fits(simulated, baseline):
    cohort = simulated.cohort
    options = {"markers": ["marker"], "baseline": baseline, "transform": "none"}
    model = dp.fit("backward", cohort, **options)
    risk = model.predict(cohort, 2, window=3)["risk"].to_numpy()
    assert np.abs(risk - simulated.true_risk(2, 3)).mean() < 0.09
    weights = np.random.default_rng(0).poisson(1, len(cohort)) + (cohort.time == 10) * 0.01
    refit = model.refitter(model.training_sample(cohort))(weights[None])
    histories = model.design.histories(cohort, np.arange(len(cohort)), np.zeros(len(cohort)))
    quick = model.incidence(histories, np.full((len(cohort), 1), 0.4), refit).sum(-1).ravel()
    full = dp.fit("backward", cohort, weights=weights, **options).predict(cohort, 0, 4)["risk"]
    assert np.abs(quick - full).mean() < 0.012


def test_with_no_history_the_risk_is_the_first_stages(simulated):
    cohort = simulated.cohort
    model = dp.fit("backward", cohort, markers=["marker"], baseline="weibull")
    hazard, x = estimates(model)["estimate"]["death or transplant"], cohort.patients
    relative = np.exp(hazard["x1"] * x["x1"] + hazard["x2"] * x["x2"])
    expected = -np.expm1(-relative * (4 / np.exp(hazard["log scale"])) ** hazard["shape"])
    risk = model.predict(dp.Cohort.from_tables(x), 0, 4)["risk"]
    assert risk.to_numpy() == pytest.approx(expected.to_numpy(), abs=5e-4)


def test_a_long_stretch_without_events_adds_next_to_no_risk(simulated):
    patients = simulated.cohort.patients
    cured = patients.assign(status=patients["status"].where(patients["time"] < 3, 0))
    cohort = dp.Cohort.from_tables(cured, simulated.cohort.visits)
    model = dp.fit("backward", cohort, markers=["marker"])
    assert model.predict(cohort, 4, window=5)["risk"].mean() < 0.01


def test_markers_can_tell_three_causes_apart(simulated):
    cohort = simulated.cohort
    third = (cohort.status == 1) & (cohort.ids % 2 == 0)
    visits = cohort.visits.assign(marker=cohort.visits["marker"] - 3 * third[cohort.visit_owner])
    shifted = dp.Cohort.from_tables(
        cohort.patients.assign(status=cohort.status + 2 * third), visits
    )
    model = dp.fit("backward", shifted, markers=["marker"], by_cause=True)
    estimate = estimates(model)["estimate"]
    marker, nearness = estimate["marker"], np.exp(-3 / estimate["event time", "kappa"])
    assert marker["cause 3"] + marker["cause 3 × g(T)"] * nearness == pytest.approx(-3, abs=0.4)
    found = model.predict(shifted, 0, 5)
    share = found["risk_3"] / found["risk"]
    assert share[third].mean() > 0.7
    assert share[cohort.status == 2].mean() < 0.15


def test_a_varying_covariate_is_learnt_and_can_be_set(dosed):
    model = dp.fit("backward", dosed, markers=["marker", "sign"], varying_covariates=["dose"])
    assert estimates(model).loc[("marker", "dose"), "estimate"] == pytest.approx(0.5, abs=0.03)
    effect, alone = estimates(model).loc[("marker", "dose"), "estimate"], dosed.subset([1])
    low, high = (
        model.simulate(
            alone,
            0,
            [1, 3],
            50,
            seed=1,
            future_covariates=pd.DataFrame({"time": [2], "dose": [dose]}),
        )
        for dose in (0, 3)
    )
    assert (low["event_time"] == high["event_time"]).all()
    moved = (high["marker"] - low["marker"]).groupby(low["time"]).agg(["min", "max"])
    assert moved.to_numpy() == pytest.approx(np.array([[0, 0], [3 * effect] * 2]))


def test_a_cap_ends_predictions_and_twins(simulated):
    cohort = simulated.cohort
    model = dp.fit("backward", cohort, markers=["marker"], max_event_time=6)
    twins = model.simulate(cohort.subset([1]), 0, [6], 500, seed=0)
    assert twins.loc[twins["status"] == 0, "event_time"].unique() == pytest.approx([6])
    with pytest.raises(dp.RangeError, match="max_event_time is 6 years"):
        model.predict(cohort, 0, 7)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"max_event_time": 0}, "above zero"),
        ({"markers": ["marker"], "varying_covariates": ["marker"]}, "both a marker"),
        ({"varying_covariates": ["weight"]}, "no marker 'weight'"),
    ],
)
def test_bad_options_are_named(simulated, options, words):
    with pytest.raises(dp.DataError, match=words):
        dp.fit("backward", simulated.cohort, **options)


def test_residuals_are_standard_and_own_paths_fit_better(simulated, fitted):
    table = fitted.fitted_markers(simulated.cohort)
    assert table["residual"].std() == pytest.approx(1, abs=0.06)
    own, usual = ((table["observed"] - table[name]).std() for name in ("fitted", "mean"))
    assert own < usual / 2


def test_borrowing_from_itself_changes_no_distribution(simulated, fitted):
    cohort = simulated.cohort.subset(simulated.cohort.ids[simulated.cohort.time > 4][:2])
    own = fitted.simulate(cohort, 2, [2, 5], 6000, seed=1, max_event_time=6)
    lent = with_marker_paths(own, fitted, fitted, cohort, 2, seed=1)
    assert (own["marker"].isna() == lent["marker"].isna()).all()
    first, second = (
        table.assign(grade=table["grade"].cat.codes)
        .groupby(["id", "time", table["status"] > 0])[["marker", "grade"]]
        .agg(["mean", "sem"])
        for table in (own, lent)
    )
    gap = (first - second).xs("mean", axis=1, level=1) / first.xs("sem", axis=1, level=1)
    assert gap.abs().max().max() < 3.5 * np.sqrt(2)


def test_borrowed_paths_follow_the_other_models_events(simulated, fitted):
    cohort, source = simulated.cohort.subset([1]), dp.fit("cox", simulated.cohort)
    bare = source.simulate(cohort, 0, [0, 4], 3000, seed=2)
    twins = with_marker_paths(bare, source, fitted, cohort, 0, seed=2, truncate=False)
    pd.testing.assert_frame_equal(twins[bare.columns], bare)
    late = twins[twins["time"] == 4]
    assert late["marker"].corr(late["event_time"]) < -0.4
    with pytest.raises(dp.DataError, match="whole table"):
        with_marker_paths(bare.iloc[1:], source, fitted, cohort, 0)


@given(st.floats(0, 1.5), st.floats(0.05, 30), st.floats(0, 2))
def test_cells_cover_the_time_from_the_landmark_to_the_cap(landmark, cap, ahead):
    cells = Cells.after(np.array([landmark]), cap, 12)
    assert (cells.widths >= 0).all()
    passed = cells.passed(np.array([[landmark + ahead]]))[0, 0] @ cells.widths[0]
    assert passed == pytest.approx(np.clip(cap - landmark, 0, ahead), abs=1e-9)


def test_a_hump_keeps_late_risks_sharp_when_the_current_value_drives_the_hazard():
    """A steep slope then marks the middling events: the early ones come before it can matter."""
    random, n, grid = np.random.default_rng(0), 2500, np.arange(0, 8, 0.05)
    level, drift = random.normal(size=(2, n, 1))
    paths = level + 0.3 * drift * grid
    hazard = np.cumsum(0.05 * 0.05 * np.exp(paths), axis=1)
    steps = (hazard < random.exponential(size=(n, 1))).sum(1)
    time = np.minimum(0.05 * (steps + random.random(n)), 8)
    patients = pd.DataFrame({"id": range(n), "time": time, "status": 1 * (time < 8)})
    owner, year = np.nonzero(np.arange(8) < time[:, None])
    y = paths[owner, 20 * year] + random.normal(0, 0.3, len(owner))
    cohort = dp.Cohort.from_tables(patients, pd.DataFrame({"id": owner, "time": year, "y": y}))
    model = dp.fit("backward", cohort)
    assert model.summary().set_index("term").loc["time × hump(T)", "lower"] > 0
    risk = model.predict(cohort, 5, [7]).set_index("id")["risk"]
    true = -np.expm1(hazard[:, 99] - hazard[:, 139])[risk.index]
    assert np.polyfit(risk, true, 1)[0] == pytest.approx(1, abs=0.35)
    patient = cohort.subset([risk.idxmax()])
    twins = model.simulate(patient, 5, [5.5], draws=4000, seed=1)
    wanted = model.forecast(patient, 5, [5.5])["median"].item()
    assert twins["y"].median() == pytest.approx(wanted, abs=0.03)
