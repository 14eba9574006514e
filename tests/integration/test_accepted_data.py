"""What a server has accepted always loads, replays, replicates and moves, whatever the limits are by then."""
import random

import pytest

from clusters import address, cluster_info
from generator import BUILDERS, Generator, read_commands
from keyspace import compare_data, describe
from primaries import mock_primary
from resp import OK, Error, encode
from servers import BINARY, ORACLE, admin, wait_until
from test_replication import syncs

MEGABYTE = 2**20
TIGHT = {"proto-max-bulk-len": "1mb", "client-query-buffer-limit": "1mb", "script-max-memory": "1mb",
         "maxmemory": "1mb", "client-output-buffer-limit": "normal 64kb 64kb 0"}
LOOSE = {"proto-max-bulk-len": "512mb", "client-query-buffer-limit": "1gb", "maxmemory": 0,
         "client-output-buffer-limit": "normal 0 0 0"}
PACKING = ["hash-max-listpack-entries", "hash-max-listpack-value", "list-max-listpack-size", "set-max-intset-entries",
           "set-max-listpack-entries", "set-max-listpack-value", "zset-max-listpack-entries", "zset-max-listpack-value",
           "stream-node-max-bytes", "stream-node-max-entries", "hll-sparse-max-bytes"]

# It needs 4 MB of Lua's memory while it loads.
LIBRARY = "#!lua name=big\nlocal text = 'x' for _ = 1, 21 do text = text .. text end\n" \
          "local size = #text redis.register_function('size', function() return size end)"


def flags(settings):
    return [word for name, value in settings.items() for word in (f"--{name}", *str(value).split())]


def configure(server, settings):
    assert server.connect()("CONFIG", "SET", *(word for pair in settings.items() for word in pair)) == OK


def large_writes(tag=""):
    """Makes a value of each type that is over a megabyte, even when it is compressed."""
    noise = random.Random(1).randbytes(MEGABYTE + 4096)
    far = 9 * MEGABYTE
    return [[command, tag + key, *rest] for command, key, *rest in [
        ["SET", "string", noise], ["APPEND", "string", "x"], ["SETRANGE", "padded", 2 * MEGABYTE, "x"],
        ["SETBIT", "bits", 50_000_000, 1], ["BITFIELD", "fields", "SET", "u8", far, 7, "GET", "u8", 2 * far],
        ["RPUSH", "list", noise], ["SADD", "set", noise], ["ZADD", "zset", 1, noise], ["HSET", "hash", noise, noise],
        ["XADD", "stream", 1, "f", noise], ["R.IMPORT", "roaring", "BITMAP", noise],
        ["R64.IMPORT", "roaring64", "BITMAP", noise],
        ["RI.SET", "index", *(n for number in range(12_000) for n in (number * 99_991, hash((number,))))]]]


def write(client, requests):
    for request in requests:
        assert not isinstance(reply := client(*request), Error), (request[:2], reply)


def loosen_and_describe(server):
    configure(server, LOOSE)
    return describe(server)


def test_every_type_opens_from_the_log_a_snapshot_and_a_backup_under_the_tightest_limits(server, start, tmp_path):
    write(server.client, large_writes() + [["FUNCTION", "LOAD", LIBRARY]])
    expected = describe(server)
    server.kill()
    assert "holds 12 keys" in admin("check", server.folder).stdout
    tight = start(*flags(TIGHT), folder=server.folder)
    assert "out of range" in tight.client("GETBIT", "bits", 50_000_000).text
    backup = admin("backup", tmp_path / "backup", "--port", tight.port)
    assert backup.returncode == 0, backup.stderr
    assert loosen_and_describe(tight) == expected
    restored = start(*flags(TIGHT), folder=tmp_path / "backup")
    assert loosen_and_describe(restored) == expected
    configure(restored, {"script-max-memory": "1gb"})
    assert restored.client("FCALL", "size", 0) == 2**21


def test_a_replica_with_the_tightest_limits_takes_every_type_in_its_copy_and_afterwards(server, start):
    write(server.client, large_writes("copied:"))
    configure(server, {"client-output-buffer-limit": "replica 1kb 0 0", "repl-backlog-size": "64mb"})
    replica = start("--replicaof", "127.0.0.1", server.port, *flags(TIGHT))
    wait_until(lambda: syncs(server)[0] > 1 or "state=online" in server.client.info().get("slave0", ""))
    assert replica.client("EVAL_RO", "return 1", 0) == 1
    write(server.client, large_writes("streamed:") + [["FUNCTION", "LOAD", LIBRARY]])
    assert server.client("WAIT", 1, 50_000) == 1 and syncs(server) == (1, 0)
    assert loosen_and_describe(replica) == describe(server)
    assert replica.client("FUNCTION", "DUMP") == server.client("FUNCTION", "DUMP")


def test_a_replica_takes_a_library_however_long_it_takes_to_load(start):
    """A client could not load this in the time allowed, so it comes from a mock of a faster primary."""
    slow = "#!lua name=slow\nfor _ = 1, 2e8 do end redis.register_function('slow', function() return 1 end)"
    with mock_primary(encode("FUNCTION", "LOAD", slow) + encode("SET", "done", 1)) as port:
        replica = start("--replicaof", "127.0.0.1", port)
        wait_until(lambda: replica.client("GET", "done") == b"1"
                   or "timeout" in replica.client.info().get("master_link_error", ""))
        assert replica.client("GET", "done") == b"1"


@pytest.mark.oracle
def test_redis_s_data_is_followed_and_imported_under_the_tightest_limits(start):
    source = start("--save", "", "--appendonly", "yes", "--repl-diskless-sync-delay", 0, binary=ORACLE)
    replica = start("--replicaof", "127.0.0.1", source.port, *flags(TIGHT))
    wait_until(lambda: "state=online" in source.client.info().get("slave0", ""))
    write(source.client, [request for request in large_writes() if not request[0].startswith(("R.", "R64.", "RI."))])
    wait_until(lambda: replica.client("DBSIZE") == 9 or "master_link_error" in replica.client.info())
    expected = describe(source)
    assert compare_data(loosen_and_describe(replica), expected, exact=False) == []
    source.stop()
    imported = start(*flags(TIGHT), "--appendonly", "yes", folder=source.folder)
    assert compare_data(loosen_and_describe(imported), expected, exact=False) == []


def test_a_slot_moves_every_type_to_a_node_with_the_tightest_limits(form):
    cluster = form(0)
    source, target = cluster.nodes[0], cluster.start_node()
    tag = next(tag for tag in range(9999) if source.client("CLUSTER", "KEYSLOT", tag) in range(4096, 4100))
    write(source.client, large_writes(f"{{{tag}}}"))
    expected = describe(source)
    cluster.admin("add-node", address(target))
    configure(target, TIGHT | {"maxmemory-clients": "1mb", "maxmemory": 0})  # A full node does hold a move up.
    with cluster.begin("rebalance") as tool:
        wait_until(lambda: tool.poll() is not None or "cluster_move_error" in cluster_info(source))
        tool.kill()
    assert tool.returncode == 0
    assert "bulk length" in oversized_request(target).text
    configure(target, {"maxmemory-clients": 0})
    assert loosen_and_describe(target) == expected
    target.kill()
    assert "holds 12 keys" in admin("check", target.folder).stdout


def oversized_request(server):
    client = server.connect()
    client.socket.sendall(b"*1\r\n$%d\r\n" % (MEGABYTE + 1))
    return client.read()


@pytest.mark.parametrize("written, replayed", [(2, 10_000), (10_000, 2)])
def test_a_log_replays_alike_under_other_packing_limits(start, written, replayed):
    writer = start(*flags(dict.fromkeys(PACKING, written)))
    commands = read_commands(writer.client)
    for seed, group in enumerate(sorted(BUILDERS.keys() - {"roaring", "generic"})):
        session = Generator(commands, seed).session(group, 400, fault_rate=0)
        writes = [request for name, request in session if "write" in commands[name].flags]
        writer.client.pipeline([["MULTI"], *writes, ["EXEC"]])
    # A sketch is a string too. These pass the default limit, and the last passes both of the others.
    write(writer.client, [["PFADD", f"sketch:{size}", *range(first, first + 500)]
                          for size in (500, 3000, 20_000) for first in range(0, size, 500)])
    write(writer.client, [["PFMERGE", "merged", "sketch:3000"], ["APPEND", "sketch:500", "x"]])
    expected = describe(writer)
    writer.kill()
    assert describe(start(*flags(dict.fromkeys(PACKING, replayed)), folder=writer.folder)) == expected


def test_the_largest_expressions_replay(server):
    keys = [f"k{number}" for number in range(1024)]
    write(server.client, [["R.SETBIT", "k0", 7, 1], ["R.STORE", "long", "k1".ljust(2**16), 1, "k0"],
                          ["R.STORE", "deep", "(" * 64 + "k1" + ")" * 64, 1, "k0"],
                          ["R.STORE", "wide", f"or({','.join(['k1..k1024'] * 1024)})", 1024, *keys]])
    server.crash_and_restart()
    assert [server.client("R.GETINTARRAY", key) for key in ("long", "deep", "wide")] == [[7]] * 3


@pytest.mark.skipif("/release/" not in BINARY, reason="it takes a gigabyte, and minutes under a sanitizer")
class TestPastTheFixedLimits:
    IDS = 2**40 + 2**32

    def test_a_bitmap_of_more_chunks_than_one_command_may_make(self, server, start, tmp_path):
        write(server.client, [["R64.SETRANGE", "k", 0, 2**40], ["R64.SETRANGE", "k", 2**40, self.IDS], ["SAVE"]])
        assert server.client("RESTORE", "k", 0, server.client("DUMP", "k"), "REPLACE") == OK
        assert admin("backup", tmp_path / "backup", "--port", server.port).returncode == 0
        server.kill()
        assert "holds 1 key." in admin("check", tmp_path / "backup").stdout
        assert start("--save", "", folder=server.folder).client("R64.BITCOUNT", "k") == self.IDS

    def test_redis_s_log_of_commands_that_would_be_refused_here(self, start, tmp_path):
        requests = [["R64.SETRANGE", "k", 0, self.IDS], ["R64.BITOP", "NOT", "rest", "k", self.IDS], ["DEL", "k"],
                    ["SETRANGE", "text", MEGABYTE, "x"], ["RPUSH", "list", *[""] * 513],
                    ["SORT", "list", "GET", "text*", "ALPHA", "STORE", "sorted"], ["LTRIM", "sorted", 512, -1]]
        (tmp_path / "appendonly.aof").write_bytes(b"".join(encode(*request) for request in requests))
        client = start("--appendonly", "yes", folder=tmp_path).client
        assert client("R64.GETINTARRAY", "rest") == [self.IDS] and client("LLEN", "sorted") == 1
