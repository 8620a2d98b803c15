"""The additive model: a penalised smooth landmark model on the whole history."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.folds import FOLDS, deal_folds, resample_randoms
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.learners.additive_terms import AdditiveTerms
from dynpred_core.models.kinds.learners.model import Frame, Learner
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.poisson import Counts, PieceTerms, fit_poisson
from dynpred_core.progress import Progress

# The pieces end at quantiles of the waits for an event in the window, then at multiples of it.
QUANTILES, MULTIPLES = np.array([0.04, 0.1, 0.2, 0.38, 0.65]), np.array([1, 1.6, 2.6, 5])


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Additive(Learner[LearnerOptions]):
    """Its parameters are each cause's coefficients."""

    about: ClassVar[About] = About(
        kind="additive",
        title="Smooth curves of the whole history (additive)",
        short_title="Additive",
        description="Learns a smooth curve for each predictor, and how its effect changes with "
        "time. Takes many markers, gaps and all.",
        markers="optional",
        events="optional",
        separates_causes=True,
        every_column=True,
    )
    options_type: ClassVar[type[Options]] = LearnerOptions

    structure: AdditiveTerms
    prior_sd: Floats  # (K, P)

    @classmethod
    def estimate(cls, sample: Sample, options: LearnerOptions, progress: Progress) -> Self:
        rows = LandmarkRows.of(sample, options)
        frame, scores = Frame.learn(rows, options, rows.cuts(QUANTILES, MULTIPLES))
        counts = rows.counts(frame.cuts, frame.reference)
        structure = AdditiveTerms.learn(frame, scores, rows.landmark, counts)
        terms = structure.of(frame, scores, rows.landmark, frame.pieces)
        prior, fits = structure.prior(frame.summaries.features), []
        for done, each in enumerate(counts):
            progress(0.3 + 0.7 * done / len(counts), "Fitting the curves")
            fits.append(fit_poisson(terms, each, prior))
        return cls(
            options=options,
            design=sample.design,
            parameters=np.concatenate([fit.coefficients for fit in fits]),
            frame=frame,
            influence={},
            structure=structure,
            prior_sd=np.array([fit.prior_sd for fit in fits]),
        ).described(rows, scores)

    def log_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        by_cause = parameters.reshape(len(parameters), *self.prior_sd.shape).swapaxes(0, 1)
        return self.structure.of(self.frame, scores, landmark, pieces).log_ratio(by_cause)

    def refitter(self, sample: Sample) -> Refit:
        """One Newton step under the new weights, and towards a prior mean that is drawn afresh.

        Without that draw, an effect that was shrunk to nothing would seem certain.
        """
        rows, terms, causes = self._training(sample)
        order, parts = sample.cohort.content_order(), []
        for counts, coefficients, sd in causes:
            fitted = counts.fitted(terms.log_ratio(coefficients))
            patients, scores = rows.by_patient(
                terms.row_scores(coefficients, counts.events - fitted)
            )
            factor = cho_factor(terms.information(coefficients, fitted) + np.diag(sd**-2.0))
            parts.append((scores, sd, factor))

        def refit(weights: Floats) -> Floats:
            change = (weights / sample.weights - 1)[:, patients]
            randoms = resample_randoms(order, weights, sample.weights, self.about.kind)
            steps = []
            for scores, sd, factor in parts:
                drawn = np.array([random.standard_normal(len(sd)) for random in randoms])
                steps.append(cho_solve(factor, (change @ scores + drawn / sd).T).T)
            return np.asarray(self.parameters + np.hstack(steps))

        return refit

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        """One Newton step without each fold, on the information that is then left."""
        rows, terms, causes = self._training(sample)
        folds = deal_folds(sample.cohort.content_order(), FOLDS, self.options.seed)
        steps = []
        for counts, coefficients, sd in causes:
            fitted = counts.fitted(terms.log_ratio(coefficients))
            scores, informations = [], []
            for fold in range(FOLDS):
                inside = folds[rows.patient] == fold
                part = terms.take(inside)
                scores.append(part.score(coefficients, (counts.events - fitted)[inside]))
                informations.append(part.information(coefficients, fitted[inside]))
            whole = sum(informations, np.diag(sd**-2.0))
            pairs = zip(informations, scores, strict=True)
            steps.append([-cho_solve(cho_factor(whole - lost), score) for lost, score in pairs])
        return folds, self.parameters + np.hstack(steps)

    def _training(
        self, sample: Sample
    ) -> tuple[LandmarkRows, PieceTerms, list[tuple[Counts, Floats, Floats]]]:
        """The rows and terms again, with each cause's counts, coefficients and prior."""
        frame, (rows, scores) = self.frame, self.training_rows(sample)
        counts = rows.counts(frame.cuts, frame.reference)
        coefficients = self.parameters.reshape(self.prior_sd.shape)
        terms = self.structure.of(frame, scores, rows.landmark, frame.pieces)
        return rows, terms, list(zip(counts, coefficients, self.prior_sd, strict=True))
