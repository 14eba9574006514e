"""SET's comparisons, DELEX, DELIFEQ, DIGEST, MSETEX and INCREX. The replies are Redis 8.8's and Valkey 9.1's."""
import shlex

from keyspace import describe
from primaries import mock_primary
from resp import OK, Error, Typed, encode
from servers import wait_until

SYNTAX = Error("ERR syntax error")
WRONG_TYPE = Error("WRONGTYPE Operation against a key holding the wrong kind of value")
DIGEST = "aceee8f5de193e29"  # Of "w".


def check(server, *cases):
    """Each case is a request, its reply and its notifications. The log must then give the same data."""
    client, listener = server.client, server.connect()
    assert client("CONFIG", "SET", "notify-keyspace-events", "AEn") == OK and listener("PSUBSCRIBE", "*")
    for request, reply, events in cases:
        assert client(*shlex.split(request)) == reply, request
        client("PUBLISH", "end", "")
        channels = iter(lambda: listener.read()[2].decode(), "end")
        assert " ".join(channel.split(":")[1] for channel in channels) == events, request
    before = describe(server)
    server.crash_and_restart()
    assert describe(server) == before


def test_set_and_delete_compare_values_and_digests(server):
    check(server,
          ("SET k v IFEQ x", None, ""), ("SET k v IFDEQ short", None, ""), ("SET k v IFNE x", OK, "new set"),
          ("SET k w IFEQ v GET EX 100", b"v", "set expire"), ("SET k x IFEQ v GET", b"w", ""),
          ("DIGEST k", DIGEST.encode(), ""), ("DIGEST missing", None, ""), (f"SET k x IFDNE {DIGEST}", None, ""),
          (f"SET k w IFDEQ {DIGEST.upper()} KEEPTTL", OK, "set"), ("SET k w IFEQ x IFEQ w XX KEEPTTL", OK, "set"),
          ("SET k w IFDNE short", Error("ERR must be exactly 16 hexadecimal characters"), ""),
          ("SET k w XX IFEQ w", SYNTAX, ""), ("SET k w IFEQ w IFNE x", SYNTAX, ""), ("SET k w IFEQ", SYNTAX, ""),
          ("RPUSH list a", 1, "new rpush"), ("SET list v IFNE a", WRONG_TYPE, ""), ("DELIFEQ list a", WRONG_TYPE, ""),
          ("DELEX list IFEQ a", Error("ERR Key should be of string type if conditions are specified"), ""),
          ("DELEX k IF a", Error("ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE"), ""),
          ("DELEX k IFEQ", Error("ERR wrong number of arguments for 'delex' command"), ""),
          ("DELEX missing IFNE a", 0, ""), ("DELEX k IFNE w", 0, ""), ("DELIFEQ k v", 0, ""), ("DELEX list", 1, "del"),
          ("MSET a w b w", OK, "new set new set"), (f"DELEX a IFDEQ {DIGEST}", 1, "del"), ("DELIFEQ b w", 1, "del"))


def test_msetex_stores_all_or_none(server):
    check(server,
          ("MSETEX 1 a 1 NX", 1, "new set"), ("MSETEX 2 a 2 b 2 NX", 0, ""), ("MSETEX 2 a 2 b 2 XX", 0, ""),
          ("MSETEX 2 a 3 b 3 EX 100", 1, "expire set new expire set"), ("MSETEX 1 a 4 XX KEEPTTL", 1, "set"),
          ("MSETEX 1 b 5", 1, "set"), ("MGET a b", [b"4", b"5"], ""), ("EXPIRE a 50 NX", 0, ""), ("TTL b", -1, ""),
          ("MSETEX 0 a b", Error("ERR invalid numkeys value"), ""), ("MSETEX 1 a b GET", SYNTAX, ""),
          ("MSETEX 2 a b", Error("ERR wrong number of key-value pairs"), ""), ("MSETEX 1 a b EX 1 PX 1", SYNTAX, ""),
          ("MSETEX 1 a b EX 0", Error("ERR invalid expire time in 'msetex' command"), ""),
          ("COMMAND GETKEYS MSETEX 2 a 1 b 2 EX 5", [b"a", b"b"], ""))


def test_increx_keeps_within_its_bounds(server):
    check(server,
          ("INCREX n", [1, 1], "new incrby"), ("INCREX n BYINT 5 EX 100", [6, 5], "incrby expire"),
          ("INCREX n EX 200 ENX", [7, 1], "incrby"), ("INCREX n UBOUND 3 PERSIST", [7, 0], ""),
          ("INCREX n UBOUND 3 SATURATE PERSIST", [3, -4], "incrby persist"), ("INCREX m UBOUND 0", [0, 0], ""),
          (f"INCREX n BYINT {2**63 - 1}", [3, 0], ""),
          (f"INCREX n BYINT {2**63 - 1} SATURATE PX 90000 ENX", [2**63 - 1, 2**63 - 4], "incrby expire"),
          (f"INCREX n UBOUND {-2**63} SATURATE", Error("ERR applied increment would overflow"), ""),
          ("INCREX n LBOUND 2 UBOUND 1", Error("ERR LBOUND can't be greater than UBOUND"), ""),
          ("INCREX n UBOUND 1.5", Error("ERR UBOUND is not an integer or out of range"), ""),
          ("INCREX n ENX", Error("ERR ENX flag requires an expiration"), ""), ("INCREX n EX 1 EX 1", SYNTAX, ""),
          ("INCREX f BYFLOAT 1.5", [b"1.5", b"1.5"], "new incrbyfloat"),
          ("INCREX f BYFLOAT 0.5 UBOUND 1.75 SATURATE", [b"1.75", b"0.25"], "incrbyfloat"),
          ("INCREX f", Error("ERR value is not an integer or out of range"), ""),
          ("INCREX f BYFLOAT inf", Error("ERR BYFLOAT increment cannot be Infinity"), ""),
          ("INCREX g", [1, 1], "new incrby"), ("INCREX g EXAT 1", [2, 1], "del"))
    server.client("HELLO", 3)
    assert server.client("INCREX", "f", "BYFLOAT", 1) == [Typed(",", "2.75"), Typed(",", "1")]


def test_a_replica_takes_the_forms_that_redis_and_valkey_pass_on(start):
    stream = ["set a 1 ifne x", "set a w ifeq 1 keepttl", f"set a 2 ifdeq {DIGEST}", "set gone 1", "delex gone",
              "msetex 1 b 3 nx PXAT 4200000000000", "msetex 1 c 4 ex 100 PXAT 4200000000000"]
    with mock_primary(b"".join(encode(*line.split()) for line in stream)) as port:
        client = start("--replicaof", "127.0.0.1", port).client
        wait_until(lambda: client("EXISTS", "c") == 1)
        assert client("MGET", "a", "gone", "b", "c") == [b"2", None, b"3", b"4"]
        assert client("EXPIRETIME", "b") == client("EXPIRETIME", "c") == 4_200_000_000
