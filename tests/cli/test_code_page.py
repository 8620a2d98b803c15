import io
import sys

import pytest

from dynpred_core.cli import main


def test_output_under_a_windows_code_page_loses_nothing(tmp_path, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="cp1252")
    monkeypatch.setattr(sys, "stdout", output)
    rows = "".join(f"{at},{at},{at % 2},{at % 5}\n" for at in range(1, 40))
    (tmp_path / "c.csv").write_text("id,time (years),death,β\n" + rows, encoding="utf-8")
    with pytest.raises(SystemExit, match="0"):
        main(["check", str(tmp_path / "c.csv")])
    output.flush()
    assert "β" in output.buffer.getvalue().decode()
