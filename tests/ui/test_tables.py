import pandas as pd

from dynpred_core.ui.tables import text_table


def test_a_tables_text_stays_text(monkeypatch):
    drawn, name = [], '"><img src=x>'
    monkeypatch.setattr("streamlit.html", drawn.append)
    text_table(pd.DataFrame({"Row": [name], name: [f"1 ({name})"]}), name, {name: name})
    assert "<img" not in drawn[0]
    assert drawn[0].count("&quot;&gt;&lt;img src=x&gt;") == 5
