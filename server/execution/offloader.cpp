#include "server/execution/offloader.h"

namespace roarkv {

bool Offloader::must_wait_for_keys(Client& client, const Request& request) {
  const int64_t most_orphan_bytes = transaction_.settings->work_memory_limit() / 2;
  DbDriver::Obstacle obstacle;
  client.for_each_part(*request.command, request.argv, [&](const Command& part, Argv words) {
    part.for_each_key(words, [&](std::string_view key, KeyAccess access) {
      if (obstacle.pins == nullptr && !obstacle.is_expiring)
        obstacle = transaction_.db.prepare(key, access.writes, most_orphan_bytes);
    });
  });
  if (obstacle.pins != nullptr) wait_for(client, request, *obstacle.pins);
  return obstacle.pins != nullptr || obstacle.is_expiring;
}

void Offloader::wait_for(Client& client, const Request& request, PinSet& pins) {
  const std::shared_ptr<Suspension> suspension = client.suspend();
  client.for_each_part(*request.command, request.argv, [&](const Command& part, Argv words) {
    part.for_each_key(words, [&](std::string_view key, KeyAccess /*access*/) {
      transaction_.context.blocked.add_writer(client, transaction_.db.index(), key);
    });
  });
  if (!pins.call_when_over([suspension] { suspension->wake(); })) suspension->wake();
}

// A request shows what it needs only as it gets there, so each wait loads more around that.
void Offloader::wait_for_disk(Client& client, SealedFault missed) {
  constexpr uint32_t kFirstMargin = 64 << 10;
  constexpr int kMostDoublings = 8;
  load_later(std::move(missed), kFirstMargin << std::min<int>(client.disk_waits++, kMostDoublings),
             [suspension = client.suspend()] { suspension->wake(); });
}

void Offloader::begin(Client& client, const ServerCall& call, Stopwatch stopwatch) {
  if (call.missed != nullptr) return wait_for_disk(client, std::move(*call.missed));
  transaction_.stats.long_commands.add();
  client.offload = std::make_unique<Offload>(
      transaction_.context.scheduler, stopwatch,
      LongCommand::Options{client.protocol, query_deadline(*transaction_.settings),
                           !call.is_repeatable, call.is_repeatable});
  start_attempt(client, call.command, call.args.all());
}

// A write first lets the writers of its sources go on. If one does, it asks them to wait.
bool Offloader::is_ready(Client& client, const Request& request) {
  constexpr int kMostRestarts = 3;
  Offload& offload = *client.offload;
  const KnownCommand& command = *request.command;
  if (offload.attempt != nullptr) {
    was_stale_ = offload.options.is_repeatable && offload.attempt->is_stale(transaction_.db);
    if (!was_stale_ || !command.is(kWrite)) return true;
    transaction_.stats.long_command_restarts.add();
    offload.attempt->release_pins();
    offload.discard_attempt();
    offload.options.reserves_keys = true;
    if (++offload.restarts == kMostRestarts) return true;
  }
  start_attempt(client, command, request.argv);
  return false;
}

Status Offloader::deliver(ServerCall& call) {
  const std::shared_ptr<LongCommand> attempt = std::move(call.client.offload->attempt);
  call.client.reply_reservation = attempt->take_reservation();
  return attempt->deliver(call, transaction_.db);
}

// A request that cannot begin yet pins nothing, so waiting costs no memory.
void Offloader::start_attempt(Client& client, const KnownCommand& command, Argv argv) {
  const ExecutionContext& context = transaction_.context;
  // A client that does not read its earlier replies could not take this one either.
  if (!client.output.empty()) return;
  // A write is about to make another value, and perhaps to replace a large one.
  if (command.is(kWrite) && context.keyspace.reclaimer().is_behind()) return client.retry_after(2);
  bool is_awaited = false;
  command.keys.for_each(argv, [&](size_t position) {
    is_awaited |= context.blocked.has_writer(transaction_.db.index(), argv[position]);
  });
  if (is_awaited) return client.retry_after(1);  // The writers that are waiting go first.

  const std::shared_ptr<Suspension> suspension = client.suspend();
  if (!context.scheduler.has_room_or_call([suspension] { return suspension->wake(); })) return;
  const bool must_watch = command.is(kWrite) || client.caching != nullptr;
  client.offload->attempt = std::make_shared<LongCommand>(
      command, argv, client.offload->options, transaction_.db,
      must_watch ? &context.watchers : nullptr, transaction_.settings, context.scheduler);
  context.scheduler.start([attempt = client.offload->attempt, suspension] {
    attempt->run();
    suspension->wake();
    attempt->keep_pins_for_delivery();
  });
}

}  // namespace roarkv
