import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dynpred_core as dp
from dynpred_core.models.kinds.copula.dependence import FAMILIES, Dependence, correlation_matrix
from tests import reference
from tests.models import cohorts

AS_THE_SCRIPT = {
    "mean": "cubic",
    "spread": "constant",
    "association": "linear",
    "covariates_in": ["mean", "association"],
    "since_visit": "ignored",
    "transform": "none",
    "prior": False,
}
PLAIN = {"mean": "constant", "spread": "constant", "association": "constant", "prior": False}


def estimates(model, part):
    return model.summary().query("part == @part").set_index("term")["estimate"].to_dict()


@pytest.fixture(scope="module")
def valve():
    rows = reference.data("heart.valve").query("time < fuyrs")
    cohort = reference.heart_valve(rows=rows)
    return dp.Cohort.from_tables(cohort.patients, cohort.visits.query("time <= 8"))


@pytest.fixture(scope="module")
def expected():
    return reference.values("copula_heartvalve")


@pytest.mark.parametrize(
    ("baseline", "name", "tolerance"), [("weibull", "weib", 1e-4), ("cox", "cox", 2e-3)]
)
def test_risks_match_the_papers_script(valve, expected, baseline, name, tolerance):
    model = dp.fit("copula", valve, baseline=baseline, **AS_THE_SCRIPT)
    unmeasured = dp.Cohort.from_tables(valve.patients)
    for case in expected["predictions_window_3"]:
        for cohort, column in ((valve, "polished"), (unmeasured, "F")):
            risk = model.predict(cohort, {case["num"]: case["t"]}, window=3)["risk"].item()
            assert risk == pytest.approx(case[f"{name}_{column}"], abs=tolerance)


def test_estimates_match_the_papers_script(valve, expected):
    model = dp.fit("copula", valve, baseline="weibull", **AS_THE_SCRIPT)
    weibull, link = expected["weibull"], expected["association"]["weib"]["polished"]
    margin = weibull["coef"] | {"shape": weibull["shape"], "log scale": np.log(weibull["scale"])}
    assert estimates(model, "the event") == pytest.approx(margin, abs=1e-4)
    assert estimates(model, "log.lvmi association") == pytest.approx(link["gamma"], abs=1e-4)
    marker, mean = expected["marker"]["least_squares"], estimates(model, "log.lvmi mean")
    for term in ("intercept", "age", "hs", "sex"):
        assert mean[term] == pytest.approx(marker[term], abs=1e-6)
    assert estimates(model, "log.lvmi log sd") == pytest.approx({"intercept": np.log(marker["sd"])})

    # The script's association likelihood holds the censored visits' own survival too.
    rows = valve.visits.merge(valve.patients.query("status == 0"), on="id", suffixes=("", "_end"))
    clock = (rows[["time_end", "time"]] / weibull["scale"]) ** weibull["shape"] @ [1, -1]
    survival = -clock @ np.exp(rows[list(weibull["coef"])] @ list(weibull["coef"].values()))
    normal = -len(valve.visits) * (np.log(2 * np.pi * marker["sd"] ** 2) + 1) / 2
    total = weibull["loglik"] + normal + link["loglik"] - survival
    assert model.log_likelihood == pytest.approx(total, abs=1e-3)


def test_held_out_accuracy_is_near_the_papers_table(valve):
    """The paper's Table 2 has mean AUC 0.747 and mean Brier score 0.111."""
    quick = {"horizons": (), "subgroups": (), "forecasts": False}
    result = dp.validate({"copula": dp.Spec("copula")}, valve, [0.5, 1.5, 2.5, 3.5], 3, **quick)
    means = result.metrics.groupby("metric")["estimate"].mean()
    assert means["auc"] > 0.715 and means["brier"] < 0.113


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_recovers_a_negative_association_and_fits_its_own_data_best(family):
    random, copula = np.random.default_rng(1), FAMILIES[family]
    a, level = random.exponential(size=(2, 2500))
    early = np.exp(-copula.inverse_conditional(a, level, copula.link(np.float64(0.5))))
    time, end = -np.log1p(-early), random.uniform(0.5, 4, len(a))
    one_sided = family in ("clayton", "gumbel")
    cohort = dp.Cohort.from_tables(
        pd.DataFrame({"id": range(len(a)), "time": np.minimum(time, end), "status": time < end}),
        pd.DataFrame({"id": range(len(a)), "time": 0, "z": -stats.norm.ppf(np.exp(-a))}),
    )
    models = {each: dp.fit("copula", cohort, family=each, **PLAIN) for each in FAMILIES}
    assert min(models, key=lambda each: models[each].aic) == family
    found = models[family].summary().query("part == 'z association'").iloc[0]
    assert abs(found["estimate"] - (0.5 if one_sided else -0.5)) < 3 * found["se"]
    tau = stats.kendalltau(a, time).statistic
    trend = models[family].effects_over_time()["estimate"]
    assert trend.to_numpy() == pytest.approx(np.sin(np.pi * tau / 2), abs=0.03)
    assert any("Higher z goes with an earlier time" in note for note in models[family].notes)


@pytest.mark.parametrize("family", FAMILIES)
def test_turning_a_marker_over_changes_no_risk(family):
    patients, visits, _ = cohorts.tables()
    risks = []
    for sign in (1, -1):
        cohort = dp.Cohort.from_tables(patients, visits.assign(pressure=sign * visits["pressure"]))
        model = dp.fit("copula", cohort, family=family, markers=["pressure"], transform="none")
        risks.append(model.predict(cohort, 2, window=2)["risk"])
    np.testing.assert_allclose(*risks, atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"baseline": "cox"},
        {"baseline": "piecewise", "covariates_in": ["mean", "spread", "association"]},
        {"baseline": "weibull", "family": "gumbel", "markers": ["enzyme"]},
    ],
)
def test_the_covariance_is_that_of_refitting_both_stages(options):
    """The infinitesimal jackknife, by moving each patient's weight in turn."""
    cohort = cohorts.cohort(70)
    model = dp.fit("copula", cohort, covariates=["age"], mean="linear", prior=False, **options)
    sample, nudges = model.training_sample(cohort), 0.05 * np.eye(len(cohort))
    slopes = (model.refitter(sample)(1 + nudges) - model.refitter(sample)(1 - nudges)) / 0.1
    slopes, sd = slopes[:, : len(model.covariance)], np.sqrt(np.diag(model.covariance))
    np.testing.assert_allclose(
        slopes.T @ slopes / np.outer(sd, sd), model.covariance / np.outer(sd, sd), atol=0.01
    )


def test_repeating_every_visit_adds_no_certainty():
    patients, visits, _ = cohorts.tables()
    echo = pd.concat([visits, visits.assign(time=visits["time"] + 1e-7)])
    once, twice = (
        dp.fit("copula", dp.Cohort.from_tables(patients, each), mean="cubic").summary()
        for each in (visits, echo)
    )
    np.testing.assert_allclose(twice[["estimate", "se"]], once[["estimate", "se"]], atol=1e-3)


@given(st.integers(0, 1000), st.lists(st.booleans(), min_size=3, max_size=3))
def test_several_markers_condition_as_a_multivariate_normal_does(seed, known):
    random = np.random.default_rng(seed)
    among = np.corrcoef(random.normal(size=(3, 12)))
    eta, z, hazard = random.normal(size=3), random.normal(size=3), random.exponential()
    with_time = (among @ eta / np.sqrt(1 + eta @ among @ eta))[known]
    gain = np.linalg.solve(among[np.ix_(known, known)], with_time)
    law = stats.norm(gain @ z[known], np.sqrt(1 - gain @ with_time))
    q = stats.norm.ppf(1 - np.exp(-hazard))
    rows = Dependence("gaussian").given(
        np.array([z, z]), np.array([known, known]), among[np.triu_indices(3, 1)]
    )
    assert rows.survival(np.full((2, 1), hazard), np.array([eta, eta])) == pytest.approx(law.sf(q))
    density = rows.density(np.full(2, hazard), np.array([True, False]))
    at = np.array([eta, eta]).T
    values, slopes = density(at)
    assert values == pytest.approx([law.logpdf(q) - stats.norm.logpdf(q), law.logsf(q)], abs=1e-9)
    steps = 1e-6 * np.eye(3)[..., None]
    differences = [(density(at + h)[0] - density(at - h)[0]) / 2e-6 for h in steps]
    np.testing.assert_allclose(slopes, differences, rtol=1e-5, atol=1e-6)


@given(st.lists(st.floats(-1, 1), min_size=6, max_size=6))
def test_any_pairwise_correlations_give_a_correlation_matrix(pairs):
    matrix = correlation_matrix(np.array(pairs), 4)
    assert (np.diag(matrix) == 1).all() and np.linalg.eigvalsh(matrix)[0] > 0.009


@pytest.mark.parametrize("family", FAMILIES)
@given(st.floats(-6, 6), st.floats(-50, 50), st.sampled_from([-1.0, 1.0]))
def test_a_risk_rises_from_zero_for_any_score_and_association(family, z, eta, direction):
    row = Dependence(family, direction).given(np.array([[z]]), np.array([[True]]), np.empty(0))
    risk = 1 - row.survival(np.append(0, np.logspace(-12, 4, 40))[None], np.array([[eta]]))[0]
    assert risk[0] == 0 and (np.diff(risk) >= -1e-12).all() and risk[-1] <= 1


def test_the_quantile_is_carried_forward_and_not_the_value():
    cohort = dp.simulate_cohort("marker", 300).cohort
    model = dp.fit("copula", cohort, since_visit="ignored")
    patients = pd.DataFrame({"id": [1, 2], "time": 4, "status": 0, "x": 0})
    visits = pd.DataFrame({"id": [1, 2], "time": [0, 3], "marker": -1.0})
    same_value = dp.Cohort.from_tables(patients, visits)
    early, late = model.predict(same_value, 3, window=2)["risk"]
    assert early > late + 0.2  # the marker rises, so the same value ranked higher at entry
    means = model.fitted_markers(same_value)["mean"]
    same_rank = dp.Cohort.from_tables(patients, visits.assign(marker=means))
    assert np.ptp(model.predict(same_rank, 3, window=2)["risk"]) < 1e-12


@pytest.mark.parametrize("family", ["gaussian", "clayton", "gumbel"])
def test_with_no_new_visit_a_curve_is_the_last_one_given_survival(family):
    model = dp.fit("copula", dp.simulate_cohort("marker", 300).cohort, family=family)
    patients = pd.DataFrame({"id": [1, 2], "time": 9, "status": 0, "x": 0})
    visits = pd.DataFrame({"id": [1, 2], "time": 1, "marker": [-3, -1]})
    cohort = dp.Cohort.from_tables(patients, visits)
    earlier = model.predict(cohort, 1, [3, 5])["survival"].to_numpy().reshape(2, 2)
    later = model.predict(cohort, 3, [5])["survival"].to_numpy()
    assert later == pytest.approx(earlier[:, 1] / earlier[:, 0])


@pytest.mark.parametrize("family", FAMILIES)
def test_outliving_a_dire_value_never_reads_as_good_news(family):
    model = dp.fit("copula", dp.simulate_cohort("marker", 300).cohort, family=family)
    patients = pd.DataFrame({"id": [1, 2, 3], "time": 9, "status": 0, "x": 0})
    visits = pd.DataFrame({"id": [1, 2, 3], "time": 1, "marker": [-3, -1, 1e6]})
    risk = model.predict(dp.Cohort.from_tables(patients, visits), 3, [5])["risk"]
    assert risk.is_monotonic_increasing


@pytest.mark.parametrize("share", [0.08, 0.3])
def test_a_burst_of_early_events_does_not_inflate_the_risk_after_it(share):
    patients, visits, _ = cohorts.tables(1000, seed=9)
    random, without = np.random.default_rng(0), dp.Cohort.from_tables(patients, visits)
    early = random.random(1000) < share
    patients.loc[early, ["time", "status"]] = [0, 1]
    patients["time"] += early * random.uniform(0.002, 0.05, 1000)
    burst = dp.Cohort.from_tables(patients, visits)
    after, usual = (
        dp.fit("copula", each).predict(burst, 0.1, window=1)["risk"].mean()
        for each in (burst, without)
    )
    assert after == pytest.approx(usual, rel=0.25)


def test_late_risks_are_near_the_truth_where_visits_are_rare():
    simulated = dp.simulate_cohort("marker", 2000, seed=2)
    truth = simulated.true_risk(6, 3).mean()
    survived, ignored = (
        dp.fit("copula", simulated.cohort, since_visit=each).predict(simulated.cohort, 6, [9])
        for each in ("survived", "ignored")
    )
    assert abs(survived["risk"].mean() - truth) < 0.05 < truth - ignored["risk"].mean()


def test_the_summary_gives_the_mean_and_spread_in_the_users_units():
    patients, visits, _ = cohorts.tables()
    cohort = dp.Cohort.from_tables(patients, visits)
    chosen = {"covariates": ["age"], "markers": ["pressure"], "transform": "none"}
    forms = {"mean": "linear", "spread": "linear", "covariates_in": ["mean_trend", "spread"]}
    model = dp.fit("copula", cohort, **chosen, **forms)
    rows = model.fitted_markers(cohort).merge(patients[["id", "age"]]).assign(intercept=1)
    rows["age:time"] = rows["age"] * rows["time"]
    mean, log_sd = (
        sum(rows[term] * value for term, value in estimates(model, f"pressure {part}").items())
        for part in ("mean", "log sd")
    )
    np.testing.assert_allclose(rows["mean"], mean)
    np.testing.assert_allclose(rows["residual"], (rows["observed"] - mean) / np.exp(log_sd))
    assert rows["residual"].std() == pytest.approx(1, abs=0.02)


def test_markers_that_never_share_a_visit_are_both_used():
    patients, visits, _ = cohorts.tables(300)
    later = visits[["id", "time", "pressure"]].assign(time=visits["time"] + 0.01)
    apart = dp.Cohort.from_tables(patients, pd.concat([visits[["id", "time", "enzyme"]], later]))
    found, together = (
        estimates(dp.fit("copula", cohort), "marker correlation")
        for cohort in (apart, dp.Cohort.from_tables(patients, visits))
    )
    assert found == pytest.approx(together, abs=0.05) and min(found.values()) > 0.2


def test_a_one_marker_family_picks_a_default_and_refuses_two():
    cohort = cohorts.cohort()
    model = dp.fit("copula", cohort, family="clayton").bootstrap(cohort, 10)
    assert [marker.name for marker in model.design.markers] == ["enzyme"]
    with pytest.raises(dp.DataError, match="takes one marker"):
        dp.fit("copula", cohort, family="clayton", markers=["enzyme", "pressure"])


def test_a_marker_seen_only_on_the_last_day_is_named():
    patients = cohorts.tables()[0]
    visits = patients[["id", "time"]].assign(final=patients["age"] ** 0.5)
    with pytest.raises(dp.FitError, match="'final' has too few"):
        dp.fit("copula", dp.Cohort.from_tables(patients, visits))


@pytest.mark.parametrize("kind", ["copula", "landmark_frailty"])
@pytest.mark.parametrize("name", ["pbc2", "heart_valve", "prothro", "epileptic", "wbc"])
def test_defaults_are_calibrated_in_the_outside_cohorts(kind, name):
    from lifelines import KaplanMeierFitter

    cohort = getattr(reference, name)()
    landmark, horizon = np.quantile(cohort.time, [0.15, 0.45])
    risk = dp.fit(kind, cohort).predict(cohort, landmark, [horizon])["risk"]
    survival = KaplanMeierFitter().fit(cohort.time, cohort.status > 0).predict
    assert risk.mean() == pytest.approx(1 - survival(horizon) / survival(landmark), abs=0.05)


def test_frequent_visits_of_the_sick_do_not_shift_the_margin():
    random = np.random.default_rng(0)
    level, grid = random.normal(size=600), np.arange(0, 3, 0.02)
    time = np.minimum(random.exponential(30, 600), 3)
    seen = (random.random((600, len(grid))) < 0.08 * np.exp(level[:, None] * 0.7)) | (grid == 0)
    owner, at = np.nonzero(seen & (grid < time[:, None]))
    cohort = dp.Cohort.from_tables(
        pd.DataFrame({"id": range(600), "time": time, "status": 1 * (time < 3)}),
        pd.DataFrame({"id": owner, "time": grid[at], "level": level[owner]}),
    )
    evened, plain = (
        dp.fit("copula", cohort, prior=prior).fitted_markers(cohort).query("time > 1.5")["mean"]
        for prior in (True, False)
    )
    assert plain.mean() - level.mean() > 0.5
    assert evened.mean() == pytest.approx(level.mean(), abs=0.1)
