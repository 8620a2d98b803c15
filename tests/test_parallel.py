"""The same numbers in one process, in two, and on a real Dask cluster that loses a worker."""

import os
import signal
import threading
import time
from functools import partial

import numpy as np
import psutil
import pytest
from distributed import LocalCluster

import dynpred_core as dp
from dynpred_core.parallel import cores, run_long_tasks, run_tasks
from dynpred_core.progress import silent
from dynpred_core.studies import Study, run_study

pytestmark = pytest.mark.xdist_group("workers")


def study(progress=silent):
    small = Study("marker", {"Landmark": dp.Spec("landmark")}, (1,), window=3)
    result = run_study(small, data_sets=8, n=100, test_size=50, replicates=30, progress=progress)
    return result.values["value"].to_numpy()


def everything():
    cohort = dp.simulate_cohort("marker", 150).cohort
    validation = dp.validate({"Landmark": dp.Spec("landmark")}, cohort, [1], 3)
    replicates = dp.fit("copula", cohort).bootstrap(cohort, 60).replicates
    mix = dp.fit("ensemble", cohort, members=["cox", "landmark", "copula"]).bootstrap(cohort, 20)
    upper = dp.worklist(mix, cohort, 0.5, intervals=None)["risk_upper"]
    return np.concatenate([study(), replicates.ravel(), validation.predictions["risk"], upper])


def processes():
    return set(run_tasks([os.getpid] * 4, silent, ""))


@pytest.fixture(scope="module")
def serial():
    return everything()


def local_cluster(workers, **settings):
    local = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs=local,
        **settings,
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as made:
        yield made


def beside(task, flag):
    """Two tasks, of which the first waits until a helper has begun the second."""

    def first(progress):
        while not flag.exists():
            time.sleep(0.05)
        progress(0.5, "Half done")
        return os.getpid()

    def second(_):
        flag.with_suffix(".new").write_text(str(os.getpid()))
        flag.with_suffix(".new").rename(flag)
        return task()

    return [first, second]


def test_two_processes_agree_with_one(serial, tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "HEAD_START", 0)
    with dp.workers(2):
        here, there = run_long_tasks(beside(os.getpid, tmp_path / "begun"), silent, "")
        assert here == os.getpid() != there
        np.testing.assert_allclose(everything(), serial, rtol=1e-10, atol=1e-12)


def test_the_task_of_a_lost_process_is_done_again(tmp_path):
    here = os.getpid()

    def die_elsewhere():
        return "done" if os.getpid() == here else os._exit(1)

    with dp.workers(2):
        found = run_long_tasks(beside(die_elsewhere, tmp_path / "begun"), silent, "")
        assert list(found) == [here, "done"]


def test_cancelling_kills_the_helper_in_the_middle_of_its_task(tmp_path):
    def cancel(fraction, _):
        if fraction:
            raise dp.Cancelled

    with dp.workers(2), pytest.raises(dp.Cancelled):
        list(run_long_tasks(beside(partial(time.sleep, 600), tmp_path / "begun"), cancel, ""))
    assert not psutil.pid_exists(int((tmp_path / "begun").read_text()))


def test_no_helper_starts_where_memory_is_short(monkeypatch):
    assert cores._hire(0) is None
    monkeypatch.setattr(cores, "GROWTH", 10**9)
    assert cores._hire(4) is None


def test_a_cluster_agrees_with_one_process(serial, cluster):
    with dp.workers(scheduler=cluster.scheduler_address):
        assert processes() <= {worker.pid for worker in cluster.workers.values()}
        np.testing.assert_allclose(everything(), serial, rtol=1e-10, atol=1e-12)


def test_a_study_outlasts_a_lost_worker(cluster):
    lost = []

    def lose_one(fraction, message):
        if fraction > 0 and not lost:
            lost.append(cluster.workers[0].pid)
            os.kill(lost[0], signal.SIGKILL)

    with dp.workers(scheduler=cluster.scheduler_address):
        found = study(lose_one)
    assert lost
    np.testing.assert_allclose(found, study(), rtol=1e-10, atol=1e-12)


def test_a_cluster_of_one_thread_is_used():
    with (
        local_cluster(1, processes=False, protocol="tcp") as made,
        dp.workers(scheduler=made.scheduler_address),
    ):
        assert set(run_tasks([threading.get_ident], silent, "")) != {threading.get_ident()}


@pytest.mark.parametrize(
    ("loss", "message"), [("workers", "no workers"), ("all", "connection .* lost")]
)
def test_losing_the_last_worker_or_the_scheduler_is_explained(loss, message, monkeypatch):
    monkeypatch.setattr("dynpred_core.parallel.cluster.PATIENCE", 1.0)
    with local_cluster(1, processes=False, protocol="tcp") as made:

        def lose(fraction, _):
            if fraction == 1 / 20:
                made.scale(0) if loss == "workers" else made.close()

        tasks = [partial(time.sleep, 0.3)] * 20
        with (
            pytest.raises(dp.DataError, match=message),
            dp.workers(scheduler=made.scheduler_address),
        ):
            list(run_tasks(tasks, lose, ""))
