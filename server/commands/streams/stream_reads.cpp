// XREAD and XREADGROUP.
#include <map>

#include "server/commands/shared/blocking.h"
#include "server/commands/shared/stream.h"

namespace roarkv {
namespace {

struct Options {
  Argv group;  // Its name and the consumer's.
  size_t count = SIZE_MAX;
  std::optional<Time> timeout;
  bool no_acknowledgement = false;
  Argv keys;
  Argv ids;
};

Result<Options> parse_options(Call& call) {
  Args& args = call.args;
  const bool grouped = call.command.is(kWrite);
  const auto only_for_groups = [](std::string_view option) {
    return fail("The {} option is only supported by XREADGROUP. You called XREAD instead.", option);
  };
  Options options;
  while (args.left() < 2 || !args.accept("STREAMS")) {
    if (args.left() > 1 && args.accept("BLOCK")) {
      options.timeout = TRY(parse_timeout_milliseconds(args.take(), call.db.now()));
    } else if (args.left() > 1 && args.accept("COUNT")) {
      const int64_t count = TRY(args.next_integer());
      options.count = count > 0 ? count : SIZE_MAX;
    } else if (args.left() > 2 && args.accept("GROUP")) {
      if (!grouped) return only_for_groups("GROUP");
      options.group = args.take(2);
    } else if (args.accept_flag({{"NOACK", &options.no_acknowledgement}})) {
      if (!grouped) return only_for_groups("NOACK");
    } else {
      return kSyntaxError;
    }
  }
  if (args.left() % 2 != 0) {
    return fail("Unbalanced '{}' list of streams: for each stream key an ID{} must be specified.",
                call.command.name, grouped ? " or '>'" : ", '+', or '$'");
  }
  if (grouped && options.group.empty()) return Error{"Missing GROUP option for XREADGROUP"};
  options.keys = args.take(args.left() / 2);
  options.ids = args.rest();
  return options;
}

// Builds the reply from the streams that have entries, or blocks if none has.
class Answer {
 public:
  Answer(Call& call, const Options& options)
      : call_(call), options_(options), start_(call.reply.position()) {}

  // `reply_entries` returns whether its reply is worth keeping.
  void add(std::string_view key, FunctionRef<bool()> reply_entries) {
    Reply& reply = call_.reply;
    const size_t position = reply.position();
    if (!reply.resp3()) reply.array(2);
    reply.bulk(key);
    reply_entries() ? void(++streams_) : reply.rewind(position);
  }

  Status finish(FunctionRef<void(Wait&, std::string_view count)> add_retries) {
    if (streams_ != 0)
      return call_.reply.insert(start_, call_.reply.resp3() ? &Reply::map : &Reply::array,
                                streams_);
    if (!options_.timeout || !call_.can_wait()) return call_.reply.null_array();
    Wait wait{Stream::kType, *options_.timeout, !options_.group.empty()};
    add_retries(wait, IntegerText(options_.count == SIZE_MAX ? 0 : options_.count));
    return call_.wait(std::move(wait));
  }

 private:
  Call& call_;
  const Options& options_;
  size_t start_;
  size_t streams_ = 0;
};

// The id after which XREAD reads.
Result<StreamId> resolve_id(const Stream* stream, std::string_view text) {
  if (text == ">")
    return Error{
        "The > ID can be specified only when calling XREADGROUP using the GROUP <group> <consumer> "
        "option."};
  if (text != "$" && text != "+") return parse_id(text);
  if (stream == nullptr) return StreamId();
  return text == "+" && !stream->empty() ? stream->newest_id().previous().value_or(StreamId())
                                         : stream->history().last_id;
}

Status xread(Call& call) {
  const Options options = TRY(parse_options(call));
  Answer answer(call, options);
  const size_t start = call.reply.position();
  std::vector<StreamId> afters;
  for (size_t i = 0; i < options.keys.size(); ++i) {
    const Stream* stream = TRY(call.db.find<Stream>(options.keys[i]));
    const std::optional<StreamId> first =
        afters.emplace_back(TRY(resolve_id(stream, options.ids[i]))).next();
    if (stream == nullptr || !first) continue;
    TRY(call.check_reply_size(call.reply.position() - start));
    Result<size_t> count = 0;
    answer.add(options.keys[i], [&] {
      count = read_entries(call, *stream, *first, StreamId::max(), options.count, false);
      return count.ok() && *count != 0;
    });
    TRY(std::move(count));
  }
  return answer.finish([&](Wait& wait, std::string_view count) {
    for (size_t i = 0; i < options.keys.size(); ++i) {
      wait.on(options.keys[i], {"xread", "COUNT", count, "BLOCK", "0", "STREAMS", options.keys[i],
                                StreamIdText(afters[i])});
    }
  });
}

// One consumer's read of one stream. Each way of reading returns how many entries it replied with.
struct GroupRead {
  size_t deliver_new() const {
    const std::optional<StreamId> first = group.last_delivered.next();
    size_t count = 0;
    if (!first) return 0;
    stream.for_each(*first, StreamId::max(), [&](const StreamEntry& entry) {
      stream.advance(group, entry.id());
      if (!options.no_acknowledgement) {
        group.set_pending({entry.id(), &consumer, consumer.seen_at, 1});
        consumer.active_at = consumer.seen_at;
      }
      reply_entry(entry, reply);
      return ++count < options.count;
    });
    return count;
  }

  size_t deliver_again(StreamId after) const {
    size_t count = 0;
    const StreamIndex<StreamId>& owed = consumer.pending();
    for (auto id = owed.lower_bound(after); id != owed.end() && count < options.count; ++id) {
      if (*id == after) continue;
      ++count;
      if (const std::optional<StreamEntry> entry = stream.find(*id)) {
        group.set_pending(
            {*id, &consumer, consumer.seen_at, group.find_pending(*id)->deliveries + 1});
        reply_entry(*entry, reply);
      } else {
        reply.array(2);
        reply_id(*id, reply);
        reply.null_array();
      }
    }
    return count;
  }

  const Options& options;
  const Stream& stream;
  ConsumerGroup& group;
  Consumer& consumer;
  Reply& reply;
};

// Returns nullopt for ">", which asks for the entries that the group has not seen.
Result<std::optional<StreamId>> resolve_group_id(Call& call, std::string_view key,
                                                 std::string_view group, std::string_view text) {
  const Stream* stream = TRY(call.db.find<Stream>(key));
  if (stream == nullptr || stream->find_group(group) == nullptr) {
    return fail_as("NOGROUP",
                   "No such key '{}' or consumer group '{}' in XREADGROUP with GROUP option", key,
                   group);
  }
  if (text == "$" || text == "+") {
    return fail(
        "The {0} ID is meaningless in the context of XREADGROUP: you want to read the history of "
        "this consumer by specifying a proper ID, or use the > ID to get new messages. The {0} ID "
        "would just return an empty result set.",
        text);
  }
  if (text == ">") return std::nullopt;
  const StreamId id = TRY(parse_id(text));
  return id == StreamId::max() ? std::nullopt : std::optional(id);
}

// Naming a stream again repeats its history, and so a short request could make a reply of any size.
// XREADGROUP changes the group as it replies, so that must be refused beforehand.
Status check_repeats(Call& call, const Options& options,
                     std::span<const std::optional<StreamId>> afters) {
  constexpr size_t kBytesOfHeader = 16;
  if (options.keys.size() == 1 || call.db.is_replaying()) return {};
  std::map<std::string_view, uint64_t> histories;
  for (size_t i = 0; i < options.keys.size(); ++i)
    histories[options.keys[i]] += afters[i].has_value();
  uint64_t bytes = 0;
  for (const auto& [key, reads] : histories) {
    if (reads < 2) continue;
    size_t entries = 0;
    TRY(call.db.find<Stream>(key))
        ->for_each(StreamId::min(), StreamId::max(), [&, times = reads](const StreamEntry& entry) {
          bytes += times * 3 * kBytesOfHeader;
          entry.for_each_field([&](std::string_view name, std::string_view value) {
            bytes += times * (name.size() + value.size() + kBytesOfHeader);
          });
          return ++entries < options.count && bytes <= Reply::kMaxSize;
        });
  }
  return call.check_reply_size(bytes);
}

Status xreadgroup(Call& call) {
  const Options options = TRY(parse_options(call));
  std::vector<std::optional<StreamId>> afters(options.keys.size());
  for (size_t i = 0; i < options.keys.size(); ++i)
    afters[i] = TRY(resolve_group_id(call, options.keys[i], options.group[0], options.ids[i]));
  TRY(check_repeats(call, options, afters));

  Answer answer(call, options);
  bool changed = false;
  for (size_t i = 0; i < options.keys.size(); ++i) {
    Stream& stream = *TRY(call.db.edit<Stream>(options.keys[i], {}));
    ConsumerGroup& group = *stream.find_group(options.group[0]);
    const bool known = group.find_consumer(options.group[1]) != nullptr;
    const GroupRead read{options, stream, group, touch_consumer(call, group, options.group[1]),
                         call.reply};
    size_t count = 0;
    answer.add(options.keys[i], [&] {
      const size_t start = call.reply.position();
      count = afters[i] ? read.deliver_again(*afters[i]) : read.deliver_new();
      call.reply.insert(start, &Reply::array, count);
      return count != 0 || afters[i];
    });
    // An empty read changes only the consumer's seen time, which is not worth a log record.
    known&& count == 0 ? call.db.unchanged() : void(changed = true);
  }
  if (changed) call.log_with_time();
  return answer.finish([&](Wait& wait, std::string_view count) {
    for (const std::string_view key : options.keys) {
      std::vector<std::string_view> retry = {"xreadgroup",
                                             "GROUP",
                                             options.group[0],
                                             options.group[1],
                                             "COUNT",
                                             count,
                                             "BLOCK",
                                             "0",
                                             "STREAMS",
                                             key,
                                             ">"};
      if (options.no_acknowledgement) retry.insert(retry.begin() + 1, "NOACK");
      wait.on(key, retry);
    }
  });
}

void find_streams(Argv argv, FunctionRef<void(size_t)> found) {
  Args args(argv, 1);
  while (args.left() > 2 && !args.accept("STREAMS")) args.take(args.accept("GROUP") ? 2 : 1);
  if (args.left() % 2 != 0) return;
  const size_t first = argv.size() - args.left();
  for (size_t i = 0; i < args.left() / 2; ++i) found(first + i);
}

constexpr Command kCommands[] = {
    {.name = "xread",
     .arity = -4,
     .flags = kRead | kBlocking,
     .keys = {.find = find_streams},
     .run = xread,
     .syntax = "[COUNT count] [BLOCK milliseconds] STREAMS key [key ...] id [id ...]",
     .summary = "Returns the entries after some ids, or waits for them."},
    {.name = "xreadgroup",
     .arity = -7,
     .flags = kWrite | kBlocking,
     .keys = {.find = find_streams},
     .use = {kAccess},
     .run = xreadgroup,
     .syntax = "GROUP group consumer [COUNT count] [BLOCK milliseconds] [NOACK] STREAMS key [key "
               "...] id [id ...]",
     .summary = "Gives a consumer new entries, or again those that it has not acknowledged."},
};

}  // namespace

Family stream_reads_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
