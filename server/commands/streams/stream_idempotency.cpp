// The commands that serve XADD's IDMP and IDMPAUTO options.
#include "server/commands/shared/idempotency.h"
#include "server/commands/shared/stream.h"

namespace roarkv {
namespace {

using Limits = IdempotencyWindow::Limits;

Status xcfgset(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  if (stream == nullptr) return kNoSuchKey;
  Args& args = call.args;
  if (args.done()) return Error{"At least one parameter must be specified"};
  std::optional<int64_t> seconds;
  std::optional<int64_t> messages;
  const auto accept = [&](std::string_view name, std::optional<int64_t>& value, int64_t most,
                          std::string_view unit) -> Result<bool> {
    if (args.left() < 2 || !args.accept(name)) return false;
    if (value) return fail("{} specified multiple times", name);
    value = TRY(args.next_integer());
    if (*value < 1 || *value > most)
      return fail("{} must be between 1 and {} {}", name, most, unit);
    return true;
  };
  while (TRY(accept("IDMP-DURATION", seconds, Limits::kMostSeconds, "seconds")) ||
         TRY(accept("IDMP-MAXSIZE", messages, Limits::kMostMessages, "entries"))) {
  }
  TRY(args.expect_done());
  const Limits old = window_limits(call, *stream);
  const Limits limits{seconds.value_or(old.seconds), messages.value_or(old.messages)};
  stream->window() != nullptr&& limits == old ? call.db.unchanged()
                                              : reset_window(call, *stream, limits);
  return call.reply.ok();
}

// In a log, the entry may have gone, and this node may know an older message of the same name.
Status xidmprecord(Call& call) {
  const std::string_view producer = call.args.take();
  const std::string_view message = call.args.take();
  const StreamId id = TRY(parse_id(call.args.take()));
  if (producer.empty()) return Error{"producer ID must be non-empty"};
  if (message.empty()) return Error{"idempotent ID must be non-empty"};
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  if (stream == nullptr) return kNoSuchKey;
  const std::optional<StreamId> known =
      stream->window() != nullptr ? stream->window()->find(producer, message) : std::nullopt;
  if (!call.db.is_replaying()) {
    if (!stream->find(id)) return Error{"No such message in stream"};
    if (known && known != id)
      return Error{"IID already exists for this producer with a different stream ID"};
  }
  known == id ? call.db.unchanged() : remember_message(call, *stream, producer, message, id);
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "xcfgset",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xcfgset,
     .syntax = "key [IDMP-DURATION idmp-duration] [IDMP-MAXSIZE idmp-maxsize]",
     .summary =
         "Sets for how many seconds, and how many of each producer's, idempotent appends are "
         "remembered. A change forgets those so far."},
    {.name = "xidmprecord",
     .arity = 5,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xidmprecord,
     .syntax = "key pid iid id",
     .summary = "Remembers an existing entry as an idempotent append."},
};

}  // namespace

Family stream_idempotency_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
