"""CPU time for each request and memory for each item, beside Redis and Valkey."""
import statistics
import subprocess
import time
from typing import Callable, Iterator

from harness import PEERS, SERVERS, Request, Server, print_table, progress, running

MILLION = 1_000_000

# What roarkv is sent, and what the peers are sent if that differs.
KEY_WORK = [("SET key:__rand_int__ xxx", ""), ("GET key:__rand_int__", ""), ("SETBIT key:__rand_int__ 100 1", ""),
            ("R.SETBIT key:__rand_int__ 100 1", "SETBIT key:__rand_int__ 100 1")]
COLLECTION_WORK = [(request, "") for request in (
    "HSET hash field:__rand_int__ xxx", "SADD set member:__rand_int__", "ZADD zset __rand_int__ member:__rand_int__",
    "LPUSH list xxx", "XADD stream * field xxx")]


def send(server: Server, request: str, count: int, depth: int) -> None:
    subprocess.run([str(PEERS / "redis-server/bin/redis-benchmark"), "-p", str(server.port), "-c", "50",
                    "-P", str(depth), "-r", str(MILLION), "-n", str(count), *request.split()],
                   check=True, stdout=subprocess.DEVNULL)


def microseconds(name: str, request: str, depth: int) -> float:
    count = 100_000 if depth == 1 else MILLION if request.startswith(("LPUSH", "XADD")) else 2 * MILLION
    with running(name) as server:
        if "key:" in request:
            send(server, "SET key:__rand_int__ xxx" if request.startswith("GET") else request, 2 * MILLION, 64)
        before = server.cpu_seconds()
        send(server, request, count, depth)
        return (server.cpu_seconds() - before) / count * MILLION


def requests() -> None:
    rows = []
    for work, depth in ((KEY_WORK, 64), (KEY_WORK, 1), (COLLECTION_WORK, 64)):
        for ours, theirs in work:
            progress(f"{ours} at depth {depth}")
            rounds = [[microseconds(name, ours if name == "roarkv" else theirs or ours, depth) for name in SERVERS]
                      for _ in range(3)]
            costs = [statistics.median(column) for column in zip(*rounds)]
            rows.append([ours.split()[0], str(depth), *(f"{cost:.2f}" for cost in costs),
                         f"{min(costs[1:]) / costs[0]:.2f}x"])
    print_table(["µs of CPU a request", "Depth", *SERVERS, "Faster by"], rows)


def small(make: Callable[[str, int], Request]) -> Iterator[Request]:
    return (make(f"key:{n // 10}", n) for n in range(MILLION))


def large(make: Callable[[str, int], Request]) -> Iterator[Request]:
    return (make("key", n * 7919 % MILLION) for n in range(MILLION))


MEMBERS: dict[str, Callable[[str, int], Request]] = {
    "hash": lambda key, n: ("HSET", key, f"field:{n}", f"value:{n}"),
    "set": lambda key, n: ("SADD", key, f"member:{n}"),
    "sorted set": lambda key, n: ("ZADD", key, n, f"member:{n}"),
    "list": lambda key, n: ("RPUSH", key, f"element:{n}"),
    "stream": lambda key, n: ("XADD", key, "*", "field", f"value:{n}"),
}


def memory() -> None:
    loads: dict[str, Iterator[Request]] = {
        "Keys `0`..`999999` = `true`": (("SET", n, "true") for n in range(MILLION)),
        "16-byte keys and values with a TTL": (("SET", f"{n:k>16}", f"{n:v>16}", "EX", 3600) for n in range(MILLION)),
        **{f"Members, ten to a {kind}": small(make) for kind, make in MEMBERS.items()},
        **{f"Members of one {kind}": large(make) for kind, make in MEMBERS.items()}}
    rows = []
    for title, load in loads.items():
        progress(title)
        items = list(load)
        sizes = []
        for name in SERVERS:
            with running(name) as server:
                before = server.resident_bytes()
                server.load(items)
                time.sleep(2)
                sizes.append((server.resident_bytes() - before) / MILLION)
        rows.append([title, *(f"{size:.1f}" for size in sizes), f"{sizes[0] / min(sizes[1:]):.2f}x"])
    print_table(["Resident bytes each, of 1M", *SERVERS, "Of the leaner peer"], rows)

    with running("roarkv") as server:
        server.load((command, command, n, 1) for command in ("R.SETBIT", "SETBIT") for n in range(MILLION))
        print_table(["Ids 0..999,999, one by one", "MEMORY USAGE"],
                    [[command, str(server("MEMORY", "USAGE", command))] for command in ("R.SETBIT", "SETBIT")])
