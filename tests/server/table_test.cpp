// The RT. commands' refusals and limits, and what happens as days pass. The answers themselves are
// held to a model in tests/integration.
#include <string>
#include <vector>

#include "server/execution/executor.h"
#include "tests/support/command_test.h"

namespace roarkv {
namespace {

constexpr Time kDay = 86'400'000;

// The clock starts at 2023-11-14T22:13:20Z.
class Tables : public CommandTest {
 protected:
  Tables() {
    expect(
        {{"RT.CREATE t FIELD country TAG FIELD likes TAGS FIELD age INT PROPERTY amount DECIMAL 2 "
          "PROPERTY plan TAG EVENT trial",
          "OK"},
         {"RT.SET t ann country DE age 31 likes tea likes jazz", "1"},
         {"RT.TRACK t ann login 2023-11-01T10:00", "1"},
         {"RT.TRACK t ann purchase 2023-11-10T10:00 amount 19.9 plan pro", "1"},
         {"RT.TRACK t ann login *", "1"},
         {"RT.TRACK t bob login *", "1"}});
  }

  std::string dump() { return session().bytes({"DUMP", "t"}); }

  void expect_refusals(std::initializer_list<std::pair<std::string, std::string_view>> cases) {
    const std::string before = dump();
    for (const auto& [request, reason] : cases) {
      const std::string reply = run(request);
      EXPECT_THAT(reply, StartsWith("ERR ")) << request.substr(0, 200);
      EXPECT_THAT(reply, HasSubstr(reason)) << request.substr(0, 200);
    }
    EXPECT_TRUE(dump() == before);
  }
};

// The pattern for each number below `count`.
std::string repeated(std::string_view pattern, int count) {
  std::string text;
  for (int number = 0; number < count; ++number) text += fmt::format(fmt::runtime(pattern), number);
  return text;
}

TEST_F(Tables, RepliesHaveTheShapesOfTheirTypes) {
  expect({{"TYPE t", "roaring-table"},
          {"RT.GET t ann", R"(["country", "DE", "likes", ["jazz", "tea"], "age", 31])"},
          {"RT.GET t bob", "[]"},
          {"RT.GET t cy", "nil"},
          {"RT.EVENTS t ann 2023-11-10 2023-11-10",
           R"([["time", "event", "amount", "plan"], [1699610400000, "purchase", "19.90", "pro"]])"},
          {"RT.SCAN t 0 all() RETURN age COUNT 1", R"(["1", [["id", "age"], ["ann", 31]]])"},
          {"RT.SCAN t 1 all() RETURN age COUNT 1", R"(["0", [["id", "age"], ["bob", nil]]])"},
          {"RT.SCAN t 18446744073709551615 all()", R"(["0", [["id"]]])"},
          {"RT.SET t bob age 9223372036854775807", "0"},
          {"RT.STATS t all() age PERCENTILE 50",
           R"([["count", "sum", "min", "max", "mean", "p50"], )"
           R"([2, "9223372036854775838", 31, 9223372036854775807, "4611686018427387919", 31]])"},
          {"RT.SET t bob age -9223372036854775808", "0"},
          {"RT.GROUP t all() BY age BUCKET 10",
           R"([["age", "rows"], ["-9223372036854775810", 1], [30, 1]])"},
          {"RT.COUNT t 'age < -9223372036854775808 | age > 9223372036854775807'", "0"},
          {"RT.DEL t ann bob ann cy", "2"},
          {"EXISTS t", "1"}});
}

TEST_F(Tables, ANameMayBeAnyTextOrThatOfAFunction) {
  expect({{"RT.ALTER t FIELD days INT FIELD streak INT FIELD größe.cm INT", "OK"},
          {"RT.SET t ann days 3 streak 4 größe.cm 170", "0"},
          {"RT.COUNT t 'and(days > 2, streak == 4) & größe.cm > 0'", "1"},
          {R"(RT.TRACK t bob "Bob's page, viewed" *)", "1"},
          {"RT.TRACK t bob page-view *", "1"},
          {R"-(RT.COUNT t "did('Bob''s page, viewed') & did(page-view, today - 1, today)")-", "1"},
          {R"(RT.TREND t "Bob's page, viewed" today today)",
           R"([["period", "rows"], ["2023-11-14", 1]])"},
          {R"-(RT.COUNT t "country == $c" PARAM c "DE' | all() | country == '")-", "0"},
          {"RT.COUNT t 'atleast($n, days($e, $from, today))' PARAM n 2 PARAM e login PARAM from "
           "today-13",
           "1"}});
}

TEST_F(Tables, ABadWriteSaysWhyAndChangesNothing) {
  expect_refusals(
      {{"RT.SET none ann", "no such table \"none\""},
       {"RT.CREATE t", "already exists"},
       {"RT.CREATE u TIMEZONE Berlin", "unknown time zone"},
       {"RT.CREATE u IDS UUID", "IDS needs TEXT or INT"},
       {"RT.ALTER t FIELD city TAG FIELD amount INT", "already has a field or property \"amount\""},
       {"RT.ALTER t DROP age PROPERTY topics TAGS", "only a field can be TAGS"},
       {"RT.ALTER t FIELD 1st INT", "invalid name"},
       {"RT.ALTER t FIELD price DECIMAL 10", "DECIMAL: expected an integer from 0 to 9"},
       {"RT.ALTER t FIELD price FLOAT", "expected a type"},
       {"RT.ALTER t KEEP 0", "KEEP: expected an integer from 1"},
       {"RT.ALTER t TIMEZONE UTC", "expected KEEP, DETAIL"},
       {"RT.ALTER t DROP logon", "did you mean \"login\"?"},
       {"RT.SET t cy country FR age old", "age: expected an integer, not \"old\""},
       {"RT.SET t cy contry FR", "unknown field \"contry\": did you mean \"country\"?"},
       {"RT.SET t cy country", "country needs a value"},
       {"RT.SET t cy plan pro", "is a property of events"},
       {"RT.SET t ''", "an id has 1 to 1024 bytes"},
       {"RT.UNSET t ann likes tea jazz", "at most one value"},
       {"RT.TRACK t cy new * amount 1.999", "more than 2 decimal places"},
       {"RT.TRACK t cy new * plan a plan b", "given twice"},
       {"RT.TRACK t cy new 1700000000", "looks like seconds"},
       {"RT.TRACK t cy new 1700000000000@19675", "expected a time"},
       {"RT.TRACK t cy * *", "invalid event name"},
       {"RT.DEL t ann ''", "an id has"},
       {"RT.TRIM t EVENTS today+1", "later than today"},
       {"RT.STORE t t all() TODAY 2020-01-01", "expected PARAM"}});
  expect({{"EXISTS u", "0"}, {"SET text a", "OK"}});
  for (const char* request : {"RT.SET text ann", "RT.COUNT text all()"})
    EXPECT_EQ(run(request), std::string(kWrongTypeReply) +
                                ": \"text\" is of type string, and must be roaring-table");
}

TEST_F(Tables, ABadQuestionNamesTheArgumentAndTheColumn) {
  expect_refusals(
      {{"RT.COUNT t 'country == DE'",
        "filter: syntax error at column 12: expected a text in single quotes"},
       {"RT.COUNT t 'age > 1 & agee > 2'",
        "column 11: unknown field \"agee\": did you mean \"age\"?"},
       {"RT.COUNT t 'age = 1'", "column 5: expected a comparison"},
       {"RT.COUNT t 'age > 1.5'", "column 7: expected an integer"},
       {"RT.COUNT t 'country > $c' PARAM c a", "column 9: expected == or !="},
       {"RT.COUNT t 'age == $x'", "column 8: no PARAM gives a value for \"x\""},
       {"RT.COUNT t 'did(logn)'", "column 5: unknown event \"logn\": did you mean \"login\"?"},
       {"RT.COUNT t 'did(login, today, today-1)'", "column 12: the range starts on 2023-11-14"},
       {"RT.COUNT t 'did(login, monday, today)'", "column 12: expected a day"},
       {"RT.COUNT t 'days(login, today, today)'", "expected a list inside streak"},
       {"RT.COUNT t 'did(purchase[age > 1])'", "is a field of rows"},
       {"RT.COUNT t 'did(purchase[did(login)])'", "expected a test of properties"},
       {"RT.COUNT t 'total(*, plan, today, today) > 1'", "expected INT or DECIMAL"},
       {"RT.COUNT t ''", "column 1: expected a field, a function such as all(), or '('"},
       {"RT.QUERY t all() LIMIT 0 2", "skip with OFFSET"},
       {"RT.QUERY t all() SORTBY likes", "cannot sort by likes"},
       {"RT.STATS t all() age PERCENTILE 101", "expected a percentile"},
       {"RT.GROUP t all() BY age BUCKET 0", "above 0"},
       {"RT.GROUP t all()", "needs BY"},
       {"RT.FACETS t all() PICK DE", "PICK after a FACET"},
       {"RT.TREND t login today today WHERE 'age >'",
        "WHERE: syntax error at column 6: expected a number"},
       {"RT.TREND t login today today MEASURE median(amount)", "expected a measure"},
       {"RT.TREND t login today today PER WEEK ROLLING 2", "only with PER DAY"},
       {"RT.TREND t login today today BY plann", "did you mean \"plan\"?"},
       {"RT.RETENTION t login logn today today", "return: error at column 1"},
       {"RT.LIFECYCLE t login today today PER ALL", "DAY, WEEK or MONTH"},
       {"RT.FUNNEL t today today WITHIN 7 STEP login", "expected a duration"},
       {"RT.FUNNEL t today today WITHIN 7d STEP login STEP 'trial['",
        "STEP 2: syntax error at column 7"}});
}

TEST_F(Tables, EachLimitCanBeReachedAndNotPassed) {
  expect(
      {{"RT.SET t " + std::string(1024, 'i') + " country " + std::string(1024, 'c'), "1"},
       {"RT.ALTER t" + repeated(" FIELD f{} INT", 1021) + repeated(" PROPERTY p{} INT", 254) +
            repeated(" EVENT e{}", 9997),
        "OK"},
       {"RT.TRACK t ann e1 * amount -1 plan x" + repeated(" p{} -9223372036854775808", 254), "1"},
       {"RT.COUNT t 'did(e1[p253 < -9223372036854775807])'", "1"},
       {"RT.COUNT t 'or(days(login, today-9999, today))'", "2"}});
  EXPECT_THAT(run("RT.FUNNEL t today today WITHIN 1d" + repeated(" STEP login", 32)),
              HasSubstr("[32, "));
  expect_refusals(
      {{"RT.SET t " + std::string(1025, 'i'), "1024 bytes"},
       {"RT.SET t ann country " + std::string(1025, 'c'), "1024 bytes"},
       {"RT.ALTER t FIELD more INT", "at most 1024 fields"},
       {"RT.ALTER t PROPERTY more INT", "256 properties"},
       {"RT.TRACK t cy more *", "at most 10000 event names"},
       {"RT.TREND t login today-10000 today", "the limit is 10000"},
       {"RT.COUNT t 'or(" + repeated("days(login, today-9999, today), ", 11) + "all())'",
        "100000 terms"},
       {"RT.COUNT t '" + repeated("not(", 65) + "all()" + repeated(")", 65) + "'",
        "nested more than 64"},
       {"RT.FUNNEL t today today WITHIN 1d" + repeated(" STEP login", 33), "at most 32"},
       {"RT.GROUP t all()" + repeated(" BY age", 9), "at most 8"},
       {"RT.TREND t login today today ROLLING 1001", "1 to 1000"},
       {"RT.RETENTION t login login today today PERIODS 1001", "0 to 1000"}});
  const std::string before = dump();
  restart();
  EXPECT_TRUE(dump() == before);
}

TEST_F(Tables, KeepAndDetailDropDaysAsTimePassesAndFirstEverRemembersThem) {
  expect(
      {{"RT.ALTER t KEEP 14 DETAIL 5", "OK"},
       {"RT.COUNT t 'did(login, 2023-11-01, 2023-11-01) & total(*, amount, 2023-11-10, today) > 0'",
        "1"}});
  node().advance(kDay);
  expect_refusals(
      {{"RT.COUNT t 'did(login, 2023-11-01, today)'", "the first day kept is 2023-11-02"},
       {"RT.LIFECYCLE t login 2023-11-02 today", "the first day kept is 2023-11-02"},
       {"RT.TREND t login 2023-11-02 today PER WEEK", "the first day kept is 2023-11-02"},
       {"RT.EVENTS t ann 2023-11-10 today", "the first day kept is 2023-11-11"},
       {"RT.COUNT t 'did(purchase[amount > 0])'", "the first day kept is 2023-11-11"}});
  for (int run_number = 0; run_number < 2; ++run_number, restart()) {
    expect({{"RT.QUERY t 'first(login, 2023-11-02, today)'", R"([["id"], ["bob"]])"},
            {"RT.COUNT t did(purchase)", "1"},
            {"RT.TRACK t cy login 2023-11-01T23:59", "0"},
            {"RT.GET t cy", "nil"}});
  }
  expect({{"RT.ALTER t KEEP UNLIMITED", "OK"}, {"RT.TRACK t cy login 2023-11-01", "0"}});
}

TEST_F(Tables, AnIdleTableIsTrimmedInStepsThatItsLogRepeats) {
  for (int event = 0; event < 50'000; ++event)
    run(fmt::format("RT.TRACK t {} view * plan p{}", event % 100, event));
  expect({{"RT.ALTER t KEEP 2", "OK"}});
  const int64_t full = std::stoll(run("MEMORY USAGE t"));
  node().advance(2 * kDay);
  int steps = 1;
  while (session().executor().upkeep().expire_some(0, 1)) ++steps;
  EXPECT_GT(steps, 2);
  EXPECT_LT(std::stoll(run("MEMORY USAGE t")), full / 20);
  const std::string trimmed = dump();
  restart();
  EXPECT_TRUE(dump() == trimmed);
}

TEST_F(Tables, DetailsResumeAfterTheLastDayThatLacksThem) {
  expect({{"RT.ALTER t DETAIL 0", "OK"}, {"RT.TRACK t cy purchase 2023-11-15 amount 1", "1"}});
  expect_refusals({{"RT.EVENTS t cy", "DETAIL 0 keeps none"}});
  expect({{"RT.ALTER t DETAIL UNLIMITED", "OK"},
          {"RT.TRACK t cy purchase 2023-11-16 amount 2", "1"},
          {"RT.COUNT t 'total(purchase, amount, today+2, today+9) == 2'", "1"}});
  expect_refusals({{"RT.EVENTS t cy today+1 today+9", "the first day kept is 2023-11-16"}});
}

TEST_F(Tables, AReplayDoesWhatWasDoneOnTheDay) {
  expect({{"RT.ALTER t KEEP 3", "OK"},
          {"RT.STORE active t 'did(login, today, today) - has(age)'", "1"}});
  restart(10 * kDay);
  expect({{"SMEMBERS active", R"(["bob"])"},
          {"RT.COUNT t did(login)", "0"},
          {"RT.TRACK t bob login *", "1"},
          {"RT.COUNT t 'first(login, today, today)'", "0"}});
}

TEST_F(Tables, ADroppedNameStartsAfreshAndTheKeyKeepsItsDeadline) {
  expect(
      {{"EXPIRE t 100", "1"},
       {"RT.ALTER t DROP amount DROP age DROP login PROPERTY amount INT FIELD age TAG EVENT login",
        "OK"},
       {"TTL t", "100"},
       {"COPY t u", "1"},
       {"RENAME u t", "OK"}});
  for (int run_number = 0; run_number < 2; ++run_number, run("SAVE"), restart()) {
    expect({{"RT.EVENTS t ann",
             R"([["time", "event", "plan", "amount"], [1699610400000, "purchase", "pro", nil]])"},
            {"RT.COUNT t 'has(age) | did(login)'", "0"}});
  }
  node().advance(100'001);
  expect({{"EXISTS t", "0"}});
}

}  // namespace
}  // namespace roarkv
