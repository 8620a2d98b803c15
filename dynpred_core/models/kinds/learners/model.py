"""What the learners share: a hazard that is a learnt multiple of the cohort's own."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Generic, Self, TypeVar

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.history import Histories
from dynpred_core.models.contract import Model
from dynpred_core.models.design.summaries import HABITS, predictor_labels
from dynpred_core.models.inference.terms import plain_table
from dynpred_core.models.kinds.learners.calibration import Calibration
from dynpred_core.models.kinds.learners.frame import Frame
from dynpred_core.models.kinds.learners.options import LearnerOptions
from dynpred_core.models.kinds.learners.rows import LandmarkRows

OptionsT = TypeVar("OptionsT", bound=LearnerOptions)

ROWS_TO_MEASURE = 400
# Past this share of the variance in log hazard, a model leans on how patients were tested.
LEANING = 0.1


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Learner(Model[OptionsT], Generic[OptionsT]):
    frame: Frame
    calibrations: tuple[Calibration, ...]  # by cause
    influence: dict[str, float]  # of each predictor: the sd of what it adds to the log hazard

    @abstractmethod
    def raw_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        """`log_ratios` before calibration."""

    def log_ratios(
        self, scores: Floats, landmark: Floats, pieces: int, parameters: Floats
    ) -> Floats:
        """(K, R, n, pieces) against the reference hazards, in the leading pieces."""
        raw = self.raw_ratios(scores, landmark, pieces, parameters)
        waves = Calibration.waves(self.frame, landmark)[..., :pieces]
        return np.array([own.of(x, waves) for own, x in zip(self.calibrations, raw, strict=True)])

    def incidence(self, histories: Histories, times: Floats, parameters: Floats) -> Floats:
        frame, landmark = self.frame, histories.landmark
        furthest = (times[:, -1] - landmark).max(initial=0)
        pieces = int(np.clip(np.searchsorted(frame.cuts, furthest), 1, frame.pieces))
        ratios = self.log_ratios(frame.summaries.scores(histories), landmark, pieces, parameters)
        return frame.reference.incidence(frame.edges(landmark)[:, : pieces + 1], ratios, times)

    def summary(self, details: bool = False) -> pd.DataFrame:
        """Each predictor's influence. `shapes` has the curves themselves."""
        return plain_table("influence", self.influence, details)

    def described(self, rows: LandmarkRows, scores: Floats) -> Self:
        """With each predictor's influence, and a note if it leans on how patients were tested."""
        share = np.cumsum(rows.weight) / rows.weight.sum()
        chosen = np.searchsorted(share, (np.arange(ROWS_TO_MEASURE) + 0.499) / ROWS_TO_MEASURE)
        summaries, landmark, scores = self.frame.summaries, rows.landmark[chosen], scores[chosen]
        pieces = max(int(np.searchsorted(self.frame.cuts, rows.window / 2)), 1)
        expected = self.frame.reference.between(self.frame.edges(landmark)).mean(1)[:, :pieces]

        def log_hazard(without: Ints) -> Floats:
            averaged = scores.copy()
            averaged[:, without] = 0
            ratios = self.log_ratios(averaged, landmark, pieces, self.parameters[None])[:, 0]
            return np.asarray(np.log(np.einsum("knj,kj->n", np.exp(ratios), expected + 1e-12)))

        whole = log_hazard(np.empty(0, dtype=int))
        owners = np.array([feature.predictor for feature in summaries.features])
        influence = {
            label: float(np.std(whole - log_hazard(np.flatnonzero(owners == at))))
            for at, label in enumerate(predictor_labels(self.design))
        }
        notes = ["Each effect's shape was learnt from the data, and shrunk as far as they allow."]
        if (
            np.var(whole - log_hazard(summaries.positions(*HABITS)))
            > LEANING * np.var(whole) + 1e-3
        ):
            notes.append(
                "It leans on whether, when and how often markers were measured. That reflects a "
                "clinic's habits too: validate it before using it elsewhere, or leave 'testing' "
                "out of its features."
            )
        ranked = dict(sorted(influence.items(), key=lambda item: -item[1]))
        return replace(self, influence=ranked, notes=tuple(notes))
