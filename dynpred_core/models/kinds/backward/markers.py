"""The second stage's structure: the mixed model of the markers, given the event that lies ahead.

Marker k is [1, t, v(t)]'β_k + x'α_k + u_k0 + u_k1 t + noise, with t in units of the mean
follow-up, and u = Γ φ(T, cause) + b. A marker with an early drift has one more term, and
the noise of one that wanders is serially correlated.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.kinds.backward.belief import Belief
from dynpred_core.models.kinds.backward.options import BackwardOptions
from dynpred_core.models.kinds.backward.ordinal import FAR, Boxes, Readings
from dynpred_core.models.parts.drift import AMOUNT_SD, Drift
from dynpred_core.models.parts.serial import Serial, Table
from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.mixed import MixedModel, Sums, spread_prior
from dynpred_core.numerics.prior import Prior

# Weak priors, on standardised markers and time.
EFFECT_SD = 10.0
CAUSE_SD = 2.5  # on a hump, and on how a cause differs from the first: few events may tell them
LOG_NOISE_SD = 2.0
LOG_GAP_SD = 1.5
LOG_DECAY_SD = 1.0


@dataclass(frozen=True, eq=False)
class Visits:
    """Histories as the marker model reads them."""

    covariates: Floats  # (n, p)
    sums: Sums  # of the numeric markers; empty for the ordinal ones
    readings: Readings | None


@dataclass(frozen=True, eq=False)
class MarkerModel:
    design: Design
    options: BackwardOptions
    pace: float  # the mean follow-up
    drift: Drift
    serial: Serial
    hump_decay: float | None = None  # log κ, which is held if g has a hump beside it

    # The parameters

    @cached_property
    def levels(self) -> Ints:
        """(M,) the categories of each marker; 0 for a number."""
        return np.array([len(marker.levels) for marker in self.design.markers])

    @property
    def numeric(self) -> Ints:
        return np.flatnonzero(self.levels == 0)

    @property
    def groups(self) -> int:
        """How many causes have marker lines of their own."""
        return len(self.design.causes) if self.options.by_cause else 1

    @property
    def bounded(self) -> bool:
        return self.options.time_effect == "bounded"

    @property
    def humped(self) -> bool:
        return self.hump_decay is not None

    @property
    def fits_decay(self) -> bool:
        return self.bounded and not self.humped

    @cached_property
    def blocks(self) -> Blocks:
        count = len(self.levels)
        return Blocks(
            path=(count, 2 + len(self.design.varying)),
            covariates=(count, len(self.design.terms)),
            shift=(2 * count, 2 * self.groups - 1 + self.humped),
            log_noise=len(self.numeric),
            log_gaps=int(np.maximum(self.levels - 2, 0).sum()),
            spread=count * (2 * count + 1),
            log_decay=int(self.fits_decay),  # κ, in units of the mean follow-up
            drift=len(self.drift),
        )

    def prior(self) -> Prior:
        blocks = self.blocks
        shift = np.append(EFFECT_SD, np.full(blocks.shapes["shift"][1] - 1, CAUSE_SD))
        sds = {"path": EFFECT_SD, "covariates": EFFECT_SD, "drift": AMOUNT_SD, "spread": np.inf}
        sds |= {"log_noise": LOG_NOISE_SD, "log_gaps": LOG_GAP_SD, "log_decay": LOG_DECAY_SD}
        prior, places = (
            Prior.normal(blocks.size, blocks.join({**sds, "shift": shift})),
            blocks.slices,
        )
        prior.precision[places["spread"], places["spread"]] = spread_prior(
            2 * len(self.levels)
        ).precision
        return prior

    def log_noise(self, parts: dict[str, Floats]) -> Floats:
        """(R, M); a latent score has unit noise."""
        log_noise = np.zeros(parts["path"].shape[:2])
        log_noise[:, self.numeric] = parts["log_noise"]
        return log_noise

    @cached_property
    def cut_starts(self) -> Ints:
        """(M,) where each ordinal marker's cuts begin: -∞, 0, the fitted ones, then ∞."""
        counts = np.where(self.levels > 0, self.levels + 1, 0)
        return np.asarray(np.cumsum(counts) - counts)

    @cached_property
    def gaps_to_cuts(self) -> Floats:
        """(gaps, cuts) 1 where a gap lies below a fitted cut of its marker."""
        matrix = []
        for start, count in zip(self.cut_starts, self.levels, strict=True):
            places = np.arange(len(self._outer_cuts)) - start
            matrix += [(places >= first) & (places < count) for first in range(2, count)]
        return np.reshape(matrix, (len(matrix), len(self._outer_cuts))) * 1.0

    def cuts(self, parts: dict[str, Floats]) -> Floats:
        """(R, cuts) of every ordinal marker, end to end."""
        return np.asarray(self._outer_cuts + np.exp(parts["log_gaps"]) @ self.gaps_to_cuts)

    def cuts_of(self, parts: dict[str, Floats], marker: int) -> Floats:
        """(R, levels - 1) the cuts between one marker's categories."""
        start = self.cut_starts[marker]
        return self.cuts(parts)[:, start + 1 : start + self.levels[marker]]

    @cached_property
    def _outer_cuts(self) -> Floats:
        each = [[-FAR, *[0.0] * (count - 1), FAR] for count in self.levels if count]
        return np.concatenate([np.empty(0), *each])

    # The event's features

    def decay(self, parts: dict[str, Floats]) -> Floats:
        """(R,) κ, in the model's time."""
        if self.hump_decay is None:
            return np.exp(parts["log_decay"][:, 0]) * self.pace
        return np.full(len(parts["path"]), np.exp(self.hump_decay) * self.pace)

    def nearness(self, parts: dict[str, Floats], times: Floats) -> Floats:
        """(R, ...) g(T) for times (R or 1, ...).

        The bounded form, exp(-T/κ), is rescaled to fall from 1 at entry to 0 at the last
        follow-up. Its coefficients then stay finite as κ grows.
        """
        times = times - self.design.start
        if not self.bounded:
            return np.broadcast_to(times / self.pace, (len(parts["path"]), *times.shape[1:]))
        rate = 1 / self.decay(parts).reshape(-1, *[1] * (times.ndim - 1))
        return np.asarray(1 - np.expm1(-rate * times) / np.expm1(-rate))

    def nearness_by_decay(self, parts: dict[str, Floats], times: Floats) -> Floats:
        """The slope of the bounded g in log κ, for one parameter vector."""
        rate, times = 1 / self.decay(parts).item(), times - self.design.start
        ratio = np.expm1(-rate * times) / np.expm1(-rate)
        return np.asarray(
            rate * (ratio * np.exp(-rate) - times * np.exp(-rate * times)) / np.expm1(-rate)
        )

    def features(self, nearness: Floats) -> Floats:
        """(..., groups, F) g, each later cause's indicator and that times g, then any hump."""
        (level, slope), g = self.feature_lines, nearness[..., None, None]
        lines = level + g * slope
        if not self.humped:
            return lines
        return np.concatenate([lines, (4 * g * (1 - g)).repeat(self.groups, axis=-2)], axis=-1)

    @cached_property
    def feature_lines(self) -> tuple[Floats, Floats]:
        """(groups, F) the features at g = 0, and their slopes in g."""
        later, first = np.eye(self.groups)[:, 1:], np.ones((self.groups, 1))
        return np.hstack([0 * first, later, 0 * later]), np.hstack([first, 0 * later, later])

    # Histories

    def paced(self, time: Floats) -> Floats:
        """t, which is counted from the first entry."""
        return (np.minimum(time, self.serial.until) - self.design.start) / self.pace

    def matrix(self, histories: Histories, marker: int) -> Floats:
        """(m, c) 1, time, the varying covariates as they stood at each record, and any drift."""
        records = histories.markers[marker]
        varying = [_carried_forward(column, records) for column in histories.varying]
        line = [np.ones(len(records.time)), self.paced(records.time)]
        return np.column_stack([*line, *varying, self.drift.own_columns(records.time, marker)])

    def tables(self, histories: Histories) -> list[Table]:
        return [
            (each.owner, each.time, self.matrix(histories, k), each.value)
            for k, each in enumerate(histories.markers)
        ]

    def visits(self, histories: Histories) -> Visits:
        tables, ordinal = self.tables(histories), np.flatnonzero(self.levels)
        numbers = [
            (table[0][:0], table[1][:0], table[2][:0], table[3][:0]) if count else table
            for table, count in zip(tables, self.levels, strict=True)
        ]
        sums = self.serial.sums(len(histories), numbers)
        if not sum(len(tables[k][0]) for k in ordinal):
            return Visits(histories.covariates, sums, None)
        codes = [self.design.markers[k].decode(tables[k][3]).astype(int) for k in ordinal]
        marker = np.repeat(ordinal, [len(each) for each in codes])
        readings = Readings(
            histories=len(histories),
            part=(2 * ordinal[:, None] + np.arange(2)).ravel(),
            owner=np.concatenate([tables[k][0] for k in ordinal]),
            marker=marker,
            cut=self.cut_starts[marker] + np.concatenate(codes),
            matrix=np.vstack([tables[k][2] for k in ordinal]),
        )
        return Visits(histories.covariates, sums, readings)

    def mixed(self, parts: dict[str, Floats], covariates: Floats) -> MixedModel:
        """The mixed model at φ = 0, each history's covariates folded into its intercepts."""
        coefficients = np.repeat(parts["path"][:, None], len(covariates), axis=1)
        coefficients[..., 0] += covariates @ parts["covariates"].mT
        coefficients = self.drift.joined(coefficients, parts["drift"])
        return MixedModel(coefficients, self.log_noise(parts), parts["spread"], self.serial.floor)

    def read(
        self, parts: dict[str, Floats], visits: Visits
    ) -> tuple[MixedModel, Belief, Boxes | None]:
        """What the numeric markers say, and the boxes in which the ordinal ones lie."""
        mixed, readings = self.mixed(parts, visits.covariates), visits.readings
        belief = Belief.of(mixed, parts["shift"], visits.sums)
        if readings is None:
            return mixed, belief, None
        coefficients = mixed.coefficients[:, readings.owner, readings.marker]
        fixed = np.einsum("rmc,mc->rm", coefficients, readings.matrix)
        cuts = self.cuts(parts)
        low, high = cuts[:, readings.cut] - fixed, cuts[:, readings.cut + 1] - fixed
        return mixed, belief, Boxes(readings, low, high, fixed)


def _carried_forward(column: Records, records: Records) -> Floats:
    """(m,) a column's last value at or before each record; its training mean before the first."""
    # NumPy orders complex numbers by real part, then imaginary: here patient, then time.
    wanted = records.owner + 1j * just_after(records.time)
    stops = np.searchsorted(column.owner + 1j * column.time, wanted, side="right")
    return np.append(column.value, 0)[np.where(stops > column.starts[records.owner], stops - 1, -1)]
