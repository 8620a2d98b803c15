"""Updating a fitted model to the outcomes at another site: `docs/methods/transport.md`."""

from dataclasses import dataclass, replace
from typing import Self, get_args

import numpy as np
from scipy.special import chdtri

from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.causes import is_unnamed, same_cause, same_outcome
from dynpred_core.cohort.cohort import Cohort, check_cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import convert, duration
from dynpred_core.cohort.wording import counted, listing, number
from dynpred_core.errors import DataError, FitError
from dynpred_core.models.batch import Accepted, UnlikeTraining, check_batch, is_accepted
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.preparation import Weights
from dynpred_core.models.inference.training import Training
from dynpred_core.models.kinds.updated import (
    Centres,
    Change,
    Method,
    Updated,
    UpdateOptions,
    cumulative_hazards,
    grouped,
    log_rates,
)
from dynpred_core.models.options import check_question
from dynpred_core.models.outcome import check_outcome
from dynpred_core.models.registry import Models, Spec
from dynpred_core.numerics.optimise import maximise
from dynpred_core.numerics.prior import Prior
from dynpred_core.progress import Progress, silent

FEWEST_EVENTS = 10
MOST_LANDMARKS = 12
LEVEL_SD, SLOPE_SD = 2.0, 0.5  # faint priors, for a cause with hardly any events
SIGNIFICANCE = 0.05
ROWS_FOR_REPLICATES = 200


def update(
    model: AnyModel,
    cohort: Cohort,
    method: Method = "auto",
    *,
    window: float | None = None,
    accept: Accepted = False,
    seed: int = 0,
    progress: Progress = silent,
) -> Updated:
    """The model recalibrated to this cohort's outcomes, over `window` (in the cohort's unit).

    "level" multiplies each cause's hazard; "slope" also widens or narrows the differences between
    patients; "auto" makes the least change that the outcomes support. An update of an updated
    model starts again from its original.
    """
    model = original_of(model)
    check_cohort(cohort)
    if not model.design.causes:
        raise DataError("This model has no outcome to recalibrate: it learnt from no deaths.")
    cohort = cohort.ending_like(model.design.ending_types)
    if model.saw(cohort):
        raise DataError("The model was fitted to these very patients. Update it on new ones.")
    check_batch(model, cohort, accept)
    return Updating(model, method, window, accept, seed).fit(cohort, progress=progress)


def original_of(model: AnyModel) -> AnyModel:
    return model.original if isinstance(model, Updated) else model


class Updating(Spec):
    """An update that is yet to be made, so that `validate` can make it inside each fold."""

    original: AnyModel
    options: UpdateOptions
    accept: Accepted

    def __init__(
        self,
        model: AnyModel,
        method: Method = "auto",
        window: float | None = None,
        accept: Accepted = False,
        seed: int = 0,
    ) -> None:
        check_question(window, None)
        super().__init__(Updated.about.kind, method=method, window=window, seed=seed)
        object.__setattr__(self, "original", original_of(model))
        object.__setattr__(self, "accept", accept)

    def aimed_at(self, landmarks: tuple[float, ...], window: float, cause: int | None) -> Self:
        options, bare = self.options, replace(self.original, replicates=None)
        return type(self)(bare, options.method, options.window or window, self.accept, options.seed)

    def fit(self, cohort: Cohort, weights: Weights = None, progress: Progress = silent) -> Updated:
        model, design, options = self.original, self.original.design, self.options
        group = _groups_by_status(model, cohort, self.accept)
        cohort = cohort.where(cohort.follow_up.informative)
        window = design.window(getattr(model.options, "window", None))
        if options.window is not None:
            window = options.window / design.scale_of(cohort)
        progress(0.0, "Predicting for the site's patients")
        rows = _Rows.of(model, cohort, window, group)
        fits = {change: rows.fit(change) for change in get_args(Change)}
        change = _least_change(fits, rows.recorded) if options.method == "auto" else options.method
        # Where nothing is changed, the site's level is still only known so well.
        shifts = fits[change].shifts
        covariance = fits["level" if change == "none" else change].covariance
        if np.split(shifts, 2)[1][rows.events.sum(0).argmax()] <= -1:
            raise FitError(
                "Here the model ranks patients by chance or the wrong way round, which no update "
                "can mend. Check that the outcome and the predictors are coded as in training."
            )
        progress(0.5, "Finding the bands")
        replicates = rows.replicates(model, shifts, covariance, options.seed)
        site = Training.of_site(cohort, design)
        thin_from = min(model.training.thin_from, site.thin_from)
        layout = site.layout or model.training.layout
        updated = Updated(
            options=replace(options, window=window * design.time_scale),
            design=design,
            parameters=np.append(model.parameters, shifts),
            replicates=replicates,
            failed_replicates=model.failed_replicates,
            training=replace(model.training, validations=(), thin_from=thin_from, layout=layout),
            members=Models({"original": model}),
            site=site,
            change=change,
            centres=rows.centres,
            covariance=covariance,
        )
        progress(1.0, "Updated")
        return replace(updated, notes=(*_notes(updated, rows.recorded, cohort), *model.notes))


@dataclass(frozen=True, eq=False)
class _Fit:
    shifts: Floats  # each group's a, then each b - 1
    covariance: Floats
    log_likelihood: float


@dataclass(frozen=True, eq=False)
class _Rows:
    """N patients at landmarks, each followed for a window. G groups of causes."""

    histories: Histories
    times: Floats  # (N, 2) the end of follow-up within the window, and the window's end
    events: Floats  # (N, G)
    expected: Floats  # (N, G) by the original
    relative: Floats  # (N, G) η
    weights: Floats  # (N,) so that the rows hold as much information as the patients do
    centres: Centres
    recorded: Ints  # the groups that the site records

    @classmethod
    def of(cls, model: AnyModel, cohort: Cohort, window: float, group: dict[int, int]) -> Self:
        scale, follow_up = model.design.scale_of(cohort), cohort.follow_up
        patient, start = _landmarks(model, cohort, window * scale)
        end = np.minimum(start + window * scale, model.reach(cohort, start))
        patient, start, end = (each[end > just_after(start)] for each in (patient, start, end))
        exit, status = follow_up.exit[patient], follow_up.cause[patient]
        groups = 1 if set(group.values()) == {-1} else len(model.causes)
        events = np.zeros((len(patient), groups))
        for code, at in group.items():
            events[:, at] += (status == code) & (exit <= just_after(end))
        repeats = np.bincount(patient, events.sum(1), len(cohort))
        if (count := np.count_nonzero(repeats)) < FEWEST_EVENTS:
            raise DataError(
                f"An update needs at least {FEWEST_EVENTS} events within the model's range, and "
                f"this cohort has {count}. {model.limits_in_words()}"
            )
        # One event counts from several landmarks, and a sampled patient stands for several.
        cases = repeats * follow_up.weight
        weights = follow_up.weight[patient] * cases.sum() / (cases @ cases)
        histories = model.design.histories(cohort, patient, start)
        times = np.column_stack([np.minimum(exit, end), end]) / scale
        hazards = cumulative_hazards(model, histories, times, model.parameters[None])[0]
        log_hazard = log_rates(hazards[:, 1], (end - start) / scale, groups)
        centres = _centres(window, histories.landmark, log_hazard, weights)
        relative = centres.relative(log_hazard, histories.landmark)
        recorded = np.unique(np.arange(groups)[list(group.values())])
        expected = grouped(hazards[:, 0], groups)
        return cls(histories, times, events, expected, relative, weights, centres, recorded)

    def fit(self, change: Change) -> _Fit:
        """Poisson regression, with the original's cumulative hazard as the offset."""
        groups = self.events.shape[1]
        free = [*self.recorded, *(self.recorded + groups)[: groups * (change == "slope")]]
        shifts, covariance = np.zeros(2 * groups), np.zeros((2 * groups, 2 * groups))

        def likelihood(parameters: Floats) -> tuple[Floats, Floats]:
            shifts[free] = parameters
            log_ratio = self._log_ratio(shifts)
            fitted = self.expected * np.exp(log_ratio)
            residuals = self.events - fitted
            scores = np.hstack([residuals, residuals * self.relative])
            return (self.events * log_ratio - fitted).sum(1), scores[:, free]

        if change == "none":
            return _Fit(shifts, covariance, float(self.weights @ likelihood(shifts[free])[0]))
        prior = Prior.normal(len(free), np.repeat([LEVEL_SD, SLOPE_SD], groups)[free])
        found = maximise(likelihood, np.zeros(len(free)), self.weights, prior)
        shifts[free], covariance[np.ix_(free, free)] = found.parameters, found.covariance
        return _Fit(shifts, covariance, found.log_likelihood)

    def replicates(
        self, model: AnyModel, shifts: Floats, covariance: Floats, seed: int
    ) -> Floats | None:
        """Each of the original's, brought to the site's level, and with a draw of the update."""
        if model.replicates is None:
            return None
        random, groups = np.random.default_rng(seed), self.events.shape[1]
        drawn = random.multivariate_normal(shifts, covariance, len(model.replicates))
        order = np.lexsort((self.times[:, 0], self.expected.sum(1)))
        rows = order[:: -(-len(order) // ROWS_FOR_REPLICATES)]
        histories, times = self.histories.take(rows), self.times[rows]
        parameters = np.vstack([model.parameters, model.replicates])
        hazards = cumulative_hazards(model, histories, times, parameters)
        log_hazard = log_rates(hazards[:, :, 1], times[:, 1] - histories.landmark, groups)
        relative = self.centres.relative(log_hazard, histories.landmark)
        fitted = grouped(hazards[:, :, 0], groups) * np.exp(shifts[groups:] * relative)
        totals = np.log(np.maximum(self.weights[rows] @ fitted, 1e-12))
        drawn[:, self.recorded] -= np.clip(totals[1:] - totals[0], -3, 3)[:, self.recorded]
        return np.hstack([model.replicates, drawn])

    def _log_ratio(self, shifts: Floats) -> Floats:
        level, gain = np.split(shifts, 2)
        return np.asarray(level + gain * self.relative)


def _landmarks(model: AnyModel, cohort: Cohort, window: float) -> tuple[Ints, Floats]:
    """Each patient's entry and every half window after it, or else the model's own landmarks."""
    follow_up = cohort.follow_up
    if len(fixed := model.fixed_landmarks(cohort)):
        starts = np.tile(fixed[:, None], len(cohort))
    else:
        longest = min(follow_up.duration.max(initial=0), model.design.scale_of(cohort))
        step = max(window / 2, longest / MOST_LANDMARKS)
        starts = follow_up.entry + step * np.arange(MOST_LANDMARKS)[:, None]
    point, patient = np.nonzero(follow_up.followed_past(starts))
    return patient, starts[point, patient]


def _centres(window: float, landmark: Floats, log_hazard: Floats, weights: Floats) -> Centres:
    """Means in equal stretches of the landmarks; a hazard of 0 says nothing of the level."""
    place = (landmark - landmark.min()) / max(np.ptp(landmark), 1e-12) * (MOST_LANDMARKS - 1)
    stretch = np.unique(np.rint(place + 1e-6), return_inverse=True)[1]

    def means(values: Floats, weights: Floats) -> Floats:
        return np.bincount(stretch, weights * values) / np.bincount(stretch, weights)

    by_group = [means(each, weights * np.where(each > -15, 1, 1e-9)) for each in log_hazard.T]
    return Centres(window, means(landmark, weights), np.array(by_group))


def _least_change(fits: dict[str, _Fit], recorded: Ints) -> Change:
    """A closed test: any change at all, and then whether the level alone will do."""

    def rejected(simpler: str, terms: int) -> bool:
        gain = 2 * (fits["slope"].log_likelihood - fits[simpler].log_likelihood)
        return bool(gain > chdtri(terms * len(recorded), SIGNIFICANCE))

    return "none" if not rejected("none", 2) else "slope" if rejected("level", 1) else "level"


def outcome_doubt(model: AnyModel, cohort: Cohort) -> str | None:
    """As `check_outcome`, but causes that have no names go by their codes."""
    ours, theirs = model.design.causes, cohort.description.causes
    doubt = check_outcome(model, cohort.description, None)
    unnamed = len(ours) == len(theirs) and any(map(is_unnamed, [*ours.values(), *theirs.values()]))
    return None if unnamed else doubt


def _groups_by_status(model: AnyModel, cohort: Cohort, accept: Accepted) -> dict[int, int]:
    """For each of the site's causes, its position among the model's; -1 if they are pooled."""
    ours, theirs = model.design.causes, cohort.description.causes
    if (doubt := outcome_doubt(model, cohort)) and not is_accepted("outcome", accept):
        raise UnlikeTraining({"outcome": doubt})
    codes = {status: same_cause(status, theirs, ours) for status in theirs}
    matched = {k: list(ours).index(code) for k, code in codes.items() if code is not None}
    whole = same_outcome(ours.values(), theirs.values()) and len(matched) < len(theirs)
    whole |= len(theirs) == 1 and is_unnamed(*theirs.values())
    return matched if model.causes and matched and not whole else dict.fromkeys(theirs, -1)


def _notes(model: Updated, recorded: Ints, cohort: Cohort) -> list[str]:
    site, design = model.site, model.design
    window = convert(model.centres.window * design.time_scale, design.time_unit, cohort.time_unit)
    basis = (
        f"{site.title} ({counted(site.patients, 'patient')}, {counted(site.events, 'event')}), "
        f"looking {duration(window, cohort.time_unit)} ahead"
    )
    levels, gains = np.split(model.parameters[-len(model.covariance) :], 2)
    changes = [
        f"the hazard of {model.groups[at]} is multiplied by {number(np.exp(levels[at]))}"
        + f" for an average patient, with a slope of {1 + gains[at]:.2f}"
        * (model.change == "slope")
        for at in recorded
    ]
    notes = [f"Updated to {basis}: {'; '.join(changes)}."]
    if model.change == "none":
        notes = [f"No change is supported by {basis}. The risks are the original's."]
    if absent := [name for at, name in enumerate(model.groups) if at not in recorded]:
        notes.append(f"The site records no {listing(absent, 'or')}, whose hazard is unchanged.")
    return notes + ["It has no bands, since the original has none."] * (model.replicates is None)
