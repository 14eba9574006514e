#include "server/monitoring/info.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "core/keyspace/db.h"
#include "persistence/sealed/store.h"
#include "server/base/allocator.h"
#include "server/base/version.h"
#include "server/cluster/cluster.h"
#include "server/config/directives.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

using Purpose = Saver::Purpose;

std::string human_size(size_t bytes) {
  if (bytes < 1024) return fmt::format("{}B", bytes);
  const int power = (std::bit_width(bytes) - 1) / 10;
  return fmt::format("{:.2f}{}",
                     static_cast<double>(bytes) / static_cast<double>(size_t{1} << 10 * power),
                     "BKMGTPE"[power]);
}

size_t resident_bytes() {
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

class Report {
 public:
  Report(Services& server, Db& db) : server_(server), db_(db), settings_(server.config.get()) {}

  void server() {
    utsname system = {};
    uname(&system);
    const Time uptime = (db_.now() - server_.started) / 1000;
    field("redis_version", kRedisVersion);
    field("roarkv_version", version());
    field("redis_build_id", version());
    field("redis_mode", server_.mode());
    field("os", fmt::format("{} {} {}", system.sysname, system.release, system.machine));
    field("arch_bits", 8 * sizeof(void*));
    field("multiplexing_api", "epoll");
    field("process_id", getpid());
    field("run_id", server_.run_id);
    field("tcp_port", settings_->port);
    field("server_time_usec", db_.now() * 1000);
    field("uptime_in_seconds", uptime);
    field("uptime_in_days", uptime / (Time{24} * 3600));
    field("threads", settings_->threads);
    field("io_threads_active", settings_->threads > 1);
    field("executable", std::filesystem::read_symlink("/proc/self/exe").string());
    field("config_file", settings_->config_file);
  }

  void clients() {
    field("connected_clients", server_.stats.clients.load());
    field("maxclients", settings_->maxclients);
    field("blocked_clients", server_.blocked.client_count());
    field("tracking_clients", server_.tracking.client_count());
    const std::vector<Clients::Listing> all = server_.clients.list();
    field("pubsub_clients",
          std::ranges::count_if(all, [](const auto& client) { return client.profile.is('P'); }));
    field("watching_clients", std::ranges::count_if(all, [](const auto& client) {
            return client.profile.watches != 0;
          }));
    int64_t most_input = 0;
    int64_t most_output = 0;
    for (const Clients::Listing& client : all) {
      most_input = std::max(most_input, client.profile.input_bytes);
      most_output = std::max(most_output, client.profile.output_bytes);
    }
    field("client_recent_max_input_buffer", most_input);
    field("client_recent_max_output_buffer", most_output);
    field("total_watched_keys", count_keys(server_.watchers));
    field("total_blocking_keys", count_keys(server_.blocked.by_key()));
    field("total_blocking_keys_on_nokey", count_keys(server_.blocked.for_removal()));
  }

  void memory() {
    const MemoryUse use = MemoryUse::of(server_, db_);
    size("used_memory", use.total());
    size("used_memory_rss", use.resident);
    size("used_memory_peak", use.peak);
    percentage("used_memory_peak_perc", use.total(), use.peak);
    field("used_memory_overhead", use.total() - use.dataset);
    field("used_memory_dataset", use.dataset);
    percentage("used_memory_dataset_perc", use.dataset, use.total());
    size("total_system_memory", sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    size("used_memory_lua", use.scripts);
    size("used_memory_vm_total", use.scripts);
    size("used_memory_scripts", use.script_sources);
    field("number_of_cached_scripts", server_.scripts.size());
    field("number_of_functions", server_.libraries.function_count());
    field("number_of_libraries", server_.libraries.library_count());
    size("maxmemory", settings_->maxmemory);
    field("maxmemory_policy", find_directive("maxmemory-policy")->format(*settings_));
    decimal("mem_fragmentation_ratio",
            static_cast<double>(use.resident) / static_cast<double>(use.total()));
    field("mem_fragmentation_bytes", use.resident - use.total());
    field("mem_not_counted_for_evict", use.total() - use.dataset - use.tables);
    const Feed::Report feed = server_.journal.feed.report();
    field("mem_replication_backlog",
          std::min<uint64_t>(feed.end.offset - feed.start, settings_->repl_backlog_size));
    field("mem_clients_slaves", use.replicas);
    field("mem_clients_normal", use.clients - use.replicas);
    field("mem_long_commands", use.long_commands);
    field("mem_pinned_values", use.pinned);
    field("mem_snapshot_pending", use.unsaved);
    field("mem_lazyfree_pending", use.unfreed);
    field("lazyfree_pending_objects", server_.keyspace.reclaimer().pending_values());
    size("work_memory", settings_->work_memory_limit());
    allocator_use(use.resident);
  }

  void persistence() {
    const Saver::Report saver = server_.saver.report();
    const bool loading = server_.role.is_loading;
    field("loading", loading);
    if (loading) loading_progress();
    field("rdb_changes_since_last_save", saver.unsaved_changes);
    field("rdb_bgsave_in_progress",
          saver.running == Purpose::kSave || saver.scheduled == Purpose::kSave);
    field("rdb_last_save_time", saver.last_save / 1000);
    field("rdb_last_bgsave_status", saver.last_succeeded ? "ok" : "err");
    field("rdb_last_bgsave_time_sec", saver.last_duration < 0 ? -1 : saver.last_duration / 1000);
    field("rdb_current_bgsave_time_sec",
          saver.running == Purpose::kSave ? seconds_since(saver.started) : -1);
    field("rdb_saves", saver.saves);
    field("aof_enabled", settings_->appendonly);
    field("aof_rewrite_in_progress", saver.running == Purpose::kCompaction);
    field("aof_rewrite_scheduled", saver.scheduled == Purpose::kCompaction);
    field("aof_last_rewrite_time_sec",
          saver.last_compaction_duration < 0 ? -1 : saver.last_compaction_duration / 1000);
    field("aof_current_rewrite_time_sec",
          saver.running == Purpose::kCompaction ? seconds_since(saver.started) : -1);
    field("aof_rewrites", saver.compactions);
    field("aof_last_bgrewrite_status", saver.last_succeeded ? "ok" : "err");
    field("aof_last_write_status", server_.journal.log.failed() ? "err" : "ok");
    field("aof_current_size", saver.snapshot_bytes + saver.log_bytes);
    field("aof_base_size", saver.snapshot_bytes);
    const sealed::Store::Report sealed = server_.sealing.store().report();
    field("sealed_bytes", sealed.used_bytes);
    field("sealed_files", sealed.files);
    field("sealed_file_bytes", sealed.file_bytes);
    field("sealed_unsound_files", sealed.unsound_files);
    field("sealing_passes", server_.sealing.passes());
    field("sealing_last_status", server_.sealing.is_failing() ? "err" : "ok");
    field("sealed_disk_waits", server_.stats.total(&ThreadStats::disk_waits));
  }

  void stats() {
    const Stats& stats = server_.stats;
    const Stats::Rates rates = stats.rates();
    int64_t errors = 0;
    for (const auto& [code, count] : stats.errors()) errors += count;
    field("total_connections_received", stats.total(&ThreadStats::accepted_connections));
    field("rejected_connections", stats.total(&ThreadStats::rejected_connections));
    field("total_commands_processed", stats.total(&ThreadStats::commands));
    field("instantaneous_ops_per_sec", static_cast<int64_t>(rates.commands));
    decimal("instantaneous_input_kbps", rates.bytes_in / 1024);
    decimal("instantaneous_output_kbps", rates.bytes_out / 1024);
    field("long_commands_running", server_.scheduler.running());
    field("total_long_commands", stats.total(&ThreadStats::long_commands));
    field("total_long_command_restarts", stats.total(&ThreadStats::long_command_restarts));
    field("total_error_replies", errors);
    field("total_net_input_bytes", stats.total(&ThreadStats::bytes_in));
    field("total_net_output_bytes", stats.total(&ThreadStats::bytes_out));
    field("total_reads_processed", stats.total(&ThreadStats::reads));
    field("total_writes_processed", stats.total(&ThreadStats::writes));
    field("sync_full", stats.total(&ThreadStats::full_syncs));
    field("sync_partial_ok", stats.total(&ThreadStats::partial_syncs));
    field("sync_partial_err", stats.total(&ThreadStats::refused_partial_syncs));
    field("expired_keys", stats.total(&ThreadStats::expired_keys));
    field("expired_subkeys", stats.total(&ThreadStats::expired_members));
    field("expired_time_cap_reached_count", stats.total(&ThreadStats::unfinished_expiry_steps));
    field("expire_cycle_cpu_milliseconds",
          stats.total(&ThreadStats::expiry_nanoseconds) / 1'000'000);
    field("evicted_scripts", stats.total(&ThreadStats::evicted_scripts));
    field("evicted_keys", stats.total(&ThreadStats::evicted_keys));
    field("evicted_clients", stats.total(&ThreadStats::evicted_clients));
    field("keyspace_hits", stats.total(&ThreadStats::hits));
    field("keyspace_misses", stats.total(&ThreadStats::misses));
    field("pubsub_channels", server_.pubsub.subscribers(ChannelKind::kChannel).names(0).size());
    field("pubsub_patterns", server_.pubsub.subscribers(ChannelKind::kPattern).names(0).size());
    field("pubsubshard_channels", server_.pubsub.subscribers(ChannelKind::kShard).names(0).size());
    field("tracking_total_keys", server_.tracking.key_count());
    field("tracking_total_items", server_.tracking.item_count());
    field("tracking_total_prefixes", server_.tracking.prefix_count());
    field("client_query_buffer_limit_disconnections",
          stats.total(&ThreadStats::input_limit_disconnections));
    field("client_output_buffer_limit_disconnections",
          stats.total(&ThreadStats::output_limit_disconnections));
    for (size_t reason = 0; const std::string_view name : {"cmd", "key", "channel", "auth"}) {
      field(fmt::format("acl_access_denied_{}", name), server_.denials.totals[reason++].load());
    }
  }

  void replication() {
    const Follower::Report link = server_.follower.report();
    const Feed::Report feed = server_.journal.feed.report();
    // Sentinel must not take a replica that is still loading for a primary.
    const std::optional<Endpoint>& primary =
        server_.role.is_loading ? settings_->replicaof : link.primary;
    field("role", primary ? "slave" : "master");
    if (primary) link_to(*primary, link, feed.end.offset);
    field("connected_slaves", feed.replicas.size());
    for (size_t index = 0; const Replica& replica : feed.replicas) {
      const std::string_view state = !replica.online          ? "send_bulk"
                                     : is_unrecorded(replica) ? "catching_up"
                                                              : "online";
      field(fmt::format("slave{}", index++),
            fmt::format("ip={},port={},state={},offset={},lag={},in_sync={:d}", replica.address,
                        replica.port, state, replica.held,
                        replica.online ? seconds_since(replica.heard) : 0, replica.in_sync));
    }
    field("master_failover_state", link.failover);
    field("master_replid", feed.end.id);
    field("master_replid2", feed.previous.id.empty() ? std::string(40, '0') : feed.previous.id);
    field("master_repl_offset", feed.end.offset);
    field("second_repl_offset",
          feed.previous.id.empty() ? -1 : static_cast<int64_t>(feed.previous.offset + 1));
    field("repl_backlog_active", server_.journal.feed.active());
    field("repl_backlog_size", settings_->repl_backlog_size);
    field("repl_backlog_first_byte_offset", feed.start + 1);
    field("repl_backlog_histlen", feed.end.offset - feed.start);
  }

  void cpu() {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    field("used_cpu_sys", fmt::format("{}.{:06}", usage.ru_stime.tv_sec, usage.ru_stime.tv_usec));
    field("used_cpu_user", fmt::format("{}.{:06}", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec));
  }

  void hot_keys() { field("hotkeys-tracking-active", server_.stats.hot_keys.is_active()); }

  void modules() {
    field("module", fmt::format("name=roaring,ver={},api=1,filters=0,usedby=[],using=[],options=[]",
                                kRoaringModuleVersion));
  }

  void command_stats() {
    server_.stats.for_each_command(server_.commands, [&](const KnownCommand& command,
                                                         const CommandStats& stats) {
      const int64_t calls = stats.calls();
      const int64_t microseconds = stats.duration.get() / 1000;
      field(fmt::format("cmdstat_{}", command.name),
            fmt::format("calls={},usec={},usec_per_call={:.2f},rejected_calls={},failed_calls={}",
                        calls, microseconds,
                        static_cast<double>(microseconds) /
                            static_cast<double>(std::max<int64_t>(calls, 1)),
                        stats.rejected.get(), stats.failed.get()));
    });
  }

  void error_stats() {
    for (const auto& [code, count] : server_.stats.errors())
      field("errorstat_" + code, fmt::format("count={}", count));
  }

  void latency_stats() {
    server_.stats.for_each_command(
        server_.commands, [&](const KnownCommand& command, const CommandStats& stats) {
          const auto at = [&](double percent) {
            return static_cast<double>(stats.percentile(percent)) / 1000;
          };
          if (stats.calls() != 0)
            field(fmt::format("latency_percentiles_usec_{}", command.name),
                  fmt::format("p50={:.3f},p99={:.3f},p99.9={:.3f}", at(50), at(99), at(99.9)));
        });
  }

  void cluster() { field("cluster_enabled", server_.cluster != nullptr); }

  void keyspace() {
    for (int index = 0; index < db_.database_count(); ++index) {
      const Db::Totals totals = db_.totals(index);
      if (totals.keys == 0) continue;
      field(fmt::format("db{}", index),
            fmt::format("keys={},expires={},avg_ttl={}", totals.keys, totals.with_deadline,
                        db_.typical_time_to_live(index)));
    }
  }

  std::vector<Figure> take_figures() { return std::exchange(figures_, {}); }

 private:
  bool is_unrecorded(const Replica& replica) const {
    return server_.cluster != nullptr && server_.cluster->is_unrecorded(replica);
  }

  size_t count_keys(const RegistryBase& registry) const {
    size_t count = 0;
    for (int index = 0; index < db_.database_count() && !registry.empty(); ++index)
      count += registry.names(index).size();
    return count;
  }

  void allocator_use(int64_t process_resident) {
    const allocator::Use heap = allocator::use();
    field("mem_allocator", allocator::name());
    if (heap.allocated == 0) return;
    field("allocator_allocated", heap.allocated);
    field("allocator_active", heap.active);
    field("allocator_resident", heap.resident);
    for (const auto& [name, whole, part] :
         {std::tuple("allocator_frag", heap.active, heap.allocated),
          {"allocator_rss", heap.resident, heap.active},
          {"rss_overhead", process_resident, heap.resident}}) {
      decimal(fmt::format("{}_ratio", name),
              static_cast<double>(whole) / static_cast<double>(part));
      field(fmt::format("{}_bytes", name), whole - part);
    }
  }

  Time seconds_since(Time moment) { return std::max<Time>(db_.now() - moment, 0) / 1000; }

  void link_to(const Endpoint& primary, const Follower::Report& link, uint64_t own_offset) {
    const bool up = link.state == Follower::State::kConnected;
    field("master_host", primary.host);
    field("master_port", primary.port);
    field("master_link_status", up ? "up" : "down");
    field("master_last_io_seconds_ago", up ? seconds_since(link.heard) : -1);
    field("master_sync_in_progress", link.state == Follower::State::kSync);
    field("slave_repl_offset", link.foreign_offset.value_or(own_offset));
    if (!up)
      field("master_link_down_since_seconds",
            link.down_since == 0 ? -1 : seconds_since(link.down_since));
    if (!link.error.empty()) field("master_link_error", link.error);
    field("slave_in_sync", server_.follower.is_caught_up());
    field("slave_priority", settings_->replica_priority);
    field("slave_read_only", settings_->replica_read_only || server_.cluster != nullptr);
    field("slave_has_local_writes", server_.journal.provenance.has_local_writes());
    field("replica_announced", settings_->replica_announced);
  }

  void loading_progress() {
    const uint64_t total = server_.progress.total_bytes;
    const uint64_t loaded = server_.progress.loaded_bytes;
    const double share = static_cast<double>(loaded + 1) / static_cast<double>(total + 1);
    const double seconds = static_cast<double>(db_.now() - server_.started) / 1000;
    field("loading_start_time", server_.started / 1000);
    field("loading_total_bytes", total);
    field("loading_loaded_bytes", loaded);
    decimal("loading_loaded_perc", 100 * share);
    field("loading_eta_seconds", loaded == 0 ? 1 : static_cast<int64_t>(seconds / share - seconds));
  }

  void field(std::string_view name, std::integral auto value) {
    field(name, IntegerText(+value).view());
  }
  void field(std::string_view name, std::string_view value) {
    const bool one_line = value.find_first_of("\r\n") == std::string_view::npos;
    figures_.push_back({std::string(name), one_line ? std::string(value) : quote(value)});
  }
  void decimal(std::string_view name, double value) { field(name, fmt::format("{:.2f}", value)); }
  void percentage(std::string_view name, int64_t part, int64_t whole) {
    field(name,
          fmt::format("{:.2f}%", 100 * static_cast<double>(part) / static_cast<double>(whole)));
  }
  void size(std::string_view name, size_t bytes) {
    field(name, bytes);
    field(fmt::format("{}_human", name), human_size(bytes));
  }

  Services& server_;
  Db& db_;
  const std::shared_ptr<const Settings> settings_;
  std::vector<Figure> figures_;
};

struct Section {
  std::string_view title;
  void (Report::*write)();
  bool usual = true;
};

constexpr Section kSections[] = {
    {"Server", &Report::server},
    {"Clients", &Report::clients},
    {"Memory", &Report::memory},
    {"Persistence", &Report::persistence},
    {"Stats", &Report::stats},
    {"Replication", &Report::replication},
    {"CPU", &Report::cpu},
    {"Hotkeys", &Report::hot_keys},
    {"Modules", &Report::modules},
    {"Commandstats", &Report::command_stats, false},
    {"Errorstats", &Report::error_stats},
    {"Latencystats", &Report::latency_stats, false},
    {"Cluster", &Report::cluster},
    {"Keyspace", &Report::keyspace},
};

}  // namespace

MemoryUse MemoryUse::of(Services& server, Db& db) {
  MemoryUse use{.scripts = server.interpreter.memory_usage(),
                .script_sources = static_cast<int64_t>(server.scripts.source_bytes()),
                .long_commands = server.scheduler.memory().bytes_at_work(),
                .pinned = server.keyspace.orphan_bytes(),
                .unsaved = static_cast<int64_t>(server.saver.pending_bytes()),
                .unfreed = server.keyspace.reclaimer().pending_bytes(),
                .resident = static_cast<int64_t>(resident_bytes())};
  for (int index = 0; index < db.database_count(); ++index) {
    const Db::Totals totals = db.totals(index);
    use.dataset += static_cast<int64_t>(totals.entry_bytes);
    use.tables += static_cast<int64_t>(totals.table_bytes);
  }
  for (const Clients::Listing& client : server.clients.list()) {
    use.clients += client.profile.memory_usage();
    if (client.profile.is('S')) use.replicas += client.profile.memory_usage();
  }
  use.peak = server.stats.note_memory(use.total());
  return use;
}

std::vector<InfoSection> describe_server(Services& server, Db& db,
                                         std::span<const std::string_view> names) {
  const auto named = [&](std::string_view name) {
    return std::ranges::any_of(
        names, [&](std::string_view word) { return equals_ignoring_case(word, name); });
  };
  Report report(server, db);
  std::vector<InfoSection> sections;
  for (const auto& [title, write, usual] : kSections) {
    if (!named(title) && !named("all") && !named("everything") &&
        !(usual && (names.empty() || named("default"))))
      continue;
    (report.*write)();
    sections.push_back({title, report.take_figures()});
  }
  return sections;
}

}  // namespace roarkv
