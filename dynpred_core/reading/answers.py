"""A user's answers and corrections, applied to a layout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.units import known_unit
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import (
    DATE,
    EVERY_FAULT,
    OPEN,
    RECURRENT,
    ROLES,
    SETTINGS,
    Column,
    Layout,
    TableLayout,
    address,
)
from dynpred_core.reading.statuses import meaning_of, status_value

Place = tuple[str, str]  # a table's name and a heading
_LISTS = ("set_aside", "accept")
_NESTED = ("codes", "recode", "convert")
_BY_NAME = ("roles", "status", "levels", "times", "units", "rename", *_NESTED)


class Answers(TypedDict, total=False):
    """Columns are named by their heading, or as "table: heading"."""

    roles: Mapping[str, str]
    status: Mapping[Any, Any]  # value: meaning; or column: {value: meaning}
    time_unit: str
    date_order: str
    decimal_mark: str
    clock: str
    endpoint: str
    levels: Mapping[str, Sequence[Any]]  # in order; empty for a number
    codes: Mapping[str, Mapping[float, str]]  # {"platelets": {999: "real"}}
    times: Mapping[str, float]  # of wide columns
    units: Mapping[str, str]  # of single columns of times
    rename: Mapping[str, str]
    recode: Mapping[str, Mapping[Any, Any]]  # {"sex": {"M": "male", "U": "missing"}}
    convert: Mapping[str, Mapping[str, float | None]]  # {"creatinine": {"mg/dl": 88.4}}
    set_aside: Sequence[str] | bool
    accept: Sequence[str]
    ending_at: Sequence[str]
    recurrent_event: str
    all_event_free: bool
    markers: Sequence[str]  # a hint for the guess: markers, even where they do not vary


def merged(first: Any, second: Any, keyword: str = "") -> Any:
    """Two sets of answers as one. Where they differ, the second stands."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return {**first} | {k: merged(first.get(k), each, k) for k, each in second.items()}
    if keyword in _LISTS and first:
        return list(dict.fromkeys([*_names(first), *_names(second)]))
    return second


def _names(given: Any) -> tuple[str, ...]:
    if isinstance(given, bool | str):
        return (EVERY_FAULT,) * given if isinstance(given, bool) else (given,)
    return tuple(map(str, given))


def with_settings(layout: Layout, answers: Answers) -> Layout:
    """The answers that need no roles, and on which the guess may depend."""
    given: dict[str, Any] = dict(answers)
    for keyword, answer in given.items():
        _choice(keyword, Answers.__annotations__, "keyword")
        parts = answer.values() if keyword in _NESTED and isinstance(answer, Mapping) else [answer]
        if keyword in _BY_NAME and not all(isinstance(part, Mapping) for part in parts):
            inner = "a dict of answers" if keyword in _NESTED else "an answer"
            raise DataError(f"'{keyword}' must be a dict, with {inner} for each name.")
    new = {
        k: _choice(given[k], each, k.replace("_", " "))
        for k, each in SETTINGS.items()
        if k in given
    }
    new |= {
        k: tuple(dict.fromkeys(getattr(layout, k) + _names(given[k]))) for k in _LISTS if k in given
    }
    new |= {k: given[k] for k in ("recurrent_event", "all_event_free") if k in given}
    new["ending_at"] = _names(given.get("ending_at", layout.ending_at))
    if "time_unit" in given:
        new |= {"time_unit": known_unit(str(given["time_unit"])), "unit_assumed": False}
    new["rename"] = layout.rename | {
        str(k): str(name) for k, name in given.get("rename", {}).items()
    }
    recode = {
        name: {_text(old): _text(text) for old, text in part.items()}
        for name, part in given.get("recode", {}).items()
    }
    convert = {
        name: {
            _bound(k): each and _number(each, f"A factor for '{name}'") for k, each in part.items()
        }
        for name, part in given.get("convert", {}).items()
    }
    new |= {"recode": merged(layout.recode, recode), "convert": merged(layout.convert, convert)}
    return replace(layout, **new)


def chosen_roles(
    answers: Answers, places: list[Place], layout: Layout
) -> dict[str, dict[str, Column]]:
    """By table and heading."""
    chosen: dict[str, dict[str, Column]] = {}
    for (table, heading), role in _by_place(answers.get("roles", {}), places, layout).items():
        reason = "you chose so" * (role == "ignore")
        chosen.setdefault(table, {})[heading] = Column(_choice(role, ROLES, "role"), reason=reason)
    return chosen


def with_answers(layout: Layout, answers: Answers) -> Layout:
    """The answers about single columns, once these have their roles."""
    places = [(table.name, heading) for table, heading, _ in layout.columns()]
    times, units = (
        _by_place(each, places, layout)
        for each in (answers.get("times", {}), answers.get("units", {}))
    )
    statuses = _status_answers(layout, answers.get("status", {}))
    _by_place(answers.get("recode", {}), places, layout)
    for old, name in answers.get("rename", {}).items():
        if str(name) not in layout.levels:  # it may be a test
            _by_place({old: name}, places, layout)
    for name in answers.get("convert", {}):
        _choice(name, layout.numeric, "numeric column")

    def change(table: TableLayout, heading: str, column: Column) -> Column:
        place = table.name, heading
        if place in times:
            column = replace(column, at=_number(times[place], f"The time of '{heading}'"))
        if place in units:
            unit: Any = DATE if units[place] == DATE else known_unit(units[place])
            column = replace(column, unit=unit)
        if column.role == "endpoint":
            column = replace(column, name=level_name(answers.get("endpoint", column.name)))
        return replace(column, meanings=column.meanings | statuses.get(place, {}))

    levels = {
        _choice(layout.rename.get(name, name), layout.levels, "covariate or marker"): tuple(
            dict.fromkeys(map(level_name, given))
        )
        for name, given in answers.get("levels", {}).items()
    }
    layout = replace(layout.changed(change), levels=layout.levels | levels)
    codes = {
        _choice(layout.rename.get(name, name), layout.numeric, "numeric column"): {
            _number(code, f"A code of '{name}'"): _choice(each, ("missing", "real"), "meaning")
            for code, each in given.items()
        }
        for name, given in answers.get("codes", {}).items()
    }
    return replace(layout, codes=merged(layout.codes, codes))


def _status_answers(layout: Layout, given: Mapping[Any, Any]) -> dict[Place, dict[str, str]]:
    columns = {(own.name, heading): each for own, heading, each in layout.columns("status")}
    nested = {name: part for name, part in given.items() if isinstance(part, Mapping)}
    flags = [(own.name, heading) for own, heading, _ in layout.columns("event_flag")]
    by_place = _by_place(nested, [*columns, *flags], layout)
    if flat := {value: meaning for value, meaning in given.items() if value not in nested}:
        asking = [place for place, each in columns.items() if OPEN in each.meanings.values()]
        ending = [k for k, each in columns.items() if RECURRENT not in each.meanings.values()]
        by_place = dict.fromkeys(asking or ending or columns, flat) | by_place
    return {
        place: {status_value(_text(value)): meaning_of(meaning) for value, meaning in part.items()}
        for place, part in by_place.items()
    }


def _text(value: object) -> str:
    return "" if value in (None, "(blank)", "missing") else level_name(value)


def _bound(which: object) -> str:
    """A unit as it is, or a checked bound such as "<2"."""
    text = str(which)
    return f"<{_number(text[1:], 'A bound'):g}" if text.startswith("<") else text


def _by_place(given: Mapping[str, Any], places: list[Place], layout: Layout) -> dict[Place, Any]:
    """A renamed column answers to either name."""
    exact: dict[str, list[Place]] = {}
    old = {name: heading for heading, name in layout.rename.items()}
    for table, heading in places if given else ():
        for name in {heading, old.get(heading, heading)}:
            for key in (name, address(table, name), f"~{words.key(name)}"):
                exact.setdefault(key, []).append((table, heading))
    found: dict[Place, Any] = {}
    for name, answer in given.items():
        if not (named := exact.get(name) or exact.get(f"~{words.key(str(name))}", [])):
            _choice(name, [heading for _, heading in places], "column")
        found |= dict.fromkeys(named, answer)
    return found


def _number(given: Any, what: str) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be a number, not '{given}'.") from None


def _choice(given: Any, choices: Iterable[str], what: str) -> Any:
    if given not in (choices := list(dict.fromkeys(choices))):
        listed = ", ".join(f"'{choice}'" for choice in choices[:50])
        raise DataError(f"There is no {what} '{given}'. Choose from: {listed}.")
    return given
