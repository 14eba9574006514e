"""Has `roarkv load` and DuckDB read the same files into a table, and compares their CPU."""
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple, Sequence

import table_data
from bystanders import BOTH_CORES, longest_wait
from harness import BUILD, LOAD_CORE, MILLION, PEERS, Server, print_table, progress, running, spread
from speed import LOGGED
from sql_peers import cpu_seconds, duckdb

ROUNDS = 3
OPTIONS = ("--id user_id --time ts --event name --field country --property amount --property plan "
           "--timezone Europe/Berlin").split()
LINES = f"""
    SELECT uuid AS user_id, make_timestamp((time + {table_data.START}) * 1000) AS ts,
           {table_data.EVENT_NAMES}[name + 1] AS name, 'v' || country AS country,
           if(name = {table_data.PURCHASE}, amount * 0.01, NULL) AS amount,
           if(name = {table_data.PURCHASE}, 'v' || plan, NULL) AS plan
    FROM events JOIN people USING (id)"""

# Each title has a file's name, from which DuckDB takes its format, and the order of its lines.
FILES = {
    "CSV, by time": ("events.csv", "ts"),
    "CSV, by user": ("users.csv", "id, ts"),
    "CSV, shuffled": ("shuffled.csv", "hash(id, time)"),
    "CSV with gzip": ("events.csv.gz", "ts"),
    "JSON Lines": ("events.json", "ts"),
}


class Usage(NamedTuple):
    cpu: float
    megabytes: float


def measure(command: Sequence[object]) -> Usage:
    """The peak of memory is polled, since the one that wait4 gives starts at this program's."""
    peak = 0
    with subprocess.Popen(["taskset", "-c", str(LOAD_CORE), *map(str, command)], stdout=subprocess.DEVNULL) as process:
        while os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
            time.sleep(0.05)
            if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                peak = int(found[1])
        cpu = cpu_seconds(process)
    if process.returncode != 0:
        raise RuntimeError(f"{command[0]} has failed")
    return Usage(cpu, peak / 1024)


def client(server: Server, task: str, *arguments: object) -> Usage:
    return measure([BUILD / "roarkv", task, "-p", server.port, "people", *arguments])


def one_round(path: Path, lines: int) -> tuple[Usage, float, Usage]:
    """The loader's usage, the server's CPU, and DuckDB's usage."""
    with running("roarkv", options=[*LOGGED, "--threads", "1"]) as server:
        before = cpu_seconds(server.process)
        loader = client(server, "load", path, *OPTIONS)
        spent = cpu_seconds(server.process) - before
        trend = server("RT.TREND", "people", "*", "2025-01-01", "2025-12-31", "PER", "ALL", "MEASURE", "events")
        if trend[1][1] != lines:
            raise RuntimeError("the table has another count of events than the file")
    peer = measure([PEERS / "duckdb-cli/bin/duckdb", "-c", f"SET threads = 1; CREATE TABLE t AS FROM '{path}'"])
    return loader, spent, peer


def compare(title: str, path: Path, lines: int) -> list[str]:
    progress(title)
    rounds = [one_round(path, lines) for _ in range(ROUNDS)]
    costs = zip(*((loader.cpu, server, peer.cpu) for loader, server, peer in rounds))
    return [title, *(f"{statistics.median(cost) / lines * MILLION:.2f}" for cost in costs),
            spread([(loader.cpu + server) / peer.cpu for loader, server, peer in rounds]),
            f"{max(loader.megabytes for loader, _, _ in rounds):.0f}"]


def beside(path: Path, lines: int) -> None:
    with running("roarkv", BOTH_CORES, [*LOGGED, "--threads", "1"]) as server:
        wait, _ = longest_wait(server, lambda: client(server, "load", path, *OPTIONS))
        before = cpu_seconds(server.process)
        export = client(server, "export", "--events").cpu + cpu_seconds(server.process) - before
    print_table(["Longest wait of another client during a load, in ms", "µs of CPU to export an event"],
                [[f"{wait:.1f}", f"{export / lines * MILLION:.2f}"]])


def loading() -> None:
    people, events = 370_000, 3_700_000
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with duckdb(folder) as peer:
            peer(table_data.DRAWS)
            peer(table_data.people_and_events(people, events))
            lines = int(peer("SELECT count(*) FROM events")[0][0])
            for file, order in FILES.values():
                peer(f"COPY ({LINES} ORDER BY {order}) TO '{file}'")
        size = (folder / "events.csv").stat().st_size
        print(f"\n{lines:,} events of {people:,} people, in {size / MILLION:.0f} MB of CSV")
        print_table(["µs of CPU a line", "Loader", "Server", "DuckDB", "Ratio", "Loader's MB"],
                    [compare(title, folder / file, lines) for title, (file, _) in FILES.items()])
        beside(folder / "events.csv", lines)
