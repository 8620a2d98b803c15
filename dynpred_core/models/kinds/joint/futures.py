"""Twins: draw b given the history, then the event time and cause, then the markers."""

import math
from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.history import Histories
from dynpred_core.models.kinds.joint.nodes import hazards_at, parts_at, posterior_mode
from dynpred_core.models.kinds.joint.structure import GivenMarkers, Patients
from dynpred_core.models.kinds.joint.timeline import Timeline, each_panel
from dynpred_core.models.predict.predictor import Endings, FutureRequest, Futures

FINER = 3  # times as many panels as a risk takes, since an event falls evenly within its own
MOST_ROUNDS = 200
LEAST_POOL = 200


def draw_futures(
    timeline: Timeline, histories: Histories, parameters: Floats, request: FutureRequest
) -> Futures:
    given, points, edges = _at_landmark(timeline, histories, parameters, request)
    event_time, cause = _events(given, points, edges, request)
    return Futures(event_time, cause, _markers(given, points, histories, request))


def draw_markers_given(
    timeline: Timeline,
    histories: Histories,
    parameters: Floats,
    request: FutureRequest,
    endings: Endings,
) -> Floats:
    """Each twin takes z from a pool, by the chance that it gives to that twin's ending."""
    pool = replace(request, draws=max(2 * request.draws, LEAST_POOL))
    given, points, edges = _at_landmark(timeline, histories, parameters, pool)
    causes, level = endings.causes.shape[-1], request.random.random(endings.ended.shape)
    # Which chance: of one cause, of any, or of none.
    chance = np.where(endings.causes.sum(-1) == 1, endings.causes.argmax(-1), causes)
    chance = np.where(endings.ended, chance, causes + 1)
    row = (
        np.arange(math.prod(chance.shape[:2])).reshape(*chance.shape[:2], 1) * (causes + 2) + chance
    )
    within = (just_after(edges[:, None, 1:-1]) < endings.until[..., None]).sum(-1)
    picked, alive = np.zeros_like(chance), np.ones((*points.shape[:2], 1, pool.draws))
    for panel, log_hazards in enumerate(each_panel(given, edges)):
        parts = hazards_at(log_hazards, points)
        by_cause = parts[:, :, ::2] + parts[:, :, 1::2]
        total = by_cause.sum(2, keepdims=True)
        fall = -np.expm1(-total) * alive
        alive = alive * np.exp(-total)
        running = (np.concatenate([fall * by_cause / total, fall, alive], 2) + 1e-200).cumsum(-1)
        shares = (running / running[..., -1:]).reshape(-1, pool.draws)
        ladder, here = (shares + np.arange(len(shares))[:, None]).ravel(), within == panel
        picked[here] = np.searchsorted(ladder, (row + level)[here], "right") % pool.draws
    return _markers(given, np.take_along_axis(points, picked[:, :, None], -1), histories, request)


def _at_landmark(
    timeline: Timeline, histories: Histories, parameters: Floats, request: FutureRequest
) -> tuple[GivenMarkers, Floats, Floats]:
    """With draws (R, n, d + 1, D) of [z, 1] given survival so far, and the panels' edges ahead."""
    structure = timeline.structure
    given = GivenMarkers(structure, parameters, Patients.of(structure, histories))
    past = timeline.history(given, histories.landmark)
    points = _survivors(past.reshape(-1, *past.shape[2:]), request.draws, request.random)
    times = np.column_stack([request.times, np.maximum(request.times[:, -1], 1)])
    edges, _ = replace(timeline, panels=FINER * timeline.panels).edges(histories.landmark, times)
    return given, points.reshape(*past.shape[:2], *points.shape[1:]), edges


def _survivors(log_hazards: Floats, draws: int, random: np.random.Generator) -> Floats:
    """(n, d + 1, D) draws of [z, 1] with density ∝ φ(z) exp(-H(z)), by rejection.

    H is convex, so its tangent at the mode bounds that density by a shifted standard normal. A
    history so extreme that a draw is never accepted keeps the mode for it.
    """
    mode, _ = posterior_mode(log_hazards)
    parts = parts_at(log_hazards, mode)
    tangent = np.einsum("nj,nji->ni", parts, log_hazards)
    tangent[:, -1] = parts.sum(1) - np.vecdot(tangent[:, :-1], mode)
    points = np.ones((len(mode), mode.shape[1] + 1, draws))
    points[:, :-1] = mode[..., None]
    waiting = np.ones((len(mode), draws), dtype=bool)
    for _ in range(MOST_ROUNDS):
        rows = np.flatnonzero(waiting.any(1))
        if not len(rows):
            break
        tried = random.standard_normal((len(rows), *points.shape[1:])) - tangent[rows, :, None]
        tried[:, -1] = 1
        excess = hazards_at(log_hazards[rows], tried).sum(1) - (tangent[rows, None] @ tried)[:, 0]
        accepted = (np.abs(excess) < random.standard_exponential(excess.shape)) & waiting[rows]
        points[rows] = np.where(accepted[:, None], tried, points[rows])
        waiting[rows] &= ~accepted
    return points


def _events(
    given: GivenMarkers, points: Floats, edges: Floats, request: FutureRequest
) -> tuple[Floats, Ints]:
    """The event comes when the cumulative hazard has used up an exponential allowance."""
    shape = (*points.shape[:2], request.draws)
    allowance, pick = request.random.standard_exponential(shape), request.random.random(shape)
    event_time, cause = np.full(shape, np.inf), np.ones(shape, dtype=np.int64)
    for panel, log_hazards in enumerate(each_panel(given, edges)):
        parts = hazards_at(log_hazards, points)
        running = (parts[:, :, ::2] + parts[:, :, 1::2]).cumsum(2)  # (R, n, K, D)
        total, (start, end) = running[:, :, -1], edges.T[panel : panel + 2, :, None]
        now = (allowance >= 0) & (allowance < total)
        np.copyto(event_time, start + (end - start) * allowance / total, where=now)
        np.copyto(cause, 1 + (running < (pick * total)[:, :, None]).sum(2), where=now)
        allowance -= total
    return event_time, cause


def _markers(
    given: GivenMarkers, points: Floats, histories: Histories, request: FutureRequest
) -> Floats:
    """(R, n, D, T, M). A change of covariates moves the markers and leaves the event alone."""
    structure = given.structure
    basis = structure.trajectory.basis(request.times)
    values = (given.levels(request.times)[0] @ points[:, :, None]).transpose(0, 1, 4, 3, 2)
    shape = (request.draws, len(points))
    rests = given.patients.deviations.draw_rest(request.times, shape, request.random)
    for k, rest in zip(structure.trajectory.serial.markers, rests, strict=True):
        values[..., k] += np.moveaxis(rest * given.sds[:, k, None, None], 0, 2)
    change = (
        structure.path_terms(request.covariates)
        - structure.path_terms(histories.covariates)[:, None]
    )
    values += np.einsum("rmjp,ntj,ntp->rntm", given.blocks["paths"], basis, change)[:, :, None]
    if request.noise:
        values += given.noise[:, None, None, None] * request.random.standard_normal(values.shape)
    return np.asarray(values)
