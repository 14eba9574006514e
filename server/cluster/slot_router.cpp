#include "server/cluster/slot_router.h"

#include "core/base/text.h"
#include "server/execution/transaction.h"

namespace roarkv {
namespace {

constexpr Error kCrossSlot{"Keys in request don't hash to the same slot", "CROSSSLOT"};
constexpr Error kTryAgain{"The slot is being moved to another node", "TRYAGAIN"};

// Visits the names that decide a command's slot: its keys, or its shard channels.
void for_each_name(const Command& command, Argv argv, FunctionRef<void(std::string_view)> visit) {
  command.keys.for_each(argv, [&](size_t position) { visit(argv[position]); });
  if (!command.is(kShardChannels)) return;
  for (const std::string_view channel : argv.subspan(1, command.is(kRelayed) ? 1 : argv.size() - 1))
    visit(channel);
}

bool reaches_unnamed_keys(const Command& command, Argv argv) {
  return command.is(kRunsScript) ||
         (command.keys.reaches_any != nullptr && command.keys.reaches_any(argv));
}

bool is_import(const Request& request) { return request.command->name == "cluster|import"; }

// Refuses keys from a source primary that has been replaced: it could bring back a deleted key.
Status route_import(const Routes& routes, Argv argv) {
  const Slot slot = slot_of(argv[2]);
  const bool is_expected = routes.is_primary && routes.arriving[slot] &&
                           parse_integer(argv.back()) == routes.owner_of(slot)->leadership.term;
  return is_expected ? Status() : routes.moved(slot);
}

}  // namespace

// A cancelled move must be able to end, even if this node has filled up meanwhile.
bool SlotRouter::must_take(const Request& request) const {
  return is_import(request) && routes_->shard->takes_back;
}

void SlotRouter::refresh() {
  if (!cluster_.is_current(routes_.get())) routes_ = cluster_.routes();
  holds_lease_ = routes_ != nullptr && cluster_.may_write(*routes_);
}

Status SlotRouter::recheck(Client& client, const Request& request, Transaction& transaction) {
  if (!cluster_.is_current(routes_.get())) {
    refresh();
    TRY(route(client, request));
  }
  return moving_ ? follow_move(client, request, transaction) : Status();
}

Status SlotRouter::route(const Client& client, const Request& request) {
  const KnownCommand& command = *request.command;
  const Routes& routes = *routes_;
  moving_ = false;
  if (command.keys.is_first_only() && routes.is_primary && routes.stable[slot_in(request.key_hash)])
      [[likely]] {
    return {};
  }
  if (is_import(request)) return route_import(routes, request.argv);
  std::optional<Slot> slot;
  bool crosses = false;
  uint32_t flags = 0;
  client.for_each_part(command, request.argv, [&](const Command& part, Argv words) {
    flags |= part.flags;
    for_each_name(part, words, [&](std::string_view name) {
      const Slot next = slot_of(name);
      crosses |= std::exchange(slot, next).value_or(next) != next;
    });
  });
  if (!slot) return {};
  if (routes.shard == nullptr) return routes.moved(*slot);
  if (crosses) return kCrossSlot;

  const bool only_listens = command.is(kShardChannels) && !command.is(kRelayed);
  const bool only_reads = client.reads_replica && (flags & (kWrite | kRelayed)) == 0;
  if (routes.is_primary || only_listens ? routes.shard->slots[*slot]
                                        : only_reads && routes.stable[*slot]) {
    moving_ = routes.leaving.slots[*slot] && !command.is(kShardChannels);
    return {};
  }
  if (routes.is_primary && routes.arriving[*slot] && (client.asking || command.is(kAsking)))
    return (flags & kRunsScript) != 0 ? kTryAgain : Status();
  // etcd lists a crashed primary until its lease expires. After a restart, that node must not
  // redirect clients to itself.
  const ClusterShard* owner = routes.owner_of(*slot);
  if (owner != nullptr && owner->leadership.node == routes.self)
    return Error{"The cluster is down", "CLUSTERDOWN"};
  return routes.moved(*slot);
}

// In a leaving slot, a read of keys that are all here runs here, and a request for keys that are
// all gone gets ASK. Any other request waits until its keys have moved, or until the whole slot has
// if it may use keys that it does not name.
Status SlotRouter::follow_move(Client& client, const Request& request, Transaction& transaction) {
  std::vector<std::string_view> keys;
  bool writes = false;
  bool unnamed = false;
  client.for_each_part(*request.command, request.argv, [&](const Command& part, Argv words) {
    part.keys.for_each(words, [&](size_t position) { keys.push_back(words[position]); });
    writes |= part.is(kWrite | kBlocking);
    unnamed |= reaches_unnamed_keys(part, words);
  });
  if (keys.empty()) return {};
  const size_t here = std::ranges::count_if(
      keys, [&](std::string_view key) { return transaction.db.find(key) != nullptr; });
  transaction.commit();  // Some may have expired.
  Mover& mover = cluster_.mover;
  if (!unnamed && !writes && here == keys.size()) return {};
  if (!unnamed && here == 0 && mover.have_left(keys))
    return Routes::redirect("ASK", slot_of(keys.front()), routes_->leaving.to);

  auto suspension = std::make_shared<Suspension>(client.mailbox, client.protocol);
  if (!mover.prioritize(unnamed ? Argv() : keys, suspension)) return kTryAgain;
  client.suspension = std::move(suspension);
  return {};
}

Status SlotRouter::route_from_script(const KnownCommand& command, Argv argv) const {
  bool local = true;
  for_each_name(command, argv,
                [&](std::string_view name) { local &= routes_->stable[slot_of(name)]; });
  return local ? Status() : Error{"Script attempted to access a non local key in a cluster node"};
}

}  // namespace roarkv
