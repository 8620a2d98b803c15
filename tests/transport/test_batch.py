from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dynpred_core as dp
from tests.transport.sites import DESCRIBED, site, tables

PATIENTS, VISITS, EVENTS = tables(200, 5)
BROKEN = {
    "age": ((PATIENTS.assign(age=np.nan), VISITS, EVENTS), "'age' has no value for"),
    "creatinine": ((PATIENTS, VISITS.assign(creatinine=np.nan), EVENTS), "'creatinine' has no"),
    "admission": ((PATIENTS, VISITS, None), "table of events seems to be missing"),
}
RESCALED = {
    "age": (PATIENTS.assign(age=PATIENTS["age"] * 12), VISITS, EVENTS),
    "creatinine": (PATIENTS, VISITS.assign(creatinine=VISITS["creatinine"] * 88.4), EVENTS),
}
FAULTS = [(name, *fault) for name, fault in BROKEN.items()]
FAULTS += [
    (name, files, f"'{name}' seems to be in another unit") for name, files in RESCALED.items()
]


def cohort_of(*files):
    return dp.Cohort.from_tables(*files, description=DESCRIBED)


@pytest.mark.parametrize(("name", "files", "cause"), FAULTS)
def test_a_broken_export_stops_every_use_until_it_is_accepted(developed, name, files, cause):
    broken, older = cohort_of(*files), replace(developed.training, profile=None)
    for use in (
        lambda **accept: dp.worklist(developed, broken, 2, **accept),
        lambda **accept: dp.worklist(replace(developed, training=older), broken, 2, **accept),
        lambda **accept: dp.validate({"m": developed}, broken, [1], 2, horizons=(), **accept),
        lambda **accept: dp.update(developed, broken, **accept),
    ):
        for other in ({}, {"accept": ["sex"]}):
            with pytest.raises(dp.DataError, match=cause):
                use(**other)
        assert use(accept=[name]) is not None


def test_a_test_cohort_is_compared_before_anything_is_fitted():
    home, lacking = (
        site(300, 1),
        cohort_of(PATIENTS, VISITS.rename(columns={"creatinine": "cr"}), EVENTS),
    )
    with pytest.raises(dp.DataError, match="'creatinine' has no value for 200 of 200"):
        dp.validate({"m": dp.Spec("landmark")}, home, test=lacking)
    accepted = dp.validate(
        {"m": dp.Spec("cox")}, home, [1], 2, test=cohort_of(*BROKEN["age"][0]), accept=True
    )
    assert "'age' has no value" in str(dp.verdict(accepted))


def test_healthy_lists_of_any_size_pass(developed):
    healthy = cohort_of(PATIENTS, VISITS, EVENTS)
    assert (dp.compare_batch(developed, healthy)["finding"] == "").all()
    for size in (1, 2, 5, 20):
        for ids in np.array_split(healthy.ids[: 10 * size], 10):
            assert not dp.compare_batch(developed, healthy.subset(ids))["stops"].any()
    enrolled = cohort_of(PATIENTS.assign(time=0.0, status=0), VISITS.query("time == 0"))
    assert dp.worklist(developed, enrolled, 2)["risk"].notna().all()


def test_a_smaller_shift_is_shown_and_stops_nothing(developed):
    older = PATIENTS.assign(age=(PATIENTS["age"] + 20).mask(PATIENTS["id"] < 80), sex="male")
    table = dp.compare_batch(developed, cohort_of(older, VISITS, EVENTS)).set_index("predictor")
    assert table["finding"].tolist() == ["shifted", "shifted", "", ""]
    assert not table["stops"].any()
    assert "60% known" in table["here"]["age"] and "median 60" in table["training"]["age"]


def test_another_hospitals_real_patients_pass():
    model = dp.fit("cox", dp.example("rotterdam").ending_at(["recurrence"]))
    table = dp.compare_batch(model, dp.example("gbsg"))
    assert not table["stops"].any()
    assert {"grade", "nodes"} <= set(table.query("finding == 'shifted'")["predictor"])


def test_each_row_says_what_was_unknown(developed, home):
    patients = PATIENTS.assign(time=5.0, status=0, age=PATIENTS["age"].mask(PATIENTS["id"] < 2))
    visits = VISITS.assign(time=VISITS["time"] + 1.0 * (VISITS["id"] == 2)).query("id != 1")
    cohort = cohort_of(patients, visits, EVENTS)
    first = ["age", "age, creatinine", "creatinine", ""]
    assert developed.predict(cohort, 0.5, window=1)["unknown"][:4].tolist() == first
    assert dp.fit("cox", home).predict(cohort, 3, window=1)["unknown"][:4].tolist() == first
    listed = dp.worklist(developed, cohort, 1).set_index("id")["unknown"]
    assert listed[[0, 1, 2]].tolist() == ["age", "age, creatinine", ""]


def test_a_released_model_is_checked_without_claims_about_its_training():
    for folder in (Path(__file__).parents[1] / "storage/saved").glob("version-[12]"):
        project = dp.load(folder / "project.dynpred")
        cohort, model = project.cohort, project.models["landmark"]
        assert not dp.compare_batch(model, cohort)["stops"].any()
        name = model.design.covariates[0].name
        blank = replace(cohort, patients=cohort.patients.assign(**{name: np.nan}))
        with pytest.raises(
            dp.DataError, match=f"'{name}' has no value for \\d+ of \\d+ patients\\."
        ):
            dp.worklist(model, blank, 1)


def test_a_range_is_no_single_patients_value(developed, home):
    age, creatinine = developed.design.covariates[0], developed.design.markers[0]
    for column, values in ((age, home.patients["age"]), (creatinine, home.visits["creatinine"])):
        assert 0 < column.lowest < values.min() and values.max() < column.highest
        assert column.highest - column.lowest < 1.25 * np.ptp(values)
        assert all(float(f"{end:.2g}") == end for end in (column.lowest, column.highest))
