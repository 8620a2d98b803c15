from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import dynpred_core as dp
from dynpred_core.numerics.chains import effective_size, r_hat
from dynpred_core.numerics.hamiltonian import Sampler
from dynpred_core.numerics.optimise import Point
from tests.models import cohorts


@pytest.fixture(scope="module")
def cohort():
    return cohorts.cohort(200)


@pytest.fixture(scope="module")
def model(cohort):
    """With ψ = 0 the death rate stands alone, so its posterior is known: a gamma."""
    return dp.fit("jfm", cohort, covariates=[], baseline="constant", psi=0)


@pytest.fixture(scope="module")
def posterior(model, cohort):
    return model.posterior(cohort, draws=1600, seed=1)


def test_a_conjugate_posterior_is_reproduced(posterior, cohort):
    exact = stats.loggamma((cohort.status > 0).sum(), loc=-np.log(cohort.time.sum()))
    table = posterior.summary()
    assert list(table) == ["part", "term", "estimate", "se", "lower", "upper", "r_hat", "ess"]
    found = table.loc[0, ["lower", "estimate", "upper"]].tolist()
    assert found == pytest.approx(exact.ppf([0.025, 0.5, 0.975]), abs=0.3 * exact.std())
    assert table.loc[0, "se"] == pytest.approx(exact.std(), rel=0.1)
    assert posterior.converged
    assert "mixed well" in posterior.verdict


def test_dic_is_near_aic_when_the_priors_are_weak(posterior, model):
    assert posterior.effective_parameters == pytest.approx(3, abs=0.5)
    assert posterior.dic == pytest.approx(model.aic, abs=1)


def test_the_draws_give_bands_like_the_bootstraps(posterior, model, cohort):
    bands = [
        each.predict(cohort, 2, [4])[["risk_lower", "risk_upper"]].to_numpy()
        for each in (posterior.model, model.bootstrap(cohort, 100))
    ]
    assert bands[0] == pytest.approx(bands[1], abs=0.02)


def test_too_few_draws_are_reported_and_the_seed_fixes_them(model, cohort):
    first, again = (model.posterior(cohort, draws=100, seed=2) for _ in range(2))
    assert np.array_equal(first.draws, again.draws)
    assert not first.converged
    assert "Do not rely" in first.model.notes[-1]


def test_chains_that_never_move_are_reported(posterior):
    stuck = replace(posterior, draws=np.ones_like(posterior.draws), acceptance=0.0)
    assert not stuck.converged


def test_it_can_be_cancelled_and_refuses_nonsense(model, cohort):
    def cancel(fraction, message):
        raise dp.Cancelled

    with pytest.raises(dp.Cancelled):
        model.posterior(cohort, progress=cancel)
    with pytest.raises(dp.DataError, match="at least 100 draws"):
        model.posterior(cohort, draws=5)


def test_forty_skewed_correlated_parameters_are_sampled():
    random, shape, size = np.random.default_rng(0), 6.0, 40
    mixing = random.normal(size=(size, size)) + 3 * np.eye(size)

    def target(parameters):
        x = mixing @ parameters
        log_posterior = float((shape * x - np.exp(x)).sum())
        return Point(
            parameters, log_posterior, log_posterior, (shape - np.exp(x)) @ mixing, np.empty(0)
        )

    mode = np.linalg.solve(mixing, np.full(size, np.log(shape)))
    sampler = Sampler(target, mode, np.linalg.inv(shape * mixing.T @ mixing), 4, random)
    sampler.warm_up(150, lambda: None)
    draws = np.empty((4, 500, size))
    for step in range(500):
        sampler.advance()
        draws[:, step] = [mixing @ point.parameters for point in sampler.points]
    levels = [0.025, 0.25, 0.5, 0.75, 0.975]
    below = (draws[..., None] < stats.loggamma(shape).ppf(levels)).mean((0, 1, 2))
    assert below == pytest.approx(levels, abs=0.008)
    assert effective_size(draws).min() > 200
    assert r_hat(draws).max() < 1.03


def test_a_normal_target_costs_one_evaluation_a_draw_even_off_centre():
    random, size, asked = np.random.default_rng(0), 100, []

    def target(parameters):
        asked.append(parameters)
        log_posterior = float(-((parameters - 0.2) ** 2).sum() / 2)
        return Point(parameters, log_posterior, log_posterior, 0.2 - parameters, np.empty(0))

    sampler = Sampler(target, np.zeros(size), np.eye(size), 4, random)
    sampler.warm_up(100, lambda: None)
    assert [sampler.advance() for _ in range(100)] == pytest.approx([1] * 100)
    assert len(asked) < 440
    assert np.mean(asked[-400:]) == pytest.approx(0.2, abs=0.02)
    assert np.std(asked[-400:]) == pytest.approx(1, abs=0.02)


@given(st.floats(0, 0.8))
def test_the_effective_size_of_an_ar1_is_known(rho):
    from scipy.signal import lfilter

    draws = lfilter([1], [1, -rho], np.random.default_rng(0).normal(size=(4, 4001, 1)), axis=1)
    assert effective_size(draws) == pytest.approx(16_000 * (1 - rho) / (1 + rho), rel=0.15)


@pytest.mark.parametrize(("shift", "stretch"), [(1, 1), (0, 4)])
def test_r_hat_catches_a_chain_that_differs(shift, stretch):
    draws = np.random.default_rng(0).normal(size=(4, 500, 1))
    assert r_hat(draws) < 1.01
    draws[0] = shift + stretch * draws[0]
    assert r_hat(draws) > 1.05
