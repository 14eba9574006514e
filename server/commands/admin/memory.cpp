// MEMORY, which says where the memory goes.
#include "server/base/allocator.h"
#include "server/base/machine.h"
#include "server/monitoring/info.h"
#include "server/services/services.h"

namespace roarkv {
namespace {

Status memory_usage(Call& call) {
  constexpr size_t kShareOfBucket = 12;
  while (!call.args.done()) {
    // Sizes are kept exactly, so there is nothing to sample.
    if (!call.args.accept("SAMPLES") || TRY(call.args.next_integer()) < 0) return kSyntaxError;
  }
  const Entry* entry = call.db.find(call.key());
  return entry == nullptr ? call.reply.null()
                          : call.reply.integer(entry->memory_usage() + kShareOfBucket);
}

Status memory_stats(ServerCall& call) {
  const MemoryUse use = MemoryUse::of(call.server, call.db);
  const auto ratio = [](int64_t part, int64_t whole) {
    return static_cast<double>(part) / static_cast<double>(whole);
  };
  Reply& reply = call.reply;
  const size_t start = reply.position();
  size_t fields = 0;
  const auto field = [&](std::string_view name) -> Reply& { return ++fields, reply.field(name); };
  field("peak.allocated").integer(use.peak);
  field("total.allocated").integer(use.total());
  field("clients.normal").integer(use.clients);
  field("lua.caches").integer(use.scripts);
  int64_t keys = 0;
  for (int index = 0; index < call.db.database_count(); ++index) {
    const Db::Totals totals = call.db.totals(index);
    if (totals.keys == 0) continue;
    keys += static_cast<int64_t>(totals.keys);
    field(fmt::format("db.{}", index)).map(2);
    reply.field("overhead.hashtable.main").integer(totals.table_bytes);
    reply.field("overhead.hashtable.expires").integer(0);  // Deadlines are beside their keys.
  }
  field("overhead.total").integer(use.total() - use.dataset);
  field("keys.count").integer(keys);
  field("keys.bytes-per-key").integer(keys == 0 ? 0 : (use.dataset + use.tables) / keys);
  field("dataset.bytes").integer(use.dataset);
  field("dataset.percentage").real(100 * ratio(use.dataset, use.total()));
  field("peak.percentage").real(100 * ratio(use.total(), use.peak));
  field("fragmentation").real(ratio(use.resident, use.total()));
  field("fragmentation.bytes").integer(use.resident - use.total());
  return reply.insert(start, &Reply::map, fields);
}

// Each finding says what is large, and what to do about it.
std::string diagnose(const MemoryUse& use, const Settings& settings) {
  constexpr int64_t kWorthMentioning = 32 << 20;
  const int64_t data = use.dataset + use.tables;
  std::string findings;
  const auto note_if_large = [&](int64_t bytes, std::string_view finding) {
    if (bytes >= kWorthMentioning && bytes >= data / 2)
      findings += fmt::format("* {} MB {}\n", bytes >> 20, finding);
  };
  const allocator::Use heap = allocator::use();
  note_if_large(use.peak - use.total(), "more were in use at the peak. Size the machine for that.");
  note_if_large(
      heap.active - heap.allocated,
      "are gaps in pages that are in use. New keys will fill them, and a restart frees them.");
  note_if_large(heap.resident - heap.active,
                "are free, and still resident. MEMORY PURGE gives them back.");
  note_if_large(
      use.clients,
      "are in clients' buffers. CLIENT LIST shows whose, and maxmemory-clients limits them.");
  note_if_large(use.scripts + use.script_sources,
                "are in scripts. Pass values as arguments, and SCRIPT FLUSH the old scripts.");
  note_if_large(use.long_commands + use.pinned,
                "are held by long commands. work-memory limits that.");
  note_if_large(use.unfreed, "have been deleted, and are still being freed.");
  if (settings.maxmemory != 0 && data > settings.maxmemory / 10 * 9 &&
      settings.maxmemory_policy == EvictionPolicy::kNone)
    findings +=
        "* The data is within a tenth of maxmemory, where writes are refused. Raise it, or set "
        "maxmemory-policy.\n";
  if (use.resident > usable_memory() / 10 * 9)
    findings +=
        "* The process has nine tenths of the memory of its machine or container. Set or lower "
        "maxmemory.\n";
  return findings;
}

Status memory_doctor(ServerCall& call) {
  const std::string findings = diagnose(MemoryUse::of(call.server, call.db), call.settings());
  return call.reply.verbatim(findings.empty() ? "Nothing is amiss with the use of memory.\n"
                                              : findings);
}

Status memory_malloc_stats(Call& call) {
  TRY(call.offload(0));
  return call.reply.verbatim(allocator::report());
}

Status memory_purge(Call& call) {
  TRY(call.offload(0));
  allocator::purge();
  return call.reply.ok();
}

constexpr Command kCommands[] = {
    {.name = "memory", .arity = -2, .summary = "Inspects the use of memory."},
    {.name = "memory|stats",
     .arity = 2,
     .flags = kWalks,
     .run = memory_stats,
     .summary = "Says where the memory goes."},
    {.name = "memory|usage",
     .arity = -3,
     .flags = kRead | kLeavesIdle,
     .keys = kSecondKey,
     .use = {kInspect},
     .run = memory_usage,
     .syntax = "key [SAMPLES count]",
     .summary = "Returns the bytes that a key and its value take in memory."},
    {.name = "memory|doctor",
     .arity = 2,
     .flags = kWalks,
     .run = memory_doctor,
     .summary = "Names what takes unusually much memory, and what to do about it."},
    {.name = "memory|malloc-stats",
     .arity = 2,
     .run = memory_malloc_stats,
     .summary = "Returns the allocator's own report."},
    {.name = "memory|purge",
     .arity = 2,
     .run = memory_purge,
     .summary = "Gives the allocator's free pages back to the system at once."},
};

}  // namespace

Family memory_commands() { return {"server", kCommands}; }

}  // namespace roarkv
