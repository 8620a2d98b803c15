"""What every model says in words of its training data."""

from collections.abc import Iterator

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.cohort.cohort import as_numbers
from dynpred_core.models.encoding import Encoding, Sample
from dynpred_core.models.options import About

# A value is wild if it lies this many widths of the middle 90% beyond them.
WILD_WIDTHS = 5.0


def data_notes(encoding: Encoding, sample: Sample, about: About) -> Iterator[str]:
    """The columns that a model uses, the gaps that were filled, and what could mislead."""
    cohort, weights = sample.cohort, sample.weights
    yield f"Covariates: {', '.join(each.name for each in encoding.covariates) or 'none'}."
    if about.markers != "ignored":
        yield f"Markers: {', '.join(each.term for each in encoding.markers) or 'none'}."
    for covariate in encoding.covariates:
        values, levels = as_numbers(cohort.patients[covariate.name]), covariate.levels
        known = ~np.isnan(values)
        if missing := int((~known).sum()):
            fill = levels[int(covariate.fill)] if levels else f"{covariate.fill:g}"
            yield f"Missing {covariate.name} ({missing:,} patients) was filled with {fill}."
        if not levels:
            yield from _wild(covariate.name, values[known], weights[known], logged=False)
    for marker in dict.fromkeys(each for each in encoding.markers if not each.levels):
        records = cohort.marker_records(marker.name)
        yield from _wild(marker.name, records.value, weights[records.owner], logged=marker.logged)
    if (weights != 1).any():
        yield (
            f"Weights count as patients: the standard errors are those of {weights.sum():,.0f}. "
            "Scale sampling weights to a mean of 1, and rely on the bootstrap's bands."
        )


def _wild(name: str, values: Floats, weights: Floats, *, logged: bool) -> Iterator[str]:
    """One typing slip, or a code such as 999 for "unknown", can flatten a column's effect."""
    scaled = np.log(values) if logged else values
    low, high = weighted_quantile(scaled, weights, np.array([0.05, 0.95]))
    beyond = np.maximum(scaled - high, low - scaled)
    if high > low and beyond.max() > WILD_WIDTHS * (high - low):
        usual = values[beyond <= 0]
        yield (
            f"Check {name}: it reaches {values[beyond.argmax()]:.3g}, while nine values in ten lie "
            f"from {usual.min():.3g} to {usual.max():.3g}. So wild a value can hide its effect; "
            "correct it, or leave it blank."
        )
