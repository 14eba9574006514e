#pragma once

#include <map>

#include "core/keyspace/sealing_walk.h"
#include "persistence/sealed/writer.h"

namespace roarkv::sealed {

// Seals values of a live keyspace, on one thread that holds no lock. Now and then it finishes its
// files, and has the keyspace's values give up their memory for those.
class Pass final : private Sealer {
 public:
  // A snapshot's pass also moves what doomed files hold.
  enum class Purpose : bool { kMemory, kSnapshot };

  Pass(Store& store, Keyspace& keyspace, Purpose purpose);

  SealingWalk& walk() { return walk_; }

  // Takes a clone of a key's value, and returns a copy in which every part is sealed or inline.
  // That cannot be read before finish(). Null after a failure.
  std::shared_ptr<const Entry> add(int database, Entry::Ptr clone);

  Status finish();

  // Those that the copies refer to, by their numbers.
  const std::map<uint64_t, Store::Hold>& files() const { return files_; }

 private:
  struct Pending {
    int database;
    Entry::Ptr before;
    std::shared_ptr<const Entry> after;
  };

  std::optional<Extent> seal(std::string_view bytes) override;
  std::optional<Extent> move(Extent extent) override;
  bool purges() const override { return purpose_ == Purpose::kSnapshot; }
  void note_use(Extent extent);

  Store& store_;
  const Purpose purpose_;
  const int64_t began_ = SealedReads::now();
  SealingWalk walk_;
  Writer bitmaps_;
  Writer events_;
  Writer* writer_ = nullptr;  // For the value at hand.
  Status status_;
  std::vector<Pending> pending_;
  std::map<uint64_t, Store::Hold> files_;

  // Extents come in runs from one file. The pair is its number, and whether it is doomed.
  std::optional<uint16_t> last_used_slot_;
  std::optional<std::pair<uint64_t, bool>> last_doom_;
};

}  // namespace roarkv::sealed
