"""Where a model is wrong: observed against predicted risk along each predictor.

Errors in opposite directions cancel in overall calibration. A straight line through a U-shaped
marker, or one effect where it changes with time, shows only here.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import betaincinv

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort, Description, as_numbers, levels_of
from dynpred_core.cohort.wording import sentence
from dynpred_core.evaluation.estimates import Estimate
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.pooling import HeldOutRisks
from dynpred_core.evaluation.subgroups import MOST_LEVELS, grouped

KEYS = ("model", "predictor", "label", "group", "landmark", "patients", "events")
# Effective numbers of cases and controls, and the weight of one case in controls.
EVIDENCE = ("cases", "controls", "case_weight")
CUTS = (0.1, 0.3, 0.5, 0.7, 0.9)  # quantiles; the tails are narrow, since curves bend there
EVENT_COUNTS = ("0", "1", "2", "3 or more")
FEWEST_IN_GROUP = 20
FALSE_ALARMS = 0.05  # the chance that any interval of a correct model misses
# A miss matters if it is this many points, or this many fold and at least a point.
LARGE_GAP, LARGE_RATIO, SMALL_GAP = 0.05, 1.5, 0.01


@dataclass(frozen=True, eq=False)
class _Predictor:
    name: str
    label: str
    values: Floats  # (landmarks, patients) as known at each landmark
    levels: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Group:
    """The patients of one group at one landmark."""

    landmark: float
    outcomes: Outcomes
    predicted: dict[str, Estimate]  # by model
    row_weights: tuple[float, float]  # of a typical case and a typical control, in any group

    @classmethod
    def of(cls, held: HeldOutRisks, rows: Ints, place: Ints) -> Self:
        """`place` numbers the group's patients from 0, so that the cost follows its size."""
        outcomes = held.outcomes.where(rows)
        outcomes = replace(outcomes, patient=place[outcomes.patient], population=place[-1] + 1)
        predicted = {
            name: outcomes.plain_mean(risk[rows])
            for name, risk in held.risks.items()
            if not isinstance(risk, str)
        }
        return cls(held.landmark, outcomes, predicted, held.outcomes.typical_weights)


def predictor_table(
    cohort: Cohort,
    described: Description,
    by_landmark: Sequence[HeldOutRisks],
    starts: Sequence[float],
) -> pd.DataFrame:
    """By model and group: at each landmark (`starts`, on the cohort's clock), and pooled (NaN)."""
    rows: list[dict[str, Any]] = []
    for predictor in _predictors(cohort, described, starts) if by_landmark else ():
        for level, groups in _groups(predictor, by_landmark):
            keys = {"predictor": predictor.name, "label": predictor.label, "group": level}
            for model in by_landmark[0].risks:
                if own := [group for group in groups if model in group.predicted]:
                    looks = {np.nan: own} | {g.landmark: [g] for g in own if len(starts) > 1}
                    rows += [
                        {"model": model, "landmark": landmark} | keys | _pooled(parts, model)
                        for landmark, parts in looks.items()
                    ]
    return _judged(pd.DataFrame(rows, columns=[*KEYS, "predicted", "observed", *EVIDENCE]))


def _predictors(
    cohort: Cohort, described: Description, starts: Sequence[float]
) -> Iterator[_Predictor]:
    everyone = np.arange(len(cohort))
    landmarks = [np.full(len(cohort), start) for start in starts]
    for name in (*cohort.covariates, *cohort.markers):
        if name in described.avoid | cohort.description.avoid:
            continue
        if name in cohort.covariates:
            column = cohort.patients[name]
            values = [as_numbers(column)] * len(starts)
        else:
            column, records = cohort.visits[name], cohort.marker_records(name)
            known = (records.until(everyone, landmark) for landmark in landmarks)
            values = [each.last(each.value, np.nan) for each in known]
        yield _Predictor(name, described.label(name), np.array(values), levels_of(column))
    types = cohort.events["type"].value_counts().index if cohort.event_types else [None]
    for type in types[:MOST_LEVELS]:
        records = cohort.event_records(None if type is None else (type,))
        counts = np.array([records.until(everyone, landmark).counts for landmark in landmarks])
        label = f"{sentence(type or described.recurrent_event)} count"
        name = "events" if type is None else f"events={type}"
        yield _Predictor(name, label, counts.clip(max=len(EVENT_COUNTS) - 1) * 1.0, EVENT_COUNTS)


def _groups(
    predictor: _Predictor, by_landmark: Sequence[HeldOutRisks]
) -> Iterator[tuple[str, list[_Group]]]:
    """Each level, at the landmarks where it has enough patients and follow-up."""
    patients = [held.outcomes.patient for held in by_landmark]
    values = [row[patient] for row, patient in zip(predictor.values, patients, strict=True)]
    codes, names = grouped(np.concatenate(values), predictor.levels, CUTS)
    sizes, stacked = np.bincount(codes), np.concatenate(patients)
    if sizes.max() == len(codes):
        return
    commonest = np.sort(np.argsort(-sizes, kind="stable")[: MOST_LEVELS + 1])
    codes_at = np.split(codes, np.cumsum([len(each) for each in values[:-1]], dtype=int))
    for code in commonest[sizes[commonest] >= FEWEST_IN_GROUP]:
        place = np.cumsum(np.bincount(stacked[codes == code]) > 0) - 1
        groups = [
            _Group.of(held, np.flatnonzero(at == code), place)
            for held, at in zip(by_landmark, codes_at, strict=True)
            if (at == code).sum() >= FEWEST_IN_GROUP
        ]
        enough = [g for g in groups if g.outcomes.patients >= FEWEST_IN_GROUP]
        yield names[code], [group for group in enough if group.outcomes.reach_horizon]


def _pooled(groups: Sequence[_Group], model: str) -> dict[str, Any]:
    sizes = np.array([group.outcomes.represented for group in groups])
    observed = Estimate.mean([group.outcomes.observed for group in groups], sizes)
    predicted = Estimate.mean([group.predicted[model] for group in groups], sizes)
    risk = min(observed.value, 1.0)
    weights = np.average([group.row_weights for group in groups], 0, sizes)
    counts = sizes.sum() * np.array([risk, 1 - risk]) / weights
    # Patients count at several landmarks, a group may be censored more than most, and in a sample
    # the mean prediction is noisy too. The error of the gap knows all that, but vanishes without
    # cases or controls: then one landmark's worth is sure.
    if 1e-9 < risk < 1 - 1e-9:
        gap = _log_odds_influence(observed) - _log_odds_influence(predicted)
        counts /= max(1.0, gap @ gap / (1 / counts).sum())
    else:
        counts *= sizes.max() / sizes.sum()
    patients = np.concatenate([group.outcomes.patient for group in groups])
    cases = np.concatenate([group.outcomes.case for group in groups])
    return {
        "patients": np.count_nonzero(np.bincount(patients)),
        "events": np.count_nonzero(np.bincount(patients, cases)),
        "predicted": predicted.value,
        "observed": risk,
        **dict(zip(EVIDENCE, (*counts, weights[0] / weights[1]), strict=True)),
    }


def _log_odds_influence(risk: Estimate) -> Floats:
    return risk.influence / max(risk.value * (1 - risk.value), 1e-9)


def _judged(table: pd.DataFrame) -> pd.DataFrame:
    """Jeffreys intervals that hold for all of a model's rows at once (Bonferroni).

    The pooled rows get half of the allowance for false alarms, and those by landmark the rest.
    """
    pooled = table["landmark"].isna()
    looks = table.groupby(["model", pooled])["model"].transform("size").to_numpy(dtype=float)
    tail = FALSE_ALARMS / pooled.nunique() / looks / 2 if len(table) else looks
    cases, controls, case_weight = (table.pop(name).to_numpy(dtype=float) for name in EVIDENCE)
    observed, predicted = (table[name].to_numpy(dtype=float) for name in ("observed", "predicted"))
    shares = betaincinv(cases + 0.5, controls + 0.5, [tail, 1 - tail])
    lower, upper = shares * case_weight / (shares * case_weight + 1 - shares)
    lower, upper = np.minimum(lower, observed), np.maximum(upper, observed)
    missed = (predicted < lower) | (predicted > upper)
    return table.assign(lower=lower, upper=upper, wrong=missed & _matters(observed, predicted))


def _matters(observed: Floats, predicted: Floats) -> Bools:
    gap, least = np.abs(observed - predicted), np.minimum(observed, predicted)
    return np.asarray(gap >= np.clip((LARGE_RATIO - 1) * least, SMALL_GAP, LARGE_GAP))


def worst_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows of the table, by how far the predicted risk lies towards or past its interval's end."""
    gap = rows["predicted"] - rows["observed"]
    room = rows["upper"].where(gap > 0, rows["lower"]) - rows["observed"]
    ranked = rows.assign(reached=gap / room.where(room != 0))
    return ranked.sort_values(["wrong", "reached"], ascending=False).drop(columns="reached")
