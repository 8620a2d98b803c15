"""L = p(y) E[h(T)^δ S(T | b)], the expectation being over b given the markers; and its score.

A batch of patients is small enough for the processor's cache.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.kinds.joint.nodes import Hazards, Rule, fitted_frame
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients, Structure, noise_slope
from dynpred_core.models.kinds.joint.timeline import Panels, all_causes
from dynpred_core.numerics.quadrature import normalised

NODES_A_GROUP = 10_000


class Quadrature(NamedTuple):
    times: int  # nodes over a patient's follow-up
    least: int  # `least` and `step` are as in `Frame.rules`
    step: float


class Group(NamedTuple):
    """Patients who share a rule, with their posterior on its nodes."""

    rows: Ints
    rule: Rule
    hazards: Hazards
    weights: Floats  # (n, A B)
    log_total: Floats  # (n,) log E[h(T)^δ S(T | b)]


class Expectations(NamedTuple):
    """What the scores need of each patient's posterior."""

    log_total: Floats  # (n,)
    hazards: Floats  # (n, K, G) each part of the cumulative hazards
    by_loadings: Floats  # (n, K, e, d + 1) the gradient of `log_total` by `GivenMarkers.loadings`


class Batch:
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
        self.panels = Panels.from_start(structure, patients, time, sizes.times)
        self.end_features = patients.features(structure, time[:, None])
        self.end_baselines = [baseline.at(time) for baseline in structure.baselines]

    def place(self, parameters: Floats) -> None:
        given = GivenMarkers(self.structure, parameters, self.patients)
        parts = all_causes(self.panels.log_hazards(given))
        self.frame = frame = fitted_frame(parts, self._event(given)[:, :-1])
        rules = frame.rules(self.sizes.least, self.sizes.step, NODES_A_GROUP)
        self.rules = [(rows, rule, frame.take(rows).log_weights(rule)) for rows, rule in rules]

    def evaluate(self, parameters: Floats) -> tuple[Floats, Floats]:
        given = GivenMarkers(self.structure, parameters, self.patients)
        log_total, hazards, by_loadings = self.expectations(given)
        by_predictor = self.ended - np.einsum("nkg->nk", hazards)
        by_baselines = (
            self.baseline_scores(k, baseline, hazards[:, k])
            for k, baseline in enumerate(given.baselines)
        )
        scores = self.marker_scores(given, by_loadings) | {
            "effects": np.einsum("nk,np->nkp", by_predictor, self.patients.hazard_terms),
            "baselines": np.hstack([*by_baselines]),
        }
        values = given.effects.log_density + log_total
        return values, self.structure.layout.join(scores, values.shape)

    def groups(self, given: GivenMarkers) -> Iterator[Group]:
        matrix = self.frame.matrix
        parts = all_causes(self.panels.log_hazards(given, matrix))
        event = np.einsum("ni,nij->nj", self._event(given), matrix)
        for rows, rule, log_weights in self.rules:
            hazards = rule.hazards(parts[rows])
            posterior = normalised(log_weights + event[rows] @ rule.points - hazards.total())
            yield Group(rows, rule, hazards, *posterior)

    def expectations(self, given: GivenMarkers) -> Expectations:
        matrix, features = self.frame.matrix, self.panels.features
        count, causes = self.ended.shape
        # Of [point, 1], and of its product with each part of the hazard.
        mean, log_total = np.empty(matrix.shape[:2]), np.empty(count)
        moments = np.empty((count, causes * features.shape[1], matrix.shape[1]))
        for rows, rule, hazards, weights, group_total in self.groups(given):
            mean[rows], moments[rows] = weights @ rule.points.T, rule.moments(hazards, weights)
            log_total[rows] = group_total
        moments = moments.reshape(count, causes, features.shape[1], -1)
        by_loadings = np.einsum("nke,ni->nkei", self.event_features, mean)
        by_loadings -= features.mT[:, None] @ moments
        in_z = by_loadings.reshape(count, -1, matrix.shape[1]) @ matrix.mT
        return Expectations(log_total, moments[..., -1], in_z.reshape(by_loadings.shape))

    @property
    def event_features(self) -> Floats:
        """(n, K, e) at the end of follow-up, under the cause that ended it."""
        return self.ended[..., None] * self.end_features

    def marker_scores(self, given: GivenMarkers, by_loadings: Floats) -> dict[str, Floats]:
        """By the blocks that act through the markers."""
        structure, count = self.structure, len(by_loadings)
        shared = len(structure.links) * structure.trajectory.size
        by_loadings, by_features = np.split(by_loadings, [shared], axis=2)
        by_paths = given.mixing.T @ by_loadings.reshape(count, -1, by_loadings.shape[-1])
        direct = _through_deviations(given, by_features, by_paths)
        by_mean, by_noise, by_spread = given.mixed.scores(
            self.patients.sums, *_equivalent_moments(given, by_paths)
        )
        by_mean, by_drift = structure.trajectory.drift.split(by_mean)
        by_mean += by_paths[..., -1].reshape(by_mean.shape)
        by_marker = given.paths.reshape(count, structure.markers, -1)
        by_links = by_loadings.reshape(count, -1, by_marker.shape[-1]) @ by_marker.mT
        return {
            "paths": by_mean[..., None] * self.patients.path_terms[:, None, None],
            "noise": (by_noise + direct["noise"]) * noise_slope(given.blocks["noise"]),
            "spread": by_spread,
            "links": by_links.reshape(count, *given.blocks["links"].shape),
            "drift": by_drift + direct["drift"],
            "deviations": direct["deviations"],
        }

    def baseline_scores(self, cause: int, parameters: Floats, hazards: Floats) -> Floats:
        """(n, ·) by one cause's baseline, given the expected parts (n, G) of its hazard."""
        spent = np.einsum("ng,ngb->nb", hazards, self.panels.mass_gradient(cause, parameters))
        return np.asarray(self.event_gradient(cause, parameters) - spent)

    def event_gradient(self, cause: int, parameters: Floats) -> Floats:
        """(n, ·) of the log hazard of an event from this cause, by its baseline."""
        gradient = self.end_baselines[cause].log_hazard_gradient(parameters)
        return self.ended[:, cause, None] * gradient

    def _event(self, given: GivenMarkers) -> Floats:
        """(n, d + 1) the log hazard of the cause that ended follow-up; 0 for the censored."""
        event = np.einsum("nke,nkei->ni", self.event_features, given.loadings)
        for k, (at, baseline) in enumerate(zip(self.end_baselines, given.baselines, strict=True)):
            event[:, -1] += self.ended[:, k] * (at.log_hazard(baseline) + given.predictor[:, k])
        return np.asarray(event)


def _through_deviations(
    given: GivenMarkers, by_features: Floats, by_paths: Floats
) -> dict[str, Floats]:
    """What the deviations' loadings add to the scores. Their part of `by_paths` is added to it."""
    trajectory, count = given.structure.trajectory, len(by_paths)
    found: dict[str, Floats] = {
        name: np.zeros((count, *given.blocks[name].shape))
        for name in ("noise", "drift", "deviations")
    }
    size, end = trajectory.size, 0
    for s, (k, weights) in enumerate(zip(trajectory.serial.markers, given.deviations, strict=True)):
        by_weights, end = by_features[:, :, end : end + weights.shape[1]], end + weights.shape[1]
        effect = given.blocks["deviations"][:, s]
        by_unknown = by_weights[..., -1, -1] * effect * given.sds[k] ** 2
        found["deviations"][..., s] = np.einsum("nkei,nei->nk", by_weights, weights) + by_unknown
        found["noise"][:, k] = by_unknown @ effect
        by_trend = -np.einsum("k,nkei->nei", effect, by_weights[:, :, :-2])
        by_paths[:, k * size : (k + 1) * size] += by_trend[:, :size]
        found["drift"] += by_trend[:, size:, -1]
    return found


def _equivalent_moments(given: GivenMarkers, by_paths: Floats) -> tuple[Floats, Floats]:
    """The posterior mean and covariance of b, from the gradient by `given.paths`.

    By Stein's lemma, with f = log h(T)^δ S(T), E[z] = E[∇f] and E[z z'] = I + E[∇f z']. Written
    this way, and reading only the triangle that the root fills, Fisher's identity gives the exact
    derivative of the quadrature rule, however coarse it is.
    """
    root = given.effects.root
    size, stein = root.shape[-1], root.mT @ by_paths
    rows, columns = np.indices((size, size))
    second = stein[:, np.minimum(rows, columns), np.maximum(rows, columns)] + np.eye(size)
    shift = np.einsum("nij,nj->ni", root, stein[..., -1])
    covariance = root @ second @ root.mT - np.einsum("ni,nj->nij", shift, shift)
    return given.effects.mean + shift, covariance
