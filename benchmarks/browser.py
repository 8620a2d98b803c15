"""The app's delays as a user meets them, by the clock. Run it on an otherwise idle machine."""

import time

import numpy as np

from benchmarks.timing import against_limit
from dynpred_core.examples import EXAMPLES
from tests.browser.driver import App, chromium, serve

CURVE = ".st-key-chart-outlook .js-plotly-plot"
MOVES = 40
# From the key going down to the first frame that shows the chart with new data.
WATCH_ONE_MOVE = """selector => {
    const drawn = () => JSON.stringify(document.querySelector(selector)?._fullData?.map(t => t.x));
    const before = drawn();
    window.moved = new Promise(resolve => addEventListener('keydown', event => {
        const look = () => drawn() && drawn() !== before
            ? resolve(performance.now() - event.timeStamp) : requestAnimationFrame(look);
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


def slider_moves(app: App) -> list[float]:
    """Seconds for each move. The patients change, so that no result comes from the cache."""
    seconds: list[float] = []
    for patient in ("2", "4", "7", "11", "13", "15", "16", "19", "21", "24"):
        app.choose("Patient", patient)
        slider = app.keyed("today").get_by_role("slider")
        slider.press("Home")
        app.idle()
        for _ in range(MOVES // 10):
            app.page.evaluate(WATCH_ONE_MOVE, CURVE)
            slider.press("ArrowRight")
            seconds.append(app.page.evaluate("window.moved") / 1000)
            app.idle()
    return seconds


def main() -> None:
    with chromium() as browser:
        for example in EXAMPLES:
            with serve() as server:  # a new server and a new browser: nothing is warm
                app = App(browser, server.url)
                time.sleep(3)  # reading the cards
                against_limit(f"Click to first curve, {example}", first_curve(app, example), 3)
                app.context.close()
        with serve() as server:
            app = App(browser, server.url)
            app.open_example("pbc", ("ensemble",), bands=True)
            slowest = float(np.quantile(slider_moves(app), 0.95))
            against_limit("Slider move, ensemble with bands, 95th percentile", slowest, 0.4)


if __name__ == "__main__":
    main()
