#include "server/config/directives.h"

#include "server/config/syntax.h"

namespace roarkv {
namespace {

constexpr std::string_view kSyncPolicies[] = {"always", "everysec", "no"};
constexpr std::string_view kLogLevels[] = {"debug", "verbose", "notice", "warning", "nothing"};
constexpr int64_t kMegabyte = 1 << 20;

}  // namespace

std::span<const Directive> all_directives() {
  using namespace syntax;
  using enum Directive::Scope;
  using S = Settings;
  static const Directive kDirectives[] = {
      {"port", kPort, kStartUp, "The TCP port: 0 for none, or `auto` for any that is free."},
      {"bind", kAddresses, kStartUp,
       "The addresses to listen on. `*` is every IPv4 and `::*` every IPv6 address; one that "
       "starts with `-` may be unavailable."},
      {"unixsocket", kText<&S::unixsocket>, kStartUp, "The path of a Unix socket to listen on."},
      {"unixsocketperm", kPermissions, kStartUp,
       "That socket's permissions, in octal; 0 leaves them to the umask."},
      {"threads", kNumber<&S::threads, 1, 1024>, kStartUp, "Threads that serve clients; by default, one for each usable core."},
      {"maxclients", kNumber<&S::maxclients, 1, UINT32_MAX>, kLive, "The most clients at a time."},
      {"timeout", kNumber<&S::timeout, 0, INT32_MAX>, kLive,
       "Seconds after which an idle client is disconnected; 0 for never."},
      {"tcp-keepalive", kNumber<&S::tcp_keepalive, 0, INT16_MAX>, kLive,
       "Seconds of silence after which a new connection's peer is probed; 0 for never."},
      {"proto-max-bulk-len", kSize<&S::proto_max_bulk_len, kMegabyte, 4095 * kMegabyte>, kLive,
       "The longest argument or string."},
      {"client-query-buffer-limit", kSize<&S::client_query_buffer_limit, kMegabyte>, kLive,
       "The most input, queued commands included, that a client may have waiting."},

      {"requirepass", kText<&S::requirepass>, kLive, "The password that clients must give."},
      {"protected-mode", kFlag<&S::protected_mode>, kLive,
       "Whether to refuse clients of other hosts while there is no password."},

      {"dir", kText<&S::dir>, kStartUp, "The data folder, which is made if need be."},
      {"databases", kNumber<&S::databases, 1, 65536>, kStartUp,
       "How many databases SELECT can choose from."},
      {"save", kSavePoints, kLive,
       "Pairs of seconds and changes after which a snapshot is saved; `\"\"` for none."},
      {"appendonly", kFlag<&S::appendonly>, kLive,
       "Whether every write goes to the log before its reply is sent."},
      {"appendfsync", kChoice<&S::appendfsync, kSyncPolicies>, kLive,
       "When the log is forced to disk: `always`, `everysec` or `no`."},
      {"auto-aof-rewrite-percentage", kNumber<&S::auto_aof_rewrite_percentage, 0, INT32_MAX>, kLive,
       "The log is compacted when it reaches this share of the snapshot's size; 0 for never."},
      {"auto-aof-rewrite-min-size", kSize<&S::auto_aof_rewrite_min_size>, kLive,
       "A log smaller than this is not compacted."},

      {"notify-keyspace-events", kEventLetters, kLive,
       "Which changes are published, in Redis's letters."},

      {"loglevel", kChoice<&S::loglevel, kLogLevels>, kLive,
       "`debug`, `verbose`, `notice`, `warning` or `nothing`."},
      {"logfile", kText<&S::logfile>, kProcess, "Where messages go in place of standard output."},
      {"pidfile", kText<&S::pidfile>, kProcess,
       "A file that holds the process id while the server runs."},
      {"daemonize", kFlag<&S::daemonize>, kProcess, "Whether to run in the background."},

      {"hash-max-listpack-entries", kNumber<&S::hash_max_listpack_entries, 0>, kLive,
       "The most fields in a packed hash.", "hash-max-ziplist-entries"},
      {"hash-max-listpack-value", kSize<&S::hash_max_listpack_value>, kLive,
       "The longest field or value in a packed hash.", "hash-max-ziplist-value"},
      {"list-max-listpack-size", kNumber<&S::list_max_listpack_size, INT32_MIN, INT32_MAX>, kLive,
       "Elements in a block of a list, or -1 to -5 for blocks of 4 KB to 64 KB.",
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
      {"hll-sparse-max-bytes", kSize<&S::hll_sparse_max_bytes>, kLive,
       "The largest sparse HyperLogLog."},
  };
  return kDirectives;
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
