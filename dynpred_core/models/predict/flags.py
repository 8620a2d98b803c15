"""Inputs that lie outside what a model saw in training."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design


def outside_range(design: Design, cohort: Cohort, rows: Ints, landmark: Floats) -> Bools:
    """(n,) whether a history has a value, or a count of events, outside the training range."""
    flagged = np.zeros(len(rows), dtype=bool)
    for _, owners, _ in _outside(design, cohort, rows, landmark):
        flagged[owners] = True
    return flagged


def flag_table(design: Design, cohort: Cohort, rows: Ints, landmark: Floats) -> pd.DataFrame:
    """One row for each value outside the training range."""
    flags = [
        (
            cohort.ids[rows[row]],
            landmark[row],
            each.name,
            each.label,
            value,
            each.lowest,
            each.highest,
        )
        for each, owners, values in _outside(design, cohort, rows, landmark)
        for row, value in zip(owners, values, strict=True)
    ]
    columns = ["id", "landmark", "column", "label", "value", "lowest", "highest"]
    return pd.DataFrame(flags, columns=columns)


def _outside(
    design: Design, cohort: Cohort, rows: Ints, landmark: Floats
) -> Iterator[tuple[Column, Ints, Floats]]:
    for covariate in design.covariates:
        values = covariate.values(cohort, rows)
        outside = covariate.outside(values)
        yield covariate, np.flatnonzero(outside), values[outside]
    for marker in (*design.markers, *design.varying):
        known = marker.history(cohort, rows, landmark)
        outside = marker.outside(known.value)
        yield marker, known.owner[outside], known.value[outside]
    for stream in design.events:
        events = Column(name="events", label=f"A count ({stream.label})", highest=stream.most)
        counts = stream.history(cohort, rows, landmark).counts * 1.0
        outside = events.outside(counts)
        yield events, np.flatnonzero(outside), counts[outside]
