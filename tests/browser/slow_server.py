"""Stalls that a busy server meets by chance, made certain. `serve(setup=...)` runs these in it."""

import threading
import time
from contextlib import suppress
from pathlib import Path

from streamlit.runtime.app_session import AppSession
from streamlit.runtime.scriptrunner import get_script_run_ctx
from streamlit.runtime.state.session_state import SessionState

from dynpred_core.models.kinds import Spec
from dynpred_core.ui import capacity
from dynpred_core.ui.patient import outlooks


def stall(folder):
    """A file in the folder holds the step of its name, which leaves `<name> waits` beside it."""

    def wait(name):
        held = Path(folder, name).exists()
        with suppress(FileNotFoundError):
            while Path(folder, name).exists():
                Path(folder, f"{name} waits").touch()
                time.sleep(0.02)
        return held

    def before(owner, name, step):
        usual = getattr(owner, name)
        setattr(owner, name, lambda *given, **named: (step(*given), usual(*given, **named))[1])

    def fit(spec, _):
        wait(spec.kind)

    def poll_arrives(_, request):
        if request and request.is_auto_rerun:
            wait("poll")

    def run_ends(*_):
        if get_script_run_ctx().fragment_ids_this_run:
            wait("end of poll")

    before(Spec, "fit", fit)
    before(AppSession, "request_rerun", poll_arrives)
    before(SessionState, "on_script_finished", run_ends)
    before(outlooks, "outlook", lambda *_: wait("risk"))
