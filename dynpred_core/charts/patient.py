"""The main chart of a review: the history to the left of today, the curve to the right."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts.patient_history import (
    before_entry,
    event_strip,
    marker_axis,
    marker_points,
)
from dynpred_core.charts.theme import (
    GREY,
    RED,
    band,
    figure,
    kind_colour,
    kind_dash,
    line,
    plain,
    translucent,
)
from dynpred_core.cohort.clock import moment, time_axis
from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import percent, sentence
from dynpred_core.review.case import Case
from dynpred_core.review.headline import outcome_as_verb
from dynpred_core.review.outlook import Outlook
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.wording import name_of, value_in_words

HISTORY_SHARE = 0.44  # of the width
MOST_STRIPS = 3
AVERAGE, RECORDED = "Cohort average", "As recorded"
_PERCENT = "%{y:.0%} at %{x:.3~f}"


def outlook_chart(
    outlook: Outlook,
    markers: Sequence[str],
    references: Mapping[str, pd.DataFrame],
    others: Mapping[str, Outlook] | None = None,
    ending: tuple[float, str] | None = None,
    height: int = 400,
) -> go.Figure:
    """`references` are the `AVERAGE` and `RECORDED` curves, and `ending` the real outcome."""
    cohort, today = outlook.case.cohort, outlook.today
    colour = kind_colour(outlook.forecaster.model.about.kind)
    traces, layout, notes = _history(outlook, markers)
    divide = HISTORY_SHARE if traces else 0.0
    end = np.max(outlook.curve["time"].to_numpy(), initial=outlook.horizon)
    curves = _curves(outlook, references, others or {}, colour)
    traces += curves
    shapes = [_upright(divide, "paper", GREY, "solid")]
    shapes += before_entry(outlook.case, "x2") if divide else []
    label = f"<b>Today</b> · {plain(moment(today, cohort))}"
    notes.append(_note(label, divide, 1, xanchor="right" if divide else "left"))
    if outlook.risk:
        left = 1 - outlook.risk.estimate
        shapes.append(_upright(outlook.horizon, "x", GREY, "dot"))
        traces.append(_dot(outlook.horizon, left, colour))
        window = duration(outlook.forecaster.window, cohort.time_unit)
        text = f"<b>{percent(outlook.risk.estimate)} risk</b> within {plain(window)}"
        notes.append(_note(text, 1, 1, xanchor="right"))
    if ending and today <= ending[0] <= end:
        shapes.append(_upright(ending[0], "x", RED, "dash"))
        side = "right" if ending[0] > (today + end) / 2 else "left"
        text = plain(sentence(ending[1]))
        notes.append(_note(text, ending[0], 0.02, xref="x", xanchor=side, font={"color": RED}))
    layout["xaxis"] = {
        "title": {"text": time_axis(cohort)},
        "domain": [divide, 1],
        "range": [today, end + (end - today) * 0.02],
        "showgrid": False,
    }
    lowest = _axis_start(curves) if others else 0.0
    layout["yaxis"] = {
        "title": {"text": plain(_survival_title(outlook.forecaster))},
        "range": [lowest, 1 + 0.02 * (1 - lowest)],
        "tickformat": ".0%",
        "side": "right",
    }
    usual = figure(height=height).to_dict()["layout"]
    usual["legend"] |= {"x": 1, "xanchor": "right", "y": 1.08}
    # Every slider move waits for this, and updating a figure takes thrice as long as making one.
    return go.Figure(traces, usual | layout | {"shapes": shapes, "annotations": notes})


def outlook_numbers(curves: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    table = pd.concat(curves, names=["curve"]).reset_index("curve")
    return table.assign(survival=1 - table["risk"])


def markers_to_draw(outlook: Outlook, recorded: Case) -> list[str]:
    """Those that a what-if has changed first, then the model's own, numbers before categories."""
    case, used = outlook.case, outlook.forecaster.markers(outlook.case.cohort)
    recorded = recorded.until(outlook.today)

    def rank(name: str) -> tuple[bool, bool, bool, bool]:
        values = case.series(name)[1]
        unchanged = np.array_equal(values, recorded.series(name)[1])
        return unchanged, not len(values), name not in used, bool(case.levels(name))

    return sorted(case.cohort.markers, key=rank)[: MOST_STRIPS - (len(case.cohort.events) > 0)]


def _history(
    outlook: Outlook, markers: Sequence[str]
) -> tuple[list[go.Scatter], dict[str, Any], list[dict[str, Any]]]:
    """A strip for each marker and one for the events: their traces, axes and titles."""
    case, today = outlook.case, outlook.today
    strips = [
        (
            f"{plain(name_of(case, name))}  "
            f"<b>{plain(value_in_words(case, name, case.latest(name)))}</b>",
            marker_points(case, name),
            marker_axis(case, name),
        )
        for name in markers
    ]
    if len(case.cohort.events) or len(case.event_times):
        strips.append(event_strip(case, today))
    span = today - case.start or outlook.forecaster.window
    traces, notes = [], []
    axes: dict[str, Any] = {
        "xaxis2": {
            "title": {"text": "History"},
            "domain": [0, HISTORY_SHARE],
            "range": [today - 1.04 * span, today],
            "anchor": f"y{len(strips) + 1}",
            "showgrid": False,
            "tickvals": None if today > case.start else [today],
        }
    }
    for place, (title, trace, axis) in enumerate(strips):
        top, number = 1 - place / len(strips) - 0.1, place + 2
        domain = [max(top + 0.1 - 1 / len(strips), 0), top]
        axes[f"yaxis{number}"] = {"domain": domain, "anchor": "x2", "nticks": 4} | axis
        traces.append(trace.update(xaxis="x2", yaxis=f"y{number}"))
        notes.append(_note(title, 0, top, xanchor="left"))
    return traces, axes if strips else {}, notes


def _curves(
    outlook: Outlook,
    references: Mapping[str, pd.DataFrame],
    others: Mapping[str, Outlook],
    colour: str,
) -> list[go.Scatter]:
    def survival(name: str, curve: pd.DataFrame, shade: str, **style: Any) -> go.Scatter:
        return line(curve["time"], 1 - curve["risk"], name, shade, hovertemplate=_PERCENT, **style)

    curve, traces = outlook.curve, []
    if curve["lower"].notna().any():
        traces.append(band(curve["time"], 1 - curve["upper"], 1 - curve["lower"], colour))
    traces.append(survival(AVERAGE, references[AVERAGE], translucent(GREY, 0.6), width=3.5))
    if RECORDED in references:
        traces.append(survival(RECORDED, references[RECORDED], colour, dash="dot", width=2))
    for name, other in others.items():
        kind = other.forecaster.model.about.kind
        traces.append(
            survival(name, other.curve, kind_colour(kind), dash=kind_dash(kind), width=1.5)
        )
    own = "What if" if RECORDED in references else "This patient"
    return [*traces, survival(own, curve, colour, width=3.2, legendrank=1)]


def _axis_start(curves: Sequence[go.Scatter]) -> float:
    """One curve is drawn from 0, to keep a small risk small. Many need the room to differ."""
    drop = 1 - min(np.min(each.y, initial=1) for each in curves)
    return float(1 - np.clip(1.08 * drop, 0.05, 1))


def _survival_title(forecaster: Forecaster) -> str:
    if outcome_as_verb(forecaster) == "die" and len(forecaster.model.design.causes) == 1:
        return "Chance of being alive"
    return f"Chance of no {forecaster.outcome.removeprefix('the ')}"


def _dot(x: float, y: float, colour: str) -> go.Scatter:
    marker = {"size": 11, "color": colour}
    return go.Scatter(
        x=[x], y=[y], marker=marker, showlegend=False, hoverinfo="skip", cliponaxis=False
    )


def _upright(x: float, xref: str, colour: str, dash: str) -> dict[str, Any]:
    style = {"color": colour, "width": 1.3, "dash": dash}
    ends = {"x0": x, "x1": x, "y0": 0, "y1": 1}
    return {"type": "line", "xref": xref, "yref": "paper", "line": style, "layer": "below", **ends}


def _note(text: str, x: float, y: float, **style: Any) -> dict[str, Any]:
    usual = {"xref": "paper", "yref": "paper", "yanchor": "bottom", "showarrow": False}
    return {"text": text, "x": x, "y": y} | usual | style
