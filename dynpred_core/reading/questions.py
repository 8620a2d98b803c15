"""The questions that a layout leaves open."""

from collections.abc import Iterator

from dynpred_core.cohort.units import DAYS_IN
from dynpred_core.reading.layout import (
    CENSORED,
    DATE,
    OPEN,
    RECURRENT,
    ROW_TIMES,
    TIMES,
    UNKNOWN,
    Column,
    Layout,
    Question,
    Role,
    TableLayout,
    address,
)

MOST_CHOICES = 30


def open_questions(layout: Layout) -> Iterator[Question]:
    if missing := list(_missing_roles(layout)):
        yield from missing  # the other questions depend on these
        return
    for _, heading, column in layout.columns("status"):
        if OPEN in column.meanings.values():
            yield _status_question(heading, column)
    if untimed := [name for _, name, each in layout.columns("marker") if each.at == OPEN]:
        text = f"When were {_listed(untimed)} measured? Give each a time since entry."
        yield Question("times", text, (), repr({name: k for k, name in enumerate(untimed, 1)}))
    for table, heading, column in layout.columns(*TIMES):
        if column.unit == OPEN:
            text = (
                f"'{heading}' seems to be in another unit than the other times. What is its unit?"
            )
            yield Question(
                "units", text, tuple(DAYS_IN), repr({address(table.name, heading): "days"})
            )
    if layout.time_unit == OPEN:
        times = _listed([name for _, name, each in layout.columns(*TIMES) if each.unit != DATE])
        text = f"Nothing shows the time unit of {times}. What is it?"
        yield Question("time_unit", text, tuple(DAYS_IN), "'years'")
    if layout.date_order == OPEN:
        text = "Day and month could be swapped in the dates, as in 03/04/2021. Which comes first?"
        yield Question("date_order", text, ("day first", "month first"), "'day first'")
    if layout.decimal_mark == OPEN:
        text = (
            "Numbers written like 1.234 or 1,234 could have decimals or thousands. "
            "Which is the decimal mark?"
        )
        yield Question("decimal_mark", text, (".", ","), "'.'")
    yield from _code_question(layout)


def _code_question(layout: Layout) -> Iterator[Question]:
    """One question for all columns, so that its example is a whole answer."""
    if doubts := [(name, code) for name in layout.codes for code in layout.coded(name, OPEN)]:
        listed = ", ".join(f"{code:g} in '{name}'" for name, code in doubts[:MOST_CHOICES])
        text = f"A number may be real, or a code for a missing value: {listed}. Which is it?"
        example: dict[str, dict[float, str]] = {}
        for name, code in doubts:
            example.setdefault(name, {})[int(code) if code.is_integer() else code] = "missing"
        yield Question("codes", text, ("missing", "real"), repr(example))


def _missing_roles(layout: Layout) -> Iterator[Question]:
    used = [table for table in layout.tables if table.used]
    for table in used:
        if not table.having("id") and (len(used) > 1 or table.having("visit_time", "start")):
            yield _role_question(layout, "id", f"the patient's id in '{table.name}'", table)
        untimed = [k for k in table.having("marker", "test_value") if table.columns[k].at is None]
        if untimed and not table.having("visit_time", "start"):
            what = f"the time at which '{untimed[0]}' was measured"
            yield _role_question(layout, "visit_time", what, table)
        for first, second in _PAIRS:
            if table.having(first) and not table.having(second):
                what = f"the {second.replace('_', ' ')} that goes with '{table.having(first)[0]}'"
                yield _role_question(layout, second, what, table)
    if not (layout.has("status", "outcome_time") or (layout.all_event_free and used)):
        yield _role_question(layout, "status", "the outcome (the status at the end of follow-up)")
    ends_at_last_row = any(table.having("status") and table.having(*ROW_TIMES) for table in used)
    if not (
        layout.has("follow_up", "stop")
        or ends_at_last_row
        or layout.all_event_free
        or (layout.has("outcome_time") and layout.has("visit_time"))
    ):
        yield _role_question(layout, "follow_up", "the follow-up time")
    if _lacks_entry(layout):
        yield _role_question(layout, "entry", "the date of entry, from which time is counted")


_PAIRS: tuple[tuple[Role, Role], ...] = (
    ("start", "stop"),
    ("test_name", "test_value"),
    ("test_value", "test_name"),
    ("event_type", "event_time"),
)


def _lacks_entry(layout: Layout) -> bool:
    """Dates need a start. The first visit serves, unless another date might be the entry."""

    def dated(*roles: Role) -> bool:
        return any(column.unit == DATE for *_, column in layout.columns(*roles))

    if not dated("follow_up", "outcome_time", *ROW_TIMES) or dated("entry", "start"):
        return False
    return dated("ignore") or not dated("visit_time")


def _role_question(
    layout: Layout, role: Role, what: str, table: TableLayout | None = None
) -> Question:
    free = layout.columns("covariate", "marker", "ignore")
    headings = dict.fromkeys(heading for own, heading, _ in free if table in (None, own))
    text = f"No column was recognised as {what}. Add one, or say which it is."
    example = f"{{'COLUMN': '{role}'}}"
    if role == "status":
        example += ", or all_event_free=True for patients who have had no outcome yet"
    choices = tuple(headings)[:MOST_CHOICES]
    return Question("roles", text, choices, example, role, table.name if table else "")


def _status_question(heading: str, column: Column) -> Question:
    values = sorted(value for value, meaning in column.meanings.items() if meaning == OPEN)
    shown = _listed([value or "(blank)" for value in values])
    example = {value: column.proposed.get(value, "…") for value in values}
    choices = (CENSORED, "the name of an outcome (such as death)", RECURRENT, UNKNOWN)
    text = f"What is the meaning of {shown} in the status column '{heading}'?"
    return Question("status", text, choices, repr(example))


def _listed(names: list[str]) -> str:
    return ", ".join(f"'{name}'" for name in list(dict.fromkeys(names))[:MOST_CHOICES])
