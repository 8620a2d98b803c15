"""The charts that describe a cohort."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.arrays import Bools, just_after
from dynpred_core.charts import theme
from dynpred_core.cohort.clock import time_axis
from dynpred_core.cohort.cohort import Cohort, levels_of
from dynpred_core.cohort.overview import round_step
from dynpred_core.cohort.summary import outcome_names
from dynpred_core.cohort.survival import at_risk
from dynpred_core.cohort.wording import sentence

PATHS_AN_OUTCOME, POINTS_A_PATH = 40, 100
ROW_HEIGHT = 20  # of the numbers at risk, in pixels
_PERCENT = {"tickformat": ".0%", "hoverformat": ".1%"}


def sketch() -> go.Figure:
    """The idea of a dynamic prediction, as a picture with no data and no scales."""
    chart = theme.figure(height=170, showlegend=False, margin_t=4)
    ahead, visits = np.linspace(0, 1, 30), np.arange(5.0)
    fall = 0.55 * (1 - np.exp(-1.6 * ahead**1.4))
    chart.add_trace(theme.band(4 + 4 * ahead, 1 - 1.45 * fall, 1 - 0.6 * fall, theme.BLUE))
    chart.add_trace(theme.line(4 + 4 * ahead, 1 - fall, "", theme.BLUE, width=3))
    values = [0.3, 0.38, 0.34, 0.55, 0.7]
    chart.add_trace(
        theme.line(visits, values, "", theme.ORANGE, mode="lines+markers", marker_size=9)
    )
    chart.add_vline(4, line={"color": theme.GREY, "width": 1.5, "dash": "dot"})
    names = {"tickvals": [2, 4, 6.2], "ticktext": ["Visits so far", "Today", "The outlook"]}
    return chart.update_layout(
        xaxis={"showgrid": False, "tickangle": 0, **names}, yaxis_visible=False
    )


def survival_chart(cohort: Cohort, groups: dict[str, Bools], table: pd.DataFrame) -> go.Figure:
    """From `survival_table`. One group gets the risk of each competing cause beside its curve."""
    below = ROW_HEIGHT * (len(groups) + 1)
    chart = theme.figure(time_axis(cohort), "Share of patients", 350 + below)
    for place, (name, curve) in enumerate(table.groupby("group", sort=False)):
        time, colour = curve["time"], theme.series_colour(place)
        label = str(name) if len(groups) > 1 else "Event-free"
        chart.add_trace(theme.band(time, curve["lower"], curve["upper"], colour, steps=True))
        chart.add_trace(theme.line(time, curve["event_free"], label, colour, steps=True))
    if len(groups) == 1 and len(cohort.description.causes) > 1:
        for code, name in outcome_names(cohort).items():
            if code:
                risk, colour = table[f"risk_{code}"], theme.status_colour(code)
                chart.add_trace(theme.line(table["time"], risk, name, colour, steps=True, width=2))
    start = float(table["time"].min())
    span = float(table["time"].max()) - start or 1.0
    step = round_step(span, 8)
    ticks = np.arange(np.ceil(start / step) * step, float(just_after(start + span)), step)
    for place, chosen in enumerate(groups.values()):
        counts = [f"{count:,}" for count in at_risk(cohort.follow_up.take(chosen), ticks)]
        font = {"color": theme.series_colour(place), "size": 13}
        row = {"x": ticks, "y": np.full(len(ticks), -place), "text": counts, "textfont": font}
        chart.add_scatter(**row, yaxis="y2", mode="text", hoverinfo="skip", showlegend=False)
    share = below / (270 + below)
    return chart.update_layout(
        hovermode="x unified",
        xaxis={
            "tickvals": ticks,
            "range": [start - 0.05 * span, start + 1.04 * span],
            "anchor": "y2",
        },
        yaxis={"domain": [share, 1], "range": [-0.01, 1.02], **_PERCENT},
        yaxis2={
            "domain": [0, share * 0.9],
            "range": [0.3 - len(groups), 0.7],
            "tickvals": [0],
            "ticktext": ["At risk"],
            "showgrid": False,
            "fixedrange": True,
        },
    )


def mean_count_chart(cohort: Cohort, table: pd.DataFrame) -> go.Figure:
    chart = theme.figure(time_axis(cohort), "Events a patient, on average", 390)
    for place, (name, curve) in enumerate(table.groupby("type", sort=False)):
        colour = theme.status_colour(place + 1)  # as on the Patient page
        chart.add_trace(
            theme.line(curve["time"], curve["mean_count"], sentence(str(name)), colour, steps=True)
        )
    return chart.update_layout(
        hovermode="x unified", yaxis_hoverformat=".2f", showlegend=len(cohort.event_types) > 1
    )


def marker_paths_chart(
    cohort: Cohort, marker: str, values: pd.DataFrame, medians: pd.DataFrame
) -> go.Figure:
    """Each outcome's median, over the paths of an evenly spread sample of its patients."""
    chart = theme.figure(time_axis(cohort), cohort.description.label(marker), 390)
    for code, name in outcome_names(cohort).items():
        own, middle = values[values["status"] == code], medians[medians["status"] == code]
        patients = own["patient"].unique()
        drawn = own[own["patient"].isin(patients[:: -(-len(patients) // PATHS_AN_OUTCOME) or 1])]
        drawn = drawn.iloc[:: len(drawn) // (PATHS_AN_OUTCOME * POINTS_A_PATH) + 1]
        colour = theme.status_colour(code)
        chart.add_trace(
            theme.paths(
                drawn["patient"], drawn["time"], drawn["value"], colour, 0.2, legendgroup=str(code)
            )
        )
        chart.add_trace(
            theme.line(
                middle["time"],
                middle["value"],
                name,
                colour,
                width=3.5,
                zorder=1,
                legendgroup=str(code),
            )
        )
    if values["value"].min() > 0 and values["value"].max() > 15 * values["value"].median():
        chart.update_yaxes(type="log", **_round_ticks(values["value"]))
    return chart.update_layout(xaxis_hoverformat=".3~r", yaxis_hoverformat=".3~r")


def _round_ticks(values: pd.Series) -> dict[str, list[float] | list[str]]:
    """For a log axis, whose own labels between the powers of ten are too small to read."""
    low, high = np.log10([values.min(), values.max()])
    powers = 10 ** np.arange(np.floor(low), np.ceil(high) + 1)
    ticks = np.outer(powers, [1, 2, 5] if high - low < 4 else [1]).ravel().tolist()
    return {"tickvals": ticks, "ticktext": [f"{tick:,.10g}" for tick in ticks]}


def marker_shares_chart(cohort: Cohort, marker: str, shares: pd.DataFrame) -> go.Figure:
    chart = theme.figure("How follow-up ended", "Share of visits", 390, barmode="stack")
    levels = [level for level in levels_of(cohort.visits[marker]) if level in set(shares["value"])]
    for place, level in enumerate(levels):
        own = shares[shares["value"] == level]
        colour = theme.translucent(theme.BLUE, round((place + 1) / len(levels), 2))
        outcomes = own["outcome"].map(theme.plain)
        chart.add_bar(x=outcomes, y=own["share"], name=theme.plain(level), marker_color=colour)
    return chart.update_layout(yaxis=_PERCENT, xaxis_type="category", legend_traceorder="normal")
