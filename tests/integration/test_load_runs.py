"""`roarkv load` beside earlier loads, crashes, other loaders, clusters and limits."""
import os
import pty
import random
import subprocess
from datetime import date
from pathlib import Path

import pytest

from loads import Loader, column, contents, event_count, listed, times
from resp import OK, Error, pairs
from servers import free_port, wait_until

OPTIONS = "--id id --time ts --event name --field plan --property n".split()
START = 1_772_000_000_000
LINES = 40_000


def many_lines():
    return "id,ts,name,plan,n\n" + "".join(f"u{n % 5000},{START + n * 60_000},e{n % 3},p{n % 7},{n}\n"
                                           for n in range(LINES))


def check_each_line_came_once(client):
    assert client("RT.TREND", "t", "*", "2026-01-01", "2026-12-31", "PER", "ALL", "MEASURE", "events",
                  "MEASURE", "sum(n)")[1][1:] == [LINES, sum(range(LINES))]
    assert client("RT.GET", "t", "u0") == [b"plan", b"p%d" % ((LINES - 5000) % 7)]


@pytest.fixture
def loader(server, tmp_path):
    return Loader(server, tmp_path)


def test_a_field_keeps_the_value_of_its_rows_latest_event(server, loader):
    rng = random.Random(1)
    lines = [(f"u{rng.randrange(300)}", START + time, rng.choice(["a", "b", "c", ""])) for time in range(9000)]
    expected = {id_.encode(): plan.encode() for id_, _, plan in lines if plan}
    rng.shuffle(lines)
    for part in range(3):
        loader.load("t", "id,ts,plan\n" + "".join("%s,%d,%s\n" % line for line in lines[part::3]),
                    "--id", "id", "--time", "ts", "--event-name", "e", "--field", "plan")
        if part == 0:
            assert server.client("SAVE") == OK
        server.crash_and_restart()
    assert dict(server.client("RT.QUERY", "t", "all()", "RETURN", "plan")[1:]) == expected

    old = f"id,ts,plan\nu1,{START - 1},old\nu2,{START - 1},old\n"
    server.client("RT.DEL", "t", "u1")
    loader.load("t", old, "--id", "id", "--time", "ts", "--field", "plan")
    assert server.client("RT.QUERY", "t", "plan == 'old'")[1:] == [[b"u1"]]
    loader.load("t", old, "--id", "id", "--field", "plan")
    assert server.client("RT.COUNT", "t", "plan == 'old'") == 2


def test_a_file_is_loaded_once_for_as_long_as_the_table_lives(server, loader):
    text = f"id,ts,name,plan,n\nu,{START},e,p,1\nu,{START},e,p,1\n"
    assert "2 events, 1 new row" in loader.load("t", text, *OPTIONS)
    assert server.client("RESTORE", "copy", 0, server.client("DUMP", "t")) == OK
    server.crash_and_restart()
    for table in ("t", "copy"):
        assert "loaded before" in loader.load(table, text, *OPTIONS)
        assert "other options" in loader.refusal(table, text, *OPTIONS, "--timezone", "Asia/Tokyo")
        assert event_count(server.client, table) == 2
    assert "2 events" in loader.load("t", text, *OPTIONS, "--again", "second")
    assert "loaded before" in loader.load("t", text, *OPTIONS, "--again", "second")
    assert "2 events" in loader.load("t", text, "--id", "id", "--time", "ts", "--event-name", "other")
    assert event_count(server.client, "t") == 6
    server.client("DEL", "t")
    assert "2 events" in loader.load("t", text, *OPTIONS)


def test_a_stored_table_still_knows_its_files_and_the_times_of_its_fields(server, loader):
    assert server.client("RESTORE", "t", 0, (Path(__file__).parent / "golden/loaded-table.dump").read_bytes()) == OK
    assert "loaded before" in loader.load("t", f"id,ts,name,plan,n\nu,{START},e,p,1\n", *OPTIONS)
    loader.load("t", f"id,ts,plan\nu,{START - 1},older\n", "--id", "id", "--time", "ts", "--field", "plan")
    assert contents(server.client, "t") == {b"u": ({b"plan": b"p"}, [[START, b"e", 1]])}


@pytest.mark.parametrize("victim", ["loader", "server"])
def test_an_interrupted_load_goes_on_where_it_stopped(server, loader, victim):
    path = loader.file(many_lines())
    watcher = server.connect()
    watcher("MONITOR")
    process = subprocess.Popen(loader.command("load", "t", path, *OPTIONS), stdout=subprocess.DEVNULL,
                               stderr=subprocess.PIPE)
    while "rt.load\"" not in watcher.read().text.lower():
        pass
    assert server.client("CLIENT", "PAUSE", 100_000, "WRITE") == OK
    if victim == "loader":
        process.kill()
        process.wait()
        server.client("CLIENT", "UNPAUSE")
    else:
        server.crash_and_restart()
        assert process.wait() == 1 and b"The same command goes on" in process.stderr.read()
    assert event_count(server.client, "t") < LINES
    assert loader.run("load", "t", path, *OPTIONS).returncode == 0
    check_each_line_came_once(server.client)


def test_loaders_at_once_double_nothing_and_a_replica_follows(server, start, loader):
    replica = start("--replicaof", "127.0.0.1", server.port)
    wait_until(lambda: replica.client.info("replication")["master_link_status"] == "up")
    command = loader.command("load", "t", loader.file(many_lines()), *OPTIONS, "--timezone", "Asia/Tokyo")
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    check_each_line_came_once(server.client)
    wait_until(lambda: event_count(replica.client, "t") == LINES)
    assert replica.client("DUMP", "t") == server.client("DUMP", "t")


def test_a_load_that_runs_out_of_memory_can_be_finished(server, loader):
    path = loader.file(many_lines())
    server.client("CONFIG", "SET", "maxmemory", int(server.client.info("memory")["used_memory"]) + 150_000)
    result = loader.run("load", "t", path, *OPTIONS)
    assert result.returncode == 1 and b"OOM" in result.stderr and 0 < event_count(server.client, "t") < LINES
    server.client("CONFIG", "SET", "maxmemory", 0)
    assert b"loaded by another run" in loader.run("load", "t", path, *OPTIONS).stdout
    check_each_line_came_once(server.client)


def test_a_cluster_takes_a_load_and_gives_an_export_through_any_node(form, tmp_path):
    cluster = form(0, shards=2)
    owner = cluster.shard_of("t")[0]
    loader = Loader(next(node for node in cluster.nodes if node is not owner), tmp_path)
    loader.load("t", many_lines(), *OPTIONS)
    check_each_line_came_once(owner.client)
    assert loader.run("export", "t", "--events").stdout.count(b"\n") == 1 + LINES


def test_tls_with_a_password(start, identity, tmp_path):
    (certificate, key), port = identity("own"), free_port()
    server = start("--tls-port", port, "--tls-cert-file", certificate, "--tls-key-file", key,
                   "--tls-auth-clients", "no")
    server.client("CONFIG", "SET", "requirepass", "secret")
    loader = Loader(server, tmp_path)
    loader.port = port
    assert "password" in loader.refusal("t", many_lines(), *OPTIONS, "--cacert", certificate)
    loader.load("t", many_lines(), *OPTIONS, "--cacert", certificate, "-a", "secret")
    server.client("AUTH", "secret")
    check_each_line_came_once(server.client)


def test_events_that_keep_has_dropped_are_counted(server, loader):
    server.client("RT.CREATE", "t", "KEEP", 10)
    text = f"id,ts,name,plan,n\nold,2001-01-01,e,,1\nknown,2001-01-01,e,p,1\nnew,{date.today()},e,,1\n"
    assert "1 event, 2 new rows.\n  2 events skipped" in loader.load("t", text, *OPTIONS)
    assert sorted(contents(server.client, "t")) == [b"known", b"new"]


def test_a_terminal_gets_a_progress_bar(loader):
    ours, theirs = pty.openpty()
    subprocess.run(loader.command("load", "t", loader.file(many_lines()), *OPTIONS), stderr=theirs,
                   stdout=subprocess.DEVNULL, check=True)
    os.close(theirs)
    shown = os.read(ours, 65536)
    os.close(ours)
    assert b"Reading [" in shown and b"Sending [" in shown and shown.endswith(b"\r\x1b[K")


def test_a_batch_is_taken_whole_or_not_at_all(server):
    client = server.client
    client("RT.CREATE", "t", "FIELD", "age", "INT", "FIELD", "likes", "TAGS", "PROPERTY", "plan", "TAG")
    empty = client("DUMP", "t")
    ids, events = column("a", "b"), ["TIMES", times(START, START), "EVENTS", column("e", "f")]
    for arguments, cause in [
        ([column("a", None)], "needs an id"),
        ([column("a", "")], "an id has 1 to"),
        ([listed(b"\2\0", "a")], "no text"),
        ([ids[:-1]], "truncated"),
        ([ids, "EVENTS", column("e", "e")], "needs a time"),
        ([ids, "TIMES", times(START, 1 << 62)], "is not from 0001-01-02"),
        ([ids, *events[:3], column("e", "*")], "invalid event name"),
        ([ids, *events[:3], column("e")], "same number of lines"),
        ([ids, *events, "VALUES", "age", column("1", "x")], "expected an integer"),
        ([ids, *events, "VALUES", "agee", column("1", "2")], 'did you mean "age"'),
        ([ids, *events, *["VALUES", "plan", ids] * 2], "twice"),
        ([ids, "VALUES", "plan", ids], "needs events"),
        ([ids, "VALUES", "likes", column(*[listed(*["x"] * 40_000)] * 2)], "at most 65535 values"),
        ([ids, *events, "DAYS", bytes(8)], "syntax error"),
        ([ids, *events, "PROGRESS", "load", 1], "has 0 lines"),
    ]:
        reply = client("RT.LOAD", "t", *arguments)
        assert isinstance(reply, Error) and cause in reply.text
    assert client("DUMP", "t") == empty

    assert client("RT.LOAD", "t", ids, *events, "VALUES", "likes", column(listed("x", "y"), None),
                  "PROGRESS", "load", 0) == [2, 2, 0]
    assert client("RT.LOAD", "t", column("b", "c"), *events, "VALUES", "plan", column("p", "q"),
                  "PROGRESS", "load", 1) == [1, 1, 0]
    assert pairs(client("RT.LOADS", "t")) == {b"load": 3}
    assert contents(client, "t") == {b"a": ({b"likes": [b"x", b"y"]}, [[START, b"e", None]]),
                                     b"b": ({}, [[START, b"f", None]]), b"c": ({}, [[START, b"f", b"q"]])}


def test_a_table_remembers_its_latest_ten_thousand_loads(server):
    server.client("RT.CREATE", "t")
    for first in range(0, 10_002, 1667):
        server.client.pipeline([("RT.LOAD", "t", column("a"), "PROGRESS", n, 0) for n in range(first, first + 1667)])
    assert server.client("RESTORE", "copy", 0, server.client("DUMP", "t")) == OK
    assert list(pairs(server.client("RT.LOADS", "copy")).items()) == [(b"%d" % n, 1) for n in range(2, 10_002)]
