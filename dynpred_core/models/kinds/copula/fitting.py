"""The two-stage fit: the margins first, then the association with the margins held fixed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from dynpred_core.arrays import Floats
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import sandwich
from dynpred_core.models.kinds.copula.dependence import ONE_SIDED, STRONGEST, Dependence
from dynpred_core.models.kinds.copula.event_margin import remainder
from dynpred_core.models.kinds.copula.marker_margin import MarkerFit
from dynpred_core.models.kinds.copula.options import CopulaOptions
from dynpred_core.models.kinds.copula.stages import (
    DIFFERENCE_STEP,
    Density,
    VisitRegression,
    converging,
)
from dynpred_core.models.kinds.copula.structure import Structure, Visits
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress, silent

# Prior sds on η: its level, its change over follow-up, and a standardised covariate's effect.
ASSOCIATION_SDS = (1.0, 1.0, 0.25)


@dataclass(frozen=True, eq=False)
class Margins:
    """What the first stage hands to the second, for each of m visits."""

    hazard: Floats  # (m,) cumulative, from the visit to the end of follow-up
    scores: Floats  # (m, M) carried forward; 0 before a marker's first value
    correlations: Floats  # (pairs,)


class TwoStageFit:
    def __init__(
        self,
        structure: Structure,
        sample: Sample,
        visits: Visits,
        options: CopulaOptions,
        progress: Progress = silent,
    ) -> None:
        self.visits, self.weights = visits, sample.weights
        self.observed, self.had_event = visits.latest >= 0, sample.follow_up.had_event[visits.owner]
        self.pairs = np.triu_indices(len(structure.markers), 1)
        progress(0.1, "Fitting the margins")
        with converging(
            "the events do not settle the hazard. Try fewer covariates, the default priors, or "
            'baseline="constant".'
        ):
            self.event = structure.event.fit(sample, options.prior)
        self.remainder = remainder(self.event, sample, visits.owner, visits.time)
        by_marker = zip(structure.markers, sample.design.markers, visits.markers, strict=True)
        self.markers = [MarkerFit(*each, sample, options) for each in by_marker]
        self.margins = self._margins(
            self.weights, self.event.parameters, [each.parameters for each in self.markers]
        )
        progress(0.5, "Fitting the association")
        self.dependence = Dependence(options.family)
        if options.family in ONE_SIDED:
            # The sign of the scores' covariance with how much longer than expected people lived.
            longer = (self.margins.hazard - self.had_event) * self.weights[visits.owner]
            direction = np.copysign(1.0, longer @ self.margins.scores[:, 0])
            self.dependence = Dependence(options.family, float(direction))
        surface, count = structure.association, len(self.markers)
        matrix = surface.matrix(visits.time, sample.histories.covariates[visits.owner])
        self.regression = VisitRegression([matrix] * count, visits.counts, self.weights)
        level, *changes = ASSOCIATION_SDS
        weak = surface.prior(2.5 if options.family in ONE_SIDED else level, *changes)
        self.association = self.regression.fit(
            self._density(self.margins),
            np.zeros(count * surface.size),
            Prior.joined(*[weak if options.prior else Prior.flat(surface.size)] * count),
            "the data do not settle the association. Try the default priors and family, fewer "
            'markers, or association="constant".',
        )
        eta = self.regression.predictors(self.association.parameters)
        if count == 1 and (eta if options.family in ONE_SIDED else np.abs(eta)).max() > STRONGEST:
            raise FitError(
                f"The association of '{sample.design.markers[0].name}' has no finite estimate: "
                "at some visits it foretells the event exactly. Keep the default priors, or use "
                'association="constant".'
            )

    @property
    def parameters(self) -> Floats:
        margins = [each.parameters for each in (*self.markers, self.event)]
        leading = [self.association.parameters, self.margins.correlations]
        return np.concatenate(leading + margins)

    @property
    def gain(self) -> float:
        """How far the copula raises the log-likelihood above independence."""
        independent = -self.regression.visit_weights @ (self.margins.hazard * ~self.had_event)
        return self.regression.repeats * float(self.association.log_likelihood - independent)

    @property
    def log_likelihood(self) -> float:
        margins = sum(each.log_likelihood for each in self.markers) + self.event.log_likelihood
        return margins + self.gain

    def covariance(self, variance_weights: Floats) -> Floats:
        """The sandwich Σ w·influence·influence′, by patient and through both stages."""
        markers = [each.stage.influence for each in self.markers]
        slopes = [
            each.score_slopes()[latest] * (latest >= 0)[:, None]
            for each, latest in zip(self.markers, self.visits.latest.T, strict=True)
        ]
        correlations = self._correlation_influence(markers, slopes)
        scores = self.association.scores + self._passed_on(markers, slopes, correlations)
        association = scores @ self.association.covariance
        influence = np.hstack([association, correlations, *markers, self.event.influence])
        priors = block_diag(
            self.association.prior_variance,
            np.zeros((len(self.pairs[0]),) * 2),
            *(each.stage.prior_variance for each in self.markers),
            self.event.prior_variance,
        )
        return sandwich(influence, variance_weights, priors)

    def refit(self, weights: Floats) -> Floats:
        """(R, P) both stages again, under each row of weights; NaN where either fails."""
        replicates = np.full((len(weights), len(self.parameters)), np.nan)
        with np.errstate(all="ignore"):  # a replicate that overflows is counted as failed
            events = self.event.refit(weights)
            markers = [each.stage.refitter(len(self.weights))(weights) for each in self.markers]
            for row in np.flatnonzero(np.isfinite(np.hstack([events, *markers])).all(1)):
                marginal = [each[row] for each in markers]
                margins = self._margins(weights[row], events[row], marginal)
                likelihood = self.regression.likelihood(self._density(margins))
                association = replace(self.association, likelihood=likelihood)
                found = association.refitter(len(self.weights))(weights[row, None])[0]
                replicates[row] = np.concatenate(
                    [found, margins.correlations, *marginal, events[row]]
                )
        return replicates

    def _margins(self, weights: Floats, event: Floats, markers: list[Floats]) -> Margins:
        by_marker = zip(self.markers, markers, self.visits.latest.T, strict=True)
        scores = np.column_stack([fit.scores(fitted)[latest] for fit, fitted, latest in by_marker])
        scores *= self.observed
        products, squares = self._pair_sums(scores, weights)
        return Margins(self.remainder.hazard(event), scores, products / squares)

    def _pair_sums(self, scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Σ z_j·z_k and Σ (z_j² + z_k²) / 2 where both are known. Their ratio is the estimate."""
        weighted = scores.T * weights[self.visits.owner]
        squares = (weighted * scores.T) @ self.observed
        return (weighted @ scores)[self.pairs], (squares + squares.T)[self.pairs] / 2 + 1e-9

    def _density(self, margins: Margins) -> Density:
        given = self.dependence.given(margins.scores, self.observed, margins.correlations)
        return given.density(margins.hazard, self.had_event)

    def _correlation_influence(self, markers: list[Floats], slopes: list[Floats]) -> Floats:
        """(n, pairs) directly, and through the two markers' margins."""
        z, owner, count = self.margins.scores.T, self.visits.owner, len(self.weights)
        influence = np.empty((count, len(self.pairs[0])))
        for at, (j, k) in enumerate(zip(*self.pairs, strict=True)):
            both, r = self.observed[:, j] & self.observed[:, k], self.margins.correlations[at]
            direct = both * (z[j] * z[k] - r * (z[j] ** 2 + z[k] ** 2) / 2)
            influence[:, at] = np.bincount(owner, direct, count)
            for one, other in ((j, k), (k, j)):
                by_score = self.weights[owner] * both * (z[other] - r * z[one])
                influence[:, at] += markers[one] @ (by_score @ slopes[one])
        return influence / self._pair_sums(self.margins.scores, self.weights)[1]

    def _passed_on(
        self, markers: list[Floats], slopes: list[Floats], correlations: Floats
    ) -> Floats:
        """(n, P) how each patient moves the association's total score by moving the margins."""
        margins, regression = self.margins, self.regression
        predictors = regression.predictors(self.association.parameters)
        before = self._density(margins)(predictors)[1]

        def response(**perturbed: Floats) -> Floats:
            """(m, P) of each visit's weighted score."""
            after = self._density(replace(margins, **perturbed))(predictors)[1]
            return regression.scores((after - before) * regression.visit_weights / DIFFERENCE_STEP)

        by_log_hazard = response(hazard=margins.hazard * (1 + DIFFERENCE_STEP))
        hazard = np.where(margins.hazard > 0, margins.hazard, 1.0)
        total = self.remainder.influence_on(by_log_hazard / hazard[:, None])
        for influence, slope, unit in zip(markers, slopes, np.eye(len(markers)), strict=True):
            total += influence @ (
                slope.T @ response(scores=margins.scores + DIFFERENCE_STEP * unit)
            )
        for influence, unit in zip(correlations.T, np.eye(correlations.shape[1]), strict=True):
            moved = response(correlations=margins.correlations + DIFFERENCE_STEP * unit).sum(0)
            total += np.outer(influence, moved)
        return total
