"""From tables and a settled layout to a cohort, with one account of all that was not used."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.reading import records, words
from dynpred_core.reading.doubts import LARGE_SHARE, Question
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.layout import TIMES, Layout
from dynpred_core.reading.outcomes import entry_dates, late_entry, outcomes, stated
from dynpred_core.reading.settle import present
from dynpred_core.reading.source import Reading
from dynpred_core.reading.tables import Tables


def assemble(layout: Layout, tables: Tables, title: str) -> tuple[Cohort | None, list[Question]]:
    """The cohort as it would be without its faulty rows, and the questions that these raise."""
    reading = Reading(layout, tables)
    limits.PATIENTS.check(len(reading.ids))
    if not len(reading.ids):
        raise DataError("No row has a patient id. Fill them in, or choose another column.")
    reading.entry = entry_dates(reading)
    labels = {
        column.name or heading: table.columns[heading].label
        for table, heading, column in present(layout, tables, "covariate", "marker")
        if table.columns[heading].label and column.at is None
    }
    described = Description(
        title, dict(enumerate(layout.causes, 1)), layout.recurrent_event, labels
    )
    described = replace(described, layout=layout.to_json(), age_clock=layout.clock == "age")
    try:
        patients, visits, events = _tables(reading)
        cohort = Cohort.from_tables(patients, visits, events, layout.time_unit, described)
    except DataError:
        if reading.questions:  # the faults are the likelier cause
            return None, reading.questions
        raise
    for repair in (each for each in cohort.repairs if each.action == "set aside"):
        given = visits if repair.what.startswith("Visits") else events
        reading.weigh(len(repair.rows), len(given), repair.what, repair.action)
    unfollowed = (cohort.time <= cohort.follow_up.entry) & (not layout.all_event_free)
    for who, among in (("Outcomes", cohort.status > 0), ("The event-free", cohort.status == 0)):
        lost, what = int((unfollowed & among).sum()), f"{who} with no follow-up"
        reading.weigh(lost, int(among.sum()), what, "left out of fits", LARGE_SHARE / 2)
    _name_unused(reading, tables)
    repairs = (*reading.repairs, *cohort.repairs)
    cohort = cohort.ending_at(layout.ending_at) if layout.ending_at else cohort
    return replace(cohort, repairs=repairs), reading.questions


def _tables(reading: Reading) -> tuple[Any, Any, Any]:
    ids, clock = reading.ids, reading.layout.clock
    visits, events = records.visits(reading), records.events(reading)
    (first_visit, last_visit), (_, last_event) = (
        _span(each, len(ids)) for each in (visits, events)
    )
    listed, end, status = outcomes(reading, np.fmax(last_visit, last_event))
    covariates, entry = records.covariates(reading), late_entry(reading, listed)
    age = _age_at_zero(reading, covariates, end)
    reading.refuse(listed & np.isnan(age), "no age")
    if clock != "time 0" and np.isnan(entry).all() and not age.any():
        entry = np.fmin(first_visit, end)
    columns = {"id": ids, "time": end + age, "status": status, "entry": np.fmax(entry, 0) + age}
    reading.refuse(listed & (entry > just_after(end)), "an entry after the end of follow-up")
    if not (columns["entry"][listed] > 0).any():
        del columns["entry"]
    if reading.columns("sampling_weight"):
        columns["sampling_weight"] = weight = stated(reading, "sampling_weight", raw=True)
        reading.refuse(listed & ~(weight >= 0), "a blank or negative sampling weight")
    fault = "a death among the events, but not in the status"
    reading.refuse(listed & reading.dead_by_events & (status == 0), fault, keep="the status stands")
    if not reading.questions:  # a layout's standing answer must not empty a later export
        lost = int((listed & reading.faulty).sum())
        reading.weigh(lost, int(listed.sum()), "Patients with faults", "set aside", 2 * LARGE_SHARE)

    def kept(table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None:
            return None
        owner = table["id"].to_numpy()
        return table.assign(id=ids[owner], time=table["time"] + age[owner])[~reading.faulty[owner]]

    return pd.DataFrame(columns | covariates)[listed & ~reading.faulty], kept(visits), kept(events)


def _span(table: pd.DataFrame | None, patients: int) -> tuple[Floats, Floats]:
    if table is None:
        return extremes(np.empty(0, dtype=int), np.empty(0), patients)
    return extremes(table["id"].to_numpy(), table["time"].to_numpy(), patients)


def _age_at_zero(reading: Reading, covariates: dict[str, Any], end: Floats) -> Floats:
    """What to add to the files' times to make them ages: nothing, if they already are."""
    for name, values in covariates.items() if reading.layout.clock == "age" else ():
        if words.says(name, words.AGE) and values.dtype == float:
            age: Floats = values * convert(1.0, "years", reading.layout.time_unit)
            if np.mean(end < age) > 0.5:
                return age
    return np.zeros(len(end))


def _name_unused(reading: Reading, tables: Tables) -> None:
    layout, used = reading.layout, {source.table.name for source in reading.sources}
    idle = [{"table": name, "rows": len(tables[name])} for name in tables if name not in used]
    unused, absent, assumed = [], [], []
    for own, heading, column in (each for each in layout.columns() if each[0].used):
        row = {"table": own.name, "column": heading}
        if own.name not in tables or heading not in tables[own.name].columns:
            absent += [row] if column.role != "ignore" else []
        elif column.role == "ignore" and column.reason:
            unused.append(row | {"reason": column.reason})
        elif column.role in TIMES and layout.unit_assumed:
            assumed.append(row)
    reading.note(pd.DataFrame(idle), "Tables that are not used", "left out")
    reading.note(pd.DataFrame(unused), "Columns that are not used", "left out")
    reading.note(pd.DataFrame(absent), "Columns of the layout that the files lack", "left out")
    action = f"assumed by the layout to be in {layout.time_unit}; set the unit if they are not"
    reading.note(pd.DataFrame(assumed), "Columns of times with no stated unit", action)
