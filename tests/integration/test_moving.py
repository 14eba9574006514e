"""Data that comes from Redis's files, and goes back to them."""
import os
import shutil
import subprocess

import pytest

from generator import BUILDERS, Generator, read_commands
from keyspace import compare_data, describe
from resp import OK, encode
from servers import ORACLE, ROOT, SOURCES, admin, complaint, free_port, wait_until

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
    """By the names that the files had before an import."""
    return {str(path).replace(".original", ""): path.read_bytes()
            for path in folder.rglob("*") if path.is_file()}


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

    server = start("--appendonly", appendonly, folder=source.folder)
    assert not compare_data(describe(server), expected, False)
    assert (server.client("FCALL", "one", 0) == 1) == has_functions
    assert server.client("FLUSHDB") == server.client("SET", "new", 1) == OK
    assert server.client("SAVE") == OK
    expected = describe(server)
    server.crash_and_restart()
    assert describe(server) == expected
    assert originals.items() <= contents(source.folder).items()


def dump_of(value):
    """An RDB file in which the key k has this short value."""
    return b"REDIS0009\x00\x01k%c%s\xff" % (len(value), value) + bytes(8)


def refusal(folder, *options):
    before = contents(folder)
    reason = complaint("--port", free_port(), "--dir", folder, *options)
    assert contents(folder) == before
    return reason


@pytest.mark.parametrize("appendonly, value", [("yes", b"logged"), ("no", b"dumped")])
@pytest.mark.parametrize("older", ["dump.rdb", "appendonly.aof"])
def test_appendonly_chooses_between_a_log_and_a_dump_that_disagree(start, tmp_path, appendonly, value, older):
    (tmp_path / "dump.rdb").write_bytes(dump_of(b"dumped"))
    (tmp_path / "appendonly.aof").write_bytes(encode("SET", "k", "logged"))
    os.utime(tmp_path / older, (1, 1))
    assert "hold different data" in refusal(tmp_path)
    assert "hold different data" in refusal(tmp_path, ROOT / "config/roarkv.conf")
    assert start("--appendonly", appendonly, folder=tmp_path).client("GET", "k") == value
    assert {path.name for path in tmp_path.glob("*.original")} == {"dump.rdb.original", "appendonly.aof.original"}


def test_a_log_is_not_imported_when_appendonly_is_off(tmp_path):
    (tmp_path / "appendonly.aof").write_bytes(encode("SET", "k", "stale"))
    assert "appendonly is no" in refusal(tmp_path, "--appendonly", "no")


@pytest.mark.parametrize("change", [
    None, ["SADD", "set", "new"], ["HSET", "hash", 0, "new"], ["PEXPIREAT", "list", 42 * 10**11],
    ["LSET", "list", 0, "new"], ["XACK", "stream", "group", "1-1"], ["MOVE", "list", 1], ["FUNCTION", "FLUSH"]],
    ids=str)
def test_a_log_and_a_dump_need_no_choice_if_they_agree(start, change):
    source = start("--save", "", "--appendonly", "yes", binary=ORACLE)
    source.client.pipeline([
        ["SADD", "set", *range(900)], ["HSET", "hash", *range(1800)], ["ZADD", "ranked", *range(900)],
        ["RPUSH", "list", "a", "b"], ["SET", "text", "t"], ["FUNCTION", "LOAD", LIBRARY],
        ["XADD", "stream", "1-1", "f", "v"], ["XGROUP", "CREATE", "stream", "group", 0],
        ["XREADGROUP", "GROUP", "group", "reader", "STREAMS", "stream", ">"], ["SAVE"], change or ["PING"]])
    source.stop()
    if change:
        assert "hold different data" in refusal(source.folder)
    else:
        assert start(folder=source.folder).client("DBSIZE") == 6


@pytest.mark.parametrize("name", ["dump.rdb", "cache.db"])
def test_a_backup_script_cannot_go_on_copying_the_imported_dump(start, tmp_path, name):
    (tmp_path / name).write_bytes(dump_of(b"old"))
    server = start("--dbfilename", name, folder=tmp_path)
    assert not (tmp_path / name).exists() and (tmp_path / f"{name}.original").read_bytes() == dump_of(b"old")
    assert server.client("SET", "k", "new") == OK
    server.crash_and_restart()
    assert server.client("GET", "k") == b"new"


def test_a_server_without_persistence_leaves_the_dump_until_it_is_told_to_save(start, tmp_path):
    (tmp_path / "dump.rdb").write_bytes(dump_of(b"seed"))
    server = start("--save", "", "--appendonly", "no", folder=tmp_path)
    assert server.client("SET", "k", "changed") == OK
    server.crash_and_restart()
    assert server.client("GET", "k") == b"seed" and list(tmp_path.iterdir()) == [tmp_path / "dump.rdb"]
    assert server.client("SET", "k", "saved") == server.client("SAVE") == OK
    assert not (tmp_path / "dump.rdb").exists()
    server.crash_and_restart()
    assert server.client("GET", "k") == b"saved"


def test_a_folder_that_the_first_release_imported_opens_unless_its_dump_is_newer(start, tmp_path):
    for path in (ROOT / "tests/persistence/golden/v1").glob("*.roarkv"):
        shutil.copy(path, tmp_path)
        os.utime(tmp_path / path.name, (2000, 2000))
    (tmp_path / "dump.rdb").write_bytes(dump_of(b"of redis"))
    assert "which came later" in refusal(tmp_path)
    os.utime(tmp_path / "dump.rdb", (1000, 1000))
    client = start(folder=tmp_path).client
    assert client("DBSIZE") > 1 and client("GET", "k") != b"of redis"
    assert not (tmp_path / "dump.rdb").exists() and (tmp_path / "dump.rdb.original").exists()


@pytest.mark.parametrize("name, content", [("dump.rdb", dump_of(b"v")), ("appendonly.aof", encode("SET", "k", "v"))])
def test_a_file_of_redis_that_is_put_in_a_used_folder_stops_start_up_whatever_its_time(server, name, content):
    assert server.client("SET", "k", "own") == OK
    server.stop()
    (server.folder / name).write_bytes(content)
    os.utime(server.folder / name, (1, 1))
    assert "roarkv-admin restore" in refusal(server.folder)
    assert "Wrote 1 key to" in admin("export-rdb", server.folder, server.folder.parent / "out.rdb").stdout


@pytest.mark.oracle
@pytest.mark.parametrize("binary", SOURCES, ids=lambda path: path.split("/")[-3:][0])
def test_stream_values_at_the_listpack_boundaries_go_both_ways(start, tmp_path, binary):
    peer, server = start("--save", "", binary=binary), start()
    for size in (121, 122, 125, 126, 16377, 16378, 16379, 2097145, 2097146, 2097147):
        assert peer.client("XADD", "s", f"{size}-0", "f", "v" * size, "n" * size, "v") == b"%d-0" % size
    expected = peer.client("XRANGE", "s", "-", "+")
    assert server.client("RESTORE", "s", 0, peer.client("DUMP", "s")) == OK
    assert server.client("XRANGE", "s", "-", "+") == expected

    versions = peer.client.info()
    product = "valkey" if "valkey_version" in versions else "redis"
    first_with_new_form = {"redis": "8.8", "valkey": "9.1"}[product]
    is_new = float(versions[f"{product}_version"].rsplit(".", 1)[0]) >= float(first_with_new_form)
    target = f"{product}-{first_with_new_form}" if is_new else "redis-7.4"
    downloader = server.connect()
    downloader("REPLCONF", "rdb-only", 1)
    assert "rdb-target" in downloader("SYNC").text
    assert server.client("CONFIG", "SET", "rdb-target", target) == OK
    assert peer.client("RESTORE", "dumped", 0, server.client("DUMP", "s")) == OK
    assert server.client("MIGRATE", "127.0.0.1", peer.port, "s", 0, 60000, "COPY", "REPLACE") == OK
    assert peer.client("XRANGE", "dumped", "-", "+") == peer.client("XRANGE", "s", "-", "+") == expected
    (tmp_path / "downloaded").mkdir()
    subprocess.run(["redis-cli", "-p", str(server.port), "--rdb", tmp_path / "downloaded/dump.rdb"], check=True)
    server.stop()

    export = ["export-rdb", server.folder, tmp_path / "exported/dump.rdb"]
    assert 'the stream "s"' in admin(*export).stderr
    assert admin(*export, "--target", target).returncode == 0
    for folder in ("downloaded", "exported"):
        assert start("--save", "", folder=tmp_path / folder, binary=binary).client("XRANGE", "s", "-", "+") == expected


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
