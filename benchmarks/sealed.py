"""A year of bitmaps and events in a tenth of their size, beside the same in memory and beside Kvrocks."""
import array
import contextlib
import functools
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
import uuid
from pathlib import Path
from typing import Callable, Iterator, Sequence

from harness import (MILLION, PEERS, SERVER_CORE, Request, Server, free_port, median_seconds, print_table, progress,
                     running, spread)

DAYS = 365
DAY_BYTES = 5 * MILLION  # 40M ids.
BASES = DAYS.bit_length()
PEOPLE = MILLION
LINES = 16_118  # In a batch. With the next, a year has 100M events.
BATCHES_A_DAY = 17
START = 1_735_689_600_000  # 2025-01-01.
DAY = 86_400_000
ROUNDS = 5

WEEK, MONTH = range(DAYS - 7, DAYS), range(100, 130)
QUERIES: dict[str, Request] = {
    "7-way AND": ("R.COUNT", "and(k1..k7)", 7, *WEEK),
    "30-way OR": ("R.COUNT", "or(k1..k30)", 30, *MONTH),
    "An audience over 90 days": ("RT.COUNT", "t", "atleast(20, days(login, 2025-03-01, 2025-05-29))"),
    "A sum over 30 days": ("RT.TREND", "t", "login", "2025-07-01", "2025-07-30", "MEASURE", "sum(amount)"),
}
WRITES = ["SET key:__rand_int__ xxx", "GET key:__rand_int__", f"R.SETBIT {DAYS - 1} __rand_int__ 1",
          "RT.TRACK t __rand_int__ login 2025-12-31T23:00:00Z amount 5"]


@functools.cache
def base(number: int) -> int:
    return random.Random(number).getrandbits(8 * DAY_BYTES)


def bases_of(day: int) -> list[int]:
    """A day is the XOR of a few random bitmaps, since Kvrocks has no quick way to take each in."""
    return [number for number in range(BASES) if (day + 1) >> number & 1]


def column(texts: Sequence[str], codes: Sequence[int]) -> bytes:
    size = 2 * len(codes)
    return (bytes([size & 127 | 128, size >> 7 & 127 | 128, size >> 14]) + array.array("H", codes).tobytes()
            + b"".join(bytes([len(text)]) + text.encode() for text in texts))


@functools.cache
def batches() -> list[Request]:
    """All but the times of each."""
    rng = random.Random(1)
    people = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(PEOPLE)]
    amounts = [str(amount) for amount in range(5000)]
    return [(column(rng.sample(people, LINES), range(1, LINES + 1)),
             "EVENTS", column(["login", "view", "buy"], rng.choices([1, 2, 3], [5, 4, 1], k=LINES)),
             "VALUES", "amount", column(amounts, rng.choices(range(1, 5001), k=LINES))) for _ in range(200)]


def load_day(server: Server, day: int) -> None:
    bits = functools.reduce(int.__xor__, map(base, bases_of(day)))
    server("R.IMPORT", day, "BITMAP", bits.to_bytes(DAY_BYTES, "big"))
    step = DAY // BATCHES_A_DAY // LINES
    for number, batch in enumerate(random.Random(day).sample(batches(), BATCHES_A_DAY)):
        first = START + day * DAY + number * LINES * step
        server("RT.LOAD", "t", *batch, "TIMES", array.array("q", range(first, first + LINES * step, step)).tobytes())


def load(server: Server, days: int) -> None:
    progress(f"loading {days} days")
    server("RT.CREATE", "t", "PROPERTY", "amount", "INT")
    for day in range(days):
        load_day(server, day)


def process_figure(server: Server, file: str, name: str) -> int:
    return int(Path(f"/proc/{server.process.pid}/{file}").read_text().split(f"\n{name}:")[1].split()[0])


def peak_memory(server: Server, work: Callable[[], object]) -> int:
    """Without the system's file cache."""
    worker = threading.Thread(target=work)
    worker.start()
    peak = 0
    while worker.is_alive():
        peak = max(peak, 1024 * process_figure(server, "status", "RssAnon"))
        time.sleep(0.01)
    return peak


def drop_cache(folder: str) -> None:
    """No process may have the files mapped."""
    for path in filter(Path.is_file, Path(folder).rglob("*")):
        with path.open("rb") as file:
            os.fdatasync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def seconds_to_read(folder: str, size: int) -> float:
    """In sequence, from the largest files."""
    drop_cache(folder)
    buffer = bytearray(1 << 20)
    began = time.perf_counter()
    for path in sorted(Path(folder).glob("sealed-*"), key=lambda path: -path.stat().st_size):
        with path.open("rb", buffering=0) as file:
            while size > 0 and (got := file.readinto(buffer)):
                size -= got
    return time.perf_counter() - began


def seconds_to_start(options: Sequence[str]) -> float:
    def once() -> float:
        began = time.perf_counter()
        with running("roarkv", options=options):
            return time.perf_counter() - began
    return statistics.median(once() for _ in range(3))


def cold_row(title: str, folder: str, options: Sequence[str], needed: int) -> list[str]:
    rounds = []
    for _ in range(ROUNDS):
        drop_cache(folder)
        with running("roarkv", options=options) as server:
            before = process_figure(server, "io", "read_bytes")
            seconds = median_seconds(lambda: server(*QUERIES[title]), 1)
            read = process_figure(server, "io", "read_bytes") - before
        rounds.append((seconds, seconds_to_read(folder, needed), read))
    ours, plain, sizes = zip(*rounds)
    return [title, f"{needed / MILLION:.0f}", f"{statistics.median(sizes) / MILLION:.0f}",
            *(f"{1000 * statistics.median(times):.0f}" for times in (ours, plain)),
            spread([a / b for a, b in zip(ours, plain)])]


@contextlib.contextmanager
def kvrocks(folder: str, memory: int) -> Iterator[Server]:
    port = free_port()
    process = subprocess.Popen(
        ["taskset", "-c", str(SERVER_CORE), str(PEERS / "kvrocks/bin/kvrocks"), "--bind", "127.0.0.1", "--port",
         str(port), "--dir", folder, "--rocksdb.block_cache_size", str(memory >> 20)], stdout=subprocess.DEVNULL)
    try:
        server = Server("Kvrocks", process, port)
        server.wait_until_ready()
        yield server
    finally:
        process.terminate()
        process.wait()


def beside_kvrocks(ours: Server, memory: int) -> None:
    def load_bitmaps(peer: Server) -> None:
        for number in range(BASES):
            words = array.array("q", base(number).to_bytes(DAY_BYTES, "big"))
            words.byteswap()
            for first in range(0, len(words), 125):
                fields = enumerate(words[first:first + 125], first)
                peer("BITFIELD", f"base{number}",
                     *(part for at, word in fields for part in ("SET", "i64", 64 * at, word)))
        for day in range(DAYS):
            rest, lowest = (day + 1) & day, bases_of(day)[0]
            peer("BITOP", "XOR", day, f"base{lowest}", *[rest - 1] * (rest != 0))

    def count(peer: Server, operation: str, days: range) -> object:
        peer("BITOP", operation, "result", *days)
        return peer("BITCOUNT", "result")

    progress("Kvrocks")
    rows = []
    own = {title: median_seconds(lambda: ours(*request), 9) for title, request in QUERIES.items()}
    with tempfile.TemporaryDirectory() as folder, kvrocks(folder, memory) as peer:
        peak = peak_memory(peer, lambda: load_bitmaps(peer))
        for title, operation, days in (("7-way AND", "AND", WEEK), ("30-way OR", "OR", MONTH)):
            if count(peer, operation, days) != ours(*QUERIES[title]):
                raise RuntimeError(f"{title}: the servers disagree")
            used = peer.cpu_seconds() - 1
            while peer.cpu_seconds() - used > 0.05:  # It compacts its files in the background.
                used = peer.cpu_seconds()
                time.sleep(1)
            theirs = median_seconds(lambda: count(peer, operation, days), 5)
            rows.append([title, f"{1000 * own[title]:.1f}", f"{1000 * theirs:.0f}", f"{theirs / own[title]:.0f}x"])
    print_table(["ms, with the files cached", "roarkv", "Kvrocks 2.14", "Faster by"], rows)
    print(f"\nKvrocks, with only the bitmaps, peaked at {peak / MILLION:.0f} MB.")


def beside_memory(small: Server, large: Server) -> None:
    rows = []
    for title, request in QUERIES.items():
        if small(*request) != large(*request):
            raise RuntimeError(f"{title}: the servers disagree")
        rounds = [[median_seconds(lambda: server(*request), 9) for server in (small, large)] for _ in range(ROUNDS)]
        rows.append([title, *(f"{1000 * statistics.median(times):.2f}" for times in zip(*rounds)),
                     spread([ours / plain for ours, plain in rounds])])
    print_table(["ms, with the files cached", "Sealed", "In memory", "Ratio"], rows)


def request_costs(small: Server, large: Server) -> None:
    """Each round starts with all that it can change sealed."""
    small("CONFIG", "SET", "save", "3600 1", "appendonly", "no")
    rows = []
    for request in WRITES:
        rounds = []
        for _ in range(ROUNDS):
            small("SAVE")
            keys = 8 * DAY_BYTES if request.startswith("R.") else MILLION // 4
            rounds.append([server.microseconds(request, MILLION // 2, keys=keys) for server in (small, large)])
        rows.append([request.split()[0], *(f"{statistics.median(costs):.2f}" for costs in zip(*rounds)),
                     spread([ours / plain for ours, plain in rounds])])
    print_table(["µs of CPU a request", "Sealed", "In memory", "Ratio"], rows)


def sealed() -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other, running("roarkv") as large:
        load(large, DAYS)
        data = int(large.client.info("memory")["used_memory_dataset"])
        settings = ["--appendonly", "yes", "--maxmemory", str(data // 10)]
        options, tenth = ["--dir", folder, *settings], ["--dir", other, *settings]
        with running("roarkv", options=options) as small:
            peak = peak_memory(small, lambda: load(small, DAYS))
            small("SAVE")
            table_bytes = small("RT.INFO", "t")[-1]
            beside_memory(small, large)
            peak = max(peak, peak_memory(small, lambda: [small(*request) for request in QUERIES.values()]))
            beside_kvrocks(small, data // 10)
            load_day(large, 200)
            load_day(small, 200)
            before = process_figure(small, "io", "wchar")
            small("SAVE")
            written = process_figure(small, "io", "wchar") - before
        with running("roarkv", options=tenth) as server:
            load(server, DAYS // 10)
            server("SAVE")
        print_table([f"Of {data / MILLION:,.0f} MB", ""], [
            ["Peak memory", f"{peak / MILLION:.0f} MB, {peak / data:.1%}"],
            ["A snapshot after a day has changed", f"{written / MILLION:.0f} MB, {written / data:.1%}"],
            ["Restart", f"{seconds_to_start(options):.2f} s"],
            ["Restart with a tenth of the days", f"{seconds_to_start(tenth):.2f} s"]])
        # Half of the events are logins, and a day's bitmap of them has a bit for each person.
        needed = [len(WEEK) * DAY_BYTES, len(MONTH) * DAY_BYTES, 90 * PEOPLE // 8, table_bytes // 2 * 30 // DAYS]
        print_table(["With the cache dropped", "MB needed", "MB read", "ms", "ms to read them in sequence", "Ratio"],
                    [cold_row(title, folder, options, size) for title, size in zip(QUERIES, needed)])
        with running("roarkv", options=options) as small:
            request_costs(small, large)
