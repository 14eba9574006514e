"""A table is a type like any other: in files, on replicas, in scripts, under limits and in a cluster."""
import random
import shutil
import subprocess
import time
import uuid

import pytest

from clusters import Router, address
from keyspace import describe
from resp import OK, Error, Status, Typed, pairs
from servers import ROOT, admin, wait_until
from test_replication import catch_up

GOLDEN = ROOT / "tests/persistence/golden/tables-v1"
DAY = 86_400_000
SCHEMA = ["TIMEZONE", "Asia/Tokyo", "FIELD", "country", "TAG", "FIELD", "likes", "TAGS", "FIELD", "age", "INT",
          "PROPERTY", "amount", "DECIMAL", 2, "PROPERTY", "plan", "TAG"]


def writes(key, count, seed=1):
    """Of `count` / 10 rows, over the last 30 days."""
    chance, now = random.Random(seed), int(time.time() * 1000)
    for _ in range(count):
        row = uuid.UUID(int=chance.randrange(count // 10))
        yield chance.choice([
            ["RT.SET", key, row, "country", chance.choice("abc"), "likes", chance.choice("xyz"),
             "age", chance.randrange(99)],
            ["RT.TRACK", key, row, "login", "*"],
            ["RT.TRACK", key, row, "login", now - chance.randrange(30 * DAY)],
            ["RT.TRACK", key, row, "purchase", now - chance.randrange(30 * DAY), "amount", chance.randrange(9999) / 100,
             "plan", chance.choice("pq")]])


def fill(client, key, count=2000):
    assert client("RT.CREATE", key, *SCHEMA) == OK
    assert set(client.pipeline(list(writes(key, count)))) == {0, 1}


def test_a_table_is_the_same_after_a_crash_a_snapshot_and_a_restore(start):
    server = start("--appendfsync", "always")
    fill(server.client, "t")
    assert server.client("RT.ALTER", "t", "KEEP", 20, "DETAIL", 10, "DROP", "likes") == OK
    assert server.client("RT.STORE", "buyers", "t", "did(purchase, today-3, today)") > 0
    before = describe(server)
    server.crash_and_restart()
    assert describe(server) == before
    assert server.client("SAVE") == OK
    server.crash_and_restart()
    assert server.client("RESTORE", "t", 0, server.client("DUMP", "t"), "REPLACE") == OK
    assert describe(server) == before


def test_the_files_of_the_first_format_open_whole(start, tmp_path):
    """The folder was written by sending its commands.txt to a server."""
    fresh = start()
    with open(GOLDEN / "commands.txt") as commands:
        replies = subprocess.check_output(["redis-cli", "-p", str(fresh.port)], stdin=commands, text=True)
    assert "ERR" not in replies
    opened = start(folder=shutil.copytree(GOLDEN, tmp_path / "golden"))
    assert describe(opened) == describe(fresh)
    assert opened.client("RT.QUERY", "users", "first(login, 2024-03-01, 2024-12-31)") == [[b"id"], [b"bob"]]


def test_a_table_loads_without_its_zone_and_says_what_is_missing(start, monkeypatch, tmp_path):
    server = start("--appendfsync", "always")
    fill(server.client, "t")
    before = describe(server)
    with monkeypatch.context() as changed:
        changed.setenv("TZDIR", str(tmp_path / "no-zones"))
        server.crash_and_restart()
    for request in (["RT.TRACK", "t", "a", "login", "*"], ["RT.COUNT", "t", "all()"]):
        assert 'unknown time zone "Asia/Tokyo"' in server.client(*request).text
    assert server.client("SAVE") == OK
    server.crash_and_restart()
    assert describe(server) == before


@pytest.mark.threads
def test_a_replica_follows_writes_trimming_and_long_commands_byte_for_byte(start, server):
    fill(server.client, "t", 60_000)
    replica = start("--replicaof", "127.0.0.1", server.port)
    catch_up(server, replica)
    doomed = [uuid.UUID(int=row) for row in range(0, 6000, 7)]
    long_commands = int(server.client.info("stats")["total_long_commands"])
    replies = server.client.pipeline([["RT.ALTER", "t", "KEEP", 25, "DETAIL", 2], ["RT.DEL", "t", *doomed],
                                      *writes("t", 5000, seed=2), ["RT.STORE", "buyers", "t", "did(purchase)"]])
    assert not any(isinstance(reply, Error) for reply in replies) and replies[1] > 800
    assert int(server.client.info("stats")["total_long_commands"]) > long_commands
    wait_until(lambda: replica.client("DUMP", "t") == server.client("DUMP", "t"))
    catch_up(server, replica)
    assert replica.client("SCARD", "buyers") == replica.client("RT.COUNT", "t", "did(purchase)") == replies[-1]
    assert replica.client("RT.SET", "t", "a").text.startswith("READONLY")


@pytest.mark.threads
def test_a_long_question_and_a_snapshot_each_see_one_instant_while_writes_go_on(start):
    server = start("--threads", 2, "--appendfsync", "always")
    fill(server.client, "t", 60_000)
    reader = server.connect()
    question = ["RT.TREND", "t", "*", "today-1", "today+1", "PER", "ALL", "MEASURE", "events", "BY", "plan"]
    for batch in range(20):
        reader.send(*question)
        if batch % 5 == 0:
            server.client("BGSAVE")
        server.client.pipeline([words for row in range(200) for words in (
            ["MULTI"], *(["RT.TRACK", "t", row, "pair", "*", "plan", side] for side in ("left", "right")), ["EXEC"])])
        counts = {plan: count for _, plan, count in reader.read()[1:]}
        assert counts.get(b"left", 0) == counts.get(b"right", 0) >= 200 * batch
    before = server.client("DUMP", "t")
    server.crash_and_restart()
    assert server.client("DUMP", "t") == before


def test_transactions_scripts_and_watch(server):
    client, other = server.client, server.connect()
    replies = client.pipeline([["MULTI"], ["RT.CREATE", "t", "KEEP", 5], ["RT.TRACK", "t", "a", "login", "2020-01-01"],
                               ["RT.TRACK", "t", "a", "login", "*"], ["RT.COUNT", "t", "did(login)"], ["EXEC"]])
    assert replies[-1] == [OK, 0, 1, 1]
    script = "redis.call('RT.TRACK', KEYS[1], 'b', 'login', '*') return redis.call('RT.QUERY', KEYS[1], 'did(login)')"
    assert client("EVAL", script, 1, "t") == [[b"id"], [b"a"], [b"b"]]
    assert "Write commands are not allowed" in client("EVAL_RO", script, 1, "t").text
    for write, is_change in ((["RT.DEL", "t", "nobody"], False), (["RT.DEL", "t", "a"], True)):
        assert client("WATCH", "t") == OK
        other(*write)
        assert (client.pipeline([["MULTI"], ["PING"], ["EXEC"]])[-1] != [Status("PONG")]) == is_change
    assert server.stop() == 0
    server.start()
    assert server.client("RT.QUERY", "t", "did(login)") == [[b"id"], [b"b"]]


def test_acl_notifications_resp3_and_command_docs(server):
    client, listener, analyst = server.client, server.connect(), server.connect()
    assert client("CONFIG", "SET", "notify-keyspace-events", "Kd") == OK
    listener("SUBSCRIBE", "__keyspace@0__:t")
    client.pipeline([["RT.CREATE", "t", "FIELD", "age", "INT"], ["RT.SET", "t", "a", "age", 1],
                     ["RT.UNSET", "t", "b", "age"], ["RT.TRACK", "t", "b", "login", "*"],
                     ["RT.ALTER", "t", "KEEP", 9], ["RT.DEL", "t", "b"]])
    assert [listener.read()[2] for _ in range(6)] == b"rt.create rt.set rt.track rt.alter rt.trim rt.del".split()

    names = client("ACL", "CAT", "table")
    assert sorted(names) == sorted(client("COMMAND", "LIST", "FILTERBY", "PATTERN", "rt.*")) and len(names) == 26
    assert {pairs(doc)[b"group"] for doc in pairs(client("COMMAND", "DOCS", *names)).values()} == {b"table"}
    assert client("ACL", "SETUSER", "analyst", "on", "nopass", "%R~t", "%W~out", "+@table") == OK
    analyst("HELLO", 3, "AUTH", "analyst", "any")
    assert analyst("RT.GET", "t", "a") == Typed("%", [b"age", 1])
    assert analyst("RT.STORE", "out", "t", "all()") == 1
    assert analyst("RT.DEL", "t", "a").text.startswith("NOPERM")


def test_a_table_that_is_not_sealed_counts_against_maxmemory_and_can_still_be_made_smaller(start):
    client = start("--threads", 2, "--save", "", "--appendonly", "no").client
    fill(client, "t", 60_000)
    size = client("MEMORY", "USAGE", "t")
    assert 0 < size - pairs(pairs(client("RT.INFO", "t"))[b"memory"])[b"total"] < 200
    assert client("CONFIG", "SET", "maxmemory", int(client.info("memory")["used_memory"]) - size // 4) == OK
    assert client("RT.TRACK", "t", "a", "login", "*").text.startswith("OOM")
    assert client("RT.DEL", "t", uuid.UUID(int=1)) == 1
    assert client("RT.ALTER", "t", "DETAIL", 0) == OK
    wait_until(lambda: client("RT.TRACK", "t", "a", "login", "*") == 1)
    assert client("RT.ALTER", "t", "KEEP", 99) == OK
    assert client("CONFIG", "SET", "maxmemory", 1000, "maxmemory-policy", "volatile-lru") == OK
    assert client("SET", "k", "v").text.startswith("OOM") and client("EXISTS", "t") == 1
    assert client("CONFIG", "SET", "maxmemory-policy", "allkeys-lru") == OK
    wait_until(lambda: client("EXISTS", "t") == 0)


def test_a_question_with_too_many_groups_is_refused_whole(server):
    client = server.client
    assert client("RT.CREATE", "t", "FIELD", "likes", "TAGS") == OK
    assert client("RT.SET", "t", "a", *(word for tag in range(100) for word in ("likes", tag))) == 1
    assert client("CONFIG", "SET", "work-memory", "16mb") == OK
    assert len(client("RT.GROUP", "t", "all()", *["BY", "likes"] * 2)) == 1 + 100**2
    assert "work-memory" in client("RT.GROUP", "t", "all()", *["BY", "likes"] * 8, "TOP", 1).text


def test_after_a_snapshot_no_file_holds_an_erased_row(start):
    server = start("--appendfsync", "always")
    # Random bytes stay as they are under compression.
    chance = random.Random(1)
    secrets = identity, country, plan = [chance.randbytes(1000) for _ in range(3)]

    def found():
        files = [path.read_bytes() for path in server.folder.iterdir()]
        return [any(secret[100:132] in content for content in files) for secret in secrets]

    server.client.pipeline([["RT.CREATE", "t", *SCHEMA], ["RT.SET", "t", identity, "country", country],
                            ["RT.TRACK", "t", identity, "login", "*", "plan", plan], ["RT.SET", "t", "other"],
                            ["SAVE"]])
    assert found() == [True] * 3
    assert server.client.pipeline([["RT.DEL", "t", identity], ["SAVE"]]) == [1, OK]
    assert found() == [False] * 3
    assert server.client("RT.SET", "t", "heir") == 1
    assert server.client("RT.COUNT", "t", "did(login) | has(country)") == 0


def test_an_export_for_redis_says_how_to_leave_tables_out(server, tmp_path):
    fill(server.client, "t")
    assert server.client("SET", "k", "v") == OK
    asked = subprocess.run(["redis-cli", "-p", str(server.port), "--rdb", tmp_path / "asked.rdb"],
                           capture_output=True, text=True)
    assert asked.returncode != 0 and '"t" is a table' in asked.stderr and "--skip-tables" in asked.stderr
    assert server.stop() == 0
    export = ["export-rdb", server.folder, tmp_path / "dump.rdb"]
    assert "--skip-tables" in admin(*export).stderr
    assert "Wrote 1 key to" in admin(*export, "--skip-tables").stdout


def test_tables_move_with_their_slots_even_past_the_limits_on_requests(form):
    cluster = form(0, "--proto-max-bulk-len", "1mb", "--client-query-buffer-limit", "1mb", shards=1)
    keys = [f"table:{number}" for number in range(4)]
    chance = random.Random(1)
    for key in keys:
        fill(cluster.nodes[0].client, key)
        cluster.nodes[0].client.pipeline([["RT.SET", key, chance.randbytes(1000)] for _ in range(2000)])
    before = [cluster.nodes[0].client("DUMP", key) for key in keys]
    assert min(map(len, before)) > 2**20
    taker = cluster.start_node()
    cluster.admin("add-node", address(taker))
    cluster.admin("rebalance")
    assert 0 < taker.client("DBSIZE") < len(keys)
    assert int(taker.client.info("stats")["total_long_commands"]) >= taker.client("DBSIZE")
    router = Router(cluster)
    assert [router.retry("DUMP", key) for key in keys] == before
    assert router("RT.STORE", "elsewhere", keys[0], "all()").text.startswith("CROSSSLOT")
    assert router("RT.STORE", f"{{{keys[0]}}}:old", keys[0], "age > 50") > 0
