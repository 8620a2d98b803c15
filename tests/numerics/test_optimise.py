import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.numerics.information import Covariates, differenced_information
from dynpred_core.numerics.optimise import NoMaximum, maximise, reweighted_maxima, stand_ins
from dynpred_core.numerics.prior import Prior


def normal(values):
    """The likelihood of a mean and a log sd, whose maximum is known in closed form."""

    def likelihood(parameters):
        z = (values - parameters[0]) * np.exp(-parameters[1])
        return -parameters[1] - z**2 / 2, np.column_stack([z * np.exp(-parameters[1]), z**2 - 1])

    return likelihood


def exact(values, weights):
    mean = np.average(values, weights=weights)
    return [mean, np.log(np.average((values - mean) ** 2, weights=weights)) / 2]


@given(st.floats(-20, 20), st.floats(0.05, 10), st.integers(0, 1000))
def test_the_maximum_and_its_errors_are_found_from_a_poor_start(mean, sd, seed):
    random = np.random.default_rng(seed)
    values, weights = random.normal(mean, sd, 50), random.uniform(0.5, 2, 50)
    found = maximise(normal(values), np.zeros(2), weights, Prior.flat(2))
    variances = np.array([np.exp(2 * found.parameters[1]), 0.5]) / weights.sum()
    assert found.parameters == pytest.approx(exact(values, weights), abs=1e-4)
    assert np.diag(found.covariance) == pytest.approx(variances, rel=5e-3)


def test_a_likelihood_with_no_maximum_is_refused():
    with pytest.raises(NoMaximum):
        maximise(normal(np.ones(5)), np.array([1.0, 0]), np.ones(5), Prior.flat(2))


def test_a_few_steps_reach_each_resamples_own_maximum():
    random = np.random.default_rng(1)
    values, resamples = random.normal(1, 2, 200), random.poisson(1, (20, 200)) * 1.0
    likelihood, prior = normal(values), Prior.flat(2)
    full = maximise(likelihood, np.zeros(2), np.ones(200), prior)
    expected = np.array([exact(values, weights) for weights in resamples])
    for steps, tolerance in ((1, 0.06), (3, 0.003)):
        found = reweighted_maxima(
            likelihood, full.parameters, full.covariance, resamples, prior, steps
        )
        assert found == pytest.approx(expected, abs=tolerance)


def test_a_resample_whose_maximum_is_far_away_is_not_dropped():
    values = np.random.default_rng(1).normal(1, 2, 200)
    likelihood, prior, weights = normal(values), Prior.flat(2), (values > 3) * 6.0
    full = maximise(likelihood, np.zeros(2), np.ones(200), prior)
    found = reweighted_maxima(likelihood, full.parameters, full.covariance, weights[None], prior, 3)
    assert found[0] == pytest.approx(exact(values, weights), abs=0.1)


def test_stand_ins_give_nearly_the_same_errors_even_for_a_rare_level():
    random = np.random.default_rng(3)
    x = np.column_stack([np.ones(20_000), random.normal(size=20_000), np.arange(20_000) < 12])
    means, weights = np.exp(x @ [1, 0.5, 0.3]), random.uniform(0.5, 2, 20_000)
    shares = stand_ins((random.poisson(means) - means)[:, None] * x, weights, 4000)
    found, whole = (np.diag(np.linalg.inv(x.T * means * w @ x)) for w in (shares, weights))
    assert np.count_nonzero(shares) <= 4000
    assert np.sqrt(found) == pytest.approx(np.sqrt(whole), rel=0.05)


def test_one_pass_gives_the_information_of_all_of_a_predictors_coefficients():
    random = np.random.default_rng(2)
    x = np.column_stack([np.ones(80), random.normal(size=(80, 3))])
    counts, weights, at = random.poisson(2, 80), random.random(80), np.array([0.5, 0.2, 0, -0.3])
    passes = []

    def poisson_scores(parameters):
        passes.append(parameters)
        return (counts - np.exp(x @ parameters))[:, None] * x

    slopes = Covariates(np.arange(1, 4), x[:, 1:], level=np.eye(4)[0])
    found = differenced_information(poisson_scores, at, weights, [slopes])
    assert found == pytest.approx((x.T * weights * np.exp(x @ at)) @ x, rel=1e-4)
    assert len(passes) == 3
