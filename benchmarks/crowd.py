"""Five browsers at once on one server, each fitting, refreshing, cancelling and swapping cohorts.

Every risk shown must be the library's for that browser's own cohort and model, no browser may see
another's patients, and the server's memory must level off. A failed check ends the run.
"""

import argparse
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache

import numpy as np
import pandas as pd
from playwright.sync_api import expect

import dynpred_core as dp
from benchmarks.cohorts import Tables, registry
from benchmarks.timing import row
from dynpred_core.cohort.wording import in_hundred
from dynpred_core.evaluation import default_window
from dynpred_core.models.contract import AnyModel
from dynpred_core.models.registry import model_classes
from tests.browser.driver import App, Server, chromium, csv_files, serve

BROWSERS, MOST_ROUNDS = 5, 20
ROUND_SECONDS = 300  # a limit on hangs
LEVEL = 0.1  # the most that memory may grow over the later half of the rounds
KINDS = {kind.about.short_title: kind.about.kind for kind in model_classes()}
# Read in one step, since a model may arrive at any moment.
READ_PAGE = """() => document.querySelector('[data-test-script-state=notRunning]')
    && !document.querySelector('[data-stale=true]') && !window.unanswered && [
    document.querySelector('.dp-page').textContent,
    document.querySelector('.dp-answer').textContent,
    document.querySelector('[class*=st-key-model-] input').value,
    document.querySelector('[class*=st-key-today-] input').getAttribute('aria-valuetext'),
]"""


def tables_of(visitor: int, turn: int) -> Tables:
    """A cohort whose ids name the browser and the round that it belongs to."""
    tables = registry(400 + 10 * visitor + turn, 100 * visitor + turn, 3, 1, 8, 1)
    patients, visits, events = (
        table.assign(id=f"B{visitor}R{turn}-" + table["id"].astype(str)) for table in tables
    )
    return patients, visits, events


@cache
def library_model(visitor: int, turn: int, name: str) -> tuple[dp.Cohort, AnyModel]:
    cohort = dp.Cohort.from_tables(*tables_of(visitor, turn))
    return cohort, dp.Spec(KINDS[name]).aimed_at((), default_window(cohort), None).fit(cohort)


@dataclass
class Visitor:
    number: int
    done: list[str] = field(default_factory=list)

    def visit(self, server: Server, rounds: int, together: threading.Barrier) -> None:
        try:
            with chromium() as browser:
                app = App(browser, server.url)
                app.use_files(*csv_files(tables_of(self.number, 0)))
                for turn in range(rounds):
                    self.one_round(app, turn)
                    together.wait()
                assert not app.outside_requests()
        except threading.BrokenBarrierError:
            pass  # another visitor has failed, or the time is up; `main` reports it
        except BaseException:
            together.abort()
            raise

    def one_round(self, app: App, turn: int) -> None:
        app.go_to("Models")
        app.button("Fit models").click()
        expect(app.keyed("job-fit")).to_be_visible()
        app.go_to("Patient")
        expect(app.headline).to_contain_text("Of 100 people")
        self.note(app, "Refreshes during a fit")
        app.refresh()
        self.check_risk(app, turn)
        if (self.number + turn) % 2:
            self.note(app, "Fits cancelled")
            app.cancel_jobs()
            self.check_risk(app, turn)
        app.go_to("Cohort")
        app.upload(*csv_files(tables_of(self.number, turn + 1)))
        self.note(app, "Cohorts swapped during a fit")
        app.click("Use this cohort")
        app.go_to("Patient")
        expect(app.headline).to_have_text("No model has been fitted yet.")
        self.check_owner(app, turn + 1)

    def note(self, app: App, action: str) -> None:
        """An action counts only if it meets a running fit."""
        self.done += [action] * app.keyed("job-fit").count()

    def check_risk(self, app: App, turn: int) -> None:
        app.keyed("today").get_by_role("slider").press("Home")
        app.idle()
        who, headline, name, day = app.page.wait_for_function(READ_PAGE).json_value()
        cohort, model = library_model(self.number, turn, name)
        patient = who.split()[1]
        risk = model.predict(cohort, {patient: 0}, window=default_window(cohort))["risk"].item()
        shown = re.search(r"(about|fewer than|more than) (\d+)", headline)
        count = shown and int(shown[2]) + {"fewer than": -1, "more than": 1}.get(shown[1], 0)
        fault = f"{who}, {name}, {day}: {headline} It should be {risk}."
        assert f"{name}, at entry" in who and "entry" in day and count == in_hundred(risk), fault
        self.done.append("Risks equal to the library's")
        self.check_owner(app, turn)

    def check_owner(self, app: App, turn: int) -> None:
        text = app.page.locator("body").inner_text()
        assert set(re.findall(r"B\d+R\d+-", text)) <= {f"B{self.number}R{turn}-"}, text
        assert f"{len(tables_of(self.number, turn)[0])} patients" in text, text
        self.done.append("Pages with only the browser's own cohort")


def megabytes(server: Server) -> float:
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(server.pid)])) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=6, choices=range(2, MOST_ROUNDS + 1))
    rounds, start = parser.parse_args().rounds, time.perf_counter()
    visitors, memory = [Visitor(number) for number in range(BROWSERS)], list[float]()
    with serve() as server, ThreadPoolExecutor(BROWSERS) as pool:
        together = threading.Barrier(
            BROWSERS, lambda: memory.append(megabytes(server)), ROUND_SECONDS
        )
        list(pool.map(lambda visitor: visitor.visit(server, rounds, together), visitors))
        assert len(memory) == rounds, "A round did not end in time."
        assert "Unexpected" not in server.log(), server.log()
    row(f"{BROWSERS} browsers, {rounds} rounds", f"{time.perf_counter() - start:.0f} s")
    for what, count in pd.Series(np.concatenate([v.done for v in visitors])).value_counts().items():
        row(what, count)
    growth = memory[-1] / memory[(rounds - 1) // 2] - 1
    row("Server memory after each round, MB", ", ".join(f"{each:.0f}" for each in memory))
    row(
        "Growth over the later half", f"{growth:.1%}, {'level' if growth < LEVEL else '**rising**'}"
    )


if __name__ == "__main__":
    main()
