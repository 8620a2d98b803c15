"""Checks of a model's fit, and comparisons between fits."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from dynpred_core.charts import models as charts
from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.overview import by_period
from dynpred_core.models import diagnostics
from dynpred_core.models.contract import AnyModel
from dynpred_core.ui.jobs import Job
from dynpred_core.ui.models.options import state
from dynpred_core.ui.models.tables import estimates, show_table
from dynpred_core.ui.widgets import chart, errors_shown, escape, go_to, job_status, section
from dynpred_core.ui.workspace import Workspace

MOST_CHECKED = 2_000  # patients
CLEAR_AIC_GAP = 4
DRAWS = (2_000, 5_000, 10_000)


def marker_fit(workspace: Workspace, model: AnyModel, cohort: Cohort) -> None:
    def fitted_markers() -> pd.DataFrame:
        drawn = np.random.default_rng(0).permutation(len(cohort)) < MOST_CHECKED
        return model.fitted_markers(cohort.where(drawn))

    table = workspace.cached(("fitted markers", model), fitted_markers)
    if table.empty:
        return
    sampled = f" From a random {MOST_CHECKED:,} patients." * (len(cohort) > MOST_CHECKED)
    section(
        "Does it follow the markers?",
        "Medians by period. Fitted values should track the measured ones, and residuals should "
        "scatter evenly around zero. A mean path may part from the data as the sickest patients "
        f"leave.{sampled}",
    )
    label, markers = cohort.description.label, list(table["marker"].unique())
    marker = st.selectbox(
        "Marker", markers, 0, label, width=320, **state(f"fit-{model.about.kind}")
    )
    rows = table[table["marker"] == marker]
    periods = by_period(rows, [], ["observed", "mean", "fitted", "residual"])
    colour, clock = kind_colour(model.about.kind), time_axis(cohort)
    left, right = st.columns(2, gap="large")
    with left:
        figure = charts.mean_path_chart(periods, label(marker), clock, colour)
        chart(figure, periods, "mean path", "Measured and fitted values over time")
    with right:
        figure = charts.residual_chart(rows, periods, clock, colour)
        chart(figure, rows, "residuals", "Residuals over time")


def on_request(workspace: Workspace, name: str, cohort: Cohort) -> None:
    """The slower checks. They refit, so the cohort must be the model's own."""
    model = workspace.models[name]
    with st.expander("Are the hazards proportional?"):
        _proportional_hazards(workspace, name, model, cohort)
    if model.options.choices("family"):
        with st.expander("Which copula family fits best?"):
            _families(workspace, name, model, cohort)
    if model.about.posterior:
        with st.expander("The posterior"):
            _posterior(workspace, name, model, cohort)


def _requested(
    workspace: Workspace, name: str, button: str, title: str, work: Callable[[Job], Any]
) -> Any:
    """A button that starts a job, and that job's result once there is one."""
    job_name = f"{title} for {name}"
    with errors_shown():
        if st.button(button, disabled=job_name in workspace.jobs.running()):
            workspace.jobs.start(job_name, job_name, work)
    job = job_status(job_name)
    return job.result if job else None


def _proportional_hazards(workspace: Workspace, name: str, model: AnyModel, cohort: Cohort) -> None:
    st.caption(
        "Tests whether the effect of each baseline term drifts with time, by the score test in "
        "a plain Cox model on those terms."
    )
    table = _requested(
        workspace,
        name,
        "Run the test",
        "Testing hazards",
        lambda _: diagnostics.proportional_hazards_test(model, cohort),
    )
    if table is None:
        return
    drifting = table[table["p"] < 0.05 / len(table)].query("df == 1")
    found = "; ".join(drifting["term"] + " on " + drifting["outcome"])
    verdict = f"These effects change with time: {found}" if found else "No effect clearly drifts"
    st.write(escape(f"{verdict} (at the 5% level, corrected for the number of tests)."))
    show_table(table, "proportional hazards")


def _families(workspace: Workspace, name: str, model: AnyModel, cohort: Cohort) -> None:
    st.caption(
        "Refits this model under each family. To use another, set it in the model's options."
    )
    markers, marker = [each.name for each in model.design.markers], None
    if len(markers) > 1:
        label, kept = cohort.description.label, state(f"families-{model.about.kind}")
        marker = st.selectbox("For the marker", markers, 0, label, width=320, **kept)
    result = _requested(
        workspace,
        f"{name} ({marker})" if marker else name,
        "Compare families",
        "Comparing families",
        lambda job: diagnostics.compare_families(model, cohort, marker, job.progress),
    )
    if result is None:
        return
    table, problems = result
    table = table.assign(model=table["model"].str.capitalize())
    if table["aic_gap"].notna().sum() > 1:
        st.write(escape(_best_in_words(table)))
    show_table(table, "families")
    for problem in problems:
        st.caption(escape(problem))


def _posterior(workspace: Workspace, name: str, model: AnyModel, cohort: Cohort) -> None:
    st.caption(
        "Bayesian estimates with credible intervals, by Markov chain Monte Carlo. "
        "With a thousand patients or more it can take minutes."
    )
    draws = st.selectbox("Draws", DRAWS, format_func="{:,}".format, width=160, **state("draws"))
    posterior = _requested(
        workspace,
        name,
        "Sample the posterior",
        "Sampling the posterior",
        lambda job: model.posterior(cohort, draws, progress=job.progress),
    )
    if posterior is None:
        return
    (st.success if posterior.converged else st.warning)(escape(posterior.verdict))
    st.write(
        f"DIC {posterior.dic:,.1f}, with {posterior.effective_parameters:.1f} effective parameters."
    )
    estimates(posterior.summary(details=True), "posterior")


def comparison(workspace: Workspace) -> None:
    table = workspace.cached("fits", partial(diagnostics.compare_fits, workspace.models))
    section(
        "Which predicts best?",
        "Only a test on unseen patients can tell. AIC and BIC, below, measure fit to this cohort.",
    )
    if st.button("Validate the models", type="primary"):
        go_to("validation")
    rivals = table["aic_gap"].notna()
    for number, (_, group) in enumerate(table[rivals].groupby("group"), start=1):
        about = workspace.models[group["model"].iloc[0]].about
        section(f"Models of {about.likelihood_of}", _best_in_words(group))
        show_table(group.drop(columns="group"), f"comparison {number}")
    if not rivals.all():
        section(
            "Not comparable with one another",
            "Each of these likelihoods is of different data, or is partial. Use its AIC only "
            "against the same model with other covariates.",
        )
        show_table(table[~rivals].drop(columns=["group", "aic_gap"]), "fits")


def _best_in_words(rivals: pd.DataFrame) -> str:
    """Of two or more rows of `compare_fits`, which come best first."""
    best, second = rivals["model"].iloc[:2]
    gap, by_bic = rivals["aic_gap"].iloc[1], rivals["model"].iloc[rivals["bic"].argmin()]
    margin = "clearly" if gap >= CLEAR_AIC_GAP else "only just"
    agreement = (
        "BIC agrees" if by_bic == best else f"BIC, which favours fewer terms, picks {by_bic}"
    )
    return f"{best} fits best by AIC, {margin}: {second} is {gap:.1f} behind. {agreement}."
