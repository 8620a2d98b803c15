"""What a column's values reveal once they are laid against each patient's follow-up."""

from itertools import permutations
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.reading import words
from dynpred_core.reading.draft import ENOUGH_PATIENTS, Draft
from dynpred_core.reading.guess_outcome import NAMED, status_rank
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, Column
from dynpred_core.reading.leaks import correlation, expected_past_end
from dynpred_core.reading.statuses import NO, is_flag, status_values

MOST_TIMES = 40  # in a table, that are compared with each other
SURE = 9  # patients whom chance would put past their follow-up, where none is
_SAMPLING = words.vocabulary("sampling sample survey design inverse ip ipw iptw probability")
_LATE = words.vocabulary("late delayed left study time t")


def guess_pairs(draft: Draft) -> None:
    """A time that never passes another, and equals it unless its flag is set, dates an event."""
    usable = [*draft.having("follow_up", "status", "event_time"), *draft.free]
    flags = [name for name in usable if draft.cells[name].distinct == 2 and draft.steady(name)]
    times = [k for k in usable if draft.measured(k) and draft.cells[k].distinct > ENOUGH_PATIENTS]
    times = sorted(filter(draft.steady, times), key=lambda k: not words.says(k, words.TIME))
    pairs: dict[str, tuple[str, str, float]] = {}
    for time, end in permutations(times[:MOST_TIMES] if flags else (), 2):
        gap = draft.each(end) - draft.each(time)
        early, equal = gap > 0, gap == 0
        if min(early.sum(), equal.sum()) >= 3 and (early | equal).mean() > 0.95:
            fits = [
                (abs(correlation(values, early)), flag, on)
                for flag in flags
                for values in [draft.each(flag)]
                for on in np.unique(values[early & ~np.isnan(values)])
                if (values[early] == on).mean() > 0.8 and equal[values != on].sum() >= 3
                if equal[values != on].mean() > 0.9
            ]
            if fits and max(fits)[0] > 0.3 and end not in pairs:
                pairs[time] = end, *max(fits)[1:]
    ends = list(dict.fromkeys(end for end, *_ in pairs.values() if end not in pairs))
    taken = {flag for _, flag, _ in pairs.values()}
    spare = [k for k in draft.free if k not in taken and status_rank(draft, k) >= NAMED]
    spare += [k for end in ends for k in flags if k not in taken and _alike(end, k)]
    chosen = draft.having("follow_up", "status")
    own = [time for time, (_, flag, _) in pairs.items() if {time, flag} & {*chosen}]
    if not (own or chosen or spare):
        own = [time for time, (_, flag, _) in pairs.items() if status_rank(draft, flag) >= NAMED]
    for time, (_, flag, on) in pairs.items():
        if time in own[:1]:
            draft.give(time, "follow_up")
            draft.columns[flag] = Column("status")
        else:
            _give_event(draft, time, flag, on)
    for end in ends if own else ():
        for name in [end, *spare, *(k for k in draft.beside(end)[:1] if k in flags)]:
            draft.ignore(name, "it tells of the time after follow-up ends")
    if len(ends) == 1 and not draft.having("follow_up"):
        draft.give(ends[0], "follow_up")
        if len(mates := [k for k in spare if _alike(ends[0], k)]) == 1 and not draft.having(
            "status"
        ):
            draft.give(mates[0], "status")


def _alike(time: str, flag: str) -> bool:
    """`stroke_date` and `stroke`; `rel` and `rel.s`."""
    own, other = words.subject(time), words.subject(flag)
    return bool(own and other) and (own <= other or other <= own)


def _give_event(draft: Draft, time: str, flag: str | None, on: float = 1) -> None:
    named = flag if flag and not words.subject(time) < words.subject(flag) else time
    name = " ".join(word for word in words.tokens(named) if word in words.subject(named)) or named
    if draft.columns.get(time, Column("event_time")).role == "event_time":
        draft.columns[time] = Column("event_time", name)
    if flag and draft.columns[time].role != "event_time":
        draft.ignore(flag, "it tells of an event during follow-up")
    elif flag:
        cells = draft.cells[flag]
        happened = set(cells.codes[draft.numbers(flag) == on].tolist())
        values = enumerate(status_values(cells))
        meanings = {value: RECURRENT if k in happened else CENSORED for k, value in values if value}
        draft.columns[flag] = Column("event_flag", at=time, meanings=meanings)


class Timeline:
    """The follow-up of the outcome table's patients, before any doubt about it is settled."""

    def __init__(self, main: Draft, drafts: list[Draft]) -> None:
        self.main, self.drafts = main, drafts
        self.nobody = np.full(len(main.sizes), np.nan)
        entries = self._columns("entry") or self._columns("start") or self._columns("visit_time")
        starts = [self._aligned(each, k, 0) for each, k in entries if k in each.table.dated]
        self.origin, self.dated = np.fmin.reduce([self.nobody, *starts]), bool(starts)
        self.ends = self._columns("follow_up") or self._columns("stop")
        self.unit = self._unit(*self.ends[0]) if self.ends else "days"
        self.aged = any(words.says(name, words.AGE) for _, name in self.ends)
        contact, outcome = (
            np.fmin.reduce([self.nobody, *(self.since(*each) for each in columns)])
            for columns in (self.ends, self._columns("outcome_time"))
        )
        self.end = np.fmax(contact, outcome)

    def _columns(self, *roles: str) -> list[tuple[Draft, str]]:
        return [(draft, name) for draft in self.drafts for name in draft.having(*roles)]

    def _aligned(self, draft: Draft, heading: str, side: int = 1) -> Floats:
        values = draft.range(heading)[side]
        return (
            values if draft is self.main else np.append(values, np.nan)[draft.places_of(self.main)]
        )

    def _unit(self, draft: Draft, heading: str) -> str:
        return "days" if heading in draft.table.dated else words.unit_in(heading)

    def since(self, draft: Draft, heading: str, side: int = 1) -> Floats:
        """Each patient's highest (or lowest) value, as a time on the clock of the follow-up."""
        times, unit = self._aligned(draft, heading, side), self._unit(draft, heading)
        times = times - self.origin if heading in draft.table.dated else times
        return times * DAYS_IN[unit] / DAYS_IN[self.unit] if unit and self.unit else times

    def sporadic(self, draft: Draft, heading: str) -> bool:
        """Whether many patients have no row, and hardly any has one at the start."""
        first = self.since(draft, heading, 0)
        absent = draft.places_of(self.main) < 0
        return bool(
            len(first) >= ENOUGH_PATIENTS and absent.mean() > 0.05 and (first == 0).mean() < 0.05
        )

    def clock(self) -> Any:
        """Age, if follow-up is an age; open if first visits lie far from time 0."""
        if self.aged:
            return "age"
        visits = [each for each in self._columns("visit_time", "marker_time") if each[0].repeated]
        if self.dated or self._columns("late_entry") or not visits or np.isnan(self.end).all():
            return "time 0"
        first = np.fmin.reduce([self.since(*each, 0) for each in visits])
        late = (first > np.nanmax(self.end) / 8) & (first <= self.end)
        return OPEN if len(late) >= ENOUGH_PATIENTS and late.mean() > 0.4 else "time 0"

    def place_columns(self, draft: Draft) -> None:
        """Give a role to each patient's value that is a weight, or a time in their follow-up."""
        if draft is not self.main and draft.having("visit_time", "event_time", "stop"):
            return
        flags = [name for name in draft.free if 0 < draft.cells[name].distinct <= 2]
        flags = [name for name in draft.having("event_flag") + flags if draft.steady(name)]
        for name in draft.having("event_time", "ignore") if draft.chosen else ():
            if name in draft.chosen and draft.measured(name) and not draft.columns[name].name:
                self._pair(draft, name, flags)
        weighed = self._columns("sampling_weight")
        for name in draft.free:
            if name not in draft.columns and draft.measured(name) and draft.steady(name):
                if not weighed and name not in draft.table.dated:
                    self._weigh(draft, name)
                if name not in draft.columns:
                    self._place(draft, name, flags)

    def _weigh(self, draft: Draft, heading: str) -> None:
        """A case-cohort study weighs everyone with the outcome alike, and the rest more."""
        cells, tokens = draft.cells[heading], set(words.tokens(heading))
        if (
            tokens & {"weight", "weights", "wt", "wgt"} and tokens & _SAMPLING
        ) or "pweight" in tokens:
            draft.give(heading, "sampling_weight")
        elif cells.distinct > 1 and len(self.end) >= 2 * ENOUGH_PATIENTS:
            values = self._aligned(draft, heading)
            for name in self.main.having("status")[:1] if np.nanmin(values, initial=2) == 1 else ():
                status, heavy = self.main.each(name), values > 1
                alike = len(np.unique(status[heavy])) == 1 and heavy.sum() >= ENOUGH_PATIENTS
                if alike and heavy[status == status[heavy][0]].mean() > 0.5 and values.max() != 2:
                    reason = "is 1 for everyone with one outcome, and more for the rest"
                    draft.ask(heading, reason, "sampling_weight", "ignore")

    def _pair(self, draft: Draft, time: str, flags: list[str], *, alone: bool = True) -> bool:
        """Give an event its flag: one set where its time is filled in, or else named like it."""
        filled = draft.each(time) > 0
        for flag in sorted(flags, key=lambda name: not _alike(time, name)):
            values, column = draft.each(flag), draft.columns.get(flag)
            on = np.unique(values[filled])
            only = len(on) == 1 and filled[values == on[0]].mean() > 0.8 and not filled.all()
            named = _alike(time, flag) or (column and flag in draft.beside(time))
            if (column is None or column == Column("event_flag")) and (only or named):
                cells = draft.cells[flag]
                unset = np.isin(status_values(cells), list(NO))[cells.codes]
                rows = unset if words.says(flag, words.REVERSED) else ~unset & cells.filled
                if only or (unset.any() and rows.any()):
                    _give_event(draft, time, flag, on[0] if only else draft.numbers(flag)[rows][0])
                    return True
        if alone and draft.columns.get(time, Column("event_time")).role == "event_time":
            _give_event(draft, time, None)
        return False

    def _place(self, draft: Draft, heading: str, flags: list[str]) -> None:
        time, dated = self.since(draft, heading), heading in draft.table.dated
        known = ~np.isnan(time + self.end)
        if not known.any() or words.says(heading, words.PLANNED | words.EARLIER - {"baseline"}):
            return
        slack = 1e-3 * np.abs(self.end) + dated  # rounding, or a date without its time of day
        past = (time > self.end + slack)[known].mean()
        at_end = (np.abs(time - self.end) <= slack)[known].mean()
        later, blank = (time > 0)[known].mean(), np.isnan(time[~np.isnan(self.end)]).mean()
        aged = words.AGE if self.aged else frozenset[str]()
        begins = words.says_only(
            heading, words.START - {"from"} | aged, words.TIME | _LATE | words.ENTRY
        )
        if not dated and (begins or words.tokens(heading) in (("time", "0"), ("t", "0"))):
            draft.give(heading, "late_entry")
            return
        if is_flag(draft.cells[heading]):
            return
        surprise = expected_past_end(time[known], self.end[known])
        sure = dated or (surprise >= SURE and past * known.sum() < surprise / 10 and past < 0.03)
        named = words.says(heading, words.TIME) and not (past or words.says(heading, words.FIXED))
        spans = np.nanmax(time) > np.nanmedian(self.end) / 2
        likely = not past and (surprise > SURE / 2 or (blank > 0.2 and (surprise > 1 or spans)))
        if at_end > 0.95 or not (sure or named or likely):
            return
        if dated and past > 0.1:
            if blank > 0.2:
                reason = "is filled in for some patients only, and often after their last contact"
                draft.ask(heading, reason, "outcome_time", "event_time", "ignore")
        elif later > 0.1 and self._pair(draft, heading, flags, alone=False):
            return
        elif sure and blank > 0.2 and known.sum() >= 3:
            _give_event(draft, heading, None)
        elif len(time) >= ENOUGH_PATIENTS and later > 0.05 and (sure or likely or blank > 0.2):
            choices = ["late_entry", "event_time"][:: -1 if max(blank, at_end) > 0.05 else 1]
            choices += ["visit_time"] * (draft is not self.main) + ["ignore"]
            draft.ask(
                heading, "always lies inside the follow-up", *choices, *["covariate"] * (not dated)
            )
            for flag in (name for name in draft.beside(heading) if name in flags):
                link = correlation(self._aligned(draft, flag), time / np.fmax(self.end, 1e-9))
                if abs(link) * np.sqrt(len(time)) > 5:
                    draft.ask(flag, f"goes with '{heading}'", "event_flag", "ignore", "covariate")
