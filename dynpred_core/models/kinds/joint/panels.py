"""The integral of the hazards over time."""

from functools import cache
from typing import Self

import numpy as np
from scipy.special import roots_jacobi

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients, Structure

NO_HAZARD = 1e-30  # stands in for zero, which has no log
# Each visit moves a deviation, so no rule in time converges. This one is part of the model.
ROUGH_NODES = 16


class Panels:
    """The nodes of a rule on (0, 1), laid out in √t between each patient's edges (n, P + 1).

    The root tames a Weibull hazard at 0. The weights of a panel are scaled to sum to the baseline's
    exact increase over it, so only the markers' part of the hazard is approximated.
    """

    def __init__(
        self, structure: Structure, patients: Patients, edges: Floats, rule: tuple[Floats, Floats]
    ) -> None:
        nodes, weights = rule
        ends = np.sqrt(edges)[..., None]
        root = np.maximum(ends[:, :-1] + np.diff(ends, axis=1) * nodes, NO_HAZARD)  # (n, P, size)
        self.weights = root * weights
        self.features = patients.features(structure, root.reshape(len(edges), root[0].size) ** 2)
        self.baselines = [(each.at(root**2), each.at(edges)) for each in structure.baselines]

    @classmethod
    def from_start(cls, structure: Structure, patients: Patients, end: Floats, size: int) -> Self:
        """Up to each patient's `end` (n,), with about `size` nodes unless a baseline jumps."""
        cuts = jumps(structure)
        edges = np.minimum(np.concatenate([[structure.start], cuts, [np.inf]]), end[:, None])
        return cls(structure, patients, edges, _radau_rule(size // 2 if len(cuts) else size))

    def log_hazards(self, given: GivenMarkers, frame: Floats | None = None) -> Floats:
        """(..., n, K, G, d + 1) the log of each node's part in each cumulative hazard.

        They act on [z, 1], or on [point, 1] given the matrix (n, d + 1, d + 1) of a `Frame`.
        """
        loadings = given.loadings if frame is None else given.loadings @ frame[:, None]
        affine = self.features[:, None] @ loadings
        for k, parameters in enumerate(given.baselines):
            shares, exact = self._shares(k, parameters)
            mass = np.log(shares * exact[..., None]).reshape(*exact.shape[:-1], -1)
            affine[..., k, :, -1] += mass + given.predictor[..., k, None]
        return np.asarray(affine)

    def mass_gradient(self, cause: int, parameters: Floats) -> Floats:
        """(n, G, ·) of the log of each node's part in a cause's hazard, by its baseline."""
        (nodes, edges), (shares, exact) = self.baselines[cause], self._shares(cause, parameters)
        gradient = nodes.log_hazard_gradient(parameters)
        rises = np.diff(edges.cumulative_gradient(parameters), axis=1)[:, :, None]
        gradient += rises / exact[..., None, None] - shares[:, :, None] @ gradient
        return gradient.reshape(len(gradient), -1, len(parameters))

    def _shares(self, cause: int, parameters: Floats) -> tuple[Floats, Floats]:
        """Each node's share (..., n, P, size) of its panel's baseline hazard (..., n, P)."""
        nodes, edges = self.baselines[cause]
        rough = self.weights * np.exp(np.maximum(nodes.log_hazard(parameters), -100))
        exact = np.maximum(np.diff(edges.cumulative(parameters)), NO_HAZARD)
        return rough / np.einsum("...g->...", rough)[..., None], exact


@cache
def _radau_rule(size: int) -> tuple[Floats, Floats]:
    """Gauss-Radau on (0, 1], whose last node is the end itself.

    With no node there, a fit could raise the hazard at each event at no cost in survival.
    """
    nodes, weights = roots_jacobi(size - 1, 1, 0)
    return np.append((nodes + 1) / 2, 1), np.append(weights / (1 - nodes) / 2, size**-2.0)


def all_causes(parts: Floats) -> Floats:
    """(..., K, G, d + 1) as (..., K G, d + 1)."""
    return parts.reshape(*parts.shape[:-3], -1, parts.shape[-1])


def jumps(structure: Structure) -> Floats:
    """The times at which a baseline hazard jumps. No panel may straddle one."""
    inner = [each.knots[1:-1] for each in structure.baselines if each.form == "piecewise"]
    return np.unique(np.concatenate([np.empty(0), *inner]))
