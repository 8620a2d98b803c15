"""Charts of a validation. None has a point for any one patient."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from dynpred_core.charts import theme
from dynpred_core.charts.theme import GREY, RED, band, figure, line, plain, translucent
from dynpred_core.evaluation.by_predictor import worst_first
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import MEASURES
from dynpred_core.evaluation.subgroups import NOT_RECORDED

PERCENT = {"tickformat": ".0%", "hoverformat": ".1%"}
_REFERENCE = {"color": GREY, "width": 1, "dash": "dash"}


def at_landmark(table: pd.DataFrame, landmark: float, **equal: object) -> pd.DataFrame:
    """The rows of a result's table that a chart draws."""
    chosen = table["landmark"] == landmark
    for name, value in equal.items():
        chosen &= table[name] == value
    return table[chosen]


def of_models(result: Validation, names: Sequence[str]) -> Validation:
    """With only these models' rows in its tables. Each keeps its colour."""
    tables: dict[str, Any] = {
        field: table[table["model"].isin(names)]
        for field, table in vars(result).items()
        if isinstance(table, pd.DataFrame) and "model" in table
    }
    return replace(result, **tables)


def model_colour(result: Validation, name: str) -> str:
    """The colour of its kind; a second model of one kind takes a spare one."""
    kind = result.kinds[name]
    if next(other for other, its in result.kinds.items() if its == kind) == name:
        return theme.kind_colour(kind)
    taken = {theme.kind_colour(each) for each in result.kinds.values()}
    spare = [colour for colour in theme.SERIES if colour not in taken] or list(theme.SERIES)
    return spare[list(result.kinds).index(name) % len(spare)]


def measure_chart(result: Validation, metric: str, landmark: float | None = None) -> go.Figure:
    """One measure by landmark, or by horizon from one landmark."""
    measure, unit = MEASURES[metric], result.time_unit
    clock = "Age at" if result.age_clock else "Time of"
    table, across, title = result.metrics, "landmark", f"{clock} the prediction ({unit})"
    if landmark is not None:
        table, across = at_landmark(result.by_horizon, landmark), "horizon"
        title = f"{unit.capitalize()} ahead, from {result.at_time(landmark)}"
    table = table[table["metric"] == metric]
    ticks = np.unique(table[across])
    gap = np.diff(ticks).min() if len(ticks) > 1 else ticks[0] or 1
    drawn = figure(title, measure.label, 290 + 18 * table["model"].nunique(), showlegend=True)
    for name, rows, offset in _models(result, table):
        x, colour = rows[across] + 0.3 * gap * offset, model_colour(result, name)
        marks: dict[str, Any] = _points(rows, "y", colour, measure.style)
        marks["mode"] = "lines+markers"
        dash = _dash(result, name)
        drawn.add_trace(line(x, rows["estimate"], name, colour, width=1.5, dash=dash, **marks))
    _guide(drawn, "y", _neutral(metric))
    span = [ticks[0] - gap / 2, ticks[-1] + gap / 2]
    drawn.update_xaxes(tickvals=ticks, tickformat=".4~g", range=span, showgrid=False)
    return drawn.update_yaxes(PERCENT if "%" in measure.style else {})


def calibration_chart(result: Validation, name: str, landmark: float) -> go.Figure:
    """Observed against predicted risk, above the histogram of the risks."""
    groups, curve, bars = (
        at_landmark(table, landmark, model=name)
        for table in (result.calibration, result.calibration_curve, result.histogram)
    )
    colour = model_colour(result, name)
    highest = np.nanmax([0.01, *groups["predicted"], *groups["upper"], *curve["predicted"]])
    top = min(1.05 * highest, 1.0)
    span = {"range": [-0.02 * top, 1.02 * top], "tickformat": ".0%" if top > 0.1 else ".1~%"}
    drawn = figure("Predicted risk", "Observed risk", 380, showlegend=False, bargap=0.08)
    drawn.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line=_REFERENCE)
    drawn.add_trace(band(curve["predicted"], curve["lower"], curve["upper"], colour, opacity=0.14))
    drawn.add_trace(line(curve["predicted"], curve["observed"], "Smooth curve", colour, width=2))
    points = _points(groups.rename(columns={"observed": "estimate"}), "y", colour, ".0%")
    points["hovertemplate"] = "Predicted %{x:.0%}, observed " + points["hovertemplate"]
    drawn.add_scatter(x=groups["predicted"], y=groups["observed"], name="Group", **points)
    drawn.add_bar(
        x=(bars["low"] + bars["high"]) / 2,
        y=bars["share"],
        yaxis="y2",
        marker={"color": translucent(colour, 0.55), "line": {"width": 0}},
        hovertemplate="%{y:.0%} of patients<extra></extra>",
    )
    below = {"domain": [0, 0.15], "showticklabels": False, "showgrid": False, "title": "Patients"}
    return drawn.update_layout(
        margin={"t": 8},
        xaxis=PERCENT | span | {"anchor": "y2"},
        yaxis=PERCENT | span | {"domain": [0.19, 1]},
        yaxis2=below,
    )


def predictors_to_show(result: Validation, name: str) -> list[pd.DataFrame]:
    """Each predictor's rows of `by_predictor`, worst first: pooled, unless one time shows more."""
    rows = result.by_predictor[result.by_predictor["model"] == name]
    telling = rows[rows["wrong"] | rows["landmark"].isna()]
    return [
        predictor_rows(result, name, worst["predictor"], worst["landmark"])
        for worst in worst_first(telling).drop_duplicates("predictor").to_dict("records")
    ]


def predictor_rows(result: Validation, name: str, predictor: str, landmark: float) -> pd.DataFrame:
    """At one landmark, or pooled if it is NaN."""
    rows = result.by_predictor.query("model == @name and predictor == @predictor")
    return rows[rows["landmark"].isna()] if np.isnan(landmark) else at_landmark(rows, landmark)


def predictor_chart(result: Validation, rows: pd.DataFrame) -> go.Figure:
    """Observed risk in each group of one predictor, beside what one model predicted."""
    first, x = rows.iloc[0], np.arange(len(rows))
    when = "" if np.isnan(first["landmark"]) else f", at {result.at_time(first['landmark'])}"
    drawn = figure(first["label"] + when, "Risk", 300, showlegend=True)
    colour = model_colour(result, first["model"])
    # The missing have no place in the order, so the line breaks before them.
    ordered = (rows["group"] != NOT_RECORDED).to_numpy()
    for part in (ordered, ~ordered):
        marks: dict[str, Any] = {
            "mode": "lines+markers",
            "marker": {"symbol": "line-ew", "size": 16, "line": {"width": 2.5, "color": colour}},
            "showlegend": part is ordered,
            "hovertemplate": "%{y:.0%}",
        }
        drawn.add_trace(line(x[part], rows["predicted"][part], "Predicted", colour, **marks))
    for wrong, name, shade in ((False, "Observed", GREY), (True, "Observed: a clear miss", RED)):
        chosen = (rows["wrong"] == wrong).to_numpy()
        points = _points(rows[chosen].rename(columns={"observed": "estimate"}), "y", shade, ".0%")
        points["marker"] |= {"symbol": "diamond", "size": 11} if wrong else {}
        drawn.add_scatter(x=x[chosen], y=rows["observed"][chosen], name=name, **points)
    ticks = [re.sub(r"\b(to|over|not) ", r"\1<br>", plain(group)) for group in rows["group"]]
    drawn.update_xaxes(tickvals=x, ticktext=ticks, range=[-0.5, len(x) - 0.5], showgrid=False)
    return drawn.update_yaxes(PERCENT | {"rangemode": "tozero", "tickformat": ".1~%"})


def roc_chart(result: Validation, landmark: float) -> go.Figure:
    drawn = figure("False alarms (1 − specificity)", "Events caught (sensitivity)", showlegend=True)
    drawn.add_shape(type="line", x0=0, y0=0, x1=1, y1=1, line=_REFERENCE)
    hover = (
        "Risk of %{customdata[0]:.1~%} or more:<br>catches %{y:.0%} (%{customdata[1]:.0%} to "
        "%{customdata[2]:.0%})<br>with %{x:.0%} false alarms"
    )
    for name, rows, _ in _models(result, at_landmark(result.roc, landmark)):
        details = rows[["threshold", "sensitivity_lower", "sensitivity_upper"]].clip(upper=1)
        trace = _curve(result, name, 1 - rows["specificity"], rows["sensitivity"])
        drawn.add_trace(trace.update(customdata=details, hovertemplate=hover))
    span = PERCENT | {"range": [-0.01, 1.01]}
    return drawn.update_layout(xaxis=span, yaxis=span)


def decision_chart(result: Validation, landmark: float, featured: str | None = None) -> go.Figure:
    """Net benefit for 100 patients. The featured model has its interval drawn."""
    table = at_landmark(result.net_benefit, landmark)
    drawn = figure("Risk at which one would act", "Net benefit for 100 patients", showlegend=True)
    for name, rows, _ in _models(result, table):
        x, scaled = rows["threshold"], 100 * rows[["net_benefit", "lower", "upper"]]
        if name == featured:
            drawn.add_trace(band(x, scaled["lower"], scaled["upper"], model_colour(result, name)))
        hover = "At %{x:.1~%}: %{y:.1f} (%{customdata[1]:.1f} to %{customdata[2]:.1f})"
        trace = _curve(result, name, x, scaled["net_benefit"])
        drawn.add_trace(trace.update(customdata=scaled, hovertemplate=hover))
    everyone = table.drop_duplicates("threshold")
    x, treat_all = everyone["threshold"], 100 * everyone["treat_all"]
    drawn.add_trace(line(x, treat_all, "Act on all", GREY, width=1.2, dash="longdash"))
    drawn.add_trace(line(x, 0 * x, "Act on none", GREY, width=1.2))
    top = 100 * np.max([1e-3, *table["net_benefit"], *table["treat_all"]])
    yaxis = {"range": [-0.15 * top, 1.2 * top], "hoverformat": ".1f"}
    return drawn.update_layout(xaxis={"tickformat": ".1~%"}, yaxis=yaxis)


def difference_rows(result: Validation, metric: str, reference: str) -> pd.DataFrame:
    """Paired differences from one model: at each landmark, then their mean."""
    by_landmark = result.differences.assign(
        label=[f"From {result.at_time(s)}" for s in result.differences["landmark"]]
    )
    means = result.overall_differences.assign(label="Mean")
    table = pd.concat([by_landmark, means]) if len(result.landmarks) > 1 else by_landmark
    return table[(table["metric"] == metric) & (table["reference"] == reference)]


def difference_chart(result: Validation, metric: str, reference: str) -> go.Figure:
    measure = MEASURES[metric]
    side = "right" if measure.better > 0 else "left"
    title = f"{measure.label}, less that of {reference} ({side} is better)"
    return _forest(result, difference_rows(result, metric, reference), title, 0, "+.3f")


def subgroup_chart(result: Validation, metric: str, landmark: float) -> go.Figure:
    measure, rows = MEASURES[metric], at_landmark(result.by_subgroup, landmark, metric=metric)
    label = "{covariate}: {level} ({events:,} of {patients:,})".format_map
    named = rows.assign(covariate=rows["covariate"].map(result.label))
    rows = rows.assign(label=[label(row) for row in named.to_dict("records")])
    return _forest(result, rows, measure.label, _neutral(metric), measure.style)


def site_chart(result: Validation, metric: str, landmark: float) -> go.Figure:
    """Each site or period that was held out, and then all of them together."""
    measure, rows = MEASURES[metric], site_rows(result, metric, landmark)
    return _forest(result, rows, measure.label, _neutral(metric), measure.style)


def site_rows(result: Validation, metric: str, landmark: float) -> pd.DataFrame:
    rows = at_landmark(result.by_subgroup, landmark, metric=metric, covariate=result.held_out_by)
    label = "{level} ({events:,} of {patients:,})".format_map
    rows = rows.assign(label=[label(row) for row in rows.to_dict("records")])
    together = at_landmark(result.metrics, landmark, metric=metric).assign(label="All together")
    return pd.concat([rows, together], ignore_index=True)


def _forest(
    result: Validation, table: pd.DataFrame, title: str, neutral: float | None, style: str
) -> go.Figure:
    labels = pd.Index(table["label"].unique())
    height = 110 + len(labels) * (22 + 10 * table["model"].nunique())
    drawn = figure(title, "", height, showlegend=True)
    for name, rows, offset in _models(result, table):
        y = labels.get_indexer(pd.Index(rows["label"])) + 0.7 * offset
        points = _points(rows, "x", model_colour(result, name), style)
        drawn.add_scatter(x=rows["estimate"], y=y, name=plain(name), **points)
    _guide(drawn, "x", neutral)
    return drawn.update_yaxes(
        tickvals=np.arange(len(labels)),
        ticktext=[plain(label) for label in labels],
        range=[len(labels) - 0.5, -0.5],
        showgrid=False,
    )


def _models(result: Validation, table: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, float]]:
    """Each model's rows, and an offset within ±0.5 that keeps its marks off the others'."""
    names = [name for name in result.kinds if name in set(table["model"])]
    for at, name in enumerate(names):
        yield name, table[table["model"] == name], (at + 0.5) / len(names) - 0.5


def _points(rows: pd.DataFrame, axis: str, colour: str, style: str) -> dict[str, Any]:
    """The properties of a trace that shows estimates along `axis`, with their intervals."""
    shown = style.removeprefix("z")
    return {
        "mode": "markers",
        "marker": {"color": colour, "size": 8},
        f"error_{axis}": {
            "array": rows["upper"] - rows["estimate"],
            "arrayminus": rows["estimate"] - rows["lower"],
            "color": translucent(colour, 0.7),
            "thickness": 1.4,
            "width": 0,
        },
        "customdata": rows[["lower", "upper"]],
        "hovertemplate": f"%{{{axis}:{shown}}} (%{{customdata[0]:{shown}}} to "
        f"%{{customdata[1]:{shown}}})",
    }


def _curve(result: Validation, name: str, x: Any, y: Any) -> go.Scatter:
    return line(x, y, name, model_colour(result, name), width=2.2, dash=_dash(result, name))


def _dash(result: Validation, name: str) -> str:
    return theme.kind_dash(result.kinds[name])


def _neutral(metric: str) -> float | None:
    """The value to mark: the ideal, or that of a model with no skill."""
    return {"auc": 0.5, "concordance": 0.5, "ipa": 0.0}.get(metric, MEASURES[metric].ideal)


def _guide(drawn: go.Figure, axis: str, value: float | None) -> None:
    if value is not None:
        along = "x" if axis == "y" else "y"
        ends = {f"{axis}0": value, f"{axis}1": value, f"{along}0": 0, f"{along}1": 1}
        drawn.add_shape(type="line", line=_REFERENCE, **ends, **{f"{along}ref": "paper"})
