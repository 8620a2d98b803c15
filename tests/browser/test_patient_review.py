"""From the worklist to a patient, through a what-if, to the printed summary."""

import re

import pytest
from playwright.sync_api import expect

import dynpred_core as dp
from dynpred_core.review.case import Case
from tests.browser.driver import example_project

ROW_HEIGHT = 33


def count(model, case, today):
    return round(100 * model.predict(case.alone(), today, window=3)["risk"].item())


@pytest.fixture(scope="module")
def model(pbc):
    return dp.Spec("landmark").aimed_at((), 3, None).fit(pbc)


def test_a_worse_lab_value_raises_the_risk_with_its_reason(start, pbc, model):
    row = dp.worklist(model, pbc, 3).iloc[9]
    recorded = Case.of(pbc, row["id"])
    worse = round(2 * recorded.latest("bili") + 1)
    before = count(model, recorded, row["landmark"])
    after = count(model, recorded.with_visit(row["landmark"], {"bili": worse}), row["landmark"])
    assert before < after < 100

    app = start("Worklist", example_project("pbc", "landmark"))
    table = app.main.get_by_test_id("stDataFrame").first
    table.click(position={"x": 25, "y": ROW_HEIGHT * 10.5})
    expect(app.headline).to_contain_text(f"about {before} die or have a transplant")
    expect(app.main).to_contain_text(f"Patient {row['id']} ·")
    assert app.page.url.endswith("/patient")

    app.tick("editing")
    app.main.get_by_label("Bilirubin (mg/dl)").fill(str(worse))
    app.click("Apply")
    expect(app.headline).to_contain_text(f"about {after} die")
    expect(app.main).to_contain_text(f"the risk rises to {after}%, from {before}% as recorded")
    expect(app.main).to_contain_text(
        re.compile(rf"Main reason: Bilirubin \([\d.]+ → {worse} mg/dl\)")
    )
    expect(app.main.locator(".dp-people .on")).to_have_count(after)

    summary = app.download("Summary")
    printed = app.context.new_page()
    printed.set_content(summary.read_text(encoding="utf-8"))
    expect(printed.locator(".lead")).to_contain_text(f"about {after} die")
    expect(printed.locator(".callout")).to_contain_text("not the patient's real record")
    expect(printed.locator(".scatterlayer .js-line").first).to_be_attached()
    assert b"/Count 1\n" in printed.pdf(prefer_css_page_size=True)

    app.refresh()
    expect(app.headline).to_contain_text(f"about {after} die")
    app.click("Back to the record")
    expect(app.headline).to_contain_text(f"about {before} die")


def test_play_steps_through_the_visits(start, pbc, model):
    case = Case.of(pbc, 3)
    app = start("Patient", example_project("pbc", "landmark"))
    app.choose("Patient", "3")
    app.button("Play").click()
    expect(app.button("Pause")).to_be_visible()
    expect(app.button("Play")).to_be_visible()
    expect(app.headline).to_contain_text(f"about {count(model, case, case.contacts[-1])} die")
    app.keyed("today").get_by_role("slider").press("Home")
    expect(app.headline).to_contain_text(f"about {count(model, case, 0)} die")


def test_the_keyboard_can_open_any_patient_of_the_worklist(start, pbc, model):
    third = dp.worklist(model, pbc, 3)["id"][2]
    app = start("Worklist", example_project("pbc", "landmark"))
    app.main.get_by_test_id("data-grid-canvas").first.focus()
    for _ in range(2):
        app.idle()
        app.page.keyboard.press("ArrowDown")
    app.button(f"Open patient {third}").press("Enter")
    expect(app.main).to_contain_text(f"Patient {third} ·")
