"""What a history says at a landmark, as numbers that any learner can regress on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.design.encoding import Design, Sample

Feature = Literal["value", "average", "slope", "change", "count", "recency"]

LEAST_PATIENTS = 5  # who lack a value, or have an old one, for that to get a term


class Reading(NamedTuple):
    """One feature of every history, in the user's units."""

    name: str
    label: str
    values: Floats  # (n,)
    source: tuple[str, str, int | None]  # what is read, how, and for a spline at which knot
    qualifies: bool = False  # it says that a value is missing or old, which few histories may show


@dataclass(frozen=True, eq=False)
class HistoryFeatures:
    """The features that varied in training, with their means and standard deviations there."""

    chosen: tuple[Feature, ...]
    window: float
    names: tuple[str, ...]
    labels: tuple[str, ...]
    centres: Floats
    scales: Floats

    @classmethod
    def learn(
        cls,
        sample: Sample,
        patient: Ints,
        histories: Histories,
        chosen: tuple[Feature, ...],
        window: float,
        qualified: bool,
    ) -> Self:
        """From the histories of training rows, each of one `patient`."""
        weights = sample.weights[patient]
        kept: dict[str | bytes, tuple[str, str, float, float]] = {}
        for each in readings(histories, sample.design, chosen, window):
            centre = np.average(each.values, weights=weights)
            spread = np.sqrt(np.average((each.values - centre) ** 2, weights=weights))
            if each.qualifies:
                shown = (np.unique(patient[rows]) for rows in (each.values != 0, each.values != 1))
                if not qualified or min(sample.weights[at].sum() for at in shown) < LEAST_PATIENTS:
                    continue
                spread = max(spread, 0.25)  # a rare flag is not a strong one
            if spread > 1e-9 * abs(centre):  # markers of one panel go unmeasured together
                key = each.values.tobytes() if each.qualifies else each.name
                kept.setdefault(key, (each.name, each.label, float(centre), spread))
        names, labels, centres, scales = zip(*kept.values(), strict=True) if kept else [()] * 4
        return cls(chosen, window, names, labels, np.array(centres), np.array(scales))

    def __len__(self) -> int:
        return len(self.names)

    def qualifies(self, feature: int) -> bool:
        return self.names[feature].endswith((" unmeasured", " faded"))

    def counts_events(self, feature: int) -> bool:
        return self.names[feature].startswith(("log(1 + count", "recency"))

    def of(self, histories: Histories, design: Design) -> Floats:
        """(n, F) standardised."""
        found = {
            each.name: each.values for each in readings(histories, design, self.chosen, self.window)
        }
        values = np.reshape([found[name] for name in self.names], (len(self), len(histories)))
        return np.asarray((values.T - self.centres) / self.scales)


def readings(
    histories: Histories, design: Design, chosen: Sequence[Feature], window: float
) -> Iterator[Reading]:
    """A marker that has not been measured yet has its training mean, and no slope or change."""
    for marker, records in zip(design.markers, histories.markers, strict=True):
        term, label, last = marker.term, marker.term_label, records.last(records.value, 0)
        name = marker.name
        if "value" in chosen:
            value = last * marker.scale + marker.centre
            if marker.knots:
                for at, column in enumerate(marker.spline(value).T):
                    yield Reading(*marker.spline_terms[at], column, (name, "spline", at + 1))
            else:
                yield Reading(term, label, value, (name, "value", None))
            unmeasured = (records.counts == 0) * 1.0
            yield Reading(
                f"{marker.name} unmeasured",
                f"{marker.label}: not measured",
                unmeasured,
                (name, "unmeasured", None),
                True,
            )
            faded = last * marker.scale * _staleness(records, histories.entry, window)
            yield Reading(
                f"{term} faded",
                f"{label}, the part faded before entry",
                faded,
                (name, "faded", None),
                True,
            )
        if "average" in chosen:
            average = _average(records, window) * marker.scale + marker.centre
            yield Reading(
                f"{term} average", f"{label}, recent average", average, (name, "average", None)
            )
        if "slope" in chosen:
            slope = _slope(records, window) * marker.scale / design.time_scale
            per = design.time_unit.removesuffix("s")
            yield Reading(
                f"{term} slope", f"{label}, slope per {per}", slope, (name, "slope", None)
            )
        if "change" in chosen:
            change = (last - records.first(records.value, 0)) * marker.scale
            yield Reading(
                f"{term} change",
                f"{label}, change from the first value",
                change,
                (name, "change", None),
            )
    for stream, events in zip(design.events, histories.events, strict=True):
        of = f" of {stream.label}" * (len(design.events) > 1)
        if "count" in chosen:
            count = np.log1p(events.counts)
            yield Reading(
                f"log(1 + count{of})",
                f"log(1 + count), {stream.label}",
                count,
                (stream.label, "count", None),
            )
        if "recency" in chosen:
            recency = np.exp(-3 * (histories.landmark - events.last(events.time, -np.inf)) / window)
            yield Reading(
                f"recency{of}",
                f"Recency of the last {stream.label}",
                recency,
                (stream.label, "recency", None),
            )


def _staleness(records: Records, entry: Floats, window: float) -> Floats:
    """(n,) from 0, for a last value taken under observation, to 1 for one from long before."""
    taken = records.last(records.time, np.inf)
    return np.asarray(-np.expm1(-np.where(just_after(taken) < entry, entry - taken, 0) / window))


def _average(records: Records, window: float) -> Floats:
    """Older values count for less: by a factor of e for each window before the last visit."""
    weights = np.exp((records.time - records.last(records.time, 0)[records.owner]) / window)
    return np.asarray(
        records.total(weights * records.value) / np.maximum(records.total(weights), 1)
    )


def _slope(records: Records, window: float) -> Floats:
    """Least squares, shrunk so that two visits close together cannot give a huge slope."""
    mean_time = records.total(records.time) / np.maximum(records.counts, 1)
    centred = records.time - mean_time[records.owner]
    spread = records.total(centred**2) + (window / 6) ** 2
    return np.asarray(records.total(centred * records.value) / spread)
