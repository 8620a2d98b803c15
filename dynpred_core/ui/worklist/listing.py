"""The list itself: its filters, its table, and the way through to a patient."""

from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import counted, percent
from dynpred_core.review.case import Case
from dynpred_core.review.cautions import ZERO_RISK
from dynpred_core.review.risks import Forecaster
from dynpred_core.ui.patient.state import Review, open_patient, open_review
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import caution_list, download, escape, go_to, key, remembered, section
from dynpred_core.ui.worklist.new_file import list_token

MOST_SHOWN, MOST_REASONS = 1_000, 3
TRENDS = {"rising": "↗ Rising", "steady": "→ Steady", "falling": "↘ Falling"}
NO_NEWS = "No news"
NOTES = ["Exactly zero", "Out of range"]
ORDERS = {
    "Highest risk": "risk",
    "Largest rise": "news",
    "Longest since a visit": "since_last_visit",
}


def answer(table: pd.DataFrame | None, forecaster: Forecaster, unit: str) -> tuple[str, str]:
    """The page's first line, and its second."""
    if table is None:
        return "Scoring the patients…", ""
    scored = table[table["risk"].notna()]
    question = forecaster.question(unit)
    if table.empty:
        return "Nobody here is still event-free.", ""
    if scored.empty:
        return f"This model gives nobody here a risk of {question}.", "The reasons are below."
    detail = f"Each of {len(table):,} event-free patients is scored from their own last contact."
    if len(scored) < len(table):
        detail = (
            f"{len(scored):,} of {len(table):,} event-free patients are scored, each from their "
            "own last contact. The rest are listed below, with the reason."
        )
    if rising := (scored["trend"] == "rising").sum():
        detail += f" The latest news raised the risk for {rising:,}."
    first, risk = scored["id"].iloc[0], percent(scored["risk"].iloc[0])
    return f"Patient {first} has the highest risk of {question}: {risk}.", detail


def show_scored(table: pd.DataFrame, cohort: Cohort, has_trends: bool) -> None:
    scored = table[table["risk"].notna()]
    if scored.empty:
        return
    rows = _filtered(scored)
    _risk_table(rows, cohort, has_trends)
    with st.container(horizontal=True, vertical_alignment="center"):
        shown = f"Showing {min(len(rows), MOST_SHOWN):,} of {len(scored):,}"
        st.caption(f"{shown}, with times in {cohort.time_unit}. Click an id to open that patient.")
        with st.container(horizontal=True, width="content"):
            download(rows, "worklist filtered", "All that match (CSV)")
            download(table, "worklist", "Everyone (Excel)", excel=True)
    if (scored["risk"] == 0).any():
        caution_list([ZERO_RISK])


def _filtered(scored: pd.DataFrame) -> pd.DataFrame:
    def kept(name: str, default: object) -> dict[str, Any]:
        """A filter belongs to its list: on a new file it could hide patients unnoticed."""
        return remembered(f"{name}-{list_token()}", default)

    with st.container(horizontal=True, vertical_alignment="bottom"):
        text = st.text_input("Find a patient", icon=":material/search:", **kept("find", ""))
        least = st.number_input("Risk of at least (%)", 0, 100, step=5, **kept("least", 0))
        trend = st.selectbox("Trend", ["Any", *TRENDS.values()], **kept("trend", "Any"))
        order = st.selectbox("Order", list(ORDERS), **kept("order", next(iter(ORDERS))))
    rows: pd.DataFrame = scored[100 * scored["risk"] + 0.5 >= least]
    if text.strip():
        rows = rows[rows["id"].astype(str).str.contains(text.strip(), case=False, regex=False)]
    if trend != "Any":
        rows = rows[rows["trend"].map(TRENDS) == trend]
    return rows.sort_values(ORDERS[order], ascending=False, kind="stable")


def _risk_table(rows: pd.DataFrame, cohort: Cohort, has_trends: bool) -> None:
    shown, unit, column = rows.iloc[:MOST_SHOWN], cohort.time_unit.capitalize(), st.column_config
    course = 100 * shown[["earlier_risk", "previous_risk", "risk"]].to_numpy()
    cells: dict[str, Any] = {
        "risk": shown["risk"],
        "chance": shown["risk"].map(percent),
        "interval": [
            "" if np.isnan(lower) else f"{percent(lower)} to {percent(upper)}"
            for lower, upper in zip(shown["risk_lower"], shown["risk_upper"], strict=True)
        ],
        "note": np.select([shown["risk"] == 0, shown["outside_range"]], NOTES, ""),
        "unknown": shown["unknown"],
        "course": [risks[~np.isnan(risks)].round().tolist() for risks in course],
        "trend": shown["trend"].map(TRENDS).fillna(NO_NEWS if has_trends else ""),
        "news": (100 * shown["news"]).round(1) + 0.0,
        "since": shown["since_last_visit"],
        "landmark": shown["landmark"],
    }
    time, (followed, meaning) = _time_format(cohort), _last_contact(cohort)
    columns = {
        # The bar sorts the rows, and the words beside it are the headline's: never 0% or 100%.
        "risk": column.ProgressColumn("Risk", format=" ", min_value=0, max_value=1, width=64),
        "chance": column.TextColumn(""),
        "interval": column.TextColumn("95% interval"),
        "course": column.LineChartColumn(
            "Course", y_min=0, y_max=100, width=56, help="The risk two visits ago, one, and now"
        ),
        "trend": column.TextColumn(
            "Trend",
            help="Whether the latest visit or event moved the risk by 3 points or more. The mere "
            "passing of time does not count",
        ),
        "news": column.NumberColumn(
            "By", format="%+.1f", help="Percentage points by which that news moved the risk"
        ),
        "since": column.NumberColumn(
            "Since visit",
            format=time,
            help=f"{unit} from the latest visit or event to the last contact",
        ),
        "landmark": column.NumberColumn(followed, format=time, help=meaning),
        "note": column.TextColumn(
            "Note", help="Out of range: a value lies outside what the model learnt from"
        ),
    }
    columns["unknown"] = column.TextColumn(
        "Unknown", width=110, help="The predictors that this patient has no value for"
    )
    for name in ("interval", "note", "unknown"):
        if not any(cells[name]):
            del cells[name]
    _table("worklist", shown, cells, columns, cohort)


def show_unscored(table: pd.DataFrame, cohort: Cohort) -> None:
    rows = table[table["risk"].isna()]
    if rows.empty:
        return
    shown, followed = rows.iloc[:MOST_SHOWN], _last_contact(cohort)[1]
    section(
        f"{counted(len(rows), 'patient')} without a risk",
        "A missing risk is not a low risk. A shorter window may reach more of these patients.",
    )
    reasons, cells = rows["reason"].value_counts(), {"landmark": shown["landmark"]}
    for reason, count in reasons.head(MOST_REASONS).items():
        st.markdown(f"**{counted(count, 'patient')}.** " * (len(reasons) > 1) + escape(reason))
    if len(reasons) > 1:
        cells["Reason"] = shown["reason"].str.split(r"\. ").str[0]
    times = st.column_config.NumberColumn(followed, format=_time_format(cohort), alignment="left")
    _table("unscored", shown, cells, {"landmark": times}, cohort)


def _last_contact(cohort: Cohort) -> tuple[str, str]:
    """A short heading for the time of the last contact, and a full one."""
    unit = cohort.time_unit.capitalize()
    if cohort.description.age_clock:
        return "Age", "Age at the last contact"
    if cohort.follow_up.enters_late:
        return "Last contact", f"{unit} from time 0 to the last contact"
    return "Followed", f"{unit} from entry to the last contact"


def _time_format(cohort: Cohort) -> str:
    longest = cohort.time.max()
    return "%.0f" if longest > 100 else "%.1f" if longest > 2 else "%.2g"


def _table(
    name: str, rows: pd.DataFrame, cells: dict[str, Any], columns: dict[str, Any], cohort: Cohort
) -> None:
    """A click on an id opens that patient at their last contact.

    The grid's buttons take no keys, and its selection follows the keyboard's focus. So a selected
    row is only offered, by a button below.
    """
    table = pd.DataFrame({"Patient": rows["id"].astype(str), **cells})
    # Clicks and selections are positions, so they must not outlive the order of the rows.
    order = pd.util.hash_pandas_object(rows["id"].reset_index(drop=True)).sum()
    ids = st.column_config.ButtonColumn(
        alignment="left", key=(click := key(f"{name}-id-{order:x}"))
    )
    selected = st.dataframe(
        table,
        hide_index=True,
        column_config={"Patient": ids, **columns},
        placeholder="",
        on_select="rerun",
        selection_mode="single-cell",
        key=key(f"{name}-{order:x}"),
        alt="Patients who are still event-free",
    )["selection"]["cells"]
    if clicked := st.session_state.get(click):
        _open(cohort, rows, clicked.row)
    for row, _ in selected:
        if st.button(escape(f"Open patient {rows['id'].iloc[row]}"), type="primary"):
            _open(cohort, rows, row)


def _open(cohort: Cohort, rows: pd.DataFrame, row: int) -> None:
    id, today = rows["id"].iloc[row], rows["landmark"].iloc[row]
    if cohort is current().source:
        open_patient(cohort, id, today)
    else:
        name = f"Patient {id} of the new file"
        open_review(Review(None, name, [Case.of(cohort, id)], today, (today,)))
    go_to("patient")
