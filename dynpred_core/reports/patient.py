"""The printable summary of one patient. Every part has a bounded size, so that it fits one page."""

from collections.abc import Sequence

import pandas as pd
from markupsafe import Markup

from dynpred_core.charts.patient import AVERAGE, RECORDED, markers_to_draw, outlook_chart
from dynpred_core.charts.patient_reasons import icon_array, leading_parts
from dynpred_core.cohort.causes import same_cause, same_outcome
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.wording import listing, percent, points
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.verdict import verdict
from dynpred_core.evaluation.wording import with_interval
from dynpred_core.reports.frame import render
from dynpred_core.review.case import Case
from dynpred_core.review.changes import changes
from dynpred_core.review.explanation import Breakdown, what_sets_apart, why_it_moved
from dynpred_core.review.headline import headline, movement, what_if_in_words
from dynpred_core.review.outlook import Outlook, outlook
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.wording import baseline_in_words

MOST_CAUTIONS = 4
MOST_LETTERS = 220  # in a line that holds the user's own names


def patient_summary(
    name: str,
    found: Outlook,
    recorded: Case,
    average: pd.DataFrame,
    cautions: Sequence[str],
    accuracy: str,
) -> str:
    """HTML for an outlook that has a risk. It differs from `recorded` if it is a what-if."""
    forecaster, case, today = found.forecaster, found.case, found.today
    assert found.risk is not None
    cohort, references, what_if = case.cohort, {AVERAGE: average}, ""
    if edits := changes(recorded.until(today), case):
        plain = outlook(forecaster, recorded, today, bands=False)
        references[RECORDED] = plain.curve
        what_if = f"{what_if_in_words(found, plain)} {_short('; '.join(edits))}."
    moved = why_it_moved(forecaster, case, today)
    tables = {
        "What sets this patient apart": _rows(
            what_sets_apart(forecaster, case, today), "Typical patient", "This patient"
        )
    }
    if moved:
        since = f"At {moment(moved.since or 0, cohort)}"
        tables = {"Why it moved": _rows(moved, since, "Today")} | tables
    left_out = len(cautions) - MOST_CAUTIONS
    return render(
        "patient.html",
        name=_short(name, 60),
        about=_short(f"{cohort.description.title} · {baseline_in_words(case, 6)}".strip(" ·")),
        what_if=what_if,
        headline=headline(found),
        movement=_short(movement(moved, case)) if moved else "",
        people=Markup(icon_array(found.risk.estimate, forecaster)),
        curve=outlook_chart(found, markers_to_draw(found, recorded), references, height=310),
        tables=tables,
        model=f"{_model(found)} {accuracy}",
        cautions=[
            *map(_short, cautions[:MOST_CAUTIONS]),
            *[f"{left_out} more cautions are on the Patient page."] * (left_out > 0),
        ],
    )


def held_out_accuracy(result: Validation | None, name: str, found: Outlook) -> str:
    """What is known of the accuracy of the model of this name, for this outcome."""
    forecaster = found.forecaster
    model, cause = forecaster.model, result.cause if result else None
    if result and cause:
        cause = same_cause(cause, {cause: result.outcome}, model.design.causes)
    if result is None or (result.kinds.get(name), cause) != (model.about.kind, forecaster.cause):
        return _recorded_accuracy(forecaster)
    means = result.overall[result.overall["model"] == name].set_index("metric")
    labels = {"auc": "AUC", "brier": "Brier score", "oe_ratio": "observed / expected"}
    figures = [
        f"{label} {with_interval(means.loc[metric], MEASURES[metric].style)}"
        for metric, label in labels.items()
        if metric in means.index
    ]
    measured = f" By {result.schemes[name]}: {listing(figures)}." if figures else ""
    return verdict(result, name).headline + measured


def _recorded_accuracy(forecaster: Forecaster) -> str:
    """The latest that the model's own file has for this outcome."""
    for each in reversed(forecaster.model.training.validations):
        if same_outcome([each.outcome], [forecaster.outcome]):
            return f"{each.headline} That is by {each.scheme}; the model card has the figures."
    return "Its accuracy on new patients has not been measured here."


def _model(found: Outlook) -> str:
    model = found.forecaster.model
    training = model.training
    return (
        f"{model.about.title}, fitted to {training.patients:,} {'simulated ' * training.simulated}"
        f"patients with {training.events:,} events. "
        + (
            "It has no interval yet."
            if model.replicates is None
            else "The range and band are a 95% interval for the risk."
        )
    )


def _rows(breakdown: Breakdown, start: str, end: str) -> list[tuple[str, str, str]]:
    parts = leading_parts(breakdown)
    return [
        (start, "", percent(breakdown.start)),
        *zip(parts["label"], parts["detail"], map(points, parts["change"]), strict=True),
        (end, "", percent(breakdown.end)),
    ]


def _short(text: str, most: int = MOST_LETTERS) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
