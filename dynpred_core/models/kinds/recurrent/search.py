"""The priors, and the search for the mode: from constant hazards, through each simpler model."""

from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import COEFFICIENT_SD
from dynpred_core.models.kinds.recurrent.chain import Chain
from dynpred_core.models.kinds.recurrent.process import FAMILIES, Process
from dynpred_core.models.kinds.recurrent.scores import STIFFNESS, RecurrentLikelihood
from dynpred_core.numerics.optimise import (
    NEAR,
    LogPosterior,
    NoMaximum,
    Optimum,
    Point,
    ascend,
    maximise,
)
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress

# Normal priors (mean, sd) on working parameters. Fits start at their means.
LOG_VARIANCE = (np.log(0.5), 2.0)
PSI = (1.0, 2.0)
THETA = {"clayton": (np.log(0.5), 1.5), "frank": (0.0, 1.0), "gaussian": (0.0, 1.0)}
LOG_SD_OF_GAMMA, ATANH_RHO = (np.log(0.3), 0.75), (0.5, 1.0)
NO_DEATHS = Prior.normal(1, 1.0, -40.0)  # the log of a constant hazard

PASSES_A_STAGE = 25  # as a rule
# A refit under finer rules starts near the mode, so only their error can keep it wandering.
MOST_PASSES_A_REFIT = 120
NEAR_ENOUGH = 0.01  # for a simpler model, as twice the log-likelihood that is left to gain
FINER, FINEST = 1.5, 4.0
RULE_ERROR = 2e-4  # the mean error allowed in a patient's log-likelihood
# A chain is a proper model of θ, but only roughly the AR(1), so it is not worth computing or
# maximising so finely. More nodes or states are taken if they move the estimates `MOST_SHIFT` SEs.
CHAIN_RULE_ERROR, MOST_SHIFT, NEAR_FOR_A_CHAIN = 1e-3, 0.3, 2e-3
LONGER_CHAIN, STRONGEST_TAU = {3: 7, 7: 15}, 0.9
FEWEST_PATIENTS = 250  # a smaller cohort is allowed the total error of this many


class Found(NamedTuple):
    process: Process
    optimum: Optimum
    fits: list[float]  # the log-likelihood of each stage


class Inaccurate(ArithmeticError):
    """No affordable rule computes this likelihood well enough to find its maximum."""


class TooCoarse(Exception):
    """Holds the parameters that call for more nodes or states."""


def search(
    stages: list[Process], sample: Sample, priors: bool, progress: Progress, tied: bool
) -> Found:
    """The last stage's mode. A chain that fails gives way to a constant θ.

    Not so where the gaps are `tied` by rounding: θ then runs off after the ties, so a long search
    or a call for much finer rules is a failure, and a constant θ would be misled too.
    """
    passes, usual = count(), PASSES_A_STAGE * len(stages)

    def report() -> None:
        progress(float(1 - np.exp(-1.5 * next(passes) / usual)), "Maximising the likelihood")

    try:
        return _search(stages, sample, priors, report, tied)
    except (NoMaximum, Inaccurate):
        if stages[-1].states == 1 or tied:
            raise
    return _search(stages[:-1], sample, priors, report, tied)


def _search(
    stages: list[Process], sample: Sample, priors: bool, report: Callable[[], None], tied: bool
) -> Found:
    """Under quadrature rules that finer ones confirm, or `Inaccurate`."""
    refit = False

    def on_pass(taken: int) -> None:
        if (refit or tied) and taken > MOST_PASSES_A_REFIT:
            raise Inaccurate
        report()

    parameters, placement, fits = _constant_hazards(stages[0], sample), None, []
    for process in stages[:-1]:
        # These only lead the way, so they need no information matrix and start the next stage
        # from where their priors hold them.
        likelihood = RecurrentLikelihood(process, sample, placement)
        point = _near_mode(likelihood, _widened(parameters, process), weak_prior(process), on_pass)
        parameters, placement = point.parameters, likelihood.placement.copy()
        if not priors:  # the stages' fits are compared, so they must be alike
            point = _near_mode(likelihood, parameters, prior_of(process, priors), on_pass)
        fits.append(point.log_likelihood)
    process, parameters = stages[-1], _widened(parameters, stages[-1])
    # With no prior, only a search to the very top shows that an effect has run away.
    near = NEAR_FOR_A_CHAIN if priors and process.states > 1 else NEAR
    prior = prior_of(process, priors)
    likelihood = accurate = RecurrentLikelihood(process, sample, placement)

    if not priors and len(stages) == 1 and process.gap_baseline.size > 2:
        # Unheld from the start, a knot's log rate can overshoot to where nothing pulls it back.
        parameters = _near_mode(likelihood, parameters, weak_prior(process), on_pass).parameters

    def information(parameters: Floats) -> Floats:
        """The rules are checked first, as the information is most of a fit's cost."""
        nonlocal accurate
        accurate = _accurate(accurate, parameters, FINER if tied else FINEST)
        used, needed = likelihood.process, accurate.process
        if used.states < needed.states or used.fineness < _will_do(needed):
            raise TooCoarse(parameters)
        return likelihood.information(parameters)

    while True:
        try:
            found = maximise(
                likelihood, parameters, sample.weights, prior, on_pass, information, near=near
            )
            break
        except TooCoarse as coarse:
            (parameters,), refit = coarse.args, process.family is not None
            least = max(likelihood.process.fineness, _will_do(accurate.process))
            likelihood = accurate.under(fineness=least) if process.states > 1 else accurate
    if accurate.process.fineness > likelihood.process.fineness:
        objective = LogPosterior(accurate, sample.weights, prior, on_pass)
        top = ascend(objective, objective.at(found.parameters), found.covariance, near, 4)
        found = replace(found, parameters=top.parameters, log_likelihood=top.log_likelihood)
    return Found(accurate.process, found, [*fits, found.log_likelihood])


def _near_mode(
    likelihood: RecurrentLikelihood, start: Floats, prior: Prior, on_pass: Callable[[int], object]
) -> Point:
    objective = LogPosterior(likelihood, likelihood.weights, prior, on_pass)
    return ascend(objective, objective.at(start), None, NEAR_ENOUGH)


def _will_do(accurate: Process) -> float:
    """The fineness for the information. A chain's is costly, and one rule short it errs little."""
    return accurate.fineness / (FINER if accurate.states > 1 else 1)


def _accurate(
    likelihood: RecurrentLikelihood, parameters: Floats, finest: float
) -> RecurrentLikelihood:
    while finer := refined(likelihood, parameters):
        if finer.process.fineness > finest:
            raise Inaccurate
        likelihood = finer
    return likelihood


@np.errstate(all="ignore")
def refined(likelihood: RecurrentLikelihood, parameters: Floats) -> RecurrentLikelihood | None:
    """The likelihood with more nodes or states, if they would change it."""
    process, weights = likelihood.process, likelihood.weights
    values, scores = likelihood(parameters)

    def error(other: RecurrentLikelihood) -> float:
        total = weights @ np.abs(other(parameters)[0] - values)
        return float(total / max(weights.sum(), FEWEST_PATIENTS))

    def shift(other: RecurrentLikelihood) -> float:
        change = weights @ (other(parameters)[1] - scores)
        information = (scores.T * weights) @ scores + weak_prior(process).precision
        information[-2, -2] += 2 * STIFFNESS * weights.sum() * process.overreach(parameters)
        return float(np.sqrt(change @ np.linalg.solve(information, change)))

    finer = likelihood.under(fineness=process.fineness * FINER)
    if process.states == 1:
        return None if error(finer) < RULE_ERROR else finer
    if not (error(finer) < CHAIN_RULE_ERROR and shift(finer) < MOST_SHIFT):
        return finer
    if states := _longer_chain(process, parameters):
        longer = likelihood.under(states=states)
        return longer if shift(longer) > MOST_SHIFT else None
    return None


def _longer_chain(process: Process, parameters: Floats) -> int | None:
    """The next length, unless its outer states would come too near perfect dependence."""
    if not process.family or process.states not in LONGER_CHAIN or process.overreach(parameters):
        return None
    family, states = FAMILIES[process.family], LONGER_CHAIN[process.states]
    chain = Chain.of(family, process.blocks.split(parameters[None])["copula"], states)
    return states if np.abs(family.kendall_tau(chain.theta)).max() < STRONGEST_TAU else None


def prior_of(process: Process, weak: bool) -> Prior:
    if weak:
        return weak_prior(process)
    if process.mortal:
        return Prior.flat(process.blocks.size)
    return Prior.joined(NO_DEATHS, Prior.flat(process.blocks.size - 1))


def weak_prior(process: Process) -> Prior:
    scalars = [LOG_VARIANCE, PSI] if process.psi is None else [LOG_VARIANCE]
    if process.family:
        scalars.append(THETA[process.family])
    if process.states > 1:
        scalars += [LOG_SD_OF_GAMMA, ATANH_RHO]
    means, sds = np.array(scalars).T
    return Prior.joined(
        process.death_baseline.prior() if process.mortal else NO_DEATHS,
        Prior.ridge(process.death_ridge),
        process.gap_baseline.prior(),
        Prior.normal(len(process.gap_columns), COEFFICIENT_SD),
        Prior.normal(len(scalars), sds, means),
    )


def _widened(parameters: Floats, process: Process) -> Floats:
    """A simpler model's fit as the start of one with more parameters, which come last."""
    return np.append(parameters, weak_prior(process).mean[len(parameters) :])


def _constant_hazards(process: Process, sample: Sample) -> Floats:
    counts = (
        np.array([sample.follow_up.had_event, sample.histories.events[0].counts]) @ sample.weights
    )
    death_rate, event_rate = counts / sample.follow_up.exposure
    rates = {
        "death_baseline": process.death_baseline.level(death_rate or 1.0),
        "gap_baseline": process.gap_baseline.level(event_rate),
    }
    return weak_prior(process).mean + process.blocks.join(rates)
