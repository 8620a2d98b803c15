"""What a validation found, in words."""

from dataclasses import dataclass
from typing import Any, Literal, cast

import numpy as np
import pandas as pd

from dynpred_core.cohort.wording import listing
from dynpred_core.evaluation.ahead_wording import count_findings
from dynpred_core.evaluation.by_predictor import worst_first
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.splits import EXTERNAL
from dynpred_core.evaluation.wording import group_in_words, times_in_words, with_interval

Tone = Literal["good", "caution", "poor"]

ADVICE: dict[Tone, str] = {
    "good": "Holds up on held-out patients",
    "caution": "Use with caution",
    "poor": "Do not rely on it",
}
REVERSED = (
    "Those who had the outcome were given the lower risks. Check that the outcome and the "
    "predictors are coded the same way round, and in the same units, as in training."
)
EVENTS_FOR_PRECISION = 100
MANY_UNMEASURED = 0.1  # of those scored
# A departure from 1 must be both this large and beyond chance to count as miscalibration.
TOLERANCE = {"oe_ratio": 0.1, "calibration_slope": 0.15}
USEFUL_AUC = 0.7
GRADES = ((0.8, "good"), (USEFUL_AUC, "fairly good"), (0.6, "weak"), (0.0, "poor"))
CLEAR_ICI = 0.025
MOST_GROUPS = 3  # named in a verdict


@dataclass(frozen=True)
class Verdict:
    """Plain text, with the user's own names in it: escape it where it is shown as markup."""

    headline: str
    findings: tuple[str, ...]
    tone: Tone
    model: str | None  # the one that it is about

    @property
    def advice(self) -> str:
        return ADVICE[self.tone]

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"- {finding}" for finding in self.findings)])


def verdict(result: Validation, model: str | None = None) -> Verdict:
    """On one model; by default the one with the lowest Brier score, other than the baseline."""
    brier = result.overall.query("metric == 'brier'").set_index("model")["estimate"].dropna()
    rivals = brier.drop(result.baseline or [], errors="ignore")
    best = str((rivals if len(rivals) else brier).idxmin()) if len(brier) else None
    model = best if model is None else model
    if not len(brier) and len(result.next_events) and not result.flow["events"].any():
        headline = "Nobody has the outcome here, so only the repeat events are scored."
        return Verdict(headline, (*count_findings(result), *result.notes), "caution", model)
    if model is None or model not in brier:
        headline = f"The accuracy of {model or 'the models'} could not be estimated."
        return Verdict(headline, (*_gaps(result), *result.notes), "poor", model)
    means = result.overall[result.overall["model"] == model].set_index("metric")
    auc, ipa = means.loc["auc"], means.loc["ipa"]
    faults = _miscalibration(result, model, means)
    groups = _wrong_groups(result, model, means.loc["oe_ratio"])
    comparison, worse = _against_baseline(result, model)
    findings = [
        *[REVERSED] * _is_reversed(result, model, auc),
        f"Given one patient who has the outcome and one who does not, it gives the first the "
        f"higher risk {_percent(auc)} of the time (AUC).",
        f"It removes {_percent(ipa)} of the error of giving everyone the average risk (IPA)."
        if ipa["estimate"] > 0
        else "It has more error than giving everyone the average risk: its IPA is "
        f"{_percent(ipa)}.",
        *(faults or _calibration(means)),
        *(_group_fault(result, group) for group in groups),
        *comparison,
        *_coverage(result, model),
        *_unmeasured(result),
        *_limits(result, model, won=model == best and len(rivals) > 2),
        *_gaps(result),
        *result.notes,
    ]
    failure = "miscalibrated" if faults else ""
    if groups and not faults:
        failure = f"too {_side(groups[0])} {group_in_words(result, groups[0])}"
    headline = _headline(result, model, auc, failure)
    return Verdict(headline, tuple(findings), _tone(auc, ipa, bool(failure) or worse), model)


def _is_reversed(result: Validation, model: str, auc: Any) -> bool:
    """Within one cohort no coding can differ, and pooling folds pulls a null AUC below half."""
    elsewhere = result.external or result.held_out_by or result.schemes[model] == EXTERNAL
    return bool(elsewhere and auc["upper"] < 0.5)


def _headline(result: Validation, model: str, auc: Any, failure: str) -> str:
    task = f"at ranking new patients by their risk of {result.question}"
    if _is_reversed(result, model, auc):
        return f"{model} is worse than chance {task}: the ranking is reversed."
    if not auc["lower"] > 0.5:
        also = f", and its risks are {failure}" * bool(failure)
        return f"{model} is not shown to be better than chance {task}{also}."
    grade = next(words for least, words in GRADES if auc["estimate"] >= least)
    if failure:
        joint = "but" if auc["estimate"] >= USEFUL_AUC else "and"
        return f"{model} is {grade} {task}, {joint} its risks are {failure}."
    return f"{model} is {grade} {task}, with no clear sign of miscalibration."


def _tone(auc: Any, ipa: Any, faulty: bool) -> Tone:
    if not (auc["lower"] > 0.5 and ipa["estimate"] > 0):
        return "poor"
    return (
        "good" if auc["estimate"] >= USEFUL_AUC and ipa["lower"] > 0 and not faulty else "caution"
    )


def _percent(cell: Any) -> str:
    return with_interval(cell, "z.0%")


def _difference(cell: Any) -> str:
    """With enough decimals to show its sign."""
    size = max(abs(cell["lower"]), abs(cell["upper"])) or 1
    places = int(np.clip(-np.floor(np.log10(size / 3)), 3, 6))
    return with_interval(cell, f"+z.{places}f")


def _departure(cell: Any, metric: str) -> int:
    """1 if clearly above 1, -1 if clearly below, else 0."""
    large = abs(cell["estimate"] - 1) > TOLERANCE[metric]
    return int(large and cell["lower"] > 1) - int(large and cell["upper"] < 1)


def _miscalibration(result: Validation, model: str, means: pd.DataFrame) -> list[str]:
    ratio, slope, faults = means.loc["oe_ratio"], means.loc["calibration_slope"], []
    if side := _departure(ratio, "oe_ratio"):
        faults.append(
            f"Its risks are too {'low' if side > 0 else 'high'}: there were "
            f"{with_interval(ratio)} events for each one that it predicted."
        )
    if side := _departure(slope, "calibration_slope"):
        fault = (
            "too cautious: the high ones should be higher and the low ones lower"
            if side > 0
            else "too extreme: the high ones are too high and the low ones too low"
            if slope["upper"] > 0
            else "reversed"
        )
        faults.append(f"Its risks are {fault}. The calibration slope is {with_interval(slope)}.")
    return faults or _local_faults(result, model)


def _local_faults(result: Validation, model: str) -> list[str]:
    """Faults that cancel in the means. With many cells to look at, each needs more evidence."""
    faults = []
    for landmark, rows in result.metrics[result.metrics["model"] == model].groupby("landmark"):
        cells, start = rows.set_index("metric"), result.at_time(cast(float, landmark))
        ratio, ici = cells.loc["oe_ratio"].to_dict(), cells.loc["ici"].to_dict()
        margin = 2.5 * ratio["se"] / ratio["estimate"] ** 0.5  # the error if the ratio were 1
        if (side := _departure(ratio, "oe_ratio")) and abs(ratio["estimate"] - 1) > margin:
            faults.append(
                f"From {start} its risks are too {'low' if side > 0 else 'high'}: observed / "
                f"expected is {with_interval(ratio)}."
            )
        elif ici["lower"] > CLEAR_ICI:
            faults.append(f"From {start} its risks are off by {_percent(ici)} on average (ICI).")
    return faults


def _wrong_groups(result: Validation, model: str, ratio: Any) -> list[Any]:
    """Each predictor's worst group, where the error is more than the model's overall one."""
    if result.by_predictor.empty:
        return []
    rows = result.by_predictor.query("model == @model and wrong")
    if _departure(ratio, "oe_ratio"):
        rescaled = (rows["predicted"] * ratio["estimate"]).clip(upper=1)
        low = rows["predicted"] < rows["observed"]
        rows = rows[(rescaled < rows["lower"]).where(low, rescaled > rows["upper"])]
    return worst_first(rows).drop_duplicates("predictor").head(MOST_GROUPS).to_dict("records")


def _side(group: Any) -> str:
    return "low" if group["predicted"] < group["observed"] else "high"


def _group_fault(result: Validation, group: Any) -> str:
    observed = _percent({**group, "estimate": group["observed"]})
    return (
        f"Its risks are too {_side(group)} {group_in_words(result, group)}: it predicted "
        f"{group['predicted']:.0%}, and {observed} was observed in {group['patients']:,} patients."
    )


def _calibration(means: pd.DataFrame) -> list[str]:
    return [
        f"Observed / expected is {with_interval(means.loc['oe_ratio'])} and the calibration "
        f"slope is {with_interval(means.loc['calibration_slope'])}; 1 is ideal for both."
    ]


def _against_baseline(result: Validation, model: str) -> tuple[list[str], bool]:
    """The comparison in words, and whether the model is clearly the worse."""
    pair = result.overall_differences.query("model == @model and reference == @result.baseline")
    gaps = pair.dropna(subset="estimate").set_index("metric")
    if gaps.empty:
        return [], False
    brier, auc = gaps.loc["brier"], gaps.loc["auc"]
    better, worse = bool(brier["upper"] < 0), bool(brier["lower"] > 0)
    word = "more" if better else "less" if worse else "not clearly more or less"
    sentence = (
        f"It is {word} accurate than {result.baseline}, which knows only what was known at entry: "
        f"Brier score {_difference(brier)}, AUC {_difference(auc)}."
    )
    return [sentence], worse


def _coverage(result: Validation, model: str) -> list[str]:
    bands = result.coverage.query("model == @model and band == 0.95 and ordinal == False")
    if bands.empty:
        return []
    least, most = (f"{share:.0%}" for share in bands["estimate"].agg(["min", "max"]))
    shares = least if least == most else f"{least} to {most}"
    narrow = " They are too narrow." if (bands["upper"] < 0.9).any() else ""
    beaten = dict.fromkeys(
        result.label(row["marker"])
        for row in result.forecasts.to_dict("records")
        if row["model"] == model and row["upper"] < 0
    )
    worse = f" At times the last value forecast {listing([*beaten])} better." if beaten else ""
    return [f"Its 95% forecast bands held {shares} of later marker values.{narrow}{worse}"]


def _unmeasured(result: Validation) -> list[str]:
    return [
        f"At {result.at_time(row['landmark'])}, {row['unmeasured']:,} of "
        f"{row['scored']:,} patients had no marker value yet, so none informed their risks."
        for row in result.flow.to_dict("records")
        if row.get("unmeasured", 0) > MANY_UNMEASURED * row["scored"]
    ][:1]


def _limits(result: Validation, model: str, won: bool) -> list[str]:
    cells = result.metrics.query("model == @model and metric == 'brier'").dropna(subset="estimate")
    events = result.flow.set_index("landmark")["events"][cells["landmark"]]
    limits = []
    if events.max() < EVENTS_FOR_PRECISION:
        count = f"{events.min()} to {events.max()}" if events.min() < events.max() else events.max()
        limits.append(f"These figures are rough: only {count} events follow each prediction time.")
    if won:
        limits.append(
            "The winner among several models may do a little less well on other patients."
        )
    if result.weighted:
        limits.append("Every figure allows for the sampling weights; counts are of real patients.")
    if result.simulated:
        limits.append("The cohort is simulated: this says nothing about real patients.")
    return limits


def _gaps(result: Validation) -> list[str]:
    """Each reason for a marked cell, once, with the models and landmarks that it touches."""
    marked = result.metrics.query("metric == 'brier' and note != ''")
    gaps = []
    for note, cells in marked.groupby("note", sort=False):
        names, times = cells["model"].unique(), cells["landmark"].unique()
        who = "All models" if len(names) == len(result.kinds) > 1 else ", ".join(names)
        when = f" from {times_in_words(result, times)}"
        gaps.append(f"{who}{when * (len(times) < len(result.landmarks))}: {note}")
    return gaps
