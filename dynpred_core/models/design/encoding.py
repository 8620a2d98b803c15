"""The design that a model learnt in training, and the training data once encoded.

Models work on a common scale: time runs from 0 to 1 (the last training follow-up), and
covariates and markers are standardised. They report in the user's units.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.cohort.states import NO_EVENT
from dynpred_core.cohort.units import at_time, convert
from dynpred_core.models.design.columns import Covariate, EntryFact, EventStream, Marker
from dynpred_core.models.options import DEFAULT_WINDOW

COLUMN_ROLES = ("covariates", "facts", "markers", "varying", "events")


@dataclass(frozen=True, kw_only=True)
class Design:
    time_unit: str
    time_scale: float  # the last training follow-up, in `time_unit`
    age_clock: bool = False
    causes: dict[int, str]  # those with training events, by status code
    covariates: tuple[Covariate, ...] = ()
    facts: tuple[EntryFact, ...] = ()  # their terms follow the covariates'
    markers: tuple[Marker, ...] = ()
    varying: tuple[Marker, ...] = ()
    events: tuple[EventStream, ...] = ()
    recurrent_event: str = "event"  # a noun for events of no stated type
    ending_types: tuple[str, ...] = ()  # the events that count as outcomes
    selected: tuple[str, ...] = ()  # the columns that were kept for being the strongest
    # In the model's time:
    start: float = 0.0  # the first entry
    longest: float = 1.0  # the longest time under observation
    thin: tuple[tuple[float, float], ...] = ()  # the stretches in which too few had entered

    def scale_of(self, cohort: Cohort) -> float:
        """One unit of the model's time, on this cohort's clock."""
        return convert(self.time_scale, self.time_unit, cohort.time_unit)

    @property
    def outcome(self) -> str:
        return " or ".join(self.causes.values())

    @property
    def states(self) -> tuple[str, ...]:
        """No event, each stream as the latest event, and each cause."""
        return NO_EVENT, *(stream.label for stream in self.events), *self.causes.values()

    @property
    def uses_events(self) -> bool:
        return self.event_types != ()

    @property
    def event_types(self) -> tuple[str, ...] | None:
        """Those that the model reads, if only from before entry; None for all."""
        read = [each.types for each in self.events]
        read += [fact.event_types for fact in self.facts if fact.marker is None]
        return None if None in read else tuple(name for types in read for name in types or ())

    @property
    def first_landmark(self) -> float:
        """The earliest time at which enough patients were at risk."""
        return next((end for start, end in self.thin if start == 0), 0.0)

    def moment(self, time: float) -> str:
        """One of the model's times in words: "2.5 years", "age 72"."""
        return at_time(time * self.time_scale, self.time_unit, self.age_clock)

    def window(self, given: float | None) -> float:
        """An option's window, or else the default one, in the model's time."""
        return DEFAULT_WINDOW * self.longest if given is None else given / self.time_scale

    # The terms: the columns of `Histories.covariates`

    @cached_property
    def terms(self) -> tuple[str, ...]:
        return tuple(name for each in self.baseline for name, _ in each.terms)

    @cached_property
    def term_labels(self) -> tuple[str, ...]:
        return tuple(label for each in self.baseline for _, label in each.terms)

    @property
    def baseline(self) -> tuple[Covariate, ...]:
        return (*self.covariates, *self.facts)

    @property
    def scales(self) -> Floats:
        """(p,) a term's coefficient is divided by this, to be in the user's units."""
        return np.array([scale for each in self.baseline for scale in each.scales])

    @cached_property
    def sds(self) -> Floats:
        return np.array([sd for each in self.baseline for sd in each.sds])

    @property
    def zero(self) -> Floats:
        """(p,) the standardised terms of a patient whose terms are all 0 in the user's units."""
        centres = np.array([centre for each in self.baseline for centre in each.centres])
        return np.asarray(-centres / self.scales)

    def positions(self, names: Iterable[str] | None) -> Ints:
        """The terms of these covariates (None: all)."""
        owners = [each.name for each in self.baseline for _ in each.centres]
        wanted = set(owners if names is None else names)
        return np.flatnonzero([owner in wanted for owner in owners])

    # Encoding

    def histories(self, cohort: Cohort, rows: Ints, landmark: Floats) -> Histories:
        """What is known of the patients at `rows`, at landmarks on the cohort's clock."""
        scale, nothing = self.scale_of(cohort), np.empty((len(rows), 0))

        def encoded(marker: Marker) -> Records:
            known = marker.history(cohort, rows, landmark)
            scaled = Records(known.counts, known.time / scale, marker.encode(known.value))
            return scaled.carried_to(marker.earliest)

        values = [each.values(cohort, rows) for each in self.baseline]
        events = (stream.history(cohort, rows, landmark) for stream in self.events)
        return Histories(
            landmark=landmark / scale,
            entry=cohort.follow_up.entry[rows] / scale,
            covariates=np.hstack([nothing, *map(Covariate.encode, self.baseline, values)]),
            values=np.column_stack([nothing, *values]),
            markers=tuple(map(encoded, self.markers)),
            events=tuple(replace(each, time=each.time / scale) for each in events),
            varying=tuple(map(encoded, self.varying)),
        )

    def sample(self, cohort: Cohort, frequency: Floats) -> "Sample":
        """A training cohort, encoded with its whole follow-up."""
        histories = self.histories(cohort, np.arange(len(cohort)), cohort.time)
        cause = np.searchsorted([0, *self.causes], cohort.status)
        weights = fit_weights(cohort, frequency)
        follow_up = FollowUp(histories.entry, histories.landmark, cause, weights)
        return Sample(self, histories, follow_up, frequency, cohort)

    def narrow(self, histories: Histories, part: "Design") -> Histories:
        """Histories in this design, as `part`, which has some of its columns, would give them."""
        place = {each: at for at, each in enumerate(self.baseline)}
        first = np.cumsum([0, *(len(each.centres) for each in self.baseline)])
        kept = [place[each] for each in part.baseline]
        terms = [term for at in kept for term in range(first[at], first[at + 1])]
        return replace(
            histories,
            covariates=histories.covariates[:, terms],
            values=histories.values[:, kept],
            markers=tuple(histories.markers[self.markers.index(each)] for each in part.markers),
            events=tuple(histories.events[self.events.index(each)] for each in part.events),
            varying=tuple(histories.varying[self.varying.index(each)] for each in part.varying),
        )

    @classmethod
    def union(cls, parts: Sequence[Self]) -> Self:
        """Every column of several designs that were learnt from one cohort."""
        joined = parts[0]
        for role in COLUMN_ROLES:
            columns = dict.fromkeys(each for part in parts for each in getattr(part, role))
            joined = replace(joined, **{role: tuple(columns)})  # type: ignore[arg-type]
        return joined


def fit_weights(cohort: Cohort, frequency: Floats) -> Floats:
    """Each patient's count, times their sampling weight.

    The sampling weights are scaled so that the events weigh their effective number (Kish's). Priors
    and counts of events then answer to what was observed, whatever the size of the population.
    """
    sampling, events = cohort.follow_up.weight, frequency * (cohort.status > 0)
    if np.ptp(sampling) == 0:
        return frequency
    return np.asarray(frequency * sampling * (events @ sampling) / (events @ sampling**2))


@dataclass(frozen=True, eq=False)
class Sample:
    """Training data. Everyone in it has a positive weight and some follow-up."""

    design: Design
    histories: Histories  # each patient's landmark is their end of follow-up
    follow_up: FollowUp  # in the model's time; a cause is 1 + its position in `design.causes`
    frequency: Floats  # (n,) how many observed patients each one counts as
    cohort: Cohort  # the same patients, as the user gave them

    def __len__(self) -> int:
        return len(self.follow_up)

    @property
    def weights(self) -> Floats:
        return self.follow_up.weight

    @property
    def variance_weights(self) -> Floats:
        """Of squared scores: a count enters once, and a sampling weight twice."""
        return self.weights**2 / self.frequency

    @property
    def has_sampling_weights(self) -> bool:
        return not np.array_equal(self.weights, self.frequency)

    def narrow(self, part: Design) -> Self:
        return replace(self, design=part, histories=self.design.narrow(self.histories, part))

    def where(self, chosen: Bools) -> Self:
        histories, follow_up = (
            self.histories.take(np.flatnonzero(chosen)),
            self.follow_up.take(chosen),
        )
        cohort = self.cohort.where(chosen)
        return type(self)(self.design, histories, follow_up, self.frequency[chosen], cohort)

    def before_entry(self) -> Self:
        """The patients as survivors to their entry, with no records.

        Its likelihood is the chance of being in the cohort, by which a left-truncated one divides.
        """
        histories, none = self.histories, Records.none(len(self))
        unseen = replace(
            histories,
            landmark=histories.entry,
            markers=(none,) * len(histories.markers),
            events=(none,) * len(histories.events),
        )
        cause = np.zeros(len(self), dtype=np.int64)
        survived = FollowUp(np.zeros(len(self)), histories.entry, cause, self.weights)
        return replace(self, histories=unseen, follow_up=survived)
