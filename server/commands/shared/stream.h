#pragma once

#include "core/types/consumer_group.h"
#include "core/types/stream.h"
#include "server/command/call.h"

// What the commands of streams and of their groups have in common.
namespace roarkv {

constexpr Error kBadStreamId{"Invalid stream ID specified as stream command argument"};

// "ms-sequence", or "ms" with this sequence.
Result<StreamId> parse_id(std::string_view text, uint64_t default_sequence = 0);
Result<std::vector<StreamId>> parse_ids(Argv texts);

// The same, or - or + for the extremes.
Result<StreamId> parse_id_or_extreme(std::string_view text, uint64_t default_sequence = 0);

// The ends of a range, which a leading ( excludes.
Result<StreamId> parse_start(std::string_view text);
Result<StreamId> parse_end(std::string_view text);

inline Reply::Done reply_id(StreamId id, Reply& reply) { return reply.bulk(StreamIdText(id)); }

// The caller adds `extras` more elements after the id and the fields.
void reply_entry(const StreamEntry& entry, Reply& reply, size_t extras = 0);

// Replies with an array of up to `count` entries, and returns how many.
size_t reply_entries(const Stream& stream, StreamId first, StreamId last, size_t count,
                     bool reverse, Reply& reply);

// The same for a read, which is offloaded once the entries turn out to be many.
Result<size_t> read_entries(Call& call, const Stream& stream, StreamId first, StreamId last,
                            size_t count, bool reverse);

// Takes the next argument if it is KEEPREF, DELREF or ACKED.
std::optional<Stream::References> accept_references(Args& args);
std::string_view word_for(Stream::References references);

struct OpenGroup {
  Stream& stream;
  ConsumerGroup& group;
};

// For a command whose arguments begin with `key group`. The edit has no event.
Result<OpenGroup> open_group(Call& call);
Status no_such_group(const Call& call);

// Finds or creates the group's consumer, and sets its seen time. The stream must be under edit.
Consumer& touch_consumer(Call& call, ConsumerGroup& group, std::string_view name);

}  // namespace roarkv
