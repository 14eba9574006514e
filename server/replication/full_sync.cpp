#include "server/replication/full_sync.h"

#include <future>

#include "core/base/messages.h"
#include "persistence/data_files.h"
#include "persistence/rdb/file_reader.h"
#include "persistence/sealed/store.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"
#include "persistence/whole_file.h"
#include "server/scripting/libraries.h"

namespace roarkv {
namespace {

using namespace std::chrono_literals;

constexpr Error kUnwanted{"it is no longer wanted"};

// Returns the file's name. Only the latest few are kept.
Result<std::string> keep_snapshot(Folder& folder, std::string_view snapshot, Time now) {
  constexpr size_t kMostKept = 3;
  std::vector<std::string> older = TRY(folder.list());
  std::erase_if(older, [&](const std::string& name) { return !name.starts_with(kReplacedPrefix); });
  std::string name = fmt::format("{}{}.roarkv", kReplacedPrefix, now);
  TRY(write_whole_file(folder, name, snapshot));
  for (size_t oldest = 0; oldest + kMostKept <= older.size(); ++oldest) {
    TRY(folder.remove(older[oldest]));
    message::warn("Removed {}, since only the latest {} are kept", older[oldest], kMostKept);
  }
  return name;
}

}  // namespace

bool holds_data(const Keyspace& keyspace, const Libraries& libraries, Locks& locks) {
  locks.want_everything();
  const std::lock_guard gate(locks);
  return keyspace.key_count() != 0 || libraries.library_count() != 0;
}

FullSync::FullSync(const Target& target, PeerClient& peer, FunctionRef<bool()> wanted, Plan plan)
    : context_(target.context),
      folder_(target.folder),
      libraries_(target.libraries),
      applier_(target.applier),
      peer_(peer),
      wanted_(wanted),
      plan_(std::move(plan)) {}

Status FullSync::run() {
  const std::string name = fmt::format("{}.incoming", kDownload);
  const auto receive = [&]() -> Result<std::unique_ptr<Contents>> {
    TRY(download(*TRY(folder_.create(name))));
    return folder_.read(name);
  };
  Result<std::unique_ptr<Contents>> received = receive();
  std::ignore = folder_.remove(name);
  const std::unique_ptr<Contents> file = TRY(std::move(received));

  // Redis drops a replica that is silent for repl-timeout, so empty lines are sent as keep-alives
  // while loading. If the link fails meanwhile, the load still finishes.
  std::future<Status> loading = std::async(std::launch::async, [&] { return load(file->bytes()); });
  while (loading.wait_for(100ms) == std::future_status::timeout) {
    progress_.cancelled = !wanted_();
    peer_.output.append("\n");
    std::ignore = peer_.flush();
  }
  return loading.get();
}

// The file has a size, or else ends with a mark that is given in its place.
Status FullSync::download(File& file) {
  constexpr std::string_view kMarked = "$EOF:";
  const std::string header = TRY(peer_.read_line());
  const std::string mark = header.starts_with(kMarked) ? header.substr(kMarked.size()) : "";
  const std::optional<uint64_t> size = !mark.empty() ? UINT64_MAX
                                       : header.starts_with('$')
                                           ? parse_decimal<uint64_t>(header.substr(1))
                                           : std::nullopt;
  if (!size) return fail("the primary says {}", quote(header));
  Buffer& input = peer_.input;
  for (uint64_t written = 0;;) {
    const size_t found = mark.empty() ? std::string_view::npos : input.view().find(mark);
    const size_t certain = found != std::string_view::npos
                               ? found
                               : input.size() - std::min(input.size(), mark.size());
    const std::string_view piece = input.view().substr(0, std::min(certain, *size - written));
    TRY(file.write_at(written, piece));
    written += piece.size();
    input.consume(piece.size() + (found != std::string_view::npos ? mark.size() : 0));
    if (written == size || found != std::string_view::npos) return {};
    TRY(peer_.receive());
  }
}

Status FullSync::load(std::string_view file) {
  const std::shared_ptr<const Settings> settings = context_.config.get();
  const auto fresh =
      std::make_unique<Keyspace>(context_.keyspace.database_count(), settings->cluster_enabled);
  {
    const std::lock_guard inside_gate(applier_.locks());
    fresh->access_meter().copy(context_.keyspace.access_meter());
  }
  std::vector<std::string> libraries;
  const auto keep_library = [&](int /*database*/, Argv load) {
    libraries.emplace_back(load.back());
    return Status();
  };
  const RecoveryOptions options{*settings, static_cast<size_t>(settings->threads), keep_library,
                                progress_, context_.sealing.options_for_loading()};
  const Status loaded = plan_.is_rdb ? rdb::load_file(file, *fresh, options).status()
                                     : load_snapshot(file, *fresh, options);
  if (!wanted_()) return kUnwanted;
  if (!loaded.ok()) return fail_as(kFatal, "cannot load the primary's data: {}", loaded.message());
  if (plan_.divergence != Divergence::kNone &&
      holds_data(context_.keyspace, libraries_, applier_.locks()))
    TRY(set_old_data_aside(*fresh));

  applier_.locks().want_everything();
  const std::lock_guard gate(applier_.locks());
  if (!wanted_()) return kUnwanted;
  const Status compiled = libraries_.load(libraries, Libraries::Policy::kFlush, false).status();
  if (!compiled.ok())
    return fail_as(kFatal, "cannot load the primary's functions: {}", quote(compiled.message()));
  // Serving a blocked pop from the new data would be a local write that nothing has noted.
  if (!settings->replica_read_only) context_.blocked.release_all();
  applier_.adopt(*fresh);
  if (context_.journal.log.enabled()) context_.saver.restart_log(Journal::Gap::kFullSync);
  context_.journal.provenance.adopt(plan_.lineage, plan_.offset, plan_.has_local_writes);
  return {};
}

Status FullSync::set_old_data_aside(const Keyspace& fresh) {
  // A Redis primary sends no lineage to compare. But if it is empty, it has most likely lost its
  // data.
  if (fresh.key_count() == 0 && !plan_.may_discard_data) {
    return Error{
        "the primary has come back empty, so this replica keeps its data. REPLICAOF overrules that",
        kFatal};
  }
  const auto kept = std::make_shared<std::promise<Result<std::string>>>();
  context_.saver.copy(
      [kept, &folder = folder_, &clock = context_.clock](const Saver::Outcome& copy) {
        kept->set_value(copy.ok() ? keep_snapshot(folder, copy->file->bytes(), clock.now())
                                  : copy.status().copy());
      });
  std::future<Result<std::string>> outcome = kept->get_future();
  while (outcome.wait_for(50ms) == std::future_status::timeout) {
    if (!wanted_()) return kUnwanted;
  }
  const Result<std::string> name = outcome.get();
  if (!name.ok() && context_.sealing.store().report().unsound_files != 0)
    return fail_as(kFatal, "cannot set this node's data aside before `roarkv-admin repair`: {}",
                   name.status().message());
  if (!name.ok()) return fail("cannot set this node's data aside: {}", name.status().message());
  message::warn("The primary may lack some of this node's data, which is set aside in {}", *name);
  return {};
}

}  // namespace roarkv
