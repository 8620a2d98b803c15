"""The commands on what happens next."""

from typing import Annotated

import numpy as np
import pandas as pd
from typer import Option

from dynpred_core.cli import arguments as given
from dynpred_core.cli.scoring import compare_with_training, model_and_cohort
from dynpred_core.cli.terminal import TABLE_SUFFIXES, check_destination, say, write_tables
from dynpred_core.cohort.cohort import Cohort, Landmarks
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.risks import Forecaster


def states(
    model: given.SavedModel,
    files: given.Files,
    window: given.Window = None,
    landmark: given.Today = None,
    time: given.Times = None,
    bands: Annotated[bool, Option(help="Add 95% bands, which take most of the time.")] = True,
    out: given.Table = None,
    name: given.ModelName = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    accept: given.Accept = None,
) -> None:
    """The chance of each state ahead, from a saved multistate model."""
    check_destination(out, TABLE_SUFFIXES, files)
    fitted, cohort = model_and_cohort(model, name, files, layout, answer)
    starts = _starts(fitted, cohort, landmark, window, accept)
    write_tables({"states": fitted.states(cohort, starts, time, window=window, bands=bands)}, out)


def events(
    model: given.SavedModel,
    files: given.Files,
    window: given.Window = None,
    landmark: given.Today = None,
    time: given.Times = None,
    out: given.Table = None,
    name: given.ModelName = None,
    layout: given.LayoutFile = None,
    answer: given.Answers = None,
    accept: given.Accept = None,
) -> None:
    """The chance of at least one event of each type, and the number to expect."""
    check_destination(out, TABLE_SUFFIXES, files)
    fitted, cohort = model_and_cohort(model, name, files, layout, answer)
    starts = _starts(fitted, cohort, landmark, window, accept)
    write_tables({"events": fitted.expected_events(cohort, starts, time, window=window)}, out)


def _starts(
    model: AnyModel,
    cohort: Cohort,
    landmark: float | None,
    window: float | None,
    accept: list[str] | None,
) -> Landmarks:
    """The landmark, or else each last contact that the model can start from; with any cautions."""
    compare_with_training(model, cohort, accept, landmark)
    starts: Landmarks
    if landmark is not None:
        starts = landmark
    elif window is None:
        raise DataError("From each last contact, give --window. For --time, give --landmark too.")
    else:
        forecaster, free = Forecaster(model, window), cohort.status == 0
        covered = forecaster.covers(cohort, cohort.time)
        if beyond := np.sum(free & ~covered):
            say(f"Patients left out: {beyond:,}. {forecaster.why_not(cohort)}")
        starts = pd.Series(cohort.time, cohort.ids)[free & covered]
    if flagged := model.flags(cohort, starts)["id"].nunique():
        say(f"Patients with a value outside the training range: {flagged:,}.")
    say(" ".join([*model.training.notes, f"Times are in {cohort.time_unit}."]))
    return starts
