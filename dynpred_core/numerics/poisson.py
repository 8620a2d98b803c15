"""Penalised Poisson regression for hazards that are constant on pieces of follow-up.

N rows of features are each followed through J pieces. The log hazard ratio is

    η_ij = x_i·β + Σ_m φ_mij v_i·γ_m,

where v is some of the columns of x, and the φ_m are functions of time. Every term is a row's
feature times a function of time, so the information is summed over the pieces first, and no row is
repeated for each piece.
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
    """The coefficients are β, then each γ_m."""

    x: Floats  # (N, p)
    varying: Ints  # (q,) the columns of x that make v
    modifiers: Floats  # (M, N, J)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(self.x[rows], self.varying, self.modifiers[:, rows])

    def log_ratio(self, coefficients: Floats) -> Floats:
        """(..., N, J) from coefficients (..., P)."""
        main, timed = np.split(coefficients, [self.x.shape[1]], axis=-1)
        timed = timed.reshape(*main.shape[:-1], len(self.modifiers), len(self.varying))
        changes = np.einsum("...mn,mnj->...nj", timed @ self._v.T, self.modifiers)
        return np.asarray((main @ self.x.T)[..., None] + changes)

    def row_scores(self, residuals: Floats) -> Floats:
        """(N, P) from events less fitted events (N, J)."""
        timed = (self._v * _dot(residuals, each)[:, None] for each in self.modifiers)
        return np.hstack([self.x * residuals.sum(1, keepdims=True), *timed])

    def score(self, residuals: Floats) -> Floats:
        timed = np.einsum("nj,mnj->mn", residuals, self.modifiers) @ self._v
        return np.append(residuals.sum(1) @ self.x, timed)

    def information(self, fitted: Floats) -> Floats:
        """(P, P) from the fitted events (N, J)."""
        x, v = self._single
        blocks = [(x, np.ones_like(fitted)), *((v, each) for each in self.modifiers)]
        parts, places = {}, range(len(blocks))
        for a, b in combinations_with_replacement(places, 2):
            (left, first), (right, second) = blocks[a], blocks[b]
            weights = _dot(fitted * first, second)[:, None].astype(np.float32)
            if a == b:  # a product with its own transpose takes half the time
                root = left * np.sqrt(weights)
                parts[a, a] = root.T @ root
            else:
                parts[a, b] = left.T @ (right * weights)
                parts[b, a] = parts[a, b].T
        return np.block([[parts[a, b] for b in places] for a in places]).astype(float)

    @cached_property
    def _v(self) -> Floats:
        return self.x[:, self.varying]

    @cached_property
    def _single(self) -> tuple[Floats, Floats]:
        """Single precision is twice as quick, and its errors cannot move the optimum."""
        return self.x.astype(np.float32), self._v.astype(np.float32)


@dataclass(frozen=True, eq=False)
class GroupPrior:
    """Independent normal priors, of log variance log(sd²) + membership @ θ; θ ~ N(0, spread²).

    A term may be in several groups, such as that of all slopes and that of one marker's terms.
    """

    sd: Floats  # (P,)
    membership: Floats  # (P, G) 1 where a term is in a group
    spread: Floats  # (G,)

    @classmethod
    def fixed(cls, sd: Floats) -> Self:
        return cls(sd, np.empty((len(sd), 0)), np.empty(0))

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
    coefficients: Floats = np.zeros(len(prior.sd))
    theta: Floats = np.zeros(len(prior.spread))
    log_ratio, sd, last = np.zeros_like(counts.expected), prior.sd, 0.0
    for number in range(MOST_STEPS):
        fitted = counts.fitted(log_ratio)
        score = terms.score(counts.events - fitted)
        if number < TUNED_STEPS or last < 0:
            information = terms.information(fitted)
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


def without_each_fold(
    terms: PieceTerms, counts: Counts, fit: PoissonFit, folds: Ints, count: int
) -> Floats:
    """(count, P) one Newton step from the fit, on the information left without each fold."""
    fitted = counts.fitted(terms.log_ratio(fit.coefficients))
    scores, informations = [], []
    for fold in range(count):
        part = terms.take(inside := folds == fold)
        scores.append(part.score((counts.events - fitted)[inside]))
        informations.append(part.information(fitted[inside]))
    whole = sum(informations, np.diag(fit.prior_sd**-2.0))
    pairs = zip(informations, scores, strict=True)
    return np.asarray(
        fit.coefficients - [cho_solve(cho_factor(whole - lost), score) for lost, score in pairs]
    )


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
