"""A fall that everyone's marker makes after entry says nothing about anyone's risk."""

import io

import numpy as np
import pytest

import dynpred_core as dp
from dynpred_core.models.kinds.backward.likelihood import MarkerLikelihood


def fall(time):
    return 3 * np.exp(-time / 0.8)


@pytest.fixture(scope="module", params=["joint", "backward"])
def fits(request):
    """Fits to a cohort of the model's own design, as it is and with the fall added."""
    kind = request.param
    plain = dp.simulate_cohort("marker" if kind == "joint" else kind, n=300, seed=3).cohort
    visits = plain.visits.assign(marker=plain.visits["marker"] + fall(plain.visits["time"]))
    treated = dp.Cohort.from_tables(plain.patients, visits, description=plain.description)
    return dp.fit(kind, plain), plain, dp.fit(kind, treated), treated


def test_the_fall_is_found_and_leaves_the_risks_alone(fits):
    before, plain, after, treated = fits
    assert "early excess" not in before.summary()["term"].tolist()
    excess = after.summary().set_index(["part", "term"]).loc["marker", "early excess"]
    assert excess["estimate"] == pytest.approx(3, abs=0.4)
    assert any("starts above its later trend" in note for note in after.notes)
    for landmark in (0, 1, 3):
        wanted = before.predict(plain, landmark, window=2)["risk"]
        assert (after.predict(treated, landmark, window=2)["risk"] - wanted).abs().mean() < 0.01


def test_forecasts_twins_and_fitted_paths_follow_the_fall(fits):
    before, plain, after, treated = fits
    times, first = np.array([0.2, 1.0, 3.0]), plain.ids[:1]
    old, new = (
        model.forecast(cohort.subset(first), 0, times).query("marker == 'marker'")["median"]
        for model, cohort in ((before, plain), (after, treated))
    )
    assert (new - old).to_numpy() == pytest.approx(fall(times), abs=0.2)
    twins = after.simulate(treated.subset(first), 0, times, draws=4000, seed=1)
    assert twins.groupby("time")["marker"].median().to_numpy() == pytest.approx(new, abs=0.07)
    assert after.fitted_markers(treated)["residual"].std() == pytest.approx(1, abs=0.1)


def test_the_scores_are_derivatives(fits):
    *_, model, cohort = fits
    sample = model.design.sample(cohort.subset(cohort.ids[:20]), np.ones(20))
    if model.about.kind == "joint":
        likelihood, point = model.likelihood(sample), model.parameters
    else:
        point, first_stage = np.split(model.parameters, [model.marker_model.blocks.size])
        likelihood = MarkerLikelihood.of(model.marker_model, sample, 1)
        likelihood = likelihood.given(model.outcomes, first_stage).converged_at(point)
    step = 1e-5 * np.eye(len(point))[-1]
    difference = likelihood(point + step)[0] - likelihood(point - step)[0]
    assert likelihood(point)[1][:, -1] == pytest.approx(difference / 2e-5, abs=0.01)


def test_it_is_saved(fits):
    *_, model, cohort = fits
    dp.save(model, file := io.BytesIO())
    file.seek(0)
    assert dp.load(file).predict(cohort, 1, window=2).equals(model.predict(cohort, 1, window=2))
