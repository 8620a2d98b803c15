"""Every measure of one set of risks against what happened."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from dynpred_core.arrays import Floats
from dynpred_core.errors import DataError
from dynpred_core.evaluation import calibration, decisions, discrimination
from dynpred_core.evaluation.calibration import SmoothCalibration
from dynpred_core.evaluation.estimates import Estimate, NotEstimable
from dynpred_core.evaluation.outcomes import Outcomes

# An estimate, or the reason why there is none.
Cell = Estimate | str


@dataclass(frozen=True)
class Measure:
    label: str
    meaning: str
    compute: Callable[["Score"], Estimate]
    better: int = 0  # 1 if higher is better, -1 if lower; 0 if two models' values are not compared
    ideal: float | None = None
    style: str = ".2f"


MEASURES = {
    "auc": Measure(
        "AUC",
        "How often a patient with the outcome had a higher risk than one without. 0.5 is chance.",
        lambda of: discrimination.auc(of.both_groups(), of.risk),
        better=1,
    ),
    "concordance": Measure(
        "Concordance",
        "As the AUC, but an earlier event should also have a higher risk than a later one.",
        lambda of: discrimination.concordance(of.both_groups(), of.risk),
        better=1,
    ),
    "brier": Measure(
        "Brier score",
        "The mean squared gap between the risk and the outcome. Lower is better.",
        lambda of: of.outcomes.mean((of.outcomes.case - of.risk) ** 2, "positive"),
        better=-1,
        style=".3f",
    ),
    "null_brier": Measure(
        "Null Brier score",
        "The Brier score of giving everyone the cohort's average risk.",
        lambda of: _null_brier(of.outcomes),
        style=".3f",
    ),
    "ipa": Measure(
        "IPA",
        "The share of the null Brier score that the model removes. 0 is no better than average.",
        lambda of: _ipa(of),
        better=1,
        style="z.0%",
    ),
    "oe_ratio": Measure(
        "Observed / expected",
        "Above 1, the risks are too low on average; below 1, too high.",
        lambda of: calibration.observed_to_expected(of.both_groups(), of.risk),
        ideal=1.0,
    ),
    "calibration_slope": Measure(
        "Calibration slope",
        "Below 1, the risks are too extreme; above 1, too cautious.",
        lambda of: calibration.calibration_slope(of.both_groups(), of.risk),
        ideal=1.0,
    ),
    "ici": Measure(
        "Calibration error (ICI)",
        "The mean gap between predicted risk and the smooth curve of observed risk.",
        lambda of: of.smooth.ici(),
        ideal=0.0,
        style=".3f",
    ),
    "rmspe": Measure(
        "RMSPE",
        "The root mean squared gap between the predicted and the true risk.",
        lambda of: _rmspe(of),
        style=".3f",
        better=-1,
    ),
}


def measure_names(truth_known: bool) -> list[str]:
    return [name for name in MEASURES if truth_known or name != "rmspe"]


def _shortcut(measure: str, part: str = "value") -> Any:
    return property(lambda self: getattr(self.cell(measure), part, np.nan))


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """Each measure is computed when it is first read. One that is not estimable is NaN."""

    outcomes: Outcomes
    risk: Floats
    truth: Floats | None = None

    auc, auc_se = _shortcut("auc"), _shortcut("auc", "se")
    brier, brier_se = _shortcut("brier"), _shortcut("brier", "se")
    null_brier, null_brier_se = _shortcut("null_brier"), _shortcut("null_brier", "se")
    ipa, ipa_se = _shortcut("ipa"), _shortcut("ipa", "se")
    concordance, concordance_se = _shortcut("concordance"), _shortcut("concordance", "se")
    oe_ratio, calibration_slope = _shortcut("oe_ratio"), _shortcut("calibration_slope")
    ici, rmspe = _shortcut("ici"), _shortcut("rmspe")

    def __repr__(self) -> str:
        return f"Score(auc={self.auc:.3f}, brier={self.brier:.4f}, ipa={self.ipa:.3f})"

    def table(self) -> pd.DataFrame:
        """Every measure with its 95% interval. `note` says why one is not estimable."""
        names = measure_names(self.truth is not None)
        return pd.DataFrame([{"metric": name} | columns_of(self.cell(name)) for name in names])

    def roc(self) -> pd.DataFrame:
        return discrimination.roc_curve(self.both_groups(), self.risk)

    def calibration(self) -> pd.DataFrame:
        """Observed against predicted risk, by tenths."""
        return calibration.calibration_groups(self.outcomes, self.risk)

    def calibration_curve(self) -> pd.DataFrame:
        return self.smooth.curve()

    def net_benefit(self) -> pd.DataFrame:
        thresholds = decisions.usual_thresholds(self.both_groups().observed.value)
        return decisions.net_benefit(self.outcomes, self.risk, thresholds)

    def cell(self, measure: str) -> Cell:
        if measure not in self._cells:
            try:
                self._check_follow_up()
                self._cells[measure] = MEASURES[measure].compute(self)
            except NotEstimable as reason:
                self._cells[measure] = str(reason)
        return self._cells[measure]

    def both_groups(self) -> Outcomes:
        """The outcomes, for a measure that needs patients with and without the event."""
        self._check_follow_up()
        if not self.outcomes.case.any():
            raise NotEstimable("Nobody has the outcome by the horizon.")
        if not self.outcomes.control.any():
            raise NotEstimable("Everyone has the outcome by the horizon.")
        return self.outcomes

    @cached_property
    def smooth(self) -> SmoothCalibration:
        return SmoothCalibration.of(self.both_groups(), self.risk)

    def _check_follow_up(self) -> None:
        if not self.outcomes.reach_horizon:
            raise NotEstimable("Nobody is followed to the horizon. Choose an earlier one.")

    @cached_property
    def _cells(self) -> dict[str, Cell]:
        return {}


def score(
    time: ArrayLike,
    status: ArrayLike,
    risk: ArrayLike,
    horizon: float,
    cause: int | None = 1,
    *,
    truth: ArrayLike | None = None,
    sampling_weight: ArrayLike | None = None,
) -> Score:
    """Score each patient's risk of `cause` (None: any) by `horizon`. Inputs pair up by position."""
    times = _numbers(time, "time", None, np.inf)
    codes = _numbers(status, "status", len(times), np.inf)
    if (codes % 1).any():
        raise DataError("Each status must be 0 (censored) or the whole number of a cause.")
    if isinstance(cause, str) or (cause is not None and cause < 1):
        raise DataError("The cause must be a status of 1 or more, or None for any cause.")
    end = float(_numbers([horizon], "horizon", 1, np.inf)[0])
    everyone = np.arange(len(times))
    weight: Floats = np.ones(len(times))
    if sampling_weight is not None:
        weight = _numbers(sampling_weight, "sampling weight", len(times), np.inf)
    if not weight.all():
        raise DataError("Each sampling weight must be above zero. Leave out the other patients.")
    outcomes = Outcomes(times, codes.astype(int), end, cause, everyone, len(times), weight)
    known = None if truth is None else _numbers(truth, "true risk", len(times), 1)
    return Score(outcomes, _numbers(risk, "risk", len(times), 1), known)


def columns_of(cell: Cell, note: str = "") -> dict[str, Any]:
    """A cell as the columns of a table."""
    if isinstance(cell, str):
        blank = dict.fromkeys(("estimate", "lower", "upper", "se"), np.nan)
        return {**blank, "note": f"Not estimable. {cell}"}
    return {**cell.cells(), "note": note}


def _numbers(given: ArrayLike, name: str, count: int | None, most: float) -> Floats:
    try:
        values = np.array(given, dtype=float)
    except (TypeError, ValueError):
        raise DataError(f"Each {name} must be a number.") from None
    if values.ndim != 1 or not len(values) or len(values) != (count or len(values)):
        raise DataError(f"Give one {name} for each patient, and at least one patient.")
    if not (np.isfinite(values) & (values >= 0) & (values <= most)).all():
        span = "zero or more" if most == np.inf else f"from 0 to {most:g}"
        raise DataError(f"Each {name} must be a number, {span}, with none missing.")
    return values


def _null_brier(outcomes: Outcomes) -> Estimate:
    return outcomes.mean((outcomes.case - outcomes.observed.value) ** 2, "positive")


def _ipa(of: Score) -> Estimate:
    brier, null = MEASURES["brier"].compute(of), _null_brier(of.both_groups())
    ratio = brier.value / null.value
    influence = (ratio * null.influence - brier.influence) / null.value
    return Estimate(1 - ratio, influence, brier.count, "below one")


def _rmspe(of: Score) -> Estimate:
    if of.truth is None:
        raise NotEstimable("The true risks are not known.")
    square = of.outcomes.plain_mean((of.risk - of.truth) ** 2)
    root = float(np.sqrt(square.value))
    return Estimate(root, square.influence / (2 * root or 1), square.count, "positive")
