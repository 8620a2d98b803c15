"""Patients beside a model's training data: what stops a run, and what is only worth knowing."""

import pandas as pd
import streamlit as st

from dynpred_core.cohort.wording import counted, sentence
from dynpred_core.models.batch import ABSENT
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.widgets import key, show_problem


def passes(comparison: pd.DataFrame, name: str) -> bool:
    """Whether nothing stops the run, or the user has accepted exactly these faults."""
    if not (faults := " ".join(comparison["message"][comparison["stops"]])):
        return True
    show_problem(f"{faults} The risks would be wrong. Correct the files, and give them again.")
    return st.checkbox(
        "The files are right: go on regardless",
        key=key(f"accept-{name}-{hash(faults):x}"),
        persist_state="session",
    )


def show_shifts(comparison: pd.DataFrame) -> None:
    if comparison.empty or (rows := comparison[comparison["finding"] != ""]).empty:
        return
    title = f"These patients differ from the training patients in {counted(len(rows), 'predictor')}"
    with st.expander(title, bool((rows["finding"] == ABSENT).any()), icon=":material/difference:"):
        shown = rows.assign(finding=rows["finding"].map(sentence))
        headings = {"label": "Predictor", "finding": "Finding", "training": "In training"}
        headings["here"] = "Here"
        text_table(shown[list(headings)].rename(columns=headings), "Differences from training")
