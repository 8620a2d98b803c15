"""Keeping a tab up to date: the cards of running jobs, and a redraw when the workspace has news.

A script in the page asks `news` for the workspace's stamp, and moves the progress bars. Streamlit
hears nothing until the stamp differs from the one that was drawn, so asking disturbs no click and
keeps no idle workspace alive.
"""

import html
import secrets

import streamlit as st
from starlette.requests import Request
from starlette.responses import JSONResponse

from dynpred_core.assets import ASSETS
from dynpred_core.ui.internals import polling
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.visitors import VISITORS
from dynpred_core.ui.widgets import escape
from dynpred_core.ui.workspace import Workspace

_SCRIPT = (ASSETS / "follow.js").read_text(encoding="utf-8")


def news(request: Request) -> JSONResponse:
    """A workspace that was cleared or replaced, or has expired, no longer has this edition."""
    workspace = VISITORS.with_edition(request.headers.get("dynpred-edition"))
    jobs = workspace.jobs.running() if workspace else {}
    if workspace is None or any(job.has_news for job in jobs.values()):
        return JSONResponse({"stamp": None})
    progress = {name: (job.fraction, job.message) for name, job in jobs.items()}
    return JSONResponse({"stamp": _stamp(workspace.revision, jobs), "jobs": progress})


def follow(workspace: Workspace, edition: str, revision: int) -> None:
    """The last step of a run. `edition` and `revision` are the workspace's when the page began."""
    jobs = workspace.jobs.running()
    drawn = {
        "edition": edition,
        "stamp": _stamp(revision, jobs),
        "busy": bool(jobs),
        # With nothing on show, it does not ask: a full server lets empty workspaces go.
        "empty": workspace.cohort is None and not jobs and workspace.edition == edition,
        "drawing": secrets.token_hex(4),  # new data starts the script anew
    }
    with st.container(key="follower"):
        _follower(drawn)
    for name, job in jobs.items():
        _card(name, job)


def _stamp(revision: int, jobs: dict[str, Job]) -> str:
    return f"{revision} {[*map(id, jobs.values())]}"


@st.fragment
def _follower(drawn: dict[str, object]) -> None:
    """A fragment's request waits for a run to end, where the page's would cut a click short."""
    if polling():
        st.rerun()
    script = st.components.v2.component("follower", js=_SCRIPT)
    script(key="follow", data=drawn, on_outdated_change=lambda: None)


def _card(name: str, job: Job) -> None:
    with st.container(border=True, gap="xsmall", key=f"job-{name}"):
        st.markdown(f"**{escape(job.title)}**")
        st.html(
            f'<div class="dp-progress" data-job="{html.escape(name)}">'
            f"<p>{html.escape(job.message)}</p>"
            f'<progress value="{job.fraction}" aria-label="Progress"></progress></div>'
        )
        st.button(
            "Cancel",
            key=f"cancel-{name}",
            on_click=job.cancel,
            type="tertiary",
            icon=":material/close:",
        )
