"""What the model remembers of the events since a landmark: the latest, and how many of each."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from dynpred_core.arrays import Floats, Ints

# Counts stop here, by the number of types, so that there are few paths. Otherwise they stop at 1.
MOST_COUNTED = {1: 4, 2: 2}


@dataclass(frozen=True)
class Paths:
    """Path 0 has no event since the landmark. The other S follow, as many for each latest type."""

    most: tuple[int, ...]  # of each type, in one training patient

    @property
    def types(self) -> int:
        return len(self.most)

    @property
    def repeating(self) -> Ints:
        return np.flatnonzero(np.array(self.most) > 1)

    @property
    def cap(self) -> int:
        return MOST_COUNTED.get(self.types, 1) if len(self.repeating) else 1

    def __len__(self) -> int:
        return len(self._places)

    @cached_property
    def state(self) -> Ints:
        """(1 + S,) the state that each path ends in; 0 for path 0, which stays where it was."""
        return np.array([state for state, _ in self._places])

    @cached_property
    def counts(self) -> Ints:
        """(1 + S, E)"""
        return np.array([counts for _, counts in self._places])

    @cached_property
    def following(self) -> Ints:
        """(1 + S, E) the path that an event of each type leads to."""
        grown = np.minimum(self.counts[:, None] + np.eye(self.types, dtype=int), self.cap).tolist()
        return np.array(
            [[self._places[at, tuple(each)] for at, each in enumerate(row, 1)] for row in grown]
        )

    def features(self, earlier: Ints, since: Ints) -> Floats:
        """(N, ·) from the counts (N, E) up to the landmark, and after it."""
        since = np.minimum(since, self.cap)
        total = np.clip(earlier + since, 1, np.maximum(self.most, 1))[:, self.repeating]
        return np.hstack([earlier + since > 0, np.log(total), np.log1p(since[:, self.repeating])])

    def possible(self, counts: Ints, event: int) -> Floats:
        """(N,) 0 where this is a type that nobody had twice, and it has happened."""
        once = event < self.types and self.most[event] <= 1
        return (counts[:, event] == 0) * 1.0 if once else np.ones(len(counts))

    @cached_property
    def _places(self) -> dict[tuple[int, tuple[int, ...]], int]:
        none, *some = product(range(self.cap + 1), repeat=self.types)
        later = [(at + 1, each) for at in range(self.types) for each in some if each[at]]
        return {path: place for place, path in enumerate([(0, none), *later])}
