"""The ensemble as a model."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError, DynPredError, FitError
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.kinds.ensemble.members import EnsembleOptions, member_specs
from dynpred_core.models.kinds.ensemble.mixing import mix_curves
from dynpred_core.models.kinds.ensemble.stacking import Holdout
from dynpred_core.models.options import About, Options
from dynpred_core.models.registry import Models
from dynpred_core.progress import Progress, between

# A member with less weight is dropped, so that it costs no time when predicting.
LEAST_WEIGHT = 0.02


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Ensemble(Model[EnsembleOptions]):
    """Its parameters are its members', end to end, and then their weights."""

    about: ClassVar[About] = About(
        kind="ensemble",
        title="Best mix of models (ensemble)",
        short_title="Ensemble",
        description="Mixes the models that suit the cohort, each by how well it predicts patients "
        "that it has not seen.",
        markers="optional",
        events="optional",
        separates_causes=True,
        mixes=True,
    )
    options_type: ClassVar[type[Options]] = EnsembleOptions

    members: Models  # those with a weight
    weights: dict[str, float]  # of every member that could be fitted

    @classmethod
    def estimate(cls, sample: Sample, options: EnsembleOptions, progress: Progress) -> Self:
        scale = sample.design.time_scale
        window, holdout = _question(sample, options)
        cover = tuple(np.union1d(holdout.landmark * scale, options.landmarks or ()).tolist())
        specs = member_specs(options, sample.cohort)
        members, risks, notes = {}, [], []
        for done, (name, spec) in enumerate(specs.items()):
            doing = f"Fitting and testing {name}"
            stage = between(progress, done / len(specs), (done + 1) / len(specs), doing)
            try:
                aimed = spec.aimed_at(cover, window * scale, options.cause)
                member = aimed.fit(sample.cohort, sample.frequency, stage)
                if options.mix is None:
                    own = member.design.sample(sample.cohort, sample.frequency)
                    risks.append(holdout.held_out_risks(member, own))
                members[name] = member
            except DynPredError as error:
                notes.append(f"{name} was left out. {error}")
        if not members:
            raise FitError(" ".join(["No member of the ensemble could be fitted.", *notes]))
        if options.mix is None:
            mix = _without_slight(
                holdout.best_mix(np.array(risks)), members, holdout.brier(np.array(risks))
            )
        else:
            mix = np.array(options.mix)[[name in members for name in specs]]
        weights = dict(zip(members, (mix / mix.sum()).tolist(), strict=True))
        kept = {name: member for name, member in members.items() if weights[name] > 0}
        shares = "; ".join(
            f"{name} {weights[name]:.0%}" for name in sorted(kept, key=lambda name: -weights[name])
        )
        ahead = duration(window * scale, sample.design.time_unit)
        return cls(
            options=options,
            design=Design.union([member.design for member in kept.values()]),
            parameters=np.hstack(
                [*(each.parameters for each in kept.values()), *(weights[name] for name in kept)]
            ),
            notes=(f"The mix, for predicting {ahead} ahead: {shares}.", *notes),
            members=Models(kept),
            weights=weights,
        )

    @property
    def causes(self) -> dict[int, str]:
        """Separate only if every member separates them."""
        return min((member.causes for member in self._members), key=len)

    def summary(self, details: bool = False) -> pd.DataFrame:
        """The members' weights, which have no standard errors."""
        names, weights = list(self.weights), list(self.weights.values())
        rows = {
            "part": "weight",
            "term": names,
            "estimate": weights,
            "label": names,
            "scale": "plain",
        }
        return pd.DataFrame(rows).reindex(columns=super().summary(details).columns)

    def refitter(self, sample: Sample) -> Refit:
        """Each replicate also has its own mix: with it held fixed, the bands are too narrow."""
        members = [(each, sample.narrow(each.design)) for each in self._members]
        refits, mixer = [each.refitter(own) for each, own in members], None
        if self.options.mix is None:
            holdout = _question(sample, self.options)[1]
            risks = np.array([holdout.held_out_risks(each, own) for each, own in members])
            mixer = partial(holdout.resampled_mixes, risks)

        def refit(weights: Floats) -> Floats:
            given = np.tile(self.parameters[-len(refits) :], (len(weights), 1))
            mixes = mixer(weights / sample.weights) if mixer else given
            return np.hstack([*(each(weights) for each in refits), mixes])

        return refit

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        start = histories.landmark
        reach = np.array([member.last_time(start) for member in self._members])
        ends = np.clip(np.nan_to_num(reach), start, times[:, -1])
        points = np.hstack([times, ends[(ends < times[:, -1]).any(1)].T])
        order = np.argsort(points, axis=1, kind="stable")
        grid = np.take_along_axis(points, order, 1)
        curves = np.zeros((len(reach), len(parameters), *grid.shape, max(len(self.causes), 1)))
        splits = np.cumsum([len(member.parameters) for member in self._members])
        *by_member, weights = np.split(parameters, splits, axis=1)
        for at, (member, own) in enumerate(zip(self._members, by_member, strict=True)):
            if len(rows := np.flatnonzero(~np.isnan(reach[at]))):
                known = self.design.narrow(histories.take(rows), member.design)
                found = member.incidence(known, np.minimum(grid, ends[at, :, None])[rows], own)
                curves[at][:, rows] = found if self.causes else found.sum(-1, keepdims=True)
        asked = np.argsort(order, axis=1)[None, :, : times.shape[1], None]
        return np.take_along_axis(mix_curves(curves, weights, grid, reach), asked, 2)

    def last_time(self, landmark: Floats) -> Floats:
        return np.asarray(np.fmax.reduce([member.last_time(landmark) for member in self._members]))

    def range_in_words(self) -> str:
        return max(self._members, key=_range).range_in_words()

    @property
    def _members(self) -> list[AnyModel]:
        return list(self.members.by_name.values())


def _question(sample: Sample, options: EnsembleOptions) -> tuple[float, Holdout]:
    """The window, in the model's time, and the trial that judges the members at it."""
    scale = sample.design.time_scale
    window = sample.design.window(options.window)
    landmarks = None if options.landmarks is None else np.array(options.landmarks) / scale
    cause = _position(options.cause, sample)
    return window, Holdout.plan(sample, landmarks, window, cause, options.seed)


def _position(cause: int | None, sample: Sample) -> int | None:
    causes = sample.design.causes
    if cause is not None and cause not in causes:
        offered = ", ".join(f"{code} ({name})" for code, name in causes.items())
        raise DataError(f"No patient has cause {cause}. Choose from: {offered}.")
    return None if cause is None else list(causes).index(cause) + 1


def _range(member: AnyModel) -> float:
    return float(np.nan_to_num(member.last_time(np.zeros(1)))[0])


def _without_slight(mix: Floats, members: dict[str, AnyModel], brier: Floats) -> Floats:
    """Drop slight weights, but keep the best of the members that reach furthest."""
    kept = np.where(mix < LEAST_WEIGHT, 0, mix)
    ranges = np.array([_range(member) for member in members.values()])
    if ranges[kept > 0].max() < ranges.max():
        kept[np.lexsort((brier, -ranges))[0]] = LEAST_WEIGHT
    return kept
