"""Files of every format as grids of text, each checked against the limits before it is unpacked."""

import csv
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO, StringIO
from itertools import islice
from os import PathLike
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dynpred_core import limits
from dynpred_core.archives import megabytes
from dynpred_core.arrays import Floats, Ints
from dynpred_core.cohort.tidy import level_name
from dynpred_core.errors import DataError
from dynpred_core.reading.cells import MISSING, Cells, Texts, matches
from dynpred_core.reading.sizes import check_shape, check_workbook

File = str | PathLike[str] | IO[bytes]

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
STATISTICAL = {
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".por": "read_por",
    ".dta": "read_dta",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
SAS_LABELS = ".sas7bcat"
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", *WORKBOOKS, ".parquet", *STATISTICAL, SAS_LABELS)
TOO_WIDE = "Row {} has more cells than the header. Check its separators and decimal commas."
_OUTCOME = "(dead|died|death|deceased|alive|censored)$"
SAS_DAY_ZERO = -3_653  # 1 January 1960, as in Stata
_TICKS_A_DAY = {  # by the start of a Stata or SAS format
    r"%-?t[cC]": 86_400_000,
    r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT|[BE]8601D[NTXZ]|IS8601D[NTZ]": 86_400,
    r"%-?t?d|DATE|(DDMMYY|MMDDYY|YYMMDD|MONYY|WORDDAT|WEEKDAT|NLDATE|EURDF)|([BE]|IS)8601DA": 1,
}
TOP_ROWS = 50  # the header is among these


@dataclass(frozen=True, eq=False)
class Grid:
    name: str
    columns: list[Texts]
    headings: list[str] | None = None  # None if they are somewhere among the rows
    separator: str = ""  # of a text file
    widths: Ints | None = None  # of each row of text, as it was written
    labels: dict[str, str] = field(default_factory=dict)
    orders: dict[str, tuple[str, ...]] = field(default_factory=dict)
    day_zero: int = Cells.day_zero
    hidden: bool = False


def file_name(file: File) -> PurePath:
    return PurePath(
        file if isinstance(file, str | PathLike) else str(getattr(file, "name", "table"))
    )


def content_of(file: File) -> bytes:
    if isinstance(file, str | PathLike):
        try:
            with Path(file).open("rb") as opened:
                return content_of(opened)
        except OSError as error:
            raise DataError(
                f"'{file}' cannot be opened: {error.strerror}. Check the path."
            ) from None
    if not hasattr(file, "read"):
        raise DataError("Give paths or open files. For data frames, use Cohort.from_tables.")
    limits.FILE_MEGABYTES.check(megabytes(file.seek(0, 2)))
    file.seek(0)
    content: bytes | str = file.read()
    return content.encode() if isinstance(content, str) else content


def read_grids(files: Sequence[File]) -> Iterator[Grid]:
    catalogues = [file for file in files if file_name(file).suffix.lower() == SAS_LABELS]
    for file in (file for file in files if file not in catalogues):
        name, content = file_name(file), content_of(file)
        suffix = name.suffix.lower()
        if not content:
            raise DataError(f"'{name.name}' is empty. Export it again.")
        if suffix == ".json":
            raise DataError(
                f"'{name.name}' may be a layout. Give the files of data that it describes."
            )
        try:
            if suffix in WORKBOOKS or content.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
                yield from _workbook(name.stem, content)
            elif content.startswith(b"PAR1") or suffix == ".parquet":
                yield _parquet(name.stem, content)
            elif suffix in STATISTICAL:
                yield _statistical(name.stem, content, suffix, catalogues)
            else:
                yield _delimited(name.stem, content)
        except DataError as error:
            raise DataError(f"'{name.name}' cannot be read. {error}") from None
        except (ValueError, OSError, csv.Error, pa.ArrowException) as error:
            raise DataError(
                f"'{name.name}' cannot be read: it is damaged, locked with a password, or not "
                f"a table ({str(error)[:120]}). Save it again as CSV or Excel."
            ) from None


def _delimited(name: str, content: bytes) -> Grid:
    import chardet
    from pyarrow import csv as arrow_csv

    limits.ROWS.check(max(content.count(b"\n"), content.count(b"\r")) - 1)
    encoding = chardet.detect(content, max_bytes=len(content), include_encodings=ENCODINGS)
    text = content.decode(encoding["encoding"] or "utf-8")
    separator, width = _separator(text[:2_000_000])
    limits.COLUMNS.check(width)
    if separator == " ":
        text = re.sub(r"(?m)^ +| +(?= |\r|$)", "", text)
    if separator in " \t" and re.match(rf'"[^\n]*\n"1"{separator}', text):
        header = next(csv.reader(StringIO(text[:2_000_000], newline=""), delimiter=separator))
        text = f'""{separator}' * (width - len(header)) + text  # R gives its row names no heading
    names = [str(place) for place in range(width)]
    uneven: dict[int, list[str]] = {}

    def keep(row: Any) -> str:
        uneven[row.number - 1] = next(csv.reader([row.text], delimiter=separator), [])
        return "skip"

    table = arrow_csv.read_csv(
        pa.py_buffer(text.encode() + b"\n\n"),
        arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=1 << 23),
        arrow_csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=keep,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    widths = np.full(len(table) + len(uneven), width)
    widths[list(uneven)] = list(map(len, uneven.values()))
    table = _with_rows(table, uneven)
    if any(column[-1].as_py().endswith("\n") for column in table.columns):
        raise DataError(f"Row {len(table)} opens a quotation mark that never closes. Remove it.")
    return Grid(name, table.columns, separator=separator, widths=widths)


def _separator(top: str) -> tuple[str, int]:
    """The separator that cuts the most of the top rows to one width, and that width."""
    found = [(0, 1, ",")]
    for separator in ",;\t| ":
        rows = csv.reader(StringIO(top, newline=""), delimiter=separator, skipinitialspace=True)
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # under a wrong separator, a quotation mark may never close
            widths.update(len(row) for row in islice(rows, TOP_ROWS) if len(row) > 1)
        if separator != " " or len(found) == 1:
            found += [(count, width, separator) for width, count in widths.items()]
    separator = max(found)[2]
    return separator, max(width for _, width, each in found if each == separator)


def _with_rows(table: pa.Table, uneven: dict[int, list[str]]) -> pa.Table:
    """The table with its rows of another width, such as titles, back in their places."""
    if not uneven:
        return table
    width = table.num_columns
    for row, cells in uneven.items():
        if any(cell.strip() for cell in cells[width:]):
            raise DataError(TOO_WIDE.format(row + 1))
    columns = zip(*((cells + [""] * width)[:width] for cells in uneven.values()), strict=True)
    table = pa.concat_tables([table, pa.table(list(map(list, columns)), schema=table.schema)])
    places = np.append(np.delete(np.arange(len(table)), list(uneven)), list(uneven))
    return table.take(np.argsort(places, kind="stable"))


def _workbook(name: str, content: bytes) -> Iterator[Grid]:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        check_workbook(content)
        book = CalamineWorkbook.from_filelike(BytesIO(content))
        for about in book.sheets_metadata:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            rows = sheet.to_python(False, preserve_errors=True)
            columns = [_sheet_column(cells) for cells in zip(*rows, strict=True)]
            title = name if len(book.sheet_names) == 1 else about.name
            yield Grid(title, columns, hidden=about.visible != SheetVisibleEnum.Visible)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ValueError(error) from None


def _sheet_column(cells: tuple[object, ...]) -> Texts:
    """A stored 1.234 becomes 1.2340, so that only a typed 1.234 could be taken for a thousand."""
    values = np.array(cells, dtype=object)
    stored = np.array([type(cell) is float for cell in cells])
    numbers = _number_texts(values[stored].astype(float))
    padded = pc.binary_join_element_wise(numbers, "0", "")
    numbers = pc.if_else(matches(numbers, r"\.\d{3}$"), padded, numbers)
    others = [str(getattr(cell, "value", cell)) for cell in values[~stored]]  # #REF! is a value
    texts = pa.concat_arrays([numbers, pa.array(others, pa.string())])
    return pa.chunked_array([texts.take(np.argsort(np.argsort(~stored, kind="stable")))])


def _number_texts(numbers: Floats) -> Texts:
    """Whole numbers in full, so that long ids keep every digit."""
    whole = (np.abs(numbers) < 2**63) & (numbers == np.floor(numbers))
    integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(whole, integers, pa.array(numbers, from_pandas=True).cast(pa.string()))


def _parquet(name: str, content: bytes) -> Grid:
    from pyarrow import parquet

    about = parquet.read_metadata(pa.py_buffer(content))
    check_shape(about.num_rows, about.num_columns)
    unpacked = sum(about.row_group(k).total_byte_size for k in range(about.num_row_groups))
    limits.UNPACKED_MEGABYTES.check(megabytes(unpacked))
    flat = [
        each.name for each in about.schema.to_arrow_schema() if not pa.types.is_nested(each.type)
    ]
    table = parquet.ParquetFile(pa.py_buffer(content), read_dictionary=flat).read(flat)
    orders = {
        each.name: tuple(map(level_name, table[each.name].chunk(0).dictionary.to_pylist()))
        for each in table.schema
        if pa.types.is_dictionary(each.type) and each.type.ordered and len(table)
    }
    headings = [re.sub(r"^__index_level_\d+__$", "", heading) for heading in table.column_names]
    return Grid(name, list(map(_as_text, table.columns)), headings, orders=orders)


def _statistical(name: str, content: bytes, suffix: str, catalogues: list[File]) -> Grid:
    import pyreadstat

    read = getattr(pyreadstat, STATISTICAL[suffix])
    try:
        about = read(BytesIO(content), metadataonly=True)[1]
        check_shape(about.number_rows or 0, about.number_columns)
        frame, about = read(BytesIO(content))
        coded = about.variable_value_labels
        for catalogue in catalogues if suffix == ".sas7bdat" else ():
            formats = pyreadstat.read_sas7bcat(BytesIO(content_of(catalogue)))[1].value_labels
            named = about.variable_to_label.items()
            coded |= {heading: formats[each] for heading, each in named if each in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise ValueError(error) from None
    for heading, form in about.original_variable_types.items():
        ticks = [each for start, each in _TICKS_A_DAY.items() if re.match(start, form or "")]
        if ticks and frame[heading].dtype.kind in "fi":  # pyreadstat converts only some formats
            days = frame[heading] / ticks[0] + SAS_DAY_ZERO
            frame[heading] = pd.to_datetime(days, unit="D", errors="coerce").dt.round("s")
    columns = [_labelled(frame[heading], coded.get(heading, {})) for heading in frame]
    labels = {heading: text for heading, text in about.column_names_to_labels.items() if text}
    orders = {
        k: tuple(names[code] for code in sorted(names, key=_code)) for k, names in coded.items()
    }
    day_zero = Cells.day_zero if suffix in (".sav", ".zsav", ".por") else SAS_DAY_ZERO
    return Grid(name, columns, list(frame), labels=labels, orders=orders, day_zero=day_zero)


def _code(code: float | str) -> tuple[bool, float | str]:
    return isinstance(code, str), code


def _labelled(column: "pd.Series[Any]", labels: dict[Any, str]) -> Texts:
    """Labels replace codes if every code has one. Else only those for "missing" or "dead" do."""
    if labels and not column.dropna().isin(list(labels)).all():
        telling = f"{MISSING}|{_OUTCOME}" if column.nunique() <= 3 else MISSING
        labels = {code: label for code, label in labels.items() if re.match(telling, label)}
    if labels or column.dtype.kind == "O":
        named = column.map(lambda code: level_name(labels.get(code, code)), na_action="ignore")
        return _texts(named.astype(object))
    return _as_text(pa.chunked_array([pa.array(column)]))


def _texts(values: Any) -> Texts:
    return pa.chunked_array([pa.array(values, pa.string(), from_pandas=True)])


def _as_text(column: Any) -> Texts:
    if pa.types.is_dictionary(column.type):  # a repeated text is stored once, but unpacks in full
        sizes = (
            pc.sum(pc.binary_length(part.dictionary.cast(pa.string())).take(part.indices)).as_py()
            for part in column.chunks
        )
        limits.UNPACKED_MEGABYTES.check(megabytes(sum(size or 0 for size in sizes)))
    elif pa.types.is_duration(column.type):
        raise DataError("A column holds durations. Store them as numbers of days.")
    elif pa.types.is_floating(column.type):
        return pa.chunked_array([_number_texts(column.to_numpy())])
    return column.cast(pa.string())
