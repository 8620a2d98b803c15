"""The folds' risks from one landmark, pooled so that they are scored once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation.held_out import FoldRisks
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.scores import Score
from dynpred_core.evaluation.splits import Scheme

# The true risk by id, from a landmark and a window on the scored cohort's clock.
Truth = Callable[[float, float], "pd.Series[float]"]


@dataclass(frozen=True, eq=False)
class HeldOutRisks:
    """Every model's risks at one landmark and horizon, for the same rows."""

    landmark: float
    horizon: float
    outcomes: Outcomes
    risks: Mapping[str, Floats | str]  # by model; text is the reason why it has none
    truth: Floats | None = None
    note: str = ""

    def where(self, chosen: Bools) -> "HeldOutRisks":
        risks = {
            k: risk if isinstance(risk, str) else risk[chosen] for k, risk in self.risks.items()
        }
        truth = None if self.truth is None else self.truth[chosen]
        outcomes = self.outcomes.where(chosen)
        return HeldOutRisks(self.landmark, self.horizon, outcomes, risks, truth, self.note)

    def scores(self, plan: Plan) -> dict[str, Score | str]:
        shortfall = plan.shortfall(self.outcomes, self.landmark, self.horizon)
        return {
            name: shortfall
            or (risk if isinstance(risk, str) else Score(self.outcomes, risk, self.truth))
            for name, risk in self.risks.items()
        }


@dataclass(frozen=True, eq=False)
class Pool:
    cohort: Cohort
    plan: Plan
    scheme: Scheme
    landmark: float
    folds: Mapping[str, Sequence[FoldRisks]]  # by model, then fold
    rows: Ints  # (n,) positions in the cohort
    fold: Ints  # (n,) from 1

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        plan: Plan,
        scheme: Scheme,
        landmark: float,
        folds: Mapping[str, Sequence[FoldRisks]],
    ) -> Self:
        rows = [np.flatnonzero(held & plan.at_risk(cohort, landmark)) for held in scheme.held]
        fold = np.arange(1, len(rows) + 1).repeat([len(each) for each in rows])
        return cls(cohort, plan, scheme, landmark, folds, np.concatenate(rows), fold)

    def at_horizon(self, horizon: int, truth: Truth | None) -> HeldOutRisks:
        cohort, rows, length = self.cohort, self.rows, self.plan.horizons[horizon]
        start, span = self.plan.on_clock(cohort, self.landmark), self.plan.on_clock(cohort, length)
        scored, cause = cohort.follow_up.take(rows), self.plan.cause
        outcomes = Outcomes(
            scored.exit, scored.cause, start + span, cause, rows, len(cohort), scored.weight
        )
        risks = {
            name: self._failure(name, horizon) or self._risk(name, horizon) for name in self.folds
        }
        known = None if truth is None else _true_risks(truth(start, span), cohort.ids[rows])
        held_out = HeldOutRisks(self.landmark, length, outcomes, risks, known)
        missing: Bools = np.zeros(len(rows), dtype=bool)
        for risk in risks.values():
            missing |= False if isinstance(risk, str) else np.isnan(risk)
        if not missing.any():
            return held_out
        # They are left out for every model, so that all are compared on the same patients.
        columns = {each.unseen for folds in self.folds.values() for each in folds} - {""}
        note = (
            f"Leaves out {len(np.unique(rows[missing])):,} of {outcomes.patients:,} patients, "
            f"whose category of {' or '.join(sorted(columns))} was not seen in training."
        )
        return replace(held_out, note=note).where(~missing)

    def predictions(self, name: str) -> pd.DataFrame:
        risk, ids = self._risk(name, -1), self.cohort.patients["id"].array.take(self.rows)
        keys = {"model": name, "landmark": self.landmark}
        return pd.DataFrame({**keys, "id": ids, "risk": risk, "fold": self.fold})[~np.isnan(risk)]

    def _risk(self, name: str, horizon: int) -> Floats:
        return np.concatenate([each.risk[:, horizon] for each in self.folds[name]])

    def _failure(self, name: str, horizon: int) -> str:
        """Scoring only the folds that worked would flatter a fragile model."""
        folds = self.folds[name]
        reasons = [
            each.failures[horizon] for each in folds if horizon in each.failures and len(each.risk)
        ]
        if not reasons or len(reasons) == len(folds):
            return next(iter(reasons), "")
        return f"In {len(reasons)} of {len(folds)} {self.scheme.parts}: {reasons[0]}"


def _true_risks(by_id: "pd.Series[float]", ids: Labels) -> Floats:
    risks = by_id.reindex(ids).to_numpy(dtype=float)
    if np.isnan(risks).any():
        raise DataError("`truth` must give a risk for everyone who is scored, indexed by id.")
    return risks
