"""What a column's values reveal once they are laid against each patient's follow-up."""

from itertools import permutations
from typing import Any

import numpy as np

from dynpred_core.arrays import Floats
from dynpred_core.cohort.units import convert
from dynpred_core.reading import words
from dynpred_core.reading.draft import (
    ENOUGH_PATIENTS,
    Draft,
    correlation,
    expected_past_end,
    often_equal,
)
from dynpred_core.reading.guess_outcome import NAMED, status_rank
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, Column
from dynpred_core.reading.statuses import is_flag, is_yes, status_values

MOST_TIMES = 40  # in a table, that are compared with each other
SURE = 9  # patients whom chance would put past their follow-up, where none is
OFTEN = 0.2  # a share of blanks that is more than gaps in the records
_WEIGHT = words.vocabulary("weight weights wt wgt")
_SAMPLING = words.vocabulary("sampling sample survey design inverse probability")
_BEGINS = words.TIME | words.ENTRY | words.vocabulary("late delayed left study")


def guess_pairs(draft: Draft) -> None:
    """A time that never passes another, and equals it unless its flag is set, dates an event."""
    chosen = draft.having("follow_up", "status")
    usable = [k for k in (*chosen, *draft.having("event_time"), *draft.free) if draft.steady(k)]
    flags = [name for name in usable if draft.cells[name].distinct == 2]
    times = [k for k in usable if draft.measured(k) and draft.cells[k].distinct > ENOUGH_PATIENTS]
    times = sorted(times, key=lambda name: not words.says(name, words.TIME))[:MOST_TIMES]
    pairs = {
        time: (end, *found)
        for time, end in permutations(times if flags else (), 2)
        if (found := _flag_of(draft, draft.each(end) - draft.each(time), flags))
    }
    ends = list(dict.fromkeys(end for end, *_ in pairs.values() if end not in pairs))
    taken = {flag for _, flag, _ in pairs.values()}
    mates = [k for end in ends for k in flags if k not in taken and _alike(end, k)]
    named = [k for k in draft.free if ends and k not in taken and status_rank(draft, k) >= NAMED]
    own = [time for time, (_, flag, _) in pairs.items() if {time, flag} & {*chosen}]
    if not (chosen or mates or named):  # the only status is that of the earlier time
        own = [time for time, (_, flag, _) in pairs.items() if status_rank(draft, flag) >= NAMED]
    dating = {flag: time for time, (_, flag, _) in pairs.items()}
    dating |= {pairs[time][1]: time for time in own[:1]}
    for time, (_, flag, happened) in pairs.items():
        if time != dating[flag]:
            draft.ignore(time, "another column dates the same event")
        elif time in own[:1]:
            draft.give(time, "follow_up")
            draft.give(flag, "status")
        else:
            _give_event(draft, time, flag, happened)
    for end in ends if own else ():
        for name in (end, *mates, *named, *(k for k in draft.beside(end)[:1] if k in flags)):
            draft.ignore(name, "it tells of the time after follow-up ends")
    if len(ends) == 1 and not draft.having("follow_up"):
        draft.give(ends[0], "follow_up")
        if len(mates) == 1 and not draft.having("status"):
            draft.give(mates[0], "status")


def _flag_of(draft: Draft, gap: Floats, flags: list[str]) -> tuple[str, float] | None:
    """The flag, and its value, without which a time has no gap to the end of follow-up."""
    early, equal, fits = gap > 0, gap == 0, []
    for flag in flags if min(early.sum(), equal.sum()) >= 3 and (gap >= 0).mean() > 0.95 else ():
        values = draft.each(flag)
        for value in (np.nanmin(values), np.nanmax(values)):
            unset = equal[values != value]
            if (values[early] == value).mean() > 0.8 and unset.sum() > max(2, 0.9 * len(unset)):
                fits.append((abs(correlation(values, early)), flag, float(value)))
    return max(fits)[1:] if fits and max(fits)[0] > 0.3 else None


def _alike(time: str, flag: str) -> bool:
    """`stroke_date` and `stroke`; `rel` and `rel.s`."""
    own, other = words.subject(time), words.subject(flag)
    return bool(own and other) and (own <= other or other <= own)


def _give_event(draft: Draft, time: str, flag: str = "", happened: float = 1) -> None:
    """Unless the user gave its time another role."""
    heading = flag if flag and not words.subject(time) < words.subject(flag) else time
    name = " ".join(word for word in words.tokens(heading) if word in words.subject(heading))
    if draft.columns.setdefault(time, Column("event_time")).role != "event_time":
        draft.ignore(flag or time, "it tells of an event during follow-up")
        return
    draft.columns[time] = Column("event_time", name if len(name) > 1 else heading)
    if cells := draft.cells.get(flag):
        values = status_values(cells)
        meanings = dict.fromkeys(filter(None, values), CENSORED)
        meanings |= {
            values[k]: RECURRENT for k in set(cells.codes[draft.numbers(flag) == happened])
        }
        draft.columns[flag] = Column("event_flag", at=time, meanings=meanings)


class Timeline:
    """The follow-up of the outcome table's patients, before any doubt about it is settled."""

    def __init__(self, main: Draft, drafts: list[Draft]) -> None:
        self.main, self.drafts, nobody = main, drafts, np.full(len(main.sizes), np.nan)
        entries = self._columns("entry") or self._columns("start") or self._columns("visit_time")
        starts = [self._aligned(each, k, 0) for each, k in entries if k in each.table.dated]
        self.origin, self.dated = np.fmin.reduce([nobody, *starts]), bool(starts)
        ends = self._columns("follow_up") or self._columns("stop")
        self.unit = ends[0][0].unit(ends[0][1]) if ends else "days"
        self.aged = any(words.says(name, words.AGE) for _, name in ends)
        ends += self._columns("outcome_time")
        self.end = np.fmax.reduce([nobody, *(self.since(*each) for each in ends)])

    def _columns(self, *roles: str) -> list[tuple[Draft, str]]:
        return [(draft, name) for draft in self.drafts for name in draft.having(*roles)]

    def _aligned(self, draft: Draft, heading: str, side: int = 1) -> Floats:
        return np.append(draft.range(heading)[side], np.nan)[draft.places_of(self.main)]

    def since(self, draft: Draft, heading: str, side: int = 1) -> Floats:
        """Each patient's highest (or lowest) value, as a time on the clock of the follow-up."""
        times, unit = self._aligned(draft, heading, side), draft.unit(heading)
        times = times - self.origin if heading in draft.table.dated else times
        return times * convert(1.0, unit, self.unit) if unit and self.unit else times

    def without_rows(self, draft: Draft, heading: str) -> float:
        """The share of patients who have no row; 0 if rows come at entry, as visits do."""
        first = self.since(draft, heading, 0)
        if len(first) < ENOUGH_PATIENTS or (first == 0).mean() > 0.05:
            return 0
        return float((draft.places_of(self.main) < 0).mean())

    def clock(self) -> Any:
        """Age, if follow-up is an age; open if first visits lie far from time 0."""
        visits = [each for each in self._columns("visit_time", "marker_time") if each[0].repeated]
        if self.aged or self._columns("late_entry") or not visits:
            return "age" if self.aged else "time 0"
        first = np.fmin.reduce([self.since(*each, 0) for each in visits])
        late = (first > np.fmax.reduce(self.end) / 8) & (first <= self.end)
        return OPEN if len(late) >= ENOUGH_PATIENTS and late.mean() > 0.4 else "time 0"

    def place_columns(self, draft: Draft) -> None:
        """Give a role to each patient's value that is a weight, an outcome or a time."""
        for name in () if self.unit else draft.having("visit_time"):
            early = 0 < 10 * np.fmax.reduce(self.since(draft, name)) < np.fmax.reduce(self.end)
            if early and name not in self.main.having("follow_up") and not draft.unit(name):
                draft.columns[name] = Column("visit_time", unit=OPEN)  # years beside days, perhaps
        if draft is not self.main and draft.having("visit_time", "event_time", "stop"):
            return
        steady = list(filter(draft.steady, draft.free))
        flags = draft.having("event_flag") + [
            k for k in steady if draft.cells[k].distinct in (1, 2)
        ]
        for name in draft.chosen.intersection(draft.having("event_time")):
            if not (draft.columns[name].name or self._pair(draft, name, flags)):
                _give_event(draft, name)
        statuses, weighed = self.main.having("status"), self._columns("sampling_weight")
        for name in filter(draft.measured, steady):
            if statuses and not (weighed or name in draft.table.dated):
                self._weigh(draft, name, self.main.each(statuses[0]))
            if name not in draft.columns:
                self._place(draft, name, flags)
        ended = [is_yes(draft.cells[k]) for k in statuses if draft is self.main]
        for name in (k for k in flags if ended and words.says(k, words.DEATH | words.OTHER_ENDS)):
            own, rest = is_yes(draft.cells[name]), ~np.any(ended, axis=0)
            if not rest.all() and 5 <= own.sum() == (own & rest).sum() < rest.sum():
                draft.ask(name, "is set only for those without the outcome", "status", "ignore")

    def _weigh(self, draft: Draft, heading: str, status: Floats) -> None:
        """A case-cohort study weighs everyone with the outcome alike, and the rest more."""
        values, named = self._aligned(draft, heading), words.says(heading, _WEIGHT)
        if named and words.says(heading, _SAMPLING):
            draft.give(heading, "sampling_weight")
        elif len(values) >= 2 * ENOUGH_PATIENTS and (least := np.fmin.reduce(values)) > 0:
            heavy, link = status[values > least], abs(correlation(values, status))
            alike = len(np.unique(heavy)) == 1 and np.nanmax(values) != least + 1 and link > 0.3
            if alike or (named and link > 0.5) or words.key(heading) in ("ipw", "iptw", "pweight"):
                draft.ask(heading, "looks like a weight", "sampling_weight", "ignore", "covariate")

    def _pair(self, draft: Draft, time: str, flags: list[str]) -> bool:
        """Give an event its flag: one that is set where its time is filled in, or named like it."""
        filled = draft.each(time) > 0
        for flag in sorted(flags, key=lambda name: not _alike(time, name)):
            values, cells = draft.each(flag), draft.cells[flag]
            chosen = draft.columns.get(flag) == Column("event_flag")
            if flag in draft.columns and not chosen:
                continue
            beside = np.unique(values[filled])
            if len(beside) == 1 and not filled.all() and filled[values == beside[0]].mean() > 0.8:
                _give_event(draft, time, flag, beside[0])
                return True
            if is_flag(cells) and (_alike(time, flag) or (chosen and flag in draft.beside(time))):
                rows = cells.filled & (is_yes(cells) != words.says(flag, words.REVERSED))
                _give_event(draft, time, flag, np.max(draft.numbers(flag)[rows], initial=-1))
                return True
        return False

    def _place(self, draft: Draft, heading: str, flags: list[str]) -> None:
        """A time inside the follow-up is an entry, an event or a leak: never a predictor."""
        dated, first = (
            heading in draft.table.dated,
            words.tokens(heading) in (("time", "0"), ("t", "0")),
        )
        begins = words.START - {"from"} | (words.AGE if self.aged else frozenset())
        time, end = self.since(draft, heading), self.end
        if not dated and (first or words.says_only(heading, begins, _BEGINS)):
            if (time > end).sum() > max(ENOUGH_PATIENTS, len(end) / 2):  # perhaps a calendar year
                draft.ask(
                    heading, "is mostly past the follow-up", "covariate", "late_entry", "ignore"
                )
            draft.give(heading, "late_entry")
        known, planned = ~np.isnan(time + end), words.says(heading, words.PLANNED)
        if heading in draft.columns or planned or not known.any() or is_flag(draft.cells[heading]):
            return
        blank, time, end = np.isnan(time[~np.isnan(end)]).mean(), time[known], end[known]
        slack = 1e-3 * np.abs(end) + dated  # rounding, or a date without its time of day
        past, at_end = (time > end + slack).mean(), (np.abs(time - end) <= slack).mean()
        expected, later = expected_past_end(time, end), (time > 0).mean() > 0.1
        sure = past <= 0.1 if dated else expected >= max(SURE, 10 * past * len(end)) and past < 0.03
        sure = sure or (blank < OFTEN and often_equal(time, end))  # another event's censored time
        timely = words.says(heading, words.TIME) and not words.says(heading, words.EARLIER)
        hinted = timely or expected > 1 or time.max() > np.median(end) / 2
        likely = not past and (expected > SURE / 2 or (blank > OFTEN and hinted))
        if dated and not sure and blank > OFTEN:
            reason = "is filled in for some patients only, and often after their last contact"
            draft.ask(heading, reason, "outcome_time", "event_time", "ignore")
        elif (
            at_end > 0.95
            or not (sure or likely or (timely and not past))
            or (later and self._pair(draft, heading, flags))
        ):
            return
        elif sure and blank > OFTEN and len(time) >= 3:
            _give_event(draft, heading)
        elif (sure or likely) and later and len(known) >= ENOUGH_PATIENTS:
            beside = (k for k in draft.beside(heading) if k in flags and k not in draft.columns)
            share, limit = time / np.fmax(end, 1e-9), 5 / np.sqrt(len(time))
            mates = [
                k for k in beside if abs(correlation(self._aligned(draft, k)[known], share)) > limit
            ]
            eventful = mates or max(blank, at_end) > 0.05 or "to" in words.tokens(heading)
            roles = ["event_time", "late_entry"] if eventful else ["late_entry", "event_time"]
            roles += ["ignore"] + (["visit_time"] if draft is not self.main else [])
            roles += [] if dated else ["covariate"]
            draft.ask(
                heading,
                f"{'mostly' if past > 0.03 else 'always'} lies inside the follow-up",
                *roles,
            )
            for flag in mates:
                draft.ask(flag, f"goes with '{heading}'", "event_flag", "ignore", "covariate")
