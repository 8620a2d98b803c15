"""How the copula's θ moves from gap to gap: a Rouwenhorst chain in place of the Gaussian AR(1).

The state is the number of heads among K - 1 coins, each of which stays as it is with chance
(1 + ρ) / 2. That matches the variance and ρ exactly. With one state, θ is constant.
"""

from dataclasses import dataclass
from functools import cache
from itertools import product
from math import comb
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.numerics.copulas.family import Family

UNDERFLOW = 1e-300


@dataclass(frozen=True, eq=False)
class Chain:
    """The leading axis runs over parameter vectors, or over lives once taken."""

    family: Family
    theta: Floats  # (·, K)
    transition: Floats  # (·, K, K)
    theta_slopes: Floats  # (·, K, F) by the free parameters
    transition_slope: Floats  # (·, K, K) by the last of them, atanh ρ

    @classmethod
    def of(cls, family: Family, free: Floats, states: int) -> Self:
        """From rows of θ's free parameter and, if it varies, the log sd of γ and atanh ρ."""
        if states == 1:
            stay = np.ones((len(free), 1, 1))
            return cls(
                family, family.link(free), stay, family.link_slope(free)[..., None], 0 * stay
            )
        coins, rho = states - 1, np.tanh(free[:, 2:])
        gamma = np.exp(free[:, 1:2]) * np.linspace(-1, 1, states) * np.sqrt(coins)
        theta, by_free, by_gamma = family.shifted(free[:, :1], gamma)
        turns = np.arange(states)
        chances = ((1 - rho) / 2) ** turns * ((1 + rho) / 2) ** (coins - turns)
        slopes = chances * ((coins - turns) * (1 - rho) - turns * (1 + rho))
        transition, slope = np.tensordot(np.stack([chances, slopes]), _ways(states), 1)
        return cls(
            family, theta, transition, np.stack([by_free, by_gamma * gamma, 0 * gamma], -1), slope
        )

    @property
    def states(self) -> int:
        return int(self.theta.shape[1])

    def take(self, rows: Ints) -> Self:
        arrays = self.theta, self.transition, self.theta_slopes, self.transition_slope
        return type(self)(self.family, *(array[rows] for array in arrays))


class Filter:
    """The forward filter, from the likelihoods (J, n, K, ...) of J gaps."""

    def __init__(self, chain: Chain, terms: Floats) -> None:
        self.chain, self.shape = chain, terms.shape
        self.terms = terms.reshape(*self.shape[:3], -1)
        self.filtered = np.empty_like(self.terms)  # each gap's state, given the gaps up to it
        self.totals = np.empty_like(self.terms[:, :, :1])
        ahead, ones = _stationary(chain.states)[:, None], np.ones((1, chain.states))
        for gap, (filtered, total) in enumerate(zip(self.filtered, self.totals, strict=True)):
            if gap:
                ahead = chain.transition.mT @ self.filtered[gap - 1]
            np.multiply(ahead, self.terms[gap], out=filtered)
            filtered /= np.add(ones @ filtered, UNDERFLOW, out=total)
        self.log_likelihood: Floats = np.log(self.totals).sum(0).reshape(-1, *self.shape[3:])

    def smoothed(self, weights: Floats) -> tuple[Floats, Floats]:
        """The chances of each gap's states under weights (n, ...), and atanh ρ's score (n,)."""
        chances = np.empty_like(self.filtered)
        behind, moves = weights.reshape(len(weights), 1, -1), np.zeros_like(self.chain.transition)
        for gap in range(len(chances) - 1, 0, -1):
            np.multiply(self.filtered[gap], behind, out=chances[gap])
            onward = self.terms[gap] * behind
            onward /= self.totals[gap]
            moves += self.filtered[gap - 1] @ onward.mT
            behind = self.chain.transition @ onward
        np.multiply(self.filtered[0], behind, out=chances[0])
        return chances.reshape(self.shape), (moves * self.chain.transition_slope).sum((1, 2))


@cache
def _ways(states: int) -> Floats:
    """(turns, from, to) the ways to pass between two states by turning so many coins."""
    ways = np.zeros((states, states, states))
    for heads, down, up in product(range(states), repeat=3):
        if count := comb(heads, down) * comb(states - 1 - heads, up):
            ways[down + up, heads, heads - down + up] = count
    return ways


@cache
def _stationary(states: int) -> Floats:
    return np.array([comb(states - 1, heads) / 2 ** (states - 1) for heads in range(states)])
