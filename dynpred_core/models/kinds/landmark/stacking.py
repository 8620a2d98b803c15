"""The stacked rows of a landmark model, and their terms.

Every term is a feature times a modifier. The features are 1 and what `features_of` gives; the
modifiers are 1, the covariates, u and u², where u is the landmark over the largest one.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.history import Histories
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.design.features import features_of
from dynpred_core.models.design.landmarks import Grid
from dynpred_core.models.inference.terms import Term, Trend
from dynpred_core.models.kinds.landmark.options import Feature, LandmarkOptions
from dynpred_core.models.parts.hazards import Rows

# Inside, u and u² are replaced by Legendre polynomials, which are nearly uncorrelated.
# Rows: 1, 2u - 1, 6u² - 6u + 1. Columns: 1, u, u².
LEGENDRE = np.array([[1.0, 0, 0], [-1, 2, 0], [1, -6, 6]])


@dataclass(frozen=True, eq=False)
class Stacking:
    grid: Grid
    chosen: tuple[Feature, ...]
    names: tuple[str, ...]  # of the features after the leading 1
    labels: tuple[str, ...]
    centres: Floats
    scales: Floats
    feature: Ints  # (p,) of each term
    modifier: Ints  # (p,)

    @classmethod
    def learn(cls, sample: Sample, options: LandmarkOptions) -> tuple[Self, list[Rows]]:
        """The stacking, and the sample's rows under it."""
        grid, design = Grid.learn(sample, options), sample.design
        patient, landmark = grid.starts(sample)
        histories = sample.histories.until(patient, landmark)
        found = list(features_of(histories, design, options.features, grid.window))
        values = np.reshape([each.values for each in found], (len(found), len(patient)))
        share = sample.weights[patient] / sample.weights[patient].sum()
        centres = values @ share
        spreads = np.sqrt((values - centres[:, None]) ** 2 @ share)
        varies = spreads > 1e-9 * np.abs(centres)
        pairs = _pairs(grid, len(design.terms), np.flatnonzero(varies) + 1, options.interactions)
        limits.TERMS.check(len(pairs))
        stacking = cls(
            grid,
            options.features,
            tuple(each.name for each in found),
            tuple(each.label for each in found),
            centres,
            np.where(varies, spreads, 1.0),
            *np.array(pairs, dtype=int).reshape(-1, 2).T,
        )
        return stacking, stacking._rows(sample, patient, histories)

    def rows(self, sample: Sample) -> list[Rows]:
        """One set of rows for each Cox fit: one in all, or for `separate` one a landmark."""
        patient, landmark = self.grid.starts(sample)
        return self._rows(sample, patient, sample.histories.until(patient, landmark))

    @property
    def fit_count(self) -> int:
        return len(self.grid.landmarks) if self.grid.variant == "separate" else 1

    def fit_of(self, landmark: Floats) -> Ints:
        """Which of the Cox fits serves each landmark."""
        return self.grid.stratum(landmark) * (self.fit_count > 1)

    def matrix(self, histories: Histories, design: Design) -> Floats:
        """(n, p) standardised terms."""
        ones = np.ones(len(histories))
        found = features_of(histories, design, self.chosen, self.grid.window)
        standard = zip(found, self.centres, self.scales, strict=True)
        features = [ones, *((each.values - centre) / scale for each, centre, scale in standard)]
        modifiers = [ones, *histories.covariates.T, *self._time_basis(histories.landmark)[1:]]
        matrix = np.empty((len(histories), len(self.feature)))
        for column, (feature, modifier) in enumerate(zip(self.feature, self.modifier, strict=True)):
            matrix[:, column] = features[feature] * modifiers[modifier]
        return matrix

    def terms(self, part: str, coefficients: Floats, design: Design) -> list[Term]:
        """From standardised coefficients (R, p) to terms with nothing centred or scaled."""
        to_features = _standardising(self.centres, self.scales, 0)
        to_modifiers = _standardising(design.centres, design.scales, 2)
        to_modifiers[np.ix_([0, -2, -1], [0, -2, -1])] = LEGENDRE
        mixing = to_features[np.ix_(self.feature, self.feature)]
        plain = coefficients @ (mixing * to_modifiers[np.ix_(self.modifier, self.modifier)])
        names = self._named(":", self.names, (*design.terms, "u", "u^2"))
        labels = self._named(" × ", self.labels, (*design.term_labels, "u", "u²"))
        spreads = (
            np.append(1, self.scales)[self.feature] * np.r_[1, design.scales, 1, 1][self.modifier]
        )
        timed = self.modifier > len(design.terms)
        main = ((self.feature == 0) | (self.modifier == 0)) & ~timed
        at_entry = main & np.isin(self.feature, self.feature[timed & (self.feature > 0)])
        # With interactions a main effect is that at covariates of zero, which nobody has.
        ratio = main & (main | timed).all()
        return [
            Term(
                part,
                names[j],
                plain[:, j],
                "hazard" if ratio[j] else "effect",
                labels[j] + ", when predicting at entry" * bool(at_entry[j]),
                spreads[j],
            )
            for j in range(len(names))
        ]

    def trends(self, outcome: str, coefficients: Floats, design: Design) -> list[Trend]:
        """Hazard ratios by landmark, at average covariates, from coefficients (R, F, p)."""
        landmarks = self.grid.landmarks
        if len(landmarks) == 1:
            return []
        time = landmarks if self.grid.pointwise else np.linspace(landmarks[0], landmarks[-1], 41)
        basis = self._time_basis(time)
        modifiers = np.vstack([basis[:1], np.zeros((len(design.terms), len(time))), basis[1:]])
        by_term = coefficients[:, self.fit_of(time)] * modifiers[self.modifier].T
        return [
            Trend(
                f"{self.labels[feature - 1]}: effect on {outcome}",
                f"Hazard ratio per SD ({self.scales[feature - 1]:.2g})",
                time,
                by_term[..., self.feature == feature].sum(-1),
                "exp",
            )
            for feature in np.unique(self.feature[self.feature > 0])
        ]

    def _named(
        self, joint: str, features: tuple[str, ...], modifiers: tuple[str, ...]
    ) -> tuple[str, ...]:
        pairs = zip(self.feature, self.modifier, strict=True)
        parts = (
            (("", *features)[feature], ("", *modifiers)[modifier]) for feature, modifier in pairs
        )
        return tuple(joint.join(filter(None, each)) for each in parts)

    def _time_basis(self, landmark: Floats) -> Floats:
        u = landmark / (self.grid.landmarks[-1] or 1.0)
        return np.asarray(LEGENDRE @ np.stack([np.ones_like(u), u, u * u]))

    def _rows(self, sample: Sample, patient: Ints, histories: Histories) -> list[Rows]:
        landmark, time = histories.landmark, sample.time[patient]
        end = just_after(landmark + self.grid.window)
        rows = Rows(
            self.matrix(histories, sample.design),
            patient,
            np.minimum(time, end),
            sample.cause[patient] * (time <= end),
            len(sample.design.causes),
            landmark,
            self.grid.stratum(landmark),
            self._named(":", self.names, (*sample.design.terms, "u", "u^2")),
        )
        if self.fit_count == 1:
            return [rows]
        return [rows.take(self.fit_of(landmark) == fit) for fit in range(self.fit_count)]


def _pairs(
    grid: Grid, covariates: int, features: Ints, interactions: bool
) -> list[tuple[int, int]]:
    """The (feature, modifier) of each term."""
    degree = 0 if grid.variant == "separate" else min(len(grid.landmarks) - 1, 2)
    time = range(covariates + 1, covariates + 1 + degree)
    pairs = [(feature, 0) for feature in features]
    pairs += [(0, 1 + covariate) for covariate in range(covariates)]
    pairs += [(feature, power) for feature in features for power in time]
    # The baseline absorbs u and u² unless two landmarks' windows share some of it.
    overlap = (just_after(np.diff(grid.landmarks)) < grid.window).sum()
    if not grid.pointwise:
        pairs += [(0, power) for power in time[: 2 if grid.variant == "visits" else overlap]]
    if interactions:
        pairs += [(feature, 1 + each) for feature in features for each in range(covariates)]
    return pairs


def _standardising(centres: Floats, scales: Floats, extra: int) -> Floats:
    """The matrix that takes (1, values, extras) to (1, standardised values, extras)."""
    matrix = np.diag(np.concatenate([[1], 1 / scales, np.ones(extra)]))
    matrix[1 : 1 + len(centres), 0] = -centres / scales
    return matrix
