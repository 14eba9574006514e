#include "persistence/sealed/census.h"

#include <algorithm>
#include <map>

#include "core/base/text.h"
#include "core/keyspace/sealing_walk.h"
#include "core/roaring/bitmap.h"

namespace roarkv::sealed {
namespace {

struct Use {
  Bitmap offsets;  // Of its live extents, which copies of a value share.
  uint32_t bytes = 0;
};

// The smallest files, for as long as each is no larger than all before it. So a byte is copied
// only when the size of its file doubles.
void doom_small_files(Store& store, std::vector<std::pair<uint32_t, MappedFile*>> files) {
  constexpr size_t kFewFiles = 16;
  constexpr uint32_t kTiny = 256 << 10;
  if (files.size() <= kFewFiles) return;
  std::ranges::sort(files);
  size_t count = 1;
  for (uint64_t merged = files[0].first; count < files.size(); merged += files[count++].first) {
    if (files[count].first > std::max<uint64_t>(merged, kTiny) && files.size() - count < kFewFiles)
      break;
  }
  for (const auto& [bytes, file] : std::span(files).first(count > 1 ? count : 0)) store.doom(*file);
}

}  // namespace

void choose_files_to_compact(Store& store, Keyspace& keyspace, bool follows_erasure) {
  const std::vector<Store::Hold> files = store.files();
  if (files.empty()) return;
  std::map<uint16_t, Use> uses;
  ExtentVisitor counter([&](Extent extent) {
    Use& use = uses[extent.slot];
    if (use.offsets.add(extent.offset / alignment_of(1))) use.bytes += extent.size;
  });
  const SealedReads reads(SealedReads::Wait::kForDisk);
  SealingWalk(keyspace).visit_all([&](int /*database*/, Entry::Ptr clone) {
    if (clone->sealed_bytes() != 0) clone->sealed(counter);
    return true;
  });

  std::vector<std::pair<uint32_t, MappedFile*>> small[2];  // For each kind.
  const int64_t small_size = store.report().small_size();
  for (const Store::Hold& held : files) {
    MappedFile& file = Store::file_of(*held);
    const Identity& identity = file.identity();
    const Use& use = uses[held->slot];
    file.look_for_changes();
    const bool may_hold_erased =
        follows_erasure && identity.kind == Kind::kEvents && use.bytes != identity.extent_bytes;
    if (file.is_unsound() || may_hold_erased || use.bytes < identity.extent_bytes / 2) {
      store.doom(file);
    } else if (identity.size < small_size) {
      small[identity.kind == Kind::kEvents].emplace_back(use.bytes, &file);
    }
  }
  for (auto& of_kind : small) doom_small_files(store, std::move(of_kind));
}

std::map<uint16_t, std::string> damage_in(FunctionRef<void(Sealer&)> show_parts) {
  std::map<uint16_t, std::string> damages;
  ExtentVisitor finder([&](Extent extent) {
    const MappedFile& file = Store::file_of(extent);
    if (!file.is_unsound() || damages.contains(extent.slot)) return;
    if (std::string damage = file.damage_in(extent); !damage.empty())
      damages[extent.slot] = std::move(damage);
  });
  show_parts(finder);
  return damages;
}

std::map<uint16_t, std::string> damage_in(const Entry& entry) {
  return damage_in([&](Sealer& finder) {
    if (entry.sealed_bytes() != 0) entry.sealed(finder);
  });
}

std::vector<DamagedKey> find_damaged_keys(Keyspace& keyspace) {
  std::vector<DamagedKey> keys;
  const SealedReads reads(SealedReads::Wait::kForDisk);
  SealingWalk(keyspace).visit_all([&](int database, Entry::Ptr clone) {
    for (auto& [slot, damage] : damage_in(*clone))
      keys.push_back({database, std::string(clone->key()), std::move(damage)});
    return true;
  });
  return keys;
}

std::string describe(std::vector<DamagedKey> keys) {
  constexpr size_t kMostNamed = 100;
  std::ranges::sort(
      keys, {}, [](const DamagedKey& key) { return std::tie(key.damage, key.database, key.key); });
  std::string text;
  for (size_t at = 0; at < std::min(keys.size(), kMostNamed); ++at) {
    const auto& [database, key, damage] = keys[at];
    const bool is_first = at == 0 || damage != keys[at - 1].damage;
    text += is_first ? fmt::format("{}{}, which affects", at == 0 ? "" : "; ", damage) : ",";
    text += fmt::format(" the key {}", quote(key));
    if (database != 0) text += fmt::format(" of database {}", database);
  }
  if (keys.size() > kMostNamed) text += fmt::format(", and {} more", keys.size() - kMostNamed);
  return text;
}

Status check_sound(Keyspace& keyspace) {
  const std::string damage = describe(find_damaged_keys(keyspace));
  return damage.empty() ? Status() : Error{damage};
}

}  // namespace roarkv::sealed
