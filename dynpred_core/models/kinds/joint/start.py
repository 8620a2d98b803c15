"""Where a fit begins: the form of the paths, then the markers and the hazards fitted in turn."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple, Self

import numpy as np

from dynpred_core.arrays import Floats, weighted_quantile
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.joint.structure import (
    LEAST_NOISE,
    Structure,
    Trajectory,
    marker_prior,
    noise_sd,
    noise_slope,
)
from dynpred_core.models.parts.drift import AMOUNT_SD, CLEAR_GAIN, Drift
from dynpred_core.models.parts.serial import Serial
from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.mixed import MixedModel, Sums, starting_model
from dynpred_core.numerics.optimise import LogPosterior, approach
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.quadrature import unit_rule

TrajectoryForm = Literal["auto", "linear", "spline"]

KNOT_LEVELS = (0.5, 0.95)  # of the visit times after entry
LEAST_KNOT_GAP = 0.02
MOST_CURVED_MARKERS = 2  # with more, curves double the work for little gain


def spline_trajectory(sample: Sample) -> Trajectory | None:
    """A natural spline that is straight where visits run out; None if their times are too few."""
    markers = sample.histories.markers
    time = np.concatenate([each.time for each in markers])
    weights = np.concatenate([sample.weights[each.owner] for each in markers])
    start = sample.design.start
    later = time > start
    if not later.any():
        return None
    knots = np.append(start, weighted_quantile(time[later], weights[later], np.array(KNOT_LEVELS)))
    return (
        Trajectory(knots) if np.diff(knots).min() > LEAST_KNOT_GAP * (knots[-1] - start) else None
    )


class RoughPaths(NamedTuple):
    """The mixed model of the markers alone, near its maximum."""

    trajectory: Trajectory
    sums: Sums
    mixed: MixedModel

    @classmethod
    def of(cls, sample: Sample, trajectory: Trajectory) -> Self:
        sums = trajectory.serial.sums(len(sample), trajectory.tables(sample.histories))
        return cls(trajectory, sums, starting_model(sums, sample.weights, trajectory.size))

    @classmethod
    def extended(
        cls, sample: Sample, trajectory: Trajectory, drift: bool, may_wander: Sequence[int]
    ) -> Self:
        """With an early excess, and with a deviation, for each marker that clearly has one."""
        if drift:
            found = Drift.found(sample, trajectory.basis, cls.of(sample, trajectory).mixed)
            trajectory = replace(trajectory, drift=found)
        if may_wander:
            tables = trajectory.tables(sample.histories)
            wanders = Serial.found(tables, sample.weights, trajectory.size, may_wander)
            trajectory = replace(trajectory, serial=wanders)
        return cls.of(sample, trajectory)


def chosen_paths(sample: Sample, form: TrajectoryForm, serial: bool) -> RoughPaths:
    """Under "auto", curves if the markers are few and their BIC clearly prefers them."""
    line = Trajectory(np.array([sample.design.start, 1.0]))
    markers = range(len(sample.design.markers) * serial)
    if form == "linear":
        return RoughPaths.extended(sample, line, False, markers)
    few = len(sample.design.markers) <= MOST_CURVED_MARKERS
    spline = spline_trajectory(sample) if form == "spline" or few else None
    if spline is None or form == "spline":
        return RoughPaths.extended(sample, spline or line, True, markers)
    lines = RoughPaths.extended(sample, line, True, markers)
    # A marker that does not stray from a line has still less room to stray from a curve.
    curves = RoughPaths.extended(sample, spline, True, lines.trajectory.serial.markers)
    gain = _marker_bic(lines, sample.weights) - _marker_bic(curves, sample.weights)
    return curves if gain > CLEAR_GAIN else lines


def _marker_bic(rough: RoughPaths, weights: Floats) -> float:
    """Of the mixed model alone. EM stops too far short for a comparison, so it is climbed on."""
    trajectory, sums, mixed = rough
    drift = trajectory.drift
    paths, amounts = drift.split(mixed.coefficients)
    start = {
        "paths": paths,
        "noise": mixed.log_noise,
        "spread": mixed.spread,
        "drift": amounts[0],
    }
    layout = Blocks(**{name: part.shape for name, part in start.items()})

    def likelihood(parameters: Floats) -> tuple[Floats, Floats]:
        paths, noise, spread, amounts = layout.split(parameters).values()
        model = MixedModel(drift.joined(paths, amounts), np.log(noise_sd(noise)), spread)
        effects = model.posterior(sums)
        by_mean, by_noise, by_spread = model.scores(sums, effects.mean, effects.covariance)
        by_paths, by_amounts = drift.split(by_mean)
        scores = (by_paths.reshape(len(weights), -1), by_noise * noise_slope(noise), by_spread)
        return effects.log_density, np.hstack([*scores, by_amounts])

    prior = Prior.joined(
        marker_prior(paths.size, *paths.shape[1:]), Prior.normal(len(drift), AMOUNT_SD)
    )
    top = approach(
        LogPosterior(likelihood, weights, prior, lambda passes: None), layout.join(start)
    )
    chosen = len(drift) + trajectory.serial.parameter_count
    return float((layout.size + chosen) * np.log(weights.sum()) - 2 * top.log_likelihood)


def starting_parameters(structure: Structure, sample: Sample, rough: RoughPaths) -> Floats:
    """The two-stage fit: the mixed model, then constant hazards on the likeliest paths."""
    trajectory, sums, mixed = rough
    (paths, amounts), size = trajectory.drift.split(mixed.coefficients[0]), trajectory.size
    likeliest = paths + mixed.posterior(sums).mean.reshape(len(sample), -1, size)
    nodes, weights = unit_rule(4)
    follow_up = sample.follow_up
    time = follow_up.entry[:, None] + follow_up.duration[:, None] * np.append(nodes, 1)
    linked = structure.features(time).reshape(len(sample), -1, size) @ likeliest.mT
    covariates = sample.histories.covariates[:, None, structure.hazard_columns]
    matrix = np.concatenate(
        [
            np.ones((*time.shape, 1)),
            covariates.repeat(time.shape[1], axis=1),
            linked.reshape(*time.shape, -1),
        ],
        axis=-1,
    )
    at_risk = matrix[:, :-1].reshape(-1, matrix.shape[-1])
    exposure = np.outer(sample.weights * follow_up.duration, weights).ravel()
    fits = np.array(
        [
            _poisson_fit(
                at_risk, exposure, (sample.weights * (follow_up.cause == k)) @ matrix[:, -1]
            )
            for k in range(1, len(structure.baselines) + 1)
        ]
    )
    log_rates, effects, links = np.split(fits, [1, 1 + covariates.shape[-1]], axis=1)
    links = links.reshape(structure.layout.shapes["links"])
    levels = zip(structure.baselines, np.exp(log_rates[:, 0]), strict=True)
    return structure.layout.join(
        {
            "paths": np.pad(paths[..., None], [(0, 0), (0, 0), (0, len(structure.path_columns))]),
            "drift": amounts,
            "noise": np.maximum(mixed.log_noise, np.log(LEAST_NOISE)),
            "spread": mixed.spread,
            "effects": effects,
            "links": links,
            "deviations": links[:, 0, trajectory.serial.markers] * ("value" in structure.links) / 2,
            "baselines": np.concatenate([baseline.level(rate) for baseline, rate in levels]),
        }
    )


def _poisson_fit(matrix: Floats, exposure: Floats, at_events: Floats) -> Floats:
    """Shrunk log-linear rates. The first column is ones; `at_events` sums the events' rows."""
    ridge = np.diag(np.arange(len(at_events)) > 0) * 1.0
    coefficients = np.zeros(len(at_events))
    coefficients[0] = np.log(at_events[0] / exposure.sum())
    for _ in range(20):
        expected = exposure * np.exp(matrix @ coefficients)
        gradient = at_events - expected @ matrix - ridge @ coefficients
        step = np.linalg.solve((matrix.T * expected) @ matrix + ridge, gradient)
        coefficients += step * 3 / max((matrix @ step).max(), 3)
        if gradient @ step < 1e-2:
            break
    return coefficients
