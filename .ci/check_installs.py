"""Install DynPred from a built wheel and from a git URL, and open the app from another folder.

The wheel gets the oldest libraries that `requirements.txt` allows.
"""

import os
import re
import shutil
import site
import socket
import subprocess
import sys
import tempfile
import time
import venv
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

PROJECT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*command: object, folder: Path) -> str:
    arguments = [str(part) for part in command]
    return subprocess.check_output(arguments, cwd=folder, env=ENVIRONMENT, text=True)


def install(source: object, folder: Path, oldest: bool) -> Path:
    """A new environment with DynPred from `source`, and the oldest libraries or else ours."""
    venv.create(folder / "env")
    python = folder / "env/bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(*pip, "install", "--quiet", "--no-deps", source, folder=folder)
    packages = next(folder.glob("env/lib/*/site-packages"))
    if oldest:
        pins = re.findall(r"^(\S+?)>=([\d.]+)", (PROJECT / "requirements.txt").read_text(), re.M)
        run(*pip, "install", "--quiet", "--no-compile", *map("==".join, pins), folder=folder)
        run(python, PROJECT / ".ci/smoke.py", folder=folder)
    else:
        (packages / "libraries.pth").write_text(site.getsitepackages()[0])
    location = run(python, "-c", "import dynpred_core; print(dynpred_core.__file__)", folder=folder)
    assert location.startswith(str(packages)), location
    assert not (packages / "app.py").exists() and not (packages / "pages").exists()
    return folder / "env/bin/dynpred"


def open_an_example(command: Path, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    arguments = [command, "app", "--port", str(port), "--no-browser"]
    with subprocess.Popen(arguments, cwd=folder, env=ENVIRONMENT) as server:
        try:
            wait_for(port)
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(
                    executable_path=shutil.which("chromium"),
                    args=[
                        "--no-proxy-server",
                        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                    ],
                )
                page = browser.new_page()
                page.goto(f"http://127.0.0.1:{port}")
                page.get_by_role("button", name="Open").first.click(timeout=60_000)
                expect(page.get_by_text("Of 100 people").first).to_be_visible(timeout=60_000)
        finally:
            server.terminate()


def wait_for(port: int) -> None:
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.2)
    raise TimeoutError("The app did not start.")


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        run(sys.executable, "-m", "build", "--wheel", "--outdir", scratch, folder=PROJECT)
        sources = {"wheel": next(Path(scratch).glob("*.whl")), "git": f"git+{PROJECT.as_uri()}"}
        for name, source in sources.items():
            folder = Path(scratch, name)
            folder.mkdir()
            open_an_example(install(source, folder, oldest=name == "wheel"), folder)
            print(f"Installed from {name}, the app shows a patient's risk.")


if __name__ == "__main__":
    main()
