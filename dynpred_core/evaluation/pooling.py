"""The folds' answers from one landmark, pooled so that they are scored once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation.held_out import Answer
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.splits import Scheme
from dynpred_core.evaluation.tables import Trial

# The true risk by id, from a landmark and a window on the scored cohort's clock.
Truth = Callable[[float, float], "pd.Series[float]"]


@dataclass(frozen=True, eq=False)
class Pool:
    cohort: Cohort
    plan: Plan
    scheme: Scheme
    landmark: float
    answers: Mapping[str, Sequence[Answer]]  # by model, then fold
    rows: Ints  # (n,) positions in the cohort
    fold: Ints  # (n,) from 1

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        plan: Plan,
        scheme: Scheme,
        landmark: float,
        answers: Mapping[str, Sequence[Answer]],
    ) -> Self:
        rows = [np.flatnonzero(held & plan.at_risk(cohort, landmark)) for held in scheme.held]
        fold = np.arange(1, len(rows) + 1).repeat([len(each) for each in rows])
        return cls(cohort, plan, scheme, landmark, answers, np.concatenate(rows), fold)

    def trial(self, horizon: int, truth: Truth | None) -> Trial:
        cohort, rows, length = self.cohort, self.rows, self.plan.horizons[horizon]
        start, span = self.plan.on_clock(cohort, self.landmark), self.plan.on_clock(cohort, length)
        time, status = cohort.time[rows], cohort.status[rows]
        outcomes = Outcomes(time, status, start + span, self.plan.cause, rows, len(cohort))
        risks = {
            name: self._failure(name, horizon) or self._risk(name, horizon) for name in self.answers
        }
        known = None if truth is None else _true_risks(truth(start, span), cohort.ids[rows])
        trial = Trial(self.landmark, length, outcomes, risks, known)
        missing: Bools = np.zeros(len(rows), dtype=bool)
        for risk in risks.values():
            missing |= False if isinstance(risk, str) else np.isnan(risk)
        if not missing.any():
            return trial
        # They are left out for every model, so that all are compared on the same patients.
        columns = {each.unseen for answers in self.answers.values() for each in answers} - {""}
        note = (
            f"Leaves out {len(np.unique(rows[missing])):,} of {outcomes.patients:,} patients, "
            f"whose category of {' or '.join(sorted(columns))} was not seen in training."
        )
        return replace(trial, note=note).where(~missing)

    def predictions(self, name: str) -> pd.DataFrame:
        risk, ids = self._risk(name, -1), self.cohort.patients["id"].array.take(self.rows)
        keys = {"model": name, "landmark": self.landmark}
        return pd.DataFrame({**keys, "id": ids, "risk": risk, "fold": self.fold})[~np.isnan(risk)]

    def _risk(self, name: str, horizon: int) -> Floats:
        return np.concatenate([each.risk[:, horizon] for each in self.answers[name]])

    def _failure(self, name: str, horizon: int) -> str:
        """Scoring only the folds that worked would flatter a fragile model."""
        answers = self.answers[name]
        reasons = [
            each.failures[horizon]
            for each in answers
            if horizon in each.failures and len(each.risk)
        ]
        if not reasons or len(reasons) == len(answers):
            return next(iter(reasons), "")
        return f"In {len(reasons)} of {len(answers)} {self.scheme.parts}: {reasons[0]}"


def _true_risks(by_id: "pd.Series[float]", ids: Labels) -> Floats:
    risks = by_id.reindex(ids).to_numpy(dtype=float)
    if np.isnan(risks).any():
        raise DataError("`truth` must give a risk for everyone who is scored, indexed by id.")
    return risks
