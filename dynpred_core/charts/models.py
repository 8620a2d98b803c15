"""The charts that read a fitted model."""

import textwrap
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts import theme
from dynpred_core.cohort.wording import number, percent

MOST_POINTS = 1_500
FEW_VALUES = 5  # of a number, are drawn as points
WIDEST_RATIO = 50  # the axis stops here; the numbers beside it do not
_REFERENCE = {"color": theme.GREY, "width": 1, "dash": "dot"}


def forest(ratios: pd.DataFrame, colour: str) -> go.Figure:
    """One part of `hazard_ratios`, with the numbers in a column on the right."""
    rows = np.arange(len(ratios))
    ratio, lower, upper = (ratios[name].to_numpy() for name in ("ratio", "lower", "upper"))
    lines = [textwrap.wrap(text, 38, max_lines=3, placeholder="…") for text in ratios["label"]]
    labels = ["<br>".join(map(theme.plain, each)) for each in lines]
    numbers = [
        "{:.2f} ({:.2f} to {:.2f})".format(*row) if row[2] < 1e4 else f"{row[0]:.3g} (unbounded)"
        for row in zip(ratio, lower, upper, strict=True)
    ]
    pitch = 11 + 17 * max(map(len, lines))
    chart = theme.figure("Hazard ratio, with its 95% interval", height=100 + pitch * len(rows))
    ends = np.column_stack([lower, upper]).ravel().clip(0.1 / WIDEST_RATIO, 10 * WIDEST_RATIO)
    chart.add_trace(theme.paths(rows.repeat(2), ends, rows.repeat(2), colour, 1, width=2.5))
    points = {"mode": "markers", "marker": {"color": colour, "size": 9}, "hoverinfo": "text"}
    chart.add_scatter(x=ratio, y=rows, text=numbers, yaxis="y2", **points)
    chart.add_vline(1, line=_REFERENCE)
    span = np.log10(
        np.array([min(ends.min(), 0.7), max(ends.max(), 1.4)]).clip(1 / WIDEST_RATIO, WIDEST_RATIO)
    )
    ticks = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50] + [0.7, 1.4] * bool(np.ptp(span) < 1.2)
    side = {"tickvals": rows, "range": [len(rows) - 0.5, -0.5], "fixedrange": True}
    return chart.update_layout(
        showlegend=False,
        margin_t=26,  # room for the toolbar, which would cover the first numbers
        xaxis={"type": "log", "range": span + np.array([-0.03, 0.03]), "tickvals": sorted(ticks)},
        yaxis={"ticktext": labels, "tickfont_size": 13, **side},
        yaxis2={
            "ticktext": numbers,
            "tickfont_size": 13,
            "overlaying": "y",
            "side": "right",
            "showgrid": False,
            **side,
        },
    )


def weights_chart(weights: pd.DataFrame, colours: dict[str, str]) -> go.Figure:
    chart = theme.figure("Weight in the mix", height=80 + 34 * len(weights), margin_t=8)
    chart.add_bar(
        x=weights["weight"],
        y=weights["model"].map(theme.plain),
        orientation="h",
        marker_color=[colours.get(name, theme.GREY) for name in weights["model"]],
        texttemplate="%{x:.0%}",
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{y}: %{x:.1%}<extra></extra>",
    )
    return chart.update_layout(
        xaxis={"tickformat": ".0%", "range": [0, 1.05]},
        yaxis={"autorange": "reversed", "tickfont_size": 13},
    )


def importance_chart(ranks: pd.DataFrame, colour: str) -> go.Figure:
    title, rows = "Mean change in risk (percentage points)", np.arange(len(ranks))
    chart = theme.figure(title, height=80 + 28 * len(ranks), margin_t=8, margin_r=40)
    chart.add_bar(
        x=100 * ranks["importance"],
        y=rows,
        orientation="h",
        marker_color=colour,
        texttemplate="%{x:.1f}",
        textposition="outside",
        cliponaxis=False,
        hovertemplate="%{x:.2f} points<extra></extra>",
    )
    labels = [theme.plain(textwrap.shorten(text, 40, placeholder="…")) for text in ranks["label"]]
    return chart.update_yaxes(
        tickvals=rows, ticktext=labels, autorange="reversed", tickfont_size=13
    )


def shape_chart(shape: pd.DataFrame, highest: float, colour: str) -> go.Figure:
    """One column of `shapes`: a curve, or a point for each of a few values."""
    title = shape["label"].iloc[0] + ", number so far" * (shape["role"].iloc[0] == "events")
    chart = theme.figure(title, "Mean risk", 280, margin_t=26)
    shape = shape.assign(**{end: shape["risk"] for end in ("lower", "upper") if end not in shape})
    known, unknown = shape[shape["value"].notna()], shape[shape["value"].isna()]

    def hover(rows: pd.DataFrame) -> dict[str, Any]:
        words = [*map(percent, rows["risk"])]
        return {"text": words, "hovertemplate": "%{text} at %{x}", "showlegend": False}

    if len(known) > FEW_VALUES and not known["level"].any():
        chart.add_trace(theme.band(known["value"], known["lower"], known["upper"], colour))
        chart.add_trace(theme.line(known["value"], known["risk"], "", colour, **hover(known)))
        for risk in unknown["risk"]:
            ends, name = known["value"].to_numpy()[[0, -1]], f"If missing: {percent(risk)}"
            chart.add_trace(
                theme.line(ends, [risk] * 2, name, theme.GREY, dash="dot", showlegend=True)
            )
    else:
        values = zip(shape["level"], shape["value"], strict=True)
        names, risk = [theme.plain(level or number(x)) for level, x in values], shape["risk"]
        bars = {"array": shape["upper"] - risk, "arrayminus": risk - shape["lower"], "width": 0}
        dots: dict[str, Any] = {"mode": "markers", "marker_size": 10, "error_y": bars}
        chart.add_trace(theme.line(names, risk, "", colour, **dots, **hover(shape)))
        chart.update_traces(error_y_color=colour)
        chart.update_xaxes(type="category", range=[-0.5, len(names) - 0.5])
    top = min(max(1.08 * highest, 0.05), 1)
    return chart.update_yaxes(range=[0, top], tickformat=".0%", nticks=6)


def trend_chart(trend: pd.DataFrame, clock: str, colour: str) -> go.Figure:
    """One title of `effects_over_time`. `clock` is the title of the time axis."""
    chart = theme.figure(clock, trend["axis"].iloc[0], 280, showlegend=False, margin_t=8)
    chart.add_trace(theme.band(trend["time"], trend["lower"], trend["upper"], colour))
    chart.add_trace(theme.line(trend["time"], trend["estimate"], "Estimate", colour))
    if "ratio" in trend["axis"].iloc[0].split():
        chart.add_hline(1, line=_REFERENCE)
    return chart.update_layout(xaxis_hoverformat=".3~r", yaxis_hoverformat=".3~r")


def mean_path_chart(periods: pd.DataFrame, label: str, clock: str, colour: str) -> go.Figure:
    """Medians by period of `fitted_markers`: the data, and what the model expects of them."""
    chart, time = theme.figure(clock, label, 340), periods["time"]
    chart.add_trace(theme.line(time, periods["mean"], "Mean path", theme.GREY, dash="dash"))
    if not periods["fitted"].equals(periods["mean"]):
        chart.add_trace(theme.line(time, periods["fitted"], "Patients' own paths", colour))
    points = {"mode": "markers", "marker": {"color": theme.BLUE, "size": 9}}
    chart.add_scatter(x=time, y=periods["observed"], name="Measured", **points)
    return chart.update_layout(
        hovermode="x unified", xaxis_hoverformat=".3~r", yaxis_hoverformat=".3~r"
    )


def residual_chart(
    fitted: pd.DataFrame, periods: pd.DataFrame, clock: str, colour: str
) -> go.Figure:
    chart = theme.figure(clock, "Standardised residual", 340)
    drawn = fitted.sample(min(len(fitted), MOST_POINTS), random_state=0)
    points = {"mode": "markers", "marker": {"color": theme.translucent(colour, 0.35), "size": 5}}
    chart.add_scatter(x=drawn["time"], y=drawn["residual"], name="Measurements", **points)
    chart.add_trace(theme.line(periods["time"], periods["residual"], "Median", theme.BLUE))
    chart.add_hline(0, line=_REFERENCE)
    return chart.update_layout(xaxis_hoverformat=".3~r", yaxis_hoverformat=".2f")
