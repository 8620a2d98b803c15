import zipfile
from datetime import date
from functools import partial
from io import BytesIO
from pathlib import Path

import pandas as pd
import pyreadstat
import pytest
import xlsxwriter

from dynpred_core import limits
from dynpred_core.errors import DataError
from dynpred_core.export import excel_bytes
from dynpred_core.reading import read_cohort
from tests.reading.files import read, repairs, rows

CLEAN = "id,days,status,site\n1,2.5,dead,Zürich\n2,1250.5,alive,Besançon\n"
EXPECTED = [(1, 2.5, 1, "Zürich"), (2, 1250.5, 0, "Besançon")]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", ",,\n")),
        *(CLEAN.replace(",", separator) for separator in ("\t", "|", " , ", "   ", ",,")),
        CLEAN.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
        CLEAN.replace("1250.5", '"1,250.5"'),
        CLEAN.replace("id,days,status", "ID,Days,STATUS").rstrip(),
        "Liver study, March export\nExported by:,Ward 3\n\n" + CLEAN,
        CLEAN.replace("site\n", "site\n,(days),,\n"),
        CLEAN + ",,,\nTotal,1253,,\nSource: the ward's own records\n",
    ],
)
def test_text_as_it_is_really_saved(content):
    assert rows(read(content).patients) == EXPECTED


def test_rows_of_another_width():
    assert repairs(read(CLEAN + "3,1,dead\n")) == {"Rows with fewer cells than the header": 1}
    with pytest.raises(DataError, match="Row 4 has more cells"):
        read(CLEAN + "3,1,5,dead,Bern\n")


def test_workbook_with_a_title_dates_and_sheets_that_hold_no_data():
    file = BytesIO()
    with xlsxwriter.Workbook(file, {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Read me").write_row(0, 0, ["Variable", "Meaning"])
        book.add_worksheet("Empty")
        sheet = book.add_worksheet("Patients")
        sheet.write("B1", "Patients of the clinic")
        sheet.write_row("B3", ["Patient ID", "Entry", "Last contact", "Died", "ratio"])
        sheet.write_row("B4", [123456789012, date(2020, 1, 2), date(2020, 2, 1), True, 1.234])
    cohort = read(("book.xlsx", file.getvalue()), time_unit="days")
    assert rows(cohort.patients) == [(123456789012, 30, 1, 1.234)]


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_value_labels_and_missing_codes(suffix, tmp_path):
    frame = pd.DataFrame(
        {"id": [1, 2], "years": [2.0, 3], "status": [1, 2], "arm": [1, 2], "pain": [10, 99]}
    )
    labels = {
        "status": {1: "Alive", 2: "Dead"},
        "arm": {1: "Zinc", 2: "Iron"},
        "pain": {0: "None", 99: "Not recorded"},
    }
    write, path = getattr(pyreadstat, f"write_{suffix}"), tmp_path / f"trial.{suffix}"
    write(frame, path, column_labels={"pain": "Pain score"}, variable_value_labels=labels)
    cohort = read_cohort(path)
    assert rows(cohort.patients) == [(1, 2, 0, "Zinc", 10), (2, 3, 1, "Iron", None)]
    assert cohort.patients["arm"].cat.categories.tolist() == ["Zinc", "Iron"]
    assert cohort.description.label("pain") == "Pain score"


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        ("zsav", partial(pyreadstat.write_sav, compress=True)),
        ("por", pyreadstat.write_por),
        ("xpt", partial(pyreadstat.write_xport, file_format_version=5)),
        ("xpt", partial(pyreadstat.write_xport, file_format_version=8)),
    ],
)
def test_compressed_and_transport_files(suffix, write, tmp_path):
    frame = pd.DataFrame({"ID": ["007", "8"], "YEARS": [2.125, 3], "DEAD": [0, 1]})
    write(frame, path := tmp_path / f"trial.{suffix}")
    assert rows(read_cohort(path).patients) == [("007", 2.125, 0), ("8", 3, 1)]


@pytest.mark.parametrize("suffixes", [["xls"], ["sas7bdat", "sas7bcat"]])
def test_formats_that_no_dependency_writes(suffixes):
    """Two made-up patients, written with xlwt and with ReadStat's C library."""
    paths = (Path(__file__).parent / "samples" / f"made-up.{suffix}" for suffix in suffixes)
    cohort = read_cohort(*paths, time_unit="days")
    assert rows(cohort.patients) == [("007", 30, 1, "Zürich", 1.234), ("8", 365, 0, "Bern", None)]


def test_declared_missing_codes(tmp_path):
    frame = pd.DataFrame({"id": [1, 2], "years": [2, 3], "dead": [0, 1], "age": [60, 999]})
    pyreadstat.write_sav(frame, tmp_path / "a.sav", missing_ranges={"age": [999]})
    assert read_cohort(tmp_path / "a.sav").patients["age"].isna().tolist() == [False, True]


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "xls", "ods", "parquet", "sav", "dta", "xpt"])
@pytest.mark.parametrize("content", [b"", bytes(range(256)), b"PK\3\4 cut short", b"one word"])
def test_damaged_files_give_a_message(suffix, content):
    with pytest.raises(DataError):
        read((f"bad.{suffix}", content))


def test_a_header_alone():
    with pytest.raises(DataError, match="no rows"):
        read("id,years,status\n")


def test_a_large_file_is_refused_by_its_size(tmp_path):
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.FILE_MEGABYTES.most * 10**6 + 1)
    with pytest.raises(DataError, match="200 MB a file"):
        read_cohort(tmp_path / "large.csv")


def test_too_many_rows_or_columns():
    with pytest.raises(DataError, match="10,000,000 rows"):
        read(b"id,time\n" + b"1,1\n" * 10_000_001)
    with pytest.raises(DataError, match="2,000 columns"):
        read(",".join(f"x{k}" for k in range(2001)))


def test_a_far_cell_is_refused_before_the_sheet_is_built():
    file = BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, "id")
        sheet.write(1_000_000, 1_500, "stray")
    with pytest.raises(DataError, match="MB unpacked"):
        read(("far.xlsx", file.getvalue()))


def test_repeated_rows_of_an_open_document_are_counted():
    file = BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(
            "content.xml",
            '<table:table><table:table-row table:number-rows-repeated="1000000">'
            '<table:table-cell table:number-columns-repeated="900" office:value="1"/>',
        )
    with pytest.raises(DataError, match="MB unpacked"):
        read(("many.ods", file.getvalue()))


def test_files_that_unpack_large(monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_MEGABYTES", limits.Limit(1, "MB unpacked"))
    notes = pd.DataFrame({"id": range(200), "note": "x" * 30_000})
    for name, content in (
        ("a.parquet", notes.to_parquet()),
        ("a.parquet", pd.DataFrame({"id": [0] * 10**6}).to_parquet()),
        ("a.xlsx", excel_bytes({"a": notes})),
        ("a.xlsx", excel_bytes({"a": notes.assign(note=notes["note"] + notes["id"].astype(str))})),
    ):
        with pytest.raises(DataError, match="MB unpacked"):
            read((name, content))


def test_numbers_typed_as_text_in_a_workbook():
    frame = pd.DataFrame({"id": [1, 2], "years": 1, "dead": 1, "wbc": ["1.300", "1.250,5"]})
    assert read(("a.xlsx", excel_bytes({"a": frame}))).patients["wbc"].tolist() == [1300, 1250.5]


@pytest.mark.parametrize("word", ["Zürich", "dead"])
def test_an_unclosed_quote_does_not_swallow_the_rows_below(word):
    with pytest.raises(DataError, match="Row 2 opens a quotation mark"):
        read(CLEAN.replace(word, f'"{word}'))
