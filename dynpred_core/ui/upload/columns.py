"""The role of each column and the order of each category, all open to change."""

import re

import pandas as pd
import streamlit as st

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.layout import DATE, OPEN, TIMES, Column, Role, TableLayout, address
from dynpred_core.reading.levels import levels_in
from dynpred_core.reading.settle import present
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import bound, escape, key

ROLES: dict[Role, str] = {
    "id": "Patient id",
    "follow_up": "End of follow-up",
    "status": "Status",
    "outcome_time": "Time of the outcome, if any",
    "entry": "Entry",
    "birth": "Date of birth",
    "visit_time": "Time of the visit",
    "start": "Start of the interval",
    "stop": "End of the interval",
    "event_time": "Time of a repeat event",
    "event_type": "Type of repeat event",
    "test_name": "Name of the test",
    "test_value": "Result of the test",
    "test_unit": "Unit of the test",
    "covariate": "Baseline covariate",
    "marker": "Repeated marker",
    "ignore": "Not used",
}
_ROLE_NAMED = {label: role for role, label in ROLES.items()}
MOST_CODES = 20  # a number with more values than this is not offered as a category
ROWS_IN_VIEW = 30
EXAMPLE_LETTERS = 32


def column_roles(pending: Pending) -> None:
    tables = [own for own in pending.layout.tables if own.name in pending.upload.tables]
    for own in sorted(tables, key=lambda own: not own.used):
        rows = len(pending.upload.tables[own.name])
        size = f"{rows:,} {'row' if rows == 1 else 'rows'}"
        title = f"{own.name}: {size if own.used else 'not used'}"
        with st.expander(escape(title), expanded=own.used, icon=":material/table:"):
            _editor(pending, own)


def _editor(pending: Pending, own: TableLayout) -> None:
    cells = pending.upload.tables[own.name].columns
    shown = {heading: column for heading, column in own.columns.items() if heading in cells}
    widget = key(f"{pending.name}-roles-{own.name}-{pending.revision}")

    def store() -> None:
        for row, edits in st.session_state[widget]["edited_rows"].items():
            place = address(own.name, list(shown)[int(row)])
            if edits.get("Role"):
                pending.add("roles", {place: _ROLE_NAMED[edits["Role"]]})
            if edits.get("Unit"):
                pending.add("units", {place: edits["Unit"]})

    rows = [
        (heading, ROLES[each.role], _unit(pending, each), _examples(cells[heading]), _note(each))
        for heading, each in shown.items()
    ]
    st.data_editor(
        pd.DataFrame(rows, columns=["Column", "Role", "Unit", "First values", "Note"]),
        height="content" if len(rows) <= ROWS_IN_VIEW else "auto",
        hide_index=True,
        disabled=["Column", "First values", "Note"],
        placeholder="",
        column_config={
            "Column": st.column_config.TextColumn(width=160),
            "Role": st.column_config.SelectboxColumn(
                options=ROLES.values(), required=True, width=170
            ),
            "Unit": st.column_config.SelectboxColumn(
                options=[*DAYS_IN, DATE], help="Of a time", width=80
            ),
            "First values": st.column_config.TextColumn(width=245),
            "Note": st.column_config.TextColumn(width=230),
        },
        key=widget,
        on_change=store,
    )
    st.caption("Double-click a role or a unit to change it.")


def _unit(pending: Pending, column: Column) -> str | None:
    if column.role not in TIMES and column.at is None:
        return None
    return (column.unit or pending.layout.time_unit).strip(OPEN) or None


def _examples(cells: Cells) -> str:
    """Up to three values, and no more than fit their column."""
    texts = cells.texts[:5].filter(~cells.blank[:5]).to_pylist()[:3]
    short = [re.sub(r"([.,]\d{3})\d{2,}$", r"\1…", " ".join(text.split())) for text in texts]
    while len(short) > 1 and len("; ".join(short)) > EXAMPLE_LETTERS:
        short.pop()
    return re.sub(rf"(.{{{EXAMPLE_LETTERS - 1}}})..+", r"\1…", "; ".join(short))


def _note(column: Column) -> str:
    if isinstance(column.at, float):
        return f"{column.name} at time {column.at:g}"
    if column.role == "test_unit" and column.name:
        return f"of {column.name}"
    if column.at:
        return f"{column.name} at {column.at}"
    return column.reason or (f"read as {column.name}" if column.name else "")


def categories(pending: Pending) -> None:
    layout = pending.layout
    offered = {name: levels for name, levels in layout.levels.items() if levels}
    for table, heading, column in present(layout, pending.upload.tables, "covariate", "marker"):
        if 0 < table.columns[heading].distinct <= MOST_CODES:
            offered.setdefault(column.name or heading, levels_in(table.columns[heading]))
    if not offered:
        return
    with st.expander("Categories and their order", icon=":material/sort:"):
        st.caption("A covariate's first level is its reference. A marker's run from low to high.")
        name = st.selectbox("Column", offered, key=key(f"{pending.name}-category"), width=400)
        store, levels = pending.adder("levels", name), layout.levels.get(name, ())
        st.toggle(
            "A category, not a number",
            **bound(f"{pending.name}-levelled", bool(levels), lambda on: store(offered[name] * on)),
        )
        if levels:
            st.multiselect(
                "Levels in order",
                levels,
                help="Remove a level to send it to the end.",
                **bound(f"{pending.name}-levels", list(levels), lambda new: store(new or levels)),
            )
