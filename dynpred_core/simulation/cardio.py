"""The simulated cardiovascular example, made so that every kind of model has something to find.

Each patient's blood pressure and cholesterol follow a line of their own. Both raise the hazards
of death and of heart attacks and strokes, as a frailty does; a Clayton copula then ties each gap
between events to the time of death. The figures are plausible, but describe no real patients.
"""

import numpy as np
import pandas as pd
from scipy.special import expit

from dynpred_core.arrays import Floats, Ints, interpolate_rows
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.numerics.copulas.clayton import Clayton
from dynpred_core.simulation.designs import two_levels
from dynpred_core.simulation.recurrent import recurrent_events

PATIENTS, YEARS, SEED = 1500, 10, 1
THETA = np.array(1.2)  # Kendall's τ is 0.375
FRAILTY_SD = 0.55
# Log hazard ratios of age (a decade), male sex, smoking, diabetes, blood pressure (20 mmHg) and
# cholesterol (1 mmol/l).
ON_DEATH = np.array([0.6, 0.3, 0.5, 0.45, 0.55, 0.3])
ON_EVENTS = np.array([0.25, 0.3, 0.45, 0.4, 0.35, 0.3])
TYPICAL_MARKERS, MARKER_STEPS = np.array([140.0, 5.2]), np.array([20.0, 1.0])
MEASUREMENT_SD = np.array([8.0, 0.35])

DESCRIPTION = Description(
    title="Heart attacks and strokes (simulated)",
    causes={1: "death"},
    recurrent_event="heart attack or stroke",
    labels={
        "age": "Age at entry",
        "sex": "Sex",
        "smoker": "Smoker",
        "diabetes": "Diabetes",
        "sbp": "Systolic blood pressure",
        "cholesterol": "Total cholesterol",
    },
    units={"age": "years", "sbp": "mmHg", "cholesterol": "mmol/l"},
    credit="Simulated by DynPred. These are not real patients.",
    simulated=True,
)


def cardio() -> Cohort:
    random = np.random.default_rng(SEED)
    age = np.clip(random.normal(66, 8, PATIENTS), 45, 88).round()
    male, smoker, diabetes = (random.random((PATIENTS, 3)) < [0.55, 0.24, 0.2]).T
    covariates = np.column_stack([(age - 66) / 10, male, smoker, diabetes])
    typical = TYPICAL_MARKERS + covariates @ [[4, 0], [2, -0.2], [2, 0.1], [4, 0.1]]
    level = typical + random.normal(size=(PATIENTS, 2)) @ [[14, 0.15], [0, 0.75]]
    slope = random.normal([0.4, -0.02], [2.2, 0.08], (PATIENTS, 2))
    frailty = random.normal(0, FRAILTY_SD, PATIENTS)

    def markers(rows: Ints, time: Floats) -> Floats:
        return np.asarray(level[rows] + slope[rows] * time[..., None])

    def hazard_ratio(effects: Floats, rows: Ints, time: Floats) -> Floats:
        raised = (markers(rows, time) - TYPICAL_MARKERS) / MARKER_STEPS
        return np.asarray(
            np.exp(covariates[rows] @ effects[:4] + raised @ effects[4:] + frailty[rows])
        )

    everyone, grid = np.arange(PATIENTS), np.linspace(0, YEARS + 1, 67)
    middles = (grid[1:] + grid[:-1]) / 2
    hazards = np.diff(0.016 * grid**1.25) * hazard_ratio(ON_DEATH, everyone[:, None], middles)
    a = random.exponential(size=PATIENTS)
    death = interpolate_rows(a[:, None], np.pad(hazards.cumsum(1), ((0, 0), (1, 0))), grid)[:, 0]
    closed = np.minimum(random.uniform(2, 12, PATIENTS), YEARS)  # patients joined over a decade
    end = np.minimum(death, np.minimum(closed, random.exponential(60, PATIENTS)))

    def next_gap(rows: Ints, start: Floats) -> Floats:
        b = Clayton().inverse_conditional(a[rows], random.exponential(size=len(rows)), THETA)
        return np.asarray(b / (0.075 * hazard_ratio(ON_EVENTS, rows, start)))

    events, end = recurrent_events(end, next_gap)
    stroke = random.random(len(events)) < expit(0.4 * covariates[events["id"] - 1, 0] - 0.4)
    events = events.assign(
        time=_rounded(events["time"].to_numpy()), type=two_levels(stroke, "heart attack", "stroke")
    )
    patients = pd.DataFrame(
        {
            "id": everyone + 1,
            "time": _rounded(end),
            "status": 1 * (end == death),
            "age": age,
            "sex": two_levels(male, "female", "male"),
            "smoker": two_levels(smoker, "no", "yes"),
            "diabetes": two_levels(diabetes, "no", "yes"),
        }
    )
    rows, time = _yearly_visits(end, random)
    sbp, cholesterol = random.normal(markers(rows, time), MEASUREMENT_SD).T
    visits = pd.DataFrame(
        {
            "id": rows + 1,
            "time": _rounded(time),
            "sbp": sbp.round(),
            "cholesterol": cholesterol.round(1),
        }
    )
    return Cohort.from_tables(
        patients, visits, events.drop_duplicates(["id", "time"]), "years", DESCRIPTION
    )


def _yearly_visits(end: Floats, random: np.random.Generator) -> tuple[Ints, Floats]:
    """Everyone is seen at entry; later visits come a little early or late, or are missed."""
    due = np.arange(YEARS)
    time = due + (due > 0) * random.uniform(-0.15, 0.15, (len(end), YEARS))
    kept = (time < end[:, None]) & ((due == 0) | (random.random(time.shape) < 0.88))
    return np.nonzero(kept)[0], time[kept]


def _rounded(years: Floats) -> Floats:
    """Upwards, so that nothing moves to time 0."""
    return np.ceil(years * 1000) / 1000
