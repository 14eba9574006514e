#include "server/info.h"

#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "core/keyspace/db.h"
#include "server/node.h"
#include "server/version.h"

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
  Report(Node& node, Db& db) : node_(node), db_(db), settings_(node.config.get()) {}

  void server() {
    utsname system = {};
    uname(&system);
    const Time uptime = (db_.now() - node_.started) / 1000;
    field("redis_version", kRedisVersion);
    field("roarkv_version", version());
    field("redis_mode", "standalone");
    field("os", fmt::format("{} {} {}", system.sysname, system.release, system.machine));
    field("arch_bits", 8 * sizeof(void*));
    field("process_id", getpid());
    field("run_id", node_.run_id);
    field("tcp_port", settings_->port);
    field("server_time_usec", db_.now() * 1000);
    field("uptime_in_seconds", uptime);
    field("uptime_in_days", uptime / (Time{24} * 3600));
    field("threads", settings_->threads);
    field("config_file", settings_->config_file);
  }

  void clients() {
    field("connected_clients", node_.stats.clients.load());
    field("maxclients", settings_->maxclients);
    field("blocked_clients", node_.waiters.client_count());
  }

  void memory() {
    size_t dataset = 0;
    size_t tables = 0;
    for (int index = 0; index < db_.database_count(); ++index) {
      const Db::Totals totals = db_.totals(index);
      dataset += totals.entry_bytes;
      tables += totals.table_bytes;
    }
    size("used_memory", dataset + tables);
    size("used_memory_rss", resident_bytes());
    field("used_memory_dataset", dataset);
    field("used_memory_overhead", tables);
    size("maxmemory", 0);
    field("maxmemory_policy", "noeviction");
  }

  void persistence() {
    const Saver::Report saver = node_.saver.report();
    const bool loading = node_.loading;
    field("loading", loading);
    if (loading) loading_progress();
    field("rdb_changes_since_last_save", saver.unsaved_changes);
    field("rdb_bgsave_in_progress",
          saver.running == Purpose::kSave || saver.scheduled == Purpose::kSave);
    field("rdb_last_save_time", saver.last_save / 1000);
    field("rdb_last_bgsave_status", saver.last_succeeded ? "ok" : "err");
    field("rdb_last_bgsave_time_sec", saver.last_duration < 0 ? -1 : saver.last_duration / 1000);
    field("rdb_saves", saver.saves);
    field("aof_enabled", settings_->appendonly);
    field("aof_rewrite_in_progress", saver.running == Purpose::kCompaction);
    field("aof_rewrite_scheduled", saver.scheduled == Purpose::kCompaction);
    field("aof_rewrites", saver.compactions);
    field("aof_last_bgrewrite_status", saver.last_succeeded ? "ok" : "err");
    field("aof_last_write_status", node_.log.failed() ? "err" : "ok");
    field("aof_current_size", saver.snapshot_bytes + saver.log_bytes);
    field("aof_base_size", saver.snapshot_bytes);
  }

  void stats() {
    const Stats& stats = node_.stats;
    field("total_connections_received", stats.accepted_connections.get());
    field("rejected_connections", stats.rejected_connections.get());
    field("total_commands_processed", stats.total(&ThreadStats::commands));
    field("total_error_replies", stats.total(&ThreadStats::errors));
    field("total_net_input_bytes", stats.total(&ThreadStats::bytes_in));
    field("total_net_output_bytes", stats.total(&ThreadStats::bytes_out));
    field("expired_keys", stats.total(&ThreadStats::expired_keys));
    field("expired_subkeys", stats.total(&ThreadStats::expired_members));
    field("keyspace_hits", stats.total(&ThreadStats::hits));
    field("keyspace_misses", stats.total(&ThreadStats::misses));
    field("pubsub_channels", node_.pubsub.subscribers(ChannelKind::kChannel).names(0).size());
    field("pubsub_patterns", node_.pubsub.subscribers(ChannelKind::kPattern).names(0).size());
    field("pubsubshard_channels", node_.pubsub.subscribers(ChannelKind::kShard).names(0).size());
  }

  void replication() {
    field("role", "master");
    field("connected_slaves", 0);
    field("master_repl_offset", node_.log.appended());
  }

  void cpu() {
    rusage usage = {};
    getrusage(RUSAGE_SELF, &usage);
    field("used_cpu_sys", fmt::format("{}.{:06}", usage.ru_stime.tv_sec, usage.ru_stime.tv_usec));
    field("used_cpu_user", fmt::format("{}.{:06}", usage.ru_utime.tv_sec, usage.ru_utime.tv_usec));
  }

  void cluster() { field("cluster_enabled", false); }

  void keyspace() {
    for (int index = 0; index < db_.database_count(); ++index) {
      const Db::Totals totals = db_.totals(index);
      if (totals.keys == 0) continue;
      field(fmt::format("db{}", index),
            fmt::format("keys={},expires={},avg_ttl=0", totals.keys, totals.with_deadline));
    }
  }

  void begin_section(std::string_view title) {
    text_ += fmt::format("{}# {}\r\n", text_.empty() ? "" : "\r\n", title);
  }
  std::string finish() { return std::move(text_); }

 private:
  void loading_progress() {
    const uint64_t total = node_.progress.total_bytes;
    const uint64_t loaded = node_.progress.loaded_bytes;
    const double share = static_cast<double>(loaded + 1) / static_cast<double>(total + 1);
    const double seconds = static_cast<double>(db_.now() - node_.started) / 1000;
    field("loading_start_time", node_.started / 1000);
    field("loading_total_bytes", total);
    field("loading_loaded_bytes", loaded);
    field("loading_loaded_perc", fmt::format("{:.2f}", 100 * share));
    field("loading_eta_seconds", loaded == 0 ? 1 : static_cast<int64_t>(seconds / share - seconds));
  }

  void field(std::string_view name, std::integral auto value) {
    field(name, IntegerText(+value).view());
  }
  void field(std::string_view name, std::string_view value) {
    const bool one_line = value.find_first_of("\r\n") == std::string_view::npos;
    text_ += fmt::format("{}:{}\r\n", name, one_line ? std::string(value) : quote(value));
  }
  void size(std::string_view name, size_t bytes) {
    field(name, bytes);
    field(fmt::format("{}_human", name), human_size(bytes));
  }

  Node& node_;
  Db& db_;
  const std::shared_ptr<const Settings> settings_;
  std::string text_;
};

struct Section {
  std::string_view title;
  void (Report::*write)();
};

constexpr Section kSections[] = {
    {"Server", &Report::server},     {"Clients", &Report::clients},
    {"Memory", &Report::memory},     {"Persistence", &Report::persistence},
    {"Stats", &Report::stats},       {"Replication", &Report::replication},
    {"CPU", &Report::cpu},           {"Cluster", &Report::cluster},
    {"Keyspace", &Report::keyspace},
};

}  // namespace

std::string describe_node(Node& node, Db& db, std::span<const std::string_view> sections) {
  const auto named = [&](std::string_view name) {
    return std::ranges::any_of(
        sections, [&](std::string_view word) { return equals_ignoring_case(word, name); });
  };
  const bool all = sections.empty() || named("default") || named("all") || named("everything");
  Report report(node, db);
  for (const Section& section : kSections) {
    if (!all && !named(section.title)) continue;
    report.begin_section(section.title);
    (report.*section.write)();
  }
  return report.finish();
}

}  // namespace roarkv
