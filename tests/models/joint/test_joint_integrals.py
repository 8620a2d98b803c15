"""The joint model's scores and integrals, against differences and plain Monte Carlo."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm, qmc

import dynpred_core as dp
from dynpred_core.models.kinds.joint.nodes import normal_nodes
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients, noise_sd

BOTH = ["value", "slope"]
FORMS = {
    "straight": {"markers": ["bili"], "trajectory": "linear", "baseline": "weibull"},
    "curved": {"markers": ["bili", "albumin"], "trajectory": "spline", "link": BOTH},
    "stepped": {"baseline": "piecewise", "marker_covariates": ["age", "sex"]},
    "wandering": {"serial": "on", "markers": ["bili", "albumin"], "marker_covariates": ["age"]},
}


@pytest.fixture(scope="module", params=FORMS)
def model(request, pbc):
    return dp.fit("joint", pbc, **{"serial": "off"} | FORMS[request.param])


# Paths that wander have their own Monte Carlo check, in test_serial.py.
smooth_paths = pytest.mark.parametrize("model", list(FORMS)[:-1], indirect=True, scope="module")


@pytest.fixture(scope="module")
def few(pbc):
    """Both causes, the censored, and a long survivor whose visits are all lost."""
    chosen = pbc.patients.groupby("status").head(2)
    visits = pbc.subset(chosen["id"]).visits.query("id != 2")
    return dp.Cohort.from_tables(chosen, visits, description=pbc.description)


class MonteCarlo:
    """One patient's random effects, drawn given the markers, with hazards on a fine grid."""

    def __init__(self, model, histories, end):
        structure = model.structure
        self.given = GivenMarkers(structure, model.parameters, Patients.of(structure, histories))
        z = norm.ppf(qmc.Sobol(structure.dimension, seed=1).random(4096))
        paths = self.given.paths[0, :, -1] + z @ self.given.paths[0, :, :-1].T
        self.model, self.paths = model, paths.reshape(len(z), structure.markers, -1)
        edges = np.linspace(0, end, 201)
        pairs = zip(structure.baselines, self.given.baselines, strict=True)
        steps = np.array([np.diff(each.at(edges).cumulative(own)) for each, own in pairs])
        self.hazards = steps[:, None] * self.relative((edges[1:] + edges[:-1]) / 2)  # (K, D, 200)
        self.survival = np.exp(-np.pad(self.hazards.sum(0), ((0, 0), (1, 0))).cumsum(1))

    def path(self, time, link="value"):
        return self.paths @ self.model.structure.trajectory.basis(time, link).T

    def relative(self, time):
        linked = np.array([self.path(time, link) for link in self.model.structure.links])
        effects = np.einsum("klm,ldmt->kdt", self.given.blocks["links"], linked, optimize=True)
        return np.exp(effects + self.given.predictor[0, :, None, None])


def test_scores_match_finite_differences(model, few):
    likelihood = model.likelihood(model.design.sample(few, np.ones(len(few))))
    random = np.random.default_rng(0)
    point = model.parameters + random.normal(0, 0.1, len(model.parameters))
    steps = 1e-5 * np.eye(len(point))
    differences = [likelihood(point + step)[0] - likelihood(point - step)[0] for step in steps]
    assert likelihood(point)[1] == pytest.approx(np.array(differences).T / 2e-5, abs=1e-5)


def test_the_information_matches_differenced_scores(model, few):
    weights = np.arange(1.0, len(few) + 1)
    likelihood, point = model.likelihood(model.design.sample(few, weights)), model.parameters
    score = weights @ likelihood(point)[1]
    rows = [score - weights @ likelihood(point + step)[1] for step in 1e-6 * np.eye(len(point))]
    assert likelihood.information(point) == pytest.approx(np.array(rows) / 1e-6, abs=0.01, rel=1e-3)


@smooth_paths
def test_the_likelihood_matches_monte_carlo(model, few):
    sample = model.design.sample(few, np.ones(len(few)))
    likelihood = model.likelihood(sample)
    found = likelihood(model.parameters)[0] - likelihood.to_data_units
    for row, (end, cause) in enumerate(
        zip(sample.follow_up.exit, sample.follow_up.cause, strict=True)
    ):
        draws = MonteCarlo(model, sample.histories.take([row]), end)
        chance = draws.survival[:, -1]
        if cause:
            baseline = model.structure.baselines[cause - 1].at(np.array([end]))
            rate = np.exp(baseline.log_hazard(draws.given.baselines[cause - 1]))
            chance = chance * rate * draws.relative(np.array([end]))[cause - 1, :, 0]
        wanted = draws.given.effects.log_density[0] + np.log(chance.mean())
        assert found[row] == pytest.approx(wanted, abs=0.03)


@smooth_paths
@pytest.mark.parametrize(("patient", "landmark"), [(2, 0), (2, 6), (4, 2), (7, 6)])
def test_risks_and_forecasts_match_monte_carlo(model, pbc, patient, landmark):
    alone = pbc.subset([patient])
    if patient == 2:  # no visit, so survival alone shapes the posterior
        alone = dp.Cohort.from_tables(alone.patients)
    histories = model.design.histories(alone, np.array([0]), np.array([landmark * 1.0]))
    end = 10 / model.design.time_scale
    draws, start = MonteCarlo(model, histories, end), landmark * 20
    shares = draws.hazards / draws.hazards.sum(0)
    risks = (shares * -np.diff(draws.survival))[..., start:].mean(1).cumsum(1)
    wanted = risks[:, [19, -1]].T / draws.survival[:, start].mean()
    found = model.predict(alone, landmark, [landmark + 1, 10])[["risk_1", "risk_2"]]
    assert found.to_numpy() == pytest.approx(wanted, abs=0.004)

    levels, weights = np.array([0.025, 0.5, 0.975]), draws.survival[:, -1]
    quantiles = model.marker_quantiles(histories, np.array([[end]]), levels)[0, 0]
    noise = noise_sd(draws.given.blocks["noise"])[:, None]
    below = norm.cdf((quantiles - draws.path(np.array([end]))) / noise)
    covered = np.average(below, axis=0, weights=weights)
    assert covered == pytest.approx(np.tile(levels, (len(noise), 1)), abs=0.012)


def test_twins_of_a_long_survivor_agree_with_the_curve_and_the_forecast(model, few):
    alone = few.subset([2])
    twins = model.simulate(alone, 8, [11], draws=8000, seed=1)
    risks = model.predict(alone, 8, [11]).iloc[0]
    happened = twins.loc[twins["event_time"] <= 11, "status"]
    for cause in (1, 2):
        assert (happened == cause).sum() / 8000 == pytest.approx(risks[f"risk_{cause}"], abs=0.015)
    band = model.forecast(alone, 8, [11]).set_index("marker").loc["bili"]
    values = twins["bili"].dropna()
    assert values.between(band["lower"], band["upper"]).mean() == pytest.approx(0.95, abs=0.012)
    assert (values < band["median"]).mean() == pytest.approx(0.5, abs=0.02)


def test_a_replicate_predicts_as_the_model_with_its_parameters(model, few):
    other = model.parameters + np.random.default_rng(3).multivariate_normal(
        np.zeros(len(model.parameters)), model.covariance
    )
    histories = model.design.histories(few, np.arange(len(few)), np.full(len(few), 0.5))
    times = np.tile([0.2, 0.5], (len(few), 1))
    borrowed = model.incidence(histories, times, np.array([model.parameters, other]))[1]
    own = replace(model, parameters=other).incidence(histories, times, other[None])[0]
    assert borrowed == pytest.approx(own, abs=0.005)


@settings(max_examples=12)
@given(st.integers(2, 15), st.sampled_from([(7, 0), (15, 0), (15, 7)]))
def test_the_rule_has_the_moments_of_a_standard_normal(dimension, sizes):
    rule = normal_nodes(dimension, *sizes)
    moments = (rule.points * np.exp(rule.log_weights)) @ rule.points.T
    assert moments == pytest.approx(np.eye(dimension + 1), abs=0.005)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.floats(0, 3), st.floats(1e-9, 1e9)), max_size=4), st.floats(3, 14))
def test_any_history_gives_a_lawful_curve_a_forecast_and_twins(model, few, visits, landmark):
    table = pd.DataFrame(visits, columns=["time", "bili"], dtype=float).drop_duplicates("time")
    table = table.assign(id=2, albumin=np.log(table["bili"]), prothrombin_time=np.nan)
    alone = dp.Cohort.from_tables(few.subset([2]).patients, table)
    times = np.linspace(landmark, 14, 4)
    risk = model.predict(alone, landmark, times)["risk"]
    assert risk.iloc[0] == 0
    assert risk.is_monotonic_increasing
    band = model.forecast(alone, landmark, times)
    assert ((band["lower"] <= band["median"]) & (band["median"] <= band["upper"])).all()
    assert (model.simulate(alone, landmark, times, 20, seed=0)["event_time"] >= landmark).all()
