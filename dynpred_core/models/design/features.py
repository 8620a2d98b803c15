"""The numbers that a landmark model reads from a history, in the user's units."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.kinds.landmark.options import Feature


@dataclass(frozen=True, eq=False)
class FeatureValues:
    name: str
    label: str
    values: Floats  # (n,)


def features_of(
    histories: Histories, design: Design, chosen: Sequence[Feature], window: float
) -> Iterator[FeatureValues]:
    """A marker that has not been measured yet has its training mean, and no slope or change."""
    for marker, records in zip(design.markers, histories.markers, strict=True):
        term, label, last = marker.term, marker.term_label, records.last(records.value, 0)
        if "value" in chosen:
            yield FeatureValues(term, label, last * marker.scale + marker.centre)
        if "average" in chosen:
            average = _average(records, window) * marker.scale + marker.centre
            yield FeatureValues(f"{term} average", f"{label}, recent average", average)
        if "slope" in chosen:
            slope = _slope(records, window) * marker.scale / design.time_scale
            per = design.time_unit.removesuffix("s")
            yield FeatureValues(f"{term} slope", f"{label}, slope per {per}", slope)
        if "change" in chosen:
            change = (last - records.first(records.value, 0)) * marker.scale
            yield FeatureValues(f"{term} change", f"{label}, change from the first value", change)
    events, noun = histories.events, design.recurrent_event
    if design.uses_events and "count" in chosen:
        yield FeatureValues("log(1 + count)", f"log(1 + count), {noun}", np.log1p(events.counts))
    if design.uses_events and "recency" in chosen:
        since = histories.landmark - events.last(events.time, -np.inf)
        yield FeatureValues("recency", f"Recency of the last {noun}", np.exp(-3 * since / window))


def _average(records: Records, window: float) -> Floats:
    """Older values count for less: by a factor of e for each window before the last visit."""
    weights = np.exp((records.time - records.last(records.time, 0)[records.owner]) / window)
    return np.asarray(
        records.total(weights * records.value) / np.maximum(records.total(weights), 1)
    )


def _slope(records: Records, window: float) -> Floats:
    """Least squares, shrunk so that two visits close together cannot give a wild slope."""
    mean_time = records.total(records.time) / np.maximum(records.counts, 1)
    centred = records.time - mean_time[records.owner]
    spread = records.total(centred**2) + (window / 6) ** 2
    return np.asarray(records.total(centred * records.value) / spread)
