"""One patient's digital twins as arrays, from any model. Axes: D draws and T times."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints
from dynpred_core.cohort.clock import moment
from dynpred_core.cohort.cohort import Cohort, as_numbers
from dynpred_core.errors import RangeError
from dynpred_core.evaluation.forecasts import best_forecaster
from dynpred_core.models.backward import with_marker_paths
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.design.columns import EventStream, Marker
from dynpred_core.models.registry import Spec
from dynpred_core.progress import Progress, between, silent
from dynpred_core.review.case import Case

DRAWS, STEPS = 2000, 20
FEWEST_TWINS = 60  # a fan ends when fewer are still event-free
FAN_WIDTHS = (95, 80, 50)
LENDERS = ("backward", "joint")  # the first wins a tie: its paths also follow future covariates

ModelT = TypeVar("ModelT", bound=AnyModel)


@dataclass(frozen=True)
class Change:
    """A covariate that takes a new value from a time on."""

    column: str
    value: float | str
    time: float

    def table(self) -> pd.DataFrame:
        return pd.DataFrame({"time": [self.time], self.column: [self.value]})


def path_markers(model: AnyModel) -> tuple[str, ...]:
    return tuple(each.name for each in model.design.markers if model.about.forecasts)


def fit_lender(
    cohort: Cohort, markers: tuple[str, ...] | None, window: float, progress: Progress = silent
) -> AnyModel:
    """A model of these markers (None: the strongest), of the kind that forecasts them best."""
    specs = {kind: Spec(kind, markers=markers) for kind in LENDERS}
    best = best_forecaster(specs, cohort, window, between(progress, 0, 0.6))
    return specs[best].fit(cohort, progress=between(progress, 0.6, 1))


@dataclass(frozen=True)
class TwinMaker:
    """A model, with another that lends marker paths if it lacks those that are wanted."""

    model: AnyModel
    lender: AnyModel | None = None

    @property
    def path_model(self) -> AnyModel:
        return self.lender or self.model

    @property
    def markers(self) -> tuple[Marker, ...]:
        """Those that have paths."""
        return self.path_model.design.markers if self.path_model.about.forecasts else ()

    @property
    def outcomes(self) -> dict[int, str]:
        """What each status of a twin means. A model that pools several causes reports them as 1."""
        causes = self.model.design.causes
        return (
            causes if self.model.causes or len(causes) == 1 else {1: " or ".join(causes.values())}
        )

    @property
    def counted(self) -> EventStream:
        """The events that the twins go on to have, if the model simulates any: all types."""
        streams = self.model.design.events
        return replace(streams[0], label=" or ".join(each.label for each in streams))

    @property
    def settable(self) -> list[str]:
        """The covariates whose future values move the paths."""
        design = self.path_model.design
        categories_first = sorted(design.covariates, key=lambda each: bool(each.levels))[::-1]
        columns = (*design.varying, *categories_first)
        return [each.name for each in columns if self.path_model.about.future_covariates]

    @property
    def replicates(self) -> int:
        """How many resamples both models have."""
        found = (each.replicates for each in (self.model, self.path_model))
        return min(0 if each is None else len(each) for each in found)

    def reach(self, cohort: Cohort, today: float) -> float:
        """The last time of any future from today."""
        for model in (self.model, self.path_model):
            if not model.reach(cohort, np.array([today]))[0] > today:
                start = moment(today, cohort)
                raise RangeError(
                    f"This model cannot look ahead from {start}. {model.limits_in_words()}"
                )
        models = (self.model, self.path_model)
        return min(float(each.reach(cohort, np.array([today]))[0]) for each in models)

    def table(
        self,
        cohort: Cohort,
        times: Floats,
        draws: int,
        seed: int,
        noise: bool = True,
        change: Change | None = None,
    ) -> pd.DataFrame:
        """`simulate` from the first of `times` to the last, with paths running on past events.

        Draw d uses resample (d - 1) mod `replicates` of both models.
        """
        changes = None if change is None else change.table()
        today, model = float(times[0]), self._evened(self.model)
        settings: dict[str, Any] = {"seed": seed, "truncate": False, "noise": noise}
        direct = None if self.lender else changes
        twins = model.simulate(
            cohort,
            today,
            times,
            draws,
            max_event_time=times[-1],
            future_covariates=direct,
            **settings,
        )
        if self.lender is None:
            return twins
        lender = self._evened(self.lender)
        return with_marker_paths(
            twins, model, lender, cohort, today, future_covariates=changes, **settings
        )

    def _evened(self, model: ModelT) -> ModelT:
        if model.replicates is None or not self.replicates:
            return model
        return replace(model, replicates=model.replicates[: self.replicates])


@dataclass(frozen=True, eq=False)
class Twins:
    times: Floats  # (T,) from today
    end: Floats  # (D,) the time of the event, or the last of `times`
    status: Ints  # (D,) 0 if event-free throughout
    markers: dict[str, Floats]  # (D, T) in clinical units, or a category's position
    events: Ints | None  # (D, T) recurrent events since today

    @classmethod
    def of(cls, table: pd.DataFrame, maker: TwinMaker) -> Self:
        """From `maker.table`."""
        times = table["time"].unique()
        first = table.iloc[:: len(times)]
        markers = {
            each.name: as_numbers(table[each.name]).reshape(-1, len(times))
            for each in maker.markers
        }
        events = None
        if maker.model.about.future_events:
            events = table["events"].to_numpy().reshape(-1, len(times))
        return cls(
            times, first["event_time"].to_numpy(), first["status"].to_numpy(), markers, events
        )

    @property
    def event_free(self) -> Bools:
        """(D, T)"""
        return np.asarray((self.times < self.end[:, None]) | (self.status == 0)[:, None])

    def paths(self, name: str) -> tuple[Floats, Floats]:
        """Times and values (D, T) that stop where each twin's event falls, and stay there."""
        values, draw = self.markers[name], np.arange(len(self.end))
        after = np.clip(np.searchsorted(self.times, self.end), 1, len(self.times) - 1)
        share = (self.end - self.times[after - 1]) / np.diff(self.times)[after - 1]
        last = values[draw, after - 1] + share * (values[draw, after] - values[draw, after - 1])
        reached = np.where(self.times < self.end[:, None], values, last[:, None])
        return np.minimum(self.times, self.end[:, None]), reached

    def fan(self, name: str) -> pd.DataFrame:
        """Among the twins still event-free: their share, the median, and central ranges."""
        levels = {"median": 50.0}
        for width in FAN_WIDTHS:
            levels |= {f"lower_{width}": 50 - width / 2, f"upper_{width}": 50 + width / 2}
        rows = [
            np.percentile(values, list(levels.values())) for values in self._event_free_values(name)
        ]
        return self._by_time(rows, list(levels))

    def shares(self, name: str, levels: tuple[str, ...]) -> pd.DataFrame:
        """Among the twins still event-free: their share, then the share in each category."""
        rows = [
            np.bincount(values.astype(int), minlength=len(levels)) / len(values)
            for values in self._event_free_values(name)
        ]
        return self._by_time(rows, list(levels))

    def event_times(self, random: np.random.Generator) -> tuple[Ints, Floats]:
        """Each recurrent event's draw and time, which is uniform within its step."""
        new = np.empty((0, 0), dtype=int) if self.events is None else np.diff(self.events)
        draw, step = (index.repeat(new[new > 0]) for index in np.nonzero(new > 0))
        start, stop = self.times[step], np.minimum(self.times[step + 1], self.end[draw])
        return draw, stop - random.random(len(draw)) * (stop - start)

    def representative(self, count: int) -> Ints:
        """Draws spread evenly from the earliest event to the calmest future."""
        busy = np.zeros(len(self.end)) if self.events is None else self.events[:, -1]
        order = np.lexsort((-busy, self.end))
        return np.asarray(order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])

    def _event_free_values(self, name: str) -> list[Floats]:
        columns = zip(self.markers[name].T, self.event_free.T, strict=True)
        return [values[free] for values, free in columns if free.sum() >= FEWEST_TWINS]

    def _by_time(self, rows: Sequence[Floats], columns: list[str]) -> pd.DataFrame:
        leading = np.column_stack([self.times, self.event_free.mean(0)])[: len(rows)]
        cells = np.hstack([leading, np.reshape(rows, (len(rows), len(columns)))])
        return pd.DataFrame(cells, columns=["time", "event_free", *columns])


def simulate_twins(
    maker: TwinMaker,
    case: Case,
    today: float,
    until: float,
    noise: bool = True,
    change: Change | None = None,
    draws: int = DRAWS,
    steps: int = STEPS,
) -> Twins:
    """The seed is fixed, so that a chart stays still, and a change moves the same twins."""
    times = np.linspace(today, until, steps + 1)
    return Twins.of(maker.table(case.alone(), times, draws, 0, noise, change), maker)
