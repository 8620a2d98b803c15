"""Who had the outcome by a horizon, with weights that make up for those who were censored."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.evaluation.estimates import Bounds, Estimate
from dynpred_core.numerics.censoring import LifeTable


@dataclass(frozen=True, eq=False)
class Outcomes:
    """One row a prediction. Random splits give a patient several, which share their weight.

    Everyone had entered by the landmark, so there is no late entry from then on.
    """

    time: Floats  # (n,)
    status: Ints  # (n,)
    horizon: float
    cause: int | None  # None: any
    patient: Ints  # (n,) positions among `population`
    population: int
    sampling_weight: Floats | float = 1.0  # (n,) how many patients each row's patient stands for

    def where(self, chosen: Bools | Ints) -> Self:
        time, status, patient = self.time[chosen], self.status[chosen], self.patient[chosen]
        weight = np.broadcast_to(self.sampling_weight, len(self.time))[chosen]
        return replace(self, time=time, status=status, patient=patient, sampling_weight=weight)

    @cached_property
    def event_free(self) -> Bools:
        """Known to be event-free at the horizon, even if follow-up closes on it."""
        return (just_after(self.time) >= self.horizon) & ~self._ended

    @cached_property
    def case(self) -> Bools:
        return self._ended if self.cause is None else self._ended & (self.status == self.cause)

    @cached_property
    def control(self) -> Bools:
        """Known not to have had the outcome: event-free, or ended by a competing cause."""
        return ~self.case & (self.event_free | self._ended)

    @cached_property
    def portion(self) -> Floats:
        """(n,) each row's part of its patient."""
        return np.asarray(1 / np.bincount(self.patient)[self.patient])

    @cached_property
    def patients(self) -> int:
        return round(float(self.portion.sum()))

    def count(self, chosen: Bools) -> int:
        """The patients among these rows, as really observed."""
        return round(float(self.portion @ chosen))

    @cached_property
    def represented(self) -> float:
        """How many patients these stand for."""
        return float(self._mass.sum())

    @cached_property
    def share(self) -> Floats:
        """(n,) the weights of a plain mean over patients."""
        return self._mass / self.represented

    @cached_property
    def weight(self) -> Floats:
        """(n,) the weights of a mean that needs the outcome: 0 where it is not known."""
        return self.share * self._life_table.censoring_weights(self.horizon)

    @property
    def reach_horizon(self) -> bool:
        """The weights fall short of 1 when follow-up runs out before the horizon."""
        return bool(self.weight.sum() > 1 - 1e-9)

    def effective_count(self, chosen: Bools) -> float:
        """How many patients of equal weight would be as precise as these rows (Kish)."""
        weight = self.weight * chosen
        return float(weight.sum() ** 2 / (weight**2 / self.portion).sum())

    @cached_property
    def typical_weights(self) -> tuple[float, float]:
        """How many patients a case stands for, and a control, with the censored shared out."""
        case, control = (
            float(self.represented * self.weight @ chosen) / self.effective_count(chosen)
            for chosen in (self.case, self.control)
        )
        return case, control

    @cached_property
    def observed(self) -> Estimate:
        """The risk by the horizon. It equals the Kaplan–Meier or Aalen–Johansen estimate."""
        return replace(self.mean(self.case * 1.0, "share"), count=self.count(self.weight > 0))

    def mean(self, values: Floats, bounds: Bounds = "none") -> Estimate:
        """Of values (n,) that are known only where the outcome is."""
        terms = self.weight * values
        return Estimate(float(terms.sum()), self.influence(terms), self.patients, bounds)

    def plain_mean(self, values: Floats, bounds: Bounds = "none") -> Estimate:
        """Of values (n,) that are known for everyone."""
        value = float(self.share @ values)
        return Estimate(
            value, self._by_patient(self.share * (values - value)), self.patients, bounds
        )

    def influence(self, terms: Floats) -> Floats:
        """Each patient's influence on the sum of `terms` (n,), which have `weight` as a factor.

        It has three parts: their own term, their share of the mean, and their effect on everyone
        else's censoring weight.
        """
        table, before = self._life_table, self._life_table.before(self.horizon)
        later_terms = np.cumsum(table.total(terms)[:0:-1])[::-1][:before]
        sensitivity = np.zeros(len(table.times))
        sensitivity[: len(later_terms)] = later_terms / table.at_risk[1 : before + 1]
        expected = np.append(0, np.cumsum(sensitivity * table.censoring_hazard))
        censored = self.status == 0
        on_others = censored * sensitivity[table.position] - expected[table.position + censored]
        return self._by_patient(terms - self.share * terms.sum() + self._mass * on_others)

    def _by_patient(self, values: Floats) -> Floats:
        return np.bincount(self.patient, values, self.population).astype(float, copy=False)

    @cached_property
    def _mass(self) -> Floats:
        return self.portion * self.sampling_weight

    @cached_property
    def _ended(self) -> Bools:
        return (self.status > 0) & (self.time <= just_after(self.horizon))

    @cached_property
    def _life_table(self) -> LifeTable:
        return LifeTable.of(self.time, self.status, self._mass)
