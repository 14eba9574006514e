"""Loads the generated data into roarkv, and measures what that costs in CPU and memory."""
import statistics
import subprocess
import time
from pathlib import Path
from typing import Iterator

from bystanders import BOTH_CORES
from harness import MILLION, Server, print_table, progress, running, spread
from speed import LOGGED
from sql_peers import Peer, cpu_seconds
from table_data import DAYS, EVENT_NAMES, FACETS, PURCHASE, START, day, money, requests_file, tag, track, words

EVENTS = [word for name in EVENT_NAMES for word in ("EVENT", name)]
PROPERTIES = ["PROPERTY", "amount", "DECIMAL", 2, "PROPERTY", "plan", "TAG"]
AUDIENCE = f"country == 'v0' & age >= 30 & did(purchase, {day(DAYS - 30)}, {day(DAYS - 1)})"
SLICES = 10


class Feed:
    """Has DuckDB write requests to a file, and sends that in one pipeline."""

    def __init__(self, duckdb: Peer, folder: Path) -> None:
        self.duckdb = duckdb
        self.path = folder / "requests"
        self.people = self.number("SELECT count(*) FROM people")
        self.events = self.number("SELECT count(*) FROM events")

    def number(self, sql: str) -> int:
        return int(self.duckdb(sql)[0][0])

    def slices(self) -> Iterator[str]:
        """Of the events in order of time."""
        for number in range(SLICES):
            yield (f"(FROM events WHERE rowid >= {self.events * number // SLICES} "
                   f"AND rowid < {self.events * (number + 1) // SLICES}) JOIN people USING (id) ORDER BY time")

    def send(self, server: Server, request: str, source: str) -> tuple[float, float]:
        """Returns the microseconds of the server's CPU and of time, for each request."""
        self.duckdb(requests_file(str(self.path), request, source))
        cpu, wall = cpu_seconds(server.process), time.perf_counter()
        with self.path.open() as requests:
            report = subprocess.check_output(["redis-cli", "-p", str(server.port), "--pipe"], stdin=requests)
        each = MILLION / int(report.split()[-1])
        return (cpu_seconds(server.process) - cpu) * each, (time.perf_counter() - wall) * each


def sizes(server: Server) -> tuple[int, int]:
    """Allocated and resident, once the server has had time to pack and to give back."""
    time.sleep(3)
    return int(server.client.info("memory")["used_memory"]), server.resident_bytes()


def growth(title: str, before: tuple[int, int], after: tuple[int, int], count: int, target: object) -> list[str]:
    return [title, *(f"{(late - early) / count:.2f}" for early, late in zip(before, after)), str(target)]


def against(title: str, rounds: list[tuple[tuple[float, float], ...]], target: int) -> list[str]:
    return [title, *("{:.2f} ({:.2f})".format(*map(statistics.median, zip(*side))) for side in zip(*rounds)),
            spread([ours[0] / plain[0] for ours, plain in rounds]), f"{target}x"]


def check_matches(server: Server, feed: Feed) -> None:
    sample = feed.duckdb(f"""
        SELECT uuid, (country = 0 AND age >= 30
                      AND id IN (SELECT id FROM events WHERE name = {PURCHASE} AND day >= {DAYS - 30}))::INT
        FROM people ORDER BY uuid LIMIT 5000""")
    if any(server("RT.MATCH", "people", uuid, AUDIENCE) != int(due) for uuid, due in sample):
        raise RuntimeError("DuckDB has another answer than RT.MATCH")


def bits_only(feed: Feed) -> list[str]:
    with running("roarkv") as server:
        before = sizes(server)
        server("RT.CREATE", "bits", "IDS", "INT", "DETAIL", 0, *PROPERTIES, *EVENTS)
        for source in feed.slices():
            feed.send(server, track("bits", "=id"), source)
        after = sizes(server)
        portable = 0
        for name in EVENT_NAMES:
            for number in range(DAYS):
                server("RT.STORE", "day", "bits", f"did({name}, {day(number)}, {day(number)})")
                server("R.OPTIMIZE", "day")
                portable += len(server("R.EXPORT", "day", "PORTABLE"))
    return growth(f"`DETAIL 0` and `IDS INT`, for each of the portable bitmaps' {portable / MILLION:.1f}M bytes",
                  before, after, portable, 1.2)


def load(server: Server, feed: Feed) -> None:
    """The plain keys go to a server of their own, in turns with the events."""
    progress("loading")
    feed.duckdb.use(BOTH_CORES)
    server("RT.CREATE", "people", "FIELD", "country", "TAG", "FIELD", "age", "INT", *PROPERTIES, *EVENTS)
    empty = sizes(server)
    feed.send(server, words("RT.SET", "people", "=uuid"), "people")
    with_rows = sizes(server)
    feed.send(server, words("RT.SET", "people", "=uuid", *tag("country"), "age", "=age"), "people")
    with_fields = sizes(server)
    with running("roarkv", options=[*LOGGED, "--threads", "1"]) as plain:
        feed.send(plain, words("SET", "=uuid", str(START)), "people")
        writes: list[tuple[tuple[float, float], ...]] = [
            (feed.send(server, track("people", "=uuid"), source),
             feed.send(plain, words("SET", "=uuid", f"=time + {START}"), f"{source} LIMIT {MILLION}"))
            for source in feed.slices()]
        with_events = sizes(server)
        check_matches(server, feed)
        anyone = "people ORDER BY hash(id) LIMIT 300000"
        match = words("RT.MATCH", "people", "=uuid", AUDIENCE.replace("'", "''"))
        reads: list[tuple[tuple[float, float], ...]] = [
            (feed.send(server, match, anyone), feed.send(plain, words("GET", "=uuid"), anyone)) for _ in range(5)]
    print_table(["µs of CPU (and of time) a request", "Table", "Plain key", "Ratio in CPU", "Target"],
                [against("`RT.TRACK` and `SET`, with the log", writes, 3), against("`RT.MATCH` and `GET`", reads, 5)])
    print_table(["Bytes", "Allocated", "Resident", "Target"],
                [growth("A UUID row", empty, with_rows, feed.people, 32),
                 growth("Its two fields", with_rows, with_fields, feed.people, ""),
                 growth("An event", with_fields, with_events, feed.events, 8), bits_only(feed)])
    tags = [*FACETS, "brand", "town"]
    server("RT.CREATE", "products", "IDS", "INT", "FIELD", "price", "DECIMAL", 2,
           *(word for name in (*tags, "code") for word in ("FIELD", name, "TAG")))
    feed.send(server, words("RT.SET", "products", "=id", *money("price"), "code", "='v' || id",
                            *(word for name in tags for word in tag(name))), "products")
