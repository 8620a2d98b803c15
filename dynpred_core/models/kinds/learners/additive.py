"""The additive model: a penalised smooth landmark model on the whole history."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.folds import FOLDS
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.learners.additive_terms import AdditiveTerms
from dynpred_core.models.kinds.learners.calibration import Calibration
from dynpred_core.models.kinds.learners.frame import Frame
from dynpred_core.models.kinds.learners.model import Learner
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.refits import Hazard, newton_refitter
from dynpred_core.models.kinds.learners.rows import LandmarkRows, alike_and_folds
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.poisson import (
    Counts,
    PoissonFit,
    fit_poisson,
    without_each_fold,
)
from dynpred_core.progress import Progress

# The pieces end at quantiles of the waits for an event in the window, then at multiples of it.
QUANTILES, MULTIPLES = np.array([0.04, 0.1, 0.2, 0.38, 0.65]), np.array([1, 1.6, 2.6, 5])
SLOPE_SD = 0.1  # of its calibration: the shrinkage is about right already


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
        prior, fits, calibrations = structure.prior(frame.summaries.features), [], []
        folds = _folds(sample, options)[rows.patient]
        waves = Calibration.waves(frame, rows.landmark)
        for done, each in enumerate(counts):
            progress(0.3 + 0.7 * done / len(counts), "Fitting the curves")
            fits.append(fit_poisson(terms, each, prior))
            by_fold = terms.log_ratio(without_each_fold(terms, each, fits[-1], folds, FOLDS))
            held_out, seen = by_fold[folds, np.arange(len(folds))], each.expected > 0
            cells = Counts(each.events[seen], each.expected[seen])
            calibrations.append(Calibration.fit(held_out[seen], waves[:, seen], cells, SLOPE_SD))
        return cls(
            options=options,
            design=sample.design,
            parameters=np.concatenate([fit.coefficients for fit in fits]),
            frame=frame,
            calibrations=tuple(calibrations),
            influence={},
            structure=structure,
            prior_sd=np.array([fit.prior_sd for fit in fits]),
        ).described(rows, scores)

    def raw_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        by_cause = parameters.reshape(len(parameters), *self.prior_sd.shape).swapaxes(0, 1)
        return self.structure.of(self.frame, scores, landmark, pieces).log_ratio(by_cause)

    def refitter(self, sample: Sample) -> Refit:
        return newton_refitter(*self._training(sample), self.about.kind)

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        rows, hazards = self._training(sample)
        folds = _folds(sample, self.options)
        refits = [without_each_fold(*each, folds[rows.patient], FOLDS) for each in hazards]
        return folds, np.hstack(refits)

    def _training(self, sample: Sample) -> tuple[LandmarkRows, list[Hazard]]:
        frame, rows = self.frame, LandmarkRows.of(sample, self.options)
        scores = frame.summaries.scores(rows.histories())
        fits = map(PoissonFit, self.parameters.reshape(self.prior_sd.shape), self.prior_sd)
        terms = self.structure.of(frame, scores, rows.landmark, frame.pieces)
        counts = rows.counts(frame.cuts, frame.reference)
        return rows, [Hazard(terms, *each) for each in zip(counts, fits, strict=True)]


def _folds(sample: Sample, options: LearnerOptions) -> Ints:
    return alike_and_folds(sample, FOLDS, options.seed)[1]
