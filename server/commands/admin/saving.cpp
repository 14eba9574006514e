// Commands that get the data to disk.
#include "server/cluster/cluster.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

using Purpose = Saver::Purpose;

constexpr Error kSaveInProgress{"Background save already in progress"};

Status save(ServerCall& call) {
  Saver& saver = call.server.saver;
  if (saver.report().running == Purpose::kSave) return kSaveInProgress;
  saver.save([suspension = call.suspend()](const Saver::Outcome& saved) {
    suspension->finish(
        [&](Reply& reply) { return saved.ok() ? reply.ok() : saved.status().copy(); });
  });
  return {};
}

// The snapshot starts after the transaction ends, since it can replace only whole log records.
void begin_snapshot(ServerCall& call, Purpose purpose) {
  call.defer([&saver = call.server.saver, purpose] { saver.begin(purpose); });
}

Status cancel_bgsave(ServerCall& call) {
  Saver& saver = call.server.saver;
  if (saver.cancel_background_save()) return call.reply.status("Background saving cancelled");
  const Saver::Report report = saver.report();
  return report.running == Purpose::kSave || report.scheduled == Purpose::kSave
             ? Error{"This snapshot cannot be cancelled: it has not begun, or a client, a replica or the log needs it"}
             : Error{"Background saving is currently not in progress or scheduled"};
}

Status bgsave(ServerCall& call) {
  if (call.args.left() == 1 && call.args.accept("CANCEL")) return cancel_bgsave(call);
  call.args.accept("SCHEDULE");
  TRY(call.args.expect_done());
  const std::optional<Purpose> running = call.server.saver.report().running;
  if (running == Purpose::kSave) return kSaveInProgress;
  begin_snapshot(call, Purpose::kSave);
  return call.reply.status(running || !call.can_wait() ? "Background saving scheduled"
                                                       : "Background saving started");
}

Status bgrewriteaof(ServerCall& call) {
  const std::optional<Purpose> running = call.server.saver.report().running;
  if (running == Purpose::kCompaction)
    return Error{"Background append only file rewriting already in progress"};
  begin_snapshot(call, Purpose::kCompaction);
  return call.reply.status(running || !call.can_wait()
                               ? "Background append only file rewriting scheduled"
                               : "Background append only file rewriting started");
}

Status lastsave(ServerCall& call) {
  return call.reply.integer(call.server.saver.report().last_save / 1000);
}

// A cluster's primary always hands over as it stops, if a replica is in sync.
Status check_shutdown(const Services& server, bool is_safe, bool fails_over) {
  if (server.cluster == nullptr)
    return fails_over ? Error{"SHUTDOWN FAILOVER is only supported in cluster mode."} : Status();
  const std::shared_ptr<const Routes> routes = server.cluster->routes();
  if (!is_safe || !routes->is_primary || (routes->stable.none() && routes->leaving.slots.none()))
    return {};
  if (!fails_over) return Error{"This primary serves slots, so a SAFE shutdown needs FAILOVER too"};
  const Feed::Report feed = server.journal.feed.report();
  return std::ranges::count(feed.replicas, true, &Replica::in_sync) != 0
             ? Status()
             : Error{"This primary serves slots, and no replica is in sync to take over"};
}

Status shutdown(ServerCall& call) {
  ShutdownRequest request;
  bool is_safe = false;
  bool fails_over = false;
  while (!call.args.done()) {
    if (request.save != true && call.args.accept("NOSAVE")) {
      request.save = false;
    } else if (request.save != false && call.args.accept("SAVE")) {
      request.save = true;
    } else if (call.args.accept("FORCE")) {
      request.force = true;
    } else if (call.args.size() == 2 && call.args.accept("ABORT")) {
      return Error{"No shutdown in progress."};
    } else if (!call.args.accept_flag(
                   {{"NOW", &request.now}, {"SAFE", &is_safe}, {"FAILOVER", &fails_over}})) {
      return kSyntaxError;
    }
  }
  TRY(check_shutdown(call.server, is_safe && !request.force, fails_over));
  if (call.server.keyspace.stalled() && request.save != false) return Interpreter::busy(false);
  request.on_failure = [suspension = call.suspend()](const Status& /*logged*/) {
    suspension->finish([](Reply&) { return Error{"Errors trying to SHUTDOWN. Check logs."}; });
  };
  call.server.host.request_shutdown(std::move(request));
  return {};
}

constexpr Command kCommands[] = {
    {.name = "save",
     .arity = 1,
     .flags = kAdmin | kNotInMulti | kNotInScript,
     .run = save,
     .summary = "Saves a snapshot and answers when it is on disk. Other clients go on."},
    {.name = "bgsave",
     .arity = -1,
     .flags = kAdmin | kWholeKeyspace | kNotInScript,
     .run = bgsave,
     .syntax = "[SCHEDULE | CANCEL]",
     .summary = "Starts to save a snapshot, or stops doing so."},
    {.name = "bgrewriteaof",
     .arity = 1,
     .flags = kAdmin | kWholeKeyspace | kNotInScript,
     .run = bgrewriteaof,
     .summary = "Starts to replace the log with a snapshot."},
    {.name = "lastsave",
     .arity = 1,
     .flags = kFast | kAdmin | kWhileLoading,
     .run = lastsave,
     .summary = "Returns the Unix time of the last snapshot."},
    {.name = "shutdown",
     .arity = -1,
     .flags = kAdmin | kWhileLoading | kWhileBusy | kNotInMulti | kNotInScript,
     .run = shutdown,
     .syntax = "[NOSAVE | SAVE] [NOW] [FORCE] [SAFE] [FAILOVER] [ABORT]",
     .summary = "Gets the data to disk and stops the server."},
};

}  // namespace

Family saving_commands() { return {"server", kCommands}; }

}  // namespace roarkv
