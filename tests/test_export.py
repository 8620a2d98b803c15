from io import BytesIO

import pandas as pd
import pytest

from dynpred_core.errors import DataError
from dynpred_core.export import csv_bytes, excel_bytes

TEXTS = ["=1+1", "{=A1}", "@SUM(A1)", "-2+3", "http://localhost/x", "-5", "é"]
FRAME = pd.DataFrame({"=name": TEXTS, "level": pd.Categorical(TEXTS), "number": -1.5})


def test_csv_disarms_formulas_and_leaves_numbers():
    back = pd.read_csv(BytesIO(csv_bytes(FRAME)))
    expected = ["'=1+1", "{=A1}", "'@SUM(A1)", "'-2+3", "http://localhost/x", "-5", "é"]
    assert back["'=name"].tolist() == back["level"].tolist() == expected
    assert (back["number"] == -1.5).all()


def test_workbook_holds_text_as_typed():
    back = pd.read_excel(BytesIO(excel_bytes({"t": FRAME})), engine="calamine", dtype=object)
    assert back["=name"].tolist() == back["level"].tolist() == TEXTS
    assert back["number"].tolist() == [-1.5] * len(TEXTS)


def test_sheet_names_are_made_valid():
    file = excel_bytes({"a/b": FRAME, "A:B": FRAME, "x" * 40: FRAME})
    assert pd.ExcelFile(BytesIO(file), engine="calamine").sheet_names == ["a b", "2 A B", "x" * 31]


def test_a_table_too_long_for_excel_is_refused():
    with pytest.raises(DataError, match="CSV"):
        excel_bytes({"t": pd.DataFrame({"a": range(1_048_576)})})


def test_a_long_id_keeps_every_digit():
    ids = [12345678901234567, 12345678901234568, 7]
    back = pd.read_excel(
        BytesIO(excel_bytes({"t": pd.DataFrame({"id": ids})})), engine="calamine", dtype=object
    )
    assert [int(each) for each in back["id"]] == ids
