"""The `joint` kind: its options, its fit, and the check on its quadrature."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar, Self

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.selection import covariate_ridge, shrinkage_note
from dynpred_core.models.inference.terms import Term, Trend
from dynpred_core.models.kinds.joint import prediction, summary
from dynpred_core.models.kinds.joint.futures import draw_futures, draw_markers_given
from dynpred_core.models.kinds.joint.likelihood import QUADRATURES, JointLikelihood
from dynpred_core.models.kinds.joint.start import (
    TrajectoryForm,
    chosen_paths,
    starting_parameters,
)
from dynpred_core.models.kinds.joint.structure import Link, Structure, Trajectory
from dynpred_core.models.kinds.joint.summary import marker_notes, path_note
from dynpred_core.models.kinds.joint.timeline import Timeline
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import LikelihoodModel
from dynpred_core.models.parts.serial import SERIAL_OPTION, SerialChoice
from dynpred_core.models.predict.predictor import Endings, FutureRequest, Futures
from dynpred_core.numerics.baselines import Baseline, BaselineForm
from dynpred_core.numerics.optimise import NEAR, LogPosterior, approach
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress

OnPass = Callable[[int], object]

MOST_MARKERS = 10
USUAL_PASSES = 15  # of the search; the information costs about as much again
NEAR_ENOUGH = 1e-4  # in squared standard errors: the finer quadrature takes a last Newton step
# A finer quadrature may move the estimates by this many standard errors, all told.
QUADRATURE_TOLERANCE = 0.3
# Past this many patients the tolerance stops tightening: the errors are already negligible.
LARGE_COHORT = 1000
# A patient's curvature grows as the square of their loadings. Past this, differences are quicker.
MOST_LOADINGS = 400


@dataclass(frozen=True, kw_only=True)
class JointOptions(Options):
    trajectory: TrajectoryForm = field(
        default="auto",
        metadata={
            "label": "Shape of the marker paths",
            "help": "Whether each patient's markers follow straight lines or curves.",
        },
    )
    link: tuple[Link, ...] = field(
        default=("value",),
        metadata={
            "label": "What drives the risk",
            "help": "What drives the risk: a marker's current value, its slope, or both.",
        },
    )
    baseline: BaselineForm = field(
        default="spline",
        metadata={
            "label": "Shape of the hazard",
            "help": "How the risk changes with time when the markers stay the same.",
        },
    )
    marker_covariates: tuple[str, ...] = field(
        default=(),
        metadata={
            "label": "Covariates of the markers",
            "help": "Covariates that shift where the markers start and how they change.",
        },
    )
    prior: bool = field(
        default=True,
        metadata={
            "label": "Steady the fit with weak priors",
            "help": "Steady the fit with weak priors. Off gives plain maximum likelihood.",
        },
    )
    serial: SerialChoice = field(default="auto", metadata=SERIAL_OPTION)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.link:
            raise DataError('The link needs "value", "slope" or both.')

    @property
    def wanders(self) -> bool:
        published = self.trajectory == "linear" or not self.prior
        return self.serial == "on" or (self.serial == "auto" and not published)

    def extra_covariates(self) -> tuple[str, ...]:
        return self.marker_covariates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Joint(LikelihoodModel[JointOptions]):
    about: ClassVar[About] = About(
        kind="joint",
        title="Marker paths and risk (joint model)",
        short_title="Joint model",
        description="Follows each patient's underlying marker paths through the noise, and lets "
        "them drive the risk. Forecasts the markers too.",
        markers="required",
        ordinal_markers=False,
        default_markers=3,
        separates_causes=True,
        forecasts=True,
        posterior=True,
        likelihood_of="markers and the event",
    )
    options_type: ClassVar[type[Options]] = JointOptions

    structure: Structure
    fineness: int = 0  # how many times the fit had to refine its quadrature

    @classmethod
    def estimate(cls, sample: Sample, options: JointOptions, progress: Progress) -> Self:
        if (markers := len(sample.design.markers)) > MOST_MARKERS:
            raise DataError(
                f"The joint model takes at most {MOST_MARKERS} markers, not {markers}. "
                "Choose fewer, or use the landmark model."
            )
        rough = chosen_paths(sample, options.trajectory, options.wanders)
        structure = _structure(sample, options, rough.trajectory)
        model = cls(
            options=options,
            design=sample.design,
            parameters=starting_parameters(structure, sample, rough),
            covariance=np.empty((0, 0)),
            log_likelihood=np.nan,
            structure=structure,
        )
        passes = 0.0

        def on_pass(*_: object, share: float = 1.0) -> None:
            nonlocal passes
            passes += share
            progress(float(-np.expm1(-passes / USUAL_PASSES)), "Maximising the likelihood")

        for fineness in range(len(QUADRATURES) - 1):
            likelihood = JointLikelihood(structure, sample, fineness)
            objective = model._objective(likelihood, sample, on_pass)
            near = approach(objective, model.parameters)
            model = replace(model, parameters=near.parameters, fineness=fineness)
            on_batch = partial(on_pass, share=USUAL_PASSES / len(likelihood.batches))
            information = partial(likelihood.place(near.parameters).information, on_batch=on_batch)
            found_by = information if likelihood.loadings <= MOST_LOADINGS else None
            # With no prior, only a search to the very top shows that an effect has run away.
            tolerance = NEAR_ENOUGH if options.prior else NEAR
            model = model.maximised(sample, on_pass, found_by, tolerance, near.inverse)
            if fitted := model._confirmed(sample, on_pass):
                fitted = fitted.allowing_for_sampling(sample)
                found = marker_notes(structure, sample, fitted.parameters, fitted.errors)
                found += shrinkage_note(structure.ridge)
                return replace(fitted, notes=(path_note(structure, options.trajectory), *found))
        raise FitError(
            f"{cls.about.title} could not be computed accurately: the markers are measured too "
            "rarely for how strongly they drive the risk. Try fewer markers, straight paths and "
            "the default priors, or the landmark model."
        )

    def _objective(
        self, likelihood: JointLikelihood, sample: Sample, on_pass: OnPass
    ) -> LogPosterior:
        """The log posterior, with nodes that follow the parameters."""
        return LogPosterior(
            lambda at: likelihood.follow(at)(at), sample.weights, self.prior(), on_pass
        )

    def _confirmed(self, sample: Sample, on_pass: OnPass) -> Self | None:
        """The fit after one Newton step under the next finer rule, unless that step is long."""
        finer = JointLikelihood(self.structure, sample, self.fineness + 1)
        point = self._objective(finer, sample, on_pass).at(self.parameters)
        if not np.isfinite(point.log_posterior):
            return None
        step = self.covariance @ point.gradient
        allowed = QUADRATURE_TOLERANCE**2 * max(sample.weights.sum() / LARGE_COHORT, 1)
        if point.gradient @ step > allowed:
            return None
        gain = (sample.weights @ point.scores - point.gradient / 2) @ step
        log_likelihood = point.log_likelihood + float(gain)
        return replace(self, parameters=self.parameters + step, log_likelihood=log_likelihood)

    def likelihood(self, sample: Sample) -> JointLikelihood:
        return JointLikelihood(self.structure, sample, self.fineness).place(self.parameters)

    @property
    def parameter_count(self) -> float:
        return len(self.covariance) + self.structure.trajectory.serial.parameter_count

    def prior(self) -> Prior:
        return self.structure.prior() if self.options.prior else Prior.flat(len(self.parameters))

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        return prediction.incidence(self.structure, self.parameters, histories, times, parameters)

    def marker_quantiles(self, histories: Histories, times: Floats, levels: Floats) -> Floats:
        return prediction.marker_quantiles(
            self.structure, self.parameters, histories, times, levels
        )

    def marker_fit(self, histories: Histories) -> dict[int, tuple[Floats, Floats, Floats]]:
        return prediction.marker_fit(self.structure, self.parameters, histories)

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        return draw_futures(
            Timeline.of(self.structure, self.parameters), histories, parameters, request
        )

    def markers_given(
        self, histories: Histories, parameters: Floats, request: FutureRequest, endings: Endings
    ) -> Floats:
        timeline = Timeline.of(self.structure, self.parameters)
        return draw_markers_given(timeline, histories, parameters, request, endings)

    def terms(self, parameters: Floats) -> list[Term]:
        parts = (summary.hazard_terms, summary.marker_terms, summary.spread_terms)
        return [term for part in parts for term in part(self.structure, self.design, parameters)]

    def trends(self, parameters: Floats) -> list[Trend]:
        end = self.training.thin_from / self.design.time_scale
        return summary.mean_paths(self.structure, self.design, parameters, end)


def _structure(sample: Sample, options: JointOptions, trajectory: Trajectory) -> Structure:
    design = sample.design
    by_cause = (sample.follow_up.events(k) for k in range(1, len(design.causes) + 1))
    hazard_columns = design.positions(options.covariates)
    ridge = covariate_ridge(sample) if options.prior else np.zeros(len(design.terms))
    return Structure(
        trajectory=trajectory,
        markers=len(design.markers),
        links=tuple(sorted(set(options.link), reverse=True)),
        baselines=tuple(
            Baseline.for_events(options.baseline, *events, design.start) for events in by_cause
        ),
        hazard_columns=hazard_columns,
        ridge=ridge[hazard_columns],
        path_columns=design.positions(options.marker_covariates),
    )
