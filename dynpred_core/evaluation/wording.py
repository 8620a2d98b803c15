"""A validation's tables as people read them, on the page and in the report."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.cohort.wording import exact, listing
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES

HEADLINE = ("auc", "brier", "ipa", "oe_ratio", "calibration_slope")
MARK = "*"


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
    times = listing([exact(time) for time in result.landmarks])
    return (
        f"{result.title}, {result.patients:,} patients: {how}. "
        f"Risks were predicted at {times} {result.time_unit} after entry."
    )


def landmark_heading(result: Validation) -> str:
    return f"From ({result.time_unit})"


def flow_table(result: Validation) -> pd.DataFrame:
    headings = {
        "landmark": landmark_heading(result),
        "at_risk": "Event-free then",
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


def _text(value: object) -> str:
    return exact(value) if isinstance(value, int | float) else str(value)
