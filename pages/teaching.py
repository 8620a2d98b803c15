"""How do these methods behave?"""

import streamlit as st

from dynpred_core.teaching import LESSONS
from dynpred_core.ui.teaching import lessons, studies
from dynpred_core.ui.teaching.state import choice

STUDIES = "Papers' studies"

topic = st.pills(
    "Lesson",
    [*LESSONS, STUDIES],
    required=True,
    label_visibility="collapsed",
    **choice("topic", next(iter(LESSONS))),
)
if topic in LESSONS:
    lessons.show(LESSONS[topic])
else:
    studies.show()
