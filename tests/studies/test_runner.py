"""The study runner against direct computation and known truth, and resuming."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.cli import main
from dynpred_core.simulation.designs import SimulatedCohort
from dynpred_core.studies import PRESETS, Journal, Study, preset, run_study, runner, wording

COX = {"Cox": dp.Spec("cox", covariates=["x"], markers=[], ridge=0)}
SMALL = Study("marker", COX, (0, 2), window=3).changed(data_sets=3, n=80, test_size=60)


def cell(table, measure, **keys):
    chosen = table[(table[[*keys, "measure"]] == [*keys.values(), measure]).all(axis=1)]
    assert len(chosen) == 1
    return chosen.iloc[0]


@pytest.fixture
def trials_run(monkeypatch):
    numbers, run_trial = [], runner.run_trial

    def counted(study, scenario, number, large):
        numbers.append(number)
        return run_trial(study, scenario, number, large)

    monkeypatch.setattr(runner, "run_trial", counted)
    return numbers


def test_means_and_their_errors_match_a_loop_by_hand():
    design, rows = SMALL.scenarios[0].design, []
    for number in (1, 2, 3):
        model = COX["Cox"].fit(design.draw(80, np.random.default_rng([0, number, 1])))
        test = SimulatedCohort(design.draw(60, np.random.default_rng([0, number, 2])), design)
        for landmark in (0, 2):
            truth = test.true_risk(landmark, 3)
            risk = model.predict(test.cohort, landmark, window=3).set_index("id")["risk"]
            free = test.cohort.subset(truth.index)
            own, best = (dp.score(free.time, free.status, r, landmark + 3) for r in (risk, truth))
            rmspe, error = ((risk - truth) ** 2).mean() ** 0.5, model.summary()["estimate"][0] - 0.5
            rows.append((number, own.auc, own.brier - best.brier, rmspe, error, error**2))
    names = ["number", "auc", "brier_gap", "rmspe", "bias", "mse"]
    by_hand, result = pd.DataFrame(rows, columns=names).groupby("number").mean(), run_study(SMALL)
    for name, values in by_hand.items():
        table = result.parameters if name in ("bias", "mse") else result.overall
        found = cell(table, name, model="Cox")
        assert found["estimate"] == pytest.approx(values.mean())
        assert found["mc_se"] == pytest.approx(np.std(values, ddof=1) / np.sqrt(3))


def test_a_true_model_is_covered_and_a_wrong_one_only_beside_a_large_fit():
    study = replace(SMALL, landmarks=(2,)).changed(n=200, test_size=20, association=[0, 1.5])
    result = run_study(study, data_sets=25, replicates=40, large_cohort=5000)
    true, wrong = ({"scenario": f"association={a}", "model": "Cox"} for a in (0, 1.5))
    assert cell(result.overall, "band_coverage", **true)["estimate"] > 0.85
    assert cell(result.parameters, "coverage", **true)["estimate"] > 0.85
    assert cell(result.overall, "band_coverage", **wrong)["estimate"] < 0.5
    assert cell(result.overall, "large_fit_coverage", **wrong)["estimate"] > 0.85


def test_failed_fits_are_counted_and_explained():
    result = run_study(replace(SMALL, models=COX | {"JFM": dp.Spec("jfm")}))
    assert result.fits[["fitted", "failed"]].to_numpy().tolist() == [[3, 0], [0, 3]]
    assert "JFM" not in set(result.overall["model"])
    assert "failed in 3 of 3" in wording.failures(result)[0]
    assert "needs repeat events" in wording.failures(result)[0]


def test_a_study_in_which_nothing_can_be_scored_says_so():
    result = run_study(SMALL, censoring=0.01, n=3)
    assert wording.conclusion(result).startswith("Too few")
    assert wording.wide_table(result.parameters).empty


def test_the_conclusion_follows_the_run():
    models = COX | {"Landmark": dp.Spec("landmark")}
    assert "Landmark comes closest" in wording.conclusion(run_study(replace(SMALL, models=models)))
    twins = replace(SMALL, models=COX | {"Twin": COX["Cox"]})
    assert "cannot separate" in wording.conclusion(run_study(twins))


def test_an_interrupted_run_goes_on_and_can_be_extended(tmp_path, trials_run):
    def interrupt(fraction, message):
        if fraction > 0.5:
            raise dp.Cancelled

    path = tmp_path / "study.jsonl"
    with pytest.raises(dp.Cancelled):
        run_study(SMALL, resume=path, progress=interrupt)
    trials_run.clear()
    resumed = run_study(SMALL, resume=path, data_sets=4)
    assert trials_run == [3, 4]
    for name, table in run_study(SMALL, data_sets=4).tables().items():
        pd.testing.assert_frame_equal(resumed.tables()[name], table, check_exact=True)


@settings(max_examples=5, deadline=None, derandomize=True)
@given(share=st.floats(0, 1))
def test_a_file_cut_anywhere_after_its_heading_resumes(tmp_path_factory, share):
    path = tmp_path_factory.mktemp("cut") / "study.jsonl"
    whole, written = run_study(SMALL, resume=path), path.read_bytes()
    start = written.index(b"\n")
    path.write_bytes(written[: start + int(share * (len(written) - start))])
    pd.testing.assert_frame_equal(run_study(SMALL, resume=path).values, whole.values)
    assert len(Journal(SMALL, path).trials) == 3


@pytest.mark.parametrize(
    ("other", "named"),
    [
        (SMALL.changed(seed=1), "seed"),
        (SMALL.changed(noise=1), "scenarios"),
        (replace(SMALL, window=2), "windows"),
        (replace(SMALL, models={"Cox": dp.Spec("cox")}), "models"),
    ],
)
def test_results_from_other_settings_are_refused(tmp_path, other, named):
    path = tmp_path / "study.jsonl"
    Journal(SMALL, path)
    with pytest.raises(dp.DataError, match=named):
        run_study(other, resume=path)


@pytest.mark.parametrize("content", [b"id,time\n1,2\n", b'{"a": 1}', b"\xff\xfe\x00"])
def test_another_file_is_left_alone(tmp_path, content):
    (path := tmp_path / "other.jsonl").write_bytes(content)
    with pytest.raises(dp.DataError, match="does not hold"):
        run_study(SMALL, resume=path)
    assert path.read_bytes() == content


def test_lists_are_crossed_and_a_grid_reaches_the_models_that_have_one():
    study = preset("landmark").changed(n=[100, 400], grid=[4, 7])
    assert [each.label for each in study.scenarios] == [
        f"n={n}, grid={grid}" for n in (100, 400) for grid in (4, 7)
    ]
    assert study.specs(study.scenarios[0])["Landmark"].options.landmarks == (0, 2, 4, 6)


@pytest.mark.parametrize("name", PRESETS)
def test_every_preset_builds_its_models(name):
    study = preset(name)
    assert all(study.specs(each).keys() == study.models.keys() for each in study.scenarios)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"nois": 1}, "no setting 'nois'"),
        ({"noise": [1, -1]}, "noise must lie"),
        ({"n": []}, "at least one value"),
        ({"data_sets": 1}, "2 data sets"),
        ({"data_sets": 10**9}, "limit"),
        ({"large_cohort": 100}, "replicates"),
    ],
)
def test_bad_settings_are_refused_before_any_work(changes, message, trials_run):
    with pytest.raises(dp.DataError, match=message):
        run_study(SMALL, **changes)
    assert not trials_run


def test_the_command_writes_what_the_library_finds(tmp_path, capsys):
    out, kept = tmp_path / "study.xlsx", tmp_path / "study.jsonl"
    flags = "marker --data-sets 2 -m cox --set visit_rate=0.5,yearly --set test_size=50"
    with pytest.raises(SystemExit, match="0"):
        main(["study", *flags.split(), "--resume", str(kept), "-o", str(out)])
    study = replace(preset("marker"), models={"Baseline Cox": dp.Spec("cox")})
    expected = run_study(study, data_sets=2, visit_rate=[0.5, "yearly"], test_size=50, resume=kept)
    assert wording.conclusion(expected) in capsys.readouterr().out
    written = pd.read_excel(out, "overall", engine="calamine")
    np.testing.assert_allclose(written["estimate"], expected.overall["estimate"])


def test_every_presets_scenarios_have_names_of_their_own_in_words():
    assert wording.scenario_in_words("n=100, grid=12") == "100 patients, 12 landmarks"
    for name in PRESETS:
        labels = [each.label for each in preset(name).scenarios]
        names = set(map(wording.scenario_in_words, labels))
        assert len(names) == len(labels) and not {"=", "_"} & set("".join(names))
