"""Tables with very many properties, tags, names or events of one row."""
import random

import pytest

from resp import OK, pairs

NOON = "2026-01-01T12:00:00"


def properties(count):
    return [word for number in range(count) for word in ("PROPERTY", f"p{number}", "INT")]


def values(numbers):
    return [word for number, value in numbers.items() for word in (f"p{number}", value)]


def detail_bytes(client):
    return pairs(pairs(client("RT.INFO", "t"))[b"memory"])[b"details"]


def test_properties_can_be_dropped_and_declared_again_without_end(server):
    client = server.client
    lowest = {number: number - 2**63 for number in range(256)}
    client("RT.CREATE", "t", *properties(256))
    for row in range(5):
        drops = [word for number in range(256) for word in ("DROP", f"p{number}")]
        assert client("RT.ALTER", "t", *drops, *properties(256)) == OK
        client("RT.TRACK", "t", row, "e", NOON, *values(lowest))
    for _ in range(2):
        found = [[line[2:] for line in server.client("RT.EVENTS", "t", row)[1:]] for row in range(5)]
        assert found == [[[None] * 256]] * 4 + [[list(lowest.values())]]
        server.client("SAVE")
        server.crash_and_restart()


def test_a_dropped_property_gives_its_memory_back(server):
    client, chance = server.client, random.Random(1)
    client("RT.CREATE", "t", *properties(2))
    client.pipeline([["RT.TRACK", "t", row, "e", NOON, "p0", 1, "p1", chance.getrandbits(62)] for row in range(5000)])
    before = detail_bytes(client)
    client("RT.ALTER", "t", "DROP", "p1")
    assert detail_bytes(client) < before / 3
    assert client("RT.COUNT", "t", "did(e[p0 == 1])") == 5000


def test_rare_properties_cost_only_the_events_that_have_them(server):
    client, chance = server.client, random.Random(1)
    client("RT.CREATE", "t", *properties(200))
    # p0 becomes common halfway.
    events = [(chance.randrange(40), {number: chance.randrange(-2**30, 2**30)
                                      for number in chance.sample(range(200), 3) + [0] * (at > 1500)})
              for at in range(3000)]
    client.pipeline([["RT.TRACK", "t", row, "e", NOON, *values(own)] for row, own in events])
    assert detail_bytes(client) < 60 * len(events)
    client("RT.DEL", "t", 0)
    client("RESTORE", "copy", 0, client("DUMP", "t"))
    for key in ("t", "copy"):
        for row in range(1, 40):
            assert [line[2:] for line in client("RT.EVENTS", key, row)[1:]] == [
                [own.get(number) for number in range(200)] for owner, own in events if owner == row]
        assert client("RT.COUNT", key, "did(e[p7 > 0])") == len(
            {row for row, own in events if row != 0 and own.get(7, 0) > 0})


def test_an_event_far_ahead_does_not_put_details_off_for_years(server):
    client = server.client
    client("RT.CREATE", "t", "DETAIL", 30, *properties(1))
    client("RT.TRACK", "t", "wrong clock", "e", "2099-01-01")
    client("RT.ALTER", "t", "DETAIL", 0)
    assert "did(*, today+2, 2099-01-01)" in client("RT.ALTER", "t", "DETAIL", 30).text
    client("RT.DEL", "t", "wrong clock")
    assert client("RT.ALTER", "t", "DETAIL", 30) == OK
    client("RT.TRACK", "t", "ann", "e", "*", "p0", 5)
    assert [line[1:] for line in client("RT.EVENTS", "t", "ann")[1:]] == [[b"e", 5]]


def test_a_repeated_match_follows_the_table_and_the_parameters(server):
    def match(country):
        return ["RT.MATCH", "t", "ann", "country == $c", "PARAM", "c", country]
    schema = ["RT.CREATE", "t", "FIELD", "country", "TAG"]
    replies = server.client.pipeline([
        schema, ["RT.SET", "t", "ann"], match("DE"), ["RT.SET", "t", "ann", "country", "DE"], match("DE"), match("DE"),
        match("FR"), ["DEL", "t"], schema, ["RT.SET", "t", "ann", "country", "FR"], match("FR"),
        ["RT.ALTER", "t", "DROP", "country"], match("FR")])
    assert replies[:-1] == [OK, 1, 0, 0, 1, 1, 0, 1, OK, 1, 1, OK]
    assert "unknown field" in replies[-1].text


def test_a_parameter_stands_for_a_day_of_a_range(server):
    server.client("RT.CREATE", "t")
    server.client("RT.TRACK", "t", "ann", "e", NOON)
    assert server.client("RT.TREND", "t", "e", "$day", "$day", "PARAM", "day", "2026-01-01")[1:] == [[b"2026-01-01", 1]]


@pytest.mark.parametrize("request_words", [
    ["RT.MATCH", "t", "bot", f"did(e[in(p0, {', '.join(map(str, range(100)))})])"],
    ["RT.EVENTS", "t", "wide"],
    ["RT.DEL", "t", "wide"],
    ["RT.QUERY", "t", "all()", "LIMIT", 1, "RETURN", "likes"],
    ["RT.SCAN", "t", 0, "all()", "COUNT", 1, "RETURN", "likes"],
    ["RT.UNSET", "t", "bot", "likes"],
    ["RT.COUNT", "t", "or(days(e, today-9000, today)) & syntax error"],
], ids=lambda words: words[0])
def test_long_work_on_one_row_leaves_the_event_loop(server, request_words):
    client = server.client
    client("RT.CREATE", "t", "FIELD", "likes", "TAGS", *properties(100))
    client.pipeline([["RT.SET", "t", "bot", "likes", tag] for tag in range(3000)]
                    + [["RT.TRACK", "t", "bot", "e", NOON, "p0", -1]] * 3000
                    + [["RT.TRACK", "t", "wide", "f", f"2026-01-{day:02}", *values(dict.fromkeys(range(100), 1))]
                       for day in range(1, 11)] * 100)
    before = int(client.info("stats")["total_long_commands"])
    client(*request_words)
    assert int(client.info("stats")["total_long_commands"]) == before + 1
