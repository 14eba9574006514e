"""The commands that came after Redis 7.4, where they meet other servers, files and a cluster."""
import shutil
import struct

import pytest

from clusters import Router, address
from generator import Generator, read_commands, shared_with
from keyspace import compare_data, describe
from resp import OK, Error, encode, pairs
from servers import ROOT, SOURCES, admin, complaint, free_port, wait_until

LATER = 42 * 10**11


def is_linked(replica):
    return replica.client.info()["master_link_status"] == "up"


@pytest.fixture
def redis_8(oracle):
    if b"xnack" not in oracle.client("COMMAND", "LIST"):
        pytest.skip("the oracle is older than Redis 8.8")
    return oracle


@pytest.mark.oracle
@pytest.mark.parametrize("binary", SOURCES, ids=lambda path: path.split("/")[-3:][0])
def test_a_live_import_ends_as_a_replica_of_the_source_does(start, server, binary):
    """Redis does not send every change to its replicas, so one of its own shows what can be expected."""
    source = start("--save", "", "--repl-diskless-sync-delay", 0, binary=binary)
    reference = start("--save", "", "--replicaof", "127.0.0.1", source.port, binary=binary)
    commands = shared_with(source.client, read_commands(server.client))
    assert server.client("REPLICAOF", "127.0.0.1", source.port) == OK
    wait_until(lambda: is_linked(server) and is_linked(reference))
    exact = source.client.info()["redis_version"].startswith("8.")
    for seed, group in enumerate(["stream", "hash", "string", "sorted-set", "geo"] * 2 + ["stream"] * 2):
        writes = [request for name, request in Generator(commands, seed).session(group, 800, fault_rate=0)
                  if "write" in commands[name].flags and str(-2**63) not in request]
        source.client.pipeline([["FLUSHALL"], ["MULTI"], *writes, ["EXEC"], ["SET", "round", seed]])
        wait_until(lambda: not is_linked(server) or all(
            node.client("GET", "round") == b"%d" % seed for node in (server, reference)))
        assert is_linked(server), server.client.info()["master_link_error"]
        assert not compare_data(describe(server), describe(reference), exact)


def fill_stream(client):
    client.pipeline([*(["XADD", "s", f"{LATER}-{number}", "f", number] for number in range(1, 7)),
                     ["XGROUP", "CREATE", "s", "g", 0], ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "s", ">"],
                     ["XCFGSET", "s", "IDMP-MAXSIZE", 3]])
    for message in range(4):
        client("XADD", "s", "IDMP", "p", message, "*", "f", "v")
    client("XADD", "s", "IDMPAUTO", "q", "*", "name", "x" * 300, "b", 2)
    for mode, number in ("FAIL", 5), ("FATAL", 2), ("SILENT", 4):
        assert client("XNACK", "s", "g", mode, "IDS", 1, f"{LATER}-{number}") == 1


def check_stream(client):
    """Whether it knows the messages, and the turns of the entries, that fill_stream() left."""
    assert client("XADD", "s", "IDMPAUTO", "q", "*", "b", 2, "name", "x" * 300) == b"%d-11" % LATER
    assert [client("XADD", "s", "IDMP", "p", message, "*", "f", "v") for message in (1, 0, 1)
            ] == [b"%d-%d" % (LATER, number) for number in (8, 12, 13)]
    claimed = client("XREADGROUP", "GROUP", "g", "d", "COUNT", 3, "CLAIM", 10**9, "STREAMS", "s", ">")[0][1]
    assert [(entry[1][1], entry[3]) for entry in claimed] == [(b"5", 1), (b"2", 2**63 - 1), (b"4", 0)]


@pytest.mark.oracle
def test_released_entries_and_producers_go_to_redis_and_come_back(start, server, redis_8, tmp_path):
    fill_stream(server.client)
    server.stop()
    assert admin("export-rdb", server.folder, tmp_path / "out/dump.rdb").returncode == 0
    check_stream(start("--save", "", folder=tmp_path / "out", binary=redis_8.command[0]).client)

    fill_stream(redis_8.client)
    assert redis_8.client("SAVE") == OK
    redis_8.stop()
    check_stream(start(folder=redis_8.folder).client)


def test_released_entries_and_producers_reach_replicas_whatever_their_settings(start, server):
    options = ["--replicaof", "127.0.0.1", server.port, "--stream-idmp-maxsize", 1]
    early = start(*options)
    wait_until(lambda: is_linked(early))
    fill_stream(server.client)
    server.client.pipeline([["XADD", "plain", "IDMP", "p", message, "*", "f", "v"] for message in (1, 2, 1)])
    late = start(*options)
    for replica in (early, late):
        wait_until(lambda: is_linked(replica) and describe(replica) == describe(server))
        assert replica.client("REPLICAOF", "NO", "ONE") == OK
        check_stream(replica.client)


def test_released_entries_and_producers_open_from_golden_files(start, tmp_path):
    """fill_stream() wrote database 0 before the snapshot, and database 1 after it."""
    client = start(folder=shutil.copytree(ROOT / "tests/persistence/golden/streams-v1", tmp_path / "golden")).client
    for database in (0, 1):
        assert client("SELECT", database) == OK
        check_stream(client)


def test_a_stream_is_dumped_in_the_oldest_version_that_holds_it(server):
    def version_after(*request):
        assert not isinstance(server.client(*request), Error)
        return struct.unpack("<H", server.client("DUMP", "s")[-10:-8])[0]

    assert version_after("XADD", "s", 1, "f", "v") == 9
    assert version_after("XGROUP", "CREATE", "s", "g", 0) == 10
    assert version_after("XNACK", "s", "g", "FAIL", "IDS", 1, 1, "FORCE") == 14
    assert version_after("RESTORE", "s", 0, server.client("DUMP", "s"), "REPLACE") == 14
    assert version_after("XACK", "s", "g", 1) == 10
    assert version_after("XADD", "s", "IDMP", "p", "i", "*", "f", "v") == 13


def test_a_blocked_claim_wakes_when_an_entry_has_been_idle_for_long_enough(server):
    server.client("XGROUP", "CREATE", "s", "g", "$", "MKSTREAM")
    first, second = server.connect(), server.connect()
    for count, (client, claim) in enumerate([(first, []), (second, ["CLAIM", 200])], 1):
        client.send("XREADGROUP", "GROUP", "g", count, "BLOCK", 0, *claim, "STREAMS", "s", ">")
        wait_until(lambda: server.client.info()["blocked_clients"] == str(count))
    server.client("XADD", "s", 1, "f", "v")
    assert first.read() == [[b"s", [[b"1-0", [b"f", b"v"]]]]]
    entry = second.read()[0][1][0]
    assert entry[0] == b"1-0" and entry[2] >= 200 and entry[3] == 1
    server.crash_and_restart()
    assert [row[1::2] for row in server.client("XPENDING", "s", "g", "-", "+", 9)] == [[b"2", 2]]


def listpack(*items):
    body = b"".join(b"%c%s%c" % (0x80 | len(item), item, len(item) + 1) for item in items)
    return struct.pack("<IH", len(body) + 7, len(items)) + body + b"\xff"


def string(text):
    return struct.pack(">H", 0x4000 | len(text)) + text


def dump_with(kind, value, signature=b"REDIS0012"):
    return signature + bytes([kind]) + string(b"k") + value + b"\xff" + bytes(8)


ZIPMAP = b"\x02\x01a\x01\x021..\x01b\xfe" + struct.pack("<I", 300) + b"\x00" + b"v" * 300 + b"\xff"


@pytest.mark.parametrize("dump, fields, deadlines", [
    (dump_with(9, string(ZIPMAP), b"REDIS0003"), [b"1", b"v" * 300], [-1, -1]),
    (dump_with(22, b"\x02\x00\x01a\x011\x81" + struct.pack(">Q", LATER) + b"\x01b\x012"), [b"1", b"2"], [-1, LATER]),
    (dump_with(23, string(listpack(b"b", b"2", b"%d" % LATER, b"a", b"1", b"0"))), [b"1", b"2"], [-1, LATER]),
    (dump_with(22, b"\x02\x01a\x011" + struct.pack("<q", -1) + b"\x01b\x012" + struct.pack("<q", 2**63 - 1),
               b"VALKEY080"), [b"1", b"2"], [-1, 2**53])], ids=["zipmap", "candidate", "candidate-packed", "valkey"])
def test_hashes_load_in_their_rarer_encodings(start, tmp_path, dump, fields, deadlines):
    (tmp_path / "dump.rdb").write_bytes(dump[:-8] if dump.startswith(b"REDIS0003") else dump)
    client = start(folder=tmp_path).client
    assert client("HMGET", "k", "a", "b") == fields
    assert client("HPEXPIRETIME", "k", "FIELDS", 2, "a", "b") == deadlines


@pytest.mark.parametrize("dump", [
    dump_with(17, string(listpack(b"a", b"-0"))),
    dump_with(5, b"\x02\x01a" + struct.pack("<d", -0.0) + string(b"long" * 30) + struct.pack("<d", 1))],
    ids=["packed", "table"])
def test_a_score_of_minus_zero_in_a_file_keeps_its_sign(start, tmp_path, dump):
    (tmp_path / "dump.rdb").write_bytes(dump)
    server = start(folder=tmp_path)
    server.crash_and_restart()
    assert server.client("ZSCORE", "k", "a") == b"-0"
    assert server.client.pipeline([["ZADD", "small", "-0", "a"], ["ZSCORE", "small", "a"]]) == [1, b"0"]


@pytest.mark.parametrize("name, content, reason", [
    ("dump.rdb", dump_with(9, string(b"\x03" + ZIPMAP[1:])), "a zipmap is malformed"),
    ("dump.rdb", dump_with(28, b"", b"REDIS0014"), 'the key "k": it is an array'),
    ("appendonly.aof", encode("ARSET", "k", 0, "v"), "does not support arrays"),
    ("appendonly.aof", encode("VADD", "k", "VALUES", 1, 1, "e"), "does not support vector sets")],
    ids=["zipmap", "array", "arset", "vadd"])
def test_what_is_left_out_stops_an_import_by_name(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    assert reason in complaint("--port", free_port(), "--dir", tmp_path)


def test_a_cluster_is_scanned_and_counted_slot_by_slot(form):
    cluster = form(0)
    router = Router(cluster)
    keys = {b"k%d" % number for number in range(200)} | {b"{a}%d" % number for number in range(100)}
    assert {router.retry("SET", key, 1) for key in keys} == {OK}

    def scan(*options):
        cursor, found = b"0", set()
        while True:
            cursor, page = router("CLUSTERSCAN", cursor, *options)
            found.update(page)
            if cursor == b"0":
                return found

    assert scan() == scan("COUNT", 1000, "TYPE", "string") == keys and scan("TYPE", "list") == set()
    assert scan("SLOT", 15495) == scan("MATCH", "{a}*") == {key for key in keys if key.startswith(b"{a}")}
    owner, other = cluster.shard_of("a")[0], cluster.shard_of("b")[0]
    assert other.client("CLUSTERSCAN", "0-{a}-0") == Error(f"MOVED 15495 {address(owner)}")
    assert len(owner.client("CLUSTERSCAN", "other-{a}-12345", "SLOT", 15495, "COUNT", 1000)[1]) == 100
    assert owner.client("CLUSTERSCAN", "7") == Error("ERR Invalid cursor")

    stats = [node.client("CLUSTER", "SLOT-STATS", "SLOTSRANGE", 0, 16383) for node in cluster.nodes]
    counts = {slot: pairs(fields)[b"key-count"] for slots in stats for slot, fields in slots}
    assert len(counts) == sum(map(len, stats)) == 16384 and sum(counts.values()) == len(keys)
    assert owner.client("CLUSTER", "SLOT-STATS", "ORDERBY", "KEY-COUNT", "LIMIT", 1) == [[15495, [b"key-count", 100]]]
    identity = owner.client("CLUSTER", "MYID")
    assert other.client.pipeline([["CLUSTER", "SLAVES", identity], ["CLUSTER", "LINKS"],
                                  ["CLUSTER", "COUNT-FAILURE-REPORTS", identity]]) == [[], [], 0]
    assert owner.client("CLUSTER", "FLUSHSLOT", 15495, "ASYNC") == OK and scan("SLOT", 15495) == set()
