"""Penalised Poisson regression for hazards that are constant on pieces of follow-up.

N rows of features are each followed through J pieces. The log hazard ratio is

    η_ij = x_i·β + Σ_m φ_mij (a_m x_i·β + v_i·γ_m),

where v is some of the columns of x, and the φ_m are functions of time. a_m lets all effects fade
together; γ_m lets each go its own way. Every term is a row's feature times a function of time, so
the information is summed over the pieces first, and no row is repeated for each piece.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve, lapack

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.numerics.optimise import NoMaximum

TUNED_STEPS = 5
TUNING_UPDATES = 3  # in each of those steps
MOST_STEPS = 60
TOLERANCE = 1e-4  # of the Newton decrement: the estimates are within 0.01 standard errors


@dataclass(frozen=True, eq=False)
class Counts:
    """Events, and the number that a reference hazard expects. A weight multiplies both."""

    events: Floats  # (N, J)
    expected: Floats  # (N, J)

    def weighted(self, weights: Floats) -> Self:
        return type(self)(self.events * weights, self.expected * weights)

    def fitted(self, log_ratio: Floats) -> Floats:
        return np.asarray(self.expected * np.exp(np.minimum(log_ratio, 50)))

    def score_statistics(self, x: Floats, time: Floats | float = 1.0) -> Floats:
        """(p,) χ² for each column of x (N, p) alone, times a function of time (N, J)."""
        score = ((self.events - self.expected) * time).sum(1) @ x
        return np.asarray(score**2 / ((self.expected * time**2).sum(1) @ x**2 + 1))

    def log_likelihood(self, log_ratio: Floats) -> float:
        return float((self.events * log_ratio - self.fitted(log_ratio)).sum())


@dataclass(frozen=True, eq=False)
class PieceTerms:
    """The coefficients are β, then for each m: a_m, γ_m."""

    x: Floats  # (N, p)
    varying: Ints  # (q,) columns of x
    modifiers: Floats  # (M, N, J)

    @cached_property
    def v(self) -> Floats:
        return self.x[:, self.varying]

    @cached_property
    def _single(self) -> Floats:
        return self.x.astype(np.float32)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.x[rows], self.varying, self.modifiers[:, rows])

    def log_ratio(self, coefficients: Floats) -> Floats:
        """(..., N, J) from coefficients (..., P)."""
        main, timed = self._split(coefficients)
        index = main @ self.x.T
        slopes = timed[..., :1] * index[..., None, :] + timed[..., 1:] @ self.v.T
        return np.asarray(index[..., None] + np.einsum("...mn,mnj->...nj", slopes, self.modifiers))

    def row_scores(self, coefficients: Floats, residuals: Floats) -> Floats:
        """(N, P) from events less fitted events (N, J)."""
        blocks = self._jacobian(coefficients)
        return np.hstack([x * _dot(residuals, time)[:, None] for x, time in blocks])

    def score(self, coefficients: Floats, residuals: Floats) -> Floats:
        blocks = self._jacobian(coefficients)
        return np.concatenate([_dot(residuals, time) @ x for x, time in blocks])

    def information(self, coefficients: Floats, fitted: Floats) -> Floats:
        """(P, P) the expected information, from the fitted events (N, J)."""
        # Single precision is twice as quick, and an error here cannot move the optimum.
        blocks = self._jacobian(coefficients)
        blocks[0] = self._single, blocks[0][1]
        columns = blocks[-1][0].astype(np.float32)
        blocks[1:] = [(columns, each) for each in self.modifiers]
        parts = {}
        for a, b in combinations_with_replacement(range(len(blocks)), 2):
            (left, first), (right, second) = blocks[a], blocks[b]
            weights = _dot(fitted * first, second)[:, None].astype(np.float32)
            if a == b:  # a product with its own transpose takes half the time
                root = left * np.sqrt(weights)
                parts[a, a] = root.T @ root
            else:
                parts[a, b] = left.T @ (right * weights)
                parts[b, a] = parts[a, b].T
        return np.block(
            [[parts[a, b] for b in range(len(blocks))] for a in range(len(blocks))]
        ).astype(float)

    def _split(self, coefficients: Floats) -> tuple[Floats, Floats]:
        main, timed = np.split(coefficients, [self.x.shape[1]], axis=-1)
        return main, timed.reshape(*main.shape[:-1], len(self.modifiers), 1 + len(self.varying))

    def _jacobian(self, coefficients: Floats) -> list[tuple[Floats, Floats]]:
        """∂η / ∂coefficients in blocks, each some columns (N, ·) times one function (N, J)."""
        main, timed = self._split(coefficients)
        gain = 1 + np.tensordot(timed[:, 0], self.modifiers, 1)
        columns = np.column_stack([self.x @ main, self.v])
        return [(self.x, gain), *((columns, each) for each in self.modifiers)]


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """Independent normal priors, of log variance log(sd²) + membership @ θ; θ ~ N(0, spread²).

    A term may be in several groups, such as that of all slopes and that of one marker's terms.
    """

    sd: Floats  # (P,)
    membership: Floats  # (P, G) 1 where a term is in a group
    spread: Floats  # (G,)

    def sds(self, theta: Floats) -> Floats:
        return np.asarray(self.sd * np.exp(self.membership @ theta / 2))

    def tuned(self, theta: Floats, information: Floats, natural: Floats) -> Floats:
        """A step of θ up the marginal likelihood of exp(natural·β − β·information·β / 2)."""
        sd, groups = self.sds(theta), self.membership
        covariance = _inverse(information * np.outer(sd, sd) + np.eye(len(sd)))
        standard = covariance @ (sd * natural)
        learnt = np.eye(len(sd)) - covariance
        slope = (standard**2 - np.diag(learnt)) @ groups / 2 - theta / self.spread**2
        # The expected curvature alone overshoots where an effect is far larger than its prior.
        curvature = groups.T @ (learnt * (learnt + np.outer(standard, standard))) @ groups / 3
        step = np.linalg.solve(curvature + np.diag(self.spread**-2.0), slope)
        return np.asarray(theta + np.clip(step, -1.5, 1.5))


@dataclass(frozen=True, eq=False)
class PoissonFit:
    coefficients: Floats
    prior_sd: Floats


def fit_poisson(terms: PieceTerms, counts: Counts, prior: GroupPrior) -> PoissonFit:
    """The posterior mode, with the prior tuned by marginal likelihood during the first steps."""
    coefficients, theta = np.zeros(len(prior.sd)), np.zeros(len(prior.spread))
    log_ratio, sd, last = np.zeros_like(counts.expected), prior.sd, 0.0
    for number in range(MOST_STEPS):
        fitted = counts.fitted(log_ratio)
        score = terms.score(coefficients, counts.events - fitted)
        if number < TUNED_STEPS or last < 0:
            information = terms.information(coefficients, fitted)
            for _ in range(TUNING_UPDATES * (0 < number < TUNED_STEPS)):
                theta = prior.tuned(theta, information, score + information @ coefficients)
            sd = prior.sds(theta)
            factor, last = cho_factor(information + np.diag(sd**-2.0)), np.inf
        gradient = score - coefficients / sd**2
        step = cho_solve(factor, gradient)
        decrement = float(step @ gradient)
        if number >= TUNED_STEPS and decrement < TOLERANCE:
            return PoissonFit(coefficients + step, sd)
        # The information is costly, so it is kept for as long as it gives quick progress.
        last = decrement if decrement < last / 2 else -1.0
        coefficients, log_ratio = _climb(terms, counts, sd, coefficients, log_ratio, step)
    raise NoMaximum(coefficients, step)


def _climb(
    terms: PieceTerms, counts: Counts, sd: Floats, start: Floats, log_ratio: Floats, step: Floats
) -> tuple[Floats, Floats]:
    """The step, halved until the posterior is no lower."""

    def log_posterior(coefficients: Floats, log_ratio: Floats) -> float:
        return counts.log_likelihood(log_ratio) - float(((coefficients / sd) ** 2).sum()) / 2

    before = log_posterior(start, log_ratio)
    for halvings in range(30):
        tried = start + step / 2**halvings
        if log_posterior(tried, found := terms.log_ratio(tried)) >= before - 1e-9:
            return tried, found
    raise NoMaximum(start, step)


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix."""
    upper = np.triu(lapack.dpotri(cho_factor(matrix)[0])[0])
    return np.asarray(upper + np.triu(upper, 1).T)


def _dot(first: Floats, second: Floats) -> Floats:
    return np.asarray(np.einsum("nj,nj->n", first, second))
