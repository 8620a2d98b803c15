"""What happens next to one patient, in counts of 100; and a ranking by the next event."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from dynpred_core.arrays import Floats, Ints, Labels
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.units import duration
from dynpred_core.cohort.wording import in_hundred, listing, number, percent, sentence
from dynpred_core.errors import DataError
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.predict.requests import Times
from dynpred_core.review.case import Case
from dynpred_core.review.headline import as_verb, count_in_words
from dynpred_core.review.outlook import Risk
from dynpred_core.review.risks import Forecaster

POINTS = 25
_PAST = {"die": "died", "have": "had", "are": "been", "experience": "had"}
_SINGULAR = {"are": "is", "have": "has"}


@dataclass(frozen=True, eq=False)
class Prospects:
    model: AnyModel
    span: str  # the window in words
    states: pd.DataFrame  # of `Model.states`, from today to the window's end; perhaps empty
    events: pd.DataFrame  # of `Model.expected_events`, at the window's end

    @property
    def at_end(self) -> pd.DataFrame:
        """Each state at the window's end, with its `count` in 100."""
        rows, living = self.states.iloc[-len(self.model.design.states) :], 1 + len(self.events)
        chances = rows["probability"].to_numpy()
        ended = in_hundred(chances[living:].sum())  # as the risk is rounded in the page's headline
        counts = _shared_out(100 - ended, chances[:living]), _shared_out(ended, chances[living:])
        return rows.assign(count=np.concatenate(counts))


def prospects(model: AnyModel, case: Case, today: float, window: float) -> Prospects | None:
    """None unless the model reaches the end of the window."""
    if not Forecaster(model, window).covers(case.cohort, np.array([today]))[0]:
        return None
    alone, states = case.until(today).alone(), pd.DataFrame()
    if model.about.states:
        states = model.states(alone, today, window=np.linspace(0, window, POINTS)).drop(
            columns="id"
        )
    events = model.expected_events(alone, today, window=window).drop(columns="id")
    return Prospects(model, duration(window, case.cohort.time_unit), states, events)


def ahead_in_words(found: Prospects) -> str:
    """With states and an outcome, counts that sum to 100. Otherwise, the events to expect."""
    design, proviso = found.model.design, found.model.training.proviso
    types = [stream.label for stream in design.events]
    if found.states.empty or not design.causes:
        counts = (count_in_words(Risk(each, np.nan, np.nan)) for each in found.events["chance"])
        parts = [f"{n} have at least one {name}" for n, name in zip(counts, types, strict=True)]
        return f"Of 100 people like this, {listing(parts)} within {found.span}{proviso}."
    verbs = [as_verb(name).partition(" ") for name in design.causes.values()]
    phrases = [("are", words) for words in _living_states(found.model)]
    phrases += [("have", f"{_PAST[verb]} {rest}".strip()) for verb, _, rest in verbs]
    parts = [
        f"{count} {_SINGULAR[verb] if count == 1 else verb} {rest}"
        for count, (verb, rest) in zip(found.at_end["count"], phrases, strict=True)
        if count
    ]
    return f"In {found.span}, of 100 people like this, {listing(parts)}{proviso}."


def _living_states(model: AnyModel) -> list[str]:
    design = model.design
    types = [stream.label for stream in design.events]
    alive = "alive " if "die" in map(as_verb, design.causes.values()) else ""
    alive = alive or f"free of {design.outcome}, " * bool(design.causes)
    return [f"{alive}without {listing(types, 'or')}", *(f"{alive}after {name}" for name in types)]


def state_labels(model: AnyModel) -> dict[str, str]:
    """By state. An event's bare name would pass for the chance of having that event."""
    words = *_living_states(model), *model.design.causes.values()
    return dict(zip(model.design.states, map(sentence, words), strict=True))


def state_cells(found: Prospects) -> dict[str, str]:
    """Each possible state's chance at the window's end, as text."""
    cells, labels = {}, state_labels(found.model)
    for row in found.at_end.query("probability > 0").to_dict("records"):
        text = f"{row['count']}%" if 0 < row["count"] < 100 else percent(row["probability"])
        if "lower" in row and in_hundred(row["lower"]) != in_hundred(row["upper"]):
            text += f" ({in_hundred(row['lower'])} to {in_hundred(row['upper'])})"
        cells[labels[row["state"]]] = text
    return cells


def event_cells(found: Prospects) -> dict[str, str]:
    """Each possible type's chance within the window, and its mean number if it repeats."""
    cells = {}
    for stream, row in zip(found.model.design.events, found.events.to_dict("records"), strict=True):
        text = percent(row["chance"])
        if stream.most > 1:
            text += (
                f"; {number(round(row['expected'], 1 if row['expected'] >= 1 else 2))} on average"
            )
        if row["chance"]:
            cells[sentence(stream.label)] = text
    return cells


def _shared_out(total: int, chances: Floats) -> Ints:
    """Whole numbers that sum to `total`: each chance's hundredths, and the largest remainders."""
    counts: Ints = np.floor(100 * chances + 1e-9).astype(int)
    counts[np.argsort(counts - 100 * chances, kind="stable")[: total - counts.sum()]] += 1
    return counts


@dataclass(frozen=True)
class EventForecaster(Forecaster):
    """Its risk is the chance of at least one event of a type. That has no interval."""

    event: str = ""

    @property
    def outcome(self) -> str:
        return self.event

    def table(
        self, cohort: Cohort, ids: Labels, landmarks: Floats, *, bands: bool, ahead: Times = None
    ) -> pd.DataFrame:
        asked = pd.DataFrame({"id": ids, "landmark": landmarks})
        found = self.model.expected_events(cohort, asked, window=self.window)
        found, flags = found[found["type"] == self.event], self.model.flags(cohort, asked)
        flagged = pd.MultiIndex.from_frame(asked).isin(pd.MultiIndex.from_frame(flags[[*asked]]))
        return found.assign(risk=found["chance"], lower=np.nan, upper=np.nan, flagged=flagged)


def by_next_event(
    model: AnyModel, cohort: Cohort, window: float, event: str
) -> tuple[Forecaster, Cohort]:
    """What ranks by this event, and the patients who can still have it."""
    streams = {each.label: each for each in model.design.events if model.about.future_events}
    if event not in streams:
        raise DataError(
            f"{model.about.title} does not predict the event '{event}'. "
            + (f"Choose from: {', '.join(streams)}." if streams else "Use the multistate model.")
        )
    had = streams[event].history(cohort, np.arange(len(cohort)), cohort.time).counts > 0
    only_once = model.about.states and streams[event].most <= 1
    forecaster = EventForecaster(replace(model, replicates=None), window, event=event)
    return forecaster, cohort.where(~had) if only_once else cohort
