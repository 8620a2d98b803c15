"""The comparator: a Cox model on what was known at entry, with S(t | s) = S(t) / S(s)."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.design.features import HistoryFeatures
from dynpred_core.models.design.selection import steadying_ridge
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.terms import Term, covariate_terms
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import ParametricModel
from dynpred_core.models.parts.hazards import Rows, StepHazards, parameters_of
from dynpred_core.progress import Progress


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
class Cox(ParametricModel[CoxOptions]):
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

    features: HistoryFeatures
    steps: StepHazards
    ridge: Floats  # (K, p)

    @classmethod
    def estimate(cls, sample: Sample, options: CoxOptions, progress: Progress) -> Self:
        at_entry, window = _at_entry(sample.histories), sample.design.window(None)
        features = HistoryFeatures.learn(
            sample,
            np.arange(len(sample)),
            at_entry,
            ("value",),
            window,
            options.transform != "none",
        )
        rows = _rows(sample, features)
        if options.ridge == "auto":
            ridge = np.array(
                [steadying_ridge(sets, rows.x, sample.weights) for sets in rows.risk_sets]
            )
        else:
            ridge = np.full((rows.causes, rows.x.shape[1]), float(options.ridge))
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
            covariance=rows.covariance(fits, sample, ridge),
            log_likelihood=sum(fit.log_likelihood for fit in fits),
            notes=(note,) if shrunk else (),
            features=features,
            steps=StepHazards.of(rows),
            ridge=ridge,
        )

    def refitter(self, sample: Sample) -> Refit:
        start = self._coefficients(self.parameters[None])[0]
        return _rows(sample, self.features).refitter(sample.weights, self.ridge, start)

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        predictor = (
            _matrix(histories, self.design, self.features) @ self._coefficients(parameters).mT
        )
        stratum, increments = np.zeros(len(histories), dtype=int), parameters[:, self.ridge.size :]
        return self.steps.incidence(predictor, increments, stratum, histories.landmark, times)

    def coarsened(self) -> Self:
        return replace(self, steps=self.steps.coarsened(self.design.time_scale))

    def terms(self, parameters: Floats) -> list[Term]:
        design, features, terms = self.design, self.features, []
        for k, cause in enumerate(design.causes.values()):
            effects, others = np.split(self._coefficients(parameters)[:, k], [len(design.terms)], 1)
            by_feature = zip(
                features.names, features.labels, features.scales, others.T, strict=True
            )
            terms += covariate_terms(cause, effects, design) + [
                Term(
                    cause,
                    name,
                    effect / sd,
                    "effect" if name.endswith(" faded") else "hazard",
                    f"{label} at entry",
                    sd,
                    sd,
                )
                for name, label, sd, effect in by_feature
            ]
        return terms

    def fixed_terms(self, histories: Histories) -> tuple[Floats, tuple[str, ...]]:
        labels = (*self.design.term_labels, *self.features.labels)
        return _matrix(histories, self.design, self.features), labels

    def _coefficients(self, parameters: Floats) -> Floats:
        """(R, K, p)"""
        return parameters[:, : self.ridge.size].reshape(len(parameters), *self.ridge.shape)


def _at_entry(histories: Histories) -> Histories:
    """A first value taken after entry would give away survival, so it counts as unmeasured."""
    return histories.until(np.arange(len(histories)), histories.entry)


def _matrix(histories: Histories, design: Design, features: HistoryFeatures) -> Floats:
    return np.hstack([histories.covariates, features.of(_at_entry(histories), design)])


def _rows(sample: Sample, features: HistoryFeatures) -> Rows:
    design, patients = sample.design, np.arange(len(sample))
    x, names = _matrix(sample.histories, design, features), (*design.terms, *features.names)
    return Rows(x, patients, sample.follow_up, len(design.causes), 0 * patients, names)
