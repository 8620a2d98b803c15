from types import SimpleNamespace

import pandas as pd

from dynpred_core.evaluation.wording import forecast_table
from dynpred_core.ui.tables import text_table


def test_a_tables_text_stays_text(monkeypatch):
    drawn, name = [], '"><img src=x>'
    monkeypatch.setattr("streamlit.html", drawn.append)
    text_table(pd.DataFrame({"Row": [name], name: [f"1 ({name})"]}), name, {name: name})
    assert "<img" not in drawn[0]
    assert drawn[0].count("&quot;&gt;&lt;img src=x&gt;") == 5


def test_a_forecasts_error_and_the_last_values_have_the_same_decimals():
    cell = {"model": "Joint", "marker": "m", "start": 0, "end": 1, "values": 9, "covered": 1}
    cell |= {"error": 0.7923, "last_error": 1.03, "score": 1204.2, "last_score": 88.0}
    cell |= {"estimate": 0.1, "lower": 0.0, "upper": 0.2}
    result = SimpleNamespace(forecasts=pd.DataFrame([cell]), label=str, time_unit="years")
    assert forecast_table(result).iloc[0, 4:6].tolist() == ["0.79 (1.03)", "1,204 (88)"]
