"""L = p(y) E[h(T)^δ S(T | b)], the expectation being over b given the markers; and its score."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np

from dynpred_core.arrays import Floats, chunks
from dynpred_core.models.encoding import Sample
from dynpred_core.models.joint.nodes import fitted_frame
from dynpred_core.models.joint.panels import Panels, all_causes
from dynpred_core.models.joint.structure import GivenMarkers, Patients, Structure, noise_slope
from dynpred_core.numerics.information import Covariates, differenced_information
from dynpred_core.numerics.quadrature import normalised


class Quadrature(NamedTuple):
    times: int  # nodes over a patient's follow-up
    least: int  # `least` and `step` are as in `Frame.rules`
    step: float


# A fit uses one of these and is checked against the next.
QUADRATURES = (
    Quadrature(8, 7, 0.7),
    Quadrature(14, 11, 0.45),
    Quadrature(24, 15, 0.3),
    Quadrature(40, 21, 0.2),
)
CELLS_A_CHUNK, NODES_A_GROUP = 50_000, 30_000


class JointLikelihood:
    """The nodes stay where `place` put them, so the scores are the exact derivatives."""

    def __init__(self, structure: Structure, sample: Sample, fineness: int) -> None:
        patients, causes = Patients.of(structure, sample.histories), len(structure.baselines)
        ended = (sample.cause[:, None] == 1 + np.arange(causes)) * 1.0
        sizes = QUADRATURES[fineness]
        cells = causes * sizes.times * (structure.dimension + 1)
        self.chunks = [
            _Chunk(structure, patients.take(rows), sample.time[rows], ended[rows], sizes)
            for rows in chunks(len(sample), max(CELLS_A_CHUNK // cells, 100))
        ]
        self.structure, self.weights, encoding = structure, sample.weights, sample.encoding
        self.hazard_terms = patients.hazard_terms
        units = patients.sums.counts @ np.log([marker.scale for marker in encoding.markers])
        self.to_own_units = -units - sample.had_event * np.log(encoding.time_scale)

    def place(self, parameters: Floats) -> Self:
        """Fit each patient's nodes to their posterior under these parameters."""
        for chunk in self.chunks:
            chunk.place(parameters)
        return self

    def __call__(self, parameters: Floats) -> tuple[Floats, Floats]:
        values, scores = zip(*(chunk.evaluate(parameters) for chunk in self.chunks), strict=True)
        return np.concatenate(values) + self.to_own_units, np.concatenate(scores)

    def information(
        self, parameters: Floats, on_pass: Callable[[], object] = lambda: None
    ) -> Floats:
        """The observed information, with the nodes held where they are."""
        structure, layout = self.structure, self.structure.layout

        def scores_at(moved: Floats) -> Floats:
            on_pass()
            return self(moved)[1]

        covariates = []
        for cause, places in enumerate(layout.places("effects")):
            raised = np.zeros(layout.size)
            level = structure.baselines[cause].level(np.exp(1))
            structure.by_cause(raised[layout.slices["baselines"]])[cause][:] = level
            covariates.append(Covariates(places, self.hazard_terms, raised))
        return differenced_information(scores_at, parameters, self.weights, covariates)


class _Chunk:
    def __init__(
        self,
        structure: Structure,
        patients: Patients,
        time: Floats,
        ended: Floats,
        sizes: Quadrature,
    ) -> None:
        self.structure, self.patients, self.sizes = structure, patients, sizes
        self.ended = ended  # (n, K) 1 for the cause that ended the follow-up
        self.panels = Panels.from_entry(structure, time, sizes.times)
        self.end_features = structure.features(time[:, None])
        self.end_baselines = [baseline.at(time) for baseline in structure.baselines]

    def place(self, parameters: Floats) -> None:
        given = GivenMarkers(self.structure, parameters, self.patients)
        self.frame = fitted_frame(
            all_causes(self.panels.log_hazards(given)), self._event(given)[:, :-1]
        )
        self.groups = [*self.frame.rules(self.sizes.least, self.sizes.step, NODES_A_GROUP)]

    def evaluate(self, parameters: Floats) -> tuple[Floats, Floats]:
        given, matrix = GivenMarkers(self.structure, parameters, self.patients), self.frame.matrix
        at_risk = self.panels.log_hazards(given)
        parts = all_causes(at_risk) @ matrix
        event = np.einsum("ni,nij->nj", self._event(given), matrix)
        # Posterior expectations of [point, 1], and of its product with each part of the hazard.
        mean, moments, values = np.empty_like(event), np.empty_like(parts), np.empty(len(event))
        for rows, rule in self.groups:
            hazards, log_weights = (
                rule.hazards(parts[rows]),
                self.frame.take(rows).log_weights(rule),
            )
            weights, values[rows] = normalised(
                log_weights + event[rows] @ rule.points - hazards.total()
            )
            mean[rows], moments[rows] = weights @ rule.points.T, rule.moments(hazards, weights)
        mean, moments = (
            np.einsum("nij,nj->ni", matrix, mean),
            (moments @ matrix.mT).reshape(at_risk.shape),
        )
        return given.effects.log_density + values, self._scores(given, mean, moments)

    def _event(self, given: GivenMarkers) -> Floats:
        """(n, d + 1) the log hazard of the cause that ended follow-up; 0 for the censored."""
        pairs = zip(self.end_baselines, given.baselines, strict=True)
        log_baselines = np.column_stack([at.log_hazard(own) for at, own in pairs])
        log_hazards = given.log_hazards(self.end_features, log_baselines[..., None])
        return np.asarray(np.einsum("nk,nki->ni", self.ended, log_hazards[:, :, 0]))

    def _scores(self, given: GivenMarkers, mean: Floats, moments: Floats) -> Floats:
        structure, count = self.structure, len(mean)
        hazards, shape = moments[..., -1], (structure.markers, structure.trajectory.size)
        by_loadings = (  # (n, K, e, d + 1)
            self.ended[..., None, None] * (self.end_features.mT * mean[:, None])[:, None]
            - self.panels.features.mT[:, None] @ moments
        )
        by_paths = given.mixing.T @ by_loadings.reshape(count, -1, mean.shape[1])  # (n, d, d + 1)
        by_mean, by_noise, by_spread = given.mixed.scores(
            self.patients.sums, *_equivalent_moments(given, by_paths)
        )
        by_mean, by_settling = structure.trajectory.settling.split(by_mean)
        by_mean += by_paths[..., -1].reshape(count, *shape)
        by_marker = given.paths.reshape(count, structure.markers, -1)
        by_links = by_loadings.reshape(count, -1, by_marker.shape[-1]) @ by_marker.mT
        by_baselines = [
            self.ended[:, k, None] * self.end_baselines[k].log_hazard_gradient(own)
            - self.panels.baseline_gradient(k, own, hazards[:, k])
            for k, own in enumerate(given.baselines)
        ]
        scores = {
            "paths": by_mean[..., None] * self.patients.path_terms[:, None, None],
            "noise": by_noise * noise_slope(given.blocks["noise"]),
            "spread": by_spread,
            "effects": (self.ended - hazards.sum(-1))[..., None]
            * self.patients.hazard_terms[:, None],
            "links": by_links.reshape(count, *given.blocks["links"].shape),
            "baselines": np.hstack(by_baselines),
            "settling": by_settling,
        }
        return structure.layout.join(scores, (count,))


def _equivalent_moments(given: GivenMarkers, by_paths: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and covariance of b, from the gradient by `given.paths`.

    By Stein's lemma, with f = log h(T)^δ S(T), E[z] = E[∇f] and E[z z'] = I + E[∇f z']. Written
    this way, and reading only the triangle that the root fills, Fisher's identity gives the exact
    derivative of the quadrature rule, however coarse it is.
    """
    root = given.effects.root
    stein = root.mT @ by_paths
    shift, upper = stein[..., -1:], np.triu(stein[..., :-1])
    covariance = np.eye(root.shape[-1]) + upper + np.triu(upper, 1).mT - shift * shift.mT
    return given.effects.mean + (root @ shift)[..., 0], root @ covariance @ root.mT
