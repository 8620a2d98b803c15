"""The parts of a copula model, and the training visits that they are learnt from."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.history import Records
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import covariate_ridge
from dynpred_core.models.kinds.copula.marker_margin import MarkerMargin
from dynpred_core.models.kinds.copula.options import CopulaOptions
from dynpred_core.models.kinds.copula.surfaces import Surface
from dynpred_core.models.parts.event_time import EventTime

LEAST_VALUES = 3


@dataclass(frozen=True, eq=False)
class Visits:
    """The moments at which any marker was measured, strictly before the end of follow-up."""

    markers: tuple[Records, ...]
    counts: Ints  # (n,)
    owner: Ints  # (m,)
    time: Floats  # (m,)
    latest: Ints  # (m, M) the position of each marker's latest record; −1 before its first

    @classmethod
    def of(cls, sample: Sample) -> Self:
        exit = sample.follow_up.exit
        markers = tuple(
            each.where(just_after(each.time) < exit[each.owner])
            for each in sample.histories.markers
        )
        for marker, records in zip(sample.design.markers, markers, strict=True):
            if sample.weights @ records.counts < LEAST_VALUES or np.ptp(records.value) == 0:
                raise FitError(
                    f"'{marker.name}' has too few different values from before the last day of "
                    "follow-up, so it can foretell nothing. Leave it out."
                )
        # NumPy orders complex numbers by real part, then imaginary: here patient, then time.
        keys = [records.owner + 1j * records.time for records in markers]
        moments = np.unique(np.concatenate(keys))
        owner, latest = moments.real.astype(np.int64), []
        for records, key in zip(markers, keys, strict=True):
            found = np.searchsorted(key, moments, side="right") - 1
            latest.append(np.where(found >= records.starts[owner], found, -1))
        counts = np.bincount(owner, minlength=len(sample))
        return cls(markers, counts, owner, moments.imag, np.column_stack(latest))


class Parts(NamedTuple):
    """A parameter vector's blocks, in its order. A Cox baseline's increments come last."""

    association: Floats  # (R, M, q)
    correlations: Floats  # (R, pairs) among the markers' scores
    markers: list[Floats]
    event: Floats


@dataclass(frozen=True, eq=False)
class Structure:
    association: Surface
    markers: tuple[MarkerMargin, ...]
    event: EventTime

    @classmethod
    def learn(cls, sample: Sample, visits: Visits, options: CopulaOptions) -> Self:
        count, places = len(sample.design.terms), options.covariates_in
        association = Surface.learn(
            options.association,
            visits.time,
            sample.weights[visits.owner],
            shifts=count * ("association" in places),
            trends=count * ("association_trend" in places),
        )
        markers = tuple(MarkerMargin.learn(each, sample, options) for each in visits.markers)
        limits.TERMS.check(max(association.size * len(markers), *(each.size for each in markers)))
        ridge = covariate_ridge(sample) if options.prior else np.zeros(count)
        return cls(association, markers, EventTime.learn(sample, options.baseline, ridge))

    def split(self, parameters: Floats) -> Parts:
        count = len(self.markers)
        sizes = [count * self.association.size, count * (count - 1) // 2]
        cuts = np.cumsum(sizes + [each.size for each in self.markers])
        association, correlations, *markers, event = np.split(parameters, cuts, axis=1)
        return Parts(association.reshape(len(parameters), count, -1), correlations, markers, event)
