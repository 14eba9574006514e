"""Pipelined requests run in groups, and must do just what they would one by one."""
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from resp import OK, encode
from servers import wait_until

pytestmark = pytest.mark.threads

KEYS = [f"key:{n}" for n in range(40)] + ["k" * 300]
FAR = 4_000_000_000_000


def random_request(chance):
    key, number, text = chance.choice(KEYS), chance.randrange(3000), "v" * chance.choice([0, 1, 2, 5, 9, 30, 300])
    return chance.choice([
        ["SET", key, text], ["SET", key, text, "PXAT", FAR + number], ["SET", key, text, "KEEPTTL"], ["GET", key],
        ["INCRBY", key, number], ["SETBIT", key, number % 99, number % 2], ["R.SETBIT", key, number, 1],
        ["R.GETINTARRAY", key], ["SADD", key, number], ["DEL", key], ["PEXPIRETIME", key], ["MEMORY", "USAGE", key],
        ["EXISTS", key, KEYS[0]]] if chance.random() < 0.05 else [
        ["SET", key, text, "KEEPTTL"], ["GET", key], ["SETBIT", key, number % 99, 1], ["R.SETBIT", key, number, 1],
        ["PEXPIREAT", key, FAR + number], ["PEXPIRETIME", key], ["DEL", key]])


def contents(client):
    return [(client("DUMP", key), client("PEXPIRETIME", key)) for key in KEYS]


def test_a_pipeline_answers_counts_and_logs_as_single_requests_do(start):
    piped, single = start("--appendonly", "yes"), start()
    chance = random.Random(1)
    requests = [random_request(chance) for _ in range(3000)]
    assert piped.client.pipeline(requests) == [single.client(*request) for request in requests]
    for figure in ("keyspace_hits", "keyspace_misses", "total_error_replies"):
        assert piped.client.info()[figure] == single.client.info()[figure]
    piped.crash_and_restart()
    assert contents(piped.client) == contents(single.client)


@pytest.mark.parametrize("key", ["k", "k" * 300], ids=["short", "long"])
def test_a_value_that_changes_size_keeps_its_key_and_deadline(server, key):
    assert server.client("SET", key, "", "PXAT", FAR) == OK
    for size in [*range(40), *range(40, -1, -1)]:
        value = bytes(range(size))
        assert server.client.pipeline([["SET", key, value, "KEEPTTL"], ["GET", key], ["PEXPIRETIME", key],
                                       ["KEYS", "*"]]) == [OK, value, FAR, [key.encode()]]


def test_a_users_rules_apply_to_each_request_once(server):
    assert server.client("ACL", "SETUSER", "some", "on", "nopass", "~mine:*", "+@all") == OK
    client = server.connect()
    assert client("AUTH", "some", "any") == OK
    before, refused, after = client.pipeline([["INCR", "mine:n"], ["INCR", "theirs"], ["INCR", "mine:n"]])
    assert (before, after) == (1, 2) and refused.text.startswith("NOPERM")
    assert server.client("EXISTS", "theirs") == 0
    assert server.client("ACL", "LOG")[0][:2] == [b"count", 1]


def test_a_blocked_client_is_served_before_the_next_request(server):
    waiter = server.connect()
    waiter.send("BLPOP", "q", 0)
    wait_until(lambda: server.client.info()["blocked_clients"] == "1")
    assert server.client.pipeline([["GET", "k"], ["RPUSH", "q", "a"], ["LPOP", "q"]]) == [None, 1, None]
    assert waiter.read() == [b"q", b"a"]


def test_threads_whose_groups_share_shards_lose_no_write(start):
    server = start("--threads", 4, "--appendonly", "yes")

    def count(seed):
        client, chance = server.connect(), random.Random(seed)
        for _ in range(50):
            client.pipeline([[name, key] for key in chance.sample(KEYS, len(KEYS)) for name in ("INCR", "GET")])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(4)))
    server.crash_and_restart()
    assert server.client("MGET", *KEYS) == [b"200"] * len(KEYS)


def regular_client(server):
    """After a few replies, the server waits only for what is new on its socket."""
    client = server.connect()
    assert [client("INCR", "n") for _ in range(3)] == [1, 2, 3]
    return client


def test_a_half_close_that_arrives_with_a_request_is_seen(server):
    client = regular_client(server)
    with server.paused():
        client.send("INCR", "n")
        client.socket.shutdown(socket.SHUT_WR)
    assert client.input.read() == b":4\r\n"


def test_a_reset_that_arrives_with_an_unanswered_request_is_seen(server):
    client = regular_client(server)
    number = client("CLIENT", "ID")
    with server.paused():
        client.send("BLPOP", "q", 0)
        client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.close()
    wait_until(lambda: server.client("CLIENT", "LIST", "ID", number) == b"")


def test_more_than_one_read_takes_is_all_read(server):
    client = regular_client(server)
    assert client("SET", "k", "v" * 4_000_000) == OK  # This widens TCP's window.
    assert client("GET", "n") == b"3"
    with server.paused():
        client.socket.sendall(encode("INCR", "n") + encode("SET", "k", "v" * 66_000))
    assert [client.read(), client.read()] == [4, OK]
