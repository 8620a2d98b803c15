"""The joint model against known truths, on thin data, and through its options."""

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.kinds.joint import likelihood
from dynpred_core.models.kinds.joint.likelihood import Quadrature

FIVE = ["bili", "albumin", "prothrombin_time", "cholesterol", "platelets"]


def level_markers(noise, visits=5, n=200):
    """Each patient's marker stays level, and raises the log hazard by 1 a unit."""
    random = np.random.default_rng(4)
    level = random.normal(size=n)
    event = random.exponential(5 * np.exp(-level))
    patients = pd.DataFrame({"id": range(n), "time": np.minimum(event, 6), "status": event < 6})
    seen = pd.DataFrame({"id": np.arange(n).repeat(visits), "time": np.tile(range(visits), n)})
    seen["y"] = level[seen["id"]] + random.normal(0, noise, len(seen))
    return dp.Cohort.from_tables(patients, seen[seen["time"] < event[seen["id"]]])


def estimates(model):
    return model.summary().set_index("term")


def test_a_simulated_truth_is_recovered():
    truth = dp.simulate_cohort("marker", n=1500, seed=1, slope_link=0.5)
    options = {"link": ["value", "slope"], "marker_covariates": ["x"], "baseline": "weibull"}
    model = dp.fit("joint", truth.cohort, **options)
    table = model.summary().set_index(["part", "term"])
    wanted = {
        ("death", "x"): 0.5,
        ("death", "marker"): 1.5,
        ("death", "marker slope"): 0.5,
        ("death", "shape"): 1.4,
        ("marker", "intercept"): -3,
        ("marker", "x"): -0.8,
        ("marker", "time"): 1,
        ("marker", "time × x"): 0.5,
        ("marker", "residual sd"): 0.6,
        ("random effects", "sd(marker time)"): 1,
        ("random effects", "cor(marker intercept, marker time)"): 0.5,
    }
    for term, value in wanted.items():
        assert table.loc[term, "estimate"] == pytest.approx(value, abs=3 * table.loc[term, "se"])
    risk = model.predict(truth.cohort, 2, window=3).set_index("id")["risk"]
    assert (risk - truth.true_risk(2, 3)).abs().mean() < 0.02


@pytest.mark.parametrize("curved", [False, True])
def test_auto_finds_whether_paths_are_curved(curved):
    model = dp.fit("joint", dp.simulate_cohort("marker", n=400, seed=2, curved=curved).cohort)
    assert model.structure.trajectory.curved == curved
    assert any(("curves" if curved else "straight lines") in note for note in model.notes)


@pytest.mark.parametrize("prior", [True, False])
def test_it_converges_with_a_variance_of_zero(prior):
    model = dp.fit("joint", level_markers(noise=0.3), prior=prior)
    table = estimates(model)
    assert table.loc["y", "lower"] < 1 < table.loc["y", "upper"]
    assert table.loc["sd(y time)", "estimate"] < 0.04
    assert "Patients hardly differ in how y changes with time." in model.notes


def test_a_marker_copied_from_visit_to_visit_acts_as_a_covariate():
    table = estimates(dp.fit("joint", level_markers(noise=0)))
    assert table.loc["y", "lower"] < 1 < table.loc["y", "upper"]


def test_one_visit_each_still_predicts_and_says_what_it_lacks():
    cohort = level_markers(noise=0.1, visits=1)
    model = dp.fit("joint", cohort, trajectory="spline")
    true_risk = -np.expm1(-0.4 * np.exp(cohort.visits["y"]))
    assert (model.predict(cohort, 0, [2])["risk"] - true_risk).abs().mean() < 0.05
    assert any("too few times for curves" in note for note in model.notes)
    assert any("more than once" in note for note in model.notes)


def test_five_markers_on_their_own_visit_times(pbc):
    random = np.random.default_rng(0)
    thinned = pbc.visits[FIVE].mask(random.random((len(pbc.visits), 5)) < 0.4)
    cohort = dp.Cohort.from_tables(pbc.patients, pbc.visits[["id", "time"]].join(thinned))
    model = dp.fit("joint", cohort.censor([2]), markers=FIVE)
    table = estimates(model)
    assert table.loc["log(bili)", "lower"] > 0 > table.loc["albumin", "upper"]
    assert any("no clear link between platelets" in note for note in model.notes)


def test_too_coarse_a_rule_is_refined(pbc, monkeypatch):
    spec = dp.Spec("joint", markers=["bili"], trajectory="linear")
    usual = spec.fit(pbc)
    monkeypatch.setattr(
        likelihood, "QUADRATURES", (Quadrature(3, 7, 0.7), *likelihood.QUADRATURES[1:])
    )
    refined = spec.fit(pbc)
    assert (usual.fineness, refined.fineness) == (0, 1)
    assert refined.parameters == pytest.approx(usual.parameters, abs=0.005)


def test_a_rule_that_never_settles_is_an_error(pbc, monkeypatch):
    rules = [Quadrature(times, 7, 0.7) for times in (3, 20, 3, 20)]
    monkeypatch.setattr(likelihood, "QUADRATURES", rules)
    with pytest.raises(dp.FitError, match="could not be computed accurately"):
        dp.fit("joint", pbc, markers=["bili"], trajectory="linear")


def test_a_strong_link_seen_at_few_visits_is_fitted_and_predicted():
    truth = dp.simulate_cohort("marker", n=400, seed=1, association=2.5, visit_rate=0.3)
    model = dp.fit("joint", truth.cohort, baseline="weibull", marker_covariates=["x"])
    risk = model.predict(truth.cohort, 1, window=3).set_index("id")["risk"]
    assert (risk - truth.true_risk(1, 3)).abs().mean() < 0.04


def test_marker_covariates_move_the_twins_markers_and_not_their_events(pbc):
    model = dp.fit(
        "joint",
        pbc,
        covariates=["sex"],
        markers=["albumin"],
        marker_covariates=["age"],
        trajectory="linear",
    )
    table = model.summary().set_index(["part", "term"])["estimate"]
    assert ("death", "age") not in table
    alone = pbc.subset([2])
    older = pd.DataFrame({"time": [5], "age": alone.patients["age"] + 10})
    same, changed = (
        model.simulate(alone, 3, [4, 6], 5, seed=1, truncate=False, future_covariates=each)
        for each in (None, older)
    )
    shift = 10 * (table["albumin", "age"] + 6 * table["albumin", "time × age"])
    assert (changed["albumin"] - same["albumin"]).tolist() == pytest.approx([0, shift] * 5)
    assert changed["event_time"].equals(same["event_time"])


def test_fitted_paths_and_the_typical_course_agree_with_the_summary():
    cohort = dp.simulate_cohort("marker", n=300, seed=3, visit_rate=2).cohort
    model = dp.fit("joint", cohort, trajectory="linear")
    start, rate = estimates(model).loc[["intercept", "time"], "estimate"]
    fitted, course = model.fitted_markers(cohort), model.effects_over_time()
    assert fitted["mean"].to_numpy() == pytest.approx(start + rate * fitted["time"])
    assert course["estimate"].to_numpy() == pytest.approx(start + rate * course["time"])
    assert fitted["residual"].std() == pytest.approx(1, abs=0.05)


def test_bad_options_are_refused_by_name(pbc):
    with pytest.raises(dp.DataError, match="link"):
        dp.fit("joint", pbc, link=[])
    with pytest.raises(dp.DataError, match="height"):
        dp.fit("joint", pbc, marker_covariates=["height"])
    many = {f"m{k}": pbc.visits["albumin"] ** k for k in range(1, 12)}
    with pytest.raises(dp.DataError, match="at most 10 markers"):
        dp.fit(
            "joint", dp.Cohort.from_tables(pbc.patients, pbc.visits.assign(**many)), markers=[*many]
        )


def test_the_posterior_agrees_with_the_fit_where_the_data_are_plentiful():
    cohort = dp.simulate_cohort("marker", n=150, seed=5, association=0.5, visit_rate=1).cohort
    model = dp.fit("joint", cohort, baseline="constant")
    fitted, sampled = estimates(model).loc["marker"], model.posterior(cohort, 400, seed=1).summary()
    link = sampled.set_index("term").loc["marker"]
    assert link["estimate"] == pytest.approx(fitted["estimate"], abs=0.5 * fitted["se"])
