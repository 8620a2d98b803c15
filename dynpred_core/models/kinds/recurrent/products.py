"""Each family's coupling by products, several times faster than by logs.

What depends on the death alone, or on a gap alone, is computed before they meet, and the slopes
need only a few sums over the death times. Axes are `coupling`'s.
"""

import numpy as np
from scipy.special import ndtr

from dynpred_core.arrays import Floats
from dynpred_core.models.kinds.recurrent.chain import UNDERFLOW
from dynpred_core.models.kinds.recurrent.coupling import AnyCoupling, Coupling, Gaps, MeanSlopes
from dynpred_core.numerics.copulas.clayton import Clayton
from dynpred_core.numerics.copulas.family import TINY
from dynpred_core.numerics.copulas.frank import Frank
from dynpred_core.numerics.copulas.gaussian import mills_ratio, normal_score

SMALLEST_THETA = 1e-3  # of Clayton's: below it, m - 1 keeps too few digits
LARGEST_EXPONENT = 600.0
LARGEST_AT_CENTRE = 200.0  # of a log term, so that only nodes with no weight can underflow


def couple(gaps: Gaps, a: Floats, outlived: bool = False) -> Coupling:
    """By products where they stay within a float's range. Both ways give the same numbers."""
    family, theta, middle = gaps.chain.family, gaps.chain.theta, gaps.b.shape[-1] // 2
    strongest = np.abs(theta).max(1)
    central_a, central_b = a[:, a.shape[1] // 2, middle], gaps.b[..., middle]
    if isinstance(family, Clayton):
        if (
            theta.min() > SMALLEST_THETA
            and (strongest[:, None] * gaps.b.sum(0)).max() < LARGEST_EXPONENT
            and ((1 + strongest) * (central_a + central_b)).max() < LARGEST_AT_CENTRE
        ):
            return ClaytonCoupling(gaps, a, outlived)
    elif isinstance(family, Frank):
        if strongest.max() < LARGEST_AT_CENTRE:
            return FrankCoupling(gaps, a)
    else:
        x, y = normal_score(central_a), normal_score(central_b) * gaps.real
        furthest = (np.abs(y) + strongest * np.abs(x)) ** 2 / (1 - strongest**2)
        if furthest.max() / 2 < LARGEST_AT_CENTRE:
            return GaussianCoupling(gaps, a)
    return AnyCoupling(gaps, a, outlived)


class ClaytonCoupling(Coupling):
    """log term = b - (whole + 1/θ) log m, plus log(1 + θ) + θ(b - a) for a completed gap.

    Here m = 1 + e^(-θa) (e^(θb) - 1). Under a constant θ, one log serves all of a life's gaps.
    """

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
        return self.log_product(terms)

    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        """With p = whole θ + 1, a term's slopes are

        by a:  p e^(-θa) (e^(θb) - 1) / m  (- θ if completed)
        by b:  1 - p e^(-θa) e^(θb) / m    (+ θ if completed)
        by θ:  (log m / θ + a by_a + b (by_b - 1)) / θ  (+ 1 / (1 + θ) if completed)
        """
        gaps, theta, b = self.gaps, self.gaps.chain.theta[..., None], self.gaps.b[:, :, None]
        completed = gaps.completed[..., None, None]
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


class FrankCoupling(Coupling):
    """The open gap's term is 1 / m, and a completed one's is e^(θu + φ(θ) - θv - 2φ(θv)) / m².

    Here m = v + e^(θu) w e^(φ(θw) - φ(θv) - θv), with w = 1 - v and the rest as in the family.
    """

    def __init__(self, gaps: Gaps, a: Floats) -> None:
        self.gaps, theta = gaps, gaps.chain.theta[..., None]
        b = np.maximum(gaps.b[:, :, None], TINY)
        self.u, self.v, self.w = u, v, w = np.exp(-a), np.exp(-b), -np.expm1(-b)
        (of_v, self.at_v), (of_w, self.at_w) = _exp_phi(theta * v), _exp_phi(theta * w)
        (of_one, self.at_one), scale = _exp_phi(theta), np.exp(-theta * v) / of_v
        self.of_gaps = w * of_w * scale  # (J, n, K, Q)
        of_death = np.exp(theta[..., None] * u[:, None])  # (n, K, E, Q)
        terms = self.of_gaps[..., None, :] * of_death
        terms += v[..., None, :]
        np.reciprocal(terms, out=terms)
        self.over_m = terms * of_death
        terms[:-1] *= self.over_m[:-1]
        terms[:-1] *= (of_one * scale[:-1] / of_v[:-1])[..., None, :]
        self.value = self.log_product(terms)

    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        """The family's slopes, each of which is linear in the chance that B ≤ b."""
        gaps, theta, v, w = self.gaps, self.gaps.chain.theta[..., None], self.v, self.w
        real, completed = gaps.real[..., None, None], gaps.completed[..., None, None]
        power, shares = (1 + completed) * real * self.of_gaps, chances * self.over_m
        share, chance = power * _over_deaths(shares), _over_deaths(chances)
        of_u = completed * np.einsum("jnkeq,neq->jnkq", chances, self.u)
        of_u = of_u - power * np.einsum("jnkeq,neq->jnkq", shares, self.u)
        at_v, at_w, ended = self.at_v, self.at_w, completed * chance
        through_v = v * (1 + 2 * at_v)
        by_b = ended * (1 + theta * through_v) + real * chance
        by_b -= share * (theta * v * (1 + at_w + at_v) + 1 / w)
        by_theta = of_u + share * (v + v * at_v - w * at_w) + ended * (self.at_one - through_v)
        return MeanSlopes(
            -np.einsum("jnkq->nq", theta * of_u),
            np.einsum("jnkq->jnq", by_b) * gaps.b,
            np.einsum("jnkq->nk", by_theta),
        )


class GaussianCoupling(Coupling):
    """The open gap's term is e^b Φ(z), and a completed one's is e^((y² - z²) / 2) / s.

    Here x and y are the normal scores of a and b, s² = 1 - θ² and z = (y - θx) / s.
    """

    def __init__(self, gaps: Gaps, a: Floats) -> None:
        self.gaps, self.a, theta = gaps, a, gaps.chain.theta[..., None, None]
        self.x, self.y, spread = normal_score(a), normal_score(gaps.b), np.sqrt(1 - theta**2)
        self.z = self.y[:, :, None, None] / spread - (theta / spread) * self.x[:, None]
        terms = np.square(self.z)
        terms *= -0.5
        np.exp(np.maximum(terms, -LARGEST_EXPONENT, out=terms), out=terms)
        below = ndtr(self.z[-1])
        # From here on, z holds minus the slope of each log term by z.
        self.z[-1] = terms[-1] / (-np.sqrt(2 * np.pi) * (below + UNDERFLOW))
        terms[-1] = below
        apart = gaps.completed[..., None] * self.y**2 / 2 + ~gaps.completed[..., None] * gaps.b
        terms[:-1] /= spread
        self.value = self.log_product(terms) + apart.sum(0)[:, None]

    def mean_slopes(self, chances: Floats) -> MeanSlopes:
        gaps, theta, y = self.gaps, self.gaps.chain.theta, self.y[:, :, None]
        spread, completed = np.sqrt(1 - theta**2), gaps.completed[..., None, None]
        self.z[~gaps.real] = 0
        falls = chances * self.z
        by_gap, by_node, chance = _over_deaths(falls), falls.sum(0), _over_deaths(chances)
        # As Φ(x) = e^-a, one exponential gives the Mills ratio of x.
        by_a = np.exp(np.minimum(self.x**2 / 2 - self.a, LARGEST_EXPONENT / 2))
        by_a *= np.einsum("nkeq,nk->neq", by_node, -np.sqrt(2 * np.pi) * theta / spread)
        by_b = (by_gap / spread[..., None] - completed * y * chance) * mills_ratio(y)
        by_b[-1] += chance[-1]
        by_theta = np.einsum("nkeq,neq->nk", by_node, self.x) / spread
        by_theta += theta * np.einsum(
            "jnkq->nk", completed * chance - by_gap * y / spread[..., None]
        )
        return MeanSlopes(
            _over_deaths(by_a), np.einsum("jnkq->jnq", by_b) * gaps.b, by_theta / spread**2
        )


def _exp_phi(z: Floats) -> tuple[Floats, Floats]:
    """Frank's e^φ and φ', from one exponential."""
    z = z + np.copysign(TINY, z)
    rise = -np.expm1(-z)
    return rise / z, np.where(np.abs(z) < 1e-4, z / 12 - 0.5, 1 / rise - 1 / z - 1)


def _over_deaths(cells: Floats) -> Floats:
    """The sum over E, which a product with ones does several times faster than `sum`."""
    return np.ones(cells.shape[-2]) @ cells
