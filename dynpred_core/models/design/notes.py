"""What a fitted model tells its user about the columns that it read."""

from collections.abc import Iterator, Sequence

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import as_numbers
from dynpred_core.cohort.wording import counted, exact
from dynpred_core.models.design.columns import Column
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.options import About


def data_notes(design: Design, sample: Sample, about: About) -> Iterator[str]:
    """The columns that a model uses, the gaps that were filled, and what could mislead."""
    cohort = sample.cohort

    def listed(columns: Sequence[Column]) -> str:
        label = cohort.description.label
        plain = {each.name for each in columns if not each.logged}  # an ensemble may have both
        names = dict.fromkeys(each.name for each in columns)
        labels = (label(name, unit=False) + " (log scale)" * (name not in plain) for name in names)
        return ", ".join(labels) or "none"

    yield f"Covariates: {listed(design.covariates)}."
    if about.markers != "ignored" and cohort.markers:
        yield f"Markers: {listed(design.markers)}."
    if any(fact.marker is None for fact in design.facts):
        yield "Events before entry count as history, each type for itself."
    for covariate in {each.name: each for each in design.covariates}.values():
        values, levels = as_numbers(cohort.patients[covariate.name]), covariate.levels
        known = ~np.isnan(values)
        if missing := int((~known).sum()):
            fill = levels[int(covariate.fill)] if levels else exact(covariate.fill)
            flagged = covariate.flags_missing or about.every_column
            action = "has an effect of its own" if flagged else f"was filled with {fill}"
            label = cohort.description.label(covariate.name, unit=False)
            yield f"Missing {label} ({counted(missing, 'patient')}) {action}."
        yield from _outlier_notes(covariate, values[known])
    for marker in design.markers:
        yield from _outlier_notes(marker, cohort.marker_records(marker.name).value)
    if late := int(np.count_nonzero(sample.follow_up.entry)):
        yield f"Patients who entered late ({late:,}) are at risk only from their entry."
    if sample.has_sampling_weights:
        yield (
            "Sampling weights count in the fit. Standard errors and bands are those of the "
            f"{len(sample):,} patients observed; AIC and BIC do not allow for the sampling."
        )
    if (sample.frequency != 1).any():
        yield (
            "Weights count as patients: the standard errors are those of "
            f"{sample.frequency.sum():,.0f}. Sampling weights go in 'sampling_weight'."
        )


def _outlier_notes(column: Column, values: Floats) -> Iterator[str]:
    for side, bound, furthest in (
        ("below", column.floor, values.min()),
        ("above", column.ceiling, values.max()),
    ):
        if np.isfinite(bound):
            yield (
                f"Check {column.label}: it reaches {exact(furthest)}, far {side} the other "
                f"values. The model takes anything {side} {exact(bound)} as {exact(bound)}."
            )
