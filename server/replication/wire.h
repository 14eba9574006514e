#pragma once

#include <functional>
#include <initializer_list>
#include <memory>
#include <string>

#include "core/base/result.h"
#include "core/types/value.h"
#include "protocol/buffer.h"

namespace roarkv {

struct Settings;

// A replica's connection to its primary, for a thread that can wait. Every wait fails soon after
// `wanted` turns false.
class Wire {
 public:
  Wire(Time timeout, std::function<bool()> wanted);
  ~Wire();

  Status connect(const Settings& settings);
  Status send(std::initializer_list<std::string_view> command);

  // Adds what has come to the input, waiting for at most `milliseconds`. False if nothing has.
  Result<bool> poll(Time milliseconds);

  // These wait up to the timeout. An empty line only shows that the primary is alive.
  Status receive();
  Result<std::string> read_line();

  Time exchange_timeout(Time timeout) { return std::exchange(timeout_, timeout); }

  Buffer input;

 private:
  struct Socket;

  Result<bool> await(short event, Time milliseconds);
  Status expect(short event);

  Time timeout_;
  std::function<bool()> wanted_;
  std::unique_ptr<Socket> socket_;
};

}  // namespace roarkv
