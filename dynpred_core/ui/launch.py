"""Starting the app from the command line."""

import errno
import os
import socket
import sys
import threading
import time
import webbrowser
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from dynpred_core.assets import APP_FOLDER
from dynpred_core.errors import DataError
from dynpred_core.ui.saving import offer

LOOPBACK = "127.0.0.1"
USUAL_PORTS = range(8501, 8601)


def run_app(
    port: int | None, open_browser: bool, project: Path | None = None, address: str = LOOPBACK
) -> None:
    """Serve until interrupted. With no port, take the first free one from 8501.

    A project opens through a link that works once, so it reaches no other visitor.
    """
    port = _free_port(address, [port] if port else list(USUAL_PORTS))
    link = f"http://{address}:{port}/"
    if project is not None:
        link += f"?open={offer(project)}"
        print(f"Open the project with this link, which works once: {link}", flush=True)
    if open_browser:
        open_when_ready(address, port, link)
    settings: dict[str, object] = {
        "server.address": address,
        "server.port": port,
        "server.headless": True,
    }
    if address != LOOPBACK:
        settings["server.allowedHosts"] = [address, "localhost"]
    # As for `python app.py`: Streamlit reads the safe settings that lie beside the script.
    sys.argv[:], sys.path[:0] = [str(APP_FOLDER / "app.py")], [str(APP_FOLDER)]
    with suppress(KeyboardInterrupt):
        import_module("app").app.run(config=settings)


def _free_port(address: str, ports: list[int]) -> int:
    for port in ports:
        try:
            with socket.socket() as probe:
                probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
                probe.bind((address, port))
                everywhere = probe.getsockname()[0] == "0.0.0.0"
        except (OSError, OverflowError) as error:
            # Windows reserves whole ranges of ports, and refuses them as forbidden.
            if getattr(error, "errno", None) not in (errno.EADDRINUSE, errno.EACCES):
                raise DataError(
                    f"Cannot listen on {address}, port {port}. Choose another address or port."
                ) from None
            continue
        if everywhere:
            raise DataError(
                "DynPred has no sign-in, so it does not listen on every network. Put it behind a "
                "proxy (see docs/serving.md), or give the one address that visitors will use."
            )
        return port
    raise DataError(f"Port {ports[0]} is in use or reserved. Choose another with --port.")


def open_when_ready(host: str, port: int, link: str) -> None:
    def wait_and_open() -> None:
        while True:
            with socket.socket() as probe:
                if probe.connect_ex((host, port)) == 0:
                    break
            time.sleep(0.1)
        webbrowser.open(link)

    threading.Thread(target=wait_and_open, daemon=True).start()
