"""The question on the form: which outcome, how far ahead, and what the other causes count as."""

from dataclasses import dataclass
from functools import partial

from streamlit.delta_generator import DeltaGenerator

from dynpred_core.cohort.causes import cause_code
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.states import event_names
from dynpred_core.ui.models.options import state
from dynpred_core.ui.workspace import Workspace

COMPETING, CENSORING = "compete with it", "count as censoring"
SEVERAL = "The first of several events…"

# A status code, or 0 for any cause; or a type of event, and whether it is predicted alone.
Outcome = int | tuple[str, bool] | str


@dataclass(frozen=True, eq=False)
class Asked:
    cohort: Cohort  # as it was read, but ended at the events in `ending`
    ending: tuple[str, ...]
    cause: int | None  # a code of `cohort`
    window: float
    censor: bool

    def is_that_of(self, workspace: Workspace) -> bool:
        question = self.cause, self.window, self.censor
        return (self.ending, question) == (workspace.ending, workspace.question)


def question(workspace: Workspace, as_read: Cohort, row: DeltaGenerator) -> Asked:
    # The question is in the keys, since a saved model or another tab can change it.
    _, window, censor = asked = workspace.question
    names, present = _outcomes(as_read), _present(workspace)
    chosen = row.selectbox(
        "Outcome to predict",
        names,
        list(names).index(present) if present in names else 0,
        names.__getitem__,
        disabled=len(names) == 1,
        help="If an event along the way is chosen, follow-up ends at the first one."
        if event_names(as_read)
        else None,
        width=250,
        **state(f"outcome-{asked}"),
    )
    ending: tuple[str, ...] = chosen[:1] if isinstance(chosen, tuple) else ()
    if chosen == SEVERAL:
        offered, keep = event_names(as_read), state(f"ending-{asked}")
        ending = tuple(row.multiselect("Events that count", offered, workspace.ending, **keep))
    cohort = as_read
    if ending:
        cohort = workspace.cached((as_read, ending), partial(as_read.ending_at, ending))
    window = row.number_input(
        f"How far ahead ({as_read.time_unit})",
        value=float(window),
        min_value=min(window, 0.01),
        step=1.0,
        format="%g",
        width=160,
        **state(f"window-{asked}"),
    )
    cause = chosen if isinstance(chosen, int) else None
    if isinstance(chosen, tuple) and chosen[1]:
        cause = cause_code(chosen[0], cohort.description.causes)
    if not cause:
        return Asked(cohort, ending, None, window, False)
    others = row.selectbox(
        "The other causes",
        (COMPETING, CENSORING),
        int(censor),
        help="Competing gives the real chance that this cause comes first. Censoring gives the "
        "risk as if the other causes could not happen, which is higher, and holds only if they "
        "say nothing about this one.",
        width=200,
        **state(f"censor-{asked}"),
    )
    return Asked(cohort, ending, cause, window, others == CENSORING)


def _outcomes(cohort: Cohort) -> dict[Outcome, str]:
    """What can be chosen, in words."""
    described, types = cohort.description, event_names(cohort)
    names: dict[Outcome, str] = {0: described.outcome()}
    if types and not described.causes:
        names[0] = "repeat events"
    if len(described.causes) > 1:
        names |= {code: name for code, name in described.causes.items() if code in cohort.status}
    for name in types:
        if described.causes:
            names[name, True] = f"first {name}"
        names[name, False] = " or ".join([*described.causes.values(), f"first {name}"])
    if len(types) > 1:
        names[SEVERAL] = SEVERAL
    return names


def _present(workspace: Workspace) -> Outcome:
    cause, ending = workspace.question[0], workspace.ending
    if len(ending) > 1:
        return SEVERAL
    return (ending[0], cause is not None) if ending else cause or 0
