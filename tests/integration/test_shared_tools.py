"""Runs the black-box tools that live outside the project."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

from servers import BINARY

pytestmark = pytest.mark.shared


@pytest.fixture
def shared():
    if "ROARKV_SHARED" not in os.environ:
        pytest.skip("ROARKV_SHARED is not set")
    return Path(os.environ["ROARKV_SHARED"])


def run(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)]).returncode


@pytest.mark.parametrize("cases", ["edge-cases", "differences"])
def test_the_cases_that_servers_have_got_wrong(server, shared, cases):
    assert run(shared / "tools/replay.py", server.port, shared / f"cases/{cases}.jsonl") == 0


def test_kills_damage_a_full_disk_and_overload(shared):
    assert run(shared / "tools/faults.py", BINARY) == 0
