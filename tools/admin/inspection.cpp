#include "tools/admin/inspection.h"

#include <filesystem>
#include <future>
#include <set>

#include "persistence/data_files.h"
#include "persistence/sealed/census.h"
#include "persistence/snapshot_writer.h"
#include "server/base/digest.h"
#include "server/base/machine.h"
#include "server/execution/executor.h"
#include "tools/admin/tasks.h"

namespace roarkv::admin {
namespace {

using namespace std::chrono_literals;

struct Nowhere final : File {
  Status write_at(uint64_t /*offset*/, std::string_view /*bytes*/) override { return {}; }
  Status truncate(uint64_t /*size*/) override { return {}; }
  Status sync() override { return {}; }
};

Settings widest_settings() {
  Settings settings;
  settings.databases = Settings::kMostDatabases;
  settings.save.clear();
  settings.appendonly = false;
  settings.loglevel = LogLevel::kWarning;
  return settings;
}

}  // namespace

// Ignores changes and reports success, so that recovery can run without modifying the folder. Only
// new sealed files are kept, elsewhere.
class Inspection::Overlay final : public Folder {
 public:
  explicit Overlay(Folder& real) : real_(real) {}
  ~Overlay() override {
    std::error_code ignored;
    if (scratch_ != nullptr) std::filesystem::remove_all(scratch_path_, ignored);
  }

  Result<std::vector<std::string>> list() override { return real_.list(); }
  Result<std::unique_ptr<Contents>> read(const std::string& name) override {
    return folder_of(name).read(name);
  }
  Result<Time> modified(const std::string& name) override { return real_.modified(name); }
  std::optional<uint64_t> revision(const std::string& name) override {
    return folder_of(name).revision(name);
  }
  Result<std::unique_ptr<File>> create(const std::string& name) override {
    if (!sealed::number_of(name)) return open(name);
    const std::lock_guard lock(mutex_);
    if (scratch_ == nullptr) {
      scratch_path_ = scratch_folder() / ("roarkv-" + random_hex(16));
      scratch_ = TRY(open_folder(scratch_path_));
    }
    created_.insert(name);
    return scratch_->create(name);
  }
  Result<std::unique_ptr<File>> open(const std::string& /*name*/) override {
    return std::make_unique<Nowhere>();
  }
  Status rename(const std::string& /*from*/, const std::string& /*to*/) override { return {}; }
  Status remove(const std::string& name) override {
    Folder& folder = folder_of(name);
    return &folder != &real_ ? folder.remove(name) : Status();
  }
  Status sync() override { return {}; }

 private:
  Folder& folder_of(const std::string& name) {
    const std::lock_guard lock(mutex_);
    return created_.contains(name) ? *scratch_ : real_;
  }

  Folder& real_;

  std::mutex mutex_;  // Guards all that follows.
  std::filesystem::path scratch_path_;
  std::unique_ptr<Folder> scratch_;
  std::set<std::string> created_;
};

Inspection::Inspection(Folder& folder)
    : folder_(std::make_unique<Overlay>(folder)),
      node_(
          std::make_unique<Node>(widest_settings(), *folder_, clock_, static_cast<Host&>(*this))) {
  node_->sealing.configure(true, 0);
}

Inspection::~Inspection() = default;

Status Inspection::load() {
  std::future<Status> loading = std::async(std::launch::async, [this] { return node_->load(); });
  while (loading.wait_for(200ms) == std::future_status::timeout)
    show_progress("Loading", node_->progress.loaded_bytes, node_->progress.total_bytes);
  return loading.get();
}

Status Inspection::load_own_data() {
  Settings settings = *node_->config.get();
  if (TRY(holds_data(*folder_)))
    settings.dbfilename = settings.appenddirname = settings.appendfilename = "";
  node_->config.replace(std::move(settings));
  return load();
}

Status Inspection::verify_sealed_files() {
  const std::vector<sealed::Store::Hold> files = node_->sealing.store().files();
  for (const sealed::Store::Hold& held : files) {
    sealed::Store::file_of(*held).verify();
    show_progress("Checking sealed files", &held - files.data() + 1, files.size());
  }
  return sealed::check_sound(node_->keyspace);
}

uint64_t Inspection::key_count() {
  Executor executor(node_->services);
  const std::lock_guard inside_gate(executor.locks());
  uint64_t keys = 0;
  for (int index = 0; index < node_->keyspace.database_count(); ++index)
    keys += executor.db().totals(index).keys;
  return keys;
}

Status Inspection::save_whole(Folder& target, uint64_t log_offset) {
  Locks locks(node_->keyspace);
  locks.want_everything();
  std::unique_lock gate(locks);
  SnapshotWriter writer(target, node_->keyspace, log_offset, node_->libraries.sources());
  gate.unlock();
  return writer.write().status();
}

}  // namespace roarkv::admin
