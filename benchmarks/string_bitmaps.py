"""Plain SETBIT beside Redis: sparse and dense strings, and a million small ones."""
import random
import time
from typing import Iterator

from harness import MILLION, Request, Server, print_table, progress, running

DENSE_BITS = 100_000_000


def cpu_microseconds(server: Server, request: Request, repeats: int) -> float:
    before = server.cpu_seconds()
    for _ in range(repeats):
        server(*request)
    return (server.cpu_seconds() - before) / repeats * MILLION


def resident_megabytes(server: Server, before: int) -> float:
    time.sleep(2)
    return (server.resident_bytes() - before) / MILLION


def sparse(server: Server) -> dict[str, float]:
    chance = random.Random(1)
    before = server.resident_bytes()
    server.load(("SETBIT", key, chance.randrange(4 * 10**9), 1) for key in "ab" for _ in range(20_000))
    server("BITOP", "OR", "c", "a", "b")
    return {"Sparse: resident MB": resident_megabytes(server, before),
            "Sparse: `BITCOUNT`, µs": cpu_microseconds(server, ("BITCOUNT", "a"), 10),
            **{f"Sparse: `BITOP {operation}`, µs": cpu_microseconds(server, ("BITOP", operation, "c", "a", "b"), 10)
               for operation in ("AND", "OR")}}


def dense(server: Server, title: str, is_padded_first: bool) -> dict[str, float]:
    """A string that is first padded with zeros goes through chunks, as one that SETBIT fills does."""
    chance = random.Random(1)
    for key in "ab":
        if is_padded_first:
            server("SETBIT", key, DENSE_BITS - 1, 0)
        server("SETRANGE", key, 0, chance.randbytes(DENSE_BITS // 8))
        server.load(("SETBIT", key, offset, 1) for offset in range(100))
    figures = {"`MEMORY USAGE`, MB": server("MEMORY", "USAGE", "a") / MILLION,
               "`BITCOUNT`, µs": cpu_microseconds(server, ("BITCOUNT", "a"), 50),
               "`BITOP AND`, µs": cpu_microseconds(server, ("BITOP", "AND", "c", "a", "b"), 50),
               "`GET`, µs": cpu_microseconds(server, ("GET", "a"), 20)}
    writes = [("SETBIT", "a", chance.randrange(DENSE_BITS), chance.randrange(2)) for _ in range(MILLION)]
    start = server.cpu_seconds()
    server.load(writes)
    figures["`SETBIT`, µs"] = server.cpu_seconds() - start
    return {f"{title}: {name}": figure for name, figure in figures.items()}


def calendars(server: Server, as_roaring: bool) -> float:
    def requests() -> Iterator[Request]:
        chance = random.Random(1)
        for user in range(MILLION):
            days = (chance.getrandbits(365) << 3).to_bytes(46, "big")
            yield ("R.IMPORT", f"user:{user}", "BITMAP", days) if as_roaring else ("SET", f"user:{user}", days)

    before = server.resident_bytes()
    server.load(requests())
    return resident_megabytes(server, before)


def measure(name: str) -> dict[str, float]:
    progress(f"string bitmaps on {name}")
    figures: dict[str, float] = {}
    with running(name) as server:
        figures |= sparse(server)
    for title, is_padded_first in (("Dense, written whole", False), ("Dense, filled in", True)):
        with running(name) as server:
            figures |= dense(server, title, is_padded_first)
    with running(name) as server:
        figures["Calendars as strings: resident MB"] = as_strings = calendars(server, False)
    with running(name) as server:
        figures["Calendars as Roaring keys: resident MB"] = calendars(server, True) if name == "roarkv" else as_strings
    return figures


def string_bitmaps() -> None:
    ours, theirs = measure("roarkv"), measure("Redis 8.8")
    print_table(["String bitmaps", "roarkv", "Redis 8.8", "Ahead by"],
                [[title, f"{figure:,.2f}", f"{theirs[title]:,.2f}", f"{theirs[title] / figure:,.1f}x"]
                 for title, figure in ours.items()])
