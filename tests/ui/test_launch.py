import socket

import pytest

import dynpred_core as dp
from dynpred_core.ui.launch import run_app


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(dp.DataError, match=f"Port {port} is in use"):
            run_app(port, False)


def test_a_model_file_is_not_taken_for_a_project(pbc, tmp_path):
    dp.save(dp.fit("cox", pbc, markers=[]), tmp_path / "model.dynpred")
    with pytest.raises(dp.DataError, match="not a project"):
        run_app(None, False, tmp_path / "model.dynpred")
