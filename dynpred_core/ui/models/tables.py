"""Tables of estimates and of fit, with plain headings."""

import pandas as pd
import streamlit as st

from dynpred_core.ui.widgets import download

HEADINGS = {
    "part": "Part",
    "outcome": "Outcome",
    "label": "Term",
    "term": "Term",
    "model": "Model",
    "estimate": "Estimate",
    "se": "Standard error",
    "lower": "Lower 95%",
    "upper": "Upper 95%",
    "chi_square": "χ²",
    "p": "p",
    "r_hat": "R-hat",
    "ess": "Effective size",
    "parameters": "Parameters",
    "log_likelihood": "Log-likelihood",
    "aic": "AIC",
    "bic": "BIC",
    "aic_gap": "AIC above the best",
}
FORMATS = {"ess": "%.0f", "r_hat": "%.2f", "p": "%.2g", "chi_square": "%.2f"} | dict.fromkeys(
    ("log_likelihood", "aic", "bic", "aic_gap"), "%.1f"
)
ROWS_IN_VIEW = 20


def show_table(table: pd.DataFrame, name: str) -> None:
    shown = [column for column in HEADINGS if column in table]
    if "label" in shown:
        shown.remove("term")
    columns = {
        column: st.column_config.NumberColumn(
            HEADINGS[column], format=FORMATS.get(column, "%.4g"), alignment="right"
        )
        if table[column].dtype.kind in "if"
        else st.column_config.TextColumn(HEADINGS[column])
        for column in shown
    }
    with st.container(gap=None, horizontal_alignment="right"):
        st.dataframe(
            table[shown],
            column_config=columns,
            hide_index=True,
            placeholder="",
            height="content" if len(table) <= ROWS_IN_VIEW else 600,
        )
        download(table, name, "Table")


def estimates(summary: pd.DataFrame, name: str) -> None:
    st.caption("Effects on a hazard are log hazard ratios, for one unit of the term.")
    show_table(summary.drop(columns="spread"), name)
