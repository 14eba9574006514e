#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <functional>

#include "core/base/counted.h"
#include "core/base/text.h"
#include "persistence/data_files.h"
#include "persistence/snapshot_format.h"
#include "server/config/settings.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {
namespace {

namespace fs = std::filesystem;
using Names = std::vector<std::string>;

// A folder inside the data folder, in which the new snapshot is prepared.
class Workspace {
 public:
  explicit Workspace(const fs::path& data) : path_(data / "restore-workspace") {
    fs::remove_all(path_);
  }
  ~Workspace() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  fs::path snapshot() const { return path_ / snapshot_name(0); }

  // Loads the source, which proves it sound, and saves it. Returns the number of keys.
  Result<uint64_t> prepare(const fs::path& source) const {
    const std::unique_ptr<Folder> folder = TRY(open_folder(path_));
    if (fs::is_directory(source)) return save_copy(*TRY(open_folder(source)), *folder);
    // A link makes a single file look like the only one of a data folder.
    const bool is_snapshot = TRY(folder->read(source))->bytes().starts_with(kSnapshotMagic);
    fs::create_symlink(source, is_snapshot ? snapshot() : path_ / Settings().dbfilename);
    return save_copy(*folder, *folder);
  }

 private:
  const fs::path path_;
};

// The files that a server would load, or that would keep it from starting. The source, if it is
// among them, comes last.
Names files_to_replace(Names names, const fs::path& data, const fs::path& source) {
  const Settings usual;
  const auto is_source = [&](const std::string& name) {
    return data / name == source && !fs::is_directory(source);
  };
  std::erase_if(names, [&](const std::string& name) {
    const bool is_of_redis =
        name == usual.dbfilename || name == usual.appenddirname || name == usual.appendfilename;
    return name == kUnfinishedRestore || !(is_data_file(name) || is_of_redis || is_source(name));
  });
  std::ranges::stable_partition(names, std::not_fn(is_source));
  return names;
}

// An interrupted restore goes on with the folder that it began, so the old files stay together.
std::string folder_for_replaced(const Names& names) {
  constexpr std::string_view kPrefix = "before-restore-";
  uint64_t last = 0;
  for (const std::string_view name : names) {
    if (name.starts_with(kPrefix))
      last = std::max<uint64_t>(last,
                                parse_decimal<uint32_t>(name.substr(kPrefix.size())).value_or(0));
  }
  const bool resumes = last != 0 && std::ranges::binary_search(names, kUnfinishedRestore);
  return fmt::format("{}{}", kPrefix, resumes ? last : last + 1);
}

// A file that root restores must be readable by the server, whose user owns the data folder.
Status give_to_owner_of(const fs::path& data, const fs::path& file) {
  struct stat owner = {};
  if (geteuid() != 0 ||
      (stat(data.c_str(), &owner) == 0 && chown(file.c_str(), owner.st_uid, owner.st_gid) == 0))
    return {};
  return fail("cannot give the snapshot to the data folder's owner: {}",
              std::generic_category().message(errno));
}

}  // namespace

Status restore(const std::string& source_path, const std::string& path) {
  const std::unique_ptr<Folder> folder = TRY(open_folder(path));
  const fs::path data = fs::canonical(path);
  const fs::path source = fs::canonical(source_path);
  if (source == data) return Error{"a folder cannot be restored from itself"};
  const Workspace workspace(data);
  const Result<uint64_t> keys = workspace.prepare(source);
  if (!keys.ok()) return fail("cannot restore {}: {}", quote(source_path), keys.status().message());
  TRY(give_to_owner_of(data, workspace.snapshot()));

  const Names names = TRY(folder->list());
  const Names replaced = files_to_replace(names, data, source);
  const fs::path aside = data / folder_for_replaced(names);
  const std::unique_ptr<Folder> aside_folder = replaced.empty() ? nullptr : TRY(open_folder(aside));

  // From here until the last rename, a server refuses to start on the folder.
  TRY(folder->rename(workspace.snapshot(), kUnfinishedRestore));
  TRY(folder->sync());
  for (const std::string& name : replaced) TRY(folder->rename(name, aside / name));
  if (aside_folder != nullptr) TRY(aside_folder->sync());
  TRY(folder->sync());
  TRY(folder->rename(kUnfinishedRestore, snapshot_name(0)));
  TRY(folder->sync());

  fmt::print("Restored {}.\n", counted(*keys, "key"));
  if (!replaced.empty())
    fmt::print("The files that they replace are in {}.\n", quote(aside.string()));
  return {};
}

}  // namespace roarkv::admin
