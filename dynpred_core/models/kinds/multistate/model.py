"""The multi-state model: a hazard for each move, and from those the chance of every state."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, chunks
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.folds import FOLDS
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.states import NO_EVENT, event_names
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import FitError
from dynpred_core.models.contract import Model
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.summaries import CLOCKS, Feature, Summaries
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.terms import plain_table
from dynpred_core.models.kinds.learners.additive_terms import AdditiveTerms
from dynpred_core.models.kinds.learners.frame import Frame
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.refits import Hazard, newton_refitter
from dynpred_core.models.kinds.learners.rows import alike_and_folds
from dynpred_core.models.kinds.multistate.forward import Course
from dynpred_core.models.kinds.multistate.paths import Paths
from dynpred_core.models.kinds.multistate.rates import STEPS, Rates
from dynpred_core.models.kinds.multistate.rows import StayRows, observed_spells, reference_hazard
from dynpred_core.models.kinds.multistate.terms import TransitionTerms, stay_knots
from dynpred_core.models.kinds.multistate.twins import draw_futures
from dynpred_core.models.options import About, Options
from dynpred_core.models.predict.predictor import FutureRequest, Futures
from dynpred_core.numerics.poisson import PoissonFit, fit_poisson, without_each_fold
from dynpred_core.numerics.reference_hazard import ReferenceHazard
from dynpred_core.progress import Progress

MOST_TYPES = 5  # each one more than doubles the paths to follow
FEW_MOVES = 10
CELLS_A_CALL = 600_000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Multistate(Model[LearnerOptions]):
    """Its parameters are the coefficients of the moves into each state."""

    about: ClassVar[About] = About(
        kind="multistate",
        title="What happens next (multi-state)",
        short_title="Multi-state",
        description="Follows patients from one event to the next, such as a relapse or an "
        "admission, and gives the chance of each state ahead.",
        markers="optional",
        events="optional",
        separates_causes=True,
        every_column=True,
        future_events=True,
        states=True,
        needs_outcome=False,
    )
    options_type: ClassVar[type[Options]] = LearnerOptions

    structure: TransitionTerms
    references: tuple[ReferenceHazard, ...]  # of the moves into each type, then each cause
    prior_sd: Floats  # (Q, P)
    transitions: Floats  # (1 + E, 1 + Q) the moves seen in training, from state to state

    @classmethod
    def unsuitable(cls, cohort: Cohort, options: LearnerOptions | None = None) -> str | None:
        named = options.event_type if options else None
        types = ((named,) if isinstance(named, str) else named) or event_names(cohort)
        if cohort.events.empty or not types:
            return "It needs events such as relapses or admissions, and this cohort has none."
        if len(types) > MOST_TYPES:
            return (
                f"It follows at most {MOST_TYPES} types of event, and this has {len(types)}. "
                f"Choose which, as with event_type={list(types[:2])}, or give several one name."
            )
        states = [NO_EVENT, *types, *cohort.description.causes.values()]
        if twice := [name for name in types if states.count(name) > 1]:
            return f"Two of its states would be named '{twice[0]}'. Rename that type of event."
        return None

    @classmethod
    def estimate(cls, sample: Sample, options: LearnerOptions, progress: Progress) -> Self:
        design, seen = sample.design, observed_spells(sample)
        paths, weights = (
            Paths(tuple(each.most for each in design.events)),
            sample.weights[seen.owner],
        )
        targets = range(1, len(design.states))
        if not seen.to.any():
            raise FitError(
                "No event falls after its patient's entry, so there is nothing to learn."
            )
        references = tuple(reference_hazard(seen, weights, to, paths) for to in targets)
        landmarked = bool(design.markers or len(paths.repeating))
        rows = StayRows.stacked(sample, options, landmarked)
        summaries, scores = Summaries.learn(sample, rows.histories(), rows.weight, options.features)
        kept = [_still_needed(each, sample, landmarked) for each in summaries.features]
        summaries = replace(summaries, features=tuple(np.array(summaries.features)[kept]))
        frame, scores = Frame(summaries, references[-1], rows.stay_cuts()), scores[:, kept]
        moves = [
            rows.moves(to, frame.cuts, reference, paths, landmarked)
            for to, reference in zip(targets, references, strict=True)
        ]
        structure = TransitionTerms(
            frame,
            AdditiveTerms.learn(frame, scores, rows.spells.start, moves),
            paths,
            tuple(stay_knots(seen, weights, state) for state in range(1, 1 + paths.types)),
            landmarked,
        )
        prior, fits = structure.prior(), []
        for done, (reference, counts) in enumerate(zip(references, moves, strict=True)):
            progress(0.2 + 0.8 * done / len(moves), f"Fitting moves to {design.states[done + 1]}")
            terms = structure.of(reference, scores, rows.landmark, rows.earlier, rows.spells)
            fits.append(fit_poisson(terms, counts, prior))
        model = cls(
            options=options,
            design=design,
            parameters=np.concatenate([fit.coefficients for fit in fits]),
            structure=structure,
            references=references,
            prior_sd=np.array([fit.prior_sd for fit in fits]),
            transitions=seen.transitions(sample.frequency[seen.owner], len(design.states)),
        )
        return replace(model, notes=tuple(model._findings()))

    def summary(self, details: bool = False) -> pd.DataFrame:
        """How often each move was seen. `shapes` has the predictors' effects."""
        return plain_table("transitions", self._moves(), details)

    def refitter(self, sample: Sample) -> Refit:
        rows, hazards = self._training(sample)
        return newton_refitter(rows, hazards, self.about.kind)

    def held_out(self, sample: Sample) -> tuple[Ints, Floats]:
        (rows, hazards), folds = (
            self._training(sample),
            alike_and_folds(sample, FOLDS, self.options.seed)[1],
        )
        refits = [without_each_fold(*each, folds[rows.patient], FOLDS) for each in hazards]
        return folds, np.hstack(refits)

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        return self.occupancy(histories, times, parameters)[..., 1 + len(self.design.events) :]

    def occupancy(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        chances = np.empty((len(parameters), *times.shape, len(self.design.states)))
        for vectors, rows, course in self._courses(histories, times, parameters):
            chances[vectors, rows] = course.states
        return chances

    def next_events(self, histories: Histories, times: Floats, rough: bool) -> Floats:
        found = np.empty((2, *times.shape, len(self.design.events)))
        for _, rows, course in self._courses(histories, times, self.parameters[None]):
            found[:, rows] = course.chance[0], course.expected[0]
        return found

    def futures(self, histories: Histories, parameters: Floats, request: FutureRequest) -> Futures:
        return draw_futures(self._rates(histories, parameters, np.ones(len(histories))), request)

    def _rates(self, histories: Histories, parameters: Floats, until: Floats) -> Rates:
        return Rates.of(self.structure, self.references, histories, parameters, until)

    def _courses(
        self, histories: Histories, times: Floats, parameters: Floats
    ) -> Iterator[tuple[slice, slice, Course]]:
        """A few parameter vectors and histories at a time."""
        lives = CELLS_A_CALL // (len(self.structure.paths) * len(self.references) * STEPS)
        for vectors in chunks(len(parameters), lives):
            for rows in chunks(len(times), lives // len(parameters)):
                rates = self._rates(histories.take(rows), parameters[vectors], times[rows, -1])
                yield vectors, rows, Course.of(rates, times[rows])

    def _training(self, sample: Sample) -> tuple[StayRows, Iterator[Hazard]]:
        """The rows again, and the terms, counts and fit of the moves into each state."""
        structure, frame, paths = self.structure, self.structure.frame, self.structure.paths
        rows = StayRows.stacked(sample, self.options, structure.landmarked)
        scores = frame.summaries.scores(rows.histories())
        fits = map(PoissonFit, self.parameters.reshape(self.prior_sd.shape), self.prior_sd)
        return rows, (
            Hazard(
                structure.of(reference, scores, rows.landmark, rows.earlier, rows.spells),
                rows.moves(to, frame.cuts, reference, paths, structure.landmarked),
                fit,
            )
            for to, (reference, fit) in enumerate(zip(self.references, fits, strict=True), start=1)
        )

    def _moves(self) -> dict[str, float]:
        """The count of each move that the model allows."""
        names, repeating = self.design.states, self.structure.paths.repeating + 1
        return {
            f"{names[origin]} → {names[to]}": float(count)
            for (origin, to), count in np.ndenumerate(self.transitions)
            if to and (origin != to or to in repeating)
        }

    def _findings(self) -> Iterator[str]:
        design = self.design
        yield f"States: {listing(design.states)}. A patient's state is their latest event."
        if once := [each.label for each in design.events if each.most <= 1]:
            yield f"Nobody had {listing(once, 'or')} twice, so the model lets none happen again."
        moves = self._moves().items()
        if few := [f"{name} ({count:,.0f})" for name, count in moves if count < FEW_MOVES]:
            yield (
                f"Seldom seen: {listing(few)}. Each is shrunk towards the other moves into the "
                "same state, and its chance is uncertain."
            )
        if design.markers:
            yield (
                "Markers are read at the landmark. The model has learnt how their meaning fades, "
                "and assumes no future values."
            )


def _still_needed(feature: Feature, sample: Sample, landmarked: bool) -> bool:
    """The path holds the events; only how busy the past was is left to the landmark's history."""
    design = sample.design
    stream = feature.predictor - len(design.baseline) - len(design.markers)
    if stream >= 0:
        return feature.sort in ("count", "activity") and design.events[stream].most > 1
    return landmarked or feature.sort not in CLOCKS
