// XINFO.
#include "server/commands/shared/idempotency.h"
#include "server/commands/shared/stream.h"

namespace roarkv {
namespace {

// Writes the entries of a map.
class Fields {
 public:
  Fields(Reply& reply, size_t count) : reply_(reply) { reply.map(count); }

  Reply& add(std::string_view name) {
    reply_.bulk(name);
    return reply_;
  }
  void add(std::string_view name, std::optional<int64_t> number) {
    number ? add(name).integer(*number) : add(name).null();
  }
  void add(std::string_view name, StreamId id) { reply_id(id, add(name)); }

 private:
  Reply& reply_;
};

Result<const Stream*> find_stream(Call& call) {
  const Stream* stream = TRY(call.db.find<Stream>(call.key()));
  if (stream == nullptr) return kNoSuchKey;
  return stream;
}

void add_progress(Fields& fields, const Stream& stream, const ConsumerGroup& group) {
  fields.add("last-delivered-id", group.last_delivered);
  fields.add("entries-read", group.entries_read);
  fields.add("lag", stream.lag(group));
}

void add_window(Fields& fields, const IdempotencyWindow& window) {
  fields.add("idmp-duration", window.limits().seconds);
  fields.add("idmp-maxsize", window.limits().messages);
  fields.add("pids-tracked", window.producers().size());
  fields.add("iids-tracked", window.size());
  fields.add("iids-added", window.added);
  fields.add("iids-duplicates", window.duplicates);
}

// The index is the group's, or one consumer's.
void add_pending(Fields& fields, const auto& index, const ConsumerGroup& group, bool with_owner,
                 size_t count) {
  fields.add("pel-count", index.size());
  if (with_owner) fields.add("nacked-count", group.released_count());
  Reply& reply = fields.add("pending");
  reply.array(count = std::min(count, index.size()));
  for (auto at = index.begin(); count > 0; --count, ++at) {
    const PendingEntry& entry = *group.find_pending(id_of(*at));
    reply.array(3 + with_owner);
    reply_id(entry.id, reply);
    if (with_owner) reply.bulk(entry.owner_name());
    reply.integer(entry.delivery_time());
    reply.integer(static_cast<int64_t>(entry.deliveries));
  }
}

void describe_in_full(const Stream& stream, size_t count, Reply& reply) {
  reply.array(stream.groups().size());
  for (const auto& [name, group] : stream.groups()) {
    Fields fields(reply, 8);
    fields.add("name").bulk(name);
    add_progress(fields, stream, group);
    add_pending(fields, group.pending(), group, true, count);
    fields.add("consumers").array(group.consumers().size());
    for (const auto& [consumer_name, consumer] : group.consumers()) {
      Fields own(reply, 5);
      own.add("name").bulk(consumer_name);
      own.add("seen-time", consumer.seen_at);
      own.add("active-time", consumer.active_at);
      add_pending(own, consumer.pending(), group, false, count);
    }
  }
}

Status describe_stream(Call& call) {
  constexpr int64_t kUsualCount = 10;
  const Stream& stream = *TRY(find_stream(call));
  const bool full = call.args.accept("FULL");
  const int64_t wanted = full && call.args.left() == 2 && call.args.accept("COUNT")
                             ? TRY(call.args.next_integer())
                             : kUsualCount;
  if (!call.args.done())
    return fail("unknown subcommand or wrong number of arguments for '{}'. Try XINFO HELP.",
                call.args[1]);

  Fields fields(call.reply, full ? 15 : 16);
  fields.add("length", stream.size());
  fields.add("radix-tree-keys", stream.blocks().size());
  fields.add("radix-tree-nodes", stream.blocks().leaf_count() + 1);
  fields.add("last-generated-id", stream.history().last_id);
  fields.add("max-deleted-entry-id", stream.history().max_deleted_id);
  fields.add("entries-added", stream.history().entries_added);
  fields.add("recorded-first-entry-id", stream.oldest_id());
  const IdempotencyWindow unused(window_limits(call, stream));
  add_window(fields, stream.window() != nullptr ? *stream.window() : unused);
  if (full) {
    const size_t count = wanted == 0 ? SIZE_MAX : wanted < 0 ? kUsualCount : wanted;
    reply_entries(stream, StreamId::min(), StreamId::max(), count, false, fields.add("entries"));
    describe_in_full(stream, count, fields.add("groups"));
    return {};
  }
  fields.add("groups", stream.groups().size());
  for (const auto& [name, id] : {std::pair("first-entry", stream.oldest_id()),
                                 std::pair("last-entry", stream.newest_id())}) {
    const std::optional<StreamEntry> entry = stream.find(id);
    entry ? reply_entry(*entry, fields.add(name)) : void(fields.add(name).null());
  }
  return {};
}

Status describe_groups(Call& call) {
  const Stream& stream = *TRY(find_stream(call));
  call.reply.array(stream.groups().size());
  for (const auto& [name, group] : stream.groups()) {
    Fields fields(call.reply, 6);
    fields.add("name").bulk(name);
    fields.add("consumers", group.consumers().size());
    fields.add("pending", group.pending().size());
    add_progress(fields, stream, group);
  }
  return {};
}

Status describe_consumers(Call& call) {
  const ConsumerGroup* group = TRY(find_stream(call))->find_group(call.args[3]);
  if (group == nullptr)
    return fail_as("NOGROUP", "No such consumer group '{}' for key name '{}'", call.args[3],
                   call.key());
  call.reply.array(group->consumers().size());
  for (const auto& [name, consumer] : group->consumers()) {
    Fields fields(call.reply, 4);
    fields.add("name").bulk(name);
    fields.add("pending", consumer.pending().size());
    fields.add("idle", std::max<Time>(call.db.now() - consumer.seen_at, 0));
    fields.add("inactive", consumer.active_at == Consumer::kNeverActive
                               ? -1
                               : call.db.now() - consumer.active_at);
  }
  return {};
}

constexpr Command kCommands[] = {
    {.name = "xinfo", .arity = -2, .summary = "Describes streams and their groups."},
    {.name = "xinfo|stream",
     .arity = -3,
     .flags = kRead,
     .keys = kSecondKey,
     .run = describe_stream,
     .syntax = "key [FULL [COUNT count]]",
     .summary = "Describes a stream."},
    {.name = "xinfo|groups",
     .arity = 3,
     .flags = kRead,
     .keys = kSecondKey,
     .run = describe_groups,
     .syntax = "key",
     .summary = "Describes a stream's groups."},
    {.name = "xinfo|consumers",
     .arity = 4,
     .flags = kRead,
     .keys = kSecondKey,
     .run = describe_consumers,
     .syntax = "key group",
     .summary = "Describes a group's consumers."},
};

}  // namespace

Family stream_info_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
