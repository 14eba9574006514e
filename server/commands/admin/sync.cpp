// Sending all of the data: to replicas, to `redis-cli --rdb` and to `roarkv-admin backup`.
#include "persistence/rdb/file_writer.h"
#include "persistence/sealed/store.h"
#include "persistence/snapshot_format.h"
#include "persistence/snapshot_reader.h"
#include "server/cluster/cluster.h"
#include "server/replication/downstream.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

// Makes the client a peer, if it is not one yet.
Downstream& downstream_of(ServerCall& call) {
  std::unique_ptr<PeerSession>& peer = call.client.peer;
  if (peer == nullptr)
    peer = std::make_unique<Downstream>(call.server.journal, call.server.role,
                                        call.server.cluster != nullptr);
  return dynamic_cast<Downstream&>(*peer);
}

// REPLCONF ACK, which has no reply.
Status acknowledge(ServerCall& call) {
  const uint64_t held = TRY(call.args.next_integer());
  const uint64_t synced = call.args.accept("FACK") ? TRY(call.args.next_integer()) : 0;
  Replica* replica = downstream_of(call).replica.get();
  Journal& journal = call.server.journal;
  if (replica == nullptr || !journal.feed.acknowledge(*replica, held, synced, call.db.now()))
    return {};
  journal.in_sync.on_ack(replica->name, held);
  journal.replica_waits.check();
  return {};
}

// The node at the primary's address may by now be a different node, or one that has lost its data.
Status check_is_primary(const Cluster* cluster, std::string_view shard) {
  const std::shared_ptr<const Routes> routes = cluster != nullptr ? cluster->routes() : nullptr;
  const bool is_primary = routes != nullptr && routes->is_primary && routes->shard->id == shard;
  return is_primary ? Status() : Error{"This is not the primary of that shard"};
}

Status replconf(ServerCall& call) {
  if (call.args.left() % 2 != 0) return kSyntaxError;
  if (call.args.accept("ACK")) return acknowledge(call);
  Downstream& downstream = downstream_of(call);
  ReplconfOptions options = downstream.options;
  bool asks_lineage = false;
  while (!call.args.done()) {
    if (call.args.accept("rdb-only")) {
      options.file_only = TRY(call.args.next_integer(0, 1, kNotAnInteger)) == 1;
    } else if (call.args.accept("rdb-filter-only")) {
      if (!call.args.accept("functions"))
        return fail("Unsupported rdb-filter-only option: {}", call.args.take());
      options.libraries_only = true;
    } else if (call.args.accept("listening-port")) {
      options.port = TRY(call.args.next_integer(0, UINT16_MAX, kNotAnInteger));
    } else if (call.args.accept("ip-address")) {
      options.address = call.args.take();
      if (!is_one_word(options.address) || options.address.find(',') != std::string::npos ||
          options.address.size() > 255)
        return Error{"Invalid address"};
    } else if (call.args.accept("shard")) {
      TRY(check_is_primary(call.server.cluster, call.args.take()));
    } else if (call.args.accept("node")) {
      options.node = call.args.take();
    } else if (call.args.accept("lineage")) {
      asks_lineage = options.reads_marks = call.args.take() == "1";
    } else if (call.args.accept("shutdown")) {
      if (call.args.take() != "1" || downstream.replica == nullptr) return kSyntaxError;
      call.server.journal.in_sync.on_shutdown_of(downstream.replica->name);
    } else if (call.args.accept("capa")) {
      call.args.take();  // No value of this option changes what is sent.
    } else if (call.args.accept("dialect")) {
      if (!call.args.accept_flag({{"roarkv", &options.own_format}})) return kSyntaxError;
    } else {
      return fail("Unrecognized REPLCONF option: {}", call.args.take());
    }
  }
  if (asks_lineage && call.server.role.is_loading)
    return Error{"Redis is loading the dataset in memory", "LOADING"};
  downstream.options = std::move(options);
  return asks_lineage ? call.reply.bulk(to_text(call.server.journal.provenance.lineage()))
                      : call.reply.ok();
}

using SharedFile = std::shared_ptr<const Contents>;

Result<SharedFile> prepare_file(Services& server, const SharedFile& snapshot,
                                const ReplconfOptions& options) {
  if (options.own_format) return snapshot;
  const std::string name(kDownload);
  rdb::FileWriter out(server.folder, name, {.target = server.config.get()->rdb_target});
  TRY(visit_snapshot(
      snapshot->bytes(), TableDays::kDropped,
      [&](std::string_view source) { out.add_library(source); },
      [&](int database, Entry::Ptr entry) {
        return options.libraries_only ? Status() : out.add(database, *entry);
      }));
  TRY(out.finish());
  std::unique_ptr<Contents> file = TRY(server.folder.read(name));
  TRY(server.folder.remove(name));
  return file;
}

// Sends the file of a new snapshot, after what `preface` returns.
void send_snapshot(ServerCall& call, std::function<std::string(const Position& cut)> preface) {
  Services& server = call.server;
  server.saver.copy([&server, options = downstream_of(call).options,
                     slot = downstream_of(call).file, preface = std::move(preface),
                     suspension = call.suspend()](const Saver::Outcome& saved) {
    Result<SharedFile> file =
        saved.ok() ? prepare_file(server, saved->file, options) : saved.status().copy();
    if (!file.ok()) return void(suspension->finish([&](Reply&) { return file.status().copy(); }));
    const std::string header =
        fmt::format("{}${}\r\n", preface(saved->position), (*file)->bytes().size());
    *slot = std::move(*file);
    suspension->finish([&](Reply& reply) { return reply.raw(header); });
  });
}

constexpr Error kOnlyRoarkv{
    "only roarkv can be a replica of roarkv: redis-cli --rdb downloads the data"};

Status sync(ServerCall& call) {
  if (!downstream_of(call).options.file_only || call.client.is_replica()) return kOnlyRoarkv;
  send_snapshot(call, [](const Position&) { return ""; });
  return {};
}

// PSYNC FAILOVER: the old primary asks this node to become the primary.
Status take_over(Services& server, std::string_view id) {
  if (server.cluster != nullptr) return Error{"PSYNC FAILOVER not allowed in cluster mode."};
  if (!server.role.is_replica) return Error{"PSYNC FAILOVER can't be sent to a master."};
  if (id != server.journal.feed.position().id)
    return Error{"PSYNC FAILOVER replid must match my replid."};
  if (server.journal.provenance.has_local_writes())
    return Error{"PSYNC FAILOVER is refused, since clients have written to this replica."};
  server.follower.follow(std::nullopt);
  return {};
}

Status psync(ServerCall& call) {
  Services& server = call.server;
  Client& client = call.client;
  Downstream& downstream = downstream_of(call);
  const ReplconfOptions& options = downstream.options;
  if (!options.own_format || downstream.replica != nullptr) return kOnlyRoarkv;
  const Position position{std::string(call.args.take()),
                          static_cast<uint64_t>(TRY(call.args.next_integer())) - 1};
  if (call.args.accept("FAILOVER")) TRY(take_over(server, position.id));
  if (server.role.is_replica && !server.role.is_linked)
    return Error{"Can't SYNC while not connected with my master", "NOMASTERLINK"};

  downstream.replica = std::make_shared<Replica>(
      Replica{client.mailbox, options.address.empty() ? client.profile.host() : options.address,
              options.port, options.node.empty() ? client.profile.address : options.node,
              options.reads_marks});
  ThreadStats& stats = call.executor.stats();
  if (server.journal.feed.resume(downstream.replica, position, call.db.now())) {
    stats.partial_syncs.add();
    return call.reply.status("CONTINUE " + server.journal.feed.position().id);
  }
  stats.full_syncs.add();
  stats.refused_partial_syncs.add(position.id != "?");
  server.journal.provenance.share();
  // Limits the changes that may pile up during a full sync, in multiples of the data's size. Each
  // phase (saving, sending, loading) must add less than that size, or the replica could never catch
  // up anyway.
  constexpr uint64_t kAllowedCopies = 4;
  server.journal.feed.reserve(downstream.replica,
                              kAllowedCopies * (std::max<int64_t>(call.db.memory_usage(), 0) +
                                                server.sealing.store().report().used_bytes));
  server.journal.spill.on_new_copy();
  send_snapshot(call, [&server, replica = downstream.replica](const Position& cut) {
    server.journal.feed.skip_to(*replica, cut.offset);
    std::string line = fmt::format("+FULLRESYNC {} {}", cut.id, cut.offset);
    if (server.journal.provenance.has_local_writes()) (line += ' ') += kLocalWritesMark;
    return line + "\r\n";
  });
  return {};
}

constexpr uint32_t kSyncing = kAdmin | kNotInMulti | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "replconf",
     .arity = -1,
     .flags = kSyncing | kWhileLoading,
     .run = replconf,
     .syntax = "[option value ...]",
     .summary = "Sets up SYNC or PSYNC, or acknowledges changes."},
    {.name = "psync",
     .arity = -3,
     .flags = kSyncing | kWholeKeyspace,
     .run = psync,
     .syntax = "id offset [FAILOVER]",
     .summary = "Makes the connection a replica's link."},
    {.name = "sync",
     .arity = 1,
     .flags = kSyncing,
     .run = sync,
     .summary = "Makes a snapshot, sends it as an RDB file, and closes the connection."},
};

}  // namespace

Family sync_commands() { return {"server", kCommands}; }

}  // namespace roarkv
