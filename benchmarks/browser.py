"""The app's delays as a user meets them, by the clock. Run it on an otherwise idle machine.

With `--sizes 300 3000 30000` it times every page on uploaded cohorts of those sizes instead.
"""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from playwright.sync_api import Browser

from benchmarks.cohorts import registry
from benchmarks.timing import against_limit, row
from dynpred_core.examples import EXAMPLES
from tests.browser.driver import QUIET, App, chromium, csv_files, serve

CURVE = ".st-key-chart-outlook .js-plotly-plot"
PATIENTS = ("2", "4", "7", "11", "13", "15", "16", "19")  # of the PBC example, with long records
KEYS = ("ArrowRight", "ArrowRight", "End", "ArrowLeft", "ArrowLeft")  # steps, and a jump
PAGES = ("Patient", "Digital twin", "Worklist", "Validation", "Models", "Cohort")
QUICK_KINDS = ("cox", "landmark")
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


def pages(browser: Browser, size: int) -> dict[str, float]:
    """Seconds until each page is whole and still. Background work is cancelled between pages."""

    def timed(step: Callable[[], object]) -> float:
        start = time.perf_counter()
        step()
        return time.perf_counter() - start - QUIET

    patients, visits, events = registry(size, seed=1)
    patients["status"] = patients["status"].map({0: "censored", 1: "death", 2: "transplant"})
    followed = patients.query("time > 3")["id"].head(2).astype(str)
    with serve() as server, TemporaryDirectory() as folder:
        # Playwright hands over a large file far faster by its path than from memory.
        for file in csv_files((patients, visits, events)):
            Path(folder, file["name"]).write_bytes(file["buffer"])
        files = sorted(Path(folder).iterdir())
        app = App(browser, server.url)
        seconds = {"Upload to confirmed": timed(partial(app.use_files, *files))}
        seconds["Choose and fit Cox and landmark"] = timed(partial(app.fit, QUICK_KINDS))
        for page in PAGES:
            seconds[f"First draw of {page}"] = timed(partial(app.go_to, page))
            app.cancel_jobs()
        app.go_to("Patient")
        seconds["Slider move, slowest"] = max(slider_moves(app, followed, KEYS[:2]))
        assert "Unexpected" not in server.log(), server.log()
        app.context.close()
    return seconds


def by_size(browser: Browser, sizes: Sequence[int]) -> None:
    columns = [pages(browser, size) for size in sizes]
    row("Patients", *(f"{size:,}" for size in sizes))
    for step in columns[0]:
        row(step, *(f"{column[step]:.2f} s" for column in columns))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", metavar="PATIENTS")
    sizes = parser.parse_args().sizes
    with chromium() as browser:
        if sizes:
            by_size(browser, sizes)
        else:
            examples(browser)


if __name__ == "__main__":
    main()
