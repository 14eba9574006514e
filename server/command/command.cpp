#include "server/command/command.h"

#include <algorithm>
#include <utility>

namespace roarkv {

void Keys::for_each(Argv argv, FunctionRef<void(size_t)> visit) const {
  const auto size = static_cast<int64_t>(argv.size());
  if (first != 0) {
    const int64_t end = std::min<int64_t>(size, last < 0 ? size + last + 1 : last + 1);
    for (int64_t position = first; position < end; position += step) visit(position);
  }
  if (count_at != 0 && count_at < size) {
    const int64_t count = parse_integer(argv[count_at]).value_or(0);
    const bool fits = count <= (size - count_at - 1) / step;
    for (int64_t key = 0; fits && key < count; ++key) visit(count_at + 1 + key * step);
  }
  if (find != nullptr) find(argv, visit);
}

uint8_t Command::key_flags(bool of_first, Argv argv) const {
  if (use.of_request != nullptr && !argv.empty()) return use.of_request(argv);
  if (use.first != 0) return of_first ? use.first : use.others;
  return is(kWrite | kRunsScript) && !is(kRead) ? kAccess | kUpdate : kAccess;
}

void Command::for_each_key(Argv argv, FunctionRef<void(std::string_view, KeyAccess)> visit) const {
  bool is_first = true;
  keys.for_each(argv, [&](size_t position) {
    const uint8_t key = key_flags(std::exchange(is_first, false), argv);
    visit(argv[position], {.reads = (key & kAccess) != 0, .writes = (key & kChanges) != 0});
  });
}

Status wrong_arity(std::string_view name) {
  return fail("wrong number of arguments for '{}' command", name);
}

}  // namespace roarkv
