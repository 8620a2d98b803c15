"""The equation of the Cox and landmark models."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, just_after
from dynpred_core.cohort.overview import round_step
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.design.features import HistoryFeatures, readings
from dynpred_core.models.kinds.cox import Cox
from dynpred_core.models.kinds.landmark import Landmark
from dynpred_core.reports.equations.parts import (
    INPUT_STEPS,
    Equation,
    Example,
    constants,
    input_tables,
)

PRINTED_TIMES = 60
TIME_TERMS = ("2u − 1", "6u² − 6u + 1")
MEANINGS = {
    "value": "the transformed value: a covariate's (its fill, if unknown), or a marker's latest "
    "(its mean, if it has none)",
    "level": "1 if the value (its fill, if unknown) is at the position in “of”, else 0",
    "spline": "the natural cubic spline of that transformed value which is 1 at the knot in “of” "
    "and 0 at its other Knots; it runs straight past the ends",
    "missing": "1 if the covariate is unknown, else 0",
    "unmeasured": "1 if the marker has no value, else 0",
    "faded": "(latest value − mean) × (1 − exp(−d / w)), where d is how long before entry it was "
    "taken; 0 if it was not taken before entry",
    "average": "the mean of the values v with weights exp((their time − the last one's) / w); the "
    "marker's mean if it has none",
    "slope": "Σ c·v / (Σ c² + (w / 6)²), where c is each value's time less the mean of those times",
    "change": "the latest value less the first; 0 if it has none",
    "count": "log(1 + the number of events)",
    "recency": "exp(−3 × the time since the last event / w); 0 if there was none",
    "earlier": "log(1 + the number of events up to the moment in “until”)",
}


def proportional_equation(model: Cox | Landmark, example: Example) -> Equation:
    design, scale, causes = (
        model.design,
        model.design.time_scale,
        list(model.design.causes.values()),
    )
    histories = example.histories(design)
    starts: Floats = np.zeros(1)
    if isinstance(model, Cox):
        features, matrix = model.features, model.fixed_terms(histories)[0]
        pairs = [(name, "") for name in (*design.terms, *features.names)]
    else:
        stacking, grid = model.stacking, model.stacking.grid
        features, matrix = stacking.features, stacking.matrix(histories, design)
        first, second = ("", *features.names), ("", *design.terms, *TIME_TERMS)
        by_term = zip(stacking.feature, stacking.modifier, strict=True)
        pairs = [(first[a], second[b]) if a else (second[b], "") for a, b in by_term]
        starts = grid.landmarks if grid.pointwise else starts
    effects = model.parameters[: model.ridge.size].reshape(-1, len(causes), len(pairs))
    terms = pd.DataFrame(
        _terms(design, features, example),
        columns=["term", "input", "reading", "of", "centre", "scale"],
    )
    knots = [
        (k.name, at, x)
        for k in (*design.covariates, *design.markers)
        for at, x in enumerate(k.knots)
    ]
    coefficients = [
        (start * scale, *pair, *by_cause)
        for start, fit in zip(starts, effects, strict=False)
        for pair, by_cause in zip(pairs, fit.T, strict=True)
    ]
    tables = input_tables(design) | {
        "Knots": pd.DataFrame(knots, columns=["input", "knot", "at"]),
        "Constants": constants(design, w=features.window * scale),
        "Terms": terms,
        "Coefficients": pd.DataFrame(coefficients, columns=["from", "term", "times", *causes]),
        "Baseline": _baseline(model, starts),
    }
    steps = [
        *INPUT_STEPS,
        *["This model reads only the marker values up to entry."] * isinstance(model, Cox),
    ]
    used = "; ".join(f"“{k}”, {words}" for k, words in MEANINGS.items() if k in {*terms["reading"]})
    steps.append(f"Each of the Terms is (its reading − centre) / scale. The readings: {used}.")
    if isinstance(model, Landmark):
        landmarks = np.unique([*(grid.steps if len(grid.steps) else [0]), *grid.landmarks[-1:]])
        tables["Time scale"] = pd.DataFrame({"s": landmarks * scale, "u": grid.u(landmarks)})
        steps.append(
            "Read u at s from the Time scale, by straight lines. Its terms are not scaled."
        )
    steps += [
        "In Coefficients and Baseline, use the rows with the latest “from” that is not after s. "
        "Each cause's linear predictor LP is the sum of its coefficients, each multiplied by its "
        "term and by any second term in “times”.",
        "Baseline holds each cause's cumulative hazard H, which steps up at the times shown. The "
        "risk of any event from s to t is 1 − exp(−Σ exp(LP) × (H(t) − H(s))), over the causes.",
        *["Each step's drop in survival goes to the causes in proportion to their exp(LP) × step."]
        * (len(causes) > 1),
    ]
    stratum = max(int(np.searchsorted(starts, just_after(histories.landmark[0]), "right")) - 1, 0)
    fit = effects[min(stratum, len(effects) - 1)]
    ends = np.array([example.today, example.today + example.window])
    before, after = _cumulative(model, stratum, ends).T
    predictor = fit @ matrix[0]
    parts = [
        (*pair, x, *(x * by_cause))
        for pair, x, by_cause in zip(pairs, matrix[0], fit.T, strict=True)
    ]
    sums = {"cause": causes, "LP": predictor, "H(s)": before, "H(t)": after}
    worked = {
        "Each term, and its part of LP": pd.DataFrame(
            parts, columns=["term", "times", "value", *causes]
        ),
        "The hazards": pd.DataFrame(
            sums | {"exp(LP) × (H(t) − H(s))": np.exp(predictor) * (after - before)}
        ),
    }
    step = round_step(scale * (1 - design.start), PRINTED_TIMES)
    times = (step * np.arange(scale * design.start // step, scale // step + 1)).round(12)
    return Equation(tuple(steps), tables, worked, {"Baseline": _baseline(model, starts, times)})


def _terms(
    design: Design, features: HistoryFeatures, example: Example
) -> Iterator[tuple[str, str, str, int | None, float, float]]:
    for each in design.baseline:
        count = len(each.knots or each.levels)
        sorts: list[tuple[str, int | None]] = [
            ("earlier" if each in design.facts else "value", None)
        ]
        if count:
            sorts = [("spline" if each.knots else "level", at) for at in range(1, count)]
        sorts += [("missing", None)] * each.flags_missing
        for (term, _), sort, *standard in zip(
            each.terms, sorts, each.centres, each.scales, strict=True
        ):
            yield term, each.name, *sort, standard[0], standard[1]
    found = readings(example.histories(design), design, features.chosen, features.window)
    by_name = {each.name: each for each in found}
    for name, centre, scale in zip(features.names, features.centres, features.scales, strict=True):
        yield name, *by_name[name].source, centre, scale


def _cumulative(model: Cox | Landmark, stratum: int, times: Floats) -> Floats:
    """(K, T) at times in the user's unit."""
    steps, increments = model.steps, model.parameters[model.ridge.size :]
    cumulative = []
    for cause in range(len(model.design.causes)):
        chosen = (steps.cause == cause) & (steps.stratum == stratum)
        passed = np.searchsorted(
            steps.time[chosen], just_after(times / model.design.time_scale), "right"
        )
        cumulative.append(np.append(0, increments[chosen].cumsum())[passed])
    return np.array(cumulative)


def _baseline(model: Cox | Landmark, starts: Floats, times: Floats | None = None) -> pd.DataFrame:
    """At these times, or else at every step."""
    scale, rows = model.design.time_scale, []
    for stratum, start in enumerate(starts * scale):
        own = np.unique([start, *(model.steps.time[model.steps.stratum == stratum] * scale)])
        if times is not None:
            own = times[(just_after(times) >= start) & (times < own[-1] + np.ptp(times[:2]))]
        rows += [(start, *row) for row in zip(own, *_cumulative(model, stratum, own), strict=True)]
    return pd.DataFrame(rows, columns=["from", "time", *model.design.causes.values()])
