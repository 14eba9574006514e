"""Two public files, loaded as they are by `roarkv load` and by DuckDB. test_tables_duckdb.py credits them."""
import csv
import io
import os
import subprocess

import pytest

from loads import Loader, schema

pytestmark = [pytest.mark.duckdb, pytest.mark.skipif("ROARKV_DUCKDB" not in os.environ,
                                                     reason="ROARKV_DUCKDB is not set")]


def check(loader, command, sql):
    ours = loader.run("query", "--csv", *command).stdout
    theirs = subprocess.check_output([os.environ["ROARKV_DUCKDB"], "-csv", "-nullvalue", "", "-c", sql])
    ours, theirs = (sorted(list(csv.reader(io.StringIO(text.decode())))[1:]) for text in (ours, theirs))
    assert ours and ours == theirs


def test_a_shops_invoices(server, data, tmp_path):
    loader, path = Loader(server, tmp_path), data / "events/online-retail.csv.gz"
    result = loader.run("load", "t", path, *"""--id customer_id --time invoice_date --event-name purchase
        --field country --property unit_price --property quantity --property stock_code --property invoice_no
        --timezone Europe/London""".split())
    assert b"406829 events, 4372 new rows.\n  135080 lines with no id skipped." in result.stdout
    assert schema(server.client, "t") == {"country": "TAG", "unit_price": "DECIMAL 3", "quantity": "INT",
                                          "stock_code": "TAG", "invoice_no": "TAG"}
    lines = f"(SELECT *, row_number() OVER () AS line FROM '{path}' QUALIFY CustomerID IS NOT NULL)"
    check(loader, ["RT.TREND", "t", "purchase", "2010-12-01", "2011-12-31", "BY", "country", "PER", "MONTH",
                   "MEASURE", "rows", "MEASURE", "sum(unit_price)", "MEASURE", "sum(quantity)"], f"""
        SELECT date_trunc('month', InvoiceDate)::DATE, latest, count(DISTINCT CustomerID),
               sum(UnitPrice::DECIMAL(18, 3)), sum(Quantity)
        FROM (SELECT *, arg_max(Country, (InvoiceDate, line)) OVER (PARTITION BY CustomerID) AS latest FROM {lines})
        GROUP BY ALL""")


def test_a_forums_posts(server, data, tmp_path):
    loader, path = Loader(server, tmp_path), data / "events/travel-forum.csv.gz"
    result = loader.run("load", "t", path, *"""--id user --time time --event event --property score
        --timezone America/New_York""".split())
    assert b"376682 events, 44203 new rows." in result.stdout
    check(loader, ["RT.TREND", "t", "comment", "2011-06-01", "2017-12-31", "BY", "score", "MEASURE", "rows",
                   "MEASURE", "events"], f"""
        SET TimeZone = 'America/New_York';
        SELECT time::TIMESTAMPTZ::DATE, score, count(DISTINCT "user"), count(*)
        FROM read_csv('{path}', all_varchar = true) WHERE event = 'comment' GROUP BY ALL""")
