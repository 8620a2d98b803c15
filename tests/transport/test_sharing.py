import io
import zipfile

import numpy as np
import pytest

import dynpred_core as dp
from tests.transport.sites import site


def event_times_in_the_file(model, cohort):
    dp.save(model, file := io.BytesIO())
    with zipfile.ZipFile(file) as archive:
        arrays = [np.load(archive.open(k)).ravel() for k in archive.namelist() if ".npy" in k]
    times = cohort.time[cohort.status > 0] / model.design.time_scale
    return np.isin(times.round(12), np.concatenate(arrays).round(12)).mean()


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("cox", {}),
        ("landmark_frailty", {"window": 2}),
        ("ensemble", {"members": ["cox", "landmark"], "mix": [0.5, 0.5], "window": 2}),
    ],
)
def test_a_coarsened_model_drops_the_event_times_and_keeps_its_risks_at_round_times(kind, options):
    cohort = site(250, 1)
    model = dp.fit(kind, cohort, **options)
    shared = model.coarsened()
    assert event_times_in_the_file(model, cohort) > 0.9
    assert event_times_in_the_file(shared, cohort) < 0.05
    for landmark, tolerance in ((0, 1e-9), (1.5, 1e-9), (1.234, 0.03)):
        exact, rounded = (k.predict(cohort, landmark, window=[1, 2]) for k in (model, shared))
        for column in ("risk", "risk_2"):
            assert rounded[column].to_numpy() == pytest.approx(exact[column], abs=tolerance)


@pytest.mark.parametrize("kind", ["backward", "copula"])
def test_the_two_stage_kinds_drop_their_event_times_too(kind):
    cohort = dp.simulate_cohort("marker", 200).cohort
    model = dp.fit(kind, cohort, baseline="cox")
    shared = model.coarsened()
    assert event_times_in_the_file(model, cohort) > 0.9
    assert event_times_in_the_file(shared, cohort) < 0.05
    exact, rounded = (k.predict(cohort, 1, window=[1, 2])["risk"] for k in (model, shared))
    assert rounded.to_numpy() == pytest.approx(exact, abs=0.01)
