"""Moves of slots that cannot go on, and what a shard needs before it gets any."""
import re

import pytest

from clusters import Router, address, cluster_info, losing_nothing, slot_counts
from resp import OK, Error, Status
from servers import wait_until

QUICK = ["--cluster-lease", 2]
KEYS = [f"key:{n}" for n in range(20000)]
VALUE = b"v" * 1000


def fill(cluster, value=VALUE):
    """Returns how many of the writes were taken."""
    return sum(node.client.pipeline([["SET", key, value] for key in KEYS]).count(OK) for node in cluster.nodes)


def values(cluster):
    """Of the keys that some node serves with no redirect."""
    return [reply for node in cluster.nodes if node.process.poll() is None
            for reply in node.client.pipeline([["GET", key] for key in KEYS]) if isinstance(reply, bytes)]


def get_stuck(cluster):
    """Begins a move to a new shard that has room for only a part of it."""
    target = cluster.start_node("--maxmemory", "1mb")
    cluster.admin("add-node", address(target))
    rebalance = cluster.begin("rebalance")
    wait_until(lambda: "maxmemory" in cluster.try_admin("status").stdout)
    rebalance.kill()
    rebalance.wait()
    return target


@pytest.mark.parametrize("shards", [1, 3])
def test_a_move_to_a_full_shard_names_its_cause_and_is_cancelled_with_no_loss(form, shards):
    cluster = form(0, shards=shards)
    fill(cluster)
    target = get_stuck(cluster)
    # The cause is not shown for a moment whenever a few more keys have fitted.
    wait_until(lambda: re.search(f"{address(target)} does not take the key .*key:", cluster.admin("status")))
    assert cluster.nodes[0].client("CONFIG", "SET", "maxmemory", 1) == OK
    cluster.admin("cancel-move")
    assert {cluster_info(node)["cluster_slots_to_move"] for node in cluster.nodes} == {"0"}
    assert sum(slot_counts(target)) == 16384
    assert values(cluster) == [VALUE] * len(KEYS)
    assert sum(node.client("DBSIZE") for node in cluster.nodes) == len(KEYS)
    assert "no slots are being moved" in cluster.try_admin("cancel-move").stderr


def test_writes_beside_a_move_that_is_cancelled_are_kept(form):
    cluster = form(0, shards=2)
    fill(cluster)
    cluster.admin("add-node", address(cluster.start_node()))
    with losing_nothing(cluster):
        rebalance = cluster.begin("rebalance")
        wait_until(lambda: cluster.nodes[-1].client("DBSIZE") > 0)
        cluster.admin("cancel-move")
        assert rebalance.wait() == 0
    assert 0 < slot_counts(cluster.nodes[0])[0] < 5461 or cluster.nodes[-1].client("DBSIZE") == 0
    assert values(cluster) == [VALUE] * len(KEYS)


def test_a_move_to_a_dead_shard_is_given_up_only_by_force_and_its_stray_keys_never_win(form):
    cluster = form(0, *QUICK, shards=1)
    fill(cluster)
    target = get_stuck(cluster)
    target.kill()
    wait_until(lambda: "has no primary" in cluster.try_admin("status").stdout)
    assert "but for 64 slots" in cluster.try_admin("cancel-move").stderr
    cluster.try_admin("cancel-move", "--force")
    assert cluster_info(cluster.nodes[0])["cluster_slots_to_move"] == "0"
    assert "has no primary" in cluster.try_admin("rebalance").stderr

    target.start()
    assert target.client("CONFIG", "SET", "maxmemory", 0) == OK
    wait_until(lambda: cluster.try_admin("status").returncode == 0)
    wait_until(lambda: fill(cluster, b"newer") == len(KEYS))
    assert "stray keys" in cluster.try_admin("rebalance").stderr
    assert "stray keys" in cluster.admin("rebalance", "--force")
    target.crash_and_restart()
    wait_until(lambda: len(values(cluster)) == len(KEYS))
    assert values(cluster) == [b"newer"] * len(KEYS)


def test_the_last_node_of_a_shard_is_drained_whatever_sync_replicas_says(form):
    cluster = form(1, "--sync-replicas", 1, shards=2)
    fill(cluster)
    primary, replica = cluster.shard_of("key:0")
    cluster.admin("remove-node", address(replica))
    cluster.admin("remove-node", address(primary))
    assert primary.client("DBSIZE") == 0
    assert values(cluster) == [VALUE] * len(KEYS)


def test_a_new_shard_gets_the_functions_and_keeps_them(form):
    cluster = form(0, *QUICK, shards=1)
    new = cluster.start_node()
    cluster.admin("add-node", address(new))
    library = "#!lua name=greeting\nredis.register_function('greet', function() return redis.status_reply('hi') end)"
    assert cluster.nodes[0].client("FUNCTION", "LOAD", library) == b"greeting"
    cluster.admin("rebalance")
    new.crash_and_restart()
    key = next(key for key in KEYS if isinstance(cluster.nodes[0].client("GET", key), Error))
    assert Router(cluster).retry("FCALL", "greet", 1, key) == Status("hi")
