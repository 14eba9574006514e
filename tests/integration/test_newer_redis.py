"""What Redis 8.10 and 8.12 write. The bytes are made here from descriptions of their formats."""
import struct

import pytest

from primaries import mock_primary
from resp import Error, encode
from servers import complaint, free_port, wait_until


def length(number):
    return bytes([number]) if number < 64 else b"\x81" + struct.pack(">Q", number)


def string(data):
    return length(len(data)) + data


def listpack(*items):
    """Of short strings, and integers below 128."""
    elements = [bytes([item]) if isinstance(item, int) else bytes([0x80 | len(item)]) + item for item in items]
    body = b"".join(element + bytes([len(element)]) for element in elements)
    return string(struct.pack("<IH", len(body) + 7, len(items)) + body + b"\xff")


def bitmap(size, *ids):
    """No two of the ids share their upper 32 bits."""
    buckets = [struct.pack("<IIIHHIH", id >> 32, 12346, 1, id >> 16 & 0xffff, 0, 16, id & 0xffff) for id in ids]
    return length(size) + string(struct.pack("<Q", len(ids)) + b"".join(buckets))


def key(kind, name, value):
    return bytes([kind]) + string(name) + value


def rdb(*items, version=17):
    return b"REDIS%04d" % version + b"".join(items) + b"\xff" + bytes(8)


def payload(kind, value):
    data, crc = bytes([kind]) + value + struct.pack("<H", 17), 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc >> 1 ^ 0x95ac9329ac4bc9b5 * (crc & 1)
    return data + struct.pack("<Q", crc)


FIELDS = length(2) + string(b"age") + string(b"name")
TEMPLATE = b"\xf2" + length(5) + FIELDS
VALUES = string(b"41") + string(b"ann")
PERSON = [b"age", b"41", b"name", b"ann"]


def test_bitmaps_load_as_strings_and_templates_as_hashes(start, tmp_path):
    (tmp_path / "dump.rdb").write_bytes(rdb(
        TEMPLATE, key(30, b"packed", listpack(5, 41, b"ann")), b"\xf1", key(32, b"array", length(5) + VALUES),
        key(33, b"short", bitmap(3, 9)), key(33, b"empty", bitmap(0)), key(33, b"wide", bitmap(1 << 30, 7, 2**32 + 1))))
    client = start(folder=tmp_path).client
    assert client("HGETALL", "packed") == client("HGETALL", "array") == PERSON
    assert client("MGET", "short", "empty") == [b"\0\x40\0", b""] and client("STRLEN", "wide") == 1 << 30
    assert client("BITRANGEINTARRAY", "wide", 0, -1) == client("R.QUERY", "k1", 1, "wide") == [7, 2**32 + 1]


def test_payloads_carry_their_own_templates(server):
    for number, fields in enumerate([length(0) + listpack(b"age", b"name"), length(1) + FIELDS]):
        for kind, values in ((29, listpack(9, 41, b"ann")), (31, VALUES)):
            server.client("RESTORE", f"{number}:{kind}", 0, payload(kind, fields + values))
            assert server.client("HGETALL", f"{number}:{kind}") == PERSON
    for kind, value in ((29, length(1) + FIELDS + listpack(9, 41)), (31, length(2) + FIELDS + VALUES),
                        (30, listpack(5, 41, b"ann")), (30, listpack()), (33, bitmap(1, 8))):
        assert server.client("RESTORE", "bad", 0, payload(kind, value)) == Error("ERR Bad data format")


@pytest.mark.parametrize("file, cause", [
    (rdb(key(33, b"k", bitmap(1 << 40, 1))), "a string holds 4 GB at most"),
    (rdb(key(32, b"k", length(6) + VALUES)), "the hash template 6 is not defined"),
    (rdb(key(33, b"k", bitmap(1, 1)), version=15), "is not supported"),
    (rdb(version=18), "reads up to 17")], ids=["long", "template", "type", "version"])
def test_what_cannot_be_held_stops_start_up_with_its_cause(tmp_path, file, cause):
    (tmp_path / "dump.rdb").write_bytes(file)
    assert cause in complaint("--dir", tmp_path, "--port", free_port(), "--bind", "127.0.0.1")


def test_a_replica_follows_the_commands_that_make_native_bitmaps(start):
    stream = [["BITCONVERT", "new"], ["BITCONVERT", "a", "ROARING"], ["SETBIT", "b", 9, 1],
              ["BLESS", "SET", "a", "NO-EVICT"], ["BITROAROP", "OR", "both", "a", "b"]]
    with mock_primary(b"".join(encode(*words) for words in stream), rdb(key(33, b"a", bitmap(1, 0)))) as port:
        client = start("--replicaof", "127.0.0.1", port).client
        wait_until(lambda: client("EXISTS", "both") == 1)
        assert client("MGET", "new", "a", "both") == [b"", b"\x80", b"\x80\x40"]
