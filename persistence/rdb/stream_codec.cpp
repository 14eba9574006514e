#include <map>

#include "core/types/consumer_group.h"
#include "core/types/idempotency_window.h"
#include "persistence/rdb/codecs.h"
#include "persistence/rdb/listpack.h"

namespace roarkv::rdb {
namespace {

using enum Encoding;

// An entry's flags in a node.
constexpr int64_t kDeleted = 1;
constexpr int64_t kSameFields = 2;

constexpr Error kMalformed{"a stream is malformed"};

// Where an id is not two lengths, it is 16 big-endian bytes.
std::string raw_id(StreamId id) {
  std::string bytes;
  append_fixed(bytes, __builtin_bswap64(id.ms));
  append_fixed(bytes, __builtin_bswap64(id.sequence));
  return bytes;
}

Result<StreamId> read_raw_id(Reader& in) {
  const uint64_t ms = __builtin_bswap64(TRY(in.fixed<uint64_t>()));
  return StreamId{ms, __builtin_bswap64(TRY(in.fixed<uint64_t>()))};
}

Result<StreamId> read_id(Reader& in) {
  const uint64_t ms = TRY(in.length());
  return StreamId{ms, TRY(in.length())};
}

void write_id(Writer& out, StreamId id) {
  out.length(id.ms);
  out.length(id.sequence);
}

// node  = live deleted names 0 entry...
// entry = flags ms-step sequence-step (value... | count (name value)...) element-count
class NodeReader {
 public:
  explicit NodeReader(std::span<const Element> elements) : rest_(elements) {}

  Status read_into(Stream& stream, StreamId base, const PackingLimits& limits) {
    const int64_t live = TRY(integer());
    TRY(integer());
    const std::span<const Element> names = TRY(take(TRY(integer())));
    if (TRY(integer()) != 0) return kMalformed;
    const size_t size_before = stream.size();
    while (!rest_.empty()) {
      const int64_t flags = TRY(integer());
      StreamId id = base;
      id.ms += TRY(integer());
      id.sequence += TRY(integer());
      TRY(read_fields((flags & kSameFields) != 0 ? std::optional(names) : std::nullopt));
      TRY(integer());
      if ((flags & kDeleted) != 0) continue;
      if (id <= stream.history().last_id || fields_.empty() ||
          StreamBlock::size_of(fields_) > StreamBlock::kMaxEntrySize)
        return kMalformed;
      stream.append(id, fields_, limits);
    }
    return std::cmp_equal(stream.size() - size_before, live) ? Status() : kMalformed;
  }

 private:
  Status read_fields(std::optional<std::span<const Element>> names) {
    fields_.clear();
    const uint64_t count = names ? names->size() : TRY(integer());
    for (uint64_t i = 0; i < count; ++i) {
      fields_.push_back((names ? (*names)[i] : TRY(take(1)).front()).text());
      fields_.push_back(TRY(take(1)).front().text());
    }
    return {};
  }

  Result<std::span<const Element>> take(uint64_t count) {
    if (count > rest_.size()) return kMalformed;
    return std::exchange(rest_, rest_.subspan(count)).first(count);
  }
  Result<int64_t> integer() { return TRY(take(1)).front().integer(); }

  std::span<const Element> rest_;
  std::vector<std::string_view> fields_;
};

Status read_consumers(Reader& in, Encoding encoding, ConsumerGroup& group,
                      std::map<StreamId, PendingEntry>& unowned) {
  std::string scratch;
  for (uint64_t left = TRY(in.count()); left > 0; --left) {
    const std::string_view name = TRY(in.string(scratch));
    if (group.find_consumer(name) != nullptr) return kMalformed;
    Consumer& consumer = group.add_consumer(name);
    consumer.seen_at = std::max<Time>(TRY(in.fixed<Time>()), 0);
    consumer.active_at = encoding >= kStream3
                             ? std::max(TRY(in.fixed<Time>()), Consumer::kNeverActive)
                             : consumer.seen_at;
    for (uint64_t owed = TRY(in.count()); owed > 0; --owed) {
      const auto node = unowned.extract(TRY(read_raw_id(in)));
      if (node.empty()) return kMalformed;
      node.mapped().owner = &consumer;
      group.set_pending(node.mapped());
    }
  }
  return {};
}

Status read_group(Reader& in, Encoding encoding, Stream& stream) {
  std::string scratch;
  ConsumerGroup* group = stream.add_group(TRY(in.string(scratch)));
  if (group == nullptr) return kMalformed;
  group->last_delivered = TRY(read_id(in));
  if (encoding == kStream) {
    group->entries_read = stream.count_added_up_to(group->last_delivered);
  } else if (const uint64_t read = TRY(in.length()); read <= INT64_MAX) {
    group->entries_read = read;
  }
  std::map<StreamId, PendingEntry> unowned;
  for (uint64_t left = TRY(in.count()); left > 0; --left) {
    PendingEntry entry{.id = TRY(read_raw_id(in))};
    entry.delivered_at = std::max<Time>(TRY(in.fixed<Time>()), 0);
    entry.deliveries = TRY(in.length());
    if (!unowned.emplace(entry.id, entry).second) return kMalformed;
  }
  TRY(read_consumers(in, encoding, *group, unowned));
  for (uint64_t released = encoding >= kStream5 ? TRY(in.count()) : 0; released > 0; --released) {
    const auto node = unowned.extract(TRY(read_raw_id(in)));
    if (node.empty()) return kMalformed;
    group->release(node.key(), node.mapped().deliveries);
  }
  return unowned.empty() ? Status() : kMalformed;
}

Result<int64_t> check_limit(uint64_t limit, uint64_t most) {
  if (limit == 0 || limit > most) return kMalformed;
  return static_cast<int64_t>(limit);
}

// window = seconds messages count (producer count (message id)...)... added duplicates
// Where only roarkv reads it, a stream that has no window has just a 0.
Status read_window(Reader& in, Stream& stream, const PackingLimits& settings) {
  using Limits = IdempotencyWindow::Limits;
  const uint64_t seconds = TRY(in.length());
  if (seconds == 0) return {};
  const Limits limits{TRY(check_limit(seconds, Limits::kMostSeconds)),
                      TRY(check_limit(TRY(in.length()), Limits::kMostMessages))};
  auto window = std::make_unique<IdempotencyWindow>(limits);
  std::string scratch[2];
  for (uint64_t producers = TRY(in.count()); producers > 0; --producers) {
    const std::string_view producer = TRY(in.string(scratch[0]));
    for (uint64_t messages = TRY(in.count()); messages > 0; --messages) {
      const std::string_view message = TRY(in.string(scratch[1]));
      if (window->find(producer, message)) return kMalformed;
      window->remember(producer, message, TRY(read_id(in)));
    }
  }
  window->added = TRY(in.length());
  window->duplicates = TRY(in.length());
  // Redis writes a window for every stream. One that says nothing would only keep the stream from
  // being exported to older servers.
  if (window->size() != 0 || window->added != 0 || limits != Limits::of(settings))
    stream.set_window(std::move(window));
  return {};
}

void write_node(Writer& out, const StreamBlock& block) {
  const StreamId base = block.first_id();
  const auto names_of = [](const StreamEntry& entry) {
    std::vector<std::string_view> names;
    entry.for_each_field([&](std::string_view name, std::string_view) { names.push_back(name); });
    return names;
  };
  StreamBlock::Cursor cursor(block);
  cursor.advance();
  const std::vector<std::string_view> names = names_of(cursor.entry());
  ListpackBuilder node(out.target);
  for (const int64_t number : {block.size(), size_t{0}, names.size()}) node.add(number);
  for (const std::string_view name : names) node.add(name);
  node.add(0);
  do {
    const StreamEntry& entry = cursor.entry();
    const bool same = names_of(entry) == names;
    const auto count = static_cast<int64_t>(entry.field_count());
    node.add(same ? kSameFields : 0);
    node.add(static_cast<int64_t>(entry.id().ms - base.ms));
    node.add(static_cast<int64_t>(entry.id().sequence - base.sequence));
    if (!same) node.add(count);
    entry.for_each_field([&](std::string_view name, std::string_view value) {
      if (!same) node.add(name);
      node.add(value);
    });
    node.add(same ? count + 3 : 2 * count + 4);
  } while (cursor.advance());
  out.string(raw_id(base));
  out.depends_on_target |= node.depends_on_target();
  out.string(std::move(node).finish());
}

void write_group(Writer& out, Encoding encoding, const ConsumerGroup& group) {
  write_id(out, group.last_delivered);
  out.length(group.entries_read.value_or(UINT64_MAX));
  out.length(group.pending().size());
  for (const PendingEntry& entry : group.pending()) {
    out.bytes(raw_id(entry.id));
    out.fixed(entry.delivery_time());
    out.length(entry.deliveries);
  }
  out.length(group.consumers().size());
  for (const auto& [name, consumer] : group.consumers()) {
    out.string(name);
    out.fixed(consumer.seen_at);
    if (encoding >= kStream3) out.fixed(consumer.active_at);
    out.length(consumer.pending().size());
    for (const StreamId id : consumer.pending()) out.bytes(raw_id(id));
  }
  if (encoding < kStream5) return;
  out.length(group.released_count());
  group.for_each_released([&](const PendingEntry& entry) {
    out.bytes(raw_id(entry.id));
    return true;
  });
}

void write_window(Writer& out, const IdempotencyWindow& window) {
  out.length(window.limits().seconds);
  out.length(window.limits().messages);
  out.length(window.producers().size());
  for (const auto& [name, producer] : window.producers()) {
    out.string(name);
    out.length(producer.oldest_first.size());
    for (const auto& message : producer.oldest_first) {
      out.string(message->first);
      write_id(out, message->second);
    }
  }
  out.length(window.added);
  out.length(window.duplicates);
}

Encoding oldest_encoding(const Stream& stream, Target target) {
  for (const auto& [name, group] : stream.groups()) {
    if (group.released_count() != 0) return kStream5;
  }
  const bool target_has_windows = target == Target::kAny || target == Target::kRedis88;
  if (stream.window() != nullptr && target_has_windows) return kStream4;
  for (const auto& [name, group] : stream.groups()) {
    for (const auto& [consumer_name, consumer] : group.consumers()) {
      if (consumer.active_at != consumer.seen_at) return kStream3;
    }
  }
  const bool lost_nothing = stream.history().entries_added == stream.size() &&
                            stream.history().max_deleted_id == StreamId();
  return lost_nothing && stream.groups().size() == 0 ? kStream : kStream2;
}

}  // namespace

Result<Stream> read_stream(Reader& in, Encoding encoding, const PackingLimits& limits) {
  Stream stream;
  std::string scratch;
  for (uint64_t left = TRY(in.count()); left > 0; --left) {
    Reader key(TRY(in.string(scratch)));
    const StreamId base = TRY(read_raw_id(key));
    if (!key.done()) return kMalformed;
    const Elements elements = TRY(parse_listpack(TRY(in.string(scratch))));
    TRY(NodeReader(elements).read_into(stream, base, limits));
  }
  Stream::History history{.entries_added = TRY(in.length())};
  history.last_id = TRY(read_id(in));
  if (history.entries_added != stream.size() || history.last_id < stream.newest_id())
    return kMalformed;
  if (encoding != kStream) {
    TRY(read_id(in));  // The first entry's.
    history.max_deleted_id = TRY(read_id(in));
    history.entries_added = TRY(in.length());
  }
  stream.set_history(history);
  for (uint64_t left = TRY(in.count()); left > 0; --left) TRY(read_group(in, encoding, stream));
  if (encoding >= kStream4) TRY(read_window(in, stream, limits));
  return stream;
}

void write(Writer& out, const Stream& stream) {
  const Encoding encoding = oldest_encoding(stream, out.target);
  out.begin_value(encoding);
  out.length(stream.blocks().size());
  for (const StreamBlock& block : stream.blocks()) write_node(out, block);
  out.length(stream.size());
  write_id(out, stream.history().last_id);
  if (encoding != kStream) {
    write_id(out, stream.oldest_id());
    write_id(out, stream.history().max_deleted_id);
    out.length(stream.history().entries_added);
  }
  out.length(stream.groups().size());
  for (const auto& [name, group] : stream.groups()) {
    out.string(name);
    write_group(out, encoding, group);
  }
  if (encoding < kStream4) return;
  if (stream.window() == nullptr && out.is_for_roarkv) return out.length(0);
  const IdempotencyWindow unused(IdempotencyWindow::Limits::of(PackingLimits()));
  write_window(out, stream.window() != nullptr ? *stream.window() : unused);
}

}  // namespace roarkv::rdb
