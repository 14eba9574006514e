#pragma once

#include <list>
#include <optional>
#include <unordered_map>

#include "server/scripting/interpreter.h"

namespace roarkv {

// The scripts that EVALSHA can run, by their SHA-1. Used with the gate closed.
class Scripts {
 public:
  explicit Scripts(Interpreter& interpreter) : interpreter_(interpreter) {}

  // Of the scripts that are not pinned, only the 500 most recently used are kept, as in Redis.
  // `evictions` counts the others.
  Result<const Routine*> load(std::string_view source, bool pin, Counter& evictions);

  // Finds a script in order to run it, which counts as a use. Null if there is none.
  const Routine* use(std::string_view digest);

  const std::string* source_of(std::string_view digest) const;  // Null if there is none.
  void clear();

  // These need the gate entered, but not closed.
  size_t size() const { return scripts_.size(); }
  size_t source_bytes() const { return source_bytes_; }

 private:
  struct Script {
    Routine routine;
    std::string source;
    std::optional<std::list<std::string>::iterator> place;  // In `unpinned_`.
  };

  Script* touch(const std::string& digest);

  Interpreter& interpreter_;
  std::unordered_map<std::string, Script> scripts_;
  std::list<std::string> unpinned_;  // Digests, with the least recently used first.
  size_t source_bytes_ = 0;
};

// A first line such as `#!lua name=jobs`.
struct Shebang {
  static Result<Shebang> parse(std::string_view source);

  std::string engine;
  std::vector<std::string> options;
  std::string_view body;  // From the line's end, so that line numbers hold.
};

}  // namespace roarkv
