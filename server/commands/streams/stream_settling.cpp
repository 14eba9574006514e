// The commands that settle a list of entries: they delete them with regard to the groups that
// refer to them, or give them back to a group.
#include "server/commands/shared/stream.h"

namespace roarkv {
namespace {

using References = Stream::References;

// What a reply says of each id.
constexpr int kNoSuchEntry = -1;
constexpr int kDeleted = 1;
constexpr int kStillReferenced = 2;

struct Deletion {
  static Result<Deletion> parse(Args& args) {
    std::optional<References> references;
    Argv ids;
    while (!args.done()) {
      if (!references) {
        references = accept_references(args);
        if (references) continue;
      }
      if (args.left() < 2 || !args.accept("IDS")) return kSyntaxError;
      const size_t count =
          TRY(args.next_integer(1, INT64_MAX, {"Number of IDs must be a positive integer"}));
      if (count > args.left())
        return Error{"The `numids` parameter must match the number of arguments"};
      ids = args.take(count);
    }
    if (ids.empty()) return Error{"IDS option is required"};
    return Deletion{references.value_or(References::kKeep), ids};
  }

  Status reply_all_missing(Reply& reply) const {
    reply.array(ids.size());
    for (size_t left = ids.size(); left > 0; --left) reply.integer(kNoSuchEntry);
    return {};
  }

  int apply(Stream& stream, StreamId id) {
    if (references == References::kRespect && stream.is_referenced(id)) return kStillReferenced;
    if (references == References::kDelete) changed_groups |= stream.delete_references(id);
    if (!stream.erase(id)) return kNoSuchEntry;
    deleted_any = true;
    return kDeleted;
  }

  void finish(Db& db) const {
    if (deleted_any || !changed_groups) db.unchanged();
    if (deleted_any) db.announce("xdel");
  }

  References references;
  Argv ids;
  bool deleted_any = false;
  bool changed_groups = false;
};

Status xdelex(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  Deletion deletion = TRY(Deletion::parse(call.args));
  if (stream == nullptr) return deletion.reply_all_missing(call.reply);
  const std::vector<StreamId> ids = TRY(parse_ids(deletion.ids));
  call.reply.array(ids.size());
  for (const StreamId id : ids) call.reply.integer(deletion.apply(*stream, id));
  deletion.finish(call.db);
  return {};
}

Status xackdel(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  const std::string_view name = call.args.take();
  Deletion deletion = TRY(Deletion::parse(call.args));
  if (stream == nullptr) return deletion.reply_all_missing(call.reply);
  ConsumerGroup* group = stream->find_group(name);
  if (group == nullptr) return call.db.unchanged(), deletion.reply_all_missing(call.reply);
  const std::vector<StreamId> ids = TRY(parse_ids(deletion.ids));
  call.reply.array(ids.size());
  for (const StreamId id : ids) {
    const bool was_pending = group->acknowledge(id);
    deletion.changed_groups |= was_pending;
    // A pending entry that the stream had lost already counts as deleted.
    call.reply.integer(was_pending ? std::max(deletion.apply(*stream, id), kDeleted)
                                   : kNoSuchEntry);
  }
  deletion.finish(call.db);
  return {};
}

struct Release {
  static Result<Release> parse(Args& args) {
    Release release;
    if (args.accept("FATAL")) {
      release.deliveries = PendingEntry::kMostDeliveries;
    } else if (!args.accept_flag({{"SILENT", &release.undoes_delivery}}) && !args.accept("FAIL")) {
      return Error{"mode must be SILENT, FAIL, or FATAL"};
    }
    Argv ids;
    while (!args.done()) {
      if (args.left() > 1 && args.accept("IDS")) {
        const size_t count =
            TRY(args.next_integer(1, INT32_MAX, {"numids must be a positive integer"}));
        if (count > args.left()) return Error{"number of IDs doesn't match numids"};
        ids = args.take(count);
      } else if (args.left() > 1 && args.accept("RETRYCOUNT")) {
        const int64_t count = TRY(args.next_integer());
        if (count < 0) return Error{"Invalid RETRYCOUNT value, must be >= 0"};
        release.deliveries = count;
      } else if (!args.accept_flag({{"FORCE", &release.force}})) {
        return fail("Unrecognized XNACK option '{}'", args.take());
      }
    }
    if (ids.empty()) return Error{"syntax error, expected IDS keyword"};
    release.ids = TRY(parse_ids(ids));
    return release;
  }

  bool apply(const Stream& stream, ConsumerGroup& group, StreamId id) const {
    const PendingEntry* entry = group.find_pending(id);
    if (entry == nullptr && !(force && stream.find(id))) return false;
    const uint64_t so_far = entry != nullptr ? entry->deliveries : 0;
    group.release(id, deliveries.value_or(so_far - (undoes_delivery && so_far != 0)));
    return true;
  }

  std::vector<StreamId> ids;
  std::optional<uint64_t> deliveries;
  bool undoes_delivery = false;
  bool force = false;
};

Status xnack(Call& call) {
  const OpenGroup opened = TRY(open_group(call));
  call.args.take();
  const Release release = TRY(Release::parse(call.args));
  const auto released = std::ranges::count_if(
      release.ids, [&](StreamId id) { return release.apply(opened.stream, opened.group, id); });
  if (released == 0) call.db.unchanged();
  return call.reply.integer(released);
}

constexpr Command kCommands[] = {
    {.name = "xdelex",
     .arity = -5,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = xdelex,
     .syntax = "key [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
     .summary = "Removes entries, and leaves them pending, or ends that, or spares those that a "
                "group still needs."},
    {.name = "xackdel",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate | kDelete},
     .run = xackdel,
     .syntax = "key group [KEEPREF | DELREF | ACKED] IDS numids id [id ...]",
     .summary = "Acknowledges entries, and removes them as XDELEX does."},
    {.name = "xnack",
     .arity = -7,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xnack,
     .syntax =
         "key group <SILENT | FAIL | FATAL> IDS numids id [id ...] [RETRYCOUNT count] [FORCE]",
     .summary = "Gives pending entries back to their group, for any consumer to claim at once."},
};

}  // namespace

Family stream_settling_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
