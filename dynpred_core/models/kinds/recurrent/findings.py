"""A recurrent-event fit for people: the rows of its summary, and what it found in words."""

from functools import partial

import numpy as np

from dynpred_core.arrays import Floats, Ints
from dynpred_core.models.design.encoding import Design
from dynpred_core.models.inference.terms import (
    Scale,
    Term,
    baseline_terms,
    covariate_terms,
    term_table,
)
from dynpred_core.models.kinds.recurrent.process import FAMILIES, Process
from dynpred_core.numerics.baselines import Baseline

# Twice the gain in log-likelihood that is significant at 5%.
ONE_PARAMETER, TWO_PARAMETERS = 3.84, 5.99
NO_FRAILTY = 0.05  # a variance below this spreads event rates by less than a quarter
STRENGTHS = {"weak": 0.15, "moderate": 0.4, "strong": np.inf}  # by Kendall's τ
# Those of θ and of τ, which keep their intervals within each family's range.
DEPENDENCE_SCALES: dict[str, tuple[Scale, Scale]] = {
    "clayton": ("positive", "share"),
    "frank": ("effect", "correlation"),
    "gaussian": ("correlation", "correlation"),
}
CONSTANT_NOTE = (
    "The data do not settle how the dependence changes from gap to gap, so it is held constant: "
    "this fit is the simpler JHCM."
)


def summary_terms(process: Process, design: Design, parameters: Floats) -> list[Term]:
    parts = process.blocks.split(parameters)

    def hazard(name: str, baseline: Baseline, columns: Ints, block: str) -> list[Term]:
        effects = parts[f"{block}_effects"]
        at_zero = effects @ design.zero[columns]
        return covariate_terms(name, effects, design, columns) + baseline_terms(
            name, baseline, parts[f"{block}_baseline"], at_zero, design
        )

    outcome = design.outcome
    of_death = hazard(outcome, process.death_baseline, process.death_columns, "death")
    return [
        *of_death * process.mortal,
        *hazard(
            f"recurrent {design.events[0].label}", process.gap_baseline, process.gap_columns, "gap"
        ),
        *_shared_terms(process, design, parameters),
    ]


def _shared_terms(process: Process, design: Design, parameters: Floats) -> list[Term]:
    """Of what links the two hazards: the frailty and the copula."""
    parts, outcome = process.blocks.split(parameters), design.outcome
    terms = [
        Term("frailty", "variance", np.exp(parts["log_variance"][:, 0]), "positive", "Variance")
    ]
    if process.psi is None:
        terms.append(
            Term("frailty", "psi", parts["psi"][:, 0], "effect", f"Effect on {outcome} (ψ)")
        )
    return terms + _dependence_terms(process, parts["copula"])


def _dependence_terms(process: Process, free: Floats) -> list[Term]:
    if process.family is None:
        return []
    family = FAMILIES[process.family]
    theta, (theta_scale, tau_scale) = family.link(free[:, 0]), DEPENDENCE_SCALES[process.family]
    terms = [
        Term("dependence", "theta", theta, theta_scale, f"{family.name} θ"),
        Term("dependence", "tau", family.kendall_tau(theta), tau_scale, "Kendall's τ"),
    ]
    if process.states > 1:
        rho = np.tanh(free[:, 2])
        variance = np.exp(2 * free[:, 1]) * (1 - rho**2)
        terms += [
            Term("dependence", "rho", rho, "correlation", "Persistence from gap to gap (ρ)"),
            Term("dependence", "innovation variance", variance, "positive", "Innovation variance"),
        ]
    return terms


def fatal_note(count: int) -> tuple[str, ...]:
    note = (
        f"Repeat events on the day of the outcome ({count:,}) are taken as part of it, "
        "so the model describes the events that patients survive."
    )
    return (note,) if count else ()


def findings(
    process: Process, design: Design, parameters: Floats, covariance: Floats, fits: list[float]
) -> tuple[str, ...]:
    """`fits` holds the log-likelihoods of JFM, JHCM and TVJHCM, as far as this model goes."""
    table = term_table(partial(_shared_terms, process, design), parameters, covariance)
    names = table["term"].tolist()
    estimate, lower, upper = (
        dict(zip(names, table[column].tolist(), strict=True))
        for column in ("estimate", "lower", "upper")
    )
    outcome, event, gains = design.outcome, design.events[0].label, 2 * np.diff(fits)

    def stated(term: str) -> str:
        return f"{estimate[term]:.2f}, 95% interval {lower[term]:.2f} to {upper[term]:.2f}"

    notes = []
    if estimate["variance"] < NO_FRAILTY:
        notes.append(
            "Patients with the same covariates hardly differ in their event rates, so the "
            "frailty adds little."
        )
    elif "psi" in estimate and lower["psi"] < 0 < upper["psi"]:
        notes.append(
            f"The data do not show that the frailty acts on {outcome} (ψ = {stated('psi')})."
        )
    elif "psi" in estimate:
        side = "higher" if estimate["psi"] > 0 else "lower"
        notes.append(
            f"Patients prone to repeat {event} have a {side} risk of {outcome} "
            f"(ψ = {stated('psi')})."
        )
    changes = len(gains) > 1 and gains[1] >= TWO_PARAMETERS
    if len(gains) and gains[0] < ONE_PARAMETER and changes:
        notes.append(f"A constant dependence between the gaps and {outcome} would add little.")
    elif len(gains) and gains[0] < ONE_PARAMETER:
        notes.append(
            f"The data show no dependence between the gaps and {outcome} beyond the frailty "
            f"(Kendall's τ = {estimate['tau']:.2f}), so the simpler JFM serves as well."
        )
    elif len(gains):
        strength = next(word for word, bound in STRENGTHS.items() if abs(estimate["tau"]) < bound)
        side = "shorter" if estimate["tau"] > 0 else "longer"
        notes.append(
            f"Beyond the frailty, shorter gaps between events go with a {side} time to {outcome}: "
            f"a {strength} dependence (Kendall's τ = {stated('tau')})."
        )
    if len(gains) > 1:
        notes.append(
            "The data do not show that the dependence changes from gap to gap, so the "
            "simpler JHCM serves as well."
            if not changes
            else f"The dependence changes from gap to gap (persistence ρ = {stated('rho')})."
        )
    if process.overreach(parameters):
        notes.append(
            "The dependence varies as widely as the model allows, so its innovation variance is "
            "a limit, not an estimate. Events that come in bursts can do this."
        )
    return tuple(notes)
