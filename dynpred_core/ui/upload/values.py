"""Corrections to a column's values: the order of its levels, and what each value stands for."""

import pandas as pd
import streamlit as st

from dynpred_core.reading.layout import OPEN
from dynpred_core.reading.settle import present
from dynpred_core.reading.values import levels_in
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import bound, key

MOST_CODES = 20  # a number with more values than this is not offered as a category
MOST_VALUES = 200


def categories(pending: Pending) -> None:
    layout = pending.layout
    offered = {name: each for name, each in layout.levels.items() if each and each != (OPEN,)}
    tables = pending.upload.corrected(layout)
    for table, heading, column in present(layout, tables, "covariate", "marker"):
        if 0 < table.columns[heading].distinct <= MOST_CODES:
            offered.setdefault(column.name or heading, levels_in(table.columns[heading]))
    if not offered:
        return
    with st.expander("Categories and their order", icon=":material/sort:"):
        st.caption("A covariate's first level is its reference. A marker's run from low to high.")
        name = st.selectbox("Column", offered, key=key(f"{pending.name}-category"), width=400)
        store = pending.adder("levels", name)
        levels = [level for level in layout.levels.get(name, ()) if level != OPEN]
        st.toggle(
            "A category, not a number",
            **bound(f"{pending.name}-levelled", bool(levels), lambda on: store(offered[name] * on)),
        )
        if levels:
            st.multiselect(
                "Levels in order",
                levels,
                help="Remove a level to send it to the end.",
                **bound(f"{pending.name}-levels", levels, lambda new: store(new or levels)),
            )


def recoding(pending: Pending) -> None:
    """Of a long column of numbers or dates, only the words are listed."""
    layout = pending.layout
    columns = {
        layout.rename.get(heading, heading): (heading, cells)
        for table in pending.upload.tables.values()
        for heading, cells in table.columns.items()
    }
    with st.expander("Merge or recode values", icon=":material/edit:"):
        st.caption(
            "Give two values one name to merge them. Type “missing” for no value, or “lowest” for "
            "a result too low to measure."
        )
        name = st.selectbox(
            "Column to recode", columns, key=key(f"{pending.name}-recoded"), width=400
        )
        heading, cells = columns[name]
        listed = ~cells.is_number | (len(cells.texts) <= MOST_VALUES)
        table = pd.DataFrame({"Value": cells.texts.to_pylist(), "Rows": cells.counts})[listed]
        table = table.sort_values("Rows", ascending=False, kind="stable").head(MOST_VALUES)
        known = layout.recode.get(heading, {}) | layout.recode.get(name, {})
        widget = key(f"{pending.name}-recode-{name}-{pending.revision}")

        def store() -> None:
            for row, edits in st.session_state[widget]["edited_rows"].items():
                value = table["Value"].iloc[int(row)]
                pending.adder("recode", name, value)(edits["Read as"] or value)

        read_as = [known.get(value, None) for value in table["Value"]]
        st.data_editor(
            table.assign(
                **{"Read as": pd.array(["missing" if k == "" else k for k in read_as], "string")}
            ),
            hide_index=True,
            disabled=["Value", "Rows"],
            placeholder="",
            width=600,
            key=widget,
            on_change=store,
        )


def ending_events(pending: Pending) -> None:
    """An outcome such as "relapse or death"."""
    types = ending = list(pending.layout.ending_at)
    if not pending.layout.questions:
        types = [*ending, *pending.cohort().event_types]
    if types:
        st.multiselect(
            "Events that also end follow-up",
            types,
            placeholder="None",
            help="The first of them becomes an outcome, as in “death or relapse”.",
            width=400,
            **bound(f"{pending.name}-ending", ending, pending.adder("ending_at")),
        )
