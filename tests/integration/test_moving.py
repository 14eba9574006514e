"""Data that comes from Redis's files, and goes back to them."""
import os
import shutil
import subprocess

import pytest

from generator import BUILDERS, Generator, read_commands
from keyspace import compare_data, describe
from resp import OK, encode
from servers import ORACLE, SOURCES, admin, complaint, free_port, wait_until

LIBRARY = "#!lua name=one\nredis.register_function('one', function() return 1 end)"


def fill(client, commands, first_seed):
    """Every type, in its small and its large encoding."""
    for seed, group in enumerate(sorted(BUILDERS.keys() - {"roaring"}), first_seed):
        client("SELECT", seed % 3)
        for name, request in Generator(commands, seed).session(group, 300, fault_rate=0):
            if name in BUILDERS[group] + ["hexpire", "xdel", "spop"] and "BLOCK" not in request:
                client(*request)
    members = [f"{first_seed}:{number}" for number in range(700)]
    client.pipeline([["RPUSH", "long", *members, "x" * 9000], ["SADD", "many", *members], ["SADD", "numbers", 1, 2**40],
                     ["HSET", "wide", *members], ["HSET", "wide", "long", "v" * 99], ["SET", "text", "ab" * 5000],
                     ["HPEXPIREAT", "wide", 42 * 10**11, "FIELDS", 1, "long"], ["PEXPIREAT", "long", 42 * 10**11],
                     ["ZADD", "ranked", *(word for pair in enumerate(members) for word in pair)],
                     ["MULTI"], ["INCR", "n"], ["INCRBYFLOAT", "f", 0.1], ["EXEC"]])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.oracle
@pytest.mark.parametrize("binary", SOURCES, ids=lambda path: path.split("/")[-3:][0])
@pytest.mark.parametrize("appendonly", ["no", "yes"])
def test_a_folder_of_redis_opens_with_its_data(start, binary, appendonly):
    commands = read_commands(start().client)
    source = start("--save", "", "--appendonly", appendonly, "--maxmemory-policy", "allkeys-lfu", binary=binary)
    has_functions = source.client("FUNCTION", "LOAD", LIBRARY) == b"one"
    fill(source.client, commands, 0)
    assert source.client("SAVE") == OK
    if appendonly == "yes":
        source.client("BGREWRITEAOF")
        wait_until(lambda: source.client.info()["aof_rewrite_in_progress"] == "0")
        fill(source.client, commands, 100)
    # Redis does not log every count of deliveries, so its files are held to what it reads from them.
    assert source.stop() == 0
    source.start()
    expected = describe(source)
    assert source.stop() == 0
    originals = contents(source.folder)

    server = start(folder=source.folder)
    assert not compare_data(describe(server), expected, False)
    assert (server.client("FCALL", "one", 0) == 1) == has_functions
    assert server.client("FLUSHDB") == server.client("SET", "new", 1) == OK
    expected = describe(server)
    server.crash_and_restart()
    assert describe(server) == expected
    assert originals.items() <= contents(source.folder).items()


def test_a_dump_that_is_newer_than_the_log_wins(start, oracle):
    oracle.client.pipeline([["SET", "k", "new"], ["SAVE"]])
    (oracle.folder / "appendonly.aof").write_bytes(encode("SET", "k", "old"))
    os.utime(oracle.folder / "appendonly.aof", (1, 1))
    assert start(folder=oracle.folder).client("GET", "k") == b"new"


def test_an_unfinished_transaction_of_redis_is_left_out(start, tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(
        b"#TS:1\r\n" + encode("INCR", "n") + encode("MULTI") + encode("INCR", "n") + encode("EXEC")[:-3])
    assert start(folder=tmp_path).client("GET", "n") == b"1"


def test_the_keys_of_redis_roaring_come_in(start, tmp_path, data):
    shutil.copy(data / "rdb/redis-roaring.rdb", tmp_path / "dump.rdb")
    client = start("--logfile", tmp_path / "log", folder=tmp_path).client
    assert [client("R.BITCOUNT", key) for key in ("small", "run", "thirds")] == [3, 100000, 100000]
    assert client("R64.GETINTARRAY", "wide") == [7, 2**32 + 7, b"%d" % (2**64 - 1)]
    assert [client("PEXPIRETIME", "expiring"), client("GET", "plain"), client("DBSIZE")] == [42 * 10**11, b"text", 6]
    assert "skipped for being empty: 1" in (tmp_path / "log").read_text()


@pytest.mark.parametrize("name, content, reason", [
    ("dump.rdb", b"REDIS0011\x07\x03odd\x81ABCDEFGH\x00\xff" + bytes(8), 'the key "odd": version'),
    ("dump.rdb", b"REDIS0011\x00\x01k\x01v\xff12345678", "its checksum is wrong"),
    ("dump.rdb", b"REDIS0011\x00\x01k\x05v", "truncated"),
    ("dump.rdb", b"REDIS0011\xfe\x20", "it uses database 32"),
    ("dump.rdb", b"REDIS0099\xff", "RDB version 99"),
    ("appendonly.aof", encode("JSON.SET", "doc", "$", "1"), '"JSON.SET" on the key "doc"')])
def test_what_cannot_be_imported_stops_start_up_and_is_named(tmp_path, name, content, reason):
    (tmp_path / name).write_bytes(content)
    assert reason in complaint("--port", free_port(), "--dir", tmp_path)
    assert list(tmp_path.iterdir()) == [tmp_path / name]


@pytest.mark.oracle
@pytest.mark.threads
def test_redis_loads_what_redis_cli_downloads(start, server, oracle, tmp_path):
    fill(server.client, read_commands(server.client), 0)
    server.client.pipeline([["FUNCTION", "LOAD", LIBRARY], ["SET", "noise", os.urandom(3 * 10**6)]])
    if oracle.client.info()["redis_version"].startswith("7.0"):
        # It has no encoding for the deadlines of fields or the activity of consumers.
        for (database, key), (kind, value, _) in describe(server).items():
            if kind == "stream" or kind == "hash" and max(value[1]) > 0:
                server.client.pipeline([["SELECT", database], ["DEL", key]])
    (tmp_path / "out").mkdir()
    subprocess.run(["redis-cli", "-p", str(server.port), "--rdb", tmp_path / "out/dump.rdb"], check=True)
    loaded = start("--save", "", folder=tmp_path / "out", binary=ORACLE)
    assert not compare_data(describe(loaded), describe(server), False)
    assert loaded.client("FCALL", "one", 0) == 1


def test_an_export_keeps_bitmaps_or_turns_them_into_strings(start, server, tmp_path):
    server.client.pipeline([["R.SETINTARRAY", "ids", 1, 70000], ["R64.SETINTARRAY", "wide", 2**40],
                            ["RI.SET", "ages", 1, 30], ["EXPIRE", "ids", 9000]])
    expected = {key: value for key, value in describe(server).items() if key[1] != b"ages"}
    server.client("REPLCONF", "rdb-only", 1)
    assert '"ages" is an integer index' in server.client("SYNC").text
    server.stop()
    export = ["export-rdb", server.folder, tmp_path / "out/dump.rdb"]
    assert '"ages" is an integer index' in admin(*export).stderr
    assert '"wide" has ids' in admin(*export, "--skip-indexes", "--bitmaps-as-strings").stderr
    assert not any((tmp_path / "out").iterdir())
    assert "Wrote 2 keys" in admin(*export, "--skip-indexes").stdout
    assert describe(start(folder=shutil.copytree(tmp_path / "out", tmp_path / "copy"))) == expected

    server.start()
    server.client("DEL", "wide", "ages")
    server.stop()
    assert admin(*export, "--bitmaps-as-strings").returncode == 0
    plain = start("--save", "", folder=tmp_path / "out", binary=ORACLE).client
    assert [plain("BITCOUNT", "ids"), plain("GETBIT", "ids", 70000), plain("TTL", "ids") > 0] == [2, 1, True]
