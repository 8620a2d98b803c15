import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.cohort.folds import deal_folds, resample_weights
from dynpred_core.cohort.history import Records

PATIENTS = pd.DataFrame({"id": ["007", "7", "b"], "time": [2.0, 3, 5], "status": [1, 0, 2]})


def test_the_real_examples_have_their_published_counts(pbc, hf_action):
    assert (np.bincount(pbc.status).tolist(), len(pbc.visits)) == ([143, 140, 29], 1945)
    assert (len(hf_action), hf_action.status.sum(), len(hf_action.events)) == (741, 124, 1391)


def test_visits_are_sorted_and_repaired_and_every_repair_is_counted():
    visits = pd.DataFrame(
        [
            ("b", 1, 4, "high"),
            ("b", 1, 6, None),
            ("7", 3, 1, "low"),
            ("7", 3, 1, "low"),
            ("7", 4, 9, "low"),
            ("007", -2, 7, "high"),
            ("007", -1, 8, None),
            ("x", 0, 1, "low"),
        ],
        columns=["id", "time", "m", "grade"],
    )
    before = visits.copy()
    cohort = dp.Cohort.from_tables(PATIENTS, visits)
    expected = [["007", -2, 7], ["007", -1, 8], ["7", 3, 1], ["b", 1, 5]]
    assert cohort.visits.iloc[:, :3].to_numpy().tolist() == expected
    assert cohort.visits["grade"].cat.codes.tolist()[1] == -1
    assert sorted(len(repair.rows) for repair in cohort.repairs) == [1, 1, 1, 2]
    assert visits.equals(before)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [2, -1, 5]}, "7 has a negative follow-up"),
        ({"time": [2, "soon", 5]}, "'soon'"),
        ({"status": [1, None, 0]}, "7 has no status"),
        ({"status": [1, 0.5, 0]}, "7 has a status other"),
        ({"id": ["a", "a", "b"]}, "a has two rows"),
        ({"entry": [0, 4, 1]}, "7 enters after their follow-up ends"),
        ({"entry": [0, -1, 1]}, "7 has a negative entry"),
        ({"entry": [0, None, 1]}, "7 has no entry time"),
        ({"sampling_weight": [1, -2, 1]}, "7 has a negative sampling weight"),
        ({"sampling_weight": [1, None, 1]}, "7 has no sampling weight"),
    ],
)
def test_a_faulty_patient_is_named(change, message):
    with pytest.raises(dp.DataError, match=message):
        dp.Cohort.from_tables(PATIENTS.assign(**change))


def test_ids_that_differ_in_type_between_tables_are_an_error_not_a_loss_of_visits():
    with pytest.raises(dp.DataError, match="7 where the patients have '007'"):
        dp.Cohort.from_tables(PATIENTS, pd.DataFrame({"id": [7], "time": [0], "m": [1]}))


def test_someone_censored_at_the_landmark_is_at_risk_and_someone_who_died_there_is_not():
    cohort = dp.Cohort.from_tables(PATIENTS)
    assert cohort.follow_up.at_risk(2.0).tolist() == [False, True, True]
    assert cohort.follow_up.at_risk(np.nextafter(3.0, 4)).tolist() == [False, True, True]
    assert cohort.follow_up.at_risk(3.001).tolist() == [False, False, True]


@given(
    st.lists(st.lists(st.integers(0, 9), unique=True, max_size=5), min_size=1, max_size=6),
    st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), max_size=6),
)
def test_a_history_holds_exactly_the_records_up_to_its_landmark(times, asked):
    flat = np.array([time for own in times for time in sorted(own)], dtype=float)
    records = Records(np.array([len(own) for own in times]), flat, flat * 2)
    rows = np.array([row % len(times) for row, _ in asked], dtype=int)
    landmarks = np.array([landmark for _, landmark in asked], dtype=float)
    known = records.until(rows, landmarks)
    expected = [
        [t for t in sorted(times[row]) if t <= s] for row, s in zip(rows, landmarks, strict=True)
    ]
    assert known.time.tolist() == [time for own in expected for time in own]
    assert known.total(known.value).tolist() == [2 * sum(own) for own in expected]
    assert known.last(known.time, -1).tolist() == [max(own, default=-1) for own in expected]


def test_folds_share_out_the_events(pbc):
    folds = deal_folds(pbc.content_order, 5, seed=1)
    assert np.ptp(np.bincount(folds[pbc.status == 2])) <= 2
    assert np.ptp(np.bincount(folds)) <= 1


def test_whole_weights_are_resampled_as_that_many_patients():
    counts = resample_weights(np.arange(2), np.array([30.0, 70]), 0, range(2000))
    assert (counts.sum(1) == 100).all()
    assert counts[:, 0].var() == pytest.approx(100 * 0.3 * 0.7, rel=0.1)
