"""Two lessons on how repeat events are tied to death."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core.charts.teaching import against_truth, beside_truth
from dynpred_core.charts.theme import BLUE, RED
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.kinds.recurrent.process import FAMILIES
from dynpred_core.models.registry import fit
from dynpred_core.simulation.recurrent import RecurrentDesign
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

TODAY, WINDOW, NEW_PATIENTS, MOST_EVENTS = 0.1, 0.1, 250, 6
FOLLOW_UP = 0.5
AS_DESIGNED: dict[str, Any] = {"baseline": "constant", "psi": 1}
TAU_HELP = "Kendall's τ between a gap and the time of death, among equally frail patients."


def _design(family: str, tau: float, frailty_variance: float = 0.5) -> RecurrentDesign:
    settings = {"frailty_variance": frailty_variance, "censoring": FOLLOW_UP}
    return RecurrentDesign.parse(settings | {"family": family, "theta": _theta(family, tau)})


def _theta(name: str, tau: float) -> float:
    """The copula's θ at this Kendall's τ."""
    family = FAMILIES[name]
    thetas = family.link(np.linspace(-3, 3, 601))
    return float(np.interp(tau, family.kendall_tau(thetas), thetas)) if tau else 0.0


def _lookalikes() -> Cohort:
    """Patients who differ only in their number of events so far, evenly spaced."""
    counts = np.arange(MOST_EVENTS + 1)
    people = pd.DataFrame({"id": counts, "time": TODAY, "status": 0, "x1": 0.5, "x2": 1})
    events = [(count, TODAY * (k + 1) / (count + 1)) for count in counts for k in range(count)]
    return Cohort.from_tables(people, events=pd.DataFrame(events, columns=["id", "time"]))


def _new_risks(design: RecurrentDesign, seed: int, models: Mapping[str, AnyModel]) -> pd.DataFrame:
    exam = Exam.of(design, draw(design, NEW_PATIENTS, seed, 1), TODAY, WINDOW)
    return risks_beside_truth(exam, models)


def _dependence(seed: int, tau: float, frailty_variance: float, n: int) -> Answer:
    design = _design("clayton", tau, frailty_variance)
    cohort = draw(design, n, seed)
    models = {
        "Frailty and copula (JHCM)": fit("jhcm", cohort, **AS_DESIGNED),
        "Frailty alone (JFM)": fit("jfm", cohort, **AS_DESIGNED),
    }
    curves = risks_beside_truth(Exam.of(design, _lookalikes(), TODAY, WINDOW), models)
    curves.insert(0, "Events so far", curves.index)
    both, alone = (
        model.summary().query("term == 'variance'")["estimate"].item() for model in models.values()
    )
    missed = misses(_new_risks(design, seed, models))
    return Answer(
        comparison("the model with a copula", "frailty alone", missed),
        f"The frailty variance is truly {frailty_variance:g}. It is estimated as {both:.2f} with "
        f"the copula, and as {alone:.2f} without.",
        curves,
        beside_truth(curves, colours(models), "Risk of death"),
        f"The risk between years {TODAY:g} and {TODAY + WINDOW:g}, for patients who differ only in "
        "their number of events. The averages above are over new patients of every sort.",
        cohort,
        WINDOW,
    )


def _wrong_copula(seed: int, true: str, tau: float, n: int) -> Answer:
    wrong = "Frank" if true == "Clayton" else "Clayton"
    design = _design(true.lower(), tau)
    cohort = draw(design, n, seed)
    right_fit, wrong_fit = (
        fit("jhcm", cohort, family=name.lower(), **AS_DESIGNED) for name in (true, wrong)
    )
    models = {f"Right copula ({true})": right_fit, f"Wrong copula ({wrong})": wrong_fit}
    risks = _new_risks(design, seed, models)
    lead = wrong_fit.aic - right_fit.aic
    choice = f"prefers the {'right' if lead > 0 else 'wrong'} one, by {abs(lead):.0f}"
    return Answer(
        comparison("the right copula", "the wrong one", misses(risks)),
        f"AIC, which needs no knowledge of the truth, {choice if abs(lead) >= 2 else 'is torn'}.",
        risks,
        against_truth(risks, dict(zip(models, (BLUE, RED), strict=True))),
        f"The risk of death between years {TODAY:g} and {TODAY + WINDOW:g}, for each of "
        f"{len(risks)} new patients.",
        cohort,
        WINDOW,
    )


DEPENDENCE = Lesson(
    "Frailty or copula",
    "Is a frailty enough to tie repeat events to death?",
    "A frailty says that some patients have more of everything. A copula adds that, among "
    "equally frail patients, short gaps go with an early death. Try a link of 0, where frailty "
    "alone is the truth.",
    (
        Control("tau", "Link beyond frailty", (0, 0.15, 0.3, 0.45), 0.3, TAU_HELP),
        Control(
            "frailty_variance",
            "How much frailty varies",
            (0.1, 0.25, 0.5, 1),
            0.5,
            "The variance of the log frailty.",
        ),
        patients((100, 200, 300, 400), 300),
    ),
    _dependence,
)

WRONG_COPULA = Lesson(
    "Wrong copula",
    "What does the wrong copula cost?",
    "Two copulas of the same strength differ in where the link is tight. Clayton's is tightest "
    "between long gaps and long lives; Frank's is even. Both are fitted to the same patients. "
    "Try a weak link, or few patients.",
    (
        Control("tau", "Strength of the link", (0.15, 0.3, 0.45), 0.45, TAU_HELP),
        patients((100, 200, 300), 300),
        Control("true", "True copula", ("Clayton", "Frank"), "Clayton"),
    ),
    _wrong_copula,
)
