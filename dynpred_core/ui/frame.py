"""What surrounds every page: the logo, the sidebar with its running jobs, and errors."""

import streamlit as st

from dynpred_core.assets import ASSETS
from dynpred_core.cohort.units import duration
from dynpred_core.ui import calculator, internals, spare_time
from dynpred_core.ui.faults import LOG, in_words
from dynpred_core.ui.following import follow
from dynpred_core.ui.models import learnt
from dynpred_core.ui.saving import open_offered
from dynpred_core.ui.visitors import COOKIE, current
from dynpred_core.ui.widgets import PageEnded, escape, go_to, show_problem
from dynpred_core.ui.workspace import Workspace

EDITION = "edition"  # in the session: that of the cohort which this tab last showed
PAGE = "page"  # and that page's title


def show(pages: list[st.Page]) -> None:
    spare_time.give_way()
    # Unless our icon is set first, the browser fetches the page's from an outside host.
    icon = str(ASSETS / "icon.svg")
    st.set_page_config(page_icon=icon, layout="wide", initial_sidebar_state=236)
    page = st.navigation(pages)
    st.set_page_config(page_title=f"{page.title} · DynPred")
    st.logo(str(ASSETS / "logo.svg"), size="large", icon_image=icon)
    st.html(ASSETS / "app.css")
    workspace = current()
    opened = open_offered(workspace)
    _release_earlier_cohort(workspace)
    if opened and workspace.is_calculator:
        go_to("patient")
    workspace.jobs.collect()
    _leave_page(workspace, page.title)
    edition, revision = workspace.edition, workspace.revision
    with st.sidebar:
        _about(workspace)
        jobs = st.container()
        st.caption("For research and teaching. Not a medical device.")
    _run(page)
    with jobs:
        follow(workspace, edition, revision)


def _run(page: st.Page) -> None:
    """However the page ends, the jobs are still followed."""
    try:
        page.run()
    except PageEnded:
        pass
    except Exception as error:
        LOG.exception("A page failed")
        show_error(error)


def show_error(error: Exception) -> bool:
    """Stands in for Streamlit's display of an uncaught error."""
    show_problem(in_words(error))
    return True


def _about(workspace: Workspace) -> None:
    with st.container(gap="xxsmall", key="workspace"):
        if (cohort := workspace.cohort) is None:
            return
        outcome = cohort.description.outcome(workspace.cause)
        window = duration(workspace.window, cohort.time_unit)
        st.markdown(f"**{escape(cohort.description.title)}**")
        question = f"{outcome} within {window}{workspace.proviso}"
        holds = "A saved model" if workspace.is_calculator else f"{len(cohort):,} patients"
        st.caption(escape(f"{holds}. Predicting {question}."))
        if workspace.is_calculator:
            calculator.sidebar(workspace)
        # Unlike a dialog, a popover stays open while a job's results redraw the page.
        with st.popover("Clear data", icon=":material/delete:", type="tertiary"):
            st.write("The cohort, models and results leave memory. Saved files are untouched.")
            if st.button("Clear everything", type="primary"):
                workspace.clear()
                go_to("cohort")


def _leave_page(workspace: Workspace, title: str) -> None:
    """Work that only the Models page shows gives up its place. It goes on when the user returns."""
    if st.session_state.get(PAGE) == "Models" != title:
        workspace.jobs.drop(learnt.JOB)
    st.session_state[PAGE] = title


def _release_earlier_cohort(workspace: Workspace) -> None:
    if st.session_state.setdefault(EDITION, workspace.edition) == workspace.edition:
        return
    for name in set(st.session_state) - {COOKIE, EDITION}:
        del st.session_state[name]
    internals.release_tab()
    st.session_state[EDITION] = workspace.edition
