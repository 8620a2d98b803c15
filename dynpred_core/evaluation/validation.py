"""`validate`: fit on some patients, predict for others, and score every model alike."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, just_after
from dynpred_core.cohort.cohort import Cohort, check_cohort
from dynpred_core.cohort.summary import baseline_table
from dynpred_core.errors import DataError
from dynpred_core.evaluation.coverage import coverage_rows
from dynpred_core.evaluation.held_out import Answer, answers
from dynpred_core.evaluation.members import Member, about, baseline_among, options_in_words
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.pooling import Pool, Truth
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import measure_names
from dynpred_core.evaluation.splits import Scheme
from dynpred_core.evaluation.subgroups import subgroups_of
from dynpred_core.evaluation.tables import Tables
from dynpred_core.models.contract import Model
from dynpred_core.models.predict.requests import Times
from dynpred_core.models.registry import Spec
from dynpred_core.parallel import run_tasks, watchers
from dynpred_core.progress import Progress, between, silent
from dynpred_core.version import __version__

FITTING_SHARE = 0.85  # of the progress bar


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
    plan = Plan.of(cohort, scored, fitted, landmarks, window, horizons, cause)
    groups = subgroups_of(scored, subgroups)
    scheme = Scheme.of(cohort, test, len(fitted) < len(models), folds, splits, test_share, seed)
    limits.RESULT_ROWS.check(sum(held.sum() for held in scheme.held) * len(plan.landmarks))
    found = _predict(models, cohort, scored, plan, cause, scheme, forecasts, progress)
    tables, predictions = Tables(plan, measure_names(truth is not None)), []
    for at, landmark in enumerate(plan.landmarks):
        between(progress, FITTING_SHARE, 1)(at / len(plan.landmarks), "Scoring")
        answered = {name: [each[at] for each in by_split] for name, by_split in found.items()}
        pool = Pool.of(scored, plan, scheme, landmark, answered)
        for horizon in range(len(plan.horizons) - 1):
            tables.add_horizon(pool.trial(horizon, truth))
        trial = pool.trial(len(plan.horizons) - 1, truth)
        unmeasured = _unmeasured(scored, plan.on_clock(scored, landmark))
        tables.add_window(trial, int(plan.at_risk(scored, landmark).sum()), unmeasured)
        for (covariate, level), members in groups.items():
            tables.add_subgroup(trial.where(members[trial.outcomes.patient]), covariate, level)
        predictions += [pool.predictions(name) for name in models]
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
        kinds={name: about(member).kind for name, member in models.items()},
        schemes={name: scheme.words(isinstance(member, Model)) for name, member in models.items()},
        options={name: options_in_words(member) for name, member in models.items()},
        baseline=baseline_among(models),
        labels=dict(cohort.description.labels),
        title=scored.description.title,
        patients=len(scored),
        external=test is not None,
        simulated=scored.description.simulated,
        seed=int(seed),
        version=__version__,
        notes=_notes(models, cohort, scored, plan.cause),
        test_repairs=() if test is None else tuple(map(str, test.repairs)),
        test_patients=pd.DataFrame() if test is None else baseline_table(test),
        predictions=pd.concat(predictions, ignore_index=True),
        **tables.finish(),
    )


def _predict(
    models: Mapping[str, Member],
    cohort: Cohort,
    scored: Cohort,
    plan: Plan,
    cause: int | None,
    scheme: Scheme,
    forecasts: bool,
    progress: Progress,
) -> dict[str, list[list[Answer]]]:
    """By model, then fold, then landmark."""
    training = None if scored is cohort else cohort
    # A landmark with no events after it could make a fit fail for the other landmarks too.
    last = cohort.time[cohort.status > 0].max(initial=0)
    aims = tuple(landmark for landmark in plan.landmarks if landmark < last) or plan.landmarks
    members = [
        member.aimed_at(aims, plan.window, cause) if isinstance(member, Spec) else member
        for member in models.values()
    ]
    pairs = list(product(scheme.held, members))
    stage, message = between(progress, 0, FITTING_SHARE), "Predicting for held-out patients"
    tasks = [
        partial(answers, member, training, scored, held, plan, forecasts, watcher)
        for (held, member), watcher in zip(pairs, watchers(len(pairs), stage, message), strict=True)
    ]
    found = list(run_tasks(tasks, stage, message))
    return {name: found[at :: len(models)] for at, name in enumerate(models)}


def _unmeasured(cohort: Cohort, landmark: float) -> Bools:
    """Who has no value of any marker by the landmark, in a cohort that has markers."""
    unmeasured = np.full(len(cohort), bool(cohort.markers))
    for records in map(cohort.marker_records, cohort.markers):
        unmeasured &= records.first(records.time, np.inf) > just_after(landmark)
    return unmeasured


def _check(models: Mapping[str, Member], cohort: Cohort, scored: Cohort) -> None:
    named = isinstance(models, Mapping) and all(isinstance(name, str) for name in models)
    if not (named and models and all(isinstance(each, Spec | Model) for each in models.values())):
        raise DataError('Give the models by name, such as {"Joint": Spec("joint")}.')
    check_cohort(cohort)
    check_cohort(scored)
    for name, member in models.items():
        if isinstance(member, Model) and member.training.saw(scored, member.design):
            raise DataError(
                f"'{name}' was fitted to these very patients, so its accuracy on them would "
                "flatter it. Give a cohort that it has not seen, or cross-validate it (in Python, "
                "as a Spec)."
            )


def _notes(
    models: Mapping[str, Member], cohort: Cohort, scored: Cohort, cause: int | None
) -> tuple[str, ...]:
    """Warnings that a model may have learnt another outcome than the one it is scored on."""
    here, differing = set(scored.description.causes.values()), defaultdict(list)
    outcome = scored.description.outcome(cause)
    for name, member in models.items():
        learnt = cohort.description.causes if isinstance(member, Spec) else member.design.causes
        if outcome not in learnt.values() if cause else here != set(learnt.values()):
            differing[" or ".join(learnt.values())].append(name)
    return tuple(
        f"{', '.join(names)} learnt from a cohort that records {learnt}; here the outcome is "
        f"{outcome}. Check that they mean the same."
        for learnt, names in differing.items()
    )
