// Commands that show what the server is doing, and how long it takes.
#include "server/services/services.h"

namespace roarkv {
namespace {

Status monitor(ServerCall& call) {
  if (!call.can_wait()) return Error{"MONITOR isn't allowed for DENY BLOCKING client"};
  if (!call.client.monitoring)
    call.client.monitoring.emplace(call.server.monitors.add(0, {}, call.client.mailbox));
  return call.reply.ok();
}

Status latency_latest(ServerCall& call) {
  const LatencySpikes::ByEvent events = call.server.stats.spikes.all();
  call.reply.array(events.size());
  for (const auto& [event, series] : events) {
    call.reply.array(4);
    call.reply.bulk(event);
    for (const int64_t number :
         {series.spikes.back().second, series.spikes.back().milliseconds, series.worst})
      call.reply.integer(number);
  }
  return {};
}

Status latency_history(ServerCall& call) {
  const auto spikes = call.server.stats.spikes.all()[std::string(call.args.take())].spikes;
  call.reply.array(spikes.size());
  for (const auto& [second, milliseconds] : spikes) {
    call.reply.array(2);
    call.reply.integer(second);
    call.reply.integer(milliseconds);
  }
  return {};
}

Status latency_reset(ServerCall& call) {
  return call.reply.integer(call.server.stats.spikes.reset(call.args.rest()));
}

Status latency_doctor(ServerCall& call) {
  std::string report;
  for (const auto& [event, series] : call.server.stats.spikes.all()) {
    report += fmt::format("{}: slow in {} recent seconds, last {} ms, worst {} ms.\n", event,
                          series.spikes.size(), series.spikes.back().milliseconds, series.worst);
  }
  if (!report.empty())
    return call.reply.verbatim(report + "SLOWLOG GET names the slow commands.\n");
  return call.reply.verbatim(call.settings().latency_monitor_threshold == 0
                                 ? "Set latency-monitor-threshold to record spikes.\n"
                                 : "No spike has been recorded.\n");
}

Status latency_graph(ServerCall& call) {
  constexpr int64_t kWidth = 60;
  const LatencySpikes::Series series = call.server.stats.spikes.all()[std::string(call.args[2])];
  if (series.spikes.empty()) return fail("No samples available for event '{}'", call.args[2]);
  std::string graph;
  for (const auto& [second, milliseconds] : series.spikes) {
    graph += fmt::format("{:>6} s ago {:>6} ms {}\n", call.db.now() / 1000 - second, milliseconds,
                         std::string(kWidth * milliseconds / series.worst, '#'));
  }
  return call.reply.verbatim(graph);
}

// Running totals of calls, at each power of two of microseconds where they grow.
void reply_histogram(const CommandStats& stats, Reply& reply) {
  std::map<uint64_t, int64_t> totals;
  int64_t calls = 0;
  for (size_t bucket = 0; bucket < CommandStats::kBuckets; ++bucket) {
    if (const int64_t count = stats.histogram[bucket].get())
      totals[std::bit_ceil(CommandStats::end_of(bucket)) / 1024 +
             (CommandStats::end_of(bucket) <= 512)] = calls += count;
  }
  reply.map(2);
  reply.field("calls").integer(calls);
  reply.field("histogram_usec").map(totals.size());
  for (const auto& [microseconds, total] : totals) {
    reply.integer(static_cast<int64_t>(microseconds));
    reply.integer(total);
  }
}

Status latency_histogram(ServerCall& call) {
  const Services& server = call.server;
  const size_t start = call.reply.position();
  size_t count = 0;
  server.stats.for_each_command(
      server.commands, [&](const KnownCommand& command, const CommandStats& stats) {
        const bool named = std::ranges::any_of(call.args.rest(), [&](std::string_view name) {
          const KnownCommand* found = server.commands.find(name);
          return found != nullptr && (found == &command || found == command.parent);
        });
        if ((!named && !call.args.done()) || stats.calls() == 0) return;
        reply_histogram(stats, call.reply.field(command.name));
        ++count;
      });
  return call.reply.insert(start, &Reply::map, count);
}

constexpr uint32_t kWatches = kAdmin | kWhileLoading | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "monitor",
     .arity = 1,
     .flags = kWatches,
     .run = monitor,
     .summary = "Streams every command that clients run."},
    {.name = "latency",
     .arity = -2,
     .summary = "Inspects the work that passed latency-monitor-threshold."},
    {.name = "latency|latest",
     .arity = 2,
     .flags = kWatches,
     .run = latency_latest,
     .summary = "Returns the last and the worst spike of each event."},
    {.name = "latency|history",
     .arity = 3,
     .flags = kWatches,
     .run = latency_history,
     .syntax = "event",
     .summary = "Returns an event's spikes."},
    {.name = "latency|graph",
     .arity = 3,
     .flags = kWatches,
     .run = latency_graph,
     .syntax = "event",
     .summary = "Draws an event's spikes."},
    {.name = "latency|doctor",
     .arity = 2,
     .flags = kWatches,
     .run = latency_doctor,
     .summary = "Sums the spikes up in words."},
    {.name = "latency|reset",
     .arity = -2,
     .flags = kWatches,
     .run = latency_reset,
     .syntax = "[event ...]",
     .summary = "Forgets spikes."},
    {.name = "latency|histogram",
     .arity = -2,
     .flags = kWatches,
     .run = latency_histogram,
     .syntax = "[command ...]",
     .summary = "Returns how the times of commands are distributed."},
};

}  // namespace

Family latency_commands() { return {"server", kCommands}; }

}  // namespace roarkv
