"""Every feature of every kind through the browser, for `benchmarks.features`.

A cell is the time by the clock from a click until the page is whole and its jobs have ended.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from playwright.sync_api import Locator
from playwright.sync_api import TimeoutError as OutOfPatience

from benchmarks.timing import heading, row, significant
from dynpred_core.models.registry import model_class
from tests.browser.driver import QUIET, App, chromium, serve

HANG_SECONDS = 600
LONG = ("posterior", "validate")  # cut short by the patience


@dataclass(frozen=True)
class Feature:
    needs: str | None
    reach: Callable[[], object]  # the way to its control, which is not timed
    use: Callable[[], object]
    offered: bool = True


def features(app: App, kind: str) -> dict[str, Feature]:
    about = model_class(kind).about

    def page(title: str, tab: str = "", fold: str = "") -> None:
        if app.page.title() != f"{title} · DynPred":
            app.go_to(title)
        if tab:
            app.tab(tab)
        if fold:
            app.unfold(fold)

    def opening(needs: str, title: str) -> Feature:
        link = app.page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True)
        return Feature(needs, app.idle, link.click)

    def patient_tab(title: str, offered: bool = True) -> Feature:
        tab = app.page.get_by_role("tab", name=title)
        return Feature("fit", partial(page, "Patient"), tab.click, offered)

    fit, slider = app.button("Fit models").click, app.keyed("today").get_by_role("slider")
    return {
        "fit": Feature(None, partial(app.choose_models, [kind]), fit),
        "bootstrap": Feature("fit", partial(app.choose_models, [kind], bands=True), fit),
        "posterior": Feature(
            "fit",
            partial(page, "Models", "Results", "The posterior"),
            app.button("Sample the posterior").click,
            about.posterior,
        ),
        "predict": opening("fit", "Patient"),
        "slider": Feature("bootstrap", partial(page, "Patient"), partial(_move, slider)),
        "forecast": patient_tab("Markers", about.forecasts),
        "explain": patient_tab("What sets them apart"),
        "twins": opening("bootstrap", "Digital twin"),
        "worklist": opening("bootstrap", "Worklist"),
        "save": Feature(
            "bootstrap",
            partial(page, "Models", "Save and open"),
            partial(app.download, "Save project"),
        ),
        "validate": Feature("fit", partial(page, "Validation"), app.button("Validate").click),
        "report": Feature("validate", app.idle, partial(app.download, "Download the report")),
    }


def _move(slider: Locator) -> None:
    """A step that leaves the slider near where it began, kind after kind."""
    slider.press("ArrowLeft" if int(slider.input_value()) % 2 else "ArrowRight")


def timed(app: App, use: Callable[[], object], patience: float) -> float | None:
    """None if it took too long, and was cancelled."""
    app.context.set_default_timeout(1000 * patience)
    start = time.perf_counter()
    try:
        use()
        app.finish_jobs()
        return time.perf_counter() - start - QUIET
    except OutOfPatience:
        return None
    finally:
        app.context.set_default_timeout(1000 * HANG_SECONDS)
        app.cancel_jobs()


def cells(app: App, kind: str, asked: argparse.Namespace) -> Iterator[str]:
    done: set[str | None] = {None}
    for name, feature in features(app, kind).items():
        if not feature.offered:
            yield ""
        elif name in asked.skip or feature.needs not in done:
            yield "not run"
        else:
            feature.reach()
            seconds = timed(app, feature.use, asked.patience if name in LONG else HANG_SECONDS)
            if seconds is None:
                yield f">{asked.patience:g}"
            elif _complains(app):
                yield "**failed**"
            else:
                done.add(name)
                yield significant(seconds)


def _complains(app: App) -> bool:
    errors = app.main.get_by_test_id("stAlertContentError")
    failed_fits = app.main.get_by_test_id("stAlertContentWarning").filter(has_text=" failed. ")
    return bool(errors.or_(failed_fits).count())


def through_browser(files: list[str], asked: argparse.Namespace) -> None:
    with chromium() as browser, serve() as server:
        app = App(browser, server.url)
        read = timed(app, partial(app.use_files, *files), HANG_SECONDS)
        assert read, "The files were not read."
        print(f"\nThe browser uploads, confirms and shows the files in {significant(read)} s.\n")
        heading("Kind", *features(app, asked.kinds[0]))
        for kind in asked.kinds:
            row(f"`{kind}`", *cells(app, kind, asked))
        assert "Unexpected" not in server.log(), server.log()
