"""The parts that pages share. Each takes plain text, and escapes it itself."""

import html
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from functools import partial
from typing import Any, NoReturn

import pandas as pd
import plotly.graph_objects as go
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from dynpred_core.assets import APP_FOLDER
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError, DynPredError
from dynpred_core.export import csv_bytes, excel_bytes
from dynpred_core.ui.internals import polling
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.visitors import current
from dynpred_core.ui.workspace import FITTING

Table = pd.DataFrame | Callable[[], pd.DataFrame]

CALCULATING = "The open model is a calculator, on the Patient and Digital twin pages."
# Harmless punctuation is left alone, since screen readers speak a label's backslashes.
_MARKUP = re.compile(r"[\\`*_\[\]<>#|~$&]|^[-+=]")
_LIST_NUMBER = re.compile(r"^(\d+)([.)])(?= |$)")
# Links, icons and emoji are found after escapes are read; a word joiner breaks them up.
_LINKS = re.compile(r"(:(?=\S)|@|www(?=\.))", re.IGNORECASE)
_CHART_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage", "resetScale2d"]],
    "toImageButtonOptions": {"scale": 2},
}


class PageEnded(Exception):
    """Raised by `end_page`, for the frame to catch."""


def escape(text: object) -> str:
    """Text that Markdown shows as it is: for labels, options, captions and messages."""
    escaped = _MARKUP.sub(r"\\\g<0>", " ".join(str(text).split()))
    return _LINKS.sub("\\1\u2060", _LIST_NUMBER.sub(r"\1\\\2", escaped))


def key(name: str) -> str:
    """A widget key that changes with the cohort, so that no choice outlives its data."""
    return f"{name}-{current().edition}"


def bound(name: str, value: object, store: Callable[[Any], object]) -> dict[str, Any]:
    """The arguments that make a widget show `value` and hand a change to `store`."""
    widget_key = key(name)
    st.session_state[widget_key] = value

    def changed() -> None:
        if polling():  # it carries what the browser showed before `value` arrived: no one's choice
            st.session_state[widget_key] = value
        elif widget_key == key(name):  # or else the cohort has changed since it was drawn
            store(st.session_state[widget_key])

    return {"key": widget_key, "on_change": changed}


def recall(name: str, default: Any = None) -> Any:
    """A choice of this tab's. It lasts through page switches and refreshes, as the cohort does."""
    return _choices().get(name, default)


def remember(name: str, value: object) -> None:
    _choices()[name] = current().choices[name] = value


def remembered(name: str, default: object) -> dict[str, Any]:
    """The arguments that make a widget show such a choice, and change it."""
    return bound(name, recall(name, default), partial(remember, name))


def _choices() -> dict[str, Any]:
    """A tab starts with a copy, so that another tab never changes the form that is being filled."""
    if (own := key("choices")) not in st.session_state:
        latest = current().choices.copy()
        st.session_state[own] = {name: copy(value) for name, value in latest.items()}
    choices: dict[str, Any] = st.session_state[own]
    return choices


def header(page: str, answer: str, detail: str = "") -> None:
    """A page's first lines: its name, then the answer to its question in words."""
    more = f'<p class="dp-detail">{html.escape(detail)}</p>' if detail else ""
    st.html(
        f'<p class="dp-page">{html.escape(page)}</p>'
        f'<h1 class="dp-answer">{html.escape(answer)}</h1>{more}'
    )


def section(title: str, caption: str = "") -> None:
    with st.container(gap=None):
        st.subheader(escape(title), anchor=False)
        if caption:
            st.caption(escape(caption))


def card(name: str, title: str = "", colour: str = "", *, stretch: bool = False) -> DeltaGenerator:
    """A tinted box. `name` is unique on the page; `stretch` evens out a row of cards."""
    box = st.container(
        border=True,
        key=f"card-{name}",
        height="stretch" if stretch else "content",
        gap="xsmall" if stretch else "small",
    )
    if title:
        swatch = f'<span class="dp-swatch" style="background:{colour}"></span>' if colour else ""
        box.html(f'<p class="dp-card-title">{swatch}{html.escape(title)}</p>')
    return box


def go_to(page: str) -> NoReturn:
    st.switch_page(APP_FOLDER / "pages" / f"{page}.py")


def end_page() -> NoReturn:
    """Unlike `st.stop`, this lets the frame go on to follow the jobs."""
    raise PageEnded


def empty_state(message: str, button: str, page: str) -> NoReturn:
    """End the page with what it needs, and the button that gets it."""
    with st.container(border=True, key="empty-state", horizontal_alignment="center"):
        st.markdown(escape(message), text_alignment="center")
        if st.button(escape(button), type="primary"):
            go_to(page)
    end_page()


def need_cohort(page: str) -> Cohort:
    """The cohort; without one, the page ends here."""
    cohort = current().cohort
    if cohort is None or current().is_calculator:
        header(page, "There is no cohort yet.", CALCULATING * current().is_calculator)
        empty_state("Open an example or your own files to begin.", "Choose a cohort", "cohort")
    return cohort


def need_models(page: str) -> Cohort:
    """The cohort, once it has a model; until then, the page ends here."""
    cohort, workspace = need_cohort(page), current()
    if workspace.models:
        return cohort
    if FITTING in workspace.jobs.running():
        header(page, "Fitting the first model…", "This page fills in as soon as it is ready.")
        end_page()
    header(page, "No model has been fitted yet.")
    empty_state("This page needs a model that is fitted to the cohort.", "Fit models", "models")


@contextmanager
def errors_shown() -> Iterator[None]:
    """Show an error that the user caused in place, and go on with the rest of the page."""
    try:
        yield
    except DynPredError as error:
        show_problem(str(error))


def show_problem(message: str) -> None:
    st.error(escape(message), icon=":material/error:")


def caution_list(notes: Iterable[str]) -> None:
    """Reasons to read a result with care, each once. An empty list is hidden."""
    items = "".join(f"<li>{html.escape(note)}</li>" for note in dict.fromkeys(notes))
    st.html(f'<ul class="dp-cautions" aria-label="Read with care">{items}</ul>')


def job_status(name: str) -> Job | None:
    """The job of this name, if any, with a line on how it stands unless it has succeeded."""
    job = current().jobs.get(name)
    if job and job.running:
        message = f"{job.title}… You can use the other pages meanwhile, or cancel in the sidebar."
        st.info(escape(message), icon="spinner")
    elif job and job.cancelled:
        st.info(escape(f"{job.title} was cancelled."), icon=":material/cancel:")
    elif job and job.error:
        show_problem(job.error)
    return job


def chart(figure: go.Figure, numbers: Table, name: str, alt: str | None = None) -> None:
    """A chart with a download of its numbers. `name`, unique on the page, names the file."""
    with st.container(gap=None, horizontal_alignment="right"):
        st.plotly_chart(figure, key=f"chart-{name}", config=_CHART_CONFIG, alt=alt)
        download(numbers, name, "Numbers")


def download(table: Table, name: str, label: str, *, excel: bool = False) -> None:
    """A quiet button for a table."""

    def contents() -> bytes:
        frame = table() if callable(table) else table
        return excel_bytes({name: frame}) if excel else csv_bytes(frame)

    named = file_name(name, "xlsx" if excel else "csv")
    file_button(label, contents, named, key=f"download-{name}-{excel}", type="tertiary")


def file_button(label: str, build: Callable[[], str | bytes], name: str, **style: Any) -> None:
    """Every download. The file is built at the click, unless the data has been cleared by then."""
    usual: dict[str, Any] = {"on_click": "ignore", "icon": ":material/download:"}
    st.download_button(escape(label), while_open(build), name, **usual | style)


def while_open(build: Callable[[], str | bytes]) -> Callable[[], str | bytes]:
    workspace = current()
    edition = workspace.edition

    def contents() -> str | bytes:
        file = build() if workspace.edition == edition else None
        if file is None or workspace.edition != edition:
            raise DataError("The data has been cleared or replaced.")
        return file

    return contents


def file_name(name: str, suffix: str) -> str:
    return "-".join(re.findall(r"\w+", name.lower())) + f".{suffix}"
