"""Where a new patient's later visits and events are typed, or pasted from a spreadsheet."""

from dataclasses import dataclass
from typing import Self

import streamlit as st

from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.review.case import Case
from dynpred_core.review.typed_records import (
    DATE_FORMATS,
    Clock,
    today_of,
    with_events,
    with_visits,
)
from dynpred_core.ui.widgets import escape

MOST_LETTERS = 50_000


@dataclass(frozen=True)
class LaterRecords:
    style: str | None  # of the dates, if times are given as dates
    entry_date: str
    today: str
    visits: str
    events: str

    @classmethod
    def show(cls, cohort: Cohort, markers: list[str], reads_events: bool) -> Self:
        """Inside a form. These are plain text, so that no browser guesses at 1,5 or 03/04."""
        styles = {time_axis(cohort): None} | {f"Dates like {each}": each for each in DATE_FORMATS}
        visits = events = ""
        with st.expander("Since entry: today, visits and events", icon=":material/history:"):
            left, middle, right = st.columns(3, gap="xsmall", vertical_alignment="bottom")
            style = styles[left.selectbox("Times are given as", list(styles))]
            entry_date = middle.text_input("Date of entry", placeholder="if you give dates")
            today = right.text_input("Today", placeholder="the latest record")
            if markers:
                visits = st.text_area(
                    "Visits, one a line. Keep the headings that you need, or paste your own",
                    ", ".join(["when", *(f'"{k}"' if "," in k else k for k in markers)]) + "\n",
                    max_chars=MOST_LETTERS,
                )
            if reads_events:
                types, noun = cohort.event_types, cohort.description.recurrent_event
                typed = f", then a comma and its type ({', '.join(types[:20])})" * (len(types) > 1)
                events = st.text_area(
                    escape(f"Each {noun}, one a line: when{typed}"),
                    placeholder="none",
                    max_chars=MOST_LETTERS,
                )
        return cls(style, entry_date, today, visits, events)

    def added_to(self, case: Case) -> tuple[Case, float]:
        """The whole record, and today."""
        clock = Clock(case.cohort, case.entry, self.style, self.entry_date)
        case = with_events(with_visits(case, self.visits, clock), self.events, clock)
        return case, today_of(case, self.today, clock)
