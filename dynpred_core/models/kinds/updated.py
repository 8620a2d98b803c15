"""A model of any kind, with its hazards recalibrated to another site.

h'_k(t | history) = h_k(t | history) exp(a_k + (b_k - 1) η_k), where η_k is the log of the original
hazard over the window, less its mean at that site and landmark. See `docs/methods/transport.md`.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Literal, NoReturn, Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.history import Histories
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.design.preparation import Weights
from dynpred_core.models.inference.terms import SUMMARY_COLUMNS, Term, term_table
from dynpred_core.models.inference.training import Training
from dynpred_core.models.options import About, Options
from dynpred_core.models.predict.risks import incidence_in_chunks
from dynpred_core.models.registry import Models
from dynpred_core.progress import Progress

Method = Literal["auto", "level", "slope"]
Change = Literal["none", "level", "slope"]

STEPS = 16  # with several causes: within each step, they share the hazard as they share the risk
FURTHEST = 5.0  # bounds η, since a Cox-type hazard can be exactly 0 in a window

ABOUT = About(
    kind="updated",
    title="Updated to another site",
    short_title="Updated",
    description="Another model's risks, recalibrated to the outcomes at one site.",
    separates_causes=True,
)


@dataclass(frozen=True, kw_only=True)
class UpdateOptions(Options):
    method: Method = "auto"
    window: float | None = None  # once fitted, in the original's time unit


@dataclass(frozen=True, eq=False)
class Centres:
    """The mean log hazard at the site, by landmark."""

    window: float  # in the model's time
    landmarks: Floats  # (L,)
    means: Floats  # (G, L) for each cause, or for all together

    def ends(self, model: AnyModel, landmark: Floats) -> Floats:
        end = np.minimum(landmark + self.window, model.last_time(landmark))
        return np.asarray(np.fmax(end, landmark))

    def relative(self, log_hazard: Floats, landmark: Floats) -> Floats:
        """η from log hazards (..., n, G)."""
        means = np.column_stack([np.interp(landmark, self.landmarks, row) for row in self.means])
        return np.asarray(np.clip(log_hazard - means, -FURTHEST, FURTHEST))


class _Abouts:
    """The class speaks for any update, and a model for its own original."""

    def __get__(self, model: "Updated | None", owner: type) -> About:
        return ABOUT if model is None else model.own_about


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Updated(Model[UpdateOptions]):
    """Its parameters are the original's, then each a, then each b - 1."""

    about: ClassVar[About] = _Abouts()  # type: ignore[assignment]
    options_type: ClassVar[type[Options]] = UpdateOptions

    members: Models  # the original alone
    site: Training  # of the patients that it was updated on
    change: Change
    centres: Centres
    covariance: Floats  # of each a, then each b - 1

    @property
    def original(self) -> AnyModel:
        return next(iter(self.members.by_name.values()))

    @cached_property
    def own_about(self) -> About:
        """Risks only: the original's marker paths and events know nothing of the site."""
        about = self.original.about
        return About(
            kind=ABOUT.kind,
            title=f"{about.title}, updated to {self.site.title}",
            short_title=f"Updated {about.short_title}",
            description=f"{about.description} Its risks are recalibrated to another site.",
            markers=about.markers,
            events=about.events,
            markers_at_entry=about.markers_at_entry,
            has_grid=about.has_grid,
            separates_causes=about.separates_causes,
        )

    @property
    def causes(self) -> dict[int, str]:
        return self.original.causes

    @property
    def groups(self) -> list[str]:
        """The outcomes that each have a level and a slope."""
        several = len(self.centres.means) > 1
        return list(self.causes.values()) if several else [self.design.outcome]

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        groups, landmark = len(self.groups), histories.landmark
        own, level, gain = np.split(parameters, [-2 * groups, -groups], axis=1)
        log_ratio = level[:, None]
        if self.change == "slope":
            ends = self.centres.ends(self.original, landmark)
            spent = cumulative_hazards(self.original, histories, ends[:, None], own)[:, :, 0]
            relative = self.centres.relative(log_rates(spent, ends - landmark, groups), landmark)
            log_ratio = log_ratio + gain[:, None] * relative
        steps, asked = _hazard_steps(self.original, histories, times, own)
        steps = steps * np.exp(log_ratio)[:, :, None]
        total = steps.sum(-1, keepdims=True)
        drop = np.exp(total - np.cumsum(total, axis=2)) * -np.expm1(-total)
        return _at(np.cumsum(drop * steps / np.maximum(total, 1e-300), axis=2), asked)

    def summary(self, details: bool = False) -> pd.DataFrame:
        """The levels, as log hazard ratios against the original, and the slopes."""

        def terms(parameters: Floats) -> list[Term]:
            levels, gains = np.split(parameters.T, 2)
            label, parts = "This site against the original", self.groups
            found = [
                Term(k, "level", a, "hazard", label) for k, a in zip(parts, levels, strict=True)
            ]
            slopes = [Term(k, "slope", 1 + gain) for k, gain in zip(parts, gains, strict=True)]
            return found + slopes * (self.change == "slope")

        table = term_table(terms, self.parameters[-len(self.covariance) :], self.covariance)
        return table if details else table[SUMMARY_COLUMNS]

    def saw(self, cohort: Cohort) -> bool:
        return self.original.saw(cohort) or self.site.saw(cohort, self.design)

    def coarsened(self) -> Self:
        return replace(self, members=Models({"original": self.original.coarsened()}))

    def last_time(self, landmark: Floats) -> Floats:
        return self.original.last_time(landmark)

    def range_in_words(self) -> str:
        return self.original.range_in_words()

    def fixed_landmarks(self, cohort: Cohort) -> Floats:
        return self.original.fixed_landmarks(cohort)

    @classmethod
    def estimate(cls, sample: Sample, options: UpdateOptions, progress: Progress) -> Self:
        raise DataError("An updated model is made from a fitted one: use update(model, cohort).")

    def training_sample(self, cohort: Cohort, weights: Weights = None) -> NoReturn:
        raise DataError("An updated model cannot be refitted. Bootstrap the original, then update.")

    def refitter(self, sample: Sample) -> NoReturn:
        self.training_sample(sample.cohort)


def cumulative_hazards(
    model: AnyModel, histories: Histories, times: Floats, parameters: Floats
) -> Floats:
    """(R, n, T, K) the cause-specific hazards that give the model's risks."""
    steps, asked = _hazard_steps(model, histories, times, parameters)
    return _at(np.cumsum(steps, axis=2), asked)


def grouped(by_cause: Floats, groups: int) -> Floats:
    return by_cause if groups > 1 else by_cause.sum(-1, keepdims=True)


def log_rates(hazards: Floats, lengths: Floats, groups: int) -> Floats:
    """(..., n, G) from cumulative hazards (..., n, K) over windows of these lengths (n,)."""
    return np.log(np.maximum(grouped(hazards, groups), 1e-12) / np.maximum(lengths, 1e-12)[:, None])


def _hazard_steps(
    model: AnyModel, histories: Histories, times: Floats, parameters: Floats
) -> tuple[Floats, Ints]:
    """The hazards (R, n, S, K) between the points of a grid, and each time's place (n, T) in it."""
    start = histories.landmark[:, None]
    even = np.arange(1, STEPS if model.causes else 1) / STEPS
    points = np.hstack([times, start + (times[:, -1:] - start) * even])
    order = np.argsort(points, axis=1, kind="stable")
    risks = incidence_in_chunks(model, histories, np.take_along_axis(points, order, 1), parameters)
    rises = np.maximum(np.diff(risks, axis=2, prepend=0), 0)
    total = rises.sum(-1, keepdims=True)
    spent = -np.log1p(-np.minimum(np.cumsum(total, axis=2), 1 - 1e-12))
    steps = np.diff(spent, axis=2, prepend=0) * rises / np.maximum(total, 1e-300)
    return steps, np.argsort(order, axis=1)[:, : times.shape[1]]


def _at(values: Floats, places: Ints) -> Floats:
    return np.take_along_axis(values, places[None, :, :, None], 2)
