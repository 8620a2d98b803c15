"""Two lessons on how far to trust a fit: its accuracy, and its bands."""

import numpy as np
import pandas as pd

from dynpred_core.charts.teaching import bands_chart, beside_truth
from dynpred_core.charts.theme import BLUE, RED
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.evaluation import score
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import Spec
from dynpred_core.simulation.marker import MarkerDesign
from dynpred_core.studies.trial import Exam
from dynpred_core.teaching.lesson import Answer, Control, Lesson, draw, patients

WINDOW, NEW_PATIENTS, REPEATS, FOLDS = 5.0, 2000, 5, 4
COHORTS, REPLICATES = 20, 100
OWN, CROSSED, NEW = "On its own patients", "By cross-validation", "On new patients (the truth)"


def _with_junk(cohort: Cohort, names: list[str], random: np.random.Generator) -> Cohort:
    junk = dict(zip(names, random.standard_normal((len(names), len(cohort))), strict=True))
    people = pd.concat([cohort.patients, pd.DataFrame(junk)], axis=1)
    return Cohort.from_tables(people, cohort.visits, description=cohort.description)


def _auc(model: AnyModel, cohort: Cohort) -> float:
    risk = model.predict(cohort, 0, window=WINDOW)["risk"]
    return float(score(cohort.time, cohort.status, risk, WINDOW).auc)


def _three_aucs(spec: Spec, cohort: Cohort, new: Cohort) -> tuple[float, float, float]:
    """Each fold is scored alone: pooled, the folds' different fits would drag the AUC down."""
    model, fold = spec.fit(cohort), np.arange(len(cohort)) % FOLDS
    crossed = [
        _auc(spec.fit(cohort.where(fold != k)), cohort.where(fold == k)) for k in range(FOLDS)
    ]
    return _auc(model, new), _auc(model, cohort), float(np.nanmean(crossed))


def _flattery(seed: int, n: int, columns: int, shrinkage: str) -> Answer:
    names, random = [f"noise {k + 1}" for k in range(columns)], np.random.default_rng([seed, 0, 1])
    # Later visits play no part in a prediction from entry.
    design, ridge = MarkerDesign(visit_rate=0.1), "auto" if shrinkage == "On" else 0
    *cohorts, new = (
        _with_junk(draw(design, size, seed, number), names, random)
        for number, size in enumerate([n] * REPEATS + [NEW_PATIENTS])
    )
    counts = (0, columns // 2, columns)
    specs = [Spec("cox", covariates=["x", *names[:count]], ridge=ridge) for count in counts]
    aucs = np.mean([[_three_aucs(spec, each, new) for spec in specs] for each in cohorts], axis=0)
    table = pd.DataFrame(aucs, columns=[NEW, OWN, CROSSED])
    table.insert(0, "Columns of pure noise in the model", counts)
    last = table.iloc[-1].round(2)
    verb = "looks better than it is" if last[OWN] - last[NEW] > 0.025 else "is not flattered"
    beside = f"Without the {columns} columns of noise, the AUC on new patients is "
    beside += f"{table[NEW].iloc[0]:.2f}."
    if ridge:
        plain = [Spec("cox", covariates=["x", *names], ridge=0).fit(each) for each in cohorts]
        own = np.mean([_auc(model, each) for model, each in zip(plain, cohorts, strict=True)])
        beside += f" Without shrinkage, the two AUCs are {own:.2f} and "
        beside += f"{np.mean([_auc(model, new) for model in plain]):.2f}."
    return Answer(
        f"The model {verb}: its AUC is {last[OWN]:.2f} on its own patients, and {last[NEW]:.2f} "
        "on new ones.",
        f"Cross-validation, which needs no new patients, gives {last[CROSSED]:.2f}. {beside}",
        table,
        beside_truth(table, {OWN: RED, CROSSED: BLUE}, f"AUC for death by year {WINDOW:g}", ".2f"),
        f"Means over {REPEATS} cohorts. The truth is measured on {NEW_PATIENTS:,} new patients. "
        "An AUC of 0.5 is chance.",
        cohorts[0],
        WINDOW,
    )


def _bands(seed: int, n: int, years: int, model: str) -> Answer:
    design = MarkerDesign(association=0, visit_rate=0.1)  # a Cox model in x is then the truth
    others = draw(design, 50, seed, COHORTS)
    exam = Exam.of(design, others.subset(others.ids[others.patients["x"] == 1][:1]), 0, years)
    covariates, markers = (["x"], []) if model == "Right" else ([], ["marker"])
    spec = Spec("cox", covariates=covariates, markers=markers, ridge=0)
    cohorts, rows = [draw(design, n, seed, number) for number in range(COHORTS)], []
    for cohort in cohorts:
        fitted = spec.fit(cohort).bootstrap(cohort, REPLICATES, seed)
        rows.append(fitted.predict(exam.cohort, 0, window=years))
    truth, found = exam.truth.item(), pd.concat(rows, ignore_index=True)
    table = found.rename(columns={"risk_lower": "lower", "risk_upper": "upper"})
    table = table[["risk", "lower", "upper"]].assign(cohort=table.index + 1, truth=truth)
    table["holds"] = (table["lower"] <= truth) & (truth <= table["upper"])
    caveat = (
        "In the long run it should be 19 in 20."
        if model == "Right"
        else "A band allows for the chance in who was studied, not for a wrong model."
    )
    return Answer(
        f"{table['holds'].sum()} of {COHORTS} bands hold this patient's true risk of {truth:.0%}.",
        f"{caveat} They are {100 * (table['upper'] - table['lower']).mean():.0f} points wide on "
        "average.",
        table,
        bands_chart(table, f"Risk of death within {years} years"),
        f"One patient's risk and its 95% band, from each of {COHORTS} cohorts. The first cohort "
        "is the one that opens.",
        cohorts[0],
        years,
    )


FLATTERY = Lesson(
    "In-sample accuracy",
    "Why not judge a model on the patients it learnt from?",
    "A Cox model gets two real predictors, and more and more columns of random numbers. It is "
    "scored on its own patients, by cross-validation, and on new patients. Try more patients. Then "
    "see whether shrinkage is any substitute for them.",
    (
        patients((150, 200, 300, 600), 150),
        Control("columns", "Columns of pure noise", (4, 10, 20, 30), 20),
        Control(
            "shrinkage",
            "Shrinkage",
            ("Off", "On"),
            "Off",
            "DynPred's default ridge penalty. It pulls real and chance effects alike towards zero, "
            "which tempers extreme risks but need not change their order, or so the AUC.",
        ),
    ),
    _flattery,
)

BANDS = Lesson(
    "Bands",
    "What does a 95% band mean?",
    "The same study is run twenty times, on new patients each time. Each gives a band for one "
    "and the same patient. Try more patients, and then a model that misses the risk factor that "
    "this patient has.",
    (
        patients((100, 200, 400, 800), 200),
        Control("years", "Years ahead", (2, 3, 5, 8), 5),
        Control("model", "The model", ("Right", "Misses a risk factor"), "Right"),
    ),
    _bands,
)
