"""A study's results as people read them."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from dynpred_core.cohort.wording import sentence
from dynpred_core.studies.plan import TRUE_MODEL
from dynpred_core.studies.result import KEYS, StudyResult

# By measure: its heading, and the decimals that it is shown with.
MEASURES = {
    "rmspe": ("RMSPE", 4),
    "auc": ("AUC", 3),
    "auc_gap": ("AUC gap", 4),
    "brier": ("Brier", 4),
    "brier_gap": ("Brier gap", 4),
    "risk_bias": ("Risk bias", 4),
    "band_coverage": ("Band coverage", 3),
    "large_fit_coverage": ("Large-fit coverage", 3),
    "band_width": ("Band width", 3),
    "mean": ("Mean", 3),
    "bias": ("Bias", 3),
    "mse": ("MSE", 4),
    "se": ("Mean SE", 3),
    "coverage": ("Coverage", 2),
}
# A setting that varies, as a part of a scenario's name.
SETTINGS = {
    "n": "{} patients",
    "grid": "{} landmarks",
    "theta": "link θ of {}",
    "rho": "persistence ρ of {}",
    "psi": "frailty effect ψ of {}",
    "family": "{} copula",
    "association": "marker effect of {}",
    "noise": "noise sd of {}",
    "visit_rate": "{} visits a year",
    "visit_rate=1": "1 visit a year",
    "visit_rate=yearly": "yearly visits on the day",
    "missing": "share {} of visits missed",
    "missing=0": "no visits missed",
    "failure": "share {} with the event",
    "censoring": "follow-up of up to {}",
    "curved=True": "curved paths",
    "curved=False": "straight paths",
}
LEGEND = (
    "RMSPE is the root mean squared distance from the true risk. A gap is the model's score less "
    "the true model's. Brackets hold Monte Carlo standard errors. Parameters are matched to the "
    "truth by name, and may mean something else in a model that is not the true one."
)


def scenario_in_words(label: str) -> str:
    """Results and journals know a scenario by its settings, as in "n=100, grid=12"."""

    def words(setting: str) -> str:
        name, _, value = setting.partition("=")
        usual = name.replace("_", " ") + " of {}" * bool(value)
        return SETTINGS.get(setting, SETTINGS.get(name, usual)).format(value)

    return sentence(", ".join(map(words, label.split(", "))))


def readable(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(scenario=rows["scenario"].map(scenario_in_words))


def wide_table(rows: pd.DataFrame) -> pd.DataFrame:
    """One column a measure, as "estimate (Monte Carlo error)". A lone scenario is not named."""
    keys = list(rows.columns[: list(rows.columns).index("measure")])
    cells: dict[tuple[object, ...], dict[str, str]] = {}
    for *key, measure, estimate, error, _ in readable(rows).itertuples(index=False, name=None):
        heading, places = MEASURES[measure]
        bracket = f" ({error:.{places}f})" if error > 0 else ""
        cells.setdefault(tuple(key), {})[heading] = f"{estimate:z.{places}f}{bracket}"
    measures = pd.DataFrame(cells.values())
    order = [heading for heading, _ in MEASURES.values() if heading in measures]
    names = pd.DataFrame(list(cells), columns=[key.capitalize() for key in keys])
    table = pd.concat([names, measures[order].fillna("")], axis=1)
    return table if rows["scenario"].nunique() > 1 else table.drop(columns="Scenario")


def failures(result: StudyResult) -> list[str]:
    return [
        f"{model} failed in {failed} of {fitted + failed} data sets ({scenario}), which its means "
        f"leave out. Most often: {reason}"
        for scenario, model, fitted, failed, reason in readable(result.fits).itertuples(index=False)
        if failed
    ]


def conclusion(result: StudyResult) -> str:
    """Which model came closest to the true risks, on the data sets that every model fitted."""
    values = result.values.query(f"measure == 'rmspe' and model != '{TRUE_MODEL}'")
    paired = values.groupby([*KEYS, "data_set"])["value"].mean().unstack("model").dropna()
    by_data_set = paired.groupby("data_set").mean()  # scenarios share their seeds
    if len(by_data_set) < 2:
        return "Too few data sets could be fitted to compare the models."
    means = by_data_set.mean().sort_values()
    over = " over all scenarios" if len(result.study.scenarios) > 1 else ""
    if len(means) == 1:
        return f"{means.index[0]} has an RMSPE of {means.iloc[0]:.3f}{over}."
    best, next_best = means.index[:2]
    figures = f"RMSPE {means[best]:.3f} against {means[next_best]:.3f}"
    if _is_clear(by_data_set[next_best] - by_data_set[best]):
        return f"{best} comes closest to the true risks{over}, ahead of {next_best}: {figures}."
    return f"{best} and {next_best} lead{over}, and this run cannot separate them: {figures}."


def _is_clear(leads: "pd.Series[float]") -> bool:
    return bool(leads.mean() > stdtrit(len(leads) - 1, 0.975) * leads.std() / np.sqrt(len(leads)))
