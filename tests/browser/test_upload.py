import pandas as pd
from playwright.sync_api import expect

from dynpred_core.export import excel_bytes

PATIENTS = {
    "Patient ID": ["007", "7", "8"],
    "Entry date": ["01/02/2020", "03/04/2020", "05/06/2020"],
    "Last contact": ["01/02/2022", "03/04/2021", "05/06/2023"],
    "Status": [1, 2, 2],
    "<b>arm</b>": ["a", "b", "a"],
}


def test_questions_are_answered_once_and_bad_files_change_nothing(app, tmp_path):
    book, hopeless = tmp_path / "clinic.xlsx", tmp_path / "hopeless.csv"
    book.write_bytes(excel_bytes({"patients": pd.DataFrame(PATIENTS)}))
    app.upload(book)
    expect(app.main).to_contain_text("Day and month could be swapped")
    expect(app.button("Use this cohort")).to_have_count(0)
    expect(app.main).to_contain_text("3 patients: the event in 2, longest follow-up")
    app.idle()  # the files arrive after `upload` returns
    app.choose("Status = 1", "censored")
    app.go_to("Models")
    app.go_to("Cohort")
    expect(app.main).to_contain_text("Still open from before: clinic")
    app.choose("Status = 2", "death")
    app.main.get_by_text("Day", exact=True).click()
    app.idle()
    layout = tmp_path / "layout.json"
    layout.write_bytes(app.download("Save the layout").read_bytes())
    app.click("Use this cohort")
    expect(app.headline).to_contain_text("3 patients: death in 2")

    hopeless.write_text("id,time,status\n1,soon,dead\n")
    app.upload(hopeless)
    expect(app.main).to_contain_text("must hold a time")
    expect(app.headline).to_contain_text("3 patients: death in 2")

    book.write_bytes(excel_bytes({"patients": pd.DataFrame(PATIENTS).head(2)}))
    app.remove_files()
    app.upload(book, layout)
    expect(app.main).to_contain_text("2 patients: death in 1")
    app.click("Use this cohort")
    expect(app.headline).to_contain_text("2 patients: death in 1")
