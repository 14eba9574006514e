"""Generates the people, events and products of the table benchmarks, in DuckDB.

Every draw is a hash of the seed, so the data depends on neither the run nor the number of threads. The peers hold ids,
days, event names and tags as integers, and money as cents. roarkv gets UUIDs, times, names and decimals.
"""
from datetime import date, timedelta

SEED = 1
DAYS = 90
FIRST_DAY = date(2025, 1, 6)  # A Monday.
DAY = 86_400_000
START = (FIRST_DAY - date(1970, 1, 1)).days * DAY
EVENT_NAMES = ["signup", "login", "view", "cart", "purchase"]
SIGNUP, LOGIN, VIEW, CART, PURCHASE = range(len(EVENT_NAMES))
# The share of visits that get as far as a login, a view, a cart and a purchase.
REACH = [1, 0.6, 0.2, 0.1]
EARLIER_PEOPLE = 0.3
# How many values each facet has.
FACETS = {f"f{number}": (2, 3, 5, 8, 12, 20, 50, 4, 6, 30)[number % 10] for number in range(30)}

DRAWS = f"""
    CREATE MACRO draw(purpose, number) AS
      (hash(hash(number * 64 + purpose) // 2 + {SEED}) % 999999937 + 0.5) / 999999937;
    CREATE MACRO skewed(purpose, number, size) AS floor(size * draw(purpose, number) ** 2.5);
    CREATE MACRO lognormal(purpose, number, spread) AS
      exp(spread * sqrt(-2 * ln(draw(purpose, number))) * cos(2 * pi() * draw(purpose + 1, number)));
    CREATE MACRO uuid_of(number) AS md5('{SEED} ' || number)::UUID::VARCHAR"""


def day(number: int) -> str:
    return str(FIRST_DAY + timedelta(number))


def people_and_events(people: int, events: int) -> str:
    """Some people were there before the first day, and the others sign up at a steady rate.

    Three in four leave, after 20 days on average. How often one visits is log-normal, and visits peak in the afternoon.
    The count of events comes out within a fraction of a percent.
    """
    earlier = int(people * EARLIER_PEOPLE)
    visits = (events - (people - earlier)) / sum(REACH)
    return f"""
    CREATE TABLE people AS
    SELECT id::UINTEGER AS id, uuid_of(id) AS uuid, skewed(0, id, 200)::UTINYINT AS country,
           (16 + skewed(1, id, 70))::UTINYINT AS age,
           greatest(0, (id - {earlier}) * {DAYS} / {people - earlier}) AS came,
           least({DAYS} - came, if(draw(2, id) < 0.75, -20 * ln(draw(3, id)), {DAYS})) AS stay,
           lognormal(4, id, 1.2) * (stay + 2) AS weight
    FROM range({people}) AS _(id);

    CREATE TABLE events AS
    WITH visits AS (
      SELECT id, came, stay, id::BIGINT * 1000000 + unnest(range(floor(
               weight * {visits} / (SELECT sum(weight::DECIMAL(18, 3)) FROM people) + draw(6, id))::INT)) AS visit
      FROM people),
    timed AS (
      SELECT id, visit, draw(7, visit) AS reach,
             greatest(came + draw(8, visit) / 100,
                      floor(came + stay * draw(9, visit)) + (draw(10, visit) + sqrt(draw(11, visit))) / 2) AS began
      FROM visits),
    steps AS (
      SELECT id, {SIGNUP} AS name, came AS moment, 0 AS visit FROM people WHERE id >= {earlier} UNION ALL
      SELECT id, name, began + (name - {LOGIN}) ** 3 * lognormal(12, visit, 2) / 1000, visit
      FROM timed JOIN (VALUES {", ".join(map(str, enumerate(REACH, LOGIN)))}) AS _(name, share) ON reach < share)
    SELECT id, name::UTINYINT AS name, floor(least(moment * {DAY}, {DAYS * DAY - 1}))::BIGINT AS time,
           (time // {DAY})::UTINYINT AS day,
           if(name = {PURCHASE}, ceil(2500 * lognormal(14, visit, 1)), 0)::INTEGER AS amount,
           if(name = {PURCHASE}, skewed(16, visit, 8), 0)::UTINYINT AS plan
    FROM steps ORDER BY time, id, name"""


def products(count: int) -> str:
    facets = ", ".join(f"skewed({number}, id + {count}, {size})::UTINYINT AS {name}"
                       for number, (name, size) in enumerate(FACETS.items(), 20))
    return f"""
    CREATE TABLE products AS
    SELECT id::UINTEGER AS id, ceil(4000 * lognormal(50, id, 1))::INTEGER AS price, {facets},
           floor(250 * draw(52, id))::USMALLINT AS brand, floor(500 * draw(53, id))::USMALLINT AS town
    FROM range({count}) AS _(id)"""


def words(*items: str) -> str:
    """SQL for a request in RESP, but for its last line end. An item that begins with = is an expression."""
    def word(item: str) -> str:
        text = f"({item[1:]})::VARCHAR" if item[0] == "=" else f"'{item}'"
        return rf"e'\r\n$', strlen({text}), e'\r\n', {text}"
    return f"concat('*{len(items)}', {', '.join(map(word, items))})"


def tag(column: str) -> tuple[str, str]:
    return column, f"='v' || {column}"


def money(column: str) -> tuple[str, str]:
    return column, f"={column} * 0.01"


def track(table: str, identity: str) -> str:
    """The request for a line of `events`."""
    common = "RT.TRACK", table, identity, f"={EVENT_NAMES}[name + 1]", f"=time + {START}"
    return f"if(name = {PURCHASE}, {words(*common, *money('amount'), *tag('plan'))}, {words(*common)})"


def requests_file(path: str, request: str, source: str) -> str:
    """Writes a request for each line of the source."""
    return rf"""
    COPY (SELECT {request} FROM {source})
    TO '{path}' (FORMAT csv, HEADER false, QUOTE '', ESCAPE '', NEW_LINE '\r\n')"""
