// HOTKEYS, which finds the keys that take the most time and bytes.
#include "server/cluster/cluster.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

Status read_metrics(Args& args, HotKeyPlan& plan) {
  if (!args.accept("METRICS")) return Error{"METRICS parameter is required"};
  const size_t count = TRY(args.next_integer(1, 2, {"METRICS count must be > 0 and <= 2"}));
  if (args.left() < count)
    return Error{"METRICS count does not match number of metric types provided"};
  const Argv names = args.take(count);
  plan.by_time = has_word(names, "CPU");
  plan.by_bytes = has_word(names, "NET");
  if (!plan.by_time && !plan.by_bytes)
    return Error{"METRICS no valid metrics passed. Supported: CPU|NET"};
  if (count == 2 && equals_ignoring_case(names[0], names[1]))
    return fail("METRICS {} defined more than once!", to_upper(names[0]));
  return count == 2 && plan.by_time != plan.by_bytes ? kSyntaxError : Status();
}

Result<std::vector<Slot>> read_slots(Args& args, const Cluster* cluster) {
  if (cluster == nullptr) return Error{"SLOTS parameter cannot be used in non-cluster mode"};
  const size_t count =
      TRY(args.next_integer(1, kSlots, {"SLOTS count must be between 1 and 16384"}));
  if (args.left() < count) return Error{"not enough slot numbers provided"};
  const std::shared_ptr<const Routes> routes = cluster->routes();
  std::vector<Slot> slots(count);
  for (Slot& slot : slots) {
    slot =
        static_cast<Slot>(TRY(args.next_integer(0, kSlots - 1, {"Invalid or out of range slot"})));
    if (routes->shard == nullptr || routes->owner_of(slot) != routes->shard)
      return fail("slot {} not handled by this node", slot);
  }
  std::ranges::sort(slots);
  if (std::ranges::adjacent_find(slots) != slots.end()) return Error{"duplicate slot number"};
  return slots;
}

Status hotkeys_start(ServerCall& call) {
  Args& args = call.args;
  HotKeyPlan plan;
  TRY(read_metrics(args, plan));
  while (!args.done()) {
    if (args.accept("COUNT")) {
      plan.count = TRY(args.next_integer(1, 64, {"COUNT must be between 1 and 64"}));
    } else if (args.accept("DURATION")) {
      plan.deadline =
          call.db.now() +
          1000 * TRY(args.next_integer(1, 1'000'000, {"DURATION must be between 1 and 1000000"}));
    } else if (args.accept("SAMPLE")) {
      plan.sample_ratio = TRY(args.next_integer(1, INT32_MAX, {"SAMPLE ratio must be positive"}));
    } else if (args.accept("SLOTS")) {
      plan.slots = TRY(read_slots(args, call.server.cluster));
    } else {
      return kSyntaxError;
    }
  }
  TRY(call.server.stats.hot_keys.start(std::move(plan), call.db.now()));
  call.executor.refresh_settings();
  return call.reply.ok();
}

Status hotkeys_stop(ServerCall& call) {
  return call.server.stats.hot_keys.stop(call.db.now()) ? call.reply.ok() : call.reply.null();
}

Status hotkeys_reset(ServerCall& call) {
  TRY(call.server.stats.hot_keys.reset());
  return call.reply.ok();
}

// Each run of slots is its first and last, or a single slot.
void reply_slots(std::span<const Slot> slots, Reply& reply) {
  std::vector<std::pair<Slot, Slot>> runs;
  for (const Slot slot : slots) {
    if (runs.empty() || runs.back().second + 1 != slot) runs.emplace_back(slot, slot);
    runs.back().second = slot;
  }
  if (runs.empty()) runs.emplace_back(0, kSlots - 1);
  reply.array(runs.size());
  for (const auto& [first, last] : runs) {
    reply.array(first == last ? 1 : 2);
    reply.integer(first);
    if (first != last) reply.integer(last);
  }
}

void reply_ranking(const HotKeys::Ranking& ranking, int64_t unit, Reply& reply) {
  reply.array(2 * ranking.size());
  for (const auto& [key, sum] : ranking) reply.field(key).integer(sum / unit);
}

Status hotkeys_get(ServerCall& call) {
  Reply& reply = call.reply;
  const std::optional<HotKeys::Report> report = call.server.stats.hot_keys.report(call.db.now());
  if (!report) return reply.null();
  const auto& [plan, is_active, start, end, totals, by_time, by_bytes] = *report;
  const bool selects = !plan.slots.empty();
  const bool samples = selects && plan.sample_ratio > 1;

  reply.array(1);
  const size_t position = reply.position();
  size_t fields = 0;
  const auto field = [&](std::string_view name) -> Reply& { return ++fields, reply.field(name); };
  field("tracking-active").integer(is_active);
  field("sample-ratio").integer(plan.sample_ratio);
  reply_slots(plan.slots, field("selected-slots"));
  if (samples)
    field("sampled-commands-selected-slots-us").integer(totals.sampled.nanoseconds / 1000);
  if (selects) field("all-commands-selected-slots-us").integer(totals.selected.nanoseconds / 1000);
  field("all-commands-all-slots-us").integer(totals.all.nanoseconds / 1000);
  if (samples) field("net-bytes-sampled-commands-selected-slots").integer(totals.sampled.bytes);
  if (selects) field("net-bytes-all-commands-selected-slots").integer(totals.selected.bytes);
  field("net-bytes-all-commands-all-slots").integer(totals.all.bytes);
  field("collection-start-time-unix-ms").integer(start.time);
  field("collection-duration-ms").integer(end.time - start.time);
  if (plan.by_time) {
    field("total-cpu-time-user-ms").integer(end.user_milliseconds - start.user_milliseconds);
    field("total-cpu-time-sys-ms").integer(end.system_milliseconds - start.system_milliseconds);
  }
  // CONFIG RESETSTAT may have come in between.
  if (plan.by_bytes)
    field("total-net-bytes").integer(std::max<int64_t>(end.network_bytes - start.network_bytes, 0));
  if (plan.by_time) reply_ranking(by_time, 1000, field("by-cpu-time-us"));
  if (plan.by_bytes) reply_ranking(by_bytes, 1, field("by-net-bytes"));
  return reply.insert(position, &Reply::map, fields);
}

constexpr uint32_t kTracks = kAdmin | kNotInScript;

constexpr Command kCommands[] = {
    {.name = "hotkeys",
     .arity = -2,
     .summary = "Finds the keys that take the most time and bytes."},
    {.name = "hotkeys|start",
     .arity = -2,
     .flags = kTracks,
     .run = hotkeys_start,
     .syntax = "METRICS count [CPU] [NET] [COUNT k] [DURATION seconds] [SAMPLE ratio] [SLOTS count "
               "slot [slot ...]]",
     .summary = "Starts to count the time and the bytes of each key's commands."},
    {.name = "hotkeys|stop",
     .arity = 2,
     .flags = kTracks,
     .run = hotkeys_stop,
     .summary = "Stops counting, and keeps the counts."},
    {.name = "hotkeys|get",
     .arity = 2,
     .flags = kTracks,
     .run = hotkeys_get,
     .summary = "Returns the hottest keys so far."},
    {.name = "hotkeys|reset",
     .arity = 2,
     .flags = kTracks,
     .run = hotkeys_reset,
     .summary = "Forgets the counts."},
};

}  // namespace

Family hotkeys_commands() { return {"server", kCommands}; }

}  // namespace roarkv
