"""The real cohorts that ship with DynPred. `assets/examples/README.md` has their licences."""

import pandas as pd

from dynpred_core.assets import ASSETS
from dynpred_core.cohort.cohort import Cohort, Description

_NO_YES = pd.CategoricalDtype(["no", "yes"], ordered=True)
_BREAST_LABELS = {
    "age": "Age at surgery",
    "menopause": "Menopause",
    "size": "Tumour size",
    "grade": "Grade",
    "nodes": "Positive lymph nodes",
    "progesterone_receptors": "Progesterone receptors",
    "estrogen_receptors": "Oestrogen receptors",
    "hormone_therapy": "Hormone therapy",
}
_BREAST_UNITS = {"age": "years", "progesterone_receptors": "fmol/l", "estrogen_receptors": "fmol/l"}
_BREAST_CREDIT = (
    "Royston and Altman (2013), BMC Medical Research Methodology 13:33. From the R package "
    "survival (LGPL 2 or later)."
)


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


def rotterdam() -> Cohort:
    patients = _breast_cancer("rotterdam").astype({"chemotherapy": _NO_YES})
    rotterdam_only = {"chemotherapy": "Chemotherapy", "surgery_year": "Year of surgery"}
    description = Description(
        title="Breast cancer (Rotterdam)",
        causes={1: "death"},
        recurrent_event="recurrence",
        labels=_BREAST_LABELS | rotterdam_only,
        units=_BREAST_UNITS,
        avoid=dict.fromkeys(
            rotterdam_only, "the German trial lacks it, and could not test the model"
        ),
        credit=f"Rotterdam tumour bank: {_BREAST_CREDIT}",
    )
    return Cohort.from_tables(patients, None, _table("rotterdam-events"), "years", description)


def gbsg() -> Cohort:
    description = Description(
        title="Breast cancer (German trial)",
        causes={1: "death or recurrence"},  # the source does not tell the two apart
        labels=_BREAST_LABELS,
        units=_BREAST_UNITS,
        credit=f"German Breast Cancer Study Group trial: {_BREAST_CREDIT}",
    )
    return Cohort.from_tables(_breast_cancer("gbsg"), None, None, "years", description)


def _breast_cancer(name: str) -> pd.DataFrame:
    return _table(f"{name}-patients").astype(
        {
            "menopause": pd.CategoricalDtype(["before", "after"]),
            "size": pd.CategoricalDtype(["up to 20 mm", "21 to 50 mm", "over 50 mm"], ordered=True),
            "grade": pd.CategoricalDtype(["1 or 2", "3"], ordered=True),
            "hormone_therapy": _NO_YES,
        }
    )


def _table(name: str) -> pd.DataFrame:
    return pd.read_csv(ASSETS / "examples" / f"{name}.csv")
