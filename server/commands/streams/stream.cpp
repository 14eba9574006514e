// The commands on a stream's entries.
#include "server/commands/shared/stream.h"

#include "server/commands/shared/collection.h"
#include "server/commands/shared/idempotency.h"

namespace roarkv {
namespace {

// `<MAXLEN | MINID> [= | ~] threshold`, `LIMIT count` and `<KEEPREF | DELREF | ACKED>`, in any
// order.
class TrimOptions {
 public:
  Result<bool> accept(Args& args) {
    if (!references_) {
      references_ = accept_references(args);
      if (references_) return true;
    }
    if (args.left() < 2) return false;
    if (args.accept("LIMIT")) {
      limit_ = TRY(args.next_integer());
      if (*limit_ < 0) return Error{"The LIMIT argument must be >= 0."};
      return true;
    }
    const bool by_length = args.accept("MAXLEN");
    if (!by_length && !args.accept("MINID")) return false;
    if (rule_)
      return Error{"syntax error, MAXLEN and MINID options at the same time are not compatible"};
    Stream::Trim& rule = rule_.emplace();
    rule.approximate = args.left() > 1 && args.accept("~");
    if (!rule.approximate && args.left() > 1) args.accept("=");
    if (by_length) {
      const int64_t length = TRY(args.next_integer());
      if (length < 0) return Error{"The MAXLEN argument must be >= 0."};
      rule.max_length = length;
    } else {
      rule.min_id = TRY(parse_id(args.take()));
    }
    return true;
  }

  Result<std::optional<Stream::Trim>> finish(const Call& call, bool required) {
    const PackingLimits& limits = call.limits();
    // Redis logs `~` as `=`, and leaves the LIMIT in.
    if (call.db.is_replaying() && rule_ && !rule_->approximate) limit_.reset();
    constexpr int64_t kBlocksAtOnce = 100;
    if (!rule_ && limit_.value_or(0) != 0)
      return Error{"syntax error, LIMIT cannot be used without specifying a trimming strategy"};
    if (!rule_ && required)
      return Error{"syntax error, XTRIM must be called with a trimming strategy"};
    if (limit_ && !(rule_ && rule_->approximate))
      return Error{"syntax error, LIMIT cannot be used without the special ~ option"};
    const int64_t per_block = limits.stream_node_max_entries == 0
                                  ? 100
                                  : std::min<int64_t>(limits.stream_node_max_entries, 10'000);
    if (rule_ && limit_ != 0) rule_->max_removed = limit_.value_or(kBlocksAtOnce * per_block);
    if (rule_ && references_) rule_->references = *references_;
    return rule_;
  }

 private:
  std::optional<Stream::Trim> rule_;
  std::optional<int64_t> limit_;
  std::optional<Stream::References> references_;
};

// Block boundaries may differ after a restart, so an approximate trim is logged with the exact
// length.
size_t trim(Call& call, Stream& stream, const Stream::Trim& rule) {
  const size_t removed = stream.trim(rule);
  if (removed == 0) return 0;
  const std::string_view references[] = {word_for(rule.references)};
  call.log_as({"XTRIM", call.key(), "MAXLEN", IntegerText(stream.size())},
              rule.references == Stream::References::kKeep ? Argv() : references);
  return removed;
}

// "*", "ms-*" or a whole id.
struct WantedId {
  static Result<WantedId> parse(std::string_view text) {
    if (text == "*") return WantedId();
    const bool any_sequence = text.ends_with("-*") && text.find('-') == text.size() - 2;
    const StreamId id = TRY(parse_id(any_sequence ? text.substr(0, text.size() - 2) : text));
    return WantedId{id.ms, any_sequence ? std::nullopt : std::optional(id.sequence)};
  }

  Result<StreamId> resolve(StreamId last, Time now) const {
    const std::optional<StreamId> next = last.next();
    if (!next)
      return Error{"The stream has exhausted the last possible ID, unable to add more items"};
    if (!ms) return std::max(*next, StreamId{static_cast<uint64_t>(now), 0});
    const StreamId id{*ms, sequence.value_or(*ms == next->ms ? next->sequence : 0)};
    if (id <= last)
      return Error{"The ID specified in XADD is equal or smaller than the target stream top item"};
    return id;
  }

  std::optional<uint64_t> ms;
  std::optional<uint64_t> sequence;
};

// `IDMP producer message`, or `IDMPAUTO producer`, which names the message after its fields.
struct Origin {
  static Result<bool> accept(Args& args, std::optional<Origin>& origin) {
    const bool named = args.left() > 2 && args.accept("IDMP");
    if (!named && (args.left() < 2 || !args.accept("IDMPAUTO"))) return false;
    if (origin) return Error{"syntax error, IDMP/IDMPAUTO specified multiple times"};
    origin = Origin{args.take(), std::string(named ? args.take() : "")};
    if (origin->producer.empty())
      return fail("syntax error, {} requires a non-empty producer ID", named ? "IDMP" : "IDMPAUTO");
    if (named && origin->message.empty())
      return Error{"syntax error, IDMP requires a non-empty idempotent ID"};
    return true;
  }

  std::string_view producer;
  std::string message;
};

// Answers an XADD that repeats an earlier one, which changes only a counter. In a log, as in
// Redis's, that is the one with the id *, and it must add nothing even if this node has forgotten
// the first.
Result<bool> answer_duplicate(Call& call, const Origin& origin, const WantedId& wanted) {
  const Stream* stream = TRY(call.db.find<Stream>(call.key()));
  const IdempotencyWindow* window = stream != nullptr ? stream->window() : nullptr;
  const std::optional<StreamId> id =
      window != nullptr ? window->find(origin.producer, origin.message) : std::nullopt;
  if (call.db.is_replaying() ? wanted.ms.has_value() : !id) return false;
  if (window == nullptr) return true;
  ++TRY(call.db.edit<Stream>(call.key(), {}))->window()->duplicates;
  call.log_as({"XADD", call.key(), "IDMP", origin.producer, origin.message, "*", "", ""});
  reply_id(id.value_or(StreamId()), call.reply);
  return true;
}

Status xadd(Call& call) {
  Args& args = call.args;
  TrimOptions trim_options;
  bool must_exist = false;
  std::optional<Origin> origin;
  while (args.accept_flag({{"NOMKSTREAM", &must_exist}}) || TRY(trim_options.accept(args)) ||
         TRY(Origin::accept(args, origin))) {
  }
  const WantedId wanted = args.done() ? WantedId() : TRY(WantedId::parse(args.take()));
  if (origin && wanted.ms && !call.db.is_replaying())
    return Error{"syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs"};
  const std::optional<Stream::Trim> rule = TRY(trim_options.finish(call, false));
  const StreamFields fields = args.rest();
  if (fields.empty() || fields.size() % 2 != 0) return wrong_arity("xadd");
  if (wanted.ms == 0 && wanted.sequence == 0)
    return Error{"The ID specified in XADD must be greater than 0-0"};
  if (StreamBlock::size_of(fields) > StreamBlock::kMaxEntrySize)
    return Error{"Elements are too large to be stored"};
  if (must_exist && TRY(call.db.find<Stream>(call.key())) == nullptr) return call.reply.null();
  if (origin && origin->message.empty()) origin->message = IdempotencyWindow::name_of(fields);
  if (origin && TRY(answer_duplicate(call, *origin, wanted))) return {};

  Stream* stream = TRY(call.db.edit_or_create<Stream>(call.key(), "xadd"));
  const StreamId id = TRY(wanted.resolve(stream->history().last_id, call.db.now()));
  stream->append(id, fields, call.limits());
  const StreamIdText text(id);
  call.log_as({"XADD", call.key(), text}, fields);
  if (origin) remember_message(call, *stream, origin->producer, origin->message, id);
  if (rule && trim(call, *stream, *rule) != 0) call.db.announce("xtrim");
  return call.reply.bulk(text);
}

Status xtrim(Call& call) {
  TrimOptions options;
  while (TRY(options.accept(call.args))) {
  }
  TRY(call.args.expect_done());
  const std::optional<Stream::Trim> rule = TRY(options.finish(call, true));
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), "xtrim"));
  if (stream == nullptr || !rule) return call.reply.integer(0);
  const size_t removed = trim(call, *stream, *rule);
  if (removed == 0) call.db.unchanged();
  return call.reply.integer(removed);
}

Status xdel(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), "xdel"));
  if (stream == nullptr) return call.reply.integer(0);
  const auto erased = std::ranges::count_if(TRY(parse_ids(call.args.rest())),
                                            [&](StreamId id) { return stream->erase(id); });
  if (erased == 0) call.db.unchanged();
  return call.reply.integer(erased);
}

template <bool kReverse>
Status xrange(Call& call) {
  const Argv ends = call.args.take(2);
  const StreamId first = TRY(parse_start(ends[kReverse]));
  const StreamId last = TRY(parse_end(ends[!kReverse]));
  int64_t count = INT64_MAX;
  while (call.args.accept("COUNT")) count = TRY(call.args.next_integer());
  TRY(call.args.expect_done());
  const Stream* stream = TRY(call.db.find<Stream>(call.key()));
  if (stream == nullptr) return call.reply.array(0);
  if (count <= 0) return call.reply.null_array();
  TRY(read_entries(call, *stream, first, last, count, kReverse));
  return {};
}

Status xsetid(Call& call) {
  Args& args = call.args;
  const StreamId last_id = TRY(parse_id(args.take()));
  std::optional<int64_t> added;
  StreamId max_deleted_id;
  while (!args.done()) {
    if (args.accept("ENTRIESADDED")) {
      added = TRY(args.next_integer());
      if (*added < 0) return Error{"entries_added must be positive"};
    } else if (args.accept("MAXDELETEDID")) {
      max_deleted_id = TRY(parse_id(TRY(args.next())));
      if (last_id < max_deleted_id)
        return Error{
            "The ID specified in XSETID is smaller than the provided max_deleted_entry_id"};
    } else {
      return kSyntaxError;
    }
  }
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), "xsetid"));
  if (stream == nullptr) return kNoSuchKey;
  const Stream::History& old = stream->history();
  if (last_id < old.max_deleted_id)
    return Error{"The ID specified in XSETID is smaller than current max_deleted_entry_id"};
  if (last_id < stream->newest_id())
    return Error{"The ID specified in XSETID is smaller than the target stream top item"};
  if (added && std::cmp_less(*added, stream->size()))
    return Error{"The entries_added specified in XSETID is smaller than the target stream length"};
  stream->set_history({last_id, max_deleted_id != StreamId() ? max_deleted_id : old.max_deleted_id,
                       added ? *added : old.entries_added});
  for (const auto& [name, group] : stream->groups()) {
    stream->find_group(name)->entries_read =
        std::min(group.entries_read, std::optional(stream->history().entries_added));
  }
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "xadd",
     .arity = -5,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xadd,
     .syntax = "key [NOMKSTREAM] [KEEPREF | DELREF | ACKED] [IDMPAUTO pid | IDMP pid iid] [<MAXLEN "
               "| MINID> [= | ~] threshold [LIMIT count]] <* | id> field "
               "value [field value ...]",
     .summary = "Appends an entry, and returns its id. With IDMP or IDMPAUTO, a message that is "
                "sent again gets its first id."},
    {.name = "xtrim",
     .arity = -4,
     .flags = kWrite,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = xtrim,
     .syntax = "key <MAXLEN | MINID> [= | ~] threshold [LIMIT count] [KEEPREF | DELREF | ACKED]",
     .summary = "Removes the oldest entries."},
    {.name = "xdel",
     .arity = -3,
     .flags = kWrite | kFast,
     .keys = kFirstKey,
     .use = {kDelete},
     .run = xdel,
     .syntax = "key id [id ...]",
     .summary = "Removes entries by their ids."},
    {.name = "xlen",
     .arity = 2,
     .flags = kRead | kFast,
     .keys = kFirstKey,
     .use = {kInspect},
     .run = reply_size<Stream>,
     .syntax = "key",
     .summary = "Counts the entries."},
    {.name = "xrange",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = xrange<false>,
     .syntax = "key start end [COUNT count]",
     .summary = "Returns the entries in a range of ids."},
    {.name = "xrevrange",
     .arity = -4,
     .flags = kRead,
     .keys = kFirstKey,
     .run = xrange<true>,
     .syntax = "key end start [COUNT count]",
     .summary = "Returns the entries in a range of ids, from the newest."},
    {.name = "xsetid",
     .arity = -3,
     .flags = kWrite | kGrows | kFast,
     .keys = kFirstKey,
     .use = {kUpdate},
     .run = xsetid,
     .syntax = "key last-id [ENTRIESADDED count] [MAXDELETEDID id]",
     .summary = "Sets what a stream remembers of its past entries."},
};

}  // namespace

Family stream_commands() { return {"stream", kCommands}; }

}  // namespace roarkv
