"""The multivariate linear mixed model, from each patient's sums of squares and products.

Marker k of M, on its own visit times: y = W β_k + Z b_k + noise. The design W has c columns and
Z is the first q of them. The d = M q random effects b, marker by marker, are N(0, D).
Leading axes (...) run over parameter vectors, and n over patients.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import combinations_with_replacement
from math import isqrt
from typing import Self

import numpy as np
from scipy.special import ndtr, ndtri

from dynpred_core.arrays import Floats, Ints
from dynpred_core.numerics.prior import Prior

LOG_2PI = float(np.log(2 * np.pi))

# Weak priors, for standardised markers and time that runs from 0 to 1.
LOG_SPREAD_SD = 1.5
LOADING_SD = 2.5


@dataclass(frozen=True, eq=False)
class Sums:
    """All that the model needs of the visits."""

    counts: Floats  # (n, M) visits
    products: Floats  # (n, M, c + 1, c + 1) of the columns of W, then y
    log_determinants: Floats  # (n,) of the noise's correlation, where the products allow for one

    @classmethod
    def of(cls, patients: int, markers: Sequence[tuple[Ints, Floats, Floats]]) -> Self:
        """From each marker's patient positions (m,), design (m, c) and values (m,)."""
        size = markers[0][1].shape[1] + 1
        products = np.zeros((patients, len(markers), size, size))
        for k, (owner, design, values) in enumerate(markers):
            columns = [*np.ascontiguousarray(design.T), values]
            used = [i for i, column in enumerate(columns) if column.any()]
            for i, j in combinations_with_replacement(used, 2):
                total = np.bincount(owner, columns[i] * columns[j], patients)
                products[:, k, i, j] = products[:, k, j, i] = total
        counts = [np.bincount(owner, minlength=patients) for owner, _, _ in markers]
        return cls(np.column_stack(counts).astype(float), products, np.zeros(patients))

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.counts[rows], self.products[rows], self.log_determinants[rows])

    def residuals(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """W'r (..., n, M, c) and r'r (..., n, M), for r = y - W β."""
        cross = self.products[..., :-1, -1]
        left = cross - np.einsum("...ij,...j->...i", self.products[..., :-1, :-1], coefficients)
        return left, self.products[..., -1, -1] - np.vecdot(cross + left, coefficients)


@dataclass(frozen=True, eq=False)
class Effects:
    """The normal posterior of b given the markers: b = mean + root @ z, with z standard normal."""

    mean: Floats  # (..., n, d)
    root: Floats  # (..., n, d, d) upper triangular
    log_density: Floats  # (..., n) log p(y), constants included

    @cached_property
    def covariance(self) -> Floats:
        return np.asarray(self.root @ self.root.mT)


@dataclass(frozen=True, eq=False)
class MixedModel:
    coefficients: Floats  # (..., n or 1, M, c) β; what is constant in a patient can be folded in
    log_noise: Floats  # (..., M) the log sd of a measurement about its path
    spread: Floats  # (..., d (d + 1) / 2) D, as `covariance_root` reads it
    floor: float = 0.0  # a variance that is added to each effect's, so that D has an inverse

    @cached_property
    def root(self) -> Floats:
        root = covariance_root(self.spread)
        if not self.floor:
            return root
        return np.linalg.cholesky(root @ root.mT + self.floor * np.eye(root.shape[-1]))

    @cached_property
    def whitener(self) -> Floats:
        """L⁻¹, where D = L L'."""
        return np.linalg.inv(self.root)

    @cached_property
    def precision(self) -> Floats:
        """(..., 1, d, d) D⁻¹."""
        return np.asarray((self.whitener.mT @ self.whitener)[..., None, :, :])

    @property
    def effects_a_marker(self) -> int:
        return int(self.root.shape[-1] // self.log_noise.shape[-1])

    def posterior(self, sums: Sums) -> Effects:
        """Precision Λ = D⁻¹ + Z'Z / σ² and mean Λ⁻¹ Z'r / σ². With no visits it is the prior."""
        q, log_noise = self.effects_a_marker, self.log_noise[..., None, :]
        weight = np.exp(-2 * log_noise)
        cross, squares = sums.residuals(self.coefficients)
        precision = np.repeat(self.precision, len(sums.counts), axis=-3)
        for k in range(weight.shape[-1]):
            block = slice(k * q, (k + 1) * q)
            precision[..., block, block] += sums.products[:, k, :q, :q] * weight[..., k, None, None]
        root = inverse_root(precision)
        natural_mean = cross[..., :q] * weight[..., None]
        white = np.einsum(
            "...ji,...j->...i", root, natural_mean.reshape(*natural_mean.shape[:-2], root.shape[-1])
        )
        log_density = (
            log_determinant(root)
            - log_determinant(self.root)[..., None]
            + 0.5 * (np.vecdot(white, white) - sums.log_determinants)
            - (sums.counts * (log_noise + 0.5 * LOG_2PI) + 0.5 * weight * squares).sum(-1)
        )
        return Effects(np.einsum("...ij,...j->...i", root, white), root, log_density)

    def scores(self, sums: Sums, mean: Floats, covariance: Floats) -> tuple[Floats, Floats, Floats]:
        """Each patient's scores by coefficients (n, M, c), log noise (n, M) and spread (n, ·).

        They follow from Fisher's identity, for one parameter vector, given the mean (n, d) and
        covariance (n, d, d) of b under a posterior that may know more than the markers.
        """
        weight = np.exp(-2 * self.log_noise)
        cross, squares = self.expected_residuals(sums, mean, covariance)
        by_spread = self.spread_score(covariance + mean[:, :, None] * mean[:, None])
        return cross * weight[:, None], squares * weight - sums.counts, by_spread

    def spread_score(self, second_moment: Floats) -> Floats:
        """Of log N(b; 0, D), from E[b b'] (n, d, d). By L it is (D⁻¹ E[b b'] - I) D⁻¹ L."""
        root, whitener = covariance_root(self.spread), self.whitener
        solved, (rows, columns) = whitener.T @ (whitener @ root), _triangle(len(root))
        # It is linear in the moments, so one product serves all the patients.
        linear = self.precision[0][:, None, rows] * solved[:, columns]
        by_root = second_moment.reshape(-1, root.size) @ linear.reshape(root.size, -1)
        by_root -= solved[rows, columns]
        return np.asarray(by_root * np.where(rows == columns, root[rows, rows], 1))

    def expected_residuals(
        self, sums: Sums, mean: Floats, covariance: Floats
    ) -> tuple[Floats, Floats]:
        """E[W'e] (n, M, c) and E[e'e] (n, M) for the noise e = y - W β - Z b."""
        q, (patients, markers) = self.effects_a_marker, sums.counts.shape
        personal = self.coefficients + np.zeros((patients, 1, 1))
        personal[..., :q] += mean.reshape(patients, markers, q)
        cross, squares = sums.residuals(personal)
        blocks = covariance.reshape(patients, markers, q, markers, q)
        return cross, squares + np.einsum("nkikj,nkij->nk", blocks, sums.products[..., :q, :q])


def covariance_root(spread: Floats) -> Floats:
    """L (..., d, d) from its lower triangle, row by row, with the diagonal as logs."""
    size = isqrt(2 * spread.shape[-1])
    rows, columns = _triangle(size)
    root = np.zeros((*spread.shape[:-1], size, size))
    root[..., rows, columns] = np.exp(spread, out=spread.copy(), where=rows == columns)
    return root


def spread_of(covariance: Floats) -> Floats:
    """The parameters of D (d, d)."""
    rows, columns = _triangle(len(covariance))
    lower = np.linalg.cholesky(covariance)[rows, columns]
    return np.asarray(np.log(lower, out=lower, where=rows == columns))


def spread_prior(size: int) -> Prior:
    """Weak, for d = `size` effects. It keeps a variance off zero and a correlation off ±1."""
    rows, columns = _triangle(size)
    return Prior.normal(len(rows), np.where(rows == columns, LOG_SPREAD_SD, LOADING_SD))


def starting_model(sums: Sums, weights: Floats, q: int, steps: int = 8) -> MixedModel:
    """Near the maximum of p(y), by EM from least squares. Coefficients are (1, M, c)."""
    markers, total = sums.counts.shape[1], weights.sum()
    pooled = np.tensordot(weights, sums.products, 1)
    # The small additions act as one more patient, so that no design or variance is singular.
    inverse = np.linalg.inv(pooled[:, :-1, :-1] + 0.01 * np.eye(pooled.shape[-1] - 1))
    coefficients = np.einsum("kij,kj->ki", inverse, pooled[:, :-1, -1])
    noise, covariance = np.full(markers, 0.25), np.eye(markers * q)
    for _ in range(steps):
        model = MixedModel(coefficients[None], 0.5 * np.log(noise), spread_of(covariance))
        effects = model.posterior(sums)
        cross, squares = model.expected_residuals(sums, effects.mean, effects.covariance)
        coefficients = coefficients + np.einsum(
            "kij,kj->ki", inverse, np.tensordot(weights, cross, 1)
        )
        # Moving the effects' average into β takes a step that plain EM needs dozens for.
        centre = weights @ effects.mean / total
        coefficients[:, :q] += centre.reshape(markers, q)
        centred = effects.mean - centre
        scatter = (centred.T * weights) @ centred + np.tensordot(weights, effects.covariance, 1)
        covariance = (scatter + 0.25 * np.eye(markers * q)) / (total + 1)
        noise = (weights @ squares + 0.01) / (weights @ sums.counts + 1)
    return MixedModel(coefficients[None], 0.5 * np.log(noise), spread_of(covariance))


def mixture_quantiles(weights: Floats, means: Floats, sds: Floats, levels: Floats) -> Floats:
    """(..., levels) of mixtures of normals. The arguments broadcast to (..., components).

    The weights sum to 1. Newton's method runs on the probit scale, where one normal is a straight
    line, and falls back on bisection.
    """
    weights, means, sds = (each[..., None, :] for each in np.broadcast_arrays(weights, means, sds))
    target = ndtri(levels)
    each_alone = means + sds * target[:, None]
    low, high, guess = each_alone.min(-1), each_alone.max(-1), np.vecdot(weights, each_alone)
    for _ in range(60):
        standard = (guess[..., None] - means) / sds
        probit = ndtri(np.clip(np.vecdot(weights, ndtr(standard)), 1e-15, 1 - 1e-15))
        converged = np.abs(probit - target) < 1e-9
        if converged.all():
            break
        low, high = np.where(probit < target, guess, low), np.where(probit < target, high, guess)
        slope = np.vecdot(weights / sds, np.exp(-0.5 * standard**2)) * np.exp(0.5 * probit**2)
        newton = guess - (probit - target) / np.maximum(slope, 1e-100)
        inside = (low < newton) & (newton < high)
        guess = np.where(converged, guess, np.where(inside, newton, (low + high) / 2))
    return np.asarray(guess)


@cache
def _triangle(size: int) -> tuple[Ints, Ints]:
    return np.tril_indices(size)


def inverse_root(precision: Floats) -> Floats:
    """Upper triangular U with U U' = precision⁻¹, for a stack (..., d, d); NaN if there is none.

    Cholesky's method and forward substitution run with the stack as the last axis, which is far
    quicker than a LAPACK call for each small matrix.
    """
    size = precision.shape[-1]
    lower = precision.reshape(-1, size, size).transpose(1, 2, 0).copy()
    inverse = np.zeros_like(lower)
    for j in range(size):
        lower[j:, j] -= np.einsum("ikn,kn->in", lower[j:, :j], lower[j, :j])
        inverse[j, j] = pivot = 1 / np.sqrt(lower[j, j])
        lower[j:, j] *= pivot
        inverse[j, :j] = np.einsum("kn,kjn->jn", lower[j, :j], inverse[:j, :j]) * -pivot
    return inverse.T.copy().reshape(precision.shape)


def log_determinant(triangle: Floats) -> Floats:
    return np.asarray(np.einsum("...i->...", np.log(np.einsum("...ii->...i", triangle))))
