"""The upload panel: files in, the guess shown, the open questions asked, a cohort out."""

from collections.abc import Callable

import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import counted, listing
from dynpred_core.models.contract import AnyModel
from dynpred_core.reading.files import SUFFIXES
from dynpred_core.reading.matching import Needs
from dynpred_core.ui.upload.columns import column_roles
from dynpred_core.ui.upload.questions import meanings, questions
from dynpred_core.ui.upload.reading import Reading
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.upload.templates import TEMPLATES
from dynpred_core.ui.upload.values import categories, ending_events, recoding
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import download, errors_shown, escape, file_button, key, show_problem

NO_EVENTS = (
    "Nobody in these files has had the outcome, so there are no events to learn from. Check what "
    "each status value means. To predict for these patients, score the files on the Worklist page."
)


def upload_panel(
    name: str = "upload",
    use: Callable[[Cohort], object] | None = None,
    label: str = "Use this cohort",
    model: AnyModel | None = None,
) -> None:
    """`use` gets the confirmed cohort (default: it becomes the workspace's), and the page reruns.

    Files that `model` is to score are matched to its columns, and need no outcome. The files and
    answers are kept in the workspace, as Streamlit empties an uploader when its page is left.
    """
    workspace, slot = current(), f"{name}-reading"

    def discard(empty_uploader: bool = True) -> None:
        workspace.kept.pop(slot, None)
        workspace.jobs.drop(name)
        st.session_state[f"{name}-turn"] += empty_uploader

    turn = st.session_state.setdefault(f"{name}-turn", 0)
    files = st.file_uploader(
        "Files of patients, visits or events, with a saved layout if you have one",
        [*SUFFIXES, ".json"],
        accept_multiple_files=True,
        key=key(f"{name}-files-{turn}"),
        on_change=discard,
        args=(False,),
    )
    with errors_shown():
        reading: Reading | None = workspace.kept.get(slot)
        ids = [file.file_id for file in files]
        if reading and (ids not in ([], reading.ids) or reading.needs != Needs.of(model)):
            reading = None  # it is of another tab's files, or for another model
            discard(False)
        if files and reading is None:
            workspace.kept[slot] = reading = Reading(name, files, model)
        if reading is None:
            _templates(name)
            return
        if not files:
            with st.container(horizontal=True, vertical_alignment="center"):
                names = listing(reading.file_names[:10])
                st.caption(escape(f"Still open from before: {names}."), width="content")
                st.button("Discard", key=f"{name}-discard", on_click=discard)
        if (pending := reading.pending(workspace)) is None:
            return
        if (cohort := _review(pending, model is None)) and _confirmed(pending, label):
            (use or workspace.set_cohort)(cohort)
            discard()
            st.rerun()


def _templates(name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Most exports read as they are. Templates:", width="content")
        for title, table in TEMPLATES.items():
            download(table, f"{title} template for {name}", title.capitalize())


def _review(pending: Pending, need_events: bool) -> Cohort | None:
    """Show the guess for correction. Returns the cohort once nothing stands in its way."""
    if pending.problem:
        st.warning(escape(pending.problem), icon=":material/warning:")
    questions(pending)
    meanings(pending)
    column_roles(pending)
    categories(pending)
    recoding(pending)
    ending_events(pending)
    if pending.layout.questions:
        st.caption("Answer the questions above to go on.")
        return None
    cohort = pending.cohort()
    _echo(cohort)
    if need_events and not cohort.status.any():
        show_problem(NO_EVENTS)
        return None
    return cohort


def _echo(cohort: Cohort) -> None:
    parts = [
        counted(len(cohort.visits), "visit"),
        counted(len(cohort.events), "other event"),
        f"longest follow-up {duration(cohort.time.max(), cohort.time_unit)}",
    ]
    lines = [", ".join(parts) + ".", *map(str, cohort.repairs)]
    for name, reason in cohort.description.avoid.items():
        lines.append(f"{name} is not used unless you choose it, as {reason}.")
    st.markdown(f"**{escape(outcome_sentence(cohort))}**")
    st.caption("  \n".join(map(escape, lines)))


def _confirmed(pending: Pending, label: str) -> bool:
    with st.container(horizontal=True, vertical_alignment="center"):
        pressed = st.button(escape(label), key=f"{pending.name}-confirm", type="primary")
        file_button(
            "Save the layout",
            pending.layout.to_json,
            "layout.json",
            key=f"{pending.name}-layout",
            help="Upload it with next month's export to read that the same way.",
            type="tertiary",
        )
    return pressed
