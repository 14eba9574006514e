#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/keyspace/eviction_policy.h"
#include "core/types/packing_limits.h"
#include "persistence/rdb/target.h"
#include "persistence/sync_policy.h"

struct ssl_ctx_st;

namespace roarkv {

enum class LogLevel : uint8_t { kDebug, kVerbose, kNotice, kWarning, kNothing };

enum class ClientCertificates : uint8_t { kNo, kYes, kOptional };

// A client is disconnected at `hard` bytes of unsent output, or after `seconds` above `soft`.
struct OutputLimit {
  enum Class : uint8_t { kNormal, kReplica, kPubSub };

  int64_t hard = 0;  // 0 for no limit, here and in the next.
  int64_t soft = 0;
  int64_t seconds = 0;
};

struct Endpoint {
  bool operator==(const Endpoint&) const = default;

  std::string host;
  int64_t port = 0;
};

// A snapshot is due when this much time has passed and this many changes were made.
struct SavePoint {
  int64_t seconds;
  int64_t changes;
};

// A `rename-command` line.
struct Renaming {
  std::string from;
  std::string to;  // Empty to disable the command.
};

int64_t default_threads();

// Every setting, with its default. Each field is the directive of the same name: see
// directives.cpp.
struct Settings : PackingLimits {
  static constexpr int64_t kAnyPort = -1;
  static constexpr int64_t kMostDatabases = 65536;

  int64_t port_for_peers() const { return tls_replication && tls_port != 0 ? tls_port : port; }
  // What commands may take beside the data, for their scratch space and replies.
  int64_t work_memory_limit() const;

  bool persists() const { return appendonly || !save.empty(); }

  int64_t port = 6379;
  std::vector<std::string> bind = {"127.0.0.1", "-::1"};
  std::string unixsocket;
  int64_t unixsocketperm = 0;
  int64_t threads = default_threads();
  int64_t maxclients = 10000;
  int64_t timeout = 0;
  int64_t tcp_keepalive = 300;
  int64_t proto_max_bulk_len = int64_t{512} << 20;
  int64_t client_query_buffer_limit = int64_t{1} << 30;
  std::array<OutputLimit, 3> client_output_buffer_limit = {
      {{}, {256 << 20, 64 << 20, 60}, {32 << 20, 8 << 20, 60}}};
  int64_t tracking_table_max_keys = 1'000'000;

  std::string requirepass;
  bool protected_mode = true;
  std::vector<std::vector<std::string>> users;  // The words of each `user` line.
  std::vector<Renaming> renamings;
  std::string aclfile;
  bool acl_all_channels = false;
  int64_t acllog_max_len = 128;

  int64_t tls_port = 0;
  std::string tls_cert_file;
  std::string tls_key_file;
  std::string tls_key_file_pass;
  std::string tls_ca_cert_file;
  std::string tls_ca_cert_dir;
  ClientCertificates tls_auth_clients = ClientCertificates::kYes;
  std::string tls_protocols;
  std::string tls_ciphers;
  std::string tls_ciphersuites;
  bool tls_prefer_server_ciphers = false;
  bool tls_session_caching = true;
  int64_t tls_session_cache_size = 20480;
  int64_t tls_session_cache_timeout = 300;

  std::optional<Endpoint> replicaof;
  std::string masteruser;
  std::string masterauth;
  std::string replica_announce_ip;
  int64_t replica_announce_port = 0;
  bool replica_announced = true;
  int64_t replica_priority = 100;
  bool replica_serve_stale_data = true;
  bool replica_read_only = true;
  int64_t repl_backlog_size = 16 << 20;
  int64_t repl_timeout = 60;
  int64_t min_replicas_to_write = 0;
  int64_t min_replicas_max_lag = 10;
  std::optional<size_t> sync_replicas;  // Empty for `auto`.
  int64_t sync_replicas_timeout = 1000;
  int64_t shutdown_timeout = 10;
  bool tls_replication = false;
  std::string tls_client_cert_file;
  std::string tls_client_key_file;
  std::string tls_client_key_file_pass;

  bool cluster_enabled = false;
  std::string cluster_name = "default";
  std::string cluster_etcd;
  std::string cluster_etcd_user;
  std::string cluster_etcd_password;
  std::string cluster_etcd_ca_file;
  std::string cluster_etcd_cert_file;
  std::string cluster_etcd_key_file;
  int64_t cluster_lease = 5;
  std::string cluster_announce_ip;
  int64_t cluster_announce_port = 0;

  int64_t maxmemory = 0;
  int64_t work_memory = 0;  // See work_memory_limit().
  int64_t query_timeout = 0;
  EvictionPolicy maxmemory_policy = EvictionPolicy::kNone;
  int64_t maxmemory_samples = 5;
  int64_t maxmemory_clients = 0;  // Negative for a percentage of maxmemory.
  int64_t lfu_log_factor = 10;
  int64_t lfu_decay_time = 1;

  int64_t busy_reply_threshold = 5000;
  int64_t script_max_memory = int64_t{1} << 30;

  std::string dir = ".";
  int64_t databases = 16;
  std::vector<SavePoint> save = {{3600, 1}, {300, 100}, {60, 10000}};
  bool appendonly = true;
  SyncPolicy appendfsync = SyncPolicy::kEverySecond;
  int64_t auto_aof_rewrite_percentage = 100;
  int64_t auto_aof_rewrite_min_size = int64_t{64} << 20;
  bool stop_writes_on_bgsave_error = true;
  std::string dbfilename = "dump.rdb";
  std::string appenddirname = "appendonlydir";
  std::string appendfilename = "appendonly.aof";
  rdb::Target rdb_target = rdb::Target::kAny;

  std::string notify_keyspace_events;
  int64_t slowlog_log_slower_than = 10'000;
  int64_t slowlog_max_len = 128;
  int64_t slowlog_entry_max_argc = 32;
  int64_t slowlog_entry_max_string_len = 128;
  int64_t commandlog_request_larger_than = -1;
  int64_t commandlog_large_request_max_len = 128;
  int64_t commandlog_reply_larger_than = -1;
  int64_t commandlog_large_reply_max_len = 128;
  int64_t latency_monitor_threshold = 0;
  int64_t metrics_port = 0;
  std::string metrics_bind = "127.0.0.1";

  LogLevel loglevel = LogLevel::kNotice;
  bool hide_user_data_from_log = false;
  std::string logfile;
  std::string pidfile;
  bool daemonize = false;

  std::string config_file;              // Where these were read from, if anywhere.
  std::string start_folder;             // The working directory in which they were read.
  std::string password_of_environment;  // Which is never written to that file.
  std::string health_socket;            // From ROARKV_HEALTH_SOCKET.
  bool appendonly_was_set = false;      // The user set it, so an import may rely on it.
  std::map<std::string_view, std::string> ignored;  // Directives that mean nothing here.
  std::shared_ptr<ssl_ctx_st> tls_context;          // Made from the tls settings.
};

}  // namespace roarkv
