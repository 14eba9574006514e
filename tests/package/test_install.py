"""What `cmake --install` gives: man pages, completion, and the library for embedding."""
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from resp import Client
from servers import BINARY, ROOT

HERE = Path(__file__).parent
PROGRAMS = ["roarkv", "roarkv-admin", "roarkv-server"]


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """It is moved after the installation, so nothing can depend on where that was."""
    folder = tmp_path_factory.mktemp("install")
    subprocess.run(["cmake", "--install", Path(BINARY).parent, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


def test_a_program_outside_the_checkout_embeds_the_server(prefix, tmp_path):
    for file in prefix.rglob("*.cmake"):
        assert str(ROOT) not in file.read_text()
    source = shutil.copytree(HERE / "embedder", tmp_path / "source")
    subprocess.run(["cmake", "-S", source, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True)
    subprocess.run(["cmake", "--build", tmp_path / "build"], check=True)

    with subprocess.Popen([tmp_path / "build/embedder", tmp_path / "data"], stdout=subprocess.PIPE) as program:
        client = Client(int(program.stdout.readline()))
        script = "redis.call('R.SETINTARRAY', 'ids', 1, 70000) return bit.bor(redis.call('R.BITCOUNT', 'ids'), 4)"
        reply = client("EVAL", script, 0)
        with pytest.raises(ConnectionError):
            client("SHUTDOWN")
    assert reply == 6 and program.returncode == 0


def flags_in_help(*command):
    """Of a command and all its subcommands."""
    text = subprocess.check_output([*command, "--help"], text=True)
    flags = set(re.findall(r"^  (?:-\w, ?)?(--[\w-]+)", text, re.M))
    if "SUBCOMMAND" in text:
        for name in re.findall(r"^  ([a-z][\w-]*)  ", text, re.M):
            flags |= flags_in_help(*command, name)
    return flags


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_man_page_is_well_formed_and_has_every_option(prefix, program):
    shown = subprocess.run(["man", "--warnings", "-M", prefix / "share/man", program], capture_output=True, text=True,
                           env=os.environ | {"MANWIDTH": "80", "LC_ALL": "C.UTF-8"}, check=True)
    flags = flags_in_help(prefix / "bin" / program)
    assert shown.stderr == "" and len(flags) > 10 and flags <= set(re.findall(r"--[\w-]+", shown.stdout))


def offered_by_bash(prefix, line):
    script = """
        source /usr/share/bash-completion/bash_completion
        COMP_LINE=$1 COMP_POINT=${#1}
        IFS=, read -ra COMP_WORDS <<<"${1// /,},"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        source "$0/share/bash-completion/completions/$COMP_WORDS"
        read -r _ _ function _ < <(complete -p "$COMP_WORDS")
        $function
        echo "${COMPREPLY[@]}"
    """
    return subprocess.check_output(["bash", "-c", script, prefix, line], text=True).split()


def offered_by_zsh(prefix, line):
    return subprocess.check_output(["zsh", "-f", HERE / "complete.zsh", prefix / "share/zsh/site-functions", line],
                                   text=True, timeout=60).split()


@pytest.mark.parametrize("offered", [offered_by_bash, offered_by_zsh])
@pytest.mark.parametrize("line, expected", [
    ("roarkv-admin re", "repair restore"),
    ("roarkv-admin cluster re", "rebalance rebuild remove-node restore"),
    ("roarkv-admin cluster create --etcd-c", "--etcd-ca-file --etcd-cert-file"),
    ("roarkv-admin export-rdb --target v", "valkey-9.1"),
    ("roarkv-admin check sa", "saved"),
    ("roarkv-server --appendfs", "--appendfsync"),
    ("roarkv-server --appendfsync ev", "everysec"),
    ("roarkv-server sam", "sample.conf"),
    ("roarkv -h console qu", "query"),
    ("roarkv query --cert sam", "sample.conf"),
])
def test_the_shells_complete_subcommands_options_and_values(prefix, tmp_path, monkeypatch, offered, line, expected):
    (tmp_path / "saved").mkdir()
    (tmp_path / "sample.conf").touch()
    monkeypatch.chdir(tmp_path)
    assert sorted(set(offered(prefix, line))) == expected.split()
