"""A caller's question (who, from when, until when), checked against what a model can answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from dynpred_core import limits
from dynpred_core.arrays import Floats, Ints, just_after
from dynpred_core.cohort.causes import Cause, offered, same_cause
from dynpred_core.cohort.cohort import Cohort, Description, Landmarks, as_times, landmark_rows
from dynpred_core.cohort.history import Histories
from dynpred_core.cohort.units import at_time
from dynpred_core.cohort.wording import exact
from dynpred_core.errors import DataError, RangeError
from dynpred_core.models.predict.predictor import Predictor

Times = float | Sequence[float] | Floats | None


@dataclass(frozen=True, eq=False)
class Request:
    cohort: Cohort
    rows: Ints  # (n,) positions in the cohort; a patient may fill several
    landmark: Floats  # (n,) on the cohort's clock
    times: Floats  # (n, T) on the cohort's clock, sorted
    histories: Histories
    model_times: Floats  # (n, T) in the model's time
    names_landmarks: bool

    def keys(self, repeats: int) -> dict[str, Any]:
        """The leading columns of a result with `repeats` rows for each history."""
        columns: dict[str, Any] = {
            "id": self.cohort.patients["id"].array.take(self.rows.repeat(repeats))
        }
        if self.names_landmarks:
            columns["landmark"] = self.landmark.repeat(repeats)
        return columns


def ask(
    model: Predictor, cohort: Cohort, landmark: Landmarks, times: Times, window: Times
) -> Request:
    if (times is None) == (window is None):
        raise DataError("Give either `times` (on the cohort's clock) or `window`, but not both.")
    rows, landmarks = landmark_rows(cohort, landmark)
    steps = np.unique(
        as_times(times, "A time") if window is None else as_times(window, "The window")
    )
    if not len(steps):
        raise DataError("Give at least one time.")
    limits.RESULT_ROWS.check(len(rows) * len(steps))

    def until(starts: Floats) -> Floats:
        return np.tile(steps, (len(starts), 1)) if window is None else starts[:, None] + steps

    by_patient = isinstance(landmark, pd.DataFrame | pd.Series | Mapping)
    # A common landmark is checked even when nobody is left at it.
    checked = landmarks if by_patient else as_times(landmark, "The landmark")
    _check_range(model, cohort, checked, until(checked))
    _check_not_ended(model, cohort, rows, landmarks)
    histories = model.design.histories(cohort, rows, landmarks)
    asked = until(landmarks)
    scaled = asked / model.design.scale_of(cohort)
    start = histories.landmark[:, None]
    model_times = np.where(scaled <= just_after(start), start, scaled)
    return Request(cohort, rows, landmarks, asked, histories, model_times, by_patient)


def _check_range(model: Predictor, cohort: Cohort, landmarks: Floats, times: Floats) -> None:
    moment = partial(at_time, unit=cohort.time_unit, age_clock=cohort.description.age_clock)
    if (early := just_after(times[:, 0]) < landmarks).any():
        row = early.argmax()
        raise RangeError(
            f"The time {exact(times[row, 0])} is before the landmark, {exact(landmarks[row])}. "
            "Times are on the cohort's clock; to count from the landmark, give a window."
        )
    reach = model.reach(cohort, landmarks)
    if (beyond := ~(times[:, -1] <= just_after(reach))).any():
        row = beyond.argmax()
        start = moment(landmarks[row])
        answer = (
            f"This model cannot predict from {start}."
            if np.isnan(reach[row])
            else f"From {start} this model predicts up to {exact(reach[row])} "
            f"{cohort.time_unit}, not {exact(times[row, -1])}."
        )
        raise RangeError(f"{answer} {model.limits_in_words()}")


def _check_not_ended(model: Predictor, cohort: Cohort, rows: Ints, landmarks: Floats) -> None:
    if types := cohort.unended(model.design.ending_types):
        events = cohort.event_records(types if cohort.event_types else None)
        if (had := events.until(rows, landmarks).counts > 0).any():
            raise DataError(
                f"Patient {cohort.ids[rows[had.argmax()]]} has already had {' or '.join(types)}, "
                f"which this model predicts. End follow-up there first: ending_at({list(types)})."
            )


def model_cause(model: Predictor, described: Description, cause: Cause) -> int | None:
    """The model's own code for a cause, given by name or by the cohort's status code."""
    if cause is None:
        return None
    known, code = model.design.causes, same_cause(cause, described.causes, model.design.causes)
    if code is None:
        wanted = cause if isinstance(cause, str) else described.outcome(cause)
        raise DataError(
            f"{model.about.title} has no risk for {wanted}. It knows: {offered(known)}. If one of "
            "those is meant, give the cause that name."
        )
    if len(known) > 1 and not model.causes:
        raise DataError(
            f"{model.about.title} does not separate {known[code]} from the other causes. Ask for "
            "the first event of any cause, or use another model."
        )
    return code
