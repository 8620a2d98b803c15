"""Roughly how long fitting takes, so that nobody starts an hour's work unawares."""

from collections.abc import Sequence

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.kinds import Spec, model_classes
from dynpred_core.review.wording import listing

LONGEST_UNASKED = 4  # minutes for one model with its bands

_TIMED = 200
# Seconds for each 1,000 patients of `benchmarks.cohorts.registry`: the fit, and `_TIMED` resamples.
_SECONDS = {
    "cox": (0.1, 2),
    "landmark": (0.2, 2),
    "jfm": (0.1, 1),
    "jhcm": (1, 2),
    "tvjhcm": (15, 9),
    "ensemble": (12, 35),
}
_OTHER_KINDS = (1.5, 10)


def minutes(kind: str, cohort: Cohort, replicates: int = _TIMED) -> float:
    fit, bands = _SECONDS.get(kind, _OTHER_KINDS)
    return (fit + bands * replicates / _TIMED) * len(cohort) / 1000 / 60


def too_slow(cohort: Cohort) -> list[type[AnyModel]]:
    """The kinds that suit the cohort, but are fitted to one this large only on request."""
    longest = max(LONGEST_UNASKED, minutes("landmark", cohort))  # one dynamic model, at any size
    return [
        kind
        for kind in model_classes()
        if minutes(kind.about.kind, cohort) > longest and not kind.unsuitable(cohort)
    ]


def preselection_in_words(cohort: Cohort) -> str:
    if not (slow := too_slow(cohort)):
        return "Those that suit this cohort are ticked to begin with."
    costs = [f"{k.about.short_title} ({_roughly(minutes(k.about.kind, cohort))})" for k in slow]
    return (
        f"With {len(cohort):,} patients, only the quicker models are ticked to begin with. "
        f"Tick the others if you can wait: {listing(costs)}."
    )


def wait_in_words(specs: Sequence[Spec], cohort: Cohort, replicates: int) -> str:
    """Empty if the wait is short."""
    fits, whole = (
        sum(minutes(spec.kind, cohort, count) for spec in specs) for count in (0, replicates)
    )
    if whole < 2:
        return ""
    bands = f", and {_roughly(whole - fits)} more for their bands" if replicates else ""
    return (
        f"Expect roughly {_roughly(fits)} for these models{bands}. "
        "Each can be used as soon as it is fitted, and you can cancel at any time."
    )


def _roughly(minutes: float) -> str:
    if minutes < 1.5:
        return "a minute"
    return f"{minutes:.0f} minutes" if minutes < 90 else f"{minutes / 60:.0f} hours"
