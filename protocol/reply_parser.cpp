#include "protocol/reply_parser.h"

#include <charconv>
#include <cstdint>

namespace roarkv {
namespace {

constexpr int kMaxDepth = 1000;
constexpr std::string_view kLineEnd = "\r\n";

std::optional<ParsedReply> parse_nested(std::string_view& input, int depth) {
  const size_t end = input.find(kLineEnd, 1);
  if (end == std::string_view::npos || depth > kMaxDepth) return std::nullopt;
  const char kind = input.front();
  const std::string_view line = input.substr(1, end - 1);
  input.remove_prefix(end + kLineEnd.size());
  const auto is_one_of = [kind](std::string_view kinds) {
    return kinds.find(kind) != std::string_view::npos;
  };

  ParsedReply reply{static_cast<ParsedReply::Kind>(kind), line};
  if (is_one_of("+-:_,#(")) return reply;
  if (is_one_of("$*") && line == "-1") return ParsedReply{};

  uint32_t length = 0;
  const auto [stop, error] = std::from_chars(line.data(), line.data() + line.size(), length);
  if (error != std::errc() || stop != line.data() + line.size() || length > input.size())
    return std::nullopt;
  if (is_one_of("$=")) {
    if (!input.substr(length).starts_with(kLineEnd)) return std::nullopt;
    reply.text = input.substr(0, length);
    input.remove_prefix(length + kLineEnd.size());
    return reply;
  }
  if (!is_one_of("*%~>")) return std::nullopt;
  reply.text = {};
  for (size_t i = 0; i < size_t{length} * (kind == ParsedReply::kMap ? 2 : 1); ++i) {
    std::optional<ParsedReply> element = parse_nested(input, depth + 1);
    if (!element) return std::nullopt;
    reply.elements.push_back(std::move(*element));
  }
  return reply;
}

}  // namespace

std::optional<ParsedReply> parse_reply(std::string_view& input) { return parse_nested(input, 0); }

}  // namespace roarkv
