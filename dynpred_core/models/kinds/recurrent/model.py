"""JFM, JHCM and TVJHCM. Each is fitted from the one before it, which it contains."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.events import records_events_before_entry, repeating_types
from dynpred_core.models.design.preparation import Weights
from dynpred_core.models.design.selection import COEFFICIENT_SD, covariate_ridge, shrinkage_note
from dynpred_core.models.inference.maximum import USUAL_STEPS
from dynpred_core.models.inference.terms import Term
from dynpred_core.models.kinds.recurrent.findings import (
    CONSTANT_NOTE,
    fatal_note,
    findings,
    summary_terms,
)
from dynpred_core.models.kinds.recurrent.integral import cells_a_pass
from dynpred_core.models.kinds.recurrent.options import JFMOptions, JHCMOptions, RecurrentOptions
from dynpred_core.models.kinds.recurrent.prediction import death_risk
from dynpred_core.models.kinds.recurrent.process import (
    Clock,
    Exposure,
    Lives,
    Process,
    gaps_of,
    survived,
)
from dynpred_core.models.kinds.recurrent.run_up import run_up_note, run_up_of
from dynpred_core.models.kinds.recurrent.scores import RecurrentLikelihood
from dynpred_core.models.kinds.recurrent.search import Inaccurate, prior_of, search
from dynpred_core.models.kinds.recurrent.twins import draw_futures
from dynpred_core.models.options import About, Options
from dynpred_core.models.parametric import LikelihoodModel
from dynpred_core.models.predict.predictor import FutureRequest, Futures
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.optimise import Likelihood, NoMaximum
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress, silent

FEWEST_STATES = 3
FINENESS_WITHOUT_COPULA = 1.7  # nodes cost little there
# A band's ends are far less certain than the integral, so many replicates share fewer nodes.
MANY_REPLICATES, FOR_BANDS = 50, 0.6
MOST_TIED = 0.3  # the share of gaps with one length, past which a failure is put down to rounding
CHEAP_PASS = 200_000  # cells

RecurrentOptionsT = TypeVar("RecurrentOptionsT", bound=RecurrentOptions)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecurrentModel(LikelihoodModel[RecurrentOptionsT]):
    needs_every_gap: ClassVar[bool] = True

    process: Process

    @classmethod
    @abstractmethod
    def stages(cls, sample: Sample, options: RecurrentOptionsT) -> list[Process]:
        """The models to fit in turn, ending with this one."""

    @classmethod
    def unsuitable(cls, cohort: Cohort, options: RecurrentOptionsT | None = None) -> str | None:
        if reason := super().unsuitable(cohort, options):
            return reason
        if (
            cohort.event_types
            and not (options and options.event_type)
            and not repeating_types(cohort)
        ):
            return "It needs events that repeat, and hardly any patient has one type twice."
        if cls.needs_every_gap and cohort.follow_up.enters_late:
            gaps = "It links every gap since time 0 to survival, and some patients enter late."
            if not records_events_before_entry(cohort):
                return f"{gaps} Their earlier events are unknown: use JFM."
            if options and options.earlier_events != "complete":
                return (
                    f"{gaps} If all their earlier events are on record, set "
                    'earlier_events="complete". If not, use JFM.'
                )
        return None

    @classmethod
    def fit(
        cls,
        cohort: Cohort,
        options: RecurrentOptionsT,
        weights: Weights = None,
        progress: Progress = silent,
    ) -> Self:
        if options.death_covariates is not None and options.event_covariates is not None:
            options = replace(options, covariates=())  # neither hazard would use them
        return super().fit(cohort, options, weights, progress)

    @classmethod
    def estimate(cls, sample: Sample, options: RecurrentOptionsT, progress: Progress) -> Self:
        design, listed = sample.design, len(sample.histories.events[0].time)
        sample = replace(sample, histories=survived(sample.histories, sample.follow_up.had_event))
        if not (kept := len(sample.histories.events[0].time)):
            raise FitError(
                f"No patient in this fit has a repeat {design.events[0].label} that they "
                "survived. Choose another event type, or a model that needs no repeat events."
            )
        stages = cls.stages(sample, options)
        model = cls(
            options=options,
            design=design,
            parameters=np.zeros(stages[-1].blocks.size),
            covariance=np.empty((0, 0)),
            log_likelihood=np.nan,
            process=stages[-1],
        )
        tied = stages[-1].family is not None and model._tied_share(sample) > MOST_TIED
        try:
            process, found, fits = search(stages, sample, options.prior, progress, tied)
        except (NoMaximum, Inaccurate) as failure:
            raise FitError(f"{cls.about.title} {model._trouble(failure, sample)}") from None
        model = replace(
            model,
            process=process,
            parameters=found.parameters,
            covariance=found.covariance,
            log_likelihood=found.log_likelihood,
        ).allowing_for_sampling(sample)
        notes = findings(process, design, found.parameters, model.errors, fits)
        return replace(
            model,
            notes=(
                *fatal_note(listed - kept),
                *run_up_note(process.run_up, design),
                *shrinkage_note(process.death_ridge),
                *notes,
                *[CONSTANT_NOTE] * (process.states < stages[-1].states),
            ),
        )

    def likelihood(self, sample: Sample) -> Likelihood:
        return RecurrentLikelihood(self.process, sample)

    def prior(self) -> Prior:
        return prior_of(self.process, self.options.prior)

    def refit_steps(self, sample: Sample) -> int:
        lives = Lives(
            Exposure(self.process, sample.histories, sample.follow_up.had_event),
            self.parameters[None],
        )
        return USUAL_STEPS if cells_a_pass(lives) <= CHEAP_PASS else 1

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):  # the contract refuses a curve that is not a probability
            return death_risk(self._lives(histories, parameters), times)[..., None]

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        with np.errstate(over="ignore", divide="ignore"):  # an infinite time is event-free
            return draw_futures(self._lives(histories, parameters), request)

    def terms(self, parameters: Floats) -> list[Term]:
        return summary_terms(self.process, self.design, parameters)

    def _tied_share(self, sample: Sample) -> float:
        """Of the completed gaps, the most that share one length."""
        lengths = _completed_gaps(sample.histories, self.process.from_entry)
        alike = np.unique(lengths.round(9), return_counts=True)[1].max()
        return float(alike / len(lengths)) if alike > 1 else 0.0

    def _trouble(self, failure: NoMaximum | Inaccurate, sample: Sample) -> str:
        """Why the search failed, and what to try."""
        if self.process.family and (tied := self._tied_share(sample)) > MOST_TIED:
            return (
                f"cannot be fitted to times this coarse: {tied:.0%} of the gaps between events "
                "have the same length, which a copula takes for perfect dependence. Use JFM, or "
                "give more exact times."
            )
        cause = (
            f"did not converge: the data do not settle {self._blamed(failure)}."
            if isinstance(failure, NoMaximum)
            else "could not be computed accurately: the frailty or the dependence is extreme."
        )
        return f"{cause} Keep the priors, fix psi at 1, or try fewer covariates or a simpler model."

    def _lives(self, histories: Histories, parameters: Floats) -> Lives:
        process = self.process
        if len(parameters) >= MANY_REPLICATES:
            process = replace(process, fineness=process.fineness * FOR_BANDS)
        return Lives(Exposure(process, histories), parameters)


def _about(kind: str, title: str, description: str) -> About:
    return About(
        kind=kind,
        title=f"{title} ({kind.upper()})",
        short_title=kind.upper(),
        description=description,
        events="required",
        future_events=True,
        needs_outcome=kind != "jfm",
        posterior=True,
        likelihood_of="repeat events and the outcome",
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JFM(RecurrentModel[JFMOptions]):
    about: ClassVar[About] = _about(
        "jfm",
        "Repeat events, shared frailty",
        "Patients who have events often are taken to be frailer, and frailty raises the risk.",
    )
    options_type: ClassVar[type[Options]] = JFMOptions
    needs_every_gap: ClassVar[bool] = False

    @classmethod
    def stages(cls, sample: Sample, options: JFMOptions) -> list[Process]:
        return [replace(_frailty_only(sample, options, options.clock), frailty=options.frailty)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JHCM(RecurrentModel[JHCMOptions]):
    about: ClassVar[About] = _about(
        "jhcm",
        "Repeat events and death",
        "Adds a direct link between the gaps between events and survival, beyond the frailty.",
    )
    options_type: ClassVar[type[Options]] = JHCMOptions

    @classmethod
    def stages(cls, sample: Sample, options: JHCMOptions) -> list[Process]:
        first = _frailty_only(sample, options, "gap")
        return [first, replace(first, family=options.family, fineness=1.0)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TVJHCM(RecurrentModel[JHCMOptions]):
    about: ClassVar[About] = _about(
        "tvjhcm",
        "Repeat events, changing link",
        "As JHCM, but the link with survival may strengthen or weaken from one event to the next.",
    )
    options_type: ClassVar[type[Options]] = JHCMOptions

    @classmethod
    def stages(cls, sample: Sample, options: JHCMOptions) -> list[Process]:
        constant = JHCM.stages(sample, options)
        return [*constant, replace(constant[-1], states=FEWEST_STATES)]


def _completed_gaps(histories: Histories, from_entry: bool) -> Floats:
    gaps = gaps_of(histories, from_entry)
    return np.delete(gaps.value - gaps.time, np.cumsum(gaps.counts) - 1)


def _frailty_only(sample: Sample, options: RecurrentOptions, clock: Clock) -> Process:
    def columns(named: tuple[str, ...] | None) -> Ints:
        return sample.design.positions(options.covariates if named is None else named)

    (events,), start = sample.histories.events, sample.design.start
    from_entry, death_columns = options.events_since() == "entry", columns(options.death_covariates)
    on_clock = _completed_gaps(sample.histories, from_entry) if clock == "gap" else events.time
    first = start * (from_entry and clock == "calendar")
    longest = sample.design.longest if from_entry and clock == "gap" else 1.0
    weak = np.full(len(sample.design.terms), COEFFICIENT_SD**-2)
    if mortal := bool(sample.design.causes):
        death = Baseline.for_events(options.baseline, *sample.follow_up.events(), start)
    else:
        death, death_columns = Baseline("constant", np.array([start, 1.0])), death_columns[:0]
    ridge = covariate_ridge(sample) if options.prior and mortal else weak
    return Process(
        death_baseline=death,
        gap_baseline=Baseline.for_events(
            options.baseline, on_clock, sample.weights[events.owner], first, longest
        ),
        death_columns=death_columns,
        death_ridge=ridge[death_columns],
        from_entry=from_entry,
        mortal=mortal,
        run_up=run_up_of(sample) if options.seeks_run_up else 0.0,
        gap_columns=columns(options.event_covariates),
        clock=clock,
        psi=options.psi if mortal else 0.0,
        fineness=FINENESS_WITHOUT_COPULA,
    )
