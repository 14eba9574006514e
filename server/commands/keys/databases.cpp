// Commands on whole databases.
#include "server/commands/shared/database.h"
#include "server/commands/shared/scan.h"
#include "server/execution/executor.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

Status dbsize(Call& call) { return call.reply.integer(call.db.key_count()); }

Status keys(Call& call) {
  const std::string_view pattern = call.args.take();
  const size_t start = call.reply.position();
  size_t count = 0;
  call.db.scan(0, SIZE_MAX, [&](const Entry& entry) {
    if (pattern != "*" && !glob_matches(pattern, entry.key())) return;
    call.reply.bulk(entry.key());
    ++count;
  });
  return call.reply.insert(start, &Reply::array, count);
}

Status scan(Call& call) {
  const uint64_t cursor = TRY(parse_cursor(call.args.take()));
  KeyType type;
  const ScanOptions options =
      TRY(ScanOptions::parse(call.args, [&] { return type.accept(call.args); }));
  ScanReply page;
  const uint64_t next = call.db.scan(cursor, options.count, [&](const Entry& entry) {
    if (type.matches(entry) && options.matches(entry.key())) page.add(entry.key());
  });
  return page.send(call.reply, next);
}

Status randomkey(Call& call) {
  const std::optional<std::string> key = call.db.pick(call.random());
  return key ? call.reply.bulk(*key) : call.reply.null();
}

Status flushdb(Call& call) {
  TRY(parse_flush_mode(call.args));
  call.db.flush(call.db.index());
  return call.reply.ok();
}

Status flushall(ServerCall& call) {
  TRY(parse_flush_mode(call.args));
  for (int index = 0; index < call.db.database_count(); ++index) call.db.flush(index);
  // With no log, a crash would bring back all that the last snapshot holds.
  const Settings& settings = call.settings();
  const bool is_logged = settings.appendonly && !call.server.journal.log_needs_snapshot();
  if (!is_logged && !settings.save.empty()) call.executor.save_before_reply();
  return call.reply.ok();
}

Status swapdb(Call& call) {
  constexpr Error kBadFirst{"invalid first DB index"};
  constexpr Error kBadSecond{"invalid second DB index"};
  const int32_t first = TRY(to_int32(call.args.take(), &kBadFirst));
  const int32_t second = TRY(to_int32(call.args.take(), &kBadSecond));
  for (const int32_t index : {first, second}) TRY(existing_database(call, index));
  if (first != second) call.db.swap(first, second);
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "dbsize",
     .arity = 1,
     .flags = kRead | kFast | kWalks,
     .run = dbsize,
     .summary = "Counts the keys of the selected database."},
    {.name = "keys",
     .arity = 2,
     .flags = kRead | kDangerous | kWholeKeyspace,
     .run = keys,
     .syntax = "pattern",
     .summary = "Returns every key that matches a pattern."},
    {.name = "scan",
     .arity = -2,
     .flags = kRead | kWalks,
     .run = scan,
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type]",
     .summary = "Returns the keys a few at a time."},
    {.name = "randomkey",
     .arity = 1,
     .flags = kRead | kWalks,
     .run = randomkey,
     .summary = "Returns a key at random."},
    {.name = "flushdb",
     .arity = -1,
     .flags = kWrite | kDangerous | kWholeKeyspace,
     .run = flushdb,
     .syntax = "[ASYNC | SYNC]",
     .summary = "Deletes every key of the selected database."},
    {.name = "flushall",
     .arity = -1,
     .flags = kWrite | kDangerous | kWholeKeyspace,
     .run = flushall,
     .syntax = "[ASYNC | SYNC]",
     .summary = "Deletes every key of every database."},
    {.name = "swapdb",
     .arity = 3,
     .flags = kWrite | kFast | kDangerous | kWholeKeyspace,
     .run = swapdb,
     .syntax = "first second",
     .summary = "Exchanges two databases."},
};

}  // namespace

Family databases_commands() { return {"generic", kCommands}; }

}  // namespace roarkv
