"""Details of scripts, events, routing and streams. The expected replies are Redis 8.8's."""
import pytest

from resp import OK, Error, pairs
from servers import admin


def test_encoders_see_into_a_library(server):
    def run(script):
        return server.client("EVAL", script, 0)

    assert run("return cmsgpack.pack(os)") == b"\x81\xa5clock\xc0"
    assert run("return cmsgpack.pack({[os] = os})") == b"\x81" + b"\x81\xa5clock\xc0" * 2
    assert b"Cannot serialise function" in run("return select(2, pcall(cjson.encode, {math}))")
    assert run("return {set = os}") == [b"clock"]
    assert "readonly table" in str(run("cmsgpack.pack(os) os.clock = 1"))


@pytest.mark.parametrize("call, marked", [
    ("redis.pcall('incr', 'text')", 1), ("redis.pcall('incr')", 1), ("redis.pcall('unknown')", 1),
    ("redis.pcall()", None), ("redis.error_reply('no')", None)])
def test_only_the_error_of_a_command_is_marked(server, call, marked):
    server.client("SET", "text", "a")
    assert server.client("EVAL", f"return {call}.ignore_error_stats_update", 0) == marked


def test_hsetex_announces_a_hash_that_expires_as_it_is_made(server):
    client, listener = server.client, server.connect()
    assert client("CONFIG", "SET", "notify-keyspace-events", "AEn") == OK and listener("PSUBSCRIBE", "*")
    assert client("HSETEX", "h", "PXAT", 1, "FIELDS", 2, "a", 1, "b", 2) == 1
    client("PUBLISH", "end", "")
    channels = iter(lambda: listener.read()[2], b"end")
    assert [channel.split(b":")[1] for channel in channels] == [b"new", b"hset", b"hdel", b"del"]
    assert client("DBSIZE") == 0
    server.crash_and_restart()
    assert server.client("DBSIZE") == 0


def test_a_cluster_client_can_route_msetex(server):
    msetex, mget, get = server.client("COMMAND", "INFO", "msetex", "mget", "get")
    assert msetex[7] == [b"request_policy:multi_shard", b"response_policy:all_succeeded"]
    assert (mget[7], get[7]) == ([b"request_policy:multi_shard"], [])
    [spec] = map(pairs, msetex[8])
    assert spec[b"begin_search"] == [b"type", b"index", b"spec", [b"index", 1]]
    assert spec[b"find_keys"] == [b"type", b"keynum", b"spec", [b"keynumidx", 0, b"firstkey", 1, b"keystep", 2]]
    assert server.client("COMMAND", "GETKEYS", "MSETEX", 2, "a", 1, "b", 2) == [b"a", b"b"]
    for count in 0, 2, 2**63 - 1:
        assert server.client("COMMAND", "GETKEYS", "MSETEX", count, "a", 1, "b") == Error(
            "ERR Invalid arguments specified for command")


@pytest.mark.parametrize("option", [("--locale-collate", "C"), ("--notify-keyspace-events", "KEa")])
def test_a_setting_that_asks_for_nothing_new_is_accepted(start, option):
    assert start(*option).client("SET", "k", "v") == OK


def release_an_entry(client):
    client.pipeline([["XADD", "s", 1, "f", "v"], ["XGROUP", "CREATE", "s", "g", 0],
                     ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">"]])
    assert client("XNACK", "s", "g", "FAIL", "IDS", 1, "1-0") == 1


def test_a_snapshot_leaves_a_stream_its_idempotency_settings(start):
    server = start("--stream-idmp-duration", 3600, "--stream-idmp-maxsize", 5000)
    release_an_entry(server.client)
    assert server.client("SAVE") == OK
    server.crash_and_restart()
    ids = server.client.pipeline([["XADD", "s", "IDMP", "p", message, "*", "f", "v"] for message in [*range(200), 0]])
    assert ids[-1] == ids[0]


@pytest.mark.parametrize("target", ["redis-7.4", "valkey-9.1"])
def test_an_export_for_an_older_server_is_one_that_it_loads(server, tmp_path, target):
    server.client("XADD", "i", "IDMP", "p", 1, "*", "f", "v")
    assert server.client("CONFIG", "SET", "rdb-target", target) == OK
    assert server.client("DUMP", "i")[-10] <= 11  # The RDB version.
    release_an_entry(server.client)
    server.stop()
    export = admin("export-rdb", server.folder, tmp_path / "out.rdb", "--target", target)
    assert export.returncode != 0 and "XNACK" in export.stderr
