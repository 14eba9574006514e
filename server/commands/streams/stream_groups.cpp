// The commands that keep a stream's consumer groups and their pending entries.
#include "server/commands/shared/stream.h"

namespace roarkv {
namespace {

constexpr Error kNeedsKey{
    "The XGROUP subcommand requires the key to exist. Note that for CREATE you may want to use the "
    "MKSTREAM option to create an empty stream automatically."};

struct Opened {
  Stream& stream;
  ConsumerGroup& group;
};

// --- XGROUP key group ...

Result<Opened> open_named_group(Call& call, std::string_view event) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), event));
  if (stream == nullptr) return kNeedsKey;
  ConsumerGroup* group = stream->find_group(call.args[3]);
  if (group == nullptr)
    return fail_as("NOGROUP", "No such consumer group '{}' for key name '{}'", call.args[3],
                   call.key());
  return Opened{*stream, *group};
}

struct GroupOptions {
  bool make_stream = false;
  std::optional<uint64_t> entries_read;
};

Result<GroupOptions> parse_group_options(Call& call, bool creating) {
  Args args(call.args.all(), 5);
  GroupOptions options;
  while (!args.done()) {
    if (args.left() > 1 && args.accept("ENTRIESREAD")) {
      const int64_t read = TRY(args.next_integer());
      if (read < -1) return Error{"value for ENTRIESREAD must be positive or -1"};
      options.entries_read = read == -1 ? std::nullopt : std::optional<uint64_t>(read);
    } else if (!creating || args.size() > 8 ||
               !args.accept_flag({{"MKSTREAM", &options.make_stream}})) {
      return fail("unknown subcommand or wrong number of arguments for '{}'. Try XGROUP HELP.",
                  args[1]);
    }
  }
  return options;
}

void place(const Stream& stream, ConsumerGroup& group, StreamId id, const GroupOptions& options) {
  group.last_delivered = id;
  group.entries_read =
      std::min(options.entries_read, std::optional(stream.history().entries_added));
}

Status create(Call& call) {
  const GroupOptions options = TRY(parse_group_options(call, true));
  if (TRY(call.db.find<Stream>(call.key())) == nullptr && !options.make_stream) return kNeedsKey;
  Stream* stream = TRY(call.db.edit_or_create<Stream>(call.key(), "xgroup-create"));
  const StreamId id = call.args[4] == "$" ? stream->history().last_id : TRY(parse_id(call.args[4]));
  ConsumerGroup* group = stream->add_group(call.args[3]);
  if (group == nullptr) return Error{"Consumer Group name already exists", "BUSYGROUP"};
  place(*stream, *group, id, options);
  return call.reply.ok();
}

Status setid(Call& call) {
  const GroupOptions options = TRY(parse_group_options(call, false));
  const auto [stream, group] = TRY(open_named_group(call, "xgroup-setid"));
  place(stream, group,
        call.args[4] == "$" ? stream.history().last_id : TRY(parse_id_or_extreme(call.args[4])),
        options);
  return call.reply.ok();
}

Status destroy(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), "xgroup-destroy"));
  if (stream == nullptr) return kNeedsKey;
  const bool removed = stream->remove_group(call.args[3]);
  if (!removed) call.db.unchanged();
  return call.reply.integer(removed);
}

Status create_consumer(Call& call) {
  ConsumerGroup& group = TRY(open_named_group(call, {})).group;
  const bool known = group.find_consumer(call.args[4]) != nullptr;
  if (known) {
    call.db.unchanged();
  } else {
    touch_consumer(call, group, call.args[4]);
    call.log_with_time();
  }
  return call.reply.integer(!known);
}

Status delete_consumer(Call& call) {
  ConsumerGroup& group = TRY(open_named_group(call, "xgroup-delconsumer")).group;
  Consumer* consumer = group.find_consumer(call.args[4]);
  call.reply.integer(consumer != nullptr ? consumer->pending().size() : 0);
  consumer != nullptr ? group.remove_consumer(*consumer) : call.db.unchanged();
  return {};
}

// --- Pending entries: key group ...

Status no_such_group(const Call& call) {
  return fail_as("NOGROUP", "No such key '{}' or consumer group '{}'", call.key(), call.args[2]);
}

Result<Opened> open_group(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  ConsumerGroup* group = stream != nullptr ? stream->find_group(call.args[2]) : nullptr;
  if (group == nullptr) return no_such_group(call);
  return Opened{*stream, *group};
}

Result<const ConsumerGroup*> find_group(Call& call) {
  const Stream* stream = TRY(call.db.find<Stream>(call.key()));
  return stream != nullptr ? stream->find_group(call.args[2]) : nullptr;
}

Status xack(Call& call) {
  if (TRY(find_group(call)) == nullptr) return call.reply.integer(0);
  const std::vector<StreamId> ids = TRY(parse_ids(call.args.all().subspan(3)));
  ConsumerGroup& group = TRY(open_group(call)).group;
  const auto acknowledged =
      std::ranges::count_if(ids, [&](StreamId id) { return group.acknowledge(id); });
  if (acknowledged == 0) call.db.unchanged();
  return call.reply.integer(acknowledged);
}

Status summarize_pending(const ConsumerGroup& group, Reply& reply) {
  reply.array(4);
  reply.integer(group.pending().size());
  if (group.pending().empty()) {
    reply.null();
    reply.null();
    return reply.null_array();
  }
  reply_id(group.pending().front().id, reply);
  reply_id(group.pending().back().id, reply);
  const size_t start = reply.position();
  size_t count = 0;
  for (const auto& [name, consumer] : group.consumers()) {
    if (consumer.pending().empty()) continue;
    reply.bulks(std::array<std::string_view, 2>{name, IntegerText(consumer.pending().size())});
    ++count;
  }
  return reply.insert(start, &Reply::array, count);
}

struct PendingRange {
  static Result<PendingRange> parse(Args& args) {
    if (args.left() < 3 || args.left() > 6) return kSyntaxError;
    PendingRange range{.min_idle = args.accept("IDLE") ? TRY(args.next_integer()) : 0};
    if (args.left() < 3) return kSyntaxError;
    const Argv ends = args.take(2);
    range.count = TRY(args.next_integer());
    range.first = TRY(parse_start(ends[0]));
    range.last = TRY(parse_end(ends[1]));
    return range;
  }

  // The index is the group's, or one consumer's.
  Status reply_from(const auto& index, const ConsumerGroup& group, Time now, Reply& reply) const {
    const size_t start = reply.position();
    int64_t replied = 0;
    for (auto at = index.lower_bound(first);
         at != index.end() && id_of(*at) <= last && replied < count; ++at) {
      const PendingEntry& entry = *group.find_pending(id_of(*at));
      if (entry.idle(now) < min_idle) continue;
      reply.array(4);
      reply_id(entry.id, reply);
      reply.bulk(entry.owner->name());
      reply.integer(entry.idle(now));
      reply.integer(entry.deliveries);
      ++replied;
    }
    return reply.insert(start, &Reply::array, replied);
  }

  Time min_idle = 0;
  int64_t count = 0;
  StreamId first;
  StreamId last;
};

Status xpending(Call& call) {
  call.args.take();
  const bool summary = call.args.done();
  const PendingRange range = summary ? PendingRange() : TRY(PendingRange::parse(call.args));
  const ConsumerGroup* group = TRY(find_group(call));
  if (group == nullptr) return no_such_group(call);
  if (summary) return summarize_pending(*group, call.reply);
  if (call.args.left() != 1)
    return range.reply_from(group->pending(), *group, call.db.now(), call.reply);
  const Consumer* consumer = group->find_consumer(call.args.take());
  return consumer == nullptr
             ? call.reply.array(0)
             : range.reply_from(consumer->pending(), *group, call.db.now(), call.reply);
}

// How XCLAIM and XAUTOCLAIM take entries over.
struct Claim {
  enum Outcome : uint8_t { kLeft, kTaken, kGone };

  Outcome attempt(const Opened& opened, Consumer& consumer, StreamId id, Reply& reply) const {
    const std::optional<StreamEntry> entry = opened.stream.find(id);
    if (!entry) return opened.group.acknowledge(id) ? kGone : kLeft;
    const PendingEntry* old = opened.group.find_pending(id);
    if (old == nullptr ? !force : old->idle(consumer.seen_at) < min_idle) return kLeft;
    const uint64_t so_far = old != nullptr ? old->deliveries : 1;
    const bool backdated = delivered_at >= 0 && delivered_at < consumer.seen_at;
    opened.group.set_pending({id, &consumer, backdated ? delivered_at : consumer.seen_at,
                              deliveries >= 0 ? deliveries : so_far + !just_id});
    consumer.active_at = consumer.seen_at;
    just_id ? void(reply_id(id, reply)) : reply_entry(*entry, reply);
    return kTaken;
  }

  Time min_idle = 0;
  Time delivered_at = -1;
  int64_t deliveries = -1;
  bool force = false;
  bool just_id = false;
};

Status xclaim(Call& call) {
  Args& args = call.args;
  const Opened opened = TRY(open_group(call));
  args.take(2);
  Claim claim{TRY(args.next_integer({"Invalid min-idle-time argument for XCLAIM"}))};
  std::vector<StreamId> ids;
  while (!args.done() && parse_id(args.rest().front()).ok())
    ids.push_back(TRY(parse_id(args.take())));
  StreamId last_id;
  while (!args.done()) {
    if (args.left() > 1 && args.accept("IDLE")) {
      claim.delivered_at =
          call.db.now() -
          std::max<Time>(TRY(args.next_integer({"Invalid IDLE option argument for XCLAIM"})), 0);
    } else if (args.left() > 1 && args.accept("TIME")) {
      claim.delivered_at = TRY(args.next_integer({"Invalid TIME option argument for XCLAIM"}));
    } else if (args.left() > 1 && args.accept("RETRYCOUNT")) {
      claim.deliveries = TRY(args.next_integer({"Invalid RETRYCOUNT option argument for XCLAIM"}));
    } else if (args.left() > 1 && args.accept("LASTID")) {
      last_id = TRY(parse_id(args.take()));
    } else if (!args.accept_flag({{"FORCE", &claim.force}, {"JUSTID", &claim.just_id}})) {
      return fail("Unrecognized XCLAIM option '{}'", args.take());
    }
  }
  opened.group.last_delivered = std::max(opened.group.last_delivered, last_id);
  Consumer& consumer = touch_consumer(call, opened.group, args[3]);
  const size_t start = call.reply.position();
  const size_t taken = std::ranges::count_if(ids, [&](StreamId id) {
    return claim.attempt(opened, consumer, id, call.reply) == Claim::kTaken;
  });
  call.log_with_time();
  return call.reply.insert(start, &Reply::array, taken);
}

Status xautoclaim(Call& call) {
  constexpr int64_t kAttemptsPerEntry = 10;
  Args& args = call.args;
  args.take(2);
  Claim claim{TRY(args.next_integer({"Invalid min-idle-time argument for XAUTOCLAIM"}))};
  const StreamId first = TRY(parse_start(args.take()));
  int64_t count = 100;
  while (!args.done()) {
    if (args.accept("COUNT")) {
      count = TRY(args.next_integer(1, INT64_MAX / 16, {"COUNT must be > 0"}));
    } else if (!args.accept_flag({{"JUSTID", &claim.just_id}})) {
      return kSyntaxError;
    }
  }
  const Opened opened = TRY(open_group(call));
  Consumer& consumer = touch_consumer(call, opened.group, args[3]);
  const auto pending_from = [&](std::optional<StreamId> id) {
    const StreamIndex<PendingEntry>& pending = opened.group.pending();
    const auto at = id ? pending.lower_bound(*id) : pending.end();
    return at != pending.end() ? std::optional(at->id) : std::nullopt;
  };

  Buffer taken_bytes;
  Reply taken(taken_bytes, call.reply.protocol());
  int64_t taken_count = 0;
  std::vector<StreamIdText> gone;
  std::optional<StreamId> id = pending_from(first);
  for (int64_t attempts = kAttemptsPerEntry * count;
       id && attempts > 0 && taken_count + std::ssize(gone) < count; --attempts) {
    const Claim::Outcome outcome = claim.attempt(opened, consumer, *id, taken);
    taken_count += outcome == Claim::kTaken;
    if (outcome == Claim::kGone) gone.emplace_back(*id);
    id = pending_from(id->next());
  }
  call.log_with_time();
  call.reply.array(3);
  reply_id(id.value_or(StreamId()), call.reply);
  call.reply.array(taken_count);
  call.reply.raw(taken_bytes.view());
  return call.reply.bulks(gone);
}

constexpr Command kCommands[] = {
    {.name = "xgroup", .arity = -2, .summary = "Manages consumer groups."},
    {.name = "xgroup|create",
     .arity = -5,
     .flags = kWrite | kGrows,
     .keys = kSecondKey,
     .use = {kInsert},
     .run = create,
     .syntax = "key group <id | $> [MKSTREAM] [ENTRIESREAD count]",
     .summary = "Makes a group, which will get the entries after an id."},
    {.name = "xgroup|setid",
     .arity = -5,
     .flags = kWrite,
     .keys = kSecondKey,
     .use = {kUpdate},
     .run = setid,
     .syntax = "key group <id | $> [ENTRIESREAD count]",
     .summary = "Moves a group to another place in its stream."},
    {.name = "xgroup|destroy",
     .arity = 4,
     .flags = kWrite,
     .keys = kSecondKey,
     .use = {kDelete},
     .run = destroy,
     .syntax = "key group",
     .summary = "Deletes a group."},
    {.name = "xgroup|createconsumer",
     .arity = 5,
     .flags = kWrite | kGrows,
     .keys = kSecondKey,
     .use = {kInsert},
     .run = create_consumer,
     .syntax = "key group consumer",
     .summary = "Adds a consumer to a group."},
    {.name = "xgroup|delconsumer",
     .arity = 5,
     .flags = kWrite,
     .keys = kSecondKey,
     .use = {kDelete},
     .run = delete_consumer,
     .syntax = "key group consumer",
     .summary = "Deletes a consumer, and counts the pending entries that go with it."},
    {.name = "xack",
     .arity = -4,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xack,
     .syntax = "key group id [id ...]",
     .summary = "Marks entries as dealt with."},
    {.name = "xpending",
     .arity = -3,
     .flags = kRead,
     .keys = kFirstKey,
     .run = xpending,
     .syntax = "key group [[IDLE min-idle-time] start end count [consumer]]",
     .summary = "Describes the entries that were delivered but not acknowledged."},
    {.name = "xclaim",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xclaim,
     .syntax = "key group consumer min-idle-time id [id ...] [IDLE ms] [TIME "
               "unix-time-milliseconds] [RETRYCOUNT count] [FORCE] [JUSTID] [LASTID id]",
     .summary = "Gives pending entries to another consumer."},
    {.name = "xautoclaim",
     .arity = -6,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = xautoclaim,
     .syntax = "key group consumer min-idle-time start [COUNT count] [JUSTID]",
     .summary = "Finds idle pending entries, and gives them to a consumer."},
};

}  // namespace

Family stream_groups_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
