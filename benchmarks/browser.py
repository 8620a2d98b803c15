"""The app's delays on the examples, by the clock. Run it on an otherwise idle machine."""

import time
from collections.abc import Iterable, Sequence

import numpy as np
from playwright.sync_api import Browser

from benchmarks.timing import against_limit
from dynpred_core.examples import EXAMPLES
from tests.browser.driver import App, chromium, serve

CURVE = ".st-key-chart-outlook .js-plotly-plot"
PATIENTS = ("2", "4", "7", "11", "13", "15", "16", "19")  # of the PBC example, with long records
KEYS = ("ArrowRight", "ArrowRight", "End", "ArrowLeft", "ArrowLeft")  # steps, and a jump
# From the key going down to the first frame that shows the chart for the new day.
WATCH_ONE_MOVE = """selector => {
    const drawn = () => document.querySelector(selector)?._fullLayout?.xaxis.range.join();
    const before = drawn();
    window.moved = new Promise((resolve, reject) => addEventListener('keydown', event => {
        const look = () => {
            const waited = performance.now() - event.timeStamp;
            if (drawn() && drawn() !== before) resolve(waited);
            else if (waited > 30000) reject(new Error('The chart was not redrawn'));
            else requestAnimationFrame(look);
        };
        look();
    }, {once: true, capture: true}));
}"""


def first_curve(app: App, example: str) -> float:
    button = app.keyed(f"open-{example}").get_by_role("button")
    button.hover()
    start = time.perf_counter()
    button.click()
    app.page.wait_for_function("s => document.querySelector(`${s} .js-line`)", arg=CURVE)
    return time.perf_counter() - start


def slider_moves(app: App, patients: Iterable[str], keys: Sequence[str]) -> list[float]:
    """Seconds for each move, made as soon as the page is still. Each patient is new to it."""
    seconds: list[float] = []
    for patient in patients:
        app.choose("Patient", patient)
        slider = app.keyed("today").get_by_role("slider")
        slider.press("Home")
        app.idle()
        for key in keys:
            app.page.evaluate(WATCH_ONE_MOVE, CURVE)
            slider.press(key)
            seconds.append(app.page.evaluate("window.moved") / 1000)
            app.idle()
    return seconds


def examples(browser: Browser) -> None:
    for example in EXAMPLES:
        with serve() as server:  # a new server and a new browser: nothing is warm
            app = App(browser, server.url)
            time.sleep(3)  # reading the cards
            against_limit(f"Click to first curve, {example}", first_curve(app, example), 3)
            app.context.close()
    with serve() as server:
        app = App(browser, server.url)
        app.open_example("pbc", ("ensemble",), bands=True)
        seconds = slider_moves(app, PATIENTS, KEYS)
        for name, level in (("median", 0.5), ("95th percentile", 0.95)):
            job = f"Slider move, ensemble with bands, {name}"
            against_limit(job, float(np.quantile(seconds, level)), 0.4)


def main() -> None:
    with chromium() as browser:
        examples(browser)


if __name__ == "__main__":
    main()
