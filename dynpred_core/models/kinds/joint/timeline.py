"""The integral of the hazards over time: through a history, and through the panels ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
from scipy.special import roots_jacobi

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients, Structure
from dynpred_core.numerics.mixed import covariance_root
from dynpred_core.numerics.quadrature import unit_rule

NO_HAZARD = 1e-30  # stands in for zero, which has no log
# Each visit moves a deviation, so no rule in time converges. This one is part of the model.
ROUGH_NODES = 16
FEWEST_PANELS, MOST_PANELS = 12, 100
GRADING = 1.5  # panels are shortest near 0, where a baseline changes fastest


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


@dataclass(frozen=True, eq=False)
class Timeline:
    """As fine as the pace at which a fitted model's markers move its hazards."""

    structure: Structure
    nodes: int  # over a history
    panels: int  # over the model's whole range

    @classmethod
    def of(cls, structure: Structure, parameters: Floats) -> Self:
        blocks = structure.layout.split(parameters)
        rates = np.diff(structure.features(np.linspace(0, 1, 11)), axis=0) * 10
        rates = rates.reshape(len(rates), len(structure.links), -1)
        loadings = np.einsum("klm,tlj->ktmj", blocks["links"], rates)
        loadings = loadings.reshape(-1, structure.dimension)
        spread = np.linalg.norm(loadings @ covariance_root(blocks["spread"]), axis=1)
        # How far a log hazard moves over the whole range, for a patient one sd quicker than most.
        pace = (np.abs(loadings @ blocks["paths"][..., 0].ravel()) + spread).max()
        panels = int(np.clip(pace, FEWEST_PANELS, MOST_PANELS))
        nodes = ROUGH_NODES if structure.trajectory.serial else int(2.5 + 1.4 * np.sqrt(panels))
        return cls(structure, nodes, panels)

    def history(self, given: GivenMarkers, end: Floats) -> Floats:
        """(..., n, K G, d + 1) the log parts of the hazard up to each patient's `end`."""
        panels = Panels.from_start(self.structure, given.patients, end, self.nodes)
        return all_causes(panels.log_hazards(given))

    def edges(self, landmark: Floats, times: Floats) -> tuple[Floats, Ints]:
        """Edges (n, P + 1) from the landmark through the times (n, T), and where each time falls.

        Long gaps are cut. A patient who needs fewer panels than the others ends in empty ones.
        """
        bounds, end = np.column_stack([landmark, times]), times[:, -1:]
        cuts, steps = (np.arange(1, self.panels) / self.panels) ** GRADING, jumps(self.structure)
        long = np.pad(np.diff(bounds ** (1 / GRADING)) > 1 / self.panels, ((0, 0), (1, 1)))
        needed = np.take_along_axis(long, (bounds[:, None] < cuts[:, None]).sum(-1), axis=1)
        steps = np.hstack([np.tile(steps, (len(end), 1)), landmark[:, None] + self._fading()])
        inside = (bounds[:, :1] < steps) & (steps < end)
        edges = np.hstack([bounds, np.where(needed, cuts, end), np.where(inside, steps, end)])
        order = np.argsort(edges, axis=1, kind="stable")
        places = np.argsort(order, axis=1)[:, 1 : times.shape[1] + 1]
        return np.take_along_axis(edges, order[:, : places.max() + 1], axis=1), places

    def _fading(self) -> Floats:
        """Further cuts, soon after the landmark, where a deviation fades within one panel."""
        ranges = [each.process.ranges[0] for each in self.structure.trajectory.serial.wanders]
        cuts = min(ranges, default=1.0) * 3.0 ** np.arange(3)
        return np.asarray(cuts[cuts < 1 / self.panels])


def each_panel(given: GivenMarkers, edges: Floats) -> Iterator[Floats]:
    """(..., n, 2 K, d + 1) the log parts of each cause's hazard at two times, panel by panel."""
    parts = Panels(given.structure, given.patients, edges, unit_rule(2)).log_hazards(given)
    return (all_causes(parts[..., panel, :]) for panel in chunks(parts.shape[-2], 2))
