"""Reading fitted models: hazard ratios in round units, comparisons, and checks."""

import math
import warnings
from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError, DynPredError, FitError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.kinds.cox import EVENTS_A_TERM, entry_design
from dynpred_core.progress import Progress, between, silent

MOST_TESTED = 5_000  # patients in the test of proportional hazards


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
    for covariate in design.covariates:
        if term in covariate.terms and covariate.levels:
            return label, 1.0
        if term == covariate.name and covariate.scale == (covariate.highest - covariate.lowest) / 2:
            return f"{label}: {covariate.highest:g} vs {covariate.lowest:g}", 2 * covariate.scale
    for marker in design.markers:
        if term == marker.term and marker.logged:
            words, factor = ("doubling", 2) if spread > 0.3 else ("10% rise", 1.1)
            return f"{label.replace(marker.term_label, marker.label)}, per {words}", math.log(
                factor
            )
        if term == marker.term and len(marker.levels) == 2:
            return f"{label}: {marker.levels[1]} vs {marker.levels[0]}", 1.0
        if term == marker.term and marker.levels:
            return f"{label}, per level", 1.0
    step = 10.0 ** round(math.log10(spread))
    return f"{label}, per {step:,g}", step


def few_events(model: AnyModel, cohort: Cohort) -> str | None:
    """A warning when an outcome has few events for its terms. Give the training cohort."""
    terms = model.summary(details=True).query("scale in ('hazard', 'effect')")["part"]
    causes = model.design.causes
    events = {" or ".join(causes.values()): model.training.events}
    events |= {name: int(np.sum(cohort.status == code)) for code, name in causes.items()}
    short = [
        f"{name} has {count:,} events for {size} terms"
        for name, count in events.items()
        if count < EVENTS_A_TERM * (size := int((terms == name).sum()))
    ]
    if not short:
        return None
    return (
        f"Few events for a model of this size: {'; '.join(short)}. Single effects are uncertain. "
        "Check its predictions by validation, or use fewer columns."
    )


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
    return model.about.likelihood_of, markers, design.event_types, *design.causes, *data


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
    """Grambsch and Therneau's test of the model's baseline terms, in a Cox fit for each cause."""
    from lifelines import CoxPHFitter
    from lifelines.exceptions import ConvergenceError
    from lifelines.statistics import proportional_hazard_test

    design = model.design
    if not model.about.markers_at_entry:
        design = replace(design, markers=())
    labels = [*design.term_labels, *(marker.term_label for marker in design.markers)]
    if not labels:
        raise DataError("This model has no baseline terms to test.")
    rows = np.random.default_rng(0).permutation(cohort.content_order())[:MOST_TESTED]
    matrix = entry_design(design.histories(cohort, rows, cohort.time[rows]))
    names = [f"x{place:03}" for place in range(len(labels))]
    tables = []
    for code, cause in design.causes.items():
        data = pd.DataFrame(matrix, columns=names)
        data = data.assign(time=cohort.time[rows], event=cohort.status[rows] == code)
        try:
            with warnings.catch_warnings(action="ignore"):
                # The slight penalty keeps a rare category's effect finite.
                fit = CoxPHFitter(penalizer=0.01 / len(rows)).fit(data, "time", "event")
                test = proportional_hazard_test(fit, data, time_transform="km").summary.loc[names]
        except ConvergenceError:
            raise FitError(f"There are too few events of {cause} for this test.") from None
        found = {"chi_square": test["test_statistic"].to_numpy(), "p": test["p"].to_numpy()}
        tables.append(pd.DataFrame({"outcome": cause, "term": labels, **found}))
    return pd.concat(tables, ignore_index=True)
