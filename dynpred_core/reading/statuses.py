"""What the values of a status column mean. Whole values are matched, and doubt is left open."""

import re
from dataclasses import replace

from dynpred_core.cohort.tidy import level_name
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.cells import Cells
from dynpred_core.reading.layout import CENSORED, OPEN, RECURRENT, UNKNOWN, Column

MOST_VALUES = 20
GENERIC = "the event"
_SPELLINGS = {
    CENSORED: "censored, censor, censoring, alive, living, survived, survivor, event-free, "
    "event free, no event, none, lost to follow-up, lost to follow up, lost, ltfu, end of study, "
    "end of follow-up, ongoing, still alive, not dead",
    "death": "death, dead, died, deceased, expired",
    "transplant": "transplant, transplanted, transplantation",
    GENERIC: "event, the event",
    RECURRENT: "recurrent event, recurrent",
}
KNOWN = {word: meaning for meaning, text in _SPELLINGS.items() for word in text.split(", ")}
_SPARED = words.vocabulary("cnsr censored alive living survived survivor free")  # yes is no event
NO, YES = words.vocabulary("0 no n false"), words.vocabulary("1 yes y true")


def status_value(text: object) -> str:
    """One spelling for each value: "Dead " is "dead", and 1.0 is "1"."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", words.key(level_name(text)))


def status_values(cells: Cells) -> list[str]:
    """By text; blank for a missing one."""
    texts = zip(cells.texts.to_pylist(), cells.missing, strict=True)
    return ["" if missing else status_value(text) for text, missing in texts]


def values_in(cells: Cells) -> set[str]:
    """The distinct values, or a sample of them that is already too long for a status."""
    texts = cells.texts.filter(~cells.missing)[: 5 * MOST_VALUES]
    return set(map(status_value, texts.to_pylist()))


def is_flag(cells: Cells) -> bool:
    return 0 < cells.distinct <= MOST_VALUES and values_in(cells) <= NO | YES


def known_meaning(value: str) -> str | None:
    return KNOWN.get(re.sub(r"^\d+ ?[:=-] ?", "", value))  # also "1:deceased"


def meaning_of(answer: object) -> str:
    """A user's answer in the layout's words. A number is a status code, as in a cohort."""
    value = status_value(answer)
    if value.isdigit():
        return f"cause {value}" if int(value) else CENSORED
    if not value:
        return OPEN
    return UNKNOWN if value == UNKNOWN else KNOWN.get(value, str(answer).strip())


def cause_named_by(heading: str) -> str:
    if words.says(heading, words.DEATH | {"vital", "alive", "survived"}):
        return "death"
    rest = [word for word in words.tokens(heading) if word in words.subject(heading)]
    if words.is_status(heading) or not rest or words.says(heading, words.STATUS):
        return GENERIC
    return KNOWN.get(" ".join(rest), " ".join(rest))


def with_meanings(heading: str, column: Column, cells: Cells, *, blanks: bool) -> Column:
    """The column with a meaning, or an open question, for each value that lacks one.

    `blanks` is whether some patient has no status at all. That is asked about only once: in a
    later export, such patients are simply those who have had no outcome yet.
    """
    values = values_in(cells)
    if len(values) > MOST_VALUES:
        raise DataError(
            f"'{heading}' has over {MOST_VALUES} different values, so it cannot be the status. "
            "Choose the column that says how follow-up ended."
        )
    given = {status_value(value): meaning_of(meaning) for value, meaning in column.meanings.items()}
    legend = words.legend(f"{heading}, {cells.label}")
    spelt = {value: legend.get(value, value) for value in values | set(given) - {""}}
    usual, sure = _likely_meanings(heading, set(spelt.values()))
    likely = {value: usual[word] for value, word in spelt.items() if word in usual}
    if RECURRENT in given.values() and values <= NO | YES:
        likely |= dict.fromkeys(values & YES, RECURRENT)
    meanings = dict(given)
    for value in sorted(values - set(given), key=_rank):
        meanings[value] = known_meaning(spelt[value]) or (likely[value] if sure else OPEN)
    if blanks and not given:
        ticked = values <= YES and set(meanings.values()) == {"death"}  # only deaths are marked
        meanings[""], likely[""] = CENSORED if ticked else OPEN, CENSORED
    likely |= column.proposed
    proposed = {value: likely[value] for value in likely if meanings.get(value) == OPEN}
    return replace(column, meanings=meanings, proposed=proposed)


def _rank(value: str) -> tuple[int, bool, str]:
    """Numbered causes keep their order; among words, death is the first cause."""
    return len(value) * value.isdigit(), known_meaning(value) != "death", value


def _likely_meanings(heading: str, values: set[str]) -> tuple[dict[str, str], bool]:
    """The usual reading of these values, if there is one, and whether it is beyond doubt."""
    cause = cause_named_by(heading)
    if values <= NO | YES:
        spared = words.says(heading, _SPARED) or words.key(heading) == "survival"
        if spared and not words.says(heading, words.DEATH - {"os"}):
            sure = not any(map(str.isdigit, values))
            return {value: CENSORED if value in YES else cause for value in values}, sure
        if spared or words.says(heading, words.REVERSED):
            return {}, False
        sure = values != {"1"} or cause != GENERIC  # all ones may be the censored of a 1/2 coding
        if words.says(heading, frozenset({"vital"})) and all(map(str.isdigit, values)):
            sure = False  # cancer registries write 1 for alive
        return {value: cause if value in YES else CENSORED for value in values}, sure
    if {value for value in values if known_meaning(value) in (None, CENSORED)} == {"0"}:
        return {"0": CENSORED}, True  # beside named outcomes alone
    if "0" in values and all(map(str.isdigit, values)) and not words.says(heading, words.REVERSED):
        return {value: meaning_of(value) for value in values}, False
    return {}, False
