"""The hazards that lie ahead of some histories, on a grid of times after each landmark.

Axes: R parameter vectors, n histories, 1 + S paths, Q states to move to (the E types, then the
causes) and G steps.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, interpolate_rows
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.states import latest_event
from dynpred_core.models.kinds.multistate.terms import STAY_ORDERS, TransitionTerms
from dynpred_core.numerics.reference_hazard import ReferenceHazard

STEPS = 48
LARGEST_LOG_RATIO = 12.0


@dataclass(frozen=True, eq=False)
class Rates:
    """A step's cumulative hazard is `steps`, times `stay` at the time since the latest event."""

    terms: TransitionTerms
    grid: Floats  # (n, G + 1) from the landmark
    steps: Floats  # (G, R, n, 1 + S, Q)
    stay_effects: Floats  # (R, Q, 1 + orders, E)
    state: Ints  # (n,) at the landmark
    since: Floats  # (n,) when it was entered

    @classmethod
    def of(
        cls,
        terms: TransitionTerms,
        references: tuple[ReferenceHazard, ...],
        histories: Histories,
        parameters: Floats,
        until: Floats,
    ) -> Self:
        """The grid ends with the step in which the last of `until` (n,) falls."""
        paths, landmark, count = terms.paths, histories.landmark, len(histories)
        grid = _grid(references, landmark)
        grid = grid[:, : 2 + (grid[:, 1:-1] < until[:, None]).sum(1).max()]
        scores = terms.frame.summaries.scores(histories)
        state, since = latest_event(histories.events)
        history, path = np.indices((count, len(paths))).reshape(2, -1)
        earlier = np.column_stack([each.counts for each in histories.events])[history]
        now, later = np.where(path > 0, paths.state[path], state[history]), paths.counts[path]
        of_history, of_path, of_stay = terms.split(
            parameters.reshape(len(parameters), len(references), -1)
        )
        steps = np.empty((grid.shape[1] - 1, len(parameters), count, len(paths), len(references)))
        for to, reference in enumerate(references):
            positions = terms.positions(reference, landmark, grid)
            shared = terms.history(scores, landmark, positions).log_ratio(of_history[:, to])
            positions = {time: each[history] for time, each in positions.items()}
            own = terms.path(scores[history], now, earlier, later, positions)
            log_ratio = shared[:, history] + own.log_ratio(of_path[:, to])
            hazard = np.exp(np.minimum(log_ratio, LARGEST_LOG_RATIO))
            hazard *= (
                reference.between(grid)[0, history] * paths.possible(earlier + later, to)[:, None]
            )
            steps[..., to] = np.moveaxis(hazard, -1, 0).reshape(steps.shape[:-1])
        return cls(terms, grid, steps, of_stay, state, since)

    def stay(self, event: int, waits: Floats) -> Floats:
        """(R, m, Q, W) the hazard ratios at times (m, W) since an event of one type."""
        effects = self.stay_effects[..., event]
        log_ratio = effects[..., 1:].reshape(-1, len(STAY_ORDERS)) @ self.terms.stay_waves(
            event, waits
        )
        log_ratio += effects[..., 0].reshape(-1, 1)
        ratio = np.exp(log_ratio, out=log_ratio)
        return np.asarray(
            ratio.reshape(len(waits), *effects.shape[:2], waits.shape[1]).swapaxes(0, 1)
        )


def _grid(references: tuple[ReferenceHazard, ...], landmark: Floats) -> Floats:
    """Steps are short soon after the landmark, and wherever the cohort's moves crowd together."""
    starts, place = np.unique(landmark, return_inverse=True)
    even = np.linspace(0, 1, 4 * STEPS)
    mesh = starts[:, None] + np.maximum(1 - starts, 0)[:, None] * even**3
    shares = np.mean([np.interp(mesh, each.knots, each.event_share) for each in references], axis=0)
    shares -= shares[:, :1]
    pace = even**1.5 + shares / (shares[:, -1:] + 0.2)
    return interpolate_rows(pace[:, -1:] * np.linspace(0, 1, STEPS + 1), pace, mesh)[place]
