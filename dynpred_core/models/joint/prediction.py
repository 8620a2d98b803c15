"""Risks, marker forecasts and futures, all from the posterior of b given the history."""

from collections.abc import Iterator

import numpy as np

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.cohort.history import Histories
from dynpred_core.models.joint.nodes import (
    Frame,
    Hazards,
    fitted_frame,
    normal_nodes,
    parts_at,
    posterior_mode,
    scatter_of,
)
from dynpred_core.models.joint.panels import Panels, all_causes, jumps
from dynpred_core.models.joint.structure import GivenMarkers, Patients, Structure, noise_sd
from dynpred_core.numerics.mixed import mixture_quantiles
from dynpred_core.numerics.quadrature import normalised

RISK_NODES = 15
FORECAST_NODES = 51
HISTORY_TIMES = 6
TIMES_A_PANEL = 2
CUTS = (np.arange(1, 12) / 12) ** 1.5  # no panel is longer than these allow
CELLS_A_CHUNK = 60_000


def incidence(
    structure: Structure, fitted: Floats, histories: Histories, times: Floats, parameters: Floats
) -> Floats:
    """(R, n, T, K). Nodes are placed at the `fitted` parameters, and serve every replicate."""
    rule, causes = normal_nodes(structure.dimension, RISK_NODES), len(structure.baselines)
    patients, landmark = Patients.of(structure, histories), histories.landmark
    frame = _frame_ahead(structure, fitted, patients, landmark)
    risks = np.empty((len(parameters), *times.shape, causes))
    cells = len(parameters) * len(rule.log_weights)
    for rows in chunks(len(times), CELLS_A_CHUNK // cells):
        own = Frame(frame.matrix[rows], frame.log_volume[rows])
        given = GivenMarkers(structure, parameters, patients.take(rows))
        past = history_hazards(given, landmark[rows], HISTORY_TIMES) @ own.matrix
        alive, _ = normalised(own.log_weights(rule) - rule.hazards(past).total())
        edges, asked = panel_edges(structure, landmark[rows], times[rows], CUTS)
        gains = [np.zeros((*alive.shape[:2], causes))]
        for log_hazards in each_panel(given, edges):
            gain, alive = _through_panel(rule.hazards(log_hazards @ own.matrix), alive)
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
    if hazards.along.shape[-2] == TIMES_A_PANEL:  # one cause takes them all
        left = alive * np.exp(-hazards.total())
        return np.einsum("...q->...", alive - left)[..., None], left
    early, late = hazards[::2], hazards[1::2]
    first, second = early.total(), late.total()
    left, reached = alive * np.exp(-first - second), np.exp((first + second) / -np.sqrt(3))
    rate = (alive - left) / (first + reached * second)
    return early.weighted(rate) + late.weighted(reached * rate), left


def history_hazards(given: GivenMarkers, landmark: Floats, size: int) -> Floats:
    """(..., n, K G, d + 1) the log parts of the hazard that was survived up to the landmark."""
    return all_causes(Panels.from_entry(given.structure, landmark, size).log_hazards(given))


def panel_edges(
    structure: Structure, landmark: Floats, times: Floats, cuts: Floats
) -> tuple[Floats, Ints]:
    """Edges (n, P + 1) from the landmark through the times (n, T), and where each time falls."""
    cuts, start, end = np.append(cuts, jumps(structure)), landmark[:, None], times[:, -1:]
    edges = np.hstack([start, times, np.where((start < cuts) & (cuts < end), cuts, end)])
    order = np.argsort(edges, axis=1, kind="stable")
    places = np.argsort(order, axis=1)[:, 1 : times.shape[1] + 1]
    return np.take_along_axis(edges, order[:, : places.max() + 1], axis=1), places


def each_panel(given: GivenMarkers, edges: Floats) -> Iterator[Floats]:
    """(..., n, 2 K, d + 1) the log parts of the hazards, cause by cause, in each panel in turn."""
    parts = Panels(given.structure, edges, TIMES_A_PANEL).log_hazards(given)
    return (all_causes(parts[..., panel, :]) for panel in chunks(parts.shape[-2], TIMES_A_PANEL))


def _frame_ahead(
    structure: Structure, parameters: Floats, patients: Patients, landmark: Floats
) -> Frame:
    """Centred on survival so far, and facing the hazard at the times when an event is likely.

    It looks to the end of the model's range, so that it does not depend on the times asked for.
    """
    given = GivenMarkers(structure, parameters, patients)
    mode, curvature = posterior_mode(history_hazards(given, landmark, HISTORY_TIMES))
    edges = np.column_stack([landmark, np.maximum(landmark, 1)])
    ahead = Panels(structure, edges, HISTORY_TIMES).log_hazards(given)
    flat = all_causes(ahead)
    parts = parts_at(flat, mode).reshape(ahead.shape[:-1])
    chances = parts / (1 + parts.sum(1, keepdims=True).cumsum(-1)) ** 2
    return Frame.around(mode, curvature, scatter_of(flat, chances.reshape(len(flat), -1)))


def marker_quantiles(
    structure: Structure, parameters: Floats, histories: Histories, times: Floats, levels: Floats
) -> Floats:
    """(n, T, M, levels), given no event by each time.

    Survival skews b along the first axis of its frame and leaves the others close to normal. So a
    measurement is a mixture of normals, one for each node on that axis.
    """
    rule, patients = (
        normal_nodes(structure.dimension, FORECAST_NODES),
        Patients.of(structure, histories),
    )
    owner, time = np.arange(len(times)).repeat(times.shape[1]), times.ravel()
    quantiles = np.empty((len(time), structure.markers, len(levels)))
    for rows in chunks(len(time), CELLS_A_CHUNK // len(rule.log_weights)):
        given = GivenMarkers(structure, parameters, patients.take(owner[rows]))
        survived = history_hazards(given, time[rows], 2 * HISTORY_TIMES)
        frame = fitted_frame(survived)
        hazard = rule.hazards(survived @ frame.matrix).total()
        log_weights = (frame.log_weights(rule) - hazard).reshape(len(hazard), 1, FORECAST_NODES, -1)
        within, log_shares = normalised(log_weights)
        paths = (given.paths @ frame.matrix).reshape(
            len(hazard), structure.markers, -1, len(rule.points)
        )
        values = (
            np.einsum("nj,nmji->nmi", structure.trajectory.basis(time[rows]), paths) @ rule.points
        )
        values = values.reshape(*values.shape[:2], FORECAST_NODES, -1)
        means = np.vecdot(within, values)
        variances = np.vecdot(within, (values - means[..., None]) ** 2)
        sds = np.sqrt(variances + noise_sd(given.blocks["noise"])[:, None] ** 2)
        quantiles[rows] = mixture_quantiles(normalised(log_shares)[0], means, sds, levels)
    return quantiles.reshape(*times.shape, *quantiles.shape[1:])


def marker_fit(
    structure: Structure, parameters: Floats, histories: Histories
) -> dict[int, tuple[Floats, Floats, Floats]]:
    given = GivenMarkers(structure, parameters, Patients.of(structure, histories))
    mean_paths, noise = given.mixed.coefficients, noise_sd(given.blocks["noise"])
    own_paths = given.paths[..., -1].reshape(mean_paths.shape)
    fits = {}
    for k, records in enumerate(histories.markers):
        basis = structure.trajectory.basis(records.time)
        mean, own = (np.vecdot(basis, each[records.owner, k]) for each in (mean_paths, own_paths))
        fits[k] = (mean, own, (records.value - own) / noise[k])
    return fits
