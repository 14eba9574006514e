#include <cmath>

#include <gtest/gtest.h>

#include "protocol/reply.h"
#include "protocol/reply_parser.h"
#include "protocol/request_parser.h"
#include "protocol/words.h"

namespace roarkv {
namespace {

using namespace std::string_literals;
using Words = std::vector<std::string>;

// Feeds the input `step` bytes at a time. Returns every argument, and then any error.
Words parse_in_steps(std::string_view input, size_t step, RequestParser::Limits limits = {}) {
  RequestParser parser;
  Words words;
  size_t consumed = 0;
  for (size_t arrived = step; arrived < input.size() + step; arrived += step) {
    for (std::string_view unread; !(unread = input.substr(0, arrived).substr(consumed)).empty();) {
      Arguments arguments;
      const auto [size, error] = parser.parse(unread, limits, arguments);
      if (error != nullptr) return words.push_back(error), words;
      if (size == 0) break;
      consumed += size;
      words.insert(words.end(), arguments.views.begin(), arguments.views.end());
    }
  }
  return words;
}

TEST(RequestParser, ReadsRequestsSplitAtAnyByte) {
  const std::string input =
      "*2\r\n$3\r\nGET\r\n$4\r\n\r\n\0$\r\n\r\n*0\r\n*-1\r\nSET 'a b' \"\\x41\"\n*1\r\n$0\r\n\r\n"s;
  for (size_t step = 1; step <= input.size(); ++step) {
    EXPECT_EQ(parse_in_steps(input, step), (Words{"GET", "\r\n\0$"s, "SET", "a b", "A", ""}))
        << step;
  }
}

TEST(RequestParser, NamesWhatIsMalformed) {
  const std::pair<std::string, const char*> cases[] = {
      {"*x\r\n", "invalid multibulk length"},
      {"*2147483648\r\n", "invalid multibulk length"},
      {"*1\r\n:1\r\n", "expected '$', got ':'"},
      {"*1\r\n\r\n", "expected '$', got '\\x0d'"},
      {"*1\r\n$-1\r\n", "invalid bulk length"},
      {"*1\r\n$536870913\r\n", "invalid bulk length"},
      {"*1\r\n$1\r\nab\r\n", "an argument is longer than its declared length"},
      {"GET \"a\r\n", "unbalanced quotes in request"},
      {std::string(70'000, 'a'), "too big inline request"}};
  for (const auto& [input, error] : cases) {
    for (const size_t step : {size_t{1}, input.size()})
      EXPECT_EQ(parse_in_steps(input, step), Words{error});
  }
  EXPECT_EQ(parse_in_steps("*11\r\n", 1, {.arguments = 10}), Words{"invalid multibulk length"});
}

TEST(RequestParser, ReservesNothingForDeclaredLengths) {
  Arguments arguments;
  const RequestParser::Outcome outcome =
      RequestParser().parse("*2000000000\r\n$500000000\r\nab", {}, arguments);
  EXPECT_EQ(outcome.consumed, 0);
  EXPECT_EQ(outcome.error, nullptr);
  EXPECT_EQ(arguments.views.capacity(), 0);
}

TEST(Words, FollowRedisQuoting) {
  EXPECT_EQ(split_words(R"( a  "b\n\"" 'c\'d' "" )"), (Words{"a", "b\n\"", "c'd", ""}));
  EXPECT_EQ(split_words(R"("a"b)"), std::nullopt);
}

std::string sample_reply(Protocol protocol) {
  Buffer bytes;
  Reply reply(bytes, protocol);
  reply.null();
  reply.real(1.5);
  reply.error("ERR", "two\r\nlines");
  reply.integer(INT64_MIN);
  reply.insert(0, &Reply::map, 2);
  return std::string(bytes.view());
}

TEST(Reply, TakesTheShapeOfItsProtocol) {
  EXPECT_EQ(sample_reply(Protocol::kResp2),
            "*4\r\n$-1\r\n$3\r\n1.5\r\n-ERR two  lines\r\n:-9223372036854775808\r\n");
  EXPECT_EQ(sample_reply(Protocol::kResp3),
            "%2\r\n_\r\n,1.5\r\n-ERR two  lines\r\n:-9223372036854775808\r\n");
}

TEST(Reply, SpellsDoublesAsRedisDoes) {
  const std::pair<double, const char*> cases[] = {
      {3, "3"},          {0.1, "0.1"},   {1e17, "100000000000000000"},
      {1e308, "1e+308"}, {1e-7, "1e-7"}, {-INFINITY, "-inf"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(format_double(value), text);
}

TEST(ReplyParser, TakesOnlyWholeReplies) {
  const std::string bytes = sample_reply(Protocol::kResp3);
  for (size_t size = 0; size <= bytes.size(); ++size) {
    std::string_view input(bytes.data(), size);
    const std::optional<ParsedReply> reply = parse_reply(input);
    EXPECT_EQ(reply ? reply->elements.size() : 0, size == bytes.size() ? 4 : 0);
  }
}

}  // namespace
}  // namespace roarkv
