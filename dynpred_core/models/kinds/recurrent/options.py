"""The options of the recurrent-event models."""

from dataclasses import dataclass, field
from typing import Literal

from dynpred_core.errors import DataError
from dynpred_core.models.kinds.recurrent.process import Clock, FamilyName, FrailtyName
from dynpred_core.models.options import Options
from dynpred_core.numerics.baselines import BaselineForm

LARGEST_PSI = 10


@dataclass(frozen=True, kw_only=True)
class RecurrentOptions(Options):
    baseline: BaselineForm = field(
        default="spline",
        metadata={
            "label": "Shape of the hazard",
            "help": "How the two hazards may change with time.",
        },
    )
    psi: float | None = field(
        default=None,
        metadata={
            "label": "Effect of frailty on the outcome (ψ)",
            "help": "How strongly the frailty acts on the outcome: 1 is as strongly as on the "
            "repeat events, 0 is not at all. Leave it empty to estimate it.",
        },
    )
    prior: bool = field(
        default=True,
        metadata={
            "label": "Steady the fit with weak priors",
            "help": "Steady the fit with weak priors. Off gives plain maximum likelihood.",
        },
    )
    death_covariates: tuple[str, ...] | None = field(
        default=None,
        metadata={
            "label": "Covariates of the outcome",
            "help": "Covariates of the outcome, if it is to have its own.",
        },
    )
    event_covariates: tuple[str, ...] | None = field(
        default=None,
        metadata={
            "label": "Covariates of the repeat events",
            "help": "Covariates of the repeat events, if they are to have their own.",
        },
    )
    earlier_events: Literal["unknown", "complete"] = field(
        default="unknown",
        metadata={
            "label": "Events before a late entry",
            "help": "Whether every event between time 0 and a patient's entry is on record.",
        },
    )
    run_up: Literal["auto", "on", "off"] = field(
        default="auto",
        metadata={
            "label": "Set aside events just before the outcome",
            "help": "Where events crowd together just before the outcome, keeps them from passing "
            "for lasting frailty. Off gives the published model. Auto is on, except without the "
            "priors.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.psi is not None and not abs(self.psi) <= LARGEST_PSI:
            raise DataError(
                f"psi must lie between -{LARGEST_PSI} and {LARGEST_PSI}, or be None to estimate it."
            )

    @property
    def seeks_run_up(self) -> bool:
        return self.run_up == "on" or (self.run_up == "auto" and self.prior)

    def events_since(self) -> Literal["time 0", "entry"]:
        return "time 0" if self.earlier_events == "complete" else "entry"

    def extra_covariates(self) -> tuple[str, ...]:
        return (*(self.death_covariates or ()), *(self.event_covariates or ()))


@dataclass(frozen=True, kw_only=True)
class JFMOptions(RecurrentOptions):
    frailty: FrailtyName = field(
        default="lognormal",
        metadata={
            "label": "Distribution of the frailty",
            "help": "How patients' unmeasured risks are spread.",
        },
    )
    clock: Clock = field(
        default="gap",
        metadata={
            "label": "Clock of the repeat events",
            "help": "Whether the event rate follows the time since the last event (gap) or "
            "since entry (calendar).",
        },
    )


@dataclass(frozen=True, kw_only=True)
class JHCMOptions(RecurrentOptions):
    family: FamilyName = field(
        default="clayton",
        metadata={
            "label": "Shape of the link (copula family)",
            "help": "The shape of the link between gaps and survival. Clayton's is strongest "
            "between long times and cannot be negative. Compare families by AIC.",
        },
    )
