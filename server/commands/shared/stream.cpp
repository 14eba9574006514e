#include "server/commands/shared/stream.h"

namespace roarkv {

Result<StreamId> parse_id(std::string_view text, uint64_t default_sequence) {
  const auto parse_part = [](std::string_view part) {
    part.remove_prefix(std::min(part.find_first_not_of(' '), part.size()));
    return parse_decimal<uint64_t>(part.substr(part.starts_with('+')));
  };
  const size_t dash = text.find('-');
  const std::optional<uint64_t> ms = parse_part(text.substr(0, dash));
  const std::optional<uint64_t> sequence =
      dash == std::string_view::npos ? default_sequence : parse_part(text.substr(dash + 1));
  if (!ms || !sequence) return kBadStreamId;
  return StreamId{*ms, *sequence};
}

Result<std::vector<StreamId>> parse_ids(Argv texts) {
  std::vector<StreamId> ids;
  for (const std::string_view text : texts) ids.push_back(TRY(parse_id(text)));
  return ids;
}

Result<StreamId> parse_id_or_extreme(std::string_view text, uint64_t default_sequence) {
  if (text == "-" || text == "+") return text == "-" ? StreamId::min() : StreamId::max();
  return parse_id(text, default_sequence);
}

Result<StreamId> parse_start(std::string_view text) {
  if (!text.starts_with('(')) return parse_id_or_extreme(text);
  if (const std::optional<StreamId> id = TRY(parse_id(text.substr(1))).next()) return *id;
  return Error{"invalid start ID for the interval"};
}

Result<StreamId> parse_end(std::string_view text) {
  if (!text.starts_with('(')) return parse_id_or_extreme(text, UINT64_MAX);
  if (const std::optional<StreamId> id = TRY(parse_id(text.substr(1), UINT64_MAX)).previous())
    return *id;
  return Error{"invalid end ID for the interval"};
}

void reply_entry(const StreamEntry& entry, Reply& reply, size_t extras) {
  reply.array(2 + extras);
  reply_id(entry.id(), reply);
  reply.array(2 * entry.field_count());
  entry.for_each_field([&](std::string_view name, std::string_view value) {
    reply.bulk(name);
    reply.bulk(value);
  });
}

size_t reply_entries(const Stream& stream, StreamId first, StreamId last, size_t count,
                     bool reverse, Reply& reply) {
  const size_t start = reply.position();
  size_t replied = 0;
  (stream.*(reverse ? &Stream::for_each_reversed : &Stream::for_each))(
      first, last, [&](const StreamEntry& entry) {
        reply_entry(entry, reply);
        return ++replied < count;
      });
  reply.insert(start, &Reply::array, replied);
  return replied;
}

Result<size_t> read_entries(Call& call, const Stream& stream, StreamId first, StreamId last,
                            size_t count, bool reverse) {
  const size_t entry_bytes = stream.memory_usage() / std::max<size_t>(stream.size(), 1);
  const size_t many = std::min(kManyElements / 4, kManyBytes / (entry_bytes + 1) + 1);
  const size_t start = call.reply.position();
  const size_t replied =
      reply_entries(stream, first, last, std::min(count, many), reverse, call.reply);
  if (replied < many || count == many) return replied;
  call.reply.rewind(start);
  TRY(call.offload(std::min(count, stream.size()) * entry_bytes));
  return reply_entries(stream, first, last, count, reverse, call.reply);
}

std::string_view word_for(Stream::References references) {
  constexpr std::string_view kWords[] = {"KEEPREF", "DELREF", "ACKED"};
  return kWords[static_cast<size_t>(references)];
}

std::optional<Stream::References> accept_references(Args& args) {
  using enum Stream::References;
  for (const Stream::References references : {kKeep, kDelete, kRespect}) {
    if (args.accept(word_for(references))) return references;
  }
  return std::nullopt;
}

Status no_such_group(const Call& call) {
  return fail_as("NOGROUP", "No such key '{}' or consumer group '{}'", call.key(), call.args[2]);
}

Result<OpenGroup> open_group(Call& call) {
  Stream* stream = TRY(call.db.edit<Stream>(call.key(), {}));
  ConsumerGroup* group = stream != nullptr ? stream->find_group(call.args[2]) : nullptr;
  if (group == nullptr) return no_such_group(call);
  return OpenGroup{*stream, *group};
}

Consumer& touch_consumer(Call& call, ConsumerGroup& group, std::string_view name) {
  Consumer* consumer = group.find_consumer(name);
  if (consumer == nullptr) {
    consumer = &group.add_consumer(name);
    call.db.announce("xgroup-createconsumer");
  }
  consumer->seen_at = call.db.now();
  return *consumer;
}

}  // namespace roarkv
