"""`validate`: fit on some patients, predict for others, and score every model alike."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation.coverage import coverage_rows
from dynpred_core.evaluation.held_out import Answer, answers, rows_at_risk
from dynpred_core.evaluation.outcomes import Outcomes
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import measure_names
from dynpred_core.evaluation.splits import Scheme, was_fitted_to
from dynpred_core.evaluation.subgroups import subgroups_of
from dynpred_core.evaluation.tables import Tables, Trial
from dynpred_core.models.contract import AnyModel, Model
from dynpred_core.models.kinds import Spec, model_class
from dynpred_core.models.options import About
from dynpred_core.models.questions import Times
from dynpred_core.parallel import run_tasks
from dynpred_core.progress import Progress, between, silent
from dynpred_core.version import __version__

Member = Spec | AnyModel
# The true risk by id, from a landmark and a window on the scored cohort's clock.
Truth = Callable[[float, float], "pd.Series[float]"]

BASELINE = "cox"
FITTING_SHARE = 0.85  # of the progress bar


def with_baseline(models: Mapping[str, Member]) -> dict[str, Member]:
    """The models, after the baseline Cox model unless it is among them."""
    if _baseline_among(models) is not None:
        return dict(models)
    return {model_class(BASELINE).about.short_title: Spec(BASELINE), **models}


def validate(
    models: Mapping[str, Member],
    cohort: Cohort,
    landmarks: Times = None,
    window: float | None = None,
    folds: "int | pd.Series[Any]" = 5,
    seed: int = 0,
    cause: int | None = None,
    test: Cohort | None = None,
    *,
    splits: int | None = None,
    test_share: float = 0.3,
    horizons: Times = None,
    subgroups: Sequence[str] | None = None,
    truth: Truth | None = None,
    forecasts: bool = True,
    progress: Progress = silent,
) -> Validation:
    """Held-out accuracy of each model, by name, for `cause` (default: any) within `window`.

    A `Spec` is cross-validated in `cohort`, by `folds` or by `splits` random splits; given `test`,
    it is fitted to `cohort` and scored there. A fitted model is scored as it stands, on `test` or
    else `cohort`, which must be new to it. Times are in the unit of `cohort`.
    """
    scored = cohort if test is None else test
    _check(models, cohort, scored)
    fitted = [member for member in models.values() if isinstance(member, Model)]
    plan = Plan.of(scored, cohort.time_unit, fitted, landmarks, window, horizons, cause)
    groups = subgroups_of(scored, subgroups)
    scheme = Scheme.of(cohort, test, len(fitted) < len(models), folds, splits, test_share, seed)
    limits.RESULT_ROWS.check(sum(held.sum() for held in scheme.held) * len(plan.landmarks))
    found = _predict(models, cohort, scored, plan, scheme, forecasts, progress)
    tables, predictions = Tables(plan, measure_names(truth is not None)), []
    for at, landmark in enumerate(plan.landmarks):
        between(progress, FITTING_SHARE, 1)(at / len(plan.landmarks), "Scoring")
        answered = {name: [each[at] for each in by_split] for name, by_split in found.items()}
        stage = _Stage.of(scored, plan, scheme, landmark, answered)
        for horizon in range(len(plan.horizons) - 1):
            tables.add_horizon(stage.trial(horizon, truth))
        trial = stage.trial(len(plan.horizons) - 1, truth)
        tables.add_window(trial, int(scored.event_free(plan.on_clock(scored, landmark)).sum()))
        for (covariate, level), members in groups.items():
            tables.add_subgroup(trial.where(members[trial.outcomes.patient]), covariate, level)
        predictions += [stage.predictions(name) for name in models]
    for name, by_split in found.items():
        if hits := [each.hits for split in by_split for each in split if each.hits is not None]:
            rows = coverage_rows(pd.concat(hits))
            tables.rows["coverage"] += [{"model": name} | row for row in rows]
    progress(1.0, "Scored")
    return Validation(
        landmarks=plan.landmarks,
        window=plan.window,
        time_unit=plan.time_unit,
        cause=cause,
        outcome=plan.cause_name,
        kinds={name: _about(member).kind for name, member in models.items()},
        schemes={name: scheme.words(isinstance(member, Model)) for name, member in models.items()},
        baseline=_baseline_among(models),
        title=scored.description.title,
        patients=len(scored),
        external=test is not None,
        simulated=scored.description.simulated,
        seed=int(seed),
        version=__version__,
        notes=_notes(models, cohort, scored, cause),
        predictions=pd.concat(predictions, ignore_index=True),
        **tables.finish(),
    )


@dataclass(frozen=True, eq=False)
class _Stage:
    """Every model's answers from one landmark, pooled over the folds."""

    cohort: Cohort
    plan: Plan
    scheme: Scheme
    landmark: float
    answers: Mapping[str, Sequence[Answer]]  # by model, then fold
    rows: Ints  # (n,) positions in the cohort
    fold: Ints  # (n,) from 1

    @classmethod
    def of(
        cls,
        cohort: Cohort,
        plan: Plan,
        scheme: Scheme,
        landmark: float,
        answers: Mapping[str, Sequence[Answer]],
    ) -> "_Stage":
        rows = [rows_at_risk(cohort, held, plan, landmark) for held in scheme.held]
        fold = np.arange(1, len(rows) + 1).repeat([len(each) for each in rows])
        return cls(cohort, plan, scheme, landmark, answers, np.concatenate(rows), fold)

    def trial(self, horizon: int, truth: Truth | None) -> Trial:
        cohort, rows, length = self.cohort, self.rows, self.plan.horizons[horizon]
        start, span = self.plan.on_clock(cohort, self.landmark), self.plan.on_clock(cohort, length)
        time, status = cohort.time[rows], cohort.status[rows]
        outcomes = Outcomes(time, status, start + span, self.plan.cause, rows, len(cohort))
        risks = {
            name: self._failure(name, horizon) or self._risk(name, horizon) for name in self.answers
        }
        known = None if truth is None else _true_risks(truth(start, span), cohort.ids[rows])
        trial = Trial(self.landmark, length, outcomes, risks, known)
        missing: Bools = np.zeros(len(rows), dtype=bool)
        for risk in risks.values():
            missing |= False if isinstance(risk, str) else np.isnan(risk)
        if not missing.any():
            return trial
        # They are left out for every model, so that all are compared on the same patients.
        columns = {each.unseen for answers in self.answers.values() for each in answers} - {""}
        note = (
            f"Leaves out {len(np.unique(rows[missing])):,} of {outcomes.patients:,} patients, "
            f"whose category of {' or '.join(sorted(columns))} was not seen in training."
        )
        return replace(trial, note=note).where(~missing)

    def predictions(self, name: str) -> pd.DataFrame:
        risk, ids = self._risk(name, -1), self.cohort.patients["id"].array.take(self.rows)
        keys = {"model": name, "landmark": self.landmark}
        return pd.DataFrame({**keys, "id": ids, "risk": risk, "fold": self.fold})[~np.isnan(risk)]

    def _risk(self, name: str, horizon: int) -> Floats:
        return np.concatenate([each.risk[:, horizon] for each in self.answers[name]])

    def _failure(self, name: str, horizon: int) -> str:
        """Scoring only the folds that worked would flatter a fragile model."""
        answers = self.answers[name]
        reasons = [
            each.failures[horizon]
            for each in answers
            if horizon in each.failures and len(each.risk)
        ]
        if not reasons or len(reasons) == len(answers):
            return next(iter(reasons), "")
        return f"In {len(reasons)} of {len(answers)} {self.scheme.parts}: {reasons[0]}"


def _predict(
    models: Mapping[str, Member],
    cohort: Cohort,
    scored: Cohort,
    plan: Plan,
    scheme: Scheme,
    forecasts: bool,
    progress: Progress,
) -> dict[str, list[list[Answer]]]:
    """By model, then fold, then landmark."""
    training = None if scored is cohort else cohort
    # A landmark with no events after it could make a fit fail for the other landmarks too.
    last = cohort.time[cohort.status > 0].max(initial=0)
    aims = tuple(landmark for landmark in plan.landmarks if landmark < last) or plan.landmarks
    codes = {name: code for code, name in cohort.description.causes.items()}
    cause = plan.cause and codes.get(plan.cause_name, plan.cause)
    members = [
        member.aimed_at(aims, plan.window, cause) if isinstance(member, Spec) else member
        for member in models.values()
    ]
    tasks = [
        partial(answers, member, training, scored, held, plan, forecasts)
        for held in scheme.held
        for member in members
    ]
    stage = between(progress, 0, FITTING_SHARE)
    found = list(run_tasks(tasks, stage, "Predicting for held-out patients"))
    return {name: found[at :: len(models)] for at, name in enumerate(models)}


def _check(models: Mapping[str, Member], cohort: Cohort, scored: Cohort) -> None:
    named = isinstance(models, Mapping) and all(isinstance(name, str) for name in models)
    if not (named and models and all(isinstance(each, Spec | Model) for each in models.values())):
        raise DataError('Give the models by name, such as {"Joint": Spec("joint")}.')
    if not (isinstance(cohort, Cohort) and isinstance(scored, Cohort)):
        raise DataError("Models are validated on a Cohort: use read_cohort or Cohort.from_tables.")
    for name, member in models.items():
        if isinstance(member, Model) and was_fitted_to(member, scored):
            raise DataError(
                f"'{name}' was fitted to these very patients, so its accuracy on them would "
                "flatter it. Cross-validate it as a Spec, or give a cohort that it has not seen."
            )


def _about(member: Member) -> About:
    return model_class(member.kind).about if isinstance(member, Spec) else member.about


def _baseline_among(models: Mapping[str, Member]) -> str | None:
    return next((name for name, each in models.items() if _about(each).markers_at_entry), None)


def _true_risks(by_id: "pd.Series[float]", ids: Any) -> Floats:
    risks = by_id.reindex(ids).to_numpy(dtype=float)
    if np.isnan(risks).any():
        raise DataError("`truth` must give a risk for everyone who is scored, indexed by id.")
    return risks


def _notes(
    models: Mapping[str, Member], cohort: Cohort, scored: Cohort, cause: int | None
) -> tuple[str, ...]:
    """Warnings that a model may have learnt another outcome than the one it is scored on."""
    here, notes = scored.description.causes, []
    for name, member in models.items():
        learnt = cohort.description.causes if isinstance(member, Spec) else member.encoding.causes
        agree = (
            here[cause] in learnt.values() if cause else set(learnt.values()) == set(here.values())
        )
        if not agree:
            notes.append(
                f"{name} learnt from a cohort that records {' or '.join(learnt.values())}, and is "
                f"scored on {scored.description.outcome(cause)}. Check that they mean the same."
            )
    return tuple(notes)
