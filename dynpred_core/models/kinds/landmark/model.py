"""The landmark supermodel and its variants."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import block_diag

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.terms import Term, Trend
from dynpred_core.models.kinds.landmark.options import LandmarkOptions
from dynpred_core.models.kinds.landmark.stacking import Stacking
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import ParametricModel
from dynpred_core.models.parts.hazards import StepHazards, parameters_of
from dynpred_core.progress import Progress


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Landmark(ParametricModel[LandmarkOptions]):
    """Its parameters are the coefficients (F, K, p) of its F Cox fits, then their increments."""

    about: ClassVar[About] = About(
        kind="landmark",
        title="Latest values (landmark)",
        short_title="Landmark",
        description="Reads the latest marker values and the events so far. Quick, and assumes "
        "little about how markers move.",
        markers="optional",
        events="optional",
        has_grid=True,
        separates_causes=True,
    )
    options_type: ClassVar[type[Options]] = LandmarkOptions

    stacking: Stacking
    steps: StepHazards
    ridge: Floats  # (F, K, p)

    @classmethod
    def estimate(cls, sample: Sample, options: LandmarkOptions, progress: Progress) -> Self:
        stacking, stacks = Stacking.learn(sample, options)
        ridges, fits, covariances = [], [], []
        for done, rows in enumerate(stacks):
            progress((done + 0.2) / len(stacks), "Fitting the stacked rows")
            ridges.append(stacking.ridge(rows, sample, options.ridge))
            by_cause = rows.fit(sample.weights, ridges[-1])
            fits += by_cause
            covariances.append(rows.covariance(by_cause, sample, ridges[-1]))
        notes = [f"{stacking.grid.in_words(sample.design)}."]
        if options.ridge != 0:
            notes.append("Effects are shrunk towards none, to predict better for new patients.")
        return cls(
            options=options,
            design=sample.design,
            parameters=parameters_of(fits),
            covariance=block_diag(*covariances),
            log_likelihood=sum(fit.log_likelihood for fit in fits),
            notes=tuple(notes),
            stacking=stacking,
            steps=StepHazards.of(*stacks),
            ridge=np.array(ridges),
        )

    def refitter(self, sample: Sample) -> Refit:
        starts, split = self.coefficients(self.parameters[None])[0], self.ridge[0].size
        by_fit = zip(self.stacking.rows(sample), self.ridge, starts, strict=True)
        refits = [rows.refitter(sample.weights, ridge, start) for rows, ridge, start in by_fit]

        def refit(weights: Floats) -> Floats:
            found = [each(weights) for each in refits]
            return np.hstack(
                [each[:, :split] for each in found] + [each[:, split:] for each in found]
            )

        return refit

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        landmark, matrix = histories.landmark, self.stacking.matrix(histories, self.design)
        coefficients, fit = self.coefficients(parameters), self.stacking.fit_of(landmark)
        predictor = np.empty((len(parameters), len(histories), self.ridge.shape[1]))
        for each in np.unique(fit):
            predictor[:, fit == each] = matrix[fit == each] @ coefficients[:, each].mT
        increments, stratum = parameters[:, self.ridge.size :], self.stacking.grid.stratum(landmark)
        return self.steps.incidence(predictor, increments, stratum, landmark, times)

    def coarsened(self) -> Self:
        return replace(self, steps=self.steps.coarsened(self.design.time_scale))

    def terms(self, parameters: Floats) -> list[Term]:
        design, coefficients = self.design, self.coefficients(parameters)
        terms = []
        for fit in range(self.stacking.fit_count):
            start = duration(
                self.stacking.grid.landmarks[fit] * design.time_scale, design.time_unit
            )
            for k, cause in enumerate(design.causes.values()):
                part = f"{cause} from {start}" if self.stacking.fit_count > 1 else cause
                terms += self.stacking.terms(part, coefficients[:, fit, k], design)
        return terms

    def trends(self, parameters: Floats) -> list[Trend]:
        coefficients = self.coefficients(parameters)
        return [
            trend
            for k, cause in enumerate(self.design.causes.values())
            for trend in self.stacking.trends(cause, coefficients[:, :, k], self.design)
        ]

    def fixed_landmarks(self, cohort: Cohort) -> Floats:
        grid = self.stacking.grid
        return grid.landmarks * self.design.scale_of(cohort) if grid.pointwise else np.empty(0)

    def last_time(self, landmark: Floats) -> Floats:
        return self.stacking.grid.last_time(landmark)

    def range_in_words(self) -> str:
        words = self.stacking.grid.in_words(self.design)
        return f"{words}; refit with other landmarks or a longer window to go further."

    def coefficients(self, parameters: Floats) -> Floats:
        """(R, F, K, p)"""
        return parameters[:, : self.ridge.size].reshape(len(parameters), *self.ridge.shape)
