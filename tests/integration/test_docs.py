"""Keeps the docs true: their examples run, and their tables match the server's."""
import os
import re
import subprocess
from pathlib import Path

import pytest

from consoles import Console
from servers import BINARY, CLIENT, ROOT

RUNNERS = {
    "python": "/usr/bin/python3 example.python",
    "js": "NODE_PATH=/usr/share/nodejs node example.js",
    "c": "cc -o example example.c -lroaring -lhiredis && ./example",
}


@pytest.mark.parametrize("page", ["commands", "configuration"])
def test_the_generated_tables_are_current(page):
    table = subprocess.check_output([Path(BINARY).with_name("roarkv-reference"), page], text=True)
    assert (ROOT / f"docs/{page}.md").read_text().endswith("-->\n" + table), "run scripts/update-docs"


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_the_examples_print_what_the_page_says(server, tmp_path, page):
    def output_of(line):
        script = (f'redis-cli() {{ command redis-cli -p {server.port} --no-raw "$@"; }}; '
                  f'roarkv() {{ {CLIENT} -p {server.port} "$@"; }}; {line}')
        return subprocess.check_output(["bash", "-c", script], cwd=tmp_path, text=True)

    (tmp_path / "scripts").symlink_to(ROOT / "scripts")
    blocks = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / page).read_text(), re.S | re.M)
    assert any(language == "console" for language, _ in blocks)
    for index, (language, text) in enumerate(blocks):
        if language == "console":
            for line, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", text, re.M):
                assert output_of(line) == expected, line
        elif language in RUNNERS:
            (tmp_path / f"example.{language}").write_text(text.replace("6379", str(server.port)))
            assert ("text", output_of(RUNNERS[language])) == blocks[index + 1]


def test_the_demo_serves_its_events_and_leaves_nothing_behind(tmp_path):
    environment = {**os.environ, "ROARKV_PROGRAMS": str(CLIENT.parent), "TMPDIR": str(tmp_path)}
    with Console([ROOT / "scripts/demo", "--users", "200"], environment) as console:
        assert console.ask("command", "RT.COUNT", "users", "did(signup)") == "200"
    assert list(tmp_path.iterdir()) == []
