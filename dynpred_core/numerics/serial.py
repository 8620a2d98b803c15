"""A marker's deviation from its trend: J Ornstein-Uhlenbeck processes, summed and seen in noise.

Variances are shares of the whole, noise included. The processes are Markov, so their precision
given the visits is banded. Its Cholesky factor is a Kalman filter, run by LAPACK in linear time.
Axes: m visits, sorted by patient and time; c columns that are filtered alike; T times.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg.lapack import dpbtrf, dtbtrs

from dynpred_core.arrays import Floats, Ints
from dynpred_core.numerics.mixed import inverse_root

LEAST_STEP = 1e-6  # of a process's variance, so that two visits may share a time
MOMENT = 1e-9  # times this close are the same


@dataclass(frozen=True, eq=False)
class Process:
    """cov(W(t), W(u)) = Σ variance · exp(-|t - u| / range)."""

    variances: Floats  # (J,)
    ranges: Floats  # (J,)

    @property
    def noise(self) -> float:
        return float(1 - self.variances.sum())

    def kept(self, gaps: Floats) -> Floats:
        """(..., J) the share of each process that is left after each gap."""
        each = [np.exp(np.maximum(gaps / -span, -50)) for span in self.ranges]
        return np.stack(each, axis=-1)

    def steps(self, kept: Floats) -> Floats:
        """(..., J) the variance that each process gains meanwhile."""
        return self.variances * np.maximum(1 - kept * kept, LEAST_STEP)


@dataclass(frozen=True, eq=False)
class Filter:
    process: Process
    owner: Ints  # (m,)
    time: Floats  # (m,)
    steps: Floats  # (m, J) the variance gained since the visit before
    onward: Floats  # (m, J) the precision that the step to the next visit adds
    factor: Floats  # (J + 1, m J) the banded Cholesky factor L
    solved: Floats  # (m, J, c) L⁻¹ times the columns

    @classmethod
    def of(
        cls,
        process: Process,
        owner: Ints,
        time: Floats,
        columns: Floats,
        jumps: Floats | None = None,
    ) -> Self:
        """`jumps` (m, 1) is further variance at each step, which the processes share."""
        size, gaps = len(process.ranges), gaps_before(owner, time)
        steps, onward = np.zeros((2, size, len(time)))
        bands = np.zeros((len(time), size, size + 1))  # in LAPACK's order, so that it makes no copy
        kept = [np.exp(np.maximum(gaps / -span, -50)) * (gaps < np.inf) for span in process.ranges]
        for j, variance in enumerate(process.variances):
            steps[j] = variance * np.maximum(1 - kept[j] ** 2, LEAST_STEP)
        if jumps is not None:
            steps += jumps.T * steps / steps.sum(0)
        for j in range(size):
            coupling = kept[j][1:] / steps[j, 1:]
            onward[j, :-1] = coupling * kept[j][1:]
            bands[:, j, 0] = 1 / process.noise + 1 / steps[j] + onward[j]
            bands[:, j, 1 : size - j] = 1 / process.noise  # a visit measures the processes' sum
            bands[:-1, j, size] = -coupling
        factor = bands.reshape(-1, size + 1).T
        solved = np.empty((columns.shape[1], len(time), size))
        for j in range(size):
            np.divide(columns.T, process.noise, out=solved[..., j])
        if len(time):
            factor, failed = dpbtrf(factor, lower=True, overwrite_ab=True)
            if failed:
                raise np.linalg.LinAlgError("The processes' precision is not positive definite.")
            stacked = solved.reshape(len(solved), -1).T
            solved = dtbtrs(factor, stacked, uplo="L", overwrite_b=True)[0].T.reshape(solved.shape)
        return cls(process, owner, time, steps.T, onward.T, factor, solved.transpose(1, 2, 0))

    @property
    def log_determinants(self) -> Floats:
        """(m,) each visit's part in that of V, the covariance of the deviations and noise."""
        each = self.steps.T * self.factor[0].reshape(self.steps.shape).T ** 2
        return np.asarray(np.log(each.prod(0) * self.process.noise))

    def state(self, owner: Ints, time: Floats) -> "State":
        """What these patients' visits up to these times say of the processes."""
        owner, time = np.broadcast_arrays(owner, time)
        size = len(self.process.ranges)
        last = np.searchsorted(self._keys, owner + 1j * time, side="right") - 1
        seen = last >= np.searchsorted(self.owner, owner)
        visit, lower = last[seen], np.zeros((np.count_nonzero(seen), size, size))
        for row, column in zip(*np.tril_indices(size), strict=True):
            lower[:, row, column] = self.factor[row - column, visit * size + column]
        root = inverse_root(lower @ lower.mT - self.onward[visit, None] * np.eye(size))
        covariance = root @ root.mT
        since, mean = time.astype(float), np.zeros((*time.shape, *self.solved.shape[1:]))
        learnt = np.zeros((*time.shape, size, size))
        since[seen], mean[seen] = self.time[visit], covariance @ lower @ self.solved[visit]
        learnt[seen] = np.diag(self.process.variances) - covariance
        return State(self.process, since, mean, learnt).at(time)

    @cached_property
    def _keys(self) -> Floats:
        # NumPy orders complex numbers by real part, then imaginary: here patient, then time.
        return np.asarray(self.owner + 1j * self.time)


@dataclass(frozen=True, eq=False)
class State:
    """The normal distribution of the processes at some times (...)."""

    process: Process
    time: Floats  # (...)
    means: Floats  # (..., J, c) were each column the deviations that were measured
    learnt: Floats  # (..., J, J) their covariance before any visit, less the present one

    @property
    def mean(self) -> Floats:
        """(..., c) of their sum."""
        return np.asarray(np.einsum("...jc->...c", self.means))

    @property
    def variance(self) -> Floats:
        """(...) of their sum."""
        return np.asarray(self.process.variances.sum() - np.einsum("...ij->...", self.learnt))

    def at(self, time: Floats) -> Self:
        """Later, with no visit in between."""
        kept = self.process.kept(np.maximum(time - self.time, 0))[..., None]
        return replace(
            self, time=time, means=self.means * kept, learnt=self.learnt * kept * kept.mT
        )

    # The future of states (n, 1)

    def covariance(self, first: Floats, second: Floats) -> Floats:
        """(n, T, T') of the sum at later times (n, T) and (n, T')."""
        process = self.process
        one, other = (process.kept(np.maximum(each - self.time, 0)) for each in (first, second))
        prior = process.kept(np.abs(first[..., None] - second[:, None])) @ process.variances
        return np.asarray(prior - one @ self.learnt[:, 0] @ other.mT)

    def draw(self, times: Floats, shape: tuple[int, ...], random: np.random.Generator) -> Floats:
        """(*shape, n, T) the sum at later times (n, T), less its mean."""
        process, order = self.process, np.argsort(times, axis=1)
        ordered = np.take_along_axis(times, order, axis=1)
        gaps = np.maximum(np.diff(ordered, axis=1, prepend=self.time), 0)
        kept = process.kept(gaps)
        sds = np.sqrt(process.steps(kept))
        root = np.linalg.cholesky(np.diag(process.variances) - self.learnt[:, 0])
        now = np.einsum("nij,...nj->...ni", root, random.standard_normal((*shape, *root.shape[:2])))
        paths, rows = np.empty((*shape, *times.shape)), np.arange(len(times))
        for step, place in enumerate(order.T):
            now = now * kept[:, step] + sds[:, step] * random.standard_normal(now.shape)
            paths[..., rows, place] = now.sum(-1)
        return paths


def gaps_before(owner: Ints, time: Floats) -> Floats:
    """(m,) since each patient's visit before; infinite at their first."""
    gaps = np.full(len(time), np.inf)
    np.subtract(time[1:], time[:-1], out=gaps[1:], where=owner[1:] == owner[:-1])
    return gaps
