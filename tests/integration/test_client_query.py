"""roarkv query, and the options with which the client finds its server."""
import csv
import io
import json
import os
import pty
import subprocess

import pytest

from consoles import CLIENT
from servers import free_port


def attempt(*arguments, **environment):
    return subprocess.run([CLIENT, *map(str, arguments)], capture_output=True, timeout=60,
                          env={**os.environ, **environment})


def output(*arguments, **environment):
    result = attempt(*arguments, **environment)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def complaint(*arguments, **environment):
    result = attempt(*arguments, **environment)
    assert result.returncode != 0 and result.stdout == b""
    return result.stderr.decode()


@pytest.fixture
def query(server):
    server.client("RT.CREATE", "t", "FIELD", "name", "TAG", "FIELD", "n", "INT", "FIELD", "tags", "TAGS")
    return lambda *words: output("query", "-p", server.port, *words)


ROWS = ["RT.QUERY", "t", "all()", "RETURN", "name", "RETURN", "n"]


def test_a_grid_is_aligned_by_the_width_on_screen(server, query):
    server.client("RT.SET", "t", "a", "name", "東京都", "n", 5)
    server.client("RT.SET", "t", "b", "name", "e\u0301", "n", -1200)
    server.client("RT.SET", "t", "c")
    assert query(*ROWS) == ("id  name        n\n"
                            "--  ------  -----\n"
                            "a   東京都      5\n"
                            "b   e\u0301       -1200\n"
                            "c\n")


@pytest.mark.parametrize("form", [[], ["--csv"], ["--json"]])
def test_data_cannot_steer_a_terminal(server, query, form):
    server.client("RT.SET", "t", "a", "name", "\x1b[2J\r\x9b\u202e".encode() + b"\xff")
    ours, terminal = pty.openpty()
    subprocess.run([CLIENT, "query", "-p", str(server.port), *form, *ROWS], stdout=terminal, check=True)
    os.close(terminal)
    shown = os.read(ours, 4096).decode("ascii").replace("\r\n", "")
    os.close(ours)
    assert shown.isprintable() and "[2J" in shown


def test_csv_keeps_text_from_running_as_a_formula(server, query):
    guarded = ["=1+1", "+1", "-x", "@a", "\t=1", "'=1"]
    plain = ["-1.50", 'a,"b"\nc', "a;=1", "'a", ""]
    for index, name in enumerate(guarded + plain):
        server.client("RT.SET", "t", index, "name", name, "n", -7)
    text = query("--csv", *ROWS)
    assert [line[1:] for line in csv.reader(io.StringIO(text))] == [
        ["name", "n"], *(["'" + name, "-7"] for name in guarded), *([name, "-7"] for name in plain)]
    assert '"a;=1"' in text


def test_json_has_an_object_for_each_line_and_every_digit(server, query):
    server.client("RT.ALTER", "t", "FIELD", "id", "TAG")
    server.client("RT.SET", "t", "a", "n", 2**63 - 1, "tags", "x", "tags", 'y"', "id", "own")
    assert json.loads(query("--json", *ROWS, "RETURN", "tags", "RETURN", "id")) == [
        {"id": "a", "name": None, "n": 2**63 - 1, "tags": ["x", 'y"'], "id:2": "own"}]
    assert json.loads(query("--json", "RT.INFO", "t"))["fields"]["tags"] == "TAGS"


def test_any_command_runs_with_its_arguments_untouched(query):
    assert query("ZADD", "z", "-inf", "[a,b]", "1.5", "--port", "2", "query") == "3\n"
    assert json.loads(query("--json", "ZRANGE", "z", 0, -1, "WITHSCORES")) == [
        ["[a,b]", "-inf"], ["--port", 1.5], ["query", 2]]
    assert query("GET", "missing") == "(nil)\n"
    assert query("LRANGE", "missing", 0, -1) == "(empty)\n"
    assert "fields\n  name  TAG\n  n     INT\n" in query("RT.INFO", "t")
    assert "\nrole:master\n" in query("INFO", "replication")


def test_failures_say_what_is_wrong(server):
    assert "no such table" in complaint("query", "-p", server.port, "RT.COUNT", "t", "all()")
    assert "options go before" in complaint("query", "-p", server.port, "GET", "k", "--csv")
    assert "no option --cvs" in complaint("query", "-p", server.port, "--cvs", "PING")
    assert "needs a command" in complaint("query", "-p", server.port)
    assert "Connection refused" in complaint("query", "-p", free_port(), "PING")
    assert "secret" not in complaint("query", "-u", "http://ann:secret@127.0.0.1", "PING")


def test_it_logs_in_as_redis_cli_does(start, tmp_path):
    server = start("--requirepass", "p@ss", "--unixsocket", tmp_path / "s")
    server.client("AUTH", "p@ss")
    server.client("ACL", "SETUSER", "ann", "on", ">a/b", "+@all", "~*")
    place, whoami = f"127.0.0.1:{server.port}", ["ACL", "WHOAMI"]
    assert "REDISCLI_AUTH" in complaint("query", "-p", server.port, *whoami)
    assert "WRONGPASS" in complaint("query", "-p", server.port, "-a", "no", *whoami, REDISCLI_AUTH="p@ss")
    assert output("-p", server.port, "query", *whoami, REDISCLI_AUTH="p@ss") == "default\n"
    assert output("query", "-s", tmp_path / "s", "--user", "ann", "--pass", "a/b", *whoami) == "ann\n"
    assert output("query", "-u", f"redis://p%40ss@{place}", *whoami) == "default\n"
    assert " db=3 " in output("query", "-u", f"redis://ann:a%2Fb@{place}/3", "CLIENT", "INFO")


def test_tls_checks_the_server(start, identity):
    (certificate, key), (stranger, _) = identity("server"), identity("stranger")
    port = free_port()
    start("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate)
    ping = ["query", "-p", port, "--cert", certificate, "--key", key]
    assert output(*ping, "--cacert", certificate, "PING") == "PONG\n"
    assert output(*ping, "--insecure", "PING") == "PONG\n"
    assert "certificate verify failed" in complaint(*ping, "--cacert", stranger, "PING")
    assert "certificate verify failed" in complaint(*ping, "PING")
    # What the system trusts must also bear the server's name.
    assert output(*ping, "PING", SSL_CERT_FILE=certificate) == "PONG\n"
    assert "certificate verify failed" in complaint(*ping, "--sni", "other", "PING", SSL_CERT_FILE=certificate)
