"""The upload panel: files in, the guess shown, the open questions asked, a cohort out."""

from collections.abc import Callable, Sequence

import streamlit as st
from streamlit.typing import UploadedFile

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.summary import outcome_sentence
from dynpred_core.cohort.units import duration
from dynpred_core.reading import Answers, Layout, Span, Upload
from dynpred_core.reading.files import SUFFIXES
from dynpred_core.reading.templates import TEMPLATES
from dynpred_core.ui.upload.columns import categories, column_roles
from dynpred_core.ui.upload.questions import questions
from dynpred_core.ui.upload.state import Pending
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
    layout: str = "",
    *,
    need_events: bool = True,
    markers: Sequence[str] = (),
    training: Span | None = None,
) -> None:
    """`use` gets the confirmed cohort (default: it becomes the workspace's), and the page reruns.

    `layout` is JSON to start from. Without `need_events`, the files need no outcome at all.
    Columns named in `markers` are guessed to be markers even where they do not vary. An assumed
    time unit is asked about unless it fits `training`.
    """
    turn = st.session_state.setdefault(f"{name}-turn", 0)  # a new turn empties the uploader
    files = st.file_uploader(
        "Files of patients, visits or events, with a saved layout if you have one",
        [*SUFFIXES, ".json"],
        accept_multiple_files=True,
        key=key(f"{name}-files-{turn}"),
    )
    if not files:
        st.session_state.pop(f"{name}-pending", None)
        _templates(name)
        return
    with errors_shown():
        hints: Answers = {"markers": markers, "all_event_free": not need_events}
        pending = _pending(name, files, layout, hints, training)
        if (cohort := _review(pending, need_events)) and _confirmed(pending, label):
            (use or current().set_cohort)(cohort)
            st.session_state[f"{name}-turn"] += 1
            del st.session_state[f"{name}-pending"]
            st.rerun()


def _templates(name: str) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption("Most exports read as they are. Templates:", width="content")
        for title, table in TEMPLATES.items():
            download(table, f"{title} template for {name}", title.capitalize())


def _pending(
    name: str, files: list[UploadedFile], layout: str, answers: Answers, training: Span | None
) -> Pending:
    """The files are parsed when they change, not at every click."""
    given = [file.file_id for file in files], layout, training
    if st.session_state.get(f"{name}-pending", (None,))[0] != given:
        st.session_state.pop(f"{name}-pending", None)
        layouts = [file for file in files if file.name.lower().endswith(".json")]
        text = layouts[-1].getvalue() if layouts else layout
        with st.spinner("Reading…"):
            upload = Upload(*(file for file in files if file not in layouts), training=training)
            read = Pending(name, upload, Layout.from_json(text) if text else None, answers)
        current().check_room(read)
        current().uploads.add(read)
        st.session_state[f"{name}-pending"] = given, read
    pending: Pending = st.session_state[f"{name}-pending"][1]
    return pending


def _review(pending: Pending, need_events: bool) -> Cohort | None:
    """Show the guess for correction. Returns the cohort once nothing stands in its way."""
    if pending.problem:
        st.warning(escape(pending.problem), icon=":material/warning:")
    questions(pending)
    column_roles(pending)
    categories(pending)
    if pending.layout.questions:
        pending.upload.check_times(pending.layout)
        st.caption("Answer the questions above to go on.")
        return None
    cohort = pending.cohort()
    _echo(cohort)
    if need_events and not cohort.status.any():
        show_problem(NO_EVENTS)
        return None
    if pending.layout.unit_assumed:
        st.warning(
            f"**Are the times in {cohort.time_unit}?** The files do not say. If so, the longest "
            f"follow-up is {duration(cohort.time.max(), cohort.time_unit)}. If not, change "
            "**Time unit** above before you go on.",
            icon=":material/schedule:",
        )
    return cohort


def _echo(cohort: Cohort) -> None:
    parts = [
        f"{len(cohort.visits):,} visits",
        f"{len(cohort.events):,} repeat events",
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
