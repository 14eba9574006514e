#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace roarkv::client {

// A line on the standard error, if that is a terminal. It is wiped when this goes.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view verb);
  ProgressBar(const ProgressBar&) = delete;
  ~ProgressBar();

  // `share` is from 0 to 1, or negative if the whole is unknown.
  void show(uint64_t lines, double share);

 private:
  const std::string verb_;
  const bool is_on_terminal_;
  std::chrono::steady_clock::time_point next_drawing_;
};

}  // namespace roarkv::client
