#include "core/base/messages.h"

#include <spdlog/spdlog.h>

namespace roarkv::message {

void write(Level level, fmt::string_view format, fmt::format_args args) {
  using enum spdlog::level::level_enum;
  constexpr spdlog::level::level_enum kLevels[] = {trace, debug, info, warn, err};
  const auto theirs = kLevels[static_cast<size_t>(level)];
  if (spdlog::should_log(theirs))
    spdlog::default_logger_raw()->log(theirs, spdlog::string_view_t(fmt::vformat(format, args)));
}

}  // namespace roarkv::message
