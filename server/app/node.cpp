#include "server/app/node.h"

#include <future>

#include "core/base/messages.h"
#include "persistence/sealed/census.h"
#include "persistence/sealed/store.h"
#include "server/base/digest.h"
#include "server/cluster/slot_router.h"
#include "server/commands/families.h"
#include "server/config/logging.h"
#include "server/durability/redis_import.h"
#include "server/execution/replayer.h"

namespace roarkv {
namespace {

const CommandTable& command_table() {
  static const CommandTable kTable(all_families());
  return kTable;
}

}  // namespace

Node::Node(const Settings& settings, Folder& folder, const Clock& clock, Host& host)
    : config(settings),
      client_commands(command_table()),
      users(command_table()),
      sealing(folder, clock),
      keyspace(static_cast<int>(settings.databases), settings.cluster_enabled),
      blocked(command_table()),
      journal(folder, config, clock,
              {.on_progress = [this, &host] { host.on_progress(), journal.replica_waits.check(); },
               .on_proposal = settings.cluster_enabled ? [this] { cluster->wake(); }
                                                       : std::function<void()>()}),
      saver(folder, keyspace, journal, sealing, role, config, clock,
            {.library_sources = [this] { return libraries.sources(); },
             .count_changes = [this] { return stats.total(&ThreadStats::changes); },
             .on_progress = [&host] { host.on_progress(); }}),
      scheduler(settings.threads),
      services(make_services(folder, clock, host)),
      follower(services, folder, libraries) {
  if (settings.cluster_enabled)
    cluster = std::make_unique<Cluster>(services, folder, follower, libraries, settings);
  services.cluster = cluster.get();
  sealing.start(keyspace);
  apply_settings();
  tick();
}

Node::~Node() {
  if (cluster != nullptr) cluster->stop();
  journal.in_sync.stop();
  follower.stop();
  saver.stop();
  sealing.stop();
}

Services Node::make_services(Folder& folder, const Clock& clock, Host& host) {
  const auto make_router = [this] {
    return cluster != nullptr ? std::make_unique<SlotRouter>(*cluster) : nullptr;
  };
  const auto busy_error = [this] {
    const std::optional<Interpreter::Runaway> runaway = interpreter.runaway();
    return Interpreter::busy(runaway && runaway->is_function);
  };
  return {{clock,       command_table(), client_commands, config,    keyspace,
           stats,       users,           denials,         pause,     watchers,
           blocked,     pubsub,          tracking,        monitors,  role,
           journal,     sealing,         saver,           scheduler, eviction_ceiling,
           make_router, busy_error,      services},
          folder,
          host,
          clients,
          interpreter,
          scripts,
          libraries,
          follower,
          progress,
          clock.now(),
          random_hex(40),
          [this] { apply_settings(); }};
}

Status Node::rename_commands() {
  constexpr std::string_view kBetweenNodes[] = {"auth", "cluster", "psync", "replconf"};
  const std::shared_ptr<const Settings> settings = config.get();
  for (const auto& [from, to] : settings->renamings) {
    const Status renamed = cluster != nullptr && has_word(kBetweenNodes, from)
                               ? Error{"the nodes of a cluster send it to one another"}
                               : client_commands.rename(from, to);
    if (!renamed.ok()) return fail("rename-command {}: {}", quote(from), renamed.message());
  }
  return {};
}

Status Node::load() {
  const std::shared_ptr<const Settings> settings = config.get();
  Folder& folder = services.folder;
  Applier applier(services);
  const auto replay = [&](int database, Argv command) {
    return applier.replay({database, command});
  };
  SealingOptions with_sealed = sealing.options_for_loading();
  with_sealed.after_snapshot = [this] {
    return sealing.store().report().unsound_files != 0 ? sealed::check_sound(keyspace) : Status();
  };
  Replayer replayer(services, settings->threads);
  const RecoveryOptions options{
      *settings,   static_cast<size_t>(settings->threads),
      replay,      progress,
      with_sealed, [&](auto payloads) { return replayer.replay(payloads); }};
  imported_files = TRY(find_redis_files(folder, *settings));
  Recovered recovered = TRY(recover(folder, keyspace, options));
  const auto is_saved = [&] { return recovered.log_offset != 0 || recovered.snapshot_bytes != 0; };
  if (!is_saved() && !imported_files.empty()) {
    const ImportTarget target{folder, keyspace, *settings, [this] { return libraries.sources(); }};
    TRY(import_redis_files(target, options));
    // Without persistence, the files stay as they are and every start imports them, as Redis does.
    if (settings->persists()) recovered.snapshot_bytes = TRY(save_import(target));
  }
  if (is_saved()) TRY(rename_redis_files(folder, imported_files));
  journal.log.resume_at(recovered.log_offset);
  TRY(journal.provenance.load(settings->appendonly));
  if (settings->appendonly) journal.log.enable(false);
  saver.start(recovered, imported_files);
  TRY(take_role(applier.locks()));
  role.is_loading = false;
  journal.spill.start();
  follower.start(name());
  if (cluster != nullptr) cluster->start();
  return {};
}

std::string Node::name() const {
  return cluster != nullptr ? cluster->routes()->self : services.run_id;
}

Status Node::take_role(Locks& locks) {
  // The provenance file refers to the log, so the log must be on disk first.
  std::ignore = journal.log.sync();
  locks.want_everything();
  const std::lock_guard gate(locks);
  journal.provenance.start(cluster != nullptr);
  if (cluster != nullptr) {
    follower.follow_in_shard({}, std::nullopt);
  } else if (const std::optional<Endpoint> primary = config.get()->replicaof) {
    follower.follow_again(*primary);
  } else {
    // A copy of this folder could be started too, and the two must not use one history id.
    journal.provenance.lead(new_history_id());
  }
  return journal.in_sync.start();
}

void Node::tick() {
  const Time now = services.clock.now();
  keyspace.access_meter().set_time(now);
  pause.end_if_due(now);
  stats.hot_keys.stop_if_due(now);
  journal.replica_waits.check();
  if (cluster != nullptr) cluster->note_log_failure(journal.log.failed() || saver.fails_the_log());
}

void Node::apply_settings() {
  const Settings settings = *config.get();
  set_log_level(settings.loglevel);
  message::hide_user_data(settings.hide_user_data_from_log);
  // The history must stop promising a policy before the log stops keeping it.
  if (!role.is_loading) journal.provenance.refresh();
  journal.log.set_policy(settings.appendfsync);
  keyspace.access_meter().set_rules({counts_uses(settings.maxmemory_policy),
                                     static_cast<uint64_t>(settings.lfu_log_factor),
                                     static_cast<uint32_t>(settings.lfu_decay_time)});
  journal.feed.set_limits(
      {static_cast<uint64_t>(settings.repl_backlog_size),
       static_cast<uint64_t>(settings.client_output_buffer_limit[OutputLimit::kReplica].hard)});
  journal.in_sync.apply_settings();
  sealing.configure(settings.persists(), settings.maxmemory);
  if (role.is_loading) return;
  const bool is_over = settings.maxmemory != 0 && keyspace.memory_usage() > settings.maxmemory;
  eviction_ceiling = is_over ? keyspace.memory_usage() : 0;
  if (settings.appendonly != journal.log.enabled())
    settings.appendonly ? saver.restart_log(Journal::Gap::kLogWasOff) : journal.log.disable();
  if (!settings.persists()) saver.mark_files_outdated();
  journal.provenance.refresh();
}

void Node::keep_position() {
  const bool logged = journal.durability() != Durability::kInMemory && !journal.log.failed();
  if (!role.is_loading && (logged || saver.report().unsaved_changes == 0))
    journal.provenance.note_clean_stop();
}

Status Node::persist(std::optional<bool> save) {
  Status logged = journal.log.sync();
  if (role.is_loading) return logged;  // A script was abandoned halfway.
  sealing.store().look_for_changes();
  const bool due = (!config.get()->save.empty() && saver.report().unsaved_changes != 0) ||
                   (config.get()->persists() && sealing.store().report().files_to_rescue != 0);
  if (!save.value_or(due || journal.log_needs_snapshot() || !logged.ok())) return logged;

  // A snapshot holds everything, so it makes up for a log that has failed.
  const auto saved = std::make_shared<std::promise<Status>>();
  saver.cancel();
  saver.save([saved](const Saver::Outcome& outcome) { saved->set_value(outcome.status().copy()); });
  return saved->get_future().get();
}

void Node::close() {
  if (cluster != nullptr) cluster->stop();
  follower.stop();
  journal.in_sync.stop();
  journal.spill.stop();
  saver.stop();
  sealing.stop();
  journal.log.close();
}

}  // namespace roarkv
