import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import block_diag
from scipy.special import ndtr
from scipy.stats import multivariate_normal

from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.mixed import (
    MixedModel,
    Sums,
    covariance_root,
    mixture_quantiles,
    spread_of,
    starting_model,
)

LAYOUT = Blocks(coefficients=(1, 2, 3), log_noise=2, spread=10)


def visits(random, patients, most=4):
    """Two markers on their own visit times, with columns 1, t and t²; some patients have none."""
    markers = []
    for _ in range(2):
        owner = np.repeat(np.arange(patients), random.integers(0, most, patients))
        time = random.random(len(owner))
        markers.append((owner, time[:, None] ** np.arange(3), random.normal(size=len(owner))))
    return markers


@settings(max_examples=15)
@given(st.integers(0, 10_000))
def test_the_posterior_matches_dense_normal_algebra(seed):
    random = np.random.default_rng(seed)
    markers, vectors = visits(random, 5), random.normal(0, 0.5, (2, LAYOUT.size))
    found = MixedModel(**LAYOUT.split(vectors)).posterior(Sums.of(5, markers))
    model = MixedModel(**LAYOUT.split(vectors[1]))
    prior = model.root @ model.root.T
    for patient in range(5):
        own = [(design[owner == patient], y[owner == patient]) for owner, design, y in markers]
        z = block_diag(*(design[:, :2] for design, _ in own))
        r = np.concatenate([y - w @ model.coefficients[0, k] for k, (w, y) in enumerate(own)])
        noise = np.repeat(np.exp(2 * model.log_noise), [len(y) for _, y in own])
        marginal = z @ prior @ z.T + np.diag(noise)
        gain = prior @ z.T @ np.linalg.inv(marginal)
        density = multivariate_normal(cov=marginal).logpdf(r) if len(r) else 0
        assert found.log_density[1, patient] == pytest.approx(density, abs=1e-9)
        assert found.mean[1, patient] == pytest.approx(gain @ r, abs=1e-9)
        assert found.covariance[1, patient] == pytest.approx(prior - gain @ z @ prior, abs=1e-9)


def test_scores_match_finite_differences():
    random = np.random.default_rng(1)
    sums, vector = Sums.of(6, visits(random, 6)), random.normal(0, 0.5, LAYOUT.size)
    model = MixedModel(**LAYOUT.split(vector))
    effects = model.posterior(sums)
    scores = model.scores(sums, effects.mean, effects.covariance)
    up, down = (
        MixedModel(**LAYOUT.split(vector + step * np.eye(LAYOUT.size))).posterior(sums).log_density
        for step in (1e-6, -1e-6)
    )
    joined = np.hstack([score.reshape(6, -1) for score in scores])
    assert joined == pytest.approx((up - down).T / 2e-6, abs=1e-6)


def test_starting_values_come_near_the_truth():
    random = np.random.default_rng(2)
    truth = np.array([[1.0, 0.3, 0.2, 0], [0.3, 1.5, 0, 0], [0.2, 0, 0.5, 0], [0, 0, 0, 1.0]])
    effects = random.multivariate_normal(np.zeros(4), truth, 2000).reshape(-1, 2, 2)
    markers = [
        (owner, w, w @ [1, -2, 1] + np.vecdot(w[:, :2], effects[owner, k]) + 0.3 * noise)
        for k, (owner, w, noise) in enumerate(visits(random, 2000, most=10))
    ]
    model = starting_model(Sums.of(2000, markers), np.ones(2000), q=2)
    assert model.coefficients[0] == pytest.approx(np.array([[1, -2, 1]] * 2), abs=0.2)
    assert np.exp(model.log_noise) == pytest.approx(0.3, abs=0.02)
    assert model.root @ model.root.T == pytest.approx(truth, abs=0.15)
    assert covariance_root(spread_of(truth)) == pytest.approx(np.linalg.cholesky(truth))


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.integers(1, 6), st.sampled_from([0.1, 3, 100]))
def test_mixture_quantiles_invert_the_distribution(seed, components, apart):
    random = np.random.default_rng(seed)
    weights = random.dirichlet(np.ones(components), 4)
    means, sds = random.normal(0, apart, weights.shape), random.uniform(0.05, 2, weights.shape)
    levels = np.array([0.025, 0.5, 0.975])
    found = mixture_quantiles(weights, means, sds, levels)
    below = np.vecdot(weights[:, None], ndtr((found[..., None] - means[:, None]) / sds[:, None]))
    assert below == pytest.approx(np.tile(levels, (4, 1)), abs=1e-8)
