"""Sealed data in real files, beside the other features."""
import os
import random
import shutil
import subprocess
import threading
import urllib.request
from pathlib import Path

import pytest

from clusters import Cluster, Router, address
from keyspace import describe
from loads import column, event_count, times
from resp import OK, Error, pairs
from servers import ROOT, admin, complaint, free_port, wait_until

DAY_BYTES = 400_000


def day(number):
    return random.Random(number).randbytes(DAY_BYTES)


def ones(data):
    return int.from_bytes(data, "big").bit_count()


def add_days(client, days):
    for number in days:
        assert client("R.IMPORT", f"day{number}", "BITMAP", day(number)) == ones(day(number))


def add_table(client, *options):
    assert client("RT.CREATE", "t", "PROPERTY", "plan", "TAG", "PROPERTY", "amount", "INT", *options) == OK
    events = [("RT.TRACK", "t", f"u{row}", "buy", f"2025-01-{1 + row % 20:02}", "plan", f"p{row % 20}", "amount", row)
              for row in range(40_000)]
    for first in range(0, len(events), 1000):
        assert set(client.pipeline(events[first:first + 1000])) == {1}


def common(client, first, second):
    return client("R.COUNT", "k1 & k2", 2, f"day{first}", f"day{second}")


def right_common(first, second):
    return (int.from_bytes(day(first), "big") & int.from_bytes(day(second), "big")).bit_count()


def sealed_files(server):
    return sorted(server.folder.glob("sealed-*.roarkv"), key=lambda path: -path.stat().st_size)


def figure(server, name):
    return int(server.client.info()[name])


def overwrite(path, offset):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(b"damage")
    os.utime(path, (1, 1))  # A coarse clock could give this write the time of the server's last.


def test_ten_times_maxmemory_loads_restarts_replicates_and_restores(start, tmp_path):
    small = "--maxmemory", "4mb", "--maxmemory-policy", "allkeys-lru"
    server = start(*small, "--threads", 2)
    add_table(server.client)
    add_days(server.client, range(100))
    amounts = server.client("RT.TREND", "t", "buy", "2025-01-01", "2025-01-20", "MEASURE", "sum(amount)")
    assert sum(int(line[1]) for line in amounts[1:]) == sum(range(40_000))

    def check(node):
        assert node.client("DBSIZE") == 101 and common(node.client, 3, 97) == right_common(3, 97)
        assert node.client("RT.TREND", "t", "buy", "2025-01-01", "2025-01-20", "MEASURE", "sum(amount)") == amounts
        assert figure(node, "used_memory_dataset") < 6 << 20 and figure(node, "sealed_bytes") > 34_000_000

    check(server)
    server.crash_and_restart()
    check(server)
    replica = start(*small, "--replicaof", f"127.0.0.1 {server.port}")
    wait_until(lambda: replica.client.info().get("master_link_status") == "up")
    check(replica)
    assert admin("backup", tmp_path / "backup", "--port", server.port).returncode == 0
    assert admin("restore", tmp_path / "backup", tmp_path / "restored").returncode == 0
    check(start(*small, folder=tmp_path / "restored"))
    assert server.client("R.SETRANGE", "day5", 0, 100_000) == OK and server.client("WAIT", 1, 0) == 1
    assert replica.client("DUMP", "day5") == server.client("DUMP", "day5")


def test_each_pipelined_write_to_a_sealable_value_reaches_replicas_in_a_record_of_its_own(server, start):
    """Each record of the feed has a size and a database before its commands."""
    replica = start("--replicaof", f"127.0.0.1 {server.port}")
    wait_until(lambda: replica.client.info().get("master_link_status") == "up")
    add_days(server.client, [0])

    def feed_bytes(send, first):
        before = figure(server, "master_repl_offset")
        assert set(send([("R.SETBIT", "day0", first + bit, 1) for bit in range(20)])) == {0}
        return figure(server, "master_repl_offset") - before

    one_by_one = feed_bytes(lambda requests: [server.client(*request) for request in requests], 8 * DAY_BYTES)
    assert feed_bytes(server.client.pipeline, 9 * DAY_BYTES) == one_by_one
    assert server.client("WAIT", 1, 0) == 1
    assert replica.client("DUMP", "day0") == server.client("DUMP", "day0")


def test_unused_files_are_removed_with_no_save_point(start):
    server = start("--save", "")
    for key in range(70):
        server.client("R.IMPORT", key, "BITMAP", day(0) * 3)
    assert server.client("SAVE") == OK and figure(server, "sealed_file_bytes") > 80_000_000
    assert server.client("DEL", *range(1, 70)) == 69
    wait_until(lambda: figure(server, "sealed_file_bytes") < 2_000_000)
    wait_until(lambda: len(list(server.folder.glob("sealed-*"))) == 1)
    assert server.client("R.BITCOUNT", 0) == 3 * ones(day(0))


def test_a_write_that_would_unseal_too_much_is_refused_and_changes_nothing(start):
    server = start("--work-memory", "1mb")
    for part in range(10):
        server.client("R.IMPORT", "wide", "BITMAP", "MERGE", bytes(part * DAY_BYTES) + day(part))
    assert server.client("SAVE") == OK
    before = server.client("R.BITCOUNT", "wide")
    refusal = server.client("R.APPENDINTARRAY", "wide", *range(0, 80 * DAY_BYTES, 1 << 15))
    assert refusal.text.startswith("OOM") and server.client("R.BITCOUNT", "wide") == before
    assert server.client("SET", "bits", day(0) * 10) == OK and server.client("SETBIT", "bits", 0, 1) in (0, 1)
    assert server.client("SAVE") == OK
    steps = [word for offset in range(0, 80 * DAY_BYTES, 1 << 16) for word in ("INCRBY", "u8", offset, 1)]
    assert server.client("BITFIELD", "bits", *steps).text.startswith("OOM")


def test_a_load_into_too_many_sealed_days_is_refused_and_changes_nothing(start):
    client, rows = start("--work-memory", "1mb").client, range(0, 65536, 16)

    def load(rows, days):
        lines = [(str(row), number * 86_400_000) for number in days for row in rows]
        return client("RT.LOAD", "t", column(*(row for row, _ in lines)), "TIMES", times(*(at for _, at in lines)),
                      "EVENTS", column(*["buy"] * len(lines)))

    assert client("RT.CREATE", "t", "IDS", "INT") == OK
    assert all(load(rows, [number])[1] == len(rows) for number in range(300))
    assert client("SAVE") == OK
    assert load([1], range(300)).text.startswith("OOM") and event_count(client, "t") == 300 * len(rows)
    assert load([1], range(100)) == [1, 100, 0]


def test_days_of_setbit_are_sealed_too(start):
    server = start("--maxmemory", "3mb")
    for number in range(30):
        assert server.client("SET", f"day{number}", day(number)) == OK
        server.client("SETBIT", f"day{number}", 0, day(number)[0] >> 7)
    assert all(server.client("GET", f"day{number}") == day(number) for number in range(30))


def test_large_strings_that_are_not_bitmaps_are_still_evicted(start):
    server = start("--maxmemory", "3mb", "--maxmemory-policy", "allkeys-lru")
    for number in range(30):
        assert server.client("SET", number, day(number)) == OK
    assert server.client("SAVE") == OK and server.client("DBSIZE") < 10 and not sealed_files(server)


@pytest.mark.threads
def test_writers_queries_and_snapshots_beside_sealing_lose_nothing(start):
    server = start("--maxmemory", "2mb", "--threads", 4)
    add_days(server.client, range(12))
    models = [bytearray(day(number)) for number in range(8)]
    faults = []

    def write(own):
        client, rng = server.connect(), random.Random(own)
        for _ in range(30):
            bits = [(rng.choice((own, own + 4)), rng.randrange(8 * DAY_BYTES - 64)) for _ in range(50)]
            replies = client.pipeline([("R.SETBIT", f"day{number}", bit, 1) for number, bit in bits])
            for (number, bit), old in zip(bits, replies):
                faults.extend([old] * (old != models[number][bit // 8] >> 7 - bit % 8 & 1))
                models[number][bit // 8] |= 128 >> bit % 8

    writers = [threading.Thread(target=write, args=(own,)) for own in range(4)]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert common(server.client, 10, 11) == right_common(10, 11) and server.client("SAVE") == OK
    assert not faults and figure(server, "sealing_passes") > 0
    server.crash_and_restart()
    assert [server.client("R.EXPORT", f"day{n}", "BITMAP") for n in range(8)] == [m.rstrip(b"\0") for m in models]


@pytest.mark.parametrize("harm", [lambda path: os.truncate(path, 5000), lambda path: overwrite(path, 200_000)],
                         ids=["cut", "overwritten"])
def test_a_file_that_is_harmed_while_in_use_gives_errors_and_no_wrong_count(server, harm):
    add_days(server.client, [0])
    assert server.client("SAVE") == OK
    [path] = sealed_files(server)
    add_days(server.client, [1])
    assert common(server.client, 0, 1) == right_common(0, 1)
    harm(path)
    for reply in common(server.client, 0, 1), server.client("R.SETBIT", "day0", 1_600_000, 1):
        assert reply.text.startswith(f"ERR {path.name} is damaged") and "day0" in reply.text
        assert "day1" not in reply.text
    assert common(server.client, 1, 1) == ones(day(1)) and server.client("SAVE") == OK
    assert figure(server, "sealed_unsound_files") == 1
    assert path.name in admin("backup", server.folder / "backup", "--port", server.port).stderr
    assert server.client("DEL", "day0") == 1 and server.client("SAVE") == OK and not path.exists()


def test_a_node_that_cannot_set_its_damaged_data_aside_asks_for_a_repair(server, start):
    primary = start()
    assert primary.client("SET", "k", "v") == OK
    add_days(server.client, [0])
    assert server.client("SAVE") == server.client("SET", "own", "v") == OK
    overwrite(sealed_files(server)[0], 200_000)
    assert server.client("REPLICAOF", "127.0.0.1", primary.port) == OK
    wait_until(lambda: "aside" in server.client.info().get("master_link_error", ""))
    assert "roarkv-admin repair" in server.client.info()["master_link_error"] and server.client("GET", "own") == b"v"


def test_a_file_that_is_cut_under_running_queries_ends_none_of_them_wrongly(start):
    server = start("--threads", 2)
    add_days(server.client, range(8))
    assert server.client("SAVE") == OK
    request = "R.COUNT", "xor(k1..k8)", 8, *(f"day{number}" for number in range(8))
    right = server.client(*request)
    for _ in range(300):
        server.client.send(*request)
    assert server.client.read() == right
    os.truncate(sealed_files(server)[0], 1_000_000)
    replies = [server.client.read() for _ in range(299)]
    assert all(reply == right or isinstance(reply, Error) for reply in replies)
    assert isinstance(server.client(*request), Error)


def test_a_file_that_is_removed_while_in_use_is_written_again(server):
    add_days(server.client, range(2))
    assert server.client("SAVE") == OK
    sealed_files(server)[0].unlink()
    wait_until(lambda: figure(server, "aof_rewrites") == 1)
    server.crash_and_restart()
    assert common(server.client, 0, 1) == right_common(0, 1)


def test_a_file_that_is_damaged_and_then_removed_is_not_copied_as_if_it_were_sound(server):
    add_days(server.client, [0])
    assert server.client("SAVE") == OK
    [path] = sealed_files(server)
    with server.paused():
        overwrite(path, 200_000)
        path.unlink()
    assert server.client("SAVE") == OK and path.name in server.client("R.EXPORT", "day0", "BITMAP").text


def test_a_removed_file_is_written_again_although_the_first_try_fails(start):
    server = start("--save", "")
    add_days(server.client, range(2))
    assert server.client("SAVE") == OK
    server.limit_file_size(1000)
    sealed_files(server)[0].unlink()
    assert isinstance(server.client("SAVE"), Error)
    server.limit_file_size()
    assert server.stop() == 0
    server.start()
    assert common(server.client, 0, 1) == right_common(0, 1)


def test_a_dropped_day_leaves_nothing_in_its_file_that_the_table_needs(server):
    add_table(server.client)
    assert server.client("SAVE") == OK
    [path] = sealed_files(server)
    assert server.client("RT.TRIM", "t", "EVENTS", "2025-01-02") == OK and server.client("SAVE") == OK
    wait_until(lambda: path.name not in Path(f"/proc/{server.process.pid}/maps").read_text())


def test_sealed_keys_are_not_evicted_for_memory_that_others_take(start):
    client = start("--maxmemory", "4mb", "--maxmemory-policy", "volatile-lru").client
    add_days(client, range(20))
    assert all(client("EXPIRE", f"day{number}", 10**7) for number in range(20))
    assert [client("SET", number, "v" * 10_000) for number in range(500)][-1].text.startswith("OOM")
    assert len(client("KEYS", "day*")) == 20


def test_a_cache_of_bitmaps_evicts_them_once_what_they_keep_in_memory_fills_it(start):
    server = start("--maxmemory", "1mb", "--maxmemory-policy", "allkeys-lru")
    for first in range(0, 8000, 200):
        requests = [("R.IMPORT", key, "BITMAP", day(0)[:100]) for key in range(first, first + 200)]
        requests += [("R.APPENDINTARRAY", key, *range(1000, 2500, 3)) for key in range(first, first + 200)]
        assert not any(isinstance(reply, Error) for reply in server.client.pipeline(requests))
    assert figure(server, "evicted_keys") > 0 and figure(server, "sealed_bytes") > 1 << 20


@pytest.mark.parametrize("harm", [os.unlink, lambda path: overwrite(path, 1000)], ids=["missing", "overwritten"])
def test_repair_drops_the_damaged_keys_and_what_the_log_made_of_them(start, harm):
    server = start()
    add_days(server.client, [0])
    assert server.client("SAVE") == OK
    [path] = sealed_files(server)
    add_days(server.client, [1])
    for request in [("SAVE",), ("R.SETRANGE", "day0", 0, 99), ("R.BITOP", "OR", "both", "day0", "day1"),
                    ("SET", "later", "v")]:
        assert not isinstance(server.client(*request), Error)
    server.kill()
    harm(path)
    for text in admin("check", server.folder).stderr, complaint(*server.command[1:]):
        assert path.name in text and "day0" in text and "day1" not in text
    repaired = admin("repair", server.folder)
    assert repaired.returncode == 0 and repaired.stdout.count("Lost:") == 2
    assert admin("check", server.folder).returncode == 0
    server.start()
    assert sorted(server.client("KEYS", "*")) == [b"day1", b"later"] and common(server.client, 1, 1) == ones(day(1))


@pytest.mark.parametrize("carrying, lost", [
    (("MOVE", "day0", 1), 1), (("SWAPDB", 1, 0), 1), (("COPY", "day0", "day0", "DB", 1), 2)])
def test_repair_follows_a_damaged_key_to_another_database(server, carrying, lost):
    add_days(server.client, [0])
    for request in [("SAVE",), carrying, ("SELECT", 1), ("R.SETBIT", "day0", 8 * DAY_BYTES, 1)]:
        assert not isinstance(server.client(*request), Error)
    server.kill()
    sealed_files(server)[0].unlink()
    report = admin("repair", server.folder).stdout
    assert 'Lost: the key "day0" of database 1' in report and report.count("Lost:") == lost
    server.start()
    assert server.client("SELECT", 1) == OK and server.client("DBSIZE") == 0


@pytest.mark.parametrize("name", ["t", "renamed"])
def test_repair_drops_only_the_damaged_days_of_a_table(start, name):
    server = start()
    add_table(server.client)
    assert server.client("SAVE") == server.client("RENAME", "t", name) == OK
    server.kill()
    [path] = sealed_files(server)
    overwrite(path, 1000)
    assert path.name in admin("check", server.folder).stderr
    lost = admin("repair", server.folder).stdout.count("Lost: the events")
    server.start()
    counts = [line[1] for line in server.client("RT.TREND", name, "buy", "2025-01-01", "2025-01-20")[1:]]
    assert 0 < lost < 20 and counts == [0] * lost + [2000] * (20 - lost)


def test_keep_frees_sealed_days_that_are_on_disk(start):
    server = start()
    add_table(server.client)
    assert server.stop() == 0
    for path in sealed_files(server):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    server.start()
    assert pairs(server.client("RT.INFO", "t"))[b"sealed"] > 100_000
    assert server.client("RT.ALTER", "t", "KEEP", 1) == OK
    wait_until(lambda: pairs(server.client("RT.INFO", "t"))[b"sealed"] == 0)
    assert server.client("SAVE") == OK and not sealed_files(server)


def test_slots_move_with_their_sealed_keys(form):
    cluster = form(0, shards=1)
    source = cluster.nodes[0]
    add_days(source.client, range(6))
    assert source.client("SAVE") == OK and sealed_files(source)
    target = cluster.start_node()
    cluster.admin("add-node", address(target))
    cluster.admin("rebalance")
    assert 0 < target.client("DBSIZE") < 6
    assert all(Router(cluster).retry("R.EXPORT", f"day{n}", "BITMAP") == day(n).rstrip(b"\0") for n in range(6))


def test_a_key_that_memory_cannot_hold_is_not_dumped_or_moved_until_there_is_room(form):
    cluster = form(0, "--work-memory", "1mb", shards=1)
    source = cluster.nodes[0]
    for key in "a", "b":  # One in each half of the slots.
        source.client("R.IMPORT", key, "BITMAP", day(0) * 5)
    assert source.client("SAVE") == OK
    target = cluster.start_node()
    for request in ("DUMP", "a"), ("MIGRATE", "127.0.0.1", target.port, "a", 0, 1000):
        assert source.client(*request).text.startswith('OOM the key "a" has 2 MB of sealed data')
    cluster.admin("add-node", address(target))
    rebalance = cluster.begin("rebalance")
    wait_until(lambda: "raise work-memory" in cluster.try_admin("status").stdout)
    assert source.client("CONFIG", "SET", "work-memory", "2mb") == OK and rebalance.wait() == 0
    assert target.client("DBSIZE") == 1


def test_a_clusters_backup_holds_its_sealed_keys(form, start_etcd, start, tmp_path):
    source = form(0, shards=1)
    add_days(source.nodes[0].client, range(6))
    assert source.nodes[0].client("SAVE") == OK and sealed_files(source.nodes[0])
    source.admin("backup", tmp_path / "backup")
    target = Cluster(start, start_etcd(), ())
    target.create(2, 0)
    target.admin("restore", tmp_path / "backup")
    assert all(Router(target).retry("R.EXPORT", f"day{n}", "BITMAP") == day(n).rstrip(b"\0") for n in range(6))


def test_the_metrics_show_what_is_sealed(start):
    port = free_port()
    server = start("--metrics-port", port)
    add_days(server.client, range(3))
    assert server.client("SAVE") == OK
    lines = urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics").read().decode().splitlines()
    samples = dict(line.split(" ") for line in lines if line.startswith("roarkv_seal"))
    assert int(samples["roarkv_sealed_bytes"]) == pytest.approx(3 * DAY_BYTES, rel=0.01)
    assert int(samples["roarkv_sealed_file_bytes"]) == sealed_files(server)[0].stat().st_size
    assert (samples["roarkv_sealed_unsound_files"], samples["roarkv_sealing_ok"]) == ("0", "1")


def test_exports_have_the_sealed_data(server, start, tmp_path):
    add_days(server.client, range(3))
    expected = describe(server)
    assert server.client("SAVE") == OK
    for name in "downloaded", "exported":
        (tmp_path / name).mkdir()
    subprocess.run(["redis-cli", "-p", str(server.port), "--rdb", tmp_path / "downloaded/dump.rdb"], check=True)
    assert server.stop() == 0
    assert admin("export-rdb", server.folder, tmp_path / "exported/dump.rdb").returncode == 0
    assert describe(start(folder=tmp_path / "downloaded")) == describe(start(folder=tmp_path / "exported")) == expected


def test_the_golden_sealed_files_open_whole(start, tmp_path):
    """The folder was written by sending its commands.txt to a server of format version 2."""
    golden = ROOT / "tests/persistence/golden/sealed-v2"
    fresh = start("--save", "", "--appendonly", "no")
    with open(golden / "commands.txt") as commands:
        subprocess.run(["redis-cli", "-p", str(fresh.port)], stdin=commands, check=True, capture_output=True)
    opened = start(folder=shutil.copytree(golden, tmp_path / "golden"))
    assert figure(opened, "sealed_files") == 2 and len(describe(fresh)) == 6 and describe(opened) == describe(fresh)
