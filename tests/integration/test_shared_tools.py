"""Runs the black-box tools that live outside the project."""
import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.shared

FAMILIES = "bitmap roaring keys string protocol zset transaction stream hash list set hll".split()


@pytest.fixture
def shared():
    if "ROARKV_SHARED" not in os.environ:
        pytest.skip("ROARKV_SHARED is not set")
    return Path(os.environ["ROARKV_SHARED"])


def run(*arguments):
    return subprocess.run([sys.executable, *map(str, arguments)]).returncode


def test_the_cases_that_other_servers_got_wrong(server, shared):
    assert run(shared / "tools/replay.py", server.port, shared / "cases/edge-cases.jsonl", *FAMILIES) == 0
