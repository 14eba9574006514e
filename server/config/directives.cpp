#include "server/config/directives.h"

#include <algorithm>

#include <fmt/format.h>

#include "core/base/messages.h"
#include "server/config/syntax.h"

namespace roarkv {
namespace {

constexpr std::string_view kSyncPolicies[] = {"always", "everysec", "no"};
constexpr std::string_view kLogLevels[] = {"debug", "verbose", "notice", "warning", "nothing"};
constexpr std::string_view kEvictionPolicies[] = {
    "volatile-lru", "volatile-lfu", "volatile-random", "volatile-ttl",
    "allkeys-lru",  "allkeys-lfu",  "allkeys-random",  "noeviction"};
constexpr std::string_view kChannelDefaults[] = {"resetchannels", "allchannels"};
constexpr std::string_view kCertificateRules[] = {"no", "yes", "optional"};
constexpr int64_t kMegabyte = 1 << 20;

std::vector<Directive> own_directives() {
  using namespace syntax;
  using enum Directive::Scope;
  using S = Settings;
  std::vector<Directive> directives;
  const auto add = [&](std::string_view group, std::initializer_list<Directive> rows) {
    for (const Directive& row : rows) directives.emplace_back(row).group = group;
  };
  add("Network",
      {
          {"port", kPort, kStartUp, "The TCP port: 0 for none, or `auto` for any that is free."},
          {"bind", kAddresses, kStartUp,
           "The addresses to listen on. `*` is every IPv4 and `::*` every IPv6 address; one that "
           "starts with `-` may be unavailable."},
          {"unixsocket", kFile<&S::unixsocket>, kStartUp,
           "The path of a Unix socket to listen on."},
          {"unixsocketperm", kPermissions, kStartUp,
           "That socket's permissions, in octal; 0 leaves them to the umask."},
          {"threads", kNumber<&S::threads, 1, 1024>, kStartUp,
           "Threads that serve clients; by default, one for each core, within any container's "
           "limit."},
          {"maxclients", kNumber<&S::maxclients, 1, UINT32_MAX>, kLive,
           "The most clients at a time."},
          {"timeout", kNumber<&S::timeout, 0, INT32_MAX>, kLive,
           "Seconds after which an idle client is disconnected; 0 for never."},
          {"tcp-keepalive", kNumber<&S::tcp_keepalive, 0, INT16_MAX>, kLive,
           "Seconds of silence after which a new connection's peer is probed; 0 for never."},
          {"proto-max-bulk-len", kSize<&S::proto_max_bulk_len, kMegabyte, 4095 * kMegabyte>, kLive,
           "The longest argument or string."},
          {"client-query-buffer-limit", kSize<&S::client_query_buffer_limit, kMegabyte>, kLive,
           "The most input, queued commands included, that a client may have waiting."},

          {"client-output-buffer-limit", kOutputLimits, kLive,
           "For `normal`, `replica` or `pubsub` clients: the unsent output that disconnects one at "
           "once, the "
           "output that does so after some seconds, and those seconds. Monitors and tracking "
           "clients "
           "count as `pubsub`."},
          {"tracking-table-max-keys", kNumber<&S::tracking_table_max_keys, 0>, kLive,
           "The most keys that are tracked for client-side caches; 0 for no limit."},
      });
  add("Access",
      {
          {"requirepass", kText<&S::requirepass>, kLive, "The password that clients must give."},
          {"protected-mode", kFlag<&S::protected_mode>, kLive,
           "Whether to refuse clients of other hosts while there is no password."},

          {"user", kWordByWord, kStartUp, "A user's name and ACL rules. It can be repeated."},
          {"rename-command", kWordByWord, kStartUp,
           "A command, and the name by which alone clients can run it, or `\"\"` for none. It can "
           "be repeated."},
          {"aclfile", kFile<&S::aclfile>, kStartUp,
           "A file of `user` lines, for ACL LOAD and ACL SAVE."},
          {"acl-pubsub-default", kChoice<&S::acl_all_channels, kChannelDefaults>, kLive,
           "The channels of a new user: `resetchannels` or `allchannels`."},
          {"acllog-max-len", kNumber<&S::acllog_max_len, 0>, kLive, "The most entries of ACL LOG."},
      });
  add("TLS",
      {
          {"tls-port", kNumber<&S::tls_port, 0, UINT16_MAX>, kStartUp,
           "The port for TLS; 0 for none."},
          {"tls-cert-file", kFile<&S::tls_cert_file>, kLive,
           "The server's certificate chain, in PEM. Setting any tls directive reads the files "
           "again."},
          {"tls-key-file", kFile<&S::tls_key_file>, kLive, "Its private key."},
          {"tls-key-file-pass", kText<&S::tls_key_file_pass>, kLive, "The key's passphrase."},
          {"tls-ca-cert-file", kFile<&S::tls_ca_cert_file>, kLive,
           "The authorities of client certificates."},
          {"tls-ca-cert-dir", kFolder<&S::tls_ca_cert_dir>, kLive, "A folder of those."},
          {"tls-auth-clients", kChoice<&S::tls_auth_clients, kCertificateRules>, kLive,
           "Whether clients need a certificate: `yes`, `no` or `optional`."},
          {"tls-protocols", kText<&S::tls_protocols>, kLive,
           "`TLSv1.2`, `TLSv1.3`, or by default both."},
          {"tls-ciphers", kText<&S::tls_ciphers>, kLive, "OpenSSL's list of ciphers, for TLS 1.2."},
          {"tls-ciphersuites", kText<&S::tls_ciphersuites>, kLive, "The same for TLS 1.3."},
          {"tls-prefer-server-ciphers", kFlag<&S::tls_prefer_server_ciphers>, kLive,
           "Whether that order wins over the client's."},
          {"tls-session-caching", kFlag<&S::tls_session_caching>, kLive,
           "Whether clients can resume sessions."},
          {"tls-session-cache-size", kNumber<&S::tls_session_cache_size, 0, INT32_MAX>, kLive,
           "The most sessions kept."},
          {"tls-session-cache-timeout", kNumber<&S::tls_session_cache_timeout, 0, INT32_MAX>, kLive,
           "Seconds for which one is kept."},
      });
  add("Replication",
      {
          {"replicaof", kPrimary, kStartUp,
           "The host and port of a primary to follow. REPLICAOF changes it.", "slaveof"},
          {"masteruser", kText<&S::masteruser>, kLive,
           "The user as whom a replica logs in, who needs PSYNC and REPLCONF.", "primaryuser"},
          {"masterauth", kText<&S::masterauth>, kLive, "That user's password.", "primaryauth"},
          {"replica-announce-ip", kText<&S::replica_announce_ip>, kLive,
           "The address at which others reach this replica.", "slave-announce-ip"},
          {"replica-announce-port", kNumber<&S::replica_announce_port, 0, UINT16_MAX>, kLive,
           "And the port.", "slave-announce-port"},
          {"replica-announced", kFlag<&S::replica_announced>, kLive,
           "Whether Sentinel tells clients of this replica."},
          {"replica-priority", kNumber<&S::replica_priority, 0, INT32_MAX>, kLive,
           "Sentinel promotes the replica with the lowest, but never one with 0.",
           "slave-priority"},
          {"replica-serve-stale-data", kFlag<&S::replica_serve_stale_data>, kLive,
           "Whether a replica answers reads while its link is down.", "slave-serve-stale-data"},
          {"replica-read-only", kFlag<&S::replica_read_only>, kLive,
           "Whether a replica refuses its clients' writes. In a cluster it always does.",
           "slave-read-only"},
          {"repl-backlog-size", kSize<&S::repl_backlog_size, 1>, kLive,
           "How much of the latest changes is kept for a replica that returns."},
          {"repl-timeout", kNumber<&S::repl_timeout, 1, INT32_MAX>, kLive,
           "Seconds of silence after which either side drops a link."},
          {"min-replicas-to-write", kNumber<&S::min_replicas_to_write, 0, INT32_MAX>, kLive,
           "Writes are refused unless this many replicas were heard lately.",
           "min-slaves-to-write"},
          {"min-replicas-max-lag", kNumber<&S::min_replicas_max_lag, 0, INT32_MAX>, kLive,
           "How lately, in seconds; 0 turns that check off.", "min-slaves-max-lag"},
          {"sync-replicas", kSyncReplicas, kLive,
           "How many replicas must hold a write before its reply is sent, or `auto` for all that "
           "are "
           "in sync."},
          {"sync-replicas-timeout", kNumber<&S::sync_replicas_timeout, 1, INT32_MAX>, kLive,
           "Milliseconds that a replica may lag and stay in sync. With a number of replicas, also "
           "how "
           "long a reply waits for them."},
          {"shutdown-timeout", kNumber<&S::shutdown_timeout, 0, INT32_MAX>, kLive,
           "Seconds that a shutdown waits for replicas to catch up."},
          {"tls-replication", kFlag<&S::tls_replication>, kLive,
           "Whether a replica's link uses TLS."},
          {"tls-client-cert-file", kFile<&S::tls_client_cert_file>, kLive,
           "The certificate that it shows, in place of the server's."},
          {"tls-client-key-file", kFile<&S::tls_client_key_file>, kLive, "Its private key."},
          {"tls-client-key-file-pass", kText<&S::tls_client_key_file_pass>, kLive,
           "That key's passphrase."},
      });
  add("Cluster",
      {
          {"cluster-enabled", kFlag<&S::cluster_enabled>, kStartUp,
           "Whether this is a node of a cluster."},
          {"cluster-etcd", kEtcdUrls, kStartUp, "The URLs of etcd's members, with commas between."},
          {"cluster-name", kName<&S::cluster_name>, kStartUp,
           "Tells apart the clusters that share an etcd."},
          {"cluster-etcd-user", kText<&S::cluster_etcd_user>, kStartUp, "A user of etcd."},
          {"cluster-etcd-password", kText<&S::cluster_etcd_password>, kStartUp,
           "That user's password."},
          {"cluster-etcd-ca-file", kFile<&S::cluster_etcd_ca_file>, kStartUp,
           "The authorities of etcd's certificate; by default, the system's."},
          {"cluster-etcd-cert-file", kFile<&S::cluster_etcd_cert_file>, kStartUp,
           "A certificate to show to etcd."},
          {"cluster-etcd-key-file", kFile<&S::cluster_etcd_key_file>, kStartUp, "Its private key."},
          {"cluster-lease", kNumber<&S::cluster_lease, 2, 3600>, kStartUp,
           "Seconds without a word to etcd, after which a primary is replaced."},
          {"cluster-announce-ip", kName<&S::cluster_announce_ip>, kStartUp,
           "The address or name at which clients and nodes reach this node; by default, the first "
           "of "
           "`bind`, or for `*` the one from which it reaches etcd."},
          {"cluster-announce-port", kNumber<&S::cluster_announce_port, 0, UINT16_MAX>, kStartUp,
           "And the port."},
      });
  add("Memory",
      {
          {"maxmemory", kSize<&S::maxmemory>, kLive,
           "The most memory for keys and values, apart from sealed data; 0 for no limit."},
          {"work-memory", kSize<&S::work_memory>, kLive,
           "The most memory for long commands' scratch space, and for replies that can be far "
           "larger "
           "than their data. 0 is half of `maxmemory`, or else a quarter of the machine's, and at "
           "least 32 MB."},
          {"maxmemory-policy", kChoice<&S::maxmemory_policy, kEvictionPolicies>, kLive,
           "What goes at that limit, once sealing has freed what it can: `noeviction`; `allkeys-` "
           "or `volatile-` with `lru`, `lfu` or "
           "`random`; or `volatile-ttl`."},
          {"maxmemory-samples", kNumber<&S::maxmemory_samples, 1, 64>, kLive,
           "The fewest keys examined for each eviction."},
          {"maxmemory-clients", kClientMemory, kLive,
           "The most memory for all clients' buffers, or a percentage of maxmemory; 0 for no "
           "limit. "
           "Each second the largest are disconnected."},
          {"lfu-log-factor", kNumber<&S::lfu_log_factor, 0, INT32_MAX>, kLive,
           "How slowly a key's count of uses grows."},
          {"lfu-decay-time", kNumber<&S::lfu_decay_time, 0, INT32_MAX>, kLive,
           "Idle minutes that lower that count by one; 0 for never."},
      });
  add("Queries and scripts",
      {
          {"query-timeout", kNumber<&S::query_timeout, 0, INT32_MAX>, kLive,
           "Milliseconds after which a query of bitmaps or a table fails with `TIMEOUT`; 0 for "
           "never."},
          {"busy-reply-threshold", kNumber<&S::busy_reply_threshold, 0>, kLive,
           "Milliseconds after which a script can be killed, and others are told BUSY; 0 for "
           "never.",
           "lua-time-limit"},
          {"script-max-memory", kSize<&S::script_max_memory, kMegabyte>, kLive,
           "The most memory for Lua."},
      });
  add("Persistence",
      {
          {"dir", kFolder<&S::dir>, kStartUp,
           "The data folder, which is made if need be. Relative paths in other directives start "
           "there."},
          {"databases", kNumber<&S::databases, 1, S::kMostDatabases>, kStartUp,
           "How many databases SELECT can choose from."},
          {"save", kSavePoints, kLive,
           "Pairs of seconds and changes after which a snapshot is saved; `\"\"` for none."},
          {"appendonly", kAppendOnly, kLive,
           "Whether every write goes to the log before its reply is sent."},
          {"appendfsync", kChoice<&S::appendfsync, kSyncPolicies>, kLive,
           "When the log is forced to disk: `always`, `everysec` or `no`."},
          {"auto-aof-rewrite-percentage", kNumber<&S::auto_aof_rewrite_percentage, 0, INT32_MAX>,
           kLive,
           "The log is compacted when it reaches this share of the snapshot's size, without its "
           "sealed files; 0 for never."},
          {"auto-aof-rewrite-min-size", kSize<&S::auto_aof_rewrite_min_size>, kLive,
           "A log smaller than this is not compacted."},

          {"stop-writes-on-bgsave-error", kFlag<&S::stop_writes_on_bgsave_error>, kLive,
           "Whether to refuse writes while snapshots fail and the log is off."},
          {"dbfilename", kFileName<&S::dbfilename>, kStartUp,
           "The name of Redis's snapshot, to import."},
          {"appenddirname", kFileName<&S::appenddirname>, kStartUp,
           "The name of the folder of Redis's log, to import."},
          {"appendfilename", kFileName<&S::appendfilename>, kStartUp,
           "The base name of Redis's log, to import."},
          {"rdb-target", kChoice<&S::rdb_target, rdb::kTargetNames>, kLive,
           "The server that `redis-cli --rdb`, DUMP and MIGRATE write streams for: `any`, "
           "`redis-7.4` "
           "(or earlier), `redis-8.8` or `valkey-9.1`."},
          {"loadmodule", kModule, kStartUp,
           "Only redis-roaring's is accepted, and ignored: its commands are built in."},
      });
  add("Monitoring",
      {
          {"slowlog-log-slower-than", kNumber<&S::slowlog_log_slower_than, -1, INT64_MAX / 1000>,
           kLive, "Microseconds from which a command goes in the slow log; -1 for never.",
           "commandlog-execution-slower-than"},
          {"slowlog-max-len", kNumber<&S::slowlog_max_len, 0>, kLive,
           "The most entries of the slow log.", "commandlog-slow-execution-max-len"},
          {"slowlog-entry-max-argc", kNumber<&S::slowlog_entry_max_argc, 2, INT32_MAX>, kLive,
           "The most words that an entry keeps of its command."},
          {"slowlog-entry-max-string-len", kSize<&S::slowlog_entry_max_string_len, 1>, kLive,
           "The most bytes that it keeps of each word."},
          {"commandlog-request-larger-than", kNumber<&S::commandlog_request_larger_than, -1>, kLive,
           "Bytes from which a request goes in COMMANDLOG; -1 for never."},
          {"commandlog-large-request-max-len", kNumber<&S::commandlog_large_request_max_len, 0>,
           kLive, "The most entries of that log."},
          {"commandlog-reply-larger-than", kNumber<&S::commandlog_reply_larger_than, -1>, kLive,
           "Bytes from which a reply puts its request in COMMANDLOG; -1 for never."},
          {"commandlog-large-reply-max-len", kNumber<&S::commandlog_large_reply_max_len, 0>, kLive,
           "The most entries of that log."},
          {"latency-monitor-threshold", kNumber<&S::latency_monitor_threshold, 0, INT32_MAX>, kLive,
           "Milliseconds from which LATENCY records a spike; 0 for never."},
          {"metrics-port", kNumber<&S::metrics_port, 0, UINT16_MAX>, kStartUp,
           "The HTTP port for Prometheus and health checks; 0 for none."},
          {"metrics-bind", kText<&S::metrics_bind>, kStartUp,
           "Its address; `*` for every IPv4 one."},
          {"notify-keyspace-events", kEventLetters, kLive,
           "Which changes are published, in Redis's letters."},
      });
  add("Process",
      {
          {"loglevel", kChoice<&S::loglevel, kLogLevels>, kLive,
           "`debug`, `verbose`, `notice`, `warning` or `nothing`."},
          {"hide-user-data-from-log", kFlag<&S::hide_user_data_from_log>, kLive,
           "Whether a message that names a key ends there. One that says why the server cannot "
           "start is still whole on standard error."},
          {"logfile", kFile<&S::logfile>, kProcess,
           "Where messages go in place of standard output."},
          {"pidfile", kFile<&S::pidfile>, kProcess,
           "A file that holds the process id while the server runs."},
          {"daemonize", kFlag<&S::daemonize>, kProcess, "Whether to run in the background."},
      });
  add("Packing",
      {
          {"hash-max-listpack-entries", kNumber<&S::hash_max_listpack_entries, 0>, kLive,
           "The most fields in a packed hash.", "hash-max-ziplist-entries"},
          {"hash-max-listpack-value", kSize<&S::hash_max_listpack_value>, kLive,
           "The longest field or value in a packed hash.", "hash-max-ziplist-value"},
          {"list-max-listpack-size", kNumber<&S::list_max_listpack_size, INT32_MIN, INT32_MAX>,
           kLive, "Elements in a block of a list, or -1 to -5 for blocks of 4 KB to 64 KB.",
           "list-max-ziplist-size"},
          {"set-max-intset-entries", kNumber<&S::set_max_intset_entries, 0>, kLive,
           "The most members in a packed set of integers."},
          {"set-max-listpack-entries", kNumber<&S::set_max_listpack_entries, 0>, kLive,
           "The most members in any other packed set."},
          {"set-max-listpack-value", kSize<&S::set_max_listpack_value>, kLive,
           "The longest member of a packed set."},
          {"zset-max-listpack-entries", kNumber<&S::zset_max_listpack_entries, 0>, kLive,
           "The most members in a packed sorted set.", "zset-max-ziplist-entries"},
          {"zset-max-listpack-value", kSize<&S::zset_max_listpack_value>, kLive,
           "The longest member of a packed sorted set.", "zset-max-ziplist-value"},
          {"stream-node-max-bytes", kSize<&S::stream_node_max_bytes>, kLive,
           "The largest block of a stream; 0 for no limit."},
          {"stream-node-max-entries", kNumber<&S::stream_node_max_entries, 0>, kLive,
           "The most entries in a block of a stream; 0 for no limit."},
          {"stream-idmp-duration", kNumber<&S::stream_idmp_duration, 1, 86'400>, kLive,
           "For how many seconds a stream remembers an idempotent XADD, unless XCFGSET has set "
           "that."},
          {"stream-idmp-maxsize", kNumber<&S::stream_idmp_maxsize, 1, 10'000>, kLive,
           "How many of those it remembers for each producer."},
          {"hll-sparse-max-bytes", kSize<&S::hll_sparse_max_bytes>, kLive,
           "The largest sparse HyperLogLog."},
      });
  return directives;
}

}  // namespace

bool Directive::is_secret() const {
  constexpr std::string_view kSecrets[] = {"requirepass",
                                           "masterauth",
                                           "user",
                                           "tls-key-file-pass",
                                           "tls-client-key-file-pass",
                                           "cluster-etcd-password",
                                           "rename-command"};
  return std::ranges::count(kSecrets, name) != 0;
}

Status Directive::parse(Settings& settings, std::string_view text) const {
  if (scope == kIgnored || scope == kFixedInCluster) settings.ignored[name] = text;
  // These locales order text by its bytes, as roarkv always does.
  if (name == "locale-collate" && (text == "C" || text == "POSIX")) return {};
  if (scope == kFixed && !equals_ignoring_case(text, summary)) {
    return summary.empty() ? Error{"this is not supported, and ignoring it would not be safe"}
                           : fail("only `{}` is supported", summary);
  }
  return is_foreign() ? Status() : syntax.parse(settings, text);
}

std::string Directive::format(const Settings& settings) const {
  if (!is_foreign()) return syntax.format(settings);
  const auto given = settings.ignored.find(name);
  return given != settings.ignored.end() ? given->second : std::string(summary);
}

std::span<const Directive> all_directives() {
  static const std::vector<Directive> kDirectives = [] {
    std::vector<Directive> directives = own_directives();
    std::ranges::copy(foreign_directives(), std::back_inserter(directives));
    return directives;
  }();
  return kDirectives;
}

Status check_cluster_directives(const Settings& settings) {
  if (!settings.cluster_enabled) return {};
  for (const Directive& directive : all_directives()) {
    if (directive.scope != Directive::kFixedInCluster ||
        equals_ignoring_case(directive.format(settings), directive.summary))
      continue;
    if (directive.summary.empty()) return fail("{} is not supported in a cluster", directive.name);
    if (directive.name != "tls-cluster")
      return fail("{}: only `{}` is supported in a cluster", directive.name, directive.summary);
    if (!settings.tls_replication)
      return Error{
          "tls-cluster needs `tls-replication yes`, which encrypts all links between nodes"};
  }
  return {};
}

void report_ignored(const Settings& settings, const Settings& before) {
  std::vector<std::string_view> names;
  for (const auto& [name, value] : settings.ignored) {
    if (!before.ignored.contains(name)) names.push_back(name);
  }
  if (!names.empty()) message::info("Accepted and ignored: {}", fmt::join(names, ", "));
}

const Directive* find_directive(std::string_view name) {
  std::string wanted = to_lower(name);
  // Hashes had a third name for their packed form before ziplists.
  if (wanted.starts_with("hash-max-zipmap-")) wanted.replace(wanted.find("zipmap"), 6, "ziplist");
  for (const Directive& directive : all_directives()) {
    if (!wanted.empty() && (wanted == directive.name || wanted == directive.old_name))
      return &directive;
  }
  return nullptr;
}

}  // namespace roarkv
