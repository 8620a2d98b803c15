"""The table of kinds, and fitting one by name."""

from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any, Self

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.preparation import Weights
from dynpred_core.models.options import Options, check_question
from dynpred_core.progress import Progress, silent

# Each kind's module and class. They are named, not imported, so that the command starts quickly
# and the ensemble can read this table too.
KINDS = {
    "cox": "cox:Cox",
    "landmark": "landmark:Landmark",
    "landmark_frailty": "landmark.frailty:LandmarkFrailty",
    "additive": "learners:Additive",
    "boosted": "learners:Boosted",
    "copula": "copula:MarkerCopula",
    "joint": "joint:Joint",
    "backward": "backward:Backward",
    "jfm": "recurrent:JFM",
    "jhcm": "recurrent:JHCM",
    "tvjhcm": "recurrent:TVJHCM",
    "multistate": "multistate:Multistate",
    "ensemble": "ensemble:Ensemble",
}
# These are made from a fitted model, not from a cohort alone.
DERIVED_KINDS = {"updated": "updated:Updated"}


def model_class(kind: str) -> type[AnyModel]:
    if (place := (KINDS | DERIVED_KINDS).get(kind)) is None:
        raise DataError(f"There is no model '{kind}'. Choose from: {', '.join(KINDS)}.")
    found: type[AnyModel] = resolve_name(f"dynpred_core.models.kinds.{place}")
    return found


def model_classes() -> list[type[AnyModel]]:
    """Every kind, simplest first."""
    return [model_class(kind) for kind in KINDS]


class Models:
    """Fitted models of any kinds, by name: the type of a field that is saved with their kinds."""

    def __init__(self, by_name: dict[str, AnyModel]) -> None:
        self.by_name = by_name


@dataclass(frozen=True, init=False)
class Spec:
    """A model that has not been fitted yet: `Spec("joint", markers=["bili"])`."""

    kind: str
    options: Options
    weights: Weights = field(compare=False, repr=False)  # by id, if it is to be cross-validated

    def __init__(self, kind: str, *, weights: Weights = None, **options: Any) -> None:
        object.__setattr__(self, "weights", weights)
        object.__setattr__(self, "kind", kind)
        object.__setattr__(self, "options", model_class(kind).options_type.parse(options))

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        """This model, with whatever window and grid it needs to answer the question."""
        check_question(window, None)
        aimed = self.options.aimed_at(landmarks, window, cause)
        return type(self)(self.kind, weights=self.weights, **vars(aimed))

    def fit(self, cohort: Cohort, weights: Weights = None, progress: Progress = silent) -> AnyModel:
        weights = self.weights if weights is None else weights
        return model_class(self.kind).fit(cohort, self.options, weights, progress)


def fit(
    kind: str,
    cohort: Cohort,
    *,
    weights: Weights = None,
    progress: Progress = silent,
    **options: Any,
) -> AnyModel:
    """Fit one kind of model. Every kind fits with no options at all."""
    return Spec(kind, **options).fit(cohort, weights, progress)
