"""Fits a saved layout to new files, whose names, order and letter case may have changed."""

from dataclasses import replace

from dynpred_core.errors import DataError
from dynpred_core.reading import words
from dynpred_core.reading.layout import Column, Layout, TableLayout
from dynpred_core.reading.tables import Table

NEW = Column("ignore", reason="it is not in the layout")
_OUTCOMES = ("status", "follow_up", "outcome_time")
_OPTIONAL = ("covariate", "marker", "ignore", "event_type", "test_unit", "birth")


def fit_layout(layout: Layout, tables: list[Table]) -> Layout:
    """The layout under the new tables' names and headings."""
    wanted = [own for own in layout.tables if own.used]
    scores = {(k, table): _likeness(own, table) for k, own in enumerate(wanted) for table in tables}
    matched: dict[int, Table] = {}
    for k, table in sorted(scores, key=scores.__getitem__, reverse=True):
        if scores[k, table][0] and k not in matched and table not in matched.values():
            matched[k] = table
    fitted = []
    for k, own in enumerate(wanted):
        if k in matched:
            fitted.append(_renamed(own, matched[k]))
        elif own.instrument and any(table.instrument is not None for table in tables):
            fitted.append(own)  # nobody has filled in this instrument yet
        else:
            raise DataError(
                _unmatched(own, [each for each in tables if each not in matched.values()])
            )
    for table in (each for each in tables if each not in matched.values()):
        fitted.append(TableLayout(table.name, dict.fromkeys(table.columns, NEW), table.instrument))
    return replace(layout, tables=tuple(fitted))


def _headings(own: TableLayout, table: Table) -> dict[str, str]:
    """The table's heading for each of the layout's that it has. `time` and `Time` stay apart."""
    spare = {_key(name): name for name in table.columns if name not in own.columns}
    found = {k: k if k in table.columns else spare.pop(_key(k), None) for k in own.columns}
    return {old: new for old, new in found.items() if new}


def _key(heading: str) -> str:
    return "".join(words.tokens(heading)) or heading


def _lacking(own: TableLayout, table: Table) -> list[str]:
    """Outcome columns may be left out for new patients, unless they seem to have been renamed."""
    found = _headings(own, table)
    optional = _OPTIONAL + (_OUTCOMES if len(found) == len(table.columns) else ())
    return [
        k for k, column in own.columns.items() if k not in found and column.role not in optional
    ]


def _likeness(own: TableLayout, table: Table) -> tuple[float, int]:
    if own.instrument != table.instrument or _lacking(own, table):
        return 0, 0
    shared = len(_headings(own, table))
    in_name = len(set(words.tokens(own.name)) & set(words.tokens(table.name)))
    return shared / (len(own.columns) + len(table.columns) - shared), in_name


def _renamed(own: TableLayout, table: Table) -> TableLayout:
    found, columns = _headings(own, table), {}
    for old, column in own.columns.items():
        if found.get(old, old) != old and column.role in ("covariate", "marker"):
            column = replace(column, name=column.name or old)
        if isinstance(column.at, str):
            column = replace(column, at=found.get(column.at, column.at))
        columns[found.get(old, old)] = column
    new = {heading: NEW for heading in table.columns if heading not in columns}
    return TableLayout(table.name, columns | new, table.instrument)


def _unmatched(own: TableLayout, spare: list[Table]) -> str:
    start = f"The layout needs a table like '{own.name}'"
    if not spare:
        return (
            f"{start}. Add that file, even if it has only its header, or read without the layout."
        )
    nearest = max(spare, key=lambda table: len(_headings(own, table)))
    lacking = ", ".join(f"'{name}'" for name in _lacking(own, nearest) or own.having("id"))
    return (
        f"{start}, but '{nearest.name}' lacks {lacking}. Restore that, or read without the layout."
    )
