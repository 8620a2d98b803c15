"""The models of a validation: each is a `Spec` to refit, or a fitted model to score as it is."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields

import pandas as pd

from dynpred_core.cohort.causes import Causes, proviso, same_cause, same_outcome
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DynPredError
from dynpred_core.evaluation.result import Validation
from dynpred_core.models.batch import compare_batch, comparison, joined
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.inference.profile import Profile
from dynpred_core.models.options import About
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.models.updating import Updating, original_of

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
    if isinstance(member, Spec) or not member.saw(cohort):
        return member
    if (original := original_of(member)) is not member:
        return member if original.saw(cohort) else Updating(original, member.options.method)
    return Spec(member.about.kind, **vars(member.options))


def beside_training(
    models: Mapping[str, Member], cohort: Cohort, test: Cohort | None
) -> pd.DataFrame:
    """The scored patients beside those whom the models learnt from elsewhere."""
    tables, scored = [], cohort if test is None else test
    for member in models.values():
        if isinstance(member, Updating):
            member = member.original
        if not isinstance(member, Spec):
            tables.append(compare_batch(member, scored))
        elif test is not None:
            with suppress(DynPredError):  # the fit will fail too, and say why
                kind = model_class(member.kind)
                sample, _ = kind.prepared(cohort, member.options, member.weights)
                at_entry = kind.about.markers_at_entry
                profile = Profile.of(sample.cohort, sample.weights, sample.design, at_entry)
                tables.append(comparison(sample.design, profile, at_entry, scored))
    return joined(tables)


def censored_alike(models: Mapping[str, Member], cohort: Cohort, scored: Cohort) -> Cohort:
    """If every model took other causes as censoring, so must the patients who score them."""
    learnt = [_learnt(member, cohort) for member in models.values()]
    if not all(censored for _, censored in learnt):
        return scored
    here = scored.description.causes
    kept = {same_cause(code, causes, here) for causes, _ in learnt for code in causes}
    return scored if None in kept or not here.keys() - kept else scored.censor(here.keys() - kept)


def mismatches(
    models: Mapping[str, Member], cohort: Cohort, scored: Cohort, cause: int | None
) -> tuple[str, ...]:
    """Warnings that a model may have learnt another risk than the one it is scored on."""
    described, warnings = scored.description, defaultdict(list)
    outcome = described.outcome(cause)
    for name, member in models.items():
        causes, censored = _learnt(member, cohort)
        records = " or ".join(causes.values())
        options = [causes.values()] if cause is None else [[each] for each in causes.values()]
        if any(same_outcome([a], [b]) for a in censored for b in described.causes.values()):
            warnings[
                f"learnt the risk of {records}{proviso(censored)}; here {listing(censored)} can "
                "happen. Count it as censoring for a fair test."
            ].append(name)
        elif causes and not any(same_outcome(names, [outcome]) for names in options):
            warnings[
                f"learnt from a cohort that records {records}; here the outcome is {outcome}. "
                "Check that they mean the same."
            ].append(name)
        if isinstance(member, Spec) and member.weights is not None:
            warnings[
                "had weights in fitting that scoring does not use. If they are sampling weights, "
                "give them as the cohort's column sampling_weight instead."
            ].append(name)
    return tuple(f"{listing(names)} {warning}" for warning, names in warnings.items())


def _learnt(member: Member, cohort: Cohort) -> tuple[Causes, tuple[str, ...]]:
    """The causes that a model predicts, and those that it takes as censoring."""
    if isinstance(member, Spec):
        return cohort.description.causes, cohort.description.censored_causes
    return member.design.causes, member.training.censored_causes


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
