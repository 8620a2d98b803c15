import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from tests.models import cohorts
from tests.transport import by_hand
from tests.transport.sites import site

EVERYTHING = ["value", "average", "slope", "change", "count", "recency"]


def workbook(model, folder):
    dp.model_card(model, folder / "card.xlsx")
    return pd.read_excel(folder / "card.xlsx", None, engine="calamine")


def page(model, folder):
    dp.model_card(model, folder / "card.html")
    return (folder / "card.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("cox", {"smooth": ["age"]}),
        ("landmark", {"features": EVERYTHING, "smooth": ["pressure"], "interactions": True}),
        ("landmark", {"variant": "separate", "landmarks": [1.1, 2.37], "markers": ["enzyme"]}),
        ("additive", {}),
    ],
    ids=str,
)
@pytest.mark.parametrize("tables", [cohorts.tables, cohorts.whole_record_tables])
def test_risks_are_recomputed_from_the_cards_tables_alone(kind, options, tables, tmp_path):
    window = {} if kind == "cox" else {"window": 2}
    model = dp.fit(kind, dp.Cohort.from_tables(*tables()), **options, **window)
    sheets, (patients, visits, events) = workbook(model, tmp_path), tables(9, seed=4)
    patients.loc[patients.index[:3], "age"] = np.nan
    visits = visits[visits["id"] % 5 > 0].astype({"grade": object})
    new, s, t = dp.Cohort.from_tables(patients, visits, events), 2.37, 4.11
    expected = model.predict(new, s, [t]).set_index("id")[["risk_1", "risk_2"]]
    assert len(expected) >= 3
    for id, risks in expected.iterrows():
        own = [table[table["id"] == id] for table in (patients, visits, events.sort_values("time"))]
        reader = by_hand.Reader(sheets, own[0].iloc[0], *own[1:], s)
        found = (by_hand.additive if kind == "additive" else by_hand.proportional)(reader, t)
        assert found == pytest.approx(risks.to_numpy(), abs=1e-3)
    *_, hazards, risk = sheets.values()
    assert 1 - np.exp(-hazards.iloc[:, -1].sum()) == pytest.approx(risk["risk"][0], abs=1e-9)
    assert f"{risk['risk'][0]:.7g}" in page(model, tmp_path)


def test_the_page_lists_no_event_times_and_the_model_carries_its_validation(
    developed, home, tmp_path
):
    assert "records no validation" in page(developed, tmp_path)
    result = dp.validate({"Mine": developed}, site(500, 3), [0, 2], 2, horizons=())
    dp.save(dp.with_validation(developed, result), file := io.BytesIO())
    text = page(dp.load(file), tmp_path)
    auc = result.overall.set_index("metric")["estimate"]["auc"]
    assert dp.verdict(result).headline in text and f"{auc:.2f} (" in text
    assert "3,000 patients" in text and "external validation" in text
    shown = {f"{time:.7g}" for time in home.time} & set(re.findall(r"<td>(.*?)</td>", text))
    quantiles = developed.stacking.grid.landmarks * developed.design.time_scale
    assert shown <= {f"{time:.7g}" for time in quantiles}


def test_every_saved_kind_and_an_update_have_a_card(developed, tmp_path):
    project = dp.load(Path(__file__).parents[1] / "storage/saved/version-2/project.dynpred")
    for model in (*project.models.values(), dp.update(developed, site(400, 2, death=2))):
        assert "A worked example" in page(model, tmp_path)
        assert ("Steps" in workbook(model, tmp_path)) == (model.about.kind in ("cox", "landmark"))


def test_users_text_stays_text(tmp_path):
    cohort, odd = site(200, 1), "=1+<script>alert(1)</script>"
    described = dp.Description(title=odd, causes={1: odd, 2: "term"}, labels={odd: odd})
    patients = cohort.patients.rename(columns={"age": odd})
    model = dp.fit("cox", replace(cohort, patients=patients, description=described))
    assert "<script" not in page(model, tmp_path)
    assert odd in set(workbook(model, tmp_path)["Terms"]["term"])
    with zipfile.ZipFile(tmp_path / "card.xlsx") as sheets:
        assert not any(b"<f>" in sheets.read(name) for name in sheets.namelist())
