"""A model asked about patients from elsewhere, whose file is coded in its own way."""

import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.models.outcome import check_outcome
from dynpred_core.reports.validation import validation_report
from dynpred_core.review.cautions import cautions
from dynpred_core.review.headline import headline
from dynpred_core.review.outlook import outlook
from dynpred_core.review.risks import Forecaster

PROVISO = ", as if transplant could not happen"


def reopened(work):
    dp.save(work, file := io.BytesIO())
    return dp.load(io.BytesIO(file.getvalue()))


def new_file(cohort, ids):
    """As typed: no outcome, no labels, and only the levels that these patients have."""
    tables = [cohort.subset(ids).patients.assign(status=0), cohort.subset(ids).visits]
    return dp.Cohort.from_tables(
        *(table.astype(dict.fromkeys(table.select_dtypes("category"), object)) for table in tables)
    )


@pytest.fixture(scope="module")
def swapped(pbc):
    described = replace(pbc.description, causes={1: "transplant", 2: "death"})
    patients = pbc.patients.assign(status=-pbc.status % 3)
    return dp.Cohort.from_tables(patients, pbc.visits, description=described)


@pytest.fixture(scope="module")
def death_alone(pbc):
    return reopened(dp.fit("landmark", pbc.censor([2]), markers=["bili"], window=3))


@pytest.mark.parametrize("cause", [2, "death"])
def test_a_cause_is_a_name_or_a_code_of_the_cohort_in_hand(pbc, swapped, liver_model, cause):
    death = liver_model.predict(pbc, {156: 2}, window=3)["risk_1"].item()
    found = dp.explain(liver_model, swapped, 156, 2, 3, cause)
    assert (found.risk, found.question) == (pytest.approx(death), "death within 3 years")
    pd.testing.assert_frame_equal(
        dp.worklist(liver_model, swapped, 3, cause, intervals=2),
        dp.worklist(liver_model, pbc, 3, 1, intervals=2),
    )
    assert check_outcome(liver_model, swapped.description, cause) is None


def test_validation_takes_a_name_too(pbc, swapped):
    model, rest = dp.fit("cox", pbc.where(pbc.ids % 2 == 0)), swapped.where(pbc.ids % 2 == 1)
    result = dp.validate({"Cox": model}, rest, [2], 3, cause="death", horizons=(), subgroups=())
    assert (
        result.predictions["risk"].tolist() == model.predict(rest, 2, window=3)["risk_1"].tolist()
    )


def test_the_typical_patient_and_the_labels_come_from_training(pbc, liver_model):
    at_home = dp.explain(liver_model, pbc, 24, 2, 3).apart  # a man, whose file has no women
    away = dp.explain(reopened(liver_model), new_file(pbc, [24]), 24, 2, 3).apart
    assert away.start == pytest.approx(at_home.start)
    pd.testing.assert_frame_equal(away.parts, at_home.parts)
    assert "male (typical female)" in set(away.parts["detail"])


def test_the_typical_events_come_from_training_in_any_unit(mixed):
    frequent = mixed.where(mixed.event_records().counts >= 3)
    model, id = dp.fit("landmark", frequent, window=1), frequent.ids[frequent.time.argmax()]
    one = frequent.subset([id])
    tables = [t.assign(time=12 * t["time"]) for t in (one.patients, one.visits, one.events)]
    away = dp.explain(model, dp.Cohort.from_tables(*tables, "months"), id, 24, 12).apart
    assert away.start == pytest.approx(dp.explain(model, frequent, id, 2, 1).apart.start)
    assert away.parts["detail"].str.contains(r"so far \(typical [1-9]").any()


def test_an_older_model_never_takes_a_new_file_for_typical(pbc, liver_model):
    lacking = replace(liver_model.training, typical=None, labels={}, units={})
    older, usual = replace(liver_model, training=lacking), dp.explain(liver_model, pbc, 4, 2, 3)
    assert dp.explain(older, pbc, 4, 2, 3).apart.start == pytest.approx(usual.apart.start)
    away = dp.explain(older, new_file(pbc, [4]), 4, 2, 3).apart
    assert away.start < 0.15 < away.end
    assert "Bilirubin (mg/dl)" in set(away.parts["label"])


def test_the_proviso_goes_wherever_the_risk_goes(pbc, death_alone):
    current, forecaster = new_file(pbc, [2, 7]), Forecaster(death_alone, 3)
    case = dp.Case.of(current, 2)
    assert dp.explain(death_alone, current, 2, 1, 3).question.endswith(PROVISO)
    assert set(dp.worklist(death_alone, current, 3)["outcome"]) == {f"death{PROVISO}"}
    assert headline(outlook(forecaster, case, 1)).endswith(f"{PROVISO}.")
    assert PROVISO[1:] in cautions(forecaster, case, 1, {})[0] == death_alone.notes[0]


def test_a_validation_censors_the_test_cohort_as_training_was(pbc, swapped):
    half, quick = pbc.ids % 2 == 0, {"horizons": (), "subgroups": ()}
    training, models = pbc.censor([2]).where(half), {"Cox": dp.Spec("cox")}
    result = dp.validate(models, training, [2], 3, test=swapped.where(~half), **quick)
    saved = dp.validate({"Cox": dp.fit("cox", training)}, swapped.where(~half), [2], 3, **quick)
    by_hand = dp.validate(models, training, [2], 3, test=pbc.censor([2]).where(~half), **quick)
    for each in (result, saved):
        pd.testing.assert_frame_equal(each.metrics, by_hand.metrics)
        assert PROVISO in dp.verdict(each).headline
    page = validation_report(result, training, models)
    assert "event-free at last contact, or censored at transplant" in page
    assert "Follow-up was censored at transplant" in page


def test_a_project_from_before_the_proviso_was_kept_gains_it():
    project = dp.load(Path(__file__).parent / "censored-version-2.dynpred")
    assert project.models["Cox"].training.proviso == PROVISO
    assert PROVISO in dp.verdict(project.validation).headline
    page = validation_report(project.validation, project.cohort, project.models)
    assert "censored at transplant" in page
    assert "Where is it wrong?" not in page and "No marker value yet" not in page
    assert dp.explain(project.models["Cox"], project.cohort, 2, 1, 3).apart.start < 0.5


def test_a_model_is_refused_for_the_other_way_of_counting_causes(pbc, liver_model, death_alone):
    censored = pbc.censor([2]).description
    assert check_outcome(death_alone, censored, None) is None
    for cause in (1, None):
        with pytest.raises(
            dp.DataError, match=f"{PROVISO}, but here transplant counts as an event"
        ):
            check_outcome(death_alone, pbc.description, cause)
    with pytest.raises(dp.DataError, match="here it counts as censoring"):
        check_outcome(liver_model, censored, None)
    older = replace(death_alone, training=replace(death_alone.training, censored_causes=()))
    with pytest.raises(dp.DataError, match="fitted to death alone"):
        check_outcome(older, pbc.description, 1)


def test_with_late_entry_nothing_is_compared_with_a_day_before_entry(pbc, liver_model):
    late = dp.Cohort.from_tables(pbc.patients.assign(entry=0.9 * pbc.time), pbc.visits)
    table = dp.worklist(liver_model, late, 3, intervals=0).set_index("id")
    usual = dp.worklist(liver_model, pbc, 3, intervals=0).set_index("id").loc[table.index]
    np.testing.assert_allclose(table["risk"], usual["risk"])
    np.testing.assert_allclose(table["since_last_visit"], usual["since_last_visit"])
    assert (table["previous_visit"] >= 0.9 * table["landmark"]).all()
    for id, row in table.dropna(subset="change")[::20].iterrows():
        moved = dp.explain(liver_model, late, id, row["landmark"], 3).moved
        assert moved.end - moved.start == pytest.approx(row["change"])
