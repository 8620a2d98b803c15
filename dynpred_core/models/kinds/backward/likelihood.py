"""The likelihood of the markers, with the first stage held fixed.

A patient with an event contributes p(y | T, cause). A censored one contributes its average over
the events that may follow: the likelihood that EM over the unknown T climbs. The scores are EM's
expected complete-data scores (Fisher's identity), so the search can take Newton-like steps.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.backward.belief import Belief, Scenarios, apply
from dynpred_core.models.kinds.backward.markers import MarkerModel, Visits
from dynpred_core.models.kinds.backward.ordinal import EP_DAMPING, Cavity, Readings, Sites
from dynpred_core.models.kinds.backward.outcomes import Cells, FirstStage
from dynpred_core.numerics.information import Covariates, differenced_information
from dynpred_core.numerics.mixed import MixedModel

CELLS = 20
PATIENTS_A_BATCH = 1500
# EP's sweeps in the information and the bootstrap. So few leave an ordinal marker's standard errors
# up to about 4% off.
NEARBY_STEPS = (0.9, 1.0)
DIFFERENCE_STEP = 1e-5


@dataclass(eq=False)
class _Batch:
    visits: Visits
    cells: Cells
    cause: Ints  # (n,)
    times: Floats  # (n, G) the event times that are tried; all alike where T is known
    log_prior: Floats  # (n, G, groups)
    sites: Sites  # where the last pass left them, on the whole score: they then suit new effects


@dataclass(frozen=True, eq=False)
class MarkerLikelihood:
    markers: MarkerModel
    batches: list[_Batch]
    steps: tuple[float, ...] = EP_DAMPING
    tolerance: float = 1e-5

    @classmethod
    def of(cls, markers: MarkerModel, sample: Sample, cap: float) -> Self:
        """It needs `given` before it is called."""
        batches = []
        for rows in chunks(len(sample), PATIENTS_A_BATCH):
            histories, cause = sample.histories.take(rows), sample.follow_up.cause[rows]
            visits, cells = markers.visits(histories), Cells.after(histories.landmark, cap, CELLS)
            known = np.minimum(histories.landmark, cap)[:, None]
            times = np.where(cause[:, None] > 0, known, cells.middles)
            sites = Sites.flat(len(visits.readings.owner) if visits.readings else 0)
            batches.append(_Batch(visits, cells, cause, times, np.empty(0), sites))
        return cls(markers, batches)

    def given(self, outcomes: FirstStage, parameters: Floats) -> Self:
        """With the chances of each censored patient's event taken from this first stage."""
        batches, groups = [], self.markers.groups
        for batch in self.batches:
            x, cells = batch.visits.covariates, batch.cells
            log_prior = outcomes.log_cell_chances(parameters[None], x, cells)[0, ..., None]
            if groups > 1:
                by_cause = outcomes.log_cause_chances(parameters[None], x, cells.middles)[0]
                log_prior = log_prior + by_cause
            events = np.flatnonzero(batch.cause)
            log_prior[events] = -np.inf
            log_prior[events, 0, (batch.cause[events] - 1) % groups] = 0
            batches.append(replace(batch, log_prior=log_prior))
        return replace(self, batches=batches)

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Each patient's log-likelihood, for standardised markers, and score."""
        parts = self.markers.blocks.split(parameters[None])
        values, scores = zip(*(self._pass(batch, parts) for batch in self.batches), strict=True)
        return np.concatenate(values), np.vstack(scores)

    def converged_at(self, parameters: Floats) -> Self:
        """For small moves from here: each pass takes a few sweeps from the same, settled sites."""
        replace(self, tolerance=1e-9)(parameters)
        return replace(self, steps=NEARBY_STEPS, tolerance=0)

    def information(self, parameters: Floats, weights: Floats) -> Floats:
        """The observed information. A covariate only moves each patient's marker intercept."""
        nearby, blocks = self.converged_at(parameters), self.markers.blocks
        x = np.vstack([batch.visits.covariates for batch in self.batches])
        intercepts = np.eye(len(parameters))[blocks.places("path")[:, 0]]
        covariates = [
            Covariates(places, x, intercept)
            for places, intercept in zip(blocks.places("covariates"), intercepts, strict=True)
        ]
        return differenced_information(
            lambda moved: nearby(moved)[1], parameters, weights, covariates, DIFFERENCE_STEP
        )

    def _pass(self, batch: _Batch, parts: dict[str, Floats]) -> tuple[Floats, Floats]:
        markers, count = self.markers, len(batch.cause)
        features = markers.features(markers.nearness(parts, batch.times[None]))
        scenarios = Scenarios(
            batch.log_prior.reshape(1, count, -1),
            features.reshape(1, count, -1, features.shape[-1]),
        )
        mixed, belief, boxes = markers.read(parts, batch.visits)
        if boxes is not None:
            sites = batch.sites.shifted(-boxes.fixed)
            cavity = boxes.converge(belief, scenarios, sites, self.steps, self.tolerance)
            belief = boxes.absorbed(belief, cavity.sites)
        weights, values = scenarios.weigh(belief)
        scores = self._normal_scores(batch.visits, parts, mixed, belief, scenarios, weights)
        if markers.fits_decay:
            scores["log_decay"] = self._by_decay(batch, parts, belief, scenarios, weights)
        if boxes is not None:
            values = values + boxes.readings.totals(cavity.log_excess())
            by_path, scores["log_gaps"] = self._ordinal_scores(boxes.readings, parts, cavity)
            scores["path"] += by_path
            if self.tolerance and np.isfinite(values).all():
                batch.sites = cavity.sites.shifted(boxes.fixed)
        scores["path"], scores["drift"] = markers.drift.split(scores["path"])
        scores["covariates"] = scores["path"][..., :1] * batch.visits.covariates[:, None]
        return values[0], markers.blocks.join(scores, (count,))

    def _normal_scores(
        self,
        visits: Visits,
        parts: dict[str, Floats],
        mixed: MixedModel,
        belief: Belief,
        scenarios: Scenarios,
        weights: Floats,
    ) -> dict[str, Floats]:
        """From the posterior moments of u, for the noise, and of b = u - Γ φ, for Γ and D."""
        features, spread = scenarios.moments(weights)
        lines = belief.mean_given(features)
        single = MixedModel(mixed.coefficients[0], mixed.log_noise[0], mixed.spread[0], mixed.floor)
        covariance = belief.covariance + belief.loading @ spread @ belief.loading.mT
        cross, squares = single.expected_residuals(visits.sums, lines[0], covariance[0])
        noise_weight = np.exp(-2 * single.log_noise)
        effects, loading = lines - apply(parts["shift"], features), belief.loading - parts["shift"]
        with_features = loading @ spread + effects[..., None] * features[..., None, :]
        second = belief.covariance + loading @ spread @ loading.mT
        second += effects[..., None] * effects[..., None, :]
        return {
            "path": cross * noise_weight[:, None],
            "log_noise": (squares * noise_weight - visits.sums.counts)[:, self.markers.numeric],
            "shift": (mixed.precision @ with_features)[0],
            "spread": single.spread_score(second[0]),
        }

    def _by_decay(
        self,
        batch: _Batch,
        parts: dict[str, Floats],
        belief: Belief,
        scenarios: Scenarios,
        weights: Floats,
    ) -> Floats:
        """(n, 1) E[(slope - bend φ)' ∂φ / ∂log κ]."""
        moves = self.markers.nearness_by_decay(parts, batch.times)[..., None, None]
        moves = (moves * self.markers.feature_lines[1]).reshape(scenarios.features.shape)
        by_features = belief.slope[..., None, :] - scenarios.features @ belief.curvature
        return np.asarray(np.einsum("rnc,rncf,rncf->nr", weights, by_features, moves))

    def _ordinal_scores(
        self, readings: Readings, parts: dict[str, Floats], cavity: Cavity
    ) -> tuple[Floats, Floats]:
        """By the fixed effects (n, M, c) and the log gaps: at EP's fixed point, the cavities'."""
        of_marker = readings.marker == np.arange(len(self.markers.levels))[:, None, None]
        by_path = readings.totals(of_marker * readings.matrix.T * cavity.by_mean)
        (by_low, by_high), below = cavity.by_cuts, self.markers.gaps_to_cuts
        by_gaps = below[:, readings.cut] * by_low + below[:, readings.cut + 1] * by_high
        return np.moveaxis(by_path, -1, 0), readings.totals(by_gaps).T * np.exp(parts["log_gaps"])
