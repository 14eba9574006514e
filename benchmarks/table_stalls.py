"""What long work on a table costs everyone else: memory while it runs, and a writer's wait."""
import concurrent.futures
import itertools
import random
import socket
import statistics
import time
from datetime import date, datetime, timezone
from pathlib import Path
from typing import Callable

import redis

from bystanders import drain, snapshot
from harness import MILLION, Server, median_seconds, print_table, progress
from operation import peak_bytes
from sql_peers import Peer, cpu_seconds
from table_data import DAY, DAYS, START, day
from table_queries import QUESTIONS

REPEATS = 3


def group_memory(server: Server, duckdb: Peer) -> None:
    rows = []
    for title, fields, columns in (("250 × 500 values", ["brand", "town"], "brand, town"),
                                   ("a field with a value for each row", ["code"], "id")):
        progress(title)
        time.sleep(3)  # The allocator gives back what is free, which would hide the growth.
        Path(f"/proc/{server.process.pid}/clear_refs").write_text("5")  # Resets the peak.
        before, cpu = server.resident_bytes(), cpu_seconds(server.process)
        _, *lines = server("RT.GROUP", "products", "all()", *(word for name in fields for word in ("BY", name)),
                           "TOP", 1000)
        rows.append([f"The 1,000 largest groups of {title}", f"{(cpu_seconds(server.process) - cpu) * 1000:.0f}",
                     f"{(peak_bytes(server) - before) / MILLION:.1f}"])
        due = duckdb(f"SELECT {columns}, count(*) AS size FROM products GROUP BY {columns} "
                     f"ORDER BY size DESC, {', '.join(f'{name}::VARCHAR' for name in columns.split(', '))} LIMIT 1000")
        if [[*(value[1:].decode() for value in values), str(size)] for *values, size in lines] != due:
            raise RuntimeError(f"DuckDB has other groups of {title}")
    print_table(["`RT.GROUP`", "ms of CPU", "MB more at the peak"], rows)


def longest_write(server: Server, work: Callable[[], object]) -> float:
    """In ms, of a writer that adds an event to the last day about every half millisecond while the work goes on."""
    writer = redis.Redis("127.0.0.1", server.port)
    identities = [line[0] for line in writer.execute_command("RT.QUERY", "people", "age == 80", "LIMIT", 5000)[1:]]
    longest = 0.0
    with concurrent.futures.ThreadPoolExecutor() as pool:
        working = pool.submit(work)
        while not working.done():
            request = "RT.TRACK", "people", random.choice(identities), "login", START + DAYS * DAY - 1
            longest = max(longest, median_seconds(lambda: writer.execute_command(*request), 1))
            time.sleep(0.0005)
        working.result()
    return longest * 1000


def longest_insertion(server: Server, people: int) -> float:
    """In ms, of pipelines of 50 new rows, from an empty table on."""
    server("RT.CREATE", "growing")
    longest = 0.0
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        for _ in range(people // 50):
            batch = b"".join(b"RT.SET growing %032x\r\n" % random.getrandbits(128) for _ in range(50))
            began = time.perf_counter()
            link.sendall(batch)
            replies = link.recv(4 * 50, socket.MSG_WAITALL)
            longest = max(longest, time.perf_counter() - began)
            if replies != b":1\r\n" * 50:
                raise RuntimeError("a new id was taken for an old one")
    server("DEL", "growing")
    return longest * 1000


def stalls(server: Server, people: int) -> None:
    def ask() -> None:
        drain(server, [request for question in QUESTIONS for request in question.requests] * 3)

    first_days = itertools.count(20, 20)

    def drop() -> None:
        kept = datetime.now(timezone.utc).date() - date.fromisoformat(day(next(first_days)))
        server("RT.ALTER", "people", "KEEP", kept.days + 1)
        time.sleep(1)

    progress("stalls")
    found = {title: [longest_write(server, work) for _ in range(REPEATS)] for title, work in (
        ("Nothing, for a second", lambda: time.sleep(1)), ("Each of the questions", ask),
        ("A snapshot", snapshot(server)), ("`KEEP`, as it drops 20 days", drop))}
    found["The dictionary's growth"] = [longest_insertion(server, people) for _ in range(REPEATS)]
    print_table(["A writer's longest wait in ms, beside", f"Median of {REPEATS}", "Worst"],
                [[title, f"{statistics.median(waits):.1f}", f"{max(waits):.1f}"] for title, waits in found.items()])
