#include "tools/client/load/progress_bar.h"

#include <unistd.h>

#include <algorithm>

#include <fmt/format.h>

namespace roarkv::client {

ProgressBar::ProgressBar(std::string_view verb)
    : verb_(verb), is_on_terminal_(isatty(STDERR_FILENO) == 1) {}

ProgressBar::~ProgressBar() {
  if (is_on_terminal_) std::fputs("\r\x1b[K", stderr);
}

void ProgressBar::show(uint64_t lines, double share) {
  constexpr int kWidth = 30;
  const auto now = std::chrono::steady_clock::now();
  if (!is_on_terminal_ || now < next_drawing_) return;
  next_drawing_ = now + std::chrono::milliseconds(100);
  std::string bar;
  if (share >= 0) {
    share = std::min(share, 1.0);
    bar = fmt::format("[{:{}}] {:3.0f}%  ", std::string(share * kWidth, '#'), kWidth, share * 100);
  }
  std::fputs(fmt::format("\r{} {}{} lines\x1b[K", verb_, bar, lines).c_str(), stderr);
}

}  // namespace roarkv::client
