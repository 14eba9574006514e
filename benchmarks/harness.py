"""Starts the servers on one core, and measures them from another."""
import contextlib
import csv
import os
import random
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Callable, Iterable, Iterator, Sequence

import redis

ROOT = Path(__file__).parents[1]
BUILD = ROOT / "build/release"
PEERS = Path(os.environ.get("ROARKV_PEERS", ROOT / "build/peers"))
PACKAGES = {"redis-server": "8.8.0", "valkey-server": "9.1.0", "croaring": "4.7.0", "duckdb-cli": "1.5",
            "kvrocks": "2.14.0"}
SERVERS = {
    "roarkv": BUILD / "roarkv-server",
    "Redis 8.8": PEERS / "redis-server/bin/redis-server",
    "Valkey 9.1": PEERS / "valkey-server/bin/valkey-server",
}
MILLION = 1_000_000
SERVER_CORE, LOAD_CORE = sorted(os.sched_getaffinity(0))[:2]

Request = Sequence[object]


def install_peers() -> None:
    for name, version in PACKAGES.items():
        if not (PEERS / name).exists():
            subprocess.run(["micromamba", "create", "-qy", "-p", str(PEERS / name), "-c", "conda-forge",
                            f"{name}={version}"], check=True)


def build(target: str) -> None:
    for arguments in ([BUILD, "-DROARKV_TESTS=ON", f"-DROARKV_CROARING={PEERS / 'croaring'}"],
                      ["--build", BUILD, "--target", target]):
        subprocess.run(["cmake", *map(str, arguments)], check=True, stdout=subprocess.DEVNULL)


def progress(text: str) -> None:
    print(f"... {text}", file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print("\n" + "\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def spread(ratios: Sequence[float]) -> str:
    return f"{statistics.median(ratios):.2f}x" + f" ({min(ratios):.2f} to {max(ratios):.2f})" * (len(ratios) > 1)


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start
    return statistics.median(once() for _ in range(repeats))


def encode(request: Request) -> bytes:
    words = [word if isinstance(word, bytes) else str(word).encode() for word in request]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class Server:
    def __init__(self, name: str, process: "subprocess.Popen[bytes]", port: int) -> None:
        self.name = name
        self.runs = 0
        self.process = process
        self.port = port
        self.client = redis.Redis("127.0.0.1", port)

    def __call__(self, *request: object) -> Any:
        return self.client.execute_command(*request)

    def wait_until_ready(self) -> None:
        while self.process.poll() is None:
            with contextlib.suppress(redis.ConnectionError):
                self("PING")
                return
            time.sleep(0.005)
        raise RuntimeError("the server has exited")

    def load(self, requests: Iterable[Request]) -> None:
        subprocess.run(["redis-cli", "-p", str(self.port), "--pipe"], input=b"".join(map(encode, requests)),
                       check=True, stdout=subprocess.DEVNULL)

    def send(self, request: str, count: int, depth: int = 64, keys: int = MILLION) -> dict[str, float]:
        """From 50 connections. Returns redis-benchmark's figures."""
        self.runs += 1
        output = subprocess.check_output(
            [str(PEERS / "redis-server/bin/redis-benchmark"), "-p", str(self.port), "-c", "50", "--csv",
             "-P", str(depth), "-r", str(keys), "-n", str(count), *request.split()], text=True)
        return {name: float(text) for name, text in next(csv.DictReader(output.splitlines())).items() if name != "test"}

    def microseconds(self, request: str, count: int, depth: int = 64, keys: int = MILLION) -> float:
        """Of the server's CPU, for each request."""
        before = self.cpu_seconds()
        self.send(request, count, depth, keys)
        return (self.cpu_seconds() - before) / count * MILLION

    def cpu_seconds(self) -> float:
        threads = Path(f"/proc/{self.process.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9

    def resident_bytes(self) -> int:
        pages = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGESIZE")


def free_port() -> int:
    """Below those that the kernel hands out, so that no connection takes it before its server starts."""
    while True:
        port = random.randrange(12000, 32000)
        with contextlib.suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port


@contextlib.contextmanager
def running(name: str, cores: Sequence[int] = (SERVER_CORE,), options: Sequence[str] = ()) -> Iterator[Server]:
    """By default a fresh server that neither logs nor saves."""
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        process = subprocess.Popen(
            ["taskset", "-c", ",".join(map(str, cores)), str(SERVERS[name]), "--port", str(port), "--bind", "127.0.0.1",
             "--dir", folder, "--save", "", "--appendonly", "no", *options], stdout=subprocess.DEVNULL)
        try:
            server = Server(name, process, port)
            server.wait_until_ready()
            yield server
        finally:
            process.kill()
            process.wait()
