"""Primaries and replicas as real processes."""
import random
import threading

import pytest

from generator import BUILDERS, Generator, read_commands
from keyspace import compare_data, describe
from proxy import Proxy
from resp import OK, Error
from servers import SOURCES, free_port, wait_until

pytestmark = pytest.mark.threads


def is_linked(replica):
    return replica.client.info("replication").get("master_link_status") == "up"


def catch_up(primary, *replicas):
    def position(server):
        info = server.client.info("replication")
        return info["master_replid"], info["master_repl_offset"]
    wait_until(lambda: all(is_linked(replica) and position(replica) == position(primary) for replica in replicas))


def syncs(primary):
    info = primary.client.info("stats")
    return int(info["sync_full"]), int(info["sync_partial_ok"])


@pytest.fixture
def follow(start):
    def start_replica(primary, *options):
        replica = start("--threads", 2, "--replicaof", "127.0.0.1", primary.port, *options)
        wait_until(lambda: is_linked(replica))
        return replica
    return start_replica


@pytest.fixture
def replica(server, follow):
    started = follow(server)
    wait_until(lambda: "state=online" in server.client.info()["slave0"])
    return started


def test_random_writes_reach_a_chain_of_replicas_over_a_link_that_is_cut(start, follow):
    primary = start("--threads", 2, "--appendonly", "no", "--repl-backlog-size", "64kb")
    proxy = Proxy()
    proxy.target = primary.port
    first = follow(proxy)
    second = follow(first)
    commands = read_commands(primary.client)
    chance = random.Random(1)
    for seed, group in enumerate(sorted(BUILDERS)):
        if seed % 5 == 4:
            proxy.cut()
            primary.client("SET", "more than the backlog", "x" * 200000)
        for name, request in Generator(commands, seed).session(group, 700, fault_rate=0):
            primary.client.pipeline([["MULTI"], request, ["EXEC"]])
            if chance.random() < 0.002:
                proxy.drop_connections()
        primary.client("EVAL", "redis.call('set', 'lucky', math.random(1e9))", 0)
        proxy.target = primary.port
        catch_up(primary, first, second)
        assert describe(first) == describe(second) == describe(primary)
    assert syncs(primary)[0] >= 3 and syncs(primary)[1] >= 3
    wait_until(lambda: first.client.info()["aof_rewrite_in_progress"] == "0")
    primary.kill()
    first.client.pipeline([["REPLICAOF", "NO", "ONE"], ["SET", "mine", 1]])
    expected = describe(first)
    first.crash_and_restart()
    assert describe(first) == expected


def test_a_replica_answers_queries_and_refuses_writes(server, replica):
    server.client.pipeline([["R.SETRANGE", "ids", 0, 10**8], ["FUNCTION", "LOAD", "#!lua name=a\n"
                            "redis.register_function{function_name='f', callback=type, flags={'no-writes'}}"]])
    assert server.client("WAIT", 1, 0) == 1
    client = replica.client
    assert client("R.COUNT", "k1 - range(0, 9)", 1, "ids") == 10**8 - 10 and client("FCALL", "f", 0) == b"table"
    for request in (["SET", "k", 1], ["EVAL", "redis.call('del', 'ids')", 0], ["FLUSHALL"]):
        assert client(*request).text.startswith("READONLY")
    assert client("ROLE")[:4] == [b"slave", b"127.0.0.1", server.port, b"connected"]
    assert server.client("ROLE")[2][0][:2] == [b"127.0.0.1", b"%d" % replica.port]


def test_served_pops_evictions_and_messages_replicate(server, replica):
    blocked, reader, subscriber = server.connect(), replica.connect(), replica.connect()
    subscriber("SUBSCRIBE", "c")
    blocked.send("BLMOVE", "from", "to", "LEFT", "LEFT", 0)
    reader.send("XREAD", "BLOCK", 0, "STREAMS", "s", 0)
    wait_until(lambda: all(node.client.info()["blocked_clients"] == "1" for node in (server, replica)))
    server.client.pipeline([["RPUSH", "from", "a"], ["XADD", "s", "1-1", "f", "v"], ["PUBLISH", "c", "hi"]])
    assert reader.read() == [[b"s", [[b"1-1", [b"f", b"v"]]]]] and subscriber.read() == [b"message", b"c", b"hi"]
    assert replica.client("LRANGE", "to", 0, -1) == [b"a"]
    server.client("CONFIG", "SET", "maxmemory", "300kb", "maxmemory-policy", "allkeys-random")
    server.client.pipeline([["SET", n, "v" * 1000] for n in range(500)] + [["CONFIG", "SET", "maxmemory", 0]])
    catch_up(server, replica)
    assert describe(replica) == describe(server) and int(server.client.info()["evicted_keys"]) > 0


def test_a_replica_hides_what_has_expired_until_the_primary_deletes_it(server, replica):
    server.client.pipeline([["MULTI"], ["SET", "k", 1, "PX", 300], ["HSET", "h", "a", 1, "b", 2],
                            ["HPEXPIRE", "h", 300, "FIELDS", 1, "a"], ["CLIENT", "PAUSE", 10**6, "WRITE"], ["EXEC"]])
    catch_up(server, replica)
    wait_until(lambda: replica.client.pipeline([["GET", "k"], ["HKEYS", "h"]]) == [None, [b"b"]])
    assert replica.client("DBSIZE") == 2
    server.client("CLIENT", "UNPAUSE")
    wait_until(lambda: replica.client("DBSIZE") == 1)


def test_clean_restarts_and_a_promotion_need_no_new_copy(server, replica, follow):
    sibling = follow(server)
    for node in (replica, server):
        server.client("INCR", "n")
        catch_up(server, replica, sibling)
        assert node.stop() == 0
        node.start()
        server.client("INCR", "n")
        catch_up(server, replica, sibling)
    assert syncs(server) == (0, 2)
    assert replica.client("REPLICAOF", "NO", "ONE") == OK
    for node in (server, sibling):
        assert node.client("REPLICAOF", "127.0.0.1", replica.port) == OK
    assert replica.client("INCR", "n") == 5
    catch_up(replica, server, sibling)
    assert syncs(replica) == (0, 2) and server.client("GET", "n") == b"5"


def test_a_primary_that_crashed_starts_a_new_history(server, replica):
    server.crash_and_restart()
    catch_up(server, replica)
    assert syncs(server) == (1, 0)


def test_blocked_clients_are_released_and_old_data_stays_until_the_copy_is_whole(start, server):
    blocked = server.connect()
    server.client("SET", "old", 1)
    blocked.send("BLPOP", "q", 0)
    wait_until(lambda: server.client.info()["blocked_clients"] == "1")
    proxy = Proxy()
    assert server.client("REPLICAOF", "127.0.0.1", proxy.port) == OK
    assert blocked.read().text.startswith("UNBLOCKED") and server.client("GET", "old") == b"1"
    server.client("CONFIG", "SET", "replica-serve-stale-data", "no")
    assert server.client("GET", "old").text.startswith("MASTERDOWN")
    proxy.target = start().port
    wait_until(lambda: server.client("GET", "old") is None)


def test_a_slow_replica_is_dropped_and_holds_up_no_writer(server, replica):
    server.client("CONFIG", "SET", "client-output-buffer-limit", "replica 1mb 0 0", "repl-backlog-size", "64kb")
    with replica.paused():
        assert server.client.pipeline([["SET", "k", "v" * 10**5]] * 400) == [OK] * 400
        info = server.client.info()
        assert info["connected_slaves"] == "0" and int(info["repl_backlog_histlen"]) < 2**18
    catch_up(server, replica)


def test_waiting_for_replicas_never_gives_a_false_ok(server, replica):
    client = server.client
    assert client("SET", "k", 1) == OK
    assert client.pipeline([["WAIT", 1, 0], ["WAITAOF", 1, 1, 0], ["WAIT", 2, 1]]) == [1, [1, 1], 1]
    client("CONFIG", "SET", "sync-replicas", 1)
    assert client("INCR", "k") == 2 and replica.client("GET", "k") == b"2"
    with replica.paused():
        unknown, read = client.pipeline([["INCR", "k"], ["GET", "k"]])
        assert "outcome of this write is unknown" in unknown.text and read == b"3"
        assert client("WAIT", 1, 1) == 0
    replica.kill()
    wait_until(lambda: client.info()["connected_slaves"] == "0")
    for settings in (["sync-replicas", 1], ["sync-replicas", 0, "min-replicas-to-write", 1]):
        client("CONFIG", "SET", *settings)
        assert client.pipeline([["INCR", "k"], ["GET", "k"]]) == [
            Error("NOREPLICAS Not enough good replicas to write."), b"3"]


def test_a_planned_failover_under_load_loses_nothing(server, replica):
    writer, acknowledged = server.connect(), []

    def write():
        while isinstance(reply := writer("INCR", "n"), int):
            acknowledged.append(reply)

    thread = threading.Thread(target=write)
    thread.start()
    wait_until(lambda: len(acknowledged) > 100)
    assert server.client("FAILOVER", "TO", "127.0.0.1", replica.port) == OK
    thread.join()
    catch_up(replica, server)
    assert replica.client("INCR", "n") == acknowledged[-1] + 1 and syncs(replica) == (0, 1)


def test_a_failover_that_times_out_leaves_the_primary_as_it_was(server, replica):
    with replica.paused():
        assert server.client.pipeline([["INCR", "n"], ["FAILOVER", "TIMEOUT", 50], ["INCR", "n"]]) == [1, OK, 2]


def test_the_link_can_use_tls_and_a_user(start, identity):
    certificate, key = identity("node")
    files = ["--tls-cert-file", certificate, "--tls-key-file", key, "--tls-ca-cert-file", certificate]
    port = free_port()
    primary = start("--tls-port", port, *files)
    primary.client.pipeline([["ACL", "SETUSER", "link", "on", ">p", "+psync", "+replconf"], ["SET", "k", "v" * 10**6]])
    replica = start("--replicaof", "127.0.0.1", port, "--tls-replication", "yes", *files, "--masteruser", "link",
                    "--masterauth", "wrong", "--replica-announce-ip", "replica.example", "--replica-announce-port", 7)
    wait_until(lambda: "WRONGPASS" in replica.client.info().get("master_link_error", ""))
    replica.client("CONFIG", "SET", "masterauth", "p")
    catch_up(primary, replica)
    assert replica.client("STRLEN", "k") == 10**6
    assert primary.client.info()["slave0"].startswith("ip=replica.example,port=7,")


@pytest.mark.oracle
@pytest.mark.parametrize("binary", SOURCES, ids=lambda path: path.split("/")[-3:][0])
@pytest.mark.parametrize("diskless", ["yes", "no"])
def test_migration_from_redis_under_load_ends_with_equal_contents(start, server, follow, binary, diskless):
    source = start("--save", "", "--repl-diskless-sync", diskless, "--repl-diskless-sync-delay", 0, binary=binary)
    commands = read_commands(server.client)
    client = source.connect()

    def write(seeds):
        for seed, group in zip(seeds, sorted(BUILDERS.keys() - {"roaring"})):
            for name, request in Generator(commands, seed).session(group, 400, fault_rate=0):
                # Redis 6 lets the lowest integer overflow.
                skipped = name.startswith(("flush", "restore", "pfmerge")) or str(-2**63) in request
                if "write" in commands[name].flags and not skipped:
                    client.pipeline([["MULTI"], request, ["EXEC"]])

    write(range(100))
    writer = threading.Thread(target=write, args=[range(100, 200)])
    writer.start()
    assert server.client("REPLICAOF", "127.0.0.1", source.port) == OK
    wait_until(lambda: is_linked(server))
    source.client("CLIENT", "KILL", "TYPE", "replica")
    writer.join()
    source.client.pipeline([["SET", "done", 1], ["WAIT", 1, 10000]])
    assert server.client("GET", "done") == b"1", server.client.info().get("master_link_error")
    chained = follow(server)
    assert syncs(source) == (1, 1)
    assert server.client("REPLICAOF", "NO", "ONE") == OK
    assert not compare_data(describe(server), describe(source), False)
    catch_up(server, chained)
    assert describe(chained) == describe(server)


def test_a_command_of_redis_that_cannot_be_applied_stops_the_link_loudly(start, oracle, tmp_path):
    oracle.client("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    replica = start("--databases", 2, "--logfile", tmp_path / "log", "--replicaof", "127.0.0.1", oracle.port)
    wait_until(lambda: is_linked(replica))
    oracle.client.pipeline([["SET", "a", 1], ["SELECT", 5], ["SET", "b", 1]])
    wait_until(lambda: not is_linked(replica))
    assert '"SET" on the key "b"' in replica.client.info()["master_link_error"]
    assert "Replication has stopped" in (tmp_path / "log").read_text() and replica.client("GET", "a") == b"1"
