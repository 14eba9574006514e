#include "core/types/block_table.h"

#include <algorithm>
#include <bit>
#include <vector>

#include "core/base/hash.h"

namespace roarkv {
namespace {

// Records to a block, on average. Fewer would cost memory, and more would cost time.
constexpr size_t kMaxLoad = 12;
constexpr size_t kMinLoad = kMaxLoad / 2;

uint8_t tag_of(uint64_t hash) { return hash >> 56; }

size_t box_bytes_of(const RecordBox* box) { return box != nullptr ? box->memory_usage() : 0; }

// Counts with the bits reversed, which orders the blocks the same way at every size of the table.
uint64_t next_cursor(uint64_t cursor, uint64_t mask) {
  const uint64_t carry = std::bit_floor(~cursor & mask);
  return carry == 0 ? 0 : (cursor & (carry - 1)) | carry;
}

// Visits about `count` of a block's records from the cursor on. Returns a cursor if more are left.
std::optional<uint64_t> scan_part(const RecordBlock& block, uint64_t cursor, size_t count,
                                  BlockTable::Visitor visit) {
  std::vector<std::pair<uint64_t, Record>> due;
  due.reserve(block.size());
  block.for_each([&](const Record& record) {
    const uint64_t hash = hash_bytes(record.key);
    if (!BlockTable::has_passed(cursor, hash)) due.emplace_back(hash, record);
  });
  std::ranges::sort(
      due, [](const auto& a, const auto& b) { return BlockTable::has_passed(b.first, a.first); });
  for (size_t at = 0; at < due.size(); ++at) {
    // The shortest cursor that lies between two hashes ends with the first bit that differs.
    const uint64_t differing = at >= count ? due[at].first ^ due[at - 1].first : 0;
    if (differing != 0) return due[at].first & (differing ^ (differing - 1));
    visit(due[at].second);
  }
  return std::nullopt;
}

}  // namespace

uint64_t BlockTable::mask_of(uint64_t hash) const {
  const uint64_t bit = std::bit_floor(blocks_.size());
  const bool is_split = (hash & (bit - 1)) < blocks_.size() - bit;
  return (bit << is_split) - 1;
}

std::optional<Record> BlockTable::find(std::string_view key) const {
  return find(key, hash_bytes(key));
}

std::optional<Record> BlockTable::find(std::string_view key, uint64_t hash) const {
  if (empty()) return std::nullopt;
  const RecordBlock& block = blocks_[index_of(hash)];
  block.prefetch_bytes();  // The record then arrives with the slots, and not after them.
  const std::optional<RecordBlock::Position> at = block.find(key, tag_of(hash));
  return at ? std::optional(block[*at]) : std::nullopt;
}

void BlockTable::edit(RecordBlock& block, const auto& change) {
  block_bytes_ -= block.memory_usage();
  change();
  block_bytes_ += block.memory_usage();
  longest_of_round_ = std::max<uint32_t>(longest_of_round_, block.size());
  longest_ = std::max(longest_, longest_of_round_);
}

void BlockTable::remove(RecordBlock& block, RecordBlock::Position at) {
  box_bytes_ -= box_bytes_of(block[at].box);
  edit(block, [&] { block.erase(at); });
  --size_;
}

BlockTable::Stored BlockTable::put(std::string_view key, std::string_view value, uint64_t hash,
                                   Boxing boxing) {
  if (empty()) blocks_.push_back({});
  RecordBlock& block = blocks_[index_of(hash)];
  const std::optional<RecordBlock::Position> at = block.find(key, tag_of(hash));
  if (at) {
    if (const Record old = block[*at]; old.value.size() == value.size()) {
      value.copy(const_cast<char*>(old.value.data()), value.size());
      return {old.box, false};
    }
    remove(block, *at);
  }

  const bool boxed =
      boxing == Boxing::kAlways || key.size() + value.size() > RecordBlock::kMaxUnboxed;
  const RecordBox* box = nullptr;
  edit(block, [&] { box = block.append(key, value, tag_of(hash), boxed); });
  box_bytes_ += box_bytes_of(box);
  if (++size_ > blocks_.size() * kMaxLoad) split_block();
  tighten_longest();
  return {box, !at};
}

bool BlockTable::erase(std::string_view key, uint64_t hash) {
  if (empty()) return false;
  RecordBlock& block = blocks_[index_of(hash)];
  const std::optional<RecordBlock::Position> at = block.find(key, tag_of(hash));
  if (!at) return false;
  remove(block, *at);
  if (empty()) return *this = {}, true;
  if (blocks_.size() > 1 && size_ < blocks_.size() * kMinLoad) join_blocks();
  tighten_longest();
  return true;
}

// A block's records come from the block whose index lacks its highest bit, and return there.
void BlockTable::split_block() {
  const size_t index = blocks_.size();
  const uint64_t bit = std::bit_floor(index);
  blocks_.push_back({});
  RecordBlock& lower = blocks_[index - bit];
  RecordBlock& upper = blocks_[index];
  const auto has_bit = [bit](std::string_view key) { return (hash_bytes(key) & bit) != 0; };
  edit(upper, [&] { edit(lower, [&] { upper = lower.split(has_bit); }); });
  blocks_[index - bit + 1].prefetch_bytes();
}

void BlockTable::join_blocks() {
  const size_t index = blocks_.size() - 1;
  RecordBlock& lower = blocks_[index - std::bit_floor(index)];
  RecordBlock& upper = blocks_[index];
  edit(upper, [&] { edit(lower, [&] { lower.join(std::move(upper)); }); });
  blocks_.pop_back();
}

void BlockTable::tighten_longest() {
  if (measured_ < blocks_.size()) {
    longest_of_round_ = std::max<uint32_t>(longest_of_round_, blocks_[measured_++].size());
  } else {
    longest_ = std::exchange(longest_of_round_, 0);
    measured_ = 0;
  }
}

uint64_t BlockTable::scan(uint64_t cursor, size_t count, Visitor visit) const {
  if (empty()) return 0;
  size_t seen = 0;
  do {
    const uint64_t mask = mask_of(cursor);
    const RecordBlock& block = blocks_[cursor & mask];
    const auto take = [&](const Record& record) { visit(record), ++seen; };
    // A block is taken whole, with no hashing, if the cursor is at its start and it is not too
    // long.
    std::optional<uint64_t> within;
    if (cursor <= mask && block.size() / 2 <= count) {
      block.for_each(take);
    } else {
      within = scan_part(block, cursor, std::max<size_t>(count, 1), take);
    }
    cursor = within.value_or(next_cursor(cursor, mask));
  } while (cursor != 0 && seen < count);
  return cursor;
}

Record BlockTable::pick(Random& random) const {
  // Draws a place that any block could have, until one is occupied.
  for (;;) {
    const RecordBlock& block = blocks_[random.below(blocks_.size())];
    const size_t index = random.below(longest_);
    if (index < block.size()) return block[block.at(index)];
  }
}

void BlockTable::prefetch_for(std::span<const std::string_view> keys) const {
  if (empty()) return;
  struct Search {
    const RecordBlock* block;
    uint8_t tag;
  } storage[kPrefetchedMembers];
  const std::span searches(storage, std::min(keys.size(), kPrefetchedMembers));

  // Each pass gives the loads of the one before it time to arrive.
  for (size_t i = 0; i < searches.size(); ++i) {
    const uint64_t hash = hash_bytes(keys[i]);
    searches[i] = {&blocks_[index_of(hash)], tag_of(hash)};
    prefetch(searches[i].block);
  }
  for (const Search& search : searches) search.block->prefetch_bytes();
  if (box_bytes_ == 0) return;
  for (const Search& search : searches) search.block->prefetch_box(search.tag);
}

void BlockTable::check_invariants() const {
  size_t size = 0;
  size_t block_bytes = 0;
  size_t box_bytes = 0;
  for (size_t index = 0; index < blocks_.size(); ++index) {
    const RecordBlock& block = blocks_[index];
    block.check_invariants();
    CHECK(block.size() <= (index < measured_ ? longest_of_round_ : longest_));
    size += block.size();
    block_bytes += block.memory_usage();
    block.for_each([&](const Record& record) {
      const std::optional<Record> found = find(record.key);
      CHECK(found && found->key.data() == record.key.data());
      box_bytes += box_bytes_of(record.box);
    });
  }
  CHECK(size == size_ && block_bytes == block_bytes_ && box_bytes == box_bytes_);
  CHECK(size_ <= blocks_.size() * kMaxLoad && longest_of_round_ <= longest_);
  CHECK(blocks_.size() <= std::max<size_t>(size_ / kMinLoad, !empty()));
}

}  // namespace roarkv
