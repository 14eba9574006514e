"""What `roarkv load` makes of files as people save them."""
import gzip
import json
import subprocess
from datetime import datetime

import pytest

from loads import Loader, contents, schema
from resp import pairs

OPTIONS = "--id user_id --time ts --event name --field country --field zip --property amount".split()
CLEAN = """user_id,ts,name,country,zip,amount
101,2026-03-04 09:30:00,signup,DE,01067,
102,2026-03-05 10:00:00,purchase,NA,10115,1219.99
101,2026-03-15 18:45:10,purchase,Côte d'Ivoire,,5.5
103,2026-04-02 07:00:00,refund,Fiji,99999,-3
"""
LINES = [line.split(",") for line in CLEAN.splitlines()]


def at(text):
    return round(datetime.fromisoformat(text).timestamp() * 1000)


EXPECTED = {
    b"101": ({b"country": "Côte d'Ivoire".encode(), b"zip": b"01067"},
             [[at("2026-03-04 09:30Z"), b"signup", None], [at("2026-03-15 18:45:10Z"), b"purchase", b"5.50"]]),
    b"102": ({b"country": b"NA", b"zip": b"10115"}, [[at("2026-03-05 10:00Z"), b"purchase", b"1219.99"]]),
    b"103": ({b"country": b"Fiji", b"zip": b"99999"}, [[at("2026-04-02 07:00Z"), b"refund", b"-3.00"]]),
}


def joined(lines, separator=","):
    return "".join(separator.join(line) + "\n" for line in lines)


def changed(position, change):
    return [LINES[0]] + [line[:position] + [line[position] and change(line[position])] + line[position + 1:]
                         for line in LINES[1:]]


def with_times(pattern):
    return joined(changed(1, lambda text: '"' + datetime.fromisoformat(text).strftime(pattern) + '"'))


def json_lines(**keywords):
    rows = [dict(zip(LINES[0], line)) for line in LINES[1:]]
    return "".join(json.dumps({"other": {"zip": [1]}, **row, "user_id": int(row["user_id"]), "zip": row["zip"] or None,
                               "amount": float(row["amount"]) if row["amount"] else None}, **keywords) + "\n"
                   for row in rows)


def zstd(data):
    return subprocess.run(["zstd", "-c"], input=data, capture_output=True, check=True).stdout


SAME = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "tabs": joined(LINES, "\t"),
    "bars": joined(LINES, "|"),
    "padding": joined(LINES, " , "),
    "decimal commas": joined(changed(5, lambda text: text.replace(".", ",").replace("1219", "1.219")), ";"),
    "money": joined(changed(5, lambda text: f'"${float(text):,.2f}"'.replace("$-3.00", "($3.00)"))),
    "float noise": CLEAN.replace("1219.99", "1219.9899999999998"),
    "exponent": CLEAN.replace("5.5", "5.5e+00"),
    "R's gaps": CLEAN.replace("01067,\n", "01067,NA\n"),
    "title lines": 'sep=;\nUsers, and their "events\n\n' + joined(LINES, ";"),
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n  \n"),
    "header in words": CLEAN.replace("user_id,ts,name", "User ID,TS,Name "),
    "pandas": joined([str(number - 1) if number else "", *line]
                     for number, line in enumerate(changed(0, lambda text: text + ".0"))).replace("10115", "10115.0"),
    "all quoted": joined([f'"{cell}"' for cell in line] for line in LINES),
    "quoted line ends": joined(['"a ""note"",\r\nwhich goes on"', *line] for line in LINES),
    "spare separators": CLEAN.replace("\n", ",\n").replace("amount,", "amount"),
    "joined files": joined(LINES[:3] + [LINES[0]] + LINES[3:]),
    "Excel's constants": CLEAN.replace("01067", '="01067"'),
    "newest first": joined([LINES[0]] + LINES[:0:-1]),
    "gzip in two members": gzip.compress(CLEAN[:50].encode()) + gzip.compress(CLEAN[50:].encode()),
    "JSON Lines": json_lines(),
    "JSON Lines from Windows": "\ufeff" + json_lines(ensure_ascii=False).replace("\n", "\r\n\r\n"),
    "JSON Lines from pandas": json_lines().replace("null", "NaN"),
    "seconds": joined(changed(1, lambda text: f"{at(text + 'Z') / 1000}")),
    "milliseconds": joined(changed(1, lambda text: f"{at(text + 'Z')}")),
    "microseconds": joined(changed(1, lambda text: f"{at(text + 'Z')}000")),
    "nanoseconds": joined(changed(1, lambda text: f"{at(text + 'Z')}000000")),
    **{pattern: with_times(pattern) for pattern in (
        "%Y-%m-%dT%H:%M:%S.000000Z", "%Y-%m-%d %H:%M:%S UTC", "%Y/%m/%d %-H:%M:%S", "%d/%m/%Y %H:%M:%S",
        "%-m/%-d/%y %-I:%M:%S %p", "%d.%m.%Y, %H:%M:%S", "%d-%b-%y %H:%M:%S", "%B %-d, %Y at %-I:%M:%S %p",
        "%a, %d %b %Y %H:%M:%S +0000", "%a %b %e %H:%M:%S UTC %Y", "%d/%b/%Y:%H:%M:%S +0000", "%Y%m%d%H%M%S",
        "%Y%m%dT%H%M%SZ", "%a %b %d %Y %H:%M:%S GMT+0000 (Coordinated Universal Time)")},
}


@pytest.fixture
def loader(server, tmp_path):
    return Loader(server, tmp_path)


def test_every_usual_form_of_a_file_gives_the_same_table(server, loader):
    for name, text in {**SAME, "zstd": zstd(CLEAN.encode())}.items():
        loader.load(name, text, *OPTIONS)
        assert schema(server.client, name) == {"country": "TAG", "zip": "TAG", "amount": "DECIMAL 2"}, name
        assert contents(server.client, name) == EXPECTED, name


def test_records_that_straddle_the_read_buffer(server, loader):
    notes = [f'"{"x" * (number % 97)}""\r\n{"y" * 300}"' for number in range(8000)]
    text = "id,note,last\r\n" + "".join(f"{number},{note},v{number}\r\n" for number, note in enumerate(notes))
    loader.load("t", gzip.compress(text.encode(), 1), "--id", "id", "--field", "last")
    assert server.client("RT.COUNT", "t", "has(last)") == 8000
    assert server.client("RT.GET", "t", 7999) == [b"last", b"v7999"]
    assert "line 16002: the header has 3 cells" in loader.refusal("u", text + "1,2\r\n", "--id", "id")


def test_what_is_ambiguous_names_its_line_and_the_option_that_settles_it(server, loader):
    def line(id_="1", time="2026-03-04", value="1"):
        return f"id;ts;v\n{id_};{time};{value}\n"

    march, april = at("2026-03-04 00:00Z"), at("2026-04-03 00:00Z")
    for number, (text, advice, options, id_, time, value) in enumerate([
        (line(time="03/04/2026"), "--time-format dmy or mdy", ["--time-format", "dmy"], b"1", april, 1),
        (line(time="03/04/2026"), "--time-format dmy or mdy", ["--time-format", "mdy"], b"1", march, 1),
        (line(time="26-03-04"), "ymd", ["--time-format", "ymd"], b"1", march, 1),
        (line(time="46085,5"), "excel", ["--time-format", "excel"], b"1", march + 43_200_000, 1),
        (line(time="86400"), "--time-format s", ["--time-format", "s"], b"1", 86_400_000, 1),
        (line(value="1,234"), "--decimal point", ["--decimal", "point"], b"1", march, 1234),
        (line(value="1,234"), "--decimal comma", ["--decimal", "comma"], b"1", march, b"1.234"),
        (line(value="1.234"), "--decimal comma", ["--decimal", "comma"], b"1", march, 1234),
        (line(id_="1.2E+17"), "--exact", ["--exact"], b"1.2E+17", march, 1),
        (line(id_="NULL"), '--null "NULL"', ["--exact"], b"NULL", march, 1),
        (line(id_="é").encode("cp1252"), "--encoding", ["--encoding", "windows-1252"], "é".encode(), march, 1),
    ]):
        common = ["--id", "id", "--time", "ts", "--event-name", "e", "--property", "v"]
        message = loader.refusal(number, text, *common)
        assert "line 2: " in message and advice in message
        loader.load(number, text, *common, *options)
        assert contents(server.client, number) == {id_: ({}, [[time, b"e", value]])}


def test_another_line_or_column_settles_what_one_value_leaves_open(server, loader):
    loader.load("t", "id;ts;a;b\n1;03/04/2026;1,234;\n2;03/13/2026;;0,5\n", "--id", "id", "--time", "ts",
                "--event-name", "e", "--property", "a", "--property", "b")
    assert server.client("RT.EVENTS", "t", 1)[1] == [at("2026-03-04 00:00Z"), b"e", b"1.234", None]


def test_a_bad_line_stops_the_load_before_anything_is_sent(server, loader):
    many = CLEAN + "104,2026-04-03,login,DE,1,1.5\n" * 5000
    for line, cause in [
        ("9,yesterday,login,,,", '"yesterday" is no time'),
        ("9,März,login,,,", '"März" is no time'),
        ("9,2026-02-30,login,,,", "no date of the calendar"),
        ("9,2026-03-04 09:30 PST,login,,,", "is no time"),
        ("9,,login,,,", 'no time in "ts"'),
        ("9,2026-03-04,,,,", 'no event in "name"'),
        ("9,2026-03-04,*,,,", "invalid event name"),
        ("9,2026-03-04,login", "has 6 cells, and this line 3"),
        ("9,2026-03-04,login,,,1,5", "needs quotes"),
        ("9,2026-03-04,login,Korea, South,1,", "needs quotes"),
        ('9,2026-03-04,login,"DE,,', "never closed"),
        ('9,2026-03-04,login,"D"E",,', "must be doubled"),
        ("9,2026-03-04,login,,,0.1234567891", "too many decimal places"),
        ('9,2026-03-04,login,,,"1,5"', "another decimal mark"),
        ("9,2026-03-04,login,,,92233720368547758.08", "too high"),
        ("9,2026-03-04,login,,,about 5", "--property amount:TAG"),
        ("9,2026-03-04,login,,1.2E+17,", "spreadsheet"),
        (f"9,2026-03-04,login,{'x' * 1025},,", "too long"),
        (f"{'x' * 1025},2026-03-04,login,,,", "too long"),
        ("9.0,2026-03-04,login,,,", "--exact"),
    ]:
        result = loader.run("load", "t", loader.file(CLEAN), loader.file(many + line + "\n"), *OPTIONS)
        assert result.returncode == 1 and "line 5006: " in result.stderr.decode(), line
        assert cause in result.stderr.decode()
    assert server.client("DBSIZE") == 0


def test_a_file_that_cannot_be_read_says_why(server, loader):
    packed = gzip.compress(CLEAN.encode())
    for text, cause in [
        (CLEAN.replace("zip", "postcode"), 'no column "zip". The nearest to a header is line 1, with "user_id"'),
        (CLEAN.replace("amount", "amount,amount"), "more than one column"),
        (packed[:-3], "cut short"),
        (packed[:-8] + b"0000" + packed[-4:], "damaged"),
        (zstd(CLEAN.encode())[:-3], "cut short"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        (b"PK\3\4....", "workbook"),
        ('[\n  {"user_id": 1}\n]', "JSON Lines"),
        (json_lines()[:-5], "line 4: expected one whole JSON object"),
        (json_lines().replace("\n", "", 1), "line 1: something follows"),
        (json_lines().replace('"country"', '"land"'), 'no line has the key "country"'),
        (json_lines().replace("1219.99", "twelve"), "line 2: "),
        (with_times("%d/%m/%Y") + "9,03/16/2026,login,,,\n", 'line 6: "03/16/2026" has its day and month in another'),
    ]:
        assert cause in loader.refusal("t", text, *OPTIONS)
    assert b"No such file" in loader.run("load", "t", "missing.csv", *OPTIONS).stderr
    assert server.client("DBSIZE") == 0


def test_types_come_from_all_of_all_files(server, loader):
    header = "id,n,price,code,mixed,phone,long,likes,forced,gaps,nothing\n"
    first = header + '1,12.0,1,12,12,+4930123456,1,"[""a"",""b""]",12,NA,\n' * 6000
    second = header + "2,13.0,0.125,007,C536,,123456789012345678901,[],13,NA,\n"
    names = [name + ":TAG" * (name == "forced") for name in header.strip().split(",")[1:]]
    result = loader.run("load", "t", loader.file(first), "-", "--id", "id",
                        *(word for name in names for word in ("--field", name)), input=second.encode())
    assert schema(server.client, "t") == {"n": "INT", "price": "DECIMAL 3", "likes": "TAGS",
                                          **dict.fromkeys(["code", "mixed", "phone", "long", "forced", "gaps"], "TAG")}
    printed = " ".join(result.stdout.decode().split())
    assert "field price DECIMAL 3" in printed and "nothing left out" in printed
    assert 'field code TAG not a number, because of "007" in standard input, line 2' in printed
    assert pairs(server.client("RT.GET", "t", 1)) == {
        b"n": 12, b"price": b"1.000", b"code": b"12", b"mixed": b"12", b"phone": b"+4930123456", b"long": b"1",
        b"likes": [b"a", b"b"], b"forced": b"12", b"gaps": b"NA"}


def test_null_and_lines_with_no_id(server, loader):
    printed = loader.load("t", "id,country\n1,NA\nNA,DE\n,FR\n2,ES\n", "--id", "id", "--field", "country",
                          "--null", "NA")
    assert "2 lines with no id skipped" in printed
    assert contents(server.client, "t") == {b"1": ({}, []), b"2": ({b"country": b"ES"}, [])}


def test_columns_take_other_names_and_json_nests(server, loader):
    loader.load("t", '{"User": {"ID": 7.0}, "Price (€)": "2.50", "likes": ["x"], "ok": true}\n', "--id", "user.id:INT",
                "--field", "price=Price (€):DECIMAL4", "--field", "Likes", "--field", "ok")
    assert contents(server.client, "t") == {7: ({b"price": b"2.5000", b"Likes": [b"x"], b"ok": b"true"}, [])}


def test_times_with_no_offset_are_in_the_zone(server, loader):
    text = "id,ts\n1,2026-03-29 01:30\n1,2026-03-29 03:30\n1,2026-07-01 00:30\n1,2026-07-01T22:30Z\n"
    loader.load("t", text, "--id", "id", "--time", "ts", "--event-name", "e", "--timezone", "Europe/Berlin")
    loader.load("t", "id,ts\n1,2026-12-01\n", "--id", "id", "--time", "ts", "--event-name", "e")
    assert [line[0] for line in server.client("RT.EVENTS", "t", 1)[1:]] == [
        at(text) for text in ("2026-03-29 00:30Z", "2026-03-29 01:30Z", "2026-06-30 22:30Z", "2026-07-01 22:30Z",
                              "2026-11-30 23:00Z")]
    assert server.client("RT.TREND", "t", "e", "2026-07-01", "2026-07-02")[1:] == [
        [b"2026-07-01", 1], [b"2026-07-02", 1]]


def test_a_file_must_fit_the_table_that_exists(server, loader):
    server.client("RT.CREATE", "t", "IDS", "INT", "FIELD", "zip", "TAG", "PROPERTY", "amount", "DECIMAL", 1)
    assert 'line 3: "1219.99" has too many decimal places' in loader.refusal("t", CLEAN, *OPTIONS)
    assert 'line 5: "x" is no id' in loader.refusal("t", CLEAN.replace("103", "x"), *OPTIONS)
    assert "is a property" in loader.refusal("t", CLEAN, "--id", "user_id", "--field", "amount")
    assert "is TAG in the table" in loader.refusal("t", CLEAN, "--id", "user_id", "--field", "zip:INT")
    assert schema(server.client, "t") == {"zip": "TAG", "amount": "DECIMAL 1"}
    loader.load("t", CLEAN.replace("1219.99", "1219.90"), *OPTIONS)
    assert server.client("RT.COUNT", "t", "country == 'NA' & did(purchase[amount == 1219.9])") == 1
