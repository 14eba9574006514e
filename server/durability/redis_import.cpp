#include "server/durability/redis_import.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "core/base/messages.h"
#include "core/base/text.h"
#include "core/keyspace/locks.h"
#include "persistence/data_files.h"
#include "persistence/file_header.h"
#include "persistence/fingerprint.h"
#include "persistence/rdb/file_reader.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_writer.h"
#include "protocol/words.h"
#include "server/config/config_file.h"
#include "server/durability/provenance.h"
#include "server/durability/redis_stream.h"

namespace roarkv {
namespace {

using Names = std::vector<std::string>;

// While this exists, the snapshot is known to have been made from the Redis files beside it.
constexpr const char* kImportMark = "import-unfinished.roarkv";

Result<bool> has(Folder& folder, const std::string& name) {
  return std::ranges::binary_search(TRY(folder.list()), name);
}

// Each line is pairs of words, such as `file NAME seq 1 type b`. Type h is history.
Result<Names> read_manifest(Folder& folder, const Settings& settings) {
  const std::string path =
      fmt::format("{}/{}.manifest", settings.appenddirname, settings.appendfilename);
  Names files;
  const Status read =
      for_each_line(TRY(folder.read(path))->bytes(), [&](std::string_view line) -> Status {
        if (line.empty() || line.starts_with('#')) return {};
        const Names words = split_words(line).value_or(Names());
        std::map<std::string_view, std::string> fields;
        for (size_t at = 1; at < words.size(); at += 2) fields[words[at - 1]] = words[at];
        if (fields["file"].empty() || fields["file"].find('/') != std::string::npos)
          return Error{"it names no file"};
        if (fields["type"] != "h")
          files.insert(fields["type"] == "b" ? files.begin() : files.end(),
                       settings.appenddirname + '/' + fields["file"]);
        return {};
      });
  if (!read.ok()) return fail("cannot import {}, {}", path, read.message());
  return files;
}

// Installers make the folder of the log beforehand, and Redis passes over an empty one.
bool is_empty_log_folder(const std::string& name, const Settings& settings) {
  std::error_code missing;
  return name == settings.appenddirname &&
         std::filesystem::is_empty(std::filesystem::path(settings.dir) / name, missing);
}

// The files of Redis's log, in order.
Result<Names> find_log(Folder& folder, const Settings& settings) {
  Names log;
  if (TRY(has(folder, settings.appenddirname)) &&
      !is_empty_log_folder(settings.appenddirname, settings))
    log = TRY(read_manifest(folder, settings));
  if (log.empty() && TRY(has(folder, settings.appendfilename))) log = {settings.appendfilename};
  return log;
}

// When roarkv's data last changed, if all of it was written by a release that imported Redis's
// files without renaming them.
Result<std::optional<Time>> time_of_early_data(Folder& folder) {
  std::optional<Time> latest;
  for (const std::string& name : TRY(folder.list())) {
    if (!segment_offset(name) && !snapshot_offset(name)) continue;
    const Result<FileHeader> header = FileHeader::decode(
        TRY(folder.read(name))->bytes(), segment_offset(name) ? kSegmentMagic : kSnapshotMagic);
    if (header.ok() && (header->flags & FileHeader::kImportsAreRenamed) != 0) return std::nullopt;
    latest = std::max(latest, std::optional(TRY(folder.modified(name))));
  }
  return latest;
}

// A Redis file beside roarkv's data must be one that an import has left.
Status check_leftover(Folder& folder, const Settings& settings, const std::string& name) {
  const std::optional<Time> own = TRY(time_of_early_data(folder));
  Time changed = 0;
  const bool is_folder = own && name == settings.appenddirname;
  for (const std::string& file : is_folder ? TRY(read_manifest(folder, settings)) : Names{name})
    changed = std::max(changed, TRY(folder.modified(file)));
  if (!own || changed > *own) {
    return fail(
        "the data folder holds both roarkv's data and {}, which came later. To replace the data "
        "with Redis's, run roarkv-admin restore; to keep it, move {} out of the folder",
        quote(name), quote(name));
  }
  message::warn("Passing over {}, which is older than roarkv's data", quote(name));
  return {};
}

Status import_file(std::string_view file, bool is_last, Keyspace& keyspace,
                   const RecoveryOptions& options) {
  const std::string_view log =
      rdb::is_rdb(file) ? TRY(rdb::load_file(file, keyspace, options)) : file;
  const auto replay = [&](std::span<const LoggedCommand> commands, size_t bytes) -> Status {
    for (const auto& [database, words] : commands) {
      if (const Status status = options.replay(database, words); !status.ok())
        return name_failure(words, status);
    }
    options.progress.loaded_bytes += bytes;
    return options.progress.cancelled ? kCancelled : Status();
  };
  const size_t unfinished = log.size() - TRY(RedisStream().read(log, replay));
  if (unfinished != 0 && !is_last) return Error{"it ends in the middle of a write"};
  if (unfinished != 0)
    message::warn("Leaving out {} bytes of an unfinished write at its end", unfinished);
  return {};
}

Status import_files(const Names& names, const ImportTarget& target, Keyspace& keyspace,
                    const RecoveryOptions& options) {
  Folder& folder = target.folder;
  for (const std::string& name : names)
    options.progress.total_bytes += TRY(folder.read(name))->bytes().size();
  for (const std::string& name : names) {
    message::info("Importing {}", quote(name));
    const std::unique_ptr<Contents> file = TRY(folder.read(name));
    const bool is_foreign = name == target.settings.dbfilename && !rdb::is_rdb(file->bytes());
    const Status status =
        is_foreign ? Error{"it is not an RDB file"}
                   : import_file(file->bytes(), &name == &names.back(), keyspace, options);
    if (!status.ok()) return fail("cannot import {}: {}", quote(name), status.message());
  }
  return {};
}

// What two sets of files must have in common to hold the same data.
using Summary = std::pair<uint64_t, std::set<std::string>>;

Result<Summary> summarize_dump(const ImportTarget& target, const RecoveryOptions& options) {
  const Settings& settings = target.settings;
  const auto scratch =
      std::make_unique<Keyspace>(target.keyspace.database_count(), settings.cluster_enabled);
  std::set<std::string> libraries;
  const auto keep_library = [&](int /*database*/, std::span<const std::string_view> load) {
    libraries.emplace(load.back());
    return Status();
  };
  TRY(import_files({settings.dbfilename}, target, *scratch,
                   {options.limits, options.threads, keep_library, options.progress}));
  return Summary{fingerprint(*scratch), std::move(libraries)};
}

Summary summarize(const ImportTarget& target) {
  const Names libraries = target.library_sources();
  return {fingerprint(target.keyspace), {libraries.begin(), libraries.end()}};
}

}  // namespace

Result<Names> find_redis_files(Folder& folder, const Settings& settings) {
  Names names = TRY(folder.list());
  std::erase_if(names, [&](const std::string& name) {
    return (name != settings.dbfilename && name != settings.appenddirname &&
            name != settings.appendfilename) ||
           is_empty_log_folder(name, settings);
  });
  if (TRY(has(folder, kImportMark))) {
    if (names.empty()) TRY(folder.remove(kImportMark));
  } else if (!names.empty() && TRY(holds_data(folder))) {
    for (const std::string& name : names) TRY(check_leftover(folder, settings, name));
  }
  return names;
}

Status import_redis_files(const ImportTarget& target, const RecoveryOptions& options) {
  const Settings& settings = target.settings;
  const std::string& dump = settings.dbfilename;
  const bool has_dump = TRY(has(target.folder, dump));
  const bool log_is_off = settings.appendonly_was_set && !settings.appendonly;
  const Names log = has_dump && log_is_off ? Names() : TRY(find_log(target.folder, settings));
  if (log_is_off && !log.empty()) {
    return fail(
        "the data folder has Redis's log and no {}, but appendonly is no. To import the log, start "
        "once with --appendonly yes; to start empty, move it out of the folder",
        quote(dump));
  }
  const bool must_agree = has_dump && !log.empty() && !settings.appendonly_was_set;
  const Summary of_dump = must_agree ? TRY(summarize_dump(target, options)) : Summary();
  TRY(import_files(has_dump && log.empty() ? Names{dump} : log, target, target.keyspace, options));
  if (must_agree && of_dump != summarize(target)) {
    return fail(
        "Redis's log and {} hold different data. Start once with --appendonly yes to import the "
        "log, or with --appendonly no to import the dump, as Redis was set",
        quote(dump));
  }
  return forget_provenance(target.folder);
}

Result<uint64_t> save_import(const ImportTarget& target) {
  TRY(create_mark(target.folder, kImportMark));
  Locks locks(target.keyspace);
  locks.want_everything();
  std::unique_lock gate(locks);
  SnapshotWriter writer(target.folder, target.keyspace, 0, target.library_sources());
  gate.unlock();
  return writer.write();
}

Status rename_redis_files(Folder& folder, Names& names) {
  if (names.empty()) return {};
  for (; !names.empty(); names.pop_back()) {
    if (!TRY(has(folder, names.back()))) continue;
    const std::string kept = unused_name(TRY(folder.list()), names.back() + ".original");
    TRY(folder.rename(names.back(), kept));
    message::info("Renamed {} to {}", quote(names.back()), quote(kept));
  }
  TRY(folder.sync());
  if (TRY(has(folder, kImportMark))) TRY(folder.remove(kImportMark));
  return folder.sync();
}

}  // namespace roarkv
