"""Early drift: markers that rise or fall quickly after time 0 in everyone, as under treatment.

Such a marker's mean path gets one more term, a·exp(-t/τ). The amount a is a parameter of the fit;
whether a marker drifts, and its τ, are chosen beforehand. S counts the markers that do.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.cohort.history import Records
from dynpred_core.cohort.units import duration
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.terms import Term
from dynpred_core.numerics.mixed import MixedModel

AMOUNT_SD = 2.5  # of its prior, in standard deviations of the marker
TIMES = np.geomspace(0.2, 0.005, 10)  # the choices of τ, as shares of the span of the visits
CLEAR_GAIN = 10.0  # in BIC
LEAST_GAIN_EACH = 0.25  # a bend under half a standard error for one patient misleads no prediction


@dataclass(frozen=True)
class Drift:
    markers: tuple[int, ...] = ()
    times: tuple[float, ...] = ()  # τ of each

    @classmethod
    def found(cls, sample: Sample, basis: Callable[[Floats], Floats], rough: MixedModel) -> Self:
        """Where it is clear and large, beside `rough`, a mixed model of paths in `basis`."""
        size, found = rough.effects_a_marker, {}
        patients = sample.weights.sum()
        enough = max(CLEAR_GAIN + 2 * np.log(patients), LEAST_GAIN_EACH * patients)
        for k, records in enumerate(sample.histories.markers):
            if sample.design.start > TIMES[-1] or not (records.time > 0).any():
                continue
            later = sample.weights[records.owner] * (records.time > 0)
            times = TIMES * weighted_quantile(records.time, later, 0.95)
            root, noise = rough.root[k * size : (k + 1) * size], np.exp(rough.log_noise[k])
            gains = _gains(records, sample.weights, basis(records.time), times, root, noise)
            if gains.max() > enough:  # the slowest that the visits cannot tell from the best
                found[k] = float(times[np.argmax(gains > gains.max() - 1)])
        return cls(tuple(found), tuple(found.values()))

    def __len__(self) -> int:
        return len(self.markers)

    def columns(self, time: Floats) -> Floats:
        """(*time.shape, S) for a design that all the markers share."""
        return np.asarray(np.exp(-np.maximum(time, 0)[..., None] / np.array(self.times)))

    def own_columns(self, time: Floats, marker: int) -> Floats:
        """With the other markers' at zero: two markers may have the same τ."""
        return np.asarray(self.columns(time) * np.equal(self.markers, marker))

    def coefficients(self, amounts: Floats, markers: int) -> Floats:
        """(..., M, S) of those columns, from amounts (..., S): each acts on its own marker."""
        return np.asarray(amounts[..., None, :] * (np.arange(markers)[:, None] == self.markers))

    def joined(self, coefficients: Floats, amounts: Floats) -> Floats:
        """(..., n, M, c + S) from the other coefficients (..., n, M, c) and amounts (..., S)."""
        by_marker = self.coefficients(amounts[..., None, :], coefficients.shape[-2])
        by_marker = np.broadcast_to(by_marker, (*coefficients.shape[:-1], len(self)))
        return np.concatenate([coefficients, by_marker], axis=-1)

    def split(self, joined: Floats) -> tuple[Floats, Floats]:
        """The inverse of `joined`, which serves for scores too."""
        size = joined.shape[-1] - len(self)
        return joined[..., :size], joined[..., list(self.markers), size + np.arange(len(self))]

    def excess(self, amounts: Floats, markers: int, time: Floats) -> Floats:
        """(..., *time.shape, M) the excess that is left at each time."""
        leading, by_marker = amounts.shape[:-1], self.coefficients(amounts, markers)
        excess = self.columns(time.ravel()) @ by_marker.mT
        return np.asarray(excess.reshape(*leading, *time.shape, markers))

    def terms(self, marker: int, amounts: Floats, design: Design) -> list[Term]:
        """One marker's row of the summary, if it has one, from amounts (R, S) in its units."""
        part = design.markers[marker].term
        return [
            Term(part, "early excess", amount, "effect", f"Excess at entry, halving in {half}")
            for k, amount, half in zip(self.markers, amounts.T, self._halves(design), strict=True)
            if k == marker
        ]

    def notes(self, amounts: Floats, design: Design) -> list[str]:
        return [
            f"On average, {design.markers[k].label} starts {'above' if amount > 0 else 'below'} "
            f"its later trend, and half of that gap closes in {half}. The model takes this as "
            "usual, and judges each patient against it."
            for k, amount, half in zip(self.markers, amounts, self._halves(design), strict=True)
        ]

    def _halves(self, design: Design) -> list[str]:
        scale = np.log(2) * design.time_scale
        return [duration(time * scale, design.time_unit) for time in self.times]


def _gains(
    records: Records, weights: Floats, basis: Floats, times: Floats, root: Floats, noise: float
) -> Floats:
    """Twice the log-likelihood that each τ adds, by generalised least squares.

    With Z the basis and D = root root', σ² V⁻¹ = I - Z (σ² D⁻¹ + Z'Z)⁻¹ Z'.
    """
    size = basis.shape[1]
    columns = np.column_stack(
        [basis, np.exp(-np.maximum(records.time, 0)[:, None] / times), records.value]
    )
    by_patient = np.stack([records.total(columns * each[:, None]) for each in basis.T], axis=1)
    shrunk = np.linalg.solve(
        noise**2 * np.linalg.inv(root @ root.T) + by_patient[..., :size], by_patient
    )
    products = (columns.T * weights[records.owner]) @ columns
    products -= np.tensordot(by_patient * weights[:, None, None], shrunk, ((0, 1), (0, 1)))
    products = products / noise**2 + np.eye(len(products)) / AMOUNT_SD**2
    fitted = np.linalg.solve(products[:size, :size], products[:size, size:])
    left = products[size:, size:] - products[size:, :size] @ fitted
    return np.asarray(left[-1, :-1] ** 2 / np.diag(left)[:-1])
