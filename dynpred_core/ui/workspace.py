"""One browser's work, held in memory."""

import secrets
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

import numpy as np

from dynpred_core.cohort.cohort import Cohort
from dynpred_core.models.contract import AnyModel
from dynpred_core.ui import capacity
from dynpred_core.ui.jobs import Jobs

Result = TypeVar("Result")


class Workspace:
    """Pages read its fields, and may set `patient`, `validation` and entries of `kept`."""

    def __init__(self, admit: Callable[["Workspace", int], None] = lambda *_: None) -> None:
        """`admit(workspace, bytes)` raises if the server has no room for a cohort that large."""
        self._admit = admit
        self.jobs = Jobs()
        self.clear()

    def clear(self) -> None:
        self.source: Cohort | None = None  # as it was read
        self.cohort: Cohort | None = None  # as it is analysed: other causes may be censored
        self.size = 0  # of the cohort, in bytes
        self.cause: int | None = None  # the outcome to predict; None is the first of any
        self.window = 1.0  # how far ahead, in the cohort's time unit
        self.patient: Any = None  # the id of the patient on screen
        self.kept: dict[str, Any] = {}  # pages' own state, which lasts as long as the cohort
        self.edition = secrets.token_hex(4)  # new with each cohort, for the keys of widgets
        self._forget_results()

    def set_cohort(self, cohort: Cohort, window: float | None = None) -> None:
        """Start afresh with this cohort."""
        tables = (cohort.patients, cohort.visits, cohort.events, *(r.rows for r in cohort.repairs))
        size = sum(int(table.memory_usage(deep=True).sum()) for table in tables)
        self._admit(self, size)
        self.clear()
        self.source, self.cohort, self.size = cohort, cohort, size
        self.window = window or usual_window(cohort)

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
        if self.cohort is None or self.cohort is self.source:
            return self.cause, self.window, False
        return next(iter(self.cohort.description.causes)), self.window, True

    def set_models(self, models: dict[str, AnyModel]) -> None:
        self.models = models
        self._cache = {}

    def put_model(self, name: str, model: AnyModel) -> None:
        self.set_models(self.models | {name: model})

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

    def _forget_results(self) -> None:
        self.jobs.drop_all()
        self.models: dict[str, AnyModel] = {}  # by the name that users see
        self.problems: dict[str, str] = {}  # why a model or its band is missing, by name
        self.validation: Any = None
        self._cache: dict[Hashable, Any] = {}


def usual_window(cohort: Cohort) -> float:
    """A round time near half the median follow-up."""
    half = float(np.median(cohort.time) or cohort.time.max() or 2) / 2
    calendar = {
        "days": [7, 14, 30, 90, 180, 365, 730, 1095, 1825],
        "months": [1, 3, 6, 12, 24, 36, 60],
    }
    rounds = np.array(calendar.get(cohort.time_unit, [0.25, 0.5, 1, 2, 3, 5]), dtype=float)
    nearest = float(rounds[np.abs(np.log(rounds / half)).argmin()])
    return nearest if 0.5 < nearest / half < 2 else float(f"{half:.1g}")


def by_standing(models: dict[str, AnyModel]) -> list[str]:
    """A mix of models first, then those that read the history, then the baseline yardstick."""

    def rank(name: str) -> tuple[bool, bool]:
        return not is_mix(type(models[name])), models[name].about.markers_at_entry

    return sorted(models, key=rank)


def is_mix(kind: type[AnyModel]) -> bool:
    return hasattr(kind.options_type, "members")
