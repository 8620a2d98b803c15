"""The contract that every kind of model keeps.

The public methods are written once. A kind subclasses `Model`, or `ParametricModel` if it has
estimates to report, adds its structure as fields, and fills in the abstract methods.

A fitted model is plain data, saved field by field: numbers, text, arrays, and tuples, dicts and
frozen dataclasses of them. It holds no patient rows.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.cohort import (
    Cohort,
    Landmarks,
    as_times,
    check_cohort,
    landmark_rows,
    levels_of,
)
from dynpred_core.cohort.folds import FOLDS, deal_folds
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.notes import data_notes
from dynpred_core.models.design.preparation import Weights, prepare, training_patients
from dynpred_core.models.inference.bootstrap import bootstrap_replicates
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.posterior import Posterior
from dynpred_core.models.inference.terms import SUMMARY_COLUMNS, TREND_COLUMNS
from dynpred_core.models.inference.training import Training
from dynpred_core.models.options import Options
from dynpred_core.models.predict.flags import flag_table
from dynpred_core.models.predict.forecasts import fitted_table, forecast_table
from dynpred_core.models.predict.predictor import FutureRequest, Futures, Predictor
from dynpred_core.models.predict.requests import Times, ask
from dynpred_core.models.predict.risks import prediction_table
from dynpred_core.models.predict.shapes import Probe, importance_table, shape_table, usual_landmark
from dynpred_core.models.predict.states import event_table, simulated_events, state_table
from dynpred_core.models.predict.twins import futures_from_curve, twin_table
from dynpred_core.numerics.optimise import NoMaximum
from dynpred_core.progress import Progress, silent

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(Predictor, Generic[OptionsT]):
    options_type: ClassVar[type[Options]]
    log_likelihood = math.nan  # a `ParametricModel` has one

    options: OptionsT
    training: Training = field(default_factory=Training)

    def __repr__(self) -> str:
        return f"<{self.about.title}, fitted to {self.training.patients:,} patients>"

    # Fitting

    @classmethod
    def unsuitable(cls, cohort: Cohort, options: OptionsT | None = None) -> str | None:
        """Why this kind cannot be fitted to the cohort, if it cannot."""
        about = cls.about
        if about.needs_outcome and len(cohort.events) and not cohort.status.any():
            return "It needs an outcome that ends follow-up. Choose an event as the outcome."
        if about.events == "required" and cohort.events.empty:
            return "It needs repeat events, such as admissions, and this cohort has none."
        numeric = [name for name in cohort.markers if not levels_of(cohort.visits[name])]
        usable = cohort.markers if about.ordinal_markers else numeric
        if about.markers == "required" and (cohort.visits.empty or not usable):
            sort = "" if about.ordinal_markers else "numeric "
            return f"It needs a {sort}marker measured at visits, and this cohort has none."
        return None

    @classmethod
    def fit(
        cls, cohort: Cohort, options: OptionsT, weights: Weights = None, progress: Progress = silent
    ) -> Self:
        progress(0.0, "Preparing the data")
        sample, notes = cls.prepared(cohort, options, weights)
        return cls.fit_sample(sample, options, notes, progress)

    @classmethod
    def prepared(
        cls, cohort: Cohort, options: OptionsT, weights: Weights
    ) -> tuple[Sample, tuple[str, ...]]:
        """The first half of `fit`: the encoded patients, and notes on the columns."""
        cohort, weights = training_patients(cohort, weights, cls.about.needs_outcome)
        if reason := cls.unsuitable(cohort, options):
            raise DataError(f"{cls.about.title} does not suit this cohort. {reason}")
        return prepare(cls.about, cohort, weights, options)

    @classmethod
    def fit_sample(
        cls, sample: Sample, options: OptionsT, notes: tuple[str, ...], progress: Progress
    ) -> Self:
        try:
            model = cls.estimate(sample, options, progress)
        except NoMaximum:
            raise FitError(
                f"{cls.about.title} did not converge with {sample.follow_up.had_event.sum():,} "
                f"events among {len(sample):,} patients. Try fewer columns, or a simpler model."
            ) from None
        model = model.checked(sample)
        progress(1.0, "Fitted")
        training = Training.of(sample, model.design, cls.about.markers_at_entry)
        notes = (*data_notes(model.design, sample, cls.about), *notes, *model.notes)
        return replace(model, notes=(*training.notes, *notes), training=training)

    def bootstrap(
        self,
        cohort: Cohort,
        replicates: int = 200,
        seed: int = 0,
        *,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> Self:
        """A new model whose predictions have bands. Give the training cohort and weights."""
        sample = self.training_sample(cohort, weights)
        kept = bootstrap_replicates(self.refitter, sample, replicates, seed, progress)
        return replace(self, replicates=kept, failed_replicates=replicates - len(kept))

    def posterior(
        self,
        cohort: Cohort,
        draws: int = 2000,
        seed: int = 0,
        *,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> Posterior[Self]:
        """Draws from the posterior of the parameters. Give the training cohort and weights."""
        raise DataError(f"{self.about.title} has no posterior to sample. Use the bootstrap.")

    def training_sample(self, cohort: Cohort, weights: Weights = None) -> Sample:
        """The training data again, for work that refits. Any other cohort is refused."""
        cohort, weights = training_patients(cohort, weights, self.about.needs_outcome)
        if not (training := self.training).is_of(cohort, self.design, weights):
            raise DataError(
                f"This needs the cohort that the model was fitted to ({training.patients:,} "
                f"patients, {training.events:,} events), with the same `weights` if it had any."
            )
        return self.design.sample(cohort, weights)

    def saw(self, cohort: Cohort) -> bool:
        """Whether the cohort repeats patients that this model learnt from."""
        return self.training.saw(cohort, self.design)

    def coarsened(self) -> Self:
        """For sharing: with the steps of a Cox-type baseline spread evenly between round times."""
        return self

    # Reading the fit

    def summary(self, details: bool = False) -> pd.DataFrame:
        """Estimates in the user's units. `details` adds each term's label, scale and spread."""
        return pd.DataFrame(columns=SUMMARY_COLUMNS + ["label", "scale", "spread"] * details)

    def effects_over_time(self) -> pd.DataFrame:
        """What the model lets change with time."""
        return pd.DataFrame(columns=TREND_COLUMNS)

    def shapes(
        self,
        cohort: Cohort,
        landmark: float | None = None,
        window: float | None = None,
        *,
        cause: Cause = None,
        columns: Sequence[str] | None = None,
        bands: bool = True,
    ) -> pd.DataFrame:
        """How the risk varies with each predictor, with a band if bootstrapped."""
        return shape_table(self._probe(cohort, landmark, window, cause), columns, bands)

    def importance(
        self,
        cohort: Cohort,
        landmark: float | None = None,
        window: float | None = None,
        *,
        cause: Cause = None,
    ) -> pd.DataFrame:
        """The predictors, ranked by how far each moves the risk."""
        return importance_table(self._probe(cohort, landmark, window, cause))

    def _probe(
        self, cohort: Cohort, landmark: float | None, window: float | None, cause: Cause
    ) -> Probe:
        check_cohort(cohort)
        if landmark is None:
            landmark = usual_landmark(self, cohort, self.fixed_landmarks(cohort), window)
        return Probe.of(self, cohort, landmark, window, cause)

    @property
    def parameter_count(self) -> float:
        return math.nan

    @property
    def aic(self) -> float:
        return 2 * self.parameter_count - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        return float(np.log(self.training.weight) * self.parameter_count - 2 * self.log_likelihood)

    # Asking about patients

    def predict(
        self,
        cohort: Cohort,
        landmark: Landmarks,
        times: Times = None,
        *,
        window: Times = None,
        bands: bool = True,
    ) -> pd.DataFrame:
        """Survival and risk for everyone event-free at the landmark, with bands if bootstrapped."""
        return prediction_table(self, ask(self, cohort, landmark, times, window), bands)

    def forecast(
        self, cohort: Cohort, landmark: Landmarks, times: Times = None, *, window: Times = None
    ) -> pd.DataFrame:
        """The median and 95% range of each marker's future measurements, given no event by then."""
        if not self.about.forecasts:
            raise DataError(
                f"{self.about.title} does not forecast markers. Use the joint or backward model."
            )
        return forecast_table(self, ask(self, cohort, landmark, times, window))

    def states(
        self,
        cohort: Cohort,
        landmark: Landmarks,
        times: Times = None,
        *,
        window: Times = None,
        bands: bool = True,
    ) -> pd.DataFrame:
        """The chance of each state, from each patient's present one, with bands if bootstrapped."""
        if not self.about.states:
            raise DataError(f"{self.about.title} has no states. Use the multistate model.")
        return state_table(self, ask(self, cohort, landmark, times, window), bands)

    def expected_events(
        self, cohort: Cohort, landmark: Landmarks, times: Times = None, *, window: Times = None
    ) -> pd.DataFrame:
        """By type, the chance of an event before the outcome, and the number to expect."""
        if not self.about.future_events:
            raise DataError(
                f"{self.about.title} does not predict events before the outcome. Use the "
                "multistate model, or jfm, jhcm or tvjhcm."
            )
        return event_table(self, ask(self, cohort, landmark, times, window))

    def simulate(
        self,
        cohort: Cohort,
        landmark: Landmarks,
        times: Times = None,
        draws: int = 100,
        seed: int | None = None,
        *,
        window: Times = None,
        truncate: bool = True,
        max_event_time: float | None = None,
        future_covariates: pd.DataFrame | None = None,
        noise: bool = True,
    ) -> pd.DataFrame:
        """Possible futures of everyone event-free at the landmark: their digital twins."""
        return twin_table(
            self,
            ask(self, cohort, landmark, times, window),
            draws=draws,
            seed=seed,
            truncate=truncate,
            max_event_time=max_event_time,
            future_covariates=future_covariates,
            noise=noise,
        )

    def fitted_markers(self, cohort: Cohort, landmark: float | None = None) -> pd.DataFrame:
        """Marker values (up to the landmark) beside the mean path and the patient's own."""
        until = np.inf if landmark is None else as_times(landmark, "The landmark")
        return fitted_table(self, cohort, np.minimum(cohort.time, until))

    def flags(self, cohort: Cohort, landmark: Landmarks) -> pd.DataFrame:
        """The values in these histories that lie outside the training range."""
        return flag_table(self.design, cohort, *landmark_rows(cohort, landmark))

    def fixed_terms(self, histories: Histories) -> tuple[Floats, tuple[str, ...]]:
        """The terms (n, p) that the model holds fixed from entry on, and their labels."""
        return histories.covariates, self.design.term_labels

    def fixed_landmarks(self, cohort: Cohort) -> Floats:
        """The only times that the model predicts from; empty if it is not tied to any."""
        return np.empty(0)

    # What a kind provides

    @classmethod
    @abstractmethod
    def estimate(cls, sample: Sample, options: OptionsT, progress: Progress) -> Self:
        """Fit the model, or raise `FitError`."""

    @abstractmethod
    def refitter(self, sample: Sample) -> Refit:
        """What gives the parameters under other patient weights, with the tuning fixed."""

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        """Each patient's fold (n,), and the parameters without each fold (F, P), tuning fixed."""
        folds = deal_folds(sample.cohort.content_order, FOLDS, self.options.seed)
        return folds, self.refitter(sample)(sample.weights * (folds != np.arange(FOLDS)[:, None]))

    def checked(self, sample: Sample) -> Self:
        """A fresh fit, with any notes on its faults; or a `FitError`."""
        return self

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        return futures_from_curve(self, histories, parameters, request)

    def next_events(self, histories: Histories, times: Floats, rough: bool) -> Floats:
        return simulated_events(self, histories, times, rough)


AnyModel = Model[Any]
