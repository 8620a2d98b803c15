"""Means over a study's data sets, each with its Monte Carlo error."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from dynpred_core.studies.plan import Study
from dynpred_core.studies.trial import Trial

KEYS = ["scenario", "model"]


@dataclass(frozen=True, eq=False, repr=False)
class StudyResult:
    """`overall`, `by_landmark` and `parameters` end in: measure, estimate, mc_se, data_sets."""

    study: Study
    overall: pd.DataFrame  # scenario, model: each data set's mean over the landmarks
    by_landmark: pd.DataFrame  # scenario, model, landmark
    parameters: pd.DataFrame  # scenario, model, part, term, truth
    fits: pd.DataFrame  # scenario, model, fitted, failed, reason (the commonest)
    values: pd.DataFrame  # scenario, model, data_set, landmark, measure, value

    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: each for name, each in vars(self).items() if isinstance(each, pd.DataFrame)}


def summarise(study: Study, trials: Sequence[Trial]) -> StudyResult:
    order = {each.label: at for at, each in enumerate(study.scenarios)}
    trials = sorted(trials, key=lambda trial: order[trial.scenario])
    values = pd.DataFrame(
        [
            (trial.scenario, name, trial.number, *measure)
            for trial in trials
            for name, found in trial.findings.items()
            for measure in found.measures
        ],
        columns=[*KEYS, "data_set", "landmark", "measure", "value"],
    ).astype({"value": float})
    # A mean that lacks a landmark would be of something else.
    means = values.groupby([*KEYS, "data_set", "measure"], sort=False)["value"].agg(
        ["mean", "size"]
    )
    complete = means.loc[means["size"] == len(study.windows), "mean"]
    return StudyResult(
        study=study,
        overall=_means(complete.rename("value").reset_index(), KEYS),
        by_landmark=_means(values, [*KEYS, "landmark"]),
        parameters=_parameters(study, trials),
        fits=_fits(study, trials),
        values=values,
    )


def _means(values: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    groups = values.groupby([*keys, "measure"], sort=False)["value"]
    return groups.agg(estimate="mean", mc_se="sem", data_sets="size").reset_index()


def _parameters(study: Study, trials: Sequence[Trial]) -> pd.DataFrame:
    truths = {each.label: each.design.true_parameters() for each in study.scenarios}
    keys, rows = [*KEYS, "part", "term", "truth"], []
    for trial in trials:
        for name, found in trial.findings.items():
            for part, term, estimate, se, lower, upper in found.estimates:
                truth = truths[trial.scenario][part, term]
                measures = {
                    "mean": estimate,
                    "bias": estimate - truth,
                    "mse": (estimate - truth) ** 2,
                    "se": se,
                    "coverage": lower <= truth <= upper,
                }
                rows += [(trial.scenario, name, part, term, truth, *m) for m in measures.items()]
    values = pd.DataFrame(rows, columns=[*keys, "measure", "value"])
    return _means(values.astype({"value": float}), keys)


def _fits(study: Study, trials: Sequence[Trial]) -> pd.DataFrame:
    reasons = {(each.label, m): Counter[str]() for each in study.scenarios for m in study.models}
    for trial in trials:
        for name in study.models:
            reasons[trial.scenario, name][trial.findings[name].failure] += 1
    rows = []
    for names, counts in reasons.items():
        fitted = counts.pop("", 0)
        rows.append(
            (*names, fitted, counts.total(), max(counts, key=counts.__getitem__, default=""))
        )
    return pd.DataFrame(rows, columns=[*KEYS, "fitted", "failed", "reason"])
