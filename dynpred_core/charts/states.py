"""States: the moves that a cohort made, and one patient's chances ahead."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts import theme
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.states import NO_EVENT, event_names
from dynpred_core.cohort.wording import sentence

# Outcomes are greys, so that the living states hold the eye.
OUTCOME_COLOURS = ("#6B7683", "#A9B2BC", "#4A535E", "#C9CFD6")
INK = "#46505C"  # behind white text
BEND = 0.09  # of an arrow that has another coming the opposite way


def state_colours(cohort: Cohort, types: Sequence[str], causes: Sequence[str]) -> dict[str, str]:
    """An event has the colour that it has in a patient's history."""
    known = list(dict.fromkeys([*(cohort.event_types or event_names(cohort)), *types]))
    colours = {name: theme.status_colour(known.index(name) + 1) for name in types}
    greys = {name: OUTCOME_COLOURS[at % len(OUTCOME_COLOURS)] for at, name in enumerate(causes)}
    return {NO_EVENT: theme.BLUE} | colours | greys


def states_chart(
    cohort: Cohort, table: pd.DataFrame, colours: dict[str, str], labels: dict[str, str]
) -> go.Figure:
    """From one patient's `states`. Those that they cannot reach are left out."""
    chart = theme.figure(time_axis(cohort), "Of people like this", 330, hovermode="x unified")
    for name, rows in table.groupby("state", sort=False):
        if rows["probability"].any():
            colour = colours[str(name)]
            area = theme.line(rows["time"], rows["probability"], labels[str(name)], colour, width=1)
            chart.add_trace(area.update(stackgroup="all", fillcolor=theme.translucent(colour, 0.7)))
    return chart.update_layout(
        yaxis={"range": [0, 1], "tickformat": ".0%", "hoverformat": ".0%"},
        xaxis_hoverformat=".3~r",
        legend_traceorder="normal",
        showlegend=True,
    )


def transition_diagram(table: pd.DataFrame, colours: dict[str, str]) -> go.Figure:
    """From `transition_table`. The states lie on an arch, so that no arrow crosses a box."""
    seen = {*table["from"], *table["to"]}
    names = [name for name in colours if name in seen]
    angle = np.linspace(np.pi, 0, len(names))
    places = dict(zip(names, np.cos(angle) + 1j * np.sin(angle), strict=True))
    chart = theme.figure(height=390, showlegend=False, margin={"t": 8, "b": 8})
    moves = {(origin, to): count for origin, to, count in table.to_numpy()}
    for (origin, to), count in moves.items():
        if origin == to:
            continue
        start, step, along = places[origin], places[to] - places[origin], np.linspace(0, 1, 21)
        bulge = 4j * BEND * step / abs(step) * ((to, origin) in moves)
        curve = start + step * along + bulge * along * (1 - along)
        width = 1 + 6 * np.sqrt(count / max(moves.values()))
        arrow = theme.line(curve.real, curve.imag, "", theme.GREY, width=width, hoverinfo="skip")
        head = {"symbol": "arrow", "angleref": "previous", "color": theme.GREY, "opacity": 1}
        head |= {"size": (np.arange(21) == 15) * (10 + 2 * width), "line_width": 0}
        chart.add_trace(arrow.update(mode="lines+markers", marker=head))
        hover = theme.plain(f"{sentence(origin)} to {to}: {count:,}")
        _box(chart, curve[6], f"{count:,}", 12, borderpad=2, hovertext=hover)
    for name, place in places.items():
        again = f"<br>{moves[name, name]:,} repeats" if (name, name) in moves else ""
        text = f"<b>{theme.plain(sentence(name))}</b>{again}"
        _box(chart, place, text, 14, borderpad=6, borderwidth=4, bordercolor=colours[name])
    hidden = {"visible": False, "fixedrange": True}
    height = max(place.imag for place in places.values())
    return chart.update_layout(
        xaxis={"range": [-1.35, 1.35], **hidden}, yaxis={"range": [-0.14, height + 0.14], **hidden}
    )


def _box(chart: go.Figure, place: complex, text: str, size: int, **style: object) -> None:
    font = {"color": "white", "size": size}
    chart.add_annotation(
        x=place.real, y=place.imag, text=text, font=font, bgcolor=INK, showarrow=False, **style
    )
