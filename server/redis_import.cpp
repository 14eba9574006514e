#include "server/redis_import.h"

#include <algorithm>

#include "core/base/messages.h"
#include "core/base/text.h"
#include "persistence/rdb/file_reader.h"
#include "protocol/words.h"
#include "server/config/config_file.h"
#include "server/replication/redis_stream.h"

namespace roarkv {
namespace {

using Names = std::vector<std::string>;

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

// Redis's log, in order, unless its snapshot was begun after that was last written.
Result<Names> choose_files(Folder& folder, const Settings& settings) {
  const Names present = TRY(folder.list());
  const auto has = [&](const std::string& name) {
    return std::ranges::binary_search(present, name);
  };
  Names log = has(settings.appenddirname) ? TRY(read_manifest(folder, settings)) : Names();
  if (log.empty() && has(settings.appendfilename)) log = {settings.appendfilename};
  if (!has(settings.dbfilename)) return log;
  if (log.empty()) return Names{settings.dbfilename};
  const bool dump_is_newer = rdb::time_of(TRY(folder.read(settings.dbfilename))->bytes()) >
                             TRY(folder.modified(log.back()));
  message::info("Passing over {}, which is older",
                dump_is_newer ? "Redis's log" : settings.dbfilename);
  return dump_is_newer ? Names{settings.dbfilename} : log;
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

}  // namespace

Result<bool> import_redis_files(Folder& folder, const Settings& settings, Keyspace& keyspace,
                                const RecoveryOptions& options) {
  const Names names = TRY(choose_files(folder, settings));
  for (const std::string& name : names)
    options.progress.total_bytes += TRY(folder.read(name))->bytes().size();
  for (const std::string& name : names) {
    message::info("Importing {}", quote(name));
    const std::unique_ptr<Contents> file = TRY(folder.read(name));
    const bool is_foreign = name == settings.dbfilename && !rdb::is_rdb(file->bytes());
    const Status status =
        is_foreign ? Error{"it is not an RDB file"}
                   : import_file(file->bytes(), &name == &names.back(), keyspace, options);
    if (!status.ok()) return fail("cannot import {}: {}", quote(name), status.message());
  }
  return !names.empty();
}

}  // namespace roarkv
