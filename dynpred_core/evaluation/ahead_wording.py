"""The tables of states and next events as people read them."""

from collections.abc import Iterator

import pandas as pd

from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import listing, sentence
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.wording import MARK, reasons, with_interval

ABOUT = (
    "Predicted and observed are means over held-out patients. Those whose follow-up ended early "
    "are made up for by censoring weights."
)
# By metric: the heading and the style.
_CHANCES = {"predicted": ("Predicted", ".0%"), "observed": ("Observed", ".0%")} | {
    name: (MEASURES[name].label, MEASURES[name].style) for name in ("auc", "ipa")
}
_COUNTS = {
    "expected_count": ("Expected a patient", ".2f"),
    "observed_count": ("Observed a patient", ".2f"),
    "count_ratio": ("Observed / expected", ".2f"),
}


def ahead_tables(result: Validation) -> Iterator[tuple[str, pd.DataFrame, list[str]]]:
    """Each table that has rows: its title, its cells as text, and the notes on them."""
    window, events = duration(result.window, result.time_unit), result.next_events
    for title, cells, column, shown in (
        (f"The state {window} later, named by the latest event", result.states, "state", _CHANCES),
        (f"At least one event within {window}", events, "type", _CHANCES),
        (f"The number of events within {window}", events, "type", _COUNTS),
    ):
        if cells.empty:
            continue
        cells = cells[cells["metric"].isin(list(shown))]
        rows: dict[tuple[str, ...], dict[str, str]] = {}
        for cell in cells.to_dict("records"):
            key = cell["model"], result.at_time(cell["landmark"]), sentence(cell[column])
            row = rows.setdefault(
                key, dict(zip(("Model", "From", sentence(column)), key, strict=True))
            )
            (heading, style), estimate = shown[cell["metric"]], cell["estimate"]
            is_prediction = cell["metric"] == next(iter(shown))
            row[heading] = f"{estimate:{style}}" if is_prediction else with_interval(cell, style)
            row[heading] += MARK * (bool(cell["note"]) and pd.notna(estimate))
        yield title, pd.DataFrame(list(rows.values())), reasons(cells)


def count_findings(result: Validation) -> Iterator[str]:
    """For each model and type, how the events seen compare with those expected."""
    ratios = result.next_events.query("metric == 'count_ratio'").dropna(subset="estimate")
    for (model, name), rows in ratios.groupby(["model", "type"], sort=False):
        found = [
            f"{with_interval(row)} from {result.at_time(row['landmark'])}"
            for row in rows.to_dict("records")
        ]
        yield f"{model}, {name}: observed / expected is {listing(found)}; 1 is ideal."
