"""Each patient's time 0, entry, follow-up time and status."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels, just_after
from dynpred_core.cohort.units import DAYS_IN, convert
from dynpred_core.errors import DataError
from dynpred_core.reading.dates import today
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.layout import CENSORED, RECURRENT, ROW_TIMES, UNKNOWN, Option
from dynpred_core.reading.source import Reading, Source
from dynpred_core.reading.statuses import GENERIC

TWO_OUTCOMES = "two outcomes", "has two different outcomes"
ROUNDING = 1e-6  # of the longest time: intervals that miss each other by less do meet
SET_ASIDE = np.iinfo(np.int32).max  # the status of a patient whose outcome is unknown
LIFETIME = 120  # years


def by_patient(source: Source, values: Floats) -> tuple[Floats, Floats]:
    return extremes(source.owner, values, len(source.reading.ids))


def one_each(source: Source, heading: str, values: Floats) -> Floats:
    lowest, highest = by_patient(source, values)
    source.reading.refuse(
        lowest < highest, "two values", f"has two different values of '{heading}'"
    )
    return lowest


def stated(reading: Reading, role: str, *, raw: bool = False) -> Floats:
    """Each patient's value in the columns with this role; NaN if there is none."""
    read = Source.raw if raw else Source.times
    values = [
        one_each(each, heading, read(each, heading)) for each, heading in reading.columns(role)
    ]
    return np.asarray(np.fmax.reduce([np.full(len(reading.ids), np.nan), *values]))


def entry_dates(reading: Reading) -> Floats | None:
    """The stated dates of entry, or else the start of the first interval, or the first visit."""
    if any(each.dated(heading) for each, heading in reading.columns("entry")):
        return stated(reading, "entry", raw=True)
    for roles in (["start"], ["visit_time", "marker_time"]):
        if dated := [(each, k) for each, k in reading.columns(*roles) if each.dated(k)]:
            entry: Floats = np.fmin.reduce([by_patient(each, each.raw(k))[0] for each, k in dated])
            action = "time is counted from the first visit"
            reading.note_patients(
                ~np.isnan(entry) & ("start" not in roles), "Patients with no date of entry", action
            )
            return entry
    return None


def follow_up(
    reading: Reading, first: Floats, last: Floats
) -> tuple[Bools, dict[str, Floats | Ints]]:
    """Who is in the cohort, and their follow-up, given the times of each one's first visit and last record."""
    layout, listed = reading.layout, _listed(reading)
    _check_spellings(reading.ids, listed)
    if reading.entry is not None:
        reading.refuse(listed & np.isnan(reading.entry), "no date of entry", "has no date of entry")
    status, end = _with_outcome_times(reading, listed, _statuses(reading), _last_contact(reading))
    _note_ids(reading, listed, status)
    reading.note_patients(status == SET_ASIDE, "Patients whose outcome is unknown", "set aside")
    listed &= status != SET_ASIDE
    reading.note_patients(
        listed & np.isnan(status), "Patients with no status", "taken as event-free"
    )
    open_ended = listed & np.isnan(end)
    reading.refuse(open_ended & (status > 0), "no time", "has an outcome but no time for it")
    unfollowed = open_ended & (status == 0) & np.isnan(last) & (not layout.all_event_free)
    reading.refuse(unfollowed, "no time", "has no follow-up time")
    if reading.columns("follow_up") and not layout.all_event_free:
        text = "event-free patients have no follow-up time, and would end at their last visit"
        reading.weigh(
            (open_ended & (status == 0) & ~reading.faulty).sum(),
            (status == 0).sum(),
            "last row",
            text,
        )
    action = "followed to their last visit or event"
    reading.note_patients(open_ended, "Event-free patients with no follow-up time", action)
    end = np.where(
        open_ended, np.fmax(last, 0), _to_the_last_record(reading, end, np.fmax(last, 0))
    )
    columns: dict[str, Floats | Ints] = {
        "time": end,
        "status": np.nan_to_num(status).astype(np.int64),
    }
    _check_possible(reading, np.where(listed, end, np.nan))
    if (entry := _late_entry(reading, first, end, listed))[listed].any():
        columns["entry"] = entry
    if reading.columns("sampling_weight"):
        columns["sampling_weight"] = weight = stated(reading, "sampling_weight", raw=True)
        reading.refuse(
            listed & ~(weight >= 0), "no weight", "has a blank or negative sampling weight"
        )
    return listed, columns


def _to_the_last_record(reading: Reading, end: Floats, last: Floats) -> Floats:
    """A date with no time of day lasts all day, so it cannot precede that day's records."""
    if reading.entry is None:
        return end
    per_day = convert(1.0, "days", reading.layout.time_unit)
    day, latest = (np.round(reading.entry + each / per_day, 6) for each in (end, last))
    return np.where((day % 1 == 0) & (np.floor(latest) == day), np.fmax(last, end), end)


def _check_possible(reading: Reading, end: Floats) -> None:
    reading.refuse(end < 0, "a negative follow-up", "has a negative follow-up time")
    years = end * DAYS_IN[reading.layout.time_unit] / DAYS_IN["years"]
    if (endless := years > LIFETIME).any():
        fault = f"has a follow-up of {years[endless][0]:,.0f} years, which is over a lifetime"
        reading.refuse(endless, "an impossible follow-up", fault)
    if (
        reading.entry is not None and np.mean(reading.entry > today()) < 0.5
    ):  # else shifted for privacy
        future = reading.entry + years * DAYS_IN["years"] > today() + 1
        reading.refuse(
            future, "a future date", "is followed to a date in the future", "kept as it is"
        )


def _late_entry(reading: Reading, first_visit: Floats, end: Floats, listed: Bools) -> Floats:
    entry = stated(reading, "late_entry")
    if reading.columns("late_entry"):
        reading.refuse(
            listed & np.isnan(entry),
            "no late entry",
            "has no time of entry",
            "followed from time 0",
        )
    for source, heading in reading.columns("start"):
        start, stop = source.times(heading), source.times(source.own.having("stop")[0])
        entry = np.fmin(entry, by_patient(source, start)[0])
        reading.refuse(
            source.owner[stop < start],
            "a reversed interval",
            "has an interval that stops before it starts",
        )
        order = np.lexsort((stop, start, source.owner))
        gap = np.where(np.diff(source.owner[order]) == 0, start[order][1:] - stop[order][:-1], 0)
        slack, later = ROUNDING * np.fmax.reduce(stop, initial=0), order[1:]
        for rows, what, action in (
            (later[gap > slack], "start after a hole", "follow-up is taken as unbroken"),
            (later[gap < -slack], "overlap the one before", "the time counts once"),
        ):
            source.note(rows, None, f"Intervals that {what}", action)
            reading.weigh(
                len(rows), len(start), f"intervals that {what}", f"intervals {what}, so {action}"
            )
    on_own_clock = reading.layout.clock == "age" and not reading.ages_added
    if (reading.layout.clock == "first visit" or on_own_clock) and np.isnan(entry).all():
        entry = np.fmin(first_visit, end)
        reading.note_patients(
            listed & np.isnan(first_visit), "Patients with no visit", "never at risk"
        )
    entry = np.fmax(entry, 0)
    reading.refuse(
        listed & (entry > just_after(end)), "entry after exit", "enters after their follow-up ends"
    )
    return entry


def _listed(reading: Reading) -> Bools:
    """The patients are those in the tables that the layout takes the outcome from."""
    layout, listed = reading.layout, np.zeros(len(reading.ids), dtype=bool)
    names = {own.name for own, *_ in layout.columns("follow_up")}
    names |= {own.name for own, _, each in layout.columns("status") if not each.only_recurrent}
    names = names or {own.name for own, *_ in layout.columns("stop", "entry")}
    for source in reading.sources:
        listed[source.owner] |= source.table.name in names or not names
    return listed


def _check_spellings(ids: Labels, listed: Bools) -> None:
    """Ids are labels, but an unknown `7` beside a patient `007` is probably that patient."""
    if listed.all() or ids.dtype.kind == "i":
        return
    loose = pd.Series(ids).str.casefold().str.replace(r"^0+|\s|\.0$", "", regex=True)
    if len(strays := np.flatnonzero(~listed & loose.isin(loose[listed]))):
        patient = ids[listed & (loose == loose[strays[0]])][0]
        raise DataError(
            f"The id '{ids[strays[0]]}' has no follow-up, but '{patient}' has. Write "
            "ids alike in every table, with the same leading zeros, spaces and letter case."
        )


def _note_ids(reading: Reading, listed: Bools, status: Floats) -> None:
    """Ids that only some tables have, and rows that are repeated in a table of patients."""
    for source in reading.sources:
        own, name = source.own, source.table.name
        here = np.bincount(source.owner, minlength=len(listed)) > 0
        if own.having("marker", "test_name", "covariate") and not own.having("status", "follow_up"):
            reading.note_patients(listed & ~here, f"Patients who are not in {name}", "kept")
        if not (own.having("stop", "visit_time", "marker_time") or source.lists_events):
            reading.note_patients(~listed & here, f"Ids in {name} with no follow-up", "set aside")
            source.note(
                pd.Index(source.owner).duplicated(), None, "Repeated patient rows", "dropped"
            )
            text = f"ids in '{name}' have no status or follow-up, and would be set aside"
            reading.weigh((~listed & here).sum(), here.sum(), f"other ids in {name}", text)
    text = "outcomes are of ids with no follow-up, and would be set aside"
    reading.weigh((~listed & (status > 0)).sum(), (status > 0).sum(), "other outcomes", text, 0)


def _statuses(reading: Reading) -> Floats:
    """Between columns, a cause outweighs "event-free", and a named cause outweighs plain death."""
    codes = {name: float(code) for code, name in enumerate(reading.layout.causes, start=1)}
    plain = [codes[name] for name in ("death", GENERIC) if name in codes]
    codes |= {CENSORED: 0, RECURRENT: 0, UNKNOWN: SET_ASIDE}
    status = np.full(len(reading.ids), np.nan)
    by_heading: dict[str, Floats] = {}
    for source, heading in reading.columns("status"):
        if source.own.columns[heading].only_recurrent and reading.layout.causes:
            continue
        own = _patient_status(source, source.meanings(heading, codes))
        vague, two = np.isin([status, own], plain), (status > 0) & (own > 0) & (status != own)
        restated = np.abs(by_heading.setdefault(heading, own) - own) > 0
        reading.refuse((two & (vague[0] == vague[1])) | restated, *TWO_OUTCOMES)
        status = np.where(two, np.where(vague[0], own, status), np.fmax(status, own))
    return status


def _patient_status(source: Source, codes: Floats) -> Floats:
    """An outcome stands on a patient's last row alone, or else on all of their rows."""
    reading, owner = source.reading, source.owner
    lowest, highest = by_patient(source, codes)
    reading.refuse(
        by_patient(source, np.where(codes > 0, codes, np.nan))[0] < highest, *TWO_OUTCOMES
    )
    if (
        timed := source.own.having("stop", "visit_time")
        or source.own.having("event_time")[: source.lists_events]
    ):
        time = source.times(timed[0])
        ended = by_patient(source, np.where(codes > 0, time, np.nan))
        reading.refuse(owner[(codes == 0) & (time > ended[0][owner])], *TWO_OUTCOMES)
        if not (ended[0] < ended[1]).any():
            return highest
    reading.refuse(lowest < highest, *TWO_OUTCOMES)
    return highest


def _last_contact(reading: Reading) -> Floats:
    rows, end = reading.columns("stop"), stated(reading, "follow_up")
    if not reading.layout.has("follow_up", "stop", "outcome_time"):
        rows = [
            pair
            for pair in reading.columns(*ROW_TIMES, "marker_time")
            if pair[0].own.having("status")
        ]
    last_row = np.fmax.reduce([end, *(by_patient(each, each.times(k))[1] for each, k in rows)])
    return np.asarray(np.where(np.isnan(end), last_row, end))


def _with_outcome_times(
    reading: Reading, listed: Bools, status: Floats, end: Floats
) -> tuple[Floats, Floats]:
    """The earliest dated outcome ends follow-up. A status, if there is one, must agree."""
    columns, layout = reading.columns("outcome_time"), reading.layout
    if not columns:
        return status, end
    times = np.array([one_each(each, heading, each.times(heading)) for each, heading in columns])
    filled = [by_patient(each, each.raw(heading))[0] for each, heading in columns]
    first, dated, heading = np.fmin.reduce(times), ~np.isnan(filled).all(axis=0), columns[0][1]
    if all(column.only_recurrent for *_, column in layout.columns("status")):
        status = np.zeros(len(status))
    else:
        fault = f"has a time in '{heading}', but no outcome in the status"
        unheeded = Option(f"Go by the status, and ignore '{heading}'", "roles", {heading: "ignore"})
        keep = "the outcome counts, at that time"
        reading.refuse(
            listed & dated & ~(status > 0), "an outcome but no status", fault, keep, unheeded
        )
        undated = ~dated & (status > 0) & (status != SET_ASIDE) & ~np.isnan(end)
        fault, keep = f"has an outcome, but no time in '{heading}'", "placed at the last contact"
        if len(layout.causes) == len({each.own.columns[k].name for each, k in columns}):
            reading.refuse(undated, "an undated outcome", fault, keep)
        else:  # the causes with no column of their own end at the last contact
            reading.note_patients(undated, "Outcomes with no time of their own", keep)
    names = [each.own.columns[heading].name for each, heading in columns]
    codes = np.array(
        [layout.causes.index(k) + 1.0 if k in layout.causes else np.nan for k in names]
    )
    named = codes[(times == first).argmax(axis=0)]
    status = np.where(dated, np.where(np.isnan(named), np.fmax(status, 1), named), status)
    reading.note_patients(
        end > first, "Last contacts after the outcome", "follow-up ends at the outcome"
    )
    return status, np.where(dated, first, end)
