"""`replica-read-only no`, beside the log, offsets, chains, promotions and expiry."""
import random
import threading
import time

import pytest

from generator import BUILDERS, Generator, read_commands
from keyspace import describe
from resp import OK, Error
from servers import ORACLE, wait_until
from test_replication import catch_up, is_linked, syncs

pytestmark = pytest.mark.threads

WRITABLE = ("--replica-read-only", "no")


@pytest.fixture
def add_replica(start):
    def add(primary, *options):
        replica = start("--threads", 2, "--replicaof", "127.0.0.1", primary.port, *options)
        wait_until(lambda: is_linked(replica) and replica.client.info()["aof_rewrite_in_progress"] == "0")
        return replica
    return add


@pytest.fixture
def replica(server, add_replica):
    return add_replica(server, *WRITABLE)


def has_local_writes(replica):
    return replica.client.info("replication")["slave_has_local_writes"] == "1"


def test_local_writes_reach_no_other_node_and_move_no_offset(server, replica, add_replica):
    below = add_replica(replica)
    assert not has_local_writes(replica)
    assert replica.client.pipeline([["SET", "a", 1], ["SET", "b", 1], ["MULTI"], ["SET", "c", 1], ["EXEC"],
                                    ["EVAL", "return redis.call('SET', 'd', 1)", 0]])[-2:] == [[OK], OK]
    assert server.client("SET", "shared", 1) == OK
    catch_up(server, replica, below)
    assert [node.client("DBSIZE") for node in (server, replica, below)] == [1, 5, 1] and has_local_writes(replica)
    assert replica.client("CONFIG", "SET", "slave-read-only", "yes") == OK
    assert replica.client("SET", "a", 2).text.startswith("READONLY")


def test_they_outlive_a_restart_and_a_partial_sync_but_not_a_full_one(server, replica):
    assert replica.client("SET", "local", 1) == OK and replica.stop() == 0
    assert server.client("SET", "shared", 1) == OK
    replica.start()
    catch_up(server, replica)
    assert replica.client("DBSIZE") == 2 and syncs(server) == (1, 1) and has_local_writes(replica)

    assert replica.client("SET", "later", 1) == OK
    with server.paused():
        replica.crash_and_restart()
        assert replica.client("DBSIZE") == 3
    catch_up(server, replica)
    assert replica.client("KEYS", "*") == [b"shared"] and not has_local_writes(replica)


@pytest.mark.parametrize("is_redis", [False, True])
def test_a_local_write_in_the_way_of_the_primarys_is_undone(start, add_replica, is_redis):
    primary = start("--repl-diskless-sync-delay", 0, **({"binary": ORACLE} if is_redis else {}))
    replica = add_replica(primary, *WRITABLE)
    assert replica.client("SET", "k", "text") == OK and primary.client("RPUSH", "k", "item") == 1
    wait_until(lambda: replica.client("LRANGE", "k", 0, -1) == [b"item"] and is_linked(replica))


@pytest.mark.parametrize("promotes_a_copy", [False, True])
def test_after_a_promotion_every_replica_has_them(server, replica, add_replica, promotes_a_copy):
    other = add_replica(server)
    assert replica.client("SET", "local", 1) == server.client("SET", "shared", 1) == OK
    successor = add_replica(replica) if promotes_a_copy else replica
    catch_up(server, successor, other)
    assert successor.client("REPLICAOF", "NO", "ONE") == other.client("REPLICAOF", "127.0.0.1", successor.port) == OK
    catch_up(successor, other)
    assert sorted(other.client("KEYS", "*")) == [b"local", b"shared"]


def test_failover_does_not_hand_over_to_such_a_replica(server, replica):
    assert replica.client("SET", "local", 1) == OK
    wait_until(lambda: "state=online" in server.client.info()["slave0"])
    assert server.client("FAILOVER") == OK
    wait_until(lambda: server.client.info()["master_failover_state"] == "no-failover")
    assert [node.client("ROLE")[0] for node in (server, replica)] == [b"master", b"slave"]


def test_a_write_finds_an_expired_key_gone_and_so_does_its_replay(server, replica):
    client = replica.client
    client.pipeline([["SET", "n", 5, "PX", 1], ["SET", "source", "text", "PX", 1], ["SADD", "set", "m"]])
    wait_until(lambda: client("EXISTS", "n", "source") == 0)
    assert client.pipeline([["INCR", "n"], ["SUNIONSTORE", "union", "source", "set"], ["DBSIZE"]]) == [1, 1, 3]
    with server.paused():
        replica.crash_and_restart()
        assert replica.client.pipeline([["GET", "n"], ["SMEMBERS", "union"]]) == [b"1", [b"m"]]


def test_local_keys_expire_but_none_whose_deadline_the_primary_has_put_off(server, add_replica):
    replica = add_replica(server, *WRITABLE, "--repl-timeout", 2)
    assert server.client("SET", "shared", 1, "PX", 500) == OK
    catch_up(server, replica)
    assert replica.client("SET", "local", 1, "PX", 1) == OK
    # The replica cannot reconnect, and so does not hear of the PERSIST until after the deadline.
    server.client.pipeline([["CONFIG", "SET", "requirepass", "p"], ["CLIENT", "KILL", "TYPE", "replica"]])
    if server.client("PERSIST", "shared") != 1:
        pytest.skip("the machine is too slow")
    time.sleep(2.8)
    assert replica.client("CONFIG", "SET", "masterauth", "p") == OK
    catch_up(server, replica)
    wait_until(lambda: replica.client("DBSIZE") < 2)
    assert replica.client("KEYS", "*") == [b"shared"] and syncs(server)[0] == 1


def test_the_primarys_push_serves_a_blocked_move(server, replica, add_replica):
    below, waiter = add_replica(replica), replica.connect()
    waiter.send("BLMOVE", "jobs", "taken", "LEFT", "LEFT", 0)
    wait_until(lambda: replica.client.info()["blocked_clients"] == "1")
    assert server.client("RPUSH", "jobs", "a") == 1 and waiter.read() == b"a"
    catch_up(server, replica, below)
    assert [node.client("KEYS", "*") for node in (replica, below)] == [[b"taken"], [b"jobs"]]


def test_maxmemory_bounds_local_writes_and_not_the_primarys(server, add_replica):
    replica = add_replica(server, *WRITABLE, "--maxmemory", "1mb", "--maxmemory-policy", "allkeys-lru")
    assert server.client("SET", "large", b"x" * (2 << 20)) == OK
    catch_up(server, replica)
    assert replica.client("SET", "k", 1).text.startswith("OOM") and replica.client("DEL", "large") == 1


def test_random_writes_on_both_sides_replay_to_the_same_data(start, server, replica):
    commands = read_commands(server.client)

    def write(node, database, seed):
        client, generator = node.connect(), Generator(commands, seed)
        client("SELECT", database)
        for group in BUILDERS:
            for name, request in generator.session(group, 60):
                is_wide = name.startswith(("flush", "swapdb", "move", "copy"))
                if not is_wide and "blocking" not in commands[name].flags:
                    client(*request)

    writers = [threading.Thread(target=write, args=job) for job in [(server, 0, 1), (replica, 1, 2), (replica, 1, 4)]]
    for writer in writers:
        writer.start()
    for writer in writers:
        writer.join()
    catch_up(server, replica)
    assert syncs(server) == (1, 0)
    before = describe(replica)
    with server.paused():
        replica.crash_and_restart()
        assert describe(replica) == before


def test_a_long_store_of_the_primarys_replays_as_it_ran_beside_local_writes(server, replica):
    ids = random.Random(1).sample(range(1 << 30), 30_000)
    assert server.client("SADD", "source", *ids) == len(ids)
    catch_up(server, replica)
    for round in range(5):
        server.client.send("SUNIONSTORE", f"copy{round}", "source")
        for member in range(200):
            assert replica.client("SADD", "source", f"local{round}-{member}") == 1
        assert server.client.read() == len(ids)
    catch_up(server, replica)
    sizes = [["SCARD", f"copy{round}"] for round in range(5)]
    before = replica.client.pipeline(sizes)
    with server.paused():
        replica.crash_and_restart()
        assert replica.client.pipeline(sizes) == before


def test_a_client_that_follows_redirects_is_sent_to_the_primary(server, replica):
    client, moved = replica.client, Error(f"REDIRECT 127.0.0.1:{server.port}")
    assert client.pipeline([["CLIENT", "CAPA", "redirect", "other"], ["GET", "k"], ["READONLY"], ["GET", "k"],
                            ["SET", "k", 1]]) == [OK, moved, OK, None, moved]
