"""Watching and steering a running server."""
import json
import re
import socket
import urllib.error
import urllib.request

import pytest

from resp import NULL_ARRAY, OK, Error, Status, encode, pairs
from servers import ROOT, complaint, free_port, wait_until

pytestmark = pytest.mark.threads


def listing(server, *filters):
    lines = server.client("CLIENT", "LIST", *filters).decode().splitlines()
    return [dict(field.split("=", 1) for field in line.split()) for line in lines]


def test_clients_are_listed_unblocked_and_killed(server):
    worker = server.connect()
    number = worker.pipeline([["CLIENT", "SETNAME", "worker"], ["SELECT", 2], ["CLIENT", "ID"]])[2]
    for reason, reply in (("TIMEOUT", NULL_ARRAY), ("ERROR", Error("UNBLOCKED client unblocked via CLIENT UNBLOCK"))):
        worker.send("BLPOP", "q", 0)
        wait_until(lambda: listing(server, "ID", number)[0]["flags"] == "b")
        assert server.client("CLIENT", "UNBLOCK", number, reason) == 1
        assert worker.read() == reply
    [seen] = listing(server, "ID", number)
    assert [seen[field] for field in ("name", "db", "cmd", "user")] == ["worker", "2", "blpop", "default"]
    assert seen["addr"] == "%s:%d" % worker.socket.getsockname()
    assert server.client("CLIENT", "KILL", "ADDR", seen["addr"], "TYPE", "normal") == 1
    assert worker.is_closed() and listing(server, "ID", number) == []


def test_a_pause_holds_writes_in_order_and_lets_reads_pass(server):
    writer = server.connect()
    assert server.client("CLIENT", "PAUSE", 10**6, "WRITE") == OK
    writer.socket.sendall(encode("INCR", "n") + encode("GET", "n"))
    wait_until(lambda: any(client["flags"] == "b" for client in listing(server)))
    assert server.client("GET", "n") is None
    assert server.client("CLIENT", "UNPAUSE") == OK
    assert [writer.read(), writer.read()] == [1, b"1"]
    assert server.client.pipeline([["CLIENT", "PAUSE", 1], ["GET", "n"]]) == [OK, b"1"]


def test_replies_can_be_skipped_or_turned_off(server):
    for request in ("CLIENT REPLY SKIP", "INCR n", "INCR n", "CLIENT REPLY OFF", "INCR n", "BLPOP q 0.001", "BAD",
                    "CLIENT REPLY ON", "GET n"):
        server.client.send(*request.split())
    assert [server.client.read() for _ in range(3)] == [2, OK, b"3"]


def test_a_monitor_sees_commands_as_one_line_each_and_no_passwords(server):
    monitor = server.connect()
    assert monitor("MONITOR") == OK
    server.client.pipeline([["SET", "k", "a\r\n+b"], ["AUTH", "default", "secret"], ["CONFIG", "GET", "save"],
                            ["EVAL", "return redis.call('del', 'k')", 0]])
    assert [re.sub(r"^[\d.]+ |127[\d.:]+", "", monitor.read().text) for _ in range(4)] == [
        r'[0 ] "SET" "k" "a\r\n+b"', '[0 ] "AUTH" "(redacted)" "(redacted)"',
        '[0 ] "EVAL" "return redis.call(\'del\', \'k\')" "0"', '[0 lua] "del" "k"']


def test_slow_commands_and_spikes_are_recorded(server):
    client = server.client
    assert client("CONFIG", "SET", "slowlog-log-slower-than", 0, "slowlog-max-len", 2,
                  "latency-monitor-threshold", 1) == OK
    client("EVAL", "for i = 1, 5e6 do end", 0)
    client("SADD", "s", "x" * 130, *range(40))
    [entry] = client("SLOWLOG", "GET", 1)
    assert entry[3][2] == b"x" * 128 + b"... (2 more bytes)" and entry[3][-1] == b"... (12 more arguments)"
    assert client("SLOWLOG", "LEN") == 2
    assert b"command" in [row[0] for row in client("LATENCY", "LATEST")]
    assert client("LATENCY", "HISTORY", "command") and b"#" in client("LATENCY", "GRAPH", "command")
    assert pairs(pairs(client("LATENCY", "HISTOGRAM", "sadd"))[b"sadd"])[b"calls"] == 1


def test_info_counts_what_happened_until_it_is_reset(server):
    client = server.client
    client.pipeline([["SET", "k", "v", "EX", 1000], ["GET", "k"], ["GET", "none"], ["GET"], ["LPOP", "k"]])
    info = client.info("all")
    assert re.fullmatch(r"calls=2,usec=\d+,usec_per_call=[\d.]+,rejected_calls=0,failed_calls=0", info["cmdstat_get"])
    assert info["cmdstat_lpop"].endswith("failed_calls=1") and info["errorstat_WRONGTYPE"] == "count=1"
    assert [info[name] for name in ("keyspace_hits", "keyspace_misses", "total_error_replies")] == ["1", "1", "2"]
    assert re.fullmatch(r"keys=1,expires=1,avg_ttl=\d{6,7}", info["db0"])
    assert pairs(client("MEMORY", "STATS"))[b"dataset.bytes"] == int(info["used_memory_dataset"])
    assert client("CONFIG", "RESETSTAT") == OK
    assert "cmdstat_get" not in client.info("all") and client.info()["keyspace_hits"] == "0"


@pytest.mark.parametrize("limit", ["pubsub 1mb 0 0", "pubsub 0 1mb 0"])
def test_a_subscriber_that_does_not_read_is_disconnected(server, limit):
    assert server.client("CONFIG", "SET", "client-output-buffer-limit", limit) == OK
    subscriber = server.connect()
    subscriber("SUBSCRIBE", "c")
    server.client.pipeline([["PUBLISH", "c", "m" * 100000]] * 200)
    wait_until(lambda: server.client.info()["client_output_buffer_limit_disconnections"] == "1")


def test_the_clients_with_the_largest_buffers_are_evicted_unless_exempt(server):
    exempt, other = server.connect(), server.connect()
    assert exempt("CLIENT", "NO-EVICT", "ON") == server.client("CONFIG", "SET", "maxmemory-clients", "100kb") == OK
    request = encode("SET", "k", "v" * 500000)
    for client in (exempt, other):
        client.socket.sendall(request[:-9])
    assert other.is_closed()
    exempt.socket.sendall(request[-9:])
    assert exempt.read() == OK


def test_rewriting_keeps_comments_and_gives_the_same_settings(start, tmp_path):
    path = tmp_path / "roarkv.conf"
    path.write_text("# mine\ntimeout 500\nsave 9 1\nsave 8 2\nmaxmemory 1gb\nhz 20\n")
    server = start(path)
    assert server.client("CONFIG", "SET", "timeout", 600, "save", "", "requirepass", 'a "b"\nport 1') == OK
    assert server.client("ACL", "SETUSER", "u", "on", "~it's", "(+get ~a)") == OK
    before = server.client.pipeline([["CONFIG", "GET", "*"], ["ACL", "LIST"]])
    assert server.client("CONFIG", "REWRITE") == OK
    assert path.read_text().startswith("# mine\nmaxmemory 1gb\nhz 20\n")
    server.crash_and_restart()
    assert server.client("AUTH", 'a "b"\nport 1') == OK
    assert server.client.pipeline([["CONFIG", "GET", "*"], ["ACL", "LIST"]]) == before


@pytest.mark.parametrize("start_of_file, line_end", [("", "\n"), ("\ufeff", "\r\n")])
def test_debians_redis_conf_starts_the_server_with_one_notice(start, tmp_path, start_of_file, line_end):
    try:
        with open("/etc/redis/redis.conf") as original:
            text = original.read()
    except PermissionError:
        pytest.skip("only root and the redis group can read Debian's redis.conf")
    (tmp_path / "extra.conf").write_text("loadmodule /usr/lib/libredis-roaring.so\nlua-time-limit 77\n")
    (tmp_path / "redis.conf").write_text(f"{start_of_file}{text}\ninclude {tmp_path}/ext*.conf\n", newline=line_end)
    log = tmp_path / "log"
    client = start(tmp_path / "redis.conf", "--daemonize", "no", "--logfile", log, "--pidfile", tmp_path / "pid").client
    assert client("CONFIG", "GET", "busy-reply-threshold") == [b"busy-reply-threshold", b"77"]
    assert re.findall("Accepted and ignored: .*(list-compress-depth, loadmodule)", log.read_text()) == [
        "list-compress-depth, loadmodule"]
    assert client("CONFIG", "SET", "sanitize-dump-payload", "yes") == OK
    assert client("CONFIG", "GET", "sanitize-dump-payload")[1] == b"yes"


@pytest.mark.parametrize("line", ["unixsocketgroup staff", "loadmodule search.so"])
def test_a_directive_that_cannot_safely_be_ignored_stops_start_up(tmp_path, line):
    (tmp_path / "redis.conf").write_text(f"hz 10\n{line}\n")
    assert f"line 2: {line.split()[0]}: " in complaint(tmp_path / "redis.conf")


def test_metrics_serve_the_dashboard(start):
    port = free_port()
    server = start("--metrics-port", port)
    server.client.pipeline([["SET", "k", "v"], ["EVAL", "error({err = 'A\"}\\n x'})", 0]])

    def get(path):
        return urllib.request.urlopen(f"http://127.0.0.1:{port}{path}").read().decode()

    assert get("/health") == get("/ready") == "ok\n"
    samples = dict(line.split(" ") for line in get("/metrics").splitlines() if not line.startswith("#"))
    assert samples['roarkv_keys{db="0"}'] == samples['roarkv_commands_total{command="set"}'] == "1"
    assert samples['roarkv_errors_total{code="ERR"}'] == samples["roarkv_log_ok"] == "1"
    dashboard = json.dumps(json.loads((ROOT / "config/grafana-dashboard.json").read_text()))
    assert set(re.findall(r"roarkv_\w+", dashboard)) <= {name.split("{")[0] for name in samples}
    with pytest.raises(urllib.error.HTTPError, match="404"):
        get("/other")


def test_systemd_is_told_when_the_server_is_ready_and_stopping(start, tmp_path, monkeypatch):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(tmp_path / "notify"))
        monkeypatch.setenv("NOTIFY_SOCKET", str(tmp_path / "notify"))
        server = start()
        assert manager.recv(100) == b"READY=1" and server.client("PING") == Status("PONG")
        assert server.stop() == 0 and manager.recv(100) == b"STOPPING=1"
