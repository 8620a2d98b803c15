"""A lesson on the shape of a predictor's effect."""

import numpy as np
import pandas as pd

from dynpred_core.charts.teaching import beside_truth
from dynpred_core.charts.theme import BLUE, RED
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.registry import Spec
from dynpred_core.simulation.traits import TraitsDesign
from dynpred_core.studies.trial import Exam
from dynpred_core.teaching.lesson import (
    Answer,
    Control,
    Lesson,
    comparison,
    draw,
    misses,
    patients,
    risks_beside_truth,
)

WINDOW, NEW_PATIENTS = 3.0, 500
POTASSIUM = np.linspace(3.2, 5.4, 45)
LEARNERS = {"Additive model": "additive", "Boosted trees": "boosted"}
STRAIGHT = "Straight line"


def _lookalikes(cohort: Cohort) -> Cohort:
    """Copies of a patient of middling age, who differ only in their potassium at entry."""
    one = cohort.patients.sort_values("age").iloc[[len(cohort) // 2] * len(POTASSIUM)]
    ids = np.arange(len(POTASSIUM))
    visits = pd.DataFrame({"id": ids, "time": 0.0, "potassium": POTASSIUM})
    return Cohort.from_tables(one.assign(id=ids, time=WINDOW, status=0), visits)


def _shape(seed: int, effect: str, flexible: str, n: int) -> Answer:
    design = TraitsDesign(trait="u_shape" if effect == "U-shaped" else "skewed")
    cohort = draw(design, n, seed)
    spec = (
        Spec(LEARNERS[flexible], window=WINDOW)
        if flexible in LEARNERS
        else Spec("cox", smooth=["potassium"])
    )
    models = {flexible: spec.fit(cohort), STRAIGHT: Spec("cox").fit(cohort)}
    curves = risks_beside_truth(Exam.of(design, _lookalikes(cohort), 0, WINDOW), models)
    curves.insert(0, "Potassium at entry (mmol/l)", POTASSIUM)
    exam = Exam.of(design, draw(design, NEW_PATIENTS, seed, 1), 0, WINDOW)
    missed, low = misses(risks_beside_truth(exam, models)), curves.iloc[0]
    return Answer(
        comparison("the model that can curve", "the straight line", missed),
        f"At a potassium of {POTASSIUM[0]:g} the true risk is {low['True risk']:.0%}. The straight "
        f"line says {low[STRAIGHT]:.0%}, and the other model {low[flexible]:.0%}.",
        curves,
        beside_truth(curves, {flexible: BLUE, STRAIGHT: RED}, f"Risk of death by year {WINDOW:g}"),
        "Patients who differ only in their potassium. The averages above are over new patients of "
        "every sort. A line that is straight in the log hazard bends a little in the risk.",
        cohort,
        WINDOW,
    )


CURVES = Lesson(
    "Lines and curves",
    "When is a straight line not enough?",
    "A plain Cox model takes each step up in potassium to multiply the hazard by the same amount. "
    "The other model learns the shape from the patients. Try a true effect that is straight, and "
    "then few patients.",
    (
        Control("effect", "True effect of potassium", ("U-shaped", "Straight"), "U-shaped"),
        Control(
            "flexible",
            "The model that can curve",
            ("Spline", *LEARNERS),
            "Spline",
            "The spline is in a Cox model, for potassium alone. The others curve any predictor.",
        ),
        patients((150, 300, 600, 1200), 600),
    ),
    _shape,
)
