"""Which events a model counts, together or apart, and what it keeps of those before entry."""

from collections import Counter
from dataclasses import replace

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.models.design.columns import EntryFact, EventStream, Since
from dynpred_core.models.design.selection import periods, score_statistics
from dynpred_core.models.options import About, Options

MOST_DEFAULT_TYPES = 20
REPEATING_SHARE, LEAST_REPEATING = 0.02, 3  # of the patients who have a type at all
SAME_MEANING = 1.64  # the z of a type's link with the outcome, on the side of the strongest type's


def event_streams(
    about: About, cohort: Cohort, weights: Floats, options: Options, notes: list[str]
) -> tuple[EventStream, ...]:
    """One for each type; for a model of repeat events, one for the types that it pools."""
    if about.events == "ignored" or cohort.events.empty:
        return ()
    named = _named_types(cohort, options)
    if about.events == "required":
        pooled = named or _alike(cohort, weights, notes)
        if named is None and pooled and len(cohort.event_types) > 1:
            notes.append(f"The repeat events are: {listing(pooled)}.")
        return (_stream(cohort, pooled, options.events_since()),)
    types = named or _default_types(cohort, notes)
    return tuple(_stream(cohort, (name,), "ever") for name in types) or (
        _stream(cohort, None, "ever"),
    )


def earlier_events(cohort: Cohort, options: Options) -> list[EntryFact]:
    """For the kinds that would not otherwise see what happened before entry."""
    if cohort.events.empty:
        return []
    until = options.events_since()
    types = _named_types(cohort, options) or _default_types(cohort, [])
    return [
        EntryFact(
            name=f"log(1 + earlier {label})",
            label=f"log(1 + count before {until}), {label}",
            event_types=(label,) if types else None,
            until=until,
        )
        for label in types or [cohort.description.recurrent_event]
    ]


def repeating_types(cohort: Cohort) -> tuple[str, ...]:
    """Those that more than a stray patient has twice under observation."""

    def repeats(name: str) -> bool:
        stream = _stream(cohort, (name,), "entry")
        counts = stream.history(cohort, np.arange(len(cohort)), cohort.time).counts
        return bool(
            (counts > 1).sum() >= max(LEAST_REPEATING, REPEATING_SHARE * (counts > 0).sum())
        )

    return tuple(filter(repeats, cohort.event_types))


def records_events_before_entry(cohort: Cohort) -> bool:
    """Whether any event falls between time 0 and its patient's entry."""
    time, entry = cohort.events["time"].to_numpy(), cohort.follow_up.entry[cohort.event_owner]
    return bool(((time > 0) & (time <= just_after(entry))).any())


def _stream(cohort: Cohort, types: tuple[str, ...] | None, since: Since) -> EventStream:
    label = " or ".join(types or ()) or cohort.description.recurrent_event
    if types == cohort.event_types[:1] == cohort.event_types:  # other cohorts need no type column
        types = None
    stream = EventStream(label=label, types=types, since=since, most=limits.EVENTS_A_PATIENT.most)
    counts = stream.history(cohort, np.arange(len(cohort)), cohort.time).counts
    return replace(stream, most=int(counts.max()))


def _named_types(cohort: Cohort, options: Options) -> tuple[str, ...] | None:
    chosen = (options.event_type,) if isinstance(options.event_type, str) else options.event_type
    if unknown := [name for name in chosen or () if name not in cohort.event_types]:
        offered = ", ".join(cohort.event_types) or "none"
        raise DataError(f"The cohort has no event type '{unknown[0]}'. Its types: {offered}.")
    return chosen or None


def _default_types(cohort: Cohort, notes: list[str]) -> tuple[str, ...]:
    if not cohort.event_types:
        return ()
    counts = Counter(cohort.events["type"].dropna())
    commonest = sorted(counts, key=lambda name: (-counts[name], name))
    if rare := commonest[MOST_DEFAULT_TYPES:]:
        notes.append(f"Left out the rarest event types: {listing(rare)}.")
    return tuple(name for name in cohort.event_types if name in commonest[:MOST_DEFAULT_TYPES])


def _alike(cohort: Cohort, weights: Floats, notes: list[str]) -> tuple[str, ...] | None:
    """The repeating types that bear on the outcome as the most telling of them does."""
    repeating = repeating_types(cohort)
    if single := [name for name in cohort.event_types if name not in repeating]:
        notes.append(f"Left out {listing(single)}: such events do not repeat.")
    if len(repeating) < 2:
        return repeating or None
    patient, start, sets = periods(replace(cohort.follow_up, weight=weights), 12)
    counts = [cohort.event_records((name,)).until(patient, start).counts for name in repeating]
    links = score_statistics(sets, np.log1p(np.column_stack(counts)), weights[patient])
    strongest = np.abs(links).argmax()
    agrees = links * np.sign(links[strongest]) > SAME_MEANING
    agrees[strongest] = True
    if apart := [name for name, pooled in zip(repeating, agrees, strict=True) if not pooled]:
        notes.append(
            f"Left out {listing(apart)}: such events do not clearly bear on the outcome as "
            f"{repeating[strongest]} does. To count them together, name them in `event_type`."
        )
    return tuple(name for name in repeating if name not in apart)
