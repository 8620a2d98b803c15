"""A model takes one module and one line in the table of kinds. This file is such a module."""

import io
import sys
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.cli import main
from dynpred_core.models.inference.terms import Term
from dynpred_core.models.options import About, Options
from dynpred_core.models.registry import KINDS
from tests.models import cohorts
from tests.ui.test_models_page import open_page


@dataclass(frozen=True, kw_only=True)
class OneRateOptions(Options):
    extra_events: float = field(default=0.0, metadata={"help": "Added to the count."})


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OneRate(dp.Model[OneRateOptions]):
    about: ClassVar[About] = About(
        kind="one_rate", title="One rate for all", short_title="One rate", description="A toy."
    )
    options_type: ClassVar[type[Options]] = OneRateOptions

    @classmethod
    def estimate(cls, sample, options, progress):
        events = sample.weights @ sample.had_event + options.extra_events
        return cls(
            options=options,
            design=sample.design,
            parameters=np.array([events / (sample.weights @ sample.time)]),
            covariance=np.array([[events / (sample.weights @ sample.time) ** 2]]),
            log_likelihood=np.nan,
        )

    def refit(self, sample, weights):
        events = weights @ sample.had_event + self.options.extra_events
        return (events / (weights @ sample.time))[:, None]

    def incidence(self, histories, times, parameters):
        ahead = times - histories.landmark[:, None]
        return -np.expm1(-parameters[..., None] * ahead)[..., None]

    def terms(self, parameters):
        return [Term("event", "rate", parameters[:, 0] / self.design.time_scale, "positive")]


@pytest.fixture(autouse=True)
def in_the_table(monkeypatch):
    monkeypatch.setitem(sys.modules, "dynpred_core.models.kinds.one_rate", sys.modules[__name__])
    monkeypatch.setitem(KINDS, "one_rate", "one_rate:OneRate")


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
