"""Failover by three unmodified Sentinels. Every node is reached through a proxy of its own.

Sentinel disconnects the clients of a node whose role it changes, so the tests connect anew.
"""
import contextlib
import itertools
import subprocess
import threading
import time

import pytest
import redis
import redis.sentinel

from proxy import Proxy
from resp import OK, Client, Error
from servers import free_port, wait_until


class Deployment:
    def __init__(self, start, folder, options):
        self.proxies = [Proxy() for _ in range(3)]
        self.nodes = []
        for number, proxy in enumerate(self.proxies):
            config = folder / f"node{number}.conf"
            config.write_text(f"replicaof 127.0.0.1 {self.proxies[0].port}\n" if number else "")
            self.nodes.append(start(config, "--threads", 1, "--replica-announce-port", proxy.port, *options))
            proxy.target = self.nodes[-1].port
        wait_until(lambda: self.online_replicas(0) == 2)
        self.ports = [free_port() for _ in range(3)]
        self.processes = []
        for port in self.ports:
            config = folder / f"sentinel{port}.conf"
            config.write_text(f"port {port}\nbind 127.0.0.1\ndir {folder}\n"
                              f"sentinel monitor main 127.0.0.1 {self.proxies[0].port} 2\n"
                              "sentinel down-after-milliseconds main 1000\nsentinel failover-timeout main 2000\n")
            self.processes.append(subprocess.Popen(["redis-server", config, "--sentinel"], stdout=subprocess.DEVNULL))
        self.sentinel = redis.sentinel.Sentinel([("127.0.0.1", port) for port in self.ports], socket_timeout=2)

    def online_replicas(self, number):
        return sum("state=online" in value for value in self.nodes[number].connect().info().values())

    def primary(self):
        with contextlib.suppress(redis.RedisError):
            return [proxy.port for proxy in self.proxies].index(self.sentinel.discover_master("main")[1])

    def is_stable(self):
        """Every Sentinel sees two healthy replicas, which follow the primary."""
        with contextlib.suppress(redis.RedisError, ConnectionError):
            primary = self.primary()
            return primary is not None and self.online_replicas(primary) == 2 and all(
                sentinel.sentinel_master("main")["num-other-sentinels"] == 2
                and sentinel.sentinel_master("main")["flags"] == "master"
                and [replica["flags"] for replica in sentinel.sentinel_slaves("main")] == ["slave"] * 2
                for sentinel in self.sentinel.sentinels)


@pytest.fixture
def deploy(start, tmp_path):
    deployments = []

    def make(*options):
        deployments.append(Deployment(start, tmp_path, options))
        wait_until(deployments[-1].is_stable)
        return deployments[-1]

    yield make
    for process in deployments[0].processes:
        process.kill()


@contextlib.contextmanager
def writing(deployment):
    """Yields the ids that were acknowledged, with when."""
    acknowledged, stop = {}, threading.Event()
    client = deployment.sentinel.master_for("main", socket_timeout=2)

    def write():
        for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count()):
            try:
                client.pipeline().execute_command("R.SETBIT", "ids", number, 1).zadd("ranks", {number: 1}).execute()
                acknowledged[number] = time.monotonic()
            except redis.RedisError:
                time.sleep(0.02)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield acknowledged
    finally:
        stop.set()
        thread.join()


def write_some_more(acknowledged):
    count = len(acknowledged)
    wait_until(lambda: len(acknowledged) > count + 50)


@pytest.mark.parametrize("sync_replicas, faults", [("auto", ["kill", "pause", "cut"]), (1, ["cut", "kill"])])
def test_no_acknowledged_write_is_lost_when_the_primary_fails(deploy, sync_replicas, faults):
    deployment = deploy("--sync-replicas", sync_replicas)
    with writing(deployment) as acknowledged:
        for fault in faults:
            write_some_more(acknowledged)
            number = deployment.primary()
            old, proxy = deployment.nodes[number], deployment.proxies[number]
            stray = old.connect()  # A client that does not ask Sentinel.
            with old.paused() if fault == "pause" else contextlib.nullcontext():
                {"kill": old.kill, "cut": proxy.cut, "pause": lambda: None}[fault]()
                if fault != "kill":
                    stray.send("SET", "unseen", 1)
                wait_until(lambda: deployment.primary() not in (None, number))
                write_some_more(acknowledged)
            if fault == "kill":
                old.start()
                stray = old.connect()
                stray.send("SET", "unseen", 1)
            proxy.target = old.port
            with contextlib.suppress(ConnectionError):
                assert isinstance(stray.read(), Error)
            wait_until(deployment.is_stable)
            assert old.connect()("ROLE")[0] == b"slave"
    moments = sorted(acknowledged.values())
    print("Writes resumed after", sorted(round(b - a, 1) for a, b in zip(moments, moments[1:]))[-3:], "seconds")
    assert deployment.nodes[deployment.primary()].connect()("WAIT", 2, 0) == 2
    for client in (node.connect() for node in deployment.nodes):
        assert acknowledged.keys() <= set(client("R.GETINTARRAY", "ids"))
        assert client("ZCARD", "ranks") == client("R.BITCOUNT", "ids") and not client("GET", "unseen")


def test_a_primary_that_loses_its_replicas_goes_on_once_sentinel_confirms_it(deploy):
    deployment = deploy()
    primary, *replicas = deployment.nodes
    for replica in replicas:
        replica.kill()
    assert primary.client("SET", "k", 1) == OK


def test_without_its_sentinels_a_primary_can_spare_only_a_replica_that_has_said_goodbye(deploy):
    deployment = deploy()
    primary, stopped, killed = deployment.nodes
    for process in deployment.processes[1:]:
        process.kill()
    assert stopped.stop() == 0 and primary.client("SET", "k", 1) == OK
    killed.kill()
    assert "outcome of this write is unknown" in primary.client("SET", "k", 2).text
    assert "Sentinel has not confirmed" in primary.client("SET", "k", 3).text
    assert primary.client.pipeline([["REPLICAOF", "NO", "ONE"], ["INCR", "k"]]) == [OK, 3]


def test_a_primary_whose_disk_has_failed_is_replaced(deploy):
    deployment = deploy()
    primary = deployment.nodes[0]
    assert primary.client("SET", "k", 1) == OK
    primary.limit_file_size(8192)
    assert primary.client("SET", "large", "v" * 10000).text.startswith("MISCONF")
    wait_until(lambda: deployment.primary() not in (None, 0))
    assert deployment.nodes[deployment.primary()].connect()("INCR", "k") == 2
    primary.kill()


@pytest.mark.parametrize("needed, acknowledged", [(1, True), (2, False)])
def test_under_a_partial_cut_only_waiting_for_every_replica_is_safe(deploy, needed, acknowledged):
    deployment = deploy("--sync-replicas", needed)
    primary, _, behind = deployment.nodes
    # One replica loses its link. The other takes a write, and then vanishes with the primary.
    behind.client("CONFIG", "SET", "masterauth", "wrong")
    primary.client("CLIENT", "KILL", "TYPE", "replica")
    wait_until(lambda: deployment.online_replicas(0) == 1)
    assert (primary.client("SET", "k", 1) == OK) == acknowledged
    for proxy in deployment.proxies[:2]:
        proxy.cut()
    wait_until(lambda: deployment.primary() == 2)
    assert Client(deployment.proxies[2].port)("GET", "k") is None
    assert isinstance(behind.connect()("SET", "k", 2), Error)
