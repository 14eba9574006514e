"""Each limit of docs/operation.md, under a cap on memory and processor time."""
import resource
from concurrent.futures import ThreadPoolExecutor

import pytest

from resp import OK, Error, Status, encode
from servers import BINARY

pytestmark = pytest.mark.skipif("/release/" not in BINARY, reason="sanitizers need all of the address space")

HUGE = 2**62


@pytest.fixture
def capped(start):
    server = start("--threads", 1, "--script-max-memory", "64mb")
    server.client.pipeline([["SADD", "set", "a"], ["HSET", "hash", "f", "v" * 10**5], ["ZADD", "zset", 1, "m"],
                            ["SETRANGE", "text", 10**5, "x"], ["R.SETFULL", "full"],
                            ["R64.SETBIT", "far", HUGE, 1]])
    with open(f"/proc/{server.process.pid}/statm") as statm:
        mapped = int(statm.read().split()[0]) * resource.getpagesize()
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (mapped + 300 * 2**20,) * 2)
    resource.prlimit(server.process.pid, resource.RLIMIT_CPU, (10, 10))
    return server


def with_footer(value):
    crc = 0
    for byte in value + b"\x09\x00":
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ (0x95AC9329AC4BC9B5 if crc & 1 else 0)
    return value + b"\x09\x00" + crc.to_bytes(8, "little")


REFUSED = [
    (["SETRANGE", "k", 2**29, "x"], "proto-max-bulk-len"),
    (["SETBIT", "k", 2**32, 1], "out of range"),
    (["LCS", "text", "text"], "proto-max-bulk-len"),
    (["SRANDMEMBER", "set", -10**9], "512 MB"),
    (["HRANDFIELD", "hash", -10**9, "WITHVALUES"], "512 MB"),
    (["ZRANDMEMBER", "zset", -10**9], "512 MB"),
    (["MGET", *["text"] * 6000], "512 MB"),
    (["HMGET", "hash", *"f" * 6000], "512 MB"),
    (["R.GETINTARRAY", "full"], "512 MB"),
    (["R.GETBITARRAY", "full"], "512 MB"),
    (["R.EXPORT", "full", "TEXT"], "512 MB"),
    (["R64.EXPORT", "far", "BITMAP"], "512 MB"),
    (["R.QUERY", "k1", 1, "full"], "512 MB"),
    (["R64.SETFULL", "k"], "2^24"),
    (["R64.SETRANGE", "k", 0, HUGE], "2^24"),
    (["R64.FLIPRANGE", "k", 0, HUGE], "2^24"),
    (["R64.BITOP", "NOT", "k", "far"], "2^24"),
    (["R.STORE", "k", f"range(0, {HUGE})", 0], "2^24"),
    (["R.COUNT", "k1" + " " * 2**16, 1, "full"], "64 KB"),
    (["R.COUNT", "(" * 65 + "k1" + ")" * 65, 1, "full"], "64"),
    (["R.COUNT", "or(" + ",".join(["k1..k2000"] * 600) + ")", 2000, *range(2000)], "1048576 keys"),
    (["R.CROSS", "k1..k3000", "k1..k3000", 3000, *range(3000)], "cells"),
    (["R.IMPORT", "k", "PORTABLE", b"\x3a\x30\0\0\xff\xff\0\0"], "truncated"),
    (["RESTORE", "k", 0, with_footer(b"\x02\x81" + HUGE.to_bytes(8, "big"))], "Bad data format"),
    (["RESTORE", "k", 0, with_footer(b"\x00\xc3\x01\x80\x7f\xff\xff\xffx")], "Bad data format"),
    (["EVAL", "return string.rep('x', 1e9)", 0], "not enough memory"),
]


def test_small_requests_for_huge_work_are_refused_and_change_nothing(capped):
    for request, limit in REFUSED:
        reply = capped.client(*request)
        assert isinstance(reply, Error) and limit in reply.text, request[:3]
    assert capped.client("DBSIZE") == 6


def test_other_such_requests_are_bounded(capped):
    client = capped.client
    assert client("SET", "a" * 3000, 1) == OK and client("KEYS", "a*" * 1000 + "b") == []
    assert client("R.RANGEINTARRAY", "full", 2**32 - 1, 2**32 - 1) == [2**32 - 1]
    assert client("R.QUERY", f"range(5, {HUGE})", 0, "LIMIT", 1) == [5]
    assert client("SPOP", "set", HUGE) == [b"a"] and client("SCAN", 0, "COUNT", HUGE)[0] == b"0"


@pytest.mark.parametrize("sent", [b"*1\r\n$536870913\r\n", b"a" * 2**16])
def test_an_oversized_request_is_refused_at_once(capped, sent):
    capped.client.socket.sendall(sent)
    assert capped.client.read().text.startswith("ERR Protocol error")


def test_waiting_input_is_limited(capped):
    assert capped.client("CONFIG", "SET", "client-query-buffer-limit", "1mb") == OK
    client = capped.connect()
    with pytest.raises(ConnectionError):
        client.pipeline([["MULTI"]] + [["SET", "k", "v" * 10**5]] * 100)
    assert capped.client.info()["client_query_buffer_limit_disconnections"] == "1"


def test_running_out_of_descriptors_refuses_clients_and_harms_nothing(server):
    resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    clients = [server.connect() for _ in range(100)]
    assert clients[-1].read() == Error("ERR max number of clients reached")
    clients[0].socket.sendall(encode("PING"))
    assert clients[0].read() == Status("PONG")
    assert server.client.pipeline([["SET", "k", 1], ["SAVE"], ["SET", "k", 2]]) == [OK] * 3


def transaction(*requests):
    return [["MULTI"], *requests, ["EXEC"]]


GREEDY = {
    "stores": [["SUNIONSTORE", "out", "members"]] * 60,
    "ranges": transaction(*[["LRANGE", "list", 0, -1]] * 100),
    "history": [["XREADGROUP", "GROUP", "g", "c", "STREAMS", *["stream"] * 3000, *[0] * 3000]],
    "exports": transaction(*[["R.EXPORT", "ids", "BITMAP"]] * 20),
    "chunks": transaction(*(["R64.SETRANGE", n, 0, 8 * 10**10] for n in range(40))),
    "members": [["SRANDMEMBER", "members", -40 * 10**6]],
    "query": [["R.QUERY", f"range(0, {10**12})", 0]],
    "grid": [["R.CROSS", "k1..k1000", "k1..k1000", 1000, *["ids"] * 1000]],
    "pins": [["SETBIT", "text", 7, 1], ["R.COUNT", "k1 ^ range(0, 9999)", 1, "text"], ["SETBIT", "text", 7, 0]] * 10,
}


@pytest.mark.parametrize("name", GREEDY)
def test_greedy_clients_on_many_threads_stay_under_a_cap(start, name):
    server = start("--threads", 16, "--maxmemory", "100mb", "--appendonly", "no", "--save", "")
    server.client.pipeline([
        ["SADD", "members", *(f"member:{n}" for n in range(50_000))], ["RPUSH", "list", *["v" * 10**4] * 1000],
        ["XADD", "stream", "*", "f", "v" * 10**6], ["XGROUP", "CREATE", "stream", "g", 0],
        ["XREADGROUP", "GROUP", "g", "c", "STREAMS", "stream", ">"], ["R.SETBIT", "ids", 3 * 10**8, 1],
        ["SET", "text", "U" * 16 * 10**6]])
    clients = [server.connect() for _ in range(1 if GREEDY[name][0] == ["MULTI"] else 8)]
    with ThreadPoolExecutor(len(clients)) as pool:
        replies = list(pool.map(lambda client: client.pipeline(GREEDY[name])[-1], clients))
    assert all("work-memory" in reply.text or "512 MB" in reply.text for reply in replies if isinstance(reply, Error))
    with open(f"/proc/{server.process.pid}/status") as status:
        assert int(status.read().split("VmHWM:")[1].split()[0]) < 250 * 1024
