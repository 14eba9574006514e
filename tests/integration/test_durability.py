"""Kills the real binary, starts it again, and looks for the same data."""
import re
import shutil
import subprocess
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from generator import BUILDERS, Generator, read_commands, shared_with
from keyspace import compare_data, describe
from resp import OK, Error, encode
from servers import ROOT, wait_until

# Random requests seldom name a pending entry, or meet equal scores.
RARELY_EFFECTIVE = ["del s", "xadd s 1 f v", "xadd s 2 f v", "xgroup create s g 0", "xreadgroup group g c streams s >",
                    "xnack s g fail ids 1 1", "xack s g 1", "xdel s 2", "xadd s 3 f v", "xadd s 4 f v",
                    "xreadgroup group g c streams s >", "xackdel s g ids 1 3", "xdelex s ids 1 4",
                    "xnack s g fatal ids 1 4", "set v a", "delifeq v a", "zadd z 0 a 0 b", "zremrangebylex z - [a"]


def test_every_write_command_survives_the_log_and_a_snapshot(server):
    commands = read_commands(server.client)
    effective = set()
    for seed, group in enumerate(sorted(BUILDERS) * 2):
        client = server.client
        requests = [*Generator(commands, seed).session(group, 1500, fault_rate=0)]
        for name, request in requests + [(re.match(r"xgroup \w+|\w+", line)[0], line.split())
                                         for line in RARELY_EFFECTIVE]:
            if "write" not in commands[name].flags:
                continue
            if name == "restore":
                request[3] = client("DUMP", "list:1") or ""
            before, _, _, replies, after = client.pipeline(
                [["INFO", "persistence"], ["MULTI"], request, ["EXEC"], ["INFO", "persistence"]])
            if before.split(b"\r\n")[2] != after.split(b"\r\n")[2] and not isinstance(replies[0], Error):
                effective.add(name)
        expected = describe(server)
        server.crash_and_restart()
        assert describe(server) == expected
        assert server.client("SAVE") == OK
        server.crash_and_restart()
        assert describe(server) == expected
    writes = {name for name, command in commands.items() if "write" in command.flags}
    assert writes - effective == {"r.optimize", "r64.optimize", "r64.setfull"}


@pytest.mark.threads
@pytest.mark.parametrize("policy", ["always", "everysec", "no"])
def test_a_kill_under_load_loses_no_acknowledged_write(start, policy):
    server = start("--appendfsync", policy, "--threads", 2, "--auto-aof-rewrite-min-size", "20kb")
    acknowledged = [0] * 4

    def write(writer):
        client = server.connect()
        try:
            while True:
                acknowledged[writer] = client.pipeline([["INCR", writer]] * 8)[-1]
        except ConnectionError:
            pass

    writers = [threading.Thread(target=write, args=[writer]) for writer in range(4)]
    for writer in writers:
        writer.start()
    wait_until(lambda: int(server.client.info()["aof_rewrites"]) >= 2)
    server.kill()
    for writer in writers:
        writer.join()
    server.start()
    for writer, count in enumerate(acknowledged):
        assert count <= int(server.client("GET", writer)) <= count + 8


def test_a_save_point_saves_without_the_log(start):
    server = start("--appendonly", "no", "--save", "1", "1")
    assert server.client("SET", "k", "v") == OK
    wait_until(lambda: server.client.info()["rdb_saves"] == "1")
    assert server.client("LASTSAVE") >= time.time() - 120
    server.crash_and_restart()
    assert server.client("GET", "k") == b"v"


@pytest.mark.parametrize("folder", sorted((ROOT / "tests/persistence/golden").glob("v*")), ids=lambda f: f.name)
def test_the_files_of_each_format_version_open_whole(start, tmp_path, folder):
    """Each folder was written by sending its commands.txt to a server of that version."""
    fresh = start()
    with open(folder / "commands.txt") as commands:
        subprocess.run(["redis-cli", "-p", str(fresh.port)], stdin=commands, check=True, capture_output=True)
    expected = describe(fresh)
    assert len({kind for kind, _, _ in expected.values()}) == 9
    opened = start(folder=shutil.copytree(folder, tmp_path / "golden"))
    assert describe(opened) == expected and opened.client("FCALL", "saved", 0) == 1


@pytest.mark.oracle
def test_payloads_move_to_redis_and_back(server, oracle):
    commands = shared_with(oracle.client, read_commands(server.client))
    modern = int(oracle.client.info()["redis_version"].split(".")[0]) >= 8
    for source, target in ((server, oracle), (oracle, server)):
        for seed, group in enumerate(sorted(BUILDERS.keys() - {"roaring", "generic"})):
            for name, request in Generator(commands, seed).session(group, 400, fault_rate=0):
                # Redis 7.0 has no encoding for the deadlines of fields or the activity of consumers.
                if name in BUILDERS[group] and (modern or name != "xreadgroup") or modern and name == "hexpire":
                    source.client(*request)
        for key in source.client("KEYS", "*"):
            deadline = max(source.client("PEXPIRETIME", key), 0)
            assert target.client("RESTORE", key, deadline, source.client("DUMP", key), "REPLACE", "ABSTTL") == OK
        assert not compare_data(describe(target), describe(source), modern)
        assert source.client("FLUSHALL") == target.client("FLUSHALL") == OK


def test_census_sets_loaded_by_redis_cli_answer_alike_after_a_kill(server, data):
    with zipfile.ZipFile(data / "real/census1881.zip") as archive:
        sets = [set(map(int, archive.read(name).replace(b",", b" ").split())) for name in archive.namelist()]
    requests = b"".join(encode(command, f"{command}:{number}", member, 1) for command in ("R.SETBIT", "SETBIT")
                        for number, members in enumerate(sets) for member in members)
    loaded = subprocess.run(["redis-cli", "-p", str(server.port), "--pipe"], input=requests, capture_output=True)
    assert f"errors: 0, replies: {2 * sum(map(len, sets))}" in loaded.stdout.decode()

    for _ in range(2):
        client = server.client
        for prefix, command in (("R.", "R.SETBIT"), ("", "SETBIT")):
            keys = [f"{command}:{number}" for number in range(len(sets))]
            assert [client(prefix + "BITCOUNT", key) for key in keys] == list(map(len, sets))
            assert [client(prefix + "BITPOS", key, 1) for key in keys] == list(map(min, sets))
            client(prefix + "BITOP", "OR", "all", *keys)
            assert client(prefix + "BITCOUNT", "all") == len(set().union(*sets))
        server.crash_and_restart()


def test_memory_usage_adds_up_to_the_data_set(server):
    client = server.client
    commands = read_commands(client)
    for seed, group in enumerate(sorted(BUILDERS)):
        for name, request in Generator(commands, seed).session(group, 500, fault_rate=0):
            if "blocking" not in commands[name].flags and not name.startswith(("swapdb", "move", "copy")):
                client(*request)
    sizes = [client("MEMORY", "USAGE", key) - 12 for key in client("KEYS", "*")]
    assert int(client.info()["used_memory_dataset"]) == sum(sizes) > 0


@pytest.mark.threads
def test_pipelined_writes_that_share_a_record_keep_their_order(server):
    def append(letter):
        server.connect().pipeline([["APPEND", n % 20, letter] for n in range(20000)])
    with ThreadPoolExecutor() as pool:
        list(pool.map(append, "abcd"))
    server.client("APPEND", "text", "")
    blocked = server.connect()
    blocked.send("BLPOP", "list", 0)
    wait_until(lambda: server.client.info()["blocked_clients"] == "1")
    pushed, refused, _, popped = server.client.pipeline([["RPUSH", "list", "first"], ["RPUSH", "text", 1],
                                                         ["RPUSH", "list", "second"], ["LPOP", "list"]])
    assert (pushed, refused.text[:9], popped, blocked.read()[1]) == (1, "WRONGTYPE", b"second", b"first")
    before = describe(server)
    server.crash_and_restart()
    assert describe(server) == before and server.client("STRLEN", 0) == 4000
