"""The evidence on what happens next: states, and events before the outcome."""

import streamlit as st

from dynpred_core.evaluation import Validation
from dynpred_core.evaluation.ahead_wording import ABOUT, ahead_tables
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.widgets import download, escape, section


def show_ahead(result: Validation) -> None:
    section("Is it right about what happens next?", f"{ABOUT} Brackets hold 95% intervals.")
    for title, table, notes in ahead_tables(result):
        st.markdown(f"**{escape(title)}**")
        text_table(table, title)
        for note in notes:
            st.caption(escape(note))
    with st.container(horizontal=True, horizontal_alignment="right"):
        if len(result.states):
            download(result.states, "validation-states", "States")
        download(result.next_events, "validation-next-events", "Events")
