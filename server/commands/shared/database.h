#pragma once

#include "server/command/call.h"

namespace roarkv {

inline Result<int32_t> to_int32(std::string_view text, const Error* error = nullptr) {
  const int64_t value = TRY(to_integer(text, error != nullptr ? *error : kNotAnInteger));
  if (std::in_range<int32_t>(value)) return static_cast<int32_t>(value);
  if (error != nullptr) return *error;
  return Error{"value is out of range, value must between -2147483648 and 2147483647"};
}

inline Result<int> existing_database(const Call& call, int32_t index) {
  if (index < 0 || index >= call.db.database_count()) return Error{"DB index is out of range"};
  return index;
}

inline Result<int> next_database(Call& call) {
  return existing_database(call, TRY(to_int32(TRY(call.args.next()))));
}

// SYNC and ASYNC act alike: the keys are gone at once, and their memory is freed in the background.
inline Status parse_flush_mode(Args& args) {
  if (!args.accept("ASYNC")) args.accept("SYNC");
  return args.expect_done();
}

}  // namespace roarkv
