"""The encoding that a model learnt in training, and the training data once encoded.

Models work on their own scales: time runs from 0 to 1 (the last training follow-up), and
covariates and markers are standardised. They report in the user's units.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.models.design.columns import Covariate, Marker


@dataclass(frozen=True, kw_only=True)
class Design:
    time_unit: str
    time_scale: float  # the last training follow-up, in `time_unit`
    causes: dict[int, str]  # those with training events, by status code
    covariates: tuple[Covariate, ...] = ()
    markers: tuple[Marker, ...] = ()
    varying: tuple[Marker, ...] = ()
    uses_events: bool = False
    event_types: tuple[str, ...] | None = None
    recurrent_event: str = "event"
    most_events: int = limits.EVENTS_A_PATIENT.most  # of one training patient

    def scale_of(self, cohort: Cohort) -> float:
        """One unit of the model's time, on this cohort's clock."""
        return convert(self.time_scale, self.time_unit, cohort.time_unit)

    @property
    def terms(self) -> tuple[str, ...]:
        """The names of the columns of `Histories.covariates`."""
        return tuple(term for covariate in self.covariates for term in covariate.terms)

    @property
    def term_labels(self) -> tuple[str, ...]:
        return tuple(label for covariate in self.covariates for label in covariate.term_labels)

    @property
    def centres(self) -> Floats:
        """(p,) a standardised covariate is (value - centre) / scale."""
        return np.array([centre for covariate in self.covariates for centre in covariate.centres])

    @property
    def scales(self) -> Floats:
        return np.array([each.scale for each in self.covariates for _ in each.centres])

    def positions(self, names: Iterable[str] | None) -> Ints:
        """The columns of `Histories.covariates` that hold these covariates (None: all)."""
        owners = [each.name for each in self.covariates for _ in each.centres]
        wanted = owners if names is None else list(names)
        return np.flatnonzero([owner in wanted for owner in owners])

    def histories(self, cohort: Cohort, rows: Ints, landmark: Floats) -> Histories:
        """What is known of the patients at `rows`, at landmarks on the cohort's clock."""
        scale = self.scale_of(cohort)

        def encoded(marker: Marker) -> Records:
            known = marker_history(marker, cohort, rows, landmark)
            return Records(known.counts, known.time / scale, marker.encode(known.value))

        events = Records(np.zeros(len(rows), dtype=np.int64), np.empty(0), np.empty(0))
        if self.uses_events:
            events = cohort.event_records(self.event_types).until(rows, landmark)
        terms = [each.encode(covariate_values(each, cohort, rows)) for each in self.covariates]
        return Histories(
            landmark / scale,
            np.hstack([np.empty((len(rows), 0)), *terms]),
            tuple(map(encoded, self.markers)),
            replace(events, time=events.time / scale),
            tuple(map(encoded, self.varying)),
        )

    def sample(self, cohort: Cohort, weights: Floats) -> "Sample":
        """A training cohort, encoded with its whole follow-up."""
        histories = self.histories(cohort, np.arange(len(cohort)), cohort.time)
        cause = np.searchsorted([0, *self.causes], cohort.status)
        return Sample(self, histories, cause, weights, cohort)

    def narrow(self, histories: Histories, part: "Design") -> Histories:
        """Histories in this encoding, as `part`, which has some of its columns, would give them."""
        owners = [each for each in self.covariates for _ in each.centres]
        columns = [
            owners.index(each) + term
            for each in part.covariates
            for term in range(len(each.centres))
        ]
        return replace(
            histories,
            covariates=histories.covariates[:, columns],
            markers=tuple(histories.markers[self.markers.index(each)] for each in part.markers),
            varying=tuple(histories.varying[self.varying.index(each)] for each in part.varying),
        )

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        """Every column of several encodings that were learnt from one cohort."""
        return replace(
            max(parts, key=lambda part: part.uses_events),
            covariates=tuple(dict.fromkeys(each for part in parts for each in part.covariates)),
            markers=tuple(dict.fromkeys(each for part in parts for each in part.markers)),
            varying=tuple(dict.fromkeys(each for part in parts for each in part.varying)),
        )


@dataclass(frozen=True, eq=False)
class Sample:
    """Training data. Everyone in it has a positive weight and some follow-up."""

    design: Design
    histories: Histories  # each patient's landmark is their end of follow-up
    cause: Ints  # (n,) 0 if event-free, else 1 + the position in `design.causes`
    weights: Floats  # (n,)
    cohort: Cohort  # the same patients, as the user gave them

    def __len__(self) -> int:
        return len(self.cause)

    @property
    def time(self) -> Floats:
        return self.histories.landmark

    @property
    def had_event(self) -> Bools:
        return self.cause > 0

    def narrow(self, part: Design) -> Self:
        return replace(self, design=part, histories=self.design.narrow(self.histories, part))


def covariate_values(covariate: Covariate, cohort: Cohort, rows: Ints) -> Floats:
    if covariate.name not in cohort.covariates:
        raise DataError(
            f"The model needs the baseline covariate '{covariate.name}', which this cohort lacks. "
            "Add the column; its values may be blank."
        )
    column = cohort.patients[covariate.name]
    return covariate.read(as_numbers(column)[rows], levels_of(column))


def marker_history(marker: Marker, cohort: Cohort, rows: Ints, landmark: Floats) -> Records:
    """A marker's values up to the landmarks, in clinical units and on the cohort's clock."""
    if marker.name in cohort.markers:
        known = cohort.marker_records(marker.name).until(rows, landmark)
        return replace(known, value=marker.read(known.value, levels_of(cohort.visits[marker.name])))
    # A column that is absent from real visits is likelier misnamed than never measured.
    if len(cohort.visits) or marker.name in cohort.covariates:
        raise DataError(
            f"The model needs the marker '{marker.name}', which this cohort's visits lack. "
            "Add the column; its values may be blank."
        )
    return Records(np.zeros(len(rows), dtype=np.int64), np.empty(0), np.empty(0))
