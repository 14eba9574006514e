"""What a replica costs its primary, and how long its first copy takes."""
import contextlib
import statistics
import time
from typing import Iterator

from harness import LOAD_CORE, SERVERS, Server, print_table, progress, running
from servers import MILLION, send

WRITE = "SET key:__rand_int__ xxx"


@contextlib.contextmanager
def replica_of(name: str, primary: Server) -> Iterator[tuple[Server, float]]:
    """With the seconds until it had its copy."""
    if name != "roarkv":
        primary("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    with running(name, [LOAD_CORE]) as replica:
        began = time.perf_counter()
        replica("REPLICAOF", "127.0.0.1", primary.port)
        while replica.client.info("replication")["master_link_status"] != "up":
            time.sleep(0.01)
        yield replica, time.perf_counter() - began


def cost_of_writes(server: Server) -> float:
    before = server.cpu_seconds()
    send(server, WRITE, 2 * MILLION, 64)
    return server.cpu_seconds() - before


def measure(name: str) -> list[float]:
    with running(name) as primary:
        send(primary, WRITE, 5 * MILLION, 64)
        alone = cost_of_writes(primary)
        with replica_of(name, primary) as (replica, copying):
            followed = cost_of_writes(primary)
            began = time.perf_counter()
            primary("SET", "last", 1)
            while not replica("EXISTS", "last"):
                time.sleep(0.001)
            return [100 * (followed / alone - 1), 1000 * (time.perf_counter() - began), copying]


def replication() -> None:
    progress("replication")
    rounds = [[measure(name) for name in SERVERS] for _ in range(5)]
    columns = [[statistics.median(runs) for runs in zip(*server)] for server in zip(*rounds)]
    titles = ["More CPU for a pipelined SET with one replica, %", "The replica's lag after 2M of those, ms",
              "A full sync of 1M keys, s"]
    rows = [[title, *(f"{figure:.2f}" for figure in row)] for title, *row in zip(titles, *columns)]
    print_table(["", *SERVERS], rows)
