"""The two real cohorts that ship with DynPred. `assets/examples/README.md` has their licences."""

import pandas as pd

from dynpred_core.assets import ASSETS
from dynpred_core.cohort.cohort import Cohort, Description

_NO_YES = pd.CategoricalDtype(["no", "yes"], ordered=True)


def pbc() -> Cohort:
    patients = _table("pbc-patients").astype(
        {
            "sex": pd.CategoricalDtype(["male", "female"]),
            "treatment": pd.CategoricalDtype(["placebo", "D-penicillamine"]),
        }
    )
    visits = _table("pbc-visits").astype(
        {
            "ascites": _NO_YES,
            "enlarged_liver": _NO_YES,
            "spider_veins": _NO_YES,
            "edema": pd.CategoricalDtype(["none", "controlled", "despite diuretics"], ordered=True),
            "stage": pd.CategoricalDtype(["I", "II", "III", "IV"], ordered=True),
        }
    )
    columns = {
        "age": ("Age at entry", "years"),
        "bili": ("Bilirubin", "mg/dl"),
        "albumin": ("Albumin", "g/dl"),
        "prothrombin_time": ("Prothrombin time", "s"),
        "cholesterol": ("Cholesterol", "mg/dl"),
        "alkaline_phosphatase": ("Alkaline phosphatase", "U/l"),
        "ast": ("AST", "U/ml"),
        "platelets": ("Platelets", "10⁹/l"),
    }
    plain = ("sex", "treatment", "ascites", "enlarged_liver", "spider_veins", "edema", "stage")
    description = Description(
        title="Liver disease (PBC)",
        causes={1: "death", 2: "transplant"},
        labels={name: label for name, (label, _) in columns.items()}
        | {name: name.replace("_", " ").capitalize() for name in plain},
        units={name: unit for name, (_, unit) in columns.items()},
        credit="Mayo Clinic primary biliary cirrhosis trial: Murtaugh et al. (1994), Hepatology "
        "20:126-34. From the R package survival (LGPL 2 or later).",
    )
    return Cohort.from_tables(patients, visits, None, "years", description)


def hf_action() -> Cohort:
    arms = pd.CategoricalDtype(["usual care", "exercise training"])
    description = Description(
        title="Heart failure (HF-ACTION)",
        causes={1: "death"},
        recurrent_event="hospital admission",
        labels={"treatment": "Treatment"},
        credit="HF-ACTION trial, non-ischaemic subset: O'Connor et al. (2009). From the R package "
        "mets (Apache 2.0).",
    )
    patients = _table("hf-action-patients").astype({"treatment": arms})
    return Cohort.from_tables(patients, None, _table("hf-action-events"), "years", description)


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(ASSETS / "examples" / f"{name}.csv")
