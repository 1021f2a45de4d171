"""What tests that start a server share: a free port, and what to do where it is not installed."""

import os
import socket

import pytest

REQUIRED = "THREEWAY_REQUIRE_SERVERS"  # `.ci/run` sets it


def require(found, what):
    """`found`, unless it is falsy. Then the test skips, though under `.ci/run` it fails."""
    if not found:
        (pytest.fail if os.environ.get(REQUIRED) else pytest.skip)(f"{what} is not installed")
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
