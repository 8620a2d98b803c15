import threading

from dynpred_core.ui import spare_time


def test_waiting_tasks_give_way_and_a_failure_stops_nothing():
    begun, release, finished, done = threading.Event(), threading.Event(), threading.Event(), []
    spare_time.offer([lambda: (begun.set(), release.wait(60)), lambda: done.append("dropped")])
    assert begun.wait(60)
    spare_time.offer([lambda: 1 / 0, lambda: done.append("later"), finished.set])
    release.set()
    assert finished.wait(60)
    assert done == ["later"]
