import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dynpred_core.numerics.cox import RiskSets, cluster_scores, fit_cox, refit_cox


def spells(seed, count=60):
    """Heavy ties, delayed entry, strata and weights, all at once."""
    random = np.random.default_rng(seed)
    entry = random.integers(0, 4, count) * 1.0
    exit, event = entry + random.integers(1, 5, count), random.random(count) < 0.6
    stratum, weights = random.integers(0, 2, count), random.uniform(0.5, 2, count)
    return entry, exit, event, stratum, random.normal(size=(count, 2)), weights


def by_brute_force(entry, exit, event, stratum, x, weights, coefficients):
    total = 0.0
    for row in np.flatnonzero(event):
        at_risk = (stratum == stratum[row]) & (entry < exit[row]) & (exit[row] <= exit)
        risk = weights[at_risk] @ np.exp(x[at_risk] @ coefficients)
        total += weights[row] * (x[row] @ coefficients - np.log(risk))
    return total


@given(st.integers(0, 10_000), st.sampled_from([0.0, 3.0]))
def test_the_fit_maximises_the_penalised_partial_likelihood(seed, ridge):
    entry, exit, event, stratum, x, weights = data = spells(seed)
    fit = fit_cox(RiskSets(exit, event, entry, stratum), x, weights, ridge)
    assert fit.log_likelihood == pytest.approx(by_brute_force(*data, fit.coefficients))
    for step, information in zip(np.eye(2) * 1e-4, np.diag(fit.information), strict=True):
        up, down = (by_brute_force(*data, fit.coefficients + sign * step) for sign in (1, -1))
        assert (up - down) / 2e-4 == pytest.approx(ridge * fit.coefficients @ step / 1e-4, abs=1e-5)
        assert (2 * fit.log_likelihood - up - down) / 1e-8 == pytest.approx(information, rel=1e-3)


def test_three_patients_on_paper():
    # L = r / (2r + 1) × 1 / (r + 1) peaks at r = 1 / √2.
    x = np.array([[1.0], [0.0], [1.0]])
    fit = fit_cox(RiskSets(np.array([1.0, 2, 3]), np.array([True, True, False])), x, np.ones(3))
    r = 2**-0.5
    assert fit.coefficients == pytest.approx([np.log(r)])
    assert fit.increments == pytest.approx([1 / (2 * r + 1), 1 / (r + 1)])


def test_cluster_scores_are_the_influence_of_each_clusters_weight():
    entry, exit, event, stratum, x, weights = spells(1)
    sets, cluster = RiskSets(exit, event, entry, stratum), np.arange(60) // 3
    fit = fit_cox(sets, x, weights)
    influence = cluster_scores(sets, x, fit, cluster, 20) @ fit.covariance
    for each in (0, 7):
        moved = fit_cox(sets, x, weights + 1e-3 * (cluster == each)).coefficients
        assert (moved - fit.coefficients) / 1e-3 == pytest.approx(influence[each], rel=1e-2)


def test_replicates_refitted_together_equal_fits_made_one_by_one():
    entry, exit, event, stratum, x, weights = spells(2)
    sets = RiskSets(exit, event, entry, stratum)
    resamples = np.random.default_rng(0).poisson(1, (12, 60)) * 1.0
    coefficients, increments = refit_cox(sets, x, resamples, fit_cox(sets, x, weights))
    for row, resample in enumerate(resamples):
        alone = fit_cox(sets, x, resample)
        assert coefficients[row] == pytest.approx(alone.coefficients, abs=2e-4)
        assert increments[row] == pytest.approx(alone.increments, rel=1e-3)
