"""Fitting, testing and weighting the members. A costly one is tried on a sample first."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dynpred_core.arrays import Bools, Floats
from dynpred_core.cohort.causes import cause_code, offered
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError, DynPredError, FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.kinds.ensemble.members import EnsembleOptions, member_specs, place_of
from dynpred_core.models.kinds.ensemble.stacking import Holdout
from dynpred_core.models.registry import Spec, model_class
from dynpred_core.progress import Progress, between, silent

# A member with less weight is dropped, so that it costs no time when predicting.
LEAST_WEIGHT = 0.02
# A trial has at least this many patients and events. It is held if the cohort is much larger.
TRIAL_PATIENTS, TRIAL_EVENTS, WORTH_A_TRIAL = 250, 60, 2.5
DENSE = 100  # marker values a patient, past which visits count as dense
# One that passes is fitted to at most this many times the trial's patients. Its few parameters are
# well known by then.
AFTER_TRIAL = 8
TRIAL_ROWS = 3_000  # that it is judged on
PASS_MARK = 0.12  # the weight that it must earn beside the members so far


def select_members(
    sample: Sample, options: EnsembleOptions, progress: Progress
) -> tuple[dict[str, AnyModel], Floats, list[str]]:
    """The members that could be fitted, their weights, and notes on the others."""
    holdout, specs = _aimed(sample, options)
    places = {name: place_of(spec.kind, options) for name, spec in specs.items()}
    members: dict[str, AnyModel] = {}
    risks: list[Floats] = []
    shares: list[float] = []
    notes, outclassed = [], []
    for done, name in enumerate(sorted(specs, key=lambda name: places[name].on_trial)):
        doing = f"Fitting and testing {name}"
        stage = between(progress, done / len(specs), (done + 1) / len(specs), doing)
        size, share = len(sample), places[name].share
        try:
            stage(0.0, doing)
            candidate = _Candidate.prepare(specs[name], sample)
            if not places[name].with_dense_visits and _density(candidate.sample) > 1:
                notes.append(
                    f"{name} was left out, since it is slow with so many visits a patient."
                )
                continue
            if places[name].on_trial and members and (trial := _trial_size(candidate.sample)):
                if not candidate.passes(trial, holdout, risks, [*shares, share]):
                    outclassed.append(name)
                    continue
                size = AFTER_TRIAL * trial
            member = candidate.fit(size, stage)
            if options.mix is None:
                risks.append(candidate.held_out_risks(member, holdout))
            members[name] = member
            shares.append(share)
        except DynPredError as error:
            notes.append(f"{name} was left out. {error}")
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


@dataclass(frozen=True, eq=False)
class _Candidate:
    spec: Spec
    sample: Sample  # everyone, in this member's design
    notes: tuple[str, ...]

    @classmethod
    def prepare(cls, spec: Spec, sample: Sample) -> Self:
        kind = model_class(spec.kind)
        return cls(spec, *kind.prepared(sample.cohort, spec.options, sample.frequency))

    def fit(self, size: int, progress: Progress) -> AnyModel:
        """To at most `size` patients."""
        part = part_of(self.sample, size)[1]
        return model_class(self.spec.kind).fit_sample(part, self.spec.options, self.notes, progress)

    def held_out_risks(self, member: AnyModel, holdout: Holdout) -> Floats:
        """(N, H) each from a fit that did not see that patient."""
        seen, part = part_of(self.sample, member.training.patients)
        folds, (own, refitted) = np.zeros(len(seen), dtype=np.int64), member.held_out(part)
        folds[seen] = own + 1
        return holdout.risks(member, self.sample, folds, np.vstack([member.parameters, refitted]))

    def passes(
        self, size: int, holdout: Holdout, rivals: list[Floats], shares: list[float]
    ) -> bool:
        """Whether its fit to `size` patients earns a weight among the other patients."""
        member, seen = self.fit(size, silent), part_of(self.sample, size)[0]
        rows = np.flatnonzero(~seen[holdout.patient])
        rows = rows[:: -(-len(rows) // TRIAL_ROWS)]
        test, folds = holdout.take(rows), np.zeros(len(seen), dtype=np.int64)
        own = test.risks(member, self.sample, folds, member.parameters[None])
        risks = np.array([*(each[rows] for each in rivals), own])
        return bool(test.best_mix(risks, np.array(shares))[-1] >= PASS_MARK)


def part_of(sample: Sample, size: int) -> tuple[Bools, Sample]:
    """At most `size` patients, spread evenly over the outcomes: who they are, and their sample."""
    if size >= len(sample):
        return np.ones(len(sample), dtype=bool), sample
    chosen = np.zeros(len(sample), dtype=bool)
    chosen[sample.cohort.content_order()[np.linspace(0, len(sample) - 1, size).astype(int)]] = True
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
