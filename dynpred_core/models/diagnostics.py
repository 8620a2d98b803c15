"""Reading fitted models: hazard ratios in round units, comparisons, and checks."""

import math
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import number
from dynpred_core.errors import DataError, DynPredError, FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.design.preparation import training_patients
from dynpred_core.numerics.cox import fit_cox
from dynpred_core.numerics.optimise import NoMaximum
from dynpred_core.numerics.schoenfeld import drift_tests
from dynpred_core.progress import Progress, between, silent


def hazard_ratios(model: AnyModel) -> pd.DataFrame:
    """Part, label, ratio, lower, upper, p: each for a step that suits its column, and says so."""
    terms = model.summary(details=True).query("scale == 'hazard'")
    rows = []
    for term in terms.to_dict("records"):
        label, step = _step(term["term"], term["label"], term["spread"], model.design)
        with np.errstate(over="ignore"):
            ratios = np.exp(step * np.array([term["estimate"], term["lower"], term["upper"]]))
        rows.append((term["part"], label, *ratios, term["p"]))
    return pd.DataFrame(rows, columns=["part", "label", "ratio", "lower", "upper", "p"])


def _step(term: str, label: str, spread: float, design: Design) -> tuple[str, float]:
    for column in (*design.baseline, *design.markers):
        indicators = (f"{column.name}{end}" for end in (" missing", " unmeasured", " spline "))
        if term.startswith((f"{column.name}=", *indicators)) or (
            term == column.name and term.endswith(" unmeasured")
        ):
            return label, 1.0
        if term != column.term:
            continue
        if column.logged:
            words, factor = ("doubling", 2) if spread > 0.3 else ("10% rise", 1.1)
            return (
                f"{label.replace(column.term_label, column.logged_label)}, per {words}",
                math.log(factor),
            )
        if column.levels:
            two = f": {column.levels[1]} vs {column.levels[0]}"
            return label + (two if len(column.levels) == 2 else ", per level"), 1.0
        if spread == (column.highest - column.lowest) / 2:
            return f"{label}: {number(column.highest)} vs {number(column.lowest)}", 2 * spread
    step = 10.0 ** round(math.log10(spread))
    return f"{label}, per {step:,g}", step


def compare_fits(models: dict[str, AnyModel]) -> pd.DataFrame:
    """AIC and BIC. Models share a `group` only if their likelihoods are of the same data."""
    scored = {name: model for name, model in models.items() if np.isfinite(model.log_likelihood)}
    data = [_explained(model) for model in scored.values()]
    return _fit_table(scored, [data.index(each) for each in data])


def _fit_table(models: dict[str, AnyModel], groups: list[int]) -> pd.DataFrame:
    rows = [
        (name, group, model.parameter_count, model.log_likelihood, model.aic, model.bic)
        for (name, model), group in zip(models.items(), groups, strict=True)
    ]
    columns = ["model", "group", "parameters", "log_likelihood", "aic", "bic"]
    table = pd.DataFrame(rows, columns=columns)
    rivals = table.groupby("group")["aic"]
    gap = (table["aic"] - rivals.transform("min")).where(rivals.transform("size") > 1)
    return table.assign(aic_gap=gap).sort_values(["group", "aic"], ignore_index=True)


def _explained(model: AnyModel) -> Hashable:
    """What a likelihood is of. Covariates may differ: they are given, not explained."""
    if not model.about.likelihood_of:
        return model
    design, training = model.design, model.training
    markers = frozenset(marker.name for marker in design.markers)
    data = (training.weight, training.events, training.exposure, design.time_unit)
    return model.about.likelihood_of, markers, design.events, *design.causes, *data


def compare_families(
    model: AnyModel, cohort: Cohort, marker: str | None = None, progress: Progress = silent
) -> tuple[pd.DataFrame, list[str]]:
    """The model's fit under each copula family, and why any could not be fitted.

    Not every family takes several markers, so all are given one: `marker`, or the model's first.
    """
    markers = (marker,) if marker else tuple(each.name for each in model.design.markers[:1])
    families = model.options.choices("family")
    fits, problems = {}, []
    for done, family in enumerate(families):
        stage = between(progress, done / len(families), (done + 1) / len(families))
        options = replace(model.options, family=family, markers=markers)
        try:
            fits[family] = type(model).fit(cohort, options, progress=stage)
        except DynPredError as error:
            problems.append(f"{family.capitalize()}: {error}")
    return _fit_table(fits, [0] * len(fits)), problems


def proportional_hazards_test(model: AnyModel, cohort: Cohort) -> pd.DataFrame:
    """Grambsch and Therneau's score test of the baseline terms, in a Cox fit for each cause."""
    sample = model.design.sample(*training_patients(cohort, None))
    (x, labels), follow_up = model.fixed_terms(sample.histories), sample.follow_up
    if not labels:
        raise DataError("This model has no baseline terms to test.")
    tables = []
    for k, cause in enumerate(model.design.causes.values(), start=1):
        sets = follow_up.risk_sets(k)
        try:  # the slight ridge keeps a rare category's effect finite
            fit = fit_cox(sets, x, sample.weights, 1e-4)
            chi_square = drift_tests(sets, x, sample.weights, fit, sample.has_sampling_weights)
        except (NoMaximum, np.linalg.LinAlgError):
            raise FitError(f"There are too few events of {cause} for this test.") from None
        df = np.append(np.ones(len(labels), dtype=int), len(labels))
        found = {"chi_square": chi_square, "df": df, "p": chdtrc(df, chi_square)}
        tables.append(
            pd.DataFrame({"outcome": cause, "term": [*labels, "All terms together"], **found})
        )
    return pd.concat(tables, ignore_index=True)
