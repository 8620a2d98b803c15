"""Keeping waits in hand: which models are fitted, in which order, and the time that is left."""

from collections.abc import Sequence

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import Spec, model_classes

LARGE = 5_000  # patients
STEADY_SECONDS = 10  # before this, the pace says little


def preselected(cohort: Cohort) -> list[type[AnyModel]]:
    """The kinds that are fitted unless the user chooses.

    A large cohort gets the yardstick, the quickest kind that reads the history, and the mix,
    which has the others as members and first tries the slow ones on a sample.
    """
    kinds = [kind for kind in model_classes() if not kind.unsuitable(cohort)]
    if len(cohort) <= LARGE:
        return kinds
    dynamic = [kind for kind in kinds if not kind.about.markers_at_entry]
    return [k for k in kinds if k not in dynamic[1:] or k.about.mixes]


def preselection_in_words(cohort: Cohort) -> str:
    if len(cohort) <= LARGE:
        return "Those that suit this cohort are ticked to begin with."
    return (
        f"With {len(cohort):,} patients, only a few are ticked to begin with, and the ensemble may "
        "take minutes. Each can be used as soon as it is fitted, and you can cancel."
    )


def in_order(specs: Sequence[Spec], cohort: Cohort) -> list[Spec]:
    """As the registry has them, quickest first and the mix last.

    The first curve is better if it reads the history, so the quickest kind that does goes ahead
    of the yardstick, unless the cohort is large enough for that to be a wait.
    """
    kinds = [kind.about.kind for kind in model_classes()]
    if len(cohort) <= LARGE:
        kinds.insert(0, next(k.about.kind for k in model_classes() if not k.about.markers_at_entry))
    return sorted(specs, key=lambda spec: kinds.index(spec.kind))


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
