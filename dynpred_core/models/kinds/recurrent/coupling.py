"""What the copula adds to the log-likelihood of a life's gaps, given its frailty and death time.

Axes: J gaps, n lives, K states of θ, E death times and Q frailties.
"""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.kinds.recurrent.chain import UNDERFLOW, Chain, Filter
from dynpred_core.models.kinds.recurrent.process import Lives
from dynpred_core.numerics.copulas.family import ClosedFamily


class Gaps:
    """Some lives' gaps, the open one last, at frailties e^ω `ratio` (n, Q).

    Shorter lives are padded in front with gaps that say nothing, so the chain stays at rest.
    """

    def __init__(self, lives: Lives, chain: Chain, rows: Ints, ratio: Floats) -> None:
        self.chain, self.events = chain.take(lives.vector[rows]), lives.events[rows]
        before_open = np.arange(self.events.max(), -1, -1)[:, None]
        self.real = before_open <= self.events  # (J, n)
        self.completed = self.real & (before_open > 0)
        self.places = lives.open[rows] - before_open * self.real  # in `Lives.gaps`
        self.b = (lives.gaps[self.places] * self.real)[..., None] * ratio  # (J, n, Q)


class MeanSlopes(NamedTuple):
    """The slopes of the gaps' terms, times their chances, summed over the other axes."""

    by_death: Floats  # (n, Q) by a
    by_log_gaps: Floats  # (J, n, Q) by log b
    by_theta: Floats  # (n, K)


class CouplingScores(NamedTuple):
    by_death: Floats  # (n, Q) by a
    by_omega: Floats  # (n, Q) by ω, through the gaps
    places: Ints  # in `Lives.gaps`
    by_log_gaps: Floats  # by the log of each of those
    by_copula: Floats  # (n, F) by its free parameters


class Coupling(ABC):
    """log c for each completed gap and log ∂C/∂u + b for the open one, with θ's chain summed out.

    It is taken at a (n, E, Q). With `outlived`, the death's cumulative hazard is known only to
    exceed a: this serves lives with no events under a `ClosedFamily`.
    """

    gaps: Gaps
    value: Floats  # (n, E, Q)
    filter: Filter | None = None  # if θ changes

    @abstractmethod
    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        """Under chances (J, n, K, E, Q) of each state and node; J is 1 if θ is constant."""

    def log_product(self, terms: Floats) -> Floats:
        """(n, E, Q) of the gaps' terms (J, n, K, E, Q), averaged over the paths of θ."""
        terms[~self.gaps.real] = 1
        if self.gaps.chain.states == 1:
            return np.asarray(np.log(terms + UNDERFLOW).sum(0)[:, 0])
        self.filter = Filter(self.gaps.chain, terms)
        return self.filter.log_likelihood

    def scores(self, weights: Floats) -> CouplingScores:
        """The slopes of `value`, averaged over the posterior `weights` (n, E, Q)."""
        gaps, chances = self.gaps, weights[None, :, None]
        by_copula = np.zeros((len(weights), gaps.chain.theta_slopes.shape[-1]))
        if self.filter:
            chances, by_copula[:, -1] = self.filter.smoothed(weights)
            chances[~gaps.real] = 0
        by_death, by_log_gaps, by_theta = self.mean_slopes(chances)
        return CouplingScores(
            by_death,
            by_log_gaps.sum(0),
            gaps.places[gaps.real],
            np.einsum("jnq->jn", by_log_gaps)[gaps.real],
            by_copula + np.einsum("nk,nkf->nf", by_theta, gaps.chain.theta_slopes),
        )


class AnyCoupling(Coupling):
    """For any family and any hazards, however extreme, as it works in logs."""

    def __init__(self, gaps: Gaps, a: Floats, outlived: bool = False) -> None:
        self.gaps, chain = gaps, gaps.chain
        family, theta = chain.family, chain.theta[..., None, None]
        a, b = a[:, None], gaps.b[:, :, None, None]
        closed = outlived and isinstance(family, ClosedFamily) and family.log_given_survival
        self.open = (closed or family.log_conditional)(a, b[-1], theta)
        log_terms = np.empty((len(b), *self.open.value.shape))
        np.add(self.open.value, b[-1], out=log_terms[-1])
        self.completed = family.log_density(a, b[:-1], theta) if len(b) > 1 else None
        if self.completed:
            log_terms[:-1] = self.completed.value
            log_terms[~gaps.real] = 0
        if chain.states == 1:
            self.value = log_terms.sum(0)[:, 0]
        else:
            peaks = log_terms.max(2, keepdims=True)
            self.filter = Filter(chain, np.exp(log_terms - peaks))
            self.value = self.filter.log_likelihood + peaks.sum(0)[:, 0]

    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        if not self.filter:
            chances = chances * self.gaps.real[..., None, None, None]
        by_a, by_b, by_theta = self.open.slopes()
        parts = [(chances[-1:], by_a[None], by_b[None] + 1, by_theta[None])]
        if self.completed:
            parts.insert(0, (chances[:-1], *self.completed.slopes()))
        by_death = sum(np.einsum("jnkeq,jnkeq->nq", chance, by_a) for chance, by_a, _, _ in parts)
        by_gaps = [np.einsum("jnkeq,jnkeq->jnq", chance, by_b) for chance, _, by_b, _ in parts]
        by_states = sum(np.einsum("jnkeq,jnkeq->nk", chance, by) for chance, _, _, by in parts)
        return MeanSlopes(
            np.asarray(by_death), np.concatenate(by_gaps) * self.gaps.b, np.asarray(by_states)
        )
