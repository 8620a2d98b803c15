"""A cohort's own hazard of each cause, and the risks under multiples of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile

MOST_PIECES = 40
EVENTS_A_PIECE = 8
SHARE_PRIOR = 3.0  # events, which pull a piece's split between the causes to the overall one


@dataclass(frozen=True, eq=False)
class ReferenceHazard:
    """Constant between knots at quantiles of the event times, so it follows any steep fall."""

    knots: Floats  # (G,) from 0
    cumulative: Floats  # (K, G)
    event_share: Floats  # (G,) of all the events, by each knot

    @classmethod
    def learn(cls, entry: Floats, exit: Floats, cause: Ints, weight: Floats) -> Self:
        """From spells (entry, exit] that end in causes 1 to K, or 0 for none."""
        ended = cause > 0
        knots = _knots(entry.min(), exit[ended], weight[ended], exit.max())
        piece = np.searchsorted(just_after(knots), exit[ended]) - 1
        events = np.zeros((cause.max(), len(knots) - 1))
        np.add.at(events, (cause[ended] - 1, piece), weight[ended])
        exposure = np.diff([weight @ np.clip(knot, entry, exit) for knot in knots])
        total = events.sum(0)
        shares = events + SHARE_PRIOR * events.sum(1, keepdims=True) / total.sum()
        rate = np.divide(total, exposure, out=np.zeros_like(total), where=total > 0)
        # A quiet start is no proof that nothing can happen then: it gets half an event.
        if not total[0]:
            rate[0] = min(0.5 / max(exposure[0], 1e-300), rate[1])
        steps = np.vstack([shares / shares.sum(0) * rate * np.diff(knots), total / total.sum()])
        running = np.cumsum(np.pad(steps, ((0, 0), (1, 0))), axis=1)
        return cls(knots, running[:-1], running[-1])

    def between(self, edges: Floats) -> Floats:
        """(K, ..., J) the cumulative hazards between consecutive times (..., J + 1)."""
        return np.diff([np.interp(edges, self.knots, each) for each in self.cumulative])

    def progress(self, edges: Floats) -> Floats:
        """(..., J) the share of the cohort's events that come before the middle of each piece."""
        share = np.interp(edges, self.knots, self.event_share)
        return np.asarray((share[..., 1:] + share[..., :-1]) / 2)

    def incidence(self, edges: Floats, log_ratio: Floats, times: Floats) -> Floats:
        """(R, n, T, K) each cause's risk from the first of `edges` (n, J + 1) to `times` (n, T).

        Between edges, the hazards are exp(log_ratio) (K, R, n, J) times the reference.
        """
        ratio = np.exp(np.minimum(log_ratio, 50))
        if len(ratio) == 1:
            spent = self.between(np.minimum(edges[:, None], times[..., None]))[0]
            return np.asarray(-np.expm1(-np.einsum("rnj,ntj->rnt", ratio[0], spent))[..., None])
        # All hazards are constant between these points, so the causes' shares are exact.
        first, stop = np.searchsorted(self.knots, [edges[:, 0], times[:, -1]], "right")
        knots = self.knots.take(first[:, None] + np.arange((stop - first).max()), mode="clip")
        knots = np.clip(knots, edges[:, :1], edges[:, -1:])
        points = np.minimum(np.hstack([edges, knots, times]), times[:, -1:])
        order = np.argsort(points, axis=1, kind="stable")
        piece = np.minimum(np.cumsum(order < edges.shape[1], axis=1), ratio.shape[-1])[:, :-1] - 1
        row = np.arange(len(times))[:, None]
        hazards = ratio[:, :, row, piece] * self.between(points[row, order])[:, None]
        total = hazards.sum(0)
        drop = np.exp(total - np.cumsum(total, axis=-1)) * -np.expm1(-total)
        rises = hazards * (drop / np.maximum(total, 1e-300))
        risks = np.cumsum(np.pad(rises, ((0, 0), (0, 0), (0, 0), (1, 0))), axis=-1)
        return np.moveaxis(risks[:, :, row, np.argsort(order)[:, -times.shape[1] :]], 0, -1)


def _knots(start: float, times: Floats, weights: Floats, end: float) -> Floats:
    pieces = int(np.clip(weights.sum() / EVENTS_A_PIECE + 1e-9, 1, MOST_PIECES))
    inner = np.unique(weighted_quantile(times, weights, np.arange(1, pieces + 1) / pieces))
    # The first events reach back as far as rounding might, not over a long quiet start.
    first = np.unique(times[times <= inner[min(1, len(inner) - 1)]])
    onset = first[0] - np.diff(first).mean() / 2 if len(first) > 1 else start
    knots = np.concatenate([[0.0], [onset] * bool(onset > just_after(start)), inner, [end]])
    return np.asarray(knots[np.append(True, knots[1:] > just_after(knots[:-1]))])
