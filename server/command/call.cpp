#include "server/command/call.h"

#include "core/base/excerpt.h"
#include "core/roaring/bitmap.h"
#include "persistence/log_format.h"
#include "persistence/sealed/census.h"

namespace roarkv {
namespace {

Status past_work_memory(std::string_view what, int64_t limit, std::string_view advice) {
  return fail_as("OOM", "{} would need more than work-memory allows, which is {} MB{}{}", what,
                 limit >> 20, advice.empty() ? "" : ": ", advice);
}

}  // namespace

void Call::log_with_time() { log_as({kTimeMark, IntegerText(db.now())}, args.all()); }

// No setting allows more than these replay limits. They still turn a damaged number in Redis's log,
// which has no checksums, into an error.
size_t Call::max_string_size() const {
  return db.is_replaying() ? UINT32_MAX : settings().proto_max_bulk_len;
}

uint64_t Call::max_new_chunks() const {
  return db.is_replaying() ? UINT32_MAX : Bitmap::kMaxNewChunks;
}

// The earlier replies of a transaction are still in memory, so they count too.
uint64_t Call::reply_room() const {
  if (db.is_replaying()) return UINT64_MAX;
  const auto limit = static_cast<uint64_t>(settings().work_memory_limit());
  return std::min(Reply::kMaxSize, limit - std::min(limit, reply_start_));
}

Status Call::check_reply_size(uint64_t bytes, std::string_view advice) const {
  constexpr uint64_t kAlwaysFits = 64 << 10;
  if (bytes <= kAlwaysFits || bytes <= reply_room()) return {};
  if (bytes > Reply::kMaxSize)
    return fail("the reply would be over 512 MB{}{}", advice.empty() ? "" : ": ", advice);
  return past_work_memory("the reply", settings().work_memory_limit(), advice);
}

// Eviction and sealing come between transactions, so within one a limit must also hold for the sum.
int64_t Call::excess_memory() const {
  if (!command.is(kWrite) || settings().maxmemory == 0) return 0;
  return std::max<int64_t>(db.memory_usage() - settings().maxmemory, 0);
}

Status Call::check_memory(uint64_t bytes) const {
  const int64_t limit = settings().work_memory_limit();
  constexpr uint64_t kAlwaysFits = 1 << 20;
  if (db.is_replaying() || bytes <= kAlwaysFits ||
      std::cmp_less_equal(bytes, limit - excess_memory()))
    return {};
  return past_work_memory("the command", limit, {});
}

Status Call::prepare_to_unseal(Extents extents) const {
  std::ranges::sort(extents);
  extents.erase(std::ranges::unique(extents).begin(), extents.end());
  uint64_t bytes = 0;
  for (const Extent extent : extents) bytes += extent.size;
  TRY(check_unsealed(bytes));
  fetch(extents);
  return {};
}

// By default that is all of maxmemory, so no change is refused to a value that would fit there.
Status Call::check_unsealed(uint64_t bytes) const {
  const int64_t limit = 2 * settings().work_memory_limit();
  if (bytes == 0 || db.is_replaying() || std::cmp_less_equal(bytes, limit - excess_memory()))
    return {};
  return fail_as("OOM",
                 "the command would change more than {} MB of sealed data, which is twice "
                 "work-memory: change less at a time",
                 limit >> 20);
}

Status Call::explain(const SealedFault& fault) {
  constexpr size_t kMostNamed = 10;
  std::vector<std::string_view> affected;
  command.for_each_key(args.all(), [&](std::string_view name, KeyAccess /*access*/) {
    const Entry* entry = affected.size() < kMostNamed ? db.find(name) : nullptr;
    if (entry == nullptr || entry->sealed_bytes() == 0 || std::ranges::count(affected, name) != 0)
      return;
    if (sealed::damage_in(*entry).contains(fault.extents.front()->slot)) affected.push_back(name);
  });
  std::string text = fault.damage;
  for (const std::string_view& name : affected)
    text += fmt::format(",{} the key {}", &name == affected.data() ? " which affects" : "",
                        excerpt(name));
  return Error{text};
}

}  // namespace roarkv
