"""Memory for each key and member, beside Redis and Valkey."""
import random
import time
import uuid
from typing import Callable, Iterator

from harness import MILLION, SERVERS, Request, print_table, progress, running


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


def unlike_members() -> dict[str, Iterator[Request]]:
    """A small hash or set stores what its members begin with once. These begin with nothing in common."""
    chance = random.Random(1)
    names = ["id", "name", "email", "city", "plan", "created", "visits", "status", "token", "referrer"]
    return {
        "Named fields with random values, ten to a hash":
            small(lambda key, n: ("HSET", key, names[n % 10], chance.randbytes(6).hex())),
        "Random UUIDs, ten to a set": small(lambda key, _: ("SADD", key, uuid.UUID(bytes=chance.randbytes(16))))}


def memory() -> None:
    loads: dict[str, Iterator[Request]] = {
        "Keys `0`..`999999` = `true`": (("SET", n, "true") for n in range(MILLION)),
        "16-byte keys and values with a TTL": (("SET", f"{n:k>16}", f"{n:v>16}", "EX", 3600) for n in range(MILLION)),
        **{f"Members, ten to a {kind}": small(make) for kind, make in MEMBERS.items()},
        **unlike_members(),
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
