"""Stops and crashes while one of a folder's files lags behind the others."""
import contextlib
import os

import pytest

from resp import OK
from servers import wait_until
from test_replica_safety import is_in_sync, link_error

pytestmark = pytest.mark.threads

DRAFT = "snapshot-unfinished.roarkv"


@contextlib.contextmanager
def held_snapshot(node):
    """Opening a pipe waits for its reader. The snapshot then fails, and the next one is a file again."""
    os.mkfifo(node.folder / DRAFT)
    try:
        yield
    finally:
        reader = os.open(node.folder / DRAFT, os.O_RDONLY | os.O_NONBLOCK)
        wait_until(lambda: node.connect().info()["rdb_last_bgsave_status"] == "err")
        os.close(reader)


def follows_again(replica, primary):
    def has_decided():
        return "history" in link_error(replica) or history_of(replica) == history_of(primary)
    wait_until(has_decided)
    return history_of(replica) == history_of(primary)


def history_of(node):
    return node.client.info()["master_replid"]


@pytest.fixture
def replica(start, server):
    assert server.client("SET", "k", 1) == OK
    started = start("--replicaof", "127.0.0.1", server.port)
    wait_until(lambda: is_in_sync(started))
    return started


def test_a_promoted_replica_acknowledges_no_write_before_its_copy_is_on_disk(start, server):
    node = start()
    assert server.client("SET", "copied", 1) == OK
    with held_snapshot(node):
        assert node.client("REPLICAOF", "127.0.0.1", server.port) == OK
        wait_until(lambda: node.client("GET", "copied") == b"1")
        assert node.client("REPLICAOF", "NO", "ONE") == OK
        writer = node.connect()
        writer.send("SET", "early", 1)
        wait_until(lambda: node.client("GET", "early") == b"1")
    assert "outcome of this write is unknown" in writer.read().text
    wait_until(lambda: node.client("SET", "later", 1) == OK)
    node.crash_and_restart()
    assert node.client("MGET", "copied", "later") == [b"1", b"1"]


def test_a_log_that_has_been_switched_on_counts_only_once_it_has_a_snapshot(start):
    node = start("--appendonly", "no")
    (node.folder / DRAFT).mkdir()
    replies = node.client.pipeline([["MULTI"], ["CONFIG", "SET", "appendonly", "yes"], ["SET", "k", 1], ["EXEC"]])
    assert replies[-1] == [OK, OK] and node.client("WAITAOF", 1, 0, 1500) == [0, 0]
    wait_until(lambda: node.client("SET", "k", 1) != OK)
    assert node.client("SET", "k", 1).text.startswith("MISCONF")
    (node.folder / DRAFT).rmdir()
    assert node.client("WAITAOF", 1, 0, 0) == [1, 0]
    node.crash_and_restart()
    assert node.client("GET", "k") == b"1"


@pytest.mark.parametrize("halt", ["stop", "kill"])
def test_a_primary_whose_snapshot_has_replaced_a_failed_log_keeps_its_replica(server, replica, halt):
    server.limit_file_size(8192)
    assert server.client("SET", "long", "v" * 10_000).text.startswith("MISCONF") and server.client("SAVE") == OK
    getattr(server, halt)()
    server.start()
    assert follows_again(replica, server)


def test_a_primary_that_stops_on_a_full_disk_keeps_its_replica(server, replica):
    assert server.client("SAVE") == OK
    server.limit_file_size(10)
    server.stop()
    server.start()
    assert follows_again(replica, server)


def test_a_history_that_could_not_be_written_is_written_once_there_is_room(server, replica):
    history = server.folder / "history.roarkv"
    (server.folder / "history.roarkv.new").mkdir()
    assert server.client("CONFIG", "SET", "appendonly", "no") == OK and not history.exists()
    (server.folder / "history.roarkv.new").rmdir()
    wait_until(history.exists)


def test_so_is_what_a_primary_knows_of_its_sentinels(start, tmp_path):
    messages = tmp_path / "messages"
    server = start("--logfile", messages)
    (server.folder / "sentinel.roarkv.new").mkdir()
    server.client("PUBLISH", "__sentinel__:hello", f"127.0.0.1,26379,{'a' * 40},9,main,127.0.0.1,{server.port},1")
    wait_until(lambda: "sentinel.roarkv.new" in messages.read_text())
    (server.folder / "sentinel.roarkv.new").rmdir()
    wait_until((server.folder / "sentinel.roarkv").exists)


def test_a_snapshot_gives_a_failed_log_a_fresh_start(server):
    server.limit_file_size(8192)
    assert server.client("SET", "long", "v" * 10_000).text.startswith("MISCONF") and server.client("SAVE") == OK
    wait_until(lambda: server.client("APPEND", "long", "w") == 10_001)
    server.crash_and_restart()
    assert server.client("GET", "long") == b"v" * 10_000 + b"w"


def test_a_clusters_primary_whose_log_gets_no_snapshot_hands_over(form):
    primary, replica = form(1, "--cluster-lease", 2, shards=1).nodes
    wait_until(lambda: is_in_sync(replica) and primary.client.info()["rdb_bgsave_in_progress"] == "0")
    (primary.folder / DRAFT).mkdir()
    assert primary.client.pipeline([["CONFIG", "SET", "appendonly", switch] for switch in ("no", "yes")]) == [OK, OK]
    wait_until(lambda: replica.client("SET", "k", 1) == OK)
    primary.kill()
