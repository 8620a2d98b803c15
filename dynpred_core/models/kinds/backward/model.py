"""The backward joint model as a kind: its two-stage fit, and its answers."""

from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import count
from typing import ClassVar, Self

import numpy as np
from scipy.linalg import block_diag

from dynpred_core.arrays import Bools, Floats, chunks, just_after
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.inference.maximum import MANY_PATIENTS, Maximum, Refit, sandwich
from dynpred_core.models.inference.terms import Term, Trend
from dynpred_core.models.kinds.backward.likelihood import MarkerLikelihood
from dynpred_core.models.kinds.backward.markers import MarkerModel
from dynpred_core.models.kinds.backward.options import BackwardOptions
from dynpred_core.models.kinds.backward.outcomes import FirstStage
from dynpred_core.models.kinds.backward.prediction import EventPosterior
from dynpred_core.models.kinds.backward.start import (
    chosen_drift,
    starting_parameters,
    with_any_hump,
)
from dynpred_core.models.kinds.backward.summary import marker_terms, marker_trends, outcome_terms
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import ParametricModel
from dynpred_core.models.parts.drift import Drift
from dynpred_core.models.parts.serial import Serial
from dynpred_core.models.predict.predictor import Endings, FutureRequest, Futures
from dynpred_core.numerics.optimise import maximise, stand_ins
from dynpred_core.progress import Progress

FARTHEST_CAP = 30.0  # times the last follow-up: where "no cap" stops
STAND_INS = 5_000  # patients
POSTERIORS_A_CALL = 600  # parameter vectors × histories


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Backward(ParametricModel[BackwardOptions]):
    """Parameters: the marker model's, then the first stage's."""

    about: ClassVar[About] = About(
        kind="backward",
        title="Markers leading up to the event (backward joint model)",
        short_title="Backward",
        description="Learns how markers run before early and late events, and reads a patient's "
        "outlook from that. Forecasts several markers at once, categories included.",
        markers="required",
        default_markers=3,
        separates_causes=True,
        forecasts=True,
        future_covariates=True,
    )
    options_type: ClassVar[type[Options]] = BackwardOptions

    outcomes: FirstStage
    drift: Drift = field(metadata={"key": "settling"})
    serial: Serial
    hump_decay: float | None  # as in `MarkerModel`

    @cached_property
    def marker_model(self) -> MarkerModel:
        chosen = (self.outcomes.pace, self.drift, self.serial, self.hump_decay)
        return MarkerModel(self.design, self.options, *chosen)

    # Fitting

    @classmethod
    def estimate(cls, sample: Sample, options: BackwardOptions, progress: Progress) -> Self:
        design = sample.design
        pace = float(np.average(sample.follow_up.exit, weights=sample.weights)) - design.start
        cap = min((options.max_event_time or design.time_scale) / design.time_scale, FARTHEST_CAP)
        outcomes = FirstStage.learn(sample, options.baseline, pace, cap)
        causes, timing = outcomes.fit_causes(sample), outcomes.event_time.fit(sample)
        first = np.append(causes.parameters, timing.parameters)
        informing, chosen = _informing(sample, options)
        _check_measured(informing)
        bounded = options.time_effect == "bounded"
        drift = chosen_drift(informing) if bounded else Drift()
        markers, passes = MarkerModel(design, options, pace, drift, Serial()), count()
        if options.wanders:
            tables = markers.tables(informing.histories)
            found = Serial.found(tables, informing.weights, 2, markers.numeric.tolist())
            markers = replace(markers, serial=found)

        def on_pass(_: int) -> None:
            progress(float(-np.expm1(-next(passes) / 40)), "Fitting the markers")

        likelihood = MarkerLikelihood.of(markers, informing, cap).given(outcomes, first)
        start = starting_parameters(markers, informing, cap)
        if bounded:
            likelihood, start = with_any_hump(likelihood, start, informing, on_pass)
        markers, weights = likelihood.markers, informing.weights

        def information(parameters: Floats) -> Floats:
            """It takes a pass for each parameter, so in a large cohort a part stands for all."""
            if len(informing) <= 2 * STAND_INS:
                return likelihood.information(parameters, weights)
            shares = stand_ins(likelihood(parameters)[1], weights, STAND_INS)
            part = MarkerLikelihood.of(markers, informing.where(shares > 0), cap)
            return part.given(outcomes, first).information(parameters, shares[shares > 0])

        second = maximise(likelihood, start, weights, markers.prior(), on_pass, information)
        rescaling = sum(
            informing.weights
            @ informing.histories.markers[k].counts
            * np.log(design.markers[k].scale)
            for k in markers.numeric
        )
        robust = None
        if sample.has_sampling_weights:
            paths = Maximum(likelihood, markers.prior(), second.parameters, second.covariance)
            squared = sample.variance_weights
            robust = block_diag(
                sandwich(paths.influence, squared[chosen], paths.prior_variance),
                sandwich(causes.influence, squared, causes.prior_variance),
                sandwich(timing.influence, squared, timing.prior_variance),
            )
        amounts = markers.blocks.split(second.parameters)["drift"]
        return cls(
            options=options,
            design=design,
            parameters=np.append(second.parameters, first),
            covariance=block_diag(second.covariance, causes.covariance, timing.covariance),
            sampling_covariance=robust,
            log_likelihood=causes.log_likelihood
            + timing.log_likelihood
            + second.log_likelihood
            - float(rescaling),
            notes=(
                *_notes(outcomes, options),
                *drift.notes(amounts, design),
                *markers.serial.notes(design),
            ),
            outcomes=outcomes,
            drift=drift,
            serial=markers.serial,
            hump_decay=markers.hump_decay,
        )

    def refitter(self, sample: Sample) -> Refit:
        """Both stages are redone, the second by Newton steps from the full fit."""
        outcomes, size, prior = (
            self.outcomes,
            self.marker_model.blocks.size,
            self.marker_model.prior(),
        )
        (second, first), covariance = (
            np.split(self.parameters, [size]),
            self.covariance[:size, :size],
        )
        stages = [outcomes.event_time.fit(sample).refit]
        if outcomes.causes > 1:
            stages.insert(0, outcomes.fit_causes(sample).refitter(len(sample)))
        informing, chosen = _informing(sample, self.options)
        likelihood = MarkerLikelihood.of(self.marker_model, informing, outcomes.cap)
        likelihood = likelihood.given(outcomes, first).converged_at(second)
        if (
            len(informing) > MANY_PATIENTS
        ):  # the only pass is at the full fit, where EP has converged
            likelihood = replace(likelihood, steps=(1.0,))
        # Latent scores pin their covariance down loosely, so several curve the likelihood more.
        steps = 2 if np.count_nonzero(self.marker_model.levels) < 2 else 6

        def refit(weights: Floats) -> Floats:
            firsts = np.hstack([stage(weights) for stage in stages])
            replicates = np.hstack([np.full((len(weights), size), np.nan), firsts])
            for row in np.flatnonzero(np.isfinite(firsts).all(1)):
                paths = Maximum(likelihood.given(outcomes, firsts[row]), prior, second, covariance)
                replicates[row, :size] = paths.refitter(len(informing), steps)(
                    weights[None, row, chosen]
                )
            return replicates

        return refit

    @property
    def parameter_count(self) -> float:
        return len(self.covariance) + self.serial.parameter_count

    def coarsened(self) -> Self:
        event_time = self.outcomes.event_time.coarsened(self.design.time_scale)
        return replace(self, outcomes=replace(self.outcomes, event_time=event_time))

    def terms(self, parameters: Floats) -> list[Term]:
        second_stage, first_stage = np.split(parameters, [self.marker_model.blocks.size], axis=1)
        events = outcome_terms(self.outcomes, first_stage, self.design)
        return events + marker_terms(self.marker_model, second_stage)

    def trends(self, parameters: Floats) -> list[Trend]:
        second_stage = parameters[:, : self.marker_model.blocks.size]
        return marker_trends(self.marker_model, second_stage, self._end)

    # Answers

    def event_posterior(
        self, histories: Histories, parameters: Floats | None = None
    ) -> EventPosterior:
        """The posterior of each history's event and marker lines; by default, under the fit."""
        visits = self.marker_model.visits(histories)
        under = partial(EventPosterior.of, self.marker_model, self.outcomes, histories, visits)
        fitted = under(self.parameters[None])
        if parameters is None or np.array_equal(parameters, self.parameters[None]):
            return fitted
        return under(parameters, start=fitted.sites)

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        parts = [
            self.event_posterior(histories.take(rows), parameters).incidence(times[rows])
            for rows in chunks(len(histories), POSTERIORS_A_CALL // len(parameters))
        ]
        return np.concatenate(parts, axis=1)

    def marker_quantiles(self, histories: Histories, times: Floats, levels: Floats) -> Floats:
        return self.event_posterior(histories).quantiles(times, levels)

    def marker_fit(self, histories: Histories) -> dict[int, tuple[Floats, Floats, Floats]]:
        numeric = self.marker_model.numeric.tolist()
        parts = [
            [event_posterior.marker_fit(k) for k in numeric]
            for rows in chunks(len(histories), POSTERIORS_A_CALL)
            for event_posterior in [self.event_posterior(histories.take(rows))]
        ]
        return {
            k: tuple(np.hstack(each))
            for k, each in zip(numeric, zip(*parts, strict=True), strict=True)
        }

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        event_posterior = self.event_posterior(histories, parameters)
        time, cause = event_posterior.draw_events(request.draws, request.random)
        return Futures(time, cause + 1, event_posterior.draw_markers(time, cause, request))

    def markers_given(
        self, histories: Histories, parameters: Floats, request: FutureRequest, endings: Endings
    ) -> Floats:
        posterior = self.event_posterior(histories, parameters)
        return posterior.draw_markers(*posterior.completed(endings, request.random), request)

    def last_time(self, landmark: Floats) -> Floats:
        return np.where(landmark <= just_after(self._end), self._end, np.nan)

    def range_in_words(self) -> str:
        if self._end == 1:
            return super().range_in_words()
        end = duration(self._end * self.design.time_scale, self.design.time_unit)
        return f"Its max_event_time is {end}; end the window by then, or refit with a later one."

    @property
    def _end(self) -> float:
        return min(self.outcomes.cap, 1.0)


def _informing(sample: Sample, options: BackwardOptions) -> tuple[Sample, Bools]:
    """The patients whose markers are learnt from, and which they are."""
    chosen = sample.follow_up.had_event | (options.patients == "all")
    return (sample if chosen.all() else sample.where(chosen)), chosen


def _check_measured(sample: Sample) -> None:
    for marker, records in zip(sample.design.markers, sample.histories.markers, strict=True):
        if len(np.unique(records.value)) < 2:
            raise FitError(
                f"'{marker.name}' does not vary among the patients with an event. Leave it out, "
                'or use patients="all".'
            )


def _notes(outcomes: FirstStage, options: BackwardOptions) -> tuple[str, ...]:
    remarks = {
        "Effects on the time of the event are shrunk towards none, to steady them.": (
            outcomes.event_time.ridge.any()
        ),
        "Effects on which cause comes first are shrunk towards none, to steady them.": (
            outcomes.cause_ridge > 0
        ),
        "The markers were learnt from patients with an event only. That tends to overstate risks "
        "late in follow-up.": options.patients == "events",
    }
    return tuple(remark for remark, holds in remarks.items() if holds)
