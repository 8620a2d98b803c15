"""The verdict, the headline figures and the report."""

from collections.abc import Mapping, Sequence

import pandas as pd
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.evaluation import Validation, verdict, wording
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.splits import EXTERNAL
from dynpred_core.reports.validation import validation_report
from dynpred_core.ui.tables import text_table
from dynpred_core.ui.widgets import card, download, escape, file_button, header, remembered
from dynpred_core.ui.workspace import Workspace

_BADGES = {
    "good": ":green-badge[:material/check_circle: {}]",
    "caution": ":orange-badge[:material/warning: {}]",
    "poor": ":red-badge[:material/block: {}]",
}


def show(result: Validation, workspace: Workspace, cohort: Cohort) -> str | None:
    """Returns the model that the verdict is about."""
    top, names, models = st.container(), list(result.kinds), workspace.models
    # A model from elsewhere is what the user came to test, and only it can be updated.
    foreign = [name for name in names if result.schemes[name] == EXTERNAL]
    best = verdict(result).model
    best = foreign[0] if foreign and best not in foreign else best
    with card("verdict"):
        with st.container(horizontal=True, vertical_alignment="center"):
            badge = st.empty()
            st.space("stretch")
            chosen = st.selectbox(
                "Verdict on",
                names,
                label_visibility="collapsed",
                width=200,
                **remembered(f"verdict-{names}-{best}", best or names[0]),
            )
            file_button(
                "Download the report",
                lambda: validation_report(result, cohort, models, chosen),
                "validation-report.html",
                mime="text/html",
                help="One file to print or send, with no patient rows.",
                icon=":material/description:",
            )
        found = verdict(result, chosen)
        badge.markdown(_BADGES[found.tone].format(found.advice), width="content")
        st.markdown("\n".join(f"- {escape(finding)}" for finding in found.findings))
    with top:
        header("Validation", found.headline, wording.design_in_words(result))
    heading = "Mean over the times" if len(result.landmarks) > 1 else "Model"
    measures(result.overall, {"model": heading}, wording.HEADLINE, "validation-summary")
    return found.model


def measures(
    cells: pd.DataFrame,
    keys: Mapping[str, str],
    names: Sequence[str],
    file: str,
    signed: bool = False,
) -> None:
    """A table of measures with their 95% intervals, then the reason for each marked cell."""
    meanings = {MEASURES[name].label: MEASURES[name].meaning for name in names}
    table = wording.measures_table(cells, keys, names, signed)
    with st.container(gap=None):
        text_table(table, "Measures with their 95% intervals", meanings)
        with st.container(horizontal=True, vertical_alignment="center"):
            reasons = wording.reasons(cells[cells["metric"].isin(names)])
            st.caption("  \n".join(map(escape, ["Brackets hold 95% intervals.", *reasons])))
            download(cells, file, "Numbers")
