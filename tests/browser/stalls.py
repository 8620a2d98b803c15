"""Delays that a busy server meets by chance, made certain."""

import time
from contextlib import contextmanager
from pathlib import Path

from streamlit.navigation.page import Page
from streamlit.runtime.app_session import AppSession

from dynpred_core.models.registry import Spec
from dynpred_core.ui.patient import outlooks


class Stalls:
    """A step of the server waits for as long as the folder has a file of its name."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.setup = f"from {__name__} import Stalls; Stalls({str(folder)!r}).install()"

    def hold(self, step):
        (self.folder / step).write_text("")

    def release(self, step):
        (self.folder / step).unlink(missing_ok=True)

    @contextmanager
    def holding(self, step):
        self.hold(step)
        try:
            yield
        finally:
            self.release(step)

    def reached(self, step, seconds=120):
        """Whether the server comes to a held step within this time."""
        waiting, deadline = self.folder / f"{step} waits", time.monotonic() + seconds
        while not waiting.exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        return waiting.exists()

    def install(self):
        self._before(Spec, "fit", lambda spec, *_: spec.kind)
        self._before(Page, "run", lambda _: "page")
        self._before(outlooks, "outlook", lambda *_: "risk")
        self._before(AppSession, "request_rerun", lambda _, asked: asked.fragment_id and "poll")

    def _before(self, owner, name, step_of):
        usual = getattr(owner, name)

        def stalled(*given, **named):
            if step := step_of(*given):
                while (self.folder / step).exists():
                    (self.folder / f"{step} waits").touch()
                    time.sleep(0.02)
                (self.folder / f"{step} waits").unlink(missing_ok=True)
            return usual(*given, **named)

        setattr(owner, name, stalled)
