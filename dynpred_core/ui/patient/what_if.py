"""What-ifs: changes to a copy of the record."""

import streamlit as st

from dynpred_core.models.contract import AnyModel
from dynpred_core.review.changes import changes
from dynpred_core.ui.patient.forms import Editor
from dynpred_core.ui.patient.state import Review
from dynpred_core.ui.widgets import card, escape


def what_if_panel(review: Review, model: AnyModel, today: float) -> None:
    with card("what-if"):
        if review.typed:
            st.caption("This is only supposing. What really happened goes under Edit the record.")
        Editor("what-if", review.case, review.token, [model], today, "Apply", review.suppose).show()


def what_if_banner(review: Review, lead: str = "What if: the record has been changed.") -> None:
    """What was changed and what came of it, for as long as a page shows an edited record."""
    with st.container(key="what-if-banner", horizontal=True, vertical_alignment="center"):
        with st.container(gap=None):
            st.markdown(f"**{escape(lead)}**")
            listed = "; ".join(changes(review.recorded, review.case)) or "No change"
            st.caption(escape(f"{listed}. This is an association, not the effect of a treatment."))
        st.button("Undo", icon=":material/undo:", on_click=review.undo)
        st.button("Back to the record", on_click=review.undo, args=(len(review.moves),))
