"""The shape of a joint model, and what its parameters say about patients.

Axes: M markers with q coefficients each (d = M q), L links (e = L q), K causes, n patients, and
leading axes (...) for parameter vectors. Given the markers, a patient's coefficients are affine
in a standard normal z, and so is every log hazard. An affine function is stored as its d slopes
and then its constant, so that it acts on [z, 1].
"""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Literal, Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.history import Histories
from dynpred_core.models.design.selection import COEFFICIENT_SD
from dynpred_core.models.kinds.joint.deviations import Deviations
from dynpred_core.models.parts.drift import AMOUNT_SD, Drift
from dynpred_core.models.parts.serial import Serial, Table
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.blocks import Blocks
from dynpred_core.numerics.mixed import MixedModel, Sums, spread_prior
from dynpred_core.numerics.prior import Prior
from dynpred_core.numerics.splines import natural_splines

Link = Literal["value", "slope"]

# In standard deviations of the marker. Without it, a marker that is copied from visit to visit
# would have an infinite likelihood.
LEAST_NOISE = 0.01
PATH_SD = 10.0
LOG_NOISE_MEAN, LOG_NOISE_SD = -0.7, 1.5
DEVIATION_SD = 0.5  # of the prior on how a deviation's effect differs from the trend's


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The form of a marker's path: a straight line over two knots, else a natural spline."""

    knots: Floats
    # Common to all patients, so no hazard reads it.
    drift: Drift = field(default_factory=Drift, metadata={"key": "settling"})
    serial: Serial = field(default_factory=Serial)

    @property
    def size(self) -> int:
        return len(self.knots)

    @property
    def curved(self) -> bool:
        return self.size > 2

    def basis(self, time: Floats, link: Link = "value") -> Floats:
        """(*time.shape, q) the columns whose combination is the path's value, or its slope."""
        slope, moving = link == "slope", time <= self.serial.until
        time = np.minimum(time, self.serial.until)
        if self.curved:
            change = natural_splines(time, self.knots, derivative=int(slope))
        else:
            change = (np.ones_like(time) if slope else time - self.knots[0])[..., None]
            change = change / np.ptp(self.knots)
        change = change * moving[..., None] if slope else change
        return np.concatenate([np.full((*time.shape, 1), float(not slope)), change], axis=-1)

    def tables(self, histories: Histories) -> list[Table]:
        def matrix(time: Floats, marker: int) -> Floats:
            return np.hstack([self.basis(time), self.drift.own_columns(time, marker)])

        return [
            (each.owner, each.time, matrix(each.time, k), each.value)
            for k, each in enumerate(histories.markers)
        ]


@dataclass(frozen=True, eq=False)
class Structure:
    trajectory: Trajectory
    markers: int
    links: tuple[Link, ...]
    baselines: tuple[Baseline, ...]  # one for each cause
    hazard_columns: Ints  # of `Histories.covariates`
    path_columns: Ints
    ridge: Floats  # the prior precision of each hazard column's effect

    @property
    def start(self) -> float:
        """The first entry. The random effects are normal among those event-free then."""
        return float(self.baselines[0].knots[0])

    @property
    def dimension(self) -> int:
        return self.markers * self.trajectory.size

    @cached_property
    def layout(self) -> Blocks:
        causes = len(self.baselines)
        return Blocks(
            paths=(self.markers, self.trajectory.size, 1 + len(self.path_columns)),
            noise=self.markers,
            spread=self.dimension * (self.dimension + 1) // 2,
            effects=(causes, len(self.hazard_columns)),
            links=(causes, len(self.links), self.markers),
            baselines=sum(baseline.size for baseline in self.baselines),
            drift=len(self.trajectory.drift),
            deviations=(causes, len(self.trajectory.serial)),
        )

    def prior(self) -> Prior:
        size = {name: place.stop - place.start for name, place in self.layout.slices.items()}
        prior = Prior.joined(
            marker_prior(size["paths"], self.markers, self.trajectory.size),
            *[Prior.ridge(self.ridge)] * len(self.baselines),
            Prior.normal(size["links"], COEFFICIENT_SD),
            *(baseline.prior() for baseline in self.baselines),
            Prior.normal(size["drift"], AMOUNT_SD),
            Prior.normal(size["deviations"], DEVIATION_SD),
        )
        # That last prior is on each difference from the effect of the trend's value.
        differences = np.eye(self.layout.size)
        if "value" in self.links:
            trends = self.layout.places("links")[:, 0, self.trajectory.serial.markers]
            differences[self.layout.places("deviations"), trends] = -1
        return Prior(prior.mean, differences.T @ prior.precision @ differences)

    def by_cause(self, baselines: Floats) -> list[Floats]:
        """The block of baseline parameters, cut into each cause's own."""
        edges = accumulate((baseline.size for baseline in self.baselines), initial=0)
        return [baselines[..., start:stop] for start, stop in pairwise(edges)]

    def features(self, time: Floats) -> Floats:
        """(*time.shape, e) what turns a marker's coefficients into each linked quantity."""
        return np.concatenate([self.trajectory.basis(time, link) for link in self.links], axis=-1)

    def excess(self, amounts: Floats, time: Floats) -> Floats:
        """(..., *time.shape, M) what a measurement has over its path, from amounts (..., S)."""
        return self.trajectory.drift.excess(amounts, self.markers, time)

    def path_terms(self, covariates: Floats) -> Floats:
        """(..., 1 + p) a one, then the covariates that move the mean paths."""
        return np.insert(covariates[..., self.path_columns], 0, 1, axis=-1)


@dataclass(frozen=True, eq=False)
class Patients:
    """Histories, reduced to what the model reads."""

    sums: Sums
    path_terms: Floats
    hazard_terms: Floats
    deviations: Deviations

    @classmethod
    def of(cls, structure: Structure, histories: Histories, ahead: bool = True) -> Self:
        """With `ahead`, for looking past their landmarks."""
        serial, tables = structure.trajectory.serial, structure.trajectory.tables(histories)
        landmark = histories.landmark if ahead else None
        return cls(
            serial.sums(len(histories), tables),
            structure.path_terms(histories.covariates),
            histories.covariates[:, structure.hazard_columns],
            Deviations(serial.filters(tables), np.arange(len(histories)), landmark),
        )

    def take(self, rows: Ints | slice) -> Self:
        terms = self.path_terms[rows], self.hazard_terms[rows]
        return type(self)(self.sums.take(rows), *terms, self.deviations.take(rows))

    def features(self, structure: Structure, time: Floats) -> Floats:
        """(n, G, e) what each log hazard combines: the trends' features, then the deviations'."""
        return np.concatenate([structure.features(time), *self.deviations.features(time)], axis=-1)


def noise_sd(noise: Floats) -> Floats:
    """The sd of a measurement about its trend, from its parameter."""
    return np.asarray(np.hypot(LEAST_NOISE, np.exp(noise)))


def noise_slope(noise: Floats) -> Floats:
    """The derivative of the log of `noise_sd`."""
    return np.asarray(1 - (LEAST_NOISE / noise_sd(noise)) ** 2)


def marker_prior(coefficients: int, markers: int, size: int) -> Prior:
    """On the mean paths, the noise and the spread, for paths of `size` terms each."""
    return Prior.joined(
        Prior.normal(coefficients, PATH_SD),
        Prior.normal(markers, LOG_NOISE_SD, LOG_NOISE_MEAN),
        spread_prior(markers * size),
    )


class GivenMarkers:
    """Patients' paths and hazards under parameter vectors (..., P), given their markers alone."""

    def __init__(self, structure: Structure, parameters: Floats, patients: Patients) -> None:
        self.structure, self.blocks = structure, structure.layout.split(parameters)
        self.patients, self.sds = patients, noise_sd(self.blocks["noise"])
        blocks, leading = self.blocks, parameters.shape[:-1]
        mean_paths = np.einsum("...mjp,np->...nmj", blocks["paths"], patients.path_terms)
        self.mean_paths = mean_paths
        coefficients = structure.trajectory.drift.joined(mean_paths, blocks["drift"])
        self.mixed = MixedModel(
            coefficients, np.log(self.sds), blocks["spread"], structure.trajectory.serial.floor
        )
        self.effects = self.mixed.posterior(patients.sums)
        likeliest = mean_paths.reshape(self.effects.mean.shape) + self.effects.mean
        windows = np.zeros(
            (*likeliest.shape, patients.deviations.windows * len(structure.trajectory.serial))
        )
        # (..., n, d, d + 1) the trends' coefficients
        self.paths = np.concatenate([self.effects.root, windows, likeliest[..., None]], axis=-1)
        mixing = np.einsum("...klm,ij->...klimj", blocks["links"], np.eye(mean_paths.shape[-1]))
        # (..., K e, d) from the paths' coefficients to the weights of `features` in each hazard
        self.mixing = mixing.reshape(*leading, -1, structure.dimension)
        self.baselines = structure.by_cause(blocks["baselines"])
        self.predictor = patients.hazard_terms @ blocks["effects"].mT  # (..., n, K)

    @cached_property
    def loadings(self) -> Floats:
        """(..., n, K, e, d + 1) the weights of `features` in each cause's log hazard."""
        loadings = self.mixing[..., None, :, :] @ self.paths
        parts = [loadings.reshape(*self.predictor.shape, -1, loadings.shape[-1])]
        for s, k in enumerate(self.structure.trajectory.serial.markers):
            effect = self.blocks["deviations"][..., None, :, s, None, None]
            parts.append(effect * self.deviations[s][..., None, :, :])
            # The log of the mean of exp(effect × the unknown part), for a unit of its variance.
            parts[-1][..., -1:, -1:] = (effect * self.sds[..., k, None, None, None, None]) ** 2 / 2
        return np.concatenate(parts, axis=-2)

    @cached_property
    def deviations(self) -> list[Floats]:
        """For each marker that wanders (..., n, ·, d + 1), the weights of its features."""
        structure, windows = self.structure, self.patients.deviations.windows
        size, columns, found = structure.trajectory.size, self.mixed.coefficients.shape[-1], []
        for s, k in enumerate(structure.trajectory.serial.markers):
            weights = np.zeros(
                (*self.paths.shape[:-2], columns + windows + 2, self.paths.shape[-1])
            )
            weights[..., :size, :] = -self.paths[..., k * size : (k + 1) * size, :]
            weights[..., size:columns, -1] = -self.mixed.coefficients[..., k, size:]
            weights[..., columns, -1] = 1
            window = np.arange(windows)
            axes = structure.dimension + s * windows + window
            weights[..., columns + 1 + window, axes] = self.sds[..., k, None, None]
            found.append(weights)
        return found

    def levels(self, time: Floats) -> tuple[Floats, Floats]:
        """Each marker's underlying level (..., n, M, T, d + 1) at times (n, T), and the variance
        (..., n, M, T) that it has beyond z.
        """
        structure, shape = self.structure, self.paths.shape
        by_marker = self.paths.reshape(*shape[:-2], structure.markers, -1, shape[-1])
        levels = structure.trajectory.basis(time)[:, None] @ by_marker
        levels[..., -1] += structure.excess(self.blocks["drift"], time).mT
        left = np.zeros(levels.shape[:-1])
        each = zip(self.patients.deviations.features(time, True), self.deviations, strict=True)
        for k, (features, weights) in zip(structure.trajectory.serial.markers, each, strict=True):
            levels[..., k, :, :] += features @ weights
            left[..., k, :] = features[..., -1] * self.sds[..., k, None, None] ** 2
        return levels, left

    @property
    def noise(self) -> Floats:
        """(..., M) the sd of a measurement about its level."""
        return self.sds * self.structure.trajectory.serial.noise_shares(self.structure.markers)
