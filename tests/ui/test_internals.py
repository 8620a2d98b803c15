"""Each private part of Streamlit that the app leans on, so that an upgrade names what it breaks."""

import ast
import logging
from importlib import import_module
from types import SimpleNamespace

import pytest
from starlette.formparsers import MultiPartParser
from streamlit import runtime
from streamlit.runtime.memory_media_file_storage import MemoryMediaFileStorage
from streamlit.runtime.memory_uploaded_file_manager import MemoryUploadedFileManager
from streamlit.runtime.uploaded_file_manager import UploadedFileRec
from streamlit.testing.v1 import AppTest

from dynpred_core.assets import APP_FOLDER
from dynpred_core.ui import internals

PUBLIC = {"streamlit.typing", "streamlit.delta_generator"}  # the second only names a type
SOURCES = [*APP_FOLDER.glob("pages/*.py"), *APP_FOLDER.glob("dynpred_core/**/*.py")]


def files_with(word, is_wanted):
    """Of those that have this word, as parsing the rest would take seconds."""
    texts = {path: path.read_text(encoding="utf-8") for path in SOURCES}
    trees = {path: ast.parse(text) for path, text in texts.items() if word in text}
    return [path.name for path, tree in trees.items() if any(map(is_wanted, ast.walk(tree)))]


def test_one_module_imports_from_inside_streamlit():
    def private(node):
        module = (isinstance(node, ast.ImportFrom) and node.module) or ""
        return module.startswith("streamlit") and module not in PUBLIC

    assert files_with("streamlit", private) == ["internals.py"]


def test_every_download_goes_through_the_button_that_knows_when_data_is_cleared():
    name = "download_button"
    assert files_with(name, lambda node: getattr(node, "attr", "") == name) == ["widgets.py"]


def in_a_tab():
    import streamlit as st
    from streamlit.runtime.scriptrunner import get_script_run_ctx
    from streamlit.runtime.uploaded_file_manager import UploadedFileRec

    from dynpred_core.ui import internals

    run, found = get_script_run_ctx(), {"page is a poll": internals.polling()}
    run.fragment_ids_this_run = ["some fragment"]
    found["fragment is a poll"] = internals.polling()
    run.fragment_ids_this_run = None

    st.button("Holds a cohort", on_click=print)
    run.uploaded_file_mgr.add_file(run.session_id, UploadedFileRec("id", "a.csv", "text/csv", b"1"))
    callbacks = run.session_state._state._new_widget_state.widget_metadata
    for when in ("before", "after"):
        files = run.uploaded_file_mgr.get_files(run.session_id, ["id"])
        found[when] = bool(files), bool(callbacks)
        internals.release_tab()
    st.session_state["found"] = found


@pytest.fixture(scope="module")
def found():
    test = AppTest.from_function(in_a_tab, default_timeout=120).run()
    assert not test.exception
    return test.session_state["found"]


def test_polling_tells_a_fragments_run_from_the_pages(found):
    assert found["fragment is a poll"] and not found["page is a poll"]


def test_release_tab_drops_its_files_and_callbacks(found):
    assert (found["before"], found["after"]) == ((True, True), (False, False))


@pytest.fixture
def server(monkeypatch):
    """A runtime that is never started."""
    monkeypatch.setattr(runtime.Runtime, "_instance", None)
    stores = MemoryMediaFileStorage("/media"), MemoryUploadedFileManager("/upload")
    return runtime.Runtime(runtime.RuntimeConfig("app.py", *stores))


def test_uploaded_bytes_counts_the_files_that_are_held(server):
    server.uploaded_file_mgr.add_file("tab", UploadedFileRec("id", "a.csv", "text/csv", b"12345"))
    assert internals.uploaded_bytes() == 5
    server.uploaded_file_mgr.remove_session_files("tab")
    assert internals.uploaded_bytes() == 0


def test_drop_closed_tabs_makes_streamlit_look_at_them(server):
    looks = []
    server._session_mgr._session_storage = SimpleNamespace(list=lambda: looks.append(1) or [])
    internals.drop_closed_tabs()
    assert looks


@pytest.mark.parametrize("name", internals.ERROR_LOGGERS)
def test_keep_values_off_disk_reaches_the_loggers_and_the_upload_parser(name, monkeypatch):
    monkeypatch.setattr(MultiPartParser, "spool_max_size", 1)  # fails if it has been renamed
    monkeypatch.setattr(logging.getLogger(name), "filters", [])
    internals.keep_values_off_disk()
    assert import_module(name)._LOGGER.filters == [internals.without_values]
    assert MultiPartParser.spool_max_size > 10**10
