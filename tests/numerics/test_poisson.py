import numpy as np
import pytest
from scipy.optimize import minimize, minimize_scalar

from dynpred_core.numerics.poisson import (
    Counts,
    GroupPrior,
    PieceTerms,
    fit_poisson,
    without_each_fold,
)


def problem(seed, rows=300):
    """Terms, the same design with a row for each piece, and counts."""
    random = np.random.default_rng(seed)
    x, modifiers = random.normal(size=(rows, 4)), random.normal(size=(2, rows, 3))
    wide = np.repeat(x[:, None], 3, axis=1)
    long = np.concatenate([wide, *(wide[..., [0, 2]] * each[..., None] for each in modifiers)], -1)
    expected = random.random((rows, 3)) * (random.random((rows, 3)) < 0.8)
    events = random.poisson(expected * np.exp(long @ random.normal(0, 0.25, 8)))
    return PieceTerms(x, np.array([0, 2]), modifiers), long.reshape(-1, 8), Counts(events, expected)


def brute_force(long, counts, sd):
    def loss(beta):
        fitted = counts.expected.ravel() * np.exp(long @ beta)
        value = fitted.sum() - counts.events.ravel() @ long @ beta + ((beta / sd) ** 2).sum() / 2
        return value, (fitted - counts.events.ravel()) @ long + beta / sd**2

    return minimize(loss, np.zeros(len(sd)), jac=True, tol=1e-10).x


@pytest.mark.parametrize("seed", range(3))
def test_it_equals_a_regression_with_a_row_for_each_piece(seed):
    terms, long, counts = problem(seed)
    sd = np.linspace(0.05, 1, 8)
    fit = fit_poisson(terms, counts, GroupPrior.fixed(sd))
    assert fit.coefficients == pytest.approx(brute_force(long, counts, sd), abs=1e-5)
    fitted = counts.fitted(terms.log_ratio(fit.coefficients))
    assert terms.information(fitted) == pytest.approx((long.T * fitted.ravel()) @ long, abs=1e-2)
    assert terms.row_scores(counts.events).sum(0) == pytest.approx(counts.events.ravel() @ long)


def test_one_step_without_a_fold_is_nearly_a_refit():
    terms, long, counts = problem(0)
    sd, folds = np.full(8, 0.3), np.arange(300) % 8
    fit = fit_poisson(terms, counts, GroupPrior.fixed(sd))
    stepped = without_each_fold(terms, counts, fit, folds, 8)
    exact = np.array(
        [brute_force(long, counts.weighted(folds[:, None] != k), sd) for k in range(8)]
    )
    assert np.abs(stepped - exact).max() < 0.05 * np.abs(exact - fit.coefficients).max()


def test_tuning_climbs_to_the_best_marginal_likelihood():
    """With independent normal estimates, the marginal likelihood is known exactly."""
    precision = np.linspace(5, 50, 30)
    estimates = np.random.default_rng(0).normal(0, np.sqrt(0.5**2 + 1 / precision))
    prior, theta = GroupPrior(np.full(30, 0.1), np.ones((30, 1)), np.array([1.5])), np.zeros(1)
    for _ in range(12):
        theta = prior.tuned(theta, np.diag(precision), precision * estimates)

    def loss(log_factor):
        variance = 0.1**2 * np.exp(log_factor) + 1 / precision
        return (np.log(variance) + estimates**2 / variance).sum() + (log_factor / 1.5) ** 2

    assert theta[0] == pytest.approx(minimize_scalar(loss).x, abs=0.01)
