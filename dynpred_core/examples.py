"""The example cohorts: four real, and two simulated."""

from dataclasses import dataclass
from pkgutil import resolve_name

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError


@dataclass(frozen=True)
class Example:
    title: str
    summary: str
    source: str  # the function that builds it
    window: float  # a prediction window that suits it, in its time unit
    simulated: bool = False


EXAMPLES = {
    "pbc": Example(
        "Liver disease (PBC)",
        "312 patients of a Mayo Clinic trial, with yearly blood tests, until death or transplant.",
        "cohort.trials:pbc",
        window=3,
    ),
    "hf-action": Example(
        "Heart failure (HF-ACTION)",
        "741 patients of an exercise trial, with their repeated hospital admissions, until death.",
        "cohort.trials:hf_action",
        window=1,
    ),
    "rotterdam": Example(
        "Breast cancer (Rotterdam)",
        "2,982 patients of a tumour bank, from surgery until death, with the time of any "
        "recurrence.",
        "cohort.trials:rotterdam",
        window=5,
    ),
    "gbsg": Example(
        "Breast cancer (German trial)",
        "686 patients with positive lymph nodes, until death or recurrence. Its predictors are "
        "Rotterdam's.",
        "cohort.trials:gbsg",
        window=3,
    ),
    "cardio": Example(
        "Heart attacks and strokes (simulated)",
        "1,500 simulated patients with repeat events, blood pressure and cholesterol. "
        "Every model applies.",
        "simulation.cardio:cardio",
        window=3,
        simulated=True,
    ),
    "blood-pressure": Example(
        "Blood pressure trial (simulated)",
        "A simulated two-arm trial, with blood pressure every six months, until a "
        "cardiovascular event.",
        "simulation.blood_pressure:blood_pressure",
        window=2,
        simulated=True,
    ),
}


def example(name: str) -> Cohort:
    if name not in EXAMPLES:
        raise DataError(f"There is no example '{name}'. Choose from: {', '.join(EXAMPLES)}.")
    cohort: Cohort = resolve_name(f"dynpred_core.{EXAMPLES[name].source}")()
    return cohort
