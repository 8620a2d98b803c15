"""The weights that minimise the cross-validated Brier score, shrunk towards prior shares."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from dynpred_core.arrays import Bools, Floats, Ints, just_after, weighted_quantile
from dynpred_core.errors import FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Sample
from dynpred_core.models.predict.risks import incidence_in_chunks

LANDMARKS = 5
# The horizons, as multiples of the window, and how much each counts.
HORIZONS, HORIZON_SHARES = np.array([1 / 3, 1, 2.5]), np.array([0.25, 0.5, 0.25])
MOST_ROWS = 12_000  # scored; more would not move the weights
# The prior sd of a weight about its prior share.
WEIGHT_SD = 0.4


@dataclass(frozen=True, eq=False)
class Holdout:
    """What the members are judged on: N rows of patient and landmark, each at H horizons."""

    patient: Ints  # (N,)
    landmark: Floats  # (N,)
    horizon: Floats  # (N, H)
    outcome: Floats  # (N, H) 1 if the target event came by the horizon
    weight: Floats  # (N, H) summing to the number of patients that the rows are worth
    cause: int | None  # its position among the causes, from 1

    @classmethod
    def plan(cls, sample: Sample, asked: Floats, window: float, cause: int | None) -> Self:
        """Landmarks that were asked for count as much as all the usual ones together."""
        follow_up, first = sample.follow_up, sample.design.first_landmark
        # Outcomes are too thinly known in the last stretch of follow-up to judge by.
        end = float(weighted_quantile(follow_up.exit, sample.weights, 0.93)) * 0.999
        usual = np.linspace(first, max(end - window, first + (end - first) / 3), LANDMARKS)
        asked = np.unique(asked[asked < end])
        shares = [np.full(len(each), 1 / max(len(each), 1)) for each in (usual, asked)]
        starts, place = np.unique(np.append(usual, asked).round(12), return_inverse=True)
        share = np.bincount(place, np.concatenate(shares))
        order = sample.cohort.content_order
        every = -(-sum(follow_up.followed_past(start).sum() for start in starts) // MOST_ROWS)
        parts: list[list[Any]] = []
        for at, start in enumerate(starts):
            rows = order[follow_up.followed_past(start)[order]]
            if not len(rows):
                continue
            group = follow_up.take(rows)
            # Under late entry, those who are at risk now may all have left long before the end.
            last = min(end, max(float(weighted_quantile(group.exit, group.weight, 0.97)), start))
            horizon = np.minimum(start + window * HORIZONS, last)
            table = replace(group, entry=np.zeros(len(rows))).life_table()
            known = np.column_stack([table.censoring_weights(each) for each in horizon])
            target = group.had_event if cause is None else group.cause == cause
            outcome = target[:, None] & (group.exit[:, None] <= just_after(horizon))
            weight = known * group.weight[:, None] * HORIZON_SHARES * share[at] / share.sum()
            kept = slice(at % every, None, every)
            times = np.full(len(rows), start), np.tile(horizon, (len(rows), 1))
            parts.append([each[kept] for each in (rows, *times, outcome * 1.0, weight)])
        columns: list[Any] = [np.concatenate(each) for each in zip(*parts, strict=True)]
        patient, landmark, horizons, outcomes, weights = columns
        # Windows that do not overlap are separate evidence; those that do, repeat it.
        apart = min((starts[-1] - starts[0] + window) / window, len(starts))
        return cls(patient, landmark, horizons, outcomes, weights * apart, cause)

    def take(self, rows: Bools | Ints) -> Self:
        floats = (self.landmark, self.horizon, self.outcome, self.weight)
        landmark, horizon, outcome, weight = (each[rows] for each in floats)
        return type(self)(self.patient[rows], landmark, horizon, outcome, weight, self.cause)

    def risks(self, member: AnyModel, sample: Sample, folds: Ints, parameters: Floats) -> Floats:
        """(N, H) under the parameters (F, P) of each patient's fold (n,)."""
        if not np.isfinite(parameters).all():
            raise FitError("It could not be refitted in cross-validation.")
        risks = np.empty(self.horizon.shape)
        for fold in np.unique(folds[self.patient]):
            rows = folds[self.patient] == fold
            risks[rows] = self.take(rows)._risks(member, sample, parameters[fold])
        return risks

    def _risks(self, member: AnyModel, sample: Sample, parameters: Floats) -> Floats:
        """NaN at a horizon past the window that is also past the member's range."""
        reach = member.last_time(self.landmark)[:, None]
        served = just_after(reach) >= self.horizon
        if not served[:, HORIZONS <= 1].all():
            raise FitError("Its range does not cover the ensemble's landmarks and window.")
        histories = sample.histories.until(self.patient, self.landmark)
        times = np.minimum(self.horizon, reach)
        incidence = incidence_in_chunks(member, histories, times, parameters[None])[0]
        risks = incidence.sum(-1) if self.cause is None else incidence[..., self.cause - 1]
        if not np.isfinite(risks).all():
            raise FitError("Its risk could not be computed for some held-out patients.")
        return np.where(served, risks, np.nan)

    def brier(self, risks: Floats) -> Floats:
        """(M,) of the members' risks (M, N, H)."""
        errors = _carried_on(risks) - self.outcome
        return np.asarray((errors**2 * self.weight).sum((1, 2)) / self.weight.sum())

    def best_mix(self, risks: Floats, shares: Floats) -> Floats:
        """(M,) weights on the simplex for the members' risks (M, N, H).

        This is least squares with a normal prior about `shares`, so their pull fades as the cohort
        grows.
        """
        from scipy.optimize import nnls

        count, shrinkage = len(risks), np.sqrt(self.brier(risks).min() + 1e-6) / WEIGHT_SD
        misses = ((_carried_on(risks) - self.outcome) * np.sqrt(self.weight)).reshape(count, -1)
        errors = np.vstack([misses.T, shrinkage * (np.eye(count) - shares[:, None] / shares.sum())])
        # Minimising |errors @ w| on the simplex is this non-negative problem, rescaled.
        triangle = np.linalg.qr(errors / np.linalg.norm(errors), mode="r")
        weights = nnls(np.vstack([triangle, np.ones(count)]), np.append(np.zeros(count), 1))[0]
        return np.asarray(weights / weights.sum())


def _carried_on(risks: Floats) -> Floats:
    """Past its range a member's curve goes on as the others' do, much as it will in the mix."""
    reaching = ~np.isnan(risks[..., -1])
    if reaching.all():
        return risks
    window, beyond = (
        np.where(reaching, risks[..., at], 0).sum(0) / np.maximum(reaching.sum(0), 1)
        for at in (-2, -1)
    )
    further = (beyond - window) / np.maximum(1 - window, 1e-9)
    carried = risks[..., -2] + (1 - risks[..., -2]) * further
    return np.where(np.isnan(risks), carried[..., None], risks)
