"""Each patient's time 0, entry, follow-up time and status."""

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Labels
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.errors import DataError
from dynpred_core.reading.doubts import Option
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.layout import CENSORED, RECURRENT, ROW_TIMES, UNKNOWN
from dynpred_core.reading.source import Reading, Source
from dynpred_core.reading.statuses import GENERIC

TWO_OUTCOMES = "two different outcomes"
ROUNDING = 1e-6  # of the longest time: intervals that miss each other by less do meet
SET_ASIDE = np.iinfo(np.int32).max  # the status of a patient whose outcome is unknown
LIFETIME = 120  # years


def by_patient(source: Source, values: Floats) -> tuple[Floats, Floats]:
    return extremes(source.owner, values, len(source.reading.ids))


def one_each(source: Source, heading: str, values: Floats) -> Floats:
    lowest, highest = by_patient(source, values)
    source.reading.refuse(lowest < highest, f"two different values of '{heading}'")
    return lowest


def stated(reading: Reading, role: str, *, raw: bool = False) -> Floats:
    """Each patient's value in the columns with this role; NaN if there is none."""
    read = Source.raw if raw else Source.times
    values = [one_each(each, name, read(each, name)) for each, name in reading.columns(role)]
    return np.asarray(np.fmax.reduce([np.full(len(reading.ids), np.nan), *values]))


def entry_dates(reading: Reading) -> Floats | None:
    """The stated dates of entry, or else the start of the first interval, or the first visit."""
    if any(each.dated(heading) for each, heading in reading.columns("entry")):
        return stated(reading, "entry", raw=True)
    for roles in (["start"], ["visit_time", "marker_time"]):
        if dated := [(each, k) for each, k in reading.columns(*roles) if each.dated(k)]:
            entry: Floats = np.fmin.reduce([by_patient(each, each.raw(k))[0] for each, k in dated])
            if "start" not in roles:
                action = "time is counted from the first visit"
                reading.note_patients(~np.isnan(entry), "Patients with no date of entry", action)
            return entry
    return None


def outcomes(reading: Reading, last_record: Floats) -> tuple[Bools, Floats, Floats]:
    """Who is in the cohort, and each patient's follow-up time and status."""
    listed, learning = _listed(reading), not reading.layout.all_event_free
    _check_spellings(reading.ids, listed)
    if reading.entry is not None:
        reading.refuse(listed & np.isnan(reading.entry), "no date of entry")
    status, end = _with_outcome_times(reading, listed, _statuses(reading), _last_contact(reading))
    _note_ids(reading, listed, status)
    reading.note_patients(status == SET_ASIDE, "Patients whose outcome is unknown", "set aside")
    listed &= status != SET_ASIDE
    free, open_ended = listed & (status == 0), listed & np.isnan(end)
    reading.note_patients(
        listed & np.isnan(status), "Patients with no status", "taken as event-free"
    )
    reading.refuse(open_ended & (status > 0), "an outcome but no time for it")
    reading.refuse(open_ended & free & np.isnan(last_record) & learning, "no follow-up time")
    among = (
        free if learning and reading.columns("follow_up") and (open_ended & free).any() else None
    )
    what, last = "Event-free patients with no follow-up time", np.fmax(last_record, 0)
    reading.note_patients(open_ended, what, "followed to their last visit or event", among)
    end = np.where(open_ended, last, end)
    if reading.entry is not None:  # a date with no time of day lasts all day
        per_unit = DAYS_IN[reading.layout.time_unit]
        day, latest = (np.round(reading.entry + each * per_unit, 6) for each in (end, last))
        end = np.where((day % 1 == 0) & (np.floor(latest) == day), np.fmax(last, end), end)
    _check_possible(reading, np.where(listed, end, np.nan))
    return listed, end, np.nan_to_num(status)


def _check_possible(reading: Reading, end: Floats) -> None:
    days, today = end * DAYS_IN[reading.layout.time_unit], pd.Timestamp.now().timestamp() / 86_400
    years = days / DAYS_IN["years"]
    reading.refuse(end < 0, "a negative follow-up time")
    reading.refuse(years > LIFETIME, "a follow-up longer than a lifetime")
    if reading.entry is not None:
        odd = years > max(LIFETIME / 2, 4 * np.quantile(np.nan_to_num(years), 0.9))
        reading.refuse(odd, "a follow-up far longer than the others'", keep="kept as it is")
        shifted = np.mean(reading.entry > today) > 0.5  # on purpose, to hide who the patients are
        future = (reading.entry + days > today + 1) & ~shifted
        reading.refuse(future, "a follow-up to a date in the future", keep="kept as it is")


def late_entry(reading: Reading, listed: Bools) -> Floats:
    """When each patient came under observation, if the files say; else NaN."""
    entry = stated(reading, "late_entry")
    if reading.columns("late_entry"):
        reading.refuse(listed & np.isnan(entry), "no time of entry", keep="followed from time 0")
    for source, heading in reading.columns("start"):
        start, stop = source.times(heading), source.times(source.own.having("stop")[0])
        entry = np.fmin(entry, by_patient(source, start)[0])
        reading.refuse(source.owner[stop < start], "an interval that stops before it starts")
        order = np.lexsort((stop, start, source.owner))
        gap = np.where(np.diff(source.owner[order]) == 0, start[order][1:] - stop[order][:-1], 0)
        again = (gap < 0) & (np.diff(start[order]) == 0) & (np.diff(stop[order]) == 0)
        if 3 * again.sum() > len(start):
            raise DataError(
                "Each interval has several rows, as with one row a transition. Give each patient "
                "one row, with a time and a 0/1 flag for each type of event."
            )
        slack, later = ROUNDING * np.fmax.reduce(stop, initial=0), order[1:]
        for rows, what, action in (
            (later[gap > slack], "start after a hole", "follow-up is taken as unbroken"),
            (later[gap < -slack], "overlap the one before", "the time counts once"),
        ):
            source.note(rows, None, f"Intervals that {what}", action)
            reading.weigh(len(rows), len(start), f"Intervals that {what}", action)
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
            what, again = f"Ids in {name} with no follow-up", pd.Index(source.owner).duplicated()
            reading.note_patients(~listed & here, what, "set aside", here)
            source.note(again, None, "Repeated patient rows", "dropped")
    lost, ended = int((status[~listed] > 0).sum()), int((status > 0).sum())
    reading.weigh(lost, ended, "Outcomes of ids with no follow-up", "set aside", share=0)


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
        reading.refuse((two & (vague[0] == vague[1])) | restated, TWO_OUTCOMES)
        status = np.where(two, np.where(vague[0], own, status), np.fmax(status, own))
    return status


def _patient_status(source: Source, codes: Floats) -> Floats:
    """An outcome stands on a patient's last row alone, or else on all of their rows."""
    reading, owner, ended = source.reading, source.owner, np.where(codes > 0, 1, np.nan)
    lowest, highest = by_patient(source, codes)
    reading.refuse(by_patient(source, codes * ended)[0] < highest, TWO_OUTCOMES)
    if timed := source.own.having(*ROW_TIMES if source.lists_events else ("stop", "visit_time")):
        time = source.times(timed[0])
        first, last = by_patient(source, time * ended)
        reading.refuse(owner[(codes == 0) & (time > first[owner])], TWO_OUTCOMES)
        if not (first < last).any():
            return highest
    reading.refuse(lowest < highest, TWO_OUTCOMES)
    return highest


def _last_contact(reading: Reading) -> Floats:
    rows, end = reading.columns("stop"), stated(reading, "follow_up")
    if not reading.layout.has("follow_up", "stop", "outcome_time"):
        rows = [k for k in reading.columns(*ROW_TIMES, "marker_time") if k[0].own.having("status")]
    last_row = np.fmax.reduce([end, *(by_patient(each, each.times(k))[1] for each, k in rows)])
    return np.asarray(np.where(np.isnan(end), last_row, end))


def _with_outcome_times(
    reading: Reading, listed: Bools, status: Floats, end: Floats
) -> tuple[Floats, Floats]:
    """The earliest dated outcome ends follow-up. A status, if there is one, must agree."""
    columns, causes = reading.columns("outcome_time"), reading.layout.causes
    if not columns:
        return status, end
    times = np.array([one_each(each, heading, each.times(heading)) for each, heading in columns])
    first, heading = np.fmin.reduce(times), columns[0][1]
    dated = ~np.isnan(stated(reading, "outcome_time", raw=True))  # even with no date of entry
    names = [each.own.columns[name].name for each, name in columns]
    codes = np.array([causes.index(name) + 1.0 if name in causes else np.nan for name in names])
    if all(column.only_recurrent for *_, column in reading.layout.columns("status")):
        status = np.zeros(len(status))
    else:
        fault = f"a time in '{heading}', but no outcome in the status"
        unheeded = Option(f"Go by the status, and ignore '{heading}'", "roles", {heading: "ignore"})
        reading.refuse(listed & dated & ~(status > 0), fault, unheeded, keep="the outcome counts")
        expected = np.isin(status, codes) | ((status == 1) & (len(causes) == 1))
        fault, keep = f"an outcome, but no time in '{heading}'", "placed at the last contact"
        reading.refuse(expected & ~dated & ~np.isnan(end), fault, keep=keep)
    named = codes[(times == first).argmax(axis=0)]
    status = np.where(dated, np.where(np.isnan(named), np.fmax(status, 1), named), status)
    action = "follow-up ends at the outcome"
    reading.note_patients(end > first, "Last contacts after the outcome", action)
    return status, np.where(dated, first, end)
