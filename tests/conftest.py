import os
import subprocess
from pathlib import Path

import pytest

from clusters import Cluster, Etcd
from servers import ORACLE, Server


@pytest.fixture
def start(tmp_path):
    """Starts servers, and checks afterwards that those still running shut down cleanly."""
    servers = []

    def start_server(*options, folder=None, **keywords):
        servers.append(Server(folder or tmp_path / f"data{len(servers)}", *options, **keywords))
        return servers[-1]

    yield start_server
    try:
        assert not any([server.stop() for server in servers if server.process.poll() is None])
    finally:
        for server in servers:
            server.kill()


@pytest.fixture
def server(start):
    return start("--threads", 2)


@pytest.fixture
def oracle(start):
    return start("--save", "", binary=ORACLE)


@pytest.fixture
def start_etcd(tmp_path):
    started = []

    def start_members(*options, **keywords):
        started.append(Etcd(tmp_path / f"etcd{len(started)}", *options, **keywords))
        started[-1].start()
        return started[-1]

    yield start_members
    for etcd in started:
        etcd.stop()


@pytest.fixture
def form(start_etcd, start):
    """Makes a cluster, by default of three shards."""
    def form_cluster(replicas, *options, etcd=None, shards=3):
        cluster = Cluster(start, etcd or start_etcd(), options)
        cluster.create(shards, replicas)
        return cluster
    return form_cluster


@pytest.fixture
def data():
    if "ROARKV_DATA" not in os.environ:
        pytest.skip("ROARKV_DATA is not set")
    return Path(os.environ["ROARKV_DATA"])


@pytest.fixture
def identity(tmp_path):
    def make(name, common_name=True):
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1",
                        "-nodes", "-subj", f"/{'CN' if common_name else 'O'}={name}",
                        "-addext", "subjectAltName=IP:127.0.0.1",
                        "-keyout", tmp_path / f"{name}.key", "-out", tmp_path / f"{name}.crt"],
                       check=True, capture_output=True)
        return tmp_path / f"{name}.crt", tmp_path / f"{name}.key"
    return make
