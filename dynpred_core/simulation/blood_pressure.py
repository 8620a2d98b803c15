"""The simulated blood pressure trial: intensive against standard treatment, for up to five years.

Treatment lowers the risk only by lowering the true systolic pressure. Nobody in it is real.
"""

import numpy as np
import pandas as pd

from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.simulation.designs import two_levels
from dynpred_core.simulation.linked_marker import LinkedMarker, Path, attended

PATIENTS = 1200
SEED = 2010
VISITS = np.arange(10) / 2
MISSED = 0.08

# The log hazard of a man of 68 who does not smoke, with cholesterol 190, HDL 53 and pressure 135.
TYPICAL = np.log(0.045) - (0.045 * 68 + 0.004 * 190 - 0.014 * 53 + 0.045 * 135)

PRESSURE = LinkedMarker(
    name="sbp",
    covariates=("intensive", "age", "female", "smoker", "cholesterol", "hdl"),
    level=(130.0, 0, 0.15, 1.5, 0, 0, 0),
    rate=(-5.0, -14.0, 0, 0, 0, 0, 0),
    log_rate=(TYPICAL, 0, 0.045, -0.35, 0.6, 0.004, -0.014),
    covariance=np.array([[100.0, -14.0], [-14.0, 18.0]]),
    noise=6.5,
    shape=1.1,
    value_link=0.045,
    mean_path=Path(pace=2.0, settles=0.5),  # from 0 to 1, most of it within a year
    own_path=Path(settles=3.0),
)

DESCRIPTION = Description(
    title="Blood pressure trial (simulated)",
    causes={1: "cardiovascular event"},
    labels={
        "treatment": "Treatment",
        "age": "Age",
        "sex": "Sex",
        "smoker": "Current smoker",
        "cholesterol": "Total cholesterol",
        "hdl": "HDL cholesterol",
        "sbp": "Systolic pressure",
    },
    units={"age": "years", "cholesterol": "mg/dl", "hdl": "mg/dl", "sbp": "mmHg"},
    credit="Simulated by DynPred in the shape of a trial of blood pressure targets. It holds no "
    "real patients, and is no evidence about treatment.",
    simulated=True,
)


def blood_pressure() -> Cohort:
    random = np.random.default_rng(SEED)
    planned = VISITS + random.uniform(-0.04, 0.04, (PATIENTS, len(VISITS))) * (VISITS > 0)
    closing = random.uniform(1.5, 5, PATIENTS)  # years of enrolment, and one closing date
    end = np.minimum(closing, random.exponential(40, PATIENTS))
    schedule = attended(planned, MISSED, random)
    drawn, visits = PRESSURE.draw(_at_entry(random), end, schedule, random)
    patients = drawn[["id", "time", "status"]].assign(
        time=np.ceil(drawn["time"] * 1000) / 1000,
        treatment=two_levels(drawn["intensive"], "standard", "intensive"),
        age=drawn["age"],
        sex=two_levels(drawn["female"], "male", "female"),
        smoker=two_levels(drawn["smoker"], "no", "yes"),
        cholesterol=drawn["cholesterol"],
        hdl=drawn["hdl"],
    )
    visits = visits.round({"time": 3, "sbp": 0})
    return Cohort.from_tables(patients, visits, description=DESCRIPTION)


def _at_entry(random: np.random.Generator) -> pd.DataFrame:
    age, female = 50 + 40 * random.beta(2, 2.4, PATIENTS), random.random(PATIENTS) < 0.36
    columns = {
        "intensive": random.permutation(PATIENTS) % 2,
        "age": age,
        "female": female * 1,
        "smoker": (random.random(PATIENTS) < 0.26 - (age - 50) / 160) * 1,
        "cholesterol": random.lognormal(np.log(180 + 18 * female), 0.19),
        "hdl": random.lognormal(np.log(48 + 10 * female), 0.23),
    }
    return pd.DataFrame(columns).round()
