#pragma once

#include <string_view>

#include "core/base/result.h"
#include "core/types/value.h"
#include "server/dispatch/args.h"

// The arguments that blocking commands have in common.
namespace roarkv {

// Both give a Wait's timeout: milliseconds that can be added to `now`, or 0 for ever.
Result<Time> parse_timeout_seconds(std::string_view text, Time now);  // Rounds a fraction up.
Result<Time> parse_timeout_milliseconds(std::string_view text, Time now);

// What LMPOP, ZMPOP and their blocking forms are asked to pop.
struct MultiPop {
  Argv keys;
  bool from_front = false;
  size_t count = 1;
};

// Reads all of `numkeys key [key ...] <front | back> [COUNT count]`, given the words for the ends.
Result<MultiPop> parse_multi_pop(Args& args, std::string_view front, std::string_view back);

}  // namespace roarkv
