"""The weights that minimise the cross-validated Brier score, shrunk towards equal."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dynpred_core.arrays import Floats, Ints, just_after, weighted_quantile
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.errors import FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.predict.risks import incidence_in_chunks
from dynpred_core.numerics.censoring import LifeTable

FOLDS = 8
LANDMARKS = 6
MOST_PATIENTS = 5_000  # scored; more would not move the weights
# The prior sd of a weight about an equal share.
WEIGHT_SD = 0.5


@dataclass(frozen=True, eq=False)
class Holdout:
    """The held-out questions that the members are judged on: N rows of patient and landmark."""

    folds: Ints  # (n,)
    patient: Ints  # (N,)
    landmark: Floats  # (N,)
    horizon: Floats  # (N,)
    outcome: Floats  # (N,) 1 if the target event came by the horizon
    weight: Floats  # (N,) the patient's own, over the chance that the outcome is known
    cause: int | None  # its position among the causes, from 1
    repeats: float  # how many windows one stretch of follow-up is counted in

    @classmethod
    def plan(
        cls, sample: Sample, landmarks: Floats | None, window: float, cause: int | None, seed: int
    ) -> Self:
        time, order = sample.follow_up.exit, sample.cohort.content_order()
        # Outcomes are too thinly known in the last stretch of follow-up to judge by.
        end = float(weighted_quantile(time, sample.weights, 0.93)) * 0.999
        first = sample.design.first_landmark
        starts = np.linspace(first, max(end - window, first + (end - first) / 3), LANDMARKS)
        if landmarks is not None:
            starts = np.unique(np.append(starts, landmarks[landmarks < end]).round(9))
        scored = np.sort(order[:: -(-len(order) // MOST_PATIENTS)])
        parts = []
        for start in starts:
            rows, horizon = (
                scored[sample.follow_up.followed_past(start)[scored]],
                min(start + window, end),
            )
            status, own = sample.follow_up.cause[rows], sample.weights[rows]
            known = LifeTable.of(time[rows], status, own).censoring_weights(horizon)
            target = status > 0 if cause is None else status == cause
            outcome = target & (time[rows] <= just_after(horizon))
            parts.append(np.broadcast_arrays(rows, start, horizon, outcome, own * known))
        patient, landmark, horizon_of, outcomes, weight = map(
            np.concatenate, zip(*parts, strict=True)
        )
        repeats = max(len(starts) * window / (starts[-1] + window), 1)
        folds = deal_folds(order, FOLDS, seed)
        return cls(folds, patient, landmark, horizon_of, outcomes * 1.0, weight, cause, repeats)

    def held_out_risks(self, member: AnyModel, sample: Sample) -> Floats:
        """(N,) each row's risk from the member refitted without that patient's fold.

        A fold is a weight vector, as a resample is: the member's tuning stays as it was.
        """
        parameters = member.refitter(sample)(
            sample.weights * (self.folds != np.arange(FOLDS)[:, None])
        )
        if not np.isfinite(parameters).all():
            raise FitError("It could not be refitted in cross-validation.")
        if not (just_after(member.last_time(self.landmark)) >= self.horizon).all():
            raise FitError("Its range does not cover the ensemble's landmarks and window.")
        risks = np.empty(len(self.patient))
        for fold, fitted in enumerate(parameters):
            rows = self.folds[self.patient] == fold
            histories = sample.histories.until(self.patient[rows], self.landmark[rows])
            incidence = incidence_in_chunks(
                member, histories, self.horizon[rows, None], fitted[None]
            )
            by_cause = incidence[0, :, 0]
            risks[rows] = by_cause.sum(1) if self.cause is None else by_cause[:, self.cause - 1]
        if not np.isfinite(risks).all():
            raise FitError("Its risk could not be computed for some held-out patients.")
        return risks

    def brier(self, risks: Floats) -> Floats:
        """Of held-out risks (..., N)."""
        return np.asarray((risks - self.outcome) ** 2 @ self.weight / self.weight.sum())

    def best_mix(self, risks: Floats) -> Floats:
        """(M,) weights on the simplex for the members' held-out risks (M, N).

        This is least squares with a normal prior about equal weights, so the pull towards equal
        fades as the cohort grows.
        """
        from scipy.optimize import nnls

        count, root = len(risks), np.sqrt(self.weight / self.repeats)
        shrinkage = np.sqrt(self.brier(risks).min() + 1e-6) / WEIGHT_SD
        errors = np.vstack(
            [((risks - self.outcome) * root).T, shrinkage * (np.eye(count) - 1 / count)]
        )
        # Minimising |errors @ w| on the simplex is this non-negative problem, rescaled.
        triangle = np.linalg.qr(errors / np.linalg.norm(errors), mode="r")
        weights = nnls(np.vstack([triangle, np.ones(count)]), np.append(np.zeros(count), 1))[0]
        return np.asarray(weights / weights.sum())

    def resampled_mixes(self, risks: Floats, factors: Floats) -> Floats:
        """(R, M) the best mix when the patients' weights are multiplied by `factors` (R, n)."""
        trials = (replace(self, weight=self.weight * each[self.patient]) for each in factors)
        # No member leaves altogether, or a replicate would end before the ensemble's range does.
        return np.maximum([holdout.best_mix(risks) for holdout in trials], 1e-6)
