#include "server/logging.h"

#include <spdlog/sinks/basic_file_sink.h>
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>

namespace roarkv {

Status send_messages_to(const std::string& path) {
  try {
    spdlog::set_default_logger(path.empty() ? spdlog::stdout_logger_mt("roarkv")
                                            : spdlog::basic_logger_mt("roarkv", path));
  } catch (const spdlog::spdlog_ex& error) {
    return fail("logfile: {}", error.what());
  }
  spdlog::set_pattern("%Y-%m-%d %H:%M:%S.%e %P %l: %v");
  spdlog::flush_on(spdlog::level::trace);
  return {};
}

void set_log_level(LogLevel level) {
  using enum spdlog::level::level_enum;
  constexpr spdlog::level::level_enum kLevels[] = {trace, debug, info, warn, off};
  spdlog::set_level(kLevels[static_cast<size_t>(level)]);
}

}  // namespace roarkv
