#pragma once

#include <functional>
#include <vector>

#include "core/base/result.h"

namespace roarkv {

class ServerCall;
struct Profile;

// Which clients CLIENT LIST and CLIENT KILL mean. It refers to the request's words.
class ClientFilter {
 public:
  using Test = std::function<bool(const Profile&)>;

  // Reads the rest of the arguments. `skips_caller` is the default of SKIPME.
  static Result<ClientFilter> parse(ServerCall& call, bool skips_caller);
  static ClientFilter at(std::string_view address);

  bool matches(const Profile& client) const;

 private:
  std::vector<Test> tests_;
};

}  // namespace roarkv
