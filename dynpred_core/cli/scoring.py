"""The commands that ask a saved model about patients, and the checks that they share."""

from pathlib import Path
from typing import Annotated

import pandas as pd
from typer import Option

from dynpred_core.cli import arguments as given
from dynpred_core.cli.terminal import (
    TABLE_SUFFIXES,
    check_destination,
    progress_bar,
    say,
    write_tables,
)
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.wording import listing
from dynpred_core.errors import DataError
from dynpred_core.models.batch import check_batch
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.outcome import check_outcome
from dynpred_core.models.predict.requests import model_cause
from dynpred_core.parallel import workers
from dynpred_core.review.typical import as_in_training
from dynpred_core.review.worklist import worklist


def predict(
    model: given.SavedModel,
    files: given.Files,
    window: given.Window = None,
    landmark: given.Today = None,
    time: given.Times = None,
    cause: given.Cause = None,
    event: Annotated[
        str | None, Option(help="Rank the worklist by the chance of this type of event.")
    ] = None,
    out: given.Table = None,
    name: given.ModelName = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    accept: given.Accept = None,
    jobs: given.Jobs = None,
) -> None:
    """Score patients with a saved model. Without --landmark, this is the worklist."""
    check_destination(out, TABLE_SUFFIXES, files)
    fitted, cohort = model_and_cohort(model, name, files, layout, answer)
    if cohort.status.any() and (doubt := check_outcome(fitted, cohort.description, cause)):
        say(doubt)
    compare_with_training(fitted, cohort, accept, landmark)
    if landmark is not None:
        if event is not None:
            raise DataError("--event is for the worklist. With --landmark, use `dynpred events`.")
        if cause is not None:
            raise DataError("--cause is for the worklist. With --landmark each cause has a column.")
        with workers(jobs):
            table = fitted.predict(cohort, landmark, time, window=window)
    elif window is None or time:
        raise DataError("A worklist needs --window. For times since entry, give --landmark too.")
    else:
        with workers(jobs), progress_bar() as progress:
            table = worklist(
                fitted,
                cohort,
                window,
                cause,
                event=event,
                intervals=None,
                accept=True,
                progress=progress,
            )
    causes, code = fitted.design.causes, model_cause(fitted, cohort.description, cause)
    outcome = event or (causes[code] if code else " or ".join(causes.values()))
    say(f"The risk is of {outcome}{fitted.training.proviso}. Times are in {cohort.time_unit}.")
    if named := [f"risk_{k} is of {each}" for k, each in causes.items() if f"risk_{k}" in table]:
        say(f"{listing(named)}.")
    if flagged := table.loc[table["outside_range"], "id"].nunique():
        say(f"Patients with a value outside the training range: {flagged:,}.")
    if lacking := table.loc[table["unknown"] != "", "id"].nunique():
        say(f"Patients with a predictor unknown, which the column 'unknown' names: {lacking:,}.")
    write_tables({"risks": table}, out)


def simulate(
    model: given.SavedModel,
    files: given.Files,
    landmark: Annotated[float, Option(help="Today, as a time since time 0 (or an age).")] = 0,
    window: given.Window = None,
    time: given.Times = None,
    draws: Annotated[int, Option(min=1, help="Futures for each patient.")] = 100,
    patient: Annotated[
        list[str] | None, Option(help="An id. Repeat it. Default: everyone.")
    ] = None,
    truncate: Annotated[bool, Option(help="Blank the markers from the event on.")] = True,
    noise: Annotated[bool, Option(help="Add measurement error to the markers.")] = True,
    seed: given.Seed = 0,
    out: given.Table = None,
    name: given.ModelName = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    accept: given.Accept = None,
) -> None:
    """Simulate patients' futures (digital twins) with a saved model."""
    check_destination(out, TABLE_SUFFIXES, files)
    fitted, cohort = model_and_cohort(model, name, files, layout, answer)
    compare_with_training(fitted, cohort, accept, landmark)
    if patient:
        ids = dict(zip(map(str, cohort.ids), cohort.ids, strict=True))
        cohort = cohort.subset([ids.get(each, each) for each in patient])
    twins = fitted.simulate(
        cohort, landmark, time, draws, seed, window=window, truncate=truncate, noise=noise
    )
    say(f"Simulated {draws:,} futures for each of {twins['id'].nunique():,} patients.")
    outcome = fitted.design.outcome or "none"
    say(f"The outcome is {outcome}{fitted.training.proviso}. Times are in {cohort.time_unit}.")
    write_tables({"simulated futures": twins}, out)


def compare_with_training(
    model: AnyModel, cohort: Cohort, accept: list[str] | None, landmark: float | None
) -> None:
    """Those who are to be scored, beside the training patients."""
    scored = cohort.status == 0 if landmark is None else cohort.follow_up.at_risk(landmark)
    say_shifts(check_batch(model, cohort.where(scored), accept or (), landmark))


def say_shifts(rows: pd.DataFrame) -> None:
    if len(rows):
        table = rows[["predictor", "finding", "training", "here"]].to_string(index=False)
        say(f"These patients differ from the training patients:\n{table}")


def model_and_cohort(
    path: Path, name: str | None, files: list[str], layout: Path | None, answers: list[str] | None
) -> tuple[AnyModel, Cohort]:
    model = given.model_in(path, name)
    cohort = given.cohort_in(files, layout, answers, model=model)
    cohort = as_in_training(model, cohort).ending_like(model.design.ending_types)
    for repair in cohort.repairs:
        say(repair)
    return model, cohort
