"""What the copula adds to the log-likelihood of a life's gaps, given its frailty and death time.

Axes: J gaps, n lives, K states of θ, E death times and Q frailties.
"""

from dataclasses import dataclass

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.recurrent.chain import Chain, Filter
from dynpred_core.models.recurrent.process import Lives
from dynpred_core.numerics.copulas.family import ClosedFamily


@dataclass(frozen=True, eq=False)
class CouplingScores:
    by_death: Floats  # (n, Q) by a
    by_omega: Floats  # (n, Q) by ω, through the gaps
    places: Ints  # in `Lives.gaps`
    by_log_gaps: Floats  # by the log of each of those
    by_copula: Floats  # (n, F) by its free parameters


class Coupling:
    """log c for each completed gap and log ∂C/∂u + b for the open one, with θ's chain summed out.

    With `outlived`, the death's cumulative hazard is known only to exceed a: this serves lives
    with no events under a `ClosedFamily`.
    """

    def __init__(
        self,
        lives: Lives,
        chain: Chain,
        rows: Ints,
        a: Floats,
        ratio: Floats,
        outlived: bool = False,
    ) -> None:
        """At a (n, E, Q), and frailties e^ω `ratio` (n, Q)."""
        self.chain = chain = chain.take(lives.vector[rows])
        # Shorter lives are padded in front with gaps that say nothing, so the chain stays at rest.
        before_open = np.arange(lives.events[rows].max(), -1, -1)[:, None]
        self.real = before_open <= lives.events[rows]  # (J, n)
        self.places = lives.open[rows] - before_open * self.real
        self.b = lives.gaps[self.places][..., None] * ratio  # (J, n, Q)

        family, theta = chain.family, chain.theta[..., None, None]
        a, b = a[:, None], self.b[:, :, None, None]
        closed = outlived and isinstance(family, ClosedFamily) and family.log_given_survival
        self.open = (closed or family.log_conditional)(a, b[-1], theta)
        log_terms = np.empty((len(b), *self.open.value.shape))
        np.add(self.open.value, b[-1], out=log_terms[-1])
        self.completed = family.log_density(a, b[:-1], theta) if len(b) > 1 else None
        if self.completed:
            log_terms[:-1] = self.completed.value
            log_terms[~self.real] = 0

        self.shape = log_terms.shape
        self.filter = None
        if chain.states > 1:
            self.filter = Filter(chain, log_terms.reshape(*self.shape[:3], -1))
        total = self.filter.log_likelihood if self.filter else log_terms.sum(0)
        self.value: Floats = total.reshape(len(rows), *self.shape[3:])  # (n, E, Q)

    def scores(self, weights: Floats) -> CouplingScores:
        """The slopes of `value`, averaged over the posterior `weights` (n, E, Q)."""
        by_copula = np.zeros((len(weights), self.chain.theta_slopes.shape[-1]))
        if self.filter:
            chances, by_copula[:, -1] = self.filter.smoothed(weights.reshape(len(weights), -1))
            chances = chances.reshape(self.shape)
            chances[~self.real] = 0
        else:
            chances = self.real[..., None, None, None] * weights[:, None]

        by_a, by_b, by_theta = self.open.slopes()
        parts = [(chances[-1:], by_a[None], by_b[None] + 1, by_theta[None])]
        if self.completed:
            parts.insert(0, (chances[:-1], *self.completed.slopes()))
        by_death = sum(np.einsum("jnkeq,jnkeq->nq", chance, by_a) for chance, by_a, _, _ in parts)
        by_gaps = [np.einsum("jnkeq,jnkeq->jnq", chance, by_b) for chance, _, by_b, _ in parts]
        by_states = sum(np.einsum("jnkeq,jnkeq->nk", chance, by) for chance, _, _, by in parts)
        by_log_gaps = np.concatenate(by_gaps) * self.b
        by_copula += np.einsum("nk,nkf->nf", by_states, self.chain.theta_slopes)
        return CouplingScores(
            np.asarray(by_death),
            by_log_gaps.sum(0),
            self.places[self.real],
            by_log_gaps.sum(-1)[self.real],
            by_copula,
        )
