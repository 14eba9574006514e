#pragma once

#include <string>
#include <vector>

#include "server/access/selector.h"

namespace roarkv {

// A name with its passwords and rights. A request needs all of its rights from one selector.
struct User {
  // Applies Redis's ACL rules in order. After a failure, which names its rule, drop this user.
  Status apply(std::span<const std::string> rules, const CommandTable& table,
               bool default_to_all_channels);

  bool accepts(std::string_view password) const;
  std::optional<Denial> check(const KnownCommand& command, Argv argv) const;
  bool allows_channel(std::string_view channel, bool is_pattern) const;

  std::vector<std::string_view> flags() const;
  std::string line() const;  // As ACL LIST and the ACL file have it.

  std::string name;
  bool enabled = false;
  bool needs_password = true;
  std::vector<std::string> digests;  // The SHA-256 of each password.
  std::vector<Selector> selectors{1};

 private:
  Status apply_rule(const std::string& rule, const CommandTable& table, const Selector& blank);
  Status change_password(bool add, const std::string& digest);
};

}  // namespace roarkv
