"""The list itself: its filters, its table, and the way through to a patient."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import duration
from dynpred_core.review.case import Case
from dynpred_core.review.headline import in_hundred, percent
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.patient.pickers import remembered
from dynpred_core.ui.patient.state import Review, open_patient, open_review
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import download, escape, go_to, key, section

MOST_SHOWN, MOST_REASONS = 1_000, 3
TRENDS = {"rising": "↗ Rising", "steady": "→ Steady", "falling": "↘ Falling", "mixed": "↕ Mixed"}
ORDERS = {
    "Highest risk": "risk",
    "Largest rise": "change",
    "Longest since a visit": "since_last_visit",
}


def answer(table: pd.DataFrame | None, forecaster: Forecaster, unit: str) -> tuple[str, str]:
    """The page's first line, and its second."""
    if table is None:
        return "Scoring the patients…", ""
    scored = table[table["risk"].notna()]
    question = f"{forecaster.outcome} within {duration(forecaster.window, unit)}"
    if table.empty:
        return "Nobody here is still event-free.", ""
    if scored.empty:
        return f"This model gives nobody here a risk of {question}.", "The reasons are below."
    detail = f"Each of {len(table):,} event-free patients is scored from their own last contact."
    if len(scored) < len(table):
        detail = (
            f"That is among the {len(scored):,} of {len(table):,} event-free patients who can be "
            "scored from their own last contact; the rest are listed below, with the reason."
        )
    if rising := (scored["trend"] == "rising").sum():
        detail += f" The risk is rising for {rising:,}."
    first, risk = scored["id"].iloc[0], percent(scored["risk"].iloc[0])
    return f"Patient {first} has the highest risk of {question}: {risk}.", detail


def show_scored(table: pd.DataFrame, cohort: Cohort) -> None:
    scored = table[table["risk"].notna()]
    if scored.empty:
        return
    rows = _filtered(scored)
    _risk_table(rows, cohort)
    with st.container(horizontal=True, vertical_alignment="center"):
        shown = min(len(rows), MOST_SHOWN)
        st.caption(f"Showing {shown:,} of {len(scored):,}. Click a row to open that patient.")
        download(rows, "worklist filtered", "All that match (CSV)")
        download(table, "worklist", "Everyone (Excel)", excel=True)


def _filtered(scored: pd.DataFrame) -> pd.DataFrame:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Find a patient", icon=":material/search:", **remembered("find", ""))
        least = st.number_input("Risk of at least (%)", 0, 100, step=5, **remembered("least", 0))
        trend = st.selectbox("Trend", ["Any", *TRENDS.values()], **remembered("trend", "Any"))
        order = st.selectbox("Order", list(ORDERS), **remembered("order", next(iter(ORDERS))))
    rows: pd.DataFrame = scored[100 * scored["risk"] + 0.5 >= least]
    if text.strip():
        rows = rows[rows["id"].astype(str).str.contains(text.strip(), case=False, regex=False)]
    if trend != "Any":
        rows = rows[rows["trend"].map(TRENDS) == trend]
    return rows.sort_values(ORDERS[order], ascending=False, kind="stable")


def _risk_table(rows: pd.DataFrame, cohort: Cohort) -> None:
    shown, unit, column = rows.iloc[:MOST_SHOWN], cohort.time_unit, st.column_config
    course = 100 * shown[["earlier_risk", "previous_risk", "risk"]].to_numpy()
    cells = {
        "risk": np.floor(100 * shown["risk"] + 0.5),
        "interval": [
            "" if np.isnan(lower) else f"{in_hundred(lower)} to {in_hundred(upper)}%"
            for lower, upper in zip(shown["risk_lower"], shown["risk_upper"], strict=True)
        ],
        "course": [risks[~np.isnan(risks)].round().tolist() for risks in course],
        "trend": shown["trend"].map(TRENDS),
        "change": (100 * shown["change"]).round() + 0.0,
        "since": shown["since_last_visit"],
        "landmark": shown["landmark"],
        "note": np.where(shown["outside_range"], "Out of range", ""),
    }
    time = _time_format(cohort)
    columns = {
        "risk": column.ProgressColumn("Risk", format="%d%%", min_value=0, max_value=100, width=130),
        "interval": column.TextColumn("95% interval"),
        "course": column.LineChartColumn(
            "Course", y_min=0, y_max=100, width=70, help="The risk two visits ago, one, and now"
        ),
        "trend": column.TextColumn(
            "Trend", help="A move of 3 points or more since either of the last two visits"
        ),
        "change": column.NumberColumn(
            "Change", format="%+d", help="Percentage points since the visit before the latest"
        ),
        "since": column.NumberColumn(
            f"{unit.capitalize()} since visit",
            format=time,
            help="From the latest visit or event to the last contact",
        ),
        "landmark": column.NumberColumn(f"{unit.capitalize()} followed", format=time),
        "note": column.TextColumn("Note", help="A value lies outside the training range"),
    }
    _table("worklist", shown, cells, columns, cohort)


def show_unscored(table: pd.DataFrame, cohort: Cohort) -> None:
    rows = table[table["risk"].isna()]
    if rows.empty:
        return
    shown, followed = rows.iloc[:MOST_SHOWN], f"{cohort.time_unit.capitalize()} followed"
    section(
        f"{len(rows):,} without a risk",
        "A missing risk is not a low risk. A shorter window may reach more of these patients.",
    )
    for reason, count in rows["reason"].value_counts().head(MOST_REASONS).items():
        st.markdown(f"**{count:,}:** {escape(reason)}")
    cells = {"landmark": shown["landmark"], "Reason": shown["reason"].str.split(r"\. ").str[0]}
    columns = {"landmark": st.column_config.NumberColumn(followed, format=_time_format(cohort))}
    _table("unscored", shown, cells, columns, cohort)


def _time_format(cohort: Cohort) -> str:
    longest = cohort.time.max()
    return "%.0f" if longest > 100 else "%.1f" if longest > 2 else "%.2g"


def _table(
    name: str, rows: pd.DataFrame, cells: dict[str, Any], columns: dict[str, Any], cohort: Cohort
) -> None:
    """A click on a row opens that patient at their last contact."""
    table = pd.DataFrame({"Patient": rows["id"], **cells})
    # A selection is a position, so it must not outlive the order of the rows.
    order = pd.util.hash_pandas_object(rows["id"].reset_index(drop=True)).sum()
    clicked = st.dataframe(
        table,
        hide_index=True,
        column_config={"Patient": st.column_config.Column(alignment="left"), **columns},
        placeholder="",
        on_select="rerun",
        selection_mode="single-cell",
        key=key(f"{name}-{order:x}"),
        alt="Patients who are still event-free",
    )["selection"]["cells"]
    if clicked:
        _open(cohort, rows["id"].iloc[clicked[0][0]], rows["landmark"].iloc[clicked[0][0]])


def _open(cohort: Cohort, id: Any, today: float) -> None:
    if cohort is current().source:
        open_patient(cohort, id, today)
    else:
        name = f"Patient {id} of the new file"
        open_review(Review(None, name, [Case.of(cohort, id)], today, (today,)))
    go_to("patient")
