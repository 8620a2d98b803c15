"""What a model remembers of its training cohort: summaries, never rows."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.cohort.causes import proviso
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.fingerprint import Fingerprint, rounding_of
from dynpred_core.cohort.typical import Typical
from dynpred_core.cohort.units import convert
from dynpred_core.cohort.wording import listing
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.profile import Profile

THIN_FOLLOW_UP = 20  # patients


@dataclass(frozen=True, kw_only=True)
class Accuracy:
    """What a validation found, in figures that can travel with the model."""

    outcome: str
    question: str  # "death within 3 years"
    design: str  # who was scored, how, and from when
    scheme: str  # "external validation"
    headline: str
    measures: dict[str, tuple[float, float, float]]  # by metric: the estimate and its interval


@dataclass(frozen=True, kw_only=True)
class Training:
    title: str = ""
    simulated: bool = False
    layout: str = ""  # the JSON of the `Layout` that read the training files
    patients: int = 0
    events: int = 0
    weight: float = 0.0
    exposure: float = 0.0  # weighted follow-up, in the model's time
    thin_from: float = 0.0  # past this time, in the model's unit, few patients were still followed
    censored_causes: tuple[str, ...] = ()
    labels: dict[str, str] = field(default_factory=dict)  # of the model's columns
    units: dict[str, str] = field(default_factory=dict)
    validations: tuple[Accuracy, ...] = ()
    # Files before format version 3 have none of these.
    typical: Typical | None = None
    fingerprint: Fingerprint | None = None
    profile: Profile | None = None

    @classmethod
    def of(cls, sample: Sample, read: Design, at_entry: bool) -> Self:
        """`read` is the part of the sample's design that the fitted model reads."""
        described, weight = sample.cohort.description, float(sample.frequency.sum())
        design = sample.design
        columns = [each.name for each in (*design.covariates, *design.markers, *design.varying)]
        return cls(
            title=described.title,
            simulated=described.simulated,
            layout=described.layout,
            patients=len(sample),
            events=int(sample.follow_up.had_event.sum()),
            weight=weight,
            exposure=float(sample.frequency @ sample.follow_up.exit),
            thin_from=_thin_from(sample.cohort, sample.frequency),
            censored_causes=described.censored_causes,
            labels={name: described.labels[name] for name in columns if name in described.labels},
            units={name: described.units[name] for name in columns if name in described.units},
            typical=Typical.of(sample.cohort, sample.weights, columns, design.uses_events),
            fingerprint=Fingerprint.of(sample.cohort, columns),
            profile=Profile.of(sample.cohort, sample.weights, read, at_entry),
        )

    @classmethod
    def of_site(cls, cohort: Cohort, design: Design) -> Self:
        """Of the patients that a model is updated on: enough to name and to recognise them."""
        described, ones = cohort.description, np.ones(len(cohort))
        time, events, _ = _followed(cohort, design, ones)
        columns = [each.name for each in (*design.covariates, *design.markers, *design.varying)]
        return cls(
            title=described.title,
            simulated=described.simulated,
            layout=described.layout,
            patients=len(cohort),
            events=events,
            weight=float(len(cohort)),
            exposure=float(time.sum()),
            thin_from=convert(_thin_from(cohort, ones), cohort.time_unit, design.time_unit),
            fingerprint=Fingerprint.of(cohort, columns),
        )

    @property
    def proviso(self) -> str:
        """What must follow any statement of the model's risk; mostly empty."""
        return proviso(self.censored_causes)

    @property
    def notes(self) -> tuple[str, ...]:
        return (
            f"This model took {listing(self.censored_causes)} as censoring. It gives the risk"
            f"{self.proviso[1:]}; the real chance is lower.",
        ) * bool(self.censored_causes)

    def is_of(self, cohort: Cohort, design: Design, weights: Floats | float = 1.0) -> bool:
        """Whether these are the very data of the fit, as work that refits needs."""
        time, events, weights = _followed(cohort, design, weights)
        given = (len(time), events, float(weights.sum()), float(weights @ time))
        return np.allclose(given, (self.patients, self.events, self.weight, self.exposure))

    def saw(self, cohort: Cohort, design: Design) -> bool:
        """Whether the cohort repeats training patients, even with other weights or rounding."""
        if self.fingerprint and self.fingerprint.is_in(cohort):
            return True
        # With few patients, or columns that tell few apart, only the whole cohort is recognised.
        time, _, _ = _followed(cohort, design, 1.0)
        if not len(time) <= self.patients <= len(cohort) or not len(time):
            return False
        weighted, scale = self.weight != self.patients, design.scale_of(cohort)
        if not weighted and np.isclose(time.sum(), self.exposure, 1e-9):
            return True
        # Weights change the exposure, but not the events or the longest follow-up.
        gaps = [cohort.time.max() / scale - 1]
        if not weighted:
            thin_from = _thin_from(cohort, np.ones(len(cohort))) / scale
            gaps += [thin_from - self.thin_from / design.time_scale]
            gaps += [1.5 * (time.sum() - self.exposure) / self.patients]
        events = np.sum(cohort.status[cohort.time > 0] > 0), np.sum(cohort.status > 0)
        slack = rounding_of(cohort.time) / scale + 1e-9
        return bool(events[0] <= self.events <= events[1] and np.abs(gaps).max() <= slack)


def _thin_from(cohort: Cohort, weights: Floats) -> float:
    most = max(1 - THIN_FOLLOW_UP / len(cohort), 0.5)
    return float(weighted_quantile(cohort.time, weights, most))


def _followed(
    cohort: Cohort, design: Design, weights: Floats | float
) -> tuple[Floats, int, Floats]:
    """Times, count of events and weights of the patients whom a fit would count."""
    counted = cohort.follow_up.informative
    time = cohort.time[counted] / design.scale_of(cohort)
    events = int((cohort.status[counted] > 0).sum())
    return time, events, np.broadcast_to(weights, len(cohort))[counted]
