"""Public cohorts, exactly as their packages export them."""

import numpy as np
import pytest

from tests import reference
from tests.reading.files import likeliest, rows


def confirmed(*names, folder="reference/data"):
    return likeliest(*(reference.shared(f"{folder}/{name}.csv") for name in names))[0]


@pytest.mark.parametrize(
    ("names", "build", "given_away"),
    [
        (["pbc2"], reference.pbc2, {"status2"}),
        (["prothro"], reference.prothro, set()),
        (["heart.valve"], reference.heart_valve, set()),
        (["epileptic"], reference.epileptic, {"with.status", "with.status.uae", "with.status.isc"}),
        (["readmission"], reference.readmission, set()),
        (["wbc2", "wbc1"], reference.wbc, set()),
        (["colorectalLongi", "colorectal"], reference.colorectal, set()),
    ],
)
def test_files_give_the_cohorts_built_by_hand(names, build, given_away):
    cohort, expected = confirmed(*names), build()
    if names == ["pbc2"]:
        cohort = cohort.censor([2])
    assert cohort.time_unit == expected.time_unit
    assert rows(cohort.patients.iloc[:, :3]) == rows(expected.patients.iloc[:, :3])
    assert rows(cohort.events) == rows(expected.events)
    if expected.markers:
        assert rows(cohort.visits[list(expected.visits)]) == rows(expected.visits)
    assert set(expected.covariates) - {"female"} <= set(cohort.covariates)
    assert set(cohort.description.avoid) == given_away
    assert not {"gap.time", "time", "enum", "event"} & set(cohort.markers)


@pytest.mark.parametrize(
    ("name", "statuses", "visits", "events", "unit"),
    [("pbcseq", [143, 29, 140], 1945, 0, "days"), ("hfactioncpx12", [617, 124], 0, 1391, "years")],
)
def test_sources_of_the_examples(name, statuses, visits, events, unit):
    cohort = confirmed(name, folder="examples")
    assert np.bincount(cohort.status).tolist() == statuses
    assert (len(cohort.visits), len(cohort.events), cohort.time_unit) == (visits, events, unit)
