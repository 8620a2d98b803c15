"""Scoring for the page: the risks come first, and their intervals follow in the background."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.progress import Progress, silent
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.worklist import with_intervals, worklist
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import job_status

SCORING = "worklist"
AT_ONCE = 1_000  # patients; a longer list is scored in the background
FIRST_INTERVALS = 500  # the rest are added on request


@dataclass(eq=False)
class Scores:
    forecaster: Forecaster
    cohort: Cohort
    table: pd.DataFrame | None = None  # None until the risks are known

    @property
    def unfinished(self) -> bool:
        if self.table is None:
            return True
        lacking = self.table["risk"].notna() & self.table["risk_lower"].isna()
        return self.forecaster.model.replicates is not None and bool(lacking.any())

    def risks(self, progress: Progress = silent) -> pd.DataFrame:
        model, window, cause = vars(self.forecaster).values()
        return worklist(model, self.cohort, window, cause, intervals=0, progress=progress)

    def complete(self, intervals: int | None, job: Job) -> None:
        table = self.risks(job.progress) if self.table is None else self.table
        job.deliver(partial(setattr, self, "table", table))
        table = with_intervals(self.forecaster, self.cohort, table, intervals, job.progress)
        job.deliver(partial(setattr, self, "table", table))


def scores_for(forecaster: Forecaster, cohort: Cohort) -> Scores:
    workspace = current()
    scores: Scores | None = workspace.kept.get(SCORING)
    if scores is None or (scores.forecaster, scores.cohort) != (forecaster, cohort):
        workspace.jobs.drop(SCORING)
        scores = Scores(forecaster, cohort)
        if (cohort.status == 0).sum() <= AT_ONCE:
            scores.table = scores.risks()
        workspace.kept[SCORING] = scores
        if scores.unfinished:
            _start(scores, FIRST_INTERVALS)
    return scores


def offer_the_rest(scores: Scores) -> None:
    """How the background work stands, and a button for what it has not done."""
    job = current().jobs.get(SCORING)
    if scores.table is None or (job and job.error):
        job_status(SCORING)
    if scores.unfinished and not (job and job.running):
        label, count = "Add the remaining intervals", None
        if scores.table is None:
            label, count = "Score the patients", FIRST_INTERVALS
        if st.button(label):
            _start(scores, count)


def _start(scores: Scores, intervals: int | None) -> None:
    current().jobs.start(SCORING, "Scoring the worklist", partial(scores.complete, intervals))
