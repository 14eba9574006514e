#include "server/cluster/mover.h"

#include "core/base/messages.h"
#include "persistence/rdb/payload.h"
#include "server/cluster/records.h"
#include "server/command/whole_value.h"
#include "server/peer/peer_client.h"
#include "server/scripting/libraries.h"

namespace roarkv {

using namespace std::chrono_literals;

// One attempt at one handover. It stops if the routes change to another handover or primary.
class Mover::Run {
 public:
  Run(Mover& mover, std::shared_ptr<const Routes> routes)
      : mover_(mover),
        context_(mover.context_),
        applier_(*mover.applier_),
        routes_(std::move(routes)),
        peer_(kTimeout, [this] { return wanted(); }) {}

  Status run() {
    const Member* target = routes_->leaving.to->primary();
    if (target == nullptr) return fail("shard {:.8} has no primary", routes_->leaving.to->id);
    TRY(as_target_error("cannot be reached",
                        peer_.connect(target->address, *context_.config.get())));
    // This lifts the limits on requests, so that a key of any size can follow.
    TRY(as_target_error("refuses the move",
                        peer_.ask({"REPLCONF", "node", routes_->self}).status()));
    TRY(confirm_deletions());
    for (Slot slot = 0; slot < kSlots; ++slot) {
      if (routes_->leaving.slots[slot]) TRY(move_slot(slot));
    }
    TRY(move_batch());
    if (routes_->leaving.to->slots.none()) TRY(send_libraries());
    // The write fails if another shard has changed the map meanwhile, so retry with the new map.
    while (wanted()) {
      const std::shared_ptr<const Routes> latest = mover_.latest_routes_();
      if (!continues_in(*latest)) break;
      if (TRY(write_handed_over(mover_.etcd_, latest->topology, latest->shard->id))) break;
      std::this_thread::sleep_for(5ms);
    }
    return {};
  }

  bool wanted() const {
    return !mover_.thread_.stopping() && continues_in(*mover_.latest_routes_());
  }

 private:
  static constexpr size_t kBatchSize = 1024;

  // The target answers once it and its replicas have decoded the keys, so large ones add time.
  static constexpr Time kTimeout = 10'000;
  static constexpr Time kSlowestBytesPerMillisecond = 2'000;

  bool continues_in(const Routes& latest) const {
    return latest.is_primary && latest.shard->leadership.term == routes_->shard->leadership.term &&
           latest.leaving.slots == routes_->leaving.slots &&
           latest.leaving.to->id == routes_->leaving.to->id &&
           latest.leaving.to->leadership.term == routes_->leaving.to->leadership.term;
  }

  // Adds the target's address to a failure. Keeps the error code, since MOVED only means that the
  // target has not yet seen the handover in etcd.
  Status as_target_error(std::string_view what, const Status& status) const {
    if (status.ok()) return {};
    const Endpoint& target = routes_->leaving.to->primary()->address;
    return fail_as(status.code(), "{}:{} {}: {}", target.host, target.port, what, status.message());
  }

  // A shard with no slots lacks the functions, since clients send FUNCTION LOAD only to shards that
  // have slots.
  Status send_libraries() {
    applier_.locks().want_shard(0);  // Any lock keeps the gate from closing.
    std::unique_lock held(applier_.locks());
    const std::vector<std::string> libraries = mover_.libraries_.sources();
    held.unlock();
    for (const std::string& library : libraries)
      TRY(as_target_error("refuses a library",
                          peer_.ask({"CLUSTER", "LIBRARY", library}).status()));
    return libraries.empty() ? Status() : confirm_safe();
  }

  Status confirm_safe() {
    return as_target_error("cannot make its data safe", peer_.ask({"CLUSTER", "SETTLE"}).status());
  }

  Status move_slot(Slot slot) {
    uint64_t cursor = 0;
    do {
      {
        applier_.locks().want_shard(shard_of_slot(slot));
        const std::lock_guard held(applier_.locks());
        cursor = applier_.db().scan_slot(slot, cursor, kBatchSize, [&](const Entry& entry) {
          batch_.emplace_back(entry.key());
        });
      }
      if (take_urgent() || batch_.size() >= kBatchSize) TRY(move_batch());
    } while (cursor != 0);
    return {};
  }

  bool take_urgent() {
    const std::lock_guard lock(mover_.mutex_);
    for (std::string& key : mover_.urgent_) {
      if (routes_->leaving.slots[slot_of(key)]) batch_.push_back(std::move(key));
    }
    return !std::exchange(mover_.urgent_, {}).empty();
  }

  Status move_batch() {
    constexpr size_t kMostBuffered = 1 << 20;
    std::vector<std::string_view> sent;
    Time bytes = 0;
    for (const std::string& key : batch_) {
      const size_t queued = peer_.output.size();
      if (TRY(queue_copy(key))) sent.push_back(key);
      bytes += static_cast<Time>(peer_.output.size() - queued);
      peer_.exchange_timeout(kTimeout + bytes / kSlowestBytesPerMillisecond);
      if (peer_.output.size() > kMostBuffered)
        TRY(as_target_error("does not take the key " + quote(key), peer_.flush()));
    }
    if (!sent.empty()) {
      TRY(as_target_error("takes no keys", peer_.flush()));
      for (const std::string_view key : sent) {
        if (const Result<std::string> reply = peer_.read_reply(); !reply.ok())
          return as_target_error("does not take the key " + quote(key), reply.status());
      }
      TRY(confirm_safe());
      TRY(erase());
    }
    batch_.clear();
    return confirm_deletions();
  }

  Result<bool> queue_copy(std::string_view key) {
    applier_.locks().want_shard(shard_of_slot(slot_of(key)));
    std::unique_lock held(applier_.locks());
    const Pin pin = applier_.db().pin(key, false);
    held.unlock();
    const Entry* entry = pin.get();
    if (entry == nullptr) return false;
    TRY(check_fits_in_memory(*entry, *context_.config.get()));
    std::string payload;
    const Status read = read_sealed([&] { return payload = rdb::own_payload(*entry), Status(); });
    if (!read.ok()) return fail("{}, which affects the key {}", read.message(), quote(key));
    peer_.queue({"CLUSTER", "IMPORT", key, IntegerText(entry->deadline()), payload,
                 IntegerText(routes_->shard->leadership.term)});
    return true;
  }

  Status erase() {
    {
      const std::lock_guard lock(mover_.mutex_);
      mover_.unconfirmed_deletions_.insert(batch_.begin(), batch_.end());
    }
    std::vector<std::string_view> words{"DEL"};
    words.insert(words.end(), batch_.begin(), batch_.end());
    const LoggedCommand command{0, words};
    const auto may_write = [&] { return wanted() && context_.pause.scope() == Pause::kNothing; };
    return applier_.apply({&command, 1}, {}, may_write).ok() ? Status()
                                                             : Error{"writes are paused"};
  }

  // Waits until the deletions so far would survive a failover, and wakes the waiting clients.
  Status confirm_deletions() {
    TRY(context_.journal.wait_until_safe());
    const std::lock_guard lock(mover_.mutex_);
    if (!mover_.unconfirmed_deletions_.empty()) mover_.error_.clear();
    mover_.unconfirmed_deletions_.clear();
    mover_.release_clients();
    return {};
  }

  Mover& mover_;
  const ExecutionContext& context_;
  Applier& applier_;
  const std::shared_ptr<const Routes> routes_;
  PeerClient peer_;
  std::vector<std::string> batch_;
};

Mover::Mover(const ExecutionContext& context, const Libraries& libraries, LatestRoutes routes,
             const Settings& settings)
    : context_(context),
      libraries_(libraries),
      latest_routes_(std::move(routes)),
      etcd_(settings, [this] { return !thread_.stopping(); }) {}

Mover::~Mover() = default;

void Mover::start() {
  // An expired key is sent like any other, and the target drops it.
  applier_ = std::make_unique<Applier>(context_);
  thread_.start([this] { return step(); });
}

Background::Rest Mover::step() {
  const std::shared_ptr<const Routes> routes = latest_routes_();
  const bool is_due = routes->is_primary && routes->leaving.to != nullptr;
  Status status;
  if (is_due) {
    applier_->refresh_settings();
    Run run(*this, routes);
    status = run.run();
    // The target refuses keys until it has seen the handover in etcd too, so retry soon.
    if (!run.wanted() || (status.code() == "MOVED" && ++early_retries_ < kMaxEarlyRetries))
      return 5ms;
  }
  early_retries_ = 0;
  const std::lock_guard lock(mutex_);
  if (!status.ok() && error_.empty())
    message::warn("Moving slots is stuck, and will be tried again: {}", quote(status.message()));
  error_ = status.message();
  if (!is_due) unconfirmed_deletions_.clear();
  urgent_.clear();
  if (!status.ok()) release_clients();
  return is_due ? 200ms : Background::kUntilWoken;
}

void Mover::on_new_routes() {
  thread_.wake();
  const std::lock_guard lock(mutex_);
  release_clients();
}

bool Mover::have_left(std::span<const std::string_view> keys) const {
  const std::lock_guard lock(mutex_);
  return std::ranges::none_of(
      keys, [&](std::string_view key) { return unconfirmed_deletions_.contains(key); });
}

bool Mover::prioritize(std::span<const std::string_view> keys, std::shared_ptr<Suspension> client) {
  const std::lock_guard lock(mutex_);
  if (!error_.empty()) return false;
  urgent_.insert(urgent_.end(), keys.begin(), keys.end());
  waiting_.push_back(std::move(client));
  return true;
}

void Mover::release_clients() {
  for (const auto& client : std::exchange(waiting_, {})) client->wake();
}

void Mover::reply_when_safe(std::shared_ptr<Suspension> client) {
  reply_pool_.post([this, client = std::move(client)] {
    client->finish([&](Reply& reply) -> Status {
      TRY(context_.journal.wait_until_safe());
      return reply.ok();
    });
  });
}

std::string Mover::error() const {
  const std::lock_guard lock(mutex_);
  return error_;
}

}  // namespace roarkv
