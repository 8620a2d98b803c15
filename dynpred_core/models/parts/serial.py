"""Markers that wander: a serially correlated deviation from the patient's own trend.

Whether a marker wanders, how far beside its noise and for how long, is chosen beforehand from that
marker alone. Given its trend, the deviation is then filtered out exactly. So the mixed model keeps
its sums of squares, and the deviation at any time is linear in the trend's coefficients.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, weighted_quantile
from dynpred_core.cohort.units import duration
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import Term
from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.mixed import Effects, MixedModel, Sums, spread_prior, starting_model
from dynpred_core.numerics.optimise import LogPosterior, Point, ascend, positive_inverse
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.serial import MOMENT, Filter, Process, gaps_before

SerialChoice = Literal["auto", "on", "off"]
Table = tuple[Ints, Floats, Floats, Floats]  # owner (m,), time (m,), design (m, c), value (m,)

JUMP = 2.0  # a move between visits that is over this many sds of the usual one
CLEAR_GAINS = (6.0, 20.0)  # in twice the log-likelihood, from a first process and from a second
VISITS_FOR_TWO = 8  # a patient, on average
MOST_VISITS = 10_000  # that the choice is made from
LOG_VARIANCE_SD, LOG_RANGE_SD = 2.0, 1.5  # of the priors
MOST_VARIANCE = 1e6  # a marker that is copied from visit to visit would have no noise at all
LEAST_SPREAD = 0.02  # in sds of the marker
DIFFERENCE_STEP = 1e-4


SERIAL_OPTION = {
    "label": "Markers may wander",
    "help": "Lets a marker stray from the patient's trend and stay there for a while, so that "
    "forecasts start where the patient is. Off gives the published model. Auto is on, unless "
    "another option asks for the published form.",
}


@dataclass(frozen=True, eq=False)
class Wander:
    """One marker's deviation. The last two fields say how large a move between visits is usual."""

    marker: int
    process: Process
    variance: float  # of a measurement about the trend
    pace: float  # the mean square of the trends' slopes

    def filter(self, table: Table) -> Filter:
        """Of the design's columns and then the values. It believes a sudden large move.

        Such a step is given just the variance that makes it a move of `JUMP` sds. So is the next:
        a marker that has jumped is likely to be moving still.
        """
        owner, time, design, value = table
        gaps = gaps_before(owner, time)
        moves = np.where(np.isfinite(gaps), np.diff(value, prepend=0), 0)
        usual = 2 - 2 * np.einsum("mj,j->m", self.process.kept(gaps), self.process.variances)
        usual += self.pace / self.variance * np.nan_to_num(gaps, posinf=0) ** 2
        jumps = np.maximum((moves / JUMP) ** 2 / self.variance - usual, 0)
        jumps = (np.maximum(jumps, np.roll(jumps, 1)) * np.isfinite(gaps))[:, None]
        return Filter.of(self.process, owner, time, np.column_stack([design, value]), jumps)


@dataclass(frozen=True, eq=False)
class Serial:
    wanders: tuple[Wander, ...] = ()
    until: float = np.inf  # trends are level from here on: no training visit came later

    @classmethod
    def found(
        cls, tables: Sequence[Table], weights: Floats, size: int, among: Iterable[int]
    ) -> Self:
        """Where it is clear, beside trends that are the first `size` columns of the designs."""
        each = (_wander(k, *_enough(tables[k], weights), size) for k in among)
        if not (wanders := tuple(filter(None, each))):
            return cls()
        return cls(wanders, max(float(time.max(initial=0)) for _, time, _, _ in tables))

    def __len__(self) -> int:
        return len(self.wanders)

    @property
    def markers(self) -> list[int]:
        return [wander.marker for wander in self.wanders]

    @property
    def floor(self) -> float:
        """Of the trends' variances. A deviation can leave them none in some direction."""
        return LEAST_SPREAD**2 * bool(self)

    @property
    def parameter_count(self) -> int:
        return sum(2 * len(wander.process.ranges) for wander in self.wanders)

    def sums(self, patients: int, tables: Sequence[Table]) -> Sums:
        sums = _plain_sums(patients, tables)
        for each in self.wanders:
            sums = _generalised(sums, each.marker, tables[each.marker], each.process)
        return sums

    def noise_shares(self, markers: int) -> Floats:
        """(M,) the sd of each marker's noise, over that of a measurement about the trend."""
        shares = np.ones(markers)
        shares[self.markers] = np.sqrt([wander.process.noise for wander in self.wanders])
        return shares

    def filters(self, tables: Sequence[Table]) -> tuple[Filter, ...]:
        return tuple(wander.filter(tables[wander.marker]) for wander in self.wanders)

    def seen(
        self, filters: Sequence[Filter], marker: int, owner: Ints, time: Floats, columns: int
    ) -> tuple[Floats, Floats]:
        """A marker's design and value as filtered up to these times (..., c + 1), and the variance
        (...) of its deviation. The deviation's mean is that value less that design's trend.
        """
        if marker not in self.markers:
            return np.zeros((*time.shape, columns + 1)), np.zeros(time.shape)
        state = filters[self.markers.index(marker)].state(owner, time + MOMENT)
        return state.mean, state.variance

    def terms(self, marker: int, sd: Floats, design: Design) -> list[Term]:
        """One marker's rows of the summary, from its sd (R,) about the trend, in its units."""
        part, noise = (
            design.markers[marker].term,
            sd * self.noise_shares(len(design.markers))[marker],
        )
        return [Term(part, "residual sd", noise, "positive", "Measurement noise (sd)")] + [
            Term(
                part,
                f"{name} sd",
                sd * np.sqrt(variance),
                "positive",
                f"Deviation from the trend, halving in {_half_life(span, design)} (sd)",
            )
            for wander in self.wanders
            if wander.marker == marker
            for name, variance, span in zip(
                ("deviation", "brief deviation"),
                wander.process.variances,
                wander.process.ranges,
                strict=False,
            )
        ]

    def notes(self, design: Design) -> list[str]:
        fading = [
            f"{design.markers[each.marker].label} in {_half_life(each.process.ranges[0], design)}"
            for each in self.wanders
        ]
        note = (
            "Markers stray from a patient's trend and stay there for a while, so forecasts start "
            f"from the latest values. Half of such a deviation fades: {'; '.join(fading)}."
        )
        return [note] * bool(fading)


def _half_life(span: float, design: Design) -> str:
    return duration(np.log(2) * span * design.time_scale, design.time_unit)


def _plain_sums(patients: int, tables: Sequence[Table]) -> Sums:
    return Sums.of(patients, [(owner, design, value) for owner, _, design, value in tables])


def _generalised(sums: Sums, marker: int, table: Table, process: Process) -> Sums:
    """With one marker's X'X turned into X'V⁻¹X, by taking off the squares of what is solved."""
    (owner, time, design, value), patients = table, len(sums.counts)
    found = Filter.of(process, owner, time, np.column_stack([design, value]))
    solved = found.solved.reshape(-1, design.shape[1] + 1)
    squares = Sums.of(
        patients, [(owner.repeat(len(process.ranges)), solved[:, :-1], solved[:, -1])]
    )
    products = sums.products.copy()
    products[:, marker] = products[:, marker] / process.noise - squares.products[:, 0]
    log_determinants = np.bincount(owner, found.log_determinants, patients)
    return Sums(sums.counts, products, sums.log_determinants + log_determinants)


def _enough(table: Table, weights: Floats) -> tuple[Table, Floats]:
    """The patients who have visits; of very many, an even spread over their values' totals."""
    owner, time, design, value = table
    order = np.argsort(np.bincount(owner, value + time, len(weights)).round(6), kind="stable")
    order = order[np.isin(order, owner)]
    chosen = np.sort(order[:: max(min(len(owner) // MOST_VISITS, len(order) // 60), 1)])
    kept = np.isin(owner, chosen)
    fewer = (np.searchsorted(chosen, owner[kept]), time[kept], design[kept], value[kept])
    return fewer, weights[chosen]


def _wander(marker: int, table: Table, weights: Floats, size: int) -> Wander | None:
    """With no process, one or two: each is kept if it clearly raises the likelihood."""
    owner, time, design, _ = table
    gaps = gaps_before(owner, time)
    later = np.isfinite(gaps) & (gaps > 0)
    if not later.any():
        return None
    span = float(np.ptp(weighted_quantile(time, weights[owner], np.array([0, 0.99]))))
    gap = float(weighted_quantile(gaps[later], weights[owner[later]], 0.5))
    span = max(span, gap)
    guesses = [[np.sqrt(gap * span)], [span / 2, 2 * gap]]
    dense = weights[owner].sum() >= VISITS_FOR_TWO * weights.sum()
    best, chosen = _MarkerAlone(table, weights, size, np.empty(0)).climbed()[1], None
    for ranges, needed in zip(guesses[: 1 + dense], CLEAR_GAINS, strict=False):
        parts, top = _MarkerAlone(table, weights, size, np.array(ranges)).climbed()
        if not 2 * (top.log_likelihood - best.log_likelihood) > needed:
            break
        best, chosen = top, parts
    if chosen is None:
        return None
    # Rounded, so that where exactly the search stopped changes nothing.
    process, mixed = _process(chosen["process"].round(1)), _mixed(chosen)
    slopes = np.diff(design[:, :size], axis=0, prepend=0)[later] / gaps[later, None]
    squares = (slopes @ chosen["path"][:size]) ** 2 + ((slopes @ mixed.root) ** 2).sum(1)
    pace = np.average(squares, weights=weights[owner[later]]) + 1e-9
    variance, pace = np.exp(np.round([2 * chosen["noise"].item(), np.log(pace)], 1)).tolist()
    order = np.argsort(-process.ranges)
    return Wander(marker, Process(process.variances[order], process.ranges[order]), variance, pace)


def _process(logs: Floats) -> Process:
    """From the logs (2, J) of each process's variance over the noise's, and of its range."""
    ratios = 1 / (np.exp(-logs[0]) + 1 / MOST_VARIANCE)
    return Process(ratios / (1 + ratios.sum()), np.exp(logs[1]))


def _mixed(parts: dict[str, Floats]) -> MixedModel:
    return MixedModel(parts["path"][None, None], parts["noise"], parts["spread"])


@dataclass(frozen=True, eq=False)
class _MarkerAlone:
    """One marker's mixed model, with a process for each guess at a range."""

    table: Table
    weights: Floats
    size: int
    ranges: Floats

    def climbed(self) -> tuple[dict[str, Floats], Point]:
        logs = np.stack([np.ones(len(self.ranges)), np.log(self.ranges)])
        rough = starting_model(self._sums(logs), self.weights, self.size)
        start = {
            "path": rough.coefficients[0, 0],
            "noise": rough.log_noise,
            "spread": rough.spread,
            "process": logs,
        }
        layout = Blocks(**{name: part.shape for name, part in start.items()})
        prior = Prior.joined(
            Prior.normal(len(start["path"]), 10.0),
            Prior.normal(1, 2.0, -0.5),
            spread_prior(self.size),
            Prior.normal(len(self.ranges), LOG_VARIANCE_SD, logs[0]),
            Prior.normal(len(self.ranges), LOG_RANGE_SD, logs[1]),
        )
        objective = LogPosterior(
            lambda at: self._likelihood(layout.split(at)), self.weights, prior, lambda passes: None
        )
        top = objective.at(layout.join(start))
        if np.isfinite(top.log_posterior):
            # Far from the top, the scores' mean would swamp their outer product.
            centred = top.scores - np.average(top.scores, 0, self.weights)
            information = (centred.T * self.weights) @ centred + prior.precision
            top = ascend(objective, top, positive_inverse(information), 0.3, 60)
        return layout.split(top.parameters), top

    def _sums(self, logs: Floats) -> Sums:
        return (
            _generalised(self._plain, 0, self.table, _process(logs)) if logs.size else self._plain
        )

    @cached_property
    def _plain(self) -> Sums:
        return _plain_sums(len(self.weights), [self.table])

    def _likelihood(self, parts: dict[str, Floats]) -> tuple[Floats, Floats]:
        mixed, logs = _mixed(parts), parts["process"]
        sums = self._sums(logs)
        effects = mixed.posterior(sums)
        by_path, *others = mixed.scores(sums, effects.mean, effects.covariance)
        scores = [by_path[:, 0], *others]
        if logs.size:
            scores.append(self._process_scores(mixed, effects, logs))
        return effects.log_density, np.hstack(scores)

    def _process_scores(self, mixed: MixedModel, effects: Effects, logs: Floats) -> Floats:
        """By differences, with the trends' posterior held still, as Fisher's identity allows."""
        owner, time, design, value = self.table
        basis = design[:, : self.size]
        # The expected square of the residuals is that of their mean plus those of their spread.
        mean = value - design @ mixed.coefficients[0, 0] - np.vecdot(basis, effects.mean[owner])
        columns = np.vstack([mean, np.einsum("mi,mij->jm", basis, effects.root[owner])])
        columns /= np.exp(mixed.log_noise)
        squares = np.einsum("cm,cm->m", columns, columns)

        def deviance(logs: Floats) -> Floats:
            found = Filter.of(_process(logs), owner, time, columns.T)
            solved = np.square(found.solved.transpose(2, 0, 1)).sum(0) @ np.ones(logs.shape[1])
            each = squares / found.process.noise - solved + found.log_determinants
            return np.bincount(owner, each, len(self.weights)).astype(float)

        moves = DIFFERENCE_STEP * np.eye(logs.size).reshape(logs.size, *logs.shape)
        rises = np.column_stack([deviance(logs + move) for move in moves]) - deviance(logs)[:, None]
        return rises / (-2 * DIFFERENCE_STEP)
