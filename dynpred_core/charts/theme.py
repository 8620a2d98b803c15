"""One look for every chart. The colours read on white and on near-black alike.

They follow the colour-blind safe palettes of Okabe and Ito and of Paul Tol. So many hues cannot all
be told apart by everyone, so each kind of model has a dash pattern too.
"""

import html
from typing import Any

import numpy as np
import plotly.graph_objects as go
from numpy.typing import ArrayLike

BLUE, ORANGE, GREEN, RED = "#1F7FC4", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, OLIVE, VIOLET, WINE = "#CC79A7", "#56B4E9", "#999933", "#8F72D6", "#C2456B"
GREY = "#84909C"  # references: the cohort average, a diagonal, "today"
SERIES = (BLUE, RED, GREEN, PINK, ORANGE, SKY, VIOLET, OLIVE)  # groups, markers

TEAL, BROWN, PURPLE = "#17A2A2", "#A6761D", "#AA4499"
_KIND_STYLES = {
    "cox": (GREY, "dot"),
    "landmark": (ORANGE, "solid"),
    "landmark_frailty": (OLIVE, "dash"),
    "additive": (TEAL, "longdash"),
    "boosted": (BROWN, "longdashdot"),
    "copula": (PINK, "dashdot"),
    "joint": (GREEN, "solid"),
    "backward": (VIOLET, "dash"),
    "jfm": (SKY, "dashdot"),
    "jhcm": (RED, "solid"),
    "tvjhcm": (WINE, "dash"),
    "multistate": (PURPLE, "longdash"),
    "ensemble": (BLUE, "solid"),
}
_OTHER_KIND = ("#6A7FDB", "dot")
_GRID = "rgba(132, 144, 156, 0.2)"
_AXIS = {"gridcolor": _GRID, "linecolor": _GRID, "zeroline": False, "automargin": True}
_TEMPLATE = {"layout": {"xaxis": _AXIS, "yaxis": _AXIS, "colorway": SERIES}}


def kind_colour(kind: str) -> str:
    return _KIND_STYLES.get(kind, _OTHER_KIND)[0]


def kind_dash(kind: str) -> str:
    return _KIND_STYLES.get(kind, _OTHER_KIND)[1]


def series_colour(place: int) -> str:
    return SERIES[place % len(SERIES)]


def status_colour(status: int) -> str:
    """Blue for the event-free, and a colour for each cause."""
    return SERIES[1 + (status - 1) % (len(SERIES) - 1)] if status else BLUE


def translucent(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour.removeprefix("#"))
    return f"rgba({red}, {green}, {blue}, {opacity})"


def plain(text: object) -> str:
    """Text that Plotly shows as it is: no tags, hover fields or TeX."""
    return html.escape(str(text), quote=False).replace("%{", "%&#123;").replace("$", "&#36;")


def figure(x_title: str = "", y_title: str = "", height: int = 360, **layout: Any) -> go.Figure:
    """An empty chart. Titles are escaped here; `layout` is passed to Plotly as it is."""
    usual = {
        "template": _TEMPLATE,
        "height": height,
        "margin": {"l": 8, "r": 12, "t": 32, "b": 8},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "legend": {"orientation": "h", "x": 0, "y": 1.01, "yanchor": "bottom"},
        "modebar": {"bgcolor": "rgba(0, 0, 0, 0)", "color": GREY, "activecolor": BLUE},
        "hoverlabel": {"namelength": -1},
        "xaxis": {"title": {"text": plain(x_title)}},
        "yaxis": {"title": {"text": plain(y_title)}},
    }
    made = go.Figure(layout=usual)
    return made.update_layout(layout) if layout else made


def line(
    x: ArrayLike,
    y: ArrayLike,
    name: str,
    colour: str,
    *,
    dash: str = "solid",
    width: float = 2.5,
    steps: bool = False,
    **trace: Any,
) -> go.Scatter:
    """A curve, whose name is escaped here. `steps` holds each value until the next."""
    style = {"color": colour, "dash": dash, "width": width, "shape": "hv" if steps else "linear"}
    usual = {"x": x, "y": y, "name": plain(name), "mode": "lines", "line": style}
    return go.Scatter(usual | trace)


def band(
    x: ArrayLike,
    lower: ArrayLike,
    upper: ArrayLike,
    colour: str,
    *,
    opacity: float = 0.18,
    steps: bool = False,
    **trace: Any,
) -> go.Scatter:
    """A shaded interval as one trace. Add it before its line."""
    across, low, high = (np.asarray(each, dtype=float) for each in (x, lower, upper))
    if steps:
        across, low, high = across.repeat(2)[1:], low.repeat(2)[:-1], high.repeat(2)[:-1]
    usual = {
        "x": np.concatenate([across, across[::-1]]),
        "y": np.concatenate([high, low[::-1]]),
        "mode": "lines",
        "fill": "toself",
        "fillcolor": translucent(colour, opacity),
        "line": {"width": 0},
        "hoverinfo": "skip",
        "showlegend": False,
    }
    return go.Scatter(usual | trace)


def paths(
    owner: ArrayLike, x: ArrayLike, y: ArrayLike, colour: str, opacity: float = 0.25, **trace: Any
) -> go.Scatter:
    """Many thin lines as one trace, which draws ten times faster. Rows are grouped by owner."""
    owners = np.asarray(owner)
    breaks = np.flatnonzero(owners[1:] != owners[:-1]) + 1
    across, up = (np.insert(np.asarray(each, dtype=float), breaks, np.nan) for each in (x, y))
    usual: dict[str, Any] = {"width": 1, "hoverinfo": "skip", "showlegend": False}
    return line(across, up, "", translucent(colour, opacity), **usual | trace)
