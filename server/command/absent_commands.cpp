#include "server/command/absent_commands.h"

#include <string>

#include <fmt/core.h>

#include "core/base/text.h"

namespace roarkv {
namespace {

struct Absent {
  std::string_view names;  // Separated by spaces.
  std::string_view reason;
};

constexpr Absent kAbsent[] = {
    {"arcount ardel ardelrange arget argetrange argrep arinfo arinsert arlastitems arlen armget "
     "armset arnext arop arring arscan arseek arset",
     "roarkv does not support arrays"},
    {"vadd vcard vdim vemb vgetattr vinfo vismember vlinks vrandmember vrange vrem vsetattr vsim",
     "roarkv does not support vector sets"},
    {"module|load module|loadex module|unload", "roarkv does not support modules"},
    {"debug pfdebug pfselftest", "roarkv does not have Redis's debugging commands"},
    {"client|import-source", "roarkv has no import mode; REPLICAOF copies a running server"},
    {"cluster|addslots cluster|addslotsrange cluster|bumpepoch cluster|cancelslotmigrations "
     "cluster|delslots cluster|delslotsrange cluster|flushslots cluster|forget "
     "cluster|getslotmigrations cluster|meet cluster|migrateslots cluster|migration "
     "cluster|replicate cluster|reset cluster|saveconfig cluster|set-config-epoch cluster|setslot "
     "cluster|syncslots trimslots",
     "a roarkv cluster keeps its map in etcd, and roarkv-admin changes it"},
};

}  // namespace

std::string_view why_absent(std::string_view name) {
  constexpr size_t kLongestName = 64;
  if (name.size() > kLongestName || name.find(' ') != std::string_view::npos) return {};
  const std::string word = fmt::format(" {} ", to_lower(name));
  for (const auto& [names, reason] : kAbsent) {
    if (fmt::format(" {} ", names).find(word) != std::string::npos) return reason;
  }
  return {};
}

}  // namespace roarkv
