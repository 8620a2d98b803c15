"""The contract that every kind of model keeps.

The public methods are written once. A kind subclasses `Model`, adds its structure as fields, and
fills in the methods under "What a kind provides". Those work on the model's own scales (see
`design`), with axes R for parameter vectors, n for histories, T for times and K for causes.

A fitted model is plain data, saved field by field: numbers, text, arrays, and tuples, dicts and
frozen dataclasses of them. It holds no patient rows.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Self, TypeVar

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.cohort import Cohort, Landmarks, as_times, landmark_rows, levels_of
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.design.notes import data_notes
from dynpred_core.models.design.preparation import prepare
from dynpred_core.models.design.weights import Weights, training_patients
from dynpred_core.models.inference.bootstrap import bootstrap_replicates
from dynpred_core.models.inference.terms import Term, Trend, term_table, trend_table
from dynpred_core.models.inference.training import Training, check_estimates
from dynpred_core.models.options import About, Options
from dynpred_core.models.predict.flags import flag_table
from dynpred_core.models.predict.forecasts import fitted_table, forecast_table
from dynpred_core.models.predict.futures import FutureRequest, Futures
from dynpred_core.models.predict.requests import Times, ask
from dynpred_core.models.predict.risks import prediction_table
from dynpred_core.models.predict.twins import futures_from_curve, twin_table
from dynpred_core.numerics.optimise import NoMaximum
from dynpred_core.progress import Progress, silent

if TYPE_CHECKING:
    from dynpred_core.models.inference.posterior import Posterior

OptionsT = TypeVar("OptionsT", bound=Options)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model(ABC, Generic[OptionsT]):
    about: ClassVar[About]
    options_type: ClassVar[type[Options]]

    options: OptionsT
    design: Design = field(metadata={"key": "encoding"})
    parameters: Floats  # (P,) everything that a bootstrap replicate changes
    covariance: Floats  # of the leading parameters, from which `terms` and `trends` are computed
    log_likelihood: float  # in the data's own units; partial for Cox-type models
    notes: tuple[str, ...] = ()  # what was chosen for the user, and what the fit found, in words
    training: Training = field(default_factory=Training)
    replicates: Floats | None = None  # (R, P)
    failed_replicates: int = 0

    def __repr__(self) -> str:
        return f"<{self.about.title}, fitted to {self.training.patients:,} patients>"

    # Fitting

    @classmethod
    def unsuitable(cls, cohort: Cohort) -> str | None:
        """Why this kind cannot be fitted to the cohort, if it cannot."""
        about = cls.about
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
        cohort, weights = training_patients(cohort, weights)
        if reason := cls.unsuitable(cohort):
            raise DataError(f"{cls.about.title} does not suit this cohort. {reason}")
        progress(0.0, "Preparing the data")
        sample, notes = prepare(cls.about, cohort, weights, options)
        try:
            model = cls.estimate(sample, options, progress)
        except NoMaximum:
            raise FitError(
                f"{cls.about.title} did not converge with {sample.had_event.sum():,} events among "
                f"{len(sample):,} patients. Try fewer covariates or markers, or a simpler model."
            ) from None
        check_estimates(model)
        progress(1.0, "Fitted")
        training = Training.of(sample)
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
        kept = bootstrap_replicates(self, sample, replicates, seed, progress)
        return replace(self, replicates=kept, failed_replicates=replicates - len(kept))

    def posterior(
        self,
        cohort: Cohort,
        draws: int = 2000,
        seed: int = 0,
        *,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> "Posterior":
        """Draws from the posterior of the parameters. Give the training cohort and weights."""
        raise DataError(f"{self.about.title} has no posterior to sample. Use the bootstrap.")

    def training_sample(self, cohort: Cohort, weights: Weights = None) -> Sample:
        """The training data again, for work that refits. Any other cohort is refused."""
        cohort, weights = training_patients(cohort, weights)
        if not (training := self.training).is_of(cohort, self.design, weights):
            raise DataError(
                f"This needs the cohort that the model was fitted to ({training.patients:,} "
                f"patients, {training.events:,} events), with the same `weights` if it had any."
            )
        return self.design.sample(cohort, weights)

    # Reading the fit

    @property
    def causes(self) -> dict[int, str]:
        """The causes that have a risk of their own; empty if there is one, or they are pooled."""
        causes = self.design.causes
        return causes if self.about.separates_causes and len(causes) > 1 else {}

    def summary(self, details: bool = False) -> pd.DataFrame:
        """Estimates in the user's units. `details` adds each term's label, scale and spread."""
        table = term_table(self.terms, self.parameters, self.covariance)
        return table if details else table.iloc[:, :7]

    def effects_over_time(self) -> pd.DataFrame:
        """What the model lets change with time: title, axis, time, estimate, lower, upper."""
        return trend_table(self.trends, self.parameters, self.covariance, self.design.time_scale)

    @property
    def parameter_count(self) -> float:
        return len(self.covariance)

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

    def reach(self, cohort: Cohort, landmarks: Floats) -> Floats:
        """The last time that can be predicted from each landmark; NaN where none can."""
        scale = self.design.scale_of(cohort)
        return self.last_time(landmarks / scale) * scale

    def fixed_landmarks(self, cohort: Cohort) -> Floats:
        """The only times that the model predicts from; empty if it is not tied to any."""
        return np.empty(0)

    # What a kind provides

    @classmethod
    @abstractmethod
    def estimate(cls, sample: Sample, options: OptionsT, progress: Progress) -> Self:
        """Fit the model, or raise `FitError`."""

    @abstractmethod
    def refit(self, sample: Sample, weights: Floats) -> Floats:
        """(R, P) parameters under each row of weights (R, n), tuning fixed; NaN if one fails."""

    @abstractmethod
    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        """(R, n, T, K) the chance of each cause by sorted times (n, T), given each history.

        K is 1 unless the model separates causes. The chance is exactly 0 at the landmark.
        """

    @abstractmethod
    def terms(self, parameters: Floats) -> list[Term]:
        """The rows of the summary, computed from rows (R, ·) of the leading parameters."""

    def resampler(self, sample: Sample) -> Callable[[Floats], Floats]:
        """`refit` for the bootstrap, with any work that all replicates share done once."""
        return partial(self.refit, sample)

    def trends(self, parameters: Floats) -> list[Trend]:
        """Effects and associations over time, computed as `terms` are."""
        return []

    def last_time(self, landmark: Floats) -> Floats:
        """`reach` in the model's time."""
        return np.where(landmark <= just_after(1.0), 1.0, np.nan)

    def range_in_words(self) -> str:
        end = duration(self.design.time_scale, self.design.time_unit)
        return f"Its training follow-up ends at {end}, and the window must end by then."

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        """Draw futures from the same posterior that `incidence` integrates."""
        return futures_from_curve(self, histories, parameters, request)

    def marker_quantiles(self, histories: Histories, times: Floats, levels: Floats) -> Floats:
        """(n, T, M, levels) of a measurement at each time, given no event by then."""
        raise NotImplementedError("Only the kinds with `about.forecasts` are asked this.")

    def marker_fit(self, histories: Histories) -> dict[int, tuple[Floats, Floats, Floats]]:
        """By marker position, for each record: mean path, own path and standardised residual."""
        return {}


AnyModel = Model[Any]
