"""Unmodified client libraries and job queues."""
import contextlib
import operator
import os
import subprocess
import sys
from pathlib import Path

import celery
import pytest
import redis
import rq

HERE = Path(__file__).parent


def output_of(*command):
    return subprocess.check_output(list(map(str, command)), cwd=HERE, text=True, timeout=120).strip()


@contextlib.contextmanager
def worker(*command):
    with subprocess.Popen(command, cwd=HERE) as process:
        try:
            yield
        finally:
            process.kill()


@pytest.fixture
def db(server, monkeypatch):
    monkeypatch.setenv("REDIS_URL", f"redis://127.0.0.1:{server.port}")
    return redis.Redis("127.0.0.1", server.port)


def test_ioredis_follows_a_cluster(form):
    cluster = form(2, "--sync-replicas", 1)
    assert output_of("node", "cluster.js", cluster.nodes[0].port) == "100"
    assert all(node.client("DBSIZE") > 0 for node in cluster.nodes[:3])


def test_six_clients_work_on_the_same_collections_and_bitmap(server, db, tmp_path):
    output_of("cc", "-o", tmp_path / "visit", "visit.c", "-lhiredis")
    clients = {"ioredis": ["node", "visit.js"], "node-redis": ["node", "visit.js"], "ruby": ["ruby", "visit.rb"],
               "phpredis": ["php", "visit.php"], "hiredis": [tmp_path / "visit"]}
    for number, (name, command) in enumerate(clients.items(), 1):
        assert output_of(*command, server.port, name, number * 70000) == str(number)
    names = [name.encode() for name in clients]
    with db.lock("audit", timeout=60):
        assert not db.lock("audit").acquire(blocking=False)
        pipeline = db.pipeline().lrange("visits", 0, -1).hkeys("ids").zrange("ranks", 0, -1)
        assert pipeline.execute_command("R.GETINTARRAY", "seen").execute() == [
            names, names, names, [70000, 140000, 210000, 280000, 350000]]
    assert not db.exists("audit")


def test_bullmq(server):
    assert output_of("node", "bullmq_job.js", server.port) == "5 1"


def test_sidekiq(db):
    output_of("ruby", "-r", "./sidekiq_job.rb", "-e", "Sum.perform_async(2, 3)")
    with worker("sidekiq", "-r", "./sidekiq_job.rb"):
        assert db.blpop("sums", 120) == (b"sums", b"5")


def test_rq(db):
    job = rq.Queue(connection=db).enqueue(operator.add, 2, 3)
    output_of("rq", "worker", "--burst", "--url", os.environ["REDIS_URL"])
    assert job.return_value() == 5


def test_celery(db):
    app = celery.Celery(broker=os.environ["REDIS_URL"], backend=os.environ["REDIS_URL"])
    with worker(sys.executable, "-m", "celery", "-A", "celery_job", "worker", "--pool", "solo"):
        result = app.send_task("add", (2, 3))
        assert result.get(timeout=120) == 5
        result.forget()
