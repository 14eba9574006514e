"""Files that could make `roarkv load` change, lose or double data without a word."""
import pytest

from loads import Loader, contents, event_count, schema

ROWS = ["--id", "id", "--field", "v"]
EVENTS = ["--id", "id", "--time", "ts", "--event-name", "e"]
NEW_YEAR = 1_767_225_600_000


@pytest.fixture
def loader(server, tmp_path):
    return Loader(server, tmp_path)


def values(server, table="t"):
    return {id_.decode(): fields.get(b"v") for id_, (fields, _) in contents(server.client, table).items()}


def test_another_encoding_does_not_make_another_file(server, loader):
    text = b"id,ts,v\n\x80,2026-01-01,\x80 5\n"
    loader.load("t", text, *EVENTS, "--encoding", "latin1")
    assert "loaded before" in loader.load("t", text, *EVENTS, "--encoding", "LATIN1")
    message = loader.refusal("t", text, *EVENTS, "--encoding", "windows-1252")
    assert "other options" in message and "with no event" in message
    assert event_count(server.client, "t") == 1


def test_a_file_that_has_grown_or_was_saved_again_doubles_nothing(server, loader):
    header, lines = "id,ts\n", "".join(f"u{n},2026-01-02\n" for n in range(12_000))
    more = "new,2026-01-03\n"
    loader.load("t", header + lines, *EVENTS)
    server.crash_and_restart()
    for text, edge in [(header + lines + more, 'first line, of the id "u0"'),
                       (header + more + lines, 'last line, of the id "u11999"'),
                       (header + lines.replace("2026-01-02", "02.01.2026"), "first line"),
                       ((header + lines).replace("\n", "\r\n"), "--again")]:
        assert edge in loader.refusal("t", text, *EVENTS)
    assert event_count(server.client, "t") == 12_000
    assert "1 event" in loader.load("t", header + more, *EVENTS)
    assert "12001 events" in loader.load("t", header + lines + more, *EVENTS, "--again", "x")
    assert "doubled" in loader.refusal("u", header + more, loader.file(header + more + lines), *EVENTS)
    loader.load("u", header + more, loader.file(header + more), *EVENTS)
    assert event_count(server.client, "u") == 1


@pytest.mark.parametrize("option", ["v:TAG", "v:TAGS"])
def test_a_field_has_one_spelling_of_a_tag(server, loader, option):
    whole, mixed = "id,v\na,1.0\nb,2.0\n", "id,v\nc,2.0\nd,2.1\n"
    options = ["--id", "id", "--field", option]
    loader.load("together", whole, loader.file(mixed), *options)
    loader.load("later", mixed, *options)
    loader.load("later", whole, *options)
    assert [server.client("RT.COUNT", table, "v == '2.0'") for table in ("together", "later")] == [2, 2]
    assert '"1.0" is read without its .0' in loader.load("t", whole, *options)
    message = loader.refusal("t", mixed, *options)
    assert 'line 2: "2.0"' in message and "--exact" in message


@pytest.mark.parametrize("detail", ["UNLIMITED", "trimmed", 0])
def test_a_property_has_one_spelling_of_a_tag(server, loader, detail):
    server.client("RT.CREATE", "t", "DETAIL", "UNLIMITED" if detail else 0, "PROPERTY", "v", "TAG")
    loader.load("t", "id,ts,v\na,2020-01-01,1.0\nb,2020-02-01,2.0\n", *EVENTS, "--property", "v")
    if detail == "trimmed":
        server.client("RT.TRIM", "t", "DETAIL", "2020-01-15")
    result = loader.run("load", "t", loader.file("id,ts,v\nc,2020-03-01,2.0\nd,2020-03-01,2.1\n"), *EVENTS,
                        "--property", "v")
    assert (b'line 2: "2.0"' in result.stderr, result.returncode) == ((True, 1) if detail else (False, 0))


@pytest.mark.parametrize("ids, line", [("12.0 guest 12", 2), ("guest 12.0", 3), ("a #REF!", 3), ("1 #NAME?", 3),
                                       ("a NA NULL", 4), ("a id", 3)])
def test_a_doubtful_id_is_refused(server, loader, ids, line):
    text = "\n".join(["id", *ids.split()])
    message = loader.refusal("t", text, "--id", "id")
    assert f"line {line}: " in message and "--exact" in message
    loader.load("t", text, "--id", "id", "--exact")
    assert sorted(values(server)) == sorted(ids.split())


def test_a_similar_json_key_is_another_column(server, loader):
    both, one = '{"_id":{"$oid":"ab"},"ID":1,"id":"u1","v":1}\n', '{"_id":"doc2","v":2}\n'
    assert "1 line with no id" in loader.load("t", both + one, *ROWS)
    message = loader.refusal("u", one + both, *ROWS)
    assert "line 2: " in message and "--exact" in message
    loader.load("u", one + both, *ROWS, "--exact")
    loader.load("w", both, "--id", "_id.$oid", "--field", "v=id")
    assert [values(server, table) for table in "tuw"] == [{"u1": 1}, {"u1": 1}, {"ab": b"u1"}]
    assert "is an object" in loader.refusal("x", '{"_id":{"$oid":"ab"},"v":1}', *ROWS)
    assert "more than one key" in loader.refusal("x", '{"id":1,"id":2,"v":1}', *ROWS)


@pytest.mark.parametrize("token", ["1x2", "nul", "tru", "none", "-", "falsely"])
def test_a_token_that_is_not_json_is_refused(loader, token):
    assert "line 2: " in loader.refusal("t", '{"id":"a","v":"b"}\n{"id":"b","v":%s}\n' % token, *ROWS)


@pytest.mark.parametrize("cells", [['"best pizza', "x", 'tv 55"'], ['"best" pizza'], ['"best']])
@pytest.mark.parametrize("end", ["", "\r\n"])
def test_bare_quotes_between_tabs(server, loader, cells, end):
    text = "id\tv\n" + "\n".join(f"u{n}\t{cell}" for n, cell in enumerate(cells)) + end
    message = loader.refusal("t", text, *ROWS)
    assert "line 2: " in message and "--no-quotes" in message
    loader.load("t", text, *ROWS, "--no-quotes")
    assert values(server) == {f"u{n}": cell.encode() for n, cell in enumerate(cells)}


def test_quoted_line_ends_between_tabs(server, loader):
    loader.load("t", 'id\tv\na\t"x\ny"\n', *ROWS)
    loader.load("t", 'id\tv\nb\t"x\ny\tz"\n', *ROWS, "--quotes")
    assert values(server) == {"a": b"x\ny", "b": b"x\ny\tz"}


def test_a_short_year_may_come_first(loader):
    assert "--time-format dmy or ymd" in loader.refusal("t", "id,ts\na,26/03/04\nb,26/03/05\n", *EVENTS)


@pytest.mark.parametrize("time", ["2026-01-01 00:00:00 +0000 UTC", "2026-01-01 01:00:00 +0100 CET",
                                  "2026-01-01T01:00+01:00[Europe/Berlin]", "2026-01-01T00:00Z[UTC]"])
def test_a_zones_name_may_follow_an_offset(server, loader, time):
    loader.load("t", f"id,ts\na,{time}\n", *EVENTS)
    assert server.client("RT.EVENTS", "t", "a")[1][0] == NEW_YEAR


@pytest.mark.parametrize("day, encoding", [("13.01.2026", "utf-8"), ("01.01.2026", "utf-8"), ("2026-01-13", "utf-16")])
def test_a_regional_file_may_have_dots_between_thousands(loader, day, encoding):
    text = f"id\tts\tv\na\t{day}\t1.234\nb\t{day}\t950\n".encode(encoding)
    assert "--decimal" in loader.refusal("t", text, *EVENTS, "--property", "v")


def test_an_ip_address_is_no_number(server, loader):
    loader.load("t", "id,ip,v\na,192.168.100.200,1.250\n", *ROWS, "--field", "ip")
    assert contents(server.client, "t") == {b"a": ({b"ip": b"192.168.100.200", b"v": b"1.250"}, [])}


@pytest.mark.parametrize("code, number", [("01234", 1234), ("+4930123456", 4930123456), ("1.2E+17", 12 * 10**16)])
def test_a_code_does_not_pass_for_a_number_of_the_table(server, loader, code, number):
    loader.load("t", "id,v\na,12345\n", *ROWS)
    message = loader.refusal("t", f"id,v\na,{code}\n", *ROWS)
    assert "line 2: " in message and "--field v:INT" in message
    loader.load("t", f"id,v\na,{code}\n", "--id", "id", "--field", "v:INT")
    assert values(server) == {"a": number}


def test_too_many_places_name_a_way_out(loader):
    loader.load("t", "id,v\na,1\n", *ROWS)
    assert "--field v:DECIMAL1" in loader.refusal("t", "id,v\na,5.5\n", *ROWS)
    assert "at most 2 places" in loader.refusal("u", f"id,v\na,{1 / 3}\n", "--id", "id", "--field", "v:DECIMAL2")


def test_repeats_of_the_header_are_passed_over(server, loader):
    loader.load("t", '\ufeff"id","v"\na,1\n\ufeff"id","v"\nb,2\nID,V\n', *ROWS)
    loader.load("t", "id\na\n\ufeffid\nid\n", "--id", "id", "--null", "id")
    assert values(server) == {"a": 1, "b": 2}


def test_a_line_that_only_resembles_the_header_is_kept(server, loader):
    loader.load("t", "id,v\npaid,v\n", *ROWS)
    assert values(server) == {"paid": b"v"}


def test_an_empty_file_has_no_lines(server, loader):
    assert "0 events" in loader.load("t", "", *EVENTS, "--property", "v:INT")
    assert schema(server.client, "t") == {"v": "INT"}
    loader.load("t", "\n", loader.file("id,ts\na,2026-01-01\n"), *EVENTS)
    assert event_count(server.client, "t") == 1
