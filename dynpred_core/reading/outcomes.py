"""Each patient's entry, follow-up time and status."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.errors import DataError
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.layout import CENSORED, DATE, RECURRENT, ROW_TIMES, UNKNOWN, Role
from dynpred_core.reading.source import Reading, Source
from dynpred_core.reading.statuses import status_values

TWO_OUTCOMES = "has two different outcomes. Keep one outcome a patient"
DELAYED = (
    "enters after time 0. Delayed entry is not supported: count time from each patient's entry, "
    "or leave such patients out"
)
ROUNDING = 1e-6  # of the longest time: intervals that miss each other by less do meet
SET_ASIDE = np.iinfo(np.int32).max  # the status of a patient whose outcome is unknown


def by_patient(source: Source, values: Floats) -> tuple[Floats, Floats]:
    return extremes(source.owner, values, len(source.reading.ids))


def one_each(source: Source, heading: str, values: Floats) -> Floats:
    lowest, highest = by_patient(source, values)
    fault = f"has two different values of '{heading}'. Keep one value, or endpoint, a patient"
    source.reading.refuse(lowest < highest, fault)
    return lowest


def entry_dates(reading: Reading) -> Floats | None:
    """The stated dates of entry, or else the start of the first interval, or the first visit."""
    roles: tuple[Role, ...] = ("entry", "start", "visit_time")
    for role in roles:
        dated = [(each, k) for each, k in reading.columns(role) if each.own.columns[k].unit == DATE]
        if not dated:
            continue
        if role == "entry":
            dates = [one_each(each, heading, each.days(heading)) for each, heading in dated]
        else:
            dates = [by_patient(each, each.days(heading))[0] for each, heading in dated]
        entry: Floats = np.fmin.reduce(dates)
        if role == "visit_time":
            action = "time is counted from the first visit"
            reading.note_patients(~np.isnan(entry), "Patients with no date of entry", action)
        return entry
    return None


def outcomes(reading: Reading, last_record: Floats) -> tuple[Bools, Floats, Ints]:
    """Who is in the cohort, and each patient's follow-up time and status."""
    listed = _listed(reading)
    _check_spellings(reading.ids, listed)
    if reading.entry is not None:
        reading.refuse(listed & np.isnan(reading.entry), "has no date of entry. Fill it in")
    _check_starts(reading)
    status, end = _statuses(reading), _last_contact(reading)
    status, end = _with_outcome_times(reading, status, end)
    if (status[listed] > 0).all() and (~listed).sum() > listed.sum() / 10 > 1:
        raise DataError(
            f"Everyone with a status had the outcome, and {(~listed).sum():,} other ids have none. "
            "Give the event-free patients a status and a follow-up time too, or remove them."
        )
    _note_ids(reading, listed)
    unknown = status == SET_ASIDE
    reading.note_patients(unknown, "Patients whose outcome is unknown", "set aside")
    listed &= ~unknown
    action = "taken as event-free"
    reading.note_patients(listed & np.isnan(status), "Patients with no status", action)
    open_ended = listed & np.isnan(end)
    reading.refuse(open_ended & (status > 0), "has an outcome but no time for it. Fill it in")
    action = "followed to their last visit or event"
    reading.note_patients(open_ended, "Event-free patients with no follow-up time", action)
    end = np.where(open_ended, np.fmax(last_record, 0), end)
    return listed, end, np.nan_to_num(status).astype(np.int64)


def _listed(reading: Reading) -> Bools:
    """The patients are those in the tables that the layout takes the outcome from."""
    layout, listed = reading.layout, np.zeros(len(reading.ids), dtype=bool)
    names = {own.name for own, *_ in layout.columns("follow_up")}
    names |= {own.name for own, _, each in layout.columns("status") if not each.only_recurrent}
    names = names or {own.name for own, *_ in layout.columns("stop", "entry", "outcome_time")}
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


def _note_ids(reading: Reading, listed: Bools) -> None:
    """Ids that only some tables have, and rows that are repeated in a table of patients."""
    for source in reading.sources:
        own, name = source.own, source.table.name
        rows = np.bincount(source.owner, minlength=len(listed))
        if own.having("marker", "test_name", "covariate") and not own.having("status", "follow_up"):
            reading.note_patients(listed & (rows == 0), f"Patients who are not in {name}", "kept")
        if not own.having(*ROW_TIMES):
            reading.note_patients(
                ~listed & (rows > 0), f"Ids in {name} with no follow-up", "set aside"
            )
            source.note(
                pd.Index(source.owner).duplicated(), None, "Repeated patient rows", "dropped"
            )


def _check_starts(reading: Reading) -> None:
    for source, heading in reading.columns("entry"):
        if source.own.columns[heading].unit != DATE:
            reading.refuse(source.owner[source.times(heading) > 0], DELAYED)
    for source, heading in reading.columns("start"):
        start, stop = source.times(heading), source.times(source.own.having("stop")[0])
        reading.refuse(by_patient(source, start)[0] > 0, DELAYED)
        reading.refuse(
            source.owner[stop < start],
            "has an interval that stops before it starts. Check its times",
        )
        order = np.lexsort((stop, start, source.owner))
        same = np.diff(source.owner[order]) == 0
        gap = np.where(same, start[order][1:] - stop[order][:-1], 0)
        slack, later = ROUNDING * np.fmax.reduce(stop, initial=0), order[1:]
        action = "follow-up is taken as unbroken"
        source.note(later[gap > slack], None, "Intervals that start after a hole", action)
        source.note(
            later[gap < -slack],
            None,
            "Intervals that overlap the one before",
            "the time counts once",
        )


def meanings_by_row(source: Source, heading: str, numbers: dict[str, float]) -> Floats:
    """The number of each row's meaning; NaN for a blank."""
    cells, meanings = source.table.columns[heading], source.own.columns[heading].meanings
    found = [numbers.get(meanings.get(value, ""), np.nan) for value in status_values(cells)]
    return np.array(found, dtype=float)[cells.codes]


def _statuses(reading: Reading) -> Floats:
    """A cause in one column outweighs "event-free" in another, but not in the same one."""
    codes = {name: float(code) for code, name in enumerate(reading.layout.causes, start=1)}
    codes |= {CENSORED: 0, RECURRENT: 0, UNKNOWN: SET_ASIDE}
    status = np.full(len(reading.ids), np.nan)
    by_heading: dict[str, Floats] = {}
    for source, heading in reading.columns("status"):
        if source.own.columns[heading].only_recurrent and reading.layout.causes:
            continue
        own = _patient_status(source, meanings_by_row(source, heading, codes))
        two_causes = (status > 0) & (own > 0) & (status != own)
        reading.refuse(
            two_causes | (np.abs(by_heading.setdefault(heading, own) - own) > 0), TWO_OUTCOMES
        )
        status = np.fmax(status, own)
    return status


def _patient_status(source: Source, codes: Floats) -> Floats:
    """An outcome stands on a patient's last row alone, or else on all of their rows."""
    reading, owner = source.reading, source.owner
    lowest, highest = by_patient(source, codes)
    reading.refuse(
        by_patient(source, np.where(codes > 0, codes, np.nan))[0] < highest, TWO_OUTCOMES
    )
    if timed := source.own.having(*ROW_TIMES):
        time = source.times(timed[0])
        ended = by_patient(source, np.where(codes > 0, time, np.nan))
        reading.refuse(owner[(codes == 0) & (time > ended[0][owner])], TWO_OUTCOMES)
        if not (ended[0] < ended[1]).any():
            return highest
    reading.refuse(lowest < highest, TWO_OUTCOMES)
    return highest


def _last_contact(reading: Reading) -> Floats:
    nobody = np.full(len(reading.ids), np.nan)
    stated = [one_each(each, k, each.times(k)) for each, k in reading.columns("follow_up")]
    rows = reading.columns("stop")
    if not reading.layout.has("follow_up", "stop", "outcome_time"):
        rows = [pair for pair in reading.columns(*ROW_TIMES) if pair[0].own.having("status")]
    end = np.fmax.reduce([nobody, *stated])
    last_row = np.fmax.reduce([nobody, *(by_patient(each, each.times(k))[1] for each, k in rows)])
    return np.asarray(np.where(np.isnan(end), last_row, end))


def _with_outcome_times(reading: Reading, status: Floats, end: Floats) -> tuple[Floats, Floats]:
    """The earliest dated outcome ends follow-up. A status, if there is one, must agree."""
    columns, layout = reading.columns("outcome_time"), reading.layout
    if not columns:
        return status, end
    times = np.array([one_each(each, heading, each.times(heading)) for each, heading in columns])
    first = np.fmin.reduce(times)
    dated = ~np.isnan(first)
    if all(column.only_recurrent for *_, column in layout.columns("status")):
        status = np.zeros(len(status))
    else:
        fault = f"has a time in '{columns[0][1]}', but no outcome in the status. Correct one"
        reading.refuse(dated & ~(status > 0), fault)
        undated = ~dated & (status > 0) & (status != SET_ASIDE)
        action = "placed at the end of follow-up"
        reading.note_patients(undated, "Outcomes with no time of their own", action)
    names = [each.own.columns[heading].name for each, heading in columns]
    if set(names) <= set(layout.causes):
        codes = np.array([layout.causes.index(name) + 1.0 for name in names])
        status = np.where(dated, codes[(times == first).argmax(axis=0)], status)
    action = "follow-up ends at the outcome"
    reading.note_patients(end > first, "Last contacts after the outcome", action)
    return status, np.where(dated, first, end)
