"""Risks, marker forecasts and futures, all from the posterior of b given the history."""

import numpy as np

from dynpred_core.arrays import Floats, chunks
from dynpred_core.cohort.history import Histories
from dynpred_core.models.kinds.joint.nodes import (
    Frame,
    Hazards,
    fitted_frame,
    normal_nodes,
    parts_at,
    posterior_mode,
    scatter_of,
)
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients, Structure
from dynpred_core.models.kinds.joint.timeline import Panels, Timeline, all_causes, each_panel
from dynpred_core.numerics.mixed import mixture_quantiles
from dynpred_core.numerics.quadrature import normalised, unit_rule

LEAST_NODES, WIDEST_STEP = 11, 1.3
FORECAST_NODES = 51
CELLS_A_CHUNK = 60_000


def incidence(
    structure: Structure, fitted: Floats, histories: Histories, times: Floats, parameters: Floats
) -> Floats:
    """(R, n, T, K). Nodes are placed at the `fitted` parameters, and serve every replicate."""
    causes, timeline = len(structure.baselines), Timeline.of(structure, fitted)
    patients, landmark = Patients.of(structure, histories), histories.landmark
    frame = _frame_ahead(GivenMarkers(structure, fitted, patients), timeline, landmark)
    risks = np.empty((len(parameters), *times.shape, causes))
    for rows, rule in frame.rules(LEAST_NODES, WIDEST_STEP, CELLS_A_CHUNK // len(parameters)):
        placed = frame.take(rows)
        given = GivenMarkers(structure, parameters, patients.take(rows))
        past = timeline.history(given, landmark[rows]) @ placed.matrix
        alive, _ = normalised(placed.log_weights(rule) - rule.hazards(past).total())
        edges, asked = timeline.edges(landmark[rows], times[rows])
        gains: list[Floats] = [np.zeros((*alive.shape[:2], causes))]
        for log_hazards in each_panel(given, edges):
            gain, alive = _through_panel(rule.hazards(log_hazards @ placed.matrix), alive)
            gains.append(gain)
        risks[:, rows] = np.take_along_axis(
            np.stack(gains, axis=2).cumsum(axis=2), asked[None, ..., None], axis=2
        )
    return risks * (times > landmark[:, None])[..., None]


def _through_panel(hazards: Hazards, alive: Floats) -> tuple[Floats, Floats]:
    """Each cause's risk (..., K) in a panel, and the weights (..., A B) of its survivors.

    The causes share the events by their hazards at the panel's two times. The later time counts
    for less, as fewer patients reach it.
    """
    if hazards.along.shape[-2] == 2:  # one cause takes them all
        left = alive * np.exp(-hazards.total())
        return np.einsum("...q->...", alive - left)[..., None], left
    early, late = hazards[::2], hazards[1::2]
    first, second = early.total(), late.total()
    left, reached = alive * np.exp(-first - second), np.exp((first + second) / -np.sqrt(3))
    rate = (alive - left) / (first + reached * second)
    return early.weighted(rate) + late.weighted(reached * rate), left


def _frame_ahead(given: GivenMarkers, timeline: Timeline, landmark: Floats) -> Frame:
    """Centred on survival so far, and facing the hazard at the times when an event is likely.

    It looks to the end of the model's range, so that it does not depend on the times asked for.
    """
    mode, curvature = posterior_mode(timeline.history(given, landmark))
    edges = np.column_stack([landmark, np.maximum(landmark, 1)])
    ahead = Panels(given.structure, given.patients, edges, unit_rule(timeline.nodes)).log_hazards(
        given
    )
    flat = all_causes(ahead)
    parts = parts_at(flat, mode).reshape(ahead.shape[:-1])
    # An event is likely when the log cumulative hazard, give or take its spread, is near 0.
    total, variance = parts.sum(1, keepdims=True), (ahead[..., :-1] ** 2).sum(-1)
    nearness = np.log(parts / total) - np.log(total.cumsum(-1)) ** 2 / (2 * variance + 6)
    chances, _ = normalised(nearness.reshape(len(flat), -1))
    return Frame.around(mode, curvature, scatter_of(flat, chances))


def marker_quantiles(
    structure: Structure, parameters: Floats, histories: Histories, times: Floats, levels: Floats
) -> Floats:
    """(n, T, M, levels), given no event by each time.

    Survival skews b along the first axis of its frame and leaves the others close to normal. So a
    measurement is a mixture of normals, one for each node on that axis.
    """
    patients = Patients.of(structure, histories)
    windows = patients.deviations.windows * len(structure.trajectory.serial)
    rule = normal_nodes(structure.dimension + windows, FORECAST_NODES)
    owner, time = np.arange(len(times)).repeat(times.shape[1]), times.ravel()
    timeline = Timeline.of(structure, parameters)
    quantiles = np.empty((len(time), structure.markers, len(levels)))
    for rows in chunks(len(time), CELLS_A_CHUNK // len(rule.log_weights)):
        given = GivenMarkers(structure, parameters, patients.take(owner[rows]))
        survived = timeline.history(given, time[rows])
        frame = fitted_frame(survived)
        hazard = rule.hazards(survived @ frame.matrix).total()
        log_weights = (frame.log_weights(rule) - hazard).reshape(len(hazard), 1, FORECAST_NODES, -1)
        within, log_shares = normalised(log_weights)
        affine, left = given.levels(time[rows, None])
        values = affine[:, :, 0] @ frame.matrix @ rule.points
        values = values.reshape(*values.shape[:2], FORECAST_NODES, -1)
        means = np.vecdot(within, values)
        variances = np.vecdot(within, (values - means[..., None]) ** 2)
        sds = np.sqrt(variances + left + given.noise[:, None] ** 2)
        quantiles[rows] = mixture_quantiles(normalised(log_shares)[0], means, sds, levels)
    return quantiles.reshape(*times.shape, *quantiles.shape[1:])


def marker_fit(
    structure: Structure, parameters: Floats, histories: Histories
) -> dict[int, tuple[Floats, Floats, Floats]]:
    """A path leans towards its own points, so a residual's variance is σ² less the path's."""
    patients, fits = Patients.of(structure, histories, ahead=False), {}
    given, size = GivenMarkers(structure, parameters, patients), structure.trajectory.size
    serial, tables = structure.trajectory.serial, structure.trajectory.tables(histories)
    for k, (owner, time, design, value) in enumerate(tables):
        place, block = (owner, k), slice(k * size, (k + 1) * size)
        mean = np.vecdot(design, given.mixed.coefficients[place])
        seen, unknown = serial.seen(patients.deviations.filters, k, owner, time, design.shape[1])
        basis = (design - seen[:, :-1])[:, :size]
        fitted = mean + np.vecdot(basis, given.effects.mean[owner, block])
        fitted += seen[:, -1] - np.vecdot(seen[:, :-1], given.mixed.coefficients[place])
        covariance = given.effects.covariance[owner, block, block]
        variance = given.noise[k] ** 2 - given.sds[k] ** 2 * unknown
        variance -= np.einsum("mi,mij,mj->m", basis, covariance, basis)
        fits[k] = (mean, fitted, (value - fitted) / np.sqrt(np.maximum(variance, 1e-12)))
    return fits
