"""Each patient's log-likelihood and score. By Fisher's identity, a score is a posterior mean."""

from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.encoding import Sample
from dynpred_core.models.recurrent.integral import first_placement, integrate
from dynpred_core.models.recurrent.process import Exposure, Lives, Process

# Nodes stay where they are for a shorter step than this, so that scores can be differenced.
SMALL_STEP = 1e-3
# Past this |ψ|σ the frailty all but fixes the death time, and no rule could follow the search.
WIDEST_DEATH_FRAILTY = 8.0
FINER, MOST_STATES = 1.5, 15
# The mean error allowed in a patient's log-likelihood. A short chain is still a proper model of
# θ, if not quite the AR(1), so it is allowed more.
RULE_ERROR, CHAIN_ERROR = 2e-4, 2e-3


class RecurrentLikelihood:
    """It remembers where each patient's nodes were, as they will usually fit the next pass too."""

    def __init__(self, process: Process, sample: Sample) -> None:
        self.exposure = exposure = Exposure(process, sample.histories, sample.had_event)
        self.completed = np.ones(len(exposure.gaps.time))
        self.completed[np.cumsum(exposure.gaps.counts) - 1] = 0
        self.events = sample.histories.events.counts
        self.units = (self.events + exposure.died) * np.log(sample.encoding.time_scale)
        self.placement = first_placement(len(sample))
        self.placed_at = np.full(exposure.blocks.size, np.inf)

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        exposure, died = self.exposure, self.exposure.died
        lives = Lives(exposure, parameters[None])
        if np.abs(lives.psi[0]) * np.sqrt(lives.variance[0]) > WIDEST_DEATH_FRAILTY:
            return np.full(len(lives), -np.inf), np.zeros((len(lives), len(parameters)))
        move = bool(np.abs(parameters - self.placed_at).max() > SMALL_STEP)
        if move:
            self.placed_at = parameters.copy()
        scores = np.zeros((len(lives), len(parameters)))
        by = exposure.blocks.split(scores)
        values, by_log_death, by_log_gaps = self._integrate(lives, move, by)

        baseline, at = lives.parts["death_baseline"][0], exposure.at_landmark
        values += died * (at.log_hazard(baseline) + np.log(lives.death_ratio[0]))
        by["death_effects"][:] = (died + by_log_death)[:, None] * exposure.death_x
        by["death_baseline"][:] = died[:, None] * at.log_hazard_gradient(baseline)
        by["death_baseline"] += _by_log(
            by_log_death, lives.entered[0], at.cumulative_gradient(baseline)
        )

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
        return values - self.units, scores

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
            by_omega = weights * (
                lives.events[rows, None] - lives.all_gaps[rows, None] * nodes.gap_ratio
            )
            if nodes.coupling:
                found = nodes.coupling.scores(nodes.weights)
                by_a, by_omega = by_a + found.by_death, by_omega + found.by_omega
                coupled[found.places], by["copula"][rows] = found.by_log_gaps, found.by_copula
            values[rows] = nodes.log_integral
            by_log_death[rows] = np.vecdot(by_a, nodes.death)
            mean_ratio[rows] = np.vecdot(weights, nodes.gap_ratio)
            by_psi = np.vecdot(by_a * nodes.death + lives.died[rows, None] * weights, omega)
            by_log_sd = np.vecdot(by_omega, omega) + lives.psi[rows] * by_psi
            of_shape = np.vecdot(weights, lives.frailty.score(omega, lives.variance[rows, None]))
            by["psi"][rows], by["log_variance"][rows, 0] = by_psi[:, None], by_log_sd / 2 + of_shape
        return values, by_log_death, coupled - lives.gaps * mean_ratio[self.exposure.gaps.owner]


def refined(process: Process, sample: Sample, parameters: Floats) -> Process | None:
    """The process with more nodes or states, if they would change the likelihood."""
    checks = [(replace(process, fineness=process.fineness * FINER), RULE_ERROR)]
    if 1 < process.states < MOST_STATES:
        checks.append((replace(process, states=MOST_STATES), CHAIN_ERROR))
    placement = first_placement(len(sample))

    def log_integrals(process: Process) -> Floats:
        lives = Lives(Exposure(process, sample.histories, sample.had_event), parameters[None])
        values = np.empty(len(lives))
        with np.errstate(all="ignore"):
            for nodes in integrate(lives, placement):
                values[nodes.rows] = nodes.log_integral
        return values

    own = log_integrals(process)
    for finer, allowed in checks:
        if not np.average(np.abs(log_integrals(finer) - own), weights=sample.weights) < allowed:
            return finer
    return None


def _by_log(slope: Floats, cumulative: Floats, gradient: Floats) -> Floats:
    """The chain rule from log H to the baseline's parameters. An empty gap adds nothing."""
    by_cumulative = np.divide(slope, cumulative, out=np.zeros_like(slope), where=cumulative > 0)
    return np.asarray(by_cumulative[:, None] * gradient)
