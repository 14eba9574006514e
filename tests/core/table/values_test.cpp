// Times, days, numbers and the dictionary.
#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "core/base/random.h"
#include "core/base/text.h"
#include "core/table/calendar.h"
#include "core/table/dictionary.h"
#include "core/table/names.h"
#include "core/table/number.h"

namespace roarkv::tables {
namespace {

Day day(std::string_view text) { return *parse_day(text, 0); }

TEST(Calendar, ReadsEachSpellingOfATime) {
  constexpr Time kNoon = 1'730'462'400'000;  // 2024-11-01T12:00Z.
  const Zone berlin("Europe/Berlin");
  for (const char* text :
       {"1730462400000", "2024-11-01T13:00", "2024-11-01 13:00:00", "2024-11-01T12:00:00Z",
        "2024-11-01T12:00:00.000999z", "2024-11-01T17:30+05:30", "2024-11-01 04:00:00-0800",
        "2024-11-02T01:00+13"})
    EXPECT_EQ(*parse_time(text, berlin), kNoon) << text;
  EXPECT_EQ(*parse_time("2024-11-01T12:00:00.25Z", berlin), kNoon + 250);
  EXPECT_EQ(*parse_time("2024-11-01", berlin), kNoon - 13 * 3'600'000);
  EXPECT_EQ(*parse_time("1969-12-31T23:59:59.999Z", berlin), -1);
  for (const char* text :
       {"", "now", "2024-02-30", "2023-02-29", "2024-13-01", "2024-11-1", "2024-11-01T",
        "2024-11-01T24:00", "2024-11-01T12", "2024-11-01T12:00:00.", "2024-11-01T12:00+1",
        "2024-11-01T12:00Zx", "0000-01-01", "1730462400000.5", "9223372036854775807"})
    EXPECT_FALSE(parse_time(text, berlin).ok()) << text;
  EXPECT_THAT(parse_time("1730462400", berlin).status().message(),
              testing::HasSubstr("looks like seconds"));
}

TEST(Calendar, FollowsAChangeOfTheClocks) {
  const Zone berlin("Europe/Berlin");
  const auto at = [&](std::string_view text) { return *parse_time(text, berlin); };
  EXPECT_EQ(at("2024-03-31T02:30"), at("2024-03-31T01:30Z"));
  EXPECT_EQ(at("2024-10-27T02:30"), at("2024-10-27T00:30Z"));
  EXPECT_EQ(at("2024-10-28") - at("2024-10-27"), 25 * 3'600'000);
  EXPECT_EQ(berlin.day_of(at("2024-10-28") - 1), day("2024-10-27"));
  EXPECT_EQ(berlin.day_of(at("2024-10-28")), day("2024-10-28"));
  EXPECT_EQ(Zone().day_of(-1), -1);
}

TEST(Calendar, TakesOnlyZonesOfTheDatabase) {
  for (const char* name : {"UTC", "Etc/GMT+5", "America/Argentina/Buenos_Aires"})
    EXPECT_TRUE(Zone(name).check_known().ok()) << name;
  for (const char* name :
       {"", "Mars/Olympus", "Europe", "localtime", "/usr/share/zoneinfo/UTC", "Europe/../UTC"})
    EXPECT_FALSE(Zone(name).check_known().ok()) << name;
}

TEST(Calendar, TakesPeriodsWhole) {
  const auto spans = [](std::string_view from, std::string_view to, Per per) {
    const Periods periods = *Periods::over({day(from), day(to)}, per);
    std::string text;
    for (int at = 0; at < periods.size(); ++at)
      text += format_day(periods[at].first) + ".." + format_day(periods[at].last) + " ";
    return text;
  };
  EXPECT_EQ(spans("1969-12-28", "1970-01-01", Per::kWeek),
            "1969-12-22..1969-12-28 1969-12-29..1970-01-04 ");
  EXPECT_EQ(spans("2024-01-31", "2024-02-01", Per::kMonth),
            "2024-01-01..2024-01-31 2024-02-01..2024-02-29 ");
  EXPECT_EQ(spans("2024-01-31", "2030-02-01", Per::kAll), "2024-01-31..2030-02-01 ");
  EXPECT_TRUE(Periods::over({0, 9'999}, Per::kDay).ok());
  EXPECT_FALSE(Periods::over({0, 10'000}, Per::kDay).ok());
}

TEST(Numbers, AreReadAndWrittenWithNoRounding) {
  for (const auto& [text, places, written] : std::vector<std::tuple<std::string, int, std::string>>{
           {"19.9", 2, "19.90"},
           {"-.05", 2, "-0.05"},
           {"+007", 0, "7"},
           {"-0", 1, "0.0"},
           {"-9223372036854775808", 0, "-9223372036854775808"},
           {"9223372036.854775807", 9, "9223372036.854775807"}})
    EXPECT_EQ(format_number(*parse_number(text, places), places), written);
  for (const char* text : {"", "-", ".", "1.234", "1.2.3", "1e3", " 1", "1,5",
                           "92233720368547758.08", "99999999999999999999999999999999999999999999"})
    EXPECT_FALSE(parse_number(text, 2).ok()) << text;
  EXPECT_FALSE(parse_number("1.0", 0).ok());
}

TEST(Numbers, APercentileIsTheOneAtItsRank) {
  Random random(1);
  for (int round = 0; round < 600; ++round) {
    std::vector<int64_t> numbers(1 + random.below(round % 2 == 0 ? 40 : 2000));
    Summary summary;
    for (int64_t& number : numbers)
      summary.add(number = static_cast<int64_t>(random.next()) >> round % 64);
    const size_t tenths = 1 + random.below(1000);
    const int64_t found = Percentile::parse(format_number(tenths, 1))->of(numbers, summary);
    std::ranges::sort(numbers);
    ASSERT_EQ(found, numbers[(tenths * numbers.size() + 999) / 1000 - 1]) << round;
  }
}

// A UUID in each spelling that is packed, in some that are not, or any bytes.
std::string random_text(Random& random) {
  const uint64_t seed = random.below(3000);
  std::string text =
      fmt::format("{:08x}-12ab-cdef-0000-{:012x}", seed * 2654435761 % (1ULL << 32), seed);
  const uint64_t spelling = random.below(8);
  if (spelling % 2 == 0) std::erase(text, '-');
  if (spelling / 2 == 1) text = to_upper(text);
  if (spelling == 4) text[10] = 'A';
  if (spelling == 5) text[3] = 'g';
  if (spelling == 6) text = std::string(seed % 2 == 0 ? seed % 1025 : 16, static_cast<char>(seed));
  return text;
}

size_t edit_distance(std::string_view a, std::string_view b) {
  if (a.empty() || b.empty()) return a.size() + b.size();
  if (a[0] == b[0]) return edit_distance(a.substr(1), b.substr(1));
  return 1 + std::min({edit_distance(a.substr(1), b), edit_distance(a, b.substr(1)),
                       edit_distance(a.substr(1), b.substr(1))});
}

TEST(Names, TheNearestIsTheFirstWithTheFewestEdits) {
  Random random(1);
  for (int round = 0; round < 300; ++round) {
    std::vector<std::string> names(5);
    for (std::string& name : names) {
      for (size_t left = 1 + random.below(6); left > 0; --left) name += "abc"[random.below(3)];
    }
    const std::span known = std::span(names).subspan(1);
    NearestName nearest(names[0]);
    for (const std::string& name : known) nearest.consider(name);
    const std::string expected = std::ranges::min(
        known, {}, [&](const std::string& name) { return edit_distance(names[0], name); });
    ASSERT_THAT(std::string(nearest.error("field", "").message()),
                testing::EndsWith("mean \"" + expected + "\"?"));
  }
}

TEST(Dictionary, GivesEachTextTheLowestFreeCodeAndSpellsItAsItCame) {
  Random random(1);
  Dictionary dictionary;
  std::map<std::string, Dictionary::Code> model;
  std::set<Dictionary::Code> freed;
  std::vector<std::pair<Dictionary, decltype(model)>> copies;
  for (int step = 0; step < 60'000; ++step) {
    const std::string text = random_text(random);
    const auto known = model.find(text);
    ASSERT_EQ(dictionary.find(text),
              known == model.end() ? std::nullopt : std::optional(known->second));
    if (known == model.end()) {
      const Dictionary::Code lowest =
          freed.empty() ? model.size() : freed.extract(freed.begin()).value();
      ASSERT_EQ(dictionary.add(text), lowest);
      model[text] = lowest;
    } else if (step / 10'000 % 2 == 1) {
      dictionary.erase(known->second);
      freed.insert(known->second);
      model.erase(known);
    }
    if (step % 10'000 == 9'999) copies.emplace_back(dictionary, model);
  }
  Dictionary::Room room;
  for (const auto& [copy, expected] : copies) {
    ASSERT_EQ(copy.size(), expected.size());
    for (const auto& [text, code] : expected) ASSERT_EQ(copy.text(code, room), text);
    std::vector<std::string_view> texts;
    std::vector<std::optional<Dictionary::Code>> codes;
    for (const auto& [text, code] : model) {
      texts.push_back(text);
      codes.push_back(copy.find(text));
    }
    ASSERT_EQ(copy.find_all(texts), codes);
  }
}

TEST(Dictionary, HoldsAUuidIn32Bytes) {
  Random random(1);
  Dictionary dictionary;
  while (dictionary.size() < 100'000) {
    dictionary.add(
        fmt::format("{:08x}-0000-4000-8000-{:012x}", random.next() >> 32, random.next() >> 16));
    if (dictionary.size() % 10'000 == 0) {
      EXPECT_LE(dictionary.memory_usage(), 32 * dictionary.size());
    }
  }
}

}  // namespace
}  // namespace roarkv::tables
