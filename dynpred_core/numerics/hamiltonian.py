"""Hamiltonian Monte Carlo, split around a normal approximation to the target.

Under the approximation alone, a point and its velocity turn in a circle, and a right angle gives
an independent draw. A push before and after each turn adds what the approximation misses. So a
target that is nearly normal costs one evaluation a draw, however many parameters it has.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.numerics.optimise import Point

AIMED_REFUSALS = 0.15
TOLERATED_REFUSALS = 0.25  # of single turns: up to here, a second turn costs more than it gains
# In radians. A proposal takes as many turns as it needs to go the least way.
WIDEST_TURN, LEAST_WAY, LONGEST_WAY = 1.5, 1.3, 1.9
# By the number of turns. It carries a chain on along a ridge, where fresh velocities would wander.
KEPT_VELOCITY = (0.0, 0.25, 0.5, 0.5)
MOST_TURNS = len(KEPT_VELOCITY)
LONGEST_PUSH = 2.0  # for each parameter, in the approximation's standard deviations
TRIAL_STEPS = 6
WARM_UP_ROUNDS = (0.2, 0.3, 0.5)  # shares of the steps after the trial

Target = Callable[[Floats], Point]


@dataclass(frozen=True, eq=False)
class Approximation:
    """A normal: `centre + root @ z`, with z standard."""

    centre: Floats
    root: Floats

    def standardised(self, parameters: Floats) -> Floats:
        return np.linalg.solve(self.root, (parameters - self.centre).T).T

    def push(self, point: Point, z: Floats, angle: float) -> Floats:
        """Along the slope of log(target / normal). The tangent makes up exactly for a shift."""
        missed = point.gradient @ self.root + z
        return np.asarray(np.clip(np.tan(angle / 2) * missed, -LONGEST_PUSH, LONGEST_PUSH))

    def refitted(self, draws: Floats, gradients: Floats) -> Self:
        """Fitted to draws and their gradients, which needs far fewer than the draws alone.

        The covariance is the geometric mean of the draws' and the inverse of the gradients'.
        """
        z, slopes = self.standardised(draws), gradients @ self.root
        keep = np.eye(z.shape[1]) * (5 + z.shape[1] / 4)  # the old fit counts as so many draws
        of_draws, of_slopes = (
            (each - each.mean(0)).T @ (each - each.mean(0)) + keep for each in (z, slopes)
        )
        half = _power(of_slopes, -0.5)
        unhalf = np.linalg.inv(half)
        covariance = half @ _power(unhalf @ of_draws @ unhalf, 0.5) @ half
        centre = z.mean(0) + covariance @ slopes.mean(0)  # the slopes average zero in truth
        return type(self)(self.centre + self.root @ centre, self.root @ _power(covariance, 0.5))


class Sampler:
    """Chains that share one approximation and one angle."""

    def __init__(
        self,
        target: Target,
        mode: Floats,
        covariance: Floats,
        chains: int,
        random: np.random.Generator,
    ) -> None:
        self.target, self.random, self.angle = target, random, WIDEST_TURN
        self.fit = Approximation(mode, _power(covariance, 0.5))
        top = target(mode)
        self.points = [self._start(top) for _ in range(chains)]
        self.velocities = random.normal(size=(chains, len(mode)))

    @property
    def turns(self) -> int:
        return min(ceil(LEAST_WAY / self.angle), MOST_TURNS)

    def warm_up(self, steps: int, on_step: Callable[[], object]) -> None:
        """Tune the angle and the approximation in about `steps`, unless neither needs it."""
        seen: list[tuple[Floats, Floats]] = []

        def refusals(length: int) -> float:
            chances = []
            for _ in range(length):
                on_step()
                chances.append(self.advance())
                seen.extend((point.parameters, point.gradient) for point in self.points)
            return 1 - float(np.mean(chances))

        refused = refusals(TRIAL_STEPS)
        if refused <= TOLERATED_REFUSALS:
            return
        for share in WARM_UP_ROUNDS:
            self._retune(refused)
            self.fit = self.fit.refitted(*np.swapaxes(seen[len(seen) // 5 :], 0, 1))
            refused = refusals(ceil(share * (steps - TRIAL_STEPS)))
        self._retune(refused)

    def advance(self) -> float:
        """Make one proposal to every chain, and give their mean chance of being accepted."""
        return float(np.mean([self._move(chain) for chain in range(len(self.points))]))

    @property
    def _usual_angle(self) -> float:
        return min(self.angle, LONGEST_WAY / self.turns)

    def _retune(self, refused: float) -> None:
        """Refusals grow about as the square of the angle. A lucky round must not widen it far."""
        change = min(np.sqrt(AIMED_REFUSALS / (refused + 1e-9)), 1.2)
        self.angle = min(self._usual_angle * change, WIDEST_TURN)

    def _start(self, top: Point) -> Point:
        """A draw from the approximation, pulled in if the target is far lower there."""
        z = self.random.normal(size=len(top.parameters))
        for share in (1, 0.5, 0.25):
            point = self.target(top.parameters + share * self.fit.root @ z)
            if point.log_posterior > top.log_posterior - z @ z - 2:
                return point
        return top

    def _move(self, chain: int) -> float:
        point, random = self.points[chain], self.random
        kept = KEPT_VELOCITY[self.turns - 1]
        fresh = random.normal(size=len(point.parameters))
        velocity = kept * self.velocities[chain] + np.sqrt(1 - kept**2) * fresh
        # Now and then a much smaller angle frees a chain from a narrow place.
        angle = self._usual_angle * 1.15 * random.power(7)
        proposal, last = self._turned(point, velocity, angle)
        gain = (
            proposal.log_posterior - point.log_posterior + (velocity @ velocity - last @ last) / 2
        )
        chance = float(np.exp(min(gain, 0)))
        accepted = random.random() < chance
        # A refusal must reverse the velocity, or keeping part of it would bias the draws.
        self.points[chain] = proposal if accepted else point
        self.velocities[chain] = last if accepted else -velocity
        return chance

    def _turned(self, point: Point, velocity: Floats, angle: float) -> tuple[Point, Floats]:
        fit, cos, sin = self.fit, np.cos(angle), np.sin(angle)
        z = fit.standardised(point.parameters)
        for _ in range(self.turns):
            velocity = velocity + fit.push(point, z, angle)
            z, velocity = cos * z + sin * velocity, cos * velocity - sin * z
            point = self.target(fit.centre + fit.root @ z)
            if not np.isfinite(point.log_posterior):
                break
            velocity = velocity + fit.push(point, z, angle)
        return point, velocity


def _power(matrix: Floats, exponent: float) -> Floats:
    """Of a symmetric positive matrix."""
    values, vectors = np.linalg.eigh(matrix)
    return np.asarray((vectors * np.maximum(values, 1e-14 * values[-1]) ** exponent) @ vectors.T)
