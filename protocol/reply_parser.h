#pragma once

#include <optional>
#include <string_view>
#include <vector>

namespace roarkv {

// One RESP2 or RESP3 reply. Its text points into the bytes that it was parsed from.
struct ParsedReply {
  enum Kind : char {
    kStatus = '+',
    kError = '-',
    kInteger = ':',
    kBulk = '$',
    kArray = '*',
    kNull = '_',  // RESP2's null bulk and null array too.
    kDouble = ',',
    kBoolean = '#',
    kBigNumber = '(',
    kVerbatim = '=',
    kMap = '%',
    kSet = '~',
    kPush = '>',
  };

  Kind kind = kNull;
  std::string_view text;              // Of anything but an aggregate.
  std::vector<ParsedReply> elements;  // A map's keys and values alternate.
};

// Takes one reply off the front of `input`. Empty, with `input` unspecified, unless a whole,
// well-formed reply is there.
std::optional<ParsedReply> parse_reply(std::string_view& input);

}  // namespace roarkv
