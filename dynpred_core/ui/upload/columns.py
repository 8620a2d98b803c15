"""The role of each column, open to change."""

import re

import pandas as pd
import streamlit as st

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.layout import DATE, OPEN, ROLES, TIMES, Column, TableLayout
from dynpred_core.reading.tables import address
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import escape, key

_ROLE_NAMED = {label: role for role, label in ROLES.items()}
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
    cells = pending.upload.corrected(pending.layout)[own.name].columns
    shown = {heading: column for heading, column in own.columns.items() if heading in cells}
    widget = key(f"{pending.name}-roles-{own.name}-{pending.revision}")

    def store() -> None:
        for row, edits in st.session_state[widget]["edited_rows"].items():
            heading = list(shown)[int(row)]
            place = address(own.name, heading)
            if edits.get("Role"):
                pending.adder("roles", place)(_ROLE_NAMED[edits["Role"]])
            if edits.get("Unit"):
                pending.adder("units", place)(edits["Unit"])
            if name := (edits.get("Column") or "").strip():
                old = {new: old for old, new in pending.layout.rename.items()}
                pending.adder("rename", old.get(heading, heading))(name)

    rows = [
        (
            heading,
            ROLES.get(each.role),
            _unit(pending, each),
            _examples(cells[heading]),
            _note(each),
        )
        for heading, each in shown.items()
    ]
    st.data_editor(
        pd.DataFrame(rows, columns=["Column", "Role", "Unit", "First values", "Note"]),
        height="content" if len(rows) <= ROWS_IN_VIEW else "auto",
        hide_index=True,
        disabled=["First values", "Note"],
        placeholder="",
        column_config={
            "Column": st.column_config.TextColumn(width=160),
            "Role": st.column_config.SelectboxColumn(
                options=ROLES.values(), required=True, width=220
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
    st.caption("Double-click a name, a role or a unit to change it.")


def _unit(pending: Pending, column: Column) -> str | None:
    if column.role not in TIMES and not isinstance(column.at, float):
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
    if column.role == "endpoint":
        return f"{column.name} ends follow-up"
    if column.role == "test_unit" and column.name:
        return f"of {column.name}"
    if column.at:
        return f"{column.name} at {column.at}".strip()
    return column.reason or (f"read as {column.name}" if column.name else "")
