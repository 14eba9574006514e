#pragma once

#include <cstdint>

#include <fmt/core.h>

// Lines for the operator, which go to spdlog's default logger. A file that calls spdlog itself
// compiles its own copy of fmt, which takes longer than all the rest of it.
namespace roarkv::message {

enum class Level : uint8_t { kTrace, kDebug, kInfo, kWarn, kError };

[[gnu::cold]] void write(Level level, fmt::string_view format, fmt::format_args args);

// Makes each message end where it would say `the key "..."`, which is how every message names one.
// What follows may quote its values.
void hide_user_data(bool on);

template <Level kLevel>
struct Writer {
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) const {
    write(kLevel, format, fmt::make_format_args(args...));
  }
};

constexpr Writer<Level::kDebug> debug;
constexpr Writer<Level::kInfo> info;
constexpr Writer<Level::kWarn> warn;
constexpr Writer<Level::kError> error;

}  // namespace roarkv::message
