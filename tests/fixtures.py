"""Fixtures for every test: the validation data, and no network."""

import os
import socket
from pathlib import Path

import pytest

SHARED = Path(os.environ.get("SNIAFOM_SHARED", Path(__file__).parents[2] / "shared"))
if (SHARED / "sncosmo").is_dir():
    os.environ["SNCOSMO_DATA_DIR"] = str(SHARED / "sncosmo")
os.environ.setdefault("MPLBACKEND", "Agg")


def require(available, reason):
    """Skip a test that lacks something, or fail it where SNIAFOM_REQUIRE_ALL is set."""
    if not available:
        (pytest.fail if os.environ.get("SNIAFOM_REQUIRE_ALL") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared():
    """The folder of real models and surveys, which cannot be redistributed."""
    reason = f"needs the validation data in {SHARED}; set SNIAFOM_SHARED to its folder"
    require((SHARED / "models").is_dir(), reason)
    return SHARED


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    """Refuse to look up any host but this one, so that no test can download."""
    resolve = socket.getaddrinfo

    def local_only(host, *args, **kwargs):
        if host not in (None, "", "localhost", "127.0.0.1", "::1"):
            raise OSError(f"tests do not use the network, but {host} was looked up")
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", local_only)
    monkeypatch.setenv("no_proxy", "*")
