#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace roarkv {

// The number of keys in a database, which any thread reads with no lock. Threads add to parts of
// their own, so that writers share no cache line, and add all of a transaction's change at once, so
// that no reader sees half of one.
class KeyCount {
 public:
  size_t get() const;

 private:
  friend class KeyTally;

  static constexpr size_t kParts = 32;  // Any more threads share them.

  // Neither figure ever falls.
  struct alignas(64) Part {
    std::atomic<uint64_t> added = 0;
    std::atomic<uint64_t> removed = 0;
  };

  uint64_t sum(std::atomic<uint64_t> Part::* figure) const;

  std::array<Part, kParts> parts_;
};

// What one thread has yet to add to the counts. It must publish that before it releases the keys'
// shards, and before a count's database is freed.
class KeyTally {
 public:
  KeyTally();

  void add(KeyCount& count, int64_t keys) {
    if (&count != latest_.count) turn_to(count);
    latest_.keys += keys;
  }

  void publish() {
    if (latest_.count != nullptr) publish_all();
  }

 private:
  struct Change {
    KeyCount* count = nullptr;
    int64_t keys = 0;
  };

  void turn_to(KeyCount& count);
  void publish_all();
  void publish(const Change& change) const;

  const size_t part_;
  Change latest_;
  std::vector<Change> others_;  // One for each further database.
};

}  // namespace roarkv
