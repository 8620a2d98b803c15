"""What the model trains on: stays in a state, each with the history at an earlier landmark."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.states import Spells
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows
from dynpred_core.models.kinds.multistate.paths import Paths
from dynpred_core.numerics.poisson import Counts
from dynpred_core.numerics.reference_hazard import ReferenceHazard

# Past this many stays, or one and a half times the cohort's own, a weighted sample is kept.
MOST_STAYS = 15_000
# Stays are cut at quantiles of their lengths, and at shares of the longest follow-up.
QUANTILES = np.array([0.03, 0.1, 0.22, 0.4, 0.6, 0.8])
SHARES = np.array([0.08, 0.16, 0.28, 0.45, 0.7])


def observed_spells(sample: Sample) -> Spells:
    """Each stay once, from entry on."""
    whole = Spells.of(sample.histories.events, sample.follow_up)
    return whole.after(np.arange(len(sample)), sample.follow_up.entry)


@dataclass(frozen=True, eq=False)
class StayRows(LandmarkRows):
    """A row is one stay of a patient, seen from one landmark."""

    spells: Spells
    earlier: Ints  # (N, E) the events up to the landmark
    horizon: float  # how far ahead of the landmark moves count in full

    @classmethod
    def stacked(cls, sample: Sample, options: LearnerOptions, landmarked: bool) -> Self:
        """If not `landmarked`, each patient's only landmark is their entry."""
        follow_up, horizon = sample.follow_up, 1.0
        if landmarked:
            if not follow_up.had_event.any():  # then the ends of follow-up spread the landmarks
                follow_up = replace(follow_up, cause=np.ones_like(follow_up.cause))
            rows = LandmarkRows.of(replace(sample, follow_up=follow_up), options)
            horizon = rows.focus
        else:
            order = sample.cohort.content_order
            rows = LandmarkRows(sample, order, follow_up.entry[order], follow_up.weight[order], 1)
        whole = Spells.of(sample.histories.events, sample.follow_up)
        spells = whole.after(rows.patient, rows.landmark)
        earlier = spells.counts[np.searchsorted(spells.owner, spells.owner)]
        chance = min(max(MOST_STAYS, 1.5 * len(whole)) / len(spells), 1)
        # Multiples of the golden ratio are spread evenly, yet follow no pattern in the stays.
        kept = np.arange(len(spells)) * (np.sqrt(5) - 1) / 2 % 1 < chance
        spells, row = spells.take(kept), spells.owner[kept]
        return cls(
            *(sample, rows.patient[row], rows.landmark[row], rows.weight[row] / chance),
            *(rows.window, spells, earlier[kept], horizon),
        )

    def stay_cuts(self) -> Floats:
        """From 0 to 1: the times into a stay at which its pieces meet."""
        length = self.spells.stop - self.spells.start
        moved = (self.spells.to > 0) & (length > 1e-9)
        inner = weighted_quantile(length[moved], self.weight[moved], QUANTILES)
        cuts = np.sort(np.concatenate([[0], inner, SHARES * self.sample.design.longest, [1]]))
        return cuts[np.diff(cuts, prepend=-1) > 1e-9]

    def moves(
        self, to: int, cuts: Floats, reference: ReferenceHazard, paths: Paths, landmarked: bool
    ) -> Counts:
        """(N, J) the moves into one state, in the pieces of each stay."""
        spells, edges = self.spells, self.spells.start[:, None] + cuts
        expected = reference.between(np.minimum(edges, spells.stop[:, None]))[0]
        expected *= paths.possible(spells.counts, to - 1)[:, None]
        last = (just_after(edges[:, 1:-1]) < spells.stop[:, None]).sum(1)
        moved = (np.arange(len(cuts) - 1) == last[:, None]) & (spells.to == to)[:, None]
        lag = (edges[:, 1:] + edges[:, :-1]) / 2 - self.landmark[:, None]
        weights = self.weight[:, None] * np.minimum(1, self.horizon / lag) ** 2
        counts = Counts(moved * 1.0, expected).weighted(weights)
        return self.tempered(counts) if landmarked else counts


def reference_hazard(spells: Spells, weights: Floats, to: int, paths: Paths) -> ReferenceHazard:
    """The cohort's hazard of moving into one state, had its mix of states stayed the same."""
    moved = spells.to == to
    if not moved.any():
        return ReferenceHazard(np.array([0.0, 1.0]), np.zeros((1, 2)), np.zeros(2))
    exposed = weights * paths.possible(spells.counts, to - 1)
    # A move enters as a spell of no length, so that a state's ratio weighs on the exposure alone.
    entry, exit = (np.append(each, spells.stop[moved]) for each in (spells.start, spells.stop))
    cause, ratio = np.repeat([0, 1], [len(spells), moved.sum()]), np.ones(1 + paths.types)
    for _ in range(4):
        weight = np.append(exposed * ratio[spells.state], weights[moved])
        reference = ReferenceHazard.learn(entry, exit, cause, weight)
        expected = reference.between(np.column_stack([spells.start, spells.stop]))[0, :, 0]
        seen, due = (
            np.bincount(spells.state, each, len(ratio))
            for each in (weights * moved, exposed * expected)
        )
        ratio = (seen + 1) / (due + 1)
    # A quiet end is no proof that nothing can happen then: it gets half an event.
    knots, cumulative = reference.knots, reference.cumulative.copy()
    rates = np.diff(cumulative[0]) / np.diff(knots)
    if not rates[-1]:
        exposure = weight @ (exit.clip(*knots[-2:]) - entry.clip(*knots[-2:]))
        cumulative[0, -1] += min(0.5 / max(exposure, 1e-300), rates[-2]) * (knots[-1] - knots[-2])
    return replace(reference, cumulative=cumulative)
