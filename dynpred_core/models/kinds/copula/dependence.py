"""How the markers' normal scores z bear on F = 1 − e^−H, the chance of the event by some time.

Both classes hold m rows, whose leading axes (replicates) broadcast. The predictors η are
(..., m, M); a likelihood, which has no leading axes, takes them transposed as a `Density` does.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri_exp

from dynpred_core.arrays import Bools, Floats
from dynpred_core.models.kinds.copula.options import FamilyName
from dynpred_core.models.kinds.copula.stages import Density
from dynpred_core.numerics.copulas.clayton import Clayton
from dynpred_core.numerics.copulas.family import TINY, Family, softplus
from dynpred_core.numerics.copulas.gaussian import Gaussian
from dynpred_core.numerics.copulas.gumbel import Gumbel
from dynpred_core.numerics.copulas.student import Student

FAMILIES: dict[FamilyName, Family] = {
    "gaussian": Gaussian(),
    "t": Student(),
    "clayton": Clayton(),
    "gumbel": Gumbel(),
}
ONE_SIDED = ("clayton", "gumbel")  # these have no negative association, unless rotated
LEAST_EIGENVALUE = 0.01
STRONGEST = 6.0  # η is held within this for a new patient, whose covariates may be far out


@dataclass(frozen=True)
class Dependence:
    family: FamilyName
    direction: float = 1.0  # −1 rotates the copula: it then joins F with 1 − Φ(z)

    def given(
        self, scores: Floats, observed: Bools, correlations: Floats
    ) -> "OneMarker | SeveralMarkers":
        """Scores (..., m, M), which of them are known (m, M), and their correlations by pair."""
        if observed.shape[1] == 1:
            return OneMarker(FAMILIES[self.family], self.direction, scores[..., 0], observed[:, 0])
        return SeveralMarkers(scores, observed, correlation_matrix(correlations, observed.shape[1]))


class OneMarker:
    """A family's copula of v = Φ(±z) and F. Its arguments are a = −log v and b = −log F."""

    def __init__(self, family: Family, direction: float, scores: Floats, observed: Bools) -> None:
        self.family, self.direction, self.observed = family, direction, observed
        self.a = -log_ndtr(direction * scores)

    def survival(self, hazard: Floats, predictors: Floats) -> Floats:
        """(..., m, T) 1 − ∂C/∂v, or 1 − F itself before any visit."""
        theta = self.family.link(np.clip(predictors, -STRONGEST, STRONGEST))
        log_risk = self.family.log_conditional(self.a[..., None], _turned(hazard), theta).value
        return np.where(self.observed[:, None] & (hazard > 0), -np.expm1(log_risk), np.exp(-hazard))

    def density(self, hazard: Floats, event: Bools) -> Density:
        """log c after an event, and log(1 − ∂C/∂v) after censoring."""
        family, b = self.family, _turned(hazard)
        died, lived = np.flatnonzero(event), np.flatnonzero(~event)

        def evaluate(predictors: Floats) -> tuple[Floats, Floats]:
            theta = family.link(predictors[0])
            values, slopes = np.empty((2, len(b)))
            density = family.log_density(self.a[died], b[died], theta[died])
            values[died], slopes[died] = density.value, density.slopes()[2]
            risk = family.log_conditional(self.a[lived], b[lived], theta[lived])
            values[lived] = np.log(np.maximum(-np.expm1(risk.value), 1e-300))
            slopes[lived] = -np.exp(risk.value - values[lived]) * risk.slopes()[2]
            return values, slopes * family.link_slope(predictors)

        return evaluate

    def correlation(self, predictors: Floats) -> Floats:
        """With the event time: ρ, or the ρ of a Gaussian copula with the same Kendall's τ."""
        tau = self.family.kendall_tau(self.family.link(predictors))
        return np.asarray(self.direction * np.sin(np.pi / 2 * tau))


class SeveralMarkers:
    """The Gaussian copula Φ⁻¹(F) = (η'z + ε) / √(1 + η'Rη), with z ~ N(0, R) and ε ~ N(0, 1).

    Given the known scores, z has mean ẑ and covariance C, so the risk is Φ(e), where
    e = (√(1 + η'Rη)·Φ⁻¹(F) − η'ẑ) / √(1 + η'Cη).
    """

    def __init__(self, scores: Floats, observed: Bools, matrix: Floats) -> None:
        self.matrix, self.expected = matrix, scores * observed
        self.unknown = []  # for each pattern of gaps: its rows, and C
        gapped = np.flatnonzero(~observed.all(1))
        patterns, which = np.unique(observed[gapped], axis=0, return_inverse=True)
        for at, known in enumerate(patterns):
            rows, across = gapped[which == at], matrix[..., known, :]
            gain = np.linalg.solve(across[..., known], across)
            self.expected[..., rows, :] = self.expected[..., rows, :][..., known] @ gain
            self.unknown.append((rows, matrix - across.mT @ gain))

    def survival(self, hazard: Floats, predictors: Floats) -> Floats:
        whole, unknown = self._pulls(predictors)
        shift = _dot(predictors, self.expected)[..., None]
        scale, spread = (
            _size(predictors, regression)[..., None] for regression in (whole, unknown)
        )
        return np.where(hazard > 0, ndtr((shift - scale * _score(hazard)) / spread), 1.0)

    def density(self, hazard: Floats, event: Bools) -> Density:
        score = _score(hazard)

        def evaluate(predictors: Floats) -> tuple[Floats, Floats]:
            eta = predictors.T
            whole, unknown = self._pulls(eta)
            scale, spread = _size(eta, whole), _size(eta, unknown)
            e = (scale * score - _dot(eta, self.expected)) / spread
            values = np.where(event, (score**2 - e**2) / 2 + np.log(scale / spread), log_ndtr(-e))
            by_e = np.where(event, -e, -np.exp(-(e**2) / 2 - values * ~event) / np.sqrt(2 * np.pi))
            by_scale = by_e * score / spread + event / scale
            by_spread = -(by_e * e + event) / spread
            slopes = whole.T * (by_scale / scale) + unknown.T * (by_spread / spread)
            return values, slopes - self.expected.T * (by_e / spread)

        return evaluate

    def correlation(self, predictors: Floats) -> Floats:
        """Of each marker with the event time: Rη / √(1 + η'Rη)."""
        whole = predictors @ self.matrix
        return np.asarray(whole / _size(predictors, whole)[..., None])

    def _pulls(self, predictors: Floats) -> tuple[Floats, Floats]:
        """Rη and Cη."""
        unknown = np.zeros(predictors.shape)
        for rows, covariance in self.unknown:
            unknown[..., rows, :] = predictors[..., rows, :] @ covariance
        return predictors @ self.matrix, unknown


def correlation_matrix(pairs: Floats, size: int) -> Floats:
    """(..., M, M) from correlations found pair by pair, which need not fit together.

    If they do not, all are shrunk by one factor until they do.
    """
    matrix, upper = np.zeros((*pairs.shape[:-1], size, size)), np.triu_indices(size, 1)
    matrix[..., *upper] = pairs
    matrix = matrix + matrix.mT
    overshoot = -np.linalg.eigvalsh(matrix)[..., :1, None] / (1 - LEAST_EIGENVALUE)
    return np.asarray(matrix / np.maximum(overshoot, 1) + np.eye(size))


def _turned(hazard: Floats) -> Floats:
    """−log F, accurate at both ends."""
    hazard = np.maximum(hazard, TINY)
    return softplus(-hazard - np.log(-np.expm1(-hazard)))


def _score(hazard: Floats) -> Floats:
    """Φ⁻¹(F)"""
    return np.asarray(-ndtri_exp(-np.maximum(hazard, TINY)))


def _dot(left: Floats, right: Floats) -> Floats:
    return np.asarray(np.einsum("...k,...k->...", left, right))


def _size(predictors: Floats, regression: Floats) -> Floats:
    return np.asarray(np.sqrt(1 + _dot(predictors, regression)))
