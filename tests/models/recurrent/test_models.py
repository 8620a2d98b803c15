"""JFM, JHCM and TVJHCM as a user meets them."""

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from benchmarks.cohorts import awkward
from benchmarks.recurrent_study import shaped
from dynpred_core.models.kinds.recurrent import search
from tests.models import cohorts


@pytest.fixture(scope="module")
def strong():
    return dp.simulate_cohort("recurrent", n=300, seed=4, theta=2)


@pytest.fixture(scope="module")
def jhcm(strong):
    return dp.fit("jhcm", strong.cohort)


@pytest.fixture(scope="module")
def tvjhcm(strong):
    return dp.fit("tvjhcm", strong.cohort.where(strong.cohort.ids <= 120))


def estimates(model):
    return model.summary().set_index(["part", "term"])


def test_the_true_parameters_are_recovered(strong, jhcm):
    table = estimates(jhcm).query("not term.str.startswith('log rate')")
    truth = pd.Series(strong.design.true_parameters())[table.index]
    assert (np.abs(table["estimate"] - truth) < 3 * table["se"]).all()
    for part, rate in (("death", 0.5), ("recurrent event", 1)):
        rates = estimates(jhcm).loc[part].filter(like="log rate", axis=0)
        assert (np.abs(rates["estimate"] - rate) < 3 * rates["se"]).all()
    assert "shorter time to death: a strong dependence" in jhcm.notes[-1]


def test_the_true_model_has_the_best_aic(strong, jhcm):
    others = dp.fit("jfm", strong.cohort), dp.fit("jhcm", strong.cohort, family="frank")
    assert all(jhcm.aic < other.aic - 10 for other in others)


@pytest.mark.parametrize("name", ["jhcm", "tvjhcm"])
def test_curves_are_lawful_and_near_the_truth_under_strong_dependence(name, strong, request):
    model, cohort = request.getfixturevalue(name), strong.cohort
    table = model.predict(cohort, 0.06, np.linspace(0.06, 0.56, 51))
    risk = table["risk"].to_numpy().reshape(-1, 51)
    assert (risk[:, 0] == 0).all()
    assert np.abs(risk[:, 4] - strong.true_risk(0.06, 0.04)).mean() < 0.02
    busiest = cohort.events.query("time < 0.06 and id in @table.id")["id"].mode()[0]
    alone = model.predict(cohort.subset([busiest]), 0.06, [0.1])["risk"].item()
    assert alone == pytest.approx(risk[table["id"].unique() == busiest, 4].item(), abs=1e-12)


def test_an_event_raises_the_risk_at_once(jhcm):
    patients = pd.DataFrame({"id": [1], "time": [0.3], "status": 0, "x1": 0.0, "x2": 1})
    cohort = dp.Cohort.from_tables(patients, events=pd.DataFrame({"id": [1], "time": [0.05]}))
    before, after = (jhcm.predict(cohort, s, window=0.1)["risk"].item() for s in (0.0499, 0.05))
    assert after > 1.2 * before


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("jfm", {"frailty": "gamma", "clock": "calendar", "baseline": "spline"}),
        ("jfm", {"baseline": "weibull"}),
        ("jhcm", {"family": "gaussian", "baseline": "piecewise"}),
        ("tvjhcm", {"baseline": "weibull"}),
    ],
)
def test_twins_have_events_as_often_as_the_likelihood_says(kind, options, strong):
    """Surviving a window with no event is itself a history, whose likelihood is known."""
    cohort = strong.cohort.where(strong.cohort.ids <= 70)
    model = dp.fit(kind, cohort, **options)
    patient = pd.DataFrame({"id": [1, 2], "time": [0.1, 0.2], "status": 0, "x1": 0.3, "x2": 0})
    events = pd.DataFrame({"id": [1, 1, 2, 2], "time": [0.02, 0.07] * 2})
    both = dp.Cohort.from_tables(patient, events=events)
    now, later = model.likelihood(model.design.sample(both, np.ones(2)))(model.parameters)[0]
    twins = model.simulate(both.subset([1]), 0.1, [0.2], draws=20_000, seed=1)
    quiet = (twins["events"] == 0) & (twins["event_time"] > 0.2)
    assert quiet.mean() == pytest.approx(np.exp(later - now), abs=0.012)


def test_twins_of_new_patients_resemble_the_design(strong, jhcm):
    unseen = dp.simulate_cohort("recurrent", n=4000, seed=9, theta=2, censoring=1000).cohort
    twins = jhcm.simulate(unseen, 0, [0.3], draws=1, seed=1)
    seen = np.bincount(unseen.event_owner, unseen.events["time"] <= 0.3, len(unseen))
    for count in (0, 2, 8):
        assert (twins["events"] > count).mean() == pytest.approx((seen > count).mean(), abs=0.04)


def test_twins_have_no_events_after_death(tvjhcm, strong):
    cohort = strong.cohort.where(strong.cohort.ids <= 120)
    banded = tvjhcm.bootstrap(cohort, 5)
    twins = banded.simulate(cohort, 0.05, [0.2, 0.6], draws=10, seed=1)
    counts, dead = twins["events"].to_numpy().reshape(-1, 2), twins["event_time"][::2] < 0.2
    assert (counts[dead, 0] == counts[dead, 1]).all()
    assert (counts[~dead, 0] < counts[~dead, 1]).any()


def test_each_hazard_may_have_its_own_covariates():
    cohort = cohorts.cohort()

    def effects(**options):
        table = dp.fit("jfm", cohort, **options).summary(details=True).query("scale == 'hazard'")
        return table.groupby(table["part"].str.startswith("recurrent"))["term"].agg(list).to_dict()

    arms = ["arm=b", "arm=c"]
    assert effects(event_covariates=["arm"]) == {False: ["age", *arms], True: arms}
    assert effects(covariates=["age"], event_covariates=["arm"]) == {False: ["age"], True: arms}
    assert effects(death_covariates=["age"], event_covariates=[]) == {False: ["age"]}
    model = dp.fit("jfm", cohort, death_covariates=["age"], event_covariates=[])
    assert model.notes[0] == "Covariates: age."


def test_psi_of_zero_leaves_death_to_a_plain_weibull_model(hf_action):
    from lifelines import WeibullFitter

    model = dp.fit("jfm", hf_action, psi=0, covariates=[], baseline="weibull", prior=False)
    followed = hf_action.time > 0
    plain = WeibullFitter().fit(hf_action.time[followed], hf_action.status[followed])
    found = estimates(model)["estimate"]["death"]
    assert (found["shape"], np.exp(found["log scale"])) == pytest.approx(
        (plain.rho_, plain.lambda_), rel=1e-3
    )


def test_one_event_type_is_the_cohort_without_the_others():
    cohort = dp.example("cardio")
    strokes = dp.Cohort.from_tables(cohort.patients, events=cohort.events.query("type == 'stroke'"))
    chosen = dp.fit("jfm", cohort, event_type="stroke")
    assert chosen.log_likelihood == pytest.approx(dp.fit("jfm", strokes).log_likelihood)
    assert "recurrent stroke" in set(chosen.summary()["part"])
    never = cohort.where(~np.isin(cohort.ids, strokes.events["id"]))
    with pytest.raises(dp.FitError, match="has a repeat stroke"):
        dp.fit("jfm", never, event_type="stroke")


@pytest.mark.parametrize("kind", ["jfm", "jhcm"])
def test_no_frailty_and_no_dependence_are_found_and_said(kind):
    cohort = dp.simulate_cohort("recurrent", 200, seed=1, theta=0, frailty_variance=1e-6).cohort
    model = dp.fit(kind, cohort, psi=1, prior=False)
    assert estimates(model)["estimate"]["frailty", "variance"] < 0.02
    assert "frailty adds little" in model.notes[1]
    assert kind == "jfm" or "no dependence" in model.notes[2]


def test_without_priors_both_frailties_climb_to_the_same_height():
    cohort = dp.simulate_cohort("recurrent", 200, 5, theta=0, frailty_variance=1e-6).cohort
    normal, gamma = (dp.fit("jfm", cohort, frailty=f, prior=False) for f in ("lognormal", "gamma"))
    assert gamma.log_likelihood == pytest.approx(normal.log_likelihood, abs=0.02)


@pytest.mark.parametrize("seed", [2, 6])  # whose maxima do lie at the boundary
def test_both_frailties_meet_at_the_boundary_with_psi_free(seed):
    cohort = dp.simulate_cohort("recurrent", 200, seed, theta=0, frailty_variance=1e-6).cohort
    normal, gamma = (dp.fit("jfm", cohort, frailty=f, prior=False) for f in ("lognormal", "gamma"))
    assert estimates(gamma)["estimate"]["frailty", "variance"] < 1e-3
    assert gamma.log_likelihood == pytest.approx(normal.log_likelihood, abs=0.02)


def test_a_negative_dependence_is_found_and_said():
    cohort = dp.simulate_cohort("recurrent", 150, seed=1, family="frank", theta=-4).cohort
    model = dp.fit("jhcm", cohort, family="frank")
    tau = estimates(model).loc["dependence", "tau"]
    assert tau["lower"] < -0.388 < tau["upper"] < 0
    assert "longer time to death" in model.notes[-1]


@pytest.mark.parametrize("kind", ["jfm", "jhcm", "tvjhcm"])
@pytest.mark.parametrize(("shape", "landmark"), [("Early and late deaths", 0.5), ("Cure", 3)])
def test_the_default_follows_a_death_rate_that_is_no_weibull(kind, shape, landmark):
    model, new = dp.fit(kind, shaped(shape, 400, seed=1)), shaped(shape, 2000, seed=2)
    died = new.time[new.follow_up.at_risk(landmark)] < landmark + 1
    expected = model.predict(new, landmark, window=1)["risk"].mean()
    assert died.mean() / expected == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("kind", ["jfm", "jhcm"])
def test_deaths_that_are_also_listed_as_events_change_no_risk(kind):
    plain = shaped("Both constant", 80, seed=1)
    deaths = plain.patients.query("status == 1")[["id", "time"]]
    listed = dp.Cohort.from_tables(plain.patients, events=pd.concat([plain.events, deaths]))
    models = [dp.fit(kind, cohort) for cohort in (plain, listed)]
    assert models[1].parameters == pytest.approx(models[0].parameters)
    found = models[1].likelihood(models[1].training_sample(listed))(models[1].parameters)[0]
    assert found.sum() == pytest.approx(models[0].log_likelihood, abs=0.01)
    assert f"({len(deaths)}) are taken as part of it" in " ".join(models[1].notes)
    with pytest.raises(dp.FitError, match="that they survived"):
        dp.fit(kind, dp.Cohort.from_tables(plain.patients, events=deaths))


def test_variation_that_would_run_away_stops_at_its_limit(hf_action):
    model = dp.fit("tvjhcm", hf_action.subset(hf_action.ids[::3]), family="frank", covariates=[])
    assert 1 < np.exp(model.parameters[-2]) < 1.3
    assert "as widely as the model allows" in model.notes[-1]


def test_a_chain_that_cannot_be_computed_gives_way_to_a_constant_dependence(monkeypatch):
    cohort = shaped("Both constant", 60, seed=1)
    monkeypatch.setattr(search, "CHAIN_RULE_ERROR", 0.0)
    changing, constant = (dp.fit(kind, cohort, baseline="constant") for kind in ("tvjhcm", "jhcm"))
    assert "this fit is the simpler JHCM" in changing.notes[-1]
    pd.testing.assert_frame_equal(changing.summary(), constant.summary())


def test_a_dependence_that_runs_off_after_tied_gaps_is_refused():
    with pytest.raises(dp.FitError, match="times this coarse"):
        dp.fit("jhcm", awkward(69)[0])


def test_times_too_coarse_for_a_copula_are_named_as_the_cause():
    yearly, _ = awkward(20)
    with pytest.raises(dp.FitError, match="of the gaps between events have the same length"):
        dp.fit("tvjhcm", yearly, prior=False)
    assert np.isfinite(dp.fit("jfm", yearly).log_likelihood)


def test_a_living_patient_with_a_hundred_events_is_fitted():
    patients, _, events = cohorts.tables(60)
    busy = patients.query("status == 0").iloc[0]
    times = np.random.default_rng(0).uniform(0, busy["time"], 100)
    events = pd.concat([events, pd.DataFrame({"id": busy["id"], "time": times})])
    cohort = dp.Cohort.from_tables(patients, events=events)
    risk = dp.fit("jhcm", cohort).predict(cohort, 2, [4]).set_index("id")["risk"]
    assert risk[busy["id"]] > risk.quantile(0.9)


@pytest.mark.parametrize("options", [{"psi": np.nan}, {"psi": 50}, {"clock": "calendar"}])
def test_options_that_make_no_sense_are_refused(options, hf_action):
    with pytest.raises(dp.DataError, match=next(iter(options))):
        dp.fit("jhcm", hf_action, **options)


def test_admissions_just_before_death_do_not_pass_for_frailty():
    """A last illness is added to half the deaths of a cohort whose ψ is 1."""
    cohort = dp.simulate_cohort("recurrent", 800, seed=2, theta=0).cohort
    dead = cohort.patients.query("status > 0 and time > 0.02").iloc[::2]
    added = [
        dead[["id", "time"]].assign(time=dead["time"] - lead) for lead in (0.004, 0.009, 0.015)
    ]
    crowded = dp.Cohort.from_tables(
        cohort.patients, None, pd.concat([cohort.events[["id", "time"]], *added])
    )

    def psi(data, **options):
        model = dp.fit("jfm", data, baseline="constant", **options)
        noted = any("crowd together" in note for note in model.notes)
        return model.summary().set_index("term")["estimate"]["psi"], noted

    clean, mended, published = psi(cohort), psi(crowded), psi(crowded, run_up="off")
    assert (clean[1], mended[1], published[1]) == (False, True, False)
    assert abs(mended[0] - clean[0]) < abs(published[0] - clean[0]) / 2
