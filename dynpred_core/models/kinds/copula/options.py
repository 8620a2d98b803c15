"""The options of the copula model."""

from dataclasses import dataclass, field
from typing import Literal

from dynpred_core.models.options import Options
from dynpred_core.models.parts.event_time import HazardForm

FamilyName = Literal["gaussian", "t", "clayton", "gumbel"]
Shape = Literal["constant", "linear", "cubic", "spline"]
Place = Literal["mean", "mean_trend", "spread", "association", "association_trend"]


@dataclass(frozen=True, kw_only=True)
class CopulaOptions(Options):
    family: FamilyName = field(
        default="gaussian",
        metadata={
            "label": "Shape of the link (copula family)",
            "help": "How marker and event time are joined. Clayton ties early events most "
            "tightly, Gumbel late ones, t both. Only the Gaussian takes several markers.",
        },
    )
    baseline: HazardForm = field(
        default="spline",
        metadata={
            "label": "Shape of the hazard",
            "help": "The shape of the hazard over time. With cox, the risk is zero in a window "
            "that held no event in training.",
        },
    )
    mean: Shape = field(
        default="spline",
        metadata={
            "label": "Course of the marker's average",
            "help": "How each marker's average changes with time.",
        },
    )
    spread: Literal["constant", "linear"] = field(
        default="linear",
        metadata={
            "label": "Course of the marker's spread",
            "help": "How the log of each marker's sd changes with time.",
        },
    )
    association: Literal["constant", "linear", "spline"] = field(
        default="linear",
        metadata={
            "label": "Course of the link's strength",
            "help": "How the link between marker and event time changes with time.",
        },
    )
    covariates_in: tuple[Place, ...] = field(
        default=("mean",),
        metadata={
            "label": "Covariates also change",
            "help": "What the covariates change besides the hazard. A trend lets their effect "
            "change with time.",
        },
    )
    since_visit: Literal["survived", "ignored"] = field(
        default="survived",
        metadata={
            "label": "Time since the last visit",
            "help": "Whether the time survived since the last visit counts. Ignored, as in the "
            "paper, an old value acts as a fresh one, and risks are too low where visits are rare. "
            "The t family always ignores it.",
        },
    )
    visit_weights: Literal["auto", "gap", "equal"] = field(
        default="auto",
        metadata={
            "label": "Weight of each visit",
            "help": "The sick are seen more often, so gap weighs a visit by the wait before it. "
            "auto is gap, except under plain maximum likelihood.",
        },
    )
    prior: bool = field(
        default=True,
        metadata={
            "label": "Steady the fit with weak priors",
            "help": "Weak priors that steady small fits. Off: plain maximum likelihood.",
        },
    )

    @property
    def evens_visits(self) -> bool:
        return self.prior if self.visit_weights == "auto" else self.visit_weights == "gap"
