"""Two lessons on a marker that is measured at visits."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dynpred_core.charts.teaching import against_truth, beside_truth, with_visits
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import fit
from dynpred_core.simulation.marker import MarkerDesign
from dynpred_core.studies.trial import Exam
from dynpred_core.teaching.lesson import (
    Answer,
    Control,
    Lesson,
    colours,
    comparison,
    draw,
    misses,
    patients,
    risks_beside_truth,
)

TODAY, WINDOW, NEW_PATIENTS = 4.0, 3.0, 500

VISITS = Control("visit_rate", "Visits a year", (0.5, 1, 2, 4), 1, "At random times.")


def _joint(cohort: Cohort) -> AnyModel:
    return fit("joint", cohort, marker_covariates=["x"], trajectory="linear", baseline="weibull")


def _updating(seed: int, association: float, visit_rate: float, percentile: int) -> Answer:
    design = MarkerDesign(association=association, visit_rate=visit_rate)
    cohort = draw(design, 400, seed)
    models = {"Updated (joint model)": _joint(cohort), "From entry alone (Cox)": fit("cox", cohort)}
    exam = Exam.of(design, draw(design, NEW_PATIENTS, seed, 1), TODAY, WINDOW)
    place = np.argsort(exam.truth)[len(exam.truth) * percentile // 100]
    one = exam.cohort.subset([exam.cohort.ids[place]])
    visits = one.visits[one.visits["time"] <= TODAY]
    # Just before each visit too, so that its news shows as a step.
    days = np.union1d(np.linspace(0, TODAY, 41), [*visits["time"], *visits["time"][1:] - 1e-4])
    todays = pd.DataFrame({"id": one.ids[0], "landmark": days})
    course = pd.DataFrame(
        {
            "Today (years since entry)": days,
            "True risk": design.true_risk(one, np.zeros(len(days), dtype=np.int64), days, WINDOW),
        }
        | {name: m.predict(one, todays, window=WINDOW)["risk"] for name, m in models.items()}
    )
    figure = beside_truth(
        course, colours(models), f"Risk of death within {WINDOW:g} years of today"
    )
    missed = misses(risks_beside_truth(exam, models))
    if not association:
        meaning = (
            "The marker says nothing about the risk here, so updating has nothing to gain. Any gap "
            "is chance in the two fits: draw new patients to see it change."
        )
    elif missed.iloc[0] < missed.iloc[1]:
        meaning = (
            "The updated model has the true form, so this is about all that updating can gain."
        )
    else:
        meaning = "The updated model has the true form, but chance in its fit has cost it the gain."
    return Answer(
        comparison("the updated prediction", "the one from entry alone", missed),
        f"Measured at year {TODAY:g}, in {len(exam.cohort)} new patients who are still followed. "
        + meaning,
        course,
        with_visits(figure, visits["time"], visits["marker"]),
        f"One of those patients, whose true risk at year {TODAY:g} is above that of "
        f"{np.mean(exam.truth < exam.truth[place] - 1e-9):.0%} of the others.",
        cohort,
        WINDOW,
    )


def _noisy_visits(seed: int, noise: float, visit_rate: float, n: int, paths: str) -> Answer:
    design = MarkerDesign(noise=noise, visit_rate=visit_rate, curved=paths == "Curved")
    cohort = draw(design, n, seed)
    models = {
        "Joint model": _joint(cohort),
        "Landmark model": fit("landmark", cohort, window=WINDOW, cover=[TODAY]),
    }
    exam = Exam.of(design, draw(design, NEW_PATIENTS, seed, 1), TODAY, WINDOW)
    risks = risks_beside_truth(exam, models)
    fairness = (
        "The joint model assumes straight paths, and these are curved."
        if design.curved
        else "The joint model has an advantage here: these patients follow its assumptions exactly."
    )
    return Answer(
        comparison("the joint model", "the landmark model", misses(risks)),
        fairness,
        risks,
        against_truth(risks, colours(models)),
        f"The risk of death between years {TODAY:g} and {TODAY + WINDOW:g}, for each of "
        f"{len(risks)} new patients.",
        cohort,
        WINDOW,
    )


UPDATING = Lesson(
    "Updating",
    "Why update a prediction?",
    "Each patient's marker drifts at its own pace, and drives their risk. One model reads every "
    "visit so far. The other knows the values at entry, and that the patient is still alive. "
    "Try a marker that does not matter.",
    (
        Control(
            "association",
            "How much the marker matters",
            (0, 0.5, 1, 1.5, 2),
            1.5,
            "The log hazard ratio for one unit of the marker.",
        ),
        VISITS,
        Control(
            "percentile",
            "The patient shown, from low to high risk",
            (10, 30, 50, 70, 80, 90),
            80,
            "The percentile of true risk among the new patients.",
        ),
    ),
    _updating,
)

NOISY_VISITS = Lesson(
    "Noisy visits",
    "Landmarking or a joint model, when visits are noisy or sparse?",
    "The landmark model takes the latest value as it stands, however old or noisy. The joint "
    "model draws a straight line through all of a patient's values. Try precise and frequent "
    "visits, and then paths that are not straight.",
    (
        Control(
            "noise",
            "Measurement noise",
            (0.2, 0.6, 1.2, 1.8),
            1.2,
            "The standard deviation of the error. At entry, patients differ by about 1.",
        ),
        replace(VISITS, default=0.5),
        patients((200, 300, 400), 400),
        Control("paths", "True marker paths", ("Straight", "Curved"), "Straight"),
    ),
    _noisy_visits,
)
