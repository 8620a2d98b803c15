"""A user's answers and corrections, applied to a layout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict

from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.units import known_unit
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.doubts import EVERY_FAULT
from dynpred_core.reading.layout import DATE, OPEN, RECURRENT, ROLES, Column, Layout, TableLayout
from dynpred_core.reading.statuses import meaning_of, status_value
from dynpred_core.reading.tables import Tables, address

Place = tuple[str, str]  # a table's name and a heading
_SETTINGS = {
    "date_order": ("day first", "month first"),
    "decimal_mark": (".", ","),
    "clock": ("time 0", "first visit", "age"),
}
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
    if isinstance(given, bool):
        return (EVERY_FAULT,) if given else ()
    return tuple(map(str, given)) if isinstance(given, list | tuple | set) else (str(given),)


def with_settings(layout: Layout, answers: Answers) -> Layout:
    """The answers that need no roles, and on which the guess may depend."""
    given: dict[str, Any] = dict(answers)
    for keyword, answer in given.items():
        _choice(keyword, Answers.__annotations__, "keyword")
        parts = answer.values() if keyword in _NESTED and isinstance(answer, Mapping) else [answer]
        if keyword in _BY_NAME and not all(isinstance(part, Mapping) for part in parts):
            inner = "a dict of answers" if keyword in _NESTED else "an answer"
            raise DataError(f"'{keyword}' must be a dict, with {inner} for each name.")
    new: dict[str, Any] = {k: given[k] for k in ("recurrent_event", "all_event_free") if k in given}
    new |= {
        k: _choice(given[k], _SETTINGS[k], k.replace("_", " ")) for k in _SETTINGS if k in given
    }
    new |= {k: tuple(merged(getattr(layout, k), _names(given.get(k, ())), k)) for k in _LISTS}
    new["ending_at"] = _names(given.get("ending_at", layout.ending_at))
    if "time_unit" in given:
        new |= {"time_unit": known_unit(str(given["time_unit"])), "unit_assumed": False}
    for name, part in given.get("recode", {}).items():
        texts = {_text(old): _text(text) for old, text in part.items()}
        new["recode"] = merged(new.get("recode", layout.recode), {name: texts})
    for name, part in given.get("convert", {}).items():
        factors = {str(k): each and _number(each, "A factor") for k, each in part.items()}
        new["convert"] = merged(new.get("convert", layout.convert), {name: factors})
    rename = {str(old): str(name) for old, name in given.get("rename", {}).items()}

    def renamed(by_name: dict[str, Any]) -> dict[str, Any]:  # what a saved layout knows of them
        return {rename.get(name, name): each for name, each in by_name.items()}

    tables = tuple(replace(own, columns=renamed(own.columns)) for own in layout.tables)
    new |= {"tables": tables, "levels": renamed(layout.levels), "codes": renamed(layout.codes)}
    return replace(layout, rename=layout.rename | rename, **new)


def chosen_roles(answers: Answers, layout: Layout, tables: Tables) -> dict[str, dict[str, Column]]:
    """By table and heading."""
    places = [(name, heading) for name in tables for heading in tables[name].columns]
    chosen: dict[str, dict[str, Column]] = {}
    for (table, heading), role in _by_place(answers.get("roles", {}), places, layout).items():
        reason = "you chose so" if role == "ignore" else ""
        chosen.setdefault(table, {})[heading] = Column(_choice(role, ROLES, "role"), reason=reason)
    return chosen


def with_answers(layout: Layout, answers: Answers) -> Layout:
    """The answers about single columns, once these have their roles."""
    places = [(table.name, heading) for table, heading, _ in layout.columns()]
    times = _by_place(answers.get("times", {}), places, layout)
    units = _by_place(answers.get("units", {}), places, layout)
    statuses = _status_answers(layout, answers.get("status", {}))
    _by_place(answers.get("recode", {}), places, layout)
    if not layout.has("test_name", "event_time"):  # else it may rename a test or an event
        _by_place(answers.get("rename", {}), places, layout)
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

    for name, levels in answers.get("levels", {}).items():
        name = _choice(layout.rename.get(name, name), layout.levels, "covariate or marker")
        in_order = tuple(dict.fromkeys(map(level_name, levels)))
        layout = replace(layout, levels=layout.levels | {name: in_order})
    for name, codes in answers.get("codes", {}).items():
        name = _choice(layout.rename.get(name, name), layout.numeric, "numeric column")
        meanings = (_choice(each, ("missing", "real"), "meaning") for each in codes.values())
        by_code = {_number(code, f"A code of '{name}'"): next(meanings) for code in codes}
        layout = replace(layout, codes=merged(layout.codes, {name: by_code}))
    return layout.changed(change)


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
