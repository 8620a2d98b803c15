"""When files are read: small ones at once, large ones by a job, as they are after each answer."""

from collections.abc import Callable, Sequence
from functools import partial

import streamlit as st
from streamlit.typing import UploadedFile

from dynpred_core.models.contract import AnyModel
from dynpred_core.progress import Progress, silent
from dynpred_core.reading import Answers, Layout, Upload
from dynpred_core.reading.matching import Needs
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.widgets import job_status
from dynpred_core.ui.workspace import Workspace

AT_ONCE = 500_000  # bytes


class Reading:
    """One choice of files. Its `name`, the panel's, is also that of its job."""

    def __init__(self, name: str, files: Sequence[UploadedFile], model: AnyModel | None) -> None:
        self.name, self.needs = name, Needs.of(model)
        self.ids, self.file_names = [each.file_id for each in files], [each.name for each in files]
        self._is_large = sum(each.size for each in files) > AT_ONCE
        self._read: Callable[[Progress], Pending] = partial(self._open, files, model)
        self._pending: Pending | None = None

    def pending(self, workspace: Workspace) -> Pending | None:
        """None, with a line on how the job stands, until the files and every answer are read."""
        if self._pending and not self._pending.queued:
            return self._pending
        if not self._is_large:
            with st.spinner("Reading…"):
                return self._keep(workspace, self._read(silent))
        jobs, read = workspace.jobs, self._read
        job = jobs.get(self.name) or jobs.start(
            self.name, "Reading the files", lambda job: read(job.progress)
        )
        if job.running or not (job.result or self._pending):
            job_status(self.name)
            if job.cancelled:
                st.button("Read them again", on_click=jobs.drop, args=(self.name,))
            return None
        if job.result:
            self._keep(workspace, job.result)
        elif self._pending:
            self._pending.withdraw(job.error or "That was cancelled, and has changed nothing.")
        jobs.drop(self.name)
        return self._pending

    def _keep(self, workspace: Workspace, pending: Pending) -> Pending:
        workspace.check_room(pending)
        self._pending, self._read = pending, pending.answered  # which lets go of the files
        return pending

    def _open(
        self, files: Sequence[UploadedFile], model: AnyModel | None, progress: Progress
    ) -> Pending:
        progress(0.05, "Reading the rows")
        layouts = [file for file in files if file.name.lower().endswith(".json")]
        upload = Upload(*[file for file in files if file not in layouts] or layouts, model=model)
        saved = Layout.from_json(layouts[-1].getvalue()) if layouts else None
        progress(0.4, "Finding what each column holds")
        answers: Answers = {"all_event_free": model is not None}
        return Pending(self.name, upload, saved, answers, queues=self._is_large)
