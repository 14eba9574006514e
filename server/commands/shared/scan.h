#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "server/command/call.h"

// What SCAN, HSCAN, SSCAN and ZSCAN have in common.
namespace roarkv {

Result<uint64_t> parse_cursor(std::string_view text);

struct ScanOptions {
  // Reads the remaining arguments. `other` gets the first look at each, and says if it took it.
  static Result<ScanOptions> parse(Args& args, FunctionRef<Result<bool>()> other);

  bool matches(std::string_view name) const { return !pattern || glob_matches(*pattern, name); }

  std::optional<std::string_view> pattern;
  size_t count = 10;
};

// The TYPE option of a scan of keys.
class KeyType {
 public:
  Result<bool> accept(Args& args);
  bool matches(const Entry& entry) const {
    return !name_ || equals_ignoring_case(*name_, type_name(entry.type()));
  }

 private:
  std::optional<std::string_view> name_;
};

// Collects a page, whose cursor and length are known only at its end.
class ScanReply {
 public:
  void add(std::string_view element) {
    Reply(elements_, Protocol::kResp2).bulk(element);
    ++count_;
  }
  Status send(Reply& reply, std::string_view cursor) const;
  Status send(Reply& reply, uint64_t cursor) const { return send(reply, IntegerText(cursor)); }

 private:
  Buffer elements_;
  size_t count_ = 0;
};

}  // namespace roarkv
