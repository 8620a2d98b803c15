"""A model's parameters as people read them, with errors by the delta method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

from dynpred_core.arrays import Z95, Floats
from dynpred_core.models.design.encoding import Design
from dynpred_core.numerics.baselines import Baseline

# "hazard" is a log hazard ratio and "effect" another coefficient: both are tested against zero.
# "positive", "share" and "correlation" get their intervals on the log, logit and atanh scales.
Scale = Literal["hazard", "effect", "plain", "positive", "share", "correlation"]


@dataclass(frozen=True, eq=False)
class Term:
    part: str
    term: str
    value: Floats  # (R,) in the user's units, one for each parameter vector
    scale: Scale = "plain"
    label: str = ""  # for people, with units; default: `term`
    spread: float = 1.0  # how many of the user's units make one standardised unit


def covariate_terms(
    part: str,
    coefficients: Floats,
    design: Design,
    names: Sequence[str] | None = None,
    scale: Scale = "hazard",
) -> list[Term]:
    """Terms for the coefficients (R, p) of standardised covariates: `names`, or all of them."""
    terms, labels, scales = design.terms, design.term_labels, design.scales
    return [
        Term(part, terms[at], coefficients[:, column] / scales[at], scale, labels[at], scales[at])
        for column, at in enumerate(design.positions(names))
    ]


def baseline_terms(
    part: str, baseline: Baseline, parameters: Floats, offset: Floats, design: Design
) -> list[Term]:
    """A baseline (R, P) in the user's time unit, its log hazard raised by `offset` (R,).

    The offset is the linear predictor of a patient whose covariates are all zero.
    """
    if baseline.form == "weibull":
        shape = np.exp(parameters[:, 1])
        log_scale = np.log(design.time_scale) - (parameters[:, 0] + offset) / shape
        return [
            Term(part, "shape", shape, "positive", "Weibull shape"),
            Term(part, "log scale", log_scale, "plain", f"log Weibull scale ({design.time_unit})"),
        ]
    log_rates = parameters + offset[:, None] - np.log(design.time_scale)
    names = (
        [f"log rate {j + 1}" for j in range(baseline.size)] if baseline.size > 1 else ["log rate"]
    )
    return [Term(part, name, rate) for name, rate in zip(names, log_rates.T, strict=True)]


def perturbed(parameters: Floats) -> Floats:
    """(2P + 1, P) the parameters, then each moved up and each moved down: see `delta_method`."""
    steps = np.eye(len(parameters)) * 1e-5
    return np.vstack([parameters, parameters + steps, parameters - steps])


def delta_method(values: Floats, covariance: Floats) -> tuple[Floats, Floats]:
    """Estimates and standard errors (K,) of quantities (2P + 1, K) computed at `perturbed`."""
    size = len(covariance)
    slopes = (values[1 : size + 1] - values[size + 1 :]) / 2e-5
    return values[0], np.sqrt(np.abs(((covariance @ slopes) * slopes).sum(0)))


def term_table(
    terms: Callable[[Floats], list[Term]], parameters: Floats, covariance: Floats
) -> pd.DataFrame:
    """One row a term, from the leading parameters, which `covariance` covers."""
    found = terms(perturbed(parameters[: len(covariance)]))
    values = np.array([term.value for term in found]).reshape(-1, 2 * len(covariance) + 1).T
    estimate, se = delta_method(values, covariance)
    scale = np.array([term.scale for term in found], dtype=object)
    reach = np.array([[-Z95], [Z95]]) * se
    with np.errstate(all="ignore"):  # each formula is kept only where its scale applies
        lower, upper = np.select(
            [scale == "positive", scale == "share", scale == "correlation"],
            [
                estimate * np.exp(reach / estimate),
                expit(logit(estimate) + reach / (estimate * (1 - estimate))),
                np.tanh(np.arctanh(estimate) + reach / (1 - estimate**2)),
            ],
            estimate + reach,
        )
        p = np.where(np.isin(scale, ["hazard", "effect"]), 2 * ndtr(-np.abs(estimate / se)), np.nan)
    return pd.DataFrame(
        {
            "part": [term.part for term in found],
            "term": [term.term for term in found],
            "estimate": estimate,
            "se": se,
            "lower": lower,
            "upper": upper,
            "p": p,
            "label": [term.label or term.term for term in found],
            "scale": scale,
            "spread": [term.spread for term in found],
        }
    )


@dataclass(frozen=True, eq=False)
class Trend:
    """Something that a model lets change with time, such as a marker's effect."""

    title: str
    axis: str
    time: Floats  # (T,) in the model's time
    value: Floats  # (R, T) one row for each parameter vector
    link: Literal["identity", "exp", "tanh"] = "identity"  # applied after the interval is found


def trend_table(
    trends: Callable[[Floats], list[Trend]], parameters: Floats, covariance: Floats, scale: float
) -> pd.DataFrame:
    links: dict[str, np.ufunc] = {"identity": np.positive, "exp": np.exp, "tanh": np.tanh}
    columns = ["title", "axis", "time", "estimate", "lower", "upper"]
    tables = []
    for trend in trends(perturbed(parameters[: len(covariance)])):
        estimate, se = delta_method(trend.value, covariance)
        with np.errstate(over="ignore"):
            band = links[trend.link](estimate + np.array([[0], [-Z95], [Z95]]) * se)
        cells = (trend.title, trend.axis, trend.time * scale, *band)
        tables.append(pd.DataFrame(dict(zip(columns, cells, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=columns)
