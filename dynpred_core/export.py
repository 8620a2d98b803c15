"""Tables as files for a spreadsheet program. Users' text stays text; numbers stay numbers."""

import re
from collections.abc import Iterable, Mapping
from io import BytesIO
from typing import Any

import pandas as pd

from dynpred_core.limits import Limit

SHEET_ROWS = Limit(1_048_575, "rows in an Excel sheet (choose CSV instead)")

# Text that a spreadsheet would run on opening a CSV file. A signed number is harmless.
_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r])")
_LONGEST_SHEET_NAME = 31


def csv_bytes(frame: pd.DataFrame) -> bytes:
    """UTF-8 with the mark that Excel needs. Text that looks like a formula gets a leading '."""
    columns = {place: _inert_cells(column) for place, (_, column) in enumerate(frame.items())}
    header = [_inert(str(name)) for name in frame.columns]
    # With \r\n as the line end, a cell that holds either character is quoted.
    text = pd.DataFrame(columns).to_csv(index=False, header=header, lineterminator="\r\n")
    return text.encode("utf-8-sig")


def excel_bytes(sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """A workbook with a sheet for each table, built in memory."""
    for frame in sheets.values():
        SHEET_ROWS.check(len(frame))
    file = BytesIO()
    options = {"options": {"in_memory": True}}
    with pd.ExcelWriter(file, engine="xlsxwriter", engine_kwargs=options) as writer:
        for name, frame in zip(_sheet_names(sheets), sheets.values(), strict=True):
            sheet = writer.book.add_worksheet(name)
            sheet.add_write_handler(str, _write_text)
            sheet.add_write_handler(int, _write_whole)
            sheet.set_column(0, frame.shape[1], 14)
            frame.to_excel(writer, sheet_name=name, index=False, freeze_panes=(1, 0))
    return file.getvalue()


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def _inert_cells(column: "pd.Series[Any]") -> "pd.Series[Any]":
    return column.map(_inert) if column.dtype.kind in "OU" else column


def _write_text(sheet: Any, row: int, column: int, text: str, *style: Any) -> Any:
    """XlsxWriter would otherwise turn some text into formulas and links."""
    return (sheet.write_string if text else sheet.write_blank)(row, column, text, *style)


def _write_whole(sheet: Any, row: int, column: int, number: int, *style: Any) -> Any:
    """Excel keeps 15 digits of a number, so a longer id goes in as text."""
    if abs(number) < 10**15:
        return sheet.write_number(row, column, number, *style)
    return sheet.write_string(row, column, str(number), *style)


def _sheet_names(wanted: Iterable[str]) -> list[str]:
    """Names that Excel accepts: short, distinct in any letter case, and free of []:*?/\\."""
    names: dict[str, str] = {}
    for place, given in enumerate(wanted, start=1):
        name = re.sub(r"[\[\]:*?/\\]", " ", given)[:_LONGEST_SHEET_NAME].strip("' ")
        while not name or name.lower() in names:
            name = f"{place} {name}"[:_LONGEST_SHEET_NAME].strip("' ")
        names[name.lower()] = name
    return list(names.values())
