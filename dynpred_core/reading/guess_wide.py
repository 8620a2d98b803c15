"""Wide tables: a column for each visit (`sbp_baseline`, `sbp_6m`) or each event (`event1`)."""

import re
from collections import defaultdict

from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import OPEN, Column, Unit
from dynpred_core.reading.statuses import is_flag

_UNITS: dict[str, Unit] = {"y": "years", "m": "months", "w": "weeks", "d": "days", "h": "hours"}
_UNITS |= words.UNIT_OF | {"hr": "hours"}
_UNIT, _NUMBER, _GAP = "|".join(_UNITS), r"\d+(?:\.\d+)?", r"[_. -]"
_SUFFIXES = (
    rf"{_GAP}+(?P<entry>baseline|base|bl|entry)",
    rf"{_GAP}*(?P<number>{_NUMBER}){_GAP}?(?P<unit>{_UNIT})",
    rf"{_GAP}+(?P<unit>{_UNIT}){_GAP}?(?P<number>{_NUMBER})",
    rf"{_GAP}+(?P<visit>v|visit|t|fu|wave){_GAP}?(?P<number>\d+)",
    rf"{_GAP}*(?P<number>\d+)",
)
HIGHEST_SCORE, MOST_VISITS = 10, 30
Suffix = dict[str, str]


def split_suffix(heading: str) -> tuple[str, Suffix]:
    """A heading's stem, and what its ending says of the time."""
    if found := re.fullmatch(rf"(?i)(?P<entry>baseline){_GAP}+(?P<stem>.+)", heading):
        return found["stem"], {"entry": found["entry"]}
    for suffix in _SUFFIXES:
        if found := re.fullmatch(rf"(?i)(?P<stem>.*?[^\d_. -]|.+?(?={_GAP})){suffix}", heading):
            parts = found.groupdict()
            return parts.pop("stem"), parts
    return heading, {}


def guess_wide_columns(draft: Draft) -> None:
    events = [k for k in draft.free if words.says_only(k, words.RECURRENCE, words.TIME)]
    numbered = [name for name in events if re.search(r"\d", name)]
    flags = [k for k in numbered if is_flag(draft.cells[k]) and not draft.cells[k].missing.any()]
    for name in numbered if len(numbered) > 1 and not flags else ():
        draft.give(name, "event_time")
    if not draft.repeated:
        _guess_visit_columns(draft)
    _guess_own_clocks(draft)


def _guess_own_clocks(draft: Draft) -> None:
    """A time column for each marker: `sbp_time` and `hb_time` beside `sbp` and `hb`."""
    markers = {
        frozenset(words.tokens(name)): name
        for name in draft.free
        if draft.cells[name].numeric and not (is_flag(draft.cells[name]) or words.is_time(name))
    }
    named, found = set(draft.possible_times()), {}
    for clock in (k for k in draft.free if k in named or (draft.repeated and draft.rises(k))):
        own = [markers[each] for each in markers if each < frozenset(words.tokens(clock))]
        if len(own) == 1 and own[0] not in named and not words.says(clock, words.OUTCOME):
            found[own[0]] = clock
    dated = any(clock in draft.table.dated for clock in found.values())
    if (len(found) > 1 and draft.repeated) or (dated and not draft.repeated):
        for marker, clock in found.items():
            _give_timed(draft, marker, "", clock)


def _give_timed(draft: Draft, heading: str, name: str, clock: str) -> None:
    draft.columns[heading] = Column("marker", name, at=clock)
    draft.give(clock, "marker_time")


def _guess_visit_columns(draft: Draft) -> None:
    groups: dict[str, dict[str, Suffix]] = defaultdict(dict)
    for heading in draft.free:
        stem, suffix = split_suffix(heading)
        if not (words.says(stem, words.OUTCOME | words.FIXED) or words.is_time(stem)):
            groups[words.key(stem)][heading] = suffix
    clocks = {_visit_label(name): name for name in draft.times() if _visit_label(name)}
    for group in (group for group in groups.values() if 1 < len(group) < len(draft.cells) - 1):
        name = split_suffix(next(iter(group)))[0]
        if all(_visit_label(heading) in clocks for heading in group):
            for heading in group:
                _give_timed(draft, heading, name, clocks[_visit_label(heading)])
        elif {"number"} < {part for suffix in group.values() for part in suffix} or (
            _numbered_visits(draft, group)
        ):
            for heading, suffix in group.items():
                draft.columns[heading] = _timed(name, suffix)


def _numbered_visits(draft: Draft, group: dict[str, Suffix]) -> bool:
    """`sbp_0, sbp_6` and `sbp1, sbp2` are; `cd4, cd8` and the items of a questionnaire are not."""
    numbers = sorted(int(suffix.get("number", -1)) for suffix in group.values())
    columns = [draft.cells[heading] for heading in group]
    if len(group) > MOST_VISITS or not all(k.numeric and not is_flag(k) for k in columns):
        return False
    measured = any((cells.numbers() > HIGHEST_SCORE).any() for cells in columns)
    return numbers[0] == 0 or (measured and numbers == list(range(1, len(group) + 1)))


def _visit_label(heading: str) -> str:
    """What `date_2` and `sbp_2` share."""
    if words.subject(heading) & (words.OUTCOME | words.RECURRENCE):
        return ""
    return " ".join(re.findall(r"\d+|baseline", heading.lower())[-1:])


def _timed(name: str, suffix: Suffix) -> Column:
    if "unit" in suffix:
        return Column("marker", name, _UNITS[suffix["unit"].lower()], float(suffix["number"]))
    return Column("marker", name, at=OPEN if float(suffix.get("number", 0)) else 0.0)
