"""The full likelihood of proportional hazards on the baseline covariates, for any event."""

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.optimise import Likelihood


def hazard_likelihood(sample: Sample, baseline: Baseline) -> Likelihood:
    """log L = δ (log h0(T) + x'γ) - H0(T) exp(x'γ). Parameters: γ, then the baseline's."""
    x, event, at_end = sample.histories.covariates, sample.had_event, baseline.at(sample.time)
    log_unit = np.log(sample.design.time_scale)

    def likelihood(parameters: Floats) -> tuple[Floats, Floats]:
        ratios, shape = np.split(parameters, [x.shape[1]])
        predictor = x @ ratios
        relative = np.exp(predictor)
        spent = relative * at_end.cumulative(shape)
        by_shape = event[:, None] * at_end.log_hazard_gradient(shape)
        by_shape -= relative[:, None] * at_end.cumulative_gradient(shape)
        values = event * (at_end.log_hazard(shape) + predictor - log_unit) - spent
        return values, np.hstack([(event - spent)[:, None] * x, by_shape])

    return likelihood


def hazard_start(sample: Sample, baseline: Baseline) -> Floats:
    """No effects, and the cohort's average rate."""
    rate = float(sample.weights @ sample.had_event / (sample.weights @ sample.time))
    return np.append(np.zeros(sample.histories.covariates.shape[1]), baseline.level(rate))
