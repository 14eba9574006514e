// Loading backups into a running cluster. Keys go in by RESTORE, like any client's writes, so the
// cluster can have any shape, and its logs and replicas get them in the usual way.
#include <algorithm>
#include <deque>
#include <filesystem>
#include <ranges>

#include "core/base/counted.h"
#include "core/base/text.h"
#include "persistence/log_format.h"
#include "persistence/rdb/payload.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"
#include "server/cluster/records.h"
#include "server/peer/peer_client.h"
#include "tools/admin/cluster.h"
#include "tools/admin/cluster_backup.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {
namespace {

// The snapshots of some backups.
class Backups {
 public:
  // Reads all of a backup, so that a damaged one is refused before the cluster is changed.
  Status add(const std::string& path) {
    const std::unique_ptr<Folder> folder = TRY(open_folder(path, Sharing::kShared));
    if (!std::ranges::binary_search(TRY(folder->list()), kBackupMap))
      return add_snapshot(path, SlotSet().set());
    const Result<Topology> map = decode_state(TRY(folder->read(kBackupMap))->bytes());
    if (!map.ok()) return fail("{} in {}: {}", kBackupMap, quote(path), map.status().message());
    for (size_t index = 0; index < map->shards.size(); ++index)
      TRY(add_snapshot(shard_folder(path, index), map->shards[index].slots));
    return {};
  }

  Status for_each_entry(FunctionRef<Status(const Entry&)> visit) const {
    for (const Snapshot& snapshot : snapshots_) TRY(snapshot.read([](std::string_view) {}, visit));
    return {};
  }

  uint64_t key_count = 0;
  std::vector<std::string> libraries;  // Their sources, each once.

 private:
  struct Snapshot {
    Status read(FunctionRef<void(std::string_view)> visit_library,
                FunctionRef<Status(const Entry&)> visit_entry) const {
      return visit_snapshot(
          file->bytes(), TableDays::kKept, visit_library, [&](int database, Entry::Ptr entry) {
            if (database != 0)
              return fail("it uses database {}, and a cluster has only 0", database);
            return slots[slot_of(entry->key())] ? visit_entry(*entry) : Status();
          });
    }

    std::unique_ptr<Contents> file;
    SlotSet slots;  // Its shard's. No client could reach any other key that it holds.
  };

  Status add_snapshot(const std::string& path, const SlotSet& slots) {
    if (!std::filesystem::is_directory(path)) return fail("{} is missing", quote(path));
    const std::unique_ptr<Folder> folder = TRY(open_folder(path, Sharing::kShared));
    const std::vector<std::string> names = TRY(folder->list());
    const auto is_snapshot = [](const auto& name) { return snapshot_offset(name).has_value(); };
    const auto is_log = [](const auto& name) { return segment_offset(name).has_value(); };
    if (std::ranges::count_if(names, is_snapshot) != 1 || std::ranges::any_of(names, is_log))
      return fail("{} is not a finished backup, or a server has run in it", quote(path));
    Snapshot snapshot{TRY(folder->read(*std::ranges::find_if(names, is_snapshot))), slots};
    const Status sound = snapshot.read(
        [&](std::string_view source) {
          if (std::ranges::count(libraries, source) == 0) libraries.emplace_back(source);
        },
        [&](const Entry&) { return ++key_count, Status(); });
    if (!sound.ok()) return fail("cannot restore {}: {}", quote(path), sound.message());
    snapshots_.push_back(std::move(snapshot));
    return {};
  }

  std::vector<Snapshot> snapshots_;
};

// Sends keys to one shard's primary, in batches.
class ShardLoader {
 public:
  explicit ShardLoader(const ClusterShard& target) : shard(target) {}

  Status connect(const Settings& settings) {
    return explain("connect to it", peer_.connect(shard.primary()->address, settings));
  }

  // Of libraries that have the same name, the first stays.
  Status load_libraries(const std::vector<std::string>& sources, std::set<std::string>& disputed) {
    std::set<std::string> names;
    for (const std::string& source : std::views::reverse(sources)) {
      const Result<std::string> name = peer_.ask({"FUNCTION", "LOAD", "REPLACE", source});
      TRY(explain("load a library", name.status()));
      if (!names.insert(*name).second) disputed.insert(*name);
    }
    return {};
  }

  Status add(const Entry& entry) {
    constexpr size_t kBatchKeys = 1024;
    constexpr size_t kBatchBytes = 1 << 20;
    const IntegerText deadline(entry.deadline() == kNever ? 0 : entry.deadline());
    peer_.queue({"RESTORE", entry.key(), deadline, rdb::own_payload(entry), "ABSTTL"});
    batch_.emplace_back(entry.key());
    return batch_.size() < kBatchKeys && peer_.output.size() < kBatchBytes ? Status() : flush();
  }

  Status flush() {
    if (batch_.empty()) return {};
    // A server hangs up on a value that is too long, and such a value ends its batch.
    if (const Status sent = peer_.flush(); !sent.ok()) {
      return explain(
          fmt::format("send {}, which may exceed proto-max-bulk-len", quote(batch_.back())), sent);
    }
    for (const std::string& key : std::exchange(batch_, {})) {
      if (const Result<std::string> reply = peer_.read_reply(); !reply.ok())
        return explain("restore " + quote(key), reply.status());
    }
    return {};
  }

  // Whether that many replicas have all that was sent.
  bool is_copied_to(size_t replicas) {
    const Result<std::string> reply = peer_.ask({"WAIT", IntegerText(replicas), "1000"});
    return reply.ok() && parse_decimal<size_t>(*reply) >= replicas;
  }

  const ClusterShard& shard;

 private:
  Status explain(std::string_view action, const Status& status) const {
    if (status.ok()) return {};
    return fail("{}: cannot {}: {}", to_text(shard.primary()->address), action, status.message());
  }

  PeerClient peer_{60'000};
  std::vector<std::string> batch_;
};

Status load(const Backups& backups, std::deque<ShardLoader>& loaders) {
  std::vector<ShardLoader*> owners(kSlots);
  std::set<std::string> disputed;
  for (ShardLoader& loader : loaders) {
    TRY(loader.load_libraries(backups.libraries, disputed));
    for (const auto [first, last] : ranges_of(loader.shard.slots))
      std::fill(owners.begin() + first, owners.begin() + last + 1, &loader);
  }
  for (const std::string& name : disputed)
    fmt::print("The shards had different libraries named {}. The first is kept.\n", quote(name));
  uint64_t done = 0;
  TRY(backups.for_each_entry([&](const Entry& entry) -> Status {
    show_progress("Restoring", done++, backups.key_count);
    ShardLoader* owner = owners[slot_of(entry.key())];
    return owner != nullptr ? owner->add(entry) : fail("no shard serves {}", quote(entry.key()));
  }));
  for (ShardLoader& loader : loaders) TRY(loader.flush());
  return {};
}

std::vector<Member> live_members(const Topology& topology, const ClusterShard& shard) {
  std::vector<Member> live;
  std::ranges::copy_if(shard.members, std::back_inserter(live), [&](const Member& member) {
    return topology.presences.contains(member.id);
  });
  return live;
}

}  // namespace

Status ClusterAdmin::restore(const std::vector<std::string>& paths) {
  Backups backups;
  for (const std::string& path : paths) TRY(backups.add(path));

  const Topology topology = TRY(read_steady());
  const auto evictions = [&](const ClusterShard& shard) {
    return report(shard.primary()->address, {"INFO", "stats"}, "evicted_keys");
  };
  std::deque<ShardLoader> loaders;
  std::map<std::string, std::string> evictions_before;
  for (const ClusterShard& shard : topology.shards) {
    const Endpoint& primary = shard.primary()->address;
    if (TRY(ask(primary, {"DBSIZE"})) != "0") return fail("{} is not empty", to_text(primary));
    evictions_before[shard.id] = evictions(shard);
    TRY(loaders.emplace_back(shard).connect(settings_));
  }

  const auto load_and_confirm = [&]() -> Status {
    TRY(load(backups, loaders));
    for (ShardLoader& loader : loaders) {
      const ClusterShard& shard = loader.shard;
      TRY(await_service(live_members(TRY(read()), shard)));
      TRY(await("the replicas to catch up", [&](const Topology& now) {
        const size_t live = live_members(now, shard).size();
        return live <= 1 || loader.is_copied_to(live - 1);
      }));
      TRY(confirm_primary(shard));
      if (evictions(shard) != evictions_before[shard.id])
        return fail("{} has evicted keys to stay within maxmemory",
                    to_text(shard.primary()->address));
    }
    return {};
  };
  if (const Status loaded = load_and_confirm(); !loaded.ok()) {
    return fail("{}. The restore is incomplete: run FLUSHALL on each primary, and restore again",
                loaded.message());
  }
  fmt::print("Restored {}, less any that have expired.\n", counted(backups.key_count, "key"));
  return show_status();
}

}  // namespace roarkv::admin
