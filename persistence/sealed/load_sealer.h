#pragma once

#include <map>
#include <mutex>

#include "core/keyspace/entry.h"
#include "persistence/sealed/writer.h"

namespace roarkv {

namespace tables {
struct DayEvents;
}

namespace sealed {

// Lets a file that holds its data whole, such as a backup, load on a machine with less memory than
// that. Once sealable values have taken an allowance, the later ones are sealed as they are read.
// They cannot be read before finish(). Thread-safe.
class LoadSealer final : private Sealer {
 public:
  // With no store, it seals nothing.
  LoadSealer(Store* store, int64_t allowance)
      : store_(store), allowance_(store != nullptr ? allowance : INT64_MAX) {}

  void seal_if_due(Entry::Ptr& entry);  // A table is left to the next.
  void seal_if_due(tables::DayEvents& day);

  Status finish();

 private:
  std::optional<Extent> seal(std::string_view bytes) override { return writer_->append(bytes); }
  std::optional<Extent> move(Extent /*sealed*/) override { return std::nullopt; }

  bool is_due(size_t bytes) { return (allowance_ -= static_cast<int64_t>(bytes)) < 0; }
  void choose_writer(Kind kind) {
    writer_ = &writers_.try_emplace(kind, *store_, kind).first->second;
  }

  Store* const store_;
  std::atomic<int64_t> allowance_;

  std::mutex mutex_;  // Guards all that follows, and keeps each value's parts together.
  std::map<Kind, Writer> writers_;
  Writer* writer_ = nullptr;
};

}  // namespace sealed
}  // namespace roarkv
