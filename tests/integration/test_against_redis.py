"""Sends the same random requests to roarkv and to Redis, and compares the replies and the data.

ROARKV_ORACLE may name Redis 8.8, to which every reply is held exactly. Debian's Redis 7.0 words
some errors and numbers differently, and lacks some commands, so less is compared with it. What only Valkey
has is compared with a Valkey among ROARKV_SOURCES.
"""
import os
import re

import pytest

from generator import BUILDERS, LATER_KEY, Generator, read_commands, read_tokens, shared_with
from keyspace import compare_data, describe
from resp import OK, Error, Typed, pairs
from servers import SOURCES

ROUNDS = int(os.environ.get("ROARKV_ROUNDS", 12))

SMALL_LIMITS = {"hash-max-listpack-entries": 3, "list-max-listpack-size": 2, "set-max-intset-entries": 3,
                "zset-max-listpack-entries": 3, "hll-sparse-max-bytes": 30}
UNORDERED = {"keys", "smembers", "sunion", "sinter", "sdiff", "hkeys", "hvals"}
RANDOM = {"srandmember", "hrandfield", "zrandmember", "randomkey", "spop"}
RELATIVE = {"ttl", "pttl", "expiretime", "pexpiretime", "httl", "hpttl", "hexpiretime", "hpexpiretime"}
VARYING_FIELDS = {b"radix-tree-keys", b"radix-tree-nodes", b"idle", b"inactive", b"seen-time", b"active-time"}
ONLY_IN_VALKEY = re.compile(r"delifeq|geosearch.* BYPOLYGON|zscan.* NOSCORES|hsetex \S+ (NX|XX) ")

# Requests whose answer Redis leaves open, or that would make either server do huge work.
SKIPPED = re.compile("|".join([
    r"dump|object |bitfield .* -9223372036854775808|geo.* ANY|restore \S+ \d{19}",
    r"lset \S+ -9223372036854775808|scan |(xadd|xtrim) .*~",
    rf"xadd (?!{LATER_KEY} ).* \* |xreadgroup .*COUNT.*CLAIM|set .*IFD(EQ|NE) (?!\w{{16}} ).*GET",
    rf"xsetid {LATER_KEY} \d{{20}}",  # Redis then counts the producer of an XADD that fails.
    r"xreadgroup .*CLAIM.* [^>: ]+ >",  # Redis forgets CLAIM once it has read a stream's history.
    r"hsetex \S+ (NX|XX) .* -1 FIELDS",  # Valkey tests the condition before the time.
    r"\w+rand\w+ \S+ (\S+ )?-\d{9}|setrange \S+ \d{9}|(setbit|bitfield) .*\b(2147483648|4294967296)",
    r"sort.* BY.* ALPHA|sort(_ro)? set:.* BY",
    r"(p?expire|[hpm]?setex|set|h?getex|increx|hp?expire) .*(EX|PX|:\d) (\S+ )?(\+?1|007|2|3|10|70000)\b",
]))
SKIPPED_ON_REDIS_7 = re.compile("|".join([
    r"z(rev)?rank \S+ \S* |xread.* BLOCK 9223372036854775807",
    r"xinfo|xread .*\+|xgroup.*ENTRIESREAD|xsetid|bit(count|pos)|.*-9223372036854775808|[hsz]scan",
    r"xgroup \w+consumer|dbsize|sort(?!.*ALPHA)",
]))


def items_of(reply):
    return reply.value if isinstance(reply, Typed) and isinstance(reply.value, list) else reply


def walk(reply, change):
    items = items_of(reply)
    if not isinstance(items, list):
        return change(reply)
    return getattr(reply, "kind", "*"), change([walk(item, change) for item in items])


def as_number(item):
    text = item.value if isinstance(item, Typed) and item.kind == "," else item
    try:
        return type(item), f"{round(float(text), 10) + 0:.14g}" if isinstance(text, (bytes, str)) else item
    except ValueError:
        return item


def is_long_fraction(item):
    return not isinstance(item, list) and re.search(r"(?=\d+\.)[\d.]{17}|'-?0'", repr(item))


def without_clock(item):
    """Drops what XINFO says of times and of the stream's layout."""
    if not isinstance(item, list):
        return 0 if isinstance(item, int) and not 0 <= item < 10**12 else item
    if not item or item[0] not in (b"length", b"name"):
        return item
    return [(name, None if name in VARYING_FIELDS else value) for name, value in pairs(item).items()]


def without_idle_times(item):
    """Of XREADGROUP with CLAIM. Entries that were delivered in the same millisecond come in any order."""
    if not isinstance(item, list) or not item:
        return item
    if len(item) == 4 and isinstance(item[2], int):
        return item[:2] + item[3:]
    return sorted(item, key=repr) if all(isinstance(part, tuple) for part in item) else item


def normalise(name, request, reply, exact):
    if isinstance(reply, Error):
        return reply if exact else Error(reply.text.split()[0])
    items = items_of(reply)
    if name in RANDOM:
        return type(reply), getattr(reply, "kind", None), len(items) if isinstance(items, list) else None
    if name in UNORDERED:
        return getattr(reply, "kind", None), sorted(items)
    if re.match("geo(radius|search$)", name) and isinstance(items, list) and not {"ASC", "DESC"} & set(request):
        return sorted(repr(walk(item, as_number)) for item in items)
    if name == "hgetall":
        return getattr(reply, "kind", None), pairs(reply)
    if name in ("hscan", "sscan", "zscan"):
        return sorted(map(repr, map(as_number, items[1]))) if items[0] == b"0" else None
    if name in RELATIVE:
        return [min(item, 0) for item in (items if isinstance(items, list) else [items])]
    if name == "xpending" and items and isinstance(items[0], list):
        return [row[:2] + row[3:] for row in items]
    if name == "xreadgroup" and "CLAIM" in request:
        return walk(reply, without_idle_times)
    if name.startswith("xinfo"):
        return walk(reply, without_clock)
    # The shortest text of a long fraction is not unique.
    return walk(reply, lambda item: item if exact and not is_long_fraction(item) else as_number(item))


def ask(client, command, request):
    """Inside a transaction, a blocking command answers at once."""
    if "blocking" not in command.flags:
        return client(*request)
    _, queued, replies = client.pipeline([["MULTI"], request, ["EXEC"]])
    return queued if isinstance(queued, Error) else replies[0]


def run_round(server, oracle, commands, requests, exact):
    """Returns the first difference, after which the two could differ in anything."""
    for name, request in requests:
        text = " ".join(request)
        if SKIPPED.match(text) or (not exact and SKIPPED_ON_REDIS_7.match(text) and not ONLY_IN_VALKEY.match(text)):
            continue
        ours = ask(server.client, commands[name], request)
        if name == "spop" and not isinstance(ours, Error):
            popped = [ours] if isinstance(ours, bytes) else items_of(ours)
            if isinstance(popped, list) and popped:
                assert oracle.client("SREM", request[1], *popped) == len(popped)
                continue
        try:
            theirs = ask(oracle.client, commands[name], request)
        except ConnectionError:
            pytest.fail(f"{request} made Redis exit")
        seen = [normalise(name, request, reply, exact) for reply in (ours, theirs)]
        if seen[0] != seen[1] and not (name.endswith("scan") and None in seen):
            return f"{request}\n  ours   {ours}\n  theirs {theirs}"
    differences = compare_data(describe(server), describe(oracle), exact)
    return f"the data differs: {differences[0]}" if differences else None


@pytest.mark.oracle
@pytest.mark.parametrize("group", sorted(BUILDERS.keys() - {"roaring"}))
def test_replies_and_data_match_those_of_redis(server, oracle, group):
    exact = int(oracle.client.info()["redis_version"].split(".")[0]) >= 8
    commands = shared_with(oracle.client, read_commands(server.client))
    differences = []
    for seed in range(ROUNDS):
        for client in (server.client, oracle.client):
            client("HELLO", 2 + seed % 2)
            assert client("FLUSHALL") == OK
            for name, value in SMALL_LIMITS.items() if seed == ROUNDS // 2 else ():
                assert client("CONFIG", "SET", name, value) == OK
        requests = Generator(commands, seed).session(group, 500)
        differences.append(run_round(server, oracle, commands, requests, exact))
    assert not any(differences), "\n".join(filter(None, differences))


@pytest.fixture
def valkey(start):
    binaries = [binary for binary in SOURCES if "valkey" in binary]
    if not binaries:
        pytest.skip("ROARKV_SOURCES names no Valkey")
    return start("--save", "", binary=binaries[0])


@pytest.mark.oracle
@pytest.mark.parametrize("group", ["string", "hash", "sorted-set", "geo"])
def test_what_only_valkey_has_matches_valkey(server, valkey, group):
    commands = shared_with(valkey.client, read_commands(server.client))
    compared = 0
    for seed in range(ROUNDS):
        for client in (server.client, valkey.client):
            client("HELLO", 2 + seed % 2)
            assert client("FLUSHALL") == OK
        requests = [(name, request) for name, request in Generator(commands, seed).session(group, 500, fault_rate=0)
                    if name in BUILDERS[group] or ONLY_IN_VALKEY.match(" ".join(request))]
        compared += sum(name not in BUILDERS[group] for name, _ in requests)
        assert run_round(server, valkey, commands, requests, False) is None
    assert compared > ROUNDS


@pytest.mark.oracle
@pytest.mark.parametrize("binary", SOURCES, ids=lambda path: path.split("/")[-3:][0])
def test_every_command_and_option_of_a_peer_is_here_or_is_refused_by_name(start, server, binary):
    peer = start("--save", "", binary=binary).client
    if isinstance(peer("COMMAND", "DOCS", "get"), Error):
        pytest.skip("Redis 6 does not list its options")
    ours = read_tokens(server.client)
    missing = {}
    for name, tokens in read_tokens(peer).items():
        if name in ours:
            missing[name] = tokens - ours[name] - {'""'}
        elif not re.fullmatch(r"ERR unknown (sub)?command '[\w-]+': .*roarkv.*", server.client(*name.split("|")).text):
            missing[name] = "the whole command"
    assert {name: what for name, what in missing.items() if what} == {}
