#pragma once

#include <deque>
#include <unordered_map>

#include "server/scripting/interpreter.h"

namespace roarkv {

// The scripts that EVALSHA can run, by their SHA-1. Used with the gate closed.
class Scripts {
 public:
  explicit Scripts(Interpreter& interpreter) : interpreter_(interpreter) {}

  // Of the scripts that are not pinned, only the newest 500 are kept, as in Redis.
  Result<const Routine*> load(std::string_view source, bool pin);
  const Routine* find(std::string_view digest) const;
  void clear();

  size_t size() const { return scripts_.size(); }  // Inside the gate will do.

 private:
  Interpreter& interpreter_;
  std::unordered_map<std::string, Routine> scripts_;
  std::deque<std::string> unpinned_;
};

// A first line such as `#!lua name=jobs`.
struct Shebang {
  static Result<Shebang> parse(std::string_view source);

  std::string engine;
  std::vector<std::string> options;
  std::string_view body;  // From the line's end, so that line numbers hold.
};

}  // namespace roarkv
