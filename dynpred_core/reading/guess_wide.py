"""Wide tables: a column for each visit (`sbp_baseline`, `sbp_6m`) or each event (`event1`)."""

import re
from collections import defaultdict

from dynpred_core.reading import words
from dynpred_core.reading.draft import Draft
from dynpred_core.reading.layout import DATE, OPEN, Column, Unit
from dynpred_core.reading.statuses import is_flag

_UNITS: dict[str, Unit] = {word: unit for unit, names in words.UNITS.items() for word in names}
_UNITS |= {"y": "years", "m": "months", "w": "weeks", "d": "days", "h": "hours", "hr": "hours"}
_UNIT, _NUMBER, _GAP = "|".join(_UNITS), r"\d+(?:\.\d+)?", r"[_. -]"
_SUFFIXES = (
    rf"{_GAP}+(?P<entry>baseline|base|bl|entry)",
    rf"{_GAP}*(?P<number>{_NUMBER}){_GAP}?(?P<unit>{_UNIT})",
    rf"{_GAP}+(?P<unit>{_UNIT}){_GAP}?(?P<number>{_NUMBER})",
    rf"{_GAP}+(?P<visit>v|visit|t|fu|wave){_GAP}?(?P<number>\d+)",
    rf"{_GAP}*(?P<number>\d+)",
)
HIGHEST_SCORE = 10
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


def guess_event_columns(draft: Draft) -> None:
    numbered = [
        name
        for name in draft.free
        if words.says_only(name, words.RECURRENCE, words.TIME) and re.search(r"\d", name)
    ]
    flags = [k for k in numbered if is_flag(draft.cells[k]) and not draft.cells[k].missing.any()]
    if len(numbered) > 1 and not flags:
        for name in numbered:
            draft.give(name, "event_time")


def guess_wide_markers(draft: Draft) -> None:
    groups: dict[str, dict[str, Suffix]] = defaultdict(dict)
    for heading in draft.free:
        stem, suffix = split_suffix(heading)
        if not (words.says(stem, words.OUTCOME | words.FIXED) or words.is_time(stem)):
            groups[words.key(stem)][heading] = suffix
    clocks = {_visit_label(name): name for name in draft.times() if _visit_label(name)}
    for group in (group for group in groups.values() if len(group) > 1):
        name = split_suffix(next(iter(group)))[0]
        if all(_visit_label(heading) in clocks for heading in group):
            for heading in group:
                clock = clocks[_visit_label(heading)]
                unit = DATE if clock in draft.table.dated else words.unit_in(clock)
                draft.columns[heading] = Column("marker", name, unit, at=clock)
                draft.ignore(clock, "it gives the time of a visit's columns")
        elif {"number"} < {part for suffix in group.values() for part in suffix} or (
            _numbered_visits(draft, group)
        ):
            for heading, suffix in group.items():
                draft.columns[heading] = _timed(name, suffix)


def _numbered_visits(draft: Draft, group: dict[str, Suffix]) -> bool:
    """`sbp_0, sbp_6` and `sbp1, sbp2` are; `cd4, cd8` and the items of a questionnaire are not."""
    numbers = sorted(int(suffix.get("number", -1)) for suffix in group.values())
    columns = [draft.cells[heading] for heading in group]
    if not all(cells.numeric and not is_flag(cells) for cells in columns):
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
