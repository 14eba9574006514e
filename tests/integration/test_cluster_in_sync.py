"""Ways in which a shard could elect a member that lacks acknowledged writes."""
import json
import threading
import urllib.error
import urllib.request

import pytest

from clusters import Cluster, Router, address, slot_counts
from proxy import Proxy
from resp import OK, Error
from servers import free_port, wait_until

QUICK = ["--cluster-lease", 2]
DOWN = Error("CLUSTERDOWN The cluster is down")


def write(node, first, count=100):
    assert node.connect().pipeline([["SADD", "{b}ids", n] for n in range(first, first + count)]) == [1] * count


def count(cluster):
    return Router(cluster).retry("SCARD", "{b}ids")


def records(cluster, prefix):
    lines = cluster.etcd.control("get", "--prefix", f"/roarkv/default/{prefix}", "--print-value-only").stdout
    return [json.loads(line) for line in lines.splitlines()]


def await_offers(cluster, live_members):
    """Until these have all had their say in an election, and nobody else is alive."""
    def have_offered():
        term = records(cluster, "primary/")[0]["term"]
        return [presence["offer"] for presence in records(cluster, "alive/")] == [term] * live_members
    wait_until(have_offered)


def erase(node, keep="node.roarkv"):
    for file in node.folder.iterdir():
        if file.name not in keep:
            file.unlink()


def is_ready(port):
    try:
        return urllib.request.urlopen(f"http://127.0.0.1:{port}/ready").status == 200
    except urllib.error.HTTPError:
        return False


@pytest.fixture
def pair(form):
    return form(1, *QUICK, shards=1)


@pytest.fixture
def hidden_pair(start, start_etcd):
    """Each node is reached by the other through a proxy, node.door, and has a node.metrics port."""
    cluster = Cluster(start, start_etcd(), QUICK)
    for _ in range(2):
        door, metrics = Proxy(), free_port()
        node = cluster.start_node("--cluster-announce-port", door.port, "--metrics-port", metrics)
        node.door, node.metrics, door.target = door, metrics, node.port
    cluster.admin("create", "--replicas", 1, *map(address, cluster.nodes))
    return cluster


@pytest.mark.parametrize("victim", [0, 1], ids=["primary", "replica"])
def test_a_shard_of_two_stays_writable_when_either_fails(pair, victim):
    write(pair.nodes[0], 0)
    pair.nodes[victim].kill()
    assert Router(pair).retry("SADD", "{b}ids", "more") == 1 and count(pair) == 101


@pytest.mark.parametrize("halt, options", [("stop", []), ("kill", []), ("kill", ["--sync-replicas", 0])])
def test_a_replica_that_missed_writes_is_not_elected(form, halt, options):
    cluster = form(1, *QUICK, *options, shards=1)
    primary, replica = cluster.nodes
    write(primary, 0)
    replica.stop()
    write(primary, 100)
    wait_until(lambda: records(cluster, "primary/")[0].get("in_sync", []) == [])
    getattr(primary, halt)()
    replica.start()
    await_offers(cluster, 1)
    assert replica.client("SCARD", "{b}ids") == DOWN
    assert "the shard waits for it" in cluster.try_admin("status").stdout
    assert "failover --force" in cluster.try_admin("remove-node", address(primary)).stderr
    primary.start()
    assert count(cluster) == 200


def test_a_forced_election_has_the_old_primary_set_its_data_aside(pair):
    primary, replica = pair.nodes
    replica.stop()
    write(primary, 0)
    primary.stop()
    replica.start()
    await_offers(pair, 1)
    pair.admin("failover", "--force", address(replica))
    primary.start()
    wait_until(lambda: primary.client("DBSIZE") == 0)
    assert len(list(primary.folder.glob("replaced-*.roarkv"))) == 1


def test_a_rolling_restart_that_waits_for_ready_loses_nothing(hidden_pair):
    primary, replica = hidden_pair.nodes
    write(primary, 0)
    replica.kill()
    write(primary, 100)
    primary.door.cut()
    replica.start()
    wait_until(lambda: len(records(hidden_pair, "alive/")) == 2 and replica.client("ROLE")[0] == b"slave")
    assert is_ready(primary.metrics) and not is_ready(replica.metrics)
    primary.door.target = primary.port
    wait_until(lambda: is_ready(replica.metrics))
    primary.stop()
    wait_until(lambda: replica.client("SCARD", "{b}ids") == 200)


def test_the_tools_heed_a_replica_that_is_behind(pair):
    primary, replica = pair.nodes
    replica.client("CONFIG", "SET", "masterauth", "wrong")
    primary.client("CLIENT", "KILL", "TYPE", "replica")
    write(primary, 0)
    status = pair.try_admin("status")
    assert " behind " in status.stdout and f"{address(replica)} is behind" in status.stderr
    assert "in sync" in pair.try_admin("remove-node", address(primary)).stderr
    replica.client("CONFIG", "SET", "masterauth", "")
    wait_until(lambda: pair.try_admin("status").returncode == 0)


def test_slots_that_reach_a_shard_whose_replica_is_down_survive_its_primary_s_restart(pair):
    keys = [f"key:{n}" for n in range(400)]
    assert pair.nodes[0].client.pipeline([["SET", key, 1] for key in keys]) == [OK] * 400
    target, replica = pair.start_node(), pair.start_node()
    pair.admin("add-node", address(target))
    pair.admin("add-node", address(replica), "--replica-of", address(target))
    replica.stop()
    pair.admin("rebalance")
    assert slot_counts(target) == [8192] * 2
    target.stop()
    replica.start()
    wait_until(lambda: "offer" in str(records(pair, "alive/")) and len(records(pair, "alive/")) == 3)
    target.start()
    router = Router(pair)
    assert [router.retry("EXISTS", key) for key in keys] == [1] * 400


@pytest.mark.threads
@pytest.mark.parametrize("early", [False, True], ids=["its lease lapses", "etcd ends its lease early"])
def test_a_primary_that_is_cut_off_from_etcd_and_its_replica_acknowledges_nothing(hidden_pair, early):
    primary, replica = hidden_pair.nodes
    lease = records(hidden_pair, "primary/")[0]["lease"]
    write(primary, 0)
    primary.to_etcd.cut()
    primary.door.cut()
    if early:
        assert hidden_pair.etcd.control("lease", "revoke", f"{lease:x}").returncode == 0
    replies = []
    wait_until(lambda: replies.append(primary.client("SADD", "{b}ids", "alone"))
               or replica.client("SCARD", "{b}ids") == 100)
    assert {reply.text.split()[0] for reply in replies} <= {"NOLEASE", "CLUSTERDOWN"}


def test_the_only_replica_that_is_in_sync_cannot_be_removed(form):
    cluster = form(2, *QUICK, "--sync-replicas", 1, shards=1)
    primary, current, stale = cluster.nodes
    stale.stop()
    write(primary, 0)
    assert "only replica" in cluster.try_admin("remove-node", address(current)).stderr
    current.kill()
    wait_until(lambda: len(records(cluster, "alive/")) == 1)
    cluster.admin("remove-node", address(current))
    primary.stop()
    stale.start()
    await_offers(cluster, 1)
    assert stale.client("SCARD", "{b}ids") == DOWN
    primary.start()
    assert count(cluster) == 100


@pytest.mark.parametrize("sync_replicas", ["auto", 1])
@pytest.mark.parametrize("loss", ["all but its id", "its log", "no log kept"])
def test_a_primary_that_returns_empty_does_not_win(form, sync_replicas, loss):
    cluster = form(1, *QUICK, "--sync-replicas", sync_replicas, shards=1)
    primary, replica = cluster.nodes
    if loss == "no log kept":
        primary.client("CONFIG", "SET", "appendonly", "no")
    write(primary, 0)
    replica.kill()
    primary.kill()
    if loss != "no log kept":
        erase(primary, "node.roarkv" + " history.roarkv" * (loss == "its log"))
    primary.start()
    await_offers(cluster, 1)
    assert primary.client("SCARD", "{b}ids") == DOWN
    replica.start()
    assert count(cluster) == 100
    wait_until(lambda: primary.client("DBSIZE") == 1)


def test_after_a_power_cut_the_shard_waits_for_all_who_were_in_sync(pair):
    write(pair.nodes[0], 0)
    for node in pair.nodes[::-1]:
        node.kill()
        history = node.folder / "history.roarkv"
        history.write_text(json.dumps({**json.loads(history.read_text()), "boot": "an earlier one"}))
    pair.nodes[0].start()
    await_offers(pair, 1)
    assert pair.nodes[0].client("SCARD", "{b}ids") == DOWN
    pair.nodes[1].start()
    assert count(pair) == 100


@pytest.mark.parametrize("options", [[], ["--appendonly", "no"], ["--appendonly", "no", "--save", ""]])
def test_a_shard_of_one_returns_by_itself_after_a_crash(form, options):
    cluster = form(0, *QUICK, *options, shards=1)
    write(cluster.nodes[0], 0)
    cluster.nodes[0].crash_and_restart()
    assert count(cluster) == (0 if options else 100)


def test_a_primary_whose_log_cannot_be_written_hands_over(pair):
    primary, replica = pair.nodes
    write(primary, 0)
    primary.limit_file_size(8192)
    assert primary.client("SET", "b", "v" * 10000).text.startswith("MISCONF")
    assert primary.client("PING").text.startswith("MISCONF")
    wait_until(lambda: replica.client("SADD", "{b}ids", "more") == 1)
    primary.limit_file_size()
    assert count(pair) == 101
    wait_until(lambda: pair.try_admin("status").returncode == 0)


@pytest.mark.threads
def test_an_election_never_answers_readonly(pair):
    codes, done = set(), threading.Event()

    def keep_writing(node):
        client = node.connect()
        while not done.is_set():
            replies = client.pipeline([["INCR", "b"], ["EVAL", "return redis.call('INCR', KEYS[1])", 1, "b"]] * 20)
            codes.update(reply.text.split()[0] for reply in replies if isinstance(reply, Error))

    writers = [threading.Thread(target=keep_writing, args=[node]) for node in pair.nodes]
    for writer in writers:
        writer.start()
    try:
        for node in pair.nodes[::-1] * 3:
            pair.admin("failover", address(node))
    finally:
        done.set()
    for writer in writers:
        writer.join()
    assert "MOVED" in codes and codes <= {"MOVED", "CLUSTERDOWN"}
    pair.nodes[1].stop()
    assert Router(pair).retry("SET", "b", 1) == OK
    pair.nodes[0].stop()
    pair.nodes[1].start()
    await_offers(pair, 1)
    assert pair.nodes[1].client("FLUSHALL") == DOWN
