"""Each patient's log-likelihood and score. By Fisher's identity, a score is a posterior mean."""

import math
from copy import copy
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.recurrent.integral import first_placement, integrate
from dynpred_core.models.kinds.recurrent.process import Exposure, Lives, Process
from dynpred_core.numerics.information import Covariates, differenced_information

# Nodes stay where they are for a shorter step than this, so that scores can be differenced.
SMALL_STEP = 1e-3
# Past this |ψ|σ the frailty all but fixes the death time, and no rule could follow the search.
WIDEST_DEATH_FRAILTY = 8.0
# Each patient pays this times a third of the cube of `Process.overreach`, so that no cohort is
# large enough to pass the limit by much. A step further than `MOST_OVERREACH` is refused.
STIFFNESS, MOST_OVERREACH = 2.0, 0.7


class Pass(NamedTuple):
    parameters: Floats
    values: Floats  # (n,)
    scores: Floats  # (n, P)
    by_log_death: Floats  # (n,) the slope of the log integral by log H_D


class RecurrentLikelihood:
    """It keeps each patient's `placement` of nodes, as that will usually fit the next pass too."""

    def __init__(self, process: Process, sample: Sample, placement: Floats | None = None) -> None:
        self.exposure = exposure = Exposure(process, sample.histories, sample.follow_up.had_event)
        self.weights, self.events = sample.weights, exposure.gaps.counts - 1
        self.completed = np.ones(len(exposure.gaps.time))
        self.completed[np.cumsum(exposure.gaps.counts) - 1] = 0
        self.units = (self.events + exposure.died) * np.log(sample.design.time_scale)
        self.placement = first_placement(len(sample)) if placement is None else placement.copy()
        self.placed_at = np.full(exposure.blocks.size, np.inf)
        self.latest: Pass | None = None
        self.entry: RecurrentLikelihood | None = None
        if sample.follow_up.enters_late:  # divide by the chance of surviving to entry
            marginal = replace(process, family=None, states=1, from_entry=True, fineness=2.0)
            self.entry = RecurrentLikelihood(marginal, sample.before_entry())

    @property
    def process(self) -> Process:
        return self.exposure.process

    def under(self, *, fineness: float | None = None, states: int | None = None) -> Self:
        """The same likelihood by other rules, or with another length of chain."""
        other, process = copy(self), self.process
        other.exposure, other.placement = copy(self.exposure), self.placement.copy()
        other.exposure.process = replace(
            process, fineness=fineness or process.fineness, states=states or process.states
        )
        other.latest, other.placed_at = None, np.full_like(self.placed_at, np.inf)
        return other

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        found = self._at(parameters)
        if not self.entry:
            return found.values, found.scores
        size = self.entry.exposure.blocks.size  # the copula's parameters come last
        values, scores = self.entry(parameters[:size])
        return found.values - values, found.scores - np.pad(
            scores, ((0, 0), (0, len(parameters) - size))
        )

    def information(self, parameters: Floats) -> Floats:
        """(P, P) by differences. All of death's parameters act through H_D, so share one pass."""
        exposure, blocks, process = self.exposure, self.exposure.blocks, self.process
        by_log_death, baseline = self._at(parameters).by_log_death, blocks.slices["death_baseline"]
        death = Covariates(
            np.append(blocks.places("death_baseline"), blocks.places("death_effects")),
            np.hstack([self._log_death_gradient(parameters[baseline]), exposure.death_x]),
            blocks.join({"death_baseline": process.death_baseline.level(math.e)}),
        )
        gap = Covariates(
            blocks.places("gap_effects"),
            exposure.gap_x,
            blocks.join({"gap_baseline": process.gap_baseline.level(math.e)}),
        )
        information = differenced_information(
            lambda perturbed: self._at(perturbed).scores, parameters, self.weights, [death, gap]
        )
        # The baseline's own curvature, with the integral's slope held still.
        information[baseline, baseline] += differenced_information(
            lambda perturbed: self._death_scores(perturbed, by_log_death),
            parameters[baseline],
            self.weights,
        )
        if self.entry:
            size = self.entry.exposure.blocks.size
            information[:size, :size] -= self.entry.information(parameters[:size])
        return information

    def _at(self, parameters: Floats) -> Pass:
        if not self.latest or not np.array_equal(parameters, self.latest.parameters):
            self.latest = self._pass(parameters.copy())
        return self.latest

    def _pass(self, parameters: Floats) -> Pass:
        exposure, died = self.exposure, self.exposure.died
        lives = Lives(exposure, parameters[None])
        scores = np.zeros((len(lives), len(parameters)))
        death_frailty = np.abs(lives.psi[0]) * np.sqrt(lives.variance[0])
        overreach = self.process.overreach(parameters)
        if death_frailty > WIDEST_DEATH_FRAILTY or overreach > MOST_OVERREACH:
            return Pass(parameters, np.full(len(lives), -np.inf), scores, scores[:, 0])
        move = bool(np.abs(parameters - self.placed_at).max() > SMALL_STEP)
        if move:
            self.placed_at = parameters
        by = exposure.blocks.split(scores)
        values, by_log_death, by_log_gaps = self._integrate(lives, move, by)
        if overreach:
            values -= STIFFNESS * overreach**3 / 3
            scores[:, -2] -= STIFFNESS * overreach**2

        baseline = lives.parts["death_baseline"][0]
        values += died * (exposure.at_landmark.log_hazard(baseline) + np.log(lives.death_ratio[0]))
        by["death_effects"][:] = (died + by_log_death)[:, None] * exposure.death_x
        by["death_baseline"][:] = self._death_scores(baseline, by_log_death)

        baseline, at, gaps = lives.parts["gap_baseline"][0], exposure.at_stop, exposure.gaps
        values += np.add.reduceat(self.completed * at.log_hazard(baseline), gaps.starts)
        values += self.events * np.log(lives.gap_ratio[0])
        by_predictor = self.events + np.add.reduceat(by_log_gaps, gaps.starts)
        by["gap_effects"][:] = by_predictor[:, None] * exposure.gap_x
        gradient = at.cumulative_gradient(baseline)
        if exposure.at_start is not None:
            gradient = gradient - exposure.at_start.cumulative_gradient(baseline)
        by_baseline = _by_log(by_log_gaps, lives.gaps / lives.gap_ratio[0, gaps.owner], gradient)
        by_baseline += self.completed[:, None] * at.log_hazard_gradient(baseline)
        by["gap_baseline"][:] = np.add.reduceat(by_baseline, gaps.starts)
        return Pass(parameters, values - self.units, scores, by_log_death)

    def _death_scores(self, baseline: Floats, by_log_death: Floats) -> Floats:
        died, at = self.exposure.died[:, None], self.exposure.at_landmark
        through_integral = by_log_death[:, None] * self._log_death_gradient(baseline)
        return np.asarray(died * at.log_hazard_gradient(baseline) + through_integral)

    def _log_death_gradient(self, baseline: Floats) -> Floats:
        at = self.exposure.at_landmark
        return _by_log(1.0, at.cumulative(baseline), at.cumulative_gradient(baseline))

    def _integrate(
        self, lives: Lives, move: bool, by: dict[str, Floats]
    ) -> tuple[Floats, Floats, Floats]:
        """The log integrals, with their slopes by log H_D and by each gap's log H_R.

        The scores of the frailty's and the copula's parameters are written to `by`.
        """
        values, by_log_death, mean_ratio = np.empty((3, len(lives)))
        coupled = np.zeros(len(lives.gaps))
        for nodes in integrate(lives, self.placement, move=move):
            rows, weights, omega = nodes.rows, nodes.frailty_weights, nodes.omega
            # Slopes (n, Q) times their nodes' weights: by a, and by ω through the gaps.
            by_a = -weights
            by_omega = weights * (lives.events[rows, None] - nodes.all_gaps)
            if nodes.coupling:
                found = nodes.coupling.scores(nodes.weights)
                by_a, by_omega = by_a + found.by_death, by_omega + found.by_omega
                coupled[found.places], by["copula"][rows] = found.by_log_gaps, found.by_copula
            values[rows] = nodes.log_integral
            by_log_death[rows] = np.vecdot(by_a, nodes.death)
            mean_ratio[rows] = np.vecdot(weights, nodes.gap_ratio)
            by_psi = np.einsum("nq,nq,nq->n", by_a, nodes.death, omega)
            by_psi += lives.died[rows] * np.vecdot(weights, omega)
            by_log_sd = np.vecdot(by_omega, omega) + lives.psi[rows] * by_psi
            of_shape = np.vecdot(weights, lives.frailty.score(omega, lives.variance[rows, None]))
            by["psi"][rows], by["log_variance"][rows, 0] = by_psi[:, None], by_log_sd / 2 + of_shape
        return values, by_log_death, coupled - lives.gaps * mean_ratio[self.exposure.gaps.owner]


def _by_log(slope: Floats | float, cumulative: Floats, gradient: Floats) -> Floats:
    """The chain rule from log H to the baseline's parameters. An empty gap adds nothing."""
    by_cumulative = np.divide(slope, cumulative, np.zeros_like(cumulative), where=cumulative > 0)
    return np.asarray(by_cumulative[:, None] * gradient)
