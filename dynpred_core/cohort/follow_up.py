"""Who is followed when, how it ended, and how many patients each one stands for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.numerics.censoring import LifeTable
from dynpred_core.numerics.cox import RiskSets

FEWEST_AT_RISK = 10


@dataclass(frozen=True, eq=False)
class FollowUp:
    """Spells (entry, exit] under observation, each array (n,)."""

    entry: Floats
    exit: Floats
    cause: Ints  # 0 if event-free at exit
    weight: Floats

    def __len__(self) -> int:
        return len(self.exit)

    @property
    def had_event(self) -> Bools:
        return self.cause > 0

    @property
    def duration(self) -> Floats:
        return self.exit - self.entry

    @property
    def enters_late(self) -> bool:
        return bool(self.entry.any())

    @property
    def informative(self) -> Bools:
        """Who has a weight and some time at risk."""
        return (self.weight > 0) & (self.exit > just_after(self.entry))

    @property
    def exposure(self) -> float:
        """The weighted time at risk."""
        return float(self.weight @ self.duration)

    def take(self, rows: Ints | Bools | slice) -> Self:
        return type(self)(self.entry[rows], self.exit[rows], self.cause[rows], self.weight[rows])

    def events(self, cause: int | None = None) -> tuple[Floats, Floats]:
        """The times and weights of the events of one cause, or of any."""
        ended = self.had_event if cause is None else self.cause == cause
        return self.exit[ended], self.weight[ended]

    def at_risk(self, landmark: Floats | float) -> Bools:
        """Who has entered and is known to be event-free, if only just: follow-up may end there."""
        bound = just_after(landmark)
        followed = np.where(self.had_event, self.exit > bound, just_after(self.exit) >= landmark)
        return followed & (self.entry <= bound)

    def followed_past(self, landmark: Floats | float) -> Bools:
        """Who has entered and has some time at risk left."""
        bound = just_after(landmark)
        return (self.entry <= bound) & (self.exit > bound)

    def risk_sets(self, cause: int | None = None, stratum: Ints | None = None) -> RiskSets:
        """For a Cox model of one cause, or of any. The other causes end the spell."""
        ended = self.had_event if cause is None else self.cause == cause
        return RiskSets(self.exit, ended, self.entry, stratum)

    def life_table(self) -> LifeTable:
        """Observed risks and censoring weights."""
        return LifeTable.of(self.exit, self.cause, self.weight, self.entry)

    def thin_stretches(self) -> Floats:
        """(S, 2) the starts and ends of the times at which too few patients had yet entered.

        The thinning at the end of follow-up is not among them.
        """
        times = np.unique(np.concatenate([[0.0], self.entry, self.exit]))
        entered, left = (
            np.searchsorted(np.sort(each), just_after(times), "right")
            for each in (self.entry, self.exit)
        )
        thin = entered - left < min(FEWEST_AT_RISK, (entered - left).max() / 2)
        changes = times[np.diff(thin, prepend=False)]
        return changes[: len(changes) // 2 * 2].reshape(-1, 2)
