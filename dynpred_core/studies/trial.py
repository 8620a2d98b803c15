"""One data set of a study: draw two cohorts, fit to one, and score on the other."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.cohort import Cohort, landmark_rows
from dynpred_core.errors import DynPredError
from dynpred_core.evaluation import score
from dynpred_core.models.contract import AnyModel
from dynpred_core.simulation.designs import SimulationDesign
from dynpred_core.studies.plan import TRUE_MODEL, Scenario, Study

# Bands cost a prediction for each replicate, and one fit's bands hit or miss much together.
PATIENTS_WITH_BANDS = 12

Estimate = tuple[str, str, float, float, float, float]  # part, term, estimate, se, lower, upper


@dataclass(frozen=True)
class Findings:
    """Of one model on one data set. What could not be estimated is left out."""

    measures: list[tuple[float, str, float]] = field(default_factory=list)  # landmark, name, value
    estimates: list[Estimate] = field(default_factory=list)
    failure: str = ""


@dataclass(frozen=True)
class Trial:
    scenario: str
    number: int
    findings: dict[str, Findings]


@dataclass(frozen=True, eq=False)
class Exam:
    """The patients who are event-free at one landmark, and their true risks."""

    cohort: Cohort
    landmark: float
    window: float
    truth: Floats

    @classmethod
    def of(cls, design: SimulationDesign, cohort: Cohort, landmark: float, window: float) -> "Exam":
        free = cohort.where(cohort.follow_up.at_risk(landmark))
        return cls(
            free, landmark, window, design.true_risk(free, *landmark_rows(free, landmark), window)
        )

    def risks(self, model: AnyModel) -> Floats:
        table = model.predict(self.cohort, self.landmark, window=self.window, bands=False)
        return table["risk"].to_numpy()

    def accuracy(self, risk: Floats) -> dict[str, float]:
        cohort, end = self.cohort, self.landmark + self.window
        own, best = (
            score(cohort.time, cohort.status, each, end, None) for each in (risk, self.truth)
        )
        return {
            "auc": own.auc,
            "brier": own.brier,
            "auc_gap": own.auc - best.auc,
            "brier_gap": own.brier - best.brier,
            "rmspe": float(np.sqrt(np.mean((risk - self.truth) ** 2))),
            "risk_bias": float(np.mean(risk - self.truth)),
        }

    def coverage(self, model: AnyModel, large: AnyModel | None) -> dict[str, float]:
        chosen = np.arange(len(self.cohort)) < PATIENTS_WITH_BANDS
        few = Exam(self.cohort.where(chosen), self.landmark, self.window, self.truth[chosen])
        table = model.predict(few.cohort, self.landmark, window=self.window)
        lower, upper = table["risk_lower"].to_numpy(), table["risk_upper"].to_numpy()
        targets = {"band_coverage": few.truth}
        if large is not None:
            targets["large_fit_coverage"] = few.risks(large)
        inside = {name: (lower <= risk) & (risk <= upper) for name, risk in targets.items()}
        return {name: float(each.mean()) for name, each in inside.items()} | {
            "band_width": float(np.mean(upper - lower))
        }


def run_trial(
    study: Study, scenario: Scenario, number: int, large: Mapping[str, AnyModel]
) -> Trial:
    """Data set `number` has the same seeds in every scenario, and wherever it runs."""
    sizes, design = study.sizes, scenario.design
    training = design.draw(scenario.training.n, np.random.default_rng([sizes.seed, number, 1]))
    test = design.draw(sizes.test_size, np.random.default_rng([sizes.seed, number, 2]))
    exams = [
        Exam.of(design, test, landmark, window)
        for landmark, window in study.windows.items()
        if test.follow_up.at_risk(landmark).any()
    ]
    findings = {TRUE_MODEL: _findings({exam: exam.accuracy(exam.truth) for exam in exams})}
    for name, spec in study.specs(scenario).items():
        try:
            model = spec.fit(training)
            found = {exam: exam.accuracy(exam.risks(model)) for exam in exams}
            if sizes.replicates:
                model = model.bootstrap(training, sizes.replicates, seed=number)
                found = {
                    exam: found[exam] | exam.coverage(model, large.get(name)) for exam in exams
                }
            findings[name] = _findings(found, _estimates(model, design))
        except DynPredError as error:
            findings[name] = Findings(failure=str(error))
    return Trial(scenario.label, number, findings)


def large_fit(study: Study, scenario: Scenario, name: str) -> AnyModel:
    """What a model tends to as its cohort grows: the most that its bands can be asked to hold."""
    random = np.random.default_rng([study.sizes.seed, 0, 3])
    return study.specs(scenario)[name].fit(scenario.design.draw(study.sizes.large_cohort, random))


def _estimates(model: AnyModel, design: SimulationDesign) -> list[Estimate]:
    known = design.true_parameters()
    rows = model.summary()[["part", "term", "estimate", "se", "lower", "upper"]]
    return [
        row
        for row in rows.itertuples(index=False, name=None)
        if row[:2] in known and np.isfinite(row[2:]).all()
    ]


def _findings(
    found: Mapping[Exam, Mapping[str, float]],
    estimates: list[Estimate] | None = None,
) -> Findings:
    measures = [
        (exam.landmark, name, float(value))
        for exam, values in found.items()
        for name, value in values.items()
        if np.isfinite(value)
    ]
    return Findings(measures, estimates or [])
