"""The hazard that is left after each visit, which the association reads, and what moves it."""

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.parts.event_time import BreslowFit, SmoothFit
from dynpred_core.numerics.cox import RiskSets, breslow


class SmoothRemainder:
    """From the visits (`owner`, `time`), each (m,), to the end of their patients' follow-up."""

    def __init__(self, fit: SmoothFit, sample: Sample, owner: Ints, time: Floats) -> None:
        self.fit, self.x, self.owner = fit, sample.histories.covariates, owner
        self.at_end, self.at_visit = fit.baseline.at(sample.follow_up.exit), fit.baseline.at(time)

    def hazard(self, parameters: Floats) -> Floats:
        effects, shape = np.split(parameters, [self.x.shape[1]])
        between = self.at_end.cumulative(shape)[self.owner] - self.at_visit.cumulative(shape)
        return np.asarray(np.exp(self.x @ effects)[self.owner] * between)

    def influence_on(self, loadings: Floats) -> Floats:
        """(n, K) each patient's influence on `hazard` @ loadings (m, K)."""
        effects, shape = np.split(self.fit.parameters, [self.x.shape[1]])
        by_effects = self.x[self.owner] * self.hazard(self.fit.parameters)[:, None]
        by_shape = self.at_end.cumulative_gradient(shape)[self.owner]
        by_shape = by_shape - self.at_visit.cumulative_gradient(shape)
        by_shape *= np.exp(self.x @ effects)[self.owner, None]
        return np.asarray(self.fit.influence @ (np.hstack([by_effects, by_shape]).T @ loadings))


class BreslowRemainder:
    def __init__(self, fit: BreslowFit, sample: Sample, owner: Ints, time: Floats) -> None:
        self.fit, self.x, self.owner, self.weights = fit, fit.x, owner, sample.weights
        exit, had_event = sample.follow_up.exit, sample.follow_up.had_event
        # Rows for the visits, after the patients', so that both have the same event times.
        self.spells = RiskSets(
            np.append(exit, exit[owner]),
            np.append(had_event, np.zeros(len(owner), dtype=bool)),
            np.append(exit, time),
        )

    def hazard(self, parameters: Floats) -> Floats:
        effects, increments = np.split(parameters, [self.x.shape[1]])
        between = self.spells.exposure(increments)[len(self.x) :]
        return np.asarray(np.exp(self.x @ effects)[self.owner] * between)

    def influence_on(self, loadings: Floats) -> Floats:
        """Through β, and through each increment d / Σ risk, which moves with β too."""
        cox, sets, predictor = self.fit.cox, self.fit.sets, self.x @ self.fit.cox.coefficients
        risk, increments = np.exp(predictor)[:, None], cox.increments[:, None]
        padded = np.pad(risk[self.owner] * loadings, ((len(self.x), 0), (0, 0)))
        by_increment = self.spells.at_risk(padded)
        by_effects = self.x[self.owner].T @ (self.hazard(self.fit.parameters)[:, None] * loadings)
        by_effects -= cox.means.T @ (by_increment * increments)
        events = breslow(sets, predictor, self.weights).events[:, None]
        by_event = by_increment * increments / events
        direct = -risk * sets.exposure(by_event * increments)
        direct[sets.event] += by_event[sets.stop[sets.event] - 1]
        return np.asarray(direct + self.fit.influence @ by_effects)


def remainder(
    fit: SmoothFit | BreslowFit, sample: Sample, owner: Ints, time: Floats
) -> SmoothRemainder | BreslowRemainder:
    """No hazard is counted before entry, when an event could not have been seen."""
    time = np.maximum(time, sample.follow_up.entry[owner])
    if isinstance(fit, SmoothFit):
        return SmoothRemainder(fit, sample, owner, time)
    return BreslowRemainder(fit, sample, owner, time)
