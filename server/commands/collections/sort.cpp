#include "core/types/hash.h"
#include "core/types/list.h"
#include "core/types/set.h"
#include "server/commands/shared/collection.h"

namespace roarkv {
namespace {

struct Options {
  bool descending = false;
  bool alphabetical = false;
  bool unsorted = false;
  std::optional<std::string_view> by;
  std::vector<std::string_view> gets;
  std::optional<std::string_view> destination;
  int64_t offset = 0;
  int64_t count = -1;
};

Result<Options> parse_options(Args args, bool may_store) {
  Options options;
  while (!args.done()) {
    if (args.accept("ASC")) {
      options.descending = false;
    } else if (args.left() > 2 && args.accept("LIMIT")) {
      options.offset = TRY(args.next_integer());
      options.count = TRY(args.next_integer());
    } else if (may_store && args.accept("STORE")) {
      options.destination = TRY(args.next());
    } else if (args.accept("BY")) {
      options.by = TRY(args.next());
      options.unsorted |= options.by->find('*') == std::string_view::npos;
    } else if (args.accept("GET")) {
      options.gets.push_back(TRY(args.next()));
    } else if (!args.accept_flag(
                   {{"DESC", &options.descending}, {"ALPHA", &options.alphabetical}})) {
      return kSyntaxError;
    }
  }
  return options;
}

// The first * stands for the element, and "->field" after it reaches into a hash.
std::optional<std::string> look_up(Db& db, std::string_view pattern, const std::string& element) {
  if (pattern == "#") return element;
  const size_t star = pattern.find('*');
  if (star == std::string_view::npos) return std::nullopt;
  size_t arrow = pattern.find("->", star + 1);
  if (arrow == std::string_view::npos || arrow + 2 == pattern.size()) arrow = pattern.size();
  const Entry* entry = db.find(std::string(pattern.substr(0, arrow)).replace(star, 1, element));
  if (entry == nullptr || entry->type() != (arrow == pattern.size() ? Type::kString : Type::kHash))
    return std::nullopt;
  if (arrow == pattern.size()) return std::string(entry->string());
  std::optional<std::string> found;
  entry->as<Hash>().find(pattern.substr(arrow + 2), [&](std::string_view value) { found = value; });
  return found;
}

// The fields are in their order of comparison. The element breaks ties, so a replay agrees.
struct Item {
  auto operator<=>(const Item&) const = default;

  double number = 0;
  std::optional<std::string> text;
  std::string element;
};

Result<size_t> count_items(const Entry* entry) {
  if (entry == nullptr) return 0;
  if (entry->type() == Type::kList) return entry->as<List>().size();
  if (entry->type() == Type::kSet) return entry->as<Set>().size();
  if (entry->type() == Type::kSortedSet) return entry->as<SortedSet>().size();
  return kWrongType;
}

std::vector<Item> read_items(const Entry* entry, size_t count) {
  std::vector<Item> items;
  items.reserve(count);
  const auto add = [&](std::string_view element, auto...) {
    items.push_back({.element = std::string(element)});
    return true;
  };
  if (entry == nullptr) return items;
  if (entry->type() == Type::kList) {
    entry->as<List>().for_each({0, entry->as<List>().size()}, false, add);
  } else if (entry->type() == Type::kSet) {
    entry->as<Set>().for_each([&](std::string_view member) { add(member); });
  } else {
    entry->as<SortedSet>().for_each([&](std::string_view member, double) { add(member); });
  }
  return items;
}

Status weigh(Db& db, const Options& options, Item& item) {
  std::optional<std::string> weight = look_up(db, options.by.value_or("#"), item.element);
  if (options.alphabetical) {
    item.text = std::move(weight);
  } else if (weight) {
    item.number = TRY(to_double(*weight, {"One or more scores can't be converted into double"}));
  }
  return {};
}

// In a cluster, a pattern needs a hash tag that keeps all of its keys in the sorted key's slot.
Status check_slot(std::string_view option, std::string_view pattern, std::string_view key) {
  const size_t star = pattern.find('*');
  const std::optional<std::string_view> tag = hash_tag(pattern.substr(0, star));
  if (star == std::string_view::npos || (tag && slot_of(pattern) == slot_of(key))) return {};
  return fail(
      "{} option of SORT denied in Cluster mode when keys formed by the pattern may be in "
      "different slots.",
      option);
}

Status sort(Call& call) {
  Options options = TRY(parse_options(call.args, call.command.is(kWrite)));
  if (call.settings().cluster_enabled) {
    TRY(check_slot("BY", options.by.value_or("#"), call.key()));
    for (const std::string_view pattern : options.gets) TRY(check_slot("GET", pattern, call.key()));
  }
  const Entry* entry = call.db.find(call.key());
  const size_t size = TRY(count_items(entry));
  // An element takes ten times as long to sort as to reply.
  if (size != 0)
    TRY(offload_if_long(call, 10 * size, size * sizeof(Item) + 2 * entry->memory_usage()));
  std::vector<Item> items = read_items(entry, size);
  const bool is_set = entry != nullptr && entry->type() == Type::kSet;
  if (!options.unsorted) {
    for (Item& item : items) TRY(weigh(call.db, options, item));
  }
  // A set's iteration order is arbitrary, so it is always sorted before it is stored.
  const bool ordered = !options.unsorted || (is_set && options.destination);
  if (ordered) std::ranges::sort(items, std::less());
  if (options.descending && (ordered || !is_set)) std::ranges::reverse(items);

  const size_t skipped = std::min<size_t>(std::max<int64_t>(options.offset, 0), items.size());
  const std::span page =
      std::span(items).subspan(skipped, std::min<size_t>(options.count, items.size() - skipped));
  if (options.gets.empty()) options.gets = {"#"};
  List result;
  size_t total = 0;
  if (!options.destination) call.reply.array(page.size() * options.gets.size());
  for (const Item& item : page) {
    for (const std::string_view pattern : options.gets) {
      const std::optional<std::string> value = look_up(call.db, pattern, item.element);
      total += 1 + (value ? value->size() : 0);
      if (options.gets.size() > 1 || pattern != "#") TRY(call.check_reply_size(total));
      options.destination ? result.insert(result.size(), value.value_or(""), call.limits())
                          : void(call.reply.bulk_or_null(value));
    }
  }
  if (!options.destination) return {};
  call.reply.integer(result.size());
  call.db.store(*options.destination, std::move(result), "sortstore");
  return {};
}

void find_destination(Argv argv, FunctionRef<void(size_t)> found) {
  const Result<Options> options = parse_options({argv, 2}, true);
  if (!options.ok() || !options->destination) return;
  found(std::ranges::find(argv, options->destination->data(), &std::string_view::data) -
        argv.begin());
}

bool uses_patterns(Argv argv) {
  return std::ranges::any_of(argv.subspan(2), [](std::string_view word) {
    return word.find('*') != std::string_view::npos;
  });
}

constexpr Command kCommands[] = {
    {.name = "sort",
     .arity = -2,
     .flags = kWrite | kGrows | kDangerous,
     .keys = {.first = 1, .find = find_destination, .reaches_any = uses_patterns},
     .use = {kAccess, kOverwrite},
     .run = sort,
     .syntax = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA] "
               "[STORE destination]",
     .summary = "Sorts the elements of a list, set or sorted set, and returns or stores them."},
    {.name = "sort_ro",
     .arity = -2,
     .flags = kRead | kDangerous,
     .keys = {.first = 1, .reaches_any = uses_patterns},
     .run = sort,
     .syntax = "key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC | DESC] [ALPHA]",
     .summary = "Sorts as SORT does, but cannot store."},
};

}  // namespace

Family sort_commands() { return {"generic", kCommands}; }

}  // namespace roarkv
