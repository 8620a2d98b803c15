"""One browser's work, held in memory."""

import secrets
from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar, cast

from dynpred_core.cohort.causes import proviso
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.errors import DataError
from dynpred_core.evaluation import Validation, default_window
from dynpred_core.models.contract import AnyModel
from dynpred_core.review.case import Case
from dynpred_core.ui import capacity
from dynpred_core.ui.jobs import Jobs
from dynpred_core.ui.memory import size_of

Result = TypeVar("Result")

FITTING = "fit"  # the name of the job that fits the models
STUDY = "study"  # and of the teaching lab's, which has no use for the cohort or the models


class Workspace:
    """Pages read its fields, and may set `validation` and entries of `kept` and `lab`."""

    def __init__(self, admit: Callable[["Workspace", int], None] = lambda *_: None) -> None:
        """`admit(workspace, bytes)` raises if the server has no room for it at that size."""
        self._admit = admit
        self.jobs = Jobs(self.check_room)
        self._changes = 0
        self.clear()

    def clear(self) -> None:
        self.jobs.drop(STUDY)
        self.lab: dict[str, Any] = {}  # the teaching lab's state, which outlasts any cohort
        self._forget_cohort()

    def _forget_cohort(self) -> None:
        self.as_read: Cohort | None = None
        self.source: Cohort | None = None  # the same, unless `end_at` made events its outcomes
        self.cohort: Cohort | None = None  # as it is analysed: other causes may be censored
        self.cause: int | None = None  # the outcome to predict; None is the first of any
        self.window = 1.0  # how far ahead, in the cohort's time unit
        self.typed: dict[str, Case] = {}  # the records of patients who were typed in, by name
        # Opened models that the question leaves out: each with why, and the doubt once settled.
        self.aside: dict[str, tuple[AnyModel, str, str | None]] = {}
        self.choices: dict[str, Any] = {}  # the latest made in any tab; a new tab starts from them
        self.kept: dict[str, Any] = {}  # pages' own state, which lasts as long as the cohort
        self.edition = secrets.token_hex(12)  # new with each cohort, and known to its tabs alone
        self._forget_results()

    def _forget_results(self) -> None:
        self.jobs.drop_all(STUDY)
        self._changes += 1
        # Replaced, never altered, so that another tab can go on reading it.
        self.models: dict[str, AnyModel] = {}  # by the name that users see
        self.problems: dict[str, str] = {}  # why a model or its band is missing, by name
        self.validation: Validation | None = None
        self._cache: dict[Hashable, Any] = {}

    def set_cohort(
        self, cohort: Cohort, window: float | None = None, beside: object = None
    ) -> None:
        """Start afresh with this cohort, if there is room for it and for `beside`."""
        self._admit(self, size_of(cohort, beside))
        self._forget_cohort()
        self.as_read = self.source = self.cohort = cohort
        self.window = window or default_window(cohort)

    def set_stand_in(self, cohort: Cohort, window: float, model: AnyModel) -> None:
        """Start afresh as this model's calculator: a cohort of its columns, and no `source`."""
        self.set_cohort(cohort, window, model)
        self.as_read = self.source = None

    @property
    def is_calculator(self) -> bool:
        return self.source is None and self.cohort is not None

    def set_cause(self, cause: int | None) -> None:
        """For the calculator, whose model stays."""
        self.cause, self._cache = cause, {}
        self._changes += 1

    def end_at(self, types: tuple[str, ...]) -> None:
        """Make the first event of these types an outcome. Only the typed-in patients stay."""
        if (as_read := self.as_read) is None or types == self.ending:
            return
        source, typed = as_read.ending_at(types) if types else as_read, {}
        for name, case in self.typed.items():
            try:
                typed[name] = case.among(source)
            except DataError as error:
                raise DataError(f"{name}: {error} First remove it, or that patient.") from None
        self.set_cohort(source, self.window, as_read)
        self.as_read, self.typed = as_read, typed

    @property
    def ending(self) -> tuple[str, ...]:
        """The argument of `end_at` that gives the present state."""
        return endings_added(self.as_read, self.source) if self.as_read and self.source else ()

    def set_question(self, cause: int | None, window: float, censor_others: bool = False) -> None:
        """Change what is predicted. Models and results for another question are dropped."""
        if self.source is None or (cause, window, censor_others) == self.question:
            return
        self._forget_results()
        others = self.source.description.causes.keys() - {cause}
        self.cohort = self.source.censor(others) if censor_others else self.source
        self.cause, self.window = None if censor_others else cause, window

    @property
    def question(self) -> tuple[int | None, float, bool]:
        """The arguments of `set_question` that give the present state."""
        if self.cohort is None or self.source is None or self.cohort is self.source:
            return self.cause, self.window, False
        return next(iter(self.cohort.description.causes)), self.window, True

    @property
    def proviso(self) -> str:
        """What must follow any statement of the question."""
        return proviso(self.cohort.description.censored_causes if self.cohort else ())

    def put_model(self, name: str, model: AnyModel) -> None:
        self.models = self.models | {name: model}
        self._cache = {}
        self._changes += 1

    def drop_models(self, names: Iterable[str]) -> None:
        """Results and jobs go too: they know models by name, and a name may be used again."""
        if dropped := set(names) & set(self.models):
            self.jobs.drop_all(FITTING, STUDY)
            self.models = {name: m for name, m in self.models.items() if name not in dropped}
            self.validation, self._cache = None, {}
            self._changes += 1

    def set_typed(self, records: dict[str, Case]) -> None:
        self.typed = records
        self._changes += 1

    @property
    def revision(self) -> int:
        """It rises with every change that other tabs must show."""
        return self._changes + self.jobs.collected

    def keep_cohort(self, name: str, cohort: Cohort) -> None:
        """Put a page's further cohort in `kept`, if there is room."""
        self.check_room(cohort)
        self.kept[name] = cohort

    def check_room(self, *more: object) -> None:
        """Raise if the server has no memory for this workspace with these things added."""
        self._admit(self, size_of(self, *more))

    @property
    def recommended(self) -> str | None:
        """The name of the model to show first: the ensemble, or else a dynamic one."""
        return next(iter(by_standing(self.models)), None)

    def cached(self, key: Hashable, compute: Callable[[], Result]) -> Result:
        """A result that is kept until the cohort, the question or any model changes."""
        cache = self._cache
        result = cache.pop(key) if key in cache else compute()
        cache[key] = result
        for oldest in list(cache)[: -capacity.CACHED_RESULTS]:
            cache.pop(oldest, None)
        return cast(Result, result)


def endings_added(as_read: Cohort, ended: Cohort) -> tuple[str, ...]:
    return ended.description.ending_types[len(as_read.description.ending_types) :]


def by_standing(models: dict[str, AnyModel]) -> list[str]:
    """A mix of models first, then those that read the history, then the baseline yardstick."""

    def rank(name: str) -> tuple[bool, bool]:
        return not models[name].about.mixes, models[name].about.markers_at_entry

    return sorted(models, key=rank)
