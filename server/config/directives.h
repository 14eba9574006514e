#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/result.h"
#include "server/config/settings.h"

namespace roarkv {

// How a setting's text is read and written. A failure says what the text must be.
struct Syntax {
  Status (*parse)(Settings& settings, std::string_view text);
  std::string (*format)(const Settings& settings);
  bool is_list = false;  // Takes several words, which parse() gets with spaces between them.
  std::string_view value_name = "VALUE";  // For --help and for shell completion.
  std::span<const std::string_view> choices = {};
};

// The rows drive the command line, the config file, CONFIG and the configuration reference.
struct Directive {
  enum Scope : uint8_t {
    kLive,            // CONFIG SET may change it.
    kStartUp,         // Fixed once the server runs.
    kProcess,         // Fixed, and about the process: not for an embedded server.
    kIgnored,         // Redis's, and of no effect here. The summary is its default.
    kFixed,           // Redis's, and supported only at one value, which is the summary.
    kFixedInCluster,  // The same in a cluster, and ignored by a single server.
  };

  bool is_foreign() const { return scope >= kIgnored; }
  bool is_secret() const;  // Its value is or may hold a password, or a command's secret name.
  Status parse(Settings& settings, std::string_view text) const;
  std::string format(const Settings& settings) const;

  std::string_view name;
  Syntax syntax;
  Scope scope;
  std::string_view summary;
  std::string_view old_name = {};  // Or Valkey's name for it.
  std::string_view group = {};     // Its heading in --help. Empty if it is foreign.
};

std::span<const Directive> all_directives();
std::vector<Directive> foreign_directives();

// Refuses those of Redis's directives that a cluster with these settings would not honour.
Status check_cluster_directives(const Settings& settings);

// Says once, in the server's messages, which directives have no effect.
void report_ignored(const Settings& settings, const Settings& before = {});

// By either name, in any letter case. Null if there is none.
const Directive* find_directive(std::string_view name);

}  // namespace roarkv
