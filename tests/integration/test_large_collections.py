"""Collections that are large enough for their members to be prefetched, held to a model."""
import random

from resp import pairs
from servers import wait_until

MEMBERS = 15_000


def name(number):
    return b"member:%012d" % number


def fill(client):
    names = [name(number) for number in range(MEMBERS)]
    assert client("HSET", "hash", *(word for member in names for word in (member, b"0"))) == MEMBERS
    assert client("SADD", "set", *names) == MEMBERS
    assert client("ZADD", "zset", *(word for member in names for word in (0, member))) == MEMBERS
    return dict.fromkeys(names, 0)


def assert_holds(client, model):
    assert pairs(client("HGETALL", "hash")) == {member: b"%d" % score for member, score in model.items()}
    assert sorted(client("SMEMBERS", "set")) == sorted(model)
    assert client("ZRANGE", "zset", 0, -1) == sorted(model, key=lambda member: (model[member], member))


def test_pipelines_change_them_beside_a_snapshot_and_survive_a_crash(start):
    server = start("--threads", 2, "--appendonly", "yes")
    client, chance = server.client, random.Random(1)
    model = fill(client)
    for step in range(30):
        if step == 10:
            client("BGSAVE")
        names = [name(number) for number in chance.sample(range(2 * MEMBERS), 200)]
        present = [int(member in model) for member in names]
        if step % 3 == 0:
            for command, key in (("HDEL", "hash"), ("SREM", "set"), ("ZREM", "zset")):
                assert client.pipeline([(command, key, member) for member in names]) == present
            model = {member: model[member] for member in model.keys() - names}
        else:
            model |= {member: 1_800_000_000_000 + chance.randrange(10**6) for member in names}
            added = [1 - found for found in present]
            assert client.pipeline([("HSET", "hash", member, model[member]) for member in names]) == added
            assert client.pipeline([("SADD", "set", member) for member in names]) == added
            assert client.pipeline([("ZADD", "zset", model[member], member) for member in names]) == added
    assert_holds(client, model)
    wait_until(lambda: int(client.info("persistence")["rdb_bgsave_in_progress"]) == 0)
    server.crash_and_restart()
    assert_holds(server.client, model)


def test_bad_requests_in_a_pipeline_get_their_usual_errors(server):
    client = server.client
    model = fill(client)
    requests = [("HGET", "hash", name(1)), ("HGET", "hash"), ("HSET", "hash", name(1), 1, name(2)),
                ("HGET", "set", name(1)), ("SADD", "zset", name(1)), ("ZADD", "hash", 1, name(1)),
                ("ZADD", "zset", "nan", name(1)), ("ZADD", "zset", "NX", "CH"), ("ZADD", "zset", 1)]
    alone = [repr(client(*request)) for request in requests]
    together = client.pipeline([request for request in requests for _ in range(3)])
    assert [repr(reply) for reply in together] == [reply for reply in alone for _ in range(3)]
    assert_holds(client, model)


def test_a_request_may_name_many_members(server):
    model = fill(server.client)
    names = [name(number) for number in range(MEMBERS - 100, MEMBERS + 101)]
    assert server.client("SMISMEMBER", "set", *names) == [int(member in model) for member in names]
    assert server.client("HMGET", "hash", *names) == [b"0" if member in model else None for member in names]
    assert server.client("ZREM", "zset", *names) == 100
