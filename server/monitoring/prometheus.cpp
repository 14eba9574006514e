#include "server/monitoring/prometheus.h"

#include <fmt/core.h>

#include "core/base/text.h"

namespace roarkv {
namespace {

// A metric is one figure; or, with a label, one part of each figure that starts with `source`.
struct Metric {
  std::string_view name;  // A counter's ends in _total.
  std::string_view source;
  std::string_view help;
  std::string_view label = {};
  std::string_view part = {};
  double unit = 1;
};

constexpr Metric kMetrics[] = {
    {"uptime_seconds", "uptime_in_seconds", "Time since start-up."},
    {"loading", "loading", "1 while the data is loading."},
    {"clients", "connected_clients", "Connected clients."},
    {"blocked_clients", "blocked_clients", "Clients in a blocking command."},
    {"max_clients", "maxclients", "The limit on clients."},
    {"connections_total", "total_connections_received", "Connections accepted."},
    {"rejected_connections_total", "rejected_connections", "Connections refused."},
    {"memory_used_bytes", "used_memory", "Memory of the data, clients, scripts and long work."},
    {"memory_resident_bytes", "used_memory_rss", "Resident memory of the process."},
    {"memory_limit_bytes", "maxmemory", "The limit on the data's memory, or 0."},
    {"memory_long_commands_bytes", "mem_long_commands", "Memory that long commands have reserved."},
    {"long_commands", "long_commands_running", "Commands that are running off the event loops."},
    {"long_commands_total", "total_long_commands", "Commands that have run off the event loops."},
    {"cpu_user_seconds_total", "used_cpu_user", "Processor time in the server."},
    {"cpu_system_seconds_total", "used_cpu_sys", "Processor time in the kernel."},
    {"received_bytes_total", "total_net_input_bytes", "Bytes from clients."},
    {"sent_bytes_total", "total_net_output_bytes", "Bytes to clients."},
    {"keyspace_hits_total", "keyspace_hits", "Reads that found their key."},
    {"keyspace_misses_total", "keyspace_misses", "Reads that did not."},
    {"expired_keys_total", "expired_keys", "Keys that reached their deadline."},
    {"evicted_keys_total", "evicted_keys", "Keys removed for maxmemory."},
    {"unsaved_changes", "rdb_changes_since_last_save", "Changes since the last snapshot."},
    {"snapshot_in_progress", "rdb_bgsave_in_progress", "1 while a snapshot is being saved."},
    {"last_snapshot_timestamp_seconds", "rdb_last_save_time", "When the last snapshot was saved."},
    {"last_snapshot_ok", "rdb_last_bgsave_status", "0 if the last snapshot failed."},
    {"log_ok", "aof_last_write_status", "0 while the log cannot be written."},
    {"disk_bytes", "aof_current_size", "The size of the snapshot and the log."},
    {"sealed_bytes", "sealed_bytes", "Data that lies in sealed files instead of memory."},
    {"sealed_file_bytes", "sealed_file_bytes", "The size of the sealed files."},
    {"sealed_unsound_files", "sealed_unsound_files", "Sealed files that are damaged or missing."},
    {"sealing_ok", "sealing_last_status", "0 while data cannot be sealed."},
    {"sealed_disk_waits_total", "sealed_disk_waits", "Short commands that waited for the disk."},
    {"replicas", "connected_slaves", "Connected replicas."},
    {"replication_offset_bytes", "master_repl_offset", "How far this node is in its history."},
    {"link_up", "master_link_status", "On a replica, 1 while it follows its primary."},
    {"keys", "db", "Keys.", "db", "keys="},
    {"expiring_keys", "db", "Keys with a deadline.", "db", "expires="},
    {"commands_total", "cmdstat_", "Commands run.", "command", "calls="},
    {"command_seconds_total", "cmdstat_", "Time spent in commands.", "command", "usec=", 1e-6},
    {"errors_total", "errorstat_", "Error replies.", "code", "count="},
};

double to_number(std::string_view text) {
  return text == "ok" || text == "up" ? 1
                                      : parse_double(text.substr(0, text.find(','))).value_or(0);
}

}  // namespace

// Labels need no escaping: they are numbers, names from the command table, and capital letters.
std::string to_prometheus(std::span<const InfoSection> sections) {
  std::string text;
  for (const Metric& metric : kMetrics) {
    text += fmt::format("# HELP roarkv_{0} {1}\n# TYPE roarkv_{0} {2}\n", metric.name, metric.help,
                        metric.name.ends_with("_total") ? "counter" : "gauge");
    for (const InfoSection& section : sections) {
      for (const auto& [name, value] : section.figures) {
        if (metric.label.empty() && name == metric.source) {
          text += fmt::format("roarkv_{} {}\n", metric.name, to_number(value));
        } else if (!metric.label.empty() && name.starts_with(metric.source)) {
          const double number =
              to_number(value.substr(value.find(metric.part) + metric.part.size()));
          text += fmt::format("roarkv_{}{{{}=\"{}\"}} {}\n", metric.name, metric.label,
                              name.substr(metric.source.size()), number * metric.unit);
        }
      }
    }
  }
  return text;
}

}  // namespace roarkv
