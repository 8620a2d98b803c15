"""Who is on this tab's screen, on which day, and with which what-ifs. It survives a refresh."""

import secrets
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.review.case import Case
from dynpred_core.review.changes import changes
from dynpred_core.ui.visitors import current
from dynpred_core.ui.widgets import recall, remember

Result = TypeVar("Result")


@dataclass
class Review:
    id: Any  # None for a patient from outside the cohort
    name: str
    versions: list[Case]  # the record, then the record after each what-if edit
    today: float | None = None  # None until the user chooses a day
    asked_days: tuple[float, ...] = ()  # offered beside the usual ones
    typed: bool = False  # whether the record is `Workspace.typed[name]`
    moves: tuple[tuple[float | None, float], ...] = ()  # today before and after each what-if
    playing: bool = False
    revealed: bool = False
    # New with each edit, for the keys of widgets, so that no entry outlives its record.
    token: str = field(default_factory=lambda: secrets.token_hex(4))

    @property
    def recorded(self) -> Case:
        return self.versions[0]

    @property
    def case(self) -> Case:
        return self.versions[-1]

    def subject(self, model: str, today: float) -> str:
        """What a number is for. It goes out with the number, as controls can be ahead of both."""
        day = moment(today, self.case.cohort)
        return f"{self.name}{' · what if' * (len(self.versions) > 1)} · {model}, at {day}"

    def suppose(self, edited: Case, today: float) -> None:
        self.moves, self.today = (*self.moves, (self.today, today)), today
        self.revise([*self.versions, edited])

    def undo(self, count: int = 1) -> None:
        """Today goes back too, unless the user has moved it since."""
        for before, after in self.moves[::-1][:count]:
            self.today = before if self.today == after else self.today
            self.moves = self.moves[:-1]
        self.revise(self.versions[: len(self.moves) + 1])

    def revise(self, versions: list[Case]) -> None:
        self.versions, self.playing, self.token = versions, False, secrets.token_hex(4)


def current_review(cohort: Cohort) -> Review:
    review: Review = recall("review") or _introduction(cohort)
    if review.typed:  # another tab may have edited the record, or deleted it
        record = current().typed.get(review.name)
        if record is None:
            review = _introduction(cohort)
        elif record is not review.recorded and changes(record, review.recorded):
            review = open_typed(review.name)
    own = review.recorded.cohort
    if own is not cohort and own.visits is cohort.visits:  # other causes are censored now
        review.revise([replace(case, cohort=cohort) for case in review.versions])
    return open_review(review)


def patient_names(cohort: Cohort) -> "pd.Index[str]":
    if current().is_calculator:
        return pd.Index([], dtype=str)
    return current().cached((patient_names, cohort), lambda: pd.Index(cohort.ids).astype(str))


def open_typed(name: str, today: float | None = None) -> Review:
    """By default on the day of the latest visit or event."""
    case = current().typed[name]
    today = float(case.contacts[-1]) if today is None else today
    return open_review(Review(None, name, [case], today, (today,), typed=True))


def open_patient(cohort: Cohort, id: Any, today: float | None = None) -> Review:
    asked = () if today is None else (today,)
    return open_review(Review(id, f"Patient {id}", [Case.of(cohort, id)], today, asked))


def open_review(review: Review) -> Review:
    remember("review", review)
    return review


def memo(compute: Callable[..., Result], *arguments: Hashable) -> Result:
    """A call's result, kept in the workspace until the cohort or a model changes."""
    return current().cached((compute, *arguments), lambda: compute(*arguments))


def _introduction(cohort: Cohort) -> Review:
    """The first patient with a long record, halfway through it, which shows the page best."""
    if current().is_calculator:
        return open_typed(next(iter(current().typed)))
    owners = np.concatenate([cohort.visit_owner, cohort.event_owner])
    records = np.bincount(owners, minlength=len(cohort))
    id = cohort.ids[np.argmax(records >= np.quantile(records, 0.85))]
    case = Case.of(cohort, id)
    middle = len(case.contacts) // 2
    return Review(id, f"Patient {id}", [case], case.contacts[middle] if middle else None)
