"""The typical patient among those who are event-free today."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.review.case import Case
from dynpred_core.review.risks import Forecaster

MOST_PEERS = 2_000


def _peers(cohort: Cohort, today: float) -> Cohort:
    """Those event-free today, thinned evenly in a large cohort. Everyone, if nobody is left."""
    rows = np.flatnonzero(cohort.follow_up.at_risk(today))
    rows = rows if len(rows) else np.arange(len(cohort))
    return cohort.subset(cohort.ids[rows[:: -(-len(rows) // MOST_PEERS)]])


def typical_case(forecaster: Forecaster, case: Case, today: float) -> Case:
    """A typical patient, measured on the same days as this one.

    Each marker runs straight from its typical first value to its typical latest one, and the
    typical number of events is spread evenly. What is unknown of this patient stays unknown.
    """
    peers = _peers(case.cohort, today)
    peers = peers.where(forecaster.unreadable(peers) == "")
    everyone, landmark = np.arange(len(peers)), np.full(len(peers), today)
    covariates = [
        _middle(as_numbers(peers.patients[name]), peers.patients[name]) for name in peers.covariates
    ]
    values = np.empty_like(case.values)
    elapsed = case.visit_times / today if today else np.zeros(len(values))
    for at, name in enumerate(peers.markers):
        known, levels = peers.marker_records(name).until(everyone, landmark), case.levels(name)
        first = _middle(known.first(known.value, np.nan), peers.visits[name])
        latest = _middle(known.last(known.value, np.nan), peers.visits[name])
        values[:, at] = first + (latest - first) * (elapsed.round() if levels else elapsed)
    counts = peers.event_records().until(everyone, landmark).counts
    count = int(np.median(counts)) if len(peers) else 0
    # Sorted types, sampled evenly, keep the cohort's mix.
    types = np.sort(peers.events["type"].cat.codes) if "type" in peers.events else np.array([-1])
    spread = (np.arange(count) + 0.5) / max(count, 1)
    return replace(
        case,
        covariates=np.where(np.isnan(case.covariates), np.nan, covariates),
        values=np.where(np.isnan(case.values), np.nan, values),
        event_times=today * spread,
        event_types=types[(spread * len(types)).astype(int)],
    )


def _middle(values: Floats, column: "pd.Series[Any]") -> float:
    """The median of a column's values; the commonest, if its levels have no order."""
    known = values[~np.isnan(values)]
    if not len(known):
        return np.nan
    if not levels_of(column):
        return float(np.median(known))
    if column.cat.ordered:
        return float(np.quantile(known, 0.5, method="lower"))
    return float(np.bincount(known.astype(int)).argmax())
