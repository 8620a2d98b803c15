"""A model takes one module and one line in the table of kinds. `one_rate.py` is such a module."""

import io

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.cli import main
from dynpred_core.models.registry import KINDS
from tests.models import cohorts, one_rate
from tests.ui.test_models_page import open_page


@pytest.fixture(autouse=True)
def in_the_table():
    with one_rate.in_the_table():
        yield


def test_a_kind_with_estimates_gets_its_summary(monkeypatch):
    monkeypatch.setitem(KINDS, "reported_rate", "one_rate:ReportedRate")
    cohort = cohorts.cohort()
    events, rate = (cohort.status > 0).sum(), dp.fit("reported_rate", cohort).summary().iloc[0]
    assert rate["estimate"] == pytest.approx(events / cohort.time.sum())
    assert rate["se"] == pytest.approx(rate["estimate"] / np.sqrt(events))


def test_the_library_serves_it_in_full():
    cohort, file = cohorts.cohort(), io.BytesIO()
    dp.save(dp.fit("one_rate", cohort).bootstrap(cohort), file)
    model = dp.load(io.BytesIO(file.getvalue()))
    risk = 1 - np.exp(-2 * (cohort.status > 0).sum() / cohort.time.sum())
    first = model.predict(cohort, 1, window=2).iloc[0]
    assert first["risk_lower"] < first["risk"] == pytest.approx(risk)
    twins = model.simulate(cohort, 1, window=2, seed=0)
    assert (twins["event_time"] <= 3).mean() == pytest.approx(risk, abs=0.02)
    assert dp.explain(model, cohort, first["id"], 1, 2).risk == pytest.approx(risk)
    assert dp.worklist(model, cohort, 2)["risk"][0] == pytest.approx(risk)
    result = dp.validate({"Toy": dp.Spec("one_rate")}, cohort, [1], 2)
    assert result.predictions["risk"].mean() == pytest.approx(risk, abs=0.01)


def test_it_joins_the_ensemble():
    cohort = dp.Cohort.from_tables(cohorts.tables()[0])
    assert "One rate" in dp.fit("ensemble", cohort).weights


def test_the_command_fits_it_with_its_options(tmp_path):
    saved = tmp_path / "toy.dynpred"
    with pytest.raises(SystemExit, match="0"):
        main(["fit", "example:pbc", "-m", "one_rate", "--set", "extra_events=2", "-o", str(saved)])
    assert dp.load(saved).options.extra_events == 2


def test_it_has_a_card_and_widgets():
    page, workspace = open_page("models", cohorts.cohort())
    assert "Use One rate" in [box.label for box in page.checkbox]
    assert page.number_input(f"one_rate-extra_events-{workspace.edition}").value == 0
