"""JFM, JHCM and TVJHCM. Each is fitted from the one before it, which it contains."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self, TypeVar

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import FitError
from dynpred_core.models.encoding import Sample
from dynpred_core.models.futures import FutureRequest, Futures
from dynpred_core.models.likelihood import COEFFICIENT_SD, LikelihoodModel
from dynpred_core.models.options import About, Options
from dynpred_core.models.recurrent.findings import event_name, findings, summary_terms
from dynpred_core.models.recurrent.integral import cells_a_pass
from dynpred_core.models.recurrent.options import JFMOptions, JHCMOptions, RecurrentOptions
from dynpred_core.models.recurrent.outlook import death_risk
from dynpred_core.models.recurrent.process import Clock, Exposure, Lives, Process, gaps_of
from dynpred_core.models.recurrent.scores import RecurrentLikelihood, refined
from dynpred_core.models.recurrent.twins import draw_futures
from dynpred_core.models.terms import Term
from dynpred_core.models.weights import Weights
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.information import Covariates
from dynpred_core.numerics.optimise import Likelihood
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress, between, silent

# Normal priors (mean, sd) on working parameters. Fits start at their means.
LOG_VARIANCE = (np.log(0.5), 2.0)
PSI = (1.0, 2.0)
THETA = {"clayton": (np.log(0.5), 1.5), "frank": (0.0, 1.0), "gaussian": (0.0, 1.0)}
LOG_SD_OF_GAMMA, ATANH_RHO = (np.log(0.3), 0.75), (0.5, 1.0)

STATES = 7
FINENESS_WITHOUT_COPULA = 1.7  # nodes cost little there
FINEST = 4.0
# A band's ends are far less certain than the integral, so many replicates share fewer nodes.
MANY_REPLICATES, FOR_BANDS = 50, 0.6
CHEAP_PASS = 200_000  # cells

RecurrentOptionsT = TypeVar("RecurrentOptionsT", bound=RecurrentOptions)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RecurrentModel(LikelihoodModel[RecurrentOptionsT]):
    process: Process

    @classmethod
    @abstractmethod
    def stages(cls, sample: Sample, options: RecurrentOptionsT) -> list[Process]:
        """The models to fit in turn, ending with this one."""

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
        if not len(sample.histories.events.time):
            raise FitError(
                f"No patient in this fit has a recurrent {event_name(sample.encoding)}. Choose "
                "another event type, or a model that does not need recurrent events."
            )
        stages, fits = cls.stages(sample, options), []
        model = cls(
            options=options,
            encoding=sample.encoding,
            parameters=_constant_hazards(stages[0], sample),
            covariance=np.empty((0, 0)),
            log_likelihood=np.nan,
            process=stages[0],
        )
        for process in stages[:-1]:
            # These only lead the way, so the priors keep them from failing.
            leader = replace(model._widened(process), options=replace(options, prior=True))
            model = replace(leader.maximised(sample, between(progress, 0, 0)), options=options)
            fits.append(model.log_likelihood)
        model = model._widened(stages[-1])._fitted(sample, progress)
        fits.append(model.log_likelihood)
        notes = findings(model.process, model.encoding, model.parameters, model.covariance, fits)
        return replace(model, notes=notes)

    def likelihood(self, sample: Sample) -> Likelihood:
        return RecurrentLikelihood(self.process, sample)

    def prior(self) -> Prior:
        return weak_prior(self.process) if self.options.prior else Prior.flat(len(self.parameters))

    def covariates(self, sample: Sample) -> list[Covariates]:
        process, blocks, x = self.process, self.process.blocks, sample.histories.covariates
        hazards = {
            "death": (process.death_columns, process.death_baseline),
            "gap": (process.gap_columns, process.gap_baseline),
        }
        return [
            Covariates(
                blocks.places(f"{name}_effects"),
                x[:, columns],
                blocks.join({f"{name}_baseline": baseline.level(np.exp(1))}),
            )
            for name, (columns, baseline) in hazards.items()
        ]

    def refit_steps(self, sample: Sample) -> int:
        lives = Lives(
            Exposure(self.process, sample.histories, sample.had_event), self.parameters[None]
        )
        return super().refit_steps(sample) if cells_a_pass(lives) <= CHEAP_PASS else 1

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        with np.errstate(all="ignore"):  # the contract refuses a curve that is not a probability
            return death_risk(self._lives(histories, parameters), times)[..., None]

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        with np.errstate(over="ignore", divide="ignore"):  # an infinite time is event-free
            return draw_futures(self._lives(histories, parameters), request)

    def terms(self, parameters: Floats) -> list[Term]:
        return summary_terms(self.process, self.encoding, parameters)

    def _lives(self, histories: Histories, parameters: Floats) -> Lives:
        process = self.process
        if len(parameters) >= MANY_REPLICATES:
            process = replace(process, fineness=process.fineness * FOR_BANDS)
        return Lives(Exposure(process, histories), parameters)

    def _widened(self, process: Process) -> Self:
        """This fit as the start of a model with more parameters, which come last."""
        start = weak_prior(process).mean
        start[: len(self.parameters)] = self.parameters
        return replace(self, process=process, parameters=start)

    def _fitted(self, sample: Sample, progress: Progress) -> Self:
        """The maximum, under quadrature rules that finer ones confirm."""
        model = self.maximised(sample, progress)
        while (finer := refined(model.process, sample, model.parameters)) is not None:
            if finer.fineness > FINEST:
                raise FitError(
                    f"{self.about.title} could not be computed accurately: the frailty or the "
                    "dependence is extreme. Keep the priors, fix psi at 1, or use a simpler model."
                )
            model = replace(model, process=finer).maximised(sample, between(progress, 1, 1))
        return model


def _about(kind: str, title: str, description: str) -> About:
    return About(
        kind=kind,
        title=f"{title} ({kind.upper()})",
        short_title=kind.upper(),
        description=description,
        events="required",
        future_events=True,
        posterior=True,
        likelihood_of="recurrent events and the outcome",
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JFM(RecurrentModel[JFMOptions]):
    about: ClassVar[About] = _about(
        "jfm",
        "Repeat events, shared frailty",
        "Patients who have events often are taken to be frailer, and frailty raises the risk.",
    )
    options_type: ClassVar[type[Options]] = JFMOptions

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
        return [*constant, replace(constant[-1], states=STATES)]


def weak_prior(process: Process) -> Prior:
    scalars = [LOG_VARIANCE, PSI] if process.psi is None else [LOG_VARIANCE]
    if process.family:
        scalars += [THETA[process.family], LOG_SD_OF_GAMMA, ATANH_RHO][
            : process.blocks.shapes["copula"][0]
        ]
    means, sds = np.array(scalars).T
    return Prior.joined(
        process.death_baseline.prior(),
        Prior.normal(len(process.death_columns), COEFFICIENT_SD),
        process.gap_baseline.prior(),
        Prior.normal(len(process.gap_columns), COEFFICIENT_SD),
        Prior.normal(len(scalars), sds, means),
    )


def _frailty_only(sample: Sample, options: RecurrentOptions, clock: Clock) -> Process:
    def columns(own: tuple[str, ...] | None) -> Ints:
        return sample.encoding.positions(options.covariates if own is None else own)

    gaps, died, events = gaps_of(sample.histories), sample.had_event, sample.histories.events
    lengths = np.delete(gaps.value - gaps.time, np.cumsum(gaps.counts) - 1)
    on_clock = lengths if clock == "gap" else events.time
    return Process(
        death_baseline=Baseline.for_events(
            options.baseline, sample.time[died], sample.weights[died]
        ),
        gap_baseline=Baseline.for_events(options.baseline, on_clock, sample.weights[events.owner]),
        death_columns=columns(options.death_covariates),
        gap_columns=columns(options.event_covariates),
        clock=clock,
        psi=options.psi,
        fineness=FINENESS_WITHOUT_COPULA,
    )


def _constant_hazards(process: Process, sample: Sample) -> Floats:
    """Where the first stage starts."""
    counts = np.array([sample.had_event, sample.histories.events.counts]) @ sample.weights
    death_rate, event_rate = counts / (sample.weights @ sample.time)
    rates = {
        "death_baseline": process.death_baseline.level(death_rate),
        "gap_baseline": process.gap_baseline.level(event_rate),
    }
    return weak_prior(process).mean + process.blocks.join(rates)
