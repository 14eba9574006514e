// The directives of redis.conf that mean nothing here, with their defaults.
#include <vector>

#include "server/config/directives.h"

namespace roarkv {
namespace {

using Row = std::pair<std::string_view, std::string_view>;

// Tuning of Redis's own machinery, and of features that are never on here.
constexpr Row kIgnored[] = {
    {"active-defrag-cycle-max", "25"},
    {"active-defrag-cycle-min", "1"},
    {"active-defrag-ignore-bytes", "104857600"},
    {"active-defrag-max-scan-fields", "1000"},
    {"active-defrag-threshold-lower", "10"},
    {"active-defrag-threshold-upper", "100"},
    {"active-expire-effort", "1"},
    {"activedefrag", "no"},
    {"activerehashing", "yes"},
    {"always-show-logo", "no"},
    {"aof-load-corrupt-tail-max-size", "0"},
    {"aof-rewrite-cpulist", ""},
    {"aof-rewrite-incremental-fsync", "yes"},
    {"aof-timestamp-enabled", "no"},
    {"aof-use-rdb-preamble", "yes"},
    {"aof_rewrite_cpulist", ""},
    {"array-slice-size", "4096"},
    {"array-sparse-kmax", "10"},
    {"array-sparse-kmin", "5"},
    {"bgsave-cpulist", ""},
    {"bgsave_cpulist", ""},
    {"bio-cpulist", ""},
    {"bio_cpulist", ""},
    {"bitmap-default-roaring", "no"},
    {"cluster-allow-replica-migration", "yes"},
    {"cluster-config-file", "nodes.conf"},
    {"cluster-migration-barrier", "1"},
    {"cluster-node-timeout", "15000"},
    {"cluster-replica-validity-factor", "10"},
    {"cluster-require-full-coverage", "no"},
    {"crash-log-enabled", "yes"},
    {"crash-memcheck-enabled", "yes"},
    {"disable-thp", "yes"},
    {"dynamic-hz", "yes"},
    {"enable-debug-command", "no"},
    {"enable-module-command", "no"},
    {"enable-protected-configs", "no"},
    {"hz", "10"},
    {"ignore-warnings", ""},
    {"io-threads", "1"},
    {"io-threads-do-reads", "no"},
    {"jemalloc-bg-thread", "yes"},
    {"key-memory-histograms", "no"},
    {"latency-tracking", "yes"},
    {"latency-tracking-info-percentiles", "50 99 99.9"},
    {"lazyfree-lazy-eviction", "no"},
    {"lazyfree-lazy-expire", "no"},
    {"lazyfree-lazy-server-del", "no"},
    {"lazyfree-lazy-user-del", "no"},
    {"lazyfree-lazy-user-flush", "no"},
    {"list-compress-depth", "0"},
    {"lookahead", "16"},
    {"lua-replicate-commands", "yes"},
    {"max-new-connections-per-cycle", "10"},
    {"max-new-tls-connections-per-cycle", "1"},
    {"maxmemory-eviction-tenacity", "10"},
    {"no-appendfsync-on-rewrite", "no"},
    {"oom-score-adj", "no"},
    {"oom-score-adj-values", "0 200 800"},
    {"proc-title-template", "{title} {listen-addr} {server-mode}"},
    {"propagation-error-behavior", "ignore"},
    {"rdb-del-sync-files", "no"},
    {"rdb-save-incremental-fsync", "yes"},
    {"rdbchecksum", "yes"},
    {"rdbcompression", "yes"},
    {"repl-backlog-ttl", "3600"},
    {"repl-disable-tcp-nodelay", "no"},
    {"repl-diskless-load", "disabled"},
    {"repl-diskless-sync", "yes"},
    {"repl-diskless-sync-delay", "5"},
    {"repl-diskless-sync-max-replicas", "0"},
    {"repl-ping-replica-period", "10"},
    {"repl-ping-slave-period", "10"},
    {"replica-full-sync-buffer-limit", "0"},
    {"replica-ignore-disk-write-errors", "no"},
    {"replica-lazy-flush", "no"},
    {"sanitize-dump-payload", "no"},
    {"server-cpulist", ""},
    {"server_cpulist", ""},
    {"set-proc-title", "yes"},
    {"slave-lazy-flush", "no"},
    {"stream-idmp-duration", "100"},
    {"stream-idmp-maxsize", "100"},
    {"supervised", "no"},
    {"syslog-enabled", "no"},
    {"syslog-facility", "local0"},
    {"syslog-ident", "redis"},
    {"tcp-backlog", "511"},
    {"tls-dh-params-file", ""},
};

// Ignoring another value of these would give wrong results, or put data or access at risk.
constexpr Row kFixed[] = {
    {"aof-load-truncated", "yes"},
    {"bind-source-addr", ""},
    {"hide-user-data-from-log", "no"},
    {"locale-collate", ""},
    {"rename-command", ""},
    {"replica-ignore-maxmemory", "yes"},
    {"replica-read-only", "yes"},
    {"slave-ignore-maxmemory", "yes"},
    {"slave-read-only", "yes"},
    {"shutdown-on-sigint", "default"},
    {"shutdown-on-sigterm", "default"},
    {"socket-mark-id", "0"},
    {"tls-auth-clients-user", "off"},
};

// The same, but only in a cluster.
constexpr Row kFixedInCluster[] = {
    {"cluster-allow-reads-when-down", "yes"},
    {"cluster-replica-no-failover", "no"},
    {"tls-cluster", "no"},
};

}  // namespace

std::vector<Directive> foreign_directives() {
  std::vector<Directive> directives;
  for (const auto& [name, value] : kIgnored)
    directives.push_back({name, {.is_list = true}, Directive::kIgnored, value});
  for (const auto& [name, value] : kFixed)
    directives.push_back({name, {.is_list = true}, Directive::kFixed, value});
  for (const auto& [name, value] : kFixedInCluster)
    directives.push_back({name, {.is_list = true}, Directive::kFixedInCluster, value});
  return directives;
}

}  // namespace roarkv
