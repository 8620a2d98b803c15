"""The sidebar's cards of running jobs, and the poll that redraws the page when a job has news.

A poll must never overlap the drawing of a page. If it arrives as a run ends, Streamlit discards
what that run has yet to send, which would leave an old risk beside new controls. So the poll is
started after everything else, and belongs to one drawing: Streamlit turns away an earlier one's.
"""

import secrets

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dynpred_core.ui.jobs import Job, Jobs
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import escape, polling

POLL_SECONDS = 0.8


def follow(jobs: Jobs, collected: int) -> None:
    """The last step of a run. `collected` is `jobs.collected` as it was when the page began."""
    bars = {job: _card(name, job) for name, job in jobs.running().items()}
    if not bars and jobs.collected == collected:
        return

    def poll() -> None:
        for job, bar in bars.items():
            bar.progress(job.fraction, escape(job.message))
        now = current().jobs  # another tab may have taken the news, or changed the jobs
        changed = now.collected != collected or set(now.running().values()) != set(bars)
        if polling() and (changed or any(job.has_news for job in bars)):
            st.rerun()

    poll.__qualname__ += secrets.token_hex(8)  # Streamlit knows a fragment by its name
    st.fragment(poll, run_every=POLL_SECONDS)()


def _card(name: str, job: Job) -> DeltaGenerator:
    """Gives the place of the bar. Cancel is no part of the poll, so it is never turned away."""
    with st.container(border=True, gap="xsmall", key=f"job-{name}"):
        st.markdown(f"**{escape(job.title)}**")
        bar = st.empty()
        st.button(
            "Cancel",
            key=f"cancel-{name}",
            on_click=job.cancel,
            type="tertiary",
            icon=":material/close:",
        )
    return bar
