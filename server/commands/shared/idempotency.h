#pragma once

#include "core/types/idempotency_window.h"
#include "core/types/stream.h"
#include "server/command/call.h"

namespace roarkv {

// The stream's own limits, or the server's until it has a window.
inline IdempotencyWindow::Limits window_limits(const Call& call, const Stream& stream) {
  return stream.window() != nullptr ? stream.window()->limits()
                                    : IdempotencyWindow::Limits::of(call.limits());
}

// Gives the command's stream an empty window with these limits, and logs that.
inline void reset_window(Call& call, Stream& stream, IdempotencyWindow::Limits limits) {
  stream.window() != nullptr ? stream.window()->reset(limits)
                             : stream.set_window(std::make_unique<IdempotencyWindow>(limits));
  call.log_as({"XCFGSET", call.key(), "IDMP-DURATION", IntegerText(limits.seconds), "IDMP-MAXSIZE",
               IntegerText(limits.messages)});
}

// Notes a message of the command's stream, and logs that. A first message also logs the window's
// limits, since a replica or a restarted server may have other settings.
inline void remember_message(Call& call, Stream& stream, std::string_view producer,
                             std::string_view message, StreamId id) {
  // A replica runs no sweeper, so each message pays for forgetting a few.
  constexpr size_t kForgottenAtOnce = 4;
  stream.forget_messages(call.db.now(), kForgottenAtOnce);
  if (stream.window() == nullptr) reset_window(call, stream, window_limits(call, stream));
  stream.window()->remember(producer, message, id);
  ++stream.window()->added;
  call.log_as({"XIDMPRECORD", call.key(), producer, message, StreamIdText(id)});
}

}  // namespace roarkv
