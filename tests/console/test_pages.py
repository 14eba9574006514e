"""The console in a browser. Its numbers are compared with the server's replies to commands written here."""
import random
from datetime import date, timedelta

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from consoles import Console
from pages import Page, start_browser
from servers import Server, wait_until

MARCH = {"table": "users", "from": "2025-03-03", "to": "2025-03-30"}
DAYS = [MARCH["from"], MARCH["to"]]
HOSTILE = ["<img src=x onerror=alert(1)>", "O'Brien \"$(exit 1)\" `x` !!", "=1+1", "a&b=c#d%", "__proto__", "東京"]


def fill(client):
    chance = random.Random(1)
    commands = ["RT.CREATE users FIELD country TAG FIELD plan TAG FIELD age INT PROPERTY amount DECIMAL 2".split()]
    for user in range(1500):
        commands.append(["RT.SET", "users", user, "country", chance.choice(["DE", "DE", "FR", "US"]),
                         "plan", chance.choice(["free", "pro"]), "age", chance.randrange(18, 70)])
        for event in chance.choices(["login", "trial", "purchase"], [6, 2, 1], k=4):
            amount = ["amount", f"{chance.randrange(100)}.25"] if event == "purchase" else []
            commands.append(["RT.TRACK", "users", user, event, date(2025, 3, 1) + timedelta(chance.randrange(35)),
                             *amount])
    commands.append(["RT.CREATE", HOSTILE[0], "FIELD", "name", "TAG", "FIELD", "n", "INT"])
    for text in [*HOSTILE, b"caf\xe9\x1b"]:
        commands.append(["RT.SET", HOSTILE[0], text, "name", text, "n", 2**63 - 1])
        commands.append(["RT.TRACK", HOSTILE[0], text, text, "2025-03-03"])
    commands += [["R.SETRANGE", "day:1", 0, 5000], ["R.SETRANGE", "day:2", 3000, 6000], ["SETBIT", "old", 9, 1],
                 ["R64.SETBIT", "wide:ids", 2**64 - 1, 1], ["RT.CREATE", "recent", "KEEP", 40, "DETAIL", 20]]
    commands += [["RT.TRACK", "recent", "a", "login", date.today() - timedelta(days)] for days in range(1, 60)]
    client.pipeline(commands)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("data"))
    fill(server.client)
    yield server
    assert server.stop() == 0


@pytest.fixture(scope="module")
def shared_page(filled, tmp_path_factory):
    downloads = tmp_path_factory.mktemp("downloads")
    with Console(filled) as console, start_browser(downloads) as browser:
        yield Page(browser, console, downloads)


@pytest.fixture
def page(shared_page):
    """Afterwards, checks that no script has thrown and that the security policy has had nothing to stop."""
    yield shared_page
    assert [entry for entry in shared_page.browser.get_log("browser") if entry["source"] != "network"] == []


@pytest.fixture
def grid(filled):
    def text(cell):
        return cell.decode() if isinstance(cell, bytes) else "" if cell is None else str(cell)
    return lambda *words: [[text(cell) for cell in line] for line in filled.client(*words)]


def test_a_table_shows_its_counts(page, filled):
    page.open(table="users")
    assert page.texts(".tiles dd:not(.muted)")[:3] == ["1,500", "6,000", "35"]
    logins = filled.client("RT.TREND", "users", "login", "2025-01-01", "2026-01-01", "PER", "ALL", "MEASURE", "events")
    assert page.cells("Events")[0] == ["login", "", f"{logins[1][1]:,}"]
    assert ["amount", "Property", "DECIMAL 2"] in page.cells("Fields")
    assert ["rows", "1500"] in page.download("users-info.csv")


def test_a_trend_follows_its_controls_and_the_history(page, grid):
    page.open(view="trend", **MARCH)
    plain = page.plotted()
    assert plain == [["Distinct rows", [int(rows) for _, rows in grid("RT.TREND", "users", "login", *DAYS)[1:]]]]
    for label, value in ("Event", "purchase"), ("Measure", "sum(amount)"), ("Break down (top 8)", "country"):
        Select(page.control(label)).select_by_value(value)
    page.find("[value=WEEK]").click()
    page.control("Event: filter by properties").click()
    page.press("amount > 50", Keys.ENTER)
    expected = grid("RT.TREND", "users", "purchase[amount > 50]", *DAYS, "PER", "WEEK", "MEASURE", "sum(amount)",
                    "BY", "country")
    page.browser.refresh()
    page.settle()
    assert dict(page.plotted()) == {country: [float(line[2]) for line in expected if line[1] == country]
                                    for country in ("DE", "FR", "US")}
    assert page.run_shown_command() == page.download("users-trend.csv") == expected
    assert "token" not in page.state()
    page.browser.execute_script("history.go(-4)")
    wait_until(lambda: page.texts("figure h2") == ["login · Distinct rows"])
    assert page.plotted() == plain


def test_retention_shows_each_cell(page, grid):
    page.open(view="retention", filter="plan == 'pro'", **MARCH)
    expected = grid("RT.RETENTION", "users", "login", "login", *DAYS, "PER", "WEEK", "FIRST", "WHERE", "plan == 'pro'")
    overall, *cohorts = [line[1:] for line in page.cells("Retention")]
    assert cohorts == [[size, *(f"{int(cell) / int(size):.1%}{cell}" for cell in cells)]
                       for _, size, *cells in expected[1:]]
    size, returned = (sum(int(line[column]) for line in expected[1:]) for column in (1, 3))
    assert overall[2] == f"{returned / size:.1%}{returned}"
    assert page.run_shown_command() == expected


def test_a_funnel_gains_and_loses_steps(page, grid):
    page.open(view="funnel", **MARCH)
    page.control("Remove step 2").click()
    page.find(".steps li:last-child button").click()
    page.settle()
    command = ["RT.FUNNEL", "users", *DAYS, "WITHIN", "14d", "STEP", "login", "STEP", "purchase", "STEP", "trial"]
    assert page.texts(".step-bar .muted") == [f"{int(rows):,}" for *_, rows in grid(*command)[1:]]
    Select(page.control("Break down")).select_by_value("plan")
    page.settle()
    assert {plan: counts for plan, *counts, _ in page.cells("Steps")} == {
        plan: [line[3] for line in grid(*command, "BY", "plan") if line[0] == plan] for plan in ("free", "pro")}


def test_lifecycle_and_stickiness_plot_their_grids(page, grid):
    page.open(view="lifecycle", **MARCH)
    _, *stages = zip(*grid("RT.LIFECYCLE", "users", "login", *DAYS, "PER", "WEEK"))
    assert page.plotted() == [[name.title(), [int(rows) * (-1 if name == "dormant" else 1) for rows in counts]]
                              for name, *counts in stages]
    page.find("nav [href*=stickiness]").click()
    wait_until(lambda: page.texts("figure h2") == ["Rows by active days"])
    assert page.plotted() == [["Rows", [int(rows) for _, rows in grid("RT.STICKINESS", "users", "login", *DAYS)[1:]]]]


def test_rows_are_picked_sorted_and_paged_by_keyboard(page, grid):
    page.open(view="rows", table="users", filter="age < 30 | age > 60")
    page.control("Filter").send_keys(Keys.TAB)
    page.press(Keys.TAB)
    page.press(Keys.SPACE)
    assert page.state()["pick"] == ["country=DE"]
    facets = grid("RT.FACETS", "users", "age < 30 | age > 60", "FACET", "country", "PICK", "DE", "FACET", "plan")
    assert page.texts(".facets label") == [value + rows for _, value, rows in facets[1:]]
    page.find("#sort-age").send_keys(Keys.ENTER)
    page.settle()
    page.press(Keys.ENTER)
    page.find("#page-Next").send_keys(Keys.ENTER)
    page.settle()
    page.press(Keys.ENTER)
    expected = grid("RT.QUERY", "users", "(age < 30 | age > 60) & country == 'DE'", "RETURN", "country",
                    "RETURN", "plan", "RETURN", "age", "SORTBY", "age", "DESC")
    assert page.cells("Rows") == expected[51:76]
    assert page.download("users-rows.csv") == expected


def test_the_filter_box_completes_counts_and_marks_errors(page, filled):
    page.open(view="rows", table="users")
    page.control("Filter").click()
    for typed, offered in ("cou", "country"), (" == 'F", "'FR'"), (" & di", "did("), ("p", "purchase"), ("[", "amount"):
        page.press(typed)
        wait_until(lambda: page.texts("[role=option] :first-child")[:1] == [offered])
        page.press(Keys.DOWN, Keys.ENTER)
    page.press(" > 5])")
    text = "country == 'FR' & did(purchase[amount > 5])"
    assert page.state()["filter"] == [text]
    assert page.texts(".note") == [f"{filled.client('RT.COUNT', 'users', text)} of 1,500 rows"]

    page.press(Keys.CONTROL, "a")
    page.press("country == 'é東' & plna == 'x'")
    assert page.texts("mark") == ["plna"]
    assert page.texts(".problem")[0].startswith("Column 19: ") and "plan" in page.texts(".problem")[0]


def test_names_and_values_stay_text(page):
    page.open(view="rows", table=HOSTILE[0])
    shown = [*HOSTILE, r"caf\xe9\x1b"]
    assert page.cells("Rows") == [[text, text, str(2**63 - 1)] for text in shown]
    assert ["'=1+1", "'=1+1", str(2**63 - 1)] in page.run_shown_command()
    for index, text in enumerate(page.texts(".facets .value")):
        option = f".facets label:nth-of-type({index + 1}) input"
        page.find(option).click()
        page.settle()
        assert [line[0] for line in page.cells("Rows")] == [text]
        assert len(page.run_shown_command()) == 2
        page.press(Keys.SPACE)

    page.open(view="trend", table=HOSTILE[0], by="name")
    for index, text in enumerate(page.texts("[aria-label=Event] option")[:-1]):
        Select(page.control("Event")).select_by_index(index)
        page.settle()
        assert page.plotted() == [[text, [1]]]
    page.open(table=HOSTILE[0])
    assert sorted(line[0] for line in page.cells("Events")) == sorted(shown)
    assert page.texts("main img") == []


def test_bitmaps_are_measured_and_combined(page, filled):
    page.open(view="bitmaps")
    memory = sum(filled.client("MEMORY", "USAGE", key) for key in ("day:1", "day:2"))
    assert ["day:", "", "2", f"{memory} B"] in page.cells("Prefixes")
    assert sorted(line[:3] for line in page.cells("Keys")) == [
        ["day:1", "roaring", "5,000"], ["day:2", "roaring", "3,000"], ["old", "string", "1"],
        ["wide:ids", "roaring64", "1"]]
    page.control("Add day:1").click()
    page.control("Add day:2").click()
    wait_until(lambda: page.texts(".note") == ["2,000 ids"])
    page.control("Add a key").send_keys("wide:ids", Keys.ENTER, Keys.TAB)
    page.press("k3 | k1 & range(7, 8)")
    assert page.texts(".ids .badge") == ["7", "8", str(2**64 - 1)]
    assert page.download("ids.csv") == [["7"], ["8"], [str(2**64 - 1)]]


@pytest.mark.parametrize("view", ["trend", "retention", "funnel", "lifecycle"])
def test_the_usual_range_avoids_dropped_days(page, view):
    page.open(view=view, table="recent", per="WEEK", measure="events")
    assert page.texts(".state") == []


def test_empty_and_failed_answers_say_so(page):
    page.open(view="trend", filter="age > 200", **MARCH)
    assert page.texts(".state h2") == ["No matching events"]
    page.open(view="trend", table="missing")
    assert "no such table" in page.texts("[role=alert]")[0]
    page.open(token="wrong")
    assert page.texts("[role=alert] h2") == ["This page needs its token"]


def test_no_view_is_wider_than_a_phone(page):
    page.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                 {"width": 375, "height": 700, "deviceScaleFactor": 1, "mobile": True})
    for view in "tables", "trend", "retention", "funnel", "rows", "bitmaps":
        page.open(view=view, table=HOSTILE[0], by="name")
        assert page.browser.execute_script("return document.documentElement.scrollWidth") == 375, view
    page.browser.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
