"""The structure of a recurrent-event model, and the cumulative hazards that it gives histories."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.history import Histories, Records
from dynpred_core.models.kinds.recurrent.chain import Chain
from dynpred_core.models.kinds.recurrent.frailty import Frailty, Gamma, LogNormal
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.copulas.clayton import Clayton
from dynpred_core.numerics.copulas.family import Family
from dynpred_core.numerics.copulas.frank import Frank
from dynpred_core.numerics.copulas.gaussian import Gaussian

FamilyName = Literal["clayton", "frank", "gaussian"]
FrailtyName = Literal["lognormal", "gamma"]
Clock = Literal["gap", "calendar"]

FAMILIES: dict[str, Family] = {"clayton": Clayton(), "frank": Frank(), "gaussian": Gaussian()}
# The sd of γ past which a fit is held back. The outer states would near perfect dependence, where
# a few gaps of like length give the likelihood a spike, as they do in any mixture.
WIDEST_GAMMA = {"clayton": 1.0, "frank": 1.0, "gaussian": 0.75}
FRAILTIES: dict[str, Frailty] = {"lognormal": LogNormal(), "gamma": Gamma()}


@dataclass(frozen=True, eq=False, kw_only=True)
class Process:
    death_baseline: Baseline
    gap_baseline: Baseline
    death_columns: Ints  # of `Histories.covariates`
    gap_columns: Ints
    # The prior precision of each death column's effect.
    death_ridge: Floats = field(default_factory=lambda: np.empty(0))
    from_entry: bool = True  # whether the first gap opens at entry, or at time 0
    mortal: bool = True  # if not, the prior holds death's hazard at next to nothing
    run_up: float = 0.0  # the time before death that a fit leaves out of the gaps
    frailty: FrailtyName = "lognormal"
    clock: Clock = "gap"
    psi: float | None = None  # None: a parameter
    family: FamilyName | None = None  # None: no copula
    states: int = 1  # of θ's chain
    fineness: float = 1.0  # of the quadrature rules

    @property
    def blocks(self) -> Blocks:
        return Blocks(
            death_baseline=self.death_baseline.size,
            death_effects=len(self.death_columns),
            gap_baseline=self.gap_baseline.size,
            gap_effects=len(self.gap_columns),
            log_variance=1,
            psi=int(self.psi is None),
            copula=0 if self.family is None else 1 if self.states == 1 else 3,
        )

    def overreach(self, parameters: Floats) -> float:
        """How far the log sd of γ is past its limit, or 0."""
        if self.family is None or self.states == 1:
            return 0.0
        return max(float(parameters[-2] - np.log(WIDEST_GAMMA[self.family])), 0.0)


def survived(histories: Histories, died: Bools) -> Histories:
    """Without the events at the time of death, which no living patient's history can hold."""
    (events,) = histories.events
    fatal = died[events.owner] & (just_after(events.time) >= histories.landmark[events.owner])
    return replace(histories, events=(events.where(~fatal),))


def gaps_of(histories: Histories, from_entry: bool) -> Records:
    """Each history's gaps, from `time` to `value`. The last is open, and ends at the landmark."""
    (events,) = histories.events
    starts = np.insert(
        events.time, events.starts, np.minimum(histories.entry, histories.landmark) * from_entry
    )
    stops = np.insert(events.time, events.starts + events.counts, histories.landmark)
    return Records(events.counts + 1, starts, stops)


class Exposure:
    """Histories as a process sees them, with all that does not depend on the parameters."""

    def __init__(self, process: Process, histories: Histories, died: Bools | None = None) -> None:
        known = histories if died is None else survived(histories, died)
        if died is not None and process.run_up:
            ends = np.maximum(known.landmark - process.run_up, known.entry)
            known = known.until(np.arange(len(known)), np.where(died, ends, known.landmark))
        self.process, self.blocks = process, process.blocks
        self.gaps = gaps_of(known, process.from_entry)
        self.died = np.zeros(len(histories), dtype=bool) if died is None else died
        self.death_x = histories.covariates[:, process.death_columns]
        self.gap_x = histories.covariates[:, process.gap_columns]
        self.landmark = histories.landmark
        self.at_landmark = process.death_baseline.at(histories.landmark)
        starts, stops, baseline = self.gaps.time, self.gaps.value, process.gap_baseline
        calendar = process.clock == "calendar"
        self.at_start = baseline.at(starts) if calendar else None
        self.at_stop = baseline.at(stops if calendar else stops - starts)


class Lives:
    """Every history under every parameter vector (R, P): N = R n lives, with no frailty yet."""

    def __init__(self, exposure: Exposure, parameters: Floats) -> None:
        self.exposure, self.process, self.parameters = exposure, exposure.process, parameters
        self.parts = parts = exposure.blocks.split(parameters)
        self.shape = (len(parameters), len(exposure.died))
        self.vector, self.history = np.indices(self.shape).reshape(2, -1)
        self.died, self.events = exposure.died[self.history], exposure.gaps.counts[self.history] - 1

        self.death_ratio = np.exp(parts["death_effects"] @ exposure.death_x.T)  # (R, n)
        self.gap_ratio = np.exp(parts["gap_effects"] @ exposure.gap_x.T)
        self.entered = exposure.at_landmark.cumulative(parts["death_baseline"])
        self.death = (self.entered * self.death_ratio).ravel()  # H_D at the landmark
        gaps = exposure.at_stop.cumulative(parts["gap_baseline"])
        if exposure.at_start is not None:
            gaps = gaps - exposure.at_start.cumulative(parts["gap_baseline"])
        self.gaps = (gaps * self.gap_ratio[:, exposure.gaps.owner]).ravel()  # H_R of each gap
        self.open = np.cumsum(self.events + 1) - 1  # each life's last place in `gaps`
        self.all_gaps = np.add.reduceat(self.gaps, self.open - self.events)

        self.frailty = FRAILTIES[self.process.frailty]
        self.variance = np.exp(parts["log_variance"][:, 0])[self.vector]
        fixed = self.process.psi
        self.psi = parts["psi"][self.vector, 0] if fixed is None else np.full(len(self), fixed)
        self.count = self.events + self.died * self.psi  # the power of e^ω in the hazards
        self.mode, self.width = self.frailty.mode(
            self.variance, self.psi, self.count, self.all_gaps, self.death
        )

    def __len__(self) -> int:
        return len(self.vector)

    @cached_property
    def chain(self) -> Chain | None:
        if self.process.family is None:
            return None
        return Chain.of(FAMILIES[self.process.family], self.parts["copula"], self.process.states)
