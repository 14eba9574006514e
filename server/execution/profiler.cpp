#include "server/execution/profiler.h"

namespace roarkv {
namespace {

// As an array of bulk strings.
int64_t size_of_request(Argv argv) {
  const auto header = [](size_t number) { return IntegerText(number).view().size() + 3; };
  size_t bytes = header(argv.size());
  for (const std::string_view word : argv) bytes += header(word.size()) + word.size() + 2;
  return static_cast<int64_t>(bytes);
}

}  // namespace

void Profiler::choose_commands() {
  const Settings& settings = *transaction_.settings;
  HotKeys& hot_keys = transaction_.context.stats.hot_keys;
  if (const uint64_t version = hot_keys.version();
      std::exchange(hot_keys_version_, version) != version)
    hot_keys_ = hot_keys.join();
  const int64_t logged = settings.slowlog_log_slower_than;
  const int64_t monitored = settings.latency_monitor_threshold;
  const bool wants_all = hot_keys_ != nullptr || settings.commandlog_request_larger_than >= 0 ||
                         settings.commandlog_reply_larger_than >= 0;
  least_nanoseconds_ = wants_all ? 0
                                 : std::min(logged < 0 ? INT64_MAX : logged * 1000,
                                            monitored == 0 ? INT64_MAX : monitored * 1'000'000);
}

void Profiler::note(const ServerCall& call, int64_t nanoseconds, size_t reply_bytes) {
  // EXEC is left out, since each command in it has come here by itself.
  if (call.command.is(kRunsQueue) || transaction_.effects_suppressed()) return;
  const Settings& settings = *transaction_.settings;
  Stats& stats = transaction_.context.stats;
  transaction_.note_latency(call.command.is(kFast) ? "fast-command" : "command", nanoseconds);
  log(stats.slow_log, call, nanoseconds / 1000, settings.slowlog_log_slower_than,
      settings.slowlog_max_len);

  // A script is counted for its bytes, and the commands in it for their time.
  HotKeyCost cost{.nanoseconds = call.command.is(kRunsScript) ? 0 : nanoseconds};
  if (call.client.principal == nullptr) {
    const int64_t request = size_of_request(call.args.all());
    const int64_t reply = call.db.is_replaying() ? 0 : static_cast<int64_t>(reply_bytes);
    log(stats.large_requests, call, request, settings.commandlog_request_larger_than,
        settings.commandlog_large_request_max_len);
    log(stats.large_replies, call, reply, settings.commandlog_reply_larger_than,
        settings.commandlog_large_reply_max_len);
    cost.bytes = request + reply;
  }
  if (hot_keys_ != nullptr) hot_keys_->add(call.command, call.args.all(), cost);
}

void Profiler::log(CommandLog& log, const ServerCall& call, int64_t figure, int64_t least,
                   int64_t most_entries) {
  if (least < 0 || figure < least) return;
  const Profile& client = call.client.sender().profile;
  log.add({.time = call.db.now(),
           .figure = figure,
           .words = NotedCommand::abridge(call.command, call.args.all(), *transaction_.settings),
           .address = client.address,
           .client_name = client.name},
          most_entries);
}

}  // namespace roarkv
