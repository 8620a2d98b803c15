"""`validate`: fit on some patients, predict for others, and score every model alike."""

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Bools, just_after
from dynpred_core.cohort.causes import Cause, cause_code
from dynpred_core.cohort.cohort import Cohort, check_cohort
from dynpred_core.cohort.summary import baseline_table
from dynpred_core.errors import DataError
from dynpred_core.evaluation.ahead import AheadTables
from dynpred_core.evaluation.by_predictor import predictor_table
from dynpred_core.evaluation.coverage import coverage_rows
from dynpred_core.evaluation.forecasts import forecast_rows
from dynpred_core.evaluation.held_out import FoldRisks, predict_fold
from dynpred_core.evaluation.members import (
    Member,
    about,
    baseline_among,
    beside_training,
    censored_alike,
    mismatches,
    options_in_words,
)
from dynpred_core.evaluation.plan import Plan
from dynpred_core.evaluation.pooling import Pool, Truth
from dynpred_core.evaluation.result import Validation
from dynpred_core.evaluation.scores import measure_names
from dynpred_core.evaluation.sites import by_period, by_site, without_predictor
from dynpred_core.evaluation.splits import Scheme
from dynpred_core.evaluation.subgroups import subgroups_of
from dynpred_core.evaluation.tables import Tables
from dynpred_core.models.batch import Accepted, findings
from dynpred_core.models.contract import Model
from dynpred_core.models.predict.requests import Times
from dynpred_core.models.registry import Spec
from dynpred_core.parallel import run_long_tasks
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
    cause: Cause = None,
    test: Cohort | None = None,
    *,
    splits: int | None = None,
    test_share: float = 0.3,
    sites: str | None = None,
    periods: str | None = None,
    accept: Accepted = False,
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

    `sites` names a column whose groups are left out one at a time. `periods` names one, such as
    the year, that is cut into `folds` periods: each is scored by models of the earlier ones.
    """
    _check(models, cohort, cohort if test is None else test)
    scored = censored_alike(models, cohort, cohort if test is None else test)
    cause = cause_code(cause, cohort.description.causes)
    fitted = [member for member in models.values() if isinstance(member, Model)]
    plan = Plan.of(cohort, scored, fitted, landmarks, window, horizons, cause)
    groups = subgroups_of(scored, subgroups)
    if (column := sites or periods) is None:
        scheme = Scheme.of(cohort, test, len(fitted) < len(models), folds, splits, test_share, seed)
    elif test is not None or splits is not None or (sites and periods):
        raise DataError("Give only one of a test cohort, random splits, sites and periods.")
    else:
        scheme = by_site(cohort, column) if sites else by_period(cohort, column, folds)
        groups = {key: members for key, members in groups.items() if key[0] != column}
        groups |= {(column, k): held for k, held in zip(scheme.labels, scheme.held, strict=True)}
    shifts = findings(beside_training(models, cohort, test), accept)
    limits.RESULT_ROWS.check(sum(held.sum() for held in scheme.held) * len(plan.landmarks))
    learning = without_predictor(scored if test is None else cohort, models, sites)
    members, external = _aimed(models, cohort, plan, cause), test is not None
    found = _predict(members, learning, external, scored, plan, scheme, forecasts, progress)
    tables, predictions, at_window = Tables(plan, measure_names(truth is not None)), [], []
    ahead = AheadTables(scored, plan)
    for at, landmark in enumerate(plan.landmarks):
        between(progress, FITTING_SHARE, 1)(at / len(plan.landmarks), "Scoring")
        by_model = {name: [each[at] for each in by_split] for name, by_split in found.items()}
        pool = Pool.of(scored, plan, scheme, landmark, by_model)
        for horizon in range(len(plan.horizons) - 1):
            tables.add_horizon(pool.at_horizon(horizon, truth))
        held_out = pool.at_horizon(len(plan.horizons) - 1, truth)
        for name, by_fold in by_model.items():
            ahead.add(name, landmark, [fold.ahead for fold in by_fold if len(fold.risk)])
        unmeasured = _unmeasured(scored, plan.on_clock(scored, landmark))
        tables.add_window(held_out, int(plan.at_risk(scored, landmark).sum()), unmeasured)
        for (covariate, level), chosen in groups.items():
            group = held_out.where(chosen[held_out.outcomes.patient])
            tables.add_subgroup(group, covariate, level)
        if not plan.shortfall(held_out.outcomes, landmark, plan.window):
            at_window.append(held_out)
        predictions += [pool.predictions(name) for name in models]
    for name, by_split in found.items():
        if hits := [each.hits for split in by_split for each in split if each.hits is not None]:
            values = pd.concat(hits)
            values["ahead"] /= plan.on_clock(scored, 1.0)
            for table, rows in (("coverage", coverage_rows), ("forecasts", forecast_rows)):
                tables.rows[table] += [{"model": name} | row for row in rows(values)]
    starts = [plan.on_clock(scored, held_out.landmark) for held_out in at_window]
    by_predictor = predictor_table(scored, cohort.description, at_window, starts)
    progress(1.0, "Scored")
    return Validation(
        landmarks=plan.landmarks,
        window=plan.window,
        time_unit=plan.time_unit,
        cause=cause,
        outcome=plan.cause_name,
        censored_causes=scored.description.censored_causes,
        kinds={name: about(member).kind for name, member in models.items()},
        schemes={name: scheme.words(isinstance(member, Model)) for name, member in models.items()},
        options={name: options_in_words(member) for name, member in models.items()},
        baseline=baseline_among(models),
        labels=dict(cohort.description.labels),
        title=scored.description.title,
        patients=int(np.sum(scheme.held)) if column else len(scored),
        external=test is not None,
        simulated=scored.description.simulated,
        age_clock=plan.age_clock,
        late_entry=plan.late_entry,
        weighted=bool(np.ptp(scored.follow_up.weight)),
        seed=int(seed),
        version=__version__,
        notes=(*mismatches(models, cohort, scored, plan.cause), *shifts[shifts["stops"]].message),
        test_repairs=() if test is None else tuple(map(str, test.repairs)),
        test_patients=pd.DataFrame() if test is None else baseline_table(test),
        shifts=shifts,
        held_out_by=column or "",
        by_predictor=by_predictor,
        predictions=pd.concat(predictions, ignore_index=True),
        **tables.finish(),
        **ahead.finish(),
    )


def _aimed(
    models: Mapping[str, Member], cohort: Cohort, plan: Plan, cause: int | None
) -> dict[str, Member]:
    # A landmark with no events after it could make a fit fail for the other landmarks too.
    last = cohort.time[cohort.status > 0].max(initial=0)
    aims = tuple(landmark for landmark in plan.landmarks if landmark < last) or plan.landmarks
    return {
        name: member.aimed_at(aims, plan.window, cause) if isinstance(member, Spec) else member
        for name, member in models.items()
    }


def _predict(
    models: Mapping[str, Member],
    training: Cohort,
    external: bool,
    scored: Cohort,
    plan: Plan,
    scheme: Scheme,
    forecasts: bool,
    progress: Progress,
) -> dict[str, list[list[FoldRisks]]]:
    """By model, then fold, then landmark."""
    learners = [None if external else scheme.learners(at) for at in range(len(scheme.held))]
    tasks = [
        partial(predict_fold, member, training, rest, scored, held, plan, forecasts)
        for (rest, held), member in product(
            zip(learners, scheme.held, strict=True), models.values()
        )
    ]
    stage = between(progress, 0, FITTING_SHARE)
    found = list(run_long_tasks(tasks, stage, "Predicting for held-out patients"))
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
        if isinstance(member, Model) and member.saw(scored):
            raise DataError(
                f"'{name}' was fitted to these very patients, or to many of them, so its accuracy "
                "here would flatter it. Give a cohort that it has not seen, or cross-validate it "
                "(in Python, as a Spec)."
            )
