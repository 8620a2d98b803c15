"""The comparator: a Cox model on what was known at time 0, with S(t | s) = S(t) / S(s)."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.contract import Model
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.terms import Term, covariate_terms
from dynpred_core.models.options import About, Options
from dynpred_core.models.parts.hazards import Rows, StepHazards, parameters_of
from dynpred_core.progress import Progress

EVENTS_A_TERM = 5  # with fewer, "auto" shrinks
STEADY_SE = 1.0  # as it does when any standardised coefficient is less certain than this
SHRINKING_RIDGE = 2.0


@dataclass(frozen=True, kw_only=True)
class CoxOptions(Options):
    ridge: Literal["auto"] | float = field(
        default="auto",
        metadata={
            "label": "Shrinkage",
            "help": "Shrinks effects towards none. 0 gives the plain maximum likelihood fit.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.ridge != "auto" and not 0 <= self.ridge < np.inf:
            raise DataError('The ridge must be "auto" or a number, zero or more.')


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cox(Model[CoxOptions]):
    about: ClassVar[About] = About(
        kind="cox",
        title="Baseline only (Cox)",
        short_title="Baseline Cox",
        description="Uses only what was known at entry. The yardstick for the other models.",
        markers="optional",
        markers_at_entry=True,
        separates_causes=True,
    )
    options_type: ClassVar[type[Options]] = CoxOptions

    steps: StepHazards
    ridge: Floats  # (K, p)

    @classmethod
    def estimate(cls, sample: Sample, options: CoxOptions, progress: Progress) -> Self:
        rows = _rows(sample)
        ridge = np.zeros((rows.causes, rows.x.shape[1]))
        ridge += (
            _automatic_ridge(rows, sample.weights) if options.ridge == "auto" else options.ridge
        )
        fits = rows.fit(sample.weights, ridge)
        shrunk = [
            name
            for name, row in zip(sample.design.causes.values(), ridge, strict=True)
            if row.any()
        ]
        note = f"Effects on {' and '.join(shrunk)} are shrunk towards none, to steady them."
        return cls(
            options=options,
            design=sample.design,
            parameters=parameters_of(fits),
            covariance=rows.covariance(fits, sample.weights, ridge),
            log_likelihood=sum(fit.log_likelihood for fit in fits),
            notes=(note,) if shrunk else (),
            steps=StepHazards.of(rows),
            ridge=ridge,
        )

    def refit(self, sample: Sample, weights: Floats) -> Floats:
        rows = _rows(sample)
        fits = rows.fit(sample.weights, self.ridge, self._coefficients(self.parameters[None])[0])
        return rows.refit(fits, weights, self.ridge)

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        predictor = entry_design(histories) @ self._coefficients(parameters).mT
        stratum, increments = np.zeros(len(histories), dtype=int), parameters[:, self.ridge.size :]
        return self.steps.incidence(predictor, increments, stratum, histories.landmark, times)

    def terms(self, parameters: Floats) -> list[Term]:
        design, terms = self.design, []
        for cause, effects in zip(
            design.causes.values(), self._coefficients(parameters).swapaxes(0, 1), strict=True
        ):
            terms += covariate_terms(cause, effects, design)
            terms += [
                Term(
                    cause,
                    each.term,
                    effect / each.scale,
                    "hazard",
                    f"{each.term_label} at entry",
                    each.scale,
                )
                for each, effect in zip(design.markers, effects.T[len(design.terms) :], strict=True)
            ]
        return terms

    def _coefficients(self, parameters: Floats) -> Floats:
        """(R, K, p)"""
        return parameters[:, : self.ridge.size].reshape(len(parameters), *self.ridge.shape)


def entry_design(histories: Histories) -> Floats:
    """A first value taken after time 0 would give away survival, so it counts as unmeasured."""
    at_entry = [each.first(each.value * (each.time == 0), 0) for each in histories.markers]
    return np.column_stack([histories.covariates, *at_entry])


def _rows(sample: Sample) -> Rows:
    patients, causes = np.arange(len(sample)), len(sample.design.causes)
    names = (*sample.design.terms, *(marker.term for marker in sample.design.markers))
    x = entry_design(sample.histories)
    return Rows(x, patients, sample.time, sample.cause, causes, names=names)


def _automatic_ridge(rows: Rows, weights: Floats) -> Floats:
    """(K, 1) none for a cause whose events can carry the plain fit."""
    events = np.bincount(rows.cause, weights)[1:]
    try:
        fits = rows.fit(weights, np.zeros((rows.causes, 1)))
        steady = np.array([(np.diag(fit.covariance) < STEADY_SE**2).all() for fit in fits])
    except FitError:
        steady = np.zeros(rows.causes, dtype=bool)
    enough = events >= EVENTS_A_TERM * rows.x.shape[1]
    return np.where(steady & enough, 0.0, SHRINKING_RIDGE)[:, None]
