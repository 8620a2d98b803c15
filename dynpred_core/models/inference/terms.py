"""A model's parameters as people read them, with errors by the delta method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr

from dynpred_core.arrays import Z95, Floats, Ints
from dynpred_core.errors import FitError
from dynpred_core.models.design.encoding import Design
from dynpred_core.numerics.baselines import Baseline
from dynpred_core.numerics.mixed import covariance_root

SUMMARY_COLUMNS = ["part", "term", "estimate", "se", "lower", "upper", "p", "per_sd"]
TREND_COLUMNS = ["title", "axis", "time", "estimate", "lower", "upper"]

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
    sd: float = np.nan  # of the column in training, if this is a column's effect
    derived: bool = False  # restates other terms, so only the detailed summary has it


def covariate_terms(
    part: str,
    coefficients: Floats,
    design: Design,
    columns: Ints | None = None,
    scale: Scale = "hazard",
) -> list[Term]:
    """Terms for the coefficients (R, p) of standardised covariates: `columns`, or all of them."""
    terms, labels, scales = design.terms, design.term_labels, design.scales
    return [
        Term(part, terms[at], effect / scales[at], scale, labels[at], scales[at], design.sds[at])
        for at, effect in zip(
            range(len(terms)) if columns is None else columns, coefficients.T, strict=True
        )
    ]


def random_effect_terms(spread: Floats, effects: Sequence[tuple[str, float]]) -> list[Term]:
    """The sds and correlations of a mixed model's effects, each with its name and unit."""
    root, part = covariance_root(spread), "random effects"
    sds = np.linalg.norm(root, axis=-1)
    correlations = root @ root.mT / (sds[:, None] * sds[..., None])
    return [
        Term(part, f"sd({name})", sd * unit, "positive")
        for (name, unit), sd in zip(effects, sds.T, strict=True)
    ] + [
        Term(part, f"cor({effects[i][0]}, {effects[j][0]})", correlations[:, i, j], "correlation")
        for i, j in combinations(range(len(effects)), 2)
    ]


def no_finite_effect(term: str) -> FitError:
    return FitError(
        f"The effect of '{term}' has no finite estimate: it separates the patients with an event "
        "from the rest. Leave it out, merge its rare levels, or keep the default shrinkage."
    )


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
    terms: Callable[[Floats], list[Term]],
    parameters: Floats,
    covariance: Floats,
    derived: bool = True,
) -> pd.DataFrame:
    """One row a term, from the leading parameters, which `covariance` covers."""
    found = terms(perturbed(parameters[: len(covariance)]))
    found = [term for term in found if derived or not term.derived]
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
            "per_sd": estimate * np.array([term.sd for term in found]),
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
    link: Callable[[Floats], Floats] = np.positive  # applied after the interval is found


def trend_table(
    trends: Callable[[Floats], list[Trend]], parameters: Floats, covariance: Floats, scale: float
) -> pd.DataFrame:
    tables = []
    for trend in trends(perturbed(parameters[: len(covariance)])):
        estimate, se = delta_method(trend.value, covariance)
        with np.errstate(over="ignore"):
            band = trend.link(estimate + np.array([[0], [-Z95], [Z95]]) * se)
        cells = (trend.title, trend.axis, trend.time * scale, *band)
        tables.append(pd.DataFrame(dict(zip(TREND_COLUMNS, cells, strict=True))))
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame(columns=TREND_COLUMNS)


def plain_table(part: str, estimates: dict[str, float], details: bool) -> pd.DataFrame:
    """A summary of figures that have no standard errors."""
    names = list(estimates)
    rows = {"term": names, "estimate": list(estimates.values()), "label": names}
    table = pd.DataFrame(rows).assign(part=part, scale="plain")
    return table.reindex(columns=SUMMARY_COLUMNS + ["label", "scale", "spread"] * details)
