"""What every model says in words of its training data."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import as_numbers
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.options import About


def data_notes(design: Design, sample: Sample, about: About) -> Iterator[str]:
    """The columns that a model uses, the gaps that were filled, and what could mislead."""
    cohort, weights = sample.cohort, sample.weights
    named = partial(cohort.description.label, unit=False)
    yield f"Covariates: {', '.join(named(each.name) for each in design.covariates) or 'none'}."
    if about.markers != "ignored" and cohort.markers:
        markers = (named(each.name) + " (log scale)" * each.logged for each in design.markers)
        yield f"Markers: {', '.join(markers) or 'none'}."
    for covariate in design.covariates:
        values, levels = as_numbers(cohort.patients[covariate.name]), covariate.levels
        known = ~np.isnan(values)
        if missing := int((~known).sum()):
            fill = levels[int(covariate.fill)] if levels else f"{covariate.fill:g}"
            yield f"Missing {named(covariate.name)} ({missing:,} patients) was filled with {fill}."
        yield from _outlier_notes(covariate, values[known])
    for marker in design.markers:
        yield from _outlier_notes(marker, cohort.marker_records(marker.name).value)
    if (weights != 1).any():
        yield (
            f"Weights count as patients: the standard errors are those of {weights.sum():,.0f}. "
            "Scale sampling weights to a mean of 1, and rely on the bootstrap's bands."
        )


def _outlier_notes(column: Column, values: Floats) -> Iterator[str]:
    for side, bound, furthest in (
        ("below", column.floor, values.min()),
        ("above", column.ceiling, values.max()),
    ):
        if np.isfinite(bound):
            yield (
                f"Check {column.label}: it reaches {furthest:g}, far {side} the other values. "
                f"The model takes anything {side} {bound:g} as {bound:g}."
            )
