"""Runs `roarkv load` and `roarkv export`, and reads tables back."""
import itertools
import struct
import subprocess

from resp import pairs
from servers import CLIENT


def column(*values):
    """A column of RT.LOAD, with None for no value."""
    texts = {text: code for code, text in enumerate(dict.fromkeys(v for v in values if v is not None), 1)}
    codes = [texts.get(value, 0) for value in values]
    return listed(struct.pack(f"<{len(codes)}H", *codes), *texts)


def listed(*texts):
    def varint(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)
    encoded = [text if isinstance(text, bytes) else text.encode() for text in texts]
    return b"".join(varint(len(text)) + text for text in encoded)


def times(*milliseconds):
    return struct.pack(f"<{len(milliseconds)}q", *milliseconds)


def schema(client, table):
    info = pairs(client("RT.INFO", table))
    return {name.decode(): kind.decode() for part in (b"fields", b"properties")
            for name, kind in pairs(info[part]).items()}


def event_count(client, table):
    info = client("RT.INFO", table)
    return sum(pairs(pairs(info)[b"events"]).values()) if isinstance(info, list) else 0


def contents(client, table):
    """Each row's fields and events, by its id."""
    ids = [line[0] for line in client("RT.QUERY", table, "all()")[1:]]
    fields = client.pipeline([("RT.GET", table, each) for each in ids])
    events = client.pipeline([("RT.EVENTS", table, each) for each in ids])
    return {each: (pairs(values), sorted(grid[1:], key=repr)) for each, values, grid in zip(ids, fields, events)}


class Loader:
    def __init__(self, server, folder):
        self.port = server.port
        self.folder = folder
        self.numbers = itertools.count()

    def file(self, text):
        path = self.folder / f"file{next(self.numbers)}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def command(self, task, *arguments):
        return [CLIENT, task, "-p", str(self.port), *map(str, arguments)]

    def run(self, task, *arguments, **keywords):
        keywords.setdefault("input", b"")
        return subprocess.run(self.command(task, *arguments), capture_output=True, timeout=120, **keywords)

    def load(self, table, text, *options):
        result = self.run("load", table, self.file(text), *options)
        assert result.returncode == 0 and not result.stderr, (table, result.stderr)
        return result.stdout.decode()

    def refusal(self, table, text, *options):
        result = self.run("load", table, self.file(text), *options)
        assert (result.returncode, result.stdout) == (1, b"")
        return result.stderr.decode()
