// Repairs a folder that has damaged sealed files, by leaving out what they have made unknown.
#include <set>

#include "core/base/text.h"
#include "core/table/table.h"
#include "persistence/data_files.h"
#include "persistence/sealed/census.h"
#include "server/execution/applier.h"
#include "tools/admin/inspection.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {
namespace {

using Key = std::pair<int, std::string>;  // With its database.
constexpr int kGone = -1;                 // In place of a database.

// The log has only commands that have succeeded.
int database_in(std::string_view word) { return static_cast<int>(parse_integer(word).value_or(0)); }

int destination_of_copy(int database, Argv words) {
  for (size_t at = 3; at + 1 < words.size(); ++at) {
    if (equals_ignoring_case(words[at], "db")) database = database_in(words[at + 1]);
  }
  return database;
}

// A table loses only its damaged days. Any other value is lost whole, since what remained of it
// would give wrong counts, and so is whatever the log has made of something that is lost.
class Salvage {
 public:
  explicit Salvage(Inspection& inspection) : node_(inspection.node()), applier_(node_.services) {}

  // Empty if nothing is damaged.
  Result<std::optional<uint64_t>> load() {
    const auto replay_one = [this](int database, Argv command) {
      return replay({database, command});
    };
    const auto replay_all =
        [&](std::span<const std::string_view> payloads) -> std::optional<ReplayFailure> {
      std::vector<std::string_view> scratch;
      for (size_t at = 0; at < payloads.size(); ++at) {
        if (Status status = for_each_command(payloads[at], scratch, replay_one); !status.ok())
          return ReplayFailure{at, std::move(status)};
      }
      return std::nullopt;
    };
    SealingOptions sealing = node_.sealing.options_for_loading();
    sealing.after_snapshot = [this] { return leave_out_damage(); };
    const std::shared_ptr<const Settings> settings = node_.config.get();
    const Result<Recovered> recovered =
        recover(node_.services.folder, node_.keyspace,
                {*settings, 1, replay_one, node_.progress, sealing, replay_all});
    if (damaged_files_.empty()) return std::optional<uint64_t>();
    TRY(recovered.status().copy());
    for (const Key& key : lost_) change(key, [&](Db& db) { db.erase(key.second); });
    for (const auto& [key, days] : lost_days_) erase_days(key, true);
    return std::optional(recovered->log_offset);
  }

  const std::set<std::string>& damaged_files() const { return damaged_files_; }

  void report() const {
    const auto name_of = [](const Key& key) {
      return quote(key.second) + (key.first != 0 ? fmt::format(" of database {}", key.first) : "");
    };
    for (const Key& key : lost_) fmt::print("Lost: the key {}\n", name_of(key));
    for (const auto& [key, days] : lost_days_) {
      for (const auto& [event, day] : days)
        fmt::print("Lost: the events {} on {}, in the table {}\n", quote(event),
                   tables::format_day(day), name_of(key));
    }
  }

 private:
  using Days = std::set<std::pair<std::string, tables::Day>>;  // With their events' names.

  void change(const Key& key, FunctionRef<void(Db&)> work) {
    applier_.locks().want_key(key.second);
    const std::lock_guard held(applier_.locks());
    applier_.db().select(key.first);
    work(applier_.db());
    applier_.db().finish_edits();
  }

  Status leave_out_damage() {
    for (const sealed::Store::Hold& held : node_.sealing.store().files()) {
      sealed::MappedFile& file = sealed::Store::file_of(*held);
      file.verify();
      if (file.is_unsound()) damaged_files_.insert(file.name());
    }
    if (damaged_files_.empty()) return kCancelled;
    for (const sealed::DamagedKey& damaged : sealed::find_damaged_keys(node_.keyspace)) {
      const Key key(damaged.database, damaged.key);
      change(key, [&](Db& db) {
        const Entry* entry = db.find(key.second);
        if (entry != nullptr && entry->type() == Type::kTable)
          return find_damaged_days(entry->as<tables::Table>(), lost_days_[key]);
        db.erase(key.second);
        lost_.insert(key);
      });
    }
    for (const auto& [key, days] : lost_days_) erase_days(key, false);
    return {};
  }

  static void find_damaged_days(const tables::Table& table, Days& days) {
    table.events().for_each([&](int64_t code, const tables::EventHistory& history) {
      history.days().for_each([&](int64_t day, const tables::DayEvents& events) {
        const auto show_parts = [&](Sealer& finder) {
          events.sealed(finder, [](tables::ColumnId) { return false; }, false);
        };
        tables::Dictionary::Room room;
        if (!sealed::damage_in(show_parts).empty())
          days.emplace(table.event_names().text(code, room), day);
      });
    });
  }

  // The log may add to a day that has gone, so this is done before and after its replay.
  void erase_days(const Key& key, bool is_last) {
    change(key, [&](Db& db) {
      const Result<tables::Table*> table = db.edit<tables::Table>(key.second, {});
      if (!table.ok() || *table == nullptr) return;
      for (const auto& [event, day] : lost_days_.at(key)) (*table)->erase_day(event, day);
      if (is_last) (*table)->recount_tags();
    });
  }

  Status replay(const LoggedCommand& logged) {
    const Argv words =
        logged.words.subspan(logged.words.size() > 2 && logged.words[0] == kTimeMark ? 2 : 0);
    const KnownCommand* command = node_.services.commands.resolve(words);
    const bool uses_lost = command != nullptr && follow_losses(*command, logged.database, words);
    Status status = applier_.replay(logged);
    return uses_lost ? Status() : std::move(status);
  }

  // Notes which keys the command spoils or replaces. Returns whether it names one that is lost.
  bool follow_losses(const KnownCommand& command, int database, Argv words) {
    std::vector<std::pair<Key, uint8_t>> keys;  // With their KeyFlags.
    command.keys.for_each(words, [&](size_t at) {
      keys.emplace_back(Key(database, words[at]), command.key_flags(keys.empty(), words));
    });
    const bool copies = command.name == "copy";
    if (copies) keys[1].first.first = destination_of_copy(database, words);
    follow_databases(command.name, database, words);
    if ((copies || command.name.starts_with("rename")) &&
        follow_table(keys[0].first, keys[1].first, copies))
      return false;
    bool uses_lost = false;
    bool reads_lost = false;
    for (const auto& [key, flags] : keys) {
      uses_lost |= lost_.contains(key);
      reads_lost |= (flags & kAccess) != 0 &&
                    (lost_.contains(key) || (keys.size() > 1 && lost_days_.contains(key)));
    }
    for (const auto& [key, flags] : keys) {
      if ((flags & kAsWhole) != 0) lost_.erase(key), lost_days_.erase(key);
      if (reads_lost && (flags & (kUpdate | kInsert)) != 0) lost_.insert(key);
    }
    return uses_lost;
  }

  // A table that has lost only some days takes those losses to its new name. False for any other
  // key.
  bool follow_table(const Key& from, const Key& to, bool copies) {
    if (!lost_days_.contains(from) || lost_.contains(from)) return false;
    Days days = lost_days_.at(from);
    if (!copies) lost_days_.erase(from);
    lost_days_[to] = std::move(days);
    lost_.erase(to);
    return true;
  }

  // Follows the commands that empty a database, or move keys to another.
  void follow_databases(std::string_view name, int database, Argv words) {
    if (name == "flushall" || name == "flushdb") {
      relocate([&](const Key& key) {
        return name == "flushall" || key.first == database ? kGone : key.first;
      });
    } else if (name == "move") {
      const Key moved(database, words[1]);
      relocate([&](const Key& key) { return key == moved ? database_in(words[2]) : key.first; });
    } else if (name == "swapdb") {
      const int a = database_in(words[1]);
      const int b = database_in(words[2]);
      relocate([&](const Key& key) { return key.first == a ? b : key.first == b ? a : key.first; });
    }
  }

  void relocate(FunctionRef<int(const Key&)> new_database) {
    for (const Key& key : std::exchange(lost_, {})) {
      if (const int database = new_database(key); database != kGone)
        lost_.emplace(database, key.second);
    }
    for (auto& [key, days] : std::exchange(lost_days_, {})) {
      if (const int database = new_database(key); database != kGone)
        lost_days_[{database, key.second}] = std::move(days);
    }
  }

  Node& node_;
  Applier applier_;
  std::set<std::string> damaged_files_;
  std::set<Key> lost_;
  std::map<Key, Days> lost_days_;
};

}  // namespace

Result<bool> salvage_sealed_data(Folder& folder) {
  const std::vector<std::string> names = TRY(folder.list());
  Inspection inspection(folder);
  Salvage salvage(inspection);
  const Result<std::optional<uint64_t>> log_offset = salvage.load();
  if (!log_offset.ok()) {
    TRY(cut_damaged_log(folder, log_offset.status(), inspection.node().progress.damage));
    return salvage_sealed_data(folder);
  }
  if (!*log_offset) return false;
  TRY(forget_provenance(folder));
  TRY(inspection.save_whole(folder, **log_offset));
  salvage.report();
  for (const std::string& name : names) {
    if (!sealed::number_of(name)) continue;
    const bool is_damaged = salvage.damaged_files().contains(name);
    const std::string copy = unused_name(names, name + ".damaged");
    TRY(is_damaged ? folder.rename(name, copy) : folder.remove(name));
    if (is_damaged) fmt::print("Kept a copy: {}\n", copy);
  }
  TRY(folder.sync());
  return true;
}

}  // namespace roarkv::admin
