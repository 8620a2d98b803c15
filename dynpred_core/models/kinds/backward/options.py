"""The options of the backward joint model."""

from dataclasses import dataclass, field
from typing import Literal

from dynpred_core.errors import DataError
from dynpred_core.models.options import Options
from dynpred_core.models.parts.event_time import HazardForm
from dynpred_core.models.parts.serial import SERIAL_OPTION, SerialChoice


@dataclass(frozen=True, kw_only=True)
class BackwardOptions(Options):
    time_effect: Literal["bounded", "linear"] = field(
        default="bounded",
        metadata={
            "label": "Effect of the event's time",
            "help": "How markers depend on the time of the event. A bounded effect fades for "
            "distant events; a linear one never does, and overstates risks late in follow-up.",
        },
    )
    patients: Literal["all", "events"] = field(
        default="all",
        metadata={
            "label": "Patients to learn markers from",
            "help": "Whose markers to learn from: everyone, or only those with an event.",
        },
    )
    by_cause: bool = field(
        default=False,
        metadata={
            "label": "Marker paths differ by cause",
            "help": "Lets the markers run differently before each cause.",
        },
    )
    varying_covariates: tuple[str, ...] = field(
        default=(),
        metadata={
            "label": "Covariates that change at visits",
            "help": "Visit columns, such as a dose, that help to explain the markers and are not "
            "forecast themselves. A digital twin can set their future values.",
        },
    )
    max_event_time: float | None = field(
        default=None,
        metadata={
            "label": "Latest event time",
            "help": "Later events count as falling at this time, and nothing is predicted past "
            "it. By default, the last follow-up.",
        },
    )
    baseline: HazardForm = field(
        default="cox",
        metadata={
            "label": "Shape of the hazard",
            "help": "The shape of the event rate over time, before any marker is seen.",
        },
    )
    serial: SerialChoice = field(default="auto", metadata=SERIAL_OPTION)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.max_event_time is not None and not self.max_event_time > 0:
            raise DataError("max_event_time must be a number above zero.")
        if both := [name for name in self.varying_covariates if name in (self.markers or ())]:
            raise DataError(
                f"'{both[0]}' is named as both a marker and a varying covariate. Choose one role."
            )

    @property
    def wanders(self) -> bool:
        return self.serial == "on" or (self.serial == "auto" and self.time_effect == "bounded")

    def varying_columns(self) -> tuple[str, ...]:
        return self.varying_covariates
