import io
import logging
import threading
import time

import pytest

import dynpred_core as dp
from benchmarks.cohorts import write_registry
from dynpred_core.reading import Upload
from dynpred_core.review.changes import changes
from dynpred_core.ui import capacity, faults, fitting, saving, widgets
from dynpred_core.ui.memory import size_of
from dynpred_core.ui.upload.state import Pending
from dynpred_core.ui.visitors import Visitors
from dynpred_core.ui.workspace import STUDY, Workspace

COX = dp.Spec("cox", markers=["bili"])


@pytest.fixture
def workspace(pbc):
    made = Workspace()
    made.set_cohort(pbc, 3)
    return made


def finish(workspace, job):
    assert job.ended.wait(120)
    workspace.jobs.collect()
    return job


def fit(workspace, *specs, replicates=0):
    return finish(workspace, fitting.start_fitting(workspace, fitting.Request(specs, replicates)))


@pytest.mark.parametrize("ended_first", [False, True])
@pytest.mark.parametrize("change", ["cohort", "question", "clear"])
def test_a_result_never_reaches_a_changed_workspace(workspace, hf_action, change, ended_first):
    go, delivered = threading.Event(), []
    job = workspace.jobs.start("slow", "Slow", lambda job: go.wait(), delivered.append)
    if ended_first:
        go.set()
        job.ended.wait()
    {
        "cohort": lambda: workspace.set_cohort(hf_action),
        "question": lambda: workspace.set_question(1, 3),
        "clear": workspace.clear,
    }[change]()
    go.set()
    finish(workspace, job)
    assert delivered == [] and workspace.jobs.get("slow") is None


def test_a_study_outlasts_the_cohort_and_the_models_but_not_clearing(workspace, hf_action):
    go = threading.Event()
    job = workspace.jobs.start(STUDY, "Study", lambda job: go.wait())
    workspace.lab["journal"] = "so far"
    workspace.put_model("Cox", "a model")
    workspace.drop_models(["Cox"])
    workspace.set_question(1, 2)
    workspace.set_cohort(hf_action)
    assert not job.cancelled and workspace.lab == {"journal": "so far"}
    workspace.clear()
    go.set()
    assert job.cancelled and not workspace.lab


@pytest.mark.parametrize("change", ["clear", "set_cohort"])
def test_no_download_serves_data_that_was_cleared_or_replaced(workspace, pbc, monkeypatch, change):
    monkeypatch.setattr(widgets, "current", lambda: workspace)
    contents = widgets.while_open(lambda: b"patients")
    assert contents() == b"patients"
    workspace.clear() if change == "clear" else workspace.set_cohort(pbc)
    with pytest.raises(dp.DataError, match="cleared or replaced"):
        contents()


def test_cancelling_stops_the_work_and_keeps_what_had_arrived(workspace):
    started, delivered = threading.Event(), []

    def endless(job):
        job.deliver(lambda: delivered.append("first"))
        started.set()
        while True:
            job.progress(0.5, "Working")
            time.sleep(0.001)

    job = workspace.jobs.start("endless", "Endless", endless, delivered.append)
    started.wait()
    job.cancel()
    finish(workspace, job)
    assert delivered == ["first"] and not job.running and job.error is None


def test_a_fault_is_logged_and_shown_without_its_text(workspace, caplog):
    name = "Jane " + "Roe"
    with caplog.at_level(logging.ERROR):
        job = finish(workspace, workspace.jobs.start("bad", "Bad", lambda job: float(name)))
    assert job.error == faults.UNEXPECTED
    assert "ValueError" in caplog.text and "test_workspace" in caplog.text
    assert name not in caplog.text


def test_a_workspace_holds_few_jobs_and_few_results(workspace):
    go = threading.Event()
    for number in range(capacity.JOBS_A_WORKSPACE):
        workspace.jobs.start(str(number), "Waiting", lambda job: go.wait())
    with pytest.raises(dp.DataError, match="running already"):
        workspace.jobs.start("more", "Waiting", lambda job: None)
    go.set()
    for number in range(capacity.CACHED_RESULTS + 1):
        workspace.cached(number, lambda: "old")
    assert [workspace.cached(number, lambda: "new") for number in (1, 0)] == ["old", "new"]


def test_a_full_server_refuses_newcomers_until_idle_work_expires(monkeypatch, pbc, hf_action):
    monkeypatch.setattr(capacity, "WORKSPACES", 1)
    visitors = Visitors()
    first = visitors.workspace("first")
    first.set_cohort(pbc)
    with pytest.raises(dp.DataError, match="DYNPRED_WORKSPACES"):
        visitors.workspace("second").set_cohort(pbc)
    monkeypatch.setattr(capacity, "DATA_MEGABYTES", 0)
    with pytest.raises(dp.DataError, match="no room"):
        first.set_cohort(hf_action)
    assert visitors.workspace("first").cohort is pbc
    visitors.expire(time.time() + capacity.IDLE_MINUTES * 60 + 1)
    assert first.cohort is None and visitors.workspace("first") is not first


def test_models_results_and_uploads_count_towards_a_full_server(monkeypatch, pbc, tmp_path):
    visitors = Visitors()
    first, second = visitors.workspace("first"), visitors.workspace("second")
    first.set_cohort(pbc, 3)
    bare = size_of(first)
    fit(first, COX, replicates=50)
    fitted, model = size_of(first), first.models["Baseline Cox"]
    assert fitted > bare + model.replicates.nbytes
    first.validation = dp.validate({"Cox": COX}, pbc, [1], 3, folds=2)
    held = size_of(first)
    assert held > fitted + first.validation.predictions.memory_usage().sum()

    monkeypatch.setattr(capacity, "DATA_MEGABYTES", (held + size_of(second) + 10_000) / 1e6)
    first.kept["upload"] = Pending("", Upload(*write_registry(99, 0, tmp_path)), None, {})
    with pytest.raises(dp.DataError, match="no room"):
        second.jobs.start("more", "More", lambda job: None)
    del first.kept["upload"]
    second.jobs.start("more", "More", lambda job: None)


def test_one_failed_fit_leaves_the_others_and_their_bands(workspace):
    fit(workspace, COX, dp.Spec("landmark", markers=["absent"]), replicates=10)
    assert list(workspace.models) == ["Baseline Cox"]
    assert fitting.resamples(workspace.models["Baseline Cox"]) == 10
    assert "absent" in workspace.problems["Landmark"]


def test_only_a_changed_model_is_refitted_and_its_validation_goes(workspace):
    fit(workspace, COX)
    first, workspace.validation = workspace.models["Baseline Cox"], "of the first"
    fit(workspace, COX)
    assert workspace.models["Baseline Cox"] is first and workspace.validation
    fit(workspace, dp.Spec("cox", markers=["albumin"]))
    assert workspace.models["Baseline Cox"] is not first and workspace.validation is None


def test_a_project_keeps_the_causes_that_were_censored(workspace):
    workspace.set_question(1, 2, censor_others=True)
    fit(workspace, COX)
    file, reopened = io.BytesIO(), Workspace()
    dp.save(saving.project_of(workspace, workspace.cohort), file)
    saving.open_project(reopened, dp.load(file))
    assert reopened.question == (1, 2, True) and reopened.cause is None
    assert (set(reopened.cohort.status), set(reopened.source.status)) == ({0, 1}, {0, 1, 2})
    assert list(reopened.models) == ["Baseline Cox"]


def test_a_project_keeps_its_typed_in_patients(workspace, pbc, hf_action):
    case = dp.Case.new(pbc, 0.5).with_covariates({"sex": "male"}).with_visit(-1, {"stage": "III"})
    workspace.set_typed({"Bed 4": case.with_event(2)})
    workspace.set_question(1, 2, censor_others=True)
    file, reopened = io.BytesIO(), Workspace()
    dp.save(saving.project_of(workspace, workspace.cohort), file)
    saving.open_project(reopened, dp.load(file))
    assert changes(case, reopened.typed["Bed 4"]) == ["Event at 2 years added"]
    with pytest.raises(dp.DataError, match="project's own cohort"):
        dp.save(dp.Project(hf_action, typed={"Bed 4": case}), file)


def test_a_saved_model_outlasts_a_change_of_question(workspace, pbc):
    saving.add_model(workspace, pbc, model := COX.fit(pbc))
    fitting.ask(workspace, 1, 2, False)
    assert [*workspace.models] == ["Baseline Cox (saved)"]
    fitting.ask(workspace, 1, 2, True)
    assert not workspace.models and "transplant" in workspace.aside["Baseline Cox (saved)"][1]
    fitting.ask(workspace, None, 3, False)
    assert workspace.models["Baseline Cox (saved)"].aic == model.aic and not workspace.aside


def test_a_saved_model_must_suit_the_columns_and_the_outcome(pbc, hf_action):
    both, death = COX.fit(pbc), COX.fit(pbc.censor([2]))
    assert saving.check_model(both, pbc, 2) is None
    with pytest.raises(dp.DataError, match="here transplant counts as an event"):
        saving.check_model(death, pbc, None)
    with pytest.raises(dp.DataError, match="no risk for transplant"):
        saving.check_model(death, pbc, 2)
    with pytest.raises(dp.DataError, match="'age'"):
        saving.check_model(both, hf_action, None)
