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
from dynpred_core.models.parts.drift import AMOUNT_SD, Drift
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


@dataclass(frozen=True, eq=False)
class Trajectory:
    """The form of a marker's path: a straight line over two knots, else a natural spline."""

    knots: Floats
    # Common to all patients, so no hazard reads it.
    drift: Drift = field(default_factory=Drift, metadata={"key": "settling"})

    @property
    def size(self) -> int:
        return len(self.knots)

    @property
    def curved(self) -> bool:
        return self.size > 2

    def basis(self, time: Floats, link: Link = "value") -> Floats:
        """(*time.shape, q) the columns whose combination is the path's value, or its slope."""
        slope = link == "slope"
        if self.curved:
            change = natural_splines(time, self.knots, derivative=int(slope))
        else:
            change = (np.ones_like(time) if slope else time - self.knots[0])[..., None]
            change = change / np.ptp(self.knots)
        return np.concatenate([np.full((*time.shape, 1), float(not slope)), change], axis=-1)

    def sums(self, histories: Histories) -> Sums:
        def matrix(time: Floats) -> Floats:
            return np.hstack([self.basis(time), self.drift.columns(time)])

        markers = [(each.owner, matrix(each.time), each.value) for each in histories.markers]
        return Sums.of(len(histories), markers)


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
        )

    def prior(self) -> Prior:
        size = {name: place.stop - place.start for name, place in self.layout.slices.items()}
        return Prior.joined(
            marker_prior(size["paths"], self.markers, self.trajectory.size),
            *[Prior.ridge(self.ridge)] * len(self.baselines),
            Prior.normal(size["links"], COEFFICIENT_SD),
            *(baseline.prior() for baseline in self.baselines),
            Prior.normal(size["drift"], AMOUNT_SD),
        )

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

    @classmethod
    def of(cls, structure: Structure, histories: Histories) -> Self:
        return cls(
            structure.trajectory.sums(histories),
            structure.path_terms(histories.covariates),
            histories.covariates[:, structure.hazard_columns],
        )

    def take(self, rows: Ints | slice) -> Self:
        return type(self)(self.sums.take(rows), self.path_terms[rows], self.hazard_terms[rows])


def noise_sd(noise: Floats) -> Floats:
    """The sd of a measurement about its path, from its parameter."""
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
        blocks, leading = self.blocks, parameters.shape[:-1]
        mean_paths = np.einsum("...mjp,np->...nmj", blocks["paths"], patients.path_terms)
        self.mean_paths = mean_paths
        coefficients = structure.trajectory.drift.joined(mean_paths, blocks["drift"])
        self.mixed = MixedModel(coefficients, np.log(noise_sd(blocks["noise"])), blocks["spread"])
        self.effects = self.mixed.posterior(patients.sums)
        own = mean_paths.reshape(self.effects.mean.shape) + self.effects.mean
        # (..., n, d, d + 1) the paths' coefficients
        self.paths = np.concatenate([self.effects.root, own[..., None]], axis=-1)
        mixing = np.einsum("...klm,ij->...klimj", blocks["links"], np.eye(mean_paths.shape[-1]))
        # (..., K e, d) from the paths' coefficients to the weights of `features` in each hazard
        self.mixing = mixing.reshape(*leading, -1, structure.dimension)
        self.baselines = structure.by_cause(blocks["baselines"])
        self.predictor = patients.hazard_terms @ blocks["effects"].mT  # (..., n, K)

    @cached_property
    def loadings(self) -> Floats:
        """(..., n, K, e, d + 1) the weights of `features` in each cause's log hazard."""
        loadings = self.mixing[..., None, :, :] @ self.paths
        return np.asarray(loadings.reshape(*self.predictor.shape, -1, loadings.shape[-1]))
