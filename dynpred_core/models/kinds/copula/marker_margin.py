"""The margin of a marker among those still event-free: N(μ(τ, x), σ(τ, x)²) at visit time τ.

Its parameters are the coefficients of μ, then those of log σ.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.cohort.history import Records
from dynpred_core.models.design.columns import Marker
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.terms import Term
from dynpred_core.models.kinds.copula.options import CopulaOptions
from dynpred_core.models.kinds.copula.stages import VisitRegression
from dynpred_core.models.kinds.copula.surfaces import Surface
from dynpred_core.numerics.optimise import positive_inverse
from dynpred_core.numerics.prior import Prior

MEAN_PIECES = 3
LONGEST_GAP = 3.0  # usual gaps; a visit after a longer absence counts no more
FURTHEST_SCORE = 6.0  # a value further out says no more about the event than one this far out


@dataclass(frozen=True, eq=False)
class MarkerMargin:
    mean: Surface
    spread: Surface

    @classmethod
    def learn(cls, records: Records, sample: Sample, options: CopulaOptions) -> Self:
        time, weights = records.time, sample.weights[records.owner]
        count, places = len(sample.design.terms), options.covariates_in
        shifts, trends, spreads = (
            count * (at in places) for at in ("mean", "mean_trend", "spread")
        )
        return cls(
            Surface.learn(
                options.mean, time, weights, shifts=shifts, trends=trends, most_pieces=MEAN_PIECES
            ),
            Surface.learn(options.spread, time, weights, shifts=spreads, trends=0),
        )

    @property
    def size(self) -> int:
        return self.mean.size + self.spread.size

    def prior(self) -> Prior:
        return Prior.joined(self.mean.prior(np.inf, 2.5, 2.5), self.spread.prior(2.5, 2.5, 1.0))

    def moments(self, parameters: Floats, time: Floats, x: Floats) -> tuple[Floats, Floats]:
        """(R, m) μ and σ."""
        mean, spread = np.split(parameters, [self.mean.size], axis=1)
        log_sd = np.clip(spread @ self.spread.matrix(time, x).T, -100, 100)
        return mean @ self.mean.matrix(time, x).T, np.exp(log_sd)

    def latest_score(self, parameters: Floats, records: Records, x: Floats) -> Floats:
        """(R, n) the normal score of each patient's last value, at that visit's own time."""
        mean, sd = self.moments(parameters, records.last(records.time, 0), x)
        return _bounded((records.last(records.value, 0) - mean) / sd)

    def terms(self, marker: Marker, parameters: Floats, design: Design) -> list[Term]:
        mean, spread = np.split(parameters, [self.mean.size], axis=1)
        return [
            *self.mean.terms(f"{marker.term} mean", mean * marker.scale, design, marker.centre),
            *self.spread.terms(f"{marker.term} log sd", spread, design, np.log(marker.scale)),
        ]


class MarkerFit:
    def __init__(
        self,
        margin: MarkerMargin,
        marker: Marker,
        records: Records,
        sample: Sample,
        options: CopulaOptions,
    ) -> None:
        x, self.values = sample.histories.covariates[records.owner], records.value
        matrices = [each.matrix(records.time, x) for each in (margin.mean, margin.spread)]
        shares = visit_shares(records, sample.weights) if options.evens_visits else 1.0
        self.regression = VisitRegression(matrices, records.counts, sample.weights, shares)
        self.stage = self.regression.fit(
            self._density,
            self._least_squares(margin),
            margin.prior() if options.prior else Prior.flat(margin.size),
            f"the values of '{marker.name}' do not settle its mean and spread. Leave it out, or "
            'try spread="constant".',
        )
        self.parameters = self.stage.parameters
        log_unit = np.log(marker.scale) + marker.logged * (
            records.value * marker.scale + marker.centre
        )
        self.log_likelihood = self.regression.repeats * float(
            self.stage.log_likelihood - self.regression.visit_weights @ log_unit
        )

    def scores(self, parameters: Floats) -> Floats:
        """(m,) the normal score of each value."""
        mean, log_sd = self.regression.predictors(parameters)
        return _bounded((self.values - mean) * np.exp(-log_sd))

    def score_slopes(self) -> Floats:
        """(m, P) of `scores` by the parameters, at the estimate."""
        scores, log_sd = (
            self.scores(self.parameters),
            self.regression.predictors(self.parameters)[1],
        )
        free = np.abs(scores) < FURTHEST_SCORE
        return self.regression.scores(-np.array([np.exp(-log_sd), scores]) * free)

    def _density(self, predictors: Floats) -> tuple[Floats, Floats]:
        mean, log_sd = predictors
        precision = np.exp(-log_sd)
        score = (self.values - mean) * precision
        values = -log_sd - (score**2 + np.log(2 * np.pi)) / 2
        return values, np.array([score * precision, score**2 - 1])

    def _least_squares(self, margin: MarkerMargin) -> Floats:
        matrix, weights = self.regression.matrices[0], self.regression.visit_weights
        weighted = matrix.T * weights
        mean = positive_inverse(weighted @ matrix, floor=0.1) @ (weighted @ self.values)
        variance = weights @ (self.values - matrix @ mean) ** 2 / weights.sum()
        return np.concatenate(
            [mean, [np.log(variance + 1e-6) / 2], np.zeros(margin.spread.size - 1)]
        )


def visit_shares(records: Records, weights: Floats) -> Floats:
    """(m,) the gap since the patient's previous visit, scaled to 1 on average.

    The sick are seen more often. Counted alike, their visits would make everyone look well.
    """
    weights, later = weights[records.owner], np.diff(records.owner, prepend=-1) == 0
    gaps = np.diff(records.time, prepend=0) * later
    if not gaps.any():
        return np.ones(len(gaps))
    usual = weighted_quantile(gaps, weights * gaps, 0.5)  # half of all time lies in longer gaps
    shares = np.where(later, np.minimum(gaps / usual, LONGEST_GAP), 1.0)
    return np.asarray(shares / np.average(shares, weights=weights))


def _bounded(scores: Floats) -> Floats:
    return np.clip(scores, -FURTHEST_SCORE, FURTHEST_SCORE)
