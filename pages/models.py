"""Which models, and what do they say?"""

import streamlit as st

from dynpred_core.cohort.units import duration
from dynpred_core.ui.fitting import last_request
from dynpred_core.ui.models.checks import comparison
from dynpred_core.ui.models.choose import choose_and_fit
from dynpred_core.ui.models.files import save_and_open
from dynpred_core.ui.models.results import results
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import escape, header, job_status, key, need_cohort
from dynpred_core.ui.workspace import FITTING

cohort, workspace = need_cohort("Models"), current()
models, fitting = workspace.models, FITTING in workspace.jobs.running()
outcome = cohort.description.outcome(workspace.cause)
if len(cohort.events) and not cohort.description.causes:
    outcome = "repeat events"
question = f"{outcome} within {duration(workspace.window, cohort.time_unit)}{workspace.proviso}"
if best := workspace.recommended:
    count = f"{len(models)} models predict" if len(models) > 1 else f"{best} predicts"
    advice = f"We recommend the {best.lower()}, which mixes the models by how well they predict."
    header("Models", f"{count} {question}.", advice if models[best].about.mixes else "")
elif fitting:
    header("Models", f"Fitting models of {question}…")
else:
    header("Models", "Choose what to predict, then fit.", "The defaults suit most cohorts.")

with st.container():
    if not fitting:
        job_status(FITTING)
    for problem in workspace.problems.values():
        st.warning(escape(problem), icon=":material/warning:")
    for name, (_model, reason, _settled) in workspace.aside.items():
        st.info(escape(f"{name} is set aside until the question suits it. {reason}"))

# Each fit gets new tabs, which open on its results.
request = last_request(workspace)
choose, read, compare, files = st.tabs(
    ["Choose and fit", "Results", "Compare", "Save and open"],
    default="Results" if request and (models or request.specs) else None,
    key=key(f"tabs-{id(request)}"),
    on_change="rerun",
)
if choose.open:
    with choose:
        choose_and_fit(workspace, workspace.source or cohort)
elif files.open:
    with files:
        save_and_open(workspace, cohort)
elif not models:
    waiting = "Each model appears as it finishes." if fitting else "Start under “Choose and fit”."
    (read if read.open else compare).info(f"No model has been fitted yet. {waiting}")
elif read.open:
    with read:
        results(workspace, cohort)
else:
    with compare:
        comparison(workspace)
