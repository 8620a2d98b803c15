"""The integral, its scores and the chain, against differences and brute force."""

from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.kinds.recurrent.chain import Chain, Filter
from dynpred_core.models.kinds.recurrent.coupling import AnyCoupling, Gaps
from dynpred_core.models.kinds.recurrent.prediction import death_risk
from dynpred_core.models.kinds.recurrent.process import FAMILIES, Exposure, Lives, Process
from dynpred_core.models.kinds.recurrent.products import couple
from dynpred_core.models.kinds.recurrent.scores import RecurrentLikelihood
from dynpred_core.models.kinds.recurrent.search import refined, weak_prior
from dynpred_core.numerics.baselines import Baseline
from tests.models import cohorts

STRUCTURES = [
    *({"frailty": f, "clock": c} for f, c in product(["lognormal", "gamma"], ["gap", "calendar"])),
    *({"family": family, "states": states} for family, states in product(FAMILIES, [1, 7])),
    {"family": "clayton", "psi": 0.5},
]


@cache
def small_sample():
    patients, _, events = cohorts.tables(10, seed=3)
    events.loc[events.index[-1], "time"] = patients["time"][events["id"].iloc[-1] - 1]
    cohort = dp.Cohort.from_tables(patients, events=events)  # with an empty last gap
    return dp.fit("jfm", cohort, covariates=["age"]).training_sample(cohort)


def refinement(process, parameters):
    many = small_sample().design.sample(small_sample().cohort, np.full(10, 100.0))
    finer = refined(RecurrentLikelihood(process, many), parameters)
    return finer and finer.process


def process_with(form="weibull", columns=(0,), **structure):
    knots = np.array([0, 0.3, 1.0] if form in ("piecewise", "spline") else [0, 1.0])
    baseline, columns = Baseline(form, knots), np.array(columns, dtype=int)
    return Process(
        death_baseline=baseline,
        gap_baseline=baseline,
        death_columns=columns,
        gap_columns=columns,
        death_ridge=np.ones(len(columns)),
        **structure,
    )


@pytest.mark.parametrize("form", ["constant", "weibull", "piecewise", "spline"])
@pytest.mark.parametrize(
    "structure", STRUCTURES, ids=lambda each: "-".join(map(str, each.values()))
)
def test_scores_match_differences(structure, form):
    process = process_with(form, fineness=2, **structure)
    likelihood, start = RecurrentLikelihood(process, small_sample()), weak_prior(process).mean
    parameters = start + np.random.default_rng(1).uniform(0.1, 0.4, len(start))
    scores = likelihood(parameters)[1]
    steps = np.eye(len(start)) * 1e-5
    rises = [likelihood(parameters + h)[0] - likelihood(parameters - h)[0] for h in steps]
    np.testing.assert_allclose(scores, np.transpose(rises) / 2e-5, atol=1e-4)


@pytest.mark.parametrize("form", ["weibull", "spline"])
@pytest.mark.parametrize("structure", [{"clock": "calendar"}, {"family": "clayton", "states": 3}])
def test_the_information_matches_a_difference_for_each_parameter(structure, form):
    process = process_with(form, columns=(0, 0), **structure)
    likelihood, start = RecurrentLikelihood(process, small_sample()), weak_prior(process).mean
    parameters = start + np.random.default_rng(1).uniform(0.1, 0.4, len(start))
    found, steps = likelihood.information(parameters), np.eye(len(start)) * 1e-5
    falls = [(likelihood(parameters - h)[1] - likelihood(parameters + h)[1]).sum(0) for h in steps]
    np.testing.assert_allclose(found, (falls + np.transpose(falls)) / 4e-5, atol=2e-3)


@pytest.mark.parametrize("family", FAMILIES)
@given(st.integers(0, 1000), st.sampled_from([1, 3]), st.floats(-6, 3), st.floats(-3, 7))
def test_products_give_the_numbers_of_logs(family, seed, states, free, log_size):
    process = process_with(family=family, states=states)
    parameters, random = weak_prior(process).mean, np.random.default_rng(seed)
    parameters[process.blocks.places("copula")[0]] = free
    lives = Lives(Exposure(process, small_sample().histories), parameters[None])
    size = np.exp(log_size) * random.uniform(0.5, 2, (2, 10, 4, 5))
    gaps = Gaps(lives, lives.chain, np.arange(10), size[0, :, 0])
    fast, plain = couple(gaps, size[1]), AnyCoupling(gaps, size[1])
    np.testing.assert_allclose(fast.value, plain.value, atol=1e-9)
    weights = random.random(size[1].shape)
    for found, expected in zip(fast.scores(weights), plain.scores(weights), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-7)


def one_history(times):
    nothing, events = np.empty((1, 0)), Records(np.array([len(times)]), times, times)
    return Histories(np.ones(1), np.zeros(1), nothing, nothing, events=(events,))


@pytest.mark.parametrize(("name", "free"), [("clayton", 0.7), ("frank", -0.6), ("gaussian", 0.5)])
@pytest.mark.parametrize("count", [0, 2, 100])
def test_risks_match_a_dense_grid_of_frailties_and_death_times(name, free, count):
    times = np.sort(np.random.default_rng(count).random(count))
    family, rate = FAMILIES[name], 1 + count / 3
    theta, gaps = family.link(np.float64(free)), np.diff([0, *times, 1]) * rate
    omega = np.linspace(-4, 4, 161)[:, None]
    edges = 1 + np.append(0, np.geomspace(1e-3, 1e3, 241))
    a = 0.4 * np.exp(omega) * (edges[1:] + edges[:-1]) / 2
    log_mass = -(omega**2) + omega - a + np.log(np.diff(edges))
    for b in gaps[:-1, None, None] * np.exp(omega):
        log_mass += family.log_density(a, b, theta).value + omega - b
    log_mass += family.log_conditional(a, gaps[-1] * np.exp(omega), theta).value
    mass = np.exp(log_mass - log_mass.max()).sum(0).cumsum()
    asked = np.array([80, 100, 120, 140])

    process = process_with("constant", (), family=name, psi=1.0)
    parameters = np.array([[np.log(0.4), np.log(rate), np.log(0.5), free]])
    found = death_risk(Lives(Exposure(process, one_history(times)), parameters), edges[None, asked])
    assert found.ravel() == pytest.approx(mass[asked - 1] / mass[-1], abs=1e-3)


@given(
    st.sampled_from(STRUCTURES),
    st.sets(st.integers(1, 1000), max_size=12),
    st.lists(st.floats(-1.5, 1.5), min_size=9, max_size=9),
)
def test_any_history_gives_a_distribution_function(structure, days, offsets):
    process = process_with(columns=(), **structure)
    parameters = weak_prior(process).mean + offsets[: process.blocks.size]
    history = one_history(np.array(sorted(days)) / 1000)
    times = 1 + np.append(0, np.geomspace(1e-9, 1e3, 60))[None]
    risk = death_risk(Lives(Exposure(process, history), parameters[None]), times).ravel()
    assert risk[0] == 0
    assert np.diff(risk).min() > -1e-14
    assert risk[-1] < 1 + 1e-14


def test_a_coarse_rule_is_refined_and_a_sound_one_is_kept():
    process = process_with(family="clayton")
    parameters = weak_prior(process).mean
    assert refinement(process, parameters) is None
    assert refinement(replace(process, fineness=0.45), parameters).fineness > 0.45


def test_strong_persistent_variation_gets_a_longer_chain_if_the_rules_can_follow_it():
    process = process_with(family="clayton", states=3, fineness=4)
    others = weak_prior(process).mean[:-3]
    assert refinement(process, np.append(others, [0, -2, 2.5])) is None
    assert refinement(process, np.append(others, [0, -0.05, 2.5])).states == 7
    assert refinement(process, np.append(others, [1, -0.05, 2.5])) is None  # θ would reach 28


def test_variation_past_the_limit_is_penalised_with_the_right_slope():
    process = process_with(family="frank", states=3, fineness=2)
    likelihood = RecurrentLikelihood(process, small_sample())
    # With θ at 0, nothing but the penalty depends on the sd of γ.
    within, past = (np.append(weak_prior(process).mean[:-2], [sd, 0]) for sd in (-0.1, 0.2))
    values, scores = likelihood(past)
    assert (scores[:, -2] < 0).all()
    assert values - likelihood(within)[0] == pytest.approx(scores[:, -2] * 0.2 / 3)


@given(st.floats(-0.999, 0.999), st.integers(2, 15))
def test_the_chain_has_the_variance_and_persistence_of_the_ar1(rho, states):
    chain = Chain.of(FAMILIES["clayton"], np.array([[0, np.log(0.6), np.arctanh(rho)]]), states)
    gamma, transition = np.log(chain.theta[0]), chain.transition[0]
    at_rest = Filter(chain, np.ones((1, 1, states, 1))).filtered.ravel()
    assert transition.min() >= 0
    assert at_rest @ transition == pytest.approx(at_rest)
    assert at_rest @ gamma**2 == pytest.approx(0.36)
    assert transition @ gamma == pytest.approx(rho * gamma, abs=1e-9)


def test_the_filter_sums_over_every_path():
    chain = Chain.of(FAMILIES["clayton"], np.array([[0, 0, 0.7]]), 3)
    terms, step = np.random.default_rng(0).random((3, 3)), chain.transition[0]
    total = np.einsum("i,i,ij,j,jk,k", [0.25, 0.5, 0.25], terms[0], step, terms[1], step, terms[2])
    found = Filter(chain, terms[:, None, :, None]).log_likelihood
    assert found.item() == pytest.approx(np.log(total))
