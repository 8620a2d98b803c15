"""Recognising a cohort's patients in another cohort, under new ids, units of time or rounding.

Each patient's follow-up and most telling values are rounded and hashed to a bucket and a sign, and
the signs are added up (a count sketch). The inner product of two sketches estimates how many
patients they share. No value can be read back, and several patients share each bucket.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.units import convert

MOST_COLUMNS = 6
PATIENTS_A_BUCKET, MOST_BUCKETS = 4, 2_048
# Widths of the rounding, in standard deviations. Time stays coarse, since exports round it.
TIME_WIDTH, COLUMN_WIDTHS = 0.25, 0.5 / 4.0 ** np.arange(6)
FEW_ALIKE = 0.05  # the share of patients who may round to another's values
FEWEST_SHARED, LEAST_SHARE, STANDARD_ERRORS = 10, 0.2, 4.0

Hashes = NDArray[np.uint64]


@dataclass(frozen=True, eq=False)
class Fingerprint:
    days_width: float
    widths: dict[str, float]  # by column
    patients: int
    alike: float  # the share of them who round to another's values, as a stranger might
    sketch: Ints

    @classmethod
    def of(cls, cohort: Cohort, columns: Iterable[str], buckets: int | None = None) -> Self:
        """More `buckets` find smaller overlaps, for a fingerprint that will not be kept."""
        values = {name: _numbers(cohort, name) for name in sorted(columns)}
        known = {name: each[~np.isnan(each)] for name, each in values.items()}
        variety = {name: len(np.unique(each)) for name, each in known.items()}
        telling = sorted((n for n in known if variety[n] > 1), key=lambda n: -variety[n])
        days_width = TIME_WIDTH * float(_days(cohort).std()) or 1.0
        for width in COLUMN_WIDTHS:
            widths = {name: float(width * known[name].std()) for name in telling[:MOST_COLUMNS]}
            hashes = _hashes(_days(cohort) / days_width, values, widths)
            distinct, counts = np.unique(hashes, return_counts=True)
            if (alike := 1 - (counts == 1).sum() / len(cohort)) <= FEW_ALIKE:
                break
        buckets = buckets or min(len(cohort) // PATIENTS_A_BUCKET + 1, MOST_BUCKETS)
        return cls(days_width, widths, len(cohort), float(alike), _sketch(distinct, buckets))

    def is_in(self, cohort: Cohort) -> bool:
        """Whether a fifth or more of the smaller of the two cohorts is in the other."""
        values = {name: _numbers(cohort, name) for name in self.widths}
        hashes = np.unique(_hashes(_days(cohort) / self.days_width, values, self.widths))
        ours, theirs = self.sketch * 1.0, _sketch(hashes, len(self.sketch)) * 1.0
        error = np.sqrt((ours @ ours) * (theirs @ theirs) / len(ours))
        beyond_chance = ours @ theirs - 2 * self.alike * len(cohort)
        many = LEAST_SHARE * min(self.patients, len(cohort))
        return bool(beyond_chance >= max(STANDARD_ERRORS * error, many, FEWEST_SHARED))


def rounding_of(times: Floats) -> float:
    """The step that times were recorded in; 0 if it is too coarse for any match to be telling."""
    step = float(np.diff(np.unique(times)).min(initial=np.inf))
    return step if step <= times.std() / 5 else 0.0


def _days(cohort: Cohort) -> Floats:
    return cohort.time * convert(1.0, cohort.time_unit, "days")


def _numbers(cohort: Cohort, name: str) -> Floats:
    """A covariate, or a marker's first value. Categories are blank, since exports recode them."""
    if name in cohort.covariates and not levels_of(cohort.patients[name]):
        return as_numbers(cohort.patients[name])
    if name in cohort.markers and not levels_of(cohort.visits[name]):
        records = cohort.marker_records(name)
        return records.first(records.value, np.nan)
    return np.full(len(cohort), np.nan)


def _hashes(time: Floats, values: Mapping[str, Floats], widths: Mapping[str, float]) -> Hashes:
    """Saved models hold sums of these, so they must never change."""
    hashes = np.zeros(len(time), dtype=np.uint64)
    for scaled in (time, *(values[name] / width for name, width in widths.items())):
        rounded = np.nan_to_num(np.rint(scaled), nan=-(2.0**53)).clip(-(2.0**53), 2.0**53)
        hashes += rounded.astype(np.int64).view(np.uint64) + np.uint64(1)
        for _ in range(2):
            hashes *= np.uint64(0x9E3779B97F4A7C15)
            hashes ^= hashes >> np.uint64(32)
    return hashes


def _sketch(hashes: Hashes, buckets: int) -> Ints:
    bucket, sign = np.divmod((hashes % np.uint64(2 * buckets)).astype(np.int64), 2)
    return np.bincount(bucket, 2 * sign - 1, buckets).astype(np.int32)
