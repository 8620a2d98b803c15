"""The models of a validation: each is a `Spec` to refit, or a fitted model to score as it is."""

from collections.abc import Mapping
from dataclasses import fields

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.evaluation.result import Validation
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.options import About
from dynpred_core.models.registry import Spec, model_class

Member = Spec | AnyModel

BASELINE = "cox"


def with_baseline(models: Mapping[str, Member]) -> dict[str, Member]:
    """The models, after the baseline Cox model unless it is among them."""
    if baseline_among(models) is not None:
        return dict(models)
    name = model_class(BASELINE).about.short_title
    return {f"{name} (added)" if name in models else name: Spec(BASELINE), **models}


def baseline_among(models: Mapping[str, Member]) -> str | None:
    return next((name for name, each in models.items() if about(each).markers_at_entry), None)


def held_out_form(member: Member, cohort: Cohort) -> Member:
    """A model that was fitted to this cohort must be refitted inside each fold."""
    if isinstance(member, Spec) or not member.training.saw(cohort, member.design):
        return member
    return Spec(member.about.kind, **vars(member.options))


def validated_as(result: Validation, name: str, member: Member) -> bool:
    """Whether the result's model of this name had this kind and these options."""
    validated = result.kinds.get(name), result.options.get(name)
    return validated == (about(member).kind, options_in_words(member))


def about(member: Member) -> About:
    return model_class(member.kind).about if isinstance(member, Spec) else member.about


def options_in_words(member: Member) -> str:
    """The options that are not at their defaults."""
    options = member.options
    usual = type(options)()
    changed = [
        f"{each.name} = {getattr(options, each.name)!r}"
        for each in fields(options)
        if getattr(options, each.name) != getattr(usual, each.name)
    ]
    if isinstance(member, Spec) and member.weights is not None:
        changed.append("fitted with weights, scored without")
    return "; ".join(changed) or "all at their defaults"
