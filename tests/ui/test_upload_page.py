"""Files that cannot be used as they are, run without a browser."""

import pytest

from dynpred_core.reading import guess_layout
from tests.reading.files import upload
from tests.ui.test_patient_page import Page


@pytest.fixture
def page(pbc):
    return Page("cohort", pbc.subset([1, 2, 3]), {}, 3)


def give(page, text, name="clinic.csv"):
    """All the words on the page, once it has this file."""
    page.set("file_uploader", "Files", [(name, text.encode(), "text/plain")])
    words = [each.value for each in (*page.test.error, *page.test.caption)]
    return " ".join([page.text, *words, *(each.label for each in page.test.radio)])


@pytest.mark.parametrize(
    "text, cause",
    [
        ("id,years,age\n1,2,60\n", "No column was recognised as the outcome"),
        ("id,years,status\n1,2,alive\n", "no events"),
        ("id,time,status\n1,soon,dead\n", "must hold a time"),
    ],
)
def test_a_bad_file_says_why_and_changes_nothing(page, text, cause):
    assert cause in give(page, text)
    assert "3 patients: death in 2" in page.text


def test_a_time_unit_is_asked_for_and_never_assumed(page):
    assert "Nothing states the time unit" in give(page, "id,time,status\n1,36,dead\n")
    assert "Use this cohort" not in [each.label for each in page.test.button]
    page.set("radio", "", page.test.radio[0].options.index("Months"))
    assert any("longest follow-up 36 months" in each.value for each in page.test.caption)


def test_a_lone_layout_is_named_as_one(page):
    layout = guess_layout(upload("id,days,dead\n1,2,1\n")).to_json()
    assert "may be a layout" in give(page, layout, "layout.json")
