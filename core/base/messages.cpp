#include "core/base/messages.h"

#include <atomic>

#include <spdlog/spdlog.h>

namespace roarkv::message {
namespace {

std::atomic<bool> hides_user_data = false;

}  // namespace

void write(Level level, fmt::string_view format, fmt::format_args args) {
  using enum spdlog::level::level_enum;
  constexpr spdlog::level::level_enum kLevels[] = {trace, debug, info, warn, err};
  const auto theirs = kLevels[static_cast<size_t>(level)];
  if (!spdlog::should_log(theirs)) return;
  std::string text = fmt::vformat(format, args);
  if (hides_user_data) {
    constexpr std::string_view kKey = "the key ";
    // The quotation mark is escaped where one message quotes another.
    const size_t at = std::min(text.find("the key \""), text.find("the key \\\""));
    if (at != std::string::npos) text.replace(at + kKey.size(), std::string::npos, "(redacted)");
  }
  spdlog::default_logger_raw()->log(theirs, spdlog::string_view_t(text));
}

void hide_user_data(bool on) { hides_user_data = on; }

}  // namespace roarkv::message
