"""The landmark model with a frailty shared by each patient's rows.

A fitted frailty holds its patient's outcome, so none is kept. Predictions use the fixed effects,
with a slope and a baseline refitted without frailties.
"""

from contextlib import suppress
from dataclasses import astuple, dataclass, field, replace
from typing import ClassVar, Literal, Self, cast

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import ndtr

from dynpred_core.arrays import Floats
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import Refit, sandwich
from dynpred_core.models.kinds.landmark.model import Landmark
from dynpred_core.models.kinds.landmark.options import LandmarkOptions
from dynpred_core.models.options import About, Options
from dynpred_core.numerics.cox import breslow, fit_cox
from dynpred_core.numerics.frailty import FrailtyCox, FrailtyFit
from dynpred_core.numerics.optimise import NoMaximum
from dynpred_core.progress import Progress, silent

VARIANCES = (0.0, 0.1, 0.25, 0.5, 1.0)
LARGEST_VARIANCE = 100.0
FOLDS = 5
ENOUGH_HELD_OUT = 500  # events; once the folds so far hold this many, the rest are skipped
ROUGHLY = 1e-2  # the tolerance of folds and replicates, whose last step is then taken unchecked


@dataclass(frozen=True, kw_only=True)
class FrailtyOptions(LandmarkOptions):
    variance: Literal["auto"] | float = field(
        default="auto",
        metadata={
            "label": "Spread of the frailty",
            "help": "How much patients differ beyond their data, as a variance of log hazards. "
            "auto picks what best predicts patients who are held out.",
        },
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variance != "auto" and not 0 <= self.variance <= LARGEST_VARIANCE:
            raise DataError(f'The variance must be "auto", or from 0 to {LARGEST_VARIANCE:g}.')


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class LandmarkFrailty(Landmark):
    """Its parameters are the fixed effects (F, K, p), then a `Landmark`'s, which predict."""

    about: ClassVar[About] = replace(
        Landmark.about,
        kind="landmark_frailty",
        title="Latest values, with frailty (landmark frailty)",
        short_title="Landmark frailty",
        description="The landmark model, allowing that some patients are frailer than their "
        "data show.",
    )
    options_type: ClassVar[type[Options]] = FrailtyOptions

    options: FrailtyOptions
    variance: float
    deviance: float  # against the model without frailty

    @classmethod
    def estimate(cls, sample: Sample, options: LandmarkOptions, progress: Progress) -> Self:
        progress(0.05, "Fitting without frailty")
        plain, asked = Landmark.estimate(sample, options, silent), cast(FrailtyOptions, options)
        stacks = _Stacks(plain, sample, plain.parameters)
        variance = (
            stacks.best_variance(sample, progress) if asked.variance == "auto" else asked.variance
        )
        parameters = np.append(plain.parameters[: plain.ridge.size], plain.parameters)
        covariance, log_likelihood = plain.covariance, plain.log_likelihood
        if variance:
            progress(0.8, "Fitting with frailty")
            fits = stacks.fit(sample.weights, variance)
            parameters = stacks.parameters(fits)
            covariance = stacks.covariance(fits, sample, clustered=asked.variance == "auto")
            log_likelihood = sum(map(FrailtyCox.laplace, stacks.causes, fits))
        model = cls(
            options=asked,
            design=plain.design,
            parameters=parameters,
            covariance=covariance,
            log_likelihood=log_likelihood,
            stacking=plain.stacking,
            steps=plain.steps,
            ridge=plain.ridge,
            variance=float(variance),
            deviance=2 * (log_likelihood - plain.log_likelihood),
        )
        return replace(model, notes=(*plain.notes, *model._findings()))

    @property
    def parameter_count(self) -> float:
        return super().parameter_count + (self.variance > 0)

    @property
    def deviance_p(self) -> float:
        """From ½χ²₀ + ½χ²₁. Overlapping windows make it far too small: see `notes`."""
        return float(ndtr(-np.sqrt(self.deviance))) if self.deviance > 0 else 1.0

    def refitter(self, sample: Sample) -> Refit:
        if not self.variance:
            plain, twice = (
                super().refitter(sample),
                np.r_[: self.ridge.size, : len(self.parameters) - self.ridge.size],
            )
            return lambda weights: plain(weights)[:, twice]
        stacks = _Stacks(self, sample, self.parameters)
        whole = stacks.fit(sample.weights, self.variance)

        def refit(weights: Floats) -> Floats:
            replicates = np.full((len(weights), len(self.parameters)), np.nan)
            for row, replicate in enumerate(weights):
                with suppress(NoMaximum):
                    fits = stacks.fit(replicate, self.variance, whole, ROUGHLY)
                    replicates[row] = stacks.parameters(fits)
            return replicates

        return refit

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        return super().incidence(histories, times, parameters[:, self.ridge.size :])

    def _findings(self) -> list[str]:
        chosen = self.options.variance == "auto"
        if not self.variance:
            why = "A frailty did not help held-out patients" if chosen else "The variance is 0"
            return [f"{why}, so this is the plain landmark model."]
        how = ", which predicted held-out patients best" if chosen else ", as given"
        p = "p < 0.001" if self.deviance_p < 0.001 else f"p = {self.deviance_p:.3f}"
        findings = [
            f"The frailty variance is {self.variance:g}{how}. Hazard ratios compare patients of "
            "equal frailty; predictions use no patient's fitted frailty.",
            f"The deviance against no frailty is {self.deviance:.1f} ({p}). Neither it nor AIC is "
            "evidence of frailty: one event sits in several windows, which a frailty imitates.",
        ]
        narrow = "With a given variance the errors are the model's own, and too small likewise."
        return findings if chosen else [*findings, narrow]


class _Stacks:
    """The rows of a landmark model's F fits as one problem, with a frailty for each cause."""

    def __init__(self, model: Landmark, sample: Sample, start: Floats) -> None:
        self.stacks, self.ridge, self.seed = (
            model.stacking.rows(sample),
            model.ridge,
            model.options.seed,
        )
        starts = model.coefficients(start[None])[0]
        self.plain = [
            rows.fit(sample.weights, *tuning)
            for rows, *tuning in zip(self.stacks, self.ridge, starts, strict=True)
        ]
        blocks = [rows.x for rows in self.stacks]
        x: Floats | sparse.csr_array = blocks[0]
        if len(blocks) > 1:
            x = sparse.csr_array(sparse.block_diag(list(map(sparse.csr_array, blocks))))
        self.patient = np.concatenate([rows.patient for rows in self.stacks])
        stratum = np.concatenate([rows.stratum for rows in self.stacks])
        spells = FollowUp(
            *map(np.concatenate, zip(*(astuple(rows.spells) for rows in self.stacks), strict=True))
        )
        self.causes = [
            FrailtyCox(
                spells.risk_sets(k + 1, stratum),
                x,
                self.patient,
                len(sample),
                self.ridge[:, k].ravel(),
                block_diag(*(fit.covariance for fit in fits)),
            )
            for k, fits in enumerate(zip(*self.plain, strict=True))
        ]

    def fit(
        self,
        weights: Floats,
        variance: float,
        near: list[FrailtyFit] | None = None,
        tolerance: float = 1e-11,
    ) -> list[FrailtyFit]:
        """Each cause's fit, starting from `near` or from the fit without frailty."""
        starts = [fit.estimate for fit in near or ()] or [
            np.concatenate([*(fit.coefficients for fit in fits), np.zeros(len(weights))])
            for fits in zip(*self.plain, strict=True)
        ]
        by_cause = zip(self.causes, starts, strict=True)
        return [cause.fit(weights, variance, start, tolerance) for cause, start in by_cause]

    def parameters(self, fits: list[FrailtyFit]) -> Floats:
        effects = self._effects(fits)
        predicting, increments = self._without_frailty(effects, fits[0].weights)
        return np.concatenate([effects.ravel(), predicting.ravel(), *increments])

    def covariance(self, fits: list[FrailtyFit], sample: Sample, clustered: bool) -> Floats:
        """Of the fixed effects: the sandwich by patient, or the inverse information."""
        inverses, influences = zip(*map(FrailtyCox.uncertainty, self.causes, fits), strict=True)
        count, causes, terms = self.ridge.shape
        order = np.arange(self.ridge.size).reshape(causes, count, terms).swapaxes(0, 1).ravel()
        inverse = np.asarray(block_diag(*inverses)[np.ix_(order, order)])
        if not (clustered or sample.has_sampling_weights):
            return inverse
        influence, weights = np.hstack(influences)[:, order], fits[0].weights
        repeats = np.array([rows.repeats(weights) for rows in self.stacks])
        return sandwich(
            influence, sample.variance_weights, (inverse * (self.ridge * repeats).ravel()) @ inverse
        )

    def best_variance(self, sample: Sample, progress: Progress) -> float:
        """The one with the highest cross-validated partial likelihood; the smallest, if tied."""
        folds = deal_folds(sample.cohort.content_order, FOLDS, self.seed)
        events = sample.weights @ sample.follow_up.had_event
        needed = min(int(np.ceil(FOLDS * ENOUGH_HELD_OUT / events)), FOLDS)
        scores = np.zeros(len(VARIANCES))
        for fold in range(needed):
            progress(0.1 + 0.7 * fold / needed, "Choosing the variance")
            with suppress(FitError, NoMaximum):  # this fold leaves too few events to compare by
                scores += self._held_out(sample.weights, sample.weights * (folds != fold))
        return VARIANCES[scores.round(3).argmax()]

    def _held_out(self, everyone: Floats, training: Floats) -> Floats:
        """For each variance, what the others add to the partial likelihood of those in training."""
        plain = [
            [fit.coefficients for fit in rows.fit(training, ridge)]
            for rows, ridge in zip(self.stacks, self.ridge, strict=True)
        ]
        candidates, fits = [np.array(plain)], None
        for variance in VARIANCES[1:]:
            fits = self.fit(training, variance, fits, ROUGHLY)
            candidates.append(self._without_frailty(self._effects(fits), training)[0])
        gains = [
            self._partial(each, everyone) - self._partial(each, training) for each in candidates
        ]
        return np.nan_to_num(gains, nan=-np.inf)

    def _partial(self, effects: Floats, weights: Floats) -> float:
        return sum(
            float(breslow(sets, rows.x @ effect, weights[rows.patient]).log_likelihood)
            for rows, by_cause in zip(self.stacks, effects, strict=True)
            for sets, effect in zip(rows.risk_sets, by_cause, strict=True)
        )

    def _effects(self, fits: list[FrailtyFit]) -> Floats:
        """(F, K, p)"""
        count, _, terms = self.ridge.shape
        return np.stack([fit.estimate[: count * terms].reshape(count, terms) for fit in fits], 1)

    def _without_frailty(self, effects: Floats, weights: Floats) -> tuple[Floats, list[Floats]]:
        """The effects times their refitted slope, and the baseline increments.

        The ridge applies to that product, or the slope would undo the shrinkage.
        """
        predicting, increments = np.empty_like(effects), []
        for fit, k in np.ndindex(effects.shape[:2]):
            rows, length = self.stacks[fit], float(np.linalg.norm(effects[fit, k]))
            unit = effects[fit, k] / (length or 1)  # keeps the predictor standardised
            predictor, ridge = (rows.x @ unit)[:, None], self.ridge[fit, k] @ unit**2
            start = np.array([min(length, 2.0)])
            slope = fit_cox(rows.risk_sets[k], predictor, weights[rows.patient], ridge, start)
            predicting[fit, k] = slope.coefficients * unit
            increments.append(slope.increments)
        return predicting, increments
