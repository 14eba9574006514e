"""`roarkv export`, and the paged read of events behind it."""
import csv
import io
import json
import random
import shlex
from collections import Counter

import pytest

from loads import Loader, column, contents, schema, times

START = 1_772_000_000_000
TEXTS = ["=1+1", "'=1+1", "''", "+49", "-1", "@a", "\t=a", " padded ", "a,b;c|d", 'say "x"', "two\r\nlines", "007", "7",
         "7.0", "1.2E+17", "NA", "NULL", "id", '="x"', '["a"]', "[a]", "é\0", "\ufeffx", "{"]


@pytest.fixture
def loader(server, tmp_path):
    return Loader(server, tmp_path)


def load_back(loader, table, *options):
    """With the command that the export prints."""
    result = loader.run("export", "t", *options)
    assert result.returncode == 0
    words = shlex.split(result.stderr.decode().splitlines()[-1])
    assert words[:4] == ["roarkv", "load", "TABLE", "FILE"]
    loader.load(table, result.stdout, *words[4:])


@pytest.mark.parametrize("form", [[], ["--json"]])
@pytest.mark.parametrize("ids", ["TEXT", "INT"])
def test_an_export_loads_back_to_the_same_table(server, loader, form, ids):
    client, rng = server.client, random.Random(1)
    client("RT.CREATE", "t", "IDS", ids, "TIMEZONE", "America/St_Johns", "FIELD", "id", "TAG", "FIELD", "likes", "TAGS",
           "FIELD", "zip", "TAG", "FIELD", "n", "INT", "FIELD", "N", "DECIMAL", 3, "FIELD", "unused", "DECIMAL", 1,
           "PROPERTY", "time", "TAG", "PROPERTY", "amount", "DECIMAL", 9)
    texts = TEXTS + ([] if form else [b"\xff\xfe"])
    rows = texts if ids == "TEXT" else [0, 7, 65536, 2**32 - 1, *range(100, 125)]
    for row, text in zip(rows, texts):
        client("RT.SET", "t", row, "id", text, "likes", text, "likes", "", "zip", "10115.0", "N", "1.234",
               "n", rng.choice([-2**63, 2**63 - 1]))
    client("RT.SET", "t", 998, "id", "")
    client("RT.SET", "t", 999)
    client.pipeline([("RT.TRACK", "t", rng.choice(rows), rng.choice(TEXTS), START + rng.randrange(10**9),
                      *rng.choice([[], ["time", rng.choice(texts + [""]), "amount", "-9223372036.854775808"]]))
                     for _ in range(3000)])
    client("RT.TRACK", "t", rows[0], "early", "0100-01-01T00:00:00.001Z")
    load_back(loader, "copy", *form)
    load_back(loader, "copy", "--events", *form)
    assert schema(client, "copy") == schema(client, "t")
    assert contents(client, "copy") == contents(client, "t")
    trend = ["*", "2026-02-24", "2026-03-10", "MEASURE", "rows", "MEASURE", "events"]
    assert client("RT.TREND", "copy", *trend) == client("RT.TREND", "t", *trend)


def test_an_audience_has_the_chosen_rows_and_fields_and_no_formula(server, loader):
    server.client("RT.CREATE", "t", "FIELD", "name", "TAG", "FIELD", "n", "DECIMAL", 2, "FIELD", "other", "TAG")
    for row in (["=a", "name", "@x", "n", -1], ["b", "n", 2], ["c", "n", 3]):
        server.client("RT.SET", "t", *row)
    options = ["--where", "n < $most", "--param", "most=3", "--field", "n", "--field", "name"]
    assert loader.run("export", "t", *options).stdout == b"id,n,name\n'=a,-1.00,'@x\nb,2.00,\n"
    assert list(map(json.loads, loader.run("export", "t", *options, "--json").stdout.splitlines())) == [
        {"id": "=a", "n": -1, "name": "@x"}, {"id": "b", "n": 2, "name": None}]
    for arguments, cause in [(["u"], b"no table"), (["t", "--where", "m > 1"], b"unknown field"),
                             (["t", "--field", "m"], b"no field")]:
        result = loader.run("export", *arguments)
        assert (result.returncode, result.stdout) == (1, b"") and cause in result.stderr


def test_days_without_details_are_exported_as_dates(server, loader):
    server.client("RT.CREATE", "t", "TIMEZONE", "Asia/Tokyo", "PROPERTY", "n", "INT")
    for day in (1, 2, 2, 3, 4):
        server.client("RT.TRACK", "t", "a", "e", f"2020-01-0{day} 08:00", "n", day)
    server.client("RT.TRIM", "t", "EVENTS", "2020-01-02", "DETAIL", "2020-01-03")
    result = loader.run("export", "t", "--events", "--to", "2020-01-03")
    assert list(csv.reader(io.StringIO(result.stdout.decode())))[1:] == [
        ["a", "2020-01-02", "e", ""], ["a", "2020-01-02T23:00:00.000Z", "e", "3"]]
    assert b"details are not kept" in result.stderr
    assert b"first day kept is 2020-01-02" in loader.run("export", "t", "--events", "--from", "2020-01-01").stderr


@pytest.mark.parametrize("detail", ["UNLIMITED", 0])
def test_a_scan_gives_each_lasting_event_once_while_others_come_and_go(server, detail):
    client, rng = server.client, random.Random(2)
    client("RT.CREATE", "t", "IDS", "INT", "DETAIL", detail)

    def add(rows, first):
        events = [(row, START + rng.randrange(2) * 86_400_000 + first + n, rng.choice([b"a", b"b"]))
                  for n, row in enumerate(rows)]
        client("RT.LOAD", "t", column(*(str(row) for row in rows)), "TIMES", times(*(event[1] for event in events)),
               "EVENTS", column(*(event[2] for event in events)))
        return events

    rows = [*range(0, 600, 2), 70_000, 2**32 - 2]
    lasting = add([rng.choice([300, rng.choice(rows)]) for _ in range(12_000)], 0)
    seen, cursor, pages = [], 0, 0
    while cursor != b"0":
        cursor, grid = client("RT.SCANEVENTS", "t", cursor, "COUNT", 100)
        assert len(grid) <= 1 + 100 + 512
        seen += map(tuple, grid[1:])
        pages += 1
        add([rng.choice([300, rng.choice(rows) + 1]) for _ in range(100)], 20_000)
        client("RT.DEL", "t", rng.choice(rows) + 1)
    assert pages > 10
    if detail == 0:
        lasting = {(row, b"2026-02-25" if time < START + 10**6 else b"2026-02-26", name) for row, time, name in lasting}
    counts = Counter(seen)
    assert all(counts[event] == 1 for event in lasting)
