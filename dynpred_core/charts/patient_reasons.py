"""A risk taken apart: as a waterfall of its parts, and as a hundred people."""

import html

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts.theme import BLUE, GREY, RED, figure, plain, translucent
from dynpred_core.cohort.wording import in_hundred, percent, points
from dynpred_core.review.explanation import Breakdown
from dynpred_core.review.headline import outcome_as_verb
from dynpred_core.review.risks import Forecaster

MOST_BARS = 5  # the smaller parts share one more

_PEOPLE_STYLE = f"""<style>
.dp-people {{ display: grid; grid-template-columns: repeat(20, 10px); gap: 3px 3.5px;
  print-color-adjust: exact; }}
.dp-people i {{ color: {translucent(GREY, 0.42)}; }}
.dp-people i.on {{ color: {RED}; }}
.dp-people i::before, .dp-people i::after {{ content: ""; display: block;
  background: currentColor; }}
.dp-people i::before {{ width: 6px; height: 6px; margin: 0 2px 1px; border-radius: 50%; }}
.dp-people i::after {{ height: 9px; border-radius: 5px 5px 1.5px 1.5px; }}
.dp-people-key {{ width: 267px; margin: 6px 0 0; font-size: 12.5px; line-height: 1.3; }}
.dp-people-key b:first-child {{ color: {RED}; }}
</style>"""


def icon_array(risk: float, forecaster: Forecaster) -> str:
    """HTML for a hundred people, in rows of twenty, with counts that sum to 100."""
    count, verb = in_hundred(risk), html.escape(outcome_as_verb(forecaster))
    people = '<i class="on"></i>' * count + "<i></i>" * (100 - count)
    return (
        f'{_PEOPLE_STYLE}<div class="dp-people" role="img" aria-label="{count} of 100 {verb}">'
        f'{people}</div><p class="dp-people-key"><b>{count}</b> {verb}, '
        f"<b>{100 - count}</b> do not</p>"
    )


def leading_parts(breakdown: Breakdown) -> pd.DataFrame:
    """Time survived, the largest parts, and the sum of the rest."""
    parts = breakdown.parts[breakdown.parts["change"].abs() > 1e-12]
    parts = parts.sort_values("factor", key=lambda factor: factor != "time", kind="stable")
    if len(parts) <= MOST_BARS + 1:
        return parts
    rest = parts["change"].iloc[MOST_BARS:]
    others = {"label": f"{len(rest)} smaller parts", "detail": "", "change": rest.sum()}
    return pd.concat([parts.iloc[:MOST_BARS], pd.DataFrame([others])])


def waterfall(breakdown: Breakdown, start: str, end: str, x_title: str) -> go.Figure:
    parts = leading_parts(breakdown)
    changes = parts["change"].to_numpy()
    levels = breakdown.start + np.cumsum(np.append(0, changes))
    names = [
        f"{plain(label)}<br><span style='font-size:11px'>{plain(detail)}</span>"
        if detail
        else plain(label)
        for label, detail in zip(parts["label"], parts["detail"], strict=True)
    ]
    rows = list(range(len(parts) + 2))
    bars = go.Bar(
        orientation="h",
        y=rows,
        base=[0, *np.minimum(levels[:-1], levels[1:]), 0],
        x=[breakdown.start, *np.abs(changes), breakdown.end],
        marker={"color": [GREY, *np.where(changes > 0, RED, BLUE), GREY]},
        width=0.56,
        text=[percent(breakdown.start), *map(points, changes), percent(breakdown.end)],
        textposition="outside",
        constraintext="none",
        cliponaxis=False,
        hovertemplate="%{text}<extra></extra>",
    )
    links = go.Scatter(
        x=levels.repeat(2),
        y=np.repeat(rows, 2)[1:-1],
        mode="lines",
        line={"color": translucent(GREY, 0.6), "width": 1},
        hoverinfo="skip",
        zorder=-1,
    )
    labels = [f"<b>{plain(start)}</b>", *names, f"<b>{plain(end)}</b>"]
    made = figure(
        x_title,
        height=max(320, 40 * len(rows) + 50),
        showlegend=False,
        margin_t=4,
        xaxis={"range": [0, max(1.22 * levels.max(), 0.05)], "tickformat": ".0%", "nticks": 5},
        yaxis={"tickvals": rows, "ticktext": labels, "autorange": "reversed", "showgrid": False},
    )
    return made.add_traces([links, bars])
