"""Bitmap queries beside Redis, and the engine beside CRoaring."""
import json
import os
import random
import statistics
import subprocess
import tempfile
import threading
import time
import zipfile
from pathlib import Path
from typing import Callable, Sequence

import redis

from harness import (BUILD, LOAD_CORE, SERVER_CORE, Request, Server, build, median_seconds, print_table, progress,
                     running)

IDS = 100_000_000


def real_sets() -> list[Path]:
    if "ROARKV_DATA" not in os.environ:
        progress("skipping the real data sets: ROARKV_DATA is not set")
        return []
    return sorted(Path(os.environ["ROARKV_DATA"], "real").glob("*.zip"))


def random_bits(halvings: int) -> bytes:
    bits = -1
    for _ in range(halvings):
        bits &= random.getrandbits(IDS)
    return bits.to_bytes(IDS // 8, "big")


def count_by_bitop(server: Server, operation: str, groups: Sequence[Sequence[int]]) -> list[int]:
    pipeline = server.client.pipeline(transaction=False)
    for keys in groups:
        pipeline.bitop(operation, "result", *keys).bitcount("result")
    return list(pipeline.execute()[1::2])


def compare(title: str, ours: Sequence[Server], peer: Server, request: Request, operation: str,
            groups: Sequence[Sequence[int]]) -> list[str]:
    progress(title)
    answer = ours[0](*request)
    flat = [answer] if isinstance(answer, int) else sum(answer, []) if isinstance(answer[0], list) else answer
    if flat != count_by_bitop(peer, operation, groups):
        raise RuntimeError(f"{title}: the servers disagree")
    theirs = median_seconds(lambda: count_by_bitop(peer, operation, groups), 15 if len(groups) == 1 else 3)
    times = [median_seconds(lambda: server(*request), 15) for server in ours]
    return [title, *(f"{1000 * seconds:.2f}" for seconds in (*times, theirs)), f"{theirs / times[0]:.1f}x"]


def ping_p99(server: Server, work: Callable[[], object]) -> float:
    other = redis.Redis("127.0.0.1", server.port)
    worker = threading.Thread(target=work)
    worker.start()
    waits = []
    while worker.is_alive():
        waits.append(median_seconds(other.ping, 1))
        time.sleep(0.001)
    return sorted(waits)[len(waits) * 99 // 100]


def queries() -> None:
    rows = []
    days = range(30)
    cross = ("R.CROSS", "k1..k30", "k21..k50", 50, *range(50))
    facet = ("R.FACET", "k51", 51, *range(51), "BY", "k1..k50")
    with running("roarkv") as one, running("roarkv", (SERVER_CORE, LOAD_CORE)) as two, running("Redis 8.8") as peer:
        ours = (one, two)
        for halvings in (10, 5, 1):
            density = f"{100 / 2**halvings:.2g}%"
            progress(f"loading bitmaps of density {density}")
            for key in range(51 if halvings == 1 else 30):
                bits = random_bits(halvings)
                peer("SET", key, bits)
                for server in ours:
                    server("R.IMPORT", key, "BITMAP", bits)
            for operation, count in (("AND", 7), ("OR", 30)):
                request = ("R.COUNT", f"{operation}(k1..k{count})", count, *range(count))
                rows.append(compare(f"{count}-way {operation}, {density}", ours, peer, request, operation,
                                    [range(count)]))
        rows.append(compare("30 x 30 R.CROSS, 50%", ours, peer, cross, "AND",
                            [(a, 20 + b) for a in days for b in days]))
        rows.append(compare("R.FACET over 50 keys, 50%", ours, peer, facet, "AND", [(50, key) for key in range(50)]))
        print_table(["ms, over 100M ids", "One core", "Two cores", "Redis 8.8", "Faster on one core by"], rows)
        print_table(["During long queries", "PING p99, ms"], [
            ["roarkv, one core", f"{1000 * ping_p99(one, lambda: [one(*cross) for _ in range(20)]):.2f}"],
            ["Redis 8.8", f"{1000 * ping_p99(peer, lambda: count_by_bitop(peer, 'OR', [days] * 30)):.2f}"]])


def scale() -> None:
    rows = []
    with running("roarkv") as server:
        block = random_bits(1)
        for ids in (IDS, 10 * IDS):
            progress(f"pages of {ids:,} ids")
            count = server("R.IMPORT", "k", "BITMAP", block * (ids // IDS))
            pages = [("R.RANGEINTARRAY", "k", rank, rank + 99) for rank in (0, count - 200)] + [
                ("R.QUERY", "k1", 1, "k", "AFTER", after, "LIMIT", 100) for after in (0, ids - 1000)]
            times = [median_seconds(lambda: server(*page), 200) for page in pages]
            rows.append([f"{ids:,} ids", *(f"{1e6 * seconds:.0f}" for seconds in times)])
    print_table(["µs for a page of 100", "First, by rank", "Last, by rank", "First, by AFTER", "Last, by AFTER"], rows)

    rows = []
    for ids in (1_000_000, 10_000_000):
        progress(f"{ids:,} random 64-bit ids")
        with running("roarkv") as server:
            before = server.cpu_seconds()
            server.load(("R64.APPENDINTARRAY", "k", *(random.getrandbits(64) for _ in range(100)))
                        for _ in range(ids // 100))
            rows.append([f"{ids:,}", f"{(server.cpu_seconds() - before) / ids * 1e9:.0f}"])
    print_table(["Random 64-bit ids", "ns of CPU each to load"], rows)


def bitmap_memory() -> None:
    """Each set is loaded often enough for the allocator's own pages not to matter."""
    rows = []
    for path in real_sets():
        progress(f"memory of {path.stem}")
        with zipfile.ZipFile(path) as archive, running("roarkv") as server:
            sets = [archive.read(name).replace(b",", b" ").split() for name in archive.namelist()]
            copies = max(2, min(200, 12_000_000 // sum(map(len, sets))))
            before = server.resident_bytes()
            for copy in range(copies):
                server.load(("R.APPENDINTARRAY", f"{copy}:{number}", *ids[at:at + 8])
                            for number, ids in enumerate(sets) for at in range(0, len(ids), 8))
            resident = (server.resident_bytes() - before) / copies
            for number in range(len(sets)):
                server("R.OPTIMIZE", f"0:{number}")
            allowed = sum(len(server("R.EXPORT", f"0:{number}", "PORTABLE")) + 160 for number in range(len(sets)))
            rows.append([path.stem, f"{resident / 1000:.0f}", f"{allowed / 1000:.0f}", f"{resident / allowed:.2f}x"])
    print_table(["KB", "Resident, as written", "Smallest portable size + 160 bytes a key", "Ratio"], rows)


def run_engine(*folders: Path) -> dict[str, dict[str, float]]:
    """How many times faster than CRoaring, by data set and by kind of work."""
    output = subprocess.run(
        ["taskset", "-c", str(SERVER_CORE), str(BUILD / "roarkv-engine-benchmark"), "--benchmark_format=json",
         "--benchmark_min_time=0.1", "--benchmark_repetitions=5", "--benchmark_enable_random_interleaving",
         *map(str, folders)], check=True, capture_output=True).stdout
    runs = {run["run_name"]: run for run in json.loads(output)["benchmarks"] if run.get("aggregate_name") == "median"}
    ratios: dict[str, dict[str, float]] = {}
    for name in sorted(name for name in runs if name.endswith("/roarkv")):
        data_set, work, _ = name.split("/")
        ours, theirs = runs[name], runs[f"{data_set}/{work}/croaring"]
        if ours["label"] != theirs["label"]:
            raise RuntimeError(f"{name}: the libraries disagree")
        ratios.setdefault(data_set, {})[work] = theirs["cpu_time"] / ours["cpu_time"]
    print_table(["Faster than CRoaring 4.7 by", *next(iter(ratios.values()))],
                [[data_set, *(f"{ratio:.2f}x" for ratio in row.values())] for data_set, row in ratios.items()])
    return ratios


def engine() -> None:
    build("roarkv-engine-benchmark")
    progress("counts in the engine")
    run_engine()
    with tempfile.TemporaryDirectory() as folder:
        for path in real_sets():
            with zipfile.ZipFile(path) as archive:
                archive.extractall(Path(folder, path.stem))
        if data_sets := sorted(Path(folder).iterdir()):
            progress("the real data sets in the engine")
            ratios = [ratio for row in run_engine(*data_sets).values() for ratio in row.values()]
            print(f"\nGeometric mean {statistics.geometric_mean(ratios):.2f}x, lowest {min(ratios):.2f}x.")
