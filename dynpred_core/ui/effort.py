"""Keeping waits in hand: fewer models for a large cohort, and the time that is left."""

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import model_classes

LARGE, VERY_LARGE = 5_000, 20_000  # patients
STEADY_SECONDS = 10  # before this, the pace says little


def preselected(cohort: Cohort) -> list[type[AnyModel]]:
    """The kinds that are fitted unless the user chooses.

    A large cohort goes without the mix, which fits all its members in every fold. A very large
    one stops at the simplest kind that reads the history.
    """
    kinds = [kind for kind in model_classes() if not kind.unsuitable(cohort)]
    if len(cohort) > LARGE:
        kinds = [kind for kind in kinds if not kind.about.mixes]
    dynamic = [kind for kind in kinds if not kind.about.markers_at_entry]
    if len(cohort) > VERY_LARGE:
        kinds = [kind for kind in kinds if kind not in dynamic[1:]]
    return kinds


def preselection_in_words(cohort: Cohort) -> str:
    if len(cohort) <= LARGE:
        return "Those that suit this cohort are ticked to begin with."
    return (
        f"With {len(cohort):,} patients, only the quicker models are ticked to begin with. Others "
        "may take many minutes. Each can be used as soon as it is fitted, and you can cancel."
    )


def time_left(fraction: float, seconds: float) -> str:
    """For work of even pace that has got this far in this time. Empty while it is too soon."""
    if seconds < STEADY_SECONDS or not 0 < fraction < 1:
        return ""
    minutes = seconds * (1 - fraction) / fraction / 60
    if minutes < 1.5:
        return "a minute or so left"
    if minutes < 90:
        return f"about {minutes:.0f} minutes left"
    return f"about {minutes / 60:.0f} hours left"
