"""The states that patients were seen to pass through.

A living patient's state is the type of their latest event, or "no event". Each cause of the end of
follow-up is a last state. States are numbered in that order: no event, the E types, the K causes.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from dynpred_core.arrays import Bools, Floats, Ints, just_after
from dynpred_core.cohort.cohort import Cohort
from dynpred_core.cohort.follow_up import FollowUp
from dynpred_core.cohort.history import Records

NO_EVENT = "no event"


@dataclass(frozen=True, eq=False)
class Spells:
    """N stays in a state, patient by patient. Events at one moment leave stays of no length."""

    owner: Ints
    state: Ints
    since: Floats  # when the state was entered; 0 for "no event"
    start: Floats  # `since`, or later if the stay is only followed from then
    stop: Floats
    to: Ints  # the next state; 0 if follow-up ended first
    counts: Ints  # (N, E) each type's events so far

    @classmethod
    def of(cls, streams: Sequence[Records], follow_up: FollowUp) -> Self:
        """From each type's events, and follow-up whose causes count from 1.

        An event on the day of the outcome is part of it. Tied events go in their types' order.
        """
        events = in_order(streams)
        ended = follow_up.take(events.owner)
        events = events.where(~ended.had_event | (just_after(events.time) < ended.exit))
        firsts, lasts, entered = events.starts, events.starts + events.counts, events.value + 1
        owner = np.arange(len(follow_up)).repeat(events.counts + 1)
        state, since = np.insert(entered, firsts, 0).astype(int), np.insert(events.time, firsts, 0)
        running = np.cumsum(state[:, None] == np.arange(1, len(streams) + 1), axis=0)
        return cls(
            owner=owner,
            state=state,
            since=since,
            start=np.maximum(since, follow_up.entry[owner]),
            stop=np.insert(events.time, lasts, follow_up.exit),
            to=np.insert(
                entered, lasts, (follow_up.cause + len(streams)) * follow_up.had_event
            ).astype(int),
            counts=running - running[state == 0][owner],
        )

    def __len__(self) -> int:
        return len(self.owner)

    def take(self, rows: Ints | Bools) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    def after(self, patients: Ints, landmark: Floats) -> Self:
        """The stays of each of `patients` from a landmark on, owned by their position there."""
        every = Records(np.bincount(self.owner), self.stop, np.arange(len(self), dtype=float))
        rows = every.take(patients)
        rows = rows.where(rows.time > just_after(landmark)[rows.owner])
        later = self.take(rows.value.astype(int))
        return replace(later, owner=rows.owner, start=np.maximum(later.start, landmark[rows.owner]))

    def transitions(self, weights: Floats, states: int) -> Floats:
        """(1 + E, states) the weight of the moves from each living state to each state."""
        moves, moved = np.zeros((1 + self.counts.shape[1], states)), self.to > 0
        np.add.at(moves, (self.state[moved], self.to[moved]), weights[moved])
        return moves


def in_order(streams: Sequence[Records]) -> Records:
    """Several types' events as one record, whose values are the types' positions."""
    owner, time = (
        np.concatenate([getattr(each, name) for each in streams]) for name in ("owner", "time")
    )
    position = np.arange(len(streams), dtype=float).repeat([len(each.time) for each in streams])
    order = np.lexsort((time, owner))
    return Records(np.sum([each.counts for each in streams], axis=0), time[order], position[order])


def latest_event(streams: Sequence[Records]) -> tuple[Ints, Floats]:
    """(n,) each patient's state after all these events, and when it was entered."""
    events = in_order(streams)
    return events.last(events.value + 1, 0).astype(int), events.last(events.time, 0.0)


def event_names(cohort: Cohort) -> tuple[str, ...]:
    """The cohort's types of event. Events with no stated type make one."""
    if cohort.event_types:
        seen = set(cohort.events["type"].unique())
        return tuple(name for name in cohort.event_types if name in seen)
    return (cohort.description.recurrent_event,) * bool(len(cohort.events))


def transition_table(cohort: Cohort, types: Sequence[str]) -> pd.DataFrame:
    """`from`, `to` and `count` of each move that was seen, among these types and the causes."""
    causes, follow_up = cohort.description.causes, cohort.follow_up
    streams = [cohort.event_records((name,) if cohort.event_types else None) for name in types]
    numbered = replace(follow_up, cause=np.searchsorted([0, *causes], cohort.status))
    seen = Spells.of(streams, numbered).after(np.arange(len(cohort)), follow_up.entry)
    names = np.array([NO_EVENT, *types, *causes.values()], dtype=object)
    moves = seen.transitions(np.ones(len(seen)), len(names))
    origin, to = np.nonzero(moves)
    return pd.DataFrame(
        {"from": names[origin], "to": names[to], "count": moves[origin, to].astype(int)}
    )
