"""How a what-if differs from the record, in words, and whether it can be meant."""

from collections.abc import Iterable, Iterator

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.wording import number
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.review.wording import (
    change_in_words,
    event_name,
    name_of,
    value_in_words,
)


def changes(recorded: Case, edited: Case) -> list[str]:
    names, old, new = recorded.cohort.covariates, recorded.covariates, edited.covariates
    covariates = [
        f"{name_of(edited, names[at])}: {change_in_words(edited, names[at], old[at], new[at])}"
        for at in _differing(old, new)
    ]
    entry = [f"Entry at {moment(edited.entry, edited.cohort)}"] * (edited.entry != recorded.entry)
    return [*entry, *covariates, *_visits(recorded, edited), *_events(recorded, edited)]


def check_signs(recorded: Case, edited: Case, models: Iterable[AnyModel]) -> None:
    """Refuse a new value below zero, in a column where the training patients had none."""
    for design in (model.design for model in models):
        for column in (*design.covariates, *design.markers, *design.varying):
            new = np.setdiff1d(_values(edited, column.name), _values(recorded, column.name))
            if (new < 0).any() and column.lowest >= 0:
                raise DataError(
                    f"{name_of(edited, column.name)} cannot be {number(new[0])}: no patient that "
                    "the model learnt from had a value below zero."
                )


def _values(case: Case, name: str) -> Floats:
    return case.series(name)[1] if name in case.cohort.markers else np.array([case.covariate(name)])


def _visits(recorded: Case, edited: Case) -> Iterator[str]:
    before, after = (dict(zip(c.visit_times, c.values, strict=True)) for c in (recorded, edited))
    markers = recorded.cohort.markers
    for time in sorted(before | after):
        when = moment(time, recorded.cohort)
        if time not in after:
            yield f"Visit at {when} removed"
            continue
        old, new = before.get(time, np.full(len(markers), np.nan)), after[time]
        values = [
            f"{name_of(edited, markers[at])} "
            + (
                change_in_words(edited, markers[at], old[at], new[at])
                if time in before
                else value_in_words(edited, markers[at], new[at])
            )
            for at in _differing(old, new)
        ]
        if values:
            yield f"{'Visit' if time in before else 'New visit'} at {when}: {', '.join(values)}"


def _events(recorded: Case, edited: Case) -> Iterator[str]:
    before, after = ({*zip(c.event_times, c.event_types, strict=True)} for c in (recorded, edited))
    for time, type in sorted(before ^ after):
        what = "added" if (time, type) in after else "removed"
        yield f"{event_name(edited, type)} at {moment(time, edited.cohort)} {what}"


def _differing(old: Floats, new: Floats) -> Ints:
    return np.flatnonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
