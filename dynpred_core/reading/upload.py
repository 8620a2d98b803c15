"""A user's files in memory, from which layouts are proposed and cohorts built."""

from dataclasses import replace
from os import PathLike
from typing import Unpack

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.errors import DataError
from dynpred_core.reading import records
from dynpred_core.reading.answers import (
    Answers,
    check_keywords,
    chosen_roles,
    with_answers,
    with_roles,
)
from dynpred_core.reading.draft import extremes
from dynpred_core.reading.files import File, content_of, file_name
from dynpred_core.reading.guess import guess_roles
from dynpred_core.reading.layout import OPEN, TIMES, Layout
from dynpred_core.reading.leaks import columns_to_avoid
from dynpred_core.reading.matching import fit_layout
from dynpred_core.reading.outcomes import entry_dates, outcomes
from dynpred_core.reading.settle import Span, checked_against, settle
from dynpred_core.reading.source import Reading
from dynpred_core.reading.tables import read_tables

SavedLayout = Layout | str | PathLike[str]  # a layout, its JSON, or the path of its JSON


def guess_layout(
    *files: File, layout: SavedLayout | None = None, **answers: Unpack[Answers]
) -> Layout:
    """How the files would be read. Its `questions` are what they leave open."""
    return Upload(*files).layout(layout, **answers)


def read_cohort(
    *files: File, layout: SavedLayout | None = None, **answers: Unpack[Answers]
) -> Cohort:
    """The cohort in one or more files. Every change to the data is listed in its `repairs`.

    Where the files are ambiguous, the `DataError` shows the keyword that answers, such as
    `status={1: "censored", 2: "death"}` or `time_unit="months"`.
    """
    upload = Upload(*files)
    return upload.cohort(upload.layout(layout, **answers))


class Upload:
    """The files are parsed once, however often the layout changes.

    `training` describes the cohort of a model that is to score these files.
    """

    def __init__(self, *files: File, training: Span | None = None) -> None:
        if not files:
            raise DataError("No file was given. Choose one or more.")
        self.tables = {table.name: table for table in read_tables(files)}
        self.title = file_name(files[0]).stem
        self.training = training

    def layout(self, saved: SavedLayout | None = None, **answers: Unpack[Answers]) -> Layout:
        check_keywords(answers)
        tables = list(self.tables.values())
        roles = chosen_roles(answers, [(each.name, k) for each in tables for k in each.columns])
        if saved is None:
            layout = guess_roles(tables, roles, answers.get("markers", ()))
        else:
            layout = with_roles(fit_layout(_loaded(saved), tables), roles)
        event_free = answers.get("all_event_free", layout.all_event_free)
        layout = settle(replace(layout, all_event_free=event_free), self.tables)
        if answers.keys() - {"roles", "markers", "all_event_free"}:
            layout = settle(with_answers(layout, answers), self.tables)
        return checked_against(layout, self.tables, self.training) if self.training else layout

    def cohort(self, layout: Layout) -> Cohort:
        """`layout` must come from this upload's `layout`."""
        if not any(len(table) for table in self.tables.values()):
            raise DataError("The files have a header but no rows. Export them again.")
        if questions := layout.questions:
            self.check_times(layout)
            raise DataError("\n".join(map(str, questions)))
        reading = Reading.of(layout, self.tables)
        limits.PATIENTS.check(len(reading.ids))
        _note_assumed_unit(reading)
        reading.entry = entry_dates(reading)
        cohort = Cohort.from_tables(*_tables(reading), layout.time_unit, self._description(layout))
        self._note_unused(reading)
        description = replace(cohort.description, avoid=columns_to_avoid(cohort, layout))
        return replace(cohort, description=description, repairs=(*reading.repairs, *cohort.repairs))

    def check_times(self, layout: Layout) -> None:
        """A blank id, or text in place of times, is better reported than the doubts it raises."""
        if layout.has(*TIMES):
            for source, heading in Reading.of(layout, self.tables).columns(*TIMES):
                if layout.time_unit == OPEN and not source.own.columns[heading].unit:
                    source.times(heading)

    def _description(self, layout: Layout) -> Description:
        labels = {
            column.name or heading: cells.label
            for own, heading, column in layout.columns("covariate", "marker")
            if own.name in self.tables
            and column.at is None
            and (cells := self.tables[own.name].columns.get(heading))
            and cells.label
        }
        return Description(
            title=self.title,
            causes=dict(enumerate(layout.causes, start=1)),
            recurrent_event=layout.recurrent_event,
            labels=labels,
            layout=layout.to_json(),
        )

    def _note_unused(self, reading: Reading) -> None:
        unused, absent = [], []
        for own, heading, column in reading.layout.columns():
            if own.name not in self.tables or heading not in self.tables[own.name].columns:
                absent += [(own.name, heading)] * (column.role != "ignore")
            elif column.role == "ignore" and column.reason:
                unused.append((own.name, heading, column.reason))
        reading.note(
            pd.DataFrame(unused, columns=["table", "column", "reason"]),
            "Columns that are not used",
            "left out",
        )
        reading.note(
            pd.DataFrame(absent, columns=["table", "column"]),
            "Columns of the layout that the files lack",
            "left out",
        )


def _note_assumed_unit(reading: Reading) -> None:
    if reading.layout.unit_assumed:
        columns = [(each.table.name, heading) for each, heading in reading.columns(*TIMES)]
        reading.note(
            pd.DataFrame(columns, columns=["table", "column"]),
            "Columns of times with no stated unit",
            f"assumed to be in {reading.layout.time_unit}; set the time unit if they are not",
        )


def _loaded(layout: SavedLayout) -> Layout:
    if isinstance(layout, Layout):
        return layout
    is_json = isinstance(layout, str) and layout.lstrip().startswith("{")
    return Layout.from_json(str(layout) if is_json else content_of(layout))


def _tables(reading: Reading) -> tuple[pd.DataFrame, pd.DataFrame | None, pd.DataFrame | None]:
    ids = reading.ids
    visits, events = records.visits(reading), records.events(reading)
    timed = [table for table in (visits, events) if table is not None]
    last_record = np.full(len(ids), np.nan)
    for table in timed:
        latest = extremes(table["id"].to_numpy(), table["time"].to_numpy(), len(ids))[1]
        last_record = np.fmax(last_record, latest)
        table["id"] = ids[table["id"].to_numpy()]
    listed, time, status = outcomes(reading, last_record)
    patients = pd.DataFrame(
        {"id": ids, "time": time, "status": status} | records.covariates(reading)
    )
    return patients[listed], visits, events
