import errno
import socket
from unittest.mock import AsyncMock, MagicMock

import pytest

import dynpred_core as dp
from dynpred_core.ui import launch, saving, server
from dynpred_core.ui.launch import run_app
from dynpred_core.ui.workspace import Workspace


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(dp.DataError, match=f"Port {port} is in use"):
            run_app(port, False)


def test_a_model_file_opens_as_a_calculator_in_one_browser_only(pbc, tmp_path, monkeypatch):
    dp.save(dp.fit("cox", pbc, markers=[]), tmp_path / "model.dynpred")
    ticket, first, second = saving.offer(tmp_path / "model.dynpred"), Workspace(), Workspace()
    for workspace in (first, second):
        monkeypatch.setattr(saving, "st", MagicMock(query_params={"open": ticket}))
        saving.open_offered(workspace)
    assert first.is_calculator and list(first.models) == ["Baseline Cox"]
    assert second.cohort is None


@pytest.fixture
def probe(monkeypatch):
    """In place of every socket, so that nothing listens."""
    made = MagicMock()
    monkeypatch.setattr(launch, "socket", made)
    return made.socket.return_value.__enter__.return_value


def test_a_reserved_port_is_passed_over(probe):
    probe.bind.side_effect = [PermissionError(errno.EACCES, "reserved"), None]
    assert launch._free_port("127.0.0.1", [8501, 8502]) == 8502


def test_the_app_never_listens_on_every_network(probe):
    probe.getsockname.return_value = ("0.0.0.0", 8501)
    with pytest.raises(dp.DataError, match="behind a proxy"):
        run_app(None, False, address="0.0.0.0")


@pytest.mark.parametrize("headless", [True, False])
def test_the_server_gives_its_address_and_opens_a_browser_unless_headless(
    headless, monkeypatch, capsys
):
    options = {"server.address": "127.0.0.1", "server.port": 8600, "server.headless": headless}
    monkeypatch.setattr(server.st, "get_option", options.get)
    monkeypatch.setattr(server, "open_when_ready", opened := MagicMock())
    server.announce()
    assert "http://127.0.0.1:8600/" in capsys.readouterr().out
    assert opened.called is not headless


@pytest.mark.parametrize("kind", ["http", "websocket"])
@pytest.mark.parametrize(
    ("origin", "passes"), [(b"http://localhost:1", True), (b"http://site.test", False)]
)
def test_another_sites_request_never_reaches_streamlit(kind, origin, passes):
    streamlit, send = AsyncMock(), AsyncMock()
    scope = {"type": kind, "headers": [(b"host", b"localhost:1"), (b"origin", origin)]}
    with pytest.raises(StopIteration):  # the mocks never wait, so one step runs it to the end
        server.refuse_other_sites(streamlit)(scope, AsyncMock(), send).send(None)
    assert (streamlit.called, send.called) == (passes, not passes)
