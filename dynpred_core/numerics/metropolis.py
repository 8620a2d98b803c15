"""Metropolis-Hastings around a Student t approximation to the target.

A move turns the present point towards a fresh draw from the t, by an angle, with a push along
the slope of whatever the t misses. A right angle proposes an independent draw; a smaller one
keeps moves acceptable where the approximation is poor, as it is with many parameters. Given the
t's scale this is split Hamiltonian Monte Carlo, so its acceptance rule is exact.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.optimise import Point

LEAST_DEGREES = 8  # of freedom
AIMED_ACCEPTANCE = 0.75
WARM_UP_ROUNDS = (0.2, 0.3, 0.35, 0.15)  # shares; the t is refitted after all but the last
LONGEST_PUSH = 2.0  # for each parameter, in the t's units
FIRST_ANGLE = 0.8
WHOLE_TURN, MOST_TURNS = 1.3, 4  # a proposal repeats its turn until it has gone about so far


Target = Callable[[Floats], Point]


@dataclass(frozen=True, eq=False)
class Approximation:
    """A Student t: `centre + root @ z`, with z spherical."""

    centre: Floats
    root: Floats

    @property
    def degrees(self) -> int:
        """They grow with the dimension, or the t's radius would spread far more than a normal's."""
        return LEAST_DEGREES + len(self.centre)

    def spherical(self, parameters: Floats) -> Floats:
        return np.linalg.solve(self.root, (parameters - self.centre).T).T

    def missed(self, point: Point, z: Floats) -> tuple[float, Floats]:
        """The log of the target over the t at `point`, and its slope by z."""
        power, spread = self.degrees + len(z), self.degrees + float(z @ z)
        slope = point.gradient @ self.root + power * z / spread
        return point.height + power / 2 * np.log(spread), slope

    def refitted(self, draws: Floats, gradients: Floats) -> Self:
        """Fitted to draws and their gradients, which needs far fewer than the draws alone.

        The covariance is the geometric mean of the draws' and the inverse of the gradients'.
        """
        z, slopes = self.spherical(draws), gradients @ self.root
        keep = np.eye(z.shape[1]) * (5 + z.shape[1] / 2)  # the old fit counts as so many draws
        of_draws, of_slopes = (
            (each - each.mean(0)).T @ (each - each.mean(0)) + keep for each in (z, slopes)
        )
        half = _power(of_slopes, -0.5)
        unhalf = np.linalg.inv(half)
        covariance = half @ _power(unhalf @ of_draws @ unhalf, 0.5) @ half
        centre = z.mean(0) + covariance @ slopes.mean(0)  # the slopes average zero in truth
        return type(self)(self.centre + self.root @ centre, self.root @ _power(covariance, 0.5))


def move(
    target: Target, fit: Approximation, point: Point, angle: float, random: np.random.Generator
) -> Point:
    """The next point of a chain: `point` itself if the proposal is refused."""
    z = fit.spherical(point.parameters)
    variance = (fit.degrees + z @ z) / random.chisquare(fit.degrees + len(z))
    velocity = random.normal(size=len(z)) * np.sqrt(variance)

    def energy(point: Point, z: Floats, velocity: Floats) -> float:
        return float((z @ z + velocity @ velocity) / (2 * variance) - fit.missed(point, z)[0])

    def push(point: Point, z: Floats) -> Floats:
        slope = fit.missed(point, z)[1]
        return np.clip(slope * variance * angle / 2, -LONGEST_PUSH, LONGEST_PUSH)

    before, proposal = energy(point, z, velocity), point
    cos, sin = np.cos(angle), np.sin(angle)
    for _ in range(min(round(WHOLE_TURN / angle), MOST_TURNS)):
        velocity = velocity + push(proposal, z)
        z, velocity = cos * z + sin * velocity, cos * velocity - sin * z
        proposal = target(fit.centre + fit.root @ z)
        if not np.isfinite(proposal.height):
            return point
        velocity = velocity + push(proposal, z)
    return proposal if random.exponential() > energy(proposal, z, velocity) - before else point


class Sampler:
    """Chains that take turns, and share one approximation and one angle."""

    def __init__(
        self,
        target: Target,
        mode: Floats,
        covariance: Floats,
        chains: int,
        random: np.random.Generator,
    ) -> None:
        self.target, self.random, self.angle = target, random, FIRST_ANGLE
        self.fit = Approximation(mode, _power(covariance, 0.5))
        starts = (target(mode + self.fit.root @ z) for z in random.normal(size=(chains, len(mode))))
        self.points = [each if np.isfinite(each.height) else target(mode) for each in starts]

    def warm_up(self, steps: int, on_step: Callable[[], object]) -> None:
        for number, share in enumerate(WARM_UP_ROUNDS, start=1):
            seen = []
            for step in range(round(share * steps)):
                on_step()
                surplus = self.advance() - AIMED_ACCEPTANCE
                self.angle = min(self.angle * np.exp(surplus / np.sqrt(step + 4)), np.pi / 2)
                seen += [(point.parameters, point.gradient) for point in self.points]
            if number < len(WARM_UP_ROUNDS):
                self.fit = self.fit.refitted(*np.swapaxes(seen[len(seen) // 5 :], 0, 1))

    def advance(self) -> float:
        """Move every chain once, and give the share that moved."""
        before = self.points
        angles = np.minimum(self.angle * self.random.uniform(0.5, 1.5, len(before)), np.pi / 2)
        self.points = [
            move(self.target, self.fit, point, angle, self.random)
            for point, angle in zip(before, angles, strict=True)
        ]
        return sum(new is not old for new, old in zip(self.points, before, strict=True)) / len(
            before
        )


def _power(matrix: Floats, exponent: float) -> Floats:
    """Of a symmetric positive matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent) @ vectors.T)
