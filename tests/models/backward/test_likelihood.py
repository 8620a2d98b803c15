"""The likelihood and the posterior against plain integration, from the reported estimates alone."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, optimize, stats

import dynpred_core as dp
from dynpred_core.models.kinds.backward.likelihood import MarkerLikelihood
from dynpred_core.models.kinds.backward.ordinal import FAR, Cavity, Sites
from dynpred_core.models.predict.requests import ask
from dynpred_core.numerics.information import differenced_information
from dynpred_core.simulation import backward as truth


def likelihood_of(model, cohort):
    size = model.marker_model.blocks.size
    likelihood = MarkerLikelihood.of(
        model.marker_model, model.training_sample(cohort), model.outcomes.cap
    )
    return likelihood.given(model.outcomes, model.parameters[size:]), model.parameters[:size]


def log_density(estimate, cohort, id, event_time):
    """log p(marker, grades | T): a dense normal for the marker, and a grid for the grade's line."""
    visits = cohort.visits[cohort.visits["id"] == id]
    x, time = cohort.patients.set_index("id").loc[id], visits["time"].to_numpy()
    names = [f"{marker} {what}" for marker in ("marker", "grade") for what in ("intercept", "time")]
    covariance = np.eye(4)
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        term = f"cor({names[i]}, {names[j]})"
        covariance[i, j] = covariance[j, i] = estimate["random effects", term]
    sds = np.array([estimate["random effects", f"sd({name})"] for name in names])
    covariance *= np.outer(sds, sds)
    g, z = np.exp(-event_time / estimate["event time", "kappa"]), np.vander(time, 2, True)

    def mean(e):
        level = e["intercept"] + e["x1"] * x["x1"] + e["x2"] * x["x2"] + e["g(T)"] * g
        return level + (e["time"] + e["time × g(T)"] * g) * time

    spread = z @ covariance[:2, :2] @ z.T + estimate["marker", "residual sd"] ** 2 * np.eye(len(z))
    residual = visits["marker"].to_numpy() - mean(estimate["marker"])
    gain = np.linalg.solve(spread, z @ covariance[:2, 2:]).T
    root = np.linalg.cholesky(covariance[2:, 2:] - gain @ z @ covariance[:2, 2:])
    grid = np.stack(np.meshgrid(*[np.arange(-6, 6.1, 0.25)] * 2), -1).reshape(-1, 2)
    scores = mean(estimate["grade"]) + (gain @ residual + grid @ root.T) @ z.T
    cuts = np.array([-np.inf, 0, estimate["grade", "cut below severe"], np.inf])
    codes = visits["grade"].cat.codes.to_numpy()
    chances = stats.norm.cdf(cuts[codes + 1] - scores) - stats.norm.cdf(cuts[codes] - scores)
    box = chances.prod(1) @ stats.norm.pdf(grid).prod(1) * 0.25**2
    return stats.multivariate_normal.logpdf(residual, cov=spread) + np.log(box)


def test_ordinal_likelihood_equals_brute_force(simulated, fitted):
    cohort = simulated.cohort
    likelihood, parameters = likelihood_of(fitted, cohort)
    visits = np.bincount(cohort.visit_owner)
    values = likelihood(parameters)[0] - visits * np.log(fitted.design.markers[0].scale)
    rows = np.flatnonzero(cohort.status > 0)[:25]
    estimate = fitted.summary().set_index(["part", "term"])["estimate"]
    exact = [log_density(estimate, cohort, cohort.ids[row], cohort.time[row]) for row in rows]
    assert values[rows] == pytest.approx(exact, abs=0.02)
    single = visits[rows] == 1  # with one reading, EP is exact
    assert single.any()
    assert values[rows][single] == pytest.approx(np.array(exact)[single], abs=1e-4)


def test_risks_equal_the_true_ones_at_the_true_parameters():
    """The design integrates on a dense grid, and shares no code with the model."""
    simulated = dp.simulate_cohort("backward", n=150, seed=2)
    cohort = simulated.cohort
    model = dp.fit("backward", cohort, baseline="weibull")
    wanted = simulated.design.true_parameters()
    event, names = (
        "death or transplant",
        ["marker intercept", "marker time", "grade intercept", "grade time"],
    )
    wanted |= {(event, "shape"): truth.SHAPE, (event, "log scale"): np.log(truth.SCALE)}
    for i, j in zip(*np.triu_indices(4, 1), strict=True):
        term = f"cor({names[i]}, {names[j]})"
        wanted["random effects", term] = truth.CORRELATIONS[i, j]

    def misfit(parameters):
        terms = model.terms(np.atleast_2d(parameters))
        return np.array([term.value[0] - wanted[term.part, term.term] for term in terms])

    solved = optimize.least_squares(misfit, model.parameters)
    assert solved.cost < 1e-12
    risk = replace(model, parameters=solved.x).predict(cohort, 3, window=2)["risk"]
    assert risk.to_numpy() == pytest.approx(simulated.true_risk(3, 2).to_numpy(), abs=0.003)


@pytest.mark.parametrize(
    "options",
    [
        {"markers": ["marker", "grade", "sign"], "by_cause": True, "varying_covariates": ["dose"]},
        {"markers": ["marker"], "time_effect": "linear", "max_event_time": 25},
    ],
)
def test_scores_and_information_are_derivatives(dosed, options):
    cohort = dosed.subset(range(1, 81))
    model = dp.fit("backward", cohort, **options)
    likelihood, parameters = likelihood_of(model, cohort)
    random, weights = np.random.default_rng(1), np.linspace(0.5, 1.5, 80)
    parameters = parameters + random.normal(0, 0.05, len(parameters))
    information = likelihood.information(parameters, weights)
    scores = likelihood(parameters)[1]
    for step in random.normal(0, 1e-4, (3, len(parameters))):
        up, down = (
            likelihood.converged_at(at)(at) for at in (parameters + step, parameters - step)
        )
        assert (up[0] - down[0]) / 2 == pytest.approx(scores @ step, rel=1e-3, abs=1e-7)
        fall = weights @ (down[1] - up[1]) / 2
        assert information @ step == pytest.approx(fall, abs=0.02 * np.abs(fall).max())


def test_standard_errors_allow_for_how_the_sites_move(simulated, fitted):
    likelihood, parameters = likelihood_of(fitted, simulated.cohort)
    exact = fitted.marker_model.prior().precision + differenced_information(
        lambda at: likelihood.converged_at(at)(at)[1], parameters, np.ones(300), perturbation=1e-4
    )
    errors = np.sqrt(np.diag(fitted.covariance))[: len(parameters)]
    assert errors == pytest.approx(np.sqrt(np.diag(np.linalg.inv(exact))), rel=0.01)


@given(st.floats(-30, 30), st.floats(0.01, 20), st.floats(0.05, 5), st.sampled_from([0, 1, 2]))
def test_a_cavity_gives_the_moments_of_its_truncated_normal(mean, variance, gap, category):
    low, high = np.array([-FAR, 0, gap, FAR])[[category, category + 1]]
    cavity = Cavity(Sites.flat(1), *(np.array([[each]]) for each in (mean, variance, low, high)))
    sd = np.sqrt(1 + variance)
    score = stats.truncnorm((low - mean) / sd, (high - mean) / sd, mean, sd)
    assert cavity.by_mean.item() == pytest.approx((score.mean() - mean) / sd**2, abs=1e-6)
    assert 0 <= cavity.moved_sites().precision.item() <= 1
    if abs(mean) < 5:
        chance = integrate.quad(stats.norm(mean, sd).pdf, max(low, -60), min(high, 60), points=[0])
        assert cavity.log_chance.item() == pytest.approx(np.log(chance[0]), abs=1e-4)


def test_twins_lines_follow_the_exact_posterior_of_an_extreme_history(simulated, fitted):
    """Ten mild grades give a skewed posterior. Rejection sampling from the prior is exact."""
    patient = simulated.cohort.patients.iloc[:1].assign(time=9.0, status=0)
    grade = pd.Categorical(["mild"] * 10, simulated.cohort.visits["grade"].cat.categories, True)
    visits = pd.DataFrame(
        {"id": 1, "time": np.linspace(0, 4, 10), "grade": grade, "marker": np.nan}
    )
    cohort, random = dp.Cohort.from_tables(patient, visits), np.random.default_rng(0)
    event_posterior = fitted.event_posterior(ask(fitted, cohort, 4, 5, None).histories)
    boxes, part, features = (
        event_posterior.boxes,
        event_posterior.boxes.readings.part,
        np.zeros((4000, 1, 1, 1)),
    )

    def normal_draws(belief, count):
        return random.multivariate_normal(belief.mean[0, 0], belief.covariance[0, 0], (count, 1, 1))

    drawn = boxes.draw_effects(
        event_posterior.numeric, features, normal_draws(event_posterior.belief, 4000), random
    )
    prior = normal_draws(event_posterior.numeric, 30_000)
    latent = boxes.readings.scores(prior[..., part]) + random.standard_normal((30_000, 1, 10))
    kept = prior[(latent <= boxes.high).all((1, 2))]
    for effect in range(4):
        assert stats.ks_2samp(drawn[..., effect].ravel(), kept[..., effect].ravel()).pvalue > 0.005
