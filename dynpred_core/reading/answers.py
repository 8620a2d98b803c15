"""A user's answers and corrections, applied to a layout."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypedDict, get_args

from dynpred_core.cohort.tidy import level_name
from dynpred_core.cohort.units import known_unit
from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import (
    DATE,
    OPEN,
    RECURRENT,
    CodeMeaning,
    Column,
    DateOrder,
    DecimalMark,
    Layout,
    Role,
    TableLayout,
    address,
)
from dynpred_core.reading.statuses import meaning_of, status_value

Place = tuple[str, str]  # a table's name and a heading
_BY_NAME = ("roles", "status", "levels", "codes", "times", "units")


class Answers(TypedDict, total=False):
    """Columns are named by their heading, or as "table: heading"."""

    roles: Mapping[str, Role]
    status: Mapping[Any, Any]  # value: meaning; or column: {value: meaning}
    time_unit: str
    date_order: str
    decimal_mark: str
    levels: Mapping[str, Sequence[Any]]  # in order; empty for a number
    codes: Mapping[str, Mapping[float, str]]  # {"platelets": {999: "real"}}
    times: Mapping[str, float]  # of wide columns
    units: Mapping[str, str]  # of single columns of times
    recurrent_event: str
    all_event_free: bool
    markers: Sequence[str]  # a hint for the guess: markers, even where they do not vary


def check_keywords(answers: Answers) -> None:
    for keyword, answer in answers.items():
        _choice(keyword, Answers.__annotations__, "keyword")
        if keyword in _BY_NAME and not isinstance(answer, Mapping):
            raise DataError(f"'{keyword}' must be a dict, with an answer for each name or value.")


def chosen_roles(answers: Answers, places: list[Place]) -> dict[Place, Role]:
    roles = _by_place(answers.get("roles", {}), places)
    return {place: _choice(role, get_args(Role), "role") for place, role in roles.items()}


def with_roles(layout: Layout, roles: dict[Place, Role]) -> Layout:
    def change(table: TableLayout, heading: str, column: Column) -> Column:
        role = roles.get((table.name, heading), column.role)
        return column if role == column.role else Column(role)

    return layout.changed(change)


def with_answers(layout: Layout, answers: Answers) -> Layout:
    """Every answer but the roles, which come first as the rest depend on them."""
    places = [(table.name, heading) for table, heading, _ in layout.columns()]
    times = _by_place(answers.get("times", {}), places)
    units = _by_place(answers.get("units", {}), places)
    statuses = _status_answers(layout, answers.get("status", {}))

    def change(table: TableLayout, heading: str, column: Column) -> Column:
        place = table.name, heading
        if place in times:
            column = replace(column, at=_as_number(times[place], f"The time of '{heading}'"))
        if place in units:
            unit: Any = DATE if units[place] == DATE else known_unit(units[place])
            column = replace(column, unit=unit)
        return replace(column, meanings=column.meanings | statuses.get(place, {}))

    layout = replace(layout, levels=layout.levels | _level_answers(layout, answers))
    changes: dict[str, Any] = {"codes": layout.codes | _code_answers(layout, answers)}
    if "time_unit" in answers:
        changes["time_unit"] = known_unit(str(answers["time_unit"]))
        changes["unit_assumed"] = False
    if "date_order" in answers:
        changes["date_order"] = _choice(
            answers["date_order"], get_args(DateOrder)[2:], "date order"
        )
    if "decimal_mark" in answers:
        changes["decimal_mark"] = _choice(
            answers["decimal_mark"], get_args(DecimalMark)[2:], "decimal mark"
        )
    changes["recurrent_event"] = answers.get("recurrent_event", layout.recurrent_event)

    return replace(layout.changed(change), **changes)


def with_proposals(layout: Layout) -> Layout:
    """The layout with the likely answer to each open status value, where there is one."""
    return layout.changed(lambda _, __, each: replace(each, meanings=each.meanings | each.proposed))


def _status_answers(layout: Layout, given: Mapping[Any, Any]) -> dict[Place, dict[str, str]]:
    columns = {(table.name, heading): each for table, heading, each in layout.columns("status")}
    nested = {name: part for name, part in given.items() if isinstance(part, Mapping)}
    by_place = _by_place(nested, list(columns))
    if flat := {value: meaning for value, meaning in given.items() if value not in nested}:
        asking = [place for place, each in columns.items() if OPEN in each.meanings.values()]
        ending = [
            place for place, each in columns.items() if RECURRENT not in each.meanings.values()
        ]
        by_place = dict.fromkeys(asking or ending or columns, flat) | by_place
    return {
        place: {_status_key(value): meaning_of(meaning) for value, meaning in part.items()}
        for place, part in by_place.items()
    }


def _status_key(value: object) -> str:
    return "" if value in (None, "(blank)") else status_value(value)


def _level_answers(layout: Layout, answers: Answers) -> dict[str, tuple[str, ...]]:
    return {
        _choice(name, layout.levels, "covariate or marker"): tuple(
            dict.fromkeys(map(level_name, levels))
        )
        for name, levels in answers.get("levels", {}).items()
    }


def _code_answers(layout: Layout, answers: Answers) -> dict[str, dict[float, CodeMeaning]]:
    found = {}
    for name, given in answers.get("codes", {}).items():
        _choice(name, layout.numeric, "numeric column")
        if not isinstance(given, Mapping):
            raise DataError(f"Give the codes of '{name}' as a dict, such as {{999: 'missing'}}.")
        found[name] = layout.codes.get(name, {}) | {
            _as_number(code, f"A code of '{name}'"): _choice(each, ("missing", "real"), "meaning")
            for code, each in given.items()
        }
    return found


def _by_place(given: Mapping[str, Any], places: list[Place]) -> dict[Place, Any]:
    found: dict[Place, Any] = {}
    for name, answer in given.items():
        exact = [place for place in places if name in (place[1], address(*place))]
        alike = [place for place in places if words.key(str(name)) == words.key(place[1])]
        if not (exact or alike):
            _choice(name, [heading for _, heading in places], "column")
        found |= dict.fromkeys(exact or alike, answer)
    return found


def _as_number(given: Any, what: str) -> float:
    try:
        return float(given)
    except (TypeError, ValueError):
        raise DataError(f"{what} must be a number, not '{given}'.") from None


def _choice(given: Any, choices: Iterable[str], what: str) -> Any:
    if given not in (choices := list(dict.fromkeys(choices))):
        listed = ", ".join(f"'{choice}'" for choice in choices[:50])
        raise DataError(f"There is no {what} '{given}'. Choose from: {listed}.")
    return given
