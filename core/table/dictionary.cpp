#include "core/table/dictionary.h"

#include <algorithm>
#include <bit>

#include "core/base/bytes.h"
#include "core/base/hash.h"
#include "core/table/limits.h"

namespace roarkv::tables {
namespace {

constexpr size_t kPageCodes = 32;
constexpr size_t kEndsSize = kPageCodes * sizeof(uint16_t);
constexpr size_t kMeanBucketSize = 128;
constexpr size_t kUuidBytes = 16;
constexpr size_t kLongestText = std::max(kMaxIdSize, kMaxTagSize);

// The first byte of a stored text is 0, or says how its 16 bytes are spelled.
constexpr char kIsUuid = 1;
constexpr char kHasDashes = 2;
constexpr char kHasCapitals = 4;

constexpr size_t kDashes[] = {8, 13, 18, 23};

constexpr size_t place_of_byte(size_t byte, bool has_dashes) {
  return 2 * byte + (has_dashes ? (byte >= 4) + (byte >= 6) + (byte >= 8) + (byte >= 10) : 0);
}

// A hexadecimal digit's value, with one of these flags unless it is from 0 to 9.
constexpr uint8_t kSmall = 0x10;
constexpr uint8_t kCapital = 0x20;
constexpr auto kDigits = [] {
  std::array<uint8_t, 256> digits = {};
  digits.fill(kSmall | kCapital);
  for (int value = 0; value < 10; ++value) digits['0' + value] = value;
  for (int value = 10; value < 16; ++value) {
    digits['a' + value - 10] = value | kSmall;
    digits['A' + value - 10] = value | kCapital;
  }
  return digits;
}();

// A text as the dictionary stores it.
class StoredText {
 public:
  StoredText() = default;
  explicit StoredText(std::string_view text) { assign(text); }

  void assign(std::string_view text) {
    size_ = 1 + kUuidBytes;
    const bool has_dashes = text.size() == 36 && std::ranges::all_of(kDashes, [&](size_t at) {
                              return text[at] == '-';
                            });
    if (has_dashes ? pack_uuid<true>(text) : text.size() == 32 && pack_uuid<false>(text)) return;
    bytes_[0] = 0;
    size_ = 1 + text.copy(bytes_ + 1, kLongestText);
  }

  std::string_view view() const { return {bytes_, size_}; }

 private:
  template <bool kDashed>
  bool pack_uuid(std::string_view text) {
    uint8_t seen = 0;
#pragma GCC unroll 16
    for (size_t byte = 0; byte < kUuidBytes; ++byte) {
      const uint8_t high = kDigits[static_cast<uint8_t>(text[place_of_byte(byte, kDashed)])];
      const uint8_t low = kDigits[static_cast<uint8_t>(text[place_of_byte(byte, kDashed) + 1])];
      seen |= high | low;
      bytes_[1 + byte] = static_cast<char>(high << 4 | (low & 15));
    }
    bytes_[0] = kIsUuid | (kDashed ? kHasDashes : 0) | ((seen & kCapital) != 0 ? kHasCapitals : 0);
    return (seen & kSmall) == 0 || (seen & kCapital) == 0;
  }

  size_t size_ = 0;
  char bytes_[1 + kLongestText];
};

uint32_t hash_of(std::string_view stored) { return static_cast<uint32_t>(hash_bytes(stored)); }

constexpr uint64_t item_of(uint32_t hash, Dictionary::Code code) {
  return uint64_t{hash} << 32 | code;
}

// Hashes are spread evenly, so an item is most often among the kNear items from this place on.
constexpr size_t kNear = 16;
size_t guess_place(const SharedVector<uint64_t>& bucket, uint64_t item) {
  const size_t middle = (item >> 32) * bucket.size() >> 32;
  return std::min(middle - std::min(middle, kNear / 2),
                  bucket.size() - std::min(bucket.size(), kNear));
}

void prefetch_near(const SharedVector<uint64_t>& bucket, uint64_t item) {
  const size_t at = guess_place(bucket, item);
  for (const size_t offset : {size_t{0}, kNear / 2, kNear - 1})
    prefetch(bucket.begin() + std::min(at + offset, bucket.size()));
}

// The first item that is not less. Counting the near ones takes no branch that could be
// mispredicted.
size_t lower_bound(const SharedVector<uint64_t>& bucket, uint64_t item) {
  size_t at = guess_place(bucket, item);
  if (bucket.size() >= kNear) {
    const uint64_t* near = bucket.begin() + at;
#pragma GCC unroll 16
    for (size_t offset = 0; offset < kNear; ++offset) at += near[offset] < item ? 1 : 0;
  }
  while (at > 0 && bucket[at - 1] >= item) --at;
  while (at < bucket.size() && bucket[at] < item) ++at;
  return at;
}

// Where a text begins, among the bytes after the ends.
size_t start_of(const char* page, size_t slot) {
  return slot == 0 ? 0 : load<uint16_t>(page + (slot - 1) * sizeof(uint16_t));
}

// If the texts are equally long, this loads the right one while its place is still being read.
void prefetch_text(const SharedVector<char>& page, size_t slot) {
  const auto guess = [&](size_t at) {
    return page.begin() + kEndsSize + (page.size() - kEndsSize) * at / kPageCodes;
  };
  prefetch(page.begin() + slot * sizeof(uint16_t));
  prefetch(guess(slot));
  prefetch(guess(slot + 1) - 1);
}

}  // namespace

struct Dictionary::Lookup {
  uint32_t hash = 0;
  const Bucket* bucket = nullptr;
  std::optional<Code> candidate;  // The first code whose text has that hash.
  StoredText text;
};

// Each loop reads what the one before has begun to load.
void Dictionary::begin_lookups(std::span<const std::string_view> texts, Lookup* lookups) const {
  const std::span all(lookups, texts.size());
  for (size_t at = 0; Lookup & lookup : all) {
    lookup.text.assign(texts[at++]);
    lookup.hash = hash_of(lookup.text.view());
    buckets_.prefetch_key(bucket_of(lookup.hash));
  }
  for (Lookup& lookup : all) {
    lookup.bucket = buckets_.find(bucket_of(lookup.hash));
    if (lookup.bucket != nullptr) prefetch_near(*lookup.bucket, item_of(lookup.hash, 0));
  }
  for (auto& [hash, bucket, candidate, text] : all) {
    candidate.reset();
    if (bucket == nullptr) continue;
    const size_t place = lower_bound(*bucket, item_of(hash, 0));
    if (place == bucket->size() || (*bucket)[place] >> 32 != hash) continue;
    pages_.prefetch_key(candidate.emplace(static_cast<Code>((*bucket)[place])) / kPageCodes);
  }
  for (const Lookup& lookup : all) {
    if (const std::optional<Code> code = lookup.candidate)
      prefetch_text(*pages_.find(*code / kPageCodes), *code % kPageCodes);
  }
}

void Dictionary::prefetch_for(std::span<const std::string_view> texts) const {
  Lookup lookups[kMostPrefetched];
  begin_lookups(texts.first(std::min(texts.size(), kMostPrefetched)), lookups);
}

std::vector<std::optional<Dictionary::Code>> Dictionary::find_all(
    std::span<const std::string_view> texts) const {
  std::vector<std::optional<Code>> codes(texts.size());
  Lookup lookups[kMostPrefetched];
  for (size_t at = 0; at < texts.size(); ++at) {
    if (at % kMostPrefetched == 0)
      begin_lookups(texts.subspan(at, std::min(texts.size() - at, kMostPrefetched)), lookups);
    const Lookup& lookup = lookups[at % kMostPrefetched];
    if (!lookup.candidate || texts[at].size() > kLongestText) continue;
    codes[at] =
        stored(*lookup.candidate) == lookup.text.view() ? lookup.candidate : find(texts[at]);
  }
  return codes;
}

std::optional<Dictionary::Code> Dictionary::find(std::string_view text) const {
  if (text.size() > kLongestText) return std::nullopt;
  const StoredText wanted(text);
  const uint32_t hash = hash_of(wanted.view());
  const Bucket* bucket = buckets_.find(bucket_of(hash));
  if (bucket == nullptr) return std::nullopt;
  for (size_t at = lower_bound(*bucket, item_of(hash, 0));
       at < bucket->size() && (*bucket)[at] >> 32 == hash; ++at) {
    const auto code = static_cast<Code>((*bucket)[at]);
    if (stored(code) == wanted.view()) return code;
  }
  return std::nullopt;
}

std::string_view Dictionary::text(Code code, Room& room) const {
  const std::string_view bytes = stored(code);
  if (bytes[0] == 0) return bytes.substr(1);
  const bool has_dashes = (bytes[0] & kHasDashes) != 0;
  const char* digits = (bytes[0] & kHasCapitals) != 0 ? "0123456789ABCDEF" : "0123456789abcdef";
  room.fill('-');
  for (size_t byte = 0; byte < kUuidBytes; ++byte) {
    const auto value = static_cast<uint8_t>(bytes[1 + byte]);
    room[place_of_byte(byte, has_dashes)] = digits[value >> 4];
    room[place_of_byte(byte, has_dashes) + 1] = digits[value & 15];
  }
  return {room.data(), has_dashes ? room.size() : 2 * kUuidBytes};
}

Dictionary::Code Dictionary::add(std::string_view text) {
  const Code code = free_code();
  none_free_below_ = code + 1;
  add(text, code);
  return code;
}

void Dictionary::add(std::string_view text, Code code) {
  const StoredText added(text);
  const uint32_t hash = hash_of(added.view());
  codes_.add(code);
  store(code, added.view());
  buckets_.edit(bucket_of(hash), [item = item_of(hash, code)](Bucket& bucket) {
    bucket.insert(lower_bound(bucket, item), item);
  });
  if (size() > bucket_count_ * kMeanBucketSize) split_bucket();
}

void Dictionary::erase(Code code) {
  const uint32_t hash = hash_of(stored(code));
  buckets_.shrink(bucket_of(hash),
                  [&](Bucket& bucket) { bucket.erase(lower_bound(bucket, item_of(hash, code))); });
  store(code, {});
  codes_.remove(code);
  none_free_below_ = std::min(none_free_below_, code);
}

std::string_view Dictionary::stored(Code code) const {
  const Page& page = *pages_.find(code / kPageCodes);
  const size_t slot = code % kPageCodes;
  const char* texts = page.begin() + kEndsSize;
  return {texts + start_of(page.begin(), slot), texts + start_of(page.begin(), slot + 1)};
}

void Dictionary::store(Code code, std::string_view bytes) {
  pages_.shrink(code / kPageCodes, [&](Page& page) {
    if (page.empty()) page.splice(0, 0, kEndsSize);
    const size_t slot = code % kPageCodes;
    const size_t start = start_of(page.begin(), slot);
    const size_t old_size = start_of(page.begin(), slot + 1) - start;
    std::ranges::copy(bytes, page.splice(kEndsSize + start, old_size, bytes.size()));
    char* ends = page.edit();
    for (char* end = ends + slot * sizeof(uint16_t); end < ends + kEndsSize;
         end += sizeof(uint16_t))
      roarkv::store<uint16_t>(end, load<uint16_t>(end) + bytes.size() - old_size);
    if (page.size() == kEndsSize) page = {};
  });
}

uint32_t Dictionary::bucket_of(uint32_t hash) const {
  const uint32_t mask = std::bit_ceil(bucket_count_) - 1;
  return (hash & mask) < bucket_count_ ? hash & mask : hash & mask / 2;
}

void Dictionary::split_bucket() {
  const uint32_t added = bucket_count_++;
  const uint32_t source = added - std::bit_floor(added);
  const Bucket* found = buckets_.find(source);
  if (found == nullptr) return;
  const Bucket items = *found;
  for (const uint32_t target : {source, added}) {
    const auto belongs = [&](uint64_t item) { return bucket_of(item >> 32) == target; };
    buckets_.shrink(target, [&](Bucket& bucket) {
      std::ranges::copy_if(
          items, bucket.splice(0, bucket.size(), std::ranges::count_if(items, belongs)), belongs);
    });
  }
}

}  // namespace roarkv::tables
