"""A patient's simulated futures: marker fans, shares over time, and single futures."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.arrays import Floats, just_after
from dynpred_core.charts.patient_history import before_entry, marker_points
from dynpred_core.charts.theme import (
    BLUE,
    GREY,
    band,
    figure,
    line,
    paths,
    plain,
    status_colour,
    translucent,
)
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.wording import sentence
from dynpred_core.models.design.columns import Marker
from dynpred_core.review.case import Case
from dynpred_core.review.headline import without_outcome
from dynpred_core.review.twins import FAN_WIDTHS, Twins

HEIGHT = 330
SAMPLE_PATHS, SINGLE_FUTURES = 16, 20
_HOLLOW = {"symbol": "circle-open", "size": 9, "color": BLUE, "line": {"width": 2}}
_END_SYMBOLS = ("x", "square", "triangle-up", "star")


def fan_chart(
    case: Case,
    name: str,
    fan: pd.DataFrame,
    underlying: Twins,
    outcomes: Mapping[int, str],
    colour: str,
    recorded: Case,
) -> go.Figure:
    """The history, then the range of future measurements and a few underlying paths.

    Later visits are drawn from `recorded`, since one that `case` only supposes is not real.
    """
    today, until = underlying.times[[0, -1]]
    made = figure(
        time_axis(case.cohort),
        case.cohort.description.label(name),
        HEIGHT,
        showlegend=True,
        shapes=before_entry(case),
    )
    made.add_traces([_fading(fan, width, colour) for width in FAN_WIDTHS])
    shown = underlying.representative(SAMPLE_PATHS)
    times, values = (each[shown] for each in underlying.paths(name))
    made.add_trace(paths(shown.repeat(times.shape[1]), times.ravel(), values.ravel(), GREY, 0.6))
    hover = (
        "%{y:.3~g} at %{x:.3~f}<br>95%: %{customdata[1]:.3~g} to %{customdata[2]:.3~g}"
        "<br>%{customdata[0]:.0%} still event-free<extra></extra>"
    )
    more = fan[["event_free", "lower_95", "upper_95"]].to_numpy()
    made.add_trace(
        line(fan["time"], fan["median"], "Median", colour, customdata=more, hovertemplate=hover)
    )
    # Beside real visits, a bare "Death" would be read as the patient's own.
    simulated = {code: f"simulated {outcome}" for code, outcome in outcomes.items()}
    made.add_traces(_endings(times[:, -1], values[:, -1], underlying.status[shown], simulated))
    known, real = case.until(today), _later_visits(recorded, today, until)
    made.add_trace(marker_points(known, name))
    made.add_trace(_hollow(real, name))
    seen = (known.series(name)[1], real.series(name)[1], fan["lower_95"], fan["upper_95"])
    made.update_yaxes(range=_range_of(np.concatenate(seen)))
    return made.add_vline(today, line={"color": GREY, "width": 1.3})


def category_chart(case: Case, marker: Marker, shares: pd.DataFrame, colour: str) -> go.Figure:
    """A later visit of this real record is a hollow point in the band of its category."""
    times, cells = shares.iloc[:, 0].to_numpy(), shares.iloc[:, 2:].to_numpy()
    title = "Share of event-free futures"
    made = share_chart(case, times, cells, marker.levels, tints(colour, len(marker.levels)), title)
    real = _later_visits(case, times[0], times[-1])
    when, values = real.series(marker.name)
    middles = np.cumsum(cells, axis=1) - cells / 2
    names = np.array(case.levels(marker.name))[values.astype(int)]
    heights = [
        np.interp(time, times, middles[:, marker.levels.index(name)])
        if name in marker.levels
        else np.nan
        for time, name in zip(when, names, strict=True)
    ]
    return made.add_trace(_hollow(real, marker.name).update(y=heights))


def outcome_chart(case: Case, shares: pd.DataFrame, outcomes: Mapping[int, str]) -> go.Figure:
    """From `twin_answers.outcome_shares`. The events rise from the axis."""
    codes = [*shares.columns[1:].astype(int), 0]
    names = [*(sentence(outcomes[code]) for code in codes[:-1]), without_outcome(outcomes.values())]
    fills = [translucent(status_colour(code), 0.75 if code else 0.16) for code in codes]
    cells = shares[codes].to_numpy()
    return share_chart(case, shares.index.to_numpy(), cells, names, fills, "Share of futures")


def share_chart(
    case: Case,
    times: Floats,
    shares: Floats,
    names: Sequence[str],
    fills: Sequence[str],
    title: str,
) -> go.Figure:
    """Shares (T, groups) that sum to 1, stacked."""
    made = figure(
        time_axis(case.cohort),
        title,
        HEIGHT,
        showlegend=True,
        hovermode="x unified",
        legend_traceorder="normal",
        xaxis={"hoverformat": ".3~f"},
        yaxis={"range": [0, 1], "tickformat": ".0%"},
    )
    stacked: dict[str, Any] = {"stackgroup": "shares", "width": 0, "hovertemplate": "%{y:.0%}"}
    for name, fill, share in zip(names, fills, shares.T, strict=True):
        made.add_trace(line(times, share, name, fill, fillcolor=fill, **stacked))
    return made


def tints(colour: str, count: int) -> list[str]:
    """For ordered categories: a faint grey for the lowest, then ever stronger."""
    strengths = np.linspace(0.95, 0.45, count - 1)[::-1].round(2).tolist()
    return [translucent(GREY, 0.14), *(translucent(colour, each) for each in strengths)]


def single_futures(twins: Twins, outcomes: Mapping[int, str]) -> pd.DataFrame:
    """A few futures in the right proportions: a row for each recurrent event and each ending."""
    shown = twins.representative(SINGLE_FUTURES)
    draw, time = twins.event_times(np.random.default_rng(0))
    event, place = np.nonzero(draw[:, None] == shown)
    status = twins.status[shown]
    ends = {"future": np.arange(len(shown)) + 1, "time": twins.end[shown], "status": status}
    table = pd.DataFrame(ends | {"what": [outcomes.get(code, "event-free") for code in status]})
    if len(event):
        repeats = {"future": place + 1, "time": time[event], "status": -1, "what": "repeat event"}
        table = pd.concat([table, pd.DataFrame(repeats)])
    return table.sort_values(["future", "time"], ignore_index=True)


def futures_chart(
    case: Case, today: float, futures: pd.DataFrame, outcomes: Mapping[int, str], repeat: str
) -> go.Figure:
    """From `single_futures`: one line a future. `repeat` names its recurrent events."""
    axis = {"autorange": "reversed", "showticklabels": False, "showgrid": False}
    made = figure(time_axis(case.cohort), "One line a future", HEIGHT, showlegend=True, yaxis=axis)
    ends, repeats = futures[futures["status"] >= 0], futures[futures["status"] < 0]
    row, end, status = (ends[name].to_numpy() for name in ("future", "time", "status"))
    spans = np.column_stack([np.full(len(end), today), end]).ravel()
    made.add_trace(paths(row.repeat(2), spans, row.repeat(2), GREY, 0.7))
    if len(repeats):
        diamonds = {"symbol": "diamond", "size": 8, "color": BLUE}
        made.add_trace(_points(repeats["time"], repeats["future"], sentence(repeat), diamonds))
    return made.add_traces(_endings(end, row, status, outcomes))


def _fading(fan: pd.DataFrame, width: int, colour: str) -> go.Scatter:
    """A band whose tint is in proportion to the futures that are still event-free."""
    shares = np.resize(fan["event_free"].to_numpy(), max(len(fan), 2)).tolist()
    stops = np.linspace(0, 1, len(shares)).tolist()
    scale = [
        [stop, translucent(colour, round(0.03 + 0.17 * share, 3))]
        for stop, share in zip(stops, shares, strict=True)
    ]
    gradient = {"type": "horizontal", "colorscale": scale}
    ends = fan[f"lower_{width}"], fan[f"upper_{width}"]
    return band(fan["time"], *ends, colour, fillgradient=gradient)


def _endings(x: Floats, y: Floats, status: Any, outcomes: Mapping[int, str]) -> list[go.Scatter]:
    traces = []
    for place, (code, name) in enumerate(outcomes.items()):
        symbol = _END_SYMBOLS[place % len(_END_SYMBOLS)]
        style = {"symbol": symbol, "size": 8, "color": status_colour(code)}
        if (own := status == code).any():
            traces.append(_points(x[own], y[own], sentence(name), style))
    return traces


def _points(x: Any, y: Any, name: str, style: dict[str, Any]) -> go.Scatter:
    hover = f"{plain(name)} at %{{x:.3~f}}<extra></extra>"
    return line(x, y, name, GREY, mode="markers", marker=style, hovertemplate=hover)


def _later_visits(case: Case, today: float, until: float) -> Case:
    seen = case.until(until)
    return seen.keeping(seen.visit_times > just_after(today), slice(0))


def _hollow(real: Case, name: str) -> go.Scatter:
    named = {"name": "Later real visit", "showlegend": bool(len(real.series(name)[0]))}
    return marker_points(real, name, mode="markers", marker=_HOLLOW).update(named)


def _range_of(values: Floats) -> list[float]:
    margin = 0.06 * float(np.ptp(values)) or 1
    lowest = float(values.min())
    return [max(lowest - margin, 0) if lowest >= 0 else lowest - margin, values.max() + margin]
