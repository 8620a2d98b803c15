"""Which of a model's risks answers a question about a cohort."""

from collections.abc import Iterable

from dynpred_core.cohort.causes import Cause, proviso, same_outcome
from dynpred_core.cohort.cohort import Description
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.requests import model_cause


def check_outcome(model: AnyModel, described: Description, cause: Cause) -> str | None:
    """Raise if the model's risk is not this cohort's outcome. Return a doubt for the user."""
    code, known = model_cause(model, described, cause), model.design.causes
    ours, theirs = _folded(known.values()), _folded(described.causes.values())
    censored, predicts = model.training.censored_causes, " or ".join(known.values())
    if counted := [n for n in censored if n.casefold() in theirs]:
        raise DataError(
            f"This model predicts {predicts}{proviso(censored)}, but here {' or '.join(counted)} "
            f"counts as an event. Predict {predicts} with the other causes as censoring, or use "
            "another model."
        )
    if counted := [n for n in described.censored_causes if n.casefold() in ours]:
        raise DataError(
            f"This model counts {' or '.join(counted)} as an event, but here it counts as "
            "censoring. Let the other causes compete, or use another model."
        )
    if code is not None:
        if len(ours) == 1 and ours < theirs:
            raise DataError(
                f"This model was fitted to {predicts} alone, so it does not allow for the causes "
                "that compete with it here. Count those as censoring, or use another model."
            )
        predicts = known[code]
    wanted = cause if isinstance(cause, str) else described.outcome(cause)
    if same_outcome([predicts], [wanted]) or not described.causes:
        return None
    return f"This model predicts “{predicts}”, and this cohort's outcome is “{wanted}”."


def _folded(names: Iterable[str]) -> set[str]:
    return {name.casefold() for name in names}
