"""Strings that are kept in chunks, and bitmaps that are kept in their entries. Only memory shows either."""
import random
import shutil
import subprocess

import pytest

from clusters import Router, address
from keyspace import describe
from resp import OK, Error
from servers import ORACLE, ROOT, admin, wait_until
from test_replication import catch_up

GOLDEN = ROOT / "tests/persistence/golden/sparse-strings-v1"
MEGABYTE = 1 << 20
IDS = sorted(random.Random(1).sample(range(4 * 10**9), 300))


def fill(client, key, ids=IDS):
    assert not any(client.pipeline([["SETBIT", key, id, 1] for id in ids]))


def assert_sparse(client, key, ids=IDS):
    assert client("BITRANGEINTARRAY", key, 0, -1) == ids and client("STRLEN", key) == ids[-1] // 8 + 1
    assert client("TYPE", key).text == "string" and client("MEMORY", "USAGE", key) < 20_000


def peak_megabytes(server):
    with open(f"/proc/{server.process.pid}/status") as status:
        return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) >> 10


def random_request(chance):
    """With sizes on both sides of 255 bytes, 16 KB and 1 MB, where a string's form can change."""
    def key():
        return chance.choice("abcd")

    def size():
        return chance.randrange(chance.choice([300, 20_000, 70_000, 70_000, 1_300_000]))

    def value(size):
        sparse = bytearray(size)
        for _ in range(size // chance.choice([10, 2000])):
            sparse[chance.randrange(size)] = 1 << chance.randrange(8)
        return chance.choice([bytes(sparse), bytes(sparse), b"\xff" * size, chance.randbytes(size)])

    def span(unit):
        return [chance.choice([0, -1, size() * unit, -size() * unit]) for _ in range(2)]

    def field():
        return [chance.choice(["u1", "u8", "i13", "i64"]), 8 * size() + chance.randrange(8)]

    start = size()
    return chance.choice([
        lambda: ["SETBIT", key(), 8 * size() + chance.randrange(8), chance.randrange(2)],
        lambda: ["BITFIELD", key(), "SET", *field(), -5, "INCRBY", *field(), 77, "GET", *field()],
        lambda: ["SETRANGE", key(), size(), value(chance.choice([3, 40, 20_000]))],
        lambda: ["APPEND", key(), value(chance.choice([1, 9000]))],
        lambda: ["BITOP", chance.choice(["AND", "OR", "XOR"]), key(), *(key() for _ in range(chance.randint(1, 3)))],
        lambda: chance.choice([["BITOP", "NOT", key(), key()], ["COPY", key(), key(), "REPLACE"]]),
        lambda: chance.choice([["SET", key(), value(size()), "GET"], ["GETDEL", key()], ["DEL", key()]]),
        lambda: ["BITCOUNT", key(), *chance.choice([[], span(1), [*span(8), "BIT"]])],
        lambda: ["BITPOS", key(), chance.randrange(2), *chance.choice([[], [size()], span(1), [*span(8), "BIT"]])],
        lambda: chance.choice([["GETRANGE", key(), start, start + chance.randrange(9000)], ["STRLEN", key()],
                               ["GETBIT", key(), 8 * size()], ["BITFIELD_RO", key(), "GET", *field()]]),
        lambda: chance.choice([["MGET", key(), key()], ["GETEX", key(), "PERSIST"], ["INCR", key()],
                               ["PFCOUNT", key()], ["LCS", key(), "short", "LEN"], ["INCRBYFLOAT", key(), 1],
                               ["SORT", "keys", "BY", "nosort", "GET", "*", "LIMIT", chance.randrange(4), 1],
                               ["EVAL", "return redis.sha1hex(redis.call('GET', KEYS[1]) or '')", 1, key()]]),
    ])()


@pytest.mark.oracle
@pytest.mark.parametrize("seed", [1, 2])
def test_random_commands_answer_as_redis_does_and_survive_restarts(server, oracle, seed):
    chance, compressed = random.Random(seed), 0
    for peer in (server, oracle):
        peer.client.pipeline([["RPUSH", "keys", *"abcd"], ["SET", "short", "\x01\x02"]])
    for step in range(1, 601):
        request = random_request(chance)
        is_same = server.client(*request) == oracle.client(*request)
        assert is_same, (step, [str(word)[:30] for word in request])
        if step % 50 == 0:
            for key in "abcd":
                ones = oracle.client("BITCOUNT", key)
                assert server.client("R.COUNT", "k1", 1, key) == ones
                compressed += (server.client("MEMORY", "USAGE", key) or 0) < oracle.client("STRLEN", key) // 2
            key = chance.choice("abcd")
            source, target = chance.sample([server, oracle], 2)
            if payload := source.client("DUMP", key):
                assert target.client("RESTORE", key, 0, payload, "REPLACE") == OK
        if step % 200 == 0:
            assert step == 200 or server.client("SAVE") == OK
            server.crash_and_restart()
            is_same = describe(server) == describe(oracle)
            assert is_same
    assert compressed >= 5


def test_nothing_that_saves_or_copies_a_sparse_string_inflates_it(start):
    primary = start()
    fill(primary.client, "k", IDS[::2])
    assert primary.client("SAVE") == OK
    assert sum(path.stat().st_size for path in primary.folder.glob("snapshot-*")) < 5000
    replica = start("--replicaof", "127.0.0.1", primary.port)
    catch_up(primary, replica)
    fill(primary.client, "k", IDS[1::2])
    client = primary.client
    assert client("COPY", "k", "copy") == 1 and client("BITOP", "NOT", "not", "k") == client("STRLEN", "k")
    assert client("BITOP", "NOT", "again", "not") and client("RESTORE", "restored", 0, client("DUMP", "k")) == OK
    assert client("R.STORE", "ids", "k1 - k2", 2, "k", "not") == len(IDS)
    catch_up(primary, replica)
    assert peak_megabytes(primary) < 400
    primary.crash_and_restart()
    for server in (primary, replica):
        for key in ("k", "copy", "again", "restored"):
            assert_sparse(server.client, key)
        assert peak_megabytes(server) < 400


def test_a_slot_move_sends_the_chunks(form):
    cluster = form(0, shards=1)
    keys = [f"key:{number}" for number in range(8)]
    for key in keys:
        fill(cluster.nodes[0].client, key)
    target = cluster.start_node()
    cluster.admin("add-node", address(target))
    cluster.admin("rebalance")
    assert 0 < target.client("DBSIZE") < len(keys) and int(target.client.info()["total_net_input_bytes"]) < MEGABYTE
    router = Router(cluster)
    assert [router.retry("BITRANGEINTARRAY", key, 0, -1) for key in keys] == [IDS] * len(keys)


@pytest.mark.oracle
def test_a_bitmap_of_redis_shrinks_on_its_way_in_and_is_a_string_on_its_way_out(start, oracle, tmp_path):
    ids = [id // 100 for id in IDS]
    fill(oracle.client, "k", ids)
    expected = oracle.client("GET", "k")
    assert oracle.client("SAVE") == OK and oracle.stop() == 0
    server = start(folder=oracle.folder)
    assert_sparse(server.client, "k", ids)
    (tmp_path / "back").mkdir()
    assert server.stop() == admin("export-rdb", server.folder, tmp_path / "back/dump.rdb").returncode == 0
    back = start("--save", "", folder=tmp_path / "back", binary=ORACLE)
    server.start()
    assert server.client("MIGRATE", "127.0.0.1", back.port, "k", 1, 60000) == OK
    for database in (0, 1):
        assert back.client("SELECT", database) == OK and (back.client("GET", "k") == expected) is True


def test_spelling_out_more_than_work_memory_is_refused_and_changes_nothing(start):
    server = start("--maxmemory", "100mb")
    client = server.client
    fill(client, "k")
    client("RPUSH", "keys", "k")
    for request in (["GET", "k"], ["MGET", "k"], ["GETRANGE", "k", 0, 200_000_000], ["GETDEL", "k"], ["GETEX", "k"],
                    ["GETSET", "k", 1], ["SET", "k", 1, "GET"], ["SORT", "keys", "BY", "*"],
                    ["SORT", "keys", "BY", "nosort", "GET", "*"], ["BITRANGEINTARRAY", "k", 0, MEGABYTE, "ZEROS"],
                    ["EVAL", "return #redis.call('GET', 'k')", 0]):
        assert "more than work-memory" in client(*request).text, request
    assert client("GETRANGE", "k", IDS[0] // 8, IDS[0] // 8) == bytes([0x80 >> IDS[0] % 8])
    assert len(client("GETRANGE", "k", 1, 60 * MEGABYTE)) == 60 * MEGABYTE
    assert client("CONFIG", "SET", "work-memory", "40mb") == OK
    assert "more than work-memory" in client("GETRANGE", "k", 1, 60 * MEGABYTE).text
    assert client("SET", "k", 1, "IFEQ", "") is None and client("DELEX", "k", "IFDEQ", "0" * 16) == 0
    assert_sparse(client, "k")
    assert peak_megabytes(server) < 400


def test_writes_that_return_a_long_string_run_in_the_background_and_are_logged(server):
    client, size = server.client, 9 * MEGABYTE
    for key in "abcde":
        assert client("SETRANGE", key, size - 1, "x") == size and client("EXPIRE", key, 1000) == 1
    expected = bytes(size - 1) + b"x"
    for request in (["GETDEL", "a"], ["GETSET", "b", "new"], ["SET", "c", "new", "GET", "KEEPTTL"],
                    ["GETEX", "d", "PERSIST"]):
        assert (client(*request) == expected) is True
    assert client("SET", "e", "new", "IFDEQ", client("DIGEST", "e"), "EX", 50) == OK
    assert client("RESTORE", "f", 0, client("DUMP", "d")) == OK
    assert int(client.info()["total_long_commands"]) == 8
    for _ in range(2):
        assert server.client("MGET", *"abce") == [None, b"new", b"new", b"new"]
        assert [(server.client("TTL", key) + 99) // 100 for key in "bcde"] == [0, 10, 0, 1]
        server.crash_and_restart()


@pytest.mark.threads
def test_writes_beside_queries_and_snapshots_of_a_dense_string_all_arrive(server):
    chance, reader = random.Random(1), server.connect()
    model = bytearray(chance.randbytes(3 * MEGABYTE))
    assert server.client("SET", "k", bytes(model)) == OK
    for _ in range(20):
        reader.send("R.COUNT", "k1", 1, "k")
        server.client("BGSAVE")
        counts = {server.client("BITCOUNT", "k")}
        for _ in range(10):
            offset = chance.choice([len(model), chance.randrange(len(model))])
            model[offset:offset + 3] = piece = chance.randbytes(3)
            counts.add(server.client.pipeline([["SETRANGE", "k", offset, piece], ["BITCOUNT", "k"]])[1])
        assert reader.read() in counts
    wait_until(lambda: server.client.info()["rdb_bgsave_in_progress"] == "0")
    server.crash_and_restart()
    assert (server.client("GET", "k") == model) is True


def test_offsets_are_listed_by_range_and_in_pages(server):
    client = server.client
    for key, base in (("short", 0), ("sparse", 8 * MEGABYTE)):
        ids = [base + id for id in (1, 7, 9, 30)]
        fill(client, key, ids)
        assert client("BITRANGEINTARRAY", key, 0, -1) == ids and client("BITRANGEINTARRAY", key, -3, -1) == ids[2:]
        assert client("BITRANGEINTARRAY", key, base + 5, base + 9, "bit") == ids[1:3]
        assert client("BITRANGEINTARRAY", key, 0, -1, "LIMIT", 1) == ids[:2]
        assert client("BITRANGEINTARRAY", key, 0, -1, "LIMIT", 1, "BIT") == ids[:1]
        assert client("BITRANGEINTARRAY", key, base + 29, base + 99, "BIT", "ZEROS") == [base + 29, base + 31]
        assert client("BITRANGEINTARRAY", key, 0, -1, "LIMIT", 0) == client("BITRANGEINTARRAY", key, 2, 1) == []
    assert client("BITRANGEINTARRAY", "sparse", 0, 9999, "ZEROS") == list(range(80_000))
    assert client("BITRANGEINTARRAY", "missing", 0, -1, "ZEROS") == [] and client("R.SETBIT", "ids", 1, 1) == 0
    for request in (["ids", 0, -1], ["short", 0, -1, "LIMIT", -1], ["short", 0, -1, "LIMIT"], ["short", 0, "x"]):
        assert isinstance(client("BITRANGEINTARRAY", *request), Error)


def test_a_calendar_takes_no_more_as_a_roaring_key_than_as_a_string(server):
    chance = random.Random(1)
    calendars = [chance.sample(range(365), count) for count in (1, 20, 180, 365)]
    for number, days in enumerate(calendars):
        server.client.pipeline([[command, f"{key}{number}", day, 1] for day in days
                                for command, key in (("SETBIT", "s"), ("R.SETBIT", "r"), ("R64.SETBIT", "w"))])
        server.client.pipeline([["R.APPENDINTARRAY", f"a{number}", day] for day in days])
        assert server.client("R.BITOP", "OR", f"o{number}", f"r{number}", f"a{number}") == len(days)
    for _ in range(2):
        for number, days in enumerate(calendars):
            limit = server.client("MEMORY", "USAGE", f"s{number}")
            for key in (f"{letter}{number}" for letter in "rwao"):
                assert server.client("MEMORY", "USAGE", key) <= limit
                assert server.client("R.QUERY", "k1", 1, key) == sorted(days)
        assert server.client("SAVE") == OK
        server.crash_and_restart()


def test_a_small_bitmap_keeps_its_type_and_deadline_as_it_outgrows_its_entry_and_empties(server):
    client, ids = server.client, random.Random(1).sample(range(1 << 32), 60)
    assert client("R.SETBIT", "k", ids[0], 1) == 0 and client("EXPIRE", "k", 1000) == 1
    assert "WRONGTYPE" in client("GET", "k").text and "WRONGTYPE" in client("R64.SETBIT", "k", 1, 1).text
    for count, id in enumerate(ids[1:], 2):
        assert client.pipeline([["R.SETBIT", "k", id, 1], ["R.SETBIT", "k", id, 1], ["R.GETBIT", "k", id],
                                ["R.BITCOUNT", "k"], ["OBJECT", "ENCODING", "k"]]) == [0, 1, 1, count, b"roaring"]
    assert client("R.GETINTARRAY", "k") == sorted(ids) and client("TTL", "k") > 0
    assert client("R.SETBIT", "one", 3, 1) == 0 and client("R.SETBIT", "one", 3, 0) == 1 and not client("EXISTS", "one")
    assert client("R.SETBIT", "one", 3, 1) == 0 and client("SET", "one", "x") == OK and client("GET", "one") == b"x"


def test_the_golden_files_of_sparse_strings_open_whole(start, tmp_path):
    fresh = start()
    with open(GOLDEN / "commands.txt") as commands:
        assert "ERR" not in subprocess.check_output(["redis-cli", "-p", str(fresh.port)], stdin=commands, text=True)
    opened = start(folder=shutil.copytree(GOLDEN, tmp_path / "golden"))
    assert (describe(opened) == describe(fresh)) is True
    assert opened.client("BITRANGEINTARRAY", "few", 0, -1) == [7, 65536, 9_000_000, 9_000_001]
