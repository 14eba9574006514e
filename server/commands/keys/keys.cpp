// Commands on keys of any type.
#include "persistence/rdb/payload.h"
#include "server/command/call.h"
#include "server/command/whole_value.h"
#include "server/commands/shared/database.h"
#include "server/commands/shared/deadline.h"

namespace roarkv {
namespace {

constexpr Error kSameObject{"source and destination objects are the same"};

// Selects another database for as long as it lives.
class ScopedDatabase {
 public:
  ScopedDatabase(Db& db, int database) : db_(db), home_(db.index()) { db.select(database); }
  ScopedDatabase(const ScopedDatabase&) = delete;
  ~ScopedDatabase() { db_.select(home_); }

 private:
  Db& db_;
  int home_;
};

bool exists_in(Db& db, int database, std::string_view key) {
  const ScopedDatabase selected(db, database);
  return db.find(key) != nullptr;
}

Status del(Call& call) {
  int64_t erased = 0;
  for (const std::string_view key : call.args.rest()) erased += call.db.erase(key);
  return call.reply.integer(erased);
}

Status exists(Call& call) {
  int64_t found = 0;
  for (const std::string_view key : call.args.rest()) found += call.db.find(key) != nullptr;
  return call.reply.integer(found);
}

Status type(Call& call) {
  const Entry* entry = call.db.find(call.key());
  return call.reply.status(entry != nullptr ? type_name(entry->type()) : "none");
}

Result<bool> rename_key(Call& call, bool replace) {
  const std::string_view from = call.args[1];
  const std::string_view to = call.args[2];
  if (call.db.find(from) == nullptr) return kNoSuchKey;
  if (from == to || (call.db.find(to) != nullptr && !replace)) return false;
  call.db.put(call.db.take(from, to, "rename_from"), "rename_to");
  return true;
}

Status rename(Call& call) {
  TRY(rename_key(call, true));
  return call.reply.ok();
}

Status renamenx(Call& call) { return call.reply.integer(TRY(rename_key(call, false))); }

Status copy(Call& call) {
  const std::string_view from = call.args.take();
  const std::string_view to = call.args.take();
  int database = call.db.index();
  bool replace = false;
  while (!call.args.done()) {
    if (call.args.accept("REPLACE")) {
      replace = true;
    } else if (call.args.accept("DB")) {
      database = TRY(next_database(call));
    } else {
      return kSyntaxError;
    }
  }
  if (from == to && database == call.db.index()) return kSameObject;
  const Entry* source = call.db.find(from);
  if (source == nullptr || (exists_in(call.db, database, to) && !replace))
    return call.reply.integer(0);
  if (database == call.db.index() && source->bytes_to_unshare() >= kManyBytes / 8)
    TRY(call.offload(source->bytes_to_unshare()));
  const ScopedDatabase selected(call.db, database);
  call.db.put(source->clone(to, source->deadline()), "copy_to");
  return call.reply.integer(1);
}

Status move(Call& call) {
  const int database = TRY(next_database(call));
  if (database == call.db.index()) return kSameObject;
  if (call.db.find(call.key()) == nullptr || exists_in(call.db, database, call.key()))
    return call.reply.integer(0);
  Entry::Ptr entry = call.db.take(call.key(), call.key(), "move_from");
  const ScopedDatabase selected(call.db, database);
  call.db.put(std::move(entry), "move_to");
  return call.reply.integer(1);
}

Status dump(Call& call) {
  const Entry* entry = call.db.find(call.key());
  if (entry == nullptr) return call.reply.null();
  TRY(check_fits_in_memory(*entry, call.settings()));
  if (const size_t cost = rdb::dump_cost(*entry); cost >= kManyBytes / 8)
    TRY(call.offload(2 * cost));
  return call.reply.bulk(rdb::dump_payload(*entry, call.settings().rdb_target));
}

struct RestoreOptions {
  bool replace = false;
  TimeForm form = kMilliseconds;
  std::optional<int64_t> idle_seconds;
  std::optional<int64_t> frequency;
};

Result<RestoreOptions> parse_restore_options(Args& args) {
  RestoreOptions options;
  while (!args.done()) {
    if (args.accept("REPLACE")) {
      options.replace = true;
    } else if (args.accept("ABSTTL")) {
      options.form = kUnixMilliseconds;
    } else if (!options.frequency && args.accept("IDLETIME")) {
      options.idle_seconds = TRY(args.next_integer());
      if (options.idle_seconds < 0) return Error{"Invalid IDLETIME value, must be >= 0"};
    } else if (!options.idle_seconds && args.accept("FREQ")) {
      options.frequency = TRY(args.next_integer());
      if (!std::in_range<uint8_t>(*options.frequency))
        return Error{"Invalid FREQ value, must be >= 0 and <= 255"};
    } else {
      return kSyntaxError;
    }
  }
  return options;
}

Status restore(Call& call) {
  const std::string_view ttl_text = call.args.take();
  const std::string_view payload = call.args.take();
  const RestoreOptions options = TRY(parse_restore_options(call.args));
  if (call.db.find(call.key()) != nullptr && !options.replace)
    return Error{"Target key name already exists.", "BUSYKEY"};
  const int64_t ttl = TRY(to_integer(ttl_text));
  if (ttl < 0) return Error{"Invalid TTL value, must be >= 0"};
  const Time deadline = ttl == 0 ? kNever : TRY(to_deadline(call, ttl, options.form));
  TRY(offload_if_decoding_is_long(call, payload));
  if (rdb::string_size_in(payload) >= kManyBytes) TRY(call.offload(0));
  Entry::Ptr entry = TRY(rdb::restore_payload(payload, call.key(), deadline, call.limits()));
  const AccessMeter& meter = call.db.access_meter();
  if (options.frequency && meter.by_frequency())
    entry->set_access(meter.of_frequency(*options.frequency));
  if (options.idle_seconds && !meter.by_frequency())
    entry->set_access(meter.of_idle_time(std::min<Time>(*options.idle_seconds, INT32_MAX) * 1000));
  if (call.db.has_passed(deadline)) {
    if (call.db.erase(call.key())) call.log_as({"DEL", call.key()});
  } else {
    call.db.put(std::move(entry), "restore");
    call.log_as({"RESTORE", call.key(), IntegerText(ttl == 0 ? 0 : deadline), payload, "REPLACE",
                 "ABSTTL"});
  }
  return call.reply.ok();
}

Status object_encoding(Call& call) {
  const Entry* entry = call.db.find(call.key());
  return entry == nullptr ? call.reply.null() : call.reply.bulk(entry->encoding());
}

Status object_refcount(Call& call) {
  return call.db.find(call.key()) == nullptr ? call.reply.null() : call.reply.integer(1);
}

template <bool kFrequency>
Status object_use(Call& call) {
  const Entry* entry = call.db.find(call.key());
  if (entry == nullptr) return call.reply.null();
  const AccessMeter& meter = call.db.access_meter();
  if (meter.by_frequency() != kFrequency) {
    return fail(
        "An LFU maxmemory policy is {} not tracked. Please note that when switching between "
        "policies at runtime LRU and LFU data will take some time to adjust.",
        kFrequency ? "not selected, access frequency" : "selected, idle time");
  }
  return call.reply.integer(kFrequency ? meter.frequency(entry->access())
                                       : meter.idle_time(entry->access()) / 1000);
}

constexpr Command kCommands[] = {
    {.name = "del",
     .arity = -2,
     .flags = kWrite,
     .keys = kAllKeys,
     .use = {kRemove},
     .run = del,
     .syntax = "key [key ...]",
     .summary = "Deletes keys. Large values are freed in the background."},
    {.name = "unlink",
     .arity = -2,
     .flags = kWrite | kFast,
     .keys = kAllKeys,
     .use = {kRemove},
     .run = del,
     .syntax = "key [key ...]",
     .summary = "Deletes keys, as DEL does."},
    {.name = "exists",
     .arity = -2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kAllKeys,
     .use = {kInspect},
     .run = exists,
     .syntax = "key [key ...]",
     .summary = "Counts the keys that exist."},
    {.name = "touch",
     .arity = -2,
     .flags = kRead | kFast,
     .keys = kAllKeys,
     .use = {kInspect},
     .run = exists,
     .syntax = "key [key ...]",
     .summary = "Looks keys up, and counts those that exist."},
    {.name = "type",
     .arity = 2,
     .flags = kRead | kFast | kLeavesIdle,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = type,
     .syntax = "key",
     .summary = "Returns the type of a key's value."},
    {.name = "rename",
     .arity = 3,
     .flags = kWrite,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kOverwrite},
     .run = rename,
     .syntax = "key newkey",
     .summary = "Renames a key, replacing any of that name."},
    {.name = "renamenx",
     .arity = 3,
     .flags = kWrite | kFast,
     .keys = kTwoKeys,
     .use = {kAccess | kDelete, kCreate},
     .run = renamenx,
     .syntax = "key newkey",
     .summary = "Renames a key unless the new name is taken."},
    {.name = "copy",
     .arity = -3,
     .flags = kWrite | kGrows,
     .keys = kTwoKeys,
     .use = {kAccess, kOverwrite},
     .run = copy,
     .syntax = "source destination [DB database] [REPLACE]",
     .summary = "Copies a key with its deadline."},
    {.name = "move",
     .arity = 3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .run = move,
     .syntax = "key database",
     .summary = "Moves a key to another database."},
    {.name = "dump",
     .arity = 2,
     .flags = kRead,
     .keys = kFirstKey,
     .run = dump,
     .syntax = "key",
     .summary = "Returns a value in the form that RESTORE takes, here or in Redis."},
    {.name = "restore",
     .arity = -4,
     .flags = kWrite | kGrows | kDangerous,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = restore,
     .syntax = "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
     .summary = "Makes a key from what DUMP returned."},
    {.name = "restore-asking",
     .arity = -4,
     .flags = kWrite | kGrows | kDangerous | kAsking,
     .keys = kFirstKey,
     .use = {kOverwrite},
     .run = restore,
     .syntax = "key ttl payload [REPLACE] [ABSTTL] [IDLETIME seconds] [FREQ frequency]",
     .summary = "The same, as MIGRATE sends it in a cluster."},
    {.name = "object", .arity = -2, .summary = "Inspects how values are held."},
    {.name = "object|encoding",
     .arity = 3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = object_encoding,
     .syntax = "key",
     .summary = "Returns the name of a value's encoding."},
    {.name = "object|freq",
     .arity = 3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = object_use<true>,
     .syntax = "key",
     .summary = "Returns a key's logarithmic count of uses, under an LFU policy."},
    {.name = "object|idletime",
     .arity = 3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = object_use<false>,
     .syntax = "key",
     .summary = "Returns the seconds since a key was used."},
    {.name = "object|refcount",
     .arity = 3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = object_refcount,
     .syntax = "key",
     .summary = "Returns 1, since no two keys are one object."},
};

}  // namespace

Family keys_commands() { return {"generic", kCommands}; }

}  // namespace roarkv
