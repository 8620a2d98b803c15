"""From held-out risks to the tables of a validation."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools
from dynpred_core.evaluation.estimates import Estimate, NotEstimable
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.pooling import HeldOutRisks
from dynpred_core.evaluation.scores import MEASURES, Cell, Score, columns_of

ESTIMATE = ("estimate", "lower", "upper", "se", "note")
BAND = ("lower", "upper")
COLUMNS = {
    "metrics": ("model", "landmark", "metric", *ESTIMATE),
    "overall": ("model", "metric", "landmarks", *ESTIMATE),
    "differences": ("model", "reference", "landmark", "metric", *ESTIMATE),
    "overall_differences": ("model", "reference", "metric", "landmarks", *ESTIMATE),
    "by_horizon": ("model", "landmark", "horizon", "metric", *ESTIMATE),
    "by_subgroup": (
        *("model", "landmark", "covariate", "level", "patients", "events", "metric"),
        *ESTIMATE,
    ),
    "flow": (
        *("landmark", "at_risk", "scored", "unmeasured"),
        *("events", "competing", "censored", "event_free"),
    ),
    "calibration": ("model", "landmark", "group", "patients", "predicted", "observed", *BAND),
    "calibration_curve": ("model", "landmark", "predicted", "observed", *BAND),
    "histogram": ("model", "landmark", "low", "high", "share"),
    "roc": (
        *("model", "landmark", "threshold"),
        *("sensitivity", "sensitivity_lower", "sensitivity_upper"),
        *("specificity", "specificity_lower", "specificity_upper"),
    ),
    "net_benefit": ("model", "landmark", "threshold", "net_benefit", *BAND, "treat_all"),
    "coverage": ("model", "marker", "ordinal", "band", "values", *ESTIMATE[:-1]),
    "forecasts": (
        *("model", "marker", "start", "end", "values", "error", "last_error"),
        *("score", "last_score", "covered", *ESTIMATE[:-1]),
    ),
}
HISTOGRAM_TOPS = np.array([0.02, 0.05, 0.1, 0.2, 0.5, 1.0])
HISTOGRAM_BINS = 20


@dataclass(eq=False)
class Tables:
    """Collects the rows of each table, one landmark and horizon at a time."""

    plan: Plan
    measures: list[str]
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    # At the window: by measure, model and landmark.
    cells: dict[str, dict[str, dict[float, Cell]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(dict))
    )

    def add_horizon(self, held_out: HeldOutRisks) -> None:
        self._add_scores(
            "by_horizon", held_out, held_out.scores(self.plan), horizon=held_out.horizon
        )

    def add_window(self, held_out: HeldOutRisks, at_risk: int, unmeasured: Bools) -> None:
        """`unmeasured` marks the cohort's patients who had no marker value by the landmark."""
        scores, outcomes = held_out.scores(self.plan), held_out.outcomes
        self._add_scores("metrics", held_out, scores)
        self._add_scores("by_horizon", held_out, scores, horizon=held_out.horizon)
        for name, score in scores.items():
            for measure in self.measures:
                self.cells[measure][name][held_out.landmark] = _cell(score, measure)
            if isinstance(score, Score):
                self._add_curves(score, model=name, landmark=held_out.landmark)
        counted = {
            "unmeasured": unmeasured[outcomes.patient],
            "events": outcomes.case,
            "competing": outcomes.control & ~outcomes.event_free,
            "censored": ~outcomes.case & ~outcomes.control,
            "event_free": outcomes.event_free,
        }
        counts = {name: outcomes.count(chosen) for name, chosen in counted.items()}
        keys = {"landmark": held_out.landmark, "at_risk": at_risk, "scored": outcomes.patients}
        self.rows["flow"].append(keys | counts)

    def add_subgroup(self, held_out: HeldOutRisks, covariate: str, level: str) -> None:
        outcomes = held_out.outcomes
        counts = {"patients": outcomes.patients, "events": outcomes.count(outcomes.case)}
        scores = held_out.scores(self.plan)
        self._add_scores(
            "by_subgroup", held_out, scores, covariate=covariate, level=level, **counts
        )

    def finish(self) -> dict[str, pd.DataFrame]:
        for measure, by_model in self.cells.items():
            self._add_means(measure, by_model)
            if MEASURES[measure].better:
                self._add_differences(measure, by_model)
        order = {name: at for at, name in enumerate(self.cells["auc"])}
        return {
            name: pd.DataFrame(
                sorted(self.rows[name], key=lambda row: order.get(row.get("model", ""), 0)),
                columns=list(columns),
            )
            for name, columns in COLUMNS.items()
        }

    def _add_scores(
        self, table: str, held_out: HeldOutRisks, scores: Mapping[str, Score | str], **keys: Any
    ) -> None:
        self.rows[table] += [
            {"model": name, "landmark": held_out.landmark, "metric": measure, **keys}
            | columns_of(_cell(score, measure), held_out.note)
            for name, score in scores.items()
            for measure in self.measures
        ]

    def _add_curves(self, score: Score, **keys: Any) -> None:
        curves = {
            "calibration": score.calibration,
            "calibration_curve": score.calibration_curve,
            "histogram": lambda: _histogram(score),
            "roc": score.roc,
            "net_benefit": score.net_benefit,
        }
        for table, curve in curves.items():
            with suppress(NotEstimable):  # the matching measure's cell has the reason
                found = curve()
                self.rows[table] += [
                    dict(zip(found.columns, row, strict=True)) | keys
                    for row in zip(*(found[name].tolist() for name in found.columns), strict=True)
                ]

    def _add_means(self, measure: str, by_model: Mapping[str, Mapping[float, Cell]]) -> None:
        # Means over different landmarks could not be compared.
        standing = [found for cells in by_model.values() if (found := _estimable(cells))]
        shared = [s for s in self.plan.landmarks if all(s in found for found in standing)]
        for name, cells in by_model.items():
            keys = {"model": name, "metric": measure}
            self.rows["overall"].append(keys | _mean_columns(cells[s] for s in shared or cells))

    def _add_differences(self, measure: str, by_model: Mapping[str, Mapping[float, Cell]]) -> None:
        for name, reference in permutations(by_model, 2):
            keys = {"model": name, "reference": reference, "metric": measure}
            gaps = {s: _gap(cell, by_model[reference][s]) for s, cell in by_model[name].items()}
            self.rows["differences"] += [
                keys | {"landmark": s} | columns_of(gap) for s, gap in gaps.items()
            ]
            both = _estimable(gaps) or gaps
            self.rows["overall_differences"].append(keys | _mean_columns(both.values()))


def _cell(score: Score | str, measure: str) -> Cell:
    return score if isinstance(score, str) else score.cell(measure)


def _gap(cell: Cell, reference: Cell) -> Cell:
    if isinstance(cell, str):
        return cell
    return reference if isinstance(reference, str) else cell.minus(reference)


def _estimable(cells: Mapping[float, Cell]) -> dict[float, Estimate]:
    return {landmark: cell for landmark, cell in cells.items() if isinstance(cell, Estimate)}


def _mean_columns(cells: Iterable[Cell]) -> dict[str, Any]:
    parts = []
    for cell in cells:
        if isinstance(cell, str):
            return {"landmarks": 0} | columns_of(cell)
        parts.append(cell)
    return {"landmarks": len(parts)} | columns_of(Estimate.mean(parts))


def _histogram(score: Score) -> pd.DataFrame:
    top = HISTOGRAM_TOPS[np.searchsorted(HISTOGRAM_TOPS, score.risk.max())]
    share, edges = np.histogram(score.risk, HISTOGRAM_BINS, (0, top), weights=score.outcomes.share)
    return pd.DataFrame({"low": edges[:-1], "high": edges[1:], "share": share})
