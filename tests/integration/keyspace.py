"""Describes all of a server's data in a form that does not depend on how it is held."""
from resp import OK, Error, pairs


def describe_stream(client, key):
    info = pairs(client("XINFO", "STREAM", key))
    groups = [(group, [row[:2] + row[3:] for row in client("XPENDING", key, group[1], "-", "+", 1000)],
               [consumer[:4] for consumer in client("XINFO", "CONSUMERS", key, group[1])])
              for group in client("XINFO", "GROUPS", key)]
    history = [info.get(name) for name in (
        b"last-generated-id", b"max-deleted-entry-id", b"entries-added", b"idmp-duration", b"idmp-maxsize",
        b"pids-tracked", b"iids-tracked", b"iids-added", b"iids-duplicates")]
    return client("XRANGE", key, "-", "+"), history, groups


def describe_hash(client, key):
    fields = sorted(pairs(client("HGETALL", key)).items())
    deadlines = client("HPEXPIRETIME", key, "FIELDS", len(fields), *(field for field, _ in fields))
    return fields, [-1] * len(fields) if isinstance(deadlines, Error) else deadlines


def describe_string(client, key):
    value = client("GET", key)
    # A sketch's header caches its count, which Redis writes on a read.
    return value[:8] + value[16:] if value.startswith(b"HYLL") else value


def describe_table(client, key):
    info = pairs(client("RT.INFO", key))
    del info[b"memory"], info[b"sealed"]
    identities = [line[0] for line in client("RT.QUERY", key, "all()")[1:]]
    reads = [[read, key, row] for row in identities for read in ("RT.GET", "RT.EVENTS")]
    return info, identities, client.pipeline(reads)


READERS = {
    "string": describe_string,
    "list": lambda client, key: client("LRANGE", key, 0, -1),
    "set": lambda client, key: sorted(client("SMEMBERS", key)),
    "zset": lambda client, key: [(member, float(score)) for member, score
                                 in pairs(client("ZRANGE", key, 0, -1, "WITHSCORES")).items()],
    "hash": describe_hash,
    "stream": describe_stream,
    "roaring": lambda client, key: client("R.EXPORT", key, "GARNET")
    if client("R.BITCOUNT", key) < 10**6 else client("R.BITCOUNT", key),
    "roaring64": lambda client, key: (client("R64.BITCOUNT", key), client("R64.RANGEINTARRAY", key, 0, 10**5)),
    "roaring-int": lambda client, key: client("RI.GET", key, *client("R.QUERY", "k1", 1, key)),
    "roaring-table": describe_table,
}


def deadline_of(client, key):
    """Redis 6 can tell only the time that is left."""
    deadline = client("PEXPIRETIME", key)
    return client("PTTL", key) if isinstance(deadline, Error) else deadline


def describe(server):
    client = server.connect()
    found = {}
    for database in range(16):
        if client("SELECT", database) != OK:
            break
        for key in client("KEYS", "*"):
            kind = client("TYPE", key).text
            found[database, key] = kind, READERS[kind](client, key), deadline_of(client, key)
    return found


def compare_data(ours, theirs, exact):
    """The keys that differ, apart from the moments of deadlines and, unless exact, the lag of groups."""
    def loosely(keyspace):
        def blur(kind, value):
            if kind == "stream" and not exact:
                return value[0], value[1][0], [pending for _, pending, _ in value[2]]
            return (value[0], [min(deadline, 0) for deadline in value[1]]) if kind == "hash" else value
        return {key: (kind, blur(kind, value), deadline < 0) for key, (kind, value, deadline) in keyspace.items()}
    ours, theirs = loosely(ours), loosely(theirs)
    return [(key, ours.get(key), theirs.get(key)) for key in ours | theirs if ours.get(key) != theirs.get(key)]
