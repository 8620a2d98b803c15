"""A validation's tables as people read them, on the page and in the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.cohort.wording import exact, listing, number
from dynpred_core.evaluation.by_predictor import worst_first
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES

HEADLINE = ("auc", "brier", "ipa", "oe_ratio", "calibration_slope")
MARK = "*"
MOST_WRONG = 5  # groups listed for a model
ALONG_PREDICTORS = (
    "Errors can cancel overall, so risks are checked along each predictor (a marker by its latest "
    "value) and by events so far. The intervals allow for the many looks: for a correct model, all "
    "of them hold at least 95% of the time."
)
NO_WRONG_GROUP = "No group is clearly wrong. Where the intervals are wide, that proves little."


def with_interval(cell: Any, style: str = ".2f") -> str:
    """0.85 (0.80 to 0.90), from a row with `estimate`, `lower` and `upper`."""
    if pd.isna(cell["estimate"]):
        return "not estimable"
    ends = f" ({cell['lower']:{style}} to {cell['upper']:{style}})" * pd.notna(cell["lower"])
    return f"{cell['estimate']:{style}}{ends}".replace("-", "−")


def measures_table(
    cells: pd.DataFrame, keys: Mapping[str, str], measures: Sequence[str], signed: bool = False
) -> pd.DataFrame:
    """One row for each value of `keys` (column: heading), and one column a measure."""
    rows: dict[tuple[Any, ...], dict[str, str]] = {}
    for cell in cells[cells["metric"].isin(measures)].to_dict("records"):
        measure, key = MEASURES[cell["metric"]], tuple(cell[name] for name in keys)
        style = ("+z.1%" if "%" in measure.style else "+z.3f") if signed else measure.style
        marked = bool(cell["note"]) and pd.notna(cell["estimate"])
        row = rows.setdefault(key, dict(zip(keys.values(), map(_text, key), strict=True)))
        row[measure.label] = with_interval(cell, style) + MARK * marked
    shown = [MEASURES[name].label for name in measures if name in set(cells["metric"])]
    return pd.DataFrame(list(rows.values()), columns=[*keys.values(), *shown])


def reasons(cells: pd.DataFrame) -> list[str]:
    """The distinct notes of a table's marked cells."""
    marked = cells[cells["note"] != ""].drop_duplicates("note")
    return [
        f"{MARK} {note}" if pd.notna(estimate) else note
        for note, estimate in zip(marked["note"], marked["estimate"], strict=True)
    ]


def design_in_words(result: Validation) -> str:
    """Who was scored, how, and from when."""
    schemes = list(dict.fromkeys(result.schemes.values()))
    how = "; ".join(
        f"{scheme} of {', '.join(name for name in result.kinds if result.schemes[name] == scheme)}"
        if len(schemes) > 1
        else scheme
        for scheme in schemes
    )
    origin = " after entry" * (not result.late_entry and not result.age_clock)
    entered = ", for those who had entered by then" * result.late_entry
    return (
        f"{result.title}, {result.patients:,} patients: {how}. "
        f"Risks were predicted at {times_in_words(result, result.landmarks)}{origin}{entered}."
    )


def landmark_heading(result: Validation) -> str:
    return f"From {'age ' * result.age_clock}({result.time_unit})"


def times_in_words(result: Validation, times: Sequence[float]) -> str:
    """As in "2, 4 and 6 years", "age 60 and 70"."""
    *earlier, last = times
    end = result.at_time(last).removeprefix("age ")
    return f"{'age ' * result.age_clock}{listing([*map(number, earlier), end])}"


def group_in_words(result: Validation, row: Any) -> str:
    """A row of `by_predictor`: "at 2 years where Potassium (mmol/l) is up to 3.2"."""
    when = "" if pd.isna(row["landmark"]) else f"at {result.at_time(row['landmark'])} "
    return f"{when}where {row['label']} is {row['group']}"


def wrong_groups_table(result: Validation, rows: pd.DataFrame) -> pd.DataFrame:
    """The worst clear error along each predictor, for each model in these rows."""
    worst = worst_first(rows[rows["wrong"]]).drop_duplicates(["model", "predictor"])
    cells = [
        (
            row["model"],
            f"{row['label']}: {row['group']}",
            "All times" if pd.isna(row["landmark"]) else result.at_time(row["landmark"]),
            _text(row["patients"]),
            f"{row['predicted']:.0%}",
            with_interval({**row, "estimate": row["observed"]}, ".0%"),
        )
        for model in result.kinds
        for row in worst[worst["model"] == model].head(MOST_WRONG).to_dict("records")
    ]
    headings = ["Model", "Group", "From", "Patients", "Predicted", "Observed"]
    return pd.DataFrame(cells, columns=headings)


def sites_table(result: Validation) -> pd.DataFrame:
    """Each site or period that was held out."""
    cells = result.by_subgroup[result.by_subgroup["covariate"] == result.held_out_by]
    keys = {"model": "Model", "landmark": landmark_heading(result), "level": "Held out"}
    keys |= {"patients": "Patients", "events": "Events"}
    return measures_table(cells, keys, ("auc", "oe_ratio", "calibration_slope"))


def flow_table(result: Validation) -> pd.DataFrame:
    headings = {
        "landmark": landmark_heading(result),
        "at_risk": "Entered and event-free" if result.late_entry else "Event-free then",
        "scored": "Scored",
        "unmeasured": "No marker value yet",
        "events": "Had the outcome",
        "competing": "Competing event",
        "censored": "Censored in the window",
        "event_free": "Event-free at its end",
    }
    empty = [name for name in ("unmeasured", "competing") if not np.any(result.flow.get(name, 0))]
    return result.flow.drop(columns=empty, errors="ignore").map(_text).rename(columns=headings)


def coverage_table(result: Validation) -> pd.DataFrame:
    rows: dict[tuple[str, str], dict[str, str]] = {}
    for cell in result.coverage.to_dict("records"):
        marker = result.label(cell["marker"]) + " (categories)" * cell["ordinal"]
        keys = {"Model": cell["model"], "Marker": marker, "Values": _text(cell["values"])}
        row = rows.setdefault((cell["model"], marker), keys)
        row[f"Inside the {cell['band']:.0%} band"] = with_interval(cell, ".0%")
    return pd.DataFrame(list(rows.values()))


FORECAST_CAPTION = (
    "Held-out marker values, by how far past the prediction they lay. An error is the mean "
    "distance from the forecast's median, in the marker's units. The score also judges the bands; "
    "lower is better, and the last value is given bands that fit its own errors."
)


def forecast_table(result: Validation) -> pd.DataFrame:
    rows = [
        {
            "Model": cell["model"],
            "Marker": result.label(cell["marker"]),
            f"Ahead ({result.time_unit})": _span(cell["start"], cell["end"]),
            "Values": _text(cell["values"]),
            "Error (last value's)": _beside(cell["error"], cell["last_error"]),
            "Score (last value's)": _beside(cell["score"], cell["last_score"]),
            "Score better by": with_interval(cell, ".0%"),
            "Inside the 95% band": f"{cell['covered']:.0%}",
        }
        for cell in result.forecasts.to_dict("records")
    ]
    return pd.DataFrame(rows)


def _span(start: float, end: float) -> str:
    """Both to the second figure of the end."""
    digits = 1 - int(np.floor(np.log10(end)))
    return f"{exact(round(start, digits))} to {exact(round(end, digits))}"


def _text(value: object) -> str:
    return exact(value) if isinstance(value, int | float) else str(value)


def _beside(own: float, other: float) -> str:
    """Both to the same decimal place, so that they compare at a glance."""
    decimals = int(np.clip(2 - np.floor(np.log10(np.nanmax([own, other, 0]) or 1)), 0, 9))
    return f"{own:,.{decimals}f} ({other:,.{decimals}f})"
