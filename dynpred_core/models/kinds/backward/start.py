"""Where the second stage's fit begins, and the two terms that the data may add to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from dynpred_core.arrays import Floats
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.backward.likelihood import MarkerLikelihood
from dynpred_core.models.kinds.backward.markers import MarkerModel
from dynpred_core.models.parts.drift import CLEAR_GAIN, Drift
from dynpred_core.numerics.mixed import Sums, covariance_root, spread_of, starting_model
from dynpred_core.numerics.optimise import LogPosterior, approach, positive_inverse


def chosen_drift(sample: Sample) -> Drift:
    """Judged by straight lines that know nothing of the event, with categories as numbers."""

    def line(time: Floats) -> Floats:
        return np.column_stack([np.ones_like(time), time])

    tables = [(each.owner, line(each.time), each.value) for each in sample.histories.markers]
    rough = starting_model(Sums.of(len(sample), tables), sample.weights, 2)
    return Drift.found(sample, line, rough)


def starting_parameters(markers: MarkerModel, sample: Sample, cap: float) -> Floats:
    """A few EM steps that take categories as numbers, and guess the censored patients' T."""
    histories, blocks = sample.histories, markers.blocks
    guess = np.minimum(sample.follow_up.exit + 2 * markers.pace * ~sample.follow_up.had_event, cap)
    nearness = markers.nearness(blocks.split(np.zeros((1, blocks.size))), guess[None])[0]
    tables = []
    for owner, time, matrix, value in markers.tables(histories):
        ahead = matrix[:, :2] * nearness[owner, None]
        tables.append((owner, time, np.hstack([matrix, ahead]), value))
    rough = starting_model(markers.serial.sums(len(sample), tables), sample.weights, 2)
    stretch = np.where(markers.levels > 0, np.exp(-np.maximum(rough.log_noise, -1)), 1)
    coefficients = rough.coefficients[0] * stretch[:, None]
    root = covariance_root(rough.spread) * stretch.repeat(2)[:, None]
    gaps = [np.empty(0)]
    for k in np.flatnonzero(markers.levels):
        records = histories.markers[k]
        codes = markers.design.markers[k].decode(records.value).astype(int)
        shares = np.bincount(codes, sample.weights[records.owner], markers.levels[k]) + 0.5
        cuts = stretch[k] * ndtri(np.cumsum(shares)[:-1] / shares.sum())
        coefficients[k, 0] -= cuts[0]
        gaps.append(np.diff(cuts))
    shift = np.zeros(blocks.shapes["shift"])
    shift[:, 0] = coefficients[:, -2:].ravel()
    path, amounts = markers.drift.split(coefficients[:, :-2])
    return blocks.join(
        {
            "path": path,
            "drift": amounts,
            "shift": shift,
            "log_noise": rough.log_noise[markers.numeric],
            "log_gaps": np.log(np.concatenate(gaps)),
            "spread": spread_of(root @ root.T),
        }
    )


def with_any_hump(
    likelihood: MarkerLikelihood, start: Floats, sample: Sample, on_pass: Callable[[int], object]
) -> tuple[MarkerLikelihood, Floats]:
    """The likelihood that BIC prefers, by a score test near the maximum, and where to go on from.

    A hump can do much of what κ does, so κ is then held: together they would make a curved ridge.
    """
    plain, weights = likelihood.markers, sample.weights
    near = approach(LogPosterior(likelihood, weights, plain.prior(), on_pass), start).parameters
    parts = plain.blocks.split(near)
    markers = replace(plain, hump_decay=parts.pop("log_decay").item())
    humped = replace(likelihood, markers=markers)
    widened = markers.blocks.join(parts | {"shift": np.pad(parts["shift"], ((0, 0), (0, 1)))})
    objective = LogPosterior(humped, weights, markers.prior(), on_pass)
    point = objective.at(widened)
    if not np.isfinite(point.log_posterior):
        return likelihood, near
    gain = point.gradient @ positive_inverse(objective.outer_product(point)) @ point.gradient
    cost = len(parts["shift"]) * np.log(1 + weights @ sample.follow_up.had_event)
    return (humped, widened) if gain - cost > CLEAR_GAIN else (likelihood, near)
