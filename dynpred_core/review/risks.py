"""The question of a review (which model, which outcome, how far ahead), and its answers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, Labels, just_after
from dynpred_core.cohort.causes import Cause
from dynpred_core.cohort.cohort import Cohort, Description, as_numbers, levels_of
from dynpred_core.cohort.units import duration
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.requests import Times, model_cause
from dynpred_core.review.case import Case, as_cohort


@dataclass(frozen=True)
class Forecaster:
    """A model, asked for the risk of one outcome within a window on the cohort's clock."""

    model: AnyModel
    window: float
    cause: int | None = None  # the model's own code; None is the first event of any cause

    @classmethod
    def of(cls, model: AnyModel, cohort: Cohort, window: float, cause: Cause = None) -> Self:
        """For a cause that is given by name, or by this cohort's status code."""
        return cls(model, window, model_cause(model, cohort.description, cause))

    def __post_init__(self) -> None:
        if not 0 < self.window < np.inf:
            raise DataError("The window must be a number above zero.")
        model_cause(self.model, Description(causes=self.model.design.causes), self.cause)

    @property
    def outcome(self) -> str:
        causes = self.model.design.causes
        return " or ".join(causes.values()) if self.cause is None else causes[self.cause]

    def question(self, unit: str) -> str:
        """In words: "death within 3 years", with the model's proviso if it has one."""
        return f"{self.outcome} within {duration(self.window, unit)}{self.model.training.proviso}"

    def markers(self, cohort: Cohort) -> list[str]:
        """The columns of the cohort's visits that the model reads."""
        read = (*self.model.design.markers, *self.model.design.varying)
        return list(dict.fromkeys(each.name for each in read if each.name in cohort.markers))

    def reads_events(self, cohort: Cohort, types: Ints) -> Bools:
        """Whether the model reads each of these positions in `cohort.event_types` (-1: no type)."""
        design = self.model.design
        if design.event_types is None:
            return np.full(len(types), True)
        return np.append(np.isin(cohort.event_types, design.event_types), False)[types]

    def covers(self, cohort: Cohort, landmarks: Floats) -> Bools:
        """From which landmarks the model reaches the end of the window."""
        return landmarks + self.window <= just_after(self.model.reach(cohort, landmarks))

    def why_not(self, cohort: Cohort) -> str:
        """The reason to give where `covers` is false."""
        window = duration(self.window, cohort.time_unit)
        return f"The model cannot look {window} further ahead. {self.model.limits_in_words()}"

    def unreadable(self, cohort: Cohort) -> Labels:
        """For each patient, why the model cannot read the record (an unseen category), if so."""
        design, reason = self.model.design, np.full(len(cohort), "", dtype=object)
        for table, owner, columns in (
            (cohort.patients, np.arange(len(cohort)), design.covariates),
            (cohort.visits, cohort.visit_owner, (*design.markers, *design.varying)),
        ):
            for column in (each for each in columns if each.name in table):
                values, levels = as_numbers(table[column.name]), levels_of(table[column.name])
                for value in np.unique(values) if levels or column.levels else ():
                    try:
                        column.read(np.array([value]), levels)
                    except DataError as refusal:
                        reason[owner[values == value]] = str(refusal)
        return reason

    def table(
        self, cohort: Cohort, ids: Labels, landmarks: Floats, *, bands: bool, ahead: Times = None
    ) -> pd.DataFrame:
        """`predict` for this outcome alone: time, risk, lower, upper (NaN without bands)."""
        asked = pd.DataFrame({"id": ids, "landmark": landmarks})
        window = self.window if ahead is None else ahead
        found = self.model.predict(cohort, asked, window=window, bands=bands)
        names = {"risk": "risk", "lower": "risk_lower", "upper": "risk_upper"}
        if self.cause in self.model.causes:
            names = {name: f"{name}_{self.cause}" for name in names}
        columns = {name: found.get(source, np.nan) for name, source in names.items()}
        return pd.DataFrame({"time": found["time"], **columns, "flagged": found["outside_range"]})

    def risks(self, cases: Sequence[Case], landmarks: Floats | float) -> Floats:
        """The risk of each version of a record, from one call to the model."""
        cohort, starts = as_cohort(cases), np.broadcast_to(landmarks, len(cases))
        return self.table(cohort, cohort.ids, starts, bands=False)["risk"].to_numpy()


def predicts(model: AnyModel, cohort: Cohort, cause: Cause) -> bool:
    """Whether the model gives a risk for this cause of the cohort's."""
    try:
        model_cause(model, cohort.description, cause)
    except DataError:
        return False
    return True
