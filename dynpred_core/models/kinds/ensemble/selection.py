"""Fitting, testing and weighting the members. A costly one is tried on a sample first."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.causes import cause_code, offered
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError, DynPredError, FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.ensemble.members import (
    EnsembleOptions,
    Place,
    member_specs,
    place_of,
)
from dynpred_core.models.kinds.ensemble.stacking import Holdout
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.parallel import run_long_tasks
from dynpred_core.progress import Progress, between

# A member with less weight is dropped, so that it costs no time when predicting.
LEAST_WEIGHT = 0.02
# A trial has at least this many patients and events. It is held if the cohort is much larger.
TRIAL_PATIENTS, TRIAL_EVENTS, WORTH_A_TRIAL = 250, 60, 2.5
DENSE = 100  # marker values a patient, past which visits count as dense
# One that passes is fitted to at most this many times the trial's patients. Its few parameters are
# well known by then.
AFTER_TRIAL = 8
PASS_MARK = 0.12  # the weight that it must earn beside the members so far
FIRST_ROUND = 0.8  # of the progress bar; the rest is for those that pass


def select_members(
    sample: Sample, options: EnsembleOptions, progress: Progress
) -> tuple[dict[str, AnyModel], Floats, list[str]]:
    """The members that could be fitted, their weights, and notes on the others."""
    holdout, specs = _aimed(sample, options)
    places = {name: place_of(spec.kind, options) for name, spec in specs.items()}
    names = sorted(specs, key=lambda name: places[name].on_trial)
    scored = holdout if options.mix is None else None
    attempts = [
        partial(_attempt, name, specs[name], places[name], sample, scored) for name in names
    ]
    members: dict[str, AnyModel] = {}
    risks: list[Floats] = []
    shares: list[float] = []
    notes, outclassed = [], []
    first_round = list(run_long_tasks(attempts, between(progress, 0, FIRST_ROUND), ""))
    for done, (name, attempt, found) in enumerate(zip(names, attempts, first_round, strict=True)):
        if isinstance(found, _Trial):
            if members and not found.passes(holdout, risks, [*shares, places[name].share]):
                outclassed.append(name)
                continue
            ends = FIRST_ROUND + (1 - FIRST_ROUND) * np.array([done, done + 1]) / len(names)
            found = attempt(between(progress, *ends), size=AFTER_TRIAL * found.size)
        if isinstance(found, _Fitted):
            members[name] = found.member
            risks.append(found.risks)
            shares.append(places[name].share)
        else:
            notes.append(f"{name} was left out. {found}")
    if not members:
        raise FitError(" ".join(["No member of the ensemble could be fitted.", *notes]))
    if outclassed:
        notes.append(f"Tried on a sample, and left out as adding little: {listing(outclassed)}.")
    if options.mix is not None:
        return members, np.array(options.mix)[[name in members for name in specs]], notes
    mix = holdout.best_mix(np.array(risks), np.array(shares))
    return members, _without_slight(mix, members, holdout.brier(np.array(risks))), notes


def member_range(member: AnyModel) -> float:
    """How far it predicts from the earliest landmark."""
    first = np.array([member.design.first_landmark])
    return float(np.nan_to_num(member.last_time(first))[0])


class _Fitted(NamedTuple):
    member: AnyModel
    risks: Floats  # (N, H) each from a fit that did not see that patient


@dataclass(frozen=True, eq=False)
class _Trial:
    """A fit to `size` patients, by its risks at the other patients' rows."""

    size: int
    rows: Ints
    risks: Floats

    def passes(self, holdout: Holdout, rivals: list[Floats], shares: list[float]) -> bool:
        risks = np.array([*(each[self.rows] for each in rivals), self.risks])
        return bool(holdout.take(self.rows).best_mix(risks, np.array(shares))[-1] >= PASS_MARK)


def _attempt(
    name: str,
    spec: Spec,
    place: Place,
    everyone: Sample,
    holdout: Holdout | None,
    progress: Progress,
    size: int | None = None,
) -> _Fitted | _Trial | str:
    """A member's fit, to at most `size` patients; its trial, if one is due; or why it has neither.

    It needs nothing from the other members, so that they can all be fitted side by side.
    """
    kind, doing = model_class(spec.kind), f"Fitting and testing {name}"
    progress(0.0, doing)
    try:
        sample, notes = kind.prepared(everyone.cohort, spec.options, everyone.frequency)
        if not place.with_dense_visits and _density(sample) > 1:
            return "It is slow with so many visits a patient."
        trial = _trial_size(sample) if place.on_trial and size is None else None
        seen, part = part_of(sample, trial or size or len(sample))
        member = kind.fit_sample(part, spec.options, notes, between(progress, 0, 1, doing))
        if holdout is None:
            return _Fitted(member, np.empty(0))
        folds = np.zeros(len(sample), dtype=np.int64)
        if trial:
            rows = np.flatnonzero(~seen[holdout.patient])
            risks = holdout.take(rows).risks(member, sample, folds, member.parameters[None])
            return _Trial(trial, rows, risks)
        own, refitted = member.held_out(part)
        folds[seen] = own + 1
        parameters = np.vstack([member.parameters, refitted])
        return _Fitted(member, holdout.risks(member, sample, folds, parameters))
    except DynPredError as error:
        return str(error)


def part_of(sample: Sample, size: int) -> tuple[Bools, Sample]:
    """At most `size` patients, spread evenly over the outcomes: who they are, and their sample."""
    if size >= len(sample):
        return np.ones(len(sample), dtype=bool), sample
    chosen = np.zeros(len(sample), dtype=bool)
    chosen[sample.cohort.content_order[np.linspace(0, len(sample) - 1, size).astype(int)]] = True
    return chosen, sample.where(chosen)


def _density(sample: Sample) -> float:
    return float(sum(each.counts.mean() for each in sample.histories.markers) / DENSE)


def _trial_size(sample: Sample) -> int | None:
    """None if the cohort is too small for a trial to save time."""
    size = max(TRIAL_PATIENTS, TRIAL_EVENTS / sample.follow_up.had_event.mean())
    size = int(size / np.clip(_density(sample), 1, 3))
    return size if len(sample) > WORTH_A_TRIAL * size else None


def _aimed(sample: Sample, options: EnsembleOptions) -> tuple[Holdout, dict[str, Spec]]:
    """What the members will be judged on, and the members set up to answer it."""
    design, asked = sample.design, options.landmarks or ()
    scale, window = design.time_scale, design.window(options.window)
    cause = cause_code(options.cause, sample.cohort.description.causes)
    if cause is not None and cause not in design.causes:
        raise DataError(f"No patient has cause {cause}. Choose from: {offered(design.causes)}.")
    position = None if cause is None else list(design.causes).index(cause) + 1
    holdout = Holdout.plan(sample, np.array(asked) / scale, window, position)
    judged = tuple(np.union1d(holdout.landmark * scale, asked).tolist())
    return holdout, {
        name: spec.aimed_at(
            judged if model_class(spec.kind).about.has_grid else asked, window * scale, cause
        )
        for name, spec in member_specs(options, sample.cohort).items()
    }


def _without_slight(mix: Floats, members: dict[str, AnyModel], brier: Floats) -> Floats:
    """Drop slight weights, but keep the best of the members that reach furthest."""
    kept = np.where(mix < LEAST_WEIGHT, 0, mix)
    ranges = np.array([member_range(member) for member in members.values()])
    if ranges[kept > 0].max() < ranges.max():
        kept[np.lexsort((brier, -ranges))[0]] = LEAST_WEIGHT
    return kept
