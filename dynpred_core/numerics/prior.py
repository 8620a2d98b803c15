"""Normal priors on a model's working parameters."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats


@dataclass(frozen=True, eq=False)
class Prior:
    mean: Floats  # (P,)
    precision: Floats  # (P, P); a zero row leaves that parameter free

    @classmethod
    def flat(cls, size: int) -> Self:
        return cls(np.zeros(size), np.zeros((size, size)))

    @classmethod
    def normal(cls, size: int, sd: Floats | float, mean: Floats | float = 0.0) -> Self:
        """Independent priors; an infinite `sd` is flat."""
        return cls(np.zeros(size) + mean, np.eye(size) / np.square(sd))

    @classmethod
    def ridge(cls, precisions: Floats) -> Self:
        return cls(np.zeros(len(precisions)), np.diag(precisions))

    @classmethod
    def joined(cls, *parts: "Prior") -> Self:
        """The prior of the parts' parameters, laid end to end."""
        mean = np.concatenate([part.mean for part in parts])
        precision = np.zeros((len(mean), len(mean)))
        start = 0
        for part in parts:
            block = slice(start, start + len(part.mean))
            precision[block, block] = part.precision
            start = block.stop
        return cls(mean, precision)

    def gradient(self, parameters: Floats) -> Floats:
        """Of the log density, for parameters (..., P)."""
        return np.asarray((self.mean - parameters) @ self.precision)

    def log_density(self, parameters: Floats) -> Floats:
        """Up to a constant."""
        return np.asarray(0.5 * ((parameters - self.mean) * self.gradient(parameters)).sum(-1))
