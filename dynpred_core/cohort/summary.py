"""A cohort in words and in a baseline table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.cohort.wording import counted, number, sentence

MOST_LEVELS = 12


def outcome_sentence(cohort: Cohort) -> str:
    """How follow-up ended, in one line."""
    events = ", ".join(
        f"{name} in {np.sum(cohort.status == code):,}"
        for code, name in cohort.description.causes.items()
    )
    rest = f"{np.sum(cohort.status == 0):,} event-free at last contact"
    if censored := cohort.description.censored_causes:
        rest += f", or censored at {' or '.join(censored)}"
    return f"{counted(len(cohort), 'patient')}: {events and events + '; '}{rest}."


def outcome_names(cohort: Cohort) -> dict[int, str]:
    """A distinct heading for each status that some patient has."""
    names: dict[int, str] = {}
    rest = " or ".join(["event-free", *cohort.description.censored_causes])
    for code, name in {0: rest, **cohort.description.causes}.items():
        heading = sentence(name)
        if code in cohort.status:
            names[code] = f"{heading} ({code})" if heading in names.values() else heading
    return names


def baseline_table(cohort: Cohort) -> pd.DataFrame:
    """Median (quartiles) or count (% of those known), for everyone and by outcome, as text."""
    groups = {"All": np.ones(len(cohort), dtype=bool)}
    groups |= {name: cohort.status == code for code, name in outcome_names(cohort).items()}
    rows = [["Patients", *(f"{chosen.sum():,}" for chosen in groups.values()), ""]]
    for label, values, levels in _characteristics(cohort):
        rows += _rows(label, values, levels, list(groups.values()))
    return pd.DataFrame(rows, columns=["Characteristic", *groups, "Missing"])


def _characteristics(cohort: Cohort) -> Iterator[tuple[str, Floats, tuple[str, ...]]]:
    label = cohort.description.label
    follow_up = cohort.follow_up
    if follow_up.enters_late:
        yield f"{time_axis(cohort)}, at entry", follow_up.entry, ()
    yield f"Follow-up ({cohort.time_unit})", follow_up.duration, ()
    if (follow_up.weight != 1).any():
        yield "Sampling weight", follow_up.weight, ()
    for name in cohort.covariates:
        yield label(name), as_numbers(cohort.patients[name]), levels_of(cohort.patients[name])
    for name in cohort.markers:
        records = cohort.marker_records(name)
        first = records.first(records.value, np.nan)
        yield f"{label(name)}, first value", first, levels_of(cohort.visits[name])
    if len(cohort.events):
        several = len(cohort.event_types) > 1
        for name in cohort.event_types[:MOST_LEVELS] if several else [_event_name(cohort)]:
            events = cohort.event_records((name,) if several else None)
            earlier = events.until(np.arange(len(cohort)), follow_up.entry).counts
            if earlier.any():
                yield f"{sentence(name)} by entry", np.sign(earlier) * 1.0, ("none", "any")
            later = events.counts - earlier
            if later.max() > 1:
                yield f"{sentence(name)} in follow-up, a patient", later * 1.0, ()
            else:
                yield f"{sentence(name)} in follow-up", later * 1.0, ("none", "any")


def _event_name(cohort: Cohort) -> str:
    name = (*cohort.event_types, cohort.description.recurrent_event)[0]
    return "repeat events" if name == "event" else name


def _rows(
    label: str, values: Floats, levels: tuple[str, ...], groups: list[Bools]
) -> list[list[str]]:
    known = ~np.isnan(values)
    missing, parts = f"{np.sum(~known):,}", [values[known & chosen] for chosen in groups]
    if len(levels) > MOST_LEVELS:
        return [[label, *(f"{len(np.unique(part)):,} categories" for part in parts), missing]]
    shown = {1: levels[1]} if len(levels) == 2 else dict(enumerate(levels))
    if not levels and known.any() and np.isin(values[known], (0, 1)).all():
        shown = {1: "1"}
    if not shown:
        return [[label, *map(_quartiles, parts), missing]]
    return [
        [f"{label}: {level}", *(_share(part == code) for part in parts), missing]
        for code, level in shown.items()
    ]


def _quartiles(values: Floats) -> str:
    if not len(values):
        return "–"
    found = np.quantile(values, [0.5, 0.25, 0.75])
    if values.min() >= 1900 and values.max() < 2100:  # calendar years take no comma
        return "{:.0f} ({:.0f} to {:.0f})".format(*found)
    places = max(0, 2 - int(np.floor(np.log10(max(found[2] - found[1], abs(found[0]) / 100) or 1))))
    return "{} ({} to {})".format(*map(number, found.round(places)))


def _share(chosen: Bools) -> str:
    return f"{chosen.sum():,} ({chosen.mean():.0%})" if len(chosen) else "–"
