"""What a validation found, in words."""

from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd

from dynpred_core.cohort.units import duration
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.wording import with_interval

Tone = Literal["good", "caution", "poor"]

EVENTS_FOR_PRECISION = 100
# A departure from 1 must be both this large and beyond chance to count as miscalibration.
TOLERANCE = {"oe_ratio": 0.1, "calibration_slope": 0.15}
GRADES = ((0.8, "well"), (0.7, "fairly well"), (0.6, "weakly"), (0.0, "poorly"))


@dataclass(frozen=True)
class Verdict:
    """Plain text, with the user's own names in it: escape it where it is shown as markup."""

    headline: str
    findings: tuple[str, ...]
    tone: Tone
    model: str | None  # the one that it is about

    def __str__(self) -> str:
        return "\n".join([self.headline, *(f"- {finding}" for finding in self.findings)])


def verdict(result: Validation, model: str | None = None) -> Verdict:
    """On one model; by default the one with the lowest Brier score, other than the baseline."""
    brier = result.overall.query("metric == 'brier'").set_index("model")["estimate"].dropna()
    rivals = brier.drop(result.baseline or [], errors="ignore")
    if model is None and len(brier):
        model = str((rivals if len(rivals) else brier).idxmin())
    if model is None or model not in brier:
        headline = f"The accuracy of {model or 'the models'} could not be estimated."
        return Verdict(headline, (*_gaps(result), *result.notes), "poor", model)
    means = result.overall[result.overall["model"] == model].set_index("metric")
    auc, ipa = means.loc["auc"], means.loc["ipa"]
    faults = _miscalibration(result, model, means)
    comparison, worse = _against_baseline(result, model)
    informative = auc["lower"] > 0.5
    grade = next(words for least, words in GRADES if auc["estimate"] >= least)
    headline = (
        f"{model} ranks new patients' risk of {result.question} {grade}"
        if informative
        else f"{model} is not shown to rank new patients' risk of {result.question} better "
        "than chance"
    )
    if faults:
        headline += f", {'but' if informative else 'and'} its risks are miscalibrated"
    elif informative:
        headline += ", with no clear sign of miscalibration"
    findings = [
        f"Given one patient who has the outcome and one who does not, it gives the first the "
        f"higher risk {_percent(auc)} of the time (AUC).",
        f"It removes {_percent(ipa)} of the error of giving everyone the average risk (IPA)."
        if ipa["estimate"] > 0
        else "It has more error than giving everyone the average risk: its IPA is "
        f"{_percent(ipa)}.",
        *(faults or _calibration(means)),
        *comparison,
        *_coverage(result, model),
        *_limits(result, model, len(rivals)),
        *_gaps(result),
        *result.notes,
    ]
    sound = not (faults or worse) and ipa["lower"] > 0 and auc["estimate"] >= 0.7
    tone: Tone = (
        "poor" if not informative or ipa["estimate"] <= 0 else "good" if sound else "caution"
    )
    return Verdict(f"{headline}.", tuple(findings), tone, model)


def _percent(cell: Any) -> str:
    return with_interval(cell, "z.0%")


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
    else:
        # Too high early and too low late would cancel in the mean. With several landmarks to
        # look at, one must be 2.5 standard errors out.
        cells = result.metrics.query("model == @model and metric == 'oe_ratio'")
        for _, cell in cells.iterrows():
            margin = 2.5 * cell["se"] * cell["estimate"] ** -0.5
            if (side := _departure(cell, "oe_ratio")) and abs(cell["estimate"] - 1) > margin:
                level = "low" if side > 0 else "high"
                faults.append(
                    f"From {duration(cell['landmark'], result.time_unit)} its risks are too "
                    f"{level}: observed / expected is {with_interval(cell)}."
                )
    if side := _departure(slope, "calibration_slope"):
        fault = (
            "too cautious: the high ones should be higher and the low ones lower"
            if side > 0
            else "too extreme: the high ones are too high and the low ones too low"
        )
        faults.append(f"Its risks are {fault} (calibration slope {with_interval(slope)}).")
    return faults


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
        f"Brier score {with_interval(brier, '+z.3f')}, AUC {with_interval(auc, '+z.3f')}."
    )
    return [sentence], worse


def _coverage(result: Validation, model: str) -> list[str]:
    bands = result.coverage.query("model == @model and band == 0.95 and ordinal == False")
    if bands.empty:
        return []
    shares = ", ".join(f"{row.estimate:.0%} for {row.marker}" for row in bands.itertuples())
    narrow = " They are too narrow." if (bands["upper"] < 0.9).any() else ""
    return [f"Its 95% forecast bands held this share of later marker values: {shares}.{narrow}"]


def _limits(result: Validation, model: str, rivals: int) -> list[str]:
    cells = result.metrics.query("model == @model and metric == 'brier'").dropna(subset="estimate")
    events = result.flow.set_index("landmark")["events"][cells["landmark"]]
    limits = []
    if events.max() < EVENTS_FOR_PRECISION:
        count = f"{events.min()} to {events.max()}" if events.min() < events.max() else events.max()
        limits.append(f"Each landmark has only {count} events, so these figures are rough.")
    if rivals > 2:
        limits.append(f"The best of {rivals} models on the same patients looks slightly too good.")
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
        when = f" from {', '.join(f'{time:g}' for time in times)} {result.time_unit}"
        gaps.append(f"{who}{when * (len(times) < len(result.landmarks))}: {note}")
    return gaps
