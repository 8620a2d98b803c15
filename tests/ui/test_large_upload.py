"""Files that are read by a job. The limit is lowered, so that a small file counts as large."""

import threading

import pytest

from dynpred_core.reading import Upload
from dynpred_core.ui.upload import reading
from tests.ui.test_models_page import labelled, run
from tests.ui.test_patient_page import app_test

TEXT = "id,time,status\n" + "".join(
    f"{k},{k + 1},{'dead' if k % 3 else 'alive'}\n" for k in range(30)
)


class Uploading:
    """The first page with a file on it. Each reading waits for `finish`."""

    def __init__(self, monkeypatch, text=TEXT):
        self.go, layout = threading.Semaphore(0), Upload.layout

        def held(*given, **named):
            assert self.go.acquire(timeout=60)
            return layout(*given, **named)

        monkeypatch.setattr(Upload, "layout", held)
        monkeypatch.setattr(reading, "AT_ONCE", 10)
        self.page, self.workspace = app_test("cohort")
        run(self.page).file_uploader[0].set_value([("clinic.csv", text.encode(), "text/csv")])
        run(self.page)

    def finish(self, cancelled=False):
        job = self.workspace.jobs.get("upload")
        if cancelled:
            job.cancel()
        self.go.release()
        assert job.ended.wait(60)
        self.go.acquire(blocking=False)  # if the job ended before it came to the reading
        self.workspace.jobs.collect()
        return run(self.page)

    def choose_unit(self, unit):
        (question,) = self.page.radio
        question.set_value([each.lower() for each in question.options].index(unit))
        return run(self.page)

    @property
    def buttons(self):
        return [each.label for each in self.page.button]


@pytest.fixture
def upload(monkeypatch):
    return Uploading(monkeypatch)


def test_the_page_is_drawn_while_the_files_and_then_an_answer_are_read(upload):
    assert "Reading the files" in upload.page.info[0].value
    assert "time unit" in upload.finish().radio[0].label
    assert "Reading the files" in upload.choose_unit("months").info[0].value
    labelled(upload.finish().button, "Use this cohort").click()
    run(upload.page)
    assert (len(upload.workspace.cohort), upload.workspace.cohort.time_unit) == (30, "months")


def test_a_cancelled_answer_changes_nothing_and_no_cohort_is_offered_meanwhile(upload):
    upload.finish()
    upload.choose_unit("months")
    upload.finish()
    upload.choose_unit("days")
    assert "Use this cohort" not in upload.buttons
    assert "has changed nothing" in upload.finish(cancelled=True).warning[0].value
    assert labelled(upload.page.selectbox, "Time unit").value == "months"
    labelled(upload.page.button, "Use this cohort").click()
    run(upload.page)
    assert upload.workspace.cohort.time_unit == "months"


def test_a_cancelled_reading_waits_to_be_asked_for_again(upload):
    labelled(upload.finish(cancelled=True).button, "Read them again").click()
    run(upload.page)
    assert "time unit" in upload.finish().radio[0].label


def test_a_file_that_cannot_be_read_says_why_and_is_not_tried_again(monkeypatch):
    upload = Uploading(monkeypatch, "id,time,status\n")
    assert "a header but no rows" in upload.finish().error[0].value
    assert not upload.workspace.jobs.running()
