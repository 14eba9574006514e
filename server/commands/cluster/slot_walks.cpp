// The commands that go through a cluster's keys slot by slot.
#include "core/base/hash.h"
#include "server/commands/shared/cluster.h"
#include "server/commands/shared/scan.h"

namespace roarkv {
namespace {

Result<Slot> next_slot(Args& args) {
  return static_cast<Slot>(TRY(args.next_integer(0, kSlots - 1, {"Invalid or out of range slot"})));
}

// A short text that hashes to the slot.
std::string tag_of(Slot slot) {
  static const std::vector<uint32_t> kNumbers = [] {
    std::vector<uint32_t> numbers(kSlots);
    for (uint32_t number = 1, found = 0; found < kSlots; ++number) {
      uint32_t& first = numbers[slot_of(IntegerText(number))];
      if (first == 0) first = number, ++found;
    }
    return numbers;
  }();
  return std::to_string(kNumbers[slot]);
}

// "0", or "process-{tag}-position". The tag lets a client route it as it would a key. A position
// means something only to the process that gave it, so another begins the slot again.
struct Cursor {
  static std::string this_process() { return fmt::format("{:x}", hash_bytes("cursor") >> 32); }

  static Result<Cursor> parse(std::string_view text) {
    const size_t open = text.find("-{");
    const size_t close = text.rfind("}-");
    const bool has_tag = open < close && close != std::string_view::npos && hash_tag(text);
    const auto position = has_tag ? parse_decimal<uint64_t>(text.substr(close + 2)) : std::nullopt;
    if (!position) return Error{"Invalid cursor"};
    return Cursor{slot_of(text), text.substr(0, open) == this_process() ? *position : 0};
  }

  std::string text() const {
    return fmt::format("{}-{{{}}}-{}", position == 0 ? "0" : this_process(), tag_of(slot),
                       position);
  }

  Slot slot = 0;
  uint64_t position = 0;
};

// The one slot that a pattern's keys can be in, if it has a hash tag before any wildcard.
std::optional<Slot> slot_of_pattern(std::string_view pattern) {
  const std::string_view literal = pattern.substr(0, pattern.find_first_of("*?[\\"));
  return hash_tag(literal) ? std::optional(slot_of(literal)) : std::nullopt;
}

Status clusterscan(ServerCall& call, const Routes& routes) {
  const std::string_view text = call.args.take();
  Cursor cursor = text == "0" ? Cursor() : TRY(Cursor::parse(text));
  std::optional<Slot> only;
  KeyType type;
  const ScanOptions options = TRY(ScanOptions::parse(call.args, [&]() -> Result<bool> {
    if (call.args.left() < 2 || !call.args.accept("SLOT")) return type.accept(call.args);
    if (only) return Error{"SLOT option can only be specified once"};
    only = TRY(next_slot(call.args));
    return true;
  }));
  if (text != "0" && only && only != cursor.slot)
    return Error{"Cursor slot mismatch with SLOT argument"};
  ScanReply page;
  if (const std::optional<Slot> slot = slot_of_pattern(options.pattern.value_or(""))) {
    if (only && only != slot) return page.send(call.reply, 0);
    only = slot;
  }
  if (text == "0" || (only && only != cursor.slot))
    return page.send(call.reply, Cursor{only.value_or(0)}.text());

  const auto is_here = [&](Slot slot) {
    return routes.shard != nullptr && routes.stable[slot] &&
           (routes.is_primary || call.client.reads_replica);
  };
  if (routes.is_primary && routes.leaving.slots[cursor.slot])
    return Error{"The slot is being moved to another node", "TRYAGAIN"};
  if (!is_here(cursor.slot)) return routes.moved(cursor.slot);

  // Sixteen slots share a table, so most of the entries that a step examines are another slot's.
  constexpr size_t kStep = 16;
  constexpr size_t kLeastSteps = 1024;
  size_t seen = 0;
  for (size_t steps = 0; seen < options.count && is_here(cursor.slot) &&
                         (steps < kLeastSteps || steps / 2 < options.count);
       ++steps) {
    const auto lock = call.executor.locks().borrow(shard_of_slot(cursor.slot));
    cursor.position =
        call.db.scan_slot(cursor.slot, cursor.position, kStep, [&](const Entry& entry) {
          ++seen;
          if (entry.deadline() >= call.db.now() && type.matches(entry) &&
              options.matches(entry.key()))
            page.add(entry.key());
        });
    if (cursor.position == 0 && (only || ++cursor.slot == kSlots)) return page.send(call.reply, 0);
  }
  return page.send(call.reply, cursor.text());
}

// Which slots CLUSTER SLOT-STATS is to show.
struct Selection {
  static Result<Selection> parse(Args& args) {
    Selection selection;
    if (args.left() == 3 && args.accept("SLOTSRANGE")) {
      selection.first = TRY(next_slot(args));
      selection.last = TRY(next_slot(args));
      if (selection.first <= selection.last) return selection;
      return fail("Start slot number {} is greater than end slot number {}", selection.first,
                  selection.last);
    }
    if (!args.accept("ORDERBY"))
      return fail("unknown subcommand or wrong number of arguments for '{}'. Try CLUSTER HELP.",
                  args[1]);
    if (!args.accept("KEY-COUNT")) return Error{"Unrecognized sort metric for ORDERBY."};
    int limits = 0;
    int orders = 0;
    selection.order = -1;
    while (!args.done()) {
      if (args.left() > 1 && args.accept("LIMIT")) {
        ++limits;
        selection.limit = TRY(args.next_integer(
            1, kSlots, {"Limit has to lie in between 1 and 16384 (maximum number of slots)."}));
      } else if (args.accept("ASC")) {
        ++orders, selection.order = 1;
      } else if (args.accept("DESC")) {
        ++orders;
      } else {
        return kSyntaxError;
      }
      if (limits > 1 || orders > 1)
        return Error{"Multiple filters of the same type are disallowed."};
    }
    return selection;
  }

  Slot first = 0;
  Slot last = kSlots - 1;
  int order = 0;  // 1 for the fewest keys first, and -1 for the most.
  size_t limit = kSlots;
};

Status slot_stats(ServerCall& call, const Routes& routes) {
  const Selection selection = TRY(Selection::parse(call.args));
  std::vector<int64_t> keys(kSlots);
  call.db.scan(0, SIZE_MAX, [&](const Entry& entry) { ++keys[slot_of(entry.key())]; });
  std::vector<Slot> slots;
  for (Slot slot = selection.first; slot <= selection.last; ++slot) {
    if (routes.shard != nullptr && routes.shard->slots[slot]) slots.push_back(slot);
  }
  std::ranges::stable_sort(slots, {}, [&](Slot slot) { return selection.order * keys[slot]; });
  slots.resize(std::min(slots.size(), selection.limit));
  call.reply.array(slots.size());
  for (const Slot slot : slots) {
    call.reply.array(2);
    call.reply.integer(slot);
    call.reply.map(1);
    call.reply.field("key-count").integer(keys[slot]);
  }
  return {};
}

constexpr Command kCommands[] = {
    {.name = "clusterscan",
     .arity = -2,
     .flags = kRead | kWalks,
     .run = in_cluster<clusterscan>,
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]",
     .summary =
         "Returns the keys of the whole cluster a few at a time, redirecting from node to node."},
    {.name = "cluster|slot-stats",
     .arity = -4,
     .flags = kWalks,
     .run = in_cluster<slot_stats>,
     .syntax = "<SLOTSRANGE start-slot end-slot | ORDERBY KEY-COUNT [LIMIT limit] [ASC | DESC]>",
     .summary = "Counts the keys in each of this node's slots, by going through all of its keys."},
};

}  // namespace

Family slot_walks_commands() { return {"cluster", kCommands}; }

}  // namespace roarkv
