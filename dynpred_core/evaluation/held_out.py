"""One model's predictions for patients whom it has not seen. A failure is kept as its reason."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort, as_numbers, levels_of
from dynpred_core.errors import DynPredError
from dynpred_core.evaluation.ahead import Ahead, predict_ahead
from dynpred_core.evaluation.coverage import band_hits
from dynpred_core.evaluation.plan import Plan
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import Covariate
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.predict.requests import model_cause
from dynpred_core.models.registry import Spec
from dynpred_core.progress import Progress

# More patients than both of these with a category unseen in training is a fault of coding.
FEW_UNSEEN, FEW_UNSEEN_SHARE = 2, 0.1


@dataclass(frozen=True, eq=False)
class FoldRisks:
    """From one landmark, for the held-out patients who are event-free there."""

    risk: Floats  # (n, horizons); NaN where there is none
    failures: dict[int, str] = field(default_factory=dict)  # by horizon, where nobody has a risk
    unseen: str = ""  # the column whose unseen category left a few patients without a risk
    hits: pd.DataFrame | None = None  # see `band_hits`
    ahead: Ahead | None = None  # at the window, from a model that predicts other events


def predict_fold(
    member: Spec | AnyModel,
    training: Cohort,
    learners: Bools | None,
    cohort: Cohort,
    held: Bools,
    plan: Plan,
    forecasts: bool,
    progress: Progress,
) -> list[FoldRisks]:
    """By landmark. A `Spec` is fitted to the `learners` of `training` (None: all)."""
    test = cohort.where(held)
    rows = [np.flatnonzero(plan.at_risk(test, landmark)) for landmark in plan.landmarks]
    try:
        if isinstance(member, Spec):
            rest = training if learners is None else training.where(learners)
            member = member.fit(rest, progress=progress)
        column = _risk_column(member, cohort, plan)
    except DynPredError as error:
        return [_failed(len(each), plan, error) for each in rows]
    return [
        _from_landmark(member, column, test, each, plan, landmark, forecasts)
        for each, landmark in zip(rows, plan.landmarks, strict=True)
    ]


def _from_landmark(
    model: AnyModel,
    column: str,
    cohort: Cohort,
    rows: Ints,
    plan: Plan,
    landmark: float,
    forecasts: bool,
) -> FoldRisks:
    start = plan.on_clock(cohort, landmark)
    lengths = np.array([plan.on_clock(cohort, horizon) for horizon in plan.horizons])
    reach = model.reach(cohort, np.array([start]))[0]
    reached = int((start + lengths <= just_after(reach)).sum())
    reason = f"The model does not reach this far. {model.limits_in_words()}"
    failures = dict.fromkeys(range(reached, len(lengths)), reason)
    risk = np.full((len(rows), len(lengths)), np.nan)
    unseen, name = _unseen(model.design, cohort, rows, start)
    known, hits, ahead = rows[~unseen], None, None
    if not reached or not len(known):
        return FoldRisks(risk, failures, name)
    try:
        if forecasts and model.about.future_events and reached == len(lengths):
            ahead = predict_ahead(model, cohort, known, start, start + lengths[-1])
        starts = pd.Series(start, index=cohort.ids[known])
        table = model.predict(cohort, starts, window=lengths[:reached], bands=False)
    except DynPredError as error:
        return replace(_failed(len(rows), plan, error), ahead=ahead)
    risk[~unseen, :reached] = table[column].to_numpy().reshape(-1, reached)
    if forecasts and model.about.forecasts:
        hits = band_hits(model, cohort, known, start, min(start + lengths[-1], reach))
    return FoldRisks(risk, failures, name, hits, ahead)


def _failed(count: int, plan: Plan, error: DynPredError) -> FoldRisks:
    horizons = len(plan.horizons)
    return FoldRisks(np.full((count, horizons), np.nan), dict.fromkeys(range(horizons), str(error)))


def _risk_column(model: AnyModel, cohort: Cohort, plan: Plan) -> str:
    code = model_cause(model, cohort.description, plan.cause)
    return f"risk_{code}" if code in model.causes else "risk"


def _unseen(design: Design, cohort: Cohort, rows: Ints, start: float) -> tuple[Bools, str]:
    """The few patients with a category that training lacked, and a column that has one.

    If they are many, nobody is named here, so that `predict` refuses them with its advice.
    """
    unseen, name = np.zeros(len(rows), dtype=bool), ""
    for column in (*design.covariates, *design.markers, *design.varying):
        if isinstance(column, Covariate) and column.open_ended:
            continue
        table = cohort.visits if column.name in cohort.markers else cohort.patients
        levels = levels_of(table[column.name]) if column.levels and column.name in table else ()
        if not (new := [at for at, level in enumerate(levels) if level not in column.levels]):
            continue
        if table is cohort.patients:
            found = np.isin(as_numbers(table[column.name])[rows], new)
        else:
            known = cohort.marker_records(column.name).until(rows, np.full(len(rows), start))
            found = known.total(np.isin(known.value, new) * 1.0) > 0
        unseen, name = unseen | found, column.name if found.any() else name
    few = unseen.sum() <= max(FEW_UNSEEN, FEW_UNSEEN_SHARE * len(rows))
    return (unseen, name) if few else (np.zeros_like(unseen), "")
