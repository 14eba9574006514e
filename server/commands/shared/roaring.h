#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "core/keyspace/bitmap_ref.h"
#include "core/roaring/window.h"
#include "server/command/call.h"

// What the roaring commands have in common. Most are templates over the type of an id.
namespace roarkv {

template <typename Id>
constexpr int kBitsOf = 8 * sizeof(Id);

// `what` is the argument's name in the error.
template <typename Id>
Result<Id> to_id(std::string_view text, std::string_view what) {
  if (const std::optional<Id> id = parse_decimal<Id>(text)) return *id;
  return fail("invalid {}: must be an unsigned {} bit integer", what, kBitsOf<Id>);
}

template <typename Id>
Result<std::vector<uint64_t>> to_ids(Argv texts, std::string_view what) {
  std::vector<uint64_t> ids;
  ids.reserve(texts.size());
  for (const std::string_view text : texts) ids.push_back(TRY(to_id<Id>(text, what)));
  return ids;
}

template <typename Id>
Result<BitmapRef> find_bitmap(Call& call, std::string_view key) {
  return BitmapRef(TRY(call.db.find(key, BitmapOf<Id>::kType)));
}

// Replaces whatever the key holds, and returns the cardinality.
template <typename Id>
uint64_t store_bitmap(Call& call, std::string_view key, Bitmap bitmap) {
  const uint64_t cardinality = bitmap.cardinality();
  call.db.store(key, BitmapOf<Id>{std::move(bitmap)}, call.command.name);
  return cardinality;
}

// RESP's integers are signed, so the largest ids go as strings.
inline Reply::Done reply_id(Reply& reply, uint64_t id, bool as_string = false) {
  return as_string || id > INT64_MAX ? reply.bulk(IntegerText(id))
                                     : reply.integer(static_cast<int64_t>(id));
}

constexpr uint64_t kLongestIdReply = 27;

// Fails if a reply of that many bytes of ids is too long, and offloads the command if it is large.
Status prepare_id_reply(Call& call, uint64_t bytes);

// The same for a window of a bitmap, whose array header it also replies.
Status begin_id_array(Call& call, const Bitmap& bitmap, const Window& window,
                      bool as_strings = false);

// kNameFor<uint64_t, "min"> is "r64.min".
template <size_t kSize>
struct NameText {
  constexpr NameText(const char (&name)[kSize]) {
    std::ranges::copy(name, std::ranges::copy(std::string_view("r64."), with_prefix).out);
  }
  char with_prefix[kSize + 4] = {};
};

template <typename Id, NameText kName>
constexpr auto kSpelling = [] {
  NameText text = kName;
  if (sizeof(Id) == 4) text.with_prefix[2] = 'r';
  return text;
}();

template <typename Id, NameText kName>
constexpr std::string_view kNameFor = kSpelling<Id, kName>.with_prefix + (sizeof(Id) == 4 ? 2 : 0);

// The rows of both widths, as one family.
template <size_t kCount>
constexpr std::array<Command, 2 * kCount> both_widths(const std::array<Command, kCount>& narrow,
                                                      const std::array<Command, kCount>& wide) {
  std::array<Command, 2 * kCount> rows;
  std::ranges::copy(wide, std::ranges::copy(narrow, rows.begin()).out);
  return rows;
}

}  // namespace roarkv
