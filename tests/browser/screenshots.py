"""Retake the manual's pictures by following the tutorial: `python -m tests.browser.screenshots`."""

from dynpred_core.assets import APP_FOLDER
from tests.browser.driver import App, chromium, serve

IMAGES = APP_FOLDER / "docs" / "images"
PATIENT, DAY = "39", "5.2 years · visit"
FITS_PATIENCE = 900  # seconds


def wait_for_jobs(app):
    jobs = app.page.locator("[class*=st-key-job-]").first
    jobs.wait_for()
    jobs.wait_for(state="detached", timeout=FITS_PATIENCE * 1000)
    app.idle()


def move_to(app, day):
    slider = app.keyed("today").get_by_role("slider")
    slider.press("Home")
    for _ in range(int(slider.get_attribute("max"))):
        app.idle()
        if slider.get_attribute("aria-valuetext") == day:
            return slider.blur()
        slider.press("ArrowRight")
    raise LookupError(f"The slider has no '{day}'.")


def take(app, name):
    app.page.mouse.move(700, 5)
    app.finish_jobs()
    app.page.screenshot(path=IMAGES / f"{name}.png")
    print(f"{name}: {app.headline.inner_text()}")


def follow_tutorial(app):
    app.button("Open").click()
    wait_for_jobs(app)
    app.choose("Patient", PATIENT)
    move_to(app, DAY)
    take(app, "patient")
    app.go_to("Digital twin")
    take(app, "twin")
    app.go_to("Validation")
    app.button("Validate").click()
    wait_for_jobs(app)
    take(app, "validation")


if __name__ == "__main__":
    with serve() as server, chromium() as browser:
        follow_tutorial(App(browser, server.url, height=824))
