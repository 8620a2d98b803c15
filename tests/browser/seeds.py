"""A short cut to where a test starts, which spares it a page load and the clicks to get there."""

from pathlib import Path

import streamlit as st

from dynpred_core.storage import load
from dynpred_core.ui import frame
from dynpred_core.ui.saving import open_project
from dynpred_core.ui.visitors import COOKIE


class Seeds:
    """At its next run, a workspace becomes the project in the file named by its cookie."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.setup = f"from {__name__} import Seeds; Seeds({str(folder)!r}).install()"

    def sow(self, app, project=b""):
        (token,) = [each["value"] for each in app.context.cookies() if each["name"] == COOKIE]
        (self.folder / "draft").write_bytes(project)
        (self.folder / "draft").rename(self.folder / token)

    def install(self):
        usual = frame.open_offered

        def open_seed(workspace):
            if (seed := self.folder / st.context.cookies.get(COOKIE, "none")).exists():
                workspace.clear()
                if seed.stat().st_size:
                    open_project(workspace, load(seed))
                seed.unlink()
            return usual(workspace)

        frame.open_offered = open_seed
