"""Whose futures are on screen, from which model, and over which span."""

from dataclasses import dataclass

from dynpred_core.charts.theme import kind_colour
from dynpred_core.cohort.units import duration
from dynpred_core.models.design.columns import Marker
from dynpred_core.review.case import Case
from dynpred_core.review.risks import Forecaster
from dynpred_core.review.twins import Change, TwinMaker, Twins, simulate_twins
from dynpred_core.ui.patient.state import memo
from dynpred_core.ui.visitors import current


@dataclass(frozen=True)
class Scene:
    maker: TwinMaker
    case: Case
    recorded: Case  # without any what-if
    today: float
    window: float  # as asked; the model may not reach so far
    wanted: tuple[str, ...] | None = None  # the markers to show; None for all that have paths

    @property
    def markers(self) -> tuple[Marker, ...]:
        paths = {each.name: each for each in self.maker.markers}
        return tuple(paths[name] for name in self.wanted or paths if name in paths)

    @property
    def forecaster(self) -> Forecaster:
        """The model, asked for the outcome that is in view."""
        cohort = current().cohort or self.case.cohort
        return Forecaster.of(self.maker.model, cohort, self.window, current().cause)

    @property
    def room(self) -> float:
        """How far the model can look ahead."""
        return self.maker.reach(self.case.cohort, self.today) - self.today

    @property
    def ahead(self) -> float:
        return min(self.window, self.room)

    @property
    def until(self) -> float:
        return self.today + self.ahead

    @property
    def unit(self) -> str:
        return self.case.cohort.time_unit

    @property
    def colour(self) -> str:
        return kind_colour(self.maker.path_model.about.kind)

    def span(self, length: float) -> str:
        return duration(length, self.unit)

    def twins(self, noise: bool = True, change: Change | None = None) -> Twins:
        noise &= bool(self.maker.markers)
        return memo(simulate_twins, self.maker, self.case, self.today, self.until, noise, change)
