import io
import json
import zipfile
from dataclasses import fields

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dynpred_core as dp
from dynpred_core.storage import files
from tests.models import cohorts


@pytest.fixture(scope="module")
def cohort():
    patients, visits, events = cohorts.tables()
    visits.loc[0, "time"] = 99  # so that there is a repair to keep
    named = [
        table.assign(id="=patient " + table["id"].astype(str))
        for table in (patients, visits, events)
    ]
    return dp.Cohort.from_tables(*named, "months", dp.Description(causes={1: "<b>", 2: "é"}))


@pytest.fixture(scope="module")
def model(cohort):
    return dp.fit("landmark", cohort, window=2).bootstrap(cohort, 5)


def saved(work):
    file = io.BytesIO()
    dp.save(work, file)
    return file.getvalue()


def rewritten(content, name, change):
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as source, zipfile.ZipFile(file, "w") as target:
        for part in source.namelist():
            target.writestr(part, change(source.read(part)) if part == name else source.read(part))
    return file


def test_a_project_comes_back_whole(cohort, model, tmp_path):
    result = dp.validate({"LM": dp.Spec("landmark")}, cohort, landmarks=[1], window=2, folds=2)
    dp.save(dp.Project(cohort, {"mine": model}, result, cause=2, window=2), tmp_path / "p.dynpred")
    project = dp.load(tmp_path / "p.dynpred")
    for before, after in ((cohort, project.cohort), (result, project.validation)):
        for field in fields(before):
            ours, theirs = getattr(before, field.name), getattr(after, field.name)
            if isinstance(ours, pd.DataFrame):
                pd.testing.assert_frame_equal(theirs, ours.reset_index(drop=True))
            else:
                assert str(theirs) == str(ours)
    assert project.models["mine"].predict(cohort, 1, [3]).equals(model.predict(cohort, 1, [3]))
    assert (project.cause, project.window) == (2, 2)


def test_only_a_project_holds_patient_data_and_says_so(cohort, model):
    for work, holds_patients in ((model, False), (dp.Project(cohort), True)):
        text = zipfile.ZipFile(io.BytesIO(saved(work))).read(files.DOCUMENT).decode()
        assert json.loads(text)["holds_patient_data"] is holds_patients
        assert ("=patient" in text) is holds_patients


@given(st.floats(0, 0.999), st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(cohort, model, place, cut):
    content = bytearray(saved(model))
    at = int(place * len(content))
    content[at] ^= 0x55
    try:
        reloaded = dp.load(io.BytesIO(content[:at] if cut else content))
    except dp.DataError:
        return
    assert reloaded.predict(cohort, 1, [3]).equals(model.predict(cohort, 1, [3]))


def test_a_newer_file_asks_for_an_upgrade(model):
    now, later = (b'"version": %d' % (files.FORMAT_VERSION + step) for step in (0, 1))
    newer = rewritten(saved(model), files.DOCUMENT, lambda text: text.replace(now, later))
    with pytest.raises(dp.DataError, match="Upgrade DynPred"):
        dp.load(newer)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"log_origin"', b'"log_offset"', "has the unknown key 'log_offset'"),
        (b'"failed_replicates": 0, ', b"", "lacks the key 'failed_replicates'"),
        (b'"seed": 0', b'"seed": 0, "speed": 1', "options has the unknown key 'speed'"),
    ],
)
def test_an_unknown_or_missing_key_is_refused(model, old, new, message):
    with pytest.raises(dp.DataError, match=message):
        dp.load(rewritten(saved(model), files.DOCUMENT, lambda text: text.replace(old, new)))


def test_a_pickled_array_is_never_unpickled(model):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{"any": "object"}]), allow_pickle=True)
    with pytest.raises(dp.DataError, match="damaged"):
        dp.load(rewritten(saved(model), "arrays/0.npy", lambda _: pickled.getvalue()))


def test_a_save_has_the_usual_permissions_and_clears_what_a_killed_one_left(model, tmp_path):
    (tmp_path / ".m[1].dynpred.0a1b2c3d.draft").write_bytes(b"half a cohort")
    (tmp_path / "plain").touch()
    dp.save(model, tmp_path / "m[1].dynpred")
    modes = {each.name: each.stat().st_mode for each in tmp_path.iterdir()}
    assert modes == dict.fromkeys(["plain", "m[1].dynpred"], modes["plain"])


def test_a_failed_save_leaves_the_old_file_whole(model, tmp_path, monkeypatch):
    path = tmp_path / "model.dynpred"
    path.write_bytes(b"Monday's work")

    def disk_full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(np, "save", disk_full)
    with pytest.raises(dp.DataError, match="No space left"):
        dp.save(model, path)
    assert [(each, each.read_bytes()) for each in tmp_path.iterdir()] == [(path, b"Monday's work")]
