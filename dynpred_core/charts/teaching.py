"""The Teaching lab's charts. The truth is always the broad grey line."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from numpy.typing import ArrayLike

from dynpred_core.charts.theme import BLUE, GREY, RED, figure, line, plain, translucent

HEIGHT = 430
DASHES = ("solid", "dash", "dashdot", "dot")
SYMBOLS = ("circle", "diamond", "square", "x")


def truth_line(x: ArrayLike, y: ArrayLike, name: str, **trace: object) -> go.Scatter:
    return line(x, y, name, translucent(GREY, 0.65), width=7).update(trace)


def beside_truth(
    table: pd.DataFrame, colours: Mapping[str, str], y_title: str, style: str = ".0%"
) -> go.Figure:
    """The first column runs across, the second is the truth, and `colours` names the others."""
    across, truth = table.columns[:2]
    made = figure(across, y_title, HEIGHT, hovermode="x unified")
    made.add_trace(truth_line(table[across], table[truth], truth))
    for (name, colour), dash in zip(colours.items(), DASHES, strict=False):
        made.add_trace(line(table[across], table[name], name, colour, dash=dash))
    return made.update_yaxes(tickformat=style, hoverformat=style)


def with_visits(made: go.Figure, times: ArrayLike, values: ArrayLike) -> go.Figure:
    """Marks along the foot of a chart of risks."""
    visits = go.Scatter(
        x=times,
        y=np.zeros(np.shape(times)),
        customdata=values,
        name="Visit",
        mode="markers",
        marker={"symbol": "triangle-up", "size": 11, "color": GREY},
        hovertemplate="marker %{customdata:.1f}",
    )
    return made.add_trace(visits)


def against_truth(table: pd.DataFrame, colours: Mapping[str, str]) -> go.Figure:
    """One point a patient and model. The first column is the true risk."""
    truth = table.columns[0]
    made = figure(truth, "Predicted risk", HEIGHT)
    ends = [0, table.to_numpy().max()]
    made.add_trace(truth_line(ends, ends, "Exactly right", hoverinfo="skip"))
    for (name, colour), symbol in zip(colours.items(), SYMBOLS, strict=False):
        made.add_scatter(
            x=table[truth],
            y=table[name],
            name=plain(name),
            mode="markers",
            marker={"color": translucent(colour, 0.75), "symbol": symbol, "size": 7},
            hovertemplate="true %{x:.0%}, predicted %{y:.0%}",
        )
    return made.update_xaxes(tickformat=".0%").update_yaxes(tickformat=".0%")


def bands_chart(table: pd.DataFrame, y_title: str) -> go.Figure:
    """Columns: cohort, risk, lower, upper, truth, holds."""
    made = figure("Simulated cohort", y_title, HEIGHT)
    made.add_trace(truth_line([0.5, len(table) + 0.5], table["truth"].iloc[:2], "True risk"))
    for holds, name, colour, symbol in (
        (True, "Band holds the truth", BLUE, "circle"),
        (False, "Band misses it", RED, "x"),
    ):
        rows = table[table["holds"] == holds]
        reach = {"array": rows["upper"] - rows["risk"], "arrayminus": rows["risk"] - rows["lower"]}
        made.add_scatter(
            x=rows["cohort"],
            y=rows["risk"],
            customdata=rows[["lower", "upper"]],
            error_y=reach | {"color": colour, "thickness": 2.5, "width": 0},
            name=name,
            mode="markers",
            marker={"color": colour, "symbol": symbol, "size": 9},
            hovertemplate="%{y:.0%} (%{customdata[0]:.0%} to %{customdata[1]:.0%})",
        )
    return made.update_yaxes(tickformat=".0%", rangemode="tozero")


def study_chart(rows: pd.DataFrame, colours: Mapping[str, str], x_title: str) -> go.Figure:
    """One measure by scenario and model, with bars of two Monte Carlo errors."""
    several = rows["scenario"].nunique() > 1
    rows = rows[rows["model"].isin(list(colours))]
    height = 110 + (17 if several else 44) * len(rows)
    made = figure(x_title, "Scenario" if several else "Model", height, showlegend=several)
    for place, (name, colour) in enumerate(colours.items()):
        own = rows[rows["model"] == name]
        made.add_scatter(
            x=own["estimate"],
            y=own["scenario" if several else "model"].map(plain),
            error_x={"array": 2 * own["mc_se"], "color": colour, "thickness": 2.5, "width": 0},
            name=plain(name),
            mode="markers",
            orientation="h",
            cliponaxis=False,
            marker={"color": colour, "symbol": SYMBOLS[place % len(SYMBOLS)], "size": 10},
            hovertemplate="%{x:.4f}",
        )
    made.update_layout(scattermode="group" if several else "overlay", scattergap=0.35)
    return made.update_yaxes(autorange="reversed")
