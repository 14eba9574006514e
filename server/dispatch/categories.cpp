#include "server/dispatch/categories.h"

namespace roarkv {
namespace {

std::string_view category_of_group(const KnownCommand& command) {
  const std::string_view group = command.group;
  if (command.name.starts_with("r64.")) return "roaring64";
  if (group == "generic") return "keyspace";
  if (group == "sorted-set") return "sortedset";
  if (group == "transactions") return "transaction";
  return group;
}

}  // namespace

std::vector<std::string_view> categories_of(const KnownCommand& command) {
  std::vector<std::string_view> categories;
  if (command.is(kRead)) categories.emplace_back("read");
  if (command.is(kWrite)) categories.emplace_back("write");
  if (command.group != "server") categories.push_back(category_of_group(command));
  if (command.is(kAdmin)) categories.emplace_back("admin");
  categories.emplace_back(command.is(kFast) ? "fast" : "slow");
  if (command.is(kBlocking)) categories.emplace_back("blocking");
  if (command.is(kAdmin | kDangerous)) categories.emplace_back("dangerous");
  return categories;
}

}  // namespace roarkv
