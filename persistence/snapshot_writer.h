#pragma once

#include <cstdint>
#include <memory>

#include "core/base/function_ref.h"
#include "core/base/result.h"
#include "persistence/folder.h"

namespace roarkv {

class Keyspace;

namespace sealed {
class Store;
}

// Saves the keyspace as it was at one instant, while writers go on. Only one may exist at a time.
class SnapshotWriter {
 public:
  // Makes the cut: the instant that the snapshot captures, at `log_offset` in the log. The gate
  // must be closed. Given a store, it seals what it can and refers to that. Otherwise it holds the
  // data whole.
  SnapshotWriter(Folder& folder, Keyspace& keyspace, uint64_t log_offset,
                 std::vector<std::string> libraries, sealed::Store* store = nullptr);
  ~SnapshotWriter();

  // Must be called once, by a thread that holds no lock. Makes the snapshot durable, removes the
  // files that it replaces, and returns its size. `before_install` may wait until they can go.
  Result<uint64_t> write(FunctionRef<void()> before_install = [] {});

  // In place of write(), for a snapshot that replaces nothing and is not loaded at start-up.
  Result<uint64_t> write_as(const std::string& name);

  // Makes write() fail soon. Thread-safe.
  void cancel();

  // The old values that writers have handed over, and write() has yet to take. Thread-safe.
  size_t pending_bytes() const;

 private:
  class Job;
  std::unique_ptr<Job> job_;
};

}  // namespace roarkv
