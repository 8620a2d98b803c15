"""A lesson on why an event along the way must never be a baseline predictor."""

from dataclasses import replace

import numpy as np
import pandas as pd

from dynpred_core.charts.teaching import beside_truth
from dynpred_core.charts.theme import BLUE, RED
from dynpred_core.cohort.cohort import Cohort, Description
from dynpred_core.cohort.folds import deal_folds
from dynpred_core.cohort.wording import number
from dynpred_core.examples import example
from dynpred_core.models.registry import Spec
from dynpred_core.teaching.lesson import Answer, Control, Lesson

TODAY, WINDOW, PATIENTS = 2.0, 5.0, 3000
REAL, HARMLESS = "Rotterdam (real)", "Harmless recurrence (simulated)"
FREE, RECURRED = "No recurrence yet", "Has had one"
SEEN, NAIVE, RIGHT = "What happened", "“Ever recurs” at baseline", "Multi-state model"


def _harmless(seed: int) -> Cohort:
    """Death and recurrence have constant hazards, and nothing to do with each other."""
    random = np.random.default_rng(seed)
    death, recurrence = random.exponential([[8], [4]], (2, PATIENTS))
    time, ids = np.minimum(death, random.uniform(5, 12, PATIENTS)), np.arange(PATIENTS)
    return Cohort.from_tables(
        pd.DataFrame({"id": ids, "time": time, "status": (time == death) * 1}),
        events=pd.DataFrame({"id": ids, "time": recurrence})[recurrence < time],
        description=Description(causes={1: "death"}, recurrent_event="recurrence", simulated=True),
    )


def _recurred(cohort: Cohort, by: float) -> Cohort:
    """With a covariate for whether a recurrence had come by then."""
    events = cohort.event_records()
    had = events.first(events.time, np.inf) < by
    return replace(cohort, patients=cohort.patients.assign(recurred=had * 1.0))


def _hindsight(seed: int, source: str, group: str) -> Answer:
    whole = example("rotterdam") if source == REAL else _harmless(seed)
    learning = deal_folds(whole.content_order, 2, seed) == 0
    cohort, new = whole.where(learning), _recurred(whole.where(~learning), TODAY)
    new = new.where(
        new.follow_up.at_risk(TODAY) & (new.patients["recurred"].to_numpy() == (group == RECURRED))
    )
    naive = Spec("cox").fit(_recurred(cohort, np.inf))
    times = TODAY + np.linspace(0, WINDOW, 31)
    curves = pd.DataFrame({"Years since surgery": times})
    curves[SEEN] = new.follow_up.life_table().incidence(times)
    for name, model in {RIGHT: Spec("multistate").fit(cohort), NAIVE: naive}.items():
        curves[name] = model.predict(new, TODAY, times).groupby("time")["risk"].mean().to_numpy()
    end, ratio = curves.iloc[-1], np.exp(naive.summary().set_index("term")["estimate"]["recurred"])
    who = "free of recurrence" if group == FREE else "alive after a recurrence"
    detail = (
        f"With hindsight, a recurrence seems to multiply the hazard of death by {number(ratio, 2)}"
    )
    if source == HARMLESS:
        detail += ", though it does nothing: a patient must live long enough to have one."
    else:
        detail += ", from the day of surgery. But on that day nobody knows who will have one."
    return Answer(
        f"Of the patients {who} at year {TODAY:g}, {end[SEEN]:.0%} died by year {times[-1]:g}. The "
        f"multi-state model said {end[RIGHT]:.0%}, and the model with hindsight {end[NAIVE]:.0%}.",
        detail,
        curves,
        beside_truth(curves, {RIGHT: BLUE, NAIVE: RED}, "Risk of death"),
        f"Mean risks for {len(new):,} patients whom neither model has seen, beside their "
        "Kaplan–Meier curve. Both models are told only what was known by then.",
        cohort,
        WINDOW,
    )


HINDSIGHT = Lesson(
    "Hindsight",
    "Why must a recurrence never be a baseline predictor?",
    "One model takes “ever has a recurrence” as if it were known at surgery, as a spreadsheet with "
    "that column invites. This is immortal time bias. The multi-state model counts a recurrence "
    "only from its day. Try one that is harmless.",
    (
        Control("source", "Patients", (REAL, HARMLESS), REAL),
        Control("group", f"At year {TODAY:g}", (FREE, RECURRED), FREE),
    ),
    _hindsight,
)
