#include "server/durability/sealing.h"

#include "core/base/messages.h"
#include "persistence/recovery.h"
#include "persistence/sealed/census.h"
#include "persistence/sealed/pass.h"
#include "server/base/machine.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

// A pass syncs a file, which less than this is not worth.
constexpr int64_t kLeastBytes = 64 << 10;
constexpr int64_t kLeastShareOfLimit = 64;

}  // namespace

Sealing::Sealing(Folder& folder, const Clock& clock)
    : store_(std::make_unique<sealed::Store>(folder)), clock_(clock) {}

Sealing::~Sealing() { stop(); }

void Sealing::configure(bool on, int64_t maxmemory) {
  static const int64_t kMachine = usable_memory();
  limit_ = maxmemory != 0 ? maxmemory : kMachine / 2;
  on_ = on;
  thread_.wake();
}

SealingOptions Sealing::options_for_loading() const {
  return {store_.get(), on_ ? limit_ / 4 : INT64_MAX};
}

void Sealing::start(Keyspace& keyspace) {
  keyspace_ = &keyspace;
  keyspace.on_sealable_growth = [this] { notice_growth(); };
  thread_.start([this] { return step(); });
}

void Sealing::stop() {
  on_ = false;
  thread_.stop();
  is_busy_ = false;
  store_->close();
}

bool Sealing::goes(Before what) {
  if (!is_on() || is_failing_) return false;
  if (is_busy_) return true;
  const bool is_worthwhile =
      what == Before::kLoss ? keyspace_->sealable_growth() >= kLeastBytes : has_settled_growth(0);
  if (is_worthwhile) ask();
  return is_worthwhile || is_busy_;  // A pass that has begun meanwhile has reset the growth.
}

// A pass begins once there is as much to seal as there is room left, so that it seldom holds up
// writers.
void Sealing::notice_growth() {
  if (is_on() && !is_busy_ && !is_failing_ &&
      has_settled_growth(limit_ - keyspace_->memory_usage()))
    ask();
}

// What has left the latest pass's files already is still changing. Sealing it again and again would
// turn each write into one of the disk, so it may keep any room that is left, or else a quarter of
// the memory.
bool Sealing::has_settled_growth(int64_t room) {
  const int64_t least = std::max({room, kLeastBytes, limit_ / kLeastShareOfLimit});
  const int64_t growth = keyspace_->sealable_growth();
  if (growth < least) return false;
  int64_t changing = 0;
  const std::lock_guard lock(young_mutex_);
  for (const SealedBytes& held : young_files_)
    changing += sealed::Store::file_of(*held).identity().extent_bytes - held->file().bytes_in_use();
  return growth - std::clamp<int64_t>(changing, 0, room > 0 ? INT64_MAX : limit_ / 4) >= least;
}

void Sealing::ask() {
  if (!is_busy_.exchange(true)) thread_.wake();
}

Background::Rest Sealing::step() {
  if (is_on() && (is_busy_ || is_failing_)) {
    const Status sealed = seal_what_has_grown();
    if (!sealed.ok() && !is_failing_)
      message::warn("Data stays in memory that should be sealed: {}", sealed.message());
    is_failing_ = !sealed.ok();
    ++passes_;
  }
  is_busy_ = false;
  if (const std::lock_guard lock(young_mutex_); clock_.now() >= young_until_) young_files_.clear();
  store_->remove_unused();
  notice_growth();
  if (is_busy_) return 0ms;
  store_->look_for_changes();
  report_damage();
  return 1s;
}

Status Sealing::seal_what_has_grown() {
  constexpr Time kYouth = 10'000;
  const std::lock_guard turn(pass_mutex_);
  sealed::Pass pass(*store_, *keyspace_, sealed::Pass::Purpose::kMemory);
  pass.walk().visit_grown([&](int database, Entry::Ptr clone) {
    return pass.add(database, std::move(clone)) != nullptr && is_on();
  });
  TRY(pass.finish());
  const std::lock_guard lock(young_mutex_);
  young_files_.clear();
  for (const auto& [number, held] : pass.files()) young_files_.push_back(held);
  young_until_ = clock_.now() + kYouth;
  return {};
}

void Sealing::report_damage() {
  const uint64_t found = store_->damage_found();
  if (std::exchange(damage_reported_, found) == found) return;
  if (const Status sound = sealed::check_sound(*keyspace_); !sound.ok())
    message::error("{}", sound.message());
}

// A pass that began before the cut may still be writing what has been erased since.
void Sealing::prepare_snapshot(bool is_whole, bool follows_erasure) {
  std::unique_lock turn(pass_mutex_);
  turn.unlock();
  if (!is_whole) return sealed::choose_files_to_compact(*store_, *keyspace_, follows_erasure);
  for (const sealed::Store::Hold& held : store_->files())
    store_->doom(sealed::Store::file_of(*held));
}

}  // namespace roarkv
