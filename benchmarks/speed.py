"""CPU time, throughput and latency of ordinary requests, beside Redis and Valkey."""
import contextlib
import os
import random
import socket
import statistics
import subprocess
import tempfile
import time
from typing import Callable, Iterator, Sequence

from chart import draw_ratios
from harness import (BUILD, LOAD_CORE, MILLION, ROOT, SERVER_CORE, SERVERS, Server, build, encode, median_seconds,
                     print_table, progress, running, spread)

ROUNDS = 5
SET, GET, SETBIT = "SET key:__rand_int__ xxx", "GET key:__rand_int__", "SETBIT key:__rand_int__ OFFSET 1"
KEY_WORK = [SET, GET, SETBIT, "R." + SETBIT]
COLLECTION_WORK = ["HSET hash field:__rand_int__ xxx", "SADD set member:__rand_int__",
                   "ZADD zset __rand_int__ member:__rand_int__", "LPUSH list xxx", "XADD stream * field xxx"]
LOGGED = ["--appendonly", "yes", "--auto-aof-rewrite-percentage", "0"]

Rounds = list[list[float]]  # A figure for each server, in each round.


@contextlib.contextmanager
def all_running(options: Sequence[str] = ()) -> Iterator[list[Server]]:
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(running(name, options=options)) for name in SERVERS]


def for_server(request: str, server: Server) -> str:
    """The peers have no Roaring. Each run sets another bit, since setting one twice changes nothing."""
    request = request.replace("OFFSET", str(100 - server.runs))
    return request if server.name == "roarkv" else request.removeprefix("R.")


def key_costs(request: str, depths: Sequence[int], options: Sequence[str] = ()) -> list[Rounds]:
    with all_running(options) as servers:
        for server in servers:
            server.send(for_server(SET if request == GET else request, server), 3 * MILLION)
        return [[[server.microseconds(for_server(request, server), 30_000 if depth == 1 else MILLION, depth)
                  for server in servers] for _ in range(ROUNDS)] for depth in depths]


def collection_costs(request: str) -> Rounds:
    with all_running() as servers:
        def afresh(server: Server) -> float:
            cost = server.microseconds(request, MILLION)
            server("FLUSHALL")
            return cost
        return [[afresh(server) for server in servers] for _ in range(3)]


def advantages(rounds: Rounds) -> list[float]:
    """For figures of which less is better."""
    return [min(theirs) / ours for ours, *theirs in rounds]


def print_costs(unit: str, costs: dict[str, Rounds]) -> None:
    print_table([unit, *SERVERS, "Ahead of the better peer by"],
                [[title, *(f"{statistics.median(column):.2f}" for column in zip(*rounds)), spread(advantages(rounds))]
                 for title, rounds in costs.items()])


def requests() -> None:
    deep, logged, shallow = {}, {}, {}
    for request in KEY_WORK:
        progress(request)
        name = request.split()[0]
        deep[name], shallow[f"{name}, depth 1"] = key_costs(request, [64, 1])
        if request != GET:
            logged[f"{name}, with the log"] = key_costs(request, [64], LOGGED)[0]
    for request in COLLECTION_WORK:
        progress(request)
        deep[request.split()[0]] = collection_costs(request)
    costs = deep | logged | shallow
    print_costs("µs of CPU a request", costs)
    draw_ratios(ROOT / "docs/requests.svg", "Requests for each second of CPU, against the faster of Redis and Valkey",
                {title: advantages(rounds) for title, rounds in costs.items()})


def interleaved(measure: Callable[[Server], float], options: Sequence[str] = ()) -> Rounds:
    with all_running(options) as servers:
        return [[measure(server) for server in servers] for _ in range(ROUNDS)]


def p999_while_growing(server: Server, keys: int) -> float:
    """In milliseconds, of the pipelines of 64 SETs that add the keys."""
    waits = []
    request = encode(["SET", "key:" + "0" * 12, "xxx"]).replace(b"0" * 12, b"%012d")
    with socket.create_connection(("127.0.0.1", server.port)) as client, client.makefile("rb") as replies:
        for first in range(0, keys, 64):
            pipeline = request * 64 % tuple(range(first, first + 64))
            began = time.perf_counter()
            client.sendall(pipeline)
            replies.read(64 * len("+OK\r\n"))
            waits.append(time.perf_counter() - began)
    return 1000 * sorted(waits)[len(waits) * 999 // 1000]


def latency() -> None:
    progress("appendfsync always")
    synced = interleaved(lambda server: 1e6 / server.send(SET, 30_000, depth=1)["rps"],
                         [*LOGGED, "--appendfsync", "always"])
    progress("growth to 10M keys")
    with all_running() as servers:
        growth = [[p999_while_growing(server, 10 * MILLION) for server in servers]]
        large = [[server.microseconds(GET, MILLION, keys=10 * MILLION) for server in servers] for _ in range(ROUNDS)]
    print_costs("", {"`appendfsync always`, depth 1: µs of time a SET": synced,
                     "p99.9 of 64 SETs while the keyspace grows to 10M keys, ms": growth,
                     "GET among 10M keys: µs of CPU": large})


def strings() -> None:
    size = 12_500_000
    work: list[Sequence[object]] = [("BITCOUNT", "a"), ("BITPOS", "zeros", 1), ("BITOP", "AND", "c", "a", "b")]
    with all_running() as servers:
        for server in servers:
            server("MSET", "a", random.randbytes(size), "b", random.randbytes(size), "zeros", bytes(size))
        print_costs("ms, on 12.5 MB strings", {
            str(request[0]): [[1000 * median_seconds(lambda: server(*request), 15) for server in servers]
                              for _ in range(ROUNDS)] for request in work})


def threads() -> None:
    build("roarkv-threads-benchmark")
    rows = []
    for title, logs, keys in (("1M keys", "no", MILLION), ("1M keys, with the log", "yes", MILLION),
                              ("One key", "no", 1)):
        progress(f"threads: {title}")
        with tempfile.TemporaryDirectory() as folder:
            output = subprocess.check_output(
                [BUILD / "roarkv-threads-benchmark", folder, logs, str(keys)], text=True,
                preexec_fn=lambda: os.sched_setaffinity(0, {SERVER_CORE, LOAD_CORE}))
        rounds = [[float(word) for word in line.split()] for line in output.splitlines()]
        rows.append([title, *(f"{statistics.median(column) / MILLION:.2f}" for column in zip(*rounds)),
                     spread([two / one for one, two in rounds])])
    print_table(["Million SETs a second, in process", "One thread", "Two threads", "Gain"], rows)
