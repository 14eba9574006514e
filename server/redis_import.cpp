#include "server/redis_import.h"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "core/base/text.h"
#include "persistence/rdb/file_reader.h"
#include "protocol/request_parser.h"
#include "protocol/words.h"
#include "server/config/config_file.h"

namespace roarkv {
namespace {

using Names = std::vector<std::string>;
using Argv = std::span<const std::string_view>;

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
  spdlog::info("Passing over {}, which is older",
               dump_is_newer ? "Redis's log" : settings.dbfilename);
  return dump_is_newer ? Names{settings.dbfilename} : log;
}

// Replays the commands of Redis's log. A transaction is applied only once its EXEC has been read.
class LogReplay {
 public:
  explicit LogReplay(const RecoveryOptions& options) : options_(options) {}

  // Returns how many bytes at the end are an unfinished write.
  Result<size_t> run(std::string_view log) {
    size_t applied = 0;
    for (size_t at = 0; at < log.size();) {
      if (options_.progress.cancelled) return kCancelled;
      const size_t size = TRY(read(log.substr(at)));
      if (size == 0) break;
      at += size;
      if (in_transaction_) continue;
      TRY(apply());
      options_.progress.loaded_bytes += at - std::exchange(applied, at);
    }
    return log.size() - applied;
  }

 private:
  // Takes a command or a comment, and returns its size, or 0 if it is cut short.
  Result<size_t> read(std::string_view rest) {
    if (rest.starts_with('#')) return rest.find('\n') + 1;
    const size_t first = words_.views.size();
    const auto [size, error] =
        rest.starts_with('*') ? RequestParser().parse(rest, {.argument_size = UINT32_MAX}, words_)
                              : RequestParser::Outcome{.error = "no command"};
    if (error != nullptr) return fail("it is damaged {} bytes before its end", rest.size());
    if (words_.views.size() == first) return size;
    const std::string_view name = words_.views[first];
    if (equals_ignoring_case(name, "multi") || equals_ignoring_case(name, "exec")) {
      in_transaction_ = equals_ignoring_case(name, "multi");
      words_.views.resize(first);
    } else {
      ends_.push_back(words_.views.size());
    }
    return size;
  }

  Status apply() {
    for (size_t first = 0; const size_t end : ends_) {
      const Argv command = Argv(words_.views).subspan(first, end - first);
      first = end;
      const std::string_view subject = command.size() > 1 ? command[1].substr(0, 200) : "";
      if (equals_ignoring_case(command[0], "select")) {
        database_ = parse_decimal<uint16_t>(subject).value_or(INT32_MAX);
      } else if (!equals_ignoring_case(command[0], "script")) {
        const Status status = options_.replay(database_, command);
        if (!status.ok())
          return fail("{} on the key {}: {}", quote(command[0].substr(0, 50)), quote(subject),
                      quote(status.message()));
      }
    }
    words_.clear();
    ends_.clear();
    return {};
  }

  const RecoveryOptions& options_;
  Arguments words_;
  std::vector<size_t> ends_;  // Of the commands among those words.
  bool in_transaction_ = false;
  int database_ = 0;
};

Status import_file(std::string_view file, bool is_last, Keyspace& keyspace,
                   const RecoveryOptions& options) {
  const size_t unfinished = TRY(LogReplay(options).run(
      rdb::is_rdb(file) ? TRY(rdb::load_file(file, keyspace, options)) : file));
  if (unfinished != 0 && !is_last) return Error{"it ends in the middle of a write"};
  if (unfinished != 0)
    spdlog::warn("Leaving out {} bytes of an unfinished write at its end", unfinished);
  return {};
}

}  // namespace

Result<bool> import_redis_files(Folder& folder, const Settings& settings, Keyspace& keyspace,
                                const RecoveryOptions& options) {
  const Names names = TRY(choose_files(folder, settings));
  for (const std::string& name : names)
    options.progress.total_bytes += TRY(folder.read(name))->bytes().size();
  for (const std::string& name : names) {
    spdlog::info("Importing {}", quote(name));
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
