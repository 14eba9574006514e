#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "core/base/shared_map.h"
#include "core/roaring/bitmap.h"

namespace roarkv::tables {

// Numbers distinct texts of up to 1,024 bytes. A new text gets the lowest free code. A UUID is held
// in 16 bytes. Growing moves a few KB at a time, and a copy shares nearly everything.
class Dictionary {
 public:
  using Code = uint32_t;
  using Room = std::array<char, 36>;  // In which a UUID is spelled out again.

  const Bitmap& codes() const { return codes_; }
  uint64_t size() const { return codes_.cardinality(); }
  size_t memory_usage() const {
    return codes_.memory_usage() + pages_.memory_usage() + buckets_.memory_usage();
  }

  std::optional<Code> find(std::string_view text) const;

  // Starts loading what finding these texts will read, so that the waits for memory overlap.
  static constexpr size_t kMostPrefetched = 64;
  void prefetch_for(std::span<const std::string_view> texts) const;

  // find() for any number of texts, and quicker than one by one.
  std::vector<std::optional<Code>> find_all(std::span<const std::string_view> texts) const;

  // The code must be in use. The view lasts until `room` or the dictionary changes.
  std::string_view text(Code code, Room& room) const;

  // The lowest from that one on.
  Code free_code(Code from = 0) const {
    return *codes_.find(false, std::max(from, none_free_below_));
  }

  // The text must be new, and a code that is given must be free.
  Code add(std::string_view text);
  void add(std::string_view text, Code code);

  void erase(Code code);

 private:
  // The texts of 32 consecutive codes: where each ends, in 16 bits, and then their bytes.
  using Page = SharedVector<char>;

  // In ascending order, a text's hash in the high half of each item and its code in the low half.
  // The hash's lowest bits choose the bucket, by linear hashing.
  using Bucket = SharedVector<uint64_t>;

  struct Lookup;

  void begin_lookups(std::span<const std::string_view> texts, Lookup* lookups) const;
  std::string_view stored(Code code) const;
  void store(Code code, std::string_view bytes);
  uint32_t bucket_of(uint32_t hash) const;
  void split_bucket();

  Bitmap codes_;
  SharedMap<Page> pages_;
  SharedMap<Bucket> buckets_;
  uint32_t bucket_count_ = 1;
  Code none_free_below_ = 0;
};

}  // namespace roarkv::tables
