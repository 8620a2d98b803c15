"""What goes with a model to another site: its validation results, and the test of an update."""

from dataclasses import replace
from typing import TypeVar

from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation.members import Member, validated_as
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.validation import validate
from dynpred_core.evaluation.verdict import verdict
from dynpred_core.evaluation.wording import HEADLINE, design_in_words
from dynpred_core.models.batch import Accepted
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.inference.training import Accuracy
from dynpred_core.models.kinds.updated import Method
from dynpred_core.models.predict.requests import Times
from dynpred_core.models.updating import Updating, original_of
from dynpred_core.progress import Progress, silent

BEFORE, AFTER = "The original", "The updated model"

ModelT = TypeVar("ModelT", bound=AnyModel)


def score_update(
    model: AnyModel,
    cohort: Cohort,
    method: Method = "auto",
    *,
    landmarks: Times = None,
    window: float | None = None,
    cause: Cause = None,
    accept: Accepted = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Validation:
    """Before and after, on the same patients. Each is scored by an update that did not see them."""
    models: dict[str, Member] = {BEFORE: original_of(model)}
    models[AFTER] = Updating(model, method, accept=accept)
    return validate(
        models,
        cohort.ending_like(model.design.ending_types),
        landmarks,
        window,
        seed=seed,
        cause=cause,
        accept=accept,
        horizons=(),
        subgroups=(),
        forecasts=False,
        progress=progress,
    )


def as_validated(model: ModelT, result: Validation | None, name: str) -> ModelT:
    """With a project's result, if that has this model under this name."""
    known = result is not None and validated_as(result, name, model)
    return with_validation(model, result, name) if result and known else model


def with_validation(model: ModelT, result: Validation, name: str | None = None) -> ModelT:
    """The model, carrying the headline figures of the result's model of this name.

    The name may be left out if only one model there is of its kind.
    """
    alike = [each for each, kind in result.kinds.items() if kind == model.about.kind]
    if (name := name or (alike[0] if len(alike) == 1 else None)) not in alike:
        offered = ", ".join(alike) or "it has none of this kind"
        raise DataError(f"Say which of the validation's models this is: {offered}.")
    means = result.overall[result.overall["model"] == name].dropna(subset="estimate")
    schemes = {name: result.schemes[name]}
    found = Accuracy(
        outcome=result.outcome,
        question=result.question,
        design=design_in_words(replace(result, schemes=schemes)),
        scheme=result.schemes[name],
        headline=verdict(result, name).headline,
        measures={
            row["metric"]: (row["estimate"], row["lower"], row["upper"])
            for row in means.to_dict("records")
            if row["metric"] in HEADLINE
        },
    )
    earlier = [
        each
        for each in model.training.validations
        if (each.design, each.question) != (found.design, found.question)
    ]
    return replace(model, training=replace(model.training, validations=(*earlier, found)))
