"""The integral over a life's frailty ω and, if it is still going, over its death time.

The death time enters as the excess e of its cumulative hazard over the landmark's, so that
a = H_D(landmark) + e. Each life has nodes of its own, moved until they fit its posterior.
Axes: n lives, E excesses and Q frailties.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, chunks
from dynpred_core.models.kinds.recurrent.coupling import Gaps
from dynpred_core.models.kinds.recurrent.process import Lives
from dynpred_core.models.kinds.recurrent.products import couple
from dynpred_core.models.kinds.recurrent.rules import (
    LOG_EXPONENTIAL_MEAN,
    LOG_EXPONENTIAL_SD,
    Rule,
    skewed_rule,
)
from dynpred_core.numerics.copulas.family import ClosedFamily
from dynpred_core.numerics.quadrature import normalised

CELLS_A_BLOCK = 60_000  # so that a block's arrays stay in the cache
LIVES_A_BLOCK = 1_000  # where there is no copula
MOST_PADDING = 6_000  # cells, which cost about as much as starting another block
MANY_EVENTS = np.array([34, 55, 89, 144, 233])  # past each, a life needs more nodes
LARGEST_EXPONENT = 200.0
FOR_THE_DEAD = 2.5  # one death time leaves the copula's peaks sharp, and makes nodes cheap
FOR_DEATH_TIMES = 1.5  # a distribution function needs more nodes than its total does

# A life's placement is five numbers. The frailty nodes lie at `shift + stretch x` widths from
# the mode that they would have with no copula; the log excesses at `centre + tilt x + spread y`.
INDEPENDENT = np.array([0.0, 1.0, LOG_EXPONENTIAL_MEAN, 0.0, LOG_EXPONENTIAL_SD])
PLACEMENT_BOUNDS = np.array([[-500, 0.1, -20, -4, 0.02], [500, 100, 8, 4, 4]])
MOST_MOVES = 20
WELL_PLACED = 0.3  # the most that a mean, in sds, or an sd, as a share, may miss the nodes' own


class Rules(NamedTuple):
    frailty: Rule
    excess: Rule | None  # None where the death time is known, or its integral is exact


class Nodes:
    """The posterior of some lives on their nodes."""

    def __init__(self, lives: Lives, rows: Ints, placement: Floats, rules: Rules) -> None:
        self.rows = rows
        self.frailty_rule, self.excess_rule = rule, excess_rule = rules
        shift, stretch, centre, tilt, spread = placement.T[..., None]
        width = lives.width[rows, None]
        self.omega = omega = lives.mode[rows, None] + width * shift + width * stretch * rule.nodes
        self.gap_ratio = _bounded_exp(omega)
        self.death_ratio = _bounded_exp(lives.psi[rows, None] * omega)
        self.death = lives.death[rows, None] * self.death_ratio
        self.all_gaps = lives.all_gaps[rows, None] * self.gap_ratio
        log_mass = lives.frailty.log_density(omega, lives.variance[rows, None])
        log_mass += lives.count[rows, None] * omega
        log_mass -= self.all_gaps
        log_mass -= self.death
        log_mass, log_volume = (log_mass + rule.log_weights)[:, None], np.log(width * stretch)

        a, self.coupling = self.death[:, None], None
        if excess_rule:
            self.centre, self.spread = centre + tilt * rule.nodes, spread
            across, along = self.centre[:, None], (spread * excess_rule.nodes)[..., None]
            excess = np.exp(across) * np.exp(along)
            log_mass = (log_mass + across) + (along + excess_rule.log_weights[:, None]) - excess
            a, log_volume = a + excess, log_volume + np.log(spread)
        if lives.chain:
            outlived = not (excess_rule or lives.died[rows[0]])
            self.coupling = couple(Gaps(lives, lives.chain, rows, self.gap_ratio), a, outlived)
            log_mass = log_mass + self.coupling.value

        self.log_mass = log_mass  # (n, E, Q)
        weights, log_total = normalised(log_mass.reshape(len(rows), -1))
        self.weights = weights.reshape(log_mass.shape)
        self.frailty_weights: Floats = (  # (n, Q)
            np.ones(log_mass.shape[1]) @ self.weights if excess_rule else weights
        )
        self.log_integral: Floats = log_total + log_volume[:, 0]

    def moved(self, placement: Floats) -> tuple[Floats, Bools]:
        """The placement that matches the posterior's moments, and which lives need it."""
        shift, stretch, centre, tilt, spread = placement.T
        x = self.frailty_rule.nodes
        x_mean, x_sd = _moments(self.frailty_weights, x)
        misses = [x_mean, x_sd - 1]
        if self.excess_rule:
            y, y_weights = self.excess_rule.nodes, self.weights @ np.ones(len(x))
            y_mean = y_weights @ y
            lean = (self.weights @ x @ y - x_mean * y_mean) / x_sd
            y_sd = _moments(y_weights, y, explained=lean**2)[1]
            misses += [y_mean, y_sd - 1, lean]
            centre = centre + tilt * x_mean + spread * y_mean
            tilt, spread = tilt * x_sd + spread * lean, spread * y_sd
        better = np.column_stack([shift + stretch * x_mean, stretch * x_sd, centre, tilt, spread])
        return np.clip(better, *PLACEMENT_BOUNDS), np.abs(misses).max(0) > WELL_PLACED


def first_placement(count: int) -> Floats:
    return np.tile(INDEPENDENT, (count, 1))


def integrate(
    lives: Lives, placement: Floats, *, death_times: bool = False, move: bool = True
) -> Iterator[Nodes]:
    """Every life's nodes, a block at a time, updating `placement` (N, 5) on the way.

    A life whose nodes had to move comes again, and its last appearance counts. `death_times`
    asks for the nodes of the excess even where the integral does not need them.
    """
    pending = np.arange(len(lives))
    for moves in range(MOST_MOVES, -1, -1):
        again = np.zeros(len(lives), dtype=bool)
        for rows, rules in _blocks(lives, pending, death_times):
            nodes = Nodes(lives, rows, placement[rows], rules)
            if move and moves and lives.chain:
                better, again[rows] = nodes.moved(placement[rows])
                placement[rows] = np.where(again[rows, None], better, placement[rows])
            if not again[rows].all():
                yield nodes
        if not len(pending := np.flatnonzero(again)):
            return


def cells_a_pass(lives: Lives) -> int:
    """How many terms one evaluation computes: a measure of its cost."""
    terms = lives.events + 1 if lives.chain else np.ones(len(lives))
    blocks = _blocks(lives, np.arange(len(lives)), death_times=False)
    return sum(int(terms[rows].sum()) * _cells(lives, rules) for rows, rules in blocks)


def _blocks(lives: Lives, rows: Ints, death_times: bool) -> Iterator[tuple[Ints, Rules]]:
    """Lives that can share arrays, with their rules."""
    exact = Rules(lives.frailty.rule(lives.process.fineness), None)
    if not lives.chain:
        yield from ((rows[part], exact) for part in chunks(len(rows), LIVES_A_BLOCK))
        return
    rows = rows[np.argsort(-lives.events[rows], kind="stable")]
    events, died = lives.events[rows], lives.died[rows]
    closed = (events == 0) & (isinstance(lives.chain.family, ClosedFamily) and not death_times)
    # The dead are -2, the living whose integral is closed are -1, and the rest go by their events.
    kinds = np.select([died, closed], [-2, -1], np.searchsorted(MANY_EVENTS, events))
    single = {-2: Rules(lives.frailty.rule(lives.process.fineness * FOR_THE_DEAD), None), -1: exact}
    for kind in np.unique(kinds).tolist():
        rules, group = single.get(kind) or _rules(lives, kind, death_times), rows[kinds == kind]
        for part in _runs((lives.events[group] + 1) * _cells(lives, rules)):
            yield group[part], rules


def _runs(cells: Ints) -> Iterator[slice]:
    """Blocks of lives with falling numbers of cells, each life padded to its block's first."""
    start = 0
    while start < len(cells):
        padding = np.cumsum(cells[start] - cells[start : start + CELLS_A_BLOCK // cells[start]])
        size = max(int(np.searchsorted(padding, MOST_PADDING)), 1)
        yield slice(start, start + size)
        start += size


def _rules(lives: Lives, band: int, death_times: bool) -> Rules:
    # Many events confine the frailty and the death time to a thin, curved ridge.
    most_events = MANY_EVENTS[min(band, len(MANY_EVENTS) - 1)]
    fineness = lives.process.fineness * min(float(np.sqrt(most_events / MANY_EVENTS[0])), 2.5)
    excess = skewed_rule(fineness * (FOR_DEATH_TIMES if death_times else 1))
    return Rules(lives.frailty.rule(fineness), excess)


def _cells(lives: Lives, rules: Rules) -> int:
    """For each gap."""
    excesses = len(rules.excess.nodes) if rules.excess else 1
    return len(rules.frailty.nodes) * excesses * lives.process.states


def _moments(
    weights: Floats, nodes: Floats, explained: Floats | float = 0.0
) -> tuple[Floats, Floats]:
    """The mean, and an sd that does not collapse when all the weight is on one node."""
    mean = weights @ nodes
    variance = weights @ nodes**2 - mean**2 - explained
    return mean, np.sqrt(np.maximum(variance, 0.1 + (mean / 4) ** 2))


def _bounded_exp(exponent: Floats) -> Floats:
    in_range = exponent.max(initial=0) < LARGEST_EXPONENT  # far quicker to ask than to clip
    return np.exp(exponent if in_range else np.minimum(exponent, LARGEST_EXPONENT))
