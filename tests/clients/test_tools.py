"""Redis's own tools, its exporter, and the greetings of clients that Debian and npm do not have."""
import os
import pty
import re
import subprocess
import urllib.request

import pytest

from resp import OK, Error, Status, Typed, encode, pairs
from servers import free_port, wait_until


@pytest.fixture
def cli(server):
    server.client.pipeline([["SET", "text", "x" * 500], ["RPUSH", "list", 1, 2, 3], ["R.SETRANGE", "ids", 0, 99]])
    return ["redis-cli", "-p", str(server.port)]


def output_of(command, **options):
    return subprocess.run(command, capture_output=True, check=True, timeout=120, **options).stdout.decode()


def test_scan_pipe_bigkeys_and_memkeys(cli):
    assert sorted(output_of(cli + ["--scan"]).split()) == ["ids", "list", "text"]
    assert "errors: 0, replies: 2" in output_of(cli + ["--pipe"], input=b"INCR n\r\n" + encode("INCR", "n"))
    assert re.search(r"Biggest +list found .*list.* has 3 items", output_of(cli + ["--bigkeys"]))
    assert re.search(r"Biggest +roaring found .*ids.* has \d+ bytes", output_of(cli + ["--memkeys"]))


def on_terminal(command, typed, awaited):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env={**os.environ, "TERM": "dumb"}) as process:
        os.write(ours, typed)
        seen = b""
        while not re.search(awaited, seen):
            seen += os.read(ours, 4096)
        process.kill()
    return seen.decode()


def test_stat_and_help(cli):
    assert re.search(r"\n3 +[\d.]+[KM] +\d+ +0 ", on_terminal(cli + ["--stat"], b"", rb"\(\+\d+\)"))
    shown = on_terminal(cli, b"help R.COUNT\n", b"group:.*\n")
    assert "expression numkeys" in shown and "roaring" in shown


def test_the_default_run_of_redis_benchmark(server):
    result = subprocess.run(["redis-benchmark", "-p", str(server.port), "-n", "2000", "--csv"], capture_output=True,
                            text=True, check=True)
    assert "MSET" in result.stdout and result.stderr == ""
    assert server.client.info()["total_error_replies"] == "0"


def test_the_prometheus_exporter(server, cli):
    address = f"127.0.0.1:{free_port()}"
    with subprocess.Popen(["prometheus-redis-exporter", "-redis.addr", f"127.0.0.1:{server.port}",
                           "-export-client-list", "-check-keys", "list", "-web.listen-address", address]) as exporter:
        def scrape():
            try:
                return urllib.request.urlopen(f"http://{address}/metrics").read().decode()
            except OSError:
                return None
        try:
            wait_until(scrape)
            lines = scrape().splitlines()
        finally:
            exporter.kill()
    assert {"redis_up 1", 'redis_db_keys{db="db0"} 3', 'redis_commands_total{cmd="rpush"} 1', "redis_slowlog_length 0",
            'redis_key_size{db="db0",key="list"} 3', "redis_config_maxclients 10000",
            'redis_exporter_last_scrape_error{err=""} 0'} <= set(lines)


def test_the_greeting_of_jedis_with_its_cache(start):
    client = start("--requirepass", "p").client
    hello = pairs(client("HELLO", 3, "AUTH", "default", "p"))
    assert (hello[b"server"], hello[b"proto"]) == (b"redis", 3) and hello[b"version"] >= b"7.4"
    requests = ["CLIENT SETNAME app", "CLIENT SETINFO LIB-NAME jedis", "CLIENT SETINFO LIB-VER 5.2.0", "SELECT 1",
                "CLIENT TRACKING ON"]
    assert client.pipeline([request.split() for request in requests]) == [OK] * 5
    assert client.pipeline([["GET", "k"], ["SET", "k", 1]])[1] == OK
    assert client.read() == Typed(">", [b"invalidate", [b"k"]])


def test_the_greeting_of_stackexchange_redis(server):
    client = server.client
    assert client("CLIENT", "SETNAME", "host(SE.Redis-v2.8)") == OK
    assert [client("CONFIG", "GET", name)[1] for name in ("timeout", "replica-read-only", "databases")] == [
        b"0", b"yes", b"16"]
    # It takes these refusals to mean a standalone server.
    assert all(isinstance(client(*probe), Error) for probe in (["SENTINEL", "MASTERS"], ["CLUSTER", "NODES"]))
    assert client.info("replication")["role"] == "master"
    assert {"redis_version", "redis_mode", "run_id"} <= client.info("server").keys()
    assert client.pipeline([["GET", "__Booksleeve_TieBreak"], ["ECHO", b"\0\xff"], ["PING"]]) == [
        None, b"\0\xff", Status("PONG")]
    assert server.connect()("SUBSCRIBE", "__Booksleeve_MasterChanged")[2] == 1
