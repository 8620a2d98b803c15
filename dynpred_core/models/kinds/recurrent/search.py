"""The priors, and the search for the mode: from constant hazards, through each simpler model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import COEFFICIENT_SD
from dynpred_core.models.kinds.recurrent.integral import log_integrals
from dynpred_core.models.kinds.recurrent.process import Exposure, Lives, Process
from dynpred_core.models.kinds.recurrent.scores import RecurrentLikelihood
from dynpred_core.numerics.optimise import LogPosterior, Optimum, Point, ascend, maximise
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
# The mean error allowed in a patient's log-likelihood. A short chain is still a proper model of
# θ, if not quite the AR(1), so it is allowed more.
RULE_ERROR = 2e-4
LONGER_CHAIN = {3: (7, 5e-4), 7: (15, 2e-3)}  # by states: the next length, and the error allowed
FEWEST_PATIENTS = 250  # a smaller cohort is allowed the total error of this many


class Found(NamedTuple):
    process: Process
    optimum: Optimum
    fits: list[float]  # the log-likelihood of each stage


class Inaccurate(ArithmeticError):
    """No affordable rule computes this likelihood well enough to find its maximum."""


class TooCoarse(Exception):
    """Holds a process with more nodes or states, and the parameters that call for it."""


def search(stages: list[Process], sample: Sample, priors: bool, progress: Progress) -> Found:
    """The last stage's mode, under quadrature rules that finer ones confirm, or `Inaccurate`."""
    passes, usual, refit = count(), PASSES_A_STAGE * len(stages), False

    def on_pass(taken: int) -> None:
        if refit and taken > MOST_PASSES_A_REFIT:
            raise Inaccurate
        progress(float(1 - np.exp(-1.5 * next(passes) / usual)), "Maximising the likelihood")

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
    prior = prior_of(process, priors)
    while True:
        likelihood = RecurrentLikelihood(process, sample, placement)
        information = partial(_information_if_accurate, likelihood, sample)
        try:
            found = maximise(likelihood, parameters, sample.weights, prior, on_pass, information)
        except TooCoarse as coarse:
            (process, parameters), placement = coarse.args, likelihood.placement
            if process.fineness > FINEST:
                raise Inaccurate from None
            refit = process.family is not None
        else:
            return Found(process, found, [*fits, found.log_likelihood])


def _near_mode(
    likelihood: RecurrentLikelihood, start: Floats, prior: Prior, on_pass: Callable[[int], object]
) -> Point:
    objective = LogPosterior(likelihood, likelihood.weights, prior, on_pass)
    return ascend(objective, objective.at(start), None, NEAR_ENOUGH)


def _information_if_accurate(
    likelihood: RecurrentLikelihood, sample: Sample, parameters: Floats
) -> Floats:
    """The rules are checked first, as the information is most of a fit's cost."""
    process, placement = likelihood.exposure.process, likelihood.placement.copy()
    while process.fineness <= FINEST and (finer := refined(process, sample, parameters, placement)):
        process = finer
    if process is not likelihood.exposure.process:
        raise TooCoarse(process, parameters)
    return likelihood.information(parameters)


def refined(
    process: Process, sample: Sample, parameters: Floats, placement: Floats
) -> Process | None:
    """The process with more nodes or states, if they would change the likelihood."""
    checks = [(replace(process, fineness=process.fineness * FINER), RULE_ERROR)]
    if process.states in LONGER_CHAIN:
        states, allowed = LONGER_CHAIN[process.states]
        checks.append((replace(process, states=states), allowed))

    @np.errstate(all="ignore")
    def under(process: Process) -> Floats:
        exposure = Exposure(process, sample.histories, sample.follow_up.had_event)
        return log_integrals(Lives(exposure, parameters[None]), placement)

    present, patients = under(process), max(sample.weights.sum(), FEWEST_PATIENTS)
    for finer, allowed in checks:
        if not sample.weights @ np.abs(under(finer) - present) < allowed * patients:
            return finer
    return None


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
