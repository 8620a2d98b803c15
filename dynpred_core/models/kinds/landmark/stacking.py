"""The stacked rows of a landmark model, and their terms.

Every term is a feature times a modifier. The features are 1 and the history's; the
modifiers are 1, the covariates, u and u², where u rises with the landmark (`Grid.u`).
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.wording import number
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.design.features import HistoryFeatures
from dynpred_core.models.design.landmarks import Grid
from dynpred_core.models.inference.terms import Term, Trend
from dynpred_core.models.kinds.landmark.options import LandmarkOptions
from dynpred_core.models.parts.hazards import Rows
from dynpred_core.numerics.cox import fit_cox
from dynpred_core.numerics.shrinkage import adaptive_precisions

# Inside, u and u² are replaced by Legendre polynomials, which are nearly uncorrelated.
# Rows: 1, 2u - 1, 6u² - 6u + 1. Columns: 1, u, u².
LEGENDRE = np.array([[1.0, 0, 0], [-1, 2, 0], [1, -6, 6]])
PILOT_SDS = (
    0.6,
    0.1,
    2.0,
)  # of main effects, modifiers, and u alone, which only adjusts the baseline


@dataclass(frozen=True, eq=False)
class Stacking:
    grid: Grid
    features: HistoryFeatures  # those after the leading 1
    feature: Ints  # (p,) of each term
    modifier: Ints  # (p,)

    @classmethod
    def learn(cls, sample: Sample, options: LandmarkOptions) -> tuple[Self, list[Rows]]:
        """The stacking, and the sample's rows under it."""
        design = sample.design
        given = (
            None if options.landmarks is None else np.array(options.landmarks) / design.time_scale
        )
        cover = np.array(options.cover) / design.time_scale
        grid = Grid.learn(sample, options.variant, design.window(options.window), given, cover)
        patient, spells = grid.rows(sample)
        histories = sample.histories.until(patient, spells.entry)
        features = HistoryFeatures.learn(
            sample, patient, histories, options.features, grid.window, options.transform != "none"
        )
        pairs = _pairs(grid, len(design.terms), features, options.interactions)
        limits.TERMS.check(len(pairs))
        stacking = cls(grid, features, *np.array(pairs, dtype=int).reshape(-1, 2).T)
        return stacking, stacking._rows(design, patient, spells, histories)

    def rows(self, sample: Sample) -> list[Rows]:
        """One set of rows for each Cox fit: one in all, or for `separate` one a landmark."""
        patient, spells = self.grid.rows(sample)
        return self._rows(
            sample.design, patient, spells, sample.histories.until(patient, spells.entry)
        )

    def ridge(self, rows: Rows, sample: Sample, asked: Literal["auto"] | float) -> Floats:
        """(K, p) the penalty on each standardised coefficient.

        "auto" learns one prior for the main effects and another for their modifiers. One event sits
        in several windows, so the likelihood is first divided by the count of those.
        """
        if asked != "auto":
            return np.full((rows.causes, rows.x.shape[1]), float(asked))
        modified = (self.feature > 0) & (self.modifier > 0)
        time_alone = (self.feature == 0) & (self.modifier > len(sample.design.terms))
        groups = np.select([modified, time_alone], [1, 2], 0)
        pilot_precision, penalties = np.array(PILOT_SDS)[groups] ** -2.0, []
        for sets, repeats in zip(rows.risk_sets, rows.repeats(sample.weights), strict=True):
            pilot = fit_cox(sets, rows.x, sample.weights[rows.patient], repeats * pilot_precision)
            learnt = adaptive_precisions(
                pilot.information / repeats, pilot.natural_mean / repeats, groups
            )
            penalties.append(repeats * np.where(time_alone, pilot_precision, learnt))
        return np.array(penalties)

    @property
    def fit_count(self) -> int:
        return len(self.grid.landmarks) if self.grid.variant == "separate" else 1

    def fit_of(self, landmark: Floats) -> Ints:
        """Which of the Cox fits serves each landmark."""
        return self.grid.stratum(landmark) * (self.fit_count > 1)

    def matrix(self, histories: Histories, design: Design) -> Floats:
        """(n, p) standardised terms."""
        ones = np.ones(len(histories))
        features = [ones, *self.features.of(histories, design).T]
        modifiers = [ones, *histories.covariates.T, *self._time_basis(histories.landmark)[1:]]
        matrix = np.empty((len(histories), len(self.feature)))
        for column, (feature, modifier) in enumerate(zip(self.feature, self.modifier, strict=True)):
            matrix[:, column] = features[feature] * modifiers[modifier]
        return matrix

    def terms(self, part: str, coefficients: Floats, design: Design) -> list[Term]:
        """From standardised coefficients (R, p) to terms with nothing centred or scaled."""
        to_features = _standardising(
            -self.features.centres / self.features.scales, self.features.scales, 0
        )
        to_modifiers = _standardising(design.zero, design.scales, 2)
        to_modifiers[np.ix_([0, -2, -1], [0, -2, -1])] = LEGENDRE
        mixing = to_features[np.ix_(self.feature, self.feature)]
        plain = coefficients @ (mixing * to_modifiers[np.ix_(self.modifier, self.modifier)])
        names = self._named(":", self.features.names, (*design.terms, "u", "u^2"))
        labels = list(self._named(" × ", self.features.labels, (*design.term_labels, "u", "u²")))
        by_feature = np.append(1, self.features.scales)[self.feature]
        spreads = by_feature * np.r_[1, design.scales, 1, 1][self.modifier]
        power = np.maximum(self.modifier - len(design.terms), 0)  # of u
        for j in np.flatnonzero(power)[:1]:
            last = design.moment(self.grid.landmarks[-1])
            labels[j] += f" (u is the time of the prediction, from 0 at the start to 1 at {last})"
        main = ((self.feature == 0) | (self.modifier == 0)) & (power == 0)
        sds = np.where(main, by_feature * np.r_[1, design.sds, 1, 1][self.modifier], np.nan)
        # With interactions a main effect is that at covariates of zero, which nobody has.
        ratio = main & (main | (power > 0)).all()
        middle, terms = self.grid.landmarks[len(self.grid.landmarks) // 2], []
        for j, feature in enumerate(self.feature):
            term = Term(part, names[j], plain[:, j], "effect", labels[j], spreads[j], sds[j])
            same = (self.feature == feature) & (feature > 0)
            if not ratio[j] or names[j].endswith(" faded"):
                terms.append(term)
            elif not power[same].any():
                terms.append(replace(term, scale="hazard"))
            elif design.first_landmark or self.features.counts_events(feature - 1):
                # At the start, few patients had entered or nobody had had an event.
                value = plain[:, same] @ self.grid.u(middle) ** power[same]
                label = f"{labels[j]}, when predicting at {design.moment(middle)}"
                quoted = replace(term, value=value, scale="hazard", label=label, derived=True)
                terms += [replace(term, label=f"{labels[j]}, at u = 0"), quoted]
            else:
                label = f"{labels[j]}, when predicting at the start"
                terms.append(replace(term, scale="hazard", label=label))
        return terms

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
                f"{self.features.labels[feature - 1]}: effect on {outcome}",
                f"Hazard ratio per SD ({number(self.features.scales[feature - 1], 2)})",
                time,
                by_term[..., self.feature == feature].sum(-1),
                np.exp,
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
        u = self.grid.u(landmark)
        return np.asarray(LEGENDRE @ np.stack([np.ones_like(u), u, u * u]))

    def _rows(
        self, design: Design, patient: Ints, spells: FollowUp, histories: Histories
    ) -> list[Rows]:
        landmark, names = (
            spells.entry,
            self._named(":", self.features.names, (*design.terms, "u", "u^2")),
        )
        x, stratum = self.matrix(histories, design), self.grid.stratum(landmark)
        rows = Rows(x, patient, spells, len(design.causes), stratum, names)
        if self.fit_count == 1:
            return [rows]
        return [rows.take(self.fit_of(landmark) == fit) for fit in range(self.fit_count)]


def _pairs(
    grid: Grid, covariates: int, history: HistoryFeatures, interactions: bool
) -> list[tuple[int, int]]:
    """The (feature, modifier) of each term."""
    degree = 0 if grid.variant == "separate" else min(len(grid.landmarks) - 1, 2)
    time = range(covariates + 1, covariates + 1 + degree)
    pairs = [(feature, 0) for feature in range(1, len(history) + 1)]
    features = [1 + at for at in range(len(history)) if not history.qualifies(at)]
    pairs += [(0, 1 + covariate) for covariate in range(covariates)]
    room = (limits.TERMS.most - len(pairs) - degree) // max(len(features), 1)
    pairs += [(feature, power) for feature in features for power in time[: max(room, 0)]]
    # The baseline absorbs u and u² unless two landmarks' windows share some of it.
    overlap = (just_after(np.diff(grid.landmarks)) < grid.window).sum()
    if not grid.pointwise:
        pairs += [(0, power) for power in time[: 2 if grid.variant == "visits" else overlap]]
    if interactions:
        pairs += [(feature, 1 + each) for feature in features for each in range(covariates)]
    return pairs


def _standardising(zero: Floats, scales: Floats, extra: int) -> Floats:
    """The matrix that takes (1, values, extras) to (1, standardised values, extras)."""
    matrix = np.diag(np.concatenate([[1], 1 / scales, np.ones(extra)]))
    matrix[1 : 1 + len(zero), 0] = zero
    return matrix
