#pragma once

#include <span>
#include <string>
#include <string_view>

#include "core/base/result.h"
#include "server/config/settings.h"

namespace roarkv {

// How a setting's text is read and written. A failure says what the text must be.
struct Syntax {
  Status (*parse)(Settings& settings, std::string_view text);
  std::string (*format)(const Settings& settings);
  bool is_list = false;  // Takes several words, which parse() gets with spaces between them.
};

// The rows drive the command line, the config file, CONFIG and the configuration reference.
struct Directive {
  enum Scope : uint8_t {
    kLive,     // CONFIG SET may change it.
    kStartUp,  // Fixed once the server runs.
    kProcess,  // Fixed, and about the process: not for an embedded server.
  };

  std::string_view name;
  Syntax syntax;
  Scope scope;
  std::string_view summary;
  std::string_view old_name = {};
};

std::span<const Directive> all_directives();

// By either name, in any letter case. Null if there is none.
const Directive* find_directive(std::string_view name);

}  // namespace roarkv
