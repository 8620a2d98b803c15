"""The likelihood of a whole sample, batch by batch."""

from collections.abc import Callable
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, chunks
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.joint.batch import Batch, Quadrature
from dynpred_core.models.kinds.joint.information import batch_information
from dynpred_core.models.kinds.joint.structure import Patients, Structure
from dynpred_core.models.kinds.joint.timeline import ROUGH_NODES

# A fit uses one of these and is checked against the next.
QUADRATURES = (
    Quadrature(8, 7, 0.7),
    Quadrature(14, 11, 0.45),
    Quadrature(24, 15, 0.3),
    Quadrature(40, 21, 0.2),
)
CELLS_A_BATCH = 80_000
SHORT_MOVE = 0.25  # of any one working parameter


class JointLikelihood:
    """The nodes stay where `place` put them, so the scores are the exact derivatives.

    Under late entry it is divided by the chance of surviving to entry, E[S(entry | b)].
    """

    def __init__(self, structure: Structure, sample: Sample, fineness: int) -> None:
        patients = Patients.of(structure, sample.histories, ahead=False)
        causes = len(structure.baselines)
        ended = (sample.follow_up.cause[:, None] == 1 + np.arange(causes)) * 1.0
        sizes = QUADRATURES[fineness]
        if structure.trajectory.serial:
            sizes = sizes._replace(times=ROUGH_NODES)
        cells = causes * sizes.times * (structure.dimension + 1)
        parts = [*chunks(len(sample), max(CELLS_A_BATCH // cells, 100))]
        self.batches = [
            Batch(structure, patients.take(rows), sample.follow_up.exit[rows], ended[rows], sizes)
            for rows in parts
        ]
        self.weights, design = [sample.weights[rows] for rows in parts], sample.design
        units = patients.sums.counts @ np.log([marker.scale for marker in design.markers])
        self.placed_at: Floats = np.full(structure.layout.size, np.inf)
        self.entry: JointLikelihood | None = None
        if sample.follow_up.enters_late:
            self.entry = JointLikelihood(structure, sample.before_entry(), fineness)
        self.to_data_units = -units - sample.follow_up.had_event * np.log(design.time_scale)

    @property
    def loadings(self) -> int:
        """How many each patient's hazards have."""
        batch = self.batches[0]
        return int(batch.event_features[0].size) * (batch.structure.dimension + 1)

    def place(self, parameters: Floats) -> Self:
        """Fit each patient's nodes to their posterior under these parameters."""
        for batch in self.batches:
            batch.place(parameters)
        if self.entry:
            self.entry.place(parameters)
        self.placed_at = parameters
        return self

    def follow(self, parameters: Floats) -> Self:
        """Placing costs as much as a pass, so after a short move the nodes stay."""
        moved = np.abs(parameters - self.placed_at).max()
        return self if moved < SHORT_MOVE else self.place(parameters)

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        values, scores = zip(*(each.evaluate(parameters) for each in self.batches), strict=True)
        entered, by_entered = self.entry(parameters) if self.entry else (0, 0)
        return np.concatenate(values) + self.to_data_units - entered, np.concatenate(
            scores
        ) - by_entered

    @np.errstate(all="ignore")
    def information(
        self, parameters: Floats, on_batch: Callable[[], object] = lambda: None
    ) -> Floats:
        """The observed information, with the nodes held where they are."""
        total = np.zeros((len(parameters), len(parameters)))
        for batch, weights in zip(self.batches, self.weights, strict=True):
            on_batch()
            total += batch_information(batch, parameters, weights)
        return total - self.entry.information(parameters) if self.entry else total
