"""The terms of a transition's log hazard: of the history, of the path since, and of the stay."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import Self

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy.linalg import block_diag

from dynpred_core.arrays import Bools, Floats, Ints, weighted_quantile
from dynpred_core.cohort.states import Spells
from dynpred_core.models.kinds.learners.additive_terms import MODIFIERS, AdditiveTerms
from dynpred_core.models.kinds.learners.frame import Frame
from dynpred_core.models.kinds.multistate.paths import Paths
from dynpred_core.numerics.poisson import GroupPrior, PieceTerms
from dynpred_core.numerics.reference_hazard import ReferenceHazard

PATH_MODIFIERS = (("clock", 1), ("clock", 2), ("lag", 1))
STAY_ORDERS = np.arange(1, 5)  # of the cosines in the time since the latest event
STAY_QUANTILES = np.array([0.1, 0.25, 0.5, 0.75, 0.9, 0.97])

# Prior sds before tuning, and how far tuning may move a group's log variance.
STATE_SD, PATH_SD, PATH_TIME_SD, STAY_SD, BY_STATE_SD, SPREAD = 0.7, 0.5, 0.15, 0.25, 0.1, 1.5


@dataclass(frozen=True, eq=False)
class SummedTerms(PieceTerms):
    """The history's terms and then others, each set with its own functions of time."""

    others: tuple[PieceTerms, ...]

    @cached_property
    def parts(self) -> tuple[PieceTerms, ...]:
        return PieceTerms(self.x, self.varying, self.modifiers), *self.others

    def take(self, rows: Ints | Bools) -> Self:
        first, *others = (part.take(rows) for part in self.parts)
        return type(self)(first.x, first.varying, first.modifiers, tuple(others))

    def log_ratio(self, coefficients: Floats) -> Floats:
        sizes = [part.x.shape[1] + len(part.varying) * len(part.modifiers) for part in self.parts]
        split = np.split(coefficients, np.cumsum(sizes)[:-1], axis=-1)
        return np.asarray(sum(map(PieceTerms.log_ratio, self.parts, split)))

    def row_scores(self, residuals: Floats) -> Floats:
        return np.hstack([part.row_scores(residuals) for part in self.parts])

    def score(self, residuals: Floats) -> Floats:
        return np.concatenate([part.score(residuals) for part in self.parts])

    def information(self, fitted: Floats) -> Floats:
        columns, times = self._blocks
        weights = (times * fitted[:, None].astype(np.float32)) @ times.mT
        weights, places, found = weights.transpose(1, 2, 0).copy(), range(len(columns)), {}
        for a, b in combinations_with_replacement(places, 2):
            found[a, b] = columns[a] @ (columns[b] * weights[a, b]).T
            found[b, a] = found[a, b].T
        return np.block([[found[a, b] for b in places] for a in places]).astype(float)

    @cached_property
    def _blocks(self) -> tuple[list[Floats], Floats]:
        """Columns (·, N), and the function of time (N, B, J) that multiplies each set of them."""
        columns, times = [], []
        for part in self.parts:
            x = np.ascontiguousarray(part.x.T, np.float32)
            columns += [x, *[x[part.varying]] * len(part.modifiers)]
            times += [np.ones(part.modifiers.shape[1:]), *part.modifiers]
        return columns, np.stack(times, axis=1, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class TransitionTerms:
    """Every transition has these terms. Those into one state share their coefficients."""

    frame: Frame  # its cuts are times into a stay
    additive: AdditiveTerms
    paths: Paths
    stay_knots: tuple[Floats, ...]  # by type: times since the event, which its cosines step over
    landmarked: bool

    def of(
        self,
        reference: ReferenceHazard,
        scores: Floats,
        landmark: Floats,
        earlier: Ints,
        spells: Spells,
    ) -> SummedTerms:
        """For training rows, each followed through the frame's pieces from its stay's start."""
        edges, state = self.frame.edges(spells.start), spells.state
        positions = self.positions(reference, landmark, edges)
        history = self.history(scores, landmark, positions)
        path = self.path(scores, state, earlier, spells.counts - earlier, positions)
        waits = (edges[:, 1:] + edges[:, :-1]) / 2 - spells.since[:, None]
        waves = np.zeros((len(STAY_ORDERS), *waits.shape))
        for event in range(self.paths.types):
            rows = state == event + 1
            waves[:, rows] = self.stay_waves(event, waits[rows]).swapaxes(0, 1)
        stay = PieceTerms(self._in_state(state), np.arange(self.paths.types), waves)
        return SummedTerms(history.x, history.varying, history.modifiers, (path, stay))

    def positions(
        self, reference: ReferenceHazard, landmark: Floats, edges: Floats
    ) -> dict[str, Floats]:
        """Where the pieces between `edges` (n, J + 1) lie, from 0 to 1, in three kinds of time."""
        clock, cuts = reference.progress(edges), self.frame.cuts
        if not self.landmarked:
            return {"clock": clock}
        lag = np.interp(edges - landmark[:, None], cuts, np.linspace(0, 1, len(cuts)))
        lateness = np.broadcast_to(self.frame.summaries.lateness(landmark)[:, None], clock.shape)
        return {"clock": clock, "lag": (lag[:, 1:] + lag[:, :-1]) / 2, "landmark": lateness}

    def history(self, scores: Floats, landmark: Floats, positions: dict[str, Floats]) -> PieceTerms:
        """The additive model's terms."""
        found = self.additive.of(self.frame, scores, landmark, 0)
        return PieceTerms(found.x, found.varying, _waves(MODIFIERS, positions))

    def path(
        self, scores: Floats, state: Ints, earlier: Ints, since: Ints, positions: dict[str, Floats]
    ) -> PieceTerms:
        """The events so far, and how each state changes the predictors' effects."""
        events = self.paths.features(earlier, since)
        main = np.nan_to_num(scores[:, self.additive.timed])
        by_state = (self._in_state(state)[:, :, None] * main[:, None]).reshape(len(state), -1)
        waves = _waves(PATH_MODIFIERS, positions)
        return PieceTerms(np.hstack([events, by_state]), np.arange(events.shape[1]), waves)

    def stay_waves(self, event: int, waits: Floats) -> Floats:
        """(m, orders, W) at times (m, W) since an event of one type."""
        knots = self.stay_knots[event]
        angle = np.pi * np.interp(waits, knots, np.arange(len(knots))) / (len(knots) - 1)
        # cos kθ is a polynomial in cos θ, which spares most of the cosines.
        waves = chebvander(np.cos(angle), len(STAY_ORDERS))[..., 1:].swapaxes(1, 2)
        return np.ascontiguousarray(waves * (np.sqrt(2) / STAY_ORDERS[:, None]))

    def split(self, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Those (..., P) of the history, of the path, and of the stay (..., 1 + orders, E)."""
        ends = np.cumsum([len(prior.sd) for prior in self._priors])
        history, path, stay = np.split(coefficients, ends[:-1], axis=-1)
        return history, path, stay.reshape(*stay.shape[:-1], -1, self.paths.types)

    def prior(self) -> GroupPrior:
        sds, memberships, spreads = zip(
            *(vars(each).values() for each in self._priors), strict=True
        )
        return GroupPrior(np.concatenate(sds), block_diag(*memberships), np.concatenate(spreads))

    @cached_property
    def _priors(self) -> tuple[GroupPrior, GroupPrior, GroupPrior]:
        types, timed = self.paths.types, len(self.additive.timed)
        events = types + 2 * len(self.paths.repeating)
        history = self.additive.prior(self.frame.summaries.features)
        used = [time == "clock" or self.landmarked for time, _ in MODIFIERS]
        kept = np.ones(len(history.sd), dtype=bool)
        kept[-len(used) * (1 + timed) :] = np.repeat(used, 1 + timed)
        path = [(PATH_SD, ("event", at)) for at in range(events)]
        path += [(BY_STATE_SD, ("state", at)) for at in range(types) for _ in range(timed)]
        waves = sum(time == "clock" or self.landmarked for time, _ in PATH_MODIFIERS)
        path += [(PATH_TIME_SD, ("time", at)) for at in range(events)] * waves
        stay = [(STATE_SD, ("state", at)) for at in range(types)]
        stay += [(STAY_SD, ("time", at)) for at in range(types)] * len(STAY_ORDERS)
        return (
            GroupPrior(history.sd[kept], history.membership[kept], history.spread),
            _grouped(path),
            _grouped(stay),
        )

    def _in_state(self, state: Ints) -> Floats:
        return np.eye(1 + self.paths.types)[state, 1:]


def stay_knots(spells: Spells, weights: Floats, state: int) -> Floats:
    """Quantiles of the time from entering a state to leaving it."""
    length = spells.stop - spells.since
    left = (spells.state == state) & (spells.to > 0) & (length > 1e-9)
    if not left.any():
        return np.array([0.0, 1.0])
    knots = np.append(0, weighted_quantile(length[left], weights[left], STAY_QUANTILES))
    return knots[np.diff(knots, prepend=-1) > 1e-9]


def _waves(modifiers: tuple[tuple[str, int], ...], positions: dict[str, Floats]) -> Floats:
    return np.array(
        [_wave(np.pi * positions[time], order) for time, order in modifiers if time in positions]
    )


def _wave(angle: Floats, order: int) -> Floats:
    return np.asarray(np.sqrt(2) / order * np.cos(order * angle))


def _grouped(terms: list[tuple[float, tuple[str, int]]]) -> GroupPrior:
    """From each term's sd and group."""
    groups = list(dict.fromkeys(group for _, group in terms))
    membership = np.array([[group == each for each in groups] for _, group in terms]) * 1.0
    return GroupPrior(np.array([sd for sd, _ in terms]), membership, np.full(len(groups), SPREAD))
