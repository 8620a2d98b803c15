"""The app as a user drives it: a server on loopback, and Chromium through Playwright."""

import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from copy import copy
from functools import cache
from io import BytesIO
from urllib.parse import urljoin, urlsplit

from playwright.sync_api import expect, sync_playwright

import dynpred_core as dp
from dynpred_core.assets import APP_FOLDER
from dynpred_core.examples import EXAMPLES
from dynpred_core.export import csv_bytes

PATIENCE = 120  # seconds; a limit on hangs, not a measure of speed
QUIET = 0.15  # seconds for which a page must stay still to count as idle
expect.set_options(timeout=PATIENCE * 1000)

# A busy server may take a while to start the run that a click asks for, and until then the page
# looks idle. This notes a user's request until a run has begun and ended after it. The numbers are
# those of fields in Streamlit's BackMsg, ClientState and ForwardMsg.
WATCH_REPLIES = """
const RERUN = 11, IS_POLL = 6, RUN_BEGINS = 4, RUN_ENDS = 6, INTERRUPTED = 2;
const fields = bytes => {
    const found = {};
    let at = 0;
    const number = () => {
        let value = 0, scale = 1;
        do { value += scale * (bytes[at] & 127); scale *= 128; } while (bytes[at++] & 128);
        return value;
    };
    while (at < bytes.length) {
        const tag = number(), value = number();
        found[tag >> 3] = tag & 7 ? bytes.subarray(at, at += value) : value;
    }
    return found;
};
let begun = false;
const hear = ({data}) => {
    const reply = fields(new Uint8Array(data));
    begun ||= RUN_BEGINS in reply;
    if (begun && RUN_ENDS in reply && reply[RUN_ENDS] != INTERRUPTED) window.unanswered = false;
};
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (message) {
    const request = fields(message)[RERUN];
    if (request && !fields(request)[IS_POLL]) [window.unanswered, begun] = [true, false];
    this.addEventListener('message', hear);
    return send.call(this, message);
};
"""
TICK_MODELS = """kinds => {
    const wrong = [...document.querySelectorAll('[class*=st-key-use-] input')].filter(box => {
        const kind = box.closest('[class*=st-key-use-]').className.match(/st-key-use-(\\w+)/)[1];
        return box.checked != kinds.includes(kind);
    });
    wrong.forEach(box => box.click());
    return !wrong.length;
}"""


class Server:
    def __init__(self, port, log, pid):
        self.url, self._log, self.pid = f"http://127.0.0.1:{port}", log, pid

    def log(self):
        self._log.seek(0)
        return self._log.read().decode()

    def forget_log(self):
        self._log.truncate(0)


@contextmanager
def serve(project=None, setup=""):
    """`setup` is code for the server to run first."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    script = (
        f"{setup}\nimport sys; from dynpred_core.ui.launch import run_app; "
        "run_app(int(sys.argv[1]), False, *sys.argv[2:])"
    )
    command = [sys.executable, "-c", script, str(port), *([project] if project else [])]
    with tempfile.TemporaryFile("a+b") as log:
        process = subprocess.Popen(command, cwd=APP_FOLDER, stdout=log, stderr=log)
        server = Server(port, log, process.pid)
        try:
            deadline = time.monotonic() + PATIENCE
            while not _answers(port):
                assert process.poll() is None and time.monotonic() < deadline, server.log()
                time.sleep(0.1)
            yield server
        finally:
            process.kill()
            process.wait()


def _answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium():
    offline = ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline)
        yield browser
        browser.close()


@cache
def example_project(name, *kinds, bands=False):
    """The saved file of an example with these models, fitted as the app would fit them."""
    cohort, window, models = dp.example(name), EXAMPLES[name].window, {}
    for kind in kinds:
        model = dp.Spec(kind).aimed_at((), window, None).fit(cohort)
        models[model.about.short_title] = model.bootstrap(cohort) if bands else model
    dp.save(dp.Project(cohort, models, window=window), file := BytesIO())
    return file.getvalue()


def csv_files(tables):
    """A cohort's patients, visits and events, in years, as files to upload."""
    tables = [table.rename(columns={"time": "time (years)"}) for table in tables]
    return [
        {"name": f"{name}.csv", "mimeType": "text/csv", "buffer": csv_bytes(table)}
        for name, table in zip(("patients", "visits", "events"), tables, strict=True)
    ]


class App:
    """One browser, with cookies of its own. `page` is Playwright's."""

    def __init__(self, browser, url, theme="light", width=1280, height=900):
        size = {"width": width, "height": height}
        self.context = browser.new_context(
            viewport=size, color_scheme=theme, reduced_motion="reduce"
        )
        self.context.set_default_timeout(PATIENCE * 1000)
        self.requests = []
        self.context.on("request", lambda request: self.requests.append(request.url))
        # A request that the page's policy blocks was still attempted.
        self.context.expose_function("blocked", lambda url: self.requests.append(url))
        self.context.add_init_script(
            "addEventListener('securitypolicyviolation', event => blocked(event.blockedURI))"
        )
        self.context.add_init_script(f"{{{WATCH_REPLIES}}}")
        self._open(url)

    def another_tab(self, path=""):
        tab = copy(self)
        tab._open(urljoin(self.page.url, path))
        return tab

    def _open(self, url):
        self.page = self.context.new_page()
        self.page.on("websocket", lambda websocket: self.requests.append(websocket.url))
        self.main = self.page.get_by_test_id("stMain")
        self.headline = self.page.locator(".dp-answer").first
        self.page.goto(url)
        self.idle()

    def idle(self, jobs_too=False):
        """Wait until the script has run and the page has stayed still for a moment."""
        self.headline.wait_for()
        self.page.evaluate("window.busyAt = performance.now()")
        self.page.wait_for_function(
            """([quiet, jobsToo]) => {
                const still = document.querySelector('[data-test-script-state=notRunning]')
                    && !document.querySelector('[data-testid=stSkeleton]') && !window.unanswered
                    && !(jobsToo && document.querySelector('[class*=st-key-job-]'));
                if (!still) window.busyAt = performance.now();
                return performance.now() - window.busyAt > 1000 * quiet;
            }""",
            arg=[QUIET, jobs_too],
            polling=25,
        )

    def finish_jobs(self):
        self.idle(jobs_too=True)

    def cancel_jobs(self):
        """Keep the models that have arrived, and spare the rest."""
        # A job's card is drawn before its button, and either may go at any moment.
        self.page.wait_for_function(
            """() => {
                document.querySelector('[class*=st-key-cancel-] button')?.click();
                return !document.querySelector('[class*=st-key-job-]');
            }""",
            polling=1000,
        )
        self.idle()

    def keyed(self, key):
        """The element with this Streamlit key, or with `widgets.key(key)`."""
        return self.page.locator(f".st-key-{key}, [class*='st-key-{key}-']").first

    def button(self, label):
        # A button's name starts with that of its icon, if it has one.
        name = re.compile(rf"^(\w+ (icon )?)?{re.escape(label)}$".replace("/", r"\/"))
        return self.page.get_by_role("button", name=name).first

    def click(self, label):
        self.button(label).click()
        self.idle()

    def tab(self, title):
        self.page.get_by_role("tab", name=title).click()
        self.idle()

    def unfold(self, title):
        """Open an expander, and let it stop: a click can miss a button that is on the move."""
        fold = self.main.locator("details", has=self.page.get_by_text(title, exact=True)).last
        if fold.get_attribute("open") is None:
            fold.locator("summary").first.click()
        expect(fold).to_have_attribute("open", "")
        while fold.evaluate("fold => fold.style.height || fold.getAnimations().length"):
            self.page.wait_for_timeout(50)

    def tick(self, key, ticked=True):
        """Set a checkbox or a toggle."""
        box = self.keyed(key)
        if box.locator("input").is_checked() != ticked:
            box.locator("label").first.click()
        expect(box.locator("input")).to_be_checked(checked=ticked)

    def choose(self, label, option):
        """Pick from a select box."""
        box = self.page.get_by_role("combobox", name=label).first
        box.scroll_into_view_if_needed()
        self.idle()  # a list closes when the page scrolls or redraws
        box.click()
        self.page.get_by_role("option").first.wait_for()
        choice = self.page.get_by_role("option", name=option, exact=True)
        if not choice.count():  # a long list draws only the options in view
            box.fill(option)
        choice.click()
        self.idle()

    def go_to(self, title):
        self.page.get_by_test_id("stSidebarNav").get_by_text(title, exact=True).click()
        expect(self.page).to_have_title(f"{title} · DynPred")
        self.idle()

    def refresh(self):
        self.page.reload()
        self.idle()

    def open_example(self, name, kinds=("cox", "landmark"), bands=False):
        """From the first page to the Patient page, with just these models and no job running."""
        self.open_project(example_project(name, *kinds, bands=bands))
        self.go_to("Patient")

    def open_project(self, contents):
        self.main.get_by_text("Open saved work").click()
        self.give_saved(contents)
        self.click("Open this project")

    def give_saved(self, contents):
        file = {"name": "work.dynpred", "mimeType": "application/octet-stream", "buffer": contents}
        self.keyed("saved").locator("input[type=file]").set_input_files(file)
        self.idle()

    def upload(self, *files):
        """Give files to the Cohort page; the roles are left to confirm."""
        if self.page.get_by_role("tab", name="Open another").count():
            self.tab("Open another")
        self.main.locator("input[type=file]").first.set_input_files(files)
        self.idle()

    def use_files(self, *files):
        self.upload(*files)
        self.click("Use this cohort")

    def remove_files(self):
        chips = self.main.get_by_test_id("stFileChipDeleteBtn")
        for left in reversed(range(chips.count())):
            chips.locator("button").first.click()
            expect(chips).to_have_count(left)
        self.idle()

    def fit(self, kinds=("cox", "landmark"), bands=False):
        self.choose_models(kinds, bands)
        self.click("Fit models")
        expect(self.keyed("job-fit")).to_have_count(0)
        self.idle()

    def choose_models(self, kinds, bands=False):
        self.go_to("Models")
        self.tab("Choose and fit")
        # All at once, which spares a redraw for each.
        self.page.wait_for_function(TICK_MODELS, arg=list(kinds), polling=100)
        self.idle()
        self.unfold("Columns and bands")
        self.tick("bands", bands)
        self.idle()

    def download(self, button):
        """The path of the file that a button, or the button with this label, gives."""
        with self.page.expect_download() as download:
            (self.button(button) if isinstance(button, str) else button).click()
        return download.value.path()

    def screenshot(self, path):
        """The whole page, however long."""
        size = self.page.viewport_size
        height = self.main.evaluate("main => main.scrollHeight")
        self.page.set_viewport_size(size | {"height": height})
        self.idle()
        self.page.screenshot(path=path)
        self.page.set_viewport_size(size)

    def outside_requests(self):
        addresses = [urlsplit(url) for url in self.requests]
        return [
            address.geturl()
            for address in addresses
            if address.scheme not in ("data", "blob") and address.hostname != "127.0.0.1"
        ]
