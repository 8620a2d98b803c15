"""What a learner sees of a history, and the pieces of time that it gives a hazard for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.summaries import Summaries
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows
from dynpred_core.numerics.reference_hazard import ReferenceHazard


@dataclass(frozen=True, eq=False)
class Frame:
    summaries: Summaries
    reference: ReferenceHazard
    cuts: Floats  # (J + 1,) times after the landmark, from 0 to 1

    @classmethod
    def learn(
        cls, rows: LandmarkRows, options: LearnerOptions, cuts: Floats
    ) -> tuple[Self, Floats]:
        """It also gives the rows' scores."""
        sample, follow_up = rows.sample, rows.sample.follow_up
        summaries, scores = Summaries.learn(sample, rows.histories(), rows.weight, options.features)
        reference = ReferenceHazard.learn(
            follow_up.entry, follow_up.exit, follow_up.cause, follow_up.weight
        )
        return cls(summaries, reference, cuts), scores

    @property
    def pieces(self) -> int:
        return len(self.cuts) - 1

    def edges(self, landmark: Floats) -> Floats:
        return np.asarray(landmark[:, None] + self.cuts)

    def positions(self, landmark: Floats) -> dict[str, Floats]:
        """Where each piece (n, J) lies, from 0 to 1, in three kinds of time."""
        progress = self.reference.progress(self.edges(landmark))
        positions = {
            "lag": (np.arange(self.pieces) + 0.5) / self.pieces,
            "clock": progress,
            "landmark": self.summaries.lateness(landmark)[:, None],
        }
        return {name: np.broadcast_to(each, progress.shape) for name, each in positions.items()}


def strongest(positions: Ints, strength: Floats, count: int) -> Ints:
    """At most `count` of the positions, in order."""
    return np.sort(positions[np.argsort(-strength.round(6), kind="stable")[:count]])
