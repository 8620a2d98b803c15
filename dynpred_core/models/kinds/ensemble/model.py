"""The ensemble as a model."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats
from dynpred_core.cohort.folds import resample_randoms
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import duration
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.design.encoding import Design, Sample
from dynpred_core.models.inference.maximum import Refit
from dynpred_core.models.inference.terms import plain_table
from dynpred_core.models.kinds.ensemble.members import EnsembleOptions
from dynpred_core.models.kinds.ensemble.mixing import mix_curves
from dynpred_core.models.kinds.ensemble.selection import member_range, part_of, select_members
from dynpred_core.models.options import About, Options
from dynpred_core.models.registry import Models
from dynpred_core.progress import Progress

STANDBY_WEIGHT = 1e-9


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
        every_column=True,
        mixes=True,
    )
    options_type: ClassVar[type[Options]] = EnsembleOptions

    members: Models  # those with a weight
    weights: dict[str, float]  # of every member that could be fitted

    @classmethod
    def estimate(cls, sample: Sample, options: EnsembleOptions, progress: Progress) -> Self:
        members, mix, notes = select_members(sample, options, progress)
        weights = dict(zip(members, (mix / mix.sum()).tolist(), strict=True))
        kept = {name: member for name, member in members.items() if weights[name] > 0}
        shares = "; ".join(
            f"{name} {weights[name]:.0%}" for name in sorted(kept, key=lambda name: -weights[name])
        )
        design = Design.union([member.design for member in kept.values()])
        ahead = duration(design.window(options.window) * design.time_scale, design.time_unit)
        return cls(
            options=options,
            design=design,
            parameters=np.hstack(
                [*(each.parameters for each in kept.values()), *(weights[name] for name in kept)]
            ),
            notes=(f"The mix, for predicting about {ahead} ahead: {shares}.", *notes),
            members=Models(kept),
            weights=weights,
        )

    @property
    def causes(self) -> dict[int, str]:
        """Separate only if every member separates them."""
        return min((member.causes for member in self._members), key=len)

    def summary(self, details: bool = False) -> pd.DataFrame:
        """The members' weights, which have no standard errors."""
        return plain_table("weight", self.weights, details)

    def refitter(self, sample: Sample) -> Refit:
        """Each replicate is one member's, picked by weight, so that their disagreement counts."""
        members, order = self._members, sample.cohort.content_order
        parts = [part_of(sample.narrow(each.design), each.training.patients) for each in members]
        refits = [each.refitter(part) for each, (_, part) in zip(members, parts, strict=True)]
        ends = np.cumsum([0, *(len(each.parameters) for each in members)])
        mix, ranges = self.parameters[ends[-1] :], np.array([*map(member_range, members)])
        # Where the picked member's range ends, the chief of those that reach furthest takes over.
        standby = np.lexsort((-mix, -ranges))[0]

        def refit(weights: Floats) -> Floats:
            randoms = resample_randoms(order, weights, sample.weights, self.about.kind)
            picked = np.array([random.choice(len(mix), p=mix) for random in randoms])
            replicates = np.tile(self.parameters, (len(weights), 1))
            replicates[:, ends[-1] :] = np.eye(len(mix))[picked]
            replicates[ranges[picked] < ranges[standby], ends[-1] + standby] = STANDBY_WEIGHT
            for at, (seen, _) in enumerate(parts):
                if (rows := replicates[:, ends[-1] + at] > 0).any():
                    replicates[rows, ends[at] : ends[at + 1]] = refits[at](weights[rows][:, seen])
            return replicates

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
            used, rows = np.flatnonzero(weights[:, at]), np.flatnonzero(~np.isnan(reach[at]))
            if len(used) and len(rows):
                known = self.design.narrow(histories, member.design).take(rows)
                found = member.incidence(
                    known, np.minimum(grid, ends[at, :, None])[rows], own[used]
                )
                by_cause = found if self.causes else found.sum(-1, keepdims=True)
                curves[at][np.ix_(used, rows)] = by_cause
        asked = np.argsort(order, axis=1)[None, :, : times.shape[1], None]
        return np.take_along_axis(mix_curves(curves, weights, grid, reach), asked, 2)

    def coarsened(self) -> Self:
        members = {name: each.coarsened() for name, each in self.members.by_name.items()}
        return replace(self, members=Models(members))

    def last_time(self, landmark: Floats) -> Floats:
        return np.asarray(np.fmax.reduce([member.last_time(landmark) for member in self._members]))

    def range_in_words(self) -> str:
        return max(self._members, key=member_range).range_in_words()

    @property
    def _members(self) -> list[AnyModel]:
        return list(self.members.by_name.values())
