"""A patient's own course: markers with their fitted path and forecast, events, and the risk."""

from collections.abc import Iterable, Mapping
from textwrap import shorten
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.arrays import just_after
from dynpred_core.charts.theme import (
    BLUE,
    GREY,
    RED,
    band,
    figure,
    kind_colour,
    kind_dash,
    line,
    plain,
    status_colour,
    translucent,
)
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.wording import percent
from dynpred_core.review.case import Case
from dynpred_core.review.outlook import risk_at
from dynpred_core.review.wording import event_name, value_in_words

_EVENT = {"symbol": "diamond", "size": 11, "color": RED}
_WORDS = "%{text} at %{x:.3~f}<extra></extra>"


def marker_points(case: Case, name: str, **trace: Any) -> go.Scatter:
    times, values = case.series(name)
    usual: dict[str, Any] = {
        "mode": "lines+markers",
        "marker": {"size": 7, "color": BLUE},
        "text": [plain(value_in_words(case, name, value)) for value in values],
        "hovertemplate": _WORDS,
        "showlegend": False,
        "cliponaxis": False,
    }
    return line(times, values, "Measured", translucent(BLUE, 0.5), width=1.5, **usual | trace)


def marker_axis(case: Case, name: str) -> dict[str, Any]:
    """A category's levels, or enough range that a small change of a number looks small."""
    if levels := case.levels(name):
        ticks = {"tickvals": list(range(len(levels))), "ticktext": [*map(plain, levels)]}
        return ticks | {"range": [-0.3, len(levels) - 0.7]}
    values = case.series(name)[1]
    if not len(values):
        return {"visible": False}
    margin = max(0.15 * np.ptp(values), 0.1 * abs(values.mean())) or 1
    lowest = values.min() - margin
    return {"range": [max(lowest, 0) if values.min() >= 0 else lowest, values.max() + margin]}


def event_strip(case: Case, today: float) -> tuple[str, go.Scatter, dict[str, Any]]:
    """A title, a trace and its axis: the count so far, or a row for each type of event."""
    count, names = len(case.event_times), [plain(event_name(case, k)) for k in case.event_types]
    usual: dict[str, Any] = {"hovertemplate": _WORDS, "showlegend": False, "cliponaxis": False}
    if len(case.cohort.event_types) > 1:
        types, rows = np.unique(case.event_types, return_inverse=True)
        colours = [event_colour(case, type) for type in case.event_types]
        marker = _EVENT | {"color": colours}
        dots = line(
            case.event_times, rows, "", RED, mode="markers", marker=marker, text=names, **usual
        )
        ticks = [plain(shorten(event_name(case, type), 22, placeholder="…")) for type in types]
        axis: dict[str, Any] = {
            "range": [max(len(types), 1) - 0.5, -0.5],
            "tickvals": [*range(len(types))],
        }
        title = "Events" if count else "Events  <b>none so far</b>"
        return title, dots, axis | {"ticktext": ticks}
    steps = line(
        [case.start, *case.event_times, today],
        [*range(count + 1), count],
        event_name(case),
        translucent(RED, 0.5),
        width=1.5,
        steps=True,
        mode="lines+markers",
        marker=_EVENT | {"size": [0, *[11] * count, 0], "opacity": 1, "line": {"width": 0}},
        text=["None yet", *names, "Today"],
        **usual,
    )
    axis = {"range": [-0.1 * max(count, 2), 1.15 * max(count, 2)], "dtick": count // 4 + 1}
    return f"{plain(event_name(case))}  <b>{count} so far</b>", steps, axis


def event_colour(case: Case, type: int) -> str:
    return status_colour(max(type, 0) + 1) if len(case.cohort.event_types) > 1 else RED


def before_entry(case: Case, xref: str = "x") -> list[dict[str, Any]]:
    """A shape that shades the past, if the record has one."""
    if case.start >= case.entry:
        return []
    ends = {"x0": case.start, "x1": case.entry, "y0": 0, "y1": 1, "xref": xref, "yref": "paper"}
    style = {"fillcolor": translucent(GREY, 0.13), "line": {"width": 0}, "layer": "below"}
    return [{"type": "rect", "name": "Before entry", "showlegend": True, **ends, **style}]


def marker_chart(case: Case, name: str, today: float, path: pd.DataFrame, kind: str) -> go.Figure:
    """A marker's values, with a `review.paths.marker_path` from a model of this kind."""
    made = figure(
        time_axis(case.cohort),
        case.cohort.description.label(name),
        340,
        showlegend=True,
        shapes=before_entry(case),
    )
    colour, ahead = kind_colour(kind), path.dropna(subset="lower")
    hover: dict[str, Any] = {"hovertemplate": "%{y:.4~g} at %{x:.3~f}"}
    if len(ahead):
        named: dict[str, Any] = {"name": "95% of future values", "showlegend": True}
        made.add_trace(band(ahead["time"], ahead["lower"], ahead["upper"], colour, **named))
        made.add_trace(
            line(ahead["time"], ahead["value"], "Forecast", colour, dash="dash", **hover)
        )
    if len(past := path[path["time"] <= just_after(today)]) > 1:
        made.add_trace(line(past["time"], past["value"], "Fitted path", colour, **hover))
    mode = "markers" if len(path) else "lines+markers"
    made.add_trace(marker_points(case, name, mode=mode, showlegend=True))
    if path.empty:
        made.update_yaxes(marker_axis(case, name))
    return made.add_vline(today, line={"color": GREY, "width": 1.3}, annotation_text="Today")


def risk_chart(
    record: Case, today: float, lines: Mapping[str, tuple[str, pd.DataFrame]], y_title: str
) -> go.Figure:
    """The window's risk up to today, by model name with its kind. The first model leads."""
    case, traces = record.until(today), []
    for place, (name, (kind, table)) in enumerate(lines.items()):
        past = table[table["time"] <= just_after(today)]
        style: dict[str, Any] = {"dash": kind_dash(kind), "width": 1.3} if place else {}
        style |= {"showlegend": False, **_hover(past["risk"])}
        traces.append(line(past["time"], past["risk"], name, kind_colour(kind), **style))
    kind, table = next(iter(lines.values()))
    ring = {"symbol": "circle-open", "size": 16, "color": GREY, "line": {"width": 2}}
    events = [
        (
            event_name(case, type),
            case.event_times[(case.event_types == type) & (case.event_times >= case.entry)],
            _EVENT | {"color": event_colour(case, type)},
        )
        for type in np.unique(case.event_types)
    ]
    for name, times, marker in (
        ("Visit", case.visit_times, {"size": 7, "color": kind_colour(kind)}),
        *events,
        ("Today", np.array([today]), ring),
    ):
        dots: dict[str, Any] = {"mode": "markers", "marker": marker, "cliponaxis": False}
        risks = [risk_at(table, time) for time in times]
        traces.append(line(times, risks, name, GREY, **dots, **_hover(risks)))
    highest = np.nanmax(np.concatenate([[0.08], *(np.array(each.y, float) for each in traces)]))
    # The axis stays still while today moves through the visits, and leaves out a long quiet end.
    span = (
        min(table["time"].max(), max(record.contacts[-1], 2 * today - case.entry)) - case.entry or 1
    )
    made = figure(
        time_axis(case.cohort),
        y_title,
        320,
        showlegend=True,
        xaxis_range=[case.entry - 0.02 * span, case.entry + 1.02 * span],
        yaxis={"range": [0, min(1.25 * highest, 1.02)], "tickformat": ".0%", "nticks": 6},
    )
    return made.add_traces(traces)


def _hover(risks: Iterable[float]) -> dict[str, Any]:
    words = ["" if np.isnan(risk) else percent(risk) for risk in risks]
    return {"text": words, "hovertemplate": "%{text} at %{x:.3~f}"}
