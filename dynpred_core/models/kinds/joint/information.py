"""The observed information, without a pass over the nodes for each parameter.

The survival integral depends on the parameters only through ξ: the loadings of the hazards on
[z, 1], the baselines, and each cause's x'γ. By the chain rule the information has two parts: the
integral's own curvature in ξ, and that of everything else with the posterior held still.
"""

from functools import partial

import numpy as np
from scipy.linalg import block_diag

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.kinds.joint.batch import Batch, Group
from dynpred_core.models.kinds.joint.structure import GivenMarkers
from dynpred_core.numerics.information import differenced_information

DIFFERENCE_STEP = 1e-6
THROUGH_MARKERS = ("paths", "noise", "spread", "links", "drift", "deviations")


def batch_information(batch: Batch, parameters: Floats, weights: Floats) -> Floats:
    """(P, P). It is exact for the quadrature rule, with the nodes held where they are."""
    structure, layout = batch.structure, batch.structure.layout
    given = GivenMarkers(structure, parameters, batch.patients)
    _, hazards, by_loadings = batch.expectations(given)
    markers = np.concatenate([layout.places(name).ravel() for name in THROUGH_MARKERS])
    of_markers, moves = _through_markers(batch, parameters, markers, by_loadings, weights)
    of_baselines = [
        differenced_information(
            partial(batch.baseline_scores, k, hazards=hazards[:, k]), baseline, weights
        )
        for k, baseline in enumerate(given.baselines)
    ]
    held = block_diag(of_markers, *of_baselines)

    # Each patient's curvature, with the loadings' rows and columns carried to the parameters.
    curvature, cut = _curvature(batch, given), moves.shape[-1]
    curvature = np.concatenate([moves @ curvature[:, :cut], curvature[:, cut:]], axis=1)
    curvature = np.concatenate([curvature[..., :cut] @ moves.mT, curvature[..., cut:]], axis=2)

    size, x = len(held), batch.patients.hazard_terms
    weighted = x.T * weights
    cross = np.tensordot(weighted, curvature[:, size:, :size], 1).swapaxes(0, 1).reshape(-1, size)
    causes = range(size, curvature.shape[1])
    effects = np.block([[weighted * curvature[:, k, j] @ x for j in causes] for k in causes])
    rest = held + np.tensordot(weights, curvature[:, :size, :size], 1)
    places = np.concatenate([markers, layout.places("baselines"), layout.places("effects").ravel()])
    order = np.argsort(places)
    return np.block([[rest, cross.T], [cross, effects]])[np.ix_(order, order)]


def _through_markers(
    batch: Batch, parameters: Floats, places: Ints, by_loadings: Floats, weights: Floats
) -> tuple[Floats, Floats]:
    """By differencing, for the A parameters at `places`.

    It gives their information (A, A) with the posterior of z held still, and how they move the
    loadings on each patient's own nodes (n, A, K e (d + 1)).
    """
    count, size = batch.frame.matrix.shape[:2]
    totals, loadings = [], []
    for perturbation in [0, *DIFFERENCE_STEP * np.eye(len(parameters))[places]]:
        given = GivenMarkers(batch.structure, parameters + perturbation, batch.patients)
        scores = batch.marker_scores(given, by_loadings)
        totals.append(
            np.hstack([weights @ scores[name].reshape(count, -1) for name in THROUGH_MARKERS])
        )
        loadings.append(given.loadings)
    fall = (totals[0] - np.array(totals[1:])) / DIFFERENCE_STEP
    moves = np.stack([each - loadings[0] for each in loadings[1:]], axis=1)
    moves = moves.reshape(count, -1, size) @ (batch.frame.matrix / DIFFERENCE_STEP)
    return (fall + fall.T) / 2, moves.reshape(count, len(places), -1)


def _curvature(batch: Batch, given: GivenMarkers) -> Floats:
    """(n, X, X) of -log E[h(T)^δ S(T)] in ξ, were every log hazard linear in ξ.

    A log hazard moves with a loading as a feature times [point, 1], and with the rest of ξ by a
    number. So each has one `slope` for each feature of each cause, and one for each of the rest.
    """
    panels, (count, causes) = batch.panels, batch.ended.shape
    by_cause: list[list[Floats]] = [
        [panels.features] * causes,
        [panels.mass_gradient(k, baseline) for k, baseline in enumerate(given.baselines)],
        [np.ones((*panels.features.shape[:2], 1))] * causes,
    ]
    slopes = np.concatenate([_block_diagonal(each) for each in by_cause], axis=-1)  # (n, K G, C)
    at_event = np.hstack(
        [
            batch.event_features.reshape(count, -1),
            *(batch.event_gradient(k, baseline) for k, baseline in enumerate(given.baselines)),
            batch.ended,
        ]
    )
    features = causes * panels.features.shape[-1]
    size = slopes.shape[-1] + features * batch.structure.dimension
    curvature = np.empty((count, size, size))
    for group in batch.groups(given):
        by_part, event = slopes[group.rows], at_event[group.rows]
        curvature[group.rows] = _group_curvature(group, by_part, event, features)
    return curvature


def _group_curvature(group: Group, slopes: Floats, at_event: Floats, features: int) -> Floats:
    """Louis's formula: E[Σ h ∇η ∇η'] - Var[∇η(T) - Σ h ∇η], over the parts h = exp(η)."""
    _, rule, hazards, weights, _ = group
    (count, parts, _), (size, nodes) = slopes.shape, rule.points.shape
    at_nodes = np.einsum("nja,njb->njab", hazards.along, hazards.across).reshape(count, parts, -1)

    gradient = at_event[..., None] - slopes.mT @ at_nodes
    by_loadings = (gradient[:, :features, None] * rule.points).reshape(count, -1, nodes)
    gradient = np.concatenate([by_loadings, gradient[:, features:]], axis=1)
    mean = gradient @ weights[..., None]
    gradient *= np.sqrt(weights)[:, None]
    variance = gradient @ gradient.mT - mean * mean.mT

    at_nodes *= weights[:, None]
    moments = at_nodes.reshape(-1, nodes) @ rule.products.reshape(-1, nodes).T
    moments = moments.reshape(count, parts, size, size)
    linked, rest = slopes[..., :features], slopes[..., features:]
    pairs = np.einsum("nja,njb->nabj", linked, linked).reshape(count, -1, parts)
    square = (pairs @ moments.reshape(count, parts, -1)).reshape(count, features, -1, size, size)
    square = square.swapaxes(2, 3).reshape(count, features * size, -1)
    cross = np.einsum("nja,nji->njai", linked, moments[..., -1]).reshape(count, parts, -1).mT @ rest
    corner = (rest * moments[..., -1, -1:]).mT @ rest
    return np.asarray(np.block([[square, cross], [cross.mT, corner]]) - variance)


def _block_diagonal(blocks: list[Floats]) -> Floats:
    """(n, K G, Σ columns) from each cause's (n, G, columns)."""
    return np.block(
        [[each * (k == j) for j, each in enumerate(blocks)] for k in range(len(blocks))]
    )
