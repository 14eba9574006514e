#pragma once

#include "server/command/call.h"

// Replying with a string's bytes, which a sparse string does not have in memory.
namespace roarkv {

// For a handler that has changed nothing yet, and is about to spell out this much of a string.
inline Status prepare_to_read(Call& call, const StringRef& string, size_t bytes) {
  // What would have fitted in maxmemory as plain bytes can be read, unless work-memory says
  // otherwise.
  const auto fits_as_data = [&] {
    return call.settings().work_memory == 0 &&
           std::cmp_less_equal(bytes + call.reply.position(),
                               call.settings().maxmemory - call.db.memory_usage());
  };
  if (!string.is_flat() && !fits_as_data()) {
    TRY(call.check_memory(bytes));
    TRY(call.check_reply_size(std::min(bytes, Reply::kMaxSize), "read it in parts with GETRANGE"));
  }
  return offload_if_long(call, 1, bytes);
}

inline Reply::Done reply_bytes(Reply& reply, const StringRef& string, IndexRange bytes) {
  if (string.is_flat()) return reply.bulk(string.base().substr(bytes.begin, bytes.size()));
  return reply.bulk(bytes.size(), [&](char* to) { string.read(bytes.begin, {to, bytes.size()}); });
}

// Replies with the string under the command's key, or null, and returns whether there is one.
inline Result<bool> reply_value(Call& call) {
  const std::optional<StringRef> string = TRY(call.db.find_string(call.key()));
  // Nobody reads the replies of a replay.
  if (!string || call.db.is_replaying()) return call.reply.null(), string.has_value();
  TRY(prepare_to_read(call, *string, string->size()));
  return reply_bytes(call.reply, *string, {0, string->size()}), true;
}

}  // namespace roarkv
