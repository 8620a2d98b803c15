"""What the values of a status column mean. Whole values are matched, and doubt is left open."""

import re
from dataclasses import replace

import numpy as np

from dynpred_core.arrays import Bools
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
_HAPPENED = words.DEATH | words.RECURRENCE | words.OTHER_ENDS | {"fail", "failure"}
_PLAIN = words.vocabulary("final code ind indicator flag fu")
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


def is_yes(cells: Cells) -> Bools:
    """By row."""
    return np.isin(status_values(cells), list(YES))[cells.codes]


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
    if words.says(heading, words.DEATH | {"vital", "alive", "survived", "survival"}):
        return "death"
    rest = [word for word in words.tokens(heading) if word[1:] and word in words.subject(heading)]
    if words.is_status(heading) or not rest or words.says(heading, words.STATUS):
        return GENERIC
    return KNOWN.get(" ".join(rest), " ".join(rest))


def with_meanings(heading: str, column: Column, cells: Cells, lasting: str, blanks: bool) -> Column:
    """The column with a meaning, or an open question, for each value that lacks one.

    `lasting` is the value of all who reach the study's last day, if there is one. `blanks` is
    whether some patient has no status at all. That is asked about only once: in a later export,
    such patients are simply those who have had no outcome yet.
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
    stated = _stated_meanings(heading, set(spelt.values()), spelt.get(lasting, ""))
    if RECURRENT in given.values() and values <= NO | YES:
        stated = dict.fromkeys(NO, CENSORED) | dict.fromkeys(YES, RECURRENT)
    meanings = dict(given)
    for value in sorted(values - set(given), key=_rank):
        meanings[value] = known_meaning(spelt[value]) or stated.get(spelt[value], OPEN)
    if blanks and not given:
        ticked = values <= YES and set(meanings.values()) == {"death"}  # only deaths are marked
        meanings[""] = CENSORED if ticked else OPEN
    return replace(column, meanings=meanings)


def _rank(value: str) -> tuple[int, bool, str]:
    """Numbered causes keep their order; among words, death is the first cause."""
    return len(value) * value.isdigit(), known_meaning(value) != "death", value


def _stated_meanings(heading: str, values: set[str], lasting: str) -> dict[str, str]:
    """What the heading or the study's last day shows the values to mean, unless they disagree."""
    cause, digits = cause_named_by(heading), all(map(str.isdigit, values))
    if not values <= NO | YES:
        beside_named = {each for each in values if known_meaning(each) in (None, CENSORED)} == {"0"}
        return {"0": CENSORED} if beside_named else {}
    spared = words.says(heading, _SPARED) and not digits  # "yes" under `alive`
    named = words.says(heading, _HAPPENED) or (
        digits and words.says_only(heading, words.STATUS, _PLAIN)
    )
    named &= not words.says(heading, words.REVERSED | _SPARED | {"vital"})  # registries' 1 is alive
    if spared and not words.says(heading, words.DEATH - {"os"}) and lasting not in NO:
        return {value: CENSORED if value in YES else cause for value in values}
    all_ones = values == {"1"} and cause == GENERIC  # perhaps the censored of a 1/2 coding
    if lasting in NO or (named and lasting not in YES and not all_ones):
        return {value: cause if value in YES else CENSORED for value in values}
    return {}
