#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/keyspace/entry.h"
#include "persistence/sealed/store.h"

// What walks over a keyspace find out about its sealed files. The caller holds no lock.
namespace roarkv {

class Keyspace;

namespace sealed {

// Dooms the files that the coming snapshot should empty: those that are mostly dead or unsound,
// and the smallest if there are many. After an erasure, also each of events that has any dead byte.
void choose_files_to_compact(Store& store, Keyspace& keyspace, bool follows_erasure);

struct DamagedKey {
  int database;
  std::string key;
  std::string damage;  // Names the file.
};

// Only the damage that reading or verifying has found so far.
std::vector<DamagedKey> find_damaged_keys(Keyspace& keyspace);

// The first damage to a value in each file, by the file's slot.
std::map<uint16_t, std::string> damage_in(const Entry& entry);
std::map<uint16_t, std::string> damage_in(FunctionRef<void(Sealer&)> show_parts);

// For people: each file, and the first few of its keys.
std::string describe(std::vector<DamagedKey> keys);

// Fails with that description if any key is damaged.
Status check_sound(Keyspace& keyspace);

}  // namespace sealed
}  // namespace roarkv
