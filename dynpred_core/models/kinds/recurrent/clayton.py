"""Clayton's coupling by products, several times faster than by logs.

A gap's term is a power of m = 1 + e^(-θa) (e^(θb) - 1), whose two factors are each computed
before they meet. Under a constant θ, one log serves all of a life's gaps. Axes are `coupling`'s.
"""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.recurrent.chain import Filter
from dynpred_core.models.kinds.recurrent.coupling import AnyCoupling, Coupling, Gaps, MeanSlopes
from dynpred_core.numerics.copulas.clayton import Clayton

SMALLEST_THETA = 1e-3  # below it, m - 1 keeps too few digits
LARGEST_EXPONENT = 600.0
LARGEST_AT_CENTRE = 200.0  # of (1 + θ)(a + b), so that only nodes with no weight can underflow


def couple(gaps: Gaps, a: Floats, outlived: bool = False) -> Coupling:
    """By products where they stay within a float's range. Both ways give the same numbers."""
    theta, middle = gaps.chain.theta, gaps.b.shape[-1] // 2
    strongest, centre = theta[:, -1], a[:, a.shape[1] // 2, middle] + gaps.b[..., middle]
    in_range = (
        isinstance(gaps.chain.family, Clayton)
        and theta.min() > SMALLEST_THETA
        and (strongest[:, None] * gaps.b.sum(0)).max() < LARGEST_EXPONENT
        and ((1 + strongest) * centre).max() < LARGEST_AT_CENTRE
    )
    return (ClaytonCoupling if in_range else AnyCoupling)(gaps, a, outlived)


class ClaytonCoupling(Coupling):
    """log term = b - (whole + 1/θ) log m, plus log(1 + θ) + θ(b - a) for a completed gap."""

    def __init__(self, gaps: Gaps, a: Floats, outlived: bool) -> None:
        self.gaps, self.a = gaps, a
        self.whole = np.append(np.full(len(gaps.b) - 1, 2), not outlived)
        theta = gaps.chain.theta[..., None, None]
        self.of_gaps = np.expm1(theta * gaps.b[:, :, None, None])  # (J, n, K, 1, Q)
        self.of_death = np.exp(-theta * a[:, None])  # (n, K, E, Q)
        self.m = self.of_gaps * self.of_death
        self.m += 1
        self.value = self._constant(theta[:, 0]) if gaps.chain.states == 1 else self._chained(theta)
        self.value += gaps.b.sum(0)[:, None]

    def _constant(self, theta: Floats) -> Floats:
        m, events = self.m[:, :, 0], self.gaps.events[:, None, None]
        log_m, log_open = np.log(m.prod(0)), np.log(m[-1])
        self.log_m = log_m[None, :, None]
        value = (2 - self.whole[-1]) * log_open
        value -= (2 + 1 / theta) * log_m
        value -= events * theta * self.a
        value += events * np.log1p(theta) + theta * self.gaps.b[:-1].sum(0)[:, None]
        return np.asarray(value)

    def _chained(self, theta: Floats) -> Floats:
        self.log_m = np.log(self.m)
        terms = self.log_m * -(self.whole[:, None, None, None, None] + 1 / theta)
        np.exp(terms, out=terms)
        terms[:-1] *= self.of_death
        terms[:-1] *= (1 + theta) * (1 + self.of_gaps[:-1])
        terms[~self.gaps.real] = 1
        self.filter = Filter(self.gaps.chain, terms)
        return self.filter.log_likelihood

    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        """With p = whole θ + 1, a term's slopes are

        by a:  p e^(-θa) (e^(θb) - 1) / m  (- θ if completed)
        by b:  1 - p e^(-θa) e^(θb) / m    (+ θ if completed)
        by θ:  (log m / θ + a by_a + b (by_b - 1)) / θ  (+ 1 / (1 + θ) if completed)
        """
        gaps, theta, b = self.gaps, self.gaps.chain.theta[..., None], self.gaps.b[:, :, None]
        completed = gaps.real[..., None, None] & (self.whole == 2)[:, None, None, None]
        p, of_gaps = self.whole[:, None, None, None] * theta + 1, self.of_gaps[:, :, :, 0]
        shares = chances * self.of_death / self.m
        share, chance = p * _over_deaths(shares), _over_deaths(chances)  # (J, n, K, Q)
        share_of_a = p * np.einsum("jnkeq,neq->jnkq", shares, self.a)
        chance_of_a = np.einsum("jnkeq,neq->jnkq", chances, self.a)
        ended = completed * chance
        by_a = share * of_gaps - theta * ended
        by_log_b = b * (theta * ended - share * (1 + of_gaps))  # but for the 1
        by_log_a = share_of_a * of_gaps - theta * completed * chance_of_a
        theta, log_m = theta[..., 0], np.einsum("jnkeq,jnkeq->nk", chances, self.log_m)
        by_theta = (log_m / theta + np.einsum("jnkq->nk", by_log_a + by_log_b)) / theta
        return MeanSlopes(
            np.einsum("jnkq->nq", by_a),
            np.einsum("jnkq->jnq", by_log_b + b * chance),
            by_theta + np.einsum("jnkq->nk", ended) / (1 + theta),
        )


def _over_deaths(cells: Floats) -> Floats:
    """The sum over E, which a product with ones does several times faster than `sum`."""
    return np.ones(cells.shape[-2]) @ cells
