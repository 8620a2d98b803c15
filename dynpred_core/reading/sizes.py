"""How large a file would be in memory, found without unpacking it there."""

import re
from collections import Counter
from collections.abc import Iterator
from io import BytesIO
from itertools import pairwise
from operator import itemgetter
from typing import IO
from zipfile import ZipFile

from dynpred_core import limits
from dynpred_core.archives import megabytes, open_archive

BYTES_A_NUMBER = 8
BYTES_A_SHEET_CELL = 40  # a sheet is held as a full rectangle, however few cells are filled

# The place of a filled cell. A pattern that starts with plain text is searched for far faster.
_EXCEL_CELL = re.compile(rb"""r=(?<=\sr=)["']([A-Z]+)(\d+)["'][^<>]*+(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_USE = re.compile(rb"""t=["']s["'][^<>]*>\s*<(?:\w+:)?v>(\d+)""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|table-cell|covered-table-cell)([\s/>][^<>]*)")
_ODS_REPEATS = re.compile(rb"""number-(?:rows|columns)-repeated=["'](\d+)""")


def check_shape(rows: int, columns: int, bytes_a_cell: int = BYTES_A_NUMBER) -> None:
    limits.ROWS.check(rows)
    limits.COLUMNS.check(columns)
    limits.UNPACKED_MEGABYTES.check(megabytes(rows * columns * bytes_a_cell))


def check_workbook(content: bytes) -> None:
    """One stray cell in a far corner makes a tiny workbook too large to load."""
    if not content.startswith(b"PK"):
        return  # the old Excel format is not packed, and its sheets are small
    with open_archive(BytesIO(content)) as archive:
        for part in archive.infolist():
            extents = _ods_extents if part.filename == "content.xml" else _excel_extents
            with archive.open(part) as xml:
                for rows, columns in extents(_pieces(xml)):
                    check_shape(rows, columns, BYTES_A_SHEET_CELL)
        limits.UNPACKED_MEGABYTES.check(megabytes(_shared_text_bytes(archive)))


def _shared_text_bytes(archive: ZipFile) -> int:
    """Excel stores a repeated text once, but every cell that shows it gets a copy."""
    starts: list[int] = []
    uses: Counter[bytes] = Counter()
    size = 0
    for part in archive.infolist():
        with archive.open(part) as xml:
            for piece in _pieces(xml):
                if part.filename.lower().endswith("sharedstrings.xml"):
                    starts += [size + found.start() for found in _SHARED_TEXT.finditer(piece)]
                    size += len(piece)
                else:
                    uses.update(_SHARED_USE.findall(piece))
    lengths = dict(enumerate(end - start for start, end in pairwise([*starts, size])))
    return sum(lengths.get(int(place), 0) * count for place, count in uses.items())


def _pieces(xml: IO[bytes]) -> Iterator[bytes]:
    """The text a megabyte at a time. Each piece ends before a tag, so none is cut in two."""
    rest = b""
    while block := xml.read(1 << 20):
        start = block.rfind(b"<")
        start = len(block) if start < 0 else start
        yield rest + block[:start]
        rest = block[start:]
    yield rest


def _excel_extents(pieces: Iterator[bytes]) -> Iterator[tuple[int, int]]:
    rows = columns = 0
    for piece in pieces:
        if cells := _EXCEL_CELL.findall(piece):
            letters, numbers = (set(map(itemgetter(k), cells)) for k in (0, 1))
            rows = max(rows, *map(int, numbers))
            columns = max(columns, *map(_column_number, letters))
            yield rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters[:9])))


def _ods_extents(pieces: Iterator[bytes]) -> Iterator[tuple[int, int]]:
    row = column = columns = 0
    for piece in pieces:
        for tag, attributes in _ODS_TAG.findall(piece):
            repeats = int(found[1]) if (found := _ODS_REPEATS.search(attributes)) else 1
            if tag == b"table":
                row = columns = 0
            elif tag == b"table-row":
                row, column = row + repeats, 0
            else:
                column += repeats
                if b"value" in attributes:
                    columns = max(columns, column)
                    yield row, columns
