"""From tables and a settled layout to a cohort, with one account of all that was not used."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.units import convert
from dynpred_core.errors import DataError
from dynpred_core.reading import records, words
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.layout import TIMES, Layout, OpenQuestions, Question
from dynpred_core.reading.outcomes import entry_dates, follow_up
from dynpred_core.reading.settle import Tables, present
from dynpred_core.reading.source import Reading
from dynpred_core.reading.values import LARGE_SHARE


def assemble(layout: Layout, tables: Tables, title: str) -> tuple[Cohort, list[Question]]:
    """The cohort as it would be without its faulty rows, and the questions that these raise."""
    reading = Reading(layout, tables)
    limits.PATIENTS.check(len(reading.ids))
    reading.entry = entry_dates(reading)
    labels = {
        column.name or heading: table.columns[heading].label
        for table, heading, column in present(layout, tables, "covariate", "marker")
        if table.columns[heading].label and not isinstance(column.at, float)
    }
    description = Description(
        title=title,
        causes=dict(enumerate(layout.causes, start=1)),
        recurrent_event=layout.recurrent_event,
        labels=labels,
        layout=layout.to_json(),
        age_clock=layout.clock == "age",
    )
    try:
        given = _tables(reading)
        cohort = Cohort.from_tables(*given, layout.time_unit, description)
    except DataError:
        if reading.questions:  # the faults are the likelier cause
            raise OpenQuestions(tuple(reading.questions)) from None
        raise
    _weigh_losses(reading, cohort, *given[1:])
    _name_unused(reading, tables)
    repairs = (*reading.repairs, *cohort.repairs)
    cohort = cohort.ending_at(layout.ending_at) if layout.ending_at else cohort
    return replace(cohort, repairs=repairs), reading.questions


def _tables(reading: Reading) -> tuple[pd.DataFrame, Any, Any]:
    ids, unit = reading.ids, reading.layout.time_unit
    visits, events, covariates = (
        records.visits(reading),
        records.events(reading),
        records.covariates(reading),
    )
    spans = [
        np.full((2, len(ids)), np.nan)
        if table is None
        else extremes(table["id"].to_numpy(), table["time"].to_numpy(), len(ids))
        for table in (visits, events)
    ]
    ages = [
        covariates[name]
        for name in covariates
        if words.says_only(name, words.AGE, words.ENTRY | words.UNIT_WORDS)
    ]
    ends = [np.fmin.reduce(each.times(k)) for each, k in reading.columns("follow_up")]
    age = (
        np.asarray(ages[0]) * convert(1.0, "years", unit)
        if ages and ages[0].dtype == float
        else None
    )
    reading.ages_added = (
        reading.layout.clock == "age"
        and age is not None
        and min(ends, default=0) < np.fmin.reduce(age)
    )
    listed, columns = follow_up(reading, spans[0][0], np.fmax(spans[0][1], spans[1][1]))
    shift = np.zeros(len(ids))
    if (
        reading.ages_added and age is not None
    ):  # the files count from entry, and the cohort from birth
        reading.refuse(listed & np.isnan(age), "no age", "has no age")
        shift = np.nan_to_num(age)
        columns |= {"time": columns["time"] + shift, "entry": columns.get("entry", 0) + shift}
    fault = "has a death among their events, but not in their status"
    reading.refuse(
        listed & reading.listed_dead & (columns["status"] == 0),
        "a death but no status",
        fault,
        "the status stands",
    )
    text = "patients have faults, and would be set aside"
    if not reading.questions:
        reading.weigh(
            (listed & reading.faulty).sum(), listed.sum(), "many faults", text, 2 * LARGE_SHARE
        )

    def kept(table: pd.DataFrame | None) -> pd.DataFrame | None:
        if table is None:
            return None
        owner = table["id"].to_numpy()
        return table.assign(id=ids[owner], time=table["time"] + shift[owner])[
            ~reading.faulty[owner]
        ]

    patients = pd.DataFrame({"id": ids} | columns | covariates)
    return patients[listed & ~reading.faulty], kept(visits), kept(events)


def _weigh_losses(reading: Reading, cohort: Cohort, *given: pd.DataFrame | None) -> None:
    for noun, table in zip(("Visits", "Events"), given, strict=True):
        for repair in cohort.repairs if table is not None else ():
            if repair.action == "set aside" and repair.what.startswith(noun) and table is not None:
                what = repair.what.lower()
                reading.weigh(
                    len(repair.rows), len(table), what, f"rows are {what}, and would be set aside"
                )
    if not reading.layout.all_event_free:
        unfollowed, ended = cohort.time <= cohort.follow_up.entry, cohort.status > 0
        for among, noun in ((ended, "outcomes"), (np.ones_like(ended), "patients")):
            text = f"{noun} have no follow-up, and would be left out of fits"
            reading.weigh(
                (unfollowed & among).sum(),
                among.sum(),
                f"{noun} with no follow-up",
                text,
                LARGE_SHARE / 2,
            )


def _name_unused(reading: Reading, tables: Tables) -> None:
    layout, used = reading.layout, {source.table.name for source in reading.sources}
    here = {(table.name, heading) for table, heading, _ in present(layout, tables)}
    columns = [(own.name, k, each) for own, k, each in layout.columns() if own.used]
    lists = {
        "Tables that are not used": [
            {"table": name, "rows": len(table)}
            for name, table in tables.items()
            if name not in used
        ],
        "Columns that are not used": [
            {"table": table, "column": heading, "reason": each.reason}
            for table, heading, each in columns
            if each.role == "ignore" and each.reason and (table, heading) in here
        ],
        "Columns of the layout that the files lack": [
            {"table": table, "column": heading}
            for table, heading, each in columns
            if each.role != "ignore" and (table, heading) not in here
        ],
    }
    for what, rows in lists.items():
        reading.note(pd.DataFrame(rows), what, "left out")
    if layout.unit_assumed:
        rows = [{"table": each.table.name, "column": k} for each, k in reading.columns(*TIMES)]
        action = f"assumed by the layout to be in {layout.time_unit}; set the unit if they are not"
        reading.note(pd.DataFrame(rows), "Columns of times with no stated unit", action)
