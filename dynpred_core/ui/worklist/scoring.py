"""Scoring for the page: the risks come first; trends and intervals follow in the background."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd
import streamlit as st

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.worklist import ranked, with_intervals, with_trends
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import errors_shown, job_status

SCORING = "worklist"
AT_ONCE = 1_000  # patients; a longer list is scored in the background
FIRST_INTERVALS = 1_000  # the rest are added on request


@dataclass(eq=False)
class Scoring:
    forecaster: Forecaster
    cohort: Cohort
    table: pd.DataFrame | None = None  # None until the risks are known
    has_trends: bool = False

    @property
    def unfinished(self) -> bool:
        if self.table is None or not self.has_trends:
            return True
        lacking = self.table["risk"].notna() & self.table["risk_lower"].isna()
        return self.forecaster.model.replicates is not None and bool(lacking.any())

    def store(self, table: pd.DataFrame, has_trends: bool = True) -> None:
        self.table, self.has_trends = table, has_trends

    def complete(self, intervals: int | None, job: Job) -> None:
        """Each stage that is still lacking, handed to the page as it ends."""
        forecaster, cohort, table = self.forecaster, self.cohort, self.table
        if table is None:
            table = ranked(forecaster, cohort, job.progress)
            job.deliver(partial(self.store, table, False))
        if not self.has_trends:
            table = with_trends(forecaster, cohort, table, job.progress)
            job.deliver(partial(self.store, table))
        table = with_intervals(forecaster, cohort, table, intervals, job.progress)
        job.deliver(partial(self.store, table))


def scoring_for(forecaster: Forecaster, cohort: Cohort) -> Scoring:
    workspace = current()
    old: Scoring | None = workspace.kept.get(SCORING)
    if old and (old.forecaster, old.cohort) == (forecaster, cohort):
        return old
    workspace.jobs.drop(SCORING)
    scoring = Scoring(forecaster, cohort)
    if old and old.table is not None and old.cohort is cohort and _gains_bands(old, forecaster):
        scoring.store(old.table, old.has_trends)
    elif (cohort.status == 0).sum() <= AT_ONCE:
        scoring.store(with_trends(forecaster, cohort, ranked(forecaster, cohort)))
    workspace.kept[SCORING] = scoring
    if scoring.unfinished:
        with errors_shown():  # with no room for a job, the list stands and a button finishes it
            _start(scoring, FIRST_INTERVALS)
    return scoring


def _gains_bands(old: Scoring, new: Forecaster) -> bool:
    """Whether the risks are still those on show, which then need not vanish for a while."""
    model = old.forecaster.model
    return (
        model.replicates is None
        and model.training is new.model.training
        and np.array_equal(model.parameters, new.model.parameters)
        and replace(new, model=model) == old.forecaster
    )


def offer_the_rest(scoring: Scoring) -> None:
    """How the background work stands, and a button for what it has not done."""
    job = job_status(SCORING)
    if scoring.unfinished and not (job and job.running):
        label = "Add the remaining intervals" if scoring.has_trends else "Finish scoring"
        st.button(label, on_click=_start, args=(scoring, None))


def _start(scoring: Scoring, intervals: int | None) -> None:
    current().jobs.start(SCORING, "Scoring the worklist", partial(scoring.complete, intervals))
