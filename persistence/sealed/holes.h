#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// Reading a mapped page that the disk cannot supply, or that its file has lost, raises SIGBUS. For
// a mapping that is watched here, the page turns into zeros instead, and its owner is told.
namespace roarkv::sealed {

class HoleListener {
 public:
  virtual ~HoleListener() = default;
  virtual void on_hole(size_t offset) = 0;  // In a signal handler, on the thread that was reading.
};

// `slot` is that of a SealedFile. Any other SIGBUS is left to the handler that the process had.
void watch_for_holes(uint16_t slot, std::string_view mapping, HoleListener& listener);
void stop_watching_for_holes(uint16_t slot);

}  // namespace roarkv::sealed
