#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "core/base/cancellation.h"
#include "core/base/random.h"
#include "core/base/sealed.h"
#include "core/keyspace/db.h"
#include "protocol/reply.h"
#include "server/command/args.h"
#include "server/command/command_table.h"
#include "server/config/settings.h"

namespace roarkv {

class WorkerPool;

// What a blocking command waits for. When one of its keys changes and holds `type`, the writer
// runs that key's retry on the client's behalf; a retry that waits again keeps its place in line.
struct Wait {
  struct Retry {
    std::string key;
    std::vector<std::string> command;
    Time alarm = kNever;  // When to retry even if the key has not changed.
  };

  Type type;
  Time timeout = 0;           // Milliseconds; 0 for ever. Running out gives a null array.
  bool even_if_gone = false;  // Also retry when the key was deleted or has another type.
  std::vector<Retry> retries;

  // The command must use no key but this one, and perhaps a destination.
  void on(std::string_view key, Argv command) {
    retries.push_back({std::string(key), {command.begin(), command.end()}});
  }
  void on(std::string_view key, std::initializer_list<std::string_view> command) {
    on(key, Argv(command));
  }
};

// About a millisecond's work, from which on a handler should call offload().
constexpr size_t kManyElements = 20'000;
constexpr size_t kManyBytes = 8 << 20;

// One run of a command's handler. No other command changes its declared keys meanwhile. If the
// handler fails, its error replaces whatever it has replied.
class Call {
 public:
  Call(const Call&) = delete;
  virtual ~Call() = default;

  const KnownCommand& command;
  Args args;
  Db& db;
  Reply& reply;

  std::string_view key() const { return args[command.keys.first]; }
  const Settings& settings() const { return *settings_; }
  const PackingLimits& limits() const { return *settings_; }
  Random& random() { return random_; }

  // --- Logging.

  // A command that changed something is logged as it was sent. One that would not do the same
  // again, because of the clock or chance, logs its effect instead: as one command or several.
  void log_as(std::initializer_list<std::string_view> head, Argv tail = {}) { log(head, tail); }

  // Or it logs itself with the time, which then stands still for its replay.
  void log_with_time();

  // --- Blocking.

  // When this is false, a blocking command answers as if it had timed out.
  virtual bool can_wait() const = 0;
  virtual Status wait(Wait wait) = 0;

  // --- Limits. They guard requests: a command from a log or a primary has been accepted once, and
  // is held only to what a server can store at all.

  size_t max_string_size() const;
  uint64_t max_new_chunks() const;  // Of a roaring bitmap.

  // These fail if a reply of that size, or that much scratch space or new data, would be too much.
  // A handler asks when a small request or value could make a large one.
  Status check_reply_size(uint64_t bytes, std::string_view advice = {}) const;
  Status check_memory(uint64_t bytes) const;
  uint64_t reply_room() const;  // The largest size that would pass.

  // --- Sealed data.

  // For a writer, before it changes anything: these are all the extents that it will read, and
  // perhaps copy into memory. Fails if they are too many for that. See fetch().
  Status prepare_to_unseal(Extents extents) const;
  Status check_unsealed(uint64_t bytes) const;

  // The error for damage, with the keys of this command that it affects. Their locks are held.
  Status explain(const SealedFault& fault);

  // --- Long work.

  // For a handler that has changed nothing yet, and has found that its work is long. On an event
  // loop this fails, and the handler must return that. It is then run again on a worker, with its
  // keys pinned in a PinnedDb. There this waits until `bytes` of memory are free for it, and
  // succeeds. Inside a transaction or a script it just succeeds.
  virtual Status offload(uint64_t bytes) = 0;

  // The same for work that must not be repeated. Writers of its keys wait for it.
  virtual Status offload_once(uint64_t bytes) = 0;

  // For a read of middling length, whose handler can go on with clones of its values.
  virtual bool may_release_locks() const { return false; }
  virtual void release_locks() {}

  // Threads to share the work with, and what tells a query to stop. Either may be null.
  virtual WorkerPool* helpers() { return nullptr; }
  virtual const Cancellation* cancellation() = 0;

 protected:
  Call(const KnownCommand& row, Argv argv, Db& keys, Reply& out,
       const std::shared_ptr<const Settings>& settings, Random& random)
      : command(row),
        args(argv, row.first_argument),
        db(keys),
        reply(out),
        settings_(settings),
        random_(random),
        reply_start_(out.position()) {}

  virtual void log(Argv head, Argv tail) = 0;

  // For a handler that has changed nothing.
  void start_again() {
    args = Args(args.all(), command.first_argument);
    reply.rewind(reply_start_);
  }

 private:
  int64_t excess_memory() const;  // Over maxmemory, for a write.

  const std::shared_ptr<const Settings>& settings_;  // CONFIG SET replaces them during EXEC.
  Random& random_;
  const size_t reply_start_;
};

// Offloads a command that goes through many elements, or makes many bytes.
inline Status offload_if_long(Call& call, uint64_t elements, uint64_t bytes) {
  return elements >= kManyElements || bytes >= kManyBytes ? call.offload(bytes) : Status();
}

// The same for one that goes through `count` members of a collection.
inline Status offload_if_many(Call& call, const auto& collection, size_t count) {
  constexpr size_t kFew = 64;
  if (count <= kFew) return {};
  return offload_if_long(call, count, collection.memory_usage() / collection.size() * count);
}

// The same for one that builds a value from a file's bytes.
inline Status offload_if_decoding_is_long(Call& call, std::string_view bytes) {
  constexpr size_t kBytesOfElement = 32;
  return offload_if_long(call, bytes.size() / kBytesOfElement, bytes.size());
}

}  // namespace roarkv
