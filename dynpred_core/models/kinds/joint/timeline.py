"""The time grids of a prediction: the history that was survived, and the panels ahead."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.models.kinds.joint.panels import ROUGH_NODES, Panels, all_causes, jumps
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Structure
from dynpred_core.numerics.mixed import covariance_root
from dynpred_core.numerics.quadrature import unit_rule

FEWEST_PANELS, MOST_PANELS = 12, 100
GRADING = 1.5  # panels are shortest near 0, where a baseline changes fastest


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
