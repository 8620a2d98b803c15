import io
from dataclasses import replace
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import dynpred_core as dp
from dynpred_core.evaluation import default_landmarks, default_window, with_baseline
from dynpred_core.evaluation.splits import Scheme
from tests import reference

COX = {"Cox": dp.Spec("cox")}
QUICK = {"horizons": (), "subgroups": ()}


def cohort_of(n=300, seed=0, effect=1.0, rate=0.15, noise=0, **columns):
    random = np.random.default_rng(seed)
    x = random.normal(size=n)
    event = random.exponential(1 / (rate * np.exp(effect * x)))
    censoring = random.uniform(1, 10, n)
    patients = {"id": np.arange(n), "time": np.minimum(event, censoring), "x": x}
    patients |= {"status": (event <= censoring) * 1} | columns
    patients |= {f"noise{at}": random.normal(size=n) for at in range(noise)}
    return dp.Cohort.from_tables(pd.DataFrame(patients))


def changed(cohort, unit="years", causes=None, **columns):
    described = dp.Description(causes=causes or {})
    return dp.Cohort.from_tables(cohort.patients.assign(**columns), None, None, unit, described)


def cells(result, metric="auc", table="metrics"):
    return getattr(result, table).query(f"metric == '{metric}'")


def test_a_spec_with_weights_is_fitted_with_them_in_each_fold():
    cohort = cohort_of()
    weights = pd.Series(1 + 2.0 * cohort.status, cohort.ids)
    spec, folds = dp.Spec("cox", weights=weights), pd.Series(cohort.ids % 2, cohort.ids)
    held = dp.validate({"Cox": spec}, cohort, [1], 2, folds, **QUICK).predictions.query("fold == 1")
    model = dp.fit("cox", cohort.where(folds.to_numpy() == 1), weights=weights)
    by_hand = model.predict(cohort.subset(held["id"]), 1, window=2)
    assert held["risk"].to_numpy() == pytest.approx(by_hand["risk"])
    with pytest.raises(dp.DataError, match=r"members\[0\].weights"):
        dp.Spec("ensemble", members=[spec])


@pytest.fixture(scope="module")
def on_pbc(pbc):
    return dp.validate(with_baseline({"Landmark": dp.Spec("landmark")}), pbc)


def test_cross_validated_landmark_models_match_r():
    cohort = reference.pbc2()
    common = {"variant": "stratified", "landmarks": np.arange(0, 6.1, 0.5), "ridge": 0}
    common |= {"transform": {"serBilir": "log", "albumin": "none"}}
    models = {
        "landmark_b": dp.Spec("landmark", markers=["serBilir", "albumin"], **common),
        "landmark_bili_only": dp.Spec("landmark", markers=["serBilir"], **common),
    }
    folds = pd.Series((cohort.ids - 1) % 5, index=cohort.ids)
    result = dp.validate(models, cohort, [2, 4, 6], 3, folds, **QUICK)
    found = result.metrics.set_index(["model", "landmark", "metric"])
    for expected, flow in zip(
        reference.expected("cv_pbc2")["scores"], result.flow.itertuples(), strict=True
    ):
        assert (flow.scored, flow.events) == (expected["n_at_risk"], expected["deaths_in_window"])
        for name in models:
            for metric in ("auc", "brier", "ipa"):
                cell, theirs = found.loc[name, expected["landmark"], metric], expected[name]
                assert cell["estimate"] == pytest.approx(theirs[metric], abs=1e-6)
                assert cell["se"] == pytest.approx(theirs.get(f"{metric}_se", cell["se"]), rel=0.01)


def test_the_defaults_answer_a_round_question_in_full(on_pbc):
    assert (on_pbc.landmarks, on_pbc.window) == ((2, 4, 6, 8), 3)
    assert not on_pbc.metrics.duplicated(["model", "landmark", "metric"]).any()
    assert on_pbc.metrics[["estimate", "lower", "upper"]].notna().all(axis=None)
    assert set(on_pbc.by_horizon["horizon"]) == {1, 2, 3}
    groups = cells(on_pbc, table="by_subgroup").groupby(["model", "landmark", "covariate"])
    assert set(groups["patients"].sum()) == set(on_pbc.flow["scored"])
    ends = on_pbc.flow[["events", "competing", "censored", "event_free"]].sum(axis=1)
    assert (ends == on_pbc.flow["at_risk"]).all()


def test_the_tables_follow_from_the_predictions(on_pbc, pbc):
    scores = {}
    for name, rows in on_pbc.predictions.query("landmark == 4").groupby("model"):
        at = pbc.rows_of(rows["id"])
        scores[name] = dp.score(pbc.time[at] - 4, pbc.status[at], rows["risk"], 3, cause=None)
    found = cells(on_pbc).query("landmark == 4").set_index("model")
    assert found["estimate"].to_dict() == pytest.approx({k: s.auc for k, s in scores.items()})
    gap = cells(on_pbc, table="differences").query("landmark == 4 and model == 'Landmark'")
    paired = scores["Landmark"].cell("auc").minus(scores["Baseline Cox"].cell("auc"))
    assert gap[["estimate", "se"]].values[0] == pytest.approx([paired.value, paired.se])
    means = cells(on_pbc).groupby("model", sort=False)["estimate"].mean()
    assert cells(on_pbc, table="overall")["estimate"].tolist() == pytest.approx(means.tolist())


def test_the_verdict_prefers_the_dynamic_model_on_pbc(on_pbc):
    found = dp.verdict(on_pbc)
    assert (found.model, found.tone) == ("Landmark", "good")
    assert "more accurate than Baseline Cox" in str(found)


def test_a_result_survives_saving(on_pbc, pbc):
    buffer = io.BytesIO()
    dp.save(dp.Project(pbc, {}, on_pbc), buffer)
    loaded = dp.load(io.BytesIO(buffer.getvalue())).validation
    assert dp.verdict(loaded) == dp.verdict(on_pbc)
    pd.testing.assert_frame_equal(loaded.roc, on_pbc.roc)


def test_noise_looks_good_in_sample_and_not_held_out():
    cohort = cohort_of(400, effect=0, noise=40)
    spec = dp.Spec("cox", covariates=cohort.covariates, ridge=0)
    risk = spec.fit(cohort).predict(cohort, 0, window=3)["risk"]
    assert dp.score(cohort.time, cohort.status, risk, 3).cell("auc").interval[0] > 0.57
    result = dp.validate({"Noise": spec}, cohort, [0], 3, **QUICK)
    assert cells(result)["estimate"].item() == pytest.approx(0.5, abs=0.07)
    assert dp.verdict(result).tone == "poor"


def test_a_patients_own_outcome_never_reaches_their_prediction():
    cohort = cohort_of()
    folds = pd.Series(cohort.ids % 3, index=cohort.ids)
    flipped = changed(cohort, status=np.where(folds == 0, 1 - cohort.status, cohort.status))
    before, after = (
        dp.validate(COX, each, [0], 3, folds, **QUICK).predictions for each in (cohort, flipped)
    )
    assert ((before["risk"] == after["risk"]) == (before["fold"] == 1)).all()


@pytest.mark.parametrize("scheme", [{"folds": 3}, {"splits": 3}])
def test_results_depend_on_the_seed_and_not_on_ids_or_order(scheme):
    cohort = cohort_of()
    shuffled = cohort.patients.sample(frac=1, random_state=1).assign(id=list(map(str, range(300))))
    first, relabelled, reseeded = (
        dp.validate(COX, each, [1], 3, seed=seed, **scheme, **QUICK).metrics["estimate"].tolist()
        for each, seed in ((cohort, 1), (dp.Cohort.from_tables(shuffled), 1), (cohort, 2))
    )
    assert relabelled == pytest.approx(first)
    assert reseeded != pytest.approx(first)


def test_more_splits_do_not_narrow_the_interval_past_the_cohorts_own():
    cohort = cohort_of()
    folds = dp.validate(COX, cohort, [1], 3, **QUICK)
    splits = dp.validate(COX, cohort, [1], 3, splits=25, **QUICK)
    assert cells(splits)["se"].item() == pytest.approx(cells(folds)["se"].item(), rel=0.1)


def test_an_external_cohort_may_count_in_other_units():
    training, test = cohort_of(), cohort_of(seed=1)
    in_days = changed(test, "days", time=test.time * 365.25)
    models = COX | {"Fitted": dp.fit("cox", training)}
    results = [
        dp.validate(models, training, [1], 3, test=each, **QUICK) for each in (test, in_days)
    ]
    alone = dp.validate({"Fitted": models["Fitted"]}, in_days, [365.25], 3 * 365.25, **QUICK)
    risk = models["Fitted"].predict(test, 1, window=3)
    at = test.rows_of(risk["id"])
    expected = dp.score(test.time[at], test.status[at], risk["risk"], 4).brier
    for result in (*results, alone):
        assert cells(result, "brier")["estimate"].to_numpy() == pytest.approx(expected)


def test_an_external_cohort_may_number_the_causes_differently():
    def with_causes(seed):
        cohort = cohort_of(seed=seed)
        status = cohort.status * (1 + (cohort.ids % 3 == 0))
        return changed(cohort, causes={1: "death", 2: "transplant"}, status=status)

    training, test = with_causes(0), with_causes(1)
    swapped = changed(test, causes={2: "death", 1: "transplant"}, status=-test.status % 3)
    same, other = (
        dp.validate(COX, training, [1], 3, cause=1, test=each, **QUICK) for each in (test, swapped)
    )
    pd.testing.assert_frame_equal(same.metrics, other.metrics)
    expected = dp.fit("cox", training).predict(test, 1, window=3)["risk_1"]
    assert same.predictions["risk"].tolist() == pytest.approx(expected.tolist())
    assert same.flow["competing"].item() > 0


def test_a_doubled_hazard_elsewhere_is_named_in_the_verdict():
    result = dp.validate(COX, cohort_of(1000), [1], 3, test=cohort_of(1000, 1, rate=0.3), **QUICK)
    found = dp.verdict(result)
    assert "miscalibrated" in found.headline
    assert "too low" in str(found)


def test_a_reversed_ranking_is_called_so():
    result = dp.validate(COX, cohort_of(), [1], 3, test=cohort_of(seed=1, effect=-1), **QUICK)
    found = dp.verdict(result)
    assert "the ranking is reversed" in found.headline
    assert "coded the same way round" in found.findings[0]
    assert "too extreme" not in str(found)
    within_one_cohort = replace(result, external=False, schemes=dict.fromkeys(COX, "5 folds"))
    assert "coded" not in str(dp.verdict(within_one_cohort))


def test_a_cohort_with_no_later_records_is_scored_from_entry():
    assert default_landmarks(dp.example("gbsg"), 2)[0] == 0
    assert default_landmarks(dp.example("rotterdam"), 2)[0] > 0


def test_a_trial_that_closes_on_its_last_day_is_scored_to_that_day():
    cohort = cohort_of()
    closed = changed(cohort, time=cohort.time.clip(max=4), status=cohort.status * (cohort.time < 4))
    on, before = (dp.validate(COX, closed, [1], window, **QUICK) for window in (3, 3 - 1e-6))
    pd.testing.assert_frame_equal(on.metrics, before.metrics, atol=1e-4)
    assert on.flow["event_free"].item() == (cohort.time >= 4).sum()
    assert default_landmarks(closed, 3)[-1] == 1


def test_patients_with_no_marker_value_by_the_landmark_are_counted():
    patients = cohort_of().patients
    visits = pd.DataFrame({"id": range(200), "time": np.arange(200) % 2, "m": np.arange(200) % 7})
    cohort = dp.Cohort.from_tables(patients, visits)
    result = dp.validate(COX, cohort, [0, 1], 3, **QUICK)
    assert result.flow["unmeasured"].tolist() == [200, (cohort.time[200:] > 1).sum()]
    assert "200 of 300 patients had no marker value" in str(dp.verdict(result))


def test_training_patients_are_never_passed_off_as_held_out():
    cohort = cohort_of()
    in_days = changed(cohort, "days", time=cohort.time * 365.25, id=cohort.ids + 1000)
    for weights in (None, 1 + cohort.ids % 2):
        with pytest.raises(dp.DataError, match="these very patients"):
            dp.validate({"Fitted": dp.fit("cox", cohort, weights=weights)}, in_days)
    others = cohort_of(100, seed=1).patients
    mixed = dp.Cohort.from_tables(pd.concat([others, cohort.patients[200:]]).assign(id=range(200)))
    for test in (in_days, cohort.subset(range(100)), in_days.subset(range(1000, 1100)), mixed):
        with pytest.raises(dp.DataError, match="not held out"):
            dp.validate(COX, cohort, test=test)


@pytest.mark.parametrize("n", [40, 100, 1000])
@pytest.mark.parametrize("steps_a_year", [1, 12, 52, 365])
def test_coarse_records_that_agree_by_chance_are_not_taken_for_repeats(n, steps_a_year):
    def coarse(seed):
        cohort = cohort_of(n, seed)
        time = np.ceil(cohort.time * steps_a_year) / steps_a_year
        return changed(cohort, time=time, x=(cohort.patients["x"] > 0) * 1)

    cohorts = [coarse(seed) for seed in range(4)]
    models = {cohort: dp.fit("cox", cohort) for cohort in cohorts}
    for training, test in permutations(cohorts, 2):
        assert not models[training].training.saw(test, models[training].design)
        assert Scheme.of(training, test, True, 5, None, 0.3, 0).name == "external validation"


def in_rounded_months(cohort, rounding=np.round):
    patients, visits, events = (
        table.assign(time=rounding(12 * table["time"]), id=table["id"] + 5_000)
        for table in (cohort.patients, cohort.visits, cohort.events)
    )
    return dp.Cohort.from_tables(patients, visits, events, "months", cohort.description)


@pytest.mark.parametrize("rounding", [np.round, np.floor, np.ceil])
@pytest.mark.parametrize("name", ["pbc", "hf_action"])
def test_nor_are_they_when_exported_again_in_whole_months(name, rounding, request):
    cohort = request.getfixturevalue(name)
    again, model = in_rounded_months(cohort, rounding), dp.fit("cox", cohort)
    with pytest.raises(dp.DataError, match="not held out"):
        dp.validate(COX, cohort, test=again)
    older = replace(model, training=replace(model.training, fingerprint=None))
    for each in (model, older):
        with pytest.raises(dp.DataError, match="these very patients"):
            dp.validate({"Saved": each}, again)


def test_a_saved_model_recognises_a_part_of_its_patients_and_not_the_rest(pbc):
    first = pbc.ids % 3 > 0
    model = dp.fit("cox", pbc.where(first))
    for repeated in (pbc, pbc.where(first & (pbc.ids > 50))):
        assert model.training.saw(in_rounded_months(repeated), model.design)
    assert not model.training.saw(in_rounded_months(pbc.where(~first)), model.design)


def test_an_outcome_under_another_name_is_pointed_out():
    test = changed(cohort_of(seed=1), causes={1: "relapse"})
    result = dp.validate(COX, changed(cohort_of(), causes={1: "death"}), [1], 3, test=test, **QUICK)
    assert "records death; here the outcome is relapse" in str(dp.verdict(result))


def test_rmspe_is_small_for_the_right_model_and_large_without_its_predictor():
    cohort = cohort_of(1500)
    rate = pd.Series(0.15 * np.exp(cohort.patients["x"].to_numpy()), index=cohort.ids)
    models = COX | {"Empty": dp.Spec("cox", covariates=[])}
    result = dp.validate(models, cohort, [1], 3, truth=lambda s, w: 1 - np.exp(-rate * w), **QUICK)
    right, empty = cells(result, "rmspe")["estimate"]
    assert right < 0.04 < 0.15 < empty


def test_late_landmarks_are_marked_and_the_rest_stands():
    cohort = cohort_of()
    last = cohort.time.max()
    models = COX | {"Landmark": dp.Spec("landmark")}
    result = dp.validate(models, cohort, [1, last - 3, 50], 3, folds=2, subgroups=())
    found = cells(result).set_index(["landmark", "model"])
    assert found.loc[1, "estimate"].notna().all()
    assert found.loc[last - 3, "note"].str.contains("Too few patients are followed").all()
    assert found.loc[50, "note"].str.contains("Nobody is still followed").all()
    assert cells(result, table="overall")["landmarks"].tolist() == [1, 1]


def test_too_few_events_are_marked():
    result = dp.validate(COX, cohort_of(), [1], 0.01, **QUICK)
    assert result.metrics["estimate"].isna().all()
    assert "Too few events" in str(dp.verdict(result))


def test_a_model_that_fails_in_one_fold_is_marked_and_the_rest_stands():
    cohort = cohort_of()
    folds = pd.Series(cohort.ids % 3, index=cohort.ids)
    # Only the first fold keeps this column from separating the outcomes.
    leak = np.where(folds == 0, 1 - cohort.status, cohort.status)
    models = {
        "Fragile": dp.Spec("cox", covariates=["leak"], ridge=0),
        "Sound": dp.Spec("cox", covariates=["x"]),
    }
    result = dp.validate(models, changed(cohort, leak=leak), [1], 3, folds, **QUICK)
    fragile, sound = cells(result).itertuples()
    assert np.isnan(fragile.estimate)
    assert "In 1 of 3 folds" in fragile.note
    assert sound.estimate > 0.7
    assert dp.verdict(result).model == "Sound"


def test_a_rare_unseen_category_leaves_out_one_patient_for_every_model():
    site = np.where(np.arange(300) == 7, "rare", np.array(["north", "south"])[np.arange(300) % 2])
    models = COX | {"No site": dp.Spec("cox", covariates=["x"])}
    result = dp.validate(models, cohort_of(site=site), [0], 3, **QUICK)
    assert result.flow[["at_risk", "scored"]].values.tolist() == [[300, 299]]
    assert cells(result)["note"].str.contains("1 of 300 patients.*site").all()
    assert cells(result)["estimate"].notna().all()


def test_a_recoded_category_is_refused_by_name():
    training = cohort_of(sex=["female", "male"] * 150)
    result = dp.validate(COX, training, [0], 3, test=cohort_of(seed=1, sex=["F", "M"] * 150))
    assert cells(result)["note"].str.contains("'sex' has the value 'F'").all()


def test_a_model_that_pools_causes_cannot_be_scored_on_one(pbc):
    models = {"Copula": dp.Spec("copula", covariates=[])}
    result = dp.validate(models, pbc, [2], 3, folds=2, cause=1, **QUICK)
    assert cells(result)["note"].str.contains("does not separate").all()


def test_defaults_stay_within_a_saved_models_range():
    model = dp.fit("landmark", cohort_of(), window=1, landmarks=[0.7, 1.9], variant="stratified")
    test = cohort_of(600, seed=1)
    assert default_window(test, [model]) == pytest.approx(1)
    assert default_landmarks(test, 1, fitted=[model]) == pytest.approx((0.7, 1.9))


def test_progress_rises_and_can_cancel():
    seen = []
    dp.validate(COX, cohort_of(), [1], 3, progress=lambda part, _: seen.append(part), **QUICK)
    assert seen == sorted(seen)
    assert seen[-1] == 1

    def cancel(part, _):
        if part > 0.3:
            raise dp.Cancelled

    with pytest.raises(dp.Cancelled):
        dp.validate(COX, cohort_of(), progress=cancel)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"models": {}}, "by name"),
        ({"models": {"Cox": "cox"}}, "by name"),
        ({"folds": 1}, "from 2 to"),
        ({"folds": pd.Series([0, 1])}, "one label for each patient"),
        ({"window": 0}, "above zero"),
        ({"window": [1, 2]}, "one window"),
        ({"landmarks": []}, "one or more"),
        ({"landmarks": ["soon"]}, "must be a number"),
        ({"horizons": [99]}, "up to the window"),
        ({"cause": 2}, "no cause 2"),
        ({"subgroups": ["sex"]}, "Choose from: x"),
        ({"splits": 0}, "at least 1"),
        ({"seed": -1}, "seed"),
    ],
)
def test_bad_requests_are_named(change, message):
    with pytest.raises(dp.DataError, match=message):
        dp.validate(**{"models": COX, "cohort": cohort_of(50)} | change)


def test_forecast_coverage_is_the_share_inside_the_models_own_bands():
    cohort = reference.pbc2(markers=["serBilir"])
    training, test = cohort.where(cohort.ids > 40), cohort.where(cohort.ids <= 40)
    model = dp.fit("joint", training)
    found = dp.validate({"Joint": model}, test, [2], 3, **QUICK).coverage.set_index("band")
    inside = []
    for id, visits in test.visits.query("2 < time <= 5").groupby("id"):
        bands = model.forecast(test.subset([id]), 2, visits["time"].to_numpy())
        values = visits["serBilir"].to_numpy()
        inside += ((bands["lower"] <= values) & (values <= bands["upper"])).tolist()
    assert found.loc[0.95, ["values", "estimate"]].tolist() == pytest.approx(
        [len(inside), np.mean(inside)]
    )
    assert found["estimate"].is_monotonic_increasing


def test_cancelling_stops_a_fold_in_the_middle_of_its_fit():
    fractions = []

    def cancel_soon(fraction, message):
        fractions.append(fraction)
        if fraction > 0:
            raise dp.Cancelled

    cohort = dp.simulate_cohort("marker", 150).cohort
    with pytest.raises(dp.Cancelled):
        dp.validate({"Joint": dp.Spec("joint")}, cohort, [1], 3, folds=2, progress=cancel_soon)
    assert fractions[-1] < 0.4  # the first of two folds ends at 0.425
