#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "core/base/background.h"
#include "core/base/sealed.h"
#include "core/keyspace/keyspace.h"

namespace roarkv {

class Clock;
class Folder;
struct SealingOptions;

namespace sealed {
class Store;
}

// Seals data between snapshots, when memory runs short, on a thread of its own. That thread also
// removes unused files and reports damage. It must outlive the keyspace's values. Thread-safe.
class Sealing {
 public:
  Sealing(Folder& folder, const Clock& clock);
  ~Sealing();

  sealed::Store& store() const { return *store_; }

  // With no `maxmemory`, the data may take half of the machine's or container's memory.
  void configure(bool on, int64_t maxmemory);
  bool is_on() const { return on_.load(std::memory_order_relaxed); }

  SealingOptions options_for_loading() const;

  void start(Keyspace& keyspace);
  void stop();  // This ends all use of the folder.

  // True while memory is over its limit and a pass is freeing some. Writers should then wait.
  bool is_behind() const {
    return is_busy_.load(std::memory_order_relaxed) && keyspace_->memory_usage() > limit_;
  }

  // For a writer at `maxmemory`. True if it should wait for a pass, which has then been asked for.
  enum class Before : bool {
    kEviction,  // Of keys that are not sealable. Data that keeps changing stays in memory.
    kLoss,      // The write is about to be refused, or to evict a sealable key.
  };
  bool goes(Before what);

  bool is_failing() const { return is_failing_; }
  int64_t passes() const { return passes_; }

  // A table has lost rows, days or properties, of which no file may keep a trace after the next
  // snapshot. The caller holds a lock of the keyspace.
  void note_erasure() { erasures_.fetch_add(1, std::memory_order_relaxed); }
  uint64_t erasures() const { return erasures_; }

  // Chooses the files that a snapshot will empty: all of them, if it holds its data whole.
  void prepare_snapshot(bool is_whole, bool follows_erasure);

 private:
  void notice_growth();
  bool has_settled_growth(int64_t room);
  void ask();
  Background::Rest step();
  Status seal_what_has_grown();
  void report_damage();

  const std::unique_ptr<sealed::Store> store_;
  const Clock& clock_;
  Keyspace* keyspace_ = nullptr;
  std::atomic<bool> on_ = false;
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_failing_ = false;
  std::atomic<int64_t> limit_ = INT64_MAX;
  std::atomic<int64_t> passes_ = 0;
  uint64_t damage_reported_ = 0;
  std::mutex pass_mutex_;  // Is held during a pass.

  std::mutex young_mutex_;                // Guards the next two.
  std::vector<SealedBytes> young_files_;  // Of the latest pass.
  Time young_until_ = 0;

  alignas(64) std::atomic<uint64_t> erasures_ = 0;
  Background thread_;
};

}  // namespace roarkv
