#include "server/query/long_command.h"

#include <algorithm>

#include "core/base/text.h"

namespace roarkv {

class LongCommand::WorkerCall final : public Call {
 public:
  WorkerCall(LongCommand& owner, Reply& out, Random& random)
      : Call(owner.request_.command(), owner.request_.argv(), owner.db_, out, owner.settings_,
             random),
        owner_(owner) {}

  bool can_wait() const override { return false; }
  Status wait(Wait /*wait*/) override { return reply.null_array(); }

  Status offload(uint64_t bytes) override {
    constexpr uint64_t kNotWorthReserving = 1 << 20;
    if (bytes <= kNotWorthReserving || db.is_replaying()) return {};
    if (owner_.reservation_ == nullptr)
      owner_.reservation_ = std::make_unique<MemoryBudget::Reservation>(owner_.scheduler_.memory());
    return owner_.reservation_->grow(static_cast<int64_t>(std::min<uint64_t>(bytes, INT64_MAX)),
                                     settings().work_memory_limit(), owner_.cancellation_);
  }
  Status offload_once(uint64_t bytes) override { return offload(bytes); }

  WorkerPool* helpers() override { return &owner_.scheduler_.helpers(); }

  // Only a handler that asks for this is a query, and so has a deadline.
  const Cancellation* cancellation() override {
    owner_.cancellation_.deadline = owner_.options_.deadline;
    return &owner_.cancellation_;
  }

 private:
  void log(Argv head, Argv tail) override {
    std::vector<std::string>& words = owner_.logged_.emplace_back(head.begin(), head.end());
    words.insert(words.end(), tail.begin(), tail.end());
  }

  LongCommand& owner_;
};

LongCommand::LongCommand(const KnownCommand& command, Argv argv, const Options& options,
                         DbDriver& db, Registry<std::atomic<bool>>* watchers,
                         std::shared_ptr<const Settings> settings, Scheduler& scheduler)
    : request_(command, {argv.begin(), argv.end()}),
      options_(options),
      settings_(std::move(settings)),
      scheduler_(scheduler),
      db_(db) {
  // The tickets end before the flags do, so these pointers need own nothing.
  const auto watch = [&](std::string_view key, std::atomic<bool>& flag) {
    watches_.push_back(watchers->add(db.index(), key, {std::shared_ptr<void>(), &flag}));
  };
  command.for_each_key(argv, [&](std::string_view key, KeyAccess access) {
    db_.add(db, key, options.reserves_keys);
    // A write whose source has changed is in vain, and may as well stop.
    if (watchers != nullptr && command.is(kWrite) && access.reads && options.is_repeatable)
      watch(key, cancellation_.requested);
  });
  if (watchers == nullptr) return;
  for (const PinnedDb::Key& key : db_.keys()) watch(key.name, changed_.emplace_back(false));
}

void LongCommand::run() {
  Reply reply(reply_, options_.protocol);
  Random random = Random::from_entropy();
  WorkerCall call(*this, reply, random);
  status_ = read_sealed([&]() -> Status {
    try {
      return request_.command().run.on_data(call);
    } catch (const SealedFault& fault) {
      return call.explain(fault);
    }
  });
  if (!status_.ok()) reply_ = {};
  const bool holds_result = request_.command().is(kWrite) && status_.ok();
  if (reservation_ != nullptr)
    reservation_->keep_for_client(holds_result ? INT64_MAX : static_cast<int64_t>(reply_.size()));
  if (!options_.reserves_keys) release_pins();
}

void LongCommand::keep_pins_for_delivery() {
  constexpr auto kLongest = std::chrono::milliseconds(100);
  if (std::unique_lock lock(pins_mutex_); !cancellation_.requested)
    pins_released_.wait_for(lock, kLongest, [this] { return !holds_pins_; });
  release_pins();
}

void LongCommand::release_pins() {
  const std::lock_guard lock(pins_mutex_);
  if (std::exchange(holds_pins_, false)) db_.release_pins();
  pins_released_.notify_all();
}

bool LongCommand::is_stale(DbDriver& db) const {
  if (changed_.empty()) return false;
  bool stale = false;
  for (const PinnedDb::Key& key : db_.keys()) {
    db.find(key.name);
    stale |= changed_[key.index] && key.was_read;
  }
  return stale || cancellation_.requested;
}

// Work that cannot be repeated makes the changes that still apply, and returns the keys of the
// others. Expiry is no reason to keep a key that is to be erased.
std::vector<std::string_view> LongCommand::drop_conflicts(DbDriver& db) {
  std::vector<std::string_view> conflicts;
  db_.drop_changes_if([&](const PinnedDb::Key& key, bool erases) {
    const bool had_changed = changed_[key.index];
    const bool exists = db.find(key.name) != nullptr;
    const bool is_conflict = erases ? had_changed && exists : changed_[key.index].load();
    if (is_conflict) conflicts.push_back(key.name);
    return is_conflict;
  });
  return conflicts;
}

Status LongCommand::deliver(Call& call, DbDriver& db) {
  release_pins();
  TRY(std::move(status_));
  const std::vector<std::string_view> conflicts =
      options_.is_repeatable ? std::vector<std::string_view>() : drop_conflicts(db);
  db_.commit_to(db);
  for (const std::vector<std::string>& words : logged_) {
    if (std::ranges::count(conflicts, words[1]) == 0)
      call.log_as({}, std::vector<std::string_view>(words.begin(), words.end()));
  }
  if (conflicts.empty()) return call.reply.take(reply_);
  return call.reply.error("ERR",
                          fmt::format("the key {} has changed meanwhile, and is left as it is",
                                      quote(conflicts.front())));
}

void Offload::discard_attempt() {
  if (attempt == nullptr) return;
  attempt->cancel();
  scheduler.start([garbage = std::move(attempt)] {});
}

}  // namespace roarkv
