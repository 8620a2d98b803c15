"""Starting the app from the command line."""

import errno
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
    host = LOOPBACK if address == "0.0.0.0" else address
    link = f"http://{host}:{port}/"
    if project is not None:
        link += f"?open={offer(project)}"
        print(f"Open the project with this link, which works once: {link}", flush=True)
    if open_browser:
        threading.Thread(target=_open_when_ready, args=(host, port, link), daemon=True).start()
    settings: dict[str, object] = {
        "server.address": address,
        "server.port": port,
        "server.headless": True,
    }
    if host != LOOPBACK:
        settings["server.allowedHosts"] = [host, "localhost"]
    # As for `python app.py`: Streamlit reads the safe settings that lie beside the script.
    sys.argv[:], sys.path[:0] = [str(APP_FOLDER / "app.py")], [str(APP_FOLDER)]
    with suppress(KeyboardInterrupt):
        import_module("app").app.run(config=settings)


def _free_port(address: str, ports: list[int]) -> int:
    for port in ports:
        try:
            socket.create_server((address, port)).close()
        except (OSError, OverflowError) as error:
            if getattr(error, "errno", None) != errno.EADDRINUSE:
                raise DataError(
                    f"Cannot listen on {address}, port {port}. Choose another address or port."
                ) from None
        else:
            return port
    raise DataError(f"Port {ports[0]} is in use. Choose another with --port.")


def _open_when_ready(host: str, port: int, link: str) -> None:
    while True:
        with socket.socket() as probe:
            if probe.connect_ex((host, port)) == 0:
                break
        time.sleep(0.1)
    webbrowser.open(link)
