"""All that DynPred takes from Streamlit's private side, for want of a public way.

`tests/ui/test_internals.py` tries each function, and so names whatever an upgrade breaks.
"""

import logging
import sys

from starlette.formparsers import MultiPartParser
from streamlit import runtime
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.stats import CacheStat

from dynpred_core.ui.faults import without_values

# Streamlit's loggers of a page's error, and of a download's.
ERROR_LOGGERS = ("streamlit.error_util", "streamlit.runtime.backend_operation_handler")


def polling() -> bool:
    """Whether this run is of a fragment alone, and so draws no page."""
    run = get_script_run_ctx()
    return bool(run and run.fragment_ids_this_run)


def release_tab() -> None:
    """Until it closes, a tab would keep its uploaded files, and its old widgets' callbacks."""
    if run := get_script_run_ctx():
        run.uploaded_file_mgr.remove_session_files(run.session_id)
        run.session_state._state._new_widget_state.widget_metadata.clear()


def drop_closed_tabs() -> None:
    """Streamlit drops a closed tab, with its uploads and its cohort, only when it next looks."""
    runtime.get_instance()._session_mgr.list_sessions()


def uploaded_bytes() -> int:
    """Requests alone cannot tell: a tab's files also go, unannounced, when it closes."""
    families = runtime.get_instance().uploaded_file_mgr.get_stats().values()
    return sum(
        stat.byte_length for stats in families for stat in stats if isinstance(stat, CacheStat)
    )


def keep_values_off_disk() -> None:
    """Out of the log, and of the temporary file that an upload above 1 MB would pass through."""
    for name in ERROR_LOGGERS:
        logging.getLogger(name).addFilter(without_values)
    MultiPartParser.spool_max_size = sys.maxsize
